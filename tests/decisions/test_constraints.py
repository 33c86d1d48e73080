"""``at_least``, ``at_most`` and ``confidence_level`` against brute force and simulation."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.metrics import precision_score
from sklearn.model_selection import RepeatedKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import PerLabelThresholdClassifierCV as Tuned
from sklearn_aggmetrics.exceptions import NoFeasibleThresholdError
from tests.benchmarks import rules

from .. import reference
from ..warned import warns
from .test_thresholds import approx, draw, every_threshold, quiet

LIMITS = [
    ({"precision": 0.6}, {}),
    ({"recall": 0.5}, {"fpr": 0.4}),
    ({"mcc": 0.1}, {"error_rate": 0.5}),
    ({}, {"fdr": 0.0}),
]


def holds(value_of, at_least, at_most):
    return all(value_of(name) >= limit - 1e-12 for name, limit in at_least.items()) and all(
        value_of(name) <= limit + 1e-12 for name, limit in at_most.items()
    )


def under(operator, limits):
    return {(name, operator): limit for name, limit in limits.items()}


def check(values, *arguments, **options):
    """Compare with the values of all the thresholds that meet the constraints."""
    if values:
        assert agg.best_threshold(*arguments, **options).score == approx(max(values))
    else:
        with pytest.raises(NoFeasibleThresholdError, match="nearest that can be reached"):
            agg.best_threshold(*arguments, **options)


def calibrated(n_samples, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.random(n_samples)
    return (rng.random(n_samples) < scores).astype(int), scores


@quiet
@pytest.mark.parametrize("operator", ["binary", *reference.OPERATORS])
def test_two_classes_equal_brute_force(operator):
    rng = np.random.default_rng(0)
    for at_least, at_most in LIMITS * 8:
        y, scores, weights = draw(rng, rng.integers(1, 12), 1)
        y, scores, values = y[:, 0], scores[:, 0], []
        for threshold in every_threshold(scores):
            p = (scores >= threshold).astype(int)
            labels = [1] if operator == "binary" else sorted({*y, *p})
            sides = reference.one_hot(y, labels), reference.one_hot(p, labels)

            def value_of(name, sides=sides, weights=weights):
                average = operator.replace("binary", "micro")
                return reference.score(*sides, name, average, weights=weights)

            values += [value_of("f2")] * holds(value_of, at_least, at_most)
        limits = {"at_least": at_least, "at_most": at_most}
        check(values, y, scores, "f2", operator, sample_weight=weights, **limits)


@quiet
@pytest.mark.parametrize("own", [None, *reference.OPERATORS])
@pytest.mark.parametrize(("name", "operator"), [("f1", "samples"), ("mcc", "micro")])
def test_a_shared_threshold_equals_brute_force(name, operator, own):
    rng = np.random.default_rng(1)
    for at_least, at_most in LIMITS * 3:
        y, scores, weights = draw(rng, 8, 3)
        values = []
        for threshold in every_threshold(scores):
            p = scores >= threshold
            parts = [(y, p)] if own else [(y[:, [at]], p[:, [at]]) for at in range(3)]
            scorers = [
                lambda m, part=part, w=weights: reference.score(
                    *(side.tolist() for side in part), m, own or "micro", weights=w
                )
                for part in parts
            ]
            if all(holds(value_of, at_least, at_most) for value_of in scorers):
                values.append(
                    reference.score(y.tolist(), p.tolist(), name, operator, weights=weights)
                )
        low, high = under(own, at_least), under(own, at_most)
        check(values, y, scores, name, operator, sample_weight=weights, at_least=low, at_most=high)


@quiet
@pytest.mark.parametrize("operator", ["macro", "weighted", "micro"])
def test_limits_on_each_label_equal_brute_force(operator):
    rng = np.random.default_rng(2)
    for at_least, at_most in LIMITS * 6:
        y, scores, weights = draw(rng, 10, 2)

        def allowed(at, y=y, scores=scores, w=weights, limits=(at_least, at_most)):
            for threshold in every_threshold(scores[:, at]):
                sides = y[:, [at]].tolist(), (scores[:, [at]] >= threshold).tolist()
                if holds(lambda m, s=sides: reference.score(*s, m, "micro", weights=w), *limits):
                    yield threshold

        values = [
            reference.score(y.tolist(), (scores >= pair).tolist(), "f1", operator, weights=weights)
            for pair in itertools.product(allowed(0), allowed(1))
        ]
        if operator == "micro":  # under the other two, each label is the default
            at_least, at_most = under(None, at_least), under(None, at_most)
        limits = {"at_least": at_least, "at_most": at_most}
        check(values, y, scores, "f1", operator, sample_weight=weights, **limits)


@pytest.mark.parametrize("is_formula", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_a_pooled_limit_is_met_near_the_optimum_and_beats_a_shared_threshold(is_formula):
    def floored(tp, fp, fn, tn):
        return tp / (tp + fn) if tp >= 0.8 * (tp + fp) else math.nan

    rng, measure, gaps, gains = np.random.default_rng(3), agg.make_measure(floored), [], []
    for _ in range(10):
        chances = rng.random((40, 2))
        y, scores = rng.random((40, 2)) < chances, chances ** [0.2, 4]
        p = [scores[:, at] >= np.append(scores[:, at], 2)[:, None] for at in (0, 1)]
        tp = (p[0] @ (y[:, 0] * 1))[:, None] + p[1] @ (y[:, 1] * 1)
        best = tp[tp >= 0.8 * (p[0].sum(axis=1)[:, None] + p[1].sum(axis=1))].max() / y.sum()
        if is_formula:
            found = agg.best_threshold(y, scores, measure, "micro")
        else:
            found = agg.best_threshold(y, scores, "recall", "micro", at_least={"precision": 0.8})
        assert precision_score(y, scores >= found.threshold.to_numpy(), average="micro") >= 0.8
        shared = agg.threshold_table(y, scores, ["precision", "recall"], "micro")
        gains.append(found.score - shared.recall[shared.precision >= 0.8].to_numpy().max(initial=0))
        gaps.append(best - found.score)
    assert min(gains) >= 0
    assert np.mean(gains) > 0.1
    assert 0 <= np.mean(gaps) < 0.01


@quiet
def test_a_limit_on_a_mean_of_separate_thresholds_is_met():
    y, scores = (side.reshape(-1, 3) for side in calibrated(300))
    for given in (scores, sparse.csr_array(scores)):
        found = agg.best_threshold(y, given, "f1", "macro", at_least={"precision_macro": 0.9})
        assert precision_score(y, scores >= found.threshold.to_numpy(), average="macro") >= 0.9
    with pytest.raises(NoFeasibleThresholdError, match="not exact"):
        agg.best_threshold(y, scores, "f1", "macro", at_least={"f1_micro": 0.99})


def test_measures_of_the_whole_matrix_and_with_no_direction():
    y, scores = calibrated(60)
    cost = agg.cost_measure([[0, 1], [5, 0]])
    p = scores >= np.sort(scores)[:, None]
    costs, rate = (p & (y == 0)).mean(axis=1) + 5 * (~p & (y == 1)).mean(axis=1), p.mean(axis=1)
    found = agg.best_threshold(y, scores, cost, at_most={"selection_rate": 0.3})
    assert found.score == approx(costs[rate <= 0.3].min())
    found = agg.best_threshold(y, scores, "precision", at_most={cost: 0.6})
    assert found.score == approx((p @ y / p.sum(axis=1))[costs <= 0.6].max())


def test_the_error_gives_the_nearest_value():
    y, scores = [0, 1, 1, 0], [0.1, 0.2, 0.3, 0.4]
    with pytest.raises(
        NoFeasibleThresholdError, match=r"precision >= 0.8\..*is precision 0.6667\."
    ):
        agg.best_threshold(y, scores, "recall", at_least={"precision": 0.8})
    both = np.column_stack([[0, 0, 1, 1], y]), np.column_stack([scores, scores])
    with pytest.raises(NoFeasibleThresholdError, match=r"0.6667 for the label 1\."):
        agg.best_threshold(*both, "recall", "macro", at_least={"precision": 0.8})


def test_predicting_nothing_does_not_meet_a_precision_floor():
    for key in ("precision", lambda tp, fp, fn, tn: tp / (tp + fp)):
        with pytest.raises(NoFeasibleThresholdError):
            agg.best_threshold([1, 0], [0.1, 0.9], "specificity", at_least={key: 0.9})


@pytest.mark.parametrize("side", ["at_least", "at_most"])
def test_proportions_have_the_clopper_pearson_bound(side):
    y, scores = calibrated(120)
    values = []
    for p in scores >= scores[:, None]:
        test = stats.binomtest(y[p].sum(), p.sum(), alternative="greater")
        values += [y[p].sum() / y.sum()] * int(test.proportion_ci(0.9).low >= 0.7)
    limit = {"precision": 0.7} if side == "at_least" else {"fdr": 0.3}
    check(values, y, scores, "recall", confidence_level=0.9, **{side: limit})


@pytest.mark.parametrize(("name", "limit"), [("recall", 0.7), ("f1", 0.6), ("recall", 0.99)])
def test_the_bound_is_exact_among_many_thresholds(name, limit):
    y, scores = calibrated(30_000)
    tp, n_predicted = y[np.argsort(-scores)].cumsum(), np.arange(1, len(y) + 1)
    values = tp / y.sum() if name == "recall" else 2 * tp / (n_predicted + y.sum())
    is_met = stats.binom.sf(tp - 1, n_predicted, limit) <= 0.001
    options = {"at_least": {"precision": limit}, "confidence_level": 0.999}
    # Each limit is either met with much room somewhere, or nowhere. The first failure ends the run.
    surest = stats.binom.logsf(tp - 1, n_predicted, limit).argmin()
    runs = np.cumsum(~is_met)
    check(values[is_met & (runs == runs[surest])].tolist(), y, scores, name, **options)


@quiet
@pytest.mark.parametrize(
    ("name", "limit", "in_population"),
    [
        ("precision", 0.8, lambda t: (1 + t) / 2),
        ("lift", 1.5, lambda t: 1 + t),
        ("informedness", 0.3, lambda t: 2 * t * (1 - t)),
    ],
)
def test_a_confident_limit_holds_in_the_population(name, limit, in_population):
    def share_held(level, n_data_sets):
        options = {"at_least": {name: limit}, "confidence_level": level}
        data_sets = (calibrated(1500, seed) for seed in range(n_data_sets))
        found = (agg.best_threshold(*data, "recall", **options) for data in data_sets)
        return np.mean([in_population(best.threshold) >= limit for best in found])

    assert share_held(None, 300) < 0.7
    assert share_held(0.95, 60) >= 0.9


@pytest.mark.parametrize("key", ["precision", "mcc", "f1_macro", "accuracy"])
def test_a_bound_counts_samples_and_not_weight(key):
    y, scores = calibrated(100)
    counts = np.random.default_rng(0).integers(0, 9, 100)
    options = {"at_least": {key: 0.3 if key == "mcc" else 0.6}, "confidence_level": 0.95}
    expected = agg.best_threshold(y.repeat(counts), scores.repeat(counts), "recall", **options)
    for weights in (None, np.full(100, 1000.1)):
        data = {"sample_count": counts, "sample_weight": weights}
        assert (
            agg.best_threshold(y, scores, "recall", **data, **options).threshold
            == expected.threshold
        )
    images = y.reshape(4, 5, 5), scores.reshape(4, 5, 5)
    with pytest.raises(ValueError, match="independent samples"):
        agg.best_threshold(*images, "recall", elementwise=True, **options)


def test_bounds_of_multilabel_data_are_those_of_each_label():
    y, scores = (side.reshape(-1, 2) for side in calibrated(400))
    options = {"at_least": {"precision": 0.7}, "confidence_level": 0.95}
    each = [agg.best_threshold(y[:, at], scores[:, at], "recall", **options) for at in (0, 1)]
    found = agg.best_threshold(y, scores, "recall", "macro", **options)
    assert found.threshold.tolist() == [one.threshold for one in each]
    with pytest.raises(ValueError, match=r"not supported.*\('precision', None\)"):
        agg.best_threshold(y, scores, "recall", "micro", **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"at_least": 0.8}, TypeError, "must be a dict"),
        ({"at_least": {"precison": 0.8}}, ValueError, "Did you mean 'precision'"),
        ({"at_most": {"fpr": math.nan}}, ValueError, "finite number"),
        ({"at_most": {"fpr": "0.1"}}, ValueError, "finite number"),
        ({"at_most": {("qwk", "macro"): 1}}, ValueError, "whole confusion matrix"),
        ({"confidence_level": 0.95}, ValueError, "there are none"),
        ({"at_most": {"fpr": 0.1}, "confidence_level": 95}, ValueError, "such as 0.95"),
    ],
)
def test_bad_constraints(options, error, message):
    with pytest.raises(error, match=message):
        agg.best_threshold([0, 1], [0.1, 0.2], "f1", **options)


def test_the_classifier_meets_the_limits_out_of_fold():
    X, y = make_classification(300, 6, random_state=0)
    y = np.array(["no", "yes"])[y]
    scores = cross_val_predict(GaussianNB(), X, y, method="predict_proba")
    common = {"operator": "binary", "pos_label": "yes", "at_least": {"precision": 0.8}}
    for extra in (
        {"confidence_level": 0.9},
        {"prevalence": 0.3},
        {"prevalence": {"no": 0.7, "yes": 0.3}},
    ):
        model = clone(Tuned(GaussianNB(), measure="recall", **common, **extra)).fit(X, y)
        best = agg.best_threshold(y, scores, "recall", **common, **extra)
        assert [*model.thresholds_, model.best_score_] == approx([best.threshold, best.score])
        assert b"sklearn_aggmetrics._" not in pickle.dumps(model)
    with pytest.raises(ValueError, match=r"pos_label=.*mean of both"):
        Tuned(GaussianNB(), at_least={"precision": 0.6}).fit(X, y)
    with pytest.raises(ValueError, match="more than once"):
        Tuned(GaussianNB(), cv=RepeatedKFold(), confidence_level=0.9, **common).fit(X, y)


@quiet
@pytest.mark.filterwarnings("ignore:Label .* is present in all training")
def test_an_untuned_label_is_named_and_does_not_stop_the_others():
    X, Y = make_multilabel_classification(150, 12, n_classes=3, random_state=0)
    Y[:, 1] = np.arange(150) < 1
    base = OneVsRestClassifier(GaussianNB())
    with warns("untuned_labels", agg.MeasureWarning, match="labels 1 lack a class.*may not meet"):
        model = Tuned(base, at_least={"recall": 0.9}).fit(X, Y)
    p = cross_val_predict(base, X, Y, method="predict_proba") >= model.thresholds_
    assert agg.score(Y, p, "recall", None)[[0, 2]].min() >= 0.9


def test_a_limit_on_one_of_three_classes_is_said_to_be_averaged():
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([4, 2, 0.4], 1000)
    y = (rng.random((1000, 1)) > proba.cumsum(axis=1)).sum(axis=1)
    with warns(
        "unused_pos_label",
        agg.MeasureWarning,
        match=r"average over the classes.*\('recall', None\)",
    ):
        agg.best_threshold(y, proba, "accuracy", at_least={"recall": 0.4}, pos_label=2)
    followed = agg.best_threshold(y, proba, "accuracy", at_least={("recall", None): 0.4})
    assert agg.score(y, proba, "recall", None, threshold=followed.threshold).min() >= 0.4


@pytest.mark.filterwarnings("ignore:No threshold gives a better")
@pytest.mark.parametrize(("measure", "limited"), rules.LIMITED)
def test_a_limit_on_an_average_comes_near_brute_force(measure, limited):
    for size, seed in [(40, 0), (40, 1), (40, 2), (200, 3), (500, 5)]:
        assert -1e-9 < rules.gap_to_brute_force(measure, limited, size, seed) < 0.02


@pytest.mark.parametrize(
    "problem",
    [
        ("f1_macro", ["precision_samples"], 40, 5),
        ("f1_macro", ["precision_samples"], 300, 22),
        ("precision_micro", ["f1_samples"], 300, 38),
    ],
)
def test_a_limit_on_a_mean_over_the_samples_is_met_on_another_peak(problem):
    assert -1e-9 < rules.gap_to_brute_force(*problem) < 0.02


def test_of_many_equal_labels_only_as_many_give_way_as_a_limit_needs():
    Y, scores = np.tile([[1], [1], [0], [0]], 400), np.tile([[0.9], [0.5], [0.5], [0.1]], 400)
    best = agg.best_threshold(Y, scores, "recall_micro", at_least={"precision": 0.75})
    assert best.score == 0.75  # half of the labels take their tie


def test_a_limit_on_an_average_of_many_labels_is_met_narrowly():
    rng = np.random.default_rng(0)
    scores = rng.random((300, 200)) ** rng.uniform(1, 8, 200)
    Y, floor = rng.random(scores.shape) < scores, {"precision_micro": 0.85}
    best = agg.best_threshold(Y, scores, "f1_macro", at_least=floor)
    assert 0.85 <= agg.score(Y, scores, "precision_micro", threshold=best.threshold) < 0.851
    table = agg.threshold_table(Y, scores, ["precision"], "micro")["precision"]
    shared = agg.score(Y, scores, "f1_macro", threshold=(table >= 0.85).idxmax())
    assert best.score > shared + 0.05
