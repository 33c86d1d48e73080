"""What a bootstrap draws, and how often: samples or groups, knowing nothing of measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from .._counting import CountTable
from .._counting._by_group import GroupCounts
from .._input import Data, Samples
from .._input._containers import read
from .._input._frames import Coded
from .._input._hashing import hash_sums, hashed
from .._input._samples import check_length
from .._typing import Array, Codes, Floats
from ..exceptions import brief
from ._design_effect import design_effects
from ._draws import sampler, type_of_counts
from ._weighted_counts import WeightedCounts


@dataclass(frozen=True, slots=True)
class Population:
    """The samples, or the groups, that are drawn. Those that no score can tell apart are one.

    So a population has distinct members, each with a number of copies.
    """

    noun: str  # "samples" or "groups"
    examples: Codes | None  # the position of each distinct sample; None if all are distinct
    weights: Any  # CSR: the weight that one copy of each member gives to each distinct sample
    # The number of copies of each member. Segments that have the same members, and are resampled
    # side by side, have a row each.
    sizes: Codes
    # With unequal weights or with groups: how many copies the data has of each distinct sample.
    unweighted: Floats | None = None
    # Under ``prevalence``, if every member has one true class: the first member of each class,
    # followed by the number of members.
    strata: Codes | None = None
    design_effects: Floats | None = None  # of groups or images, for each distinct sample

    @property
    def size(self) -> Any:
        """The number of samples or groups, or an array with that of each segment."""
        return self.sizes.sum(axis=-1)

    @property
    def effective_size(self) -> Any:
        """The number of equally heavy members whose mean would be as precise as ours."""
        totals = self._totals()
        shares = totals / totals.max()
        return (self.sizes @ shares) ** 2 / (self.sizes @ shares**2)

    def of_segments(self, copies: Codes) -> "Population":
        """Split unweighted samples, given each segment's copies of each entry of the data."""
        sizes = copies[:, self.examples]
        return replace(self, sizes=sizes if len(sizes) > 1 else sizes[0])

    def counts_of(self, data: Data, whole: CountTable) -> GroupCounts:
        """Tabulate what each member adds to the table of one model."""
        distinct = data if self.examples is None else data.take(self.examples)
        counts = WeightedCounts if WeightedCounts.is_quicker(self.weights) else GroupCounts
        return counts(distinct, whole, self.weights)

    def draw(self, n_resamples: int, at_once: int, rng: np.random.Generator) -> Iterator[Array]:
        """Yield batches of resamples, each a row that says how often every member is drawn.

        A stated prevalence is not an estimate, so each class then keeps its size and its weight.
        """
        if self.strata is None:
            parts = [(slice(None), sampler(self.sizes, rng))]
        else:
            # With a generator for each class, the size of a batch does not change the draws.
            parts = [
                (slice(a, b), sampler(self.sizes[a:b], np.random.default_rng(rng.integers(2**63))))
                for a, b in pairwise(self.strata)
            ]
        dtype = type_of_counts(self.sizes) if self.strata is None else np.float64
        for start in range(0, n_resamples, at_once):
            counts: Array = np.empty((min(at_once, n_resamples - start), *self.sizes.shape), dtype)
            for at, fill in parts:
                fill(counts[:, at])
            if self.strata is not None:
                self.keep_class_weights(counts)
            yield counts

    def keep_class_weights(self, copies: Floats) -> None:
        """Scale the members of each class, in place, to the weight that ``prevalence`` gave it."""
        assert self.strata is not None
        totals, starts = self._totals(), self.strata[:-1]
        wanted = np.add.reduceat(self.sizes * totals, starts)
        factors = wanted / np.add.reduceat(copies * totals, starts, axis=1)
        # Rounding must not tell equal resamples apart.
        copies *= np.where(abs(factors - 1) < 1e-12, 1, factors).repeat(
            np.diff(self.strata), axis=1
        )

    def _totals(self) -> Floats:
        return np.asarray(self.weights.sum(axis=1)).ravel()


def find_population(models: Sequence[Data], groups: Any) -> Population:
    """Find what is drawn from the snapshots of one or more models on the same samples.

    Members are numbered by what they hold. So a seed draws the same members whatever the order
    of the samples and of the models, and whether a sample is repeated or has a ``sample_count``.
    """
    samples = models[0].samples
    each = samples.weights_of_one_copy
    # A cluster is a group, or an image or sentence, whose entries are drawn together.
    clusters = samples.owners if groups is None else read_groups(groups, samples)
    counted = slice(None) if each is None or each.all() else each > 0  # weight 0 is as if absent
    parts: list[Any] = [each, samples.repeats, clusters]
    weights, repeats, clusters = (part if part is None else part[counted] for part in parts)
    signatures = [[column[counted] for column in data.signatures()] for data in models]
    distinct, first = _distinct_samples(signatures, repeats)
    examples = first if isinstance(counted, slice) else np.flatnonzero(counted)[first]

    # An item is a distinct sample with a weight. Their ranks don't depend on the weights' scale.
    levels, items, keys = np.ones(1), distinct, np.arange(len(first))
    if weights is not None:
        levels, ranks = np.unique(weights, return_inverse=True)
        keys, items = np.unique(distinct * len(levels) + ranks, return_inverse=True)
    entries = levels[keys % len(levels)], keys // len(levels), np.arange(len(keys) + 1)
    matrix = sparse.csr_array(entries, shape=(len(keys), len(first)))
    effects = None
    if clusters is None:
        sizes: Codes = np.bincount(items, repeats).astype(np.intp)
    else:
        sizes, contents = _distinct_clusters(
            clusters, items, repeats, repeats_clusters=groups is None
        )
        of_distinct = [[column[first] for column in pair] for pair in signatures]
        effects = np.max([design_effects(sizes, contents, matrix, *own) for own in of_distinct], 0)
        matrix = sparse.csr_array(contents @ matrix)
    noun = "samples" if groups is None else "groups"
    population = Population(noun, examples, matrix, sizes, design_effects=effects)
    _check_size(population, samples)
    if len(levels) > 1 or clusters is not None:
        copies = np.bincount(distinct, repeats).astype(np.float64)
        population = replace(population, unweighted=copies)
    if samples.prevalence is None or clusters is not None:
        return population
    classes = pd.factorize(samples.prevalence.classes[examples][keys // len(levels)])[0]
    order, strata = np.argsort(classes, kind="stable"), np.append(0, np.bincount(classes).cumsum())
    return replace(population, weights=matrix[order], sizes=sizes[order], strata=strata)


def read_random_state(random_state: Any) -> np.random.Generator:
    """Return a generator. As in scikit-learn, None stands for NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return np.random.default_rng(int(random_state))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        seed = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32)
        return np.random.default_rng(seed)
    raise ValueError(
        f"random_state={brief(random_state)} can't seed the resamples. Pass a whole number of 0 or "
        "more, a NumPy Generator or RandomState, or None."
    )


def _check_size(population: Population, samples: Samples) -> None:
    if population.size >= 2:
        return
    remedy = ""
    if population.noun == "groups":
        remedy = ", or leave out groups to resample the samples"
    elif samples.is_elementwise:
        remedy = ": with elementwise=True, whole images or sentences are drawn"
    raise ValueError(
        f"A bootstrap needs two {population.noun} or more, but only one is observed and has "
        f"weight. Pass more data{remedy}."
    )


def _distinct_samples(
    signatures: Sequence[Sequence[Array]], repeats: Codes | None
) -> tuple[Codes, Codes]:
    """Return which distinct sample each sample is, and the position of an example of each.

    They are ordered by how common they and their classes are, which does not depend on how the
    labels are spelled. Only where that ties does the order of the labels decide.
    """
    distinct = _number_jointly([column for pair in signatures for column in pair])
    first, sizes = _examples(distinct), np.bincount(distinct, repeats)
    by_size, by_label = hashed(sizes), hashed(sizes)
    for pair in signatures:
        true, predicted = (column[first] for column in pair)
        codes = (pd.factorize(side)[0] for side in (true, predicted))
        own = hashed(sizes, true == predicted, *(np.bincount(c, sizes)[c] for c in codes))
        model = own.sum(keepdims=True)  # tells the models apart without their order
        by_size += hashed(model, own)
        by_label += hashed(model, true, predicted)
    order = np.lexsort((by_label, by_size))
    return np.argsort(order)[distinct], first[order]


def _distinct_clusters(
    clusters: Codes, items: Codes, repeats: Codes | None, *, repeats_clusters: bool
) -> tuple[Codes, Any]:
    """Return the copies of each distinct group or image, and how many of each item it holds.

    A ``sample_count`` repeats a whole image, but a sample is repeated within its group.
    """
    pairs = _number_jointly([clusters, items])
    first = _examples(pairs)
    owners, held = pd.factorize(clusters[first])[0], items[first]
    copies = np.bincount(pairs, None if repeats_clusters else repeats)
    hashes = hash_sums(hashed(held), copies, owners)
    _, examples, members = np.unique(hashes, return_index=True, return_inverse=True)
    times = repeats[first][_examples(owners)] if repeats_clusters and repeats is not None else None
    contents = sparse.csr_array((copies.astype(np.float64), (owners, held)))
    return np.bincount(members, times).astype(np.intp), contents[examples]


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
