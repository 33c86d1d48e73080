"""Constraints of a search that must hold at their confidence bounds."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, RepeatedKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

import sklearn_aggmetrics as agg
from tests.search.models import data
from tests.tuned import tuned_threshold


@pytest.mark.parametrize(
    ("task", "operator", "limit"),
    [
        ("binary", "binary", {"precision": 0.5}),
        ("multiclass", "macro", {("recall", None): 0.05}),
        ("multilabel", "macro", {"precision": 0.3}),
    ],
)
@pytest.mark.filterwarnings("ignore:The corrected score is unreliable")
def test_the_thresholds_are_those_of_tune_rule(task, operator, limit):
    X, y = data(task, 600)
    model = OneVsRestClassifier(GaussianNB()) if task == "multilabel" else GaussianNB()
    options = {"at_least": limit, "confidence_level": 0.9}
    search = agg.MeasureSearchCV(model, {}, measure="f2", tune_threshold=True, **options).fit(X, y)
    scores = cross_val_predict(model, X, y, method="predict_proba")
    best = tuned_threshold(y, scores, "f2", operator, **options)
    np.testing.assert_allclose(search.thresholds_, np.atleast_1d(best.threshold))
    assert search.rank(n_resamples=50)["score"].tolist() == pytest.approx([best.score])
    assert search.corrected_score(n_resamples=40, random_state=0).low < best.score


def test_the_bound_leaves_a_margin():
    X, y = data("binary", 600)
    search = agg.MeasureSearchCV(
        GaussianNB(), {}, measure="recall", tune_threshold=True, at_least={"precision": 0.5}
    )
    plain = search.fit(X, y).thresholds_
    assert search.set_params(confidence_level=0.95).fit(X, y).thresholds_ > plain


def test_samples_that_are_no_independent_evidence_are_refused():
    X, y = data("binary")
    search = agg.MeasureSearchCV(GaussianNB(), {}, confidence_level=0.95)
    with pytest.raises(ValueError, match="applies to constraints"):
        search.fit(X, y)
    with pytest.raises(ValueError, match="equal weight"):
        search.set_params(at_least={"precision": 0.5}).fit(X, y, sample_weight=1 + y)
    with pytest.raises(ValueError, match="more than once"):
        search.set_params(cv=RepeatedKFold(n_repeats=2)).fit(X, y)


def test_groups_are_refused():
    X, y = data("binary")
    options = {"at_least": {"precision": 0.5}, "confidence_level": 0.95, "cv": GroupKFold(3)}
    for tuner in (
        agg.MeasureSearchCV(GaussianNB(), {}, **options),
        agg.PerLabelThresholdClassifierCV(GaussianNB(), operator="binary", **options),
    ):
        with pytest.raises(ValueError, match="needs independent samples"):
            tuner.fit(X, y, groups=np.arange(len(y)) // 4)
