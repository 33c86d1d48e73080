"""The thresholds of ``tune_rule``: their laws, and how they do on new samples."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._decisions._steady_thresholds import smooth_threshold
from tests.benchmarks import rules

POPULATIONS = rules.generated(20_000)
quiet = pytest.mark.filterwarnings(
    "ignore::sklearn_aggmetrics.exceptions.MeasureWarning",
    "ignore::sklearn.exceptions.UndefinedMetricWarning",
)


def noisy(shape, seed=0, mean=-1.0):
    rng = np.random.default_rng(seed)
    scores = expit(rng.normal(mean, 1.5, shape))
    return rng.random(shape) < scores, scores


@quiet
@pytest.mark.parametrize(
    ("name", "measure", "most"),
    [
        ("calibrated", "f1", 0.75),
        ("overconfident", "mcc", 0.75),
        ("squared", "profit", 0.75),
        ("ties", "f1", 1.0),
        ("gap", "f1", 1.3),
        ("jump", "profit", 1.3),
    ],
)
def test_the_regret_against_that_of_the_exact_optimum(name, measure, most):
    ratios = rules.regret_ratios(*POPULATIONS[name], rules.MEASURES[measure], 400, 60)
    assert ratios["tune_rule"] <= most


@quiet
def test_rare_labels_do_not_flood_the_predictions():
    rng = np.random.default_rng(0)
    is_common = np.arange(40) < 5
    scores = expit(rng.normal(np.where(is_common, -1, -5), np.where(is_common, 2, 0.5), (5000, 40)))
    Y = rng.random(scores.shape) < scores
    found = rules.held_out(Y[:500], scores[:500], Y[500:], scores[500:])
    assert found["micro", "tune_rule"] > 0.6 > 0.4 > found["micro", "each"]
    assert found["macro", "tune_rule"] > found["macro", "shared"] - 0.005


@quiet
def test_a_weak_label_with_many_hits_keeps_its_own_threshold():
    Y, scores = noisy((100_000, 2), mean=np.array([0, -6.5]))
    thresholds = agg.tune_rule(Y, scores, "f1").thresholds
    assert thresholds[1] < 0.1 < thresholds[0]


@quiet
def test_a_rare_label_keeps_a_low_threshold_where_the_measure_rewards_it():
    Y, scores = noisy((24_000, 4), mean=np.array([0, 0, 0, -6]))
    rule = agg.tune_rule(Y[:4000], scores[:4000], "balanced_accuracy")
    assert agg.score(Y[4000:], rule.predict(scores[4000:]), "balanced_accuracy", None)[3] > 0.7


@quiet
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Label .* is present in all training examples")
@pytest.mark.parametrize("name", ["enron", "yeast", "emotions"])
def test_held_out_f1_on_real_labels(shared_file, name):
    folder = shared_file(f"data/{name}.npz").parent
    found = sum(rules.held_out(*rules.halves(folder, name, seed)) for seed in range(5)) / 5
    assert found["macro", "tune_rule"] >= found["macro"][["shared", "each"]].max() - 0.005
    assert found["micro", "tune_rule"] >= 0.53


PROBLEMS = [
    ((500,), "f1", "binary"),
    ((500,), "f1", "macro"),
    ((500,), "matthews_corrcoef", "auto"),
    ((500, 4), "mcc", "macro"),
    ((500, 4), "f1", "micro"),
    ((500, 4), "mcc", "micro"),
]


@pytest.mark.parametrize(("shape", "measure", "operator"), PROBLEMS)
def test_what_does_not_change_the_thresholds(shape, measure, operator):
    y, scores = noisy(shape)
    rng = np.random.default_rng(0)
    scores, order = scores.round(3), rng.permutation(500)
    weights, counts = rng.lognormal(size=500), rng.integers(0, 4, 500)

    def tuned(at=slice(None), **data):
        return np.ravel(agg.tune_rule(y[at], scores[at], measure, operator, **data).thresholds)

    assert np.array_equal(tuned(), tuned(order))
    assert np.array_equal(tuned(), tuned(sample_weight=np.full(500, 3)))
    assert np.array_equal(tuned(sample_weight=weights), tuned(order, sample_weight=weights[order]))
    assert np.array_equal(tuned(sample_weight=weights), tuned(sample_weight=weights / 1000))
    repeated = tuned(np.arange(500).repeat(counts))
    assert np.array_equal(tuned(sample_count=counts), repeated)
    assert np.array_equal(tuned(sample_weight=counts), repeated)


def test_the_order_of_the_labels_does_not_matter():
    Y, scores = noisy((300, 5))
    thresholds = agg.tune_rule(Y, scores, "f1").thresholds.tolist()
    assert agg.tune_rule(Y[:, ::-1], scores[:, ::-1], "f1").thresholds.tolist() == thresholds[::-1]


@quiet
@pytest.mark.parametrize("confidence_level", [None, 0.8])
@pytest.mark.parametrize("shape", [(1000,), (1000, 3)])
def test_limits_hold_on_the_given_samples(shape, confidence_level):
    operator = "binary" if len(shape) == 1 else None
    for seed in range(12):
        y, scores = noisy(shape, seed)
        floor = 0.5 + seed / 100
        limits = {"at_least": {"precision": floor}, "confidence_level": confidence_level}
        predicted = agg.tune_rule(y, scores, "f1", **limits).predict(scores)
        assert np.min(agg.score(y, predicted, "precision", operator)) >= floor - 1e-12


@quiet
@pytest.mark.parametrize("otherwise", [0.0, -np.inf])
def test_a_limit_inside_the_formula_holds(otherwise):
    def recall_if_precise(tp, fp, fn):
        return tp / (tp + fn) if tp and tp / (tp + fp) >= 0.7 else otherwise

    measure = agg.make_measure(recall_if_precise, greater_is_better=True)
    for seed in range(10):
        y, scores = noisy(400, seed)
        predicted = agg.tune_rule(y, scores, measure).predict(scores)
        assert agg.score(y, predicted, "precision") >= 0.7


def test_separate_classes_are_parted_in_the_middle():
    assert agg.tune_rule([0, 0, 0, 1, 1, 1], [0, 0.125, 0.25, 0.75, 0.8, 1], "f1").thresholds == 0.5


@quiet
@pytest.mark.parametrize(
    "change",
    [
        lambda s: s**40,
        lambda s: 1 - (1 - s) / 1e12,
        lambda s: 1e300 * (s - 0.5),
        lambda s: np.where(s > 0.9, np.inf, np.where(s < 0.1, -np.inf, s)),
        lambda s: (1.4 * s - 0.2).clip(0, 1),
        lambda s: s.astype(np.float16),
        lambda s: (s * 20).astype(int),
    ],
)
def test_scores_on_any_scale_give_a_rule_near_the_optimum(change):
    y, scores = noisy(3000)
    scores = change(scores)
    reached = agg.score(y, agg.tune_rule(y, scores, "f1").predict(scores), "f1")
    assert reached > agg.best_threshold(y, scores, "f1").score - 0.015


@quiet
def test_a_prevalence_is_tuned_for():
    y, scores = noisy(40_000, mean=0.0)
    rule = agg.tune_rule(y[:2000], scores[:2000], "f1", prevalence=0.05)
    best = agg.best_threshold(y, scores, "f1", prevalence=0.05).score
    assert agg.score(y, rule.predict(scores), "f1", prevalence=0.05) > best - 0.01


@quiet
def test_sparse_scores_keep_thresholds_above_zero():
    Y, scores = noisy((400, 30), mean=-3.0)
    stored = sparse.csr_array(np.where(scores > 0.1, scores, 0))
    rule = agg.tune_rule(sparse.csr_array(Y), stored, "f1")
    assert (rule.thresholds > 0).all()
    assert np.array_equal(
        rule.predict(stored).toarray(), stored.toarray() >= rule.thresholds.values
    )


def test_the_mean_of_best_thresholds_is_taken_on_the_scale_of_the_scores():
    gains = np.array([[2, 1, np.nan], [0, 1, 1]])
    candidates = np.array([[0.5, 0.9, 0.99], [-1, 3, 9]])
    mean, best = smooth_threshold(candidates, np.array([gains, gains]))
    assert best.tolist() == [[0.5, 0.9], [-1, 3]]
    assert mean == pytest.approx([0.75, 1])
