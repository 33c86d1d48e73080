"""Permutation tests, which know how little a few samples can show.

If two models are equally good, swapping their predictions for any sample or group gives data that
is just as likely. Five disagreements can be swapped in 32 ways, so no p-value is below 2 / 32.
For separate test sets, the samples of both are dealt out again. For a share such as recall, that
is Fisher's exact test.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special, stats

from .._counting import CountTable
from .._counting._batched import added, scaled
from .._typing import Codes, Floats
from ._bootstrap import HUGE, Pair
from ._limits import Difference, rounding
from ._members import Members

_MOST_ENUMERATED = 2**12  # permutations
_FEWEST_DRAWN = 500
_MOST_PATTERNS = 4000  # whose effects are tried one by one
_MOST_DEALT = 10**9  # samples; NumPy's limit
# From so many disagreements of like effect on, or so many samples in the smaller of two test
# sets, the bootstrap needs no help.
_MANY_DISAGREEMENTS = 400
_MANY_SAMPLES = 40


class Permuted(NamedTuple):
    """The two-sided p-value, and the size of a difference that permutations pass only rarely."""

    p_value: float
    critical: float


NOT_NEEDED = Permuted(0.0, 0.0)


class Relevant(NamedTuple):
    """The members that a score depends on, and the smallest p-value that they allow."""

    members: Codes | None  # None if there are so many that no permutations are needed
    least: float = 0.0


def with_permutations(found: Difference, permuted: Permuted, alpha: float) -> Difference:
    """Report the larger p-value. The interval includes 0 just when that is not below alpha."""
    p_value, low = max(found.p_value, permuted.p_value), found.low
    if math.isclose(p_value, alpha, rel_tol=1e-9):
        p_value = max(alpha, float(f"{alpha:.12g}"))  # 1 - 0.95 is a little above 0.05
    if p_value >= alpha:
        low = min(low, found.difference - permuted.critical, 0)
    return found._replace(low=low, p_value=p_value)


def permutation_tests(
    permutations: "Swaps | Deals", pairs: Sequence[Pair], alpha: float, n_resamples: int, seed: int
) -> list[Permuted]:
    """Test the difference between two models under each (measure, operator)."""
    results, at_once = [NOT_NEEDED] * len(pairs), permutations.batch_size
    together, members_of = defaultdict(list), {}
    for at, (members, least) in enumerate(permutations.relevant_members(pairs)):
        results[at] = Permuted(least, 0.0)
        if members is not None:
            together[members.tobytes()].append(at)
            members_of[members.tobytes()] = members
    for key, rows in together.items():
        members, own = members_of[key], [pairs[at] for at in rows]
        observed = permutations.differences(own, members, permutations.observed(members)[None])
        batches: Iterable[Any]
        if exact := permutations.enumerated(members):
            batches = np.array_split(exact[0], math.ceil(len(exact[0]) / at_once))
        else:
            rng, n_draws = np.random.default_rng(seed), max(n_resamples, _FEWEST_DRAWN)
            sizes = (min(at_once, n_draws - start) for start in range(0, n_draws, at_once))
            batches = permutations.drawn(members, sizes, rng)
        values = np.hstack([permutations.differences(own, members, batch) for batch in batches])
        for at, seen, permuted in zip(rows, np.abs(observed[:, 0]), np.abs(values), strict=True):
            permuted[np.isnan(permuted)] = HUGE  # a permutation with no score is no evidence
            if exact:
                found = _counted(seen, permuted, exact[1], alpha)
            else:
                found = _estimated(seen, permuted, alpha)
            results[at] = found._replace(p_value=max(found.p_value, results[at].p_value))
    return results


class Swaps:
    """Two models exchange their predictions for some copies of each member."""

    def __init__(self, a: Members, b: Members) -> None:
        self._models, self._sizes = (a, b), a.sizes
        self._wholes = [model.count(self._sizes[None] * 1.0) for model in self._models]
        self.batch_size = min(a.batch_size, b.batch_size)

    def differences(self, pairs: Sequence[Pair], members: Codes, swapped: Any) -> Floats:
        """Return (n_pairs, n_batch) differences, given how many of each member are swapped."""
        moved = [model.table(members, swapped) for model in self._models]
        first, second = (
            model.scores(added(whole, taken, scaled(given, -1.0)), pairs)
            for model, whole, given, taken in zip(
                self._models, self._wholes, moved, moved[::-1], strict=True
            )
        )
        return _subtracted(first, second)

    def relevant_members(self, pairs: Sequence[Pair]) -> Iterator[Relevant]:
        """Yield the members whose swap moves each difference."""
        a, b = self._models
        members = np.flatnonzero(np.abs(a.keys - b.keys) > 1e-11 * np.abs(a.keys))
        if not len(members):
            # Groups with equal cells can still differ in which samples or classes they get wrong.
            members = np.arange(len(self._sizes))
        keys = (a.keys + math.pi * b.keys)[members]

        def swap(examples: Codes, copies: Any) -> Floats:
            return self.differences(pairs, members[examples], copies)

        for effects in _effects(swap, len(pairs), keys, a.totals[members], self.batch_size):
            sizes = self._sizes[members]
            if effects is None:
                yield Relevant(members, 2.0 ** (1 - int(sizes.sum())))
            elif _effective_number(effects, sizes) > _MANY_DISAGREEMENTS:
                yield Relevant(None)
            else:
                # Disagreements of equal effect make a sign test, which draws only approximate.
                is_alike = np.allclose(np.abs(effects[effects != 0]), 1, rtol=1e-6, atol=0)
                fewer = min(sizes @ (effects > 0), sizes @ (effects < 0)) if is_alike else 0
                least = 2 * float(stats.binom.cdf(fewer, sizes @ (effects != 0), 0.5))
                yield Relevant(members[effects != 0], min(least, 1.0))

    def observed(self, members: Codes) -> Any:
        return np.zeros(len(members))

    def enumerated(self, members: Codes) -> tuple[Codes, Floats] | None:
        """Return every permutation with its probability, unless there are too many."""
        copies = self._sizes[members]
        if (ways := _all_counts(copies)) is None:
            return None
        return ways, stats.binom.pmf(ways, copies, 0.5).prod(axis=1)

    def drawn(
        self, members: Codes, batches: Iterable[int], rng: np.random.Generator
    ) -> Iterator[Any]:
        copies = self._sizes[members]
        repeated = np.flatnonzero(copies > 1)
        for size in batches:
            # Most members have one copy, and a random bit is far quicker than a binomial draw.
            swapped = rng.integers(2, size=(size, len(copies)), dtype=bool).astype(np.float64)
            swapped[:, repeated] = rng.binomial(copies[repeated], 0.5, (size, len(repeated)))
            yield swapped


class Deals:
    """The members of two test sets are pooled, and dealt out again in the same numbers."""

    def __init__(self, a: Members, b: Members, pairs: Sequence[Pair]) -> None:
        self._models = a, b
        self.batch_size = max(1, min(a.batch_size, b.batch_size) // 2)
        # The scale of the weights of a test set means nothing.
        self._scale = a.model.table.weights.typical / b.model.table.weights.typical
        totals = np.append(a.totals, self._scale * b.totals)
        keys = np.append(a.keys, self._scale * b.keys) + math.pi * totals
        # Taking equal members as one leaves few enough permutations to enumerate. Under a mask or
        # in groups, members with equal keys may differ after all, which the scores then show.
        self._merge(np.arange(len(keys)))
        seen = self._observed_differences(pairs)
        self._merge(np.unique(np.round(np.log(keys), 11), return_inverse=True)[1])
        merged = self._observed_differences(pairs)
        if not np.allclose(merged, seen, rtol=1e-9, atol=0, equal_nan=True):
            self._merge(np.arange(len(keys)))
        self._keys, self._totals = keys[self._examples], totals[self._examples]

    def differences(self, pairs: Sequence[Pair], members: Codes, dealt: Any) -> Floats:
        """Return (n_pairs, n_batch) differences, given how many of each go to the first set."""
        fixed = np.setdiff1d(np.arange(len(self._sizes)), members, assume_unique=True)
        first = added(self._table(members, dealt), self._table(fixed, self._first[None, fixed]))
        second = added(self._pooled, scaled(first, -1.0))
        a, b = self._models
        return _subtracted(a.scores(first, pairs), b.scores(scaled(second, 1 / self._scale), pairs))

    def relevant_members(self, pairs: Sequence[Pair]) -> Iterator[Relevant]:
        """Yield the members that each score depends on."""

        # Among millions of right predictions, the effect of one more is lost in rounding.
        steps = np.maximum(self._sizes // 100, 1)

        def add(examples: Codes, copies: Any) -> Floats:
            return self._models[0].scores(added(self._pooled, self._table(examples, copies)), pairs)

        for effects in _effects(add, len(pairs), self._keys, self._totals, self.batch_size, steps):
            effects = self._totals / self._totals.max() if effects is None else effects
            members = np.flatnonzero(effects)
            total, n_first = self._sizes[members].sum(), self._first[members].sum()
            share = min(n_first, total - n_first) / total
            is_many = share * _effective_number(effects, self._sizes) > _MANY_SAMPLES
            least = (1 + (total == 2 * n_first)) * math.exp(-_log_choose(total, n_first))
            yield Relevant(None if is_many or total >= _MOST_DEALT else members, min(least, 1.0))

    def observed(self, members: Codes) -> Any:
        return self._first[members]

    def enumerated(self, members: Codes) -> tuple[Codes, Floats] | None:
        """Return every permutation with its probability, unless there are too many."""
        copies, n_first = self._sizes[members], int(self._first[members].sum())
        n_fewer = min(n_first, int(copies.sum()) - n_first)
        largest = int(copies.argmax())  # it takes what the others leave
        if (ways := _all_counts(np.delete(copies, largest).clip(max=n_fewer))) is None:
            return None
        ways = np.insert(ways, largest, n_fewer - ways.sum(axis=1), axis=1)
        ways = ways[(ways[:, largest] >= 0) & (ways[:, largest] <= copies[largest])]
        chances = special.softmax(_log_choose(copies, ways).sum(axis=1))
        return (ways if n_fewer == n_first else copies - ways), chances

    def drawn(
        self, members: Codes, batches: Iterable[int], rng: np.random.Generator
    ) -> Iterator[Any]:
        copies, n_first = self._sizes[members], int(self._first[members].sum())
        method: Any = "count" if copies.sum() < 8 * len(copies) else "marginals"
        for size in batches:
            yield rng.multivariate_hypergeometric(copies, n_first, size, method)

    def _merge(self, which: Codes) -> None:
        a, b = self._models
        self._examples = np.unique(which, return_index=True)[1]
        self._sizes, self._first = np.zeros((2, len(self._examples)), dtype=np.int64)
        np.add.at(self._sizes, which, np.append(a.sizes, b.sizes))
        np.add.at(self._first, which[: len(a.sizes)], a.sizes)
        self._pooled = self._table(np.arange(len(self._sizes)), self._sizes[None])

    def _observed_differences(self, pairs: Sequence[Pair]) -> Floats:
        return self.differences(pairs, np.arange(len(self._sizes)), self._first[None])

    def _table(self, members: Codes, copies: Any) -> CountTable:
        (a, b), at = self._models, self._examples[members]
        of_a, of_b = np.flatnonzero(at < len(a.sizes)), np.flatnonzero(at >= len(a.sizes))
        from_b = b.table(at[of_b] - len(a.sizes), copies[:, of_b] * self._scale)
        table = added(a.table(at[of_a], copies[:, of_a]), from_b)
        table.dependence = table.dependence or from_b.dependence  # so that sums of weights snap
        return table


def _subtracted(first: Floats, second: Floats) -> Floats:
    differences = first - second
    for row, own in zip(differences, first, strict=True):
        row[np.abs(row) <= rounding(own, own)] = 0
    return differences


def _effects(
    evaluate: Callable[[Codes, Any], Floats],
    n_pairs: int,
    keys: Floats,
    weights: Floats,
    at_once: int,
    steps: Codes | None = None,
) -> Iterator[Floats | None]:
    """Yield how much one copy of each member moves each value; None if that is not known.

    Members that differ only in weight have one pattern, which is tried once, with one copy
    or with as many as ``steps`` says.
    """
    patterns = np.round(keys / weights, 9)
    _, examples, pattern = np.unique(patterns, return_index=True, return_inverse=True)
    if len(examples) > _MOST_PATTERNS:
        yield from [None] * n_pairs
        return
    at, tried = np.arange(len(examples)), np.ones(len(keys)) if steps is None else steps
    # The last row changes nothing.
    singly = sparse.csr_array((tried[examples], (at, at)), shape=(len(at) + 1, len(at)))
    batches = (singly[start : start + at_once] for start in range(0, singly.shape[0], at_once))
    for row in np.hstack([evaluate(examples, batch) for batch in batches]):
        effects = np.nan_to_num(row[:-1] - row[-1], nan=HUGE)
        effects[np.abs(effects) <= 1e-9 * np.abs(effects).max() + 1e-13 * abs(row[-1])] = 0
        if not effects.any():  # a formula with a step is moved only by many samples together
            effects = weights[examples]
        effects = (effects / np.abs(effects).max() / (tried * weights)[examples])[pattern] * weights
        yield effects / np.abs(effects).max()


def _effective_number(effects: Floats, sizes: Codes) -> float:
    """Return the number of equal effects whose sum would be as nearly normal."""
    return float((sizes @ effects**2) ** 2 / (sizes @ effects**4))


def _all_counts(most: Codes) -> Codes | None:
    """Return every row of whole numbers from 0 up to these, unless there are too many."""
    if np.log2(most + 1.0).sum() > math.log2(_MOST_ENUMERATED):
        return None
    ways = np.zeros((math.prod((most + 1).tolist()), len(most)), dtype=np.intp)
    if most.any():
        ways[:, most > 0] = np.indices((most[most > 0] + 1).tolist()).reshape(-1, len(ways)).T
    return ways


def _log_choose(n: Any, k: Any) -> Any:
    return special.gammaln(n + 1.0) - special.gammaln(k + 1.0) - special.gammaln(n - k + 1.0)


def _counted(seen: float, values: Floats, chances: Floats, alpha: float) -> Permuted:
    order = np.argsort(-values, kind="stable")
    last = int(np.searchsorted(chances[order].cumsum(), alpha))
    critical = values[order[min(last, len(order) - 1)]]
    return Permuted(min(float(chances[values >= seen * (1 - 1e-9)].sum()), 1.0), float(critical))


def _estimated(seen: float, values: Floats, alpha: float) -> Permuted:
    values = np.append(values, seen)  # the data is one of the permutations
    counted = _counted(seen, values, np.full(len(values), 1 / len(values)), alpha)
    if counted.p_value * len(values) > 1.5:
        return counted
    # No draw came this far. A normal tail gives the small values that Holm's adjustment needs.
    spread = math.sqrt(np.mean(values[:-1] ** 2))
    tail = 2 * float(special.ndtr(-seen / spread)) if spread else 0.0
    return counted._replace(p_value=min(tail, counted.p_value))
