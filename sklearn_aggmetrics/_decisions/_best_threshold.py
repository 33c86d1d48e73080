"""``best_threshold``: the best thresholds of scores, for any measure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._checks._input import probable_mistake, reversed_scores
from .._checks._values import Findings, checked_value, unused_pos_label
from .._findings import Finding, caution, warn_of
from .._input import Options
from .._input._sample_data import choose_columns
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined
from .._progress import check_verbose
from .._typing import Label, Task
from ..exceptions import NoFeasibleThresholdError, brief, listing, plural
from ._choice import Optimum
from ._lucky_hits import WithoutLuck
from ._threshold_input import ThresholdInput
from ._threshold_search import search, with_evidence

_THRESHOLDS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class BestThreshold:
    """What :func:`best_threshold` finds.

    Attributes
    ----------
    threshold : float, or a Series indexed by label
        Pass it as ``threshold`` to :func:`score`. A score at or above it is positive. For
        multiclass data, the class with the largest probability / threshold is predicted.
    score : float
        The measure's value there, on the data that the threshold was chosen on. It is not
        negated where lower is better.
    pos_label : label, or None for multiclass and multilabel data
        The class whose score the threshold applies to.
    """

    threshold: Any
    score: float
    pos_label: Label = None

    def __repr__(self) -> str:
        if isinstance(self.threshold, pd.Series):
            first = self.threshold.iloc[:_THRESHOLDS_SHOWN]
            shown = [f"{label!r}: {value:.4g}" for label, value in first.to_dict().items()]
            if n_hidden := len(self.threshold) - len(first):
                shown.append(f"... and {n_hidden} more")
            threshold = f"{{{', '.join(shown)}}}"
        else:
            # One threshold is often copied from here, and a rounded one may predict otherwise.
            threshold = repr(self.threshold)
        positive = "" if self.pos_label is None else f", pos_label={self.pos_label!r}"
        return f"BestThreshold(threshold={threshold}, score={float(f'{self.score:.6g}')}{positive})"


def best_threshold(
    y_true: Any,
    y_score: Any,
    measure: MeasureLike,
    operator: str = "binary",
    *,
    pos_label: Label = None,
    sample_weight: Any = None,
    labels: Any = None,
    mask: Any = None,
    undefined: Undefined = "warn",
    verbose: int = 0,
    task: Task | None = None,
    at_least: Any = None,
    at_most: Any = None,
    confidence_level: float | None = None,
    **data: Any,
) -> BestThreshold:
    """Find the threshold at which a measure is best on these samples, optionally under limits.

    Two-class data has one threshold. Multilabel data has one for each label under "macro" and
    "weighted", and under "micro" if the measure is decomposable; otherwise the labels share one.
    These searches are exact. Multiclass data has a threshold for each class, and the class with
    the largest probability / threshold is predicted. That search is not exact: see the Notes.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Class labels, or a 0/1 matrix (dense or sparse) for multilabel data.
    y_score : array-like of shape (n_samples,) or (n_samples, n_labels)
        What ``predict_proba`` or ``decision_function`` returns. Scores may be on any scale,
        except that three or more classes need probabilities.
    measure : str, Measure or callable
        It is minimised if lower is better.
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
        How the labels are averaged. Leave it out for a measure of the whole confusion matrix.
    pos_label : label, default=None
        The positive one of two classes. By default it is 1.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each sample.
    labels : array-like, default=None
        The labels to score. If ``y_score`` is an array with a column for each class, it is the
        class of each column; to score only some classes, name the columns in a DataFrame.
    mask : array-like of bool, default=None
        True for the samples, or the entries of multilabel data, that are observed.
    undefined : str or float, default="warn"
        The rule for undefined values; see :func:`score`. By default a measure with no fallback
        value is smoothed, as in a scorer. A threshold with no value loses to any that has one.
    verbose : int, default=0
        If not 0, print progress.
    task : {"binary", "multiclass", "multilabel"}, default=None
        Inferred from the data by default.
    at_least, at_most : dict, default=None
        Limits on any measures, such as ``{"precision": 0.8}``. They use ``operator`` too, except
        that on multilabel data under "macro" and "weighted" each label must meet them. A key
        may be a pair with its own operator: ``("precision", "micro")``, or
        ``("precision", None)`` for each label.
    confidence_level : float, default=None
        If given, such as 0.95, each constraint must hold at its one-sided confidence bound.
        Without it, a limit that is just met here fails on new data about half the time. The bound
        allows for weights, and for trying every threshold. It does not apply to an average over
        three or more labels, nor to a limit with columns.
    **data
        ``sample_data``, ``sample_count``, ``prevalence`` and the other keywords
        that :class:`IndicatorMatrix` describes. On multilabel data, ``top_k`` lets only each
        sample's k highest scores reach a threshold.

    Returns
    -------
    result : BestThreshold
        With the attributes ``threshold``, ``score`` and ``pos_label``.

    Raises
    ------
    sklearn_aggmetrics.exceptions.NoFeasibleThresholdError
        If no threshold meets the constraints. The message gives the nearest values.

    Warns
    -----
    MeasureWarning
        If no threshold beats a constant model.

    See Also
    --------
    tune_rule : Finds the rule that will do best on new samples.
    PerLabelThresholdClassifierCV : Tunes the thresholds of a classifier on out-of-fold scores.
    threshold_table : Gives any measures at every threshold.
    ThresholdDisplay : Draws the measure against the threshold.

    Notes
    -----
    A threshold lies midway between the two scores that it separates. Of equally good thresholds,
    the one with the fewest errors is taken. For sparse scores it is above 0. The score is
    optimistic: judge the threshold on other samples.

    Multiclass thresholds are ``prior ** power`` for the best power from -1 to 2, where 0 gives
    the plain argmax. Each class's threshold is then tuned on its own only if cross-validation on
    the given samples shows a gain, or if the constraints need it, and never for more than 200
    classes.

    Constraints on an average over multilabel data, where each label has its own threshold, are
    met, but better thresholds may exist.

    Examples
    --------
    >>> from sklearn_aggmetrics import best_threshold
    >>> y_true, y_score = [0, 0, 1, 0, 1], [0.0, 0.125, 0.25, 0.5, 0.75]
    >>> best_threshold(y_true, y_score, "f1")
    BestThreshold(threshold=0.1875, score=0.8, pos_label=1)
    >>> best_threshold(y_true, y_score, "recall", at_least={"precision": 0.8})
    BestThreshold(threshold=0.625, score=0.5, pos_label=1)
    """
    objective = Objective.read_choice(
        measure, operator, undefined, at_least, at_most, confidence_level
    )
    check_verbose(verbose)
    keywords = {
        "task": task,
        "labels": labels,
        "pos_label": pos_label,
        "sample_weight": sample_weight,
        "mask": mask,
        **data,
    }
    scores, objective, mistake = read_problem(y_true, y_score, objective, Options.read(keywords))
    result, findings = find_best(scores, objective, verbose)
    warn_of([mistake, *findings])
    return result


def read_problem(
    y_true: Any, y_score: Any, objective: Objective, options: Options, *, is_fold: bool = False
) -> tuple[ThresholdInput, Objective, Finding | None]:
    """Return the scores, what the objective means for them, and any probable mistake."""
    if options.sample_data is not None:
        options = options._replace(
            sample_data=choose_columns(options.sample_data, objective.columns)
        )
    data = ThresholdInput.read(y_true, y_score, options)
    outline = data.outline
    mistake = probable_mistake(outline, y_true, y_score, options, predicted=False, is_part=is_fold)
    if mistake and mistake.severity == "error" and not is_fold:
        raise ValueError(mistake.message)  # before the work of a search
    if not is_fold:  # in a search, a poor candidate is no mistake
        mistake = mistake or reversed_scores(data.scores)
    objective.check_tunable()
    objective = objective.for_table(outline)
    if objective.columns:
        objective.gains(data.table(None if data.multiclass else 1.0, objective.parts))  # or refuses
    if objective.operator == "binary":
        outline.schema.positive  # noqa: B018  (it refuses data that has no one positive class)
    if outline.task == "multiclass" and objective.constraints and len(outline.labels) > 1:
        mistake = mistake or unused_pos_label(outline.pos_label, objective, is_multiclass=True)
    return data, objective, mistake


def find_best(
    data: ThresholdInput, objective: Objective, verbose: int = 0
) -> tuple[BestThreshold, Findings]:
    """Return the best thresholds, or raise ``NoFeasibleThresholdError``."""
    optimum = search(data, objective, verbose)
    findings = check_optimum(data, objective, optimum)
    threshold = data.scores.storable(optimum.threshold)
    table = data.table(threshold, objective.parts)
    score = float(objective.value(table))
    findings += checked_value(table, objective, is_choice=True)[1]
    if np.ndim(threshold):
        return BestThreshold(pd.Series(threshold, data.index, name="threshold"), score), findings
    pos_label = None if data.classes is None else data.classes[1]
    return BestThreshold(threshold, score, pos_label), findings


def check_optimum(data: ThresholdInput, objective: Objective, optimum: Optimum) -> Findings:
    """Refuse thresholds that miss the constraints, and tell what else the user should know."""
    if not optimum.is_feasible:
        raise _infeasible_error(data, objective, optimum)
    # Among many labels, a few are often too rare or too common for the scores to tell anything.
    if np.mean(optimum.constant.any(axis=-1)) > 0.5:
        return [caution("constant_model", _describe_constant(data, objective, optimum))]
    return []


def _infeasible_error(
    data: ThresholdInput, objective: Objective, optimum: Optimum
) -> NoFeasibleThresholdError:
    constraints, operator = with_evidence(data, objective).constraints, objective.operator
    table = data.table(optimum.threshold, objective.parts)
    wanted, reached = (
        describe(table, operator)
        for describe in (constraints.describe, constraints.describe_values)
    )
    if constraints.confidence_level is not None and constraints.met(table, operator):
        found = (
            f"No threshold gives {wanted} with room to spare. Some just pass, but of so many "
            "thresholds one may do so by luck."
        )
    elif optimum.is_exact:
        found = f"No threshold gives {wanted}. The nearest that can be reached is {reached}."
    else:
        found = (
            f"The search, which is not exact for this data, found no thresholds that give "
            f"{wanted}. The nearest that it reached is {reached}."
        )
    if is_careful := isinstance(data, WithoutLuck):
        found += " That leaves out lucky hits, which new samples would not repeat."
    more = ", or use more samples" if constraints.confidence_level or is_careful else ""
    if table.task == "multilabel" and operator in ("macro", "weighted"):
        more += ", or leave out with labels= a label that can't meet them"
    check = f" Also check that higher scores mean {brief(data.classes[1])}." if data.classes else ""
    return NoFeasibleThresholdError(f"{found} Loosen at_least or at_most{more}.{check}")


def _describe_constant(data: ThresholdInput, objective: Objective, optimum: Optimum) -> str:
    if data.multiclass is not None:
        return (
            f"The search found no thresholds with a better {objective.measure.name} than always "
            "predicting one class. Check that the columns of scores are in the order of the "
            "classes. For a cost matrix, MinCostClassifier may do better."
        )
    ways = []
    for side, flags in zip(("positive", "negative"), optimum.constant.T, strict=True):
        if np.ndim(flags) and flags.any():
            labels = data.outline.labels[flags]
            ways.append(f"always {side} for the {plural('label', len(labels))} {listing(labels)}")
        elif flags.any():
            ways.append(f"always {side}")
    cause = (
        "Either the measure counts only one kind of error, as recall does, or the scores tell too "
        "little. Choose a measure that a constant can't satisfy, such as 'mcc',"
    )
    if columns := objective.measure.columns:
        cause = (
            f"Check that {listing(columns)} holds the original amounts, and not scaled ones. A "
            "ratio may be best for very few samples, so give it a floor on recall,"
        )
    elif objective.constraints:
        cause = (
            "Either the constraints don't rule that out, or they allow little else. Revise "
            "at_least and at_most,"
        )
    return (
        f"No threshold gives a better {objective.measure.name} than a constant model does "
        f"({'; '.join(ways)}). {cause} and check that positives have the higher scores."
    )
