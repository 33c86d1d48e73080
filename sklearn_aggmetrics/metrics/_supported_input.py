"""Input that we and scikit-learn read in the same way, and scikit-learn's warnings about it.

Other input raises ``HandOver``: ``read_data`` accepts more than scikit-learn (scores, bytes,
numbers held as objects), refuses some of what it allows (negative weights, repeated labels), and
matches tables by column name.
"""

import functools
import traceback
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._counting import CountTable, count
from .._counting._single_label import with_bits_counted
from .._input import (
    DEFAULT_OPTIONS,
    DenseMultilabel,
    Options,
    SingleLabel,
    SparseMultilabel,
    read_data,
)
from .._input._codes import factorize
from .._input._containers import Argument, read
from .._input._data import sample_slices
from .._input._frames import Coded, column_values
from .._typing import Array, Labels, Matrix
from .._warning_filters import warnings_of_this_thread
from ._dispatch import THEIRS, HandOver, require

_Captured = tuple[str, type[Warning], str, int, str]
_CAPTURED: dict[tuple[Hashable, ...], _Captured] = {}

SupportedData = SingleLabel | DenseMultilabel | SparseMultilabel

_PANDAS_COLUMNS = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_LAST_EXACT_COUNT = 2**53


def read_supported(
    y_true: Any, y_pred: Any, sample_weight: Any, labels: Any = None, pos_label: Any = None
) -> SupportedData:
    """Validate and encode the arguments, most of which read_data checks."""
    try:
        options = DEFAULT_OPTIONS if sample_weight is None else Options(sample_weight=sample_weight)
        y_true, y_pred, options = with_bits_counted(y_true, y_pred, options)
        y, p = _target(y_true), _target(y_pred)
        require(len(y.shape) == len(p.shape))
        labels = None if labels is None else label_array(labels)
        weights = None if sample_weight is None else _weights(sample_weight)
        if len(y.shape) == 2:
            _require_indicators(y, p, labels)
        true, predicted = Argument("y_true", y), Argument("y_pred", p)
        if labels is not None or pos_label is not None or weights is not None:
            given = {"labels": labels, "pos_label": pos_label, "sample_weight": weights}
            options = Options.read({**given, "sample_count": options.sample_count})
        data = read_data(true, predicted, options)
    except (ValueError, TypeError) as error:
        raise HandOver from error
    assert isinstance(data, SupportedData)
    if isinstance(data, SingleLabel):
        require(data.task is None)  # it is set where y_pred was taken for scores
        if data.names is not None and data.names.dtype == object:
            # Or else they are too large for int64, or the last stands for missing predictions.
            require(isinstance(data.names[-1], str))
    if weights is not None:
        assert data.samples.weights is not None
        require(data.samples.weights[0] or data.samples.weights.any())
        require(weights.dtype.kind == "f" or data.samples.weights.sum() < _LAST_EXACT_COUNT)
    return data


def count_supported(data: SupportedData) -> CountTable:
    """Count the cells of each label."""
    try:
        table = count(data)
    except ValueError as error:
        raise HandOver from error
    if isinstance(data, SingleLabel):
        require_few_classes(data.samples.count, len(table.labels) + len(table.others))
    return table


def require_few_classes(n_samples: int, n_classes: int) -> None:
    """Hand over data that looks like a regression target, if scikit-learn warns about such data."""
    if 2 * n_classes > n_samples > 20:
        require(not _warns_of_many_classes())


@functools.cache
def _warns_of_many_classes() -> bool:
    """Tell whether this release warns in its metrics if most samples have a class of their own."""
    classes = np.arange(30) % 25
    return bool(_capture("accuracy_score", classes, classes, {}))


def label_array(given: object) -> Labels:
    """Return ``labels`` as scikit-learn holds it."""
    labels = _array(given)
    require(labels.ndim == 1)
    if labels.dtype == object:
        require(all(isinstance(label, str) for label in labels))
    else:
        require(labels.dtype.kind == "U" or _is_number(labels.dtype))
    return labels


def _target(given: Any) -> Matrix | Coded:
    """Return a column or a matrix, without the names of its columns."""
    if type(given) is np.ndarray and given.ndim == 1 and given.dtype.kind in "biuU":
        return given if given.dtype.isnative else read(given, "y").values
    if sparse.issparse(given):
        return _sparse_target(given)
    if isinstance(given, pd.DataFrame):
        require(not any(isinstance(dtype, pd.SparseDtype) for dtype in given.dtypes))
        given = given.iloc[:, 0] if given.shape[1] == 1 else given.to_numpy()
    if isinstance(given, _PANDAS_COLUMNS):
        require(not isinstance(given.dtype, pd.SparseDtype))
        values = read(given, "y").values
    elif (values := _strings_or_booleans(given)) is None:
        values = _array(given)
    require(len(values.shape) in (1, 2) and values.shape[0])
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype == object:
        values = factorize(values)
    if not isinstance(values, Coded):
        is_text = values.dtype.kind == "U" and values.dtype.isnative and values.ndim == 1
        require(is_text or _is_number(values.dtype))
    elif values.names.dtype == object:
        require(all(isinstance(name, str) for name in values.names))
    else:
        require(_is_number(values.names.dtype))
    return values


def _strings_or_booleans(given: object) -> Array | Coded | None:
    """Read the lists, and the polars and Arrow columns, that NumPy converts slowly or pads."""
    values: Array | Coded | None
    if isinstance(given, list | tuple):
        is_text = len(given) and isinstance(given[0], str)
        values = factorize(read(given, "y").values) if is_text else None
    else:
        values = column_values(given)
    if not isinstance(values, Coded):
        return values if values is not None and values.dtype == bool else None
    # scikit-learn holds such strings in a type of NumPy that drops a NUL at the end.
    is_plain = all(isinstance(name, str) and not name.endswith("\0") for name in values.names)
    return values if is_plain and values.names.dtype == object else None


def _sparse_target(given: Any) -> sparse.csr_array:
    """Pass only a matrix that stores each of its ones once, and nothing else.

    scikit-learn counts a stored zero or a repeated entry as one more positive.
    """
    require(given.ndim == 2 and given.shape[1] > 1 and _is_number(given.dtype))
    matrix = read(given, "y").values
    ones = matrix.data == 1
    require(matrix.nnz == given.nnz and ones.all())
    return sparse.csr_array((ones, matrix.indices, matrix.indptr), matrix.shape)


def _require_indicators(y: Matrix | Coded, p: Matrix | Coded, labels: Labels | None) -> None:
    if isinstance(p, np.ndarray) and p.dtype.kind == "f":  # read_data would threshold scores
        for samples in sample_slices(*p.shape):
            require(np.count_nonzero(p[samples] != 0) == np.count_nonzero(p[samples] == 1))
    if labels is not None:  # read_data would take others as names for the columns
        require(labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < y.shape[1])


def _weights(given: object) -> Array:
    if isinstance(given, _PANDAS_COLUMNS):  # some releases turn these types into floats
        require(isinstance(given.dtype, np.dtype) and given.dtype.kind != "b")
    weights = _array(given)
    require(weights.ndim == 1 and _is_number(weights.dtype))
    return weights


def _array(given: object) -> Array:
    if isinstance(given, np.ndarray):
        require(type(given) in (np.ndarray, np.memmap))
    elif not isinstance(given, list | tuple | range):
        require(hasattr(given, "__array__") and hasattr(given, "__len__"))
    try:
        return np.asarray(given)
    except (ValueError, TypeError) as error:
        raise HandOver from error


def _is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.isnative and (dtype.kind in "biu" or dtype.char in "fd")


def warn_as(
    name: str, y_true: tuple[object, ...], y_pred: tuple[object, ...], **options: Hashable
) -> None:
    """Raise the one warning that a function of scikit-learn has for these tuples.

    It is captured once, and then repeated from the same line of scikit-learn's source. Calling
    scikit-learn every time would cancel the drop-in's speedup on small folds.
    """
    key = (name, y_true, y_pred, *options.items())
    if key not in _CAPTURED:
        y, p = np.array(y_true), np.array(y_pred)
        captured = _capture(name, y, p, options)
        if not captured:  # another thread replaced the filters, or this release differs
            THEIRS[name](y, p, **options)
            return
        _CAPTURED[key] = captured
    warnings.warn_explicit(*_CAPTURED[key])


def _capture(name: str, y_true: Array, y_pred: Array, options: dict[str, Any]) -> _Captured | None:
    """Return the first warning of a call, as the arguments of ``warnings.warn_explicit``."""

    def raised(line: int) -> Warning | None:
        try:
            with warnings_of_this_thread("ignore"), warnings_of_this_thread("error", line):
                THEIRS[name](y_true, y_pred, **options)
        except Warning as warning:
            return warning
        return None

    if (warning := raised(0)) is None:
        return None
    # A warning may name a caller as its source, and only a filter can tell which.
    for frame, line in reversed(list(traceback.walk_tb(warning.__traceback__))):
        if raised(line):
            file, module = frame.f_code.co_filename, frame.f_globals["__name__"]
            return str(warning), type(warning), file, line, module
    return None
