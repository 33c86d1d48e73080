"""Data frames and their columns, from pandas, polars and Arrow, as arrays or as coded labels.

narwhals recognises and splits the frames. Columns are read through their own library, since
narwhals has no way to get the codes of strings or of categories.
"""

import importlib
import sys
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_series

from .._compat import is_dask
from .._typing import Array, Bools, Codes

_STRINGS_SAMPLED = 2**12  # of a polars column, to learn its labels without a pass over all of it
_BYTES_UNPACKED = 2**15  # at once; their booleans stay in the processor's cache


@dataclass(slots=True)
class Coded:
    """A column held as ``names[codes]``. The code -1 marks a missing value."""

    codes: Codes
    names: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __getitem__(self, samples: Bools) -> "Coded":
        # Names that only the dropped samples had must not be checked as labels.
        kept = pd.Categorical.from_codes(self.codes[samples], pd.RangeIndex(len(self.names)))
        kept = kept.remove_unused_categories()
        return Coded(kept.codes, self.names[kept.categories])

    def decode(self) -> Array:
        return np.append(self.names.astype(object), [None])[self.codes]  # type: ignore[arg-type]


def decoded(values: Any) -> Any:
    """Return a ``Coded`` column as an array, and other values as they are."""
    return values.decode() if isinstance(values, Coded) else values


def is_arrow(given: Any) -> bool:
    arrow = sys.modules.get("pyarrow")
    if arrow is None:
        return False
    return isinstance(given, (arrow.Array, arrow.ChunkedArray, arrow.Table, arrow.RecordBatch))


def frame_columns(given: Any, name: str) -> list[Any] | None:
    """Return the columns of a data frame, each in its own library's container."""
    if isinstance(given, pd.DataFrame):
        return [column for _, column in given.items()]
    if is_arrow(given):  # narwhals takes neither record batches nor repeated names
        return list(given.columns) if hasattr(type(given), "columns") else None
    frame = _other_frame(given)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{name} is a lazy frame. Compute it first, as with {name}.collect().")
    return None if frame is None else [column.to_native() for column in frame.iter_columns()]


def column_names(given: Any) -> Array | None:
    """Return the header of a data frame, without reading its samples."""
    if isinstance(given, pd.DataFrame) or is_dask(given):
        names = given.columns if given.ndim == 2 and hasattr(type(given), "columns") else None
    elif is_arrow(given):
        names = given.schema.names if hasattr(type(given), "columns") else None
    else:
        names = getattr(_other_frame(given), "columns", None)
    return None if names is None else np.fromiter(names, dtype=object, count=len(names))


def column_values(given: Any) -> Array | Coded | None:
    """Read a column. Floats keep their precision, and integers their digits, beside nulls."""
    if isinstance(given, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _pandas_values(given)
    if is_polars_series(given):
        return _polars_values(given)
    return _arrow_values(given) if is_arrow(given) and not hasattr(type(given), "columns") else None


def category_order(given: Any) -> Array | None:
    """Return the categories of an ordered column, bare or in a frame, from its type alone."""
    if isinstance(given, np.ndarray | list):
        return None
    names = column_names(given)
    if names is not None:
        if len(names) != 1:
            return None
        (given,) = [given[names[0]]] if is_dask(given) else frame_columns(given, "") or [None]
    if is_polars_series(given):
        kind: Any = given.dtype
        return np.asarray(kind.categories) if isinstance(kind, sys.modules["polars"].Enum) else None
    dtype = given.dtype if hasattr(type(given), "dtype") else None
    if isinstance(dtype, pd.CategoricalDtype):
        return np.asarray(dtype.categories) if dtype.ordered else None
    if isinstance(dtype, pd.ArrowDtype) and not is_dask(given):
        given = sys.modules["pyarrow"].array(given)
    if is_arrow(given) and getattr(given.type, "ordered", False):
        return _arrow_names(_one_array(given).dictionary)
    return None


def count_true(first: Any, second: Any) -> list[int] | None:
    """Count the true values of two columns of packed booleans: in both, and then in each.

    Return None unless both are such columns of one library, equally long and with no null.
    """
    if is_polars_series(first) and is_polars_series(second):
        kind = sys.modules["polars"].Boolean
        is_plain = all(own.dtype == kind and not own.null_count() for own in (first, second))
        if is_plain and len(first) == len(second):
            return [int(own.sum()) for own in (first & second, first, second)]
    elif is_arrow(first) and is_arrow(second):
        is_plain = all(
            column_names(own) is None and own.type == "bool" and not own.null_count
            for own in (first, second)
        )
        if is_plain and len(first) == len(second):
            compute = importlib.import_module("pyarrow.compute")
            both = compute.and_(first, second)
            return [compute.sum(own).as_py() or 0 for own in (both, first, second)]
    return None


def _other_frame(given: Any) -> Any:
    """Return a frame of polars, or of another library that narwhals knows; else None."""
    is_column = isinstance(given, np.ndarray | list | tuple | pd.Series) or is_polars_series(given)
    if is_column or is_dask(given):
        return None
    frame = nw.from_native(given, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def _pandas_values(given: Any) -> Array | Coded:
    dtype = given.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(given.to_numpy())
    values: Any = given.array if isinstance(given, pd.Series | pd.Index) else given
    if isinstance(dtype, pd.CategoricalDtype):
        if (names := np.asarray(dtype.categories)).dtype == np.float32:  # they may be scores
            return np.append(names, np.float32(np.nan))[values.codes]
        return Coded(values.codes, names)
    if isinstance(dtype, pd.SparseDtype):
        return np.asarray(values)
    if isinstance(dtype, pd.ArrowDtype):
        return _arrow_values(sys.modules["pyarrow"].array(values))
    if dtype.kind == "f":
        return np.asarray(values.to_numpy(dtype=dtype.numpy_dtype, na_value=np.nan))
    if dtype.kind in "biu":
        if values.isna().any():
            return np.asarray(values.to_numpy(dtype=object, na_value=None))
        return np.asarray(values.to_numpy(dtype=dtype.numpy_dtype))
    if getattr(dtype, "storage", None) == "python":
        return np.asarray(values, dtype=object)
    codes, names = values.factorize()
    return Coded(codes, np.asarray(names, dtype=object))


def _polars_values(column: Any) -> Array | Coded:
    polars = sys.modules["polars"]
    if column.dtype == polars.String:
        return _polars_strings(column)
    if isinstance(column.dtype, polars.Enum):
        return Coded(_polars_codes(column), column.dtype.categories.to_numpy())
    if column.dtype == polars.Categorical:
        # Its codes may be shared with other columns, whose categories are not our labels.
        used = column.unique().drop_nulls()
        codes = used.to_physical().to_numpy()
        renumbered = np.full(int(codes.max(initial=0)) + 2, -1, np.min_scalar_type(-len(used) - 1))
        renumbered[codes] = np.arange(len(used))
        return Coded(renumbered[_polars_codes(column)], used.cast(polars.String).to_numpy())
    if column.null_count() and not (column.dtype.is_float() or column.dtype.is_temporal()):
        return np.fromiter(column.to_list(), dtype=object, count=len(column))
    if column.dtype == polars.Boolean and sys.modules.get("pyarrow") is not None:
        return _arrow_names(column.to_arrow())  # polars is ten times slower to unpack its bits
    return np.asarray(column.to_numpy())


def _polars_strings(column: Any) -> Coded:
    """Code the strings by the labels of a sample of them, and then those that the sample lacks."""
    polars = sys.modules["polars"]
    names = column.gather_every(len(column) // _STRINGS_SAMPLED + 1).unique().drop_nulls()
    coded = column.cast(polars.Enum(names), strict=False)
    codes = _polars_codes(coded)
    if coded.null_count() > column.null_count():
        missed = coded.is_null() & column.is_not_null()
        rest = column.filter(missed)
        rare = rest.unique()
        codes = codes.copy()
        rare_codes = _polars_codes(rest.cast(polars.Enum(rare)))
        codes[missed.arg_true().to_numpy()] = len(names) + rare_codes
        names = polars.concat([names, rare])
    return Coded(codes, names.to_numpy())


def _polars_codes(column: Any) -> Codes:
    codes = column.to_physical().cast(sys.modules["polars"].Int32)
    return np.asarray((codes.fill_null(-1) if codes.null_count() else codes).to_numpy())


def _arrow_values(column: Any) -> Array | Coded:
    types = sys.modules["pyarrow"].types
    if str(column.type) == "string_view":  # as polars exports strings
        column = _from_views(column)
    if types.is_string(column.type) or types.is_large_string(column.type):
        column = column.dictionary_encode()
    column = _one_array(column)
    if types.is_dictionary(column.type) and types.is_floating(column.type.value_type):
        column = column.dictionary_decode()  # they may be scores
    if types.is_dictionary(column.type):
        codes = column.indices.cast("int32").fill_null(-1).to_numpy()
        names = _arrow_names(column.dictionary)
        is_null = np.append(pd.isna(names), True)  # the dictionary itself may hold a null
        return Coded(np.where(is_null[codes], -1, codes) if is_null[:-1].any() else codes, names)
    return _arrow_names(column)


def _from_views(column: Any) -> Any:
    try:
        return column.cast("large_string")
    except NotImplementedError:  # in older releases
        return sys.modules["pyarrow"].array(column.to_pylist(), "large_string")


def _arrow_names(array: Any) -> Array:
    if str(array.type) == "bool" and len(array) and not array.null_count:
        return _unpacked_bits(array)
    types = sys.modules["pyarrow"].types
    if array.null_count and not (types.is_floating(array.type) or types.is_temporal(array.type)):
        return np.fromiter(array.to_pylist(), dtype=object, count=len(array))
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _unpacked_bits(array: Any) -> Bools:
    """Read Arrow's booleans, for which its own conversion takes several times as long."""
    start, bits = array.offset, np.frombuffer(array.buffers()[1], dtype=np.uint8)
    bits = bits[start // 8 : (start + len(array) + 7) // 8]
    # Fresh memory would take longer to get than to fill, and Arrow's pool reuses its own.
    values = np.frombuffer(sys.modules["pyarrow"].allocate_buffer(8 * len(bits)), dtype=np.uint8)
    for at in range(0, len(bits), _BYTES_UNPACKED):
        chunk = np.unpackbits(bits[at : at + _BYTES_UNPACKED], bitorder="little")
        values[8 * at : 8 * at + len(chunk)] = chunk
    return values[start % 8 :][: len(array)].view(bool)


def _one_array(column: Any) -> Any:
    if not isinstance(column, sys.modules["pyarrow"].ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
