"""Whatever container the user holds, as a NumPy array, a CSR matrix or coded labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Bools, Codes

_LAST_EXACT_FLOAT = 2.0**53


@dataclass(slots=True)
class Coded:
    """A column held as ``names[codes]``. The code -1 marks a missing value."""

    codes: Codes
    names: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __getitem__(self, samples: Bools) -> "Coded":
        # Names that only the dropped rows had must not be checked as labels.
        kept = pd.Categorical.from_codes(self.codes[samples], pd.RangeIndex(len(self.names)))
        kept = kept.remove_unused_categories()
        return Coded(kept.codes, self.names[kept.categories])

    def decode(self) -> Array:
        return np.append(self.names.astype(object), [None])[self.codes]  # type: ignore[arg-type]


@dataclass(slots=True)
class Argument:
    """One array-like argument: a vector, or a matrix of two or more columns."""

    name: str
    values: Any  # ndarray, csr_array or Coded
    columns: Array | None = None  # a table's column names
    order: Array | None = None  # the categories of an ordered categorical

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_matrix(self) -> bool:
        return len(self.values.shape) == 2

    def take_samples(self, kept: Bools | None) -> "Argument":
        return self if kept is None else replace(self, values=self.values[kept])

    def as_matrix(self) -> "Argument":
        if self.is_matrix:
            return self
        values = self.values.decode() if isinstance(self.values, Coded) else self.values
        return replace(self, values=values[:, None])


def read(given: Any, name: str) -> Argument:
    """Read an array-like, copying it only where its container demands that."""
    if type(given) is np.ndarray and given.ndim == 1 and given.dtype.isnative:
        return Argument(name, given)
    if isinstance(given, Argument):
        return given
    columns = _column_names(given)
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    values = _values(given, name)
    if len(values.shape) not in (1, 2):
        found = f"shape {values.shape}" if values.shape else f"type {type(given).__name__}"
        matrix = "" if name == "sample_weight" else ", or a matrix with a column for each label"
        raise ValueError(
            f"{name} has {found}. Pass a list, array or Series with an entry for each row{matrix}."
        )
    if values.shape[1:] == (1,):
        values = values[:, 0]
    return Argument(name, values, columns, category_order(given))


def as_numbers(argument: Argument, observed: Any = None) -> Any:
    """Return the values with a numeric dtype, NaN standing for what is missing."""
    values = argument.values
    if isinstance(values, Coded):
        values = values.decode()
    if values.dtype.kind in "biuf":
        return values
    if observed is not None:
        values = np.where(dense(observed), values.astype(object), 0)
    if values.dtype.kind == "O":
        values = np.where(pd.isna(values), np.nan, values)
        if not any(issubclass(kind, str | bytes) for kind in set(map(type, values.flat))):
            try:
                return values.astype(np.float64)
            except (TypeError, ValueError):
                pass
    example = next((v for v in values.flat if not isinstance(v, int | float)), None)
    raise ValueError(
        f"{argument.name} must hold numbers here, but holds {str(example)!r} "
        f"({type(example).__name__}). Convert it first, for example with pandas.to_numeric."
    )


def first_numbers(given: Any, n_samples: int = 100) -> Array | None:
    """Return the first complete rows of a matrix of numbers, without reading the rest."""
    is_list = isinstance(given, list | tuple)
    if np.ndim(given[0] if is_list and given else 0) != 1 and len(getattr(given, "shape", ())) != 2:
        return None
    if hasattr(type(given), "__dask_graph__"):
        return None
    if sparse.issparse(given):
        given = given.tocsr()
        n_samples = max(1, min(n_samples, 2**16 // given.shape[1]))
    first = read(getattr(given, "iloc", given)[:n_samples], "y_pred")
    try:
        values = dense(as_numbers(first)).astype(np.float64)
    except ValueError:  # masked entries may hold anything
        return None
    if not first.is_matrix:
        return None
    values = values[np.isfinite(values).all(axis=1)]
    return values if len(values) else None


def plain_bools(values: Bools) -> Bools:
    """Return booleans whose bytes are 0 or 1. Pillow's one-bit images hold 255 for true."""
    as_bytes = values.view(np.uint8)
    return values if as_bytes.max(initial=0) <= 1 else as_bytes != 0


def dense(values: Any) -> Array:
    """Return a matrix that is known to be small enough, as an array."""
    return values.toarray() if sparse.issparse(values) else values


def _values(given: Any, name: str) -> Any:
    if sparse.issparse(given):
        if given.ndim == 1 or given.shape[1] == 1:
            return given.toarray()
        return _canonical_csr(given)
    if isinstance(given, pd.DataFrame):
        if len(given.columns) and all(map(_is_sparse_with_zeros, given.dtypes)):
            return _canonical_csr(given.sparse.to_coo())  # type: ignore[attr-defined]
        return given.to_numpy()
    if isinstance(given, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _pandas_values(given)
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        return np.where(given.mask, np.array(None), given.data.astype(object))
    if hasattr(given, "detach"):  # a tensor, which may record gradients
        given = given.detach()
        return (given.float() if "bfloat" in str(given.dtype) else given).numpy()
    if _has_nulls(given):  # NumPy would turn their integers into floats
        given = given.to_pylist() if hasattr(given, "to_pylist") else given.to_list()
    return _numpy_values(given, name)


def _numpy_values(given: Any, name: str) -> Array:
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise ValueError(
            f"The rows of {name} differ in length. Turn lists of labels into a 0/1 matrix "
            "with sklearn.preprocessing.MultiLabelBinarizer."
        ) from error
    if isinstance(given, list | tuple):
        # Among strings NumPy spells NaN and numbers as text, and it rounds huge integers.
        kind = values.dtype.kind
        if kind in "US" or (kind == "f" and (np.abs(values) >= _LAST_EXACT_FLOAT).any()):
            return np.asarray(given, dtype=object)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _pandas_values(given: Any) -> Array | Coded:
    dtype = given.dtype
    if isinstance(dtype, np.dtype):
        return _numpy_values(given.to_numpy(), "")
    values = getattr(given, "array", given)
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(values.codes, np.asarray(dtype.categories))
    if isinstance(dtype, pd.SparseDtype):
        return np.asarray(values)
    if dtype.kind in "biuf":
        if values.isna().any():
            return np.asarray(values.to_numpy(dtype=object, na_value=None))
        return np.asarray(values.to_numpy(dtype=dtype.numpy_dtype))
    if dtype.type is list or getattr(dtype, "storage", None) == "python":
        return np.asarray(values, dtype=object)
    codes, names = values.factorize()
    return Coded(codes, np.asarray(names, dtype=object))


def _canonical_csr(given: Any) -> Any:
    matrix = sparse.csr_array(given)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # sum_duplicates works in place, on arrays that the user owns
        matrix.sum_duplicates()
    return matrix


def _is_sparse_with_zeros(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0


def _has_nulls(given: Any) -> bool:
    """Tell whether this is a polars or Arrow column with missing values."""
    if hasattr(given, "columns"):
        return False
    count = getattr(given, "null_count", 0)
    return bool(count() if callable(count) else count)


def _column_names(given: Any) -> Array | None:
    if not hasattr(given, "columns"):
        return None
    is_arrow = hasattr(type(given), "column_names")
    names = given.column_names if is_arrow else given.columns
    return np.fromiter(names, dtype=object, count=len(names))


def category_order(given: Any) -> Array | None:
    """Return the categories of an ordered column, bare or in a table, without reading its rows."""
    if isinstance(given, Argument):
        return given.order
    if hasattr(type(given), "columns") and hasattr(given, "dtypes"):
        dtype = next(iter(given.dtypes)) if len(given.columns) == 1 else None
    else:
        dtype = getattr(given, "dtype", None)
    is_polars_enum = type(dtype).__name__ == "Enum"
    if is_polars_enum or (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered):
        return np.asarray(dtype.categories)  # type: ignore[union-attr]
    return None
