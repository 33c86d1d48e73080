"""What a bootstrap draws, and how often: samples or groups, knowing nothing of measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
from .._input._samples import check_length
from .._typing import Codes, Floats

_MULTINOMIAL_COST = 8  # of one category, in draws of a single sample


@dataclass(frozen=True, slots=True)
class Population:
    """The samples, or the groups, that are drawn. Those that no score can tell apart are one.

    So a population has distinct members, each with a number of copies.
    """

    noun: str  # "samples" or "groups"
    examples: Codes | None  # the position of each distinct sample; None if all are distinct
    weights: Any  # CSR: the weight that one copy of each member gives to each distinct sample
    sizes: Codes  # the number of copies of each member

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    @property
    def effective_size(self) -> float:
        """The number of equally heavy members whose mean would be as precise as ours."""
        totals = np.asarray(self.weights.sum(axis=1)).ravel()
        shares = totals / totals.max()
        return float((self.sizes @ shares) ** 2 / (self.sizes @ shares**2))

    def counts_of(self, data: Data, whole: CountTable) -> GroupCounts:
        """Tabulate what each member adds to the table of one model."""
        distinct = data if self.examples is None else data.take(self.examples)
        return GroupCounts(distinct, whole, self.weights)

    def draw(self, n_resamples: int, at_once: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield batches of resamples, each a row that says how often every member is drawn."""
        size, n_distinct = self.size, len(self.sizes)
        is_repetitive = n_distinct * _MULTINOMIAL_COST <= size
        member_of = None if is_repetitive else np.repeat(np.arange(n_distinct), self.sizes)
        for start in range(0, n_resamples, at_once):
            counts = np.empty((min(at_once, n_resamples - start), n_distinct))
            if member_of is None:
                counts[:] = rng.multinomial(size, self.sizes / size, len(counts))
            else:
                for resample in counts:
                    drawn = rng.integers(size, size=size)
                    members = drawn if n_distinct == size else member_of[drawn]
                    resample[:] = np.bincount(members, minlength=n_distinct)
            yield counts


def find_population(models: Sequence[Data], groups: Any) -> Population:
    """Find what is drawn from the snapshots of one or more models on the same samples.

    Members are numbered in order of appearance, so that a seed draws the same samples however
    the labels and the groups are spelled, and in whatever order the models come.
    """
    samples = models[0].samples
    which, examples = _find_equal_samples(models)
    n_distinct = samples.count if examples is None else len(examples)

    each, repeats, owners = samples.weights_of_one_copy, samples.repeats, samples.owners
    weights = np.ones(samples.count) if each is None else each
    counted = slice(None) if weights.all() else weights > 0  # weight 0 is as good as absent
    which, weights = which[counted], weights[counted]
    repeats = None if repeats is None else repeats[counted]
    if groups is None and owners is not None:
        member = _number_jointly([owners[counted]])
        sizes = (
            np.ones(member.max() + 1, np.intp) if repeats is None else repeats[_examples(member)]
        )
        entries: Any = weights, (member, which)
    elif groups is None:
        by_weight = [] if each is None else [pd.factorize(weights)[0]]
        member = _number_jointly([which, *by_weight])
        sizes, first = np.bincount(member, repeats).astype(np.intp), _examples(member)
        entries = weights[first], (np.arange(len(sizes)), which[first])
    else:
        member = _number_jointly([_read_groups(groups, samples)[counted]])
        sizes = np.ones(member.max() + 1, dtype=np.intp)
        entries = weights if repeats is None else weights * repeats, (member, which)
    noun = "rows" if groups is None else "groups"
    if sizes.sum() < 2:
        remedy = "" if groups is None else ", or leave out groups to resample the samples"
        raise ValueError(
            f"A bootstrap needs two {noun} or more, but only one is observed and has weight. "
            f"Pass more data{remedy}."
        )
    matrix = sparse.csr_array(entries, shape=(len(sizes), n_distinct))
    return Population(noun, examples, matrix, sizes)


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
        f"random_state={random_state!r} can't seed the resamples. Pass a whole number of 0 or "
        "more, a NumPy Generator or RandomState, or None."
    )


def _find_equal_samples(models: Sequence[Data]) -> tuple[Codes, Codes | None]:
    """Return which distinct sample each sample is, and the examples that those numbers index."""
    signatures = [data.signatures() for data in models]
    if signatures[0] is None:
        return np.arange(models[0].samples.count), None
    which = _number_jointly([codes for columns in signatures for codes in columns or ()])
    return which, _examples(which)


def _read_groups(given: Any, samples: Samples) -> Codes:
    """Code the group of each observed row."""
    groups = read(given, "groups")
    check_length(groups, samples.n_given)
    if groups.is_matrix:
        raise ValueError(
            f"groups has shape {groups.shape}. Pass one value for each row; to combine "
            "columns, use frame.groupby(columns).ngroup()."
        )
    values = samples.spread(groups.values)
    try:
        codes: Codes = values.codes if isinstance(values, Coded) else pd.factorize(values)[0]
    except TypeError as error:
        raise ValueError(
            "groups holds a collection in place of a name. Pass one number or string for each row."
        ) from error
    if codes.min() < 0:
        raise ValueError(
            "groups has a missing value (NaN, None or NA). Give such rows a group, of their "
            "own if they are independent, or leave them out with the IndicatorMatrix's mask=."
        )
    return codes


def _number_jointly(columns: Sequence[Codes]) -> Codes:
    """Number the distinct combinations of some codes, in order of appearance."""
    keys, span = np.zeros(len(columns[0]), dtype=np.int64), 1
    for codes in columns:
        size = int(codes.max()) + 1
        if span * size >= 2**63:
            keys, seen = pd.factorize(keys)
            span = len(seen)
        keys, span = keys * size + codes.astype(np.int64), span * size
    return pd.factorize(keys, size_hint=256)[0]


def _examples(kind: Codes) -> Codes:
    """Return a position at which each kind occurs."""
    examples = np.empty(kind.max() + 1, dtype=np.intp)
    examples[kind] = np.arange(len(kind))
    return examples
