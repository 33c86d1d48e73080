"""Checking a classifier and naming a measure, for both displays."""

from typing import Any

from sklearn.base import is_classifier

from .._measures import Measure


def check_classifier(estimator: Any) -> None:
    if not hasattr(estimator, "predict") or not is_classifier(estimator):
        raise ValueError(
            f"{type(estimator).__name__} is not a classifier. Pass a fitted classifier, or pass "
            "the true labels and the predictions to from_predictions."
        )


def caption(measure: Measure) -> str:
    return measure.name + " (lower is better)" * (measure.sign < 0)
