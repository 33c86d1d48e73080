"""How often each member of a population is drawn, in draws with replacement."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from .._typing import Array, Codes

_MULTINOMIAL_COST = 8  # of one category, in draws of a single sample
_MANY = 2**13  # from so many samples on, Poisson counts are quicker than single draws
_DRAWS_AT_ONCE = 2**14  # their temporary arrays stay in the processor's cache
_FEW_COPIES = 8  # a member with no more is never drawn 256 times
_LEVELS = 2**16  # of the uniform numbers that Poisson counts are made from


def type_of_counts(sizes: Codes) -> type:
    """Return bytes for many members of few copies: writing floats takes as long as drawing."""
    return np.uint8 if sizes.shape[-1] >= _MANY and sizes.max() <= _FEW_COPIES else np.float64


def sampler(sizes: Codes, rng: np.random.Generator) -> Callable[[Array], None]:
    """Return a function that fills each row of an array with one resample.

    The population has ``sizes`` copies of each member, and a resample is as large as it is.
    If ``sizes`` has a row for each of several segments, then so has each resample.
    """
    size, n_distinct = sizes.sum(axis=-1), sizes.shape[-1]
    if sizes.ndim > 1 or n_distinct * _MULTINOMIAL_COST <= size:

        def by_member(counts: Array) -> None:
            counts[:] = rng.multinomial(size, sizes / size[..., None], counts.shape[:-1])

        return by_member

    # The first copy of each member comes first, and then the further copies.
    further = np.repeat(np.arange(n_distinct), sizes - 1)
    if size < _MANY:
        members, step = np.append(np.arange(n_distinct), further), _DRAWS_AT_ONCE // size

        def by_sample(counts: Array) -> None:
            for start in range(0, len(counts), step):
                resamples = counts[start : start + step]
                drawn = members[rng.integers(size, size=(len(resamples), size))]
                drawn += np.arange(len(resamples))[:, None] * n_distinct
                resamples[:] = np.bincount(drawn.ravel(), None, resamples.size).reshape(
                    resamples.shape
                )

        return by_sample

    draw = _poisson_sampler(int(size), rng)

    def by_poisson_counts(counts: Array) -> None:
        for resample in counts:
            drawn = draw()
            resample[:] = drawn[:n_distinct]
            if len(further):
                np.add.at(resample, further, drawn[n_distinct:].astype(resample.dtype))

    return by_poisson_counts


def _poisson_sampler(size: int, rng: np.random.Generator) -> Callable[[], Codes]:
    """Return a function that draws ``size`` of as many samples, and counts each.

    Given their sum, independent Poisson counts are those of so many draws with replacement. So
    draw Poisson counts whose sum falls a little short, and make the remaining draws singly.
    """
    mean = 1 - 2.5 / math.sqrt(size)
    steps = np.rint(special.pdtr(np.arange(12), mean) * _LEVELS)
    steps = steps[steps < _LEVELS].astype(np.uint16)
    # Sixteen counts add up within a byte, and bytes are added many at a time.
    padded = np.zeros((16, -(-size // 16)), dtype=np.uint8)
    counts, is_above = padded.ravel()[:size], np.empty(size, dtype=bool)

    def draw() -> Codes:
        remaining = -1
        while remaining < 0:
            bits = rng.integers(2**64, size=size // 4 + 1, dtype=np.uint64)
            uniform = bits.view(np.uint16)[:size]
            np.greater_equal(uniform, steps[0], out=counts.view(bool))
            for step in steps[1:]:  # a few comparisons are quicker than one look-up in a table
                np.greater_equal(uniform, step, out=is_above)
                np.add(counts, is_above.view(np.uint8), out=counts)
            remaining = size - int(padded.sum(axis=0, dtype=np.uint8).sum(dtype=np.int64))
        np.add.at(counts, rng.integers(size, size=remaining), np.uint8(1))
        return counts

    return draw
