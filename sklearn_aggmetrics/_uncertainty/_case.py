"""One score or difference on a block of segments: its added samples, drawn values and ends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .._counting import CountTable, Parts
from .._counting._by_group import added, reshaped, scaled
from .._counting._table import channels_in
from .._measures import Objective
from .._measures._averaging import averaged_cells, is_smoothed, score_table
from .._measures._smoothing import pole_sides
from .._typing import Bools, Cells, Floats
from ._added_sample import Candidates, KnownCandidates, find_candidates
from ._ends import (
    HUGE,
    Estimate,
    agreeing,
    by_quantiles,
    by_student,
    finished,
    rounding,
    spanning,
    student,
)
from ._models import SAME_TRUTH, Model
from ._population import Drawn, Population, ratio
from ._shares import fisher, mcnemar, share_of

_FEW_GROUPS, _MANY_GROUPS = 8, 200
_LARGE = 25  # samples in a group
_MANY_LABELS, _SMALL_LABEL = 8, 30
_HARDLY = 0.01  # share of the largest value of a label
_MOST_STRETCH = 3.0
_LARGEST_SUBSET = 0.8  # as a share of a test set; larger subsets would hardly vary


@dataclass
class _Term:
    """One model's part in a score or a difference."""

    model: Model
    objective: Objective
    sign: int
    observed: CountTable  # with the batch axes (1, n_segments)
    samples: tuple[CountTable, ...] = ()  # added for the low and for the high end of the whole

    def value(self, table: CountTable, kept: Bools | None = None) -> Floats:
        """Return the signed value, with an axis for the labels. A mean may keep only some."""
        if self.model.population.strata is not None and has_rows(self.objective.parts):
            table = _with_rows_of(self.observed, table)
        if kept is not None:
            table = replace(table, cells=table.cells * kept)
        values = self.sign * self.objective.value(table).clip(-HUGE, HUGE)
        return values if self.objective.operator is None else values[..., None]

    def tried(self, candidates: Candidates, copies: float) -> Floats:
        """Return the value with each candidate: (n_truths, n_predictions, n_segments, width)."""
        size = candidates.n_truths * candidates.n_predictions
        n_segments = len(self.model.population.sizes)
        every = np.broadcast_to(np.arange(size)[:, None, None], (size, n_segments, 1))
        samples = scaled(candidates.table(every), copies)
        values = self.value(added(self.observed, samples))
        return values.reshape(candidates.n_truths, candidates.n_predictions, n_segments, -1)

    def values_of_subsets(self, share: float, rng: np.random.Generator) -> Floats:
        """Return the finite values of random subsets, each scored as a test set of its own."""
        drops_labels = self.model.predictions.averages_over_true_classes(self.objective)
        batches = []
        for table in self.model.subsets(share, self.objective.parts, rng):
            is_true = _support(table.cells) > 0
            batches.append(self.value(table, is_true if drops_labels else None))
        values = np.concatenate(batches)
        return np.asarray(values[np.abs(values) < HUGE])

    def jackknife_bias(self) -> Floats | float:
        """Return the bias of a signed mean over labels, from leaving out each sample in turn.

        A drawn cell is never 0, so draws miss most of the bias of a formula that is steep there,
        as the G-mean is in a class with one true positive.
        """
        operator = self.objective.operator
        if operator not in ("macro", "weighted") or is_total(self.observed, self.objective):
            return 0.0
        cells, sizes = self.observed.cells, self.model.n_samples
        one_sample = cells[:, 0] / sizes.clip(min=1)
        fewer = cells - np.eye(4)[..., None, None] * one_sample  # a batch entry for each cell
        by_label = self.objective._replace(operator=None, undefined="exclude")
        changes = by_label.value(replace(self.observed, cells=fewer)) - by_label.value(
            self.observed
        )
        changes[~np.isfinite(changes)] = 0
        weights, total = _support(fewer), _support(cells)
        if operator == "macro":  # every label that has a sample weighs 1
            weights, total = np.where(weights > 0, 1.0, 0.0), np.where(total > 0, 1.0, 0.0)
        summed = (sizes * weights * changes).sum(axis=(0, 2))
        return self.sign * ratio(summed, total.sum(axis=(0, 2)), 0.0)[:, None]

    def extremes(self) -> Floats:
        """Return a very low and a very high value that are possible."""
        size = self.model.population.moments[0].sum(axis=1)
        little = scaled(self.observed, 1e-9)
        values = [self.value(added(little, scaled(own, size))) for own in self.samples]
        if self.objective.operator in ("macro", "weighted"):  # one sample moves too few labels
            right = np.zeros(self.observed.cells.shape)
            right[[0, 3]] = self.observed.cells[[0, 3]] + self.observed.cells[[2, 1]]
            for cells in (right, right[SAME_TRUTH]):
                values.append(self.value(replace(self.observed, cells=cells)))
        return np.concatenate([np.fmin.reduce(values), np.fmax.reduce(values)])

    def undefined_labels(self, table: CountTable) -> Bools:
        return score_table(table, *self.objective[:2], "exclude").undefined

    def known_labels(self) -> Bools:
        """Mark the labels that have a positive, or whose value hardly depends on one, as FPR."""
        is_known = _support(self.observed.cells) > 0
        if is_known.all():
            return is_known
        by_label = self.objective._replace(operator=None, undefined="exclude")
        one_hit = np.eye(4)[0].reshape(4, 1, 1, 1) * self.model.population.unit
        with_hit = replace(self.observed, cells=self.observed.cells + one_hit)
        before, after = by_label.value(self.observed), by_label.value(with_hit)
        size = np.fmax.reduce(np.abs(before), axis=-1, keepdims=True)
        return np.asarray(is_known | (np.abs(after - before) <= _HARDLY * size))

    def open_ends(self) -> Bools:
        """Tell for each end whether it is at a pole, in the data or with its added sample."""
        is_open = self._poles(self.observed)
        for side, sample in enumerate(self.samples):
            is_open[side] |= self._poles(added(self.observed, sample))[side]
        return is_open

    def _poles(self, table: CountTable) -> Bools:
        """Tell whether the signed value falls to a pole, and whether it rises to one."""
        measure, operator = self.objective.measure, self.objective.operator
        missing = self.undefined_labels(table)
        cells = averaged_cells(table, operator)[0]
        cells = cells.sum(axis=-1, keepdims=True) if operator == "micro" else cells
        sides = np.zeros(missing.shape)
        if missing.any():
            sides[missing] = self.sign * pole_sides(measure.fn, measure.sign, cells[:, missing])
        found = np.concatenate([sides < 0, sides > 0])
        return found if operator is None else np.asarray(found.any(axis=-1, keepdims=True))


class Case:
    """One question on one block of segments."""

    def __init__(
        self,
        objective: Objective,
        models: list[Model],
        alpha: float,
        n_draws: int,
        known: KnownCandidates,
    ) -> None:
        self.objective, self._models = objective, models
        self._alpha, self._n_draws = alpha, n_draws
        self._is_paired = len(models) == 2 and models[0].population is models[1].population
        self.terms = []
        for model, sign in zip(models, (1, -1), strict=False):
            observed = model.observed
            if objective.parts:
                observed = model.table(model.population.copies, objective.parts)
            observed = reshaped(observed, (1, len(model.population.sizes)))
            self.terms.append(_Term(model, objective, sign, observed))
        self._scores = np.concatenate([term.value(term.observed) for term in self.terms])
        self._shares = [share_of(model, objective) for model in models]
        self._is_exact = np.zeros(self._scores.shape[1:], dtype=bool)
        if all(self._shares):
            self._is_exact = np.all([share.is_exact for share in self._shares if share], axis=0)
        self.needs_draws = len(models) == 2 or not self._is_exact.all()
        self._is_open = np.zeros((2, *self._is_exact.shape), dtype=bool)
        if self.needs_draws:
            self._prepare(known)

    def _prepare(self, known: KnownCandidates) -> None:
        """Choose the added samples, find the ends that are infinite, and make room for draws."""
        objective, terms = self.objective, self.terms
        missing = [term.undefined_labels(term.observed) for term in terms]
        has_poles = _may_have_poles(objective) and any(own.any() for own in missing)
        if has_poles:
            for term in terms:
                term.objective = objective._replace(undefined="smooth")
        by_test_set = [terms] if self._is_paired else [[term] for term in terms]
        for together in by_test_set:
            models = tuple(term.model for term in together)
            _choose_samples(together, find_candidates(models, objective, known))
        if has_poles:
            self._is_open = np.any([term.open_ends() for term in terms], axis=0)

        # A label with no sample or no value counts in a mean, although its value is unknown. So
        # the interval also spans the mean over the other labels.
        self._kept: list[Sequence[Bools | None]] = [[None] * len(terms)]
        if objective.operator == "macro":
            pairs = zip(terms, missing, strict=True)
            kept = [term.known_labels() & ~own for term, own in pairs]
            if not all(own.all() for own in kept):
                self._kept.append([own | ~own.any(axis=-1, keepdims=True) for own in kept])
        self._n_groups = min(model.population.n_groups for model in self._models)
        self._stretch = _stretch_of_small_labels(self._models, objective)
        # The values with the sample of each end and, where those may not suffice, with none.
        n_sides = 2 + (self._n_groups < _MANY_GROUPS or self._stretch is not None)
        shape = len(self._kept), n_sides, self._n_draws, *self._is_exact.shape
        self._values = np.zeros(shape)

    def record(
        self, at: slice, tables: dict[Model, CountTable], drawn: dict[Population, Drawn]
    ) -> None:
        for number, term in enumerate(self.terms):
            table, copies = tables[term.model], drawn[term.model.population].added
            sides = [added(table, scaled(sample, copies)) for sample in term.samples]
            for values, kept in zip(self._values, self._kept, strict=True):
                for own, side in zip(values, [*sides, table], strict=False):
                    own[at] += term.value(side, kept[number])

    def doubts(self) -> Iterator[str]:
        """Yield the reasons why the interval covers far less often than it should."""
        if not self.needs_draws:
            return
        if (self._n_draws + 1) * self._alpha / 2 < 1:
            yield f"{self._n_draws} resamples don't reach its ends. Raise n_resamples."
        population = min((model.population for model in self._models), key=lambda p: p.n_groups)
        # In small groups, and in images, the added sample outweighs what unseen ones could show.
        are_large = population.moments[0].sum() > _LARGE * population.sizes.sum()
        are_large = are_large and not self._models[0].observed.is_elementwise
        if not population.can_vary:
            yield f"There is only one {population.noun[:-1]}, so there is no interval."
        elif self._n_groups < _FEW_GROUPS - 0.5 and are_large:
            yield (
                f"Fewer than {_FEW_GROUPS} groups hold most of the data, and can't show how much "
                "groups differ. Collect more groups."
            )
        if self._stretch is not None and self.objective.operator == "macro":
            sizes = [_support(model.n_samples) for model in self._models]
            if any(((own < 2).mean(axis=-1) > 0.5).any() for own in sizes):
                yield (
                    "Most classes have one sample or none, which can't show how their values "
                    "vary, so a macro mean may lie well outside its interval. Use the operator "
                    "'micro' or 'weighted', or collect more samples of each class."
                )

    def finish(self, rng: np.random.Generator) -> Estimate:
        """Return the score or the difference with its interval, once all draws are recorded."""
        value = self._scores.sum(axis=0)
        can_vary = all(model.population.can_vary for model in self._models)
        if len(self.terms) == 1:
            low, high = self._ends_of_score(value)
            p_value = np.full(value.shape, np.nan)
            is_known = ~np.isnan(value) | self._is_open.any(axis=0)
        else:
            value, low, high, p_value = self._difference(value, rng)
            is_known = ~np.isnan(value)
        is_known &= ~np.isnan(low) & can_vary
        found = Estimate(value, np.fmin(low, value), np.fmax(high, value), p_value)
        if len(self.terms) == 2:
            found = agreeing(found, self._alpha)
        return finished(found, is_known)

    def _ends_of_score(self, value: Floats) -> Floats:
        ends = np.array([value, value])
        if self.needs_draws:
            found = self._by_draws(value)
            ends = np.array([found.low, found.high])
        [share] = self._shares
        if share is None:
            return ends
        return np.where(self._is_exact, share.interval(self._alpha), ends)

    def _difference(self, value: Floats, rng: np.random.Generator) -> Estimate:
        slack = rounding(self._scores)
        value = np.where(np.abs(value) <= slack, 0.0, value)
        found = self._by_draws(value, slack)
        if not self._is_paired and _is_mean_over_labels(self.objective):
            found = spanning([found, *self._at_equal_size(value, rng)])
        return found._replace(p_value=self._exact_p_value(found.p_value))

    def _by_draws(self, value: Floats, slack: Floats | None = None) -> Estimate:
        """Read the ends off the draws. A difference has a ``slack``, within which it is 0."""
        alpha, values = self._alpha, self._values
        is_lost = np.isnan(values[0]).any(axis=(0, 1)) & (self.objective.undefined == "propagate")
        if slack is not None:  # a draw without a score shows no difference either
            values[~(np.abs(values) > slack)] = 0
        values[:, 0] = np.where(self._is_open[0], -HUGE, values[:, 0])
        values[:, 1] = np.where(self._is_open[1], HUGE, values[:, 1])
        # Beside a pole, a difference is far from normal but its logarithm is not.
        unit = np.where(self._is_open.any(axis=0), np.abs(self._scores).min(axis=0), 0)
        bias = 0.0 if self._stretch is None else sum(term.jackknife_bias() for term in self.terms)
        found = []
        for own, kept in zip(values, self._kept, strict=True):
            found.append(by_quantiles(value, own[0], own[1], alpha, unit))
            if len(own) == 2:
                continue
            terms = zip(self.terms, kept, strict=True)
            centre = np.sum([term.value(term.observed, labels)[0] for term, labels in terms], 0)
            wider = by_student(value, centre, own[2], alpha, self._n_groups, self._stretch, bias)
            ends = np.clip([wider.low, wider.high], *self._bounds(own))
            found.append(wider._replace(low=ends[0], high=ends[1]))
        spanned = spanning(found)
        return spanned._replace(low=np.where(is_lost, np.nan, spanned.low))

    def _at_equal_size(self, value: Floats, rng: np.random.Generator) -> Iterator[Estimate]:
        """Yield the difference between two test sets if the larger were cut to the other's size.

        A mean over small labels is biased, so two test sets can differ by their sizes alone. The
        smaller one's own draws show too little of its bias, but subsets of the larger one show it.
        """
        small, large = sorted(self.terms, key=lambda term: term.model.population.n_effective)
        hits = small.model.n_samples[0]
        has_small_labels = (hits < _SMALL_LABEL + hits.shape[-1]).any()
        if not has_small_labels or is_total(large.observed, self.objective):
            return
        share = small.model.population.n_effective / large.model.population.n_effective
        drawn_share = min(share, _LARGEST_SUBSET)
        values = large.values_of_subsets(drawn_share, rng)
        if len(values) < 2:
            return
        # Against the whole, the bias and the variance of a subset go with 1 / share - 1.
        of_subsets = 1 / drawn_share - 1
        drift = values.mean() - large.value(large.observed)[0]
        centre = value + drift * (1 / share - 1) / of_subsets
        error = values.std() * np.sqrt((1 / share + 1) / of_subsets)
        errors = np.full((2, *value.shape), error)
        yield student(value, np.array([centre, centre]), errors, self._alpha, len(values) - 1)

    def _bounds(self, values: Floats) -> tuple[Floats, Floats]:
        """Return values that are known to be possible, beyond which no end is stretched."""
        extremes = np.sum([term.extremes() for term in self.terms], axis=0)
        lowest, highest = np.fmin.reduce(values, axis=(0, 1)), np.fmax.reduce(values, axis=(0, 1))
        return np.fmin(lowest, extremes[0]), np.fmax(highest, extremes[1])

    def _exact_p_value(self, p_value: Floats) -> Floats:
        """Use the exact test of a share. Of any score, few samples or groups can show little."""
        (first, second), (share, other) = self._models, self._shares
        if share and other and self._is_exact.any():
            exact = (
                mcnemar(first, second, self.objective) if self._is_paired else fisher(share, other)
            )
            if exact is not None:
                p_value = np.where(self._is_exact, exact, p_value)
        if self._is_paired:  # the two models' predictions could be swapped in so many ways
            n_different = first.population.sizes @ first.differs_from(second)
            return np.maximum(p_value, 0.5 ** (n_different[:, None] - 1).clip(min=0))
        sizes = [model.population.sizes.sum(axis=1, keepdims=True) for model in self._models]
        n_deals = special.binom(sizes[0] + sizes[1], np.minimum(*sizes))
        n_as_extreme = np.where(sizes[0] == sizes[1], 2, 1)  # equal test sets could be swapped
        return np.maximum(p_value, n_as_extreme / n_deals)


def _choose_samples(terms: list[_Term], candidates: list[Candidates]) -> None:
    """Give models on the same samples the sample for each end. It has one truth for all."""
    pairs = list(zip(terms, candidates, strict=True))
    tried = [term.tried(own, 1.0) for term, own in pairs]
    for at, (term, own) in enumerate(pairs):
        is_flat = np.ptp(tried[at], axis=(0, 1)) == 0
        if is_flat.any():  # only several samples move a formula with a step
            tried[at] = np.where(is_flat, term.tried(own, 8.0), tried[at])
    for direction in (1, -1):
        losses = [np.where(np.isnan(own), np.inf, direction * own) for own in tried]
        by_truth = np.sum([own.min(axis=1) for own in losses], axis=0)
        truth = by_truth.argmin(axis=0)[None]
        for (term, own), loss in zip(pairs, losses, strict=True):
            prediction = np.take_along_axis(loss.argmin(axis=1), truth, axis=0)
            term.samples += (own.table(truth * own.n_predictions + prediction),)


def has_rows(parts: Parts) -> bool:
    """Tell whether all that is needed of a table is split into positives and negatives."""
    return len(channels_in(parts)) == len(parts)


def _with_rows_of(observed: CountTable, table: CountTable) -> CountTable:
    """Give the positives and the negatives of each label the weight that they have in the data."""

    def factors(wanted: Cells, found: Cells) -> Cells:
        return ratio(wanted + wanted[SAME_TRUTH], found + found[SAME_TRUTH], 0.0)

    restored = replace(table, cells=table.cells * factors(observed.cells, table.cells))
    if table.sums:
        of_positive = factors(observed.positive_cells(), table.positive_cells())[..., 0]
        restored.sums = {channel: own * of_positive for channel, own in table.sums.items()}
    return restored


def _may_have_poles(objective: Objective) -> bool:
    measure, rule = objective.measure, objective.undefined
    if measure.input != "cells" or objective.operator == "samples":
        return False
    return is_smoothed(measure, rule) or (rule in ("warn", "fallback") and measure.fallback is None)


def is_total(table: CountTable, objective: Objective) -> bool:
    """Tell whether a score grows with the number of samples."""
    plain = objective._replace(undefined="exclude")
    once, twice = plain.value(table), plain.value(scaled(table, 2.0))
    # The tolerance passes a formula with a small constant in its denominator.
    return not np.allclose(once, twice, rtol=0.01, atol=1e-9, equal_nan=True)


def _is_mean_over_labels(objective: Objective) -> bool:
    """Tell whether it is one, or is a user's function of the confusion matrix and so may be."""
    is_own_function = objective.operator == "overall" and not objective.measure.fn.vectorized
    return objective.operator in ("macro", "weighted") or is_own_function


def _stretch_of_small_labels(models: list[Model], objective: Objective) -> Floats | None:
    """Return for a mean over many small labels by what factor its draws vary too little.

    The draws of a label with n samples have (n - 1) / (n + 1) of the true variance. The added
    sample makes up for that in the rarest one.
    """
    if not _is_mean_over_labels(objective):
        return None
    factors = []
    for model in models:
        support = _support(model.n_samples)
        sizes = np.sort(np.where(support > 0, support.clip(min=1), np.inf))
        if len(model.observed.labels) <= _MANY_LABELS or sizes.min() >= _SMALL_LABEL:
            continue
        variances = 1 / sizes if objective.operator == "macro" else np.nan_to_num(sizes, posinf=0)
        shown = 1 - 2 / (sizes + 1)
        shown[:, 0] = 1
        factors.append(ratio(variances.sum(axis=1), (variances * shown).sum(axis=1), 1.0))
    if not factors:
        return None
    stretch = np.sqrt(np.max(factors, axis=0))
    return np.asarray(stretch.clip(max=_MOST_STRETCH)[:, None])


def _support(cells: Cells) -> Floats:
    return np.asarray(cells[0] + cells[2])
