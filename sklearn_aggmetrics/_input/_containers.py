"""Whatever container the user holds, as a NumPy array, a CSR matrix or coded labels."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from .._compat import is_dask
from .._dask_order import check_fixed_order
from .._typing import Array, Bools, Codes, Matrix, Sparse
from ..exceptions import brief
from ._frames import (
    Coded,
    category_order,
    column_names,
    column_values,
    decoded,
    frame_columns,
    is_arrow,
)
from ._labels import nested_labels_error

_LAST_EXACT_FLOAT = 2.0**53
_PYTHON_NUMBERS: dict[type, Any] = {bool: np.bool_, int: np.int64, float: np.float64}
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
MOST_LABELS = 10**8  # columns of a sparse matrix; counting takes some 60 bytes for each


class EntryError(ValueError):
    """An error that gives the position of one entry."""


@dataclass(slots=True)
class Argument:
    """One array-like argument: a vector, or a matrix of two or more columns."""

    name: str
    values: Any  # ndarray, csr_array or Coded
    columns: Array | None = None  # a table's column names
    order: Array | None = None  # the categories of an ordered categorical
    classes: Array | None = None  # the class of each column, where a model has named them
    kept: Bools | None = None  # which of the user's samples these are; None if all

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_matrix(self) -> bool:
        return len(self.values.shape) == 2

    def position(self, row: int) -> int:
        """Return where a row stood among the user's samples, for a message."""
        return row if self.kept is None else int(np.flatnonzero(self.kept)[row])

    def take_samples(self, kept: Bools | None) -> "Argument":
        if kept is None:
            return self
        values = self.values
        if type(values) is not np.ndarray or values.ndim != 2:
            return replace(self, values=values[kept], kept=kept)
        # On a matrix, compress is quicker than indexing, and each layout is kept as it is.
        if values.flags.f_contiguous:
            return replace(self, values=values.T.compress(kept, axis=1).T, kept=kept)
        return replace(self, values=values.compress(kept, axis=0), kept=kept)

    def as_matrix(self) -> "Argument":
        if self.is_matrix:
            return self
        return replace(self, values=decoded(self.values)[:, None])


def read(given: Any, name: str) -> Argument:
    """Read an array-like, copying it only where its container demands that."""
    if type(given) is not np.ndarray:
        given = from_tensor(given)
    is_plain = type(given) is np.ndarray and given.dtype.isnative
    if is_plain and (given.ndim == 1 or (given.ndim == 2 and given.shape[1] > 1)):
        return Argument(name, given)
    if isinstance(given, Argument):
        return given
    values = _values(given, name)
    if len(values.shape) not in (1, 2):
        found = f"shape {values.shape}" if values.shape else f"type {type(given).__name__}"
        matrix = "" if name == "sample_weight" else ", or a matrix with a column for each label"
        raise ValueError(
            f"{name} has {found}. Pass a list, array or Series with an entry for each "
            f"sample{matrix}."
        )
    if values.shape[1:] == (1,):
        values = values[:, 0]
    return Argument(name, values, column_names(given), category_order(given))


def shape_of(given: Any) -> tuple[int, ...]:
    """Return the shape of a valid argument without reading it."""
    if isinstance(given, list | tuple):
        is_outputs = len(given) and np.ndim(given[0]) == 2  # a multi-output model's probabilities
        return (len(given[0]), len(given)) if is_outputs else (len(given), *np.shape(given[:1])[1:])
    return tuple(given.shape) if hasattr(type(given), "shape") else np.shape(given)


def n_columns(given: Any) -> int:
    """Return the width of a valid argument; 1 for a single column."""
    shape = shape_of(given)
    return int(shape[1]) if len(shape) > 1 else 1


def take(given: Any, at: Codes | slice) -> Any:
    """Select samples by position, keeping the container."""
    if isinstance(given, Argument):
        values = given.values
        taken = Coded(values.codes[at], values.names) if isinstance(values, Coded) else values[at]
        return replace(given, values=taken)
    if isinstance(given, pd.Series | pd.DataFrame):
        return given.iloc[at]
    if sparse.issparse(given):
        return (given.tocsr() if given.ndim == 2 else given.toarray())[at]
    if isinstance(given, list | tuple) and not isinstance(at, slice):
        return [given[position] for position in at]
    return given.take(at) if is_arrow(given) and not isinstance(at, slice) else given[at]


def as_numbers(argument: Argument, observed: Matrix | None = None) -> Any:
    """Return the values with a numeric dtype, NaN standing for what is missing."""
    values = decoded(argument.values)
    if values.dtype.kind in "biuf":
        return values
    if observed is not None:
        values = np.where(dense(observed), values.astype(object), 0)
    if values.dtype.kind == "O":
        values = np.where(pd.isna(values), np.nan, values)
        if not _has_text(set(map(type, values.flat))):
            try:
                return values.astype(np.float64)
            except (TypeError, ValueError):
                pass
    raise _not_numbers_error(argument, values)


def _not_numbers_error(argument: Argument, values: Array) -> ValueError:
    """Name the entry at fault. One word in a file turns all the numbers of its column into text."""
    entries = values.ravel().astype(object)
    if any(isinstance(entry, list | tuple | np.ndarray) for entry in entries[:1]):
        return nested_labels_error(argument.name)
    is_other = np.array([not isinstance(entry, Number) for entry in entries])
    texts = pd.Series(entries).astype(str)
    is_word = is_other & pd.to_numeric(texts, errors="coerce").isna().to_numpy()
    at = int(is_word.argmax() if is_word.any() else is_other.argmax())
    row, column = divmod(at, values.size // len(values))
    place = f"position {argument.position(row)}"
    if values.ndim > 1:
        name = column if argument.columns is None else argument.columns[column]
        place += f" of column {brief(name)}"
    remedy = "Convert it to numbers first, as with pandas.to_numeric."
    if is_word.any():
        remedy = (
            f"Correct the entries that are no numbers ({is_word.sum()} in all), and convert the "
            "column with pandas.to_numeric."
        )
        if _DECIMAL_COMMA.fullmatch(texts[at]):
            remedy = "If that is a decimal comma, read the file with decimal=','."
    return EntryError(
        f"{argument.name} must hold numbers here, but holds {brief(texts[at])} "
        f"({type(entries[at]).__name__}) at {place}, counting from 0. {remedy}"
    )


def first_numbers(given: Any, n_samples: int) -> Array | None:
    """Return the first samples of a matrix of numbers; None for other input."""
    if is_dask(given) or (width := n_columns(given)) < 2:
        return None
    if isinstance(given, list | tuple) and np.ndim(given[0]) > 1:
        return None
    n_rows = max(1, min(n_samples, 2**16 // width))
    first = read(take(given, slice(n_rows)), "y_pred")
    try:
        return dense(as_numbers(first)).astype(np.float64)
    except ValueError:  # masked entries may hold anything
        return None


def plain_bools(values: Bools) -> Bools:
    """Return booleans whose bytes are 0 or 1. Pillow's one-bit images hold 255 for true."""
    as_bytes = values.view(np.uint8)
    return values if as_bytes.max(initial=0) <= 1 else as_bytes != 0


def dense(values: Matrix) -> Array:
    """Return a matrix that is known to be small enough, as an array."""
    return values.toarray() if sparse.issparse(values) else values  # type: ignore[union-attr]


def stored_values(values: Matrix) -> Array:
    """Return an array as it is, and of a sparse matrix the entries that it stores."""
    return values.data if sparse.issparse(values) else values  # type: ignore[return-value]


def ones_at(rows: Codes, columns: Codes, shape: tuple[int, ...]) -> Sparse:
    """Return a boolean matrix that is true at these entries. A column outside it is dropped."""
    inside = (columns >= 0) & (columns < shape[1])
    places = rows[inside], columns[inside].astype(np.intp, copy=False)
    return sparse.csr_array((np.ones(len(places[0]), dtype=bool), places), shape=shape)


def one_hot(codes: Codes, width: int) -> Sparse:
    """Return a boolean row for each code, which is empty if the code has no column."""
    inside = (codes >= 0) & (codes < width)
    starts = np.append(0, inside.cumsum())
    ones = np.ones(starts[-1], dtype=bool)
    return sparse.csr_array((ones, codes[inside], starts), shape=(len(codes), width))


def _values(given: Any, name: str) -> Any:
    # Containers are told by their type. An attribute may be a column, or an entry of an index.
    if isinstance(given, list | tuple):
        return _list_values(given, name)
    if sparse.issparse(given):
        _check_width(given, name)
        return given.toarray() if given.ndim == 1 or given.shape[1] == 1 else _canonical_csr(given)
    if isinstance(given, pd.DataFrame) and given.shape[1] > 1:
        if all(map(_is_sparse_with_zeros, given.dtypes)):
            # pandas would join bool and int columns as objects, which SciPy refuses.
            common = np.result_type(*(dtype.subtype for dtype in given.dtypes))
            if len(set(given.dtypes)) > 1:
                given = given.astype(pd.SparseDtype(common, common.type(0).item()))
            return _canonical_csr(given.sparse.to_coo())
        if len(dtypes := set(given.dtypes)) == 1 and isinstance(dtypes.pop(), np.dtype):
            return _numpy_values(given.to_numpy(), name)
    if columns := frame_columns(given, name):
        return _values(columns[0], name) if len(columns) == 1 else _side_by_side(columns, name)
    if (column := column_values(given)) is not None:
        return column if isinstance(column, Coded) else _numpy_values(column, name)
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        if given.dtype.kind == "f":
            return _numpy_values(given.filled(np.nan), name)
        return np.where(given.mask, np.array(None), given.data.astype(object))
    if is_dask(given):
        check_fixed_order(given, name)
    return _numpy_values(given, name)


def is_tensor(given: Any) -> bool:
    """Recognise a tensor of PyTorch, without importing that."""
    return hasattr(type(given), "detach")


def is_on_device(given: Any) -> bool:
    """Tell whether this is a tensor that lies on a GPU, or another device that NumPy can't see."""
    return is_tensor(given) and getattr(getattr(given, "device", None), "type", "cpu") != "cpu"


def from_tensor(given: Any) -> Any:
    """Return a tensor as an array, and anything else as it is."""
    if not is_tensor(given):
        return given
    given = given.detach()  # it may record gradients
    given = given.cpu() if is_on_device(given) else given
    return (given.float() if "bfloat" in str(given.dtype) else given).numpy()


def _side_by_side(columns: list[Any], name: str) -> Array:
    arrays = [decoded(_values(column, name)) for column in columns]
    floats = [array.dtype for array in arrays if array.dtype.kind == "f"]
    dtype: DTypeLike = object
    if all(array.dtype.kind in "biuf" for array in arrays):
        # Whole numbers beside float32 scores must not widen them: 0.7 would fall below 0.7.
        is_small = all(a.dtype.kind == "f" or np.abs(a).max(initial=0) <= 2048 for a in arrays)
        dtype = np.result_type(*(floats if floats and is_small else {a.dtype for a in arrays}))
    if np.dtype(dtype).kind == "f":
        arrays = [_widened(array, dtype) for array in arrays]
    return np.array(arrays, dtype=dtype).T


def _widened(values: Array, dtype: DTypeLike) -> Array:
    """Convert narrower floats so that a score of 0.7 still reaches a threshold of 0.7."""
    if values.dtype.kind != "f" or values.dtype == dtype:
        return values
    wide = values.astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        short = wide.round(np.finfo(values.dtype).precision)
        return np.where(short.astype(values.dtype) == values, np.maximum(short, wide), wide)


def _list_values(given: list[Any] | tuple[Any, ...], name: str) -> Array:
    """Read a list. Strings stay objects: NumPy would pad each to the length of the longest, and
    would turn the numbers and the NaN among them into text."""
    kinds: set[type] = {str} if given and isinstance(given[0], str) else set(map(type, given))
    if _has_text(kinds):
        return np.fromiter(given, dtype=object, count=len(given))
    if kinds and kinds <= {list, tuple} and _has_text(set(map(type, chain.from_iterable(given)))):
        if len(set(map(len, given))) > 1:
            raise _unequal_lengths_error(name)
        return np.array(given, dtype=object)
    values = None
    if len(kinds) == 1 and (dtype := _PYTHON_NUMBERS.get(kinds.pop())):
        with suppress(OverflowError):  # with the type known, NumPy needs one pass and not two
            values = np.fromiter(given, dtype=dtype, count=len(given))
    values = _numpy_values(given, name) if values is None else values
    kind = values.dtype.kind
    # Beside floats, NumPy rounds huge integers.
    if kind in "US" or (kind == "f" and (np.abs(values) >= _LAST_EXACT_FLOAT).any()):
        return np.asarray(given, dtype=object)
    return values


def _has_text(kinds: set[type]) -> bool:
    return any(issubclass(kind, str | bytes) for kind in kinds)


def _numpy_values(given: Any, name: str) -> Array:
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise _unequal_lengths_error(name) from error
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _unequal_lengths_error(name: str) -> ValueError:
    return ValueError(
        f"The rows of {name} differ in length. If they are lists of labels, pass task='multilabel'."
    )


def _check_width(matrix: Any, name: str) -> None:
    if matrix.ndim == 2 and matrix.shape[1] > MOST_LABELS:
        raise ValueError(
            f"{name} has {matrix.shape[1]:,} columns, and the limit is {MOST_LABELS:,} labels. "
            "Keep only the columns of the labels that are in use."
        )


def _canonical_csr(given: Any) -> Sparse:
    matrix = sparse.csr_array(given)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # sum_duplicates works in place, on arrays that the user owns
        matrix.sum_duplicates()
    return matrix


def _is_sparse_with_zeros(dtype: Any) -> bool:
    if not isinstance(dtype, pd.SparseDtype) or dtype.subtype.kind not in "biuf":
        return False
    return pd.notna(dtype.fill_value) and dtype.fill_value == 0
