"""A paired permutation test, which knows how little a few disagreements can show.

If two models are equally good, swapping their predictions for any sample or group gives data that
is just as likely. Five disagreements can be swapped in 32 ways, so no p-value is below 2 / 32.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special, stats

from .._counting._batched import added, laid_out, scaled
from .._evaluation._same_truth import shared_schema
from .._typing import Codes, Floats
from ._bootstrap import HUGE, Model, Pair
from ._limits import rounding

_MOST_ENUMERATED = 2**12  # ways to swap
_FEWEST_DRAWN = 500
_MOST_PATTERNS = 1000  # whose effects are tried one by one
_MANY = 400  # from so many disagreements of like effect on, the bootstrap needs no help


class Permuted(NamedTuple):
    """The two-sided p-value, and the size of a difference that swaps pass only rarely."""

    p_value: float
    critical: float


def permutation_tests(
    a: Model, b: Model, pairs: Sequence[Pair], alpha: float, n_resamples: int, seed: int
) -> list[Permuted]:
    """Test the difference between two models under each (measure, operator)."""
    swaps, sizes = _Swaps(a, b), a.population.sizes
    results = [Permuted(0.0, 0.0)] * len(pairs)
    together, members_of = defaultdict(list), {}
    for at, members in enumerate(swaps.relevant_members(pairs)):
        if members is not None:
            together[members.tobytes()].append(at)
            members_of[members.tobytes()] = members
    for key, rows in together.items():
        members, own = members_of[key], [pairs[at] for at in rows]
        observed = np.abs(swaps.differences(own, members, np.zeros((1, len(members)))))
        copies = sizes[members]
        is_exact = np.log2(copies + 1.0).sum() <= math.log2(_MOST_ENUMERATED)
        if is_exact:
            ways = np.array(list(itertools.product(*(range(n + 1) for n in copies.tolist()))))
            chances = stats.binom.pmf(ways, copies, 0.5).prod(axis=1)
            batches = iter(np.array_split(ways, math.ceil(len(ways) / swaps.batch_size)))
        else:
            batches = _drawn(copies, max(n_resamples, _FEWEST_DRAWN), swaps.batch_size, seed)
        values = np.abs(np.hstack([swaps.differences(own, members, batch) for batch in batches]))
        for at, seen, permuted in zip(rows, observed[:, 0], values, strict=True):
            permuted[np.isnan(permuted)] = HUGE  # a swap with no score is no evidence
            if is_exact:
                found = _counted(seen, permuted, chances, alpha)
            else:
                found = _estimated(seen, permuted, alpha)
            least = min(2.0 ** (1 - int(copies.sum())), 1.0)
            results[at] = found._replace(p_value=max(found.p_value, least))
    return results


class _Swaps:
    """The scores of two models that have exchanged some predictions."""

    def __init__(self, a: Model, b: Model) -> None:
        self._models, self._sizes = (a, b), a.population.sizes
        self._schema = shared_schema(a.table.schema, b.table.schema)
        self._wholes = [self._table(model, self._sizes[None] * 1.0) for model in self._models]
        self.batch_size = min(a.batch_size, b.batch_size)

    def _table(self, model: Model, copies: Any) -> Any:
        return laid_out(model.counts.table(copies, model.parts), self._schema)

    def differences(self, pairs: Sequence[Pair], members: Codes, swapped: Any) -> Floats:
        """Return (n_pairs, n_batch) differences, given how many of each member are swapped."""
        swapped = sparse.csr_array(swapped, dtype=np.float64)
        entries = swapped.data, members[swapped.indices], swapped.indptr
        copies = sparse.csr_array(entries, shape=(swapped.shape[0], len(self._sizes)))
        copies = copies.toarray() if copies.nnz * 16 > np.prod(copies.shape) else copies
        moved = [self._table(model, copies) for model in self._models]
        scores = []
        for model, whole, given, taken in zip(
            self._models, self._wholes, moved, moved[::-1], strict=True
        ):
            table = model.without_unpredicted(added(whole, taken, scaled(given, -1.0)))
            scores.append(np.clip([model.score(table, *pair).value for pair in pairs], -HUGE, HUGE))
        differences: Floats = scores[0] - scores[1]
        for row, own in zip(differences, scores[0], strict=True):
            row[np.abs(row) <= rounding(own, own)] = 0
        return differences

    def relevant_members(self, pairs: Sequence[Pair]) -> Iterator[Codes | None]:
        """Yield the members whose swap moves each difference; None if there are very many."""
        members, pattern, weights = self._disagreements()
        examples = np.unique(pattern, return_index=True)[1]
        if not 0 < len(examples) <= _MOST_PATTERNS:
            yield from [members] * len(pairs)
            return
        singly = np.eye(len(examples) + 1, len(examples))  # the last row swaps nothing
        batches = np.array_split(singly, math.ceil(len(singly) / self.batch_size))
        values = np.hstack([self.differences(pairs, members[examples], batch) for batch in batches])
        for row in values:
            effects = np.nan_to_num(np.abs(row[:-1] - row[-1]), nan=HUGE)
            effects[effects <= 1e-9 * effects.max() + 1e-13 * abs(row[-1])] = 0
            shares = (effects / (effects.max() or 1) / weights[examples])[pattern] * weights
            squares, fourths = (self._sizes[members] @ shares**power for power in (2, 4))
            yield None if squares**2 > _MANY * fourths else members[shares > 0]

    def _disagreements(self) -> tuple[Codes, Codes, Floats]:
        """Find the members on which the models differ, which differ alike, and their weights."""
        # A member's counts are told by their product with fixed, unrelated numbers.
        numbers = np.random.default_rng(0).uniform(1, 2, (4, len(self._schema.classes)))
        a, b = (model.counts.projected(numbers, self._schema.classes) for model in self._models)
        weights = self._models[0].counts.totals
        members = np.flatnonzero(np.abs(a - b) > 1e-11 * np.abs(a))
        keys = np.round((a + math.pi * b)[members] / weights[members], 9)
        pattern = np.unique(keys, return_inverse=True)[1]
        return members, pattern, weights[members]


def _drawn(copies: Codes, n_draws: int, at_once: int, seed: int) -> Iterator[Any]:
    rng = np.random.default_rng(seed)
    for start in range(0, n_draws, at_once):
        shape = min(at_once, n_draws - start), len(copies)
        yield rng.binomial(copies, 0.5, shape) if copies.max() > 1 else rng.random(shape) < 0.5


def _counted(seen: float, values: Floats, chances: Floats, alpha: float) -> Permuted:
    order = np.argsort(-values, kind="stable")
    last = int(np.searchsorted(chances[order].cumsum(), alpha))
    critical = values[order[min(last, len(order) - 1)]]
    return Permuted(min(float(chances[values >= seen * (1 - 1e-9)].sum()), 1.0), float(critical))


def _estimated(seen: float, values: Floats, alpha: float) -> Permuted:
    values = np.append(values, seen)  # the data is one of the ways to swap
    counted = _counted(seen, values, np.full(len(values), 1 / len(values)), alpha)
    if counted.p_value * len(values) > 1.5:
        return counted
    # No draw came this far. A normal tail gives the small values that Holm's adjustment needs.
    spread = math.sqrt(np.mean(values[:-1] ** 2))
    tail = 2 * float(special.ndtr(-seen / spread)) if spread else 0.0
    return counted._replace(p_value=min(tail, counted.p_value))
