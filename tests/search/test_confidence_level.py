"""Constraints of a search that must hold at their confidence bounds."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GroupKFold, RepeatedKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

import sklearn_aggmetrics as agg
from tests.benchmarks.limits import Given, on_design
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
    search.set_params(at_least={"precision": 0.5})
    with pytest.raises(ValueError, match="more than once"):
        search.set_params(cv=RepeatedKFold(n_repeats=2)).fit(X, y)


@pytest.mark.parametrize("tunes", [False, True])
@pytest.mark.filterwarnings("ignore:The corrected score is unreliable")
def test_copies_in_a_group_are_no_more_evidence(tunes):
    rng = np.random.default_rng(0)
    X = rng.random((60, 1)).repeat(30, axis=0)
    y, groups = 1 * (rng.random(60).repeat(30) < X[:, 0]), np.arange(60).repeat(30)
    reached = agg.score(y, X[:, 0], "accuracy", threshold=0.5)
    options = {"at_least": {"accuracy": reached - 0.03}, "confidence_level": 0.95}
    search = agg.MeasureSearchCV(Given(), {}, tune_threshold=tunes, cv=3, **options).fit(X, y)
    search.set_params(cv=GroupKFold(3))
    with pytest.raises(agg.NoFeasibleThresholdError):
        search.fit(X, y, groups=groups)
    search.set_params(at_least={"accuracy": reached - 0.25}).fit(X, y, groups=groups)
    assert search.rank(n_resamples=50)["score"].tolist() == pytest.approx([search.best_score_])
    assert search.corrected_score(n_resamples=40, random_state=0).low < search.best_score_


@pytest.mark.parametrize("design", ["lognormal weights", "prevalence", "20 groups"])
def test_the_level_holds_with_weights_and_groups(design):
    shares = on_design(design, "recall", n_runs=30)
    assert shares["found"] == 1
    assert shares["broken"] <= 5 / 30  # the risk is a tenth
    assert shares["value"] < 0.95


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("limited", ["recall", "informedness"])
def test_each_label_may_have_a_bound_with_weights_and_groups(task, limited):
    X, y = data(task, 900)
    weights, groups = 1 + np.arange(900) % 3, np.arange(900) // 3
    options = {"at_least": {(limited, None): 0.05}, "confidence_level": 0.9, "cv": GroupKFold(3)}
    model = ExtraTreesClassifier(5, min_samples_leaf=5, random_state=0)
    tuner = agg.PerLabelThresholdClassifierCV(model, **options)
    tuner.fit(X, y, groups=groups, sample_weight=weights)
    assert agg.score(y, tuner.predict(X), limited, None).min() > 0.05
