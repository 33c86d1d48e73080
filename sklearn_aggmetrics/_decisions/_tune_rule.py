"""``tune_rule``: the decision rule that will do best on new samples."""

from typing import Any, NamedTuple

import numpy as np

from .._checks._values import Findings, checked_value
from .._findings import warn_of
from .._input import Options
from .._input._class_scores import ClassScores
from .._input._columns import class_columns
from .._input._containers import n_columns
from .._input._frames import column_names
from .._input._label_scores import LabelScores
from .._input._labels import NO_LABELS, positions, union
from .._input._scores import add_up_to_one, read_predictions
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined
from .._progress import check_verbose
from ._best_threshold import check_optimum, read_problem
from ._calibration import calibrate
from ._choice import Optimum
from ._expected_gain import expected_gain
from ._labels_per_sample import best_labels_per_sample
from ._lucky_hits import search_without_luck
from ._rule import Decision, DecisionRule, LeastCost, Thresholds, are_probabilities
from ._steady_thresholds import steady_thresholds
from ._threshold_input import ThresholdInput
from ._threshold_search import goes_to_the_bound, with_evidence

_MANY_SCORES = 50  # fewer margins may all lie in [0, 1] by chance


def tune_rule(
    y_true: Any,
    y_score: Any,
    measure: MeasureLike,
    operator: str = "auto",
    *,
    at_least: Any = None,
    at_most: Any = None,
    confidence_level: float | None = None,
    labels_per_sample: int | None = None,
    undefined: Undefined = "warn",
    verbose: int = 0,
    **data: Any,
) -> DecisionRule:
    """Find the rule by which a model's scores are best turned into decisions.

    The same input gives the same rule.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Class labels, or a 0/1 matrix (dense or sparse) for multilabel data.
    y_score : array-like of shape (n_samples,) or (n_samples, n_labels)
        What ``predict_proba`` or ``decision_function`` returns for samples that the model was not
        fitted on. Three or more classes need probabilities. One column is the score of the
        positive class, so negate that of ``decision_function`` if this class sorts first.
    measure : str, Measure or callable
        It is minimised if lower is better. A cost matrix with further actions, such as "review",
        gives the rule of least expected cost. A formula with :doc:`columns </money>` gives the
        rule of expected gain. Both calibrate the scores.
    operator : {"auto", "binary", "micro", "macro", "weighted", "samples"}, default="auto"
        "auto" is "binary" for two classes with a known positive one, and otherwise "macro".
    at_least, at_most : dict, default=None
        Limits on any measures, as for :func:`best_threshold`.
    confidence_level : float, default=None
        If given, such as 0.95, each limit must hold at its one-sided confidence bound.
    labels_per_sample : int, default=None
        On multilabel data, predict exactly so many labels for each sample. Under "macro" and
        "weighted" they are those that add the most to the measure, which favours rare labels;
        otherwise they are the highest scores. Scores outside [0, 1] are taken for logits, and
        sparse scores that are not stored come last.
    undefined : str or float, default="warn"
        The rule for undefined values; see :func:`score`.
    verbose : int, default=0
        If not 0, print progress.
    **data
        The keywords that :class:`IndicatorMatrix` describes, such as ``pos_label``,
        ``sample_weight`` and ``prevalence``.

    Returns
    -------
    rule : DecisionRule

    Raises
    ------
    sklearn_aggmetrics.exceptions.NoFeasibleThresholdError
        If no rule meets the limits. The message gives the nearest values.

    See Also
    --------
    best_threshold : The exact optimum for the given samples.
    DecisionRuleClassifier : Joins a model and a rule.

    Notes
    -----
    A threshold is a blend of three: the mean of the best thresholds of reweighted copies of the
    samples, the best one under a logistic curve through the samples nearby, and the exact optimum,
    which takes over where the share of positives jumps. Where the blend would miss a limit on the
    given samples, the exact optimum stays. Weights that are whole multiples of the lightest count
    as repeated samples.

    A label with fewer than 2 hits gets a threshold no lower than the best one that all labels
    could share. So does one with fewer than 100 hits that reaches under a tenth of the way from
    never being predicted to being always right, such as an F1 under 0.1.

    With several labels or classes and no ``confidence_level``, limits are judged without lucky
    hits: those beyond a smooth curve through each label's hits, by the rank of their scores.

    Otherwise the thresholds of three or more classes, and the one of multilabel data under
    "samples", are those of :func:`best_threshold`.

    The rule of least cost fits a temperature, and a factor for each class. Probabilities stay as
    they are unless that fits the samples clearly better.

    Examples
    --------
    >>> from sklearn_aggmetrics import tune_rule
    >>> rule = tune_rule([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.3, 0.7, 0.8, 0.9], "f1")
    >>> rule.predict([0.15, 0.75, 0.85]).tolist()
    [0, 1, 1]
    >>> rule.predict([0.15, 0.75, 0.85], max_positives=1).tolist()
    [0, 0, 1]
    """
    objective = Objective.read_choice(
        measure, operator, undefined, at_least, at_most, confidence_level
    )
    check_verbose(verbose)
    options = Options.read(data)
    scores, objective, mistake = read_problem(y_true, y_score, objective, options)
    if mistake and mistake.code == "reversed_scores":  # no rule on these could be of use
        raise ValueError(mistake.message)
    tuned = tune(scores, objective, verbose, labels_per_sample)
    findings = tuned.check(scores, objective)
    if not objective.actions:
        predicted = scores.scores.predicting(tuned.decision.choose(scores.scores))
        table = scores.counted(predicted, objective.parts)
        findings += checked_value(table, objective, is_choice=True)[1]
    warn_of([mistake, *findings])
    return _rule(tuned.decision, scores, objective, options, y_true, y_score)


class Tuned(NamedTuple):
    """A decision, with the exact optimum that it was found from, if there is one."""

    decision: Decision
    optimum: Optimum | None = None
    ranked: ThresholdInput | None = None  # what the optimum is of, if that is not the scores

    @property
    def is_feasible(self) -> bool:
        return self.optimum is None or self.optimum.is_feasible

    def check(self, data: ThresholdInput, objective: Objective) -> Findings:
        """Refuse a decision that misses the limits, and tell what else the user should know."""
        data = self.ranked or data
        return [] if self.optimum is None else check_optimum(data, objective, self.optimum)


def tune(
    data: ThresholdInput,
    objective: Objective,
    verbose: int = 0,
    labels_per_sample: int | None = None,
) -> Tuned:
    """Find the decision for these scores. An infeasible one is returned too, and says so."""
    if labels_per_sample is not None:
        return Tuned(best_labels_per_sample(data, objective, labels_per_sample, verbose))
    if objective.actions:
        return Tuned(_least_cost(data, objective))
    if objective.measure.columns:
        decision, ranked, optimum = expected_gain(data, objective)
        return Tuned(decision, optimum, ranked)
    objective = with_evidence(data, objective)
    data, optimum = search_without_luck(data, objective, verbose)
    values = np.broadcast_to(optimum.threshold, data.n_columns).astype(np.float64)
    if data.multiclass is not None:
        values = values[data.multiclass.order.argsort()]  # that search guards against noise itself
    elif optimum.is_feasible and not goes_to_the_bound(data, objective):
        values = steady_thresholds(data, objective, optimum.threshold)
    return Tuned(Thresholds(data.scores.storable(values)), optimum, data)


def _least_cost(data: ThresholdInput, objective: Objective) -> LeastCost:
    costs, scores = objective.measure._costs, data.scores
    assert costs is not None
    if objective.constraints or not isinstance(scores, ClassScores):
        raise ValueError(
            "A cost matrix with further actions needs one class for each sample, and takes no "
            "limits. Leave out at_least and at_most, and put what they guard against in the costs."
        )
    assert costs.columns is not None
    names = np.array([*scores.classes.tolist(), *objective.actions], dtype=object)
    columns = positions(costs.columns, names)
    outcomes = np.flatnonzero(columns >= 0)
    values = costs.values[costs.rows_of(scores.classes)][:, columns[outcomes]]
    calibration = calibrate(scores)
    return LeastCost(values, outcomes, calibration and calibration[:])  # a pickle names no class


def _rule(
    decision: Decision,
    data: ThresholdInput,
    objective: Objective,
    options: Options,
    y_true: Any,
    y_score: Any,
) -> DecisionRule:
    """Note how the scores were laid out, so that the rule reads new ones alike."""
    scores = data.scores
    assert isinstance(scores, ClassScores | LabelScores)
    layout: dict[str, Any] = {"on_margins": not are_probabilities(scores.scores)}
    is_plain = scores.samples.count >= _MANY_SCORES
    if isinstance(scores, ClassScores) and scores.scores.ndim == 2:
        is_plain |= len(scores.classes) > 2 or add_up_to_one(scores.scores)
    layout["on_probabilities"] = is_plain and not layout["on_margins"]
    if not isinstance(scores, ClassScores):
        labels, width = data.outline.labels, n_columns(y_score)
        headers = (column_names(y_score), column_names(y_true))
        columns = next((names for names in headers if names is not None), None)
        if columns is None and positions(np.arange(width), labels).min() >= 0:
            columns = np.arange(width)  # labels chooses among them, and does not name them
        layout |= {"columns": columns, "top_k": options.top_k}
        return DecisionRule._of(decision, "multilabel", labels, **layout)
    classes, pos_label, task = scores.classes, None, "multiclass"
    if len(classes) == 2:
        pos_label, task = classes.tolist()[1], "binary"
        classes = union(classes, NO_LABELS)
        if column_names(y_score) is not None and n_columns(y_score) == 2:
            classes = class_columns(read_predictions(y_score, "y_score"), classes, options.labels)
        elif options.labels is not None and len(options.labels) == 2:
            classes = options.labels
    layout |= {"elementwise": options.elementwise, "class_axis": options.class_axis}
    layout["reading"] = scores.reading
    return DecisionRule._of(decision, task, classes, pos_label, objective.actions, **layout)
