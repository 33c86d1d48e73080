"""Intervals hold the truth, and the test keeps its level. benchmarks/coverage.py has more."""

import numpy as np
import pytest

from ..simulation import (
    amounts_coverage,
    audit_coverage,
    chunks_coverage,
    enumerated_coverage,
    enumerated_differences,
    images_coverage,
    population,
    score_coverage,
    simulate,
    unpaired_rejections,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", [{}, {"grouped": True, "multilabel": True}])
def test_intervals_and_tests_keep_their_level(kind):
    # At 95%, so few test sets could not tell a right interval from one that is far too wide.
    rates = simulate(
        population([0.5, 0.3, 0.2], **kind),
        50 if kind else 300,
        ["f1"],
        ["macro"],
        n_trials=150,
        groups=bool(kind),
        n_resamples=100,
        confidence_level=0.7,
    )
    three_errors = 3 * (0.7 * 0.3 / 150) ** 0.5
    assert rates.covered == pytest.approx(0.7, abs=three_errors)
    assert rates.difference_covered == pytest.approx(0.7, abs=three_errors)
    assert rates.rejected == pytest.approx(0.3, abs=three_errors)


def test_the_bias_of_a_mean_over_many_small_classes_is_allowed_for():
    # Plain percentiles hold the truth in almost none of these test sets.
    source = population([0.01] * 100)
    assert simulate(source, 300, ["f1"], ["macro"], n_trials=30, n_resamples=200).covered > 0.8


@pytest.mark.parametrize(("measure", "size"), [("recall", 10), ("precision", 20)])
def test_a_share_of_few_samples_is_covered_at_every_rate(measure, size):
    assert enumerated_coverage(measure, size, np.linspace(0.5, 0.995, 100)).min() >= 0.93


def test_the_unpaired_test_keeps_its_level():
    # On small test sets it rejects less often, as Fisher's exact test does.
    sources, options = [population([0.5, 0.3, 0.2])] * 2, {"confidence_level": 0.7}
    rejected = unpaired_rejections(
        sources, (3000, 6000), [("f1", "macro")], n_trials=150, n_resamples=100, **options
    )
    assert rejected == pytest.approx(0.3, abs=3 * (0.7 * 0.3 / 150) ** 0.5)


def test_heavy_samples_and_costly_errors_that_the_data_lacks_are_allowed_for():
    options = {"n_trials": 100, "n_resamples": 200}
    assert audit_coverage((0.4, 0.002, 0.002), (1000, 45, 450), **options).min() >= 0.9
    assert amounts_coverage(1.7, 3000, **options).min() >= 0.9
    assert chunks_coverage(0.007, 200, **options).min() >= 0.9
    assert images_coverage(30, 0.05, **options).min() >= 0.93


def test_a_long_tail_of_tiny_classes_is_covered():
    source, items = population(1 / np.arange(1, 51)), [("f1", "macro"), ("recall", "macro")]
    covered, _ = score_coverage(source, 250, items, n_trials=60, n_resamples=200)
    assert covered.min() >= 0.88


def test_few_disagreements_are_covered_and_a_worse_model_does_not_pass():
    rates = [(0.04, 0), (0.02, 0.02), (0.1, 0)]
    covered, passed = enumerated_differences(40, rates, margin=0.03, most=10)
    assert covered.min() >= 0.93
    assert passed[0] <= 0.035
