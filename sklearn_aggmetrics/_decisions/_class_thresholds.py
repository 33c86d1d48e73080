"""The search for a threshold for each of three or more classes. It is not exact.

The prediction is the class with the largest probability / threshold. Thresholds that are tuned
freely fit the noise of rare classes, so the search starts from the family ``prior ** power``, and
frees each class's threshold only if cross-validation shows that this does better.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from .._counting import Confusion, CountTable
from .._counting._by_key import count_pairs, table_of_pairs
from .._diagnostics._constant_models import best_constant
from .._input._class_scores import highest_ratio
from .._input._containers import dense
from .._measures import Objective
from .._progress import progress
from .._typing import Array, Bools, Codes, Floats, Matrix
from ._choice import ROUNDING, Optimum
from ._threshold_input import ThresholdInput

# Both lists begin with no change, and grow from there: of tied candidates the first is taken.
_POWERS = np.array(sorted([*range(-20, 0, 2), *range(21), *range(22, 41, 2)], key=abs)) / 20
_LOG_STEPS = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.4, 2, 3, 4.5, 7, 10])
_FACTORS = np.exp(np.concatenate([-_LOG_STEPS[::-1], [0], _LOG_STEPS]))
_BY_SIZE = np.abs(np.log(_FACTORS)).round(9).argsort(kind="stable")

MOST_FREE_CLASSES = 200  # freeing the thresholds takes time that grows with the square of this
_LEAST_SAMPLES = 10  # per class, on average; with fewer, cross-validation can't show a gain
_N_FOLDS, _N_GROUPS = 4, 20  # the groups of samples give the standard error of the held-out gain
_STANDARD_ERRORS = 2.0
_PASSES, _PASSES_TO_FEASIBLE = 2, 10
_MANY_CLASSES = 20  # with more, each fold makes a single pass, which halves the time
_PREDICTIONS_AT_ONCE = 2**20
_REWEIGHTED = 0.5  # a change in the logarithm of a class's share that chance rarely makes
_TINY = 1e-30


def class_thresholds(data: ThresholdInput, objective: Objective, verbose: int) -> Optimum:
    """Find thresholds that add up to 1."""
    problem = _Problem.of(data, objective)
    family = np.vstack([_family(data, _POWERS), _by_cost(problem)])
    thresholds, missed = problem.best_of(family)
    if len(thresholds) <= MOST_FREE_CLASSES:
        problem = replace(problem, probabilities=dense(problem.probabilities))
        has_enough = problem.counts.sum() >= _LEAST_SAMPLES * len(thresholds)
        if missed or (has_enough and _freeing_pays(problem, family, verbose)):
            thresholds, missed = problem.best_of(np.array([thresholds, problem.freed(thresholds)]))
    if (constant := problem.constant_as_good_as(thresholds)) is not None:
        thresholds, missed = problem.best_of(np.array([thresholds, constant]))
    assert data.multiclass is not None
    is_constant = np.array([constant is not None, False])
    return Optimum(thresholds[data.multiclass.order], is_constant, not missed, is_exact=False)


def best_power(data: ThresholdInput, objective: Objective) -> Optimum:
    """Find the best thresholds ``prior ** power`` that hold back no rare class."""
    assert data.multiclass is not None
    thresholds, missed = _Problem.of(data, objective).best_of(_family(data, _POWERS[_POWERS >= 0]))
    return Optimum(thresholds[data.multiclass.order], np.zeros(2, dtype=bool), not missed, False)


def _family(data: ThresholdInput, powers: Floats) -> Floats:
    """Return the thresholds ``prior ** power``, with a row for each power."""
    assert data.multiclass is not None
    schema, true, _, columns, _ = data.multiclass
    samples = data.scores.samples

    def log_prior(weights: Floats | None) -> Floats:
        totals = np.bincount(true, weights, len(schema.classes))
        # Rounding keeps the last digits of a weighted sum from deciding between tied classes.
        return np.log(np.where(totals > 0, totals / totals.sum(), np.nan))[columns].round(10)

    prior = log_prior(samples.weights)
    logs = powers[:, None] * prior
    if samples.prevalence is not None:
        # The probabilities suit the classes' shares in the data, so Bayes' rule corrects them.
        shift = log_prior(samples.with_weights(samples.prevalence.given_weights).weights) - prior
        logs = np.vstack([logs, logs + shift])
    elif samples.weights_of_one_copy is not None:
        # Weights that balance the classes leave no prior, but the probabilities still have one.
        counts = 1 if samples.repeats is None else samples.repeats
        unweighted = log_prior(np.where(samples.weights_of_one_copy > 0, counts, 0.0))
        if np.fmax.reduce(np.abs(unweighted - prior), initial=0) > _REWEIGHTED:
            logs = np.vstack([logs, powers[1:, None] * unweighted])
    # Nothing speaks for favouring a class that has no sample.
    highest = np.nan_to_num(np.fmax.reduce(logs, axis=1, keepdims=True))
    return _normalised(np.exp(np.where(np.isnan(logs), highest, logs)))


def _by_cost(problem: "_Problem") -> Floats:
    """Return powers of the cost of missing each class; none unless the measure is a cost.

    If that cost does not depend on what is predicted, the power -1 is the Bayes decision.
    """
    costs = problem.objective.measure._costs
    classes, columns = problem.like.classes, problem.columns
    if costs is None or len(columns) > MOST_FREE_CLASSES:
        return np.empty((0, len(columns)))
    true, predicted = (side.ravel() for side in np.meshgrid(columns, columns, indexing="ij"))
    try:
        each = costs.for_schema(problem.like.schema).of_pairs(classes, true, predicted)
    except ValueError:  # a class that has a column of scores need not have a row of costs
        return np.empty((0, len(columns)))
    each = each.reshape(len(columns), -1)
    missed = each.mean(axis=1) - each.diagonal()
    if missed.max() <= 0:
        return np.empty((0, len(columns)))
    return _normalised((missed / missed.max()).clip(min=1e-6) ** -_POWERS[1:, None])


@dataclass(slots=True)
class _Problem:
    """The samples that count, and what their predictions are judged by."""

    true: Codes
    probabilities: Matrix
    weights: Floats
    counts: Codes  # how many identical samples each one stands for
    columns: Codes  # each column's position among the classes of ``like``
    ranks: Codes  # of those classes by size: an order that no name and no container changes
    like: CountTable
    optional: Bools  # the labels that are scored only if they are predicted
    objective: Objective
    for_limits: Callable[[CountTable], CountTable]

    @classmethod
    def of(cls, data: ThresholdInput, objective: Objective) -> Self:
        assert data.multiclass is not None
        schema, true, probabilities, columns, _ = data.multiclass
        samples, schema = data.scores.samples, replace(schema, order=data.outline.schema.order)
        optional = np.bincount(true, minlength=len(schema.classes))[: len(schema.labels)] == 0
        weights = np.ones(len(true)) if samples.weights is None else samples.weights
        keys = np.zeros((2, len(schema.classes)))  # equal sizes go by the mean probability
        keys[0, columns] = probabilities.T @ weights
        keys[1] = np.bincount(true, weights, len(schema.classes))
        problem = cls(
            true,
            probabilities,
            weights,
            np.ones(len(true), dtype=np.intp) if samples.repeats is None else samples.repeats,
            columns,
            np.lexsort((-keys / weights.sum()).round(10)).argsort(),
            replace(data.outline, schema=schema),
            optional & (not data.has_labels),
            objective,
            data.for_limits,
        )
        return problem if problem.weights.all() else problem.take(np.flatnonzero(problem.weights))

    def take(self, at: Codes) -> Self:
        parts = ("true", "probabilities", "weights", "counts")
        return replace(self, **{name: getattr(self, name)[at] for name in parts})

    @property
    def n_classes(self) -> int:
        return len(self.like.labels) + len(self.like.others)

    def judge(self, entries: Confusion) -> tuple[Floats, Floats]:
        """Return the gain and the shortfall from the constraints, for each entry of a batch."""
        table = table_of_pairs(entries, self.like, self.objective.parts)
        if self.optional.any():
            table.cells[3][self.optional & (table.cells[1] == 0)] = 0
        gains = self.objective.sign * self.objective.value(table)
        missed = self.objective.shortfall(self.for_limits(table))
        return np.where(np.isnan(gains), -np.inf, gains), missed

    def count(self, chosen: Codes, batch: Array, size: int) -> Confusion:
        """Count the chosen columns of the samples into the entries of a batch."""
        shape = size, self.n_classes
        return count_pairs(self.true, self.columns[chosen], self.weights, batch, shape)

    def predictions(self, candidates: Floats) -> Codes:
        """Return the chosen columns, with a row for each candidate."""
        return np.array([highest_ratio(self.probabilities, row) for row in candidates])

    def best_of(self, candidates: Floats) -> tuple[Floats, float]:
        """Return the best row of thresholds, and its shortfall."""
        step, judged = max(1, _PREDICTIONS_AT_ONCE // len(self.true)), []
        for start in range(0, len(candidates), step):
            chosen = self.predictions(candidates[start : start + step])
            batch = np.arange(len(chosen))[:, None]
            judged.append(self.judge(self.count(chosen, batch, len(chosen))))
        gains, missed = np.concatenate(judged, axis=1)
        at = _first_best(gains, missed)
        return candidates[at], float(missed[at])

    def constant_as_good_as(self, thresholds: Floats) -> Floats | None:
        """Return thresholds that favour one class without limit, if always predicting it does as
        well as these and meets the constraints."""
        measure, operator, undefined, _, _ = self.objective
        batch = np.zeros((1, 1), dtype=np.intp)
        entries = self.count(self.predictions(thresholds[None]), batch, 1)
        table = table_of_pairs(entries, self.like, (*self.objective.parts, "confusion"))
        best = best_constant(table, Objective(measure, operator, undefined))
        if best is None or not best.chosen.any() or best.chosen.argmax() not in self.columns:
            return None
        is_chosen = self.columns == best.chosen.argmax()
        always = self.count(np.full((1, len(self.true)), is_chosen.argmax()), batch, 1)
        (gain,), (missed,) = self.judge(always)
        if (
            missed
            or not np.isfinite(gain)
            or gain < self.judge(entries)[0][0] - ROUNDING * abs(gain)
        ):
            return None
        return _normalised(np.where(is_chosen, _TINY, 1.0))

    def freed(self, thresholds: Floats, passes: int = _PASSES) -> Floats:
        """Move one class's threshold at a time, for as long as that helps."""
        thresholds = thresholds.copy()
        ranks = _TopTwo(self.probabilities, thresholds)
        for n_passes in range(1, _PASSES_TO_FEASIBLE + 1):
            before = thresholds.copy()
            for column in self.ranks[self.columns].argsort():
                gains, missed = self.judge(self._at_each_factor(column, ranks))
                at = _BY_SIZE[_first_best(gains[_BY_SIZE], missed[_BY_SIZE])]
                if at != _BY_SIZE[0]:
                    ranks.move(column, _FACTORS[at])
            if (thresholds == before).all() or (n_passes >= passes and not missed[at]):
                break
        return _normalised(thresholds)

    def _at_each_factor(self, column: int, ranks: "_TopTwo") -> Confusion:
        """Count the predictions with one threshold multiplied by each of the factors."""
        rival, margin = ranks.against(column)
        # A sample goes to the column at the factors below its margin, and then to its rival.
        n_won, size = _FACTORS.searchsorted(margin), len(_FACTORS) + 1
        lost = self.count(rival, n_won, size)
        m = self.n_classes
        won = np.bincount(n_won * m + self.true, self.weights, size * m).reshape(size, m)
        won, weights = won[:0:-1].cumsum(axis=0)[::-1], lost.weights[:-1].cumsum(axis=0)
        kept = lost.predicted != self.columns[column]  # those entries are empty
        return Confusion(
            np.append(lost.true[kept], np.arange(m)),
            np.append(lost.predicted[kept], np.full(m, self.columns[column])),
            np.hstack([weights[:, kept], won]),
        )


class _TopTwo:
    """The two columns with the largest probability / threshold, kept up as thresholds move."""

    def __init__(self, probabilities: Array, thresholds: Floats) -> None:
        self.probabilities, self.thresholds = probabilities, thresholds
        self.by_column = np.ascontiguousarray(probabilities.T)
        self.columns = np.empty((2, len(probabilities)), dtype=np.intp)
        self.ratios = np.empty((2, len(probabilities)))
        self._rank(slice(None))

    def against(self, column: int) -> tuple[Codes, Floats]:
        """Return each sample's best other column, and this column's ratio divided by that one's."""
        is_first = self.columns[0] == column
        rival, ratio = (
            np.where(is_first, both[1], both[0]) for both in (self.columns, self.ratios)
        )
        own = self.by_column[column] / self.thresholds[column]
        with np.errstate(all="ignore"):
            margin = own / ratio
        margin[own == 0] = 0
        return rival, margin

    def move(self, column: int, factor: float) -> None:
        self.thresholds[column] *= factor
        enters = self.by_column[column] / self.thresholds[column] > self.ratios[1]
        self._rank(np.flatnonzero(enters | (self.columns == column).any(axis=0)))

    def _rank(self, samples: Codes | slice) -> None:
        ratios = self.probabilities[samples] / self.thresholds
        each = np.arange(len(ratios))
        for place in (0, 1):
            best = ratios.argmax(axis=1)
            self.columns[place, samples], self.ratios[place, samples] = best, ratios[each, best]
            ratios[each, best] = -np.inf


def _freeing_pays(problem: _Problem, family: Floats, verbose: int) -> bool:
    """Tell whether free thresholds beat the family on held-out samples, by more than chance."""
    problem, groups = _in_groups(problem)
    in_family = problem.predictions(family)
    held_out = np.empty((2, len(groups)), dtype=np.intp)
    for fold in progress(range(_N_FOLDS), _N_FOLDS, "folds of the class thresholds", verbose):
        is_test = groups % _N_FOLDS == fold
        train, test = (problem.take(np.flatnonzero(kept)) for kept in (~is_test, is_test))
        batch = np.arange(len(family))[:, None]
        at = _first_best(*train.judge(train.count(in_family[:, ~is_test], batch, len(family))))
        freed = train.freed(family[at], 1 if len(problem.columns) > _MANY_CLASSES else _PASSES)
        held_out[:, is_test] = test.predictions(np.array([family[at], freed]))
    gains = []
    for chosen in held_out:
        entries = problem.count(chosen, groups, _N_GROUPS)
        # The first entry of the batch has all the groups, and each of the others lacks one.
        kept = 1 - np.eye(_N_GROUPS + 1, _N_GROUPS, k=-1)
        gains.append(problem.judge(entries._replace(weights=kept @ entries.weights))[0])
    with np.errstate(invalid="ignore"):
        gain, *without_one = gains[1] - gains[0]
        error = np.std(without_one) * np.sqrt(_N_GROUPS - 1)  # the jackknife
    size = max(abs(gains[0][0]), abs(gains[1][0]))
    return bool(gain == np.inf or gain > _STANDARD_ERRORS * error + ROUNDING * size)


def _in_groups(problem: _Problem) -> tuple[_Problem, Codes]:
    """Deal the samples of each class into groups, whatever the order that they came in.

    A sample that stands for several is split among the groups as those would be.
    """
    multipliers = np.random.default_rng(0).random(len(problem.columns))
    key = np.zeros(len(problem.true))
    for at, multiplier in zip(problem.ranks[problem.columns].argsort(), multipliers, strict=True):
        key += problem.probabilities[:, at].astype(np.float64) * multiplier
    each = problem.weights / problem.counts
    order = np.lexsort((each, pd.util.hash_array(key), problem.ranks[problem.true]))
    counts = problem.counts[order]
    n_pieces = np.minimum(counts, _N_GROUPS)
    piece = np.arange(n_pieces.sum()) - (n_pieces.cumsum() - n_pieces).repeat(n_pieces)
    groups = ((counts.cumsum() - counts).repeat(n_pieces) + piece) % _N_GROUPS
    sizes = -((piece - counts.repeat(n_pieces)) // _N_GROUPS)
    at = order.repeat(n_pieces)
    return replace(problem.take(at), weights=each[at] * sizes, counts=sizes), groups


def _first_best(gains: Floats, missed: Floats) -> int:
    """Of the candidates nearest to the constraints, return the first with the greatest gain."""
    nearest = np.flatnonzero(missed <= missed.min() * (1 + ROUNDING))
    best = gains[nearest].max()
    return int(nearest[np.argmax(gains[nearest] >= best - ROUNDING * abs(best))])


def _normalised(thresholds: Floats) -> Floats:
    return np.asarray(thresholds / thresholds.sum(axis=-1, keepdims=True))
