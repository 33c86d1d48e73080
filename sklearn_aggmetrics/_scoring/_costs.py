"""``make_cost_scorer``: the mean cost under a cost matrix, as a scorer."""

from typing import Any, Self

import sklearn.metrics

from .._evaluation._mean_cost import mean_cost
from .._input._codes import sorted_classes, to_codes
from .._input._containers import read
from .._input._cost_matrix import check_one_order, read_cost_matrix
from .._input._labels import read_labels, union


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


def _scorer(cost_matrix: Any, **options: Any) -> Any:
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

    def __call__(self, estimator: Any, X: Any, y_true: Any, **metadata: Any) -> float:
        fitted, true = getattr(estimator, "classes_", None), read(y_true, "y_true")
        if fitted is None or true.is_matrix:
            return float(self.scorer(estimator, X, y_true, **metadata))
        classes = union(read_labels(fitted, "classes_"), sorted_classes(to_codes(true)))
        check_one_order(classes, true.order)
        return float(_scorer(self.costs, labels=classes)(estimator, X, y_true, **metadata))

    def set_score_request(self, **requests: Any) -> Self:
        self.scorer.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.scorer, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_cost_scorer, (self.costs,), {"scorer": self.scorer}

    def __repr__(self) -> str:
        return f"make_cost_scorer({self.costs})"
