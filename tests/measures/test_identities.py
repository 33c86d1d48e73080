"""The identities that tie measures, operators and models together, on random data."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import IndicatorMatrix as IM

from .. import reference, strategies
from ..evaluations import COUNTEREXAMPLE, of_cells, of_confusion, random_confusion

DECOMPOSABLE = agg.list_measures(decomposable=True)
seeds = st.integers(0, 2**16)


def cost_measure(name, alpha, beta, gamma, delta, sign=1):
    """Register (α·tp − β·fp − γ·fn + δ·tn) / n, or its negative, leaving the rest to inference."""

    def formula(tp, fp, fn, tn):
        return sign * (alpha * tp - beta * fp - gamma * fn + delta * tn) / (tp + fp + fn + tn)

    return agg.register_measure(name, formula, overwrite=True)


@given(strategies.multilabel(), st.sampled_from(DECOMPOSABLE))
def test_decomposition_gap_and_hull(data, name):
    Y, P, weights, mask = data
    im = IM(Y, P, sample_weight=weights, mask=mask)
    values = im.compute(name, None, undefined="exclude").to_numpy()
    sizes = agg.get_measure(name).denominator(im.counts.to_frame().T)
    values, sizes = values[sizes > 0], sizes[sizes > 0]
    assume(len(values))
    gap = agg.micro_macro_gap(im, name, undefined="exclude")
    for operator in ("micro", "macro"):
        expected = reference.score(
            Y, P, name, operator, weights=weights, mask=mask, undefined="exclude"
        )
        assert getattr(gap, operator) == pytest.approx(expected)
    assert gap.micro == pytest.approx(np.average(values, weights=sizes))
    assert values.min() - 1e-12 <= gap.micro <= values.max() + 1e-12
    covariance = np.mean(sizes * values) - sizes.mean() * values.mean()
    assert [gap.gap, gap.predicted_gap] == pytest.approx([covariance / sizes.mean()] * 2)


@given(strategies.single_label(), st.sampled_from(DECOMPOSABLE), strategies.rules)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_the_gap_is_predicted_under_any_rule(data, name, rule):
    im = IM(*data[:2], sample_weight=data[2])
    assume(not np.isnan(im.compute(name, "micro", undefined="exclude")))
    gap = agg.micro_macro_gap(im.counts, name, undefined=rule)
    assert gap.macro == pytest.approx(im.compute(name, "macro", undefined=rule), nan_ok=True)
    assert gap.predicted_gap == pytest.approx(gap.gap, nan_ok=True)


def test_a_label_with_no_denominator_still_adds_to_micro():
    odds = agg.register_measure("odds", lambda tp, fp, fn, tn: tp / fp)
    with pytest.warns(UndefinedMetricWarning):
        gap = agg.micro_macro_gap(of_cells((6, 2, 1, 1), (4, 0, 1, 1)), odds)
    assert (gap.micro, gap.macro, gap.predicted_gap) == pytest.approx((5, 3, 2))


def test_the_counterexample_leaves_the_hull():
    im = of_confusion(COUNTEREXAMPLE)
    micro = im.report(["recall", "specificity", "gmean", "mcc"], "micro")["micro"]
    assert micro.tolist() == pytest.approx([0.7273, 0.8636, 0.7925, 0.5909], abs=5e-5)
    gap = agg.micro_macro_gap(im, "balanced_accuracy")
    assert (gap.macro, gap.micro) == pytest.approx((0.7713, 0.7955), abs=5e-5)
    assert gap.micro > im.compute("balanced_accuracy", None).max()
    assert gap.predicted_gap is None


@given(strategies.single_label())
def test_collapse(data):
    y, p, weights = data
    micro = IM(y, p, sample_weight=weights).report(["precision", "recall", "f1"], "micro")
    np.testing.assert_allclose(micro, metrics.accuracy_score(y, p, sample_weight=weights))


def test_no_cost_ratio_changes_the_winner_on_one_class_per_sample():
    measures = [cost_measure("misses", 0, 1, 9, 0), cost_measure("alarms", 0, 9, 1, 0)]
    rng = np.random.default_rng(0)
    for m in rng.integers(2, 6, 30):
        y, a, b = rng.integers(0, m, (3, 50))
        first, second = (IM(y, p, labels=range(m)) for p in (a, b))
        difference = first.report(measures, ["micro", "macro"]) - second.report(
            measures, ["micro", "macro"]
        )
        np.testing.assert_allclose(
            difference, 10 / m * np.mean((y == a) * 1 - (y == b)), atol=1e-12
        )


@given(st.integers(2, 30), seeds)
@settings(max_examples=30)
def test_floor(m, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, m, 20)
    p = (y + rng.integers(1, m, 20)) % m
    micro = IM(y, p, labels=range(m)).report(operators="micro")["micro"]
    floors = {name: agg.get_measure(name).attainable_floor(m) for name in micro.index}
    assert floors == pytest.approx(micro.to_dict())
    known = [floors[name] for name in ("label_accuracy", "specificity", "mcc", "kappa")]
    assert known == pytest.approx([(m - 2) / m, (m - 2) / (m - 1), -1 / (m - 1), -1 / (m - 1)])


def test_the_floor_of_a_smoothed_formula_needs_the_number_of_samples():
    smoothed = agg.register_measure("smoothed", lambda tp, fp, fn, tn: (tp + 1) / (tp + fn + 2))
    with pytest.raises(ValueError, match="Pass n_rows="):
        smoothed.attainable_floor(10)
    y = np.arange(1000) % 10
    reached = agg.score(y, (y + 1) % 10, smoothed, "micro")
    assert smoothed.attainable_floor(10, n_rows=1000) == reached == 1 / 1002
    with pytest.raises(ValueError, match="positive number"):
        smoothed.attainable_floor(10, n_rows=0)
    guarded = agg.register_measure("guarded", lambda tp, fp, fn, tn: tn / (tn + fp + 1e-9))
    assert guarded.attainable_floor(10) == pytest.approx(8 / 9)


def test_a_bayes_threshold_is_a_probability():
    def eager(tp, fp, fn, tn):
        return (3 * tp + fp) / (tp + fp + fn + tn)

    assert agg.register_measure("eager", eager, greater_is_better=True).bayes_threshold() == 0


@given(st.tuples(*[st.integers(0, 6)] * 2, *[st.integers(1, 6)] * 2), st.sampled_from([1, -1]))
@settings(max_examples=8)
def test_the_bayes_threshold_is_the_best_for_true_probabilities(gains, sign):
    alpha, beta, gamma, delta = gains
    measure = cost_measure("gain", *gains, sign)
    threshold = (beta + delta) / sum(gains)
    assert measure.bayes_threshold() == pytest.approx(threshold)
    assert measure.erm_consistent() is (alpha + gamma == beta + delta)
    chance = (np.arange(50) + 0.5) / 50

    def expected(at):
        return sign * agg.score(chance, chance > at, measure, tnorm="product")

    assert expected(threshold) == pytest.approx(max(map(expected, np.arange(51) / 50)))


def test_known_thresholds():
    agg.register_measure("costly", lambda tp, fp, fn, tn: 1 - (5 * fn + fp) / (tp + fp + fn + tn))
    thresholds = {"recall": 0, "fnr": 0, "specificity": 1, "fpr": 1, "costly": 1 / 6}
    thresholds |= {"label_accuracy": 0.5, "error_rate": 0.5}
    for measure in map(agg.get_measure, agg.list_measures()):
        threshold = thresholds.get(measure.name)
        assert measure.bayes_threshold() == pytest.approx(threshold)
        assert measure.erm_consistent() is (None if threshold is None else threshold == 0.5)


@given(st.integers(3, 6), seeds)
def test_prior_drift(m, seed):
    table = random_confusion(m, seed).astype(float)
    table[1:, 0] = table[1:, 1:].sum(axis=1) / 4  # a fifth of each other class is taken for 0
    priors = 2.0 ** np.random.default_rng(seed).permutation(m)[:, None]
    before, after = of_confusion(table), of_confusion(table * priors)
    assert after.compute("recall", "macro") == pytest.approx(before.compute("recall", "macro"))
    drift = (after.compute("specificity", None) - before.compute("specificity", None)).abs()
    assert drift[0] < 1e-12 < drift[1:].max()


@given(strategies.multilabel(), seeds)
def test_no_measure_prefers_a_dominated_model(data, seed):
    Y, B, weights, mask = data
    A = np.where(np.random.default_rng(seed).random(np.shape(Y)) < 0.5, Y, B)
    a, b = (IM(Y, P, sample_weight=weights, mask=mask) for P in (A, B))
    is_same = a.counts.to_frame().equals(b.counts.to_frame())
    assert agg.pareto_dominance(a, b) == ("equivalent" if is_same else "A_dominates_B")
    assert agg.pareto_dominance(b.counts, a) == ("equivalent" if is_same else "B_dominates_A")
    names = list(reference.MEASURES)
    first, second = (
        im.report(names, reference.OPERATORS[:3], undefined="propagate") for im in (a, b)
    )
    signs = [1 if agg.get_measure(name).greater_is_better else -1 for name in names]
    assert not ((first - second).mul(signs, axis=0) < -1e-12).any(axis=None)


@given(st.integers(2, 4), seeds)
def test_dominance_follows_its_definition(m, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, m, 6)
    a, b = np.where(rng.random((2, 6)) < 0.6, y, rng.integers(0, m + 1, (2, 6)))
    first, second = (metrics.multilabel_confusion_matrix(y, p, labels=range(m + 1)) for p in (a, b))
    gains = (first - second)[:, :, 1] * [-1, 1]
    verdicts = [["equivalent", "B_dominates_A"], ["A_dominates_B", "incomparable"]]
    expected = verdicts[int((gains > 0).any())][int((gains < 0).any())]
    assert agg.pareto_dominance(IM(y, a), IM(y, b)) == expected
    assert agg.pareto_dominance(IM(y, a).counts, IM(y, b).counts) == expected


def test_dominance_sees_one_sample_in_many_but_not_rounding():
    huge = agg.Counts.from_cells(10**12, 5, 5, 10**12)
    assert (
        agg.pareto_dominance(huge, agg.Counts.from_cells(10**12 + 1, 5, 4, 10**12))
        == "B_dominates_A"
    )
    y, weights = [1, 1, 1, 0], [0.1, 0.2, 0.3, 1]
    a, b = (IM(y, p, sample_weight=weights) for p in ([1, 1, 0, 0], [0, 0, 1, 0]))
    assert agg.pareto_dominance(a, b) == "equivalent"


def test_dominance_goes_by_label_not_by_place():
    y, p = [0, 0, 1, 2], [0, 1, 1, 2]
    assert agg.pareto_dominance(IM(y, p), IM(y, p, labels=[2, 0, 1])) == "equivalent"


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (IM([0, 1], [0, 1]), IM([1, 0], [0, 1]), "different truths, first at sample 0"),
        (IM([0, 1, 1], [0, 1, 1]).counts, IM([0, 0, 1], [0, 1, 1]), "different truths"),
        (IM([0, 1], [0, 1]).counts, IM([0, 2], [0, 2]).counts, "different truths"),
        (IM([0, 1], [0, 2]).counts, IM([0, 1], [0, 2], labels=[0, 1]).counts, "different labels"),
        (IM(np.eye(2), np.eye(2)).counts, IM([0, 1], [0, 1]), "kinds of task"),
        (IM([0, 1], [0, 1], "ordinal").counts, IM([0, 1], [0, 2], "ordinal"), "scales"),
        (*[IM([0.2, 1], [0.4, 1], tnorm="godel").counts] * 2, "IndicatorMatrix for each"),
    ],
)
def test_dominance_needs_one_truth(a, b, message):
    with pytest.raises(ValueError, match=message):
        agg.pareto_dominance(a, b)
