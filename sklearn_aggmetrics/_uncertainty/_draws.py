"""How often each member of a population is drawn, in draws with replacement."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from .._typing import Codes, Floats

_MULTINOMIAL_COST = 8  # of one category, in draws of a single sample
_MANY = 2**13  # from so many samples on, Poisson counts are quicker than single draws
_LEVELS = 2**16  # the resolution of the table of Poisson counts


def sampler(sizes: Codes, rng: np.random.Generator) -> Callable[[Floats], None]:
    """Return a function that fills each row of an array with one resample.

    The population has ``sizes`` copies of each member, and a resample is as large as it is.
    """
    size, n_distinct = int(sizes.sum()), len(sizes)
    if n_distinct * _MULTINOMIAL_COST <= size:

        def by_member(counts: Floats) -> None:
            counts[:] = rng.multinomial(size, sizes / size, len(counts))

        return by_member

    # The first copy of each member comes first, and then the further copies.
    further = np.repeat(np.arange(n_distinct), sizes - 1)
    draw = _poisson_sampler(size, rng) if size >= _MANY else None

    def by_sample(counts: Floats) -> None:
        for resample in counts:
            drawn = draw() if draw else np.bincount(rng.integers(size, size=size), minlength=size)
            resample[:] = drawn[:n_distinct]
            if len(further):
                np.add.at(resample, further, drawn[n_distinct:].astype(np.float64))

    return by_sample


def _poisson_sampler(size: int, rng: np.random.Generator) -> Callable[[], Codes]:
    """Return a function that draws ``size`` of as many samples, and counts each.

    Given their sum, independent Poisson counts are those of so many draws with replacement. So
    look up Poisson counts whose sum falls a little short, and make the remaining draws singly.
    """
    mean = 1 - 2.5 / math.sqrt(size)
    steps = np.rint(special.pdtr(np.arange(12), mean) * _LEVELS).astype(np.intp)
    table = np.repeat(np.arange(12, dtype=np.uint8), np.diff(steps, prepend=0))
    positions, counts = np.empty(size, dtype=np.intp), np.empty(size, dtype=np.uint8)

    def draw() -> Codes:
        remaining = -1
        while remaining < 0:
            bits = rng.integers(2**64, size=size // 4 + 1, dtype=np.uint64)
            positions[:] = bits.view(np.uint16)[:size]
            table.take(positions, out=counts, mode="wrap")
            remaining = size - int(counts.sum(dtype=np.uint32 if size < 2**31 else np.int64))
        np.add.at(counts, rng.integers(size, size=remaining), np.uint8(1))
        return counts

    return draw
