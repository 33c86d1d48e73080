"""The tests of ``compare`` that resample: on the same samples, and on separate test sets."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._evaluation._indicator_matrix import IndicatorMatrix
from .._measures._averaging import Undefined
from .._typing import Bools, Floats
from ._bootstrap import HUGE, Model, Pair, Resampled, bootstrap, check_size, unshared_classes
from ._contrasts import Contrast, Target, against_all, paired_differences
from ._interval import is_at_pole, score_interval
from ._limits import NO_DIFFERENCE, Difference, difference_limits, unpaired_error
from ._members import LabelCells, Members, members_of, members_of_label
from ._permutation import NOT_NEEDED, Deals, Permuted, Swaps, permutation_tests, with_permutations
from ._reliability import Reliability, extreme_scores
from ._resample import find_population

# On ordinary data the interval of a score is up to a tenth wider than its standard error implies.
_SHARE_OF_INTERVAL = 0.9


class Settings(NamedTuple):
    """The keywords of ``compare`` that steer the resampling."""

    alpha: float
    n_resamples: int
    undefined: Undefined
    rng: np.random.Generator
    verbose: int


class _ResamplingTest(ABC):
    """A bootstrap of the difference, checked by a permutation test."""

    def __init__(
        self,
        models: list[Model],
        resampled: list[list[Resampled]],
        names: Sequence[str],
        settings: Settings,
    ) -> None:
        self._models, self._resampled = models, resampled
        self._names, self._settings = names, settings
        self._seed = int(settings.rng.integers(2**32))
        self._cells = [LabelCells(model) for model in models]
        self._spans: dict[tuple[int, int], Floats] = {}
        self._errors: dict[tuple[int, int], Floats] = {}
        self._reliability = Reliability(settings.n_resamples, settings.alpha, settings.undefined)
        self._reliability.check_size(min(models, key=lambda m: m.population.effective_size))

    def replicates(self, target: Target, model: int) -> Floats:
        values = self._resampled[target.pair][model].values
        return values if target.label is None else values[:, self._column(target, model)]

    def run(self, verdicts: Sequence[Sequence[Contrast]]) -> list[Difference]:
        permuted = self._permuted(contrast for verdict in verdicts for contrast in verdict)
        found = [
            against_all([self._test(own, permuted.get(own, NOT_NEEDED)) for own in verdict])
            for verdict in verdicts
        ]
        self._check([verdict[0] for verdict in verdicts], found)
        self._reliability.warn()
        return found

    @abstractmethod
    def _bootstrapped(self, contrast: Contrast, differences: Floats) -> Difference:
        """Test a difference by its resamples alone."""

    @abstractmethod
    def _permutations(self, a: int, b: int, label: Any, pairs: Sequence[Pair]) -> Swaps | Deals: ...

    @abstractmethod
    def _check(self, contrasts: Sequence[Contrast], found: Sequence[Difference]) -> None:
        """Note the reasons not to trust these results."""

    def _column(self, target: Target, model: int) -> int:
        return 0 if target.label is None else self._models[model].position_of[target.label]

    def _differences(self, contrast: Contrast) -> Floats:
        sign = self._resampled[contrast.target.pair][0].measure.sign
        return paired_differences(self, contrast, sign)

    def _test(self, contrast: Contrast, permuted: Permuted) -> Difference:
        differences = self._differences(contrast)
        if self._settings.undefined == "propagate" and np.isnan(differences).any():
            return NO_DIFFERENCE._replace(difference=contrast.gap)
        differences = np.nan_to_num(differences)  # a resample without a score shows no difference
        found = self._bootstrapped(contrast, differences)
        if math.isnan(found.p_value):
            return found
        found = with_permutations(found, permuted, self._settings.alpha)
        # Student's t can pass the difference between a perfect model and one that is always wrong.
        spans = [self._span(contrast.target, k) for k in (contrast.better, contrast.worse)]
        most = np.max([*spans, contrast.gap, np.abs(differences).max()])
        if np.isnan(most):  # the measure has no bound
            return found
        return found._replace(low=max(found.low, -most), high=min(found.high, most))

    def _by_intervals(self, contrast: Contrast, differences: Floats) -> Difference:
        """Test a difference as if the two scores were independent, by the interval of each."""
        target, models = contrast.target, (contrast.better, contrast.worse)
        better, worse = (
            self._errors_of(target.pair, k)[:, self._column(target, k)] for k in models
        )
        if np.isnan([better, worse]).any():
            return NO_DIFFERENCE._replace(difference=contrast.gap)
        sizes = [self._models[k].population.effective_size for k in models]
        error, size = unpaired_error([better[2], worse[2]], sizes)
        least = (max(error, math.hypot(better[side], worse[1 - side])) for side in (0, 1))
        return difference_limits(contrast.gap, differences, self._settings.alpha, size, *least)

    def _errors_of(self, pair: int, model: int) -> Floats:
        """Return a score's errors towards worse and towards better, and the bootstrap's error.

        The first two come from its 95% interval, since the resamples of a perfect score don't
        vary. All are NaN for a single undefined value: its fallback value is no evidence.
        """
        if (pair, model) not in self._errors:
            result = self._resampled[pair][model]
            whole = result.model.score(result.model.table, result.measure, result.operator)
            scores = np.atleast_1d(whole.value).clip(-HUGE, HUGE)
            rng = self._settings.rng
            ends = score_interval(result, scores[None], 0.05, rng, self._reliability)[:, 0]
            widths = np.abs(np.clip(ends, -HUGE, HUGE) - scores)[:: result.measure.sign]
            values = result.values.reshape(len(result.values), -1)
            spread = np.where(np.isnan(values), scores, values).std(axis=0, ddof=1)
            errors = np.vstack([widths * _SHARE_OF_INTERVAL / ndtri(0.975), spread])
            is_single = result.operator not in ("macro", "weighted", "samples")
            if is_single and self._settings.undefined not in ("smooth", "smooth_warn"):
                errors[:, whole.undefined] = np.nan
            self._errors[pair, model] = errors
        return self._errors[pair, model]

    @cached_property
    def _poles(self) -> list[list[Bools]]:
        return [[np.logical_or(*is_at_pole(own))[0] for own in row] for row in self._resampled]

    def _is_at_pole(self, target: Target, model: int) -> bool:
        return bool(self._poles[target.pair][model][self._column(target, model)])

    def _with_p_value(self, wide: Difference, narrow: Difference) -> Difference:
        """Keep a wide interval, but take the narrow one's p-value if both exclude 0.

        A score at a pole is far from normal, and Student's t would stay near its level however
        much data there is.
        """
        if max(wide.p_value, narrow.p_value) < self._settings.alpha:
            return wide._replace(p_value=narrow.p_value)
        return wide

    def _span(self, target: Target, model: int) -> float:
        if (key := (target.pair, model)) not in self._spans:
            extremes = extreme_scores(self._resampled[target.pair][model], "exclude")
            self._spans[key] = np.ptp(extremes.reshape(2, -1), axis=0)
        return float(self._spans[key][self._column(target, model)])

    def _permuted(self, contrasts: Iterable[Contrast]) -> dict[Contrast, Permuted]:
        """Test all but the ties. The scores of two models share their permutations."""
        together = defaultdict(list)
        for own in contrasts:
            if own.gap:
                together[*sorted((own.better, own.worse)), own.target.label].append(own)
        found: dict[Contrast, Permuted] = {}
        alpha, n_resamples = self._settings.alpha, self._settings.n_resamples
        for (a, b, label), group in together.items():
            results = [self._resampled[own.target.pair][a] for own in group]
            pairs: list[Pair] = [(own.measure, own.operator or "micro") for own in results]
            permutations = self._permutations(a, b, label, pairs)
            tests = permutation_tests(permutations, pairs, alpha, n_resamples, self._seed)
            found.update(zip(group, tests, strict=True))
        return found


class PairedTest(_ResamplingTest):
    """All the models are scored on the same resamples."""

    def __init__(
        self,
        matrices: Mapping[str, IndicatorMatrix],
        pairs: Sequence[Pair],
        names: Sequence[str],
        groups: Any,
        settings: Settings,
    ) -> None:
        if isinstance(groups, Mapping):
            raise TypeError(
                "groups is a dict, but paired models share their samples. Pass one value for each "
                "sample, or paired=False if the test sets differ."
            )
        given = list(matrices.values())
        population = find_population([im._data for im in given], groups)
        unshared = unshared_classes(given)
        models = [Model(im, population, pairs, settings.undefined, unshared) for im in given]
        resampled = bootstrap(models, pairs, settings.n_resamples, settings.rng, settings.verbose)
        super().__init__(models, resampled, names, settings)
        if _has_average(pairs):
            self._reliability.check_unshared_classes(models[0], unshared)

    def _bootstrapped(self, contrast: Contrast, differences: Floats) -> Difference:
        found = difference_limits(contrast.gap, differences, self._settings.alpha, self._size)
        if not differences.any():
            return found
        if self._is_at_pole(contrast.target, contrast.worse):
            self._reliability.note(
                self._models[0].segments,
                f"For {self._names[contrast.target.pair]}, the worse model has a smoothed value "
                "where it makes no error of one kind, so its true value may be far higher.",
            )
        if not self._is_at_pole(contrast.target, contrast.better):
            return found
        # Every resample is at the pole too, so their spread says too little.
        return self._with_p_value(self._by_intervals(contrast, differences), found)

    @cached_property
    def _size(self) -> float:
        return float(self._models[0].population.effective_size)

    def _permutations(self, a: int, b: int, label: Any, pairs: Sequence[Pair]) -> Swaps:
        if label is None:
            return Swaps(*members_of(self._models[a], self._models[b]))
        return Swaps(*members_of_label([self._cells[a], self._cells[b]], label))

    def _check(self, contrasts: Sequence[Contrast], found: Sequence[Difference]) -> None:
        spreads: dict[tuple[int, int], Floats] = {}
        for contrast, verdict in zip(contrasts, found, strict=True):
            target, differences = contrast.target, self._differences(contrast)
            if not differences.any():  # equal models need no warning
                continue
            name = self._names[target.pair]
            self._reliability.check_spread(self._models[0], name, differences)
            for k in (contrast.better, contrast.worse):
                if (target.pair, k) not in spreads:
                    width = self._resampled[target.pair][k].values[0].size
                    spreads[target.pair, k] = np.full(width, np.inf)
                own, at = spreads[target.pair, k], self._column(target, k)
                own[at] = np.fmin(own[at], (verdict.high - verdict.low) / 4)
        for (pair, k), spread in spreads.items():
            self._reliability.check_labels(self._names[pair], self._resampled[pair][k], spread)


class UnpairedTest(_ResamplingTest):
    """Each model has a test set of its own, which is resampled apart from the others."""

    def __init__(
        self,
        matrices: Mapping[str, IndicatorMatrix],
        pairs: Sequence[Pair],
        names: Sequence[str],
        groups: Any,
        settings: Settings,
    ) -> None:
        models = [
            Model(im, find_population([im._data], groups[name]), pairs, settings.undefined)
            for name, im in matrices.items()
        ]
        check_size(models, pairs, settings.n_resamples)
        each = [
            bootstrap([model], pairs, settings.n_resamples, settings.rng, settings.verbose)
            for model in models
        ]
        resampled = [[own for [own] in results] for results in zip(*each, strict=True)]
        super().__init__(models, resampled, names, settings)
        self._unshared = unshared_classes(list(matrices.values()))
        if _has_average(pairs):
            self._reliability.check_unshared_classes(models[0], self._unshared, paired=False)

    def _bootstrapped(self, contrast: Contrast, differences: Floats) -> Difference:
        found = self._by_intervals(contrast, differences)
        if not self._is_at_pole(contrast.target, contrast.better):
            return found
        size = min(model.population.effective_size for model in self._models)
        return self._with_p_value(
            found, difference_limits(contrast.gap, differences, self._settings.alpha, size)
        )

    def _permutations(self, a: int, b: int, label: Any, pairs: Sequence[Pair]) -> Deals:
        sides: list[Members]
        if label is None:
            first, second = (self._models[k].without_absent(self._unshared) for k in (a, b))
            sides = members_of(first, second)
        else:
            sides = [members_of_label([self._cells[k]], label)[0] for k in (a, b)]
        return Deals(sides[0], sides[1], pairs)

    def _check(self, contrasts: Sequence[Contrast], found: Sequence[Difference]) -> None:
        """Note nothing more: the interval of each score has been checked."""


def _has_average(pairs: Sequence[Pair]) -> bool:
    return any(operator not in ("binary", "overall", None) for _, operator in pairs)
