"""What scikit-learn expects of a classifier that wraps another: tags, features and routing."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from .._evaluation._folds import as_index
from .._measures import Measure, get_measure
from .._typing import Array, Codes
from ..exceptions import MeasureWarning, warn

Split = tuple[Codes, Codes]  # the positions of the training samples, and of the test samples


class MetaClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that takes the same input as its ``estimator``."""

    estimator: Any
    _fitted_name = "estimator_"  # the attribute that holds the fitted copy

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return int(getattr(self, self._fitted_name).n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features seen in ``fit``."""
        return np.asarray(getattr(self, self._fitted_name).feature_names_in_)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = replace(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags = replace(inner.classifier_tags)
        return tags


class CrossValidatedClassifier(MetaClassifier):
    """A classifier that chooses something on the test sets of ``cv``."""

    cv: Any

    def get_metadata_routing(self) -> Any:
        """Say where the parameters of ``fit`` go.

        Returns
        -------
        routing : MetadataRouter
        """
        fit, split = (MethodMapping().add(caller="fit", callee=name) for name in ("fit", "split"))
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=fit)
            .add(splitter=self.cv, method_mapping=split)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: _with_measures(name, value) for name, value in super().__getstate__().items()}

    def _route(
        self, params: dict[str, Any], used_elsewhere: Iterable[str] = ()
    ) -> tuple[dict[str, Any], dict[str, Any], Any]:
        """Return the parameters of the estimator and the splitter, and the counts' weights."""
        if not get_config()["enable_metadata_routing"]:
            rest = {name: value for name, value in params.items() if name != "groups"}
            groups = {"groups": params["groups"]} if "groups" in params else {}
            return rest, groups, params.get("sample_weight")
        asked = super().get_metadata_routing().fit.requests["sample_weight"]
        weights = params.get("sample_weight") if asked else None
        elsewhere = MetadataRequest(owner=type(self).__name__)  # or these would count as unknown
        for name in used_elsewhere:
            elsewhere.fit.add_request(param=name, alias=True)
        if isinstance(asked, str):  # an enclosing router hands an alias over under the plain name
            weights = params.get(asked, weights)
            elsewhere.fit.add_request(param=asked, alias=True)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = self.get_metadata_routing().add(elsewhere=elsewhere, method_mapping=mapping)
        routed = process_routing(router, "fit", **params)
        if asked is None and params.get("sample_weight") is not None:
            warn(
                f"sample_weight is passed, but {type(self).__name__} neither requests nor declines "
                "it, so its choice is unweighted. Call set_fit_request(sample_weight=True) or "
                "set_fit_request(sample_weight=False) on it.",
                MeasureWarning,
            )
        return dict(routed.estimator.fit), dict(routed.splitter.split), weights

    def _splits(self, X: Any, y: Any, params: dict[str, Any]) -> list[Split]:
        given = check_cv(self.cv, y, classifier=True).split(X, y, **params)
        positions = np.arange(y.shape[0])
        splits = [(positions[as_index(train)], positions[as_index(test)]) for train, test in given]
        if not splits:
            raise ValueError("cv gives no splits. Pass a splitter, or a list of (train, test).")
        return splits


def _with_measures(name: str, value: Any) -> Any:
    """Replace a parameter's bare formulas by measures, which pickle even if they are lambdas."""
    if name == "measure" and isinstance(value, tuple):
        return tuple(_with_measures(name, part) for part in value)
    if name == "measure" and callable(value) and not isinstance(value, Measure):
        with suppress(TypeError, ValueError):  # fit reports a bad formula
            return get_measure(value)
    if name in ("at_least", "at_most") and isinstance(value, Mapping):
        return {_with_measures("measure", key): limit for key, limit in value.items()}
    if name == "_rules":  # the parameters as a search was fitted with them
        return {key: _with_measures(key, rule) for key, rule in value.items()}
    return value
