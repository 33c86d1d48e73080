"""Confidence bounds that hold although every threshold is tried, and with unequal weights."""

import numpy as np
import pytest
from scipy import stats

import sklearn_aggmetrics as agg
from tests.benchmarks.limits import on_curve, profit, threshold_at_floor


def calibrated(size):
    rng = np.random.default_rng(0)
    scores = rng.random(size)
    return 1 * (rng.random(size) < scores), scores


@pytest.mark.filterwarnings("ignore:No threshold gives a better")
@pytest.mark.parametrize("curve", ["flat", "pure top, then flat"])
def test_the_level_holds_where_precision_stays_just_under_the_floor(curve):
    assert on_curve(curve, 2000, n_runs=100)["broken"] <= 0.1


def test_a_floor_that_is_well_within_reach_is_not_refused():
    assert on_curve("calibrated", 1000, n_runs=20)["found"] == 1


@pytest.mark.parametrize("n_labels", [1, 2])
def test_a_bound_that_passes_with_no_room_is_refused(n_labels):
    y, scores = np.arange(1000) % 4 > 0, -np.arange(1000.0)
    y[:12], y[12:20] = True, False  # 0.8 ** 12 is 0.07
    if n_labels == 2:
        y, scores = np.column_stack([y, scores > -500]), np.column_stack([scores, scores])
    with pytest.raises(agg.NoFeasibleThresholdError, match=r"room to spare.*luck"):
        agg.tune_rule(y, scores, "recall", at_least={"precision": 0.8}, confidence_level=0.9)


def test_recall_takes_all_the_room_that_the_bound_leaves():
    y, scores = np.arange(1000) < 100, -np.arange(1000.0)
    n_predicted = np.count_nonzero(scores >= threshold_at_floor(y, scores))
    passes, fails = stats.binom.sf(99, [n_predicted, n_predicted + 1], 0.8)
    assert passes <= 0.1 < fails


def test_weights_of_the_classes_change_no_bound_on_recall():
    y, scores = calibrated(500)
    options = {"at_least": {"recall": 0.8}, "confidence_level": 0.95}
    expected = agg.best_threshold(y, scores, "specificity", **options).threshold
    for data in ({"prevalence": 0.02}, {"sample_weight": 1 + 9 * y}):
        assert agg.best_threshold(y, scores, "specificity", **options, **data).threshold == expected


@pytest.mark.parametrize("limited", ["precision", "accuracy", "f1_macro"])
def test_samples_that_weigh_next_to_nothing_are_no_evidence(limited):
    y, scores = calibrated(4000)
    options = {"at_least": {limited: 0.65}, "confidence_level": 0.95}
    weights = np.where(np.arange(4000) < 600, 1, 1e-9)
    few = agg.best_threshold(y[:600], scores[:600], "recall", **options)
    weighted = agg.best_threshold(y, scores, "recall", sample_weight=weights, **options)
    assert weighted.score == pytest.approx(few.score, abs=0.005)


def test_a_limit_with_columns_is_refused():
    y, scores = calibrated(100)
    options = {"at_least": {profit: 0}, "sample_data": {"amount": 50 * scores}}
    with pytest.raises(ValueError, match="reads columns"):
        agg.tune_rule(y, scores, "recall", confidence_level=0.9, **options)
