"""Limits on several labels or classes hold on new samples, and not just by luck."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import sklearn_aggmetrics as agg
from tests.benchmarks.rules import many_classes, many_labels, under_a_floor

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_aggmetrics.exceptions.MeasureWarning",
    "ignore::sklearn.exceptions.UndefinedMetricWarning",
)


@pytest.mark.parametrize(
    ("draw", "measure", "limited", "floor"),
    [
        (partial(many_labels, 2000), "recall_macro", ("precision", "macro"), 0.6),
        (partial(many_labels, 300), "recall_macro", ("precision", "weighted"), 0.65),
        (partial(many_labels, 300), "recall_micro", ("precision", "micro"), 0.7),
        (partial(many_labels, 300), "f1_macro", ("recall", "macro"), 0.7),
        (partial(many_classes, 2000), "recall_macro", ("precision", "macro"), 0.5),
    ],
)
def test_a_floor_holds_on_new_samples(draw, measure, limited, floor):
    found = under_a_floor(draw, measure, limited, floor, 4)
    assert found["tune_rule", "runs"] == 4
    assert found["tune_rule", "broken"] < 0.06 < found["exact", "broken"]
    assert found["tune_rule", "value"] >= found.get(("shared", "value"), 0) - 0.005


@pytest.mark.parametrize("operator", ["macro", "micro", None])
def test_a_floor_that_only_luck_meets_is_refused(operator):
    Y, scores, _, _ = many_labels(1000, 0, n_labels=3, spread=0.01)
    Y[scores.argmax(axis=0), np.arange(3)] = True
    limits = {"at_least": {("precision", operator): 0.9}}
    assert agg.best_threshold(Y, scores, "recall_macro", **limits).score > 0
    with pytest.raises(agg.NoFeasibleThresholdError, match="lucky hits"):
        agg.tune_rule(Y, scores, "recall_macro", **limits)


@pytest.mark.parametrize("operator", ["macro", None])
def test_labels_that_the_scores_separate_meet_any_floor(operator):
    Y = np.arange(12)[:, None] >= [9, 6]
    scores = np.arange(12)[:, None] * [0.01, 10]
    rule = agg.tune_rule(Y, scores, "recall_macro", at_least={("precision", operator): 1})
    assert np.array_equal(rule.predict(scores), Y)


def test_a_limit_that_asks_for_errors_holds_on_the_given_samples():
    Y, scores, _, _ = many_labels(500, 0)
    rule = agg.tune_rule(Y, scores, "f1_macro", at_most={"recall_macro": 0.3})
    assert agg.score(Y, rule.predict(scores), "recall_macro") <= 0.3


def test_a_floor_that_accurate_classes_meet_anyway_costs_nothing():
    y, scores, _, _ = many_classes(500, 0, n_classes=20, spread=20)
    free = agg.tune_rule(y, scores, "recall_macro").predict(scores)
    floor = {"precision": agg.score(y, free, "precision_macro") - 0.005}
    limited = agg.tune_rule(y, scores, "recall_macro", at_least=floor).predict(scores)
    assert agg.score(y, limited, "recall_macro") >= agg.score(y, free, "recall_macro")


@pytest.mark.parametrize("draw", [partial(many_labels, n_labels=5), many_classes])
def test_what_does_not_change_the_thresholds(draw):
    y, scores, _, _ = draw(800, 0)
    floor = {"precision_macro": 0.45}
    rng = np.random.default_rng(0)
    order, weights, counts = rng.permutation(800), rng.uniform(1, 2, 800), rng.integers(0, 4, 800)

    def tuned(at=slice(None), **data):
        rule = agg.tune_rule(y[at], scores[at], "recall_macro", at_least=floor, **data)
        return rule.thresholds.tolist()

    assert tuned(order) == pytest.approx(tuned())
    assert tuned(sample_weight=weights / 1000) == pytest.approx(tuned(sample_weight=weights))
    assert tuned(sample_weight=counts) == pytest.approx(tuned(np.arange(800).repeat(counts)))


@pytest.mark.parametrize("kind", ["mask", "sparse", "top_k", "sparse classes", "absent classes"])
def test_the_floor_holds_on_the_given_samples_of_any_input(kind):
    y, scores, _, _ = (many_classes if "classes" in kind else many_labels)(1000, 0)
    data = {"top_k": 4} if kind == "top_k" else {}
    if kind == "mask":  # the last label is never observed
        data = {"mask": np.random.default_rng(0).random(y.shape) < np.linspace(1, 0, 20)}
    if "sparse" in kind:
        scores = sparse.csr_array(np.where(scores > 0.05, scores, 0))
    if kind == "absent classes":
        y, data = np.where(y == 9, 0, y), {"labels": np.arange(10)}
    floor = {"precision_macro": 0.4}
    rule = agg.tune_rule(y, scores, "recall_macro", at_least=floor, **data)
    assert agg.score(y, scores, "precision_macro", threshold=rule.thresholds, **data) >= 0.4


@pytest.mark.parametrize(
    "tuning",
    [
        agg.PerLabelThresholdClassifierCV,
        partial(agg.MeasureSearchCV, param_grid={}, tune_threshold=True),
    ],
)
def test_the_floor_holds_for_a_tuning_estimator(tuning):
    Y, X, Y_new, X_new = many_labels(2000, 0, n_labels=10, shown=np.asarray)
    model = OneVsRestClassifier(LogisticRegression())
    model = tuning(model, measure="recall_macro", at_least={"precision_macro": 0.5}, cv=3).fit(X, Y)
    assert agg.score(Y_new, model.predict(X_new), "precision_macro") > 0.47
    assert b"_lucky_hits" not in pickle.dumps(model)
