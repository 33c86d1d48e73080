"""``rank`` and ``corrected_score``, held to slow versions that use the public functions."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureSearchCV, MeasureWarning
from tests.benchmarks.search import RULES, error_of_rule
from tests.search.models import Column, columns, noisy_scores

from ..warned import warns

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


def fitted(X, y, params=None, **options):
    options = {"cv": KFold(2), "random_state": 0, **options}
    return MeasureSearchCV(Column(), columns(X.shape[1]), **options).fit(X, y, **params or {})


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize(("measure", "operator"), [("mcc", "macro"), ("fdr", "binary")])
def test_a_ranking_equals_a_search_by_that_measure(measure, operator, tune):
    X, y = noisy_scores("binary")
    y = y + 1  # "binary" scores class 1, while an average thresholds class 2
    search = fitted(X, y, operator="weighted", tune_threshold=tune)
    before = search.best_index_, search.best_score_
    ranking = search.rank(measure, operator, n_resamples=100)
    other = fitted(X, y, measure=measure, operator=operator, tune_threshold=tune)
    sign = agg.get_measure(measure).sign
    assert ranking.index[0] == other.best_index_
    assert ranking["score"].tolist() == sorted(ranking["score"], reverse=sign > 0)
    np.testing.assert_allclose(
        sign * ranking["score"].sort_index(), other.cv_results_["mean_test_score"]
    )
    np.testing.assert_allclose(ranking["difference"], ranking["score"] - ranking["score"].iloc[0])
    assert ranking["difference"].between(ranking["low"], ranking["high"]).all()
    assert (search.best_index_, search.best_score_) == before


@pytest.mark.parametrize(("measure", "sign"), [("recall", -1), ("fnr", 1)])
def test_the_intervals_are_paired(measure, sign):
    # Of 400 positives the best finds 200; the others find 20 and 3 fewer of the same ones.
    y = np.tile([0, 1], 400)
    X = np.column_stack([y * (np.arange(800) < 2 * n) for n in (180, 200, 197, 200)])
    ranking = fitted(X, y).rank(measure)
    assert ranking.index.tolist() == [1, 3, 2, 0]
    ends = np.sort(sign * ranking[["low", "high"]].to_numpy(), axis=1)
    np.testing.assert_array_equal(ends[0], 0)
    unseen = 1 - 0.025 ** (1 / 400)  # models that agree on 400 positives may differ on so many
    np.testing.assert_allclose(ends[1], [-unseen, unseen], rtol=0.05)
    assert ends[2, 0] <= 0 < ends[2, 1]  # three disagreements show nothing
    np.testing.assert_allclose(ends[3], binomtest(20, 400).proportion_ci(), atol=0.005)


def slow_corrected_score(X, y, weights, n_resamples, measure, operator, tune=False, **limits):
    """Choose the candidate, and tune its rule, again in each resample."""
    rng, values, sign = np.random.default_rng(0), [], agg.get_measure(measure).sign
    for _ in range(n_resamples):
        copies = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y))
        drawn, rest = {"sample_weight": copies * weights}, copies == 0
        choices = []
        for scores in X.swapaxes(0, 1):
            predicted = scores > 0.5 if scores.ndim == 1 else scores
            if tune:
                rule = agg.tune_rule(y, scores, measure, operator, **drawn, **limits)
                predicted = rule.predict(scores)
            choices.append((agg.score(y, predicted, measure, operator, **drawn), predicted))
        _, predicted = max(choices, key=lambda choice: round(sign * choice[0], 11))
        options = {"sample_weight": weights[rest]}
        values.append(agg.score(y[rest], predicted[rest], measure, operator, **options))
    return values


@pytest.mark.parametrize(
    ("task", "weighted", "measure", "operator"),
    [
        ("binary", True, "fdr", "binary"),
        ("multiclass", False, "quadratic_kappa", "overall"),
        ("multilabel", True, "f1", "samples"),
    ],
)
def test_the_corrected_score_chooses_again_in_each_resample(task, weighted, measure, operator):
    X, y = noisy_scores(task, n_candidates=2)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    search = fitted(X, y, {"sample_weight": weights}, measure=measure, operator=operator)
    found = search.corrected_score(0.8, 12, random_state=0)
    values = slow_corrected_score(X, y, weights, 12, measure, operator)
    assert found.estimate == pytest.approx(np.mean(values))
    assert found.low <= np.quantile(values, 0.1)
    assert found.high >= np.quantile(values, 0.9)


@pytest.mark.filterwarnings("ignore:No threshold gives a better")
@pytest.mark.parametrize(
    ("task", "weighted", "measure", "operator", "limits"),
    [
        ("binary", False, "f1", "binary", {}),
        ("binary", True, "f1", "macro", {}),
        ("binary", False, "accuracy", "overall", {}),
        ("binary", False, "fnr", "binary", {"at_most": {"fpr": 0.3}}),
        ("multiclass", False, "f1", "macro", {}),
        ("multilabel", True, "mcc", "macro", {}),
        ("multilabel", False, "f1", "micro", {}),
        ("multilabel", False, "f1", "macro", {"at_most": {"fpr": 0.3}}),
    ],
)
def test_the_corrected_score_is_near_that_of_tuning_in_each_resample(
    task, weighted, measure, operator, limits
):
    X, y = noisy_scores(task, 200, n_candidates=2)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    options = {"measure": measure, "operator": operator, **limits}
    search = fitted(X, y, {"sample_weight": weights}, tune_threshold=True, **options)
    found = search.corrected_score(0.8, 12, random_state=0)
    values = slow_corrected_score(X, y, weights, 12, tune=True, **options)
    assert found.estimate == pytest.approx(np.mean(values), abs=np.std(values))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", RULES)
def test_the_corrected_score_holds_for_the_returned_rule_on_new_samples(name):
    found = pd.DataFrame([error_of_rule(name, seed, n_resamples=60) for seed in range(6)]).mean()
    assert abs(found["optimism of corrected_score"]) < found["width"] / 6
    assert found["coverage"] >= 5 / 6


def test_no_sample_is_scored_by_a_rule_that_was_tuned_on_its_group():
    # With one candidate, all of the optimism is that of tuning 30 thresholds on noise.
    rng, at = np.random.default_rng(0), np.arange(60).repeat(5)
    X, Y = rng.random((60, 1, 30))[at], (rng.random((60, 30)) < 0.5)[at]
    search = fitted(X, Y, {"groups": at}, measure="mcc", tune_threshold=True, cv=GroupKFold(2))
    assert search.best_score_ > 0.1
    assert abs(search.corrected_score(n_resamples=100).estimate) < 0.05


def test_a_limit_on_a_total_is_for_all_the_samples_in_each_tuning():
    X, y = noisy_scores("binary", 400, 1)
    total, share = (
        fitted(X, y, measure="recall", at_most=limit, tune_threshold=True).corrected_score()
        for limit in ({lambda tp, fp: tp + fp: 100}, {"selection_rate": 0.25})
    )
    assert total.estimate == pytest.approx(share.estimate)


def test_a_class_with_one_sample_keeps_its_prevalence():
    X, y = noisy_scores("multiclass")
    y[y == 2], y[0] = 1, 2
    options = {"prevalence": {0: 0.5, 1: 0.4, 2: 0.1}, "operator": "micro"}
    options["cv"] = [(np.arange(80), np.arange(80))]
    search = fitted(X, y, tune_threshold=True, **options)
    assert 0 < search.corrected_score().estimate < search.best_score_


def test_a_candidate_may_predict_a_class_that_the_test_sets_lack():
    X, y = noisy_scores("multiclass", 200, signal=0)
    y[50:] %= 2
    X[:, 0, 2] = 0
    X[60:, :, 2] = 0
    search = fitted(X, y, measure="accuracy", cv=[(np.arange(50), np.arange(50, 200))])
    assert 0.4 < search.corrected_score().estimate < search.best_score_


def test_many_samples_are_resampled_in_pools_that_vary_as_they_do():
    X, y = noisy_scores("binary", 20_000, 1)
    order = (y == (X[:, 0] > 0.5)).argsort()  # pools of neighbours would vary far more
    search = fitted(X[order], y[order], measure="accuracy")
    interval, accuracy = search.corrected_score(), search.best_score_
    not_drawn = np.sqrt(accuracy * (1 - accuracy) / len(y) * (np.e - 1))
    assert interval.estimate == pytest.approx(accuracy, abs=not_drawn / 10)
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * not_drawn, rel=0.1)


@pytest.mark.parametrize("tune", [False, True])
def test_on_noise_the_corrected_score_is_that_of_chance(tune):
    best, corrected = [], []
    for seed in range(8):
        X, y = noisy_scores("binary", 200, 8, signal=0, seed=seed)
        search = fitted(X, y, measure="mcc", tune_threshold=tune)
        best.append(search.best_score_)
        corrected.append(search.corrected_score(n_resamples=60).estimate)
    assert np.mean(best) > 0.08
    assert abs(np.mean(corrected)) < 0.04


@pytest.mark.parametrize("tune", [False, True])
def test_repeats_and_groups_add_no_certainty(tune):
    X, y = noisy_scores("binary", 100, 2)
    at = np.arange(100).repeat(4)
    searches = [
        fitted(X, y, tune_threshold=tune),
        fitted(
            X, y, tune_threshold=tune, cv=RepeatedKFold(n_splits=2, n_repeats=4, random_state=0)
        ),
        fitted(X[at], y[at], {"groups": at}, tune_threshold=tune, cv=GroupKFold(2)),
    ]
    found = []
    for search in searches:
        interval, second = search.corrected_score(n_resamples=500), search.rank().iloc[1]
        found.append([interval.estimate, interval.high - interval.low, second.high - second.low])
    np.testing.assert_allclose(found[1:], found[:1] * 2, rtol=0.15)


@pytest.mark.parametrize("tune", [False, True])
def test_samples_of_weight_0_are_as_good_as_absent(tune):
    X, y = noisy_scores("binary", 100)
    kept = np.arange(100) % 5 > 0
    weighted = fitted(X, y, {"sample_weight": kept * 1.0}, tune_threshold=tune)
    without = fitted(X[kept], y[kept], tune_threshold=tune)
    assert weighted.corrected_score(0.8, 40) == without.corrected_score(0.8, 40)
    pd.testing.assert_frame_equal(weighted.rank(n_resamples=50), without.rank(n_resamples=50))


@pytest.mark.filterwarnings("ignore:No threshold is tuned")
def test_a_label_that_is_not_tuned_keeps_its_predictions_in_every_resample():
    X, Y = noisy_scores("multilabel", n_candidates=1)
    Y[40:] = 0  # one training set has no positives
    found = [fitted(X, Y, tune_threshold=tune).corrected_score(0.8, 20) for tune in (False, True)]
    assert found[0].estimate == pytest.approx(found[1].estimate)


def test_a_perfect_candidate_scores_1_with_a_rare_class_but_is_not_certain_to():
    y = np.repeat([0, 1, 2], [40, 40, 2])
    interval = fitted(np.eye(3)[y, None], y, cv=2, measure="recall").corrected_score()
    assert interval.estimate == interval.high == 1
    assert interval.low < 0.9


def test_one_candidate_with_fixed_thresholds_needs_no_correction():
    X, y = noisy_scores("binary", 400, 1)
    expected = f1_score(y, X[:, 0] > 0.5)
    assert fitted(X, y).corrected_score().estimate == pytest.approx(expected, abs=0.005)


def test_warnings_say_why_the_corrected_score_is_unreliable():
    X, y = noisy_scores("binary")
    with warns("unreliable_interval", MeasureWarning, match="only 4 samples or groups"):
        fitted(X, y, {"groups": np.arange(80) % 4}, cv=GroupKFold(2)).corrected_score()
    with warns("unreliable_interval", MeasureWarning, match="Raise n_resamples"):
        fitted(X, y).corrected_score(n_resamples=10)
    search = fitted(X[:, :1], y, at_least={"f1": f1_score(y, X[:, 0] > 0.5)})
    with warns("unreliable_interval", MeasureWarning, match="no candidate meets the constraints"):
        search.corrected_score()
    limit = {"f1": fitted(X, y, tune_threshold=True).best_score_}
    with warns("unreliable_interval", MeasureWarning, match="no rule meets the constraints"):
        fitted(X, y, at_least=limit, tune_threshold=True).corrected_score()
    y = (np.arange(80) < 2) * 1
    with warns("unreliable_interval", MeasureWarning, match="lack a class"):
        assert fitted(y[:, None], y, cv=2).corrected_score().estimate == 1


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_a_corrected_total_is_of_all_the_samples(task, weighted, tune):
    def earned(tp, fp):
        return 4 * tp - fp

    def earned_per_sample(tp, fp, fn, tn):
        return (4 * tp - fp) / (tp + fp + fn + tn)

    X, y = noisy_scores(task, 200)
    weights = np.random.default_rng(0).uniform(1, 5, len(y)) if weighted else np.ones(len(y))
    total, mean = (
        fitted(X, y, {"sample_weight": weights}, measure=measure, tune_threshold=tune)
        .corrected_score(n_resamples=100)
        .estimate
        for measure in (earned, earned_per_sample)
    )
    assert total == pytest.approx(mean * weights.sum())


def test_a_total_over_repeated_splits_is_that_of_the_samples():
    X, y = noisy_scores("binary")
    cv = RepeatedKFold(n_splits=2, n_repeats=3, random_state=0)
    once, repeated = (fitted(X, y, measure=lambda tp, fp: 9 * tp - fp, cv=own) for own in (2, cv))
    assert repeated.best_score_ == pytest.approx(once.best_score_)
    alarms = agg.score(y, once.predict(X), lambda fp: fp)
    limited = fitted(
        X, y, measure=lambda tp, fp: 9 * tp - fp, at_most={lambda fp: fp: alarms}, cv=cv
    )
    assert limited.best_index_ == once.best_index_
