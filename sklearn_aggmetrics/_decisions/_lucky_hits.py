"""Counts without their lucky hits, so that limits on several labels hold on new samples.

A search meets a floor on macro precision most cheaply where a label's few highest scores happen to
be hits. So a smooth curve is fitted to each label's hits by the rank of their scores, and hits
beyond the curve count as errors. Hits are only ever taken away, so a limit that is met without
them is met on the given samples too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import sparse, special

from .._counting import CountTable, Parts
from .._counting._by_threshold import Sweep, levels, sweep
from .._input import Data
from .._input._containers import dense
from .._input._labels import positions
from .._measures import Objective
from .._typing import Array, Cells, Codes, Floats
from ._choice import Optimum
from ._class_thresholds import best_power
from ._logistic import fit_logistic
from ._threshold_input import ThresholdInput
from ._threshold_search import best_shared, judge, search

_N_BINS, _N_BENDS, _N_FITS = 64, 9, 3
_OUTER_BIN = 5  # samples: the curve is flat among so many of the highest, and lowest, scores
_RIDGE = np.array([1e-3, *[2.0] * (1 + _N_BENDS)])  # of the intercept, the slope and each bend
_MARGIN = 0.2  # in standard errors: a search also favours the curves that came out too high
_MOST_LUCK = 3.0  # in standard errors: beyond that, it is the curve that is wrong
_GENTLE_SLOPE = 1.5  # a steeper curve gets a weaker penalty, which would otherwise blunt it
# A limit is refused only if it is out of reach even with this share of the hits taken on trust.
_FORGIVEN_OF_EACH, _FORGIVEN_IN_MEAN = (0.0, 0.1, 0.4), (0.0, 0.05)
_FEW_IN_ALL = 10.5  # hits of all the labels together, which may be luck at any one threshold
_FEW_HITS = 2  # a label that makes no error keeps its hits, if it has more than these


def search_without_luck(
    data: ThresholdInput, objective: Objective, verbose: int
) -> tuple[ThresholdInput, Optimum]:
    """Return the best thresholds, after the input whose counts the limits were judged by."""
    if not (operators := _open_to_luck(data, objective)):
        return data, search(data, objective, verbose)
    careful = WithoutLuck.of(data)
    for forgiven in _FORGIVEN_OF_EACH if operators == {None} else _FORGIVEN_IN_MEAN:
        careful = replace(careful, forgiven=forgiven)
        if (optimum := search(careful, objective, verbose)).is_feasible:
            break
    # One number for all the labels can't pick out the luck of each, so its hits are trusted.
    simple = best_power(data, objective) if data.multiclass else best_shared(data, objective)
    if optimum.is_feasible:
        gain, to_beat = (judge(careful, objective, own.threshold)[0] for own in (simple, optimum))
        is_better = gain > to_beat
    else:
        hits = data.table(simple.threshold).cells[0].sum() / careful.weights[0].mean()
        is_better = hits > _FEW_IN_ALL
    if simple.is_feasible and is_better:
        return data, simple._replace(threshold=simple.threshold + np.zeros_like(optimum.threshold))
    return careful, optimum


def _open_to_luck(data: ThresholdInput, objective: Objective) -> set[str | None]:
    """Return the operators of the limits that the luck of each label could help to meet."""
    limits = objective.constraints
    if data.classes is not None or limits.confidence_level is not None:
        return set()
    if any(item.side * item.measure.sign < 0 for item in limits.items):
        return set()  # a limit that asks for errors must not be met by imagined ones
    directed = [item for item in limits.items if item.measure.sign]
    operators = {item.operator_on(data.outline, objective.operator) for item in directed}
    return operators - {"samples", "overall"} - ({"micro"} if data.multiclass else set())


@dataclass(slots=True, kw_only=True)
class WithoutLuck(ThresholdInput):
    """The same scores, whose tables and sweeps of each label count lucky hits as errors."""

    shares: Floats  # of a label's weight that is predicted, rising from 0 to 1
    hits: Floats  # shape (n_labels, n_shares): the share of that weight that is expected to be tp
    weights: Floats  # shape (2, n_labels): of one positive and one negative sample
    forgiven: float = 0.0  # the share of a label's hits that may be luck

    @classmethod
    def of(cls, data: ThresholdInput) -> Self:
        units, totals = data.units(), data.outline.cells.sum(axis=0)
        outer = min(_OUTER_BIN * units.min() / totals.max(), 0.1)
        edges = special.ndtri(outer) * np.linspace(1, -1, _N_BINS - 1)
        shares = np.concatenate([[0], special.ndtr(edges), [1]])
        curves, start = [], 0
        for counted in data.label_sweeps() if data.multiclass is None else _class_sweeps(data):
            stop = start + len(counted.labels)
            curves.append(_expected_hits(counted, shares, units[:, start:stop]))
            start = stop
        given = {field.name: getattr(data, field.name) for field in fields(data)}
        return cls(**given, shares=shares, hits=np.vstack(curves), weights=units)

    def label_sweeps(self, verbose: int = 0) -> Iterator[Sweep]:
        start = 0
        for counted in ThresholdInput.label_sweeps(self, verbose):
            labels = counted.labels.spread(start + np.arange(len(counted.labels)))
            start += len(counted.labels)
            yield counted._replace(cells=self._discounted(counted.cells, labels))

    def counted(self, data: Data, parts: Parts = ()) -> CountTable:
        return self.for_limits(ThresholdInput.counted(self, data, parts))

    def for_limits(self, table: CountTable) -> CountTable:
        labels: Codes = np.arange(len(table.labels))
        if self.multiclass is not None:  # a table may lack a class that it never predicts
            labels = positions(self.multiclass.schema.labels, table.labels)
        return replace(table, cells=self._discounted(table.cells, labels))

    def _discounted(self, cells: Array, labels: Codes) -> Cells:
        """Swap lucky hits for errors, so that the positives and the predictions stay as many."""
        tp, fp, fn, tn = cells.astype(np.float64)
        total, (positive, negative) = tp + fp + fn + tn, self.weights[:, labels]
        share = (tp + fp) / np.where(total > 0, total, 1)
        at = self.shares.searchsorted(share).clip(1, _N_BINS)
        part = (share - self.shares[at - 1]) / (self.shares[at] - self.shares[at - 1])
        expected = total * ((1 - part) * self.hits[labels, at - 1] + part * self.hits[labels, at])
        # With about this chance, a label is never predicted among as many new samples.
        never = 0.5 ** (tp / positive + fp / negative)
        units = ((tp, positive), (fp, negative), (fn, positive), (tn, negative))
        error = sum(1 / (unit * (cell + unit)) for cell, unit in units) ** -0.5
        is_flawless = (fp + fn == 0) & ((tp / positive).round(6) > _FEW_HITS)
        most = np.where(is_flawless, 0.0, np.minimum(_MOST_LUCK * error, tn))
        # The search for class thresholds is too coarse to need the margin.
        margin = 0.0 if self.multiclass else _MARGIN
        expected = ((1 - never) * expected - margin * error).clip(min=0)
        luck = (np.minimum(tp - expected, most) - self.forgiven * tp).clip(min=0)
        return np.array([tp - luck, fp + luck, fn + luck, tn - luck])


def _class_sweeps(data: ThresholdInput) -> Iterator[Sweep]:
    """Sweep each class against the rest. One that has no column scores 0."""
    assert data.multiclass is not None
    schema, true, probabilities, columns, _ = data.multiclass
    if sparse.issparse(probabilities):
        probabilities = probabilities.tocsc()
    for label in range(len(schema.labels)):
        scores = dense(probabilities[:, np.flatnonzero(columns == label)]).sum(axis=1)
        yield sweep(levels(true == label, scores, data.scores.samples.weights), None)


def _expected_hits(counted: Sweep, shares: Floats, units: Floats) -> Floats:
    """Return each label's hits by its curve, if these shares of its weight are predicted."""
    firsts, lasts = counted.labels.firsts, counted.labels.lasts
    found, totals = np.zeros((len(firsts), len(shares))), counted.cells[:, firsts].sum(axis=0)
    for label in np.flatnonzero(totals):
        tp, fp, fn, _ = counted.cells[:, firsts[label] : lasts[label] + 1][:, ::-1] / totals[label]
        predicted, hits = np.hstack([[[0], [0]], [tp + fp, tp], [[1], tp[:1] + fn[:1]]])
        found[label] = np.interp(shares, predicted, hits)
    widths, in_bins = np.diff(shares), np.diff(found)
    bins = np.array([in_bins, widths - in_bins]).clip(min=0)
    positives, negatives = bins * (totals / units)[..., None]
    # The log-odds are a line in the normal quantile of the rank, which bends where it must.
    ranks = special.ndtri(shares[:-1] + widths / 2)
    bends = np.linspace(ranks[0], ranks[-1], _N_BENDS + 2)[1:-1, None]
    terms = np.vstack([np.ones(_N_BINS), ranks, np.abs(ranks - bends) / 2])
    scales = np.ones((len(found), len(terms)))
    for _ in range(_N_FITS):  # each fit tells the next how steep the curve is
        scaled = scales[..., None] * terms
        coefficients = scales * fit_logistic(scaled, positives, negatives, _RIDGE)
        scales[:, 1:] = np.abs(coefficients[:, 1:2] / _GENTLE_SLOPE).clip(min=1)
    logits = coefficients @ terms
    # The fit counts samples, and the result is a share of their weight.
    chances = special.expit(logits + np.log(units[0] / units[1])[:, None])
    return np.pad((chances * widths).cumsum(axis=1), ((0, 0), (1, 0)))
