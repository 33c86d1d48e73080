"""``OutOfFold``: each candidate's predictions or scores for samples that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._checks._values import Findings, checked_value
from .._counting import CountTable, count, note_reading
from .._decisions._rule import Decision, DecisionRule, Thresholds, are_probabilities
from .._decisions._threshold_input import ThresholdInput
from .._decisions._tune_rule import Tuned, tune
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Options, Samples, read_data
from .._input._class_scores import ClassScores
from .._input._containers import Argument
from .._input._frames import Coded
from .._input._labels import as_labels
from .._input._model_scores import positive_position
from .._input._prevalence import class_shares
from .._input._sample_data import values_of_channel
from .._input._samples import read_samples
from .._measures import Objective
from .._measures._averaging import AVERAGES
from .._typing import Array, Bools, Codes, Floats, Label, Labels, Sparse
from .._uncertainty._population import read_groups
from ._fitting import Fold, Target, Training

# For a label that is not tuned. OneVsRestClassifier gives a decision of exactly 0 to a label that
# it never saw, and that must not be positive.
DEFAULT_THRESHOLDS = {"predict_proba": 0.5, "decision_function": float(np.finfo(float).tiny)}


class Judged(NamedTuple):
    """One candidate on all of its out-of-fold predictions."""

    value: float  # not negated; the worst infinity if the constraints are not met
    is_feasible: bool
    tuned: Tuned | None  # None unless its scores were kept
    matrix: IndicatorMatrix | None  # None if no rule meets the constraints
    findings: Findings


@dataclass
class OutOfFold:
    """The test sets, laid end to end. A sample has an entry for each test set that it is in.

    The fields are plain values, and a fitted search stores them: see ``_pickles.py``.
    """

    classes: Array  # or the numbers of the columns of multilabel data
    columns: Labels | None  # the names of the columns of multilabel data, if it has any
    order: Labels | None  # that of an ordered categorical y
    pos_label: Label  # as the user gave it
    truth: Array  # positions among the classes, or a boolean matrix
    weights: Floats | None = None
    # The weight of the samples of ``fit``, over that of the entries. It multiplies every weight, so
    # that a total, such as a profit, does not depend on how many samples are tested, or how often.
    scale: float = 1.0
    prevalence: object = None
    sample_data: dict[str, Floats] | None = None  # the columns that the measures of the search read
    overrides_X: bool = False  # whether X has other values under their names
    samples: Codes | None = None  # the position of each entry among the samples of ``fit``
    n_samples: int = 0
    fold_sizes: Codes = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    n_tested: int = 0  # the number of distinct samples in the test sets
    # Entries with the same number are resampled together. Those of weight 0 have the number
    # n_groups, and are never drawn.
    groups: Codes = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    n_groups: int = 0
    actions: Sequence[Label] = ()  # the other columns of a cost matrix, such as "review"
    # For each candidate, what ``Target`` returns; None if it failed on some fold.
    outputs: list[Array | None] = field(default_factory=list)
    labels_per_sample: int | None = None
    # The rest is None unless the outputs are scores.
    positive: int | None = None  # the position of the one of two classes whose scores are kept
    tuned: Bools | None = None  # whether each column has both classes to tune a threshold on
    default_thresholds: list[float] | None = None  # of each candidate, for the other columns

    def on_test_sets(self, training: Training, weights: object, groups: object) -> Self:
        """Lay out the test sets, given this object with the truth of all the samples."""
        n_samples = len(self.truth)
        held_out = np.concatenate([test for _, test in training.splits])
        weights = read_samples(n_samples, weights, None)[0].weights
        each = np.ones(n_samples) if weights is None else weights
        counts = each[held_out] > 0
        if not counts.any():
            raise ValueError(
                "There is nothing to score: the test sets are empty, or every sample_weight in "
                "them is zero. Give some of their samples a positive weight."
            )
        group_of: Codes = np.arange(n_samples)
        if groups is not None:
            group_of = read_groups(groups, Samples(n_samples, None, None))
        numbers, seen = pd.factorize(group_of[held_out[counts]])
        entry_groups = np.full(len(held_out), len(seen))
        entry_groups[counts] = numbers
        return replace(
            self,
            truth=self.truth[held_out],
            sample_data=self.sample_data
            and {name: own[held_out] for name, own in self.sample_data.items()},
            samples=held_out.astype(np.min_scalar_type(n_samples)),
            n_samples=n_samples,
            weights=None if weights is None else weights[held_out],
            scale=float(each.sum() / each[np.sort(held_out)].sum()),  # exactly 1 under K folds
            fold_sizes=np.array([len(test) for _, test in training.splits]),
            n_tested=len(np.unique(held_out)),
            groups=entry_groups,
            n_groups=len(seen),
        )

    def with_columns(self, given: dict[str, object] | None) -> Self:
        """Add columns that have a value for each sample of ``fit``."""
        if not given:
            return self
        if self.samples is None and self.n_tested:
            raise ValueError(
                "This search was stored by a release that did not record which samples were "
                "tested, so no column can be matched to them. Fit it again."
            )
        n_samples = len(self.truth) if self.samples is None else self.n_samples
        read = Samples(n_samples, None, None).with_columns(given).columns
        tested = slice(None) if self.samples is None else self.samples
        columns = {name: values_of_channel(("column", name), read)[tested] for name in given}
        return replace(self, sample_data=(self.sample_data or {}) | columns)

    def keep_scores(self, training: Training, positive: int | None, *, is_frozen: bool) -> None:
        """Prepare to store scores, and note which of their columns can be tuned."""
        self.positive, self.default_thresholds = positive, []
        if (self.truth.ndim == 1 and positive is None) or self.labels_per_sample:
            self.tuned = np.ones(len(self.classes), dtype=bool)
            return
        is_learnt = np.array(
            [is_frozen | _varies(training.truth[train]) for train, _ in training.splits]
        )
        counts = self.groups < self.n_groups
        if positive is None:
            self.tuned = is_learnt.all(axis=0) & _varies(self.truth[counts])
        else:
            self.tuned = _varies(self.truth[counts & is_learnt[:, 0].repeat(self.fold_sizes)])

    def store(self, fitted: Sequence[Sequence[Fold]]) -> None:
        """Keep the outputs of each candidate's folds."""
        for folds in fitted:
            outputs = [fold.output for fold in folds if fold.output is not None]
            self.outputs.append(np.concatenate(outputs) if len(outputs) == len(folds) else None)
            if self.default_thresholds is not None:
                method = max(fold.method for fold in folds)  # a fold with no fit names none
                self.default_thresholds.append(DEFAULT_THRESHOLDS.get(method, np.nan))
        if self.tuned is None and self.actions:
            highest = max((self._output(at).max() for at in self.succeeded), default=0)
            self.actions = self.actions if highest >= len(self.classes) else ()

    @property
    def target(self) -> Target:
        return Target(self.classes, self.truth.ndim == 2, self.positive, self.actions)

    @property
    def succeeded(self) -> list[int]:
        """The candidates that have predictions for every fold."""
        return [at for at, output in enumerate(self.outputs) if output is not None]

    @property
    def shared_groups(self) -> Codes | None:
        """``groups``, or None if every entry is resampled on its own."""
        is_alone = np.count_nonzero(self.groups < self.n_groups) == self.n_groups
        return None if is_alone else self.groups

    @property
    def counted_weights(self) -> Floats:
        """The weight of each entry, with ``scale`` and ``prevalence`` applied."""
        weights = self._scaled_weights
        if self.prevalence is not None:
            true = self._argument("y_true", self.truth)
            weights = read_data(true, true, self._options).samples.weights
        return np.ones(len(self.truth)) if weights is None else weights

    @property
    def members(self) -> Sparse:
        """A CSR matrix with the weight that each group gives to each entry."""
        places = self.groups, np.arange(len(self.groups))
        shape = self.n_groups + 1, len(self.groups)
        return sparse.csr_array((self.counted_weights, places), shape=shape)

    def outline(self, objective: Objective) -> CountTable:
        """Count perfect predictions, which tell the task and all the classes of ``y``."""
        plain = replace(self, actions=())
        values, options = self.truth, Options(pos_label=self.pos_label)
        if objective.columns:
            options = options._replace(sample_data=self.sample_data)
        elif self.truth.ndim == 1:
            values = np.arange(len(self.classes))
        true = plain._argument("y_true", values)
        return _counted(true, true, options)._table(objective.parts)

    def for_objective(self, objective: Objective) -> Self:
        """Return the same predictions, as they are judged by this objective."""
        own = self
        if self.tuned is not None:
            own = replace(own, actions=objective.actions)
        if self.positive is not None and judges_one_class(objective, self.prevalence):
            positive = positive_position(self.classes, self.pos_label, "binary")
            if positive != self.positive:
                outputs = [None if scores is None else -scores for scores in self.outputs]
                own = replace(own, positive=positive, outputs=outputs)
        return own

    def only(self, candidate: int) -> Self:
        """Return these predictions without the other candidates', to send to a worker."""
        outputs = [own if at == candidate else None for at, own in enumerate(self.outputs)]
        return replace(self, outputs=outputs)

    def judge(self, candidate: int, objective: Objective, verbose: int = 0) -> Judged:
        """Score a candidate, by its own best rule if its scores were kept."""
        tuned, worst = None, -objective.sign * np.inf
        if self.tuned is not None:
            tuned = self.tune(candidate, objective, verbose)
            if not tuned.is_feasible:
                return Judged(worst, False, tuned, None, [])
        matrix = self.matrix(candidate, objective, tuned and tuned.decision)
        table = matrix._table(objective.parts)
        value, findings = checked_value(table, objective, is_choice=True)
        is_feasible = tuned is not None or not self.with_weights(objective, matrix).shortfall(table)
        return Judged(value if is_feasible else worst, is_feasible, tuned, matrix, findings)

    def with_weights(self, objective: Objective, matrix: IndicatorMatrix) -> Objective:
        """Tell the confidence bounds of fixed predictions about the weights and the groups."""
        limits, groups = objective.constraints, self.shared_groups
        table = matrix._table(objective.parts)
        if limits.need_weights(table, groups):
            limits = limits.with_weights(matrix._data, table, groups, objective.operator)
        return objective._replace(constraints=limits)

    def check(self, candidate: int, objective: Objective, judged: Judged) -> Findings:
        """Refuse a rule that misses the limits, and tell what else the user should know."""
        if judged.tuned is None or self.tuned is None or not self.tuned.any():
            return []
        return judged.tuned.check(self.threshold_input(candidate), self._exempting(objective))

    def rule(self, decision: Decision, folds: Sequence[Fold] = ()) -> DecisionRule:
        """Return a decision that was tuned on these scores, as a rule for new ones."""
        layout: dict[str, Any] = {}
        if outputs := [fold.output for fold in folds if fold.output is not None]:
            # XGBoost's predict_proba may give margins, and a fold with no fit names no method.
            methods = {fold.method for fold in folds}
            layout["on_margins"] = "decision_function" in methods
            is_within = all(map(are_probabilities, outputs))
            layout["on_probabilities"] = "predict_proba" in methods and is_within
        if self.truth.ndim == 2:
            first = self._argument("y_true", self.truth[:1])
            labels = _counted(first, first, Options(task="multilabel")).labels
            return DecisionRule._of(decision, "multilabel", labels, columns=self.columns, **layout)
        if self.positive is None:
            return DecisionRule._of(decision, "multiclass", self.classes, None, self.actions)
        pos_label = self.classes.tolist()[self.positive]
        layout["overrides_X"] = self.overrides_X
        if any(fold.is_difference for fold in folds):
            layout["reading"] = "difference"
        return DecisionRule._of(decision, "binary", self.classes, pos_label, self.actions, **layout)

    def scores(self, candidate: int) -> Floats:
        """Return a candidate's scores. No threshold moves those of a column that is not tuned."""
        assert self.tuned is not None
        assert self.default_thresholds is not None
        scores = self._output(candidate).astype(np.float64)
        if self.tuned.all():
            return scores
        is_positive = scores >= self.default_thresholds[candidate]
        return np.where(self.tuned, scores, np.where(is_positive, np.inf, -np.inf))

    def threshold_input(self, candidate: int) -> ThresholdInput:
        """Pair the truth with a candidate's scores."""
        plain, scores = replace(self, actions=()), self.scores(candidate)
        options, names = plain._options, plain._names
        given = Argument("y_score", scores, classes=names)
        if self.truth.ndim == 2:
            given, options = Argument("y_score", scores), options._replace(task="multilabel")
        elif self.positive is not None:
            given = Argument("y_score", scores[:, 0])
            options = options._replace(labels=names, pos_label=names.tolist()[self.positive])
        data = ThresholdInput.read(plain._argument("y_true", self.truth), given, options)
        data.outline.schema.order = self.order  # labels names the classes, and declares no order
        data.groups = self.shared_groups
        if not np.all(self.tuned):
            data.floor = -np.inf
        return data

    def matrix(
        self, candidate: int, objective: Objective, decision: Decision | None
    ) -> IndicatorMatrix:
        """Pair the truth with a candidate's predictions."""
        return self.paired(self.predicted(candidate, decision), objective)

    def predicted(self, candidate: int, decision: Decision | None) -> Array:
        """Return a candidate's predictions, in the form of ``truth``."""
        if decision is None and self.truth.ndim == 2:
            return np.unpackbits(self._output(candidate), axis=1, count=len(self.classes))
        if decision is None:
            return self._output(candidate)
        scores = self.threshold_input(candidate).scores
        chosen = decision.choose(scores)
        if isinstance(scores, ClassScores):
            chosen = self.rule(decision)._positions(scores, chosen)
        return np.asarray(chosen)

    def paired(self, predicted: Array, objective: Objective) -> IndicatorMatrix:
        """Pair the truth with any predictions of the entries."""
        options = self._options
        if self.truth.ndim == 1 and (self.actions or objective.operator in AVERAGES):
            # All candidates are averaged over the same classes, whichever others each predicts.
            true = np.flatnonzero(np.bincount(self.truth))
            if self.actions or len(true) < len(self.classes):
                options = options._replace(labels=self._names[true])
        matrix = _counted(
            self._argument("y_true", self.truth), self._argument("y_pred", predicted), options
        )
        matrix._stored.schema.order = None if self.actions else self.order
        return matrix

    def _exempting(self, objective: Objective) -> Objective:
        """Free the labels that are not tuned from the limits on each label."""
        if self.tuned is None or self.tuned.all():
            return objective
        return objective._replace(constraints=replace(objective.constraints, exempt=~self.tuned))

    def tune(self, candidate: int, objective: Objective, verbose: int = 0) -> Tuned:
        """Find the rule for a candidate whose scores were kept."""
        assert self.tuned is not None
        assert self.default_thresholds is not None
        data = self.threshold_input(candidate)
        found = tune(data, self._exempting(objective), verbose, self.labels_per_sample)
        if self.tuned.all() or not isinstance(found.decision, Thresholds):
            return found
        values = np.where(self.tuned, found.decision.values, self.default_thresholds[candidate])
        return found._replace(decision=Thresholds(values))

    @property
    def _scaled_weights(self) -> Floats | None:
        if self.scale == 1:
            return self.weights
        return self.scale * (np.ones(len(self.truth)) if self.weights is None else self.weights)

    @property
    def _options(self) -> Options:
        prevalence = self.prevalence
        if self.actions and prevalence is not None:  # the classes may then be spelled as text
            classes = as_labels(self.classes, "y")
            totals = np.bincount(self.truth, self.weights, len(classes)).astype(np.float64)
            shares = class_shares(prevalence, classes, totals, self.pos_label)
            prevalence = dict(zip(self._names[: len(classes)].tolist(), shares, strict=True))
        return Options(
            pos_label=None if self.actions else self.pos_label,
            sample_weight=self._scaled_weights,
            prevalence=prevalence,
            sample_data=self.sample_data,
        )

    @property
    def _names(self) -> Labels:
        names = as_labels(self.classes, "y")
        if not self.actions:
            return names
        own = [*names.tolist(), *self.actions]  # labels are of one type
        has_text = any(isinstance(name, str) for name in own)
        return as_labels(np.array(list(map(str, own)) if has_text else own), "y")

    def _output(self, candidate: int) -> Array:
        output = self.outputs[candidate]
        assert output is not None
        return output

    def _argument(self, name: str, values: Array) -> Argument:
        """Give positions their classes, or a matrix the names of its columns."""
        if values.ndim == 2:
            return Argument(name, values, self.columns)
        return Argument(
            name, Coded(values, self._names), order=None if self.actions else self.order
        )


def judges_one_class(objective: Objective, prevalence: object) -> bool:
    """Tell whether, of two classes, the measure, a limit or a prevalence concerns the positive."""
    if objective.operator == "binary" or isinstance(prevalence, Real):
        return True
    return objective.constraints.need_positive_class(objective.operator)


def _counted(true: Argument, predicted: Argument, options: Options) -> IndicatorMatrix:
    data = read_data(true, predicted, options).snapshot()
    table = count(data)
    note_reading(table, true, predicted, options)
    return IndicatorMatrix._of(data, table)


def _varies(truth: Array) -> Bools:
    """Tell for each column whether it has more than one value."""
    columns = truth.reshape(len(truth), truth.shape[1] if truth.ndim == 2 else 1)
    return np.asarray((columns != columns[:1]).any(axis=0))
