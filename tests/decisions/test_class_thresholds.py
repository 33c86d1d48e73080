"""A threshold for each of three or more classes: the rule, its search and the classifier."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import PerLabelThresholdClassifierCV as Tuned
from sklearn_aggmetrics.exceptions import NoFeasibleThresholdError

from ..warned import warns
from .test_thresholds import approx, quiet

PROBABILITIES = np.array([[0.8, 0.1, 0.1], [0.5, 0.4, 0.1], [0.5, 0.1, 0.4]])
COSTS = np.array([[0, 1, 1], [12, 0, 12], [1, 1, 0]])


def calibrated(n_samples, sizes, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(sizes, n_samples)
    return (p.cumsum(axis=1)[:, :-1] < rng.random((n_samples, 1))).sum(axis=1), p


def predict(p, found):
    return (p / found.threshold.to_numpy()).argmax(axis=1)


def test_the_largest_probability_over_threshold_wins():
    assert agg.score([0, 1, 2], PROBABILITIES, "f1", "macro", threshold=[0.6, 0.2, 0.2]) == 1
    y, named = list("abc"), pd.DataFrame(PROBABILITIES, columns=list("abc"))
    for scores, keywords in [
        (sparse.csr_array(PROBABILITIES), {"threshold": np.array([3, 1, 1])}),
        (PROBABILITIES, {"threshold": {"c": 0.2, "a": 0.6, "b": 0.2}}),
        (named[list("cab")], {"threshold": pd.Series([0.6, 0.2, 0.2], y)}),
        (named[list("cab")], {"threshold": [0.2, 0.6, 0.2]}),
        (named, {"threshold": [0.2, 0.2, 0.6], "labels": list("cba")}),
    ]:
        assert agg.score(y, scores, "accuracy", **keywords) == 1


def test_ties_go_to_the_first_column_in_any_container():
    p = np.random.default_rng(0).integers(0, 3, (200, 4)) / 8
    thresholds = np.array([1, 0.5, 1, 0.5])
    expected = (p / thresholds).argmax(axis=1)
    for scores in (p, p.astype(np.float32), sparse.csr_array(p)):
        assert agg.score(expected, scores, "accuracy", threshold=thresholds) == 1


@pytest.mark.parametrize(
    ("scores", "threshold", "message"),
    [
        (PROBABILITIES, 0.5, "one threshold for each class"),
        (PROBABILITIES, [0.5, 0.5], r"shape \(2,\)"),
        (PROBABILITIES, [0.5, 0, 0.5], "above 0"),
        (PROBABILITIES, {0: 0.5, 2: 0.5}, "threshold has no"),
        (np.log(PROBABILITIES), [1, 1, 1], "need probabilities.*softmax"),
    ],
)
def test_bad_thresholds(scores, threshold, message):
    with pytest.raises(ValueError, match=message):
        agg.score([0, 1, 2], scores, "accuracy", threshold=threshold)


def test_the_search_needs_probabilities_and_an_average():
    with pytest.raises(ValueError, match="need probabilities"):
        agg.best_threshold([0, 1, 2], 5 * PROBABILITIES, "f1", "macro")
    with pytest.raises(ValueError, match="operator='binary' does not apply"):
        agg.best_threshold([0, 1, 2], PROBABILITIES, "f1")


@quiet
@pytest.mark.parametrize(
    ("measure", "operator"),
    [
        *(("f2", operator) for operator in ("macro", "weighted", "micro", "samples")),
        ("fnr", "macro"),
        ("dor", "macro"),
        *((name, "overall") for name in ("qwk", "macro_mae", "matthews_corrcoef")),
        (
            agg.make_measure(
                lambda matrix: np.diag(matrix).min(), input="matrix", greater_is_better=True
            ),
            "overall",
        ),
    ],
)
@pytest.mark.parametrize("labels", [None, [3, 1]])
def test_a_small_sample_gets_the_best_power_of_the_prior(measure, operator, labels):
    y, p = calibrated(36, [2, 1, 1, 0.5], seed=1)
    weights = np.random.default_rng(0).random(36)
    scores = pd.DataFrame(p, columns=list("0123"))
    data = {"sample_weight": weights, "undefined": "smooth"}
    data["labels"] = None if operator == "overall" else labels
    prior, sign = np.bincount(y, weights), agg.get_measure(measure).sign
    powers = np.append(np.arange(-10, 21) / 10, np.arange(1, 20, 2) / 20)
    values = [
        agg.score(y, (p / prior**t).argmax(axis=1), measure, operator, **data) for t in powers
    ]
    found = agg.best_threshold(y, scores, measure, operator, **data)
    assert sign * found.score == approx(max(sign * value for value in values))
    assert found.score == agg.score(y, scores, measure, operator, threshold=found.threshold, **data)


@pytest.mark.parametrize("n_classes", [3, 20])
def test_free_thresholds_come_near_the_least_cost(n_classes):
    costs = np.ones((n_classes, 1)) - np.eye(n_classes)
    costs[1] *= 12
    (y, p), (y_new, p_new) = (calibrated(4000, [0.5] * n_classes, seed) for seed in (0, 1))
    found = agg.best_threshold(y, p, agg.cost_measure(costs))
    plain, tuned, least = (
        costs[y_new, chosen].mean()
        for chosen in (p_new.argmax(axis=1), predict(p_new, found), (p_new @ costs).argmin(axis=1))
    )
    assert tuned - least < 0.2 * (plain - least)


def test_thresholds_are_not_freed_to_fit_noise():
    for seed in range(4):
        y, p = calibrated(400, [1, 0.8, 0.5, 0.3, 0.2], seed)
        logs = np.log([agg.best_threshold(y, p, "accuracy").threshold, np.bincount(y)])
        assert np.linalg.matrix_rank(logs - logs.mean(axis=1, keepdims=True), 1e-6) == 1


def test_the_same_samples_in_any_form_give_the_same_thresholds():
    y, p = calibrated(150, [1, 1, 1])
    cost, rng = agg.cost_measure(COSTS), np.random.default_rng(0)
    counts = rng.integers(0, 30, 150)
    at = rng.permutation(np.arange(150).repeat(counts))
    expected = agg.best_threshold(y[at], p[at], cost).threshold
    assert expected[1] < 0.2
    for truth, scores, keywords in [
        (y, p, {}),
        (y, sparse.csr_array(p), {}),
        (y, p, {"sample_weight": np.full(150, 0.1)}),
        (np.eye(3)[y], p, {"task": "multiclass"}),
        (y, pd.DataFrame(p[:, ::-1], columns=[2, 1, 0]), {}),
    ]:
        found = agg.best_threshold(truth, scores, cost, sample_count=counts, **keywords)
        assert found.threshold.sort_index().tolist() == approx(expected.tolist())


def test_tokens_with_padding():
    y, p = calibrated(120, [2, 1, 0.5])
    y[::7] = -100
    keywords = {"elementwise": True, "class_axis": -1, "ignore_index": -100}
    found = agg.best_threshold(y.reshape(10, 12), p.reshape(10, 12, 3), "f1", "macro", **keywords)
    expected = agg.best_threshold(y[y >= 0], p[y >= 0], "f1", "macro")
    assert (found.score, found.threshold.tolist()) == (expected.score, expected.threshold.tolist())


def test_prevalence_comes_near_bayes_rule():
    (y, p), (y_new, p_new) = (
        calibrated(n, [3, 1, 0.3], seed) for seed, n in enumerate([300, 9000])
    )
    shares = dict.fromkeys(range(3), 1 / 3)
    found = agg.best_threshold(y, p, "accuracy", prevalence=shares)
    bayes = recall_score(y_new, (p_new / [3, 1, 0.3]).argmax(axis=1), average="macro")
    assert recall_score(y_new, predict(p_new, found), average="macro") > bayes - 0.03


def test_constraints_are_met_or_refused():
    y, p = calibrated(600, [3, 1, 0.3])
    limits = {"at_least": {("recall", None): 0.5}}
    plain, confident = (
        recall_score(y, predict(p, found), average=None).min()
        for level in (None, 0.9)
        for found in [agg.best_threshold(y, p, "accuracy", confidence_level=level, **limits)]
    )
    assert 0.5 <= plain < confident
    with pytest.raises(NoFeasibleThresholdError, match=r"not exact.*macro recall 0\.\d"):
        agg.best_threshold(y, p, "accuracy", at_least={"recall": 0.95})


def test_the_repr_is_one_short_line():
    with warns("constant_model", agg.MeasureWarning, match="always predicting one class"):
        found = agg.best_threshold(list("abc"), PROBABILITIES[[0, 0, 0]], "accuracy")
    shown = "{'a': 0.3333, 'b': 0.3333, 'c': 0.3333}"
    assert repr(found) == f"BestThreshold(threshold={shown}, score=0.333333)"
    many = repr(agg.best_threshold(np.arange(300), np.eye(300), "accuracy"))
    assert "... and 294 more}" in many
    assert len(many) < 150


@pytest.mark.parametrize("name", ["cifar10_predictions", "20news_predictions"])
def test_balanced_data_loses_next_to_nothing(dataset, name):
    y, p = dataset(name)["y"], dataset(name)["proba"]
    changes = []
    for train, test in KFold(2, shuffle=True, random_state=0).split(y):
        found = agg.best_threshold(y[train], p[train], "f1", "macro")
        chosen = predict(p[test], found), p[test].argmax(axis=1)
        changes.append(np.subtract(*(f1_score(y[test], c, average="macro") for c in chosen)))
    assert np.mean(changes) > -0.003


X, Y = make_classification(
    400, 8, n_informative=5, n_classes=4, weights=[0.6, 0.25, 0.1], random_state=0
)


@pytest.mark.parametrize("names", [[0, 1, 2, 3], [1.0, 2.0, 4.0, 9.0], list("dbca")])
def test_the_classifier_applies_the_thresholds_of_its_out_of_fold_scores(names):
    y, base = np.array(names)[Y], LogisticRegression()
    model = Tuned(base, cv=3).fit(X, y)
    best = agg.best_threshold(
        y, cross_val_predict(base, X, y, cv=3, method="predict_proba"), "f1", "macro"
    )
    assert [*model.thresholds_, model.best_score_] == approx([*best.threshold, best.score])
    expected = model.classes_[predict(base.fit(X, y).predict_proba(X), best)]
    saved = pickle.dumps(model)
    assert b"sklearn_aggmetrics._" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), expected)
    assert (expected != base.predict(X)).any()


def test_the_classifier_takes_the_order_of_the_classes_from_a_categorical():
    words = pd.Series(pd.Categorical.from_codes(Y, ["low", "medium", "high", "top"], ordered=True))
    model = Tuned(FrozenEstimator(GaussianNB().fit(X, words)), measure="qwk")
    expected = agg.best_threshold(Y, GaussianNB().fit(X, Y).predict_proba(X), "qwk")
    assert model.fit(X, words).best_score_ == approx(expected.score)
    with pytest.raises(ValueError, match="distance between them is unknown"):
        model.fit(X, words.astype(str))


@quiet
def test_a_class_may_be_missing_from_a_fold():
    y = np.where(np.arange(400) < 3, 4, Y)
    for cv in (KFold(3), [(np.arange(200), np.arange(200, 400))]):
        model = Tuned(GaussianNB(), cv=cv).fit(X, y)
        assert model.thresholds_.shape == (5,)
        assert model.thresholds_.min() > 0
    with pytest.raises(ValueError, match="was fitted on the classes"):
        Tuned(FrozenEstimator(GaussianNB().fit(X, Y)), cv=2).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_costs_of_missing_a_class_reach_the_bayes_decision(seed):
    rng = np.random.default_rng(seed)
    proba = rng.dirichlet([0.5, 0.5, 1.5], 300)
    y = (proba.cumsum(axis=1) < rng.random((300, 1))).sum(axis=1)
    costs = np.array([[0, 1, 1], [1, 0, 1], [20, 20, 0]])
    bayes = costs[y, (proba @ costs).argmin(axis=1)].mean()
    assert agg.best_threshold(y, proba, agg.cost_measure(costs)).score <= bayes + 1e-12


def test_class_thresholds_never_lose_to_a_constant():
    rng = np.random.default_rng(0)
    y, proba = np.arange(90) % 3, rng.dirichlet([1, 1, 1], 30).repeat(3, axis=0)  # tell nothing
    costs = np.array([[0, 1, 1], [1, 0, 1], [1000, 1000, 0]])
    own = agg.make_measure(lambda m: (m * costs).sum() / m.sum(), input="matrix")
    with warns("constant_model"):
        best = agg.best_threshold(y, proba, own)
    assert best.score == pytest.approx(2 / 3)


def calibrated_long_tail(n_samples, seed):
    rng, prior = np.random.default_rng(seed), np.array([0.6, 0.25, 0.1, 0.05])
    y = rng.choice(4, n_samples, p=prior)
    odds = prior * np.exp(1.5 * (rng.normal(size=(n_samples, 4)) + 1.5 * np.eye(4)[y]))
    return y, odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(4))
def test_weights_that_balance_the_classes_do_not_change_the_best_macro_recall(seed):
    y, proba = calibrated_long_tail(600, seed)
    plain, weighted = (
        agg.best_threshold(y, proba, "recall", "macro", sample_weight=weights).score
        for weights in (None, 1 / np.bincount(y)[y])
    )
    assert weighted == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize("is_balanced", [False, True])
@pytest.mark.parametrize("seed", [0, 1, 73])
def test_the_names_of_the_classes_do_not_change_their_thresholds(seed, is_balanced):
    y, proba = calibrated_long_tail(600, seed)
    weights = 1 / np.bincount(y)[y] if is_balanced else None
    expected, renamed = (
        agg.best_threshold(*sides, "f1", "macro", sample_weight=weights).threshold.to_numpy()
        for sides in ((y, proba), (3 - y, proba[:, ::-1]))
    )
    assert renamed[::-1] == pytest.approx(expected)
