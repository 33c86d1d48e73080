"""The one method: cases with known answers, and the draws themselves."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse, stats

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._measures import Objective
from sklearn_aggmetrics._uncertainty import _method
from sklearn_aggmetrics._uncertainty._method import Question, Settings, estimate
from sklearn_aggmetrics._uncertainty._models import read_dataset

from ..simulation import paired_recalls


def binary(cells, weights=None, **data):
    y, p = np.repeat([1, 0, 1, 0], cells), np.repeat([1, 1, 0, 0], cells)
    each = None if weights is None else np.repeat(weights, cells)
    return agg.IndicatorMatrix(y, p, sample_weight=each, **data)


def ends(im, *args, **options):
    found = agg.confidence_interval(im, *args, **{"random_state": 0, **options})
    return [found.low, found.high]


def exact(hits, size, level=0.95):
    return list(stats.binomtest(hits, size).proportion_ci(level))


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(("k", "n"), [(0, 1), (1, 1), (1, 2), (3, 12), (80, 80), (700, 1000)])
def test_a_share_gets_the_interval_of_clopper_and_pearson(k, n, level):
    y, p = np.arange(n) % 3, (np.arange(n) + (np.arange(n) >= k)) % 3
    own = agg.make_measure(lambda tp, fn: tp / (tp + fn), name="own")
    top = np.eye(3)[p] + np.eye(3)[(y + 2) % 3] / 2
    for im, measure, operator in [
        (binary([k, 0, n - k, 0]), "recall", "binary"),
        (binary([k, 4, n - k, 9]), own, "binary"),
        (binary([k, 4, n - k, 9], [7, 2, 7, 2]), "recall", "binary"),
        (binary([k, n - k, 5, 9]), "precision", "binary"),
        (binary([5, k, 1, n - k]), "fpr", "binary"),
        (agg.IndicatorMatrix(y, p), "accuracy", "binary"),
        (agg.IndicatorMatrix(y, p, labels=range(3)), "f1", "micro"),
        (agg.IndicatorMatrix(y, np.where(y == p, p, 7), labels=range(3)), "recall", "micro"),
        (agg.IndicatorMatrix(y, top, labels=range(3), top_k=2), "recall", "micro"),
        (agg.IndicatorMatrix(np.eye(3)[y], np.eye(3)[p]), "subset_accuracy", "binary"),
    ]:
        assert ends(im, measure, operator, confidence_level=level) == approx(exact(k, n, level))


def test_the_draws_give_that_interval_too():
    squared = agg.make_measure(lambda tp, fn: (tp / (tp + fn)) ** 2, name="squared")
    found = ends(binary([3, 4, 9, 184]), squared, n_resamples=20_000)
    assert np.sqrt(found) == approx(exact(3, 12), abs=0.01)


def test_a_likelihood_ratio_of_12_excludes_1():
    assert ends(binary([3, 4, 9, 184]), "lr_plus")[0] > 1.5


def test_a_pole_gives_a_finite_and_an_infinite_end():
    im = binary([18, 0, 2, 80])
    with pytest.warns(agg.exceptions.UndefinedMetricWarning):  # of the estimate, as from compute
        assert ends(im, "lr_plus") == [approx(20, rel=0.1), np.inf]
    assert ends(im, "specificity") == approx([0.955, 1], abs=1e-3)


@pytest.mark.parametrize("false_alarms", [3, 0])
def test_a_cost_allows_for_a_class_that_the_data_lacks(false_alarms):
    cells, costs = [0, false_alarms, 0, 200 - false_alarms], [[0, 1], [50, 0]]
    formula = agg.make_measure(lambda tp, fp, fn, tn: (50 * fn + fp) / (tp + fp + fn + tn))
    for im, measure in [
        (binary(cells, labels=[0, 1]), agg.cost_measure(costs)),
        (binary(cells), agg.cost_measure(pd.DataFrame(costs))),
        (binary(cells), formula),
    ]:
        assert ends(im, measure)[1] == approx(0.92, abs=0.04)


def test_models_that_agree_on_few_samples_may_differ():
    row = paired_recalls(40, 0, 0, random_state=0)
    assert [row["low"], row["high"], row["p_value"]] == approx([-0.088, 0.088, 1], abs=0.006)


@pytest.mark.parametrize(("losses", "wins"), [(1, 0), (6, 0), (9, 2), (12, 4), (30, 14), (90, 5)])
def test_a_paired_share_gets_mcnemars_exact_test(losses, wins):
    row = paired_recalls(120, losses, wins, random_state=0)
    assert row["p_value"] == approx(stats.binomtest(wins, losses + wins).pvalue, rel=1e-9, abs=0)
    assert (row["high"] < 0) == (row["p_value"] < 0.05)


def test_an_unpaired_share_gets_no_less_than_fishers_test():
    rng = np.random.default_rng(0)
    for sizes in rng.integers(1, [30, 400], size=(40, 2)):
        hits = rng.binomial(sizes, rng.random(2) ** 2)
        weeks = {k: agg.Counts.from_cells(hits[k], 1, sizes[k] - hits[k], 1) for k in (0, 1)}
        row = agg.compare(weeks, "recall", paired=False, n_resamples=100, random_state=0).verdicts
        least = stats.fisher_exact([hits, sizes - hits]).pvalue
        assert least * (1 - 1e-9) <= row["p_value"].item() <= 2 * least * (1 + 1e-9)
        assert (row["low"].item() > 0) == (row["p_value"].item() < 0.05)


def test_an_audit_allows_for_a_heavy_sample_that_it_missed():
    im = binary([400, 600, 0, 500], [1, 1, 198, 198])
    assert ends(im, "recall") == approx([0.355, 1], abs=0.01)


@pytest.mark.parametrize("measure", ["recall", "f1", "mcc"])
def test_equal_weights_change_nothing(measure):
    cells = [400, 600, 3, 500]
    assert ends(binary(cells, [3] * 4), measure) == approx(ends(binary(cells), measure))


def test_a_total_of_weights_has_their_variance():
    rng = np.random.default_rng(0)
    weights, is_right = rng.uniform(0, 4, 20_000), rng.random(20_000) < 0.7
    im = agg.IndicatorMatrix(np.ones(20_000, dtype=int), is_right * 1, sample_weight=weights)
    low, high = ends(im, agg.make_measure(lambda tp: tp), n_resamples=8000)
    assert (high - low) / 2 == approx(1.96 * np.std(weights * is_right) * 20_000**0.5, rel=0.04)


@pytest.mark.parametrize("n_samples", [400, 4000])  # each member alone, and dealt into batches
@pytest.mark.parametrize("more", ["", "weights", "counts", "groups"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_whole_samples_get_the_standard_error_of_a_ratio(form, more, n_samples):
    rng = np.random.default_rng(0)
    Y = rng.random((n_samples, 12)) < 0.3
    P = Y ^ (rng.random(Y.shape) < 0.6 * rng.random((n_samples, 1)))
    numbers, units = (
        rng.integers(1, 12, n_samples),
        np.arange(n_samples) // (1 + (more == "groups")),
    )
    data = {"weights": {"sample_weight": numbers}, "counts": {"sample_count": numbers}}.get(
        more, {}
    )
    weights = numbers if data else np.ones(n_samples)
    errors = (Y != P).mean(axis=1)
    deviations = np.bincount(units, weights * (errors - np.average(errors, weights=weights)))
    variance = (deviations**2 / (numbers if more == "counts" else 1)).sum()
    im, groups = agg.IndicatorMatrix(form(Y), form(P), **data), units if more == "groups" else None
    for operator in ("micro", "samples"):
        low, high = ends(im, "error_rate", operator, groups=groups)
        assert 0.9 < (high - low) / 2 / (1.96 * variance**0.5 / weights.sum()) < 1.25


def test_the_size_of_a_batch_changes_nothing(monkeypatch):
    Y, P = np.random.default_rng(0).random((2, 1500, 12)) < 0.3
    im = agg.IndicatorMatrix(Y, P)
    whole = ends(im, "f1", "macro", n_resamples=50)
    monkeypatch.setattr(_method, "BATCH_ENTRIES", 1)
    assert ends(im, "f1", "macro", n_resamples=50) == approx(whole)


@pytest.mark.parametrize("n_images", [60, 1500])
def test_a_mean_over_images_has_the_interval_of_their_values(n_images):
    rng = np.random.default_rng(0)
    y = rng.random((n_images, 200)) < 0.3
    p, q = y ^ (rng.random((2, *y.shape)) < rng.random((2, n_images, 1)) / 2)
    models = {k: agg.IndicatorMatrix(y, own, elementwise=True) for k, own in enumerate([p, q])}
    dice = [2 * (y & own).sum(axis=1) / (y.sum(axis=1) + own.sum(axis=1)) for own in (p, q)]
    low, high = ends(models[0], "dice", "samples")
    assert low < dice[0].mean() < high
    assert 0.9 < (high - low) / (3.92 * stats.sem(dice[0])) < 1.4
    row = agg.compare(models, "dice_samples", reference=1, random_state=0).verdicts.iloc[0]
    assert row["difference"] == approx(np.mean(dice[0] - dice[1]))
    assert 0.9 < (row["high"] - row["low"]) / (3.92 * stats.sem(dice[0] - dice[1])) < 1.5
    perfect = agg.IndicatorMatrix(y, y, elementwise=True)
    assert ends(perfect, "dice", "samples") == approx(exact(n_images, n_images), abs=0.005)


@pytest.mark.parametrize("invalid", ["invalid", None])
def test_invalid_answers_have_the_interval_of_errors(invalid):
    y = ["yes"] * 50 + ["no"] * 50
    p = ["yes"] * 35 + [invalid] * 10 + ["no"] * 45 + [invalid] * 7 + ["yes"] * 3
    im = agg.IndicatorMatrix(y, p, pos_label="yes")
    for measure in ("precision", "f1", "mcc"):
        expected = ends(binary([35, 10, 15, 40]), measure, n_resamples=8000)
        assert ends(im, measure, n_resamples=8000) == approx(expected, abs=0.015)


@pytest.mark.parametrize("measure", ["f1_macro", "accuracy", ("recall", None)])
def test_the_differences_of_many_segments_are_those_of_each(measure):
    rng, by = np.random.default_rng(0), np.arange(6).repeat(100)
    y = np.where(by == 2, rng.integers(2, size=600), rng.integers(3, size=600))
    a, b = np.where(rng.random((2, 600)) < [[0.8], [0.6]], y, rng.integers(3, size=(2, 600)))
    matrices = [agg.IndicatorMatrix(y, p) for p in (a, b)]
    datasets = [read_dataset(matrices, None)[0]._replace(segments=by)]
    objective = Objective.read(measure, "auto", "fallback").for_table(matrices[0]._table())
    settings = Settings.read(0.9, 5000, 0)
    [found] = estimate(
        datasets, [Question(objective, 0, 1)], settings, n_segments=7, over_true_classes=True
    ).estimates
    assert np.isnan(np.array(found)[:, 6]).all()
    for segment in range(6):
        models = {
            k: agg.IndicatorMatrix(y[by == segment], p[by == segment]) for k, p in enumerate([a, b])
        }
        options = {"confidence_level": 0.9, "n_resamples": 5000, "undefined": "fallback"}
        alone = agg.compare(models, [measure], reference=1, random_state=0, **options)
        expected = alone.verdicts[["difference", "low", "high", "p_value"]].to_numpy().T
        assert np.array(found)[:3, segment] == approx(expected[:3], abs=0.025)
        assert found.p_value[segment] == approx(expected[3], rel=0.2, abs=0.01)


@pytest.mark.parametrize("data", [{}, {"prevalence": 0.3}])
def test_a_sum_of_amounts_has_about_the_interval_of_the_same_weights(data):
    rng = np.random.default_rng(0)
    y, amounts = rng.random(3000) < 0.1, rng.lognormal(3, 1, 3000)
    p = y ^ (rng.random(3000) < 0.2)
    caught = agg.make_measure(lambda tp, fn, *, amount: amount * tp / (amount * (tp + fn)))
    im = agg.IndicatorMatrix(y, p, sample_data={"amount": amounts}, **data)
    expected = ends(agg.IndicatorMatrix(y, p, sample_weight=amounts), "recall")
    assert ends(im, caught) == approx(expected, abs=0.03)
    options = {"sample_data": {"amount": amounts}, "confidence_level": 0.95, "random_state": 0}
    by = np.arange(3000) < 10
    rows = agg.evaluate(y, p, caught, by=by, undefined="fallback", **options, **data).to_frame()
    assert rows.loc[0, ["low", "high"]].tolist() == approx(expected, abs=0.03)
    perfect = agg.IndicatorMatrix(y, y, sample_data={"amount": amounts}, **data)
    row = agg.compare({0: im, 1: perfect}, caught, random_state=0).verdicts.iloc[0]
    assert row["difference"] == approx(1 - im.compute(caught))
    assert row["p_value"] < 0.001
