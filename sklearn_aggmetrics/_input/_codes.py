"""A column of labels as small integer codes. Only the distinct labels are ever sorted."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Array, Codes, Labels
from ._containers import Argument, plain_bools
from ._frames import Coded
from ._labels import (
    NO_ANSWER,
    NO_LABELS,
    are_comparable,
    are_same,
    as_labels,
    check_comparable,
    concatenate,
    missing_value_error,
    nested_labels_error,
    positions,
    real_classes,
    union,
)

_CHUNK = 2**14
_HASHED_AT_ONCE = 2**17  # samples; hashing takes some 20 bytes for each
_NARROW_SPAN = 2**12  # integers this close together are shifted, which is quicker than hashing
_TEXT_FACTOR = 0x9E3779B1  # odd, so that no power of it is 0
_FEW_LABELS = 64  # the hash table starts small and grows, rather than starting at one slot a sample


def to_codes(argument: Argument, *, may_be_missing: bool = False) -> Coded:
    """Code a column of labels. The names are unsorted, and some may not occur."""
    if not argument.shape[0]:
        return Coded(np.empty(0, dtype=np.uint8), NO_LABELS)
    values, name = distinct_values(argument), argument.name
    if values.names.dtype == bool and not isinstance(argument.values, Coded):
        return values  # there is nothing to check
    has_missing = values.codes.min() < 0
    if has_missing and not may_be_missing:
        raise missing_value_error(name)
    try:
        names = as_labels(values.names, name)
    except ValueError:
        values = values[np.ones(values.shape, dtype=bool)]  # an unused category may be anything
        names = as_labels(values.names, name)
    if not has_missing:
        return Coded(values.codes.astype(_code_type(len(names)), copy=False), names)
    codes = values.codes.astype(_code_type(len(names) + 1))
    codes[codes < 0] = len(names)
    return Coded(codes, concatenate(names, NO_ANSWER))


def distinct_values(argument: Argument) -> Coded:
    """Code a column by its distinct values, which are not yet checked or spelled as labels."""
    values = argument.values
    if isinstance(values, Coded):
        return values
    try:
        return factorize(values) if len(values) else Coded(np.empty(0, dtype=np.uint8), NO_LABELS)
    except TypeError as error:
        raise nested_labels_error(argument.name) from error


def share_codes(true: Coded, predicted: Coded) -> tuple[Codes, Codes, Labels]:
    """Code both columns by one sorted list of names."""
    if not are_comparable(true.names, predicted.names):  # the error lists only what occurs
        check_comparable(sorted_classes(true), "y_true", sorted_classes(predicted), "y_pred")
    names = union(true.names, predicted.names)
    return recode(true, names), recode(predicted, names), names


def recode(column: Coded, names: Labels) -> Codes:
    """Code a column by its labels' positions in ``names``, which has all that occur."""
    if are_same(names, column.names):
        return column.codes
    lookup = positions(names, column.names)
    if np.array_equal(lookup, np.arange(len(lookup))):
        return column.codes
    lookup = lookup.astype(_code_type(len(names)))
    codes = np.empty(len(column.codes), dtype=lookup.dtype)
    for samples in chunks(len(codes)):
        codes[samples] = lookup.take(column.codes[samples])
    return codes


def occurring(names: Labels, *columns: Codes) -> Labels:
    """Return the names whose code occurs in any of the columns."""
    seen = np.zeros(len(names), dtype=bool)
    for codes in columns:
        for samples in chunks(len(codes)):
            seen[codes[samples]] = True
            if len(names) <= _CHUNK and seen.all():
                return names
    return names[seen]


def sorted_classes(column: Coded) -> Labels:
    """Return the real classes that occur in a column, sorted."""
    return union(real_classes(occurring(column.names, column.codes)), NO_LABELS)


def _code_type(n_names: int) -> np.dtype[np.signedinteger]:
    return np.min_scalar_type(-max(n_names, 1))


def chunks(n_samples: int, size: int = _CHUNK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n_samples, size)]


def factorize(values: Array) -> Coded:
    """Code an array by its distinct values."""
    if values.dtype.kind == "b":
        return Coded(plain_bools(values).view(np.int8), np.array([False, True]))
    if (coded := _shift(values)) is not None:
        return coded
    if len(values) <= _HASHED_AT_ONCE:
        return _hash(values)
    runs = chunks(len(values), _HASHED_AT_ONCE)
    parts = [_hash(values[samples]) for samples in runs]
    merged = _hash(np.concatenate([part.names for part in parts]))
    lookups = np.split(merged.codes, np.cumsum([len(part.names) for part in parts[:-1]]))
    codes = np.empty(len(values), dtype=merged.codes.dtype)
    for samples, part, lookup in zip(runs, parts, lookups, strict=True):
        # The code -1, for a missing value, takes the entry that is appended.
        codes[samples] = np.append(lookup, np.int8(-1)).take(part.codes)
    return Coded(codes, merged.names)


def _shift(values: Array) -> Coded | None:
    """Code whole numbers that lie close together by their distance from the least."""
    is_float = values.dtype.char in "fd"
    if not is_float and values.dtype.kind not in "iu":
        return None
    low, high = _range_of(values)
    if is_float and not -(2**53) < low <= high < 2**53:  # NaN fails this too
        return None
    span = int(high) - int(low) + 1
    if span > _NARROW_SPAN or (not is_float and span > np.iinfo(values.dtype).max):
        return None
    codes = np.empty(len(values), dtype=_code_type(span))
    if not is_float:
        np.subtract(values, low, out=codes, casting="unsafe")
        return Coded(codes, np.arange(span, dtype=values.dtype) + low)
    for samples in chunks(len(values)):
        if (np.rint(values[samples]) != values[samples]).any():
            return None
        codes[samples] = values[samples] - low
    return Coded(codes, np.arange(span, dtype=np.int64) + int(low))


def _range_of(values: Array) -> tuple[Any, Any]:
    """Return the least and the greatest value; in one pass for integers that start at 0."""
    is_plain = values.dtype.kind != "f" and values.dtype.isnative
    if is_plain and len(values) > _CHUNK and values[:_CHUNK].min() == 0:
        high = values.view(f"u{values.itemsize}").max()  # a negative number would be huge
        if high <= np.iinfo(values.dtype).max:
            return values.dtype.type(0), high
    return values.min(), values.max()


def _hash(values: Array) -> Coded:
    kind = values.dtype.kind
    if kind in "US" and values.itemsize and (coded := _hash_text(values)) is not None:
        codes, names = coded.codes, coded.names
    elif kind in "iufMm":
        values = values.astype(np.float64, copy=False) if kind == "f" else values
        codes, names = pd.factorize(values, size_hint=_FEW_LABELS)
    elif not _pandas_merges_strings():
        codes, names = pd.factorize(values.astype(object, copy=False), size_hint=_FEW_LABELS)
    else:
        # With one None among them, it hashes them as Python objects, in twice the time.
        padded = np.empty(len(values) + 1, dtype=object)
        padded[1:] = values
        codes, names = pd.factorize(padded, size_hint=_FEW_LABELS)
        codes = codes[1:]
    return Coded(codes.astype(_code_type(len(names))), names)


@functools.cache
def _pandas_merges_strings() -> bool:
    """Older releases take strings for equal that differ after a NUL, or hold a surrogate."""
    pairs = (["a\0b", "a\0c"], ["a\udc80", "b\udc80"])
    return any(len(pd.factorize(np.array(pair, dtype=object))[1]) < 2 for pair in pairs)


def _hash_text(values: Array) -> Coded | None:
    """Code fixed-width text by a hash of its characters; None if two labels collide."""
    character = np.dtype(np.uint32 if values.dtype.kind == "U" else np.uint8)
    letters = values[:, None].view(character)
    factors = np.cumprod(np.full(letters.shape[1], _TEXT_FACTOR, np.uint32), dtype=np.uint32)
    codes, keys = pd.factorize(np.einsum("ij,j->i", letters, factors), size_hint=_FEW_LABELS)
    example = np.empty(len(keys), dtype=np.intp)
    for samples in chunks(len(codes)):
        example[codes[samples]] = np.arange(*samples.indices(len(codes)))
    spellings = letters[example]
    for samples in chunks(len(codes)):
        if not np.array_equal(spellings.take(codes[samples], axis=0), letters[samples]):
            return None
    return Coded(codes, values[example])
