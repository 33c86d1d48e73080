"""What a bootstrap draws, and how often: rows or groups, knowing nothing of measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from .._input import Data, DenseMultilabel, Ordinal, Samples, SingleLabel, SparseMultilabel
from .._input._containers import Coded, read
from .._input._samples import check_length
from .._typing import Codes, Floats

_MULTINOMIAL_COST = 8  # of one category, in draws of a single unit
_FEW_LABELS = 30  # up to here a row of 0/1 labels is one integer, and rows may well repeat


@dataclass(frozen=True, slots=True)
class Units:
    """The rows or the groups of some data. Units that no score can tell apart are one kind."""

    noun: str  # "rows" or "groups"
    samples: Codes | None  # an example of each distinct row; None where all rows are taken as such
    weights: Any  # CSR: the weight that one unit of each kind gives to each distinct row
    sizes: Codes  # the number of units of each kind

    @property
    def totals(self) -> Floats:
        """The weight of one unit of each kind."""
        return np.asarray(self.weights.sum(axis=1)).ravel()

    @property
    def effective(self) -> float:
        """The number of equally heavy units whose mean would be as precise as ours."""
        totals = self.totals
        shares = totals / totals.max()
        return float((self.sizes @ shares) ** 2 / (self.sizes @ shares**2))

    def draw(self, n_resamples: int, at_once: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield batches of resamples, each a row that says how often every kind is drawn."""
        n_units, n_kinds = int(self.sizes.sum()), len(self.sizes)
        by_kind = n_kinds * _MULTINOMIAL_COST <= n_units
        kind_of = None if by_kind else np.repeat(np.arange(n_kinds), self.sizes)
        for start in range(0, n_resamples, at_once):
            counts = np.empty((min(at_once, n_resamples - start), n_kinds))
            if kind_of is None:
                counts[:] = rng.multinomial(n_units, self.sizes / n_units, len(counts))
            else:
                for resample in counts:
                    drawn = rng.integers(n_units, size=n_units)
                    kinds = drawn if n_kinds == n_units else kind_of[drawn]
                    resample[:] = np.bincount(kinds, minlength=n_kinds)
            yield counts


def find_units(models: Sequence[Data], groups: Any) -> Units:
    """Find the units of the snapshots of one or more models on the same rows.

    Kinds are numbered in order of appearance, so that a seed draws the same rows however
    the labels and the groups are spelled, and in whatever order the models come.
    """
    samples = models[0].samples
    sample_kind, examples = _find_equal_samples(models)
    n_distinct = samples.count if examples is None else len(examples)

    weights = np.ones(samples.count) if samples.weights is None else samples.weights
    counted = slice(None) if weights.all() else weights > 0  # weight 0 is as good as absent
    sample_kind, weights = sample_kind[counted], weights[counted]
    if groups is None:
        by_weight = [] if samples.weights is None else [pd.factorize(weights)[0]]
        kind = _number_jointly([sample_kind, *by_weight])
        sizes, members = np.bincount(kind), _examples(kind)
        entries: Any = weights[members], (np.arange(len(sizes)), sample_kind[members])
    else:
        kind = _number_jointly([_read_groups(groups, samples)[counted]])
        sizes = np.ones(kind.max() + 1, dtype=np.intp)
        entries = weights, (kind, sample_kind)
    noun = "rows" if groups is None else "groups"
    if sizes.sum() < 2:
        raise ValueError(
            f"A bootstrap needs two {noun} or more, but only one is observed and has weight. "
            f"Pass more data{'' if groups is None else ', or leave out groups to resample rows'}."
        )
    return Units(noun, examples, sparse.csr_array(entries, shape=(len(sizes), n_distinct)), sizes)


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
    """Return which distinct row each row is, and the examples that those numbers index.

    Rows of a matrix are numbered by the position of their example, and need no such list.
    """
    first = models[0]
    if isinstance(first, SingleLabel | Ordinal):
        predicted = [data.p for data in models if isinstance(data, SingleLabel | Ordinal)]
        kind = _number_jointly([first.y, *predicted])
        return kind, _examples(kind)
    if not isinstance(first, DenseMultilabel | SparseMultilabel) or len(first.labels) > _FEW_LABELS:
        return np.arange(first.samples.count), None
    bits, columns = 2 ** np.arange(len(first.labels)), []
    for data in models:
        blocks = [
            [side @ bits for side in block[:3] if side is not None] for block in data.blocks()
        ]
        columns += list(np.hstack(blocks))
    kind = _number_jointly(columns)
    return _examples(kind)[kind], None


def _read_groups(given: Any, samples: Samples) -> Codes:
    """Code the group of each observed row."""
    groups = read(given, "groups")
    check_length(groups, samples.count if samples.kept is None else len(samples.kept))
    if groups.is_matrix:
        raise ValueError(
            f"groups has shape {groups.shape}. Pass one value for each row; to combine "
            "columns, use frame.groupby(columns).ngroup()."
        )
    values = groups.take_samples(samples.kept).values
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
