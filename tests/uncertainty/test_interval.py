"""``confidence_interval``."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse, stats
from sklearn.exceptions import UndefinedMetricWarning

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureWarning

from ..warned import warns


def interval(*args, **options):
    return agg.confidence_interval(*args, **{"random_state": 0, **options})


def ends(result):
    return [result.low, result.high]


def binary(tp, fp, fn, tn):
    sizes = [tp, fp, fn, tn]
    return agg.IndicatorMatrix(np.repeat([1, 0, 1, 0], sizes), np.repeat([1, 1, 0, 0], sizes))


@pytest.fixture
def classes():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    return y, np.where(rng.random(600) < 0.6, y, rng.integers(3, size=600))


@pytest.mark.parametrize(
    ("im", "measure", "expected"),
    [
        (binary(20, 30, 0, 250), "recall", [0.83, 1]),
        (binary(0, 30, 4, 250), "recall", [0, 0.60]),
        (binary(0, 0, 0, 20), "specificity", [0.83, 1]),
        (binary(20, 0, 0, 0), "fnr", [0, 0.17]),
    ],
)
def test_a_perfect_score_of_few_samples_has_an_interval(im, measure, expected):
    assert ends(interval(im, measure)) == approx(expected, abs=0.03)


@pytest.mark.parametrize("size", [10, 17, 30])
@pytest.mark.parametrize("measure", ["recall", "precision"])
def test_small_classes_are_covered_at_every_rate(measure, size):
    right = np.arange(size + 1)
    cells = [
        (k, 25, size - k, 200) if measure == "recall" else (k, size - k, 25, 200) for k in right
    ]
    low, high = np.transpose([ends(interval(binary(*own), measure)) for own in cells])
    rates = np.linspace(0.5, 0.995, 100)[:, None]
    covered = (low <= rates) & (rates <= high)
    assert (stats.binom.pmf(right, size, rates) * covered).sum(axis=1).min() >= 0.93


@pytest.mark.parametrize("operator", ["micro", "macro", "weighted", "samples"])
@pytest.mark.parametrize("task", ["multiclass", "ordinal", "multilabel"])
def test_no_perfect_model_is_certain(task, operator):
    y = np.arange(60) % 3 + 1
    y = np.eye(4, dtype=int)[y][:, 1:] if task == "multilabel" else y
    result = interval(agg.IndicatorMatrix(y, y, task), "label_accuracy", operator)
    assert 0.9 < result.low < 0.99
    assert result.high == approx(1)


def test_a_step_does_not_stretch_the_interval():
    step = agg.register_measure(
        "step",
        lambda tp, fp, fn, tn: tp / (tp + fn) if tp >= 0.8 * (tp + fp) else 0,
        greater_is_better=True,
    )
    for seed in range(4):
        result = interval(binary(80, 20, 20, 880), step, random_state=seed)
        assert (result.low, result.high) == (0, approx(0.87, abs=0.015))


def test_it_agrees_with_scipys_bootstrap(classes):
    def statistic(y, p):
        hits = np.bincount(y[y == p], minlength=3)
        return np.mean(2 * hits / (np.bincount(y) + np.bincount(p)))

    theirs = stats.bootstrap(classes, statistic, paired=True, n_resamples=4000, random_state=1)
    ours = interval(agg.IndicatorMatrix(*classes), "f1", "macro", n_resamples=4000)
    assert ours.estimate == approx(statistic(*classes))
    assert ends(ours) == approx(list(theirs.confidence_interval), abs=0.004)


@pytest.mark.parametrize("measure", agg.list_measures())
def test_the_interval_holds_the_score(classes, measure):
    im = agg.IndicatorMatrix(*classes)
    for operator in ("micro", "macro", "weighted", "samples"):
        result = interval(im, measure, operator, n_resamples=200)
        assert result.low < result.estimate == im.compute(measure, operator) < result.high


def test_a_formula_of_ones_own_gets_the_same_interval(classes):
    agg.register_measure("own", lambda tp, fp, fn, tn: tp / (tp + fp + fn) if tp else 0.0)
    im = agg.IndicatorMatrix(*classes)
    for operator in ("micro", "macro", "samples"):
        assert ends(interval(im, "own", operator)) == approx(ends(interval(im, "iou", operator)))


def test_each_label_gets_its_own_interval():
    y = np.repeat(["spam", "ham", "spam", "ham"], [70, 20, 30, 180])
    p = np.repeat(["spam", "spam", "ham", "ham"], [70, 20, 30, 180])
    each = interval(agg.IndicatorMatrix(y, p), "f1", None)
    assert each.low.index.tolist() == ["ham", "spam"]
    for label in ("ham", "spam"):
        one = interval(agg.IndicatorMatrix(y, p, pos_label=label), "f1")
        assert [each.low[label], each.high[label]] == approx(ends(one))
    assert "spam" in repr(each)


def test_copies_of_a_sample_add_nothing_if_they_are_a_group(classes):
    y, p = classes
    once = interval(agg.IndicatorMatrix(y, p), "mcc", "macro")
    copies = agg.IndicatorMatrix(np.tile(y, 9), np.tile(p, 9))
    grouped = interval(copies, "mcc", "macro", groups=np.tile(np.arange(len(y)), 9))
    assert ends(grouped) == approx(ends(once), abs=0.008)
    assert np.ptp(ends(interval(copies, "mcc", "macro"))) == approx(np.ptp(ends(once)) / 3, rel=0.1)


@pytest.mark.parametrize("grouped", [False, True])
def test_masked_and_weightless_samples_are_as_good_as_absent(classes, grouped):
    y, p = classes
    kept = np.arange(len(y)) % 5 > 0
    groups = np.where(kept, np.arange(len(y)) // 7, np.nan) if grouped else None
    absent = agg.IndicatorMatrix(y[kept], p[kept])
    expected = interval(absent, "f1", "macro", groups=groups[kept] if grouped else None)
    masked = agg.IndicatorMatrix(np.where(kept, y, -1), p, mask=kept)
    assert interval(masked, "f1", "macro", groups=groups) == expected
    weightless = agg.IndicatorMatrix(y, p, sample_weight=kept)
    groups = np.nan_to_num(groups, nan=-1) if grouped else None
    assert ends(interval(weightless, "f1", "macro", groups=groups)) == approx(ends(expected))


@pytest.mark.parametrize("scale", [1e-9, 1000])
def test_the_scale_of_the_weights_does_not_matter(classes, scale):
    weights = np.random.default_rng(1).uniform(1, 3, 600)
    results = [
        interval(agg.IndicatorMatrix(*classes, sample_weight=w), "mcc", "weighted")
        for w in (weights, scale * weights)
    ]
    assert ends(results[1]) == approx(ends(results[0]))


def test_the_spelling_of_labels_and_groups_does_not_matter(classes):
    y, p = classes
    groups, names = np.arange(600) % 50, np.array(["oak", "ash", "elm"])
    plain, named = agg.IndicatorMatrix(y, p), agg.IndicatorMatrix(names[y], list(names[p]))
    assert ends(interval(named, "f1", "macro")) == approx(ends(interval(plain, "f1", "macro")))
    expected = ends(interval(plain, "f1", "macro", groups=groups))
    for spelled in (
        (-groups).tolist(),
        groups[:, None] / 4,
        [f"patient {group}" for group in groups],
        pd.Series(pd.Categorical(groups, categories=range(99, -1, -1))),
        pd.Series(groups, dtype="Int64"),
        pd.Series(pd.to_datetime(groups, unit="D")),
    ):
        assert ends(interval(plain, "f1", "macro", groups=spelled)) == approx(expected)


@pytest.mark.parametrize("n_labels", [3, 70])
@pytest.mark.parametrize("operator", ["macro", "samples"])
def test_sparse_and_dense_data_get_the_same_interval(operator, n_labels):
    Y, P = np.random.default_rng(0).random((2, 300, n_labels)) < 0.3
    results = [
        interval(agg.IndicatorMatrix(form(Y), form(P)), "f1", operator, undefined=0)
        for form in (np.array, sparse.csc_array, pd.DataFrame)
    ]
    assert ends(results[0]) == approx(ends(results[1])) == ends(results[2])


@pytest.mark.parametrize("seed", [int, np.int64, np.random.default_rng, np.random.RandomState])
def test_a_seed_fixes_the_interval(classes, seed):
    im = agg.IndicatorMatrix(*classes)
    first, again, other = (interval(im, "f1", "macro", random_state=seed(s)) for s in (1, 1, 2))
    assert first == again != other
    assert pickle.loads(pickle.dumps(first)) == first


def test_memory_does_not_grow_with_samples_times_resamples():
    rng = np.random.default_rng(0)
    y, p = rng.integers(500, size=(2, 20_000))
    im = agg.IndicatorMatrix(y, p, sample_weight=rng.random(20_000))
    tracemalloc.start()
    interval(im, "f1", "macro", n_resamples=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the counts of all resamples would take 160 MB


def test_verbose_prints_progress(classes, capsys):
    im = agg.IndicatorMatrix(*classes)
    quiet = interval(im, "f1", "macro")
    assert capsys.readouterr().out == ""
    assert interval(im, "f1", "macro", verbose=True) == quiet
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10
    assert "2000 of 2000 resamples" in lines[-1]


def test_an_undefined_score_warns_as_compute_does():
    im = binary(0, 0, 50, 50)
    assert np.isnan(ends(interval(im, "precision", undefined="exclude"))).all()
    with pytest.warns(UndefinedMetricWarning):
        assert ends(interval(im, "precision")) == [0, 1]


def test_it_warns_once_of_too_few_resamples():
    im = binary(40, 40, 40, 40)
    with warns("unreliable_interval", MeasureWarning, match="Raise n_resamples") as log:
        result = interval(im, "f1", n_resamples=20)
    assert [warning.filename for warning in log] == [__file__]
    assert 0 <= result.low <= result.estimate <= result.high <= 1
    interval(im, "recall", n_resamples=20)  # which is exact


def test_few_groups_are_warned_of_if_they_are_large(classes):
    im = agg.IndicatorMatrix(*classes)
    for groups in (np.arange(600) % 5, np.arange(600).clip(590)):
        with warns("unreliable_interval", MeasureWarning, match="Fewer than 8 groups hold most"):
            found = interval(im, "accuracy", groups=groups)
        assert 0 <= found.low < found.estimate < found.high <= 1
    interval(im, "accuracy", groups=np.arange(600) % 8)
    interval(binary(10, 10, 10, 10), "f1", groups=np.arange(40) % 3)


def test_a_mean_over_classes_of_one_sample_is_warned_of():
    y = np.arange(60)
    im = agg.IndicatorMatrix(y, np.where(y % 3, y, 1))
    with warns("unreliable_interval", MeasureWarning, match="Most classes have one sample"):
        interval(im, "recall", "macro")
    interval(im, "recall", "micro")


def test_one_right_prediction_of_a_class_says_little():
    y = np.repeat([0, 0, 1, 1, 2], [270, 30, 270, 30, 1])
    im = agg.IndicatorMatrix(y, np.repeat([0, 1, 1, 0, 2], [270, 30, 270, 30, 1]))
    for rule in ("warn", "exclude", "propagate"):
        assert interval(im, "recall", "macro", undefined=rule).low == approx(1.825 / 3, abs=0.03)


def test_a_macro_mean_also_spans_the_classes_that_have_samples():
    y = np.arange(2000) % 10
    p = np.where(np.arange(2000) < 1600, y, (y + 1) % 10)
    found = interval(agg.IndicatorMatrix(y, p, labels=range(20)), "recall", "macro", undefined=0)
    assert found.low < found.estimate == approx(0.4)
    assert found.high == approx(0.82, abs=0.01)


def test_groups_with_the_index_of_the_truth_in_another_order_are_warned_of(classes):
    y, p = map(pd.Series, classes)
    groups, im = pd.Series(np.arange(600) // 5)[::-1], agg.IndicatorMatrix(y, p)
    with warns("misordered_index", MeasureWarning, match="y_true and groups"):
        interval(im, "f1", "macro", groups=groups)
    for options in ({"groups": groups}, {"groups": {0: None, 1: groups}, "paired": False}):
        with warns("misordered_index", MeasureWarning):
            agg.compare({0: im, 1: im}, "f1_macro", **options)
    interval(im, "f1", "macro", groups=groups.sort_index())
    assert pickle.dumps(im) == pickle.dumps(agg.IndicatorMatrix(*classes))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"confidence_level": np.nan}, "between 0 and 1"),
        ({"n_resamples": 1}, "2 or more"),
        ({"n_resamples": 10.5}, "whole number"),
        ({"verbose": "yes"}, "verbose must"),
        ({"random_state": -1}, "can't seed"),
        ({"undefined": "drop"}, "Unknown rule"),
        ({"operator": "binary"}, "3 classes"),
        ({"operator": "mean"}, "Unknown operator"),
        ({"groups": [1, 2]}, "600 samples but groups has 2"),
        ({"groups": [1] * 600}, "two groups or more"),
        ({"groups": [1, None] * 300}, "missing value"),
        ({"groups": np.ones((600, 2))}, "ngroup"),
    ],
)
def test_bad_arguments_are_refused(classes, options, message):
    with pytest.raises(ValueError, match=message):
        interval(agg.IndicatorMatrix(*classes), "f1", **{"operator": "macro", **options})


def test_only_a_matrix_or_counts_are_taken(classes):
    with pytest.raises(TypeError, match="Pass IndicatorMatrix"):
        interval(classes[0], "f1", "macro")


def weighted_by_class(cells, weights):
    y, p = np.repeat([1, 0, 1, 0], cells), np.repeat([1, 1, 0, 0], cells)
    return agg.IndicatorMatrix(y, p, sample_weight=np.take(weights, y))


@pytest.mark.parametrize("weights", [(100, 1), (1, 49)])
@pytest.mark.parametrize("cells", [(160, 50, 40, 950), (20, 30, 0, 950)])
def test_the_interval_of_recall_does_not_depend_on_the_weights_of_the_classes(cells, weights):
    options = {"n_resamples": 8000}
    for operator in ("binary", "macro", None):
        expected = ends(interval(binary(*cells), "recall", operator, **options))
        found = ends(interval(weighted_by_class(cells, weights), "recall", operator, **options))
        assert np.array(found) == approx(np.array(expected), abs=0.012)


def test_heavy_negatives_do_not_hide_a_difference_in_recall():
    models = {
        "a": weighted_by_class((160, 50, 40, 950), (100, 1)),
        "b": weighted_by_class((120, 50, 80, 950), (100, 1)),
    }
    found = agg.compare(models, ["recall"], ["binary"], paired=False, random_state=0)
    assert found.verdicts["p_value"].item() < 0.001


def test_a_smoothed_pole_has_an_interval_with_an_open_end():
    options = {"undefined": "smooth", "n_resamples": 8000}
    greatest_fpr = stats.binomtest(0, 20).proportion_ci().high
    found = interval(binary(160, 0, 40, 20), "lr_plus", **options)
    assert ends(found) == [approx(0.8 / greatest_fpr, rel=0.1), np.inf]
    assert interval(binary(20, 30, 0, 270), "dor", "macro", **options).high == np.inf
    assert np.isfinite(interval(binary(160, 1, 40, 19), "lr_plus", **options).high)
    assert ends(interval(binary(0, 0, 40, 60), "precision", **options)) == approx([0, 1], abs=0.03)


@pytest.mark.parametrize("operator", ["binary", "macro"])
@pytest.mark.parametrize("cells", [(20, 0, 0, 300), (39, 5, 1, 200)])
def test_copies_of_a_sample_in_its_group_or_image_add_no_evidence(cells, operator):
    y, p = np.repeat([1, 0, 1, 0], cells), np.repeat([1, 1, 0, 0], cells)
    options = {"measure": "recall", "operator": operator, "n_resamples": 8000}
    expected = approx(ends(interval(binary(*cells), **options)), abs=0.012)
    copied = agg.IndicatorMatrix(y.repeat(50), p.repeat(50))
    assert ends(interval(copied, groups=np.arange(len(y)).repeat(50), **options)) == expected
    images = agg.IndicatorMatrix(*(np.tile(side, (50, 1)).T for side in (y, p)), elementwise=True)
    assert ends(interval(images, **options)) == expected


@pytest.mark.parametrize("n_classes", [8, 9, 30])
def test_the_costliest_error_counts_although_the_data_lacks_it(n_classes):
    y = np.arange(n_classes).repeat(100)
    p, costs = np.where(np.arange(len(y)) % 10, y, (y + 1) % n_classes), 1 - np.eye(n_classes)
    costs[4, 6] = 500
    most_often = stats.binomtest(0, len(y)).proportion_ci().high
    found = interval(agg.IndicatorMatrix(y, p), agg.cost_measure(costs))
    assert found.high == approx(0.1 + 500 * most_often, rel=0.1)


def test_a_paired_difference_at_a_pole_is_no_surer_than_its_score():
    y, models = np.repeat([1, 0], [50, 200]), {}
    for name, (tp, fp) in {"a": (40, 0), "b": (25, 40)}.items():
        models[name] = agg.IndicatorMatrix(y, np.repeat([1, 0, 1, 0], [tp, 50 - tp, fp, 200 - fp]))
    found = agg.compare(models, ["lr_plus"], ["binary"], undefined="smooth", random_state=0)
    low, high = found.verdicts[["low", "high"]].to_numpy().ravel()
    assert 0 < low < 80
    assert high == np.inf


@pytest.mark.parametrize("n_false_alarms", [0, 1, 120])
def test_false_alarms_do_not_change_the_interval_of_recall_in_groups(n_false_alarms):
    y, groups = np.repeat([1, 0], 600), np.arange(1200) // 20
    p = y.copy()
    p[600::5][:n_false_alarms] = 1
    found = interval(agg.IndicatorMatrix(y, p), "recall", groups=groups, n_resamples=8000)
    assert found.low == approx(stats.binomtest(30, 30).proportion_ci().low, abs=0.01)


@pytest.mark.parametrize("paired", [True, False])
def test_a_perfect_model_at_a_pole_is_significantly_better_than_chance(paired):
    y, coin = np.arange(2000) % 5, np.random.default_rng(0).integers(5, size=2000)
    models = {"perfect": agg.IndicatorMatrix(y, y), "random": agg.IndicatorMatrix(y, coin)}
    options = {"undefined": "smooth", "paired": paired, "random_state": 0}
    found = agg.compare(models, ["dor"], [None], **options).verdicts
    assert found["p_adjusted"].max() < 0.001


def test_each_segment_has_its_own_costliest_error():
    y = np.arange(12).repeat(np.arange(12) * 3 + 20)
    p, costs = np.where(np.arange(len(y)) % 10, y, (y + 1) % 12), 1 - np.eye(12)
    costs[6, 3], costs[7, 4] = 1000, 900
    measure, kept = agg.cost_measure(pd.DataFrame(costs)), y != 6
    sides = (np.append(side, side[kept]) for side in (y, p))
    options = {"by": np.repeat([0, 1], [len(y), kept.sum()]), "confidence_level": 0.95}
    high = agg.evaluate(*sides, [measure], random_state=0, **options).to_frame()["high"][1]
    assert high == approx(interval(agg.IndicatorMatrix(y[kept], p[kept]), measure).high, rel=0.15)


def test_a_listed_class_that_the_costs_lack_is_not_tried():
    y = np.arange(240) % 4
    p, measure = np.roll(y, 1), agg.cost_measure(pd.DataFrame(1 - np.eye(4)))
    p[40:] = y[40:]
    listed, plain = (agg.IndicatorMatrix(y, p, labels=labels) for labels in (range(5), None))
    assert ends(interval(listed, measure)) == approx(ends(interval(plain, measure)))


def test_the_g_mean_of_classes_with_few_true_positives_is_covered():
    rng, covered = np.random.default_rng(0), 0
    recall, specificity = 0.4 + 0.6 / 50, 1 - 0.6 / 50
    for _ in range(30):
        y, guesses = rng.integers(50, size=(2, 150))
        im = agg.IndicatorMatrix(y, np.where(rng.random(150) < 0.4, y, guesses), labels=range(50))
        options = {"n_resamples": 200, "undefined": "fallback", "random_state": rng}
        interval = agg.confidence_interval(im, "g_mean", "macro", **options)
        covered += interval.low <= (recall * specificity) ** 0.5 <= interval.high
    assert covered >= 25
