"""Consecutive pieces of one flat array, so that 100,000 labels need no loop over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array, Bools, Codes, Floats


@dataclass(slots=True)
class Ragged:
    """The lengths of the pieces, none of which is empty."""

    lengths: Codes

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def firsts(self) -> Codes:
        return np.asarray(self.lengths.cumsum() - self.lengths)

    @property
    def lasts(self) -> Codes:
        return np.asarray(self.lengths.cumsum() - 1)

    def reduce(self, ufunc: Any, values: Array) -> Array:
        """Return one value for each piece."""
        if len(self) == 1:
            return np.asarray(ufunc.reduce(values, keepdims=True))
        return np.asarray(ufunc.reduceat(values, self.firsts))

    def spread(self, values: Array) -> Array:
        """Turn one value for each piece into an array that broadcasts against the entries."""
        return values if len(self) == 1 else values.repeat(self.lengths, axis=-1)

    def take(self, kept: Bools) -> "Ragged":
        """Return the pieces of the kept entries. Each piece must keep one."""
        return Ragged(np.add.reduceat(kept, self.firsts, dtype=np.intp))

    def argmax(self, values: Array) -> Codes:
        """Return the position of the first greatest entry of each piece."""
        greatest = np.flatnonzero(values == self.spread(self.reduce(np.maximum, values)))
        return greatest[greatest.searchsorted(self.firsts)]

    def cumsum(self, values: Floats) -> Floats:
        """Sum within each piece. A difference of two overall sums would lose small weights."""
        sums, firsts = np.empty_like(values), self.firsts
        powers = np.ceil(np.log2(self.lengths))
        for power in np.unique(powers):  # pieces of similar lengths are padded into one matrix
            lengths = self.lengths[powers == power, None]
            steps = np.arange(lengths.max())
            at, inside = firsts[powers == power, None] + steps, steps < lengths
            sums[at[inside]] = values.take(at, mode="clip").cumsum(axis=1)[inside]
        return sums
