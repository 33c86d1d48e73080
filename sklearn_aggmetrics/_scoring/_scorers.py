"""``make_scorer`` and ``make_cost_scorer``."""

from functools import partial
from typing import Any, Self

import sklearn.metrics

from .._evaluation._score import mean_cost
from .._input._containers import read
from .._input._cost_matrix import check_one_order, read_cost_matrix
from .._input._labels import read_labels, union
from .._measures import MeasureLike
from .._measures._averaging import Undefined
from .._typing import Classifier, Task
from ..exceptions import brief
from ._rule_scorer import RuleScorer
from ._score_function import ScoreFunction, true_classes

_RESPONSE_METHODS = ("auto", "predict_proba", "decision_function")


def make_scorer(
    measure: MeasureLike,
    operator: str = "binary",
    *,
    undefined: Undefined = "warn",
    labels: Any = None,
    pos_label: Any = None,
    threshold: Any = None,
    at_least: Any = None,
    at_most: Any = None,
    top_k: int | None = None,
    prevalence: Any = None,
    task: Task | None = None,
    response_method: str = "auto",
) -> Any:
    """Make a scikit-learn scorer of a measure; a search's ``predict`` ignores its threshold.

    ``threshold`` and ``top_k`` change only how models are scored. The ``predict`` of a fitted
    ``GridSearchCV`` still uses 0.5, or the most probable class. To predict with a tuned threshold,
    use :class:`MeasureSearchCV`, or give the chosen model a rule from :func:`tune_rule`, as in the
    example.

    Parameters
    ----------
    measure : str, Measure or callable
        The measure, which may come with its operator, as "f1_macro" does. The scorer negates it
        if lower is better. A formula with :doc:`columns </money>` takes them from ``X``.
    operator : {"binary", "auto", "micro", "macro", "weighted", "samples"}, default="binary"
        How the labels are averaged. Leave it out for a measure of the whole confusion matrix.
    undefined : str or float, default="warn"
        The rule for undefined values; see :func:`score`. The default never leaves out a value
        that depends on the predictions: a measure with no fallback value is smoothed. It warns
        only of a fold whose truth lacks a class.
    labels : array-like, default=None
        The labels to score, in order. By default, the score is the worse of the averages with and
        without the classes that are predicted but not true in the fold.
    pos_label : label, default=None
        The positive one of two classes. By default it is 1.
    threshold : float, array-like, dict or "best", default=None
        Score the decisions at this threshold, in place of ``predict``. A score at or above it is
        positive. Multilabel data may have one for each label. Multiclass data needs one for each
        class, in the order of ``labels`` or else of the model's classes; the class with the
        largest probability / threshold is predicted. "best" takes :func:`best_threshold` on the
        samples being scored, so the value is optimistic.
    at_least, at_most : dict, default=None
        Limits on any measures, such as ``{"precision": 0.8}``. They use ``operator`` too, except
        that on multilabel data under "macro" and "weighted" each label must meet them. A key may
        be a pair with its own operator. A model that does not meet them scores ``-inf``. They
        need ``threshold`` or ``top_k``.
    top_k : int, default=None
        Predict the k labels with the highest scores for each sample, in place of ``predict``.
    prevalence : float or dict, default=None
        Reweight the samples being scored to this share of the positive class, or to a dict from
        each class to its share. Every fold must have those classes.
    task : {"binary", "multiclass", "multilabel", "ordinal"}, default=None
        Inferred from the data by default. A model that is fitted on a 0/1 matrix is scored as
        multilabel, as it predicts. If that matrix is one-hot, "multiclass" takes the class with
        the highest score instead. With "ordinal" and no ``labels``, the scale has the classes of
        the fitted model and of the fold.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        The scores that ``threshold`` and ``top_k`` apply to. "auto" takes ``predict_proba`` if
        the estimator has it, unless the threshold can only be meant for ``decision_function``.

    Returns
    -------
    scorer : callable
        For the ``scoring`` parameter of scikit-learn's searches and cross-validation.

    See Also
    --------
    MeasureSearchCV : Chooses a model and its threshold, and predicts with both.
    tune_rule : Finds the threshold that does best on new samples.
    make_cost_scorer : A scorer of a cost matrix.

    Examples
    --------
    Choose the model with the best recall at 80% precision:

    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import GridSearchCV, cross_val_predict
    >>> from sklearn_aggmetrics import DecisionRuleClassifier, make_scorer, tune_rule
    >>> X, y = make_classification(300, class_sep=2, random_state=0)
    >>> scorer = make_scorer("recall", threshold="best", at_least={"precision": 0.8})
    >>> search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, scoring=scorer).fit(X, y)

    ``search.predict`` would use 0.5, so tune a rule on out-of-fold scores, and predict with that:

    >>> scores = cross_val_predict(search.best_estimator_, X, y, method="predict_proba")
    >>> rule = tune_rule(y, scores, "recall", at_least={"precision": 0.8})
    >>> model = DecisionRuleClassifier(search.best_estimator_, rule).fit(X, y)
    >>> y_pred = model.predict(X)
    """
    if not isinstance(response_method, str) or response_method not in _RESPONSE_METHODS:
        raise ValueError(
            f"Unknown response_method {brief(response_method)}. Choose 'auto', 'predict_proba' or "
            "'decision_function'."
        )
    score = ScoreFunction(
        measure,
        operator,
        undefined=undefined,
        labels=labels,
        pos_label=pos_label,
        threshold=threshold,
        at_least=at_least,
        at_most=at_most,
        top_k=top_k,
        prevalence=prevalence,
        task=task,
    )
    if response_method != "auto" and not score.needs_scores:
        raise ValueError(
            "response_method chooses the scores that threshold or top_k applies to, but neither "
            "is given. Pass one of them, or leave response_method out to score predict."
        )
    measure = score.objective.measure
    options = {"operator": score.objective.operator, **score.keywords}
    is_plain = score.keywords.keys() <= {"undefined", "labels", "pos_label"}
    # These need the estimator, or X.
    if not is_plain or score.objective.operator == "auto" or measure.columns:
        remake = partial(make_scorer, measure, response_method=response_method, **options)
        return RuleScorer(score, response_method, remake)
    # Only what was given is stored: LogisticRegressionCV adds labels and pos_label itself.
    return sklearn.metrics.make_scorer(
        measure, greater_is_better=measure.greater_is_better, **options
    )


def make_cost_scorer(cost_matrix: Any, *, labels: Any = None) -> Any:
    """Make a scikit-learn scorer of minus the mean cost.

    Parameters
    ----------
    cost_matrix : array-like of shape (n_classes, n_classes), or DataFrame
        Rows are true classes and columns are predictions. A DataFrame is aligned by label, and
        may have columns for actions that are not classes, such as "review".
    labels : array-like, default=None
        The class of each row and column of an array. By default, the classes that the
        estimator was fitted on and those of the samples being scored, sorted, so a fold may
        lack a class.

    Returns
    -------
    scorer : callable
        For the ``scoring`` parameter of scikit-learn's searches and cross-validation.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_aggmetrics import make_cost_scorer
    >>> X, y = [[0], [1], [2], [3]], ["ham", "ham", "ham", "spam"]
    >>> make_cost_scorer([[0, 1], [5, 0]])(DummyClassifier().fit(X, y), X, y)
    -1.25
    """
    costs = read_cost_matrix(cost_matrix, labels)
    if costs.rows is None:
        return _ScorerOfFittedClasses(costs.values.tolist())
    # The classes travel in the table: LogisticRegressionCV passes a labels= of its own.
    return _scorer(costs.to_frame())


def _scorer(cost_matrix: object, **options: object) -> Any:
    return sklearn.metrics.make_scorer(
        mean_cost, greater_is_better=False, cost_matrix=cost_matrix, **options
    )


class _ScorerOfFittedClasses:
    """A scorer for an array of costs, which asks the estimator for the classes a fold lacks.

    scikit-learn's own scorer never shows the estimator to its function. Everything but the call
    is delegated to such a scorer, so that metadata routing and threshold tuning work.
    """

    def __init__(self, costs: list[list[float]]) -> None:
        self.costs = costs
        self.scorer = _scorer(costs)

    def __call__(
        self, estimator: Classifier, X: object, y_true: object, **metadata: object
    ) -> float:
        fitted, true = getattr(estimator, "classes_", None), read(y_true, "y_true")
        if fitted is None or true.is_matrix:
            return float(self.scorer(estimator, X, y_true, **metadata))
        classes = union(read_labels(fitted, "classes_"), true_classes(true))
        check_one_order(classes, true.order)
        return float(_scorer(self.costs, labels=classes)(estimator, X, y_true, **metadata))

    def set_score_request(self, **requests: bool | str | None) -> Self:
        self.scorer.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.scorer, name)

    def __reduce__(self) -> tuple[object, ...]:
        return make_cost_scorer, (self.costs,), {"scorer": self.scorer}

    def __repr__(self) -> str:
        return f"make_cost_scorer({self.costs})"
