"""``MinCostClassifier``: the decision of least expected cost."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from .._evaluation._score import mean_cost
from .._input._containers import from_tensor, n_columns
from .._input._cost_matrix import CostMatrix, check_one_order, read_cost_matrix
from .._input._frames import category_order
from .._input._labels import NO_LABELS, positions, read_labels, union
from .._input._model_scores import Scores, gives_margins
from .._typing import Array, Floats, Labels
from ._meta_classifier import MetaClassifier
from ._rule import check_probabilities, least_cost

_MOST_CLASSES = 10_000  # of the default cost matrix: 0.8 GB


class MinCostClassifier(MetaClassifier):
    """Predict the class, or another action, whose expected cost is least.

    The expected cost of an action is its column of the cost matrix, weighted by the predicted
    probabilities of the classes. Nothing is tuned, so the decisions are only as good as the
    probabilities: calibrate them if needed, and don't distort them with ``class_weight``.

    Parameters
    ----------
    estimator : classifier
        It must have ``predict_proba``. Wrap one that is already fitted in
        :class:`~sklearn.frozen.FrozenEstimator`.
    cost_matrix : array-like of shape (n_classes, n_classes), or DataFrame, default=None
        Rows are true classes and columns are predictions. A DataFrame is aligned by label, and
        may have columns for actions that are not classes, such as "review". With None every
        error costs 1, so the most probable class is predicted.
    labels : array-like, default=None
        The class of each row and column of an array. By default, the sorted classes of the
        fitted estimator. Pass it if the training data may lack a class.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of ``estimator``.
    classes_ : ndarray of shape (n_classes,)
        The classes of ``estimator_``.
    actions_ : ndarray of shape (n_actions,)
        What ``predict`` chooses from: the classes that have a column, then the other columns.
        Of equally costly actions, the first is chosen.
    cost_matrix_ : DataFrame
        The costs, with a row for each true class and a column for each of ``actions_``.

    See Also
    --------
    mean_cost : The mean cost of predictions, further actions included.
    make_cost_scorer : The same as a scorer.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_aggmetrics import MinCostClassifier
    >>> costs = pd.DataFrame([[0, 5, 1], [5, 0, 1]], index=[0, 1], columns=[0, 1, "review"])
    >>> model = MinCostClassifier(LogisticRegression(), costs)
    >>> model.fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[0], [2.5], [5]]).tolist()
    [0, 'review', 1]
    """

    def __init__(
        self, estimator: BaseEstimator, cost_matrix: Any = None, *, labels: Any = None
    ) -> None:
        self.estimator = estimator
        self.cost_matrix = cost_matrix
        self.labels = labels

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit the classifier, and match the cost matrix to its classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,)
            The class of each sample.
        **params
            Passed to the classifier's ``fit``. With metadata routing, it must request them.

        Returns
        -------
        self
        """
        if (isinstance(y, list) or hasattr(y, "shape")) and n_columns(y) > 1:
            raise ValueError(
                f"y has {n_columns(y)} columns, but a cost matrix needs one class for each sample. "
                "Pass a column of classes. For multilabel data, wrap this classifier in "
                "sklearn.multioutput.MultiOutputClassifier."
            )
        given = self.cost_matrix
        costs = None if given is None else read_cost_matrix(given, self.labels)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        model = clone(self.estimator)
        model.fit(X, y, **params)
        classes = _classes_of(model)
        if costs is None:
            if len(classes) > _MOST_CLASSES:
                raise ValueError(
                    f"There are {len(classes):,} classes, and the default cost matrix is built for "
                    f"at most {_MOST_CLASSES:,}. Use the classifier itself, since the most "
                    "probable class has the least 0-1 cost."
                )
            costs = CostMatrix(1 - np.eye(len(classes)), classes, classes)
        elif costs.rows is None:
            in_order = union(classes, NO_LABELS)
            check_one_order(in_order, category_order(y))
            costs = costs.named(in_order, "the classifier has")
        assert costs.columns is not None
        costs.rows_of(classes)  # refuses a class that has no row

        # Classes come first, so that a tie does not depend on the order of a table's columns.
        places = positions(classes, costs.columns)
        order = np.argsort(np.where(places < 0, len(classes), places), kind="stable")
        self.estimator_, self.classes_ = model, np.asarray(from_tensor(model.classes_))
        self.actions_ = costs.columns[order] if places.min() < 0 else self.classes_[places[order]]
        self.cost_matrix_ = costs.to_frame().iloc[:, order]
        return self

    def predict(self, X: Any, **params: Any) -> Array:
        """Choose the action of least expected cost for each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        **params
            Passed to the classifier's ``predict_proba``.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            Values of ``actions_``. Numeric classes beside named actions have the dtype object.
        """
        chosen = least_cost(*self._probabilities_and_costs(X, params))
        return np.asarray(self.actions_[chosen])

    def expected_costs(self, X: Any, **params: Any) -> Floats:
        """Return the expected cost of each action for each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        **params
            Passed to the classifier's ``predict_proba``.

        Returns
        -------
        costs : ndarray of shape (n_samples, n_actions)
            The columns are in the order of ``actions_``.
        """
        probabilities, costs = self._probabilities_and_costs(X, params)
        return probabilities @ costs

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """Return the classifier's probabilities, which the costs don't change.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        **params
            Passed to the classifier's ``predict_proba``.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        params = self._routed("predict_proba", params)
        return self.estimator_.predict_proba(X, **params)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return minus the mean cost, or the accuracy if ``cost_matrix`` is None.

        A search with no ``scoring`` therefore chooses the cheapest model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            Their true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample.

        Returns
        -------
        score : float
        """
        if self.cost_matrix is None:
            return float(super().score(X, y, sample_weight))
        return -mean_cost(y, self.predict(X), self.cost_matrix_, sample_weight=sample_weight)

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where the parameters of the methods go.

        Returns
        -------
        routing : MetadataRouter
        """
        mapping = (
            MethodMapping()
            .add(caller="fit", callee="fit")
            .add(caller="predict", callee="predict_proba")
            .add(caller="predict_proba", callee="predict_proba")
        )
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags

    def _routed(self, caller: str, params: dict[str, Any]) -> dict[str, Any]:
        check_is_fitted(self)
        if not get_config()["enable_metadata_routing"]:
            return params
        return dict(process_routing(self, caller, **params).estimator.predict_proba)

    def _probabilities_and_costs(self, X: Any, params: dict[str, Any]) -> tuple[Floats, Floats]:
        params = self._routed("predict", params)
        scores = Scores.from_model(self.estimator_, X, "predict_proba", **params)
        check_probabilities(scores.values)
        rows = positions(read_labels(self.cost_matrix_.index), read_labels(self.classes_))
        return scores.values, self.cost_matrix_.to_numpy()[rows]


def _classes_of(model: BaseEstimator) -> Labels:
    """Return the classes of a fitted model that gives one probability for each."""
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{type(model).__name__} has no predict_proba, and expected costs need probabilities. "
            "Wrap it in sklearn.calibration.CalibratedClassifierCV."
        )
    # A few margins may lie between 0 and 1 by chance, so their range alone would not tell.
    if gives_margins(model):
        raise ValueError(
            "With the objective 'binary:logitraw', predict_proba gives margins, and expected "
            "costs need probabilities. Use the objective 'binary:logistic'."
        )
    return read_labels(from_tensor(model.classes_), "classes_")
