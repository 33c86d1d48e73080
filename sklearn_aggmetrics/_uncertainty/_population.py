"""What is drawn from a test set, samples or whole groups, and the draws. No measure is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._counting import Parts
from .._counting._table import channels_in
from .._input import Data, Samples
from .._input._containers import read
from .._input._data import hashed
from .._input._frames import Coded
from .._input._sample_data import values_of_channel
from .._input._samples import check_length
from .._typing import Array, Bools, Codes, Floats

# Many rare members are dealt into so many batches, which are drawn in their place. That gives
# every count its mean exactly, and its standard error to within 3%.
_N_BATCHES = 512
_RARE = 8  # copies of a member


@dataclass(frozen=True, eq=False)
class Population:
    """The members of a test set: its distinct samples, or its distinct groups or images.

    The copies of a member are drawn from a gamma distribution with their mean and variance.
    """

    examples: Codes  # the position of each distinct sample
    # Of shape (4, n_segments, n_distinct): the number of samples, and the sums of their weights,
    # squares and cubes. The weights are in a unit that keeps those powers from overflowing.
    moments: Floats
    unit: float
    members: sparse.csr_array  # what one copy of each member holds of each distinct sample
    sizes: Floats  # (n_segments, n_members): the number of copies
    shapes: Floats  # the number of copies of equal weight that would be as precise
    scales: Floats  # the weight of one of those
    noun: str = "samples"  # or "groups", or "images"
    by_image: sparse.csr_array | None = None  # the weight that each member gives to each image
    strata: Codes | None = None  # the true class of each member, under ``prevalence``

    @property
    def copies(self) -> Floats:
        """The weight of each member in the data as it is."""
        return self.shapes * self.scales

    @property
    def is_grouped(self) -> bool:
        return self.noun != "samples"

    @property
    def can_vary(self) -> bool:
        """Whether draws can differ. Those of a single group can't."""
        return not self.is_grouped or bool(self.sizes.sum() > 1)

    @property
    def is_weighted(self) -> bool:
        return not np.array_equal(self.moments[0], self.moments[1])

    @property
    def n_effective(self) -> float:
        """The number of equally heavy samples whose mean would be as precise as ours."""
        return float(self.moments[1].sum() ** 2 / self.moments[2].sum())

    @property
    def n_groups(self) -> float:
        """The number of equally heavy groups whose mean would be as precise as ours."""
        if not self.is_grouped:
            return np.inf
        totals = np.asarray(self.members.sum(axis=1)).ravel() / self.unit
        return float((self.sizes[0] @ totals) ** 2 / (self.sizes[0] @ totals**2))


def find_population(
    models: Sequence[Data],
    parts: Parts,
    groups: Codes | None,
    segments: Codes | None,
    n_segments: int,
) -> Population:
    """Find what is drawn from the snapshots of one or more models on the same samples.

    Members are numbered by what they hold. So a seed draws the same members whatever the order
    of the samples and of the models, and whether a sample is repeated or has a ``sample_count``.
    Groups and images must all be in one segment.
    """
    samples = models[0].samples
    each = samples.weights_of_one_copy
    counted = slice(None) if each is None or each.all() else each > 0  # weight 0 is as if absent
    weights = None if each is None else each[counted]
    repeats = None if samples.repeats is None else samples.repeats[counted]
    segments = None if segments is None else segments[counted]
    signatures = [[column[counted] for column in data.signatures()] for data in models]
    amounts = [values_of_channel(own, samples.columns)[counted] for own in channels_in(parts)]
    distinct, first = _distinct_samples(signatures, amounts, repeats)
    examples = first if isinstance(counted, slice) else np.flatnonzero(counted)[first]

    unit = 1.0 if weights is None else float(weights.max())
    relative = None if weights is None else weights / unit
    keys = distinct if segments is None else segments * len(first) + distinct
    moments = _moments(keys, relative, repeats, n_segments * len(first))
    moments = moments.reshape(4, n_segments, -1)
    if samples.is_elementwise:
        members, sizes, by_image = _groups_of_images(samples, groups, counted, distinct)
        noun = "images" if groups is None else "groups"
        scales = np.ones(sizes.shape)
        return Population(examples, moments, unit, members, sizes, sizes, scales, noun, by_image)
    if groups is not None:  # a sample_count repeats a sample within its group
        totals = None if samples.weights is None else samples.weights[counted]
        contents = _summed(pd.factorize(groups[counted])[0], distinct, totals)
        at, sizes = _distinct_rows(contents @ _unrelated_numbers(len(first)), None)
        scales = np.ones(sizes.shape)
        return Population(examples, moments, unit, contents[at], sizes, sizes, scales, "groups")

    sizes, totals, squares, _ = moments
    # Rounding must not decide which of its algorithms NumPy draws by.
    shapes = np.round(totals * ratio(totals, squares, 0.0), 9)
    scales = unit * ratio(totals, shapes, 0.0)
    members = identity(len(first))
    population = Population(examples, moments, unit, members, sizes, shapes, scales)
    if samples.prevalence is None:
        return population
    return replace(population, strata=pd.factorize(samples.prevalence.classes[examples])[0])


class Drawn(NamedTuple):
    """A batch of draws."""

    copies: Floats  # (n_draws, n_segments, n_members)
    added: Floats  # (n_draws, n_segments): the copies of one more sample


class Draws:
    """Draw a population batch by batch. The size of the batches does not change the draws."""

    def __init__(
        self, population: Population, n_draws: int, rng: np.random.Generator, keep_classes: bool
    ) -> None:
        self._population, self._keep_classes = population, keep_classes
        self._rng, self._batch_rng = (np.random.default_rng(s) for s in rng.integers(2**63, size=2))
        # The ends depend most on the added sample, so its draws are spread evenly.
        self._added = -np.log((self._rng.permutation(n_draws) + 0.5) / n_draws)
        # A gamma variable is as precise as fewer samples. The rest only vary the total number.
        rest = (population.sizes - population.shapes).sum(axis=1, keepdims=True).clip(min=0)
        self._shapes, self._scales = np.hstack([population.shapes, rest]), population.scales
        # If the members are dealt into batches: the copies of each that one drawn copy stands for.
        self.dealt: sparse.csr_array | None = None
        self._n_dealt = 0
        self._sizes: Array = np.ones(population.sizes.shape[1])  # of one copy of each member
        is_rare = population.shapes[0] < _RARE
        if len(rest) == 1 and is_rare.sum() > 2 * _N_BATCHES and not keep_classes:
            self._deal(is_rare)

    def take(self, start: int, stop: int) -> Drawn:
        """Return the next draws, each as large as the test set once the sample is added."""
        gammas = self._rng.standard_gamma(self._shapes, (stop - start, *self._shapes.shape))
        copies, rest = gammas[..., :-1], gammas[..., -1]
        if self._n_dealt:
            batches = self._batch_rng.standard_exponential((stop - start, 1, _N_BATCHES))
            batches *= copies[..., -1:] / self._n_dealt / batches.mean(axis=-1, keepdims=True)
            copies[..., -1] = 1
            copies = np.concatenate([copies, batches], axis=-1)
        added = self._added[start:stop, None]
        factors = self._population.sizes.sum(axis=1) / (copies @ self._sizes + rest + added)
        copies = copies * self._scales
        copies *= factors[..., None]
        if self._keep_classes:
            self._restore_classes(copies[:, 0])
        return Drawn(copies, added * factors)

    def _deal(self, is_rare: Array) -> None:
        """Make the members: the common ones, a constant part of the rare ones, and the batches."""
        shapes, common, rare = self._shapes[0], np.flatnonzero(~is_rare), np.flatnonzero(is_rare)
        n_copies = shapes[rare].astype(np.intp).clip(min=1)
        varying = np.sqrt(shapes[rare] / n_copies)  # of each copy, so that the variance is kept
        constant = (shapes[rare] - n_copies * varying).clip(min=0)
        self._n_dealt = int(n_copies.sum())
        batch_of = self._rng.permutation(self._n_dealt) % _N_BATCHES + len(common) + 1
        rows = np.concatenate([np.arange(len(common)), np.full(len(rare), len(common)), batch_of])
        columns = np.concatenate([common, rare, rare.repeat(n_copies)])
        values = np.concatenate([np.ones(len(common)), constant, varying.repeat(n_copies)])
        self._sizes = np.bincount(rows, values)
        self.dealt = sparse.csr_array((values * self._scales[0, columns], (rows, columns)))
        self._scales = np.ones(1)
        self._shapes = np.append(shapes[common], [self._n_dealt, shapes[-1]])[None]

    def _restore_classes(self, copies: Floats) -> None:
        """Give each class, in place, the weight that ``prevalence`` states."""
        population, strata = self._population, self._population.strata
        assert strata is not None
        by_class = sparse.csr_array((np.ones(len(strata)), strata, np.arange(len(strata) + 1)))
        wanted = population.copies @ by_class
        copies *= (wanted / (copies @ by_class))[:, strata]


def identity(size: int) -> sparse.csr_array:
    """Return members that are one sample each. SciPy's own function takes several times as long."""
    steps = np.arange(size + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(size), steps[:-1], steps), shape=(size, size))


def ratio(top: Floats, bottom: Floats, otherwise: float = np.nan) -> Floats:
    """Divide where the divisor is positive."""
    result = np.full(np.broadcast_shapes(top.shape, bottom.shape), otherwise)
    return np.divide(top, bottom, out=result, where=bottom > 0)


def _moments(keys: Codes, weights: Floats | None, repeats: Codes | None, size: int) -> Floats:
    sums = [np.bincount(keys, repeats, size)]
    if weights is None:
        return np.array(sums * 4, dtype=np.float64)
    powers: Array = np.ones(1) if repeats is None else repeats
    for _ in range(3):
        powers = powers * weights
        sums.append(np.bincount(keys, powers, size))
    return np.array(sums, dtype=np.float64)


def _distinct_samples(
    signatures: Sequence[Sequence[Array]], amounts: Sequence[Floats], repeats: Codes | None
) -> tuple[Codes, Codes]:
    """Return which distinct sample each sample is, and the position of an example of each.

    They are ordered by how common they and their classes are, which does not depend on how the
    labels are spelled. Only where that ties does the order of the labels decide.
    """
    bits = [hashed((values + 0.0).view(np.uint64)) for values in amounts]
    distinct = _number_jointly([*(column for pair in signatures for column in pair), *bits])
    first, sizes = _examples(distinct), np.bincount(distinct, repeats)
    by_size = hashed(sizes)
    by_label = by_size + sum(own[first] for own in bits)
    for pair in signatures:
        true, predicted = (column[first] for column in pair)
        codes = (pd.factorize(side)[0] for side in (true, predicted))
        own = hashed(sizes, true == predicted, *(np.bincount(c, sizes)[c] for c in codes))
        model = own.sum(keepdims=True)  # tells the models apart without their order
        by_size += hashed(model, own)
        by_label += hashed(model, true, predicted)
    order = np.lexsort((by_label, by_size))
    return np.argsort(order)[distinct], first[order]


def _groups_of_images(
    samples: Samples, groups: Codes | None, counted: Bools | slice, distinct: Codes
) -> tuple[sparse.csr_array, Floats, sparse.csr_array]:
    """Return the distinct images or groups of them: their samples, copies and images."""
    starts = samples.image_starts
    images = np.arange(len(starts))
    contents = _summed(images.repeat(np.diff(starts, append=samples.count))[counted], distinct)
    contents.resize(len(starts), contents.shape[1])
    # A sample_count repeats a whole image, but within its group.
    each = samples.weights_of_one_copy if groups is None else samples.weights
    weights = np.ones(len(starts)) if each is None else each[starts]
    images = images[weights > 0]
    owners = pd.factorize(images if groups is None else groups[starts[images]])[0]
    by_image = sparse.csr_array(
        (weights[images], (owners, images)), (owners.max() + 1, len(starts))
    )
    copies = None if groups is not None or samples.repeats is None else samples.repeats[starts]
    # Groups with the same entries differ if those are in other images.
    keys = contents @ _unrelated_numbers(contents.shape[1])
    keys += 1e-6 * np.sqrt(keys)
    at, sizes = _distinct_rows(by_image @ keys, None if copies is None else copies[images])
    return sparse.csr_array(by_image[at] @ contents), sizes, by_image[at]


def _summed(rows: Codes, columns: Codes, weights: Floats | None = None) -> sparse.csr_array:
    pairs = _number_jointly([rows, columns])
    first = _examples(pairs)
    return sparse.csr_array((1.0 * np.bincount(pairs, weights), (rows[first], columns[first])))


def _unrelated_numbers(size: int) -> Floats:
    """Return fixed numbers, whose product with what a group holds tells it from other groups."""
    return np.random.default_rng(0).uniform(1, 2, size)


def _distinct_rows(keys: Floats, copies: Codes | None) -> tuple[Codes, Floats]:
    """Return the position of one row with each key, and the number of copies of those rows."""
    order = keys.argsort()
    starts = np.flatnonzero(np.diff(keys[order], prepend=0) > 1e-13 * keys[order])
    each = np.ones(len(keys)) if copies is None else 1.0 * copies[order]
    return order[starts], np.add.reduceat(each, starts)[None]


def read_groups(given: Any, samples: Samples) -> Codes:
    """Code the group of each observed entry."""
    groups = read(given, "groups")
    check_length(groups, samples.n_given)
    if groups.is_matrix:
        raise ValueError(
            f"groups has shape {groups.shape}. Pass one value for each sample; to combine "
            "columns, use frame.groupby(columns).ngroup()."
        )
    values = groups.values
    try:
        if isinstance(values, Coded):
            codes: Codes = samples.spread(values.codes)
        else:
            codes = pd.factorize(samples.spread(values))[0]
    except TypeError as error:
        raise ValueError(
            "groups holds a collection in place of a name. Pass one number or string for each "
            "sample."
        ) from error
    if codes.min() < 0:
        raise ValueError(
            "groups has a missing value (NaN, None or NA). Give such samples a group, of their "
            "own if they are independent, or leave them out with mask= where you pass y_true."
        )
    return codes


def _number_jointly(columns: Sequence[Array]) -> Codes:
    """Number the distinct combinations of some codes or hashes, in order of appearance."""
    keys, span = np.zeros(len(columns[0]), dtype=np.int64), 1
    for codes in columns:
        if int(codes.max()) >= 2**31:
            codes = pd.factorize(codes)[0]
        size = int(codes.max()) + 1
        if span * size >= 2**63:
            keys, seen = pd.factorize(keys)
            span = len(seen)
        keys *= size
        np.add(keys, codes, out=keys, dtype=np.int64, casting="unsafe")
        span *= size
    return pd.factorize(keys, size_hint=256)[0]


def _examples(codes: Codes) -> Codes:
    """Return a position at which each code occurs."""
    examples = np.empty(codes.max() + 1, dtype=np.intp)
    examples[codes] = np.arange(len(codes))
    return examples
