"""``sample_data``: the columns that a formula names, with a number for each sample."""

import importlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from .._compat import is_dask
from .._typing import Floats
from ..exceptions import brief, did_you_mean, listing
from ._frames import column_names, frame_columns

# An elementwise expression of columns, as plain values that a pickle can hold. It is
# ("column", name), or ("module.function", *arguments) of numbers and further expressions.
Channel: TypeAlias = tuple[Any, ...]

# The value of each observed entry or, for a column that can't be used, the error that says why.
Columns: TypeAlias = dict[Any, Floats | str]


def split_columns(given: Any, argument: str = "sample_data") -> Mapping[Any, Any]:
    """Return the columns of a data frame or of a dict by name, each in its own container."""
    if isinstance(given, Mapping):
        return given
    if (names := column_names(given)) is None:
        raise ValueError(
            f"{argument} is of type {type(given).__name__}, which names no columns. Pass a "
            "DataFrame, or a dict such as sample_data={'amount': values}. Tools that hand on a "
            "bare array, such as feature selectors, can't use a measure with columns."
        )
    columns = [given[name] for name in names] if is_dask(given) else frame_columns(given, argument)
    return dict(zip(names, columns or (), strict=True))


def choose_columns(
    given: Any, wanted: Iterable[str], argument: str = "sample_data"
) -> dict[str, Any]:
    """Return only the columns that are wanted, or say which is absent."""
    wanted = list(wanted)
    columns = split_columns(given, argument) if wanted and given is not None else {}
    for name in wanted:
        if name not in columns:
            raise _absent_error(name, columns if given is not None else None, argument)
    return {name: columns[name] for name in wanted}


def columns_of_samples(X: Any, sample_data: Any, wanted: Iterable[str]) -> dict[str, Any] | None:
    """Return the columns that a scorer or an estimator needs: of ``X``, unless others are given."""
    given, argument = (X, "X") if sample_data is None else (sample_data, "sample_data")
    return choose_columns(given, wanted, argument) or None


def overrides_a_column(X: Any, columns: Mapping[str, Any]) -> bool:
    """Tell whether ``X`` has a column of one of these names, with other values."""
    own = split_columns(X, "X") if column_names(X) is not None else {}
    try:
        pairs = [
            np.array([own[name], columns[name]], np.float32) for name in columns if name in own
        ]
    except (TypeError, ValueError):  # that of X is no number
        return True
    return any(not np.array_equal(*pair) for pair in pairs)


def names_in(channel: Channel) -> Iterator[str]:
    """Yield the columns that an expression reads."""
    if channel[0] == "column":
        yield channel[1]
    for argument in channel[1:]:
        if isinstance(argument, tuple):
            yield from names_in(argument)


def values_of_channel(channel: Channel, columns: Mapping[Any, Floats | str] | None) -> Floats:
    """Compute an expression for each sample."""
    with np.errstate(all="ignore"):
        values = np.asarray(_computed(channel, columns), dtype=np.float64)
    if channel[0] != "column" and not np.isfinite(values).all():
        raise ValueError(
            f"What the formula computes from {listing(list(dict.fromkeys(names_in(channel))))} is "
            "NaN or infinite for some samples, as a logarithm of 0 is. Guard it with np.where."
        )
    return values


def _computed(node: Any, columns: Mapping[Any, Floats | str] | None) -> Any:
    if not isinstance(node, tuple):
        return node
    if node[0] != "column":
        module, _, name = node[0].rpartition(".")
        function = getattr(importlib.import_module(module), name)
        return function(*(_computed(argument, columns) for argument in node[1:]))
    if columns is None or node[1] not in columns:
        raise _absent_error(node[1], columns, "sample_data")
    if isinstance(values := columns[node[1]], str):
        raise ValueError(values)
    return values


def _absent_error(name: str, columns: Mapping[Any, Any] | None, argument: str) -> ValueError:
    found = "no sample_data was given."
    if columns is not None:
        hint = did_you_mean(name, map(str, columns))
        found = f"{argument} has only {listing(list(columns)) or 'others'}.{hint}"
    return ValueError(
        f"The measure needs the column {brief(name)}, but {found} Pass sample_data= a DataFrame "
        "or a dict that has it. If it is meant as a constant, give the parameter a default."
    )
