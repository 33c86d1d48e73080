"""The rule of least cost learns from the labels. Each rule is judged on new samples."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import sklearn_aggmetrics as agg
from tests.benchmarks.least_cost import MODELS, excess, excesses, population, review_costs

COST = agg.cost_measure(review_costs(2))
y, LOGS = population(2, 4000, 0)
NEW_y, NEW = population(2, 5000, 1)
ESTIMATORS = {
    "search": lambda model, **own: agg.MeasureSearchCV(model, {}, tune_threshold=True, **own),
    "classifier": agg.PerLabelThresholdClassifierCV,
}
each_estimator = pytest.mark.parametrize("tuned", ESTIMATORS.values(), ids=ESTIMATORS)


def downsampled(y):
    """Keep a sixth of the first class. Return the samples, and the weights that undo it."""
    kept = (y > 0) | (np.arange(len(y)) % 6 == 0)
    return kept, np.where(y[kept] > 0, 1.0, 6.0)


@pytest.mark.parametrize("n_classes", [2, 3, 10])
@pytest.mark.parametrize("model", ["class weights", "too sure", "too unsure"])
def test_distorted_probabilities_are_mended(model, n_classes):
    tuned, untuned = excesses(model, n_classes, 2000, 2)
    assert tuned < 0.01 < 0.04 < untuned


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_small_tuning_set_does_no_harm_to_right_probabilities(n_classes):
    assert excesses("calibrated", n_classes, 100, 30)[0] < 0.01


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_right_for", ["the samples", "the population", "neither"])
@pytest.mark.parametrize("keyword", ["prevalence", "sample_weight", "sample_count"])
def test_downsampling_is_undone(keyword, is_right_for, n_classes):
    (y, logs), new = population(n_classes, 6000, 0), population(n_classes, 5000, 1)[1]
    kept, weights = downsampled(y)
    scores_of = {
        "the samples": lambda own: softmax(own - np.log(6) * np.eye(n_classes)[0], axis=1),
        "the population": np.exp,
        "neither": MODELS["too sure"],
    }[is_right_for]
    given = dict(enumerate(np.bincount(y) / len(y))) if keyword == "prevalence" else weights
    cost = agg.cost_measure(review_costs(n_classes))
    rule = agg.tune_rule(y[kept], scores_of(logs[kept]), cost, **{keyword: given})
    assert excess(rule.predict(scores_of(new)), new) < 0.01


def test_weights_choose_the_samples_to_learn_from():
    noise = np.random.default_rng(0).permutation(y)
    scores = np.tile(MODELS["too sure"](LOGS), (2, 1))
    weights = np.repeat([1e-6, 1e-10], len(y))
    rule = agg.tune_rule(np.append(y, noise), scores, COST, sample_weight=weights)
    assert excess(rule.predict(MODELS["too sure"](NEW)), NEW) < 0.01


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("scores_of", [lambda own: 7 * own + 2, lambda own: 1 / (1 + 9**-own)])
def test_one_column_of_margins_or_probabilities(scores_of, pos_label):
    old, new = (scores_of(own[:, pos_label] - own[:, 1 - pos_label]) for own in (LOGS, NEW))
    stored = pickle.dumps(agg.tune_rule(y, old, COST, pos_label=pos_label))
    assert b"sklearn_aggmetrics._" not in stored
    assert excess(pickle.loads(stored).predict(new), NEW) < 0.01


def test_equal_scores_give_the_best_constant_action():
    rule = agg.tune_rule(y, np.full(len(y), 0.99), COST)
    assert rule.predict([0.99, 0.99]).tolist() == ["review", "review"]


def test_one_class_leaves_probabilities_as_they_are_and_margins_unknown():
    rule = agg.tune_rule([0, 0, 0], [0.1, 0.2, 0.3], COST)
    assert rule.predict([0.01, 0.5, 0.99]).tolist() == [0, "review", 1]
    with pytest.raises(ValueError, match="both classes"):
        agg.tune_rule([0, 0, 0], [-1.5, 0.2, 3], COST)


@each_estimator
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(class_weight="balanced"), LogisticRegression(C=1e-4), LinearSVC()],
    ids=["class weights", "regularised", "margins"],
)
def test_the_estimators_calibrate_the_model_that_they_ship(tuned, model):
    fitted = tuned(model, measure=COST).fit(np.diff(LOGS), y)
    assert excess(fitted.predict(np.diff(NEW)), NEW) < 0.01


@each_estimator
@pytest.mark.parametrize("model", [{"class_weight": "balanced"}, {"C": 1e-4}], ids=str)
def test_the_estimators_calibrate_three_classes(tuned, model):
    (y, logs), (new_y, new) = population(3, 4000, 0), population(3, 10_000, 1)
    X, new_X = (own - own.mean(axis=1, keepdims=True) for own in (logs, new))
    cost, model = agg.cost_measure(review_costs(3)), LogisticRegression(**model)
    found = excess(tuned(model, measure=cost).fit(X, y).predict(new_X), new)
    # Strong regularisation loses something that no temperature brings back.
    scores = model.fit(X, y).predict_proba(new_X)
    in_hindsight = excess(agg.tune_rule(new_y, scores, cost).predict(scores), new)
    assert found < in_hindsight + 0.01 < 0.05


@each_estimator
@pytest.mark.parametrize(
    ("names", "given"),
    [
        ([0, 1], {"prevalence": y.mean()}),
        ([0, 1], {"prevalence": 1 - y.mean(), "pos_label": 0}),
        ([0, 1], {"prevalence": {0: 1 - y.mean(), 1: y.mean()}}),
        ([False, True], {"prevalence": y.mean()}),
        (["ok", "bad"], {"prevalence": y.mean(), "pos_label": "bad"}),
        (["ok", "bad"], {"prevalence": {"ok": 1 - y.mean(), "bad": y.mean()}}),
    ],
)
def test_the_estimators_take_a_prevalence(tuned, names, given):
    costs = pd.DataFrame(review_costs(2).to_numpy(), names, [*names, "review"])
    kept, _ = downsampled(y)
    fitted = tuned(LogisticRegression(), measure=agg.cost_measure(costs), **given)
    predicted = fitted.fit(np.diff(LOGS[kept]), np.array(names)[y[kept]]).predict(np.diff(NEW))
    assert excess(review_costs(2).columns[costs.columns.get_indexer(predicted)], NEW) < 0.02
    on_new = agg.mean_cost(np.array(names)[NEW_y], predicted, costs)
    assert abs(fitted.best_score_) == pytest.approx(on_new, rel=0.15)


def test_a_search_with_a_prevalence_ranks_and_corrects():
    kept, _ = downsampled(y)
    search = ESTIMATORS["search"](LogisticRegression(), measure=COST, prevalence=y.mean())
    search.fit(np.diff(LOGS[kept]), y[kept])
    assert search.rank(n_resamples=100)["score"].item() == pytest.approx(-search.best_score_)
    corrected = search.corrected_score(n_resamples=100, random_state=0)
    assert corrected.low < -search.score(np.diff(NEW), NEW_y) < corrected.high


@pytest.mark.parametrize("action", ["review", 2])
def test_the_accuracy_of_the_shipped_model_counts_an_action_as_not_right(action):
    cost = agg.cost_measure(review_costs(2).rename(columns={"review": action}))
    search = ESTIMATORS["search"](LogisticRegression(), measure=cost).fit(np.diff(LOGS), y)
    weights, is_right = 1 + NEW_y, search.predict(np.diff(NEW)) == NEW_y
    found = search.best_estimator_.score(np.diff(NEW), NEW_y, weights)
    assert found == pytest.approx(np.average(is_right, weights=weights))
