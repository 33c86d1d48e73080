"""On several classes, balanced accuracy and the error rate mean what they do in scikit-learn."""

import pickle

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import sklearn_aggmetrics as agg

approx = pytest.approx
X, y = make_classification(
    1500, 10, n_informative=6, n_classes=4, weights=[0.7, 0.15, 0.1], random_state=0
)
SCORES = LogisticRegression().fit(X, y).predict_proba(X)
p = SCORES.argmax(axis=1)
USUAL = {"balanced_accuracy": metrics.balanced_accuracy_score, "error_rate": metrics.zero_one_loss}
each_name = pytest.mark.parametrize("name", USUAL)


@each_name
def test_with_no_average_named_the_value_is_scikit_learns(name):
    expected, im = approx(USUAL[name](y, p)), agg.IndicatorMatrix(y, p)
    assert agg.score(y, p, name, "auto") == expected
    assert agg.Counts.from_predictions(y, p).compute(name, "auto") == expected
    assert agg.confidence_interval(im, name, "auto").estimate == expected
    assert agg.evaluate(y, p, name).to_frame().value.item() == expected
    halves = agg.evaluate(y, p, name, by=np.arange(len(y)) % 2, confidence_level=0.9).to_frame()
    assert halves.value.tolist() == approx([USUAL[name](y[at::2], p[at::2]) for at in (0, 1)])
    compared = agg.compare({"old": y, "new": p}, name, y_true=y, reference="old", margin=0.1)
    assert abs(compared.verdicts["difference"].item()) == approx(
        abs(USUAL[name](y, y) - USUAL[name](y, p))
    )
    assert not compared.passed


@each_name
def test_a_named_average_is_one_vs_rest(name):
    expected = np.mean([USUAL[name](y == label, p == label) for label in range(4)])
    assert agg.score(y, p, name, "macro") == approx(expected)
    both = agg.evaluate(y, p, [name, f"{name}_macro"]).to_frame()
    assert both.value.tolist() == approx([USUAL[name](y, p), expected])


@each_name
@pytest.mark.parametrize("data", [{"labels": [1, 2]}, {"task": "ordinal"}])
def test_every_sample_counts_as_in_accuracy(name, data):
    expected = approx(USUAL[name](y, p))
    assert agg.score(y, p, name, "auto", **data) == expected
    assert agg.IndicatorMatrix(y, p, **data).compute(name, "auto") == expected
    found = agg.evaluate(y, p, name, confidence_level=0.9, random_state=0, **data).to_frame()
    assert found.value.item() == expected
    assert found.low.item() < found.value.item() < found.high.item() < found.low.item() + 0.15


def test_an_invalid_answer_is_no_class():
    assert agg.score([0, 1, 2, 2], [0, 1, 2, 9], "balanced_accuracy", "auto") == approx(5 / 6)


def test_balanced_accuracy_has_the_interval_of_macro_recall():
    many = np.arange(90) % 30
    im = agg.IndicatorMatrix(many, np.where(np.arange(90) % 4, many, 0))
    found = agg.confidence_interval(im, "balanced_accuracy", "auto", random_state=0)
    expected = agg.confidence_interval(im, "recall_macro", random_state=0)
    assert (found.low, found.high) == approx((expected.low, expected.high))


@each_name
def test_a_scorer_has_it_too(name):
    value = agg.make_scorer(name, "auto")(LogisticRegression().fit(X, y), X, y)
    assert abs(value) == approx(USUAL[name](y, p))


@each_name
def test_soft_predictions_keep_the_average(name):
    assert agg.score(y, SCORES, name, "auto", tnorm="product") == approx(
        agg.score(y, SCORES, name, "macro", tnorm="product")
    )


def test_a_search_has_the_score_of_the_scoring_string():
    grid = {"C": [0.01, 1]}
    search = agg.MeasureSearchCV(LogisticRegression(), grid, measure="balanced_accuracy").fit(X, y)
    theirs = GridSearchCV(LogisticRegression(), grid, scoring="balanced_accuracy").fit(X, y)
    assert search.best_score_ == approx(theirs.best_score_, abs=0.005)  # it pools the folds
    assert pickle.loads(pickle.dumps(search)).score(X, y) == approx(theirs.score(X, y))


def test_a_rule_is_tuned_for_the_usual_measure_and_limit():
    rule = agg.tune_rule(y, SCORES, "balanced_accuracy", at_most={"error_rate": 0.33})
    predicted = rule.predict(SCORES)
    assert metrics.zero_one_loss(y, predicted) <= 0.33
    assert metrics.balanced_accuracy_score(y, predicted) > metrics.balanced_accuracy_score(y, p)
