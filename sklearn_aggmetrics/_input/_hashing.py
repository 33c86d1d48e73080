"""64-bit hashes that tell equal samples from different ones, whatever their order."""

from typing import Any

import numpy as np

from .._typing import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def hashed(*columns: Any) -> Array:
    """Hash columns of integers, entry by entry. Sums of such hashes are hashes of sets."""
    result = np.ones(1, dtype=np.uint64)
    for column in columns:
        result = scrambled(result + np.asarray(column).astype(np.uint64) * _ODD + _ODD)
    return result


def scrambled(values: Array) -> Array:
    """Map unsigned 64-bit integers one to one, and 0 to 0, so that each bit affects all others."""
    for _ in range(3):
        values = (values ^ (values >> _HALF)) * _ODD
    return np.asarray(values ^ (values >> _HALF))


def hash_sums(hashes: Array, copies: Array, owners: Array) -> Array:
    """Hash the collection that each owner has, given the number of copies of each item."""
    sums = np.zeros(int(owners.max()) + 1, dtype=np.uint64)
    np.add.at(sums, owners, hashes * copies.astype(np.uint64))
    return sums
