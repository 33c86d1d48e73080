"""``labels_per_sample``: the k labels of each sample that add the most to a measure.

Near given counts a measure is linear in them. Predicting a label of probability p then adds
``slope * p + offset``, so the best k labels are those with the greatest such gain. The counts
depend on that choice in turn, and the two are updated by turns with shrinking steps.
"""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from scipy import sparse, special

from .._counting import CountTable
from .._input import ScoreData
from .._input._containers import dense, stored_values
from .._input._label_scores import LabelScores
from .._input._top_k import _highest, _highest_of_block
from .._measures import Objective
from .._progress import progress
from .._typing import Array, Bools, Cells, Floats, Matrix
from ..exceptions import brief
from ._rule import Decision, DecisionRule, are_probabilities
from ._threshold_curve import slopes_at
from ._threshold_input import ThresholdInput

_STEPS = 20


@dataclass(frozen=True)
class LabelsPerSample(Decision, kind="labels per sample"):
    """The k labels with the greatest ``slope * probability + offset``."""

    k: int
    slopes: Floats
    offsets: Floats
    takes_logits: bool

    def choose(self, scores: ScoreData) -> Matrix:
        truth, values, observed = scores.indicators()
        # A masked label competes, as it will on new samples, unless it has no score.
        has_gaps = observed is not None and np.isnan(_stored(values)).any()
        gains, ranked = self._gains(values), observed if has_gaps else None
        if sparse.issparse(truth) or scores.is_sparse:
            return _highest(gains, ranked, self.k, "y_score")
        return _highest_of_block(gains, dense(ranked) if has_gaps else None, self.k, "y_score")

    def margins(self, scores: ScoreData) -> Floats:
        gains, is_chosen = dense(self._gains(scores.indicators()[1])), dense(self.choose(scores))
        last_in = np.where(is_chosen, gains, np.inf).min(axis=1, keepdims=True)
        return np.where(is_chosen, gains - last_in + np.finfo(np.float64).tiny, gains - last_in)

    def describe(self, rule: DecisionRule) -> str:
        return (
            f"predict for each sample the {self.k} of {len(self.slopes)} labels that are expected "
            "to add the most to the measure"
        )

    def _gains(self, values: Matrix) -> Matrix:
        stored = _stored(values)
        probabilities = special.expit(stored) if self.takes_logits else stored.clip(min=0)
        if isinstance(values, np.ndarray):
            return self.slopes * probabilities + self.offsets
        gains = self.slopes[values.indices] * probabilities + self.offsets[values.indices]
        # Every stored score must rank above those that are not stored, which count as 0.
        lowest = (np.minimum(self.slopes, 0) + self.offsets).min()
        gains = np.where(values.data == 0, 0, gains - lowest + 1)
        return sparse.csr_array((gains, values.indices, values.indptr), shape=values.shape)


def check_labels_per_sample(k: object, outline: CountTable, objective: Objective) -> None:
    """Refuse a number of labels that does not fit the data or the objective."""
    if not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1:
        raise ValueError(f"labels_per_sample must be a whole number of 1 or more, not {brief(k)}.")
    if outline.task != "multilabel":
        raise ValueError(
            "labels_per_sample needs multilabel data, but each sample has one class. Leave it "
            "out, or pass the truth as a 0/1 matrix (sklearn.preprocessing.label_binarize), with "
            "task='multilabel' in tune_rule."
        )
    if int(k) > len(outline.labels):
        raise ValueError(
            f"labels_per_sample={k}, but there are only {len(outline.labels)} labels. Pass a "
            "smaller number."
        )
    if objective.constraints:
        raise ValueError(
            "labels_per_sample takes no further limits. Leave out at_least and at_most, or limit "
            "the mean number of labels with at_most={'selection_rate_micro': k / n_labels} instead."
        )


def best_labels_per_sample(
    data: ThresholdInput, objective: Objective, k: int, verbose: int = 0
) -> LabelsPerSample:
    """Find the best ranking of the labels. It is no worse here than that by the plain scores."""
    check_labels_per_sample(k, data.outline, objective)
    scores, objective = data.scores, objective._replace(weights=data.outline.weights)
    assert isinstance(scores, LabelScores)
    if scores.is_top_k:
        raise ValueError("labels_per_sample takes the place of top_k. Leave out top_k.")
    takes_logits = not are_probabilities(scores.scores)
    decision = LabelsPerSample(
        int(k), np.ones(data.n_columns), np.zeros(data.n_columns), takes_logits
    )
    if objective.operator not in ("macro", "weighted"):
        return decision  # the labels are alike to such a measure, so the likeliest are best
    tried, gains, cells = [], [], np.zeros(data.outline.cells.shape)
    for step in progress(range(_STEPS), _STEPS, "rankings of the labels", verbose):
        chosen = decision.choose(scores)
        table = data.counted(scores.predicting(chosen))
        tried.append(decision)
        gains.append(objective.sign * objective.value(table))
        found = table.cells
        if scores.observed is None and not (takes_logits or sparse.issparse(chosen)):
            # A rare label's own counts are noisy, and its probabilities may be biased.
            found = (found + _expected_cells(scores, chosen, found)) / 2
        cells += (found - cells) * 2 / (step + 2)
        decision = _by_slopes(decision, objective, cells)
    return tried[int(np.nan_to_num(gains, nan=-np.inf).argmax())]


def _expected_cells(scores: LabelScores, chosen: Bools, counted: Cells) -> Cells:
    """Return the cells that the probabilities lead one to expect."""
    weights = np.ones(len(chosen)) if scores.samples.weights is None else scores.samples.weights
    probabilities = scores.scores.clip(min=0)  # minus infinity rules a label out
    tp, positives = weights @ (probabilities * chosen), weights @ probabilities
    predicted, rest = counted[:2].sum(axis=0), counted[2:].sum(axis=0)
    return np.array([tp, predicted - tp, positives - tp, rest - positives + tp]).clip(min=0)


def _by_slopes(decision: LabelsPerSample, objective: Objective, cells: Cells) -> LabelsPerSample:
    weights = cells[0] + cells[2] if objective.operator == "weighted" else 1.0
    tp, fp, fn, tn = objective.sign * weights * slopes_at(objective, cells)
    if_true, if_false = tp - fn, fp - tn
    size = np.abs([if_true, if_false]).max() or 1.0
    # Rounding keeps the order of the samples, and so of a sum's terms, out of the rule.
    slopes, offsets = (np.array([if_true - if_false, if_false]) / size).astype(np.float32)
    return replace(decision, slopes=slopes.astype(np.float64), offsets=offsets.astype(np.float64))


def _stored(values: Matrix) -> Array:
    return np.asarray(stored_values(values))
