"""Intervals of counts, of counted rows, of images and at another prevalence."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import sklearn_aggmetrics as agg

approx = pytest.approx


def ends(evaluation, measure="f1", operator="macro", **options):
    options = {"random_state": 0, "n_resamples": 200, "undefined": "fallback", **options}
    found = agg.confidence_interval(evaluation, measure, operator, **options)
    return np.array([found.estimate, found.low, found.high], dtype=float)


@pytest.mark.parametrize("more", ["", "weights", "groups"])
@pytest.mark.parametrize(
    "kind", ["symmetric", "multiclass", "reweighted", "ordinal", "wide", "soft", "images"]
)
@pytest.mark.filterwarnings("ignore:The interval is unreliable. Fewer than 8 groups")
def test_counted_rows_in_any_order_have_the_interval_of_the_repeated_rows(kind, more):
    rng = np.random.default_rng(0)
    y, p = rng.integers(3, size=(2, 20, 40))
    n, weights, groups = rng.integers(30, size=20), rng.random(20), rng.integers(9, size=20)
    options = {
        "reweighted": {"prevalence": {0: 0.8, 1: 0.1, 2: 0.1}},
        "ordinal": {"task": "ordinal"},
        "soft": {"tnorm": "product"},
        "images": {"elementwise": True},
    }.get(kind, {})
    if kind == "symmetric":
        y, p, n = np.arange(20) % 2, np.arange(20) // 2 % 2, np.full(20, 5)
    elif kind in ("wide", "soft"):
        y, p = (y > 0, p > 0) if kind == "wide" else (y / 2, p / 2)
    elif kind != "images":
        y, p = y[:, 0], p[:, 0]

    def of_rows(at, **counted):
        own = weights[at] if more == "weights" else None
        matrix = agg.IndicatorMatrix(y[at], p[at], sample_weight=own, **counted, **options)
        return ends(matrix, "precision", groups=groups[at] if more == "groups" else None)

    order = rng.permutation(20)
    repeated = rng.permutation(np.repeat(np.arange(20), n))
    assert_allclose(of_rows(order, sample_count=n[order]), of_rows(repeated))


def test_a_count_is_not_a_weight():
    y, p, n = [1, 1, 0, 0], [1, 0, 1, 0], [8 * 10**9, 2 * 10**9, 10**9, 10**9]
    _, low, high = ends(agg.IndicatorMatrix(y, p, sample_count=n), "recall", "binary")
    assert high - low == approx(2 * 1.96 * np.sqrt(0.16 / 1e10), rel=0.2)
    assert np.ptp(ends(agg.IndicatorMatrix(y, p, sample_weight=n), "recall", "binary")) > 0.5


def test_a_pooled_score_allows_for_an_object_that_is_missed_whole():
    y = np.tile(np.arange(400) < 50, (30, 1))
    p = y & (np.arange(400) >= 5)
    found = agg.confidence_interval(
        agg.IndicatorMatrix(y, p, elementwise=True), "recall", random_state=0
    )
    # Each of 30 lesions is found to 90%, so the share of lesions that are found is 0.884 to 1.
    assert found.low == pytest.approx(0.9 * 0.025 ** (1 / 30), abs=0.003)


def test_whole_images_are_drawn():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=(40, 25))
    p = np.where(rng.random((40, 1)) < 0.7, y, rng.integers(3, size=y.shape))
    y[:, :3] = -100
    images = agg.IndicatorMatrix(y, p, elementwise=True, ignore_index=-100)
    pixels = agg.IndicatorMatrix(y.ravel(), p.ravel(), ignore_index=-100)
    # Errors come by the image here, so one that is missed whole adds little.
    in_groups = ends(pixels, groups=np.arange(1000) // 25)
    assert_allclose(ends(images), in_groups, atol=0.01)
    assert np.ptp(ends(images)) >= np.ptp(in_groups)
    in_pairs = ends(images, groups=np.arange(40) // 2, n_resamples=8000)
    expected = ends(pixels, groups=np.arange(1000) // 50, n_resamples=8000)
    assert_allclose(in_pairs, expected, atol=0.02)
    assert np.ptp(in_pairs) > np.ptp(ends(images))
    assert np.ptp(ends(images)) > 2 * np.ptp(ends(pixels))
    with pytest.raises(ValueError, match="whole images"):
        ends(agg.IndicatorMatrix(y[:1, 3:], p[:1, 3:], elementwise=True))


def test_a_stated_prevalence_does_not_vary():
    y, p, n = [1, 1, 0, 0], [1, 0, 1, 0], [4500, 500, 2500, 2500]
    matrix = agg.IndicatorMatrix(y, p, sample_count=n, prevalence=0.01)
    value, low, high = ends(matrix, "precision", "binary", n_resamples=4000)
    # The odds of the precision are those of the prevalence times recall / false positive rate.
    error = value * (1 - value) * np.sqrt(0.1 / 4500 + 0.5 / 2500)
    assert (high - low) / 2 == approx(1.96 * error, rel=0.06)


@pytest.mark.parametrize("prevalence", [0.001, 0.9])
def test_the_interval_of_recall_does_not_depend_on_the_prevalence(prevalence):
    y, p, n = [1, 1, 0, 0], [1, 0, 1, 0], [19, 1, 30, 300]
    matrix = agg.IndicatorMatrix(y, p, sample_count=n, prevalence=prevalence)
    exact = stats.binomtest(19, 20).proportion_ci()
    assert_allclose(ends(matrix, "recall", "binary", n_resamples=4000)[1:], exact, atol=0.025)


@pytest.mark.parametrize("options", [{}, {"labels": [2, 0]}, {"task": "ordinal"}])
@pytest.mark.parametrize(
    "pair", [("f1", "macro"), ("f1", "samples"), ("mcc", None), ("qwk", "binary")]
)
def test_counts_have_the_interval_of_their_samples(pair, options):
    y, p = np.random.default_rng(0).integers(3, size=(2, 150))
    if pair[0] == "qwk" and "labels" in options:
        pair = "accuracy", "binary"
    halves = [agg.Counts.from_predictions(y[at::2], p[at::2], **options) for at in (0, 1)]
    stored = agg.Counts.from_json(sum(halves).to_json())
    assert_allclose(ends(stored, *pair), ends(agg.IndicatorMatrix(y, p, **options), *pair))


def test_four_numbers_are_enough():
    exact = stats.binomtest(18, 20).proportion_ci()
    for counts in (
        agg.Counts.from_cells(18, 7, 2, 90),
        agg.Counts.from_cells(18, 7, 2, 90, labels=["spam"]),
        agg.Counts.from_confusion_matrix([[90, 7], [2, 18]]),
        agg.Counts.from_predictions([1, 1, 0, 0], [1, 0, 1, 0], sample_count=[18, 2, 7, 90]),
    ):
        assert_allclose(ends(counts, "recall", "binary", n_resamples=4000)[1:], exact, atol=0.02)


def test_counts_that_do_not_determine_the_resamples_are_refused():
    y, p, of = [0, 1, 1, 0], [0, 1, 0, 1], agg.Counts.from_predictions
    old = agg.Counts.from_json(json.dumps(json.loads(of(y, p).to_json()) | {"version": 1}))
    for counts, reason in [
        (of(y, p, sample_weight=[100] * 4), "not 400 samples"),
        (of(y, p) + of(y, p, sample_weight=[2] * 4), "sums of weights"),
        (agg.Counts.from_cells(1.5, 1, 1, 1), "sums of weights"),
        (of(y, p, prevalence=0.5), "another prevalence"),
        (of(y, p).with_prevalence(0.2), "another prevalence"),
        (of([y, y], [p, y]), "multilabel"),
        (of([y, y], [p, y], elementwise=True), "elementwise"),
        (of(y, p, tnorm="product"), "soft labels"),
        (of(y, p) + old, "version 1"),
        (agg.Counts.from_cells(*[[1] * 3] * 3, [3] * 3, task="multiclass"), "were confused"),
    ]:
        with pytest.raises(ValueError, match=reason):
            ends(counts)
    with pytest.raises(ValueError, match="which group"):
        ends(of(y, p), groups=y)


@pytest.mark.parametrize("operator", ["binary", "macro"])
def test_a_stated_prevalence_adds_no_width(operator):
    im = agg.IndicatorMatrix(
        [1, 1, 0, 0], [1, 0, 1, 0], sample_count=[80, 20, 180, 720], prevalence=0.1
    )
    rng = np.random.default_rng(0)
    tp, fp = rng.binomial(100, 0.8, 20_000), rng.binomial(900, 0.2, 20_000)
    values = tp / (tp + fp)
    if operator == "macro":
        values = (values + (900 - fp) / (1000 - tp - fp)) / 2
    found = agg.confidence_interval(im, "precision", operator, random_state=0)
    low, high = np.quantile(values, [0.025, 0.975])
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.1 * (high - low))
