"""``by``: the columns whose values split the samples into segments."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_series
from pandas.api.types import is_object_dtype

from .._compat import is_dask
from .._typing import Array, Codes
from ..exceptions import brief
from ._codes import factorize, occurring
from ._containers import read
from ._frames import Coded, category_order, column_names, frame_columns, is_arrow
from ._samples import Samples

MOST_SEGMENTS = 2_000_000
_UNNAMED = "segment"


class Segments(NamedTuple):
    """The segment of each sample. Segments are sorted by their keys, with missing keys last."""

    codes: Codes
    keys: pd.DataFrame  # a row for each segment, and a column for each column of ``by``


def key_columns(by: Any) -> dict[Any, Any]:
    """Split ``by`` into named columns. Each is a pandas Series, unless it is a Dask column."""
    if by is None:
        return {}
    pairs = named_columns(by)
    if not pairs:
        raise ValueError("by has no columns. Pass one or more, or leave it out.")
    columns = {}
    for at, (name, column) in enumerate(pairs):
        if name is None or (isinstance(name, str) and not name):
            name = _UNNAMED if len(pairs) == 1 else f"{_UNNAMED}_{at}"
        if name in columns:
            raise ValueError(f"by has two columns named {brief(name)}. Rename or drop one of them.")
        columns[name] = column if is_dask(column) else as_series(column)
    return columns


def as_series(column: Any, name: str = "by") -> "pd.Series[Any]":
    """Read a column of keys, keeping time zones and the order of categories."""
    is_pandas = isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
    # pandas can't sort the values of an Arrow dictionary.
    if is_pandas and not str(column.dtype).startswith("dictionary<"):
        return pd.Series(column, copy=False)
    if isinstance(column, list | tuple):  # NumPy would turn a mix of 1 and "a" into strings
        return pd.Series(np.fromiter(column, dtype=object, count=len(column)), dtype=object)
    argument = read(column, name)
    if argument.is_matrix:
        raise ValueError(
            f"A column of {name} has shape {argument.shape}. Pass one value for each sample."
        )
    values = argument.values
    if isinstance(values, Coded):
        names: Any = pd.Index(values.names)
        if not names.is_unique or names.hasnans:  # an Arrow dictionary may be either
            return pd.Series(values.decode(), dtype=object)
        is_ordered = category_order(column) is not None
        coded = pd.Categorical.from_codes(values.codes, names, ordered=is_ordered)
        coded = coded if is_ordered else coded.reorder_categories(names.sort_values())
        return pd.Series(coded, column.index if isinstance(column, pd.Series) else None)
    series = pd.Series(values, dtype=object if values.dtype == object else None, copy=False)
    if values.dtype.kind == "M" and (zone := _time_zone(column)):
        return series.dt.tz_localize("UTC").dt.tz_convert(zone)  # type: ignore[attr-defined]
    return series


def find_segments(columns: Mapping[Any, "pd.Series[Any]"], n_samples: int) -> Segments:
    """Number the combinations of keys that occur. With no columns there is one segment."""
    codes, size = None, 1
    keys: dict[Any, pd.Index[Any]] = {}
    for name, column in columns.items():
        if len(column) != n_samples:
            raise ValueError(
                f"y_true has {n_samples} samples but by has {len(column)}. They must have the "
                "same length, and list the same samples in the same order."
            )
        own, values = _sorted_codes(column)
        if codes is not None:
            own = codes.astype(np.int64) * len(values) + own
        codes, used = renumber(own, size * len(values))
        size = len(used)
        _check_segments(size)
        earlier, last = np.divmod(used, max(len(values), 1))
        keys = {key: known.take(earlier) for key, known in keys.items()} | {name: values.take(last)}
    if codes is None:
        return Segments(np.zeros(n_samples, dtype=np.int8), pd.DataFrame(index=range(1)))
    return Segments(codes, typed_frame(keys))


def observed_segments(columns: Mapping[Any, "pd.Series[Any]"], samples: Samples) -> Segments:
    """Return the segment of each observed entry. A segment that has none is left out."""
    codes, keys = find_segments(columns, samples.n_given)
    codes = samples.spread(codes)
    if samples.kept is not None or samples.is_elementwise:
        codes, used = renumber(codes, len(keys))
        keys = keys.take(used).reset_index(drop=True)
    return Segments(codes, keys)


def typed_frame(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Make a table whose columns keep their types: pandas would turn None among strings to NaN."""
    kept = {
        name: pd.Series(c, dtype=object, copy=False) if is_object_dtype(c.dtype) else c
        for name, c in columns.items()
    }
    return pd.DataFrame(kept, copy=False)


def _check_segments(n_segments: int) -> None:
    if n_segments > MOST_SEGMENTS:
        raise ValueError(
            f"by makes {n_segments:,} segments, and the limit is {MOST_SEGMENTS:,}. Use coarser "
            "keys, such as the day in place of a timestamp, or evaluate the data in parts."
        )


def renumber(codes: Codes, size: int) -> tuple[Codes, Codes]:
    """Number the codes that occur, in their order. Return the new codes, and the old by new."""
    if size > 4 * len(codes) + 2**12:
        used, codes = np.unique(codes, return_inverse=True)
        return codes, used
    used = occurring(np.arange(size), codes)
    if len(used) == size:
        return codes, used
    lookup = np.empty(size, dtype=np.intp)
    lookup[used] = np.arange(len(used))
    return lookup[codes], used


def named_columns(by: Any, name: str = "by") -> list[tuple[Any, Any]]:
    """Split a table, a dict or a list into columns, with None for the name of one that has none."""
    is_list = isinstance(by, list | tuple)
    if isinstance(by, Mapping):
        return list(by.items())
    if is_list and len(by) and all(hasattr(type(item), "shape") and item.shape for item in by):
        return [pair for item in by for pair in named_columns(item, name)]
    if is_list and len(by) and isinstance(by[0], list | tuple):
        by = pd.DataFrame(by, dtype=object).to_numpy()
    if isinstance(by, pd.MultiIndex):
        return [(key, by.get_level_values(at)) for at, key in enumerate(by.names)]
    if is_dask(by) and (names := column_names(by)) is not None:
        return [(key, by[key]) for key in names]
    if not is_dask(by) and (columns := frame_columns(by, name)) is not None:
        return list(zip(column_names(by), columns, strict=True))  # type: ignore[arg-type]
    if isinstance(by, str | bytes) or not (isinstance(by, Sequence) or hasattr(by, "__array__")):
        raise TypeError(
            f"{name} is of type {type(by).__name__}. Pass the values, with one for each sample: "
            f"{name}=df['day'], or {name}=df[['day', 'region']] for several columns."
        )
    if len(getattr(by, "shape", ())) == 2:
        return [(None, by[:, at]) for at in range(by.shape[1])]
    is_dask_series = is_dask(by) and hasattr(type(by), "divisions")
    has_name = isinstance(by, pd.Series | pd.Index) or is_polars_series(by) or is_dask_series
    return [(by.name if has_name else None, by)]


def _time_zone(column: Any) -> str | None:
    if is_polars_series(column):
        return getattr(column.dtype, "time_zone", None)
    return getattr(column.type, "tz", None) if is_arrow(column) else None


def _sorted_codes(column: "pd.Series[Any]") -> tuple[Codes, "pd.Index[Any]"]:
    """Code a column by its sorted values, of which some may not occur."""
    values: Any
    try:
        if len(column) and isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuO":
            coded = factorize(column.to_numpy())
            codes, values = coded.codes, pd.Index(coded.names, dtype=column.dtype)
        else:
            codes, values = pd.factorize(column, size_hint=256)
    except TypeError as error:
        raise ValueError(
            "by holds a collection in place of a key. Pass one number, string or date for each "
            "sample, or a table with a column for each key."
        ) from error
    is_missing = codes.min(initial=0) < 0
    if values.dtype == object and not is_missing:
        values = values.infer_objects()
    order = _sort_order(values)
    if is_missing:
        if values.dtype == object:  # older releases of pandas would insert it as a float
            values = pd.Index([*values, None], dtype=object, tupleize_cols=False)
        else:
            values = values.insert(len(values), np.nan)
        order = np.append(order, len(order))  # the code -1 picks this last entry
    if is_missing or (np.diff(order) < 0).any():
        return order.argsort()[codes], values.take(order)
    return codes, values


def _sort_order(values: "pd.Index[Any]") -> Array:
    with suppress(TypeError):
        return values.argsort()
    return values.map(repr).argsort()  # keys of several types
