"""``FoldAverageClassifier``: the models of the folds, as one classifier."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from .._decisions._meta_classifier import ScoringClassifier
from .._decisions._rule_classifier import dtype_of
from .._input._containers import dense, from_tensor, take
from .._input._labels import as_labels
from .._input._model_scores import DEFAULT_THRESHOLDS, Scores, choose_method
from .._typing import Array, Classifier, Codes, Floats
from ..exceptions import brief, check_pickle_version
from ._fitting import features_of, read_splits, read_target, samples_of, take_columns

_VERSION = 1  # holds the parameters, and the attributes that _keep sets


class FoldAverageClassifier(ScoringClassifier):
    """A classifier whose scores are the mean of those of one model for each fold.

    With ``confidence_level``, the tuning estimators return one. Their limits were tested on the
    scores of these models, and a model that is fitted on all the samples has other scores.

    Parameters
    ----------
    estimator : classifier
        ``fit`` fits a clone of it on each training set.
    cv : int, float, splitter or iterable of splits, default=None
        As in scikit-learn: 5 folds by default, stratified unless the data is multilabel.
    voting : {"soft", "hard"}, default="soft"
        Whether ``predict`` follows the mean score, or the majority of the models' predictions.

    Attributes
    ----------
    estimators_ : list of classifiers
        The fitted models.
    classes_ : ndarray
        The classes, or the numbers of the columns of multilabel data.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_aggmetrics import FoldAverageClassifier
    >>> X, y = make_classification(random_state=0)
    >>> model = FoldAverageClassifier(LogisticRegression(), cv=3).fit(X, y)
    >>> len(model.estimators_), model.predict_proba(X).shape
    (3, (100, 2))
    """

    _fitted_name = "_first"

    def __init__(self, estimator: Any, *, cv: Any = None, voting: str = "soft") -> None:
        self.estimator = estimator
        self.cv = cv
        self.voting = voting

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit a model on each training set.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Class labels, or a 0/1 matrix.
        **params
            ``groups`` goes to the splitter and the rest to the classifier. With metadata routing,
            each goes where it is requested.

        Returns
        -------
        self
        """
        if self.voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {brief(self.voting)}.")
        y, classes, truth = read_target(y)
        X, y = indexable(X, y)
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            params, split_params = routed.estimator.fit, routed.splitter.split
        else:
            split_params = {"groups": params.pop("groups")} if "groups" in params else {}
        splits = read_splits(self.cv, X, truth if truth.ndim == 2 else classes[truth], split_params)
        trains, models = [train for train, _ in splits], []
        for train in trains:
            own = {name: samples_of(value, train, len(truth)) for name, value in params.items()}
            X_train = features_of(self.estimator, X, train, train)
            models.append(clone(self.estimator).fit(X_train, take(y, train), **own))
        return self._keep(models, trains, y)

    def _keep(self, models: list[Classifier], trains: Sequence[Codes], y: object) -> Self:
        _, self.classes_, truth = read_target(y)
        self.estimators_, self._is_multilabel, self._dtype = models, truth.ndim == 2, dtype_of(y)
        self._n_samples = len(truth)
        # Each model takes the columns of a precomputed kernel that it was fitted on.
        self._columns = list(trains) if get_tags(self.estimator).input_tags.pairwise else None
        return self

    def predict(self, X: Any) -> Array:
        """Predict by the mean score, or by the majority.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        check_is_fitted(self)
        if self.voting == "hard":
            answers = (model.predict(features) for model, features in self._each(X))
            votes = np.array([dense(from_tensor(answer)) for answer in answers])
            flat, outcomes = pd.factorize(votes.ravel(), sort=votes.dtype != object)
            codes = flat.reshape(votes.shape)
            n_agreeing = np.array([(codes == own).sum(axis=0) for own in codes])
            # A tie goes to the first of the outcomes, as in scikit-learn's VotingClassifier.
            winners = np.where(n_agreeing == n_agreeing.max(axis=0), codes, len(outcomes))
            return np.asarray(outcomes[winners.min(axis=0)])
        method = choose_method(self._first, "auto")
        scores = self._mean(X, method)
        if self._is_multilabel:
            return (scores > DEFAULT_THRESHOLDS[method]).astype(self._dtype)
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where the parameters of ``fit`` go.

        Returns
        -------
        routing : MetadataRouter
        """
        fit, split = (MethodMapping().add(caller="fit", callee=name) for name in ("fit", "split"))
        router = MetadataRouter(owner=type(self).__name__)
        router.add(estimator=self.estimator, method_mapping=fit)
        return router.add(splitter=self.cv, method_mapping=split)

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_version": _VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_pickle_version("FoldAverageClassifier", state.pop("_version"), _VERSION)
        super().__setstate__(state)

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return super().n_features_in_ if self._columns is None else self._n_samples

    @property
    def _first(self) -> Classifier:
        return self.estimators_[0]

    def _offers(self, method: str) -> bool:
        return hasattr(getattr(self, "estimators_", [self.estimator])[0], method)

    def _answer(self, method: str, X: object) -> Floats:
        if method == "predict_log_proba":
            with np.errstate(divide="ignore"):
                return np.log(self._mean(X, "predict_proba"))
        scores = self._mean(X, method)
        if method == "predict_proba" or len(self.classes_) != 2 or self._is_multilabel:
            return scores
        return scores[:, 1] if np.array_equal(scores[:, 0], -scores[:, 1]) else scores

    def _each(self, X: object) -> Iterator[tuple[Classifier, object]]:
        """Yield each model with its features."""
        for at, model in enumerate(self.estimators_):
            yield model, X if self._columns is None else take_columns(X, self._columns[at])

    def _mean(self, X: object, method: str) -> Floats:
        """Return a column for each class or label. A model that lacks a class gives it 0."""
        check_is_fitted(self)
        n_labels, total = len(self.classes_) if self._is_multilabel else None, np.zeros(1)
        for model, features in self._each(X):
            scores = Scores.from_model(model, features, method, n_labels)
            if n_labels is None:
                scores = scores.with_classes(as_labels(self.classes_, "y"))
            total = total + scores.values
        return total / len(self.estimators_)
