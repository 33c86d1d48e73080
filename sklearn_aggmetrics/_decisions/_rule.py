"""``DecisionRule``: scores to decisions, in a form that can be shipped."""

import pickle
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._input import Options, Samples, ScoreData, read_scores
from .._input._class_scores import ClassScores
from .._input._containers import Argument, dense, stored_values
from .._input._elementwise import read_any_shape
from .._input._frames import Coded
from .._input._label_scores import LabelScores
from .._input._labels import as_labels, positions
from .._input._read import NoSamplesError
from .._input._sample_data import choose_columns
from .._input._scores import read_predictions, value_range, within_unit_interval
from .._typing import Array, Codes, Floats, Label, Labels, Matrix
from ..exceptions import brief, check_pickle_version, listing
from ._calibration import Calibration, by_class

_VERSION = 1
_THRESHOLDS_SHOWN = 6
_SLACK, _MOST_OUTSIDE = 0.1, 0.1  # how far from [0, 1] is clearly outside, and for what share
_ROUNDING = 8 * np.finfo(np.float64).eps
_TINY = np.finfo(np.float64).tiny


class Decision:
    """One kind of rule. Its fields are plain values and arrays, which a pickle stores by name.

    It works on scores whose columns are those of the rule, and of two classes on the positive one.
    """

    kinds: ClassVar[dict[str, type["Decision"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind, Decision.kinds[kind] = kind, cls

    @property
    def columns(self) -> list[str]:
        """The columns of ``sample_data`` that it reads."""
        return []

    def choose(self, scores: ScoreData) -> Matrix:
        """Return a column for each sample, or for multilabel data a boolean matrix."""
        raise NotImplementedError

    def margins(self, scores: ScoreData) -> Floats:
        """Return how strongly each column is favoured; for one threshold, above 0 if positive."""
        raise NotImplementedError

    def describe(self, rule: "DecisionRule") -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Thresholds(Decision, kind="thresholds"):
    """One threshold for two classes, and otherwise one for each column."""

    values: Floats

    def choose(self, scores: ScoreData) -> Matrix:
        if not isinstance(scores, ClassScores):
            return scores.choose(self.values)
        if len(scores.classes) == 2:
            return scores.choose(self.values[0])
        return scores.choose(dict(zip(scores.classes.tolist(), self.values, strict=True)))

    def margins(self, scores: ScoreData) -> Floats:
        if isinstance(scores, ClassScores) and len(scores.classes) > 2:
            return np.asarray(dense(scores.scores) / self.values)
        values = dense(scores.indicators()[1]).astype(np.float64)
        with np.errstate(invalid="ignore"):
            return np.where(values == self.values, _TINY, values - self.values)

    def describe(self, rule: "DecisionRule") -> str:
        if rule.task == "binary":
            # One threshold is often copied from here, and a rounded one may predict otherwise.
            [other] = (label for label in rule.classes.tolist() if label != rule.pos_label)
            is_difference = rule._reading.get("reading") == "difference"
            score = "its score minus the other's" if is_difference else "its score"
            return (
                f"predict {brief(rule.pos_label)} where {score} is at least "
                f"{rule.thresholds!r}, and else {brief(other)}"
            )
        pairs = zip(rule.classes[:_THRESHOLDS_SHOWN], self.values, strict=False)
        shown = [f"{brief(label)}: {value:.4g}" for label, value in pairs]
        if n_hidden := len(self.values) - len(shown):
            shown.append(f"and {n_hidden} more")
        what = "each label whose score reaches its threshold"
        if top_k := rule._reading.get("top_k"):
            what = f"each of a sample's {top_k} highest scores that reaches its label's threshold"
        if rule.task == "multiclass":
            what = "the class with the largest probability / threshold"
        return f"predict {what} ({', '.join(shown)})"


@dataclass(frozen=True)
class LeastCost(Decision, kind="least cost"):
    """The class or further action of least expected cost."""

    costs: Floats  # a row for each column of the scores, and a column for each of ``outcomes``
    outcomes: Codes  # positions among the columns and then the actions; a tie goes to the first
    # The fields of a ``Calibration``; None if the scores are taken for probabilities.
    calibration: tuple[float | None, float, Floats] | None = None

    def choose(self, scores: ScoreData) -> Codes:
        return self.outcomes[least_cost(self._probabilities(scores), self.costs)]

    def margins(self, scores: ScoreData) -> Floats:
        return -(self._probabilities(scores) @ self.costs)

    def describe(self, rule: "DecisionRule") -> str:
        how = "" if self.calibration is None else ", after calibrating the scores"
        return f"predict whichever of {listing(rule._outcomes)} has the least expected cost{how}"

    def _probabilities(self, scores: ScoreData) -> Floats:
        assert isinstance(scores, ClassScores)
        if self.calibration is not None:
            return Calibration(*self.calibration).probabilities(scores)
        values = by_class(scores, are_margins=False)
        values = np.nan_to_num(values, posinf=1, neginf=0)  # of a fold that had one class
        check_probabilities(values)
        return values


def are_probabilities(scores: Matrix) -> bool:
    """Tell whether an array or a CSR matrix lies in [0, 1], but for what masks and top_k leave."""
    values = stored_values(scores)
    counts = values > -np.inf
    low, high = (float(end(values, where=counts, initial=0)) for end in (np.min, np.max))
    return within_unit_interval(low, high, values.dtype)


def check_probabilities(values: Array) -> None:
    if not within_unit_interval(*value_range(values, "y_score"), values.dtype):
        raise ValueError(
            "Expected costs need probabilities, but the scores lie outside [0, 1], as margins do. "
            "Use a model that gives probabilities, such as XGBoost with 'binary:logistic', or "
            "wrap it in sklearn.calibration.CalibratedClassifierCV."
        )


def least_cost(probabilities: Floats, costs: Floats) -> Codes:
    """Return for each sample the first column of the costs whose expected cost is least."""
    expected = probabilities @ costs
    # Without this allowance, the order of the terms of a sum would decide a tie.
    rounding = _ROUNDING * (probabilities @ np.abs(costs))
    is_least = expected - rounding <= (expected + rounding).min(axis=1, keepdims=True)
    return np.asarray(is_least.argmax(axis=1))


def _check_not_margins(scores: Matrix) -> None:
    """Refuse scores that are clearly no probabilities. A few may stray, as a regression's do."""
    values = stored_values(scores)
    slack = _SLACK if values.size * _MOST_OUTSIDE >= 2 else 1.0  # one stray is no share of a few
    is_outside = ((values < -slack) | (values > 1 + slack)) & np.isfinite(values)
    if np.count_nonzero(is_outside) > _MOST_OUTSIDE * values.size:
        raise ValueError(
            "The rule was tuned on probabilities, but y_score holds values such as "
            f"{values[is_outside][0]:g}. Pass the output of predict_proba, convert logits with "
            "scipy.special.expit or softmax, or tune the rule on scores like these."
        )


class DecisionRule:
    """What to predict from a model's scores. :func:`tune_rule` makes one.

    It holds no training data, prints what it does, and pickles in a versioned format.

    Attributes
    ----------
    task : {"binary", "multiclass", "multilabel"}
    classes : ndarray
        The class of each column of the scores, or the labels that are predicted.
    pos_label : label, or None unless there are two classes
        The class whose score decides.

    See Also
    --------
    DecisionRuleClassifier : A classifier that predicts by a rule.
    """

    task: str
    classes: Array
    pos_label: Label
    _decision: Decision
    _actions: list[Label]  # what it may predict besides the classes
    _reading: dict[str, Any]  # how the scores of the tuning were laid out: see _tune_rule.py

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(
            "Make a rule with tune_rule, or take the rule_ of a fitted tuning estimator. For a "
            "threshold of your own, use sklearn.model_selection.FixedThresholdClassifier."
        )

    @classmethod
    def _of(
        cls,
        decision: Decision,
        task: str,
        classes: Array,
        pos_label: Label = None,
        actions: Iterable[Label] = (),
        **reading: object,
    ) -> Self:
        rule = object.__new__(cls)
        rule.task, rule.classes, rule.pos_label = task, classes, pos_label
        rule._decision, rule._actions, rule._reading = decision, list(actions), reading
        return rule

    @property
    def thresholds(self) -> "float | pd.Series[float] | None":
        """One threshold for two classes, or else a Series by label; None for other rules.

        A score at or above its threshold is positive. Of three or more classes, the one with
        the largest probability / threshold is predicted.
        """
        if not isinstance(self._decision, Thresholds):
            return None
        if self.task == "binary":
            return float(self._decision.values[0])
        index = pd.Index(self.classes.tolist(), name="label")
        return pd.Series(self._decision.values, index, name="threshold", copy=True)

    def predict(
        self, y_score: Any, *, sample_data: Any = None, max_positives: int | None = None
    ) -> Any:
        """Decide from scores.

        Parameters
        ----------
        y_score : array-like
            Scores of the kind, and with the columns, that the rule was tuned on. A rule for
            probabilities refuses scores that are clearly outside [0, 1].
        sample_data : DataFrame or dict of columns, default=None
            The :doc:`columns </money>` of these samples, for a rule of expected gain.
        max_positives : int, default=None
            Keep only the best so many positives of this call, such as a day's budget of alerts.
            On multilabel data that is for each label. A tie goes to the earlier sample.

        Returns
        -------
        y_pred : ndarray
            Classes, or a 0/1 matrix for multilabel data, which is sparse if the scores are.
        """
        try:
            scores, shape = self._read(y_score, sample_data)
        except NoSamplesError:  # a batch of multilabel scores may be empty
            nothing = np.zeros((0, len(self.classes)), dtype=np.int64)
            return sparse.csr_array(nothing) if sparse.issparse(y_score) else nothing
        chosen = self._decision.choose(scores)
        if max_positives is not None:
            chosen = self._within_budget(scores, chosen, max_positives)
        if self.task == "multilabel":
            return chosen.astype(np.int64)
        return self._outcomes[self._positions(scores, chosen)].reshape(shape)

    def _margins(self, y_score: Any, sample_data: Any) -> Floats:
        """Return what a classifier's ``decision_function`` would, in agreement with ``predict``."""
        margins = self._decision.margins(self._read(y_score, sample_data)[0])
        if self.task != "binary" or margins.shape[1] > 1:
            return margins
        return margins[:, 0] if self.pos_label == self.classes[1] else -margins[:, 0]

    @property
    def _n_columns(self) -> int:
        columns = self._reading.get("columns")
        return len(self.classes if columns is None else columns)

    @property
    def _outcomes(self) -> Array:
        if not self._actions:
            return self.classes
        return np.array([*self.classes.tolist(), *self._actions], dtype=object)

    def _positions(self, scores: ScoreData, chosen: Codes) -> Codes:
        """Turn columns of the scores, or the actions after them, into positions in the outcomes."""
        assert isinstance(scores, ClassScores)
        places = positions(as_labels(self.classes, "classes"), scores.classes)
        return np.append(places, len(places) + np.arange(len(self._actions)))[chosen]

    def _read(self, y_score: Any, sample_data: Any) -> tuple[ScoreData, tuple[int, ...]]:
        """Read scores as those of the tuning were. Return the shape of the predictions too."""
        reading, class_axis = self._reading, self._reading.get("class_axis")
        if reading.get("elementwise"):
            values = read_any_shape(y_score, "y_score").values
            values = values if class_axis is None else np.moveaxis(values, class_axis, -1)
            shape = values.shape if class_axis is None else values.shape[:-1]
            scores = Argument("y_score", values.reshape(-1, *values.shape[len(shape) :]))
        else:
            scores = read_predictions(y_score, "y_score")
            shape = scores.shape[:1]
        if self.task == "multilabel":
            options = Options(top_k=reading.get("top_k"))
            read = _label_scores(scores, reading.get("columns"), self.classes, options)
        else:
            read = _class_scores(scores, as_labels(self.classes, "classes"), self.pos_label)
            read = read.read_as(reading.get("reading"))
        assert isinstance(read, ClassScores | LabelScores)
        if reading.get("on_probabilities"):
            _check_not_margins(read.scores)
        given = choose_columns(sample_data, self._decision.columns)
        return replace(read, samples=read.samples.with_columns(given)), shape

    def _within_budget(self, scores: ScoreData, chosen: Matrix, budget: object) -> Matrix:
        if not isinstance(budget, Integral) or isinstance(budget, bool) or int(budget) < 0:
            raise ValueError(f"max_positives must be a whole number, not {brief(budget)}.")
        if self.task == "multiclass" or isinstance(self._decision, LeastCost):
            raise ValueError(
                "max_positives limits a positive class or label, and this rule chooses among "
                "three or more classes or actions. Leave it out."
            )
        is_positive = np.column_stack([dense(chosen)]) != 0
        margins = np.where(is_positive, self._decision.margins(scores), -np.inf)
        beyond_budget = (-margins).argsort(axis=0, kind="stable")[int(budget) :]
        np.put_along_axis(is_positive, beyond_budget, False, axis=0)
        if self.task == "binary":
            return is_positive[:, 0].view(np.int8)
        return sparse.csr_array(is_positive) if sparse.issparse(chosen) else is_positive

    def __repr__(self) -> str:
        return f"<DecisionRule: {self._decision.describe(self)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _VERSION,
            "kind": self._decision.kind,
            "decision": asdict(self._decision),  # type: ignore[call-overload]
            "task": self.task,
            "classes": self.classes,
            "pos_label": self.pos_label,
            "actions": self._actions,
            "reading": self._reading,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_pickle_version("DecisionRule", state["version"], _VERSION)
        if state["kind"] not in Decision.kinds:
            raise pickle.UnpicklingError(
                f"This release has no DecisionRule of the kind {brief(state['kind'])}. Upgrade "
                "sklearn-aggmetrics."
            )
        self.task, self.classes = state["task"], state["classes"]
        self.pos_label = state["pos_label"]
        self._decision = Decision.kinds[state["kind"]](**state["decision"])
        self._actions, self._reading = state["actions"], state["reading"]


def _class_scores(scores: Argument, classes: Labels, pos_label: Label) -> ClassScores:
    """Read scores with no truth. Three or more columns come in the order of ``classes``."""
    n_samples = scores.shape[0]
    unknown = Coded(np.zeros(n_samples, dtype=np.int8), classes[:1])
    read = ClassScores.of(unknown, scores, Samples(n_samples, None, None), None, classes, pos_label)
    at = positions(read.classes, classes)
    if len(read.classes) != len(classes) or at.min() < 0:
        raise ValueError(
            f"y_score has columns for {listing(read.classes)}, but the rule was tuned on "
            f"{listing(classes)}. Pass scores with the same columns."
        )
    if len(classes) == 2 or np.array_equal(read.classes, classes):
        return read
    return replace(read, scores=read.scores[:, at], classes=classes)


def _label_scores(
    scores: Argument, columns: Labels | None, labels: Labels, options: Options
) -> ScoreData:
    """Read scores with no truth. ``columns`` names all that there were, scored or not."""
    width = len(labels if columns is None else columns)
    if scores.shape[1:] != (width,):
        raise ValueError(
            f"y_score has shape {scores.shape}, but the rule was tuned on {width} columns. Pass "
            "scores with the same columns."
        )
    if columns is None or np.array_equal(columns, np.arange(width)):
        columns, scores = None, replace(scores, columns=None)
    unknown = Argument("y_true", np.broadcast_to(False, scores.shape), columns)
    if sparse.issparse(scores.values):
        unknown.values = sparse.csr_array(scores.shape, dtype=bool)
    return read_scores(unknown, scores, options._replace(task="multilabel", labels=labels))
