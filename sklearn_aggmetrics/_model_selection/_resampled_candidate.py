"""One candidate on a batch of resamples: how good it looks, and how it does on other samples.

A batch is an array (n_resamples, n_groups) that says how often each group is drawn.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._counting import CountTable
from .._counting._by_group import GroupCounts, scaled
from .._counting._by_threshold import Ragged, Sweep, two_class_table
from .._decisions._choice import fewest_errors, is_best
from .._decisions._labels_per_sample import LabelsPerSample, best_labels_per_sample
from .._decisions._threshold_curve import values_at
from .._decisions._threshold_input import ThresholdInput
from .._decisions._threshold_search import search
from .._measures import Objective
from .._measures._constraints import Constraints
from .._typing import Array, Cells, Floats
from ._out_of_fold import OutOfFold

_BATCH_ENTRIES = 2**18  # of the largest array of a batch of resamples


def _batches(n_resamples: int, width: int) -> Iterator[slice]:
    step = max(1, _BATCH_ENTRIES // width)
    return (slice(start, start + step) for start in range(0, n_resamples, step))


class FixedCandidate:
    """A candidate whose predictions are the same in every resample."""

    def __init__(self, out_of_fold: OutOfFold, candidate: int, objective: Objective) -> None:
        matrix = out_of_fold.judge(candidate, objective).matrix
        assert matrix is not None
        if out_of_fold.tuned is not None:  # the rule would meet the limits in any resample
            objective = objective._replace(constraints=Constraints())
        self.objective = objective
        self.counts = GroupCounts(matrix._data, matrix._table(objective.parts), out_of_fold.members)

    def choose(self, copies: Array) -> tuple[Floats, Floats]:
        """Return the gain in each resample, and its thresholds, of which there are none."""
        gains = np.concatenate([self.objective.gains(table) for table in self.tables(copies)])
        return gains, np.empty((len(copies), 0))

    def tables(self, copies: Array, thresholds: Floats | None = None) -> Iterator[CountTable]:
        """Yield the counts of the resamples, a batch at a time."""
        parts = self.objective.parts
        for at in _batches(len(copies), max(copies.shape[1], self.counts.width(parts))):
            yield self.counts.table(copies[at].astype(np.float64), parts)


class TunedCandidate:
    """A candidate whose thresholds are chosen again in each resample."""

    def __init__(self, out_of_fold: OutOfFold, candidate: int, objective: Objective) -> None:
        self.out_of_fold, self.candidate = out_of_fold, candidate
        self.weights = out_of_fold.counted_weights
        self.data = out_of_fold.threshold_input(candidate)
        self.objective = objective._replace(weights=self.data.outline.weights)

    def choose(self, copies: Array) -> tuple[Floats, Floats]:
        """Return the gain in each resample at its best thresholds, and those thresholds."""
        objective, target = self.objective, self.out_of_fold.target
        if target.positive is not None and not objective.columns:
            gains, thresholds, _ = self._sweep(0, self.out_of_fold.scores(self.candidate), copies)
            return gains, thresholds[:, None]
        is_separable = objective.operator in ("macro", "weighted") and not objective.constraints
        if target.is_multilabel and is_separable:
            scores = self.out_of_fold.scores(self.candidate)
            each = [self._sweep(label, scores, copies) for label in range(scores.shape[1])]
            _, thresholds, cells = (np.stack(part, axis=-1) for part in zip(*each, strict=True))
            return self.objective.sign * self.objective.on(cells, objective.operator), thresholds
        gains = np.full(len(copies), np.nan)
        thresholds = np.full((len(copies), self.data.n_columns), np.nan)
        for at, drawn in enumerate(copies):
            data = self._resampled(drawn)
            if (optimum := search(data, objective)).is_feasible:
                found = np.broadcast_to(optimum.threshold, data.n_columns)
                value = objective.value(data.table(optimum.threshold, objective.parts))
                gains[at], thresholds[at] = self.objective.sign * value, found
        return gains, thresholds

    def tables(self, copies: Array, thresholds: Floats) -> Iterator[CountTable]:
        """Yield the counts of each resample at its own thresholds, as a batch of one."""
        for drawn, own in zip(copies, thresholds, strict=True):
            data = self._resampled(drawn)
            yield scaled(
                data.table(own if len(own) > 1 else own[0], self.objective.parts), np.ones(1)
            )

    def _resampled(self, drawn: Array) -> ThresholdInput:
        copies = drawn[self.out_of_fold.groups].astype(np.intp)
        return self.data.resampled(copies, self.weights)

    def _sweep(self, column: int, scores: Floats, copies: Array) -> tuple[Floats, Floats, Cells]:
        """Find one column's best threshold in all the resamples, from one sort of its scores.

        Return the gain, the threshold and the cells of each. Ties are broken, and thresholds
        placed, as ``best_threshold`` does for the samples that are drawn.
        """
        out_of_fold = self.out_of_fold
        truth = out_of_fold.truth
        is_positive = truth[:, column] if truth.ndim == 2 else truth == out_of_fold.positive
        levels, level_of = np.unique(scores[:, column], return_inverse=True)
        places = level_of + len(levels) * ~is_positive, out_of_fold.groups
        by_level = sparse.csr_array(
            (self.weights, places), shape=(2 * len(levels), copies.shape[1])
        )
        bounds = np.append(levels, np.nan)
        found = []
        for batch in _batches(len(copies), max(copies.shape[1], 4 * len(bounds))):
            drawn = (by_level @ copies[batch].T.astype(np.float64)).T.reshape(-1, 2, len(levels))
            cells = np.zeros((4, len(drawn), len(bounds)))
            cells[:2, :, :-1] = drawn[..., ::-1].cumsum(axis=-1)[..., ::-1].swapaxes(0, 1)
            cells[2:, :, 1:] = drawn.cumsum(axis=-1).swapaxes(0, 1)
            # Each resample is one piece of a sweep, with a threshold below each score that is
            # drawn and one above them all. That last bound is NaN, as the next piece's first is.
            is_drawn = np.pad(drawn.any(axis=1), ((0, 0), (0, 1)), constant_values=True)
            above = np.broadcast_to(bounds, is_drawn.shape)[is_drawn]
            flat = cells.reshape(4, -1).compress(is_drawn.ravel(), axis=1)
            counted = Sweep(np.roll(above, 1), above, flat, Ragged(is_drawn.sum(axis=1)))
            if np.isinf(levels).any():  # no threshold moves an infinite score
                counted = counted.take((counted.above != -np.inf) & (counted.below != np.inf))
            gains, pieces = self._gains(counted.cells), counted.labels
            best = fewest_errors(counted.cells, is_best(gains, pieces), pieces)
            found.append((gains[best], counted.thresholds(best), counted.cells[:, best]))
        gains, thresholds, own = (np.concatenate(p, axis=-1) for p in zip(*found, strict=True))
        return gains, thresholds, own

    def _gains(self, cells: Cells) -> Floats:
        """Return the gain at each of the (4, n) cells of one column."""
        data, objective = self.data, self.objective
        if data.classes is None or (objective.operator == "binary" and not objective.constraints):
            return self.objective.sign * values_at(self.objective, cells)
        return objective.gains(two_class_table(cells, data.classes, data.outline, False))


class RankingCandidate(TunedCandidate):
    """A candidate with ``labels_per_sample``. Its slopes and offsets stand for the thresholds."""

    def choose(self, copies: Array) -> tuple[Floats, Floats]:
        gains, found = [], []
        for drawn in copies:
            data = self._resampled(drawn)
            decision = self._tuned_on(data)
            gains.append(self.objective.sign * self.objective.value(self._table(data, decision)))
            found.append(np.append(decision.slopes, decision.offsets))
        return np.array(gains), np.array(found)

    def tables(self, copies: Array, thresholds: Floats) -> Iterator[CountTable]:
        whole = self._tuned_on(self.data)
        for drawn, own in zip(copies, thresholds, strict=True):
            slopes, offsets = own.reshape(2, -1)
            decision = replace(whole, slopes=slopes, offsets=offsets)
            yield scaled(self._table(self._resampled(drawn), decision), np.ones(1))

    def _tuned_on(self, data: ThresholdInput) -> LabelsPerSample:
        assert self.out_of_fold.labels_per_sample is not None
        return best_labels_per_sample(data, self.objective, self.out_of_fold.labels_per_sample)

    def _table(self, data: ThresholdInput, decision: LabelsPerSample) -> CountTable:
        predicted = data.scores.predicting(decision.choose(data.scores))
        return data.counted(predicted, self.objective.parts)
