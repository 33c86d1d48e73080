"""Intervals hold the truth, and the test keeps its level. benchmarks/coverage.py has more."""

import numpy as np
import pytest

from ..simulation import enumerated_coverage, population, simulate, unpaired_rejections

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
    sources, options = [population([0.5, 0.3, 0.2])] * 2, {"confidence_level": 0.7}
    rejected = unpaired_rejections(
        sources, (300, 600), [("f1", "macro")], n_trials=150, n_resamples=100, **options
    )
    assert rejected == pytest.approx(0.3, abs=3 * (0.7 * 0.3 / 150) ** 0.5)
