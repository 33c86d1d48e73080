"""``compare``, and how its result is shown."""

import itertools
import pickle
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn.exceptions import UndefinedMetricWarning

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._uncertainty._verdicts import holm

from ..warned import warns

NUMBERS = ["difference", "low", "high", "p_value", "p_adjusted"]
FORMULAS = [name for name in agg.list_measures() if agg.get_measure(name).input == "cells"]
AVERAGES = ["micro", "macro", "weighted", "samples"]


def compare(*args, **options):
    return agg.compare(*args, **{"random_state": 0, **options})


def paired(both, first, second, neither):
    """Two models, by the number of samples that each gets right."""
    sizes = [both, first, second, neither]
    y = np.arange(sum(sizes)) % 2
    right = {"a": np.repeat([1, 1, 0, 0], sizes), "b": np.repeat([1, 0, 1, 0], sizes)}
    return {name: agg.IndicatorMatrix(y, np.where(r, y, 1 - y)) for name, r in right.items()}


def verdict(models, **options):
    return compare(models, "recall", "micro", **options).verdicts.iloc[0]


@pytest.fixture
def models():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 800, p=[0.6, 0.25, 0.15])
    skills = {"poor": 0.3, "good": 0.7, "fair": 0.6}
    return {
        name: agg.IndicatorMatrix(y, np.where(rng.random(800) < skill, y, rng.choice(3, 800)))
        for name, skill in skills.items()
    }


@pytest.fixture
def flipping():
    y = [0] * 300 + [1] * 60
    shy, bold = [1] * 5 + [0] * 330 + [1] * 25, [1] * 60 + [0] * 245 + [1] * 55
    return {"shy": agg.IndicatorMatrix(y, shy), "bold": agg.IndicatorMatrix(y, bold)}


@pytest.mark.filterwarnings("ignore:In f2 a miss")
def test_the_table_has_every_measure_and_respects_its_direction(models):
    result = compare(
        models, FORMULAS, ["micro", "macro", "weighted", "samples"], undefined=0, n_resamples=200
    )
    assert result.verdicts.columns.tolist() == ["best", "runner_up", *NUMBERS]
    assert result.verdicts.index.equals(result.scores.index)
    assert result.scores.shape == (84, 3)
    for (measure, operator), row in result.scores.iterrows():
        assert row.to_dict() == {
            name: im.compute(measure, operator, undefined=0) for name, im in models.items()
        }
    assert set(result.verdicts["best"]) == {"good"}
    assert set(result.verdicts["runner_up"]) == {"fair"}
    gaps = (result.scores["good"] - result.scores["fair"]).abs()
    assert result.verdicts["difference"].to_numpy() == approx(gaps.to_numpy())
    assert result.flips == []


@pytest.mark.parametrize(("first", "second"), [(60, 50), (65, 42), (90, 45)])
def test_accuracy_gets_mcnemars_test(first, second):
    # The last p-value is 0.0001, and a share of the resamples must resolve it for any seed.
    row = verdict(paired(700, first, second, 200), n_resamples=400_000)
    n, gap = 900 + first + second, first - second
    z = gap / np.sqrt(first + second - gap**2 / n)
    assert stats.norm.isf(row["p_value"] / 2) == approx(z, abs=0.15)
    assert [row["low"], row["high"]] == approx(
        gap / n * (1 + np.array([-1.96, 1.96]) / z), abs=2e-3
    )


def test_the_interval_is_above_0_just_when_the_p_value_is_small():
    models = paired(700, 60, 45, 200)
    p_value = verdict(models)["p_value"]
    assert verdict(models, confidence_level=1 - 1.001 * p_value)["low"] > 0
    assert verdict(models, confidence_level=1 - 0.999 * p_value)["low"] <= 0


def test_pairing_finds_a_difference_that_separate_intervals_hide():
    models = paired(600, 16, 1, 400)
    a, b = (agg.confidence_interval(im, "f1", "micro", random_state=0) for im in models.values())
    assert a.low < b.estimate < a.estimate < b.high
    assert verdict(models)["p_value"] < 0.002


def test_a_difference_within_few_groups_is_not_significant():
    models = paired(300, 40, 10, 50)
    assert verdict(models)["p_value"] < 0.001
    assert verdict(models, groups=np.arange(400) // 10)["p_value"] > 0.1


def recall_of(found, false_alarms, order=slice(None), weights=None):
    y = np.repeat([1, 0], [20, 280])
    p = np.concatenate([np.arange(20) < found, false_alarms])
    return agg.IndicatorMatrix(y[order], p[order], sample_weight=weights)


@pytest.mark.parametrize("seed", range(6))
def test_five_disagreements_cannot_be_significant(seed):
    rng = np.random.default_rng(seed)
    # Disagreements on the negatives are no evidence on recall, with or without weights.
    alarms = rng.random((2, 280)) < 0.2 * (seed % 2)
    weights = rng.uniform(1, 2, 300) if seed > 3 else None
    models = {
        n: recall_of(n, own, weights=weights) for n, own in zip((20, 15), alarms, strict=True)
    }
    row = agg.compare(models, "recall", "binary", random_state=seed).verdicts.iloc[0]
    assert row["p_value"] >= 0.0625
    assert row["low"] <= 0 < row["difference"]


@pytest.mark.parametrize(("first", "second"), [(6, 0), (9, 1), (12, 3), (25, 10), (40, 15)])
def test_no_p_value_is_below_that_of_the_exact_sign_test(first, second):
    exact = stats.binomtest(first, first + second).pvalue
    row = verdict(paired(300, first, second, 100))
    assert exact * (1 - 1e-9) <= row["p_value"] <= max(1.5 * exact, 0.005)
    assert (row["low"] > 0) == (row["p_value"] < 0.05)


@pytest.mark.parametrize("operator", ["micro", "macro", "weighted", "samples"])
def test_few_multilabel_samples_show_no_more_than_swapping_them_does(operator):
    rng = np.random.default_rng(4)
    Y = rng.random((60, 3)) < 0.5
    A = Y ^ (rng.random(Y.shape) < 0.2)
    A[:7] = Y[:7] ^ (rng.random((7, 3)) < 0.1)
    B = A.copy()
    B[:7] = Y[:7] ^ (rng.random((7, 3)) < 0.7)
    gaps = []
    for swapped in itertools.product([False, True], repeat=7):
        swap = np.append(swapped, np.zeros(53, dtype=bool))[:, None]
        sides = np.where(swap, B, A), np.where(swap, A, B)
        gaps.append(
            abs(np.subtract(*(agg.score(Y, P, "f1", operator, undefined=0) for P in sides)))
        )
    exact = np.mean(np.array(gaps) >= gaps[0] - 1e-12)
    models = {"a": agg.IndicatorMatrix(Y, A), "b": agg.IndicatorMatrix(Y, B)}
    assert compare(models, "f1", operator, undefined=0).verdicts["p_value"].item() >= exact


def test_a_model_that_breaks_a_constraint_loses(flipping):
    floored = agg.register_measure(
        "floored", lambda tp, fp, fn, tn: tp / (tp + fn) if tp >= 3 * fp else np.nan
    )
    row = compare(flipping, floored, "binary", undefined="smooth").verdicts.iloc[0]
    assert (row["best"], row["difference"]) == ("shy", np.inf)


def test_holm():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.005, 0.6, 0.7]))
    assert adjusted == approx([0.12, np.nan, 0.05, 0.12, 0.03, 1, 1], nan_ok=True)


@pytest.mark.filterwarnings("ignore:In f2 a miss")
def test_a_clear_difference_survives_the_adjustment_with_few_resamples():
    result = compare(paired(500, 300, 50, 100), FORMULAS, AVERAGES, undefined=0, n_resamples=100)
    assert (result.verdicts["p_adjusted"] < 0.001).all()


def test_the_order_of_the_models_does_not_matter(models):
    forth = compare(models, ["f1", "fpr"])
    back = compare(dict(reversed(models.items())), ["f1", "fpr"])
    pd.testing.assert_frame_equal(forth.verdicts, back.verdicts)


def test_the_best_must_beat_every_rival():
    y = np.arange(1000) % 2
    wrong = {"best": range(200), "nearly equal": range(215), "unlike": range(500, 720)}
    models = {n: agg.IndicatorMatrix(y, y ^ np.isin(range(1000), w)) for n, w in wrong.items()}
    row = verdict(models)
    assert (row["runner_up"], row["difference"]) == ("nearly equal", approx(0.015))
    assert row["p_value"] > 0.2
    assert row["low"] < 0
    del models["unlike"]
    assert verdict(models)["p_value"] < 0.001


def test_equal_models_tie_although_rounding_differs():
    Y, P = np.random.default_rng(0).random((2, 300, 9)) < 0.4
    a, b = agg.IndicatorMatrix(Y, P), agg.IndicatorMatrix(Y, P, labels=range(8, -1, -1))
    result = compare({"a": a, "b": b}, FORMULAS, undefined=0, n_resamples=100)
    assert (result.verdicts[["difference", "p_value", "p_adjusted"]] == [0, 1, 1]).all(axis=None)
    assert result.verdicts["low"].to_numpy() == approx(-result.verdicts["high"].to_numpy())
    assert result.flips == []
    assert " tie " in repr(result)


def test_huge_values_in_some_resamples_make_no_tie():
    agg.register_measure("odds", lambda tp, fp, fn, tn: tp * tn / (fp * fn + 1e-9))
    y, rows = np.repeat([1, 0], 400), np.arange(800)
    models = {
        name: agg.IndicatorMatrix(y, (rows < tp) | (rows >= 797))
        for name, tp in [("worse", 300), ("better", 310)]
    }
    row = compare(models, "odds", "binary").verdicts.iloc[0]
    assert (row["best"], row["difference"]) == ("better", approx(397 / 3 * (310 / 90 - 3)))


@pytest.mark.parametrize(("measure", "most"), [("recall", 1), ("fnr", 1), ("mcc", 2)])
def test_a_difference_stays_within_the_range_of_the_measure(measure, most):
    row = compare(paired(2, 98, 0, 0), measure, "micro").verdicts.iloc[0]
    assert row["low"] < row["difference"] < row["high"] <= most


def test_flips(flipping):
    result = compare(flipping, ["recall", "precision"], ["micro", "macro"])
    assert result.verdicts["best"].tolist() == ["shy", "bold", "shy", "shy"]
    assert result.flips == ["recall"]


def test_a_tie_under_one_operator_is_no_flip():
    y = [0] * 300 + [1] * 100
    a, b = [1] * 30 + [0] * 310 + [1] * 60, [1] * 50 + [0] * 270 + [1] * 80
    models = {"a": agg.IndicatorMatrix(y, a), "b": agg.IndicatorMatrix(y, b)}
    result = compare(models, "recall", ["micro", "macro"])
    assert result.verdicts["difference"].tolist() == approx([0, 1 / 15])
    assert result.flips == []


def test_cost_accuracy_flips_on_yeast(dataset):
    agg.register_measure(
        "cost_accuracy", lambda tp, fp, fn, tn: 1 - (5 * fn + fp) / (tp + fp + fn + tn)
    )
    Y = dataset("yeast")["Y"]
    models = {name: agg.IndicatorMatrix(Y, P) for name, P in dataset("yeast_predictions").items()}
    result = compare(models, ["cost_accuracy"])
    micro, weighted = (result.verdicts.loc["cost_accuracy", op] for op in ("micro", "weighted"))
    assert result.flips == ["cost_accuracy"]
    assert (micro["best"], weighted["best"]) == ("logistic", "forest")
    assert micro["p_value"] > 0.5
    assert weighted["p_value"] < 0.001
    assert weighted["difference"] == approx(0.2793 - 0.2402, abs=1e-4)


def test_a_score_of_nan_gets_no_verdict(flipping):
    flipping["mute"] = agg.IndicatorMatrix([0] * 300 + [1] * 60, [0] * 360)
    result = compare(flipping, ["precision", "f1"], "binary", undefined="exclude")
    missing, found = result.verdicts.iloc[0], result.verdicts.iloc[1]
    assert missing.isna().all()
    assert found["p_adjusted"] == found["p_value"]
    assert "nan" not in repr(result).lower()
    # A fallback value that the model causes is right. One that the truth causes is not.
    assert compare(flipping, "precision").scores["mute"].item() == 0
    models = {k: agg.IndicatorMatrix([0] * 9, [1] * k + [0] * (9 - k)) for k in (1, 2)}
    with warns("undefined_values", UndefinedMetricWarning, match="For 1, recall") as log:
        compare(models, ["recall", "fnr"], n_resamples=100)
    assert len(log) == 1


def test_a_difference_of_two_samples_is_not_significant():
    assert verdict(paired(700, 2, 0, 200))["p_value"] == approx(0.5)


@pytest.mark.parametrize(("measure", "operator"), [("f1", "macro"), ("mcc", "micro")])
def test_one_stray_prediction_is_no_significant_difference(measure, operator):
    y = np.arange(300) % 3
    p = np.where(np.arange(300) < 200, y, (y + 1) % 3)
    models = {"a": agg.IndicatorMatrix(y, p), "b": agg.IndicatorMatrix(y, [*p[:-1], 7])}
    result = compare(models, measure, operator)
    assert result.scores["b"].item() == agg.score(y, [*p[:-1], 7], measure, operator, labels=y[:3])
    assert result.verdicts["difference"].item() < 0.003
    assert result.verdicts["p_value"].item() == 1  # as for any one disagreement
    assert "count as errors: 1 of 'b' (7)" in result.notes[0]
    listed = {k: agg.IndicatorMatrix(y, [*p[:-1], k], labels=[0, 1, 2, 7]) for k in (0, 7)}
    result = compare(listed, measure, operator, undefined=0)
    assert result.scores[7].item() == listed[7].compute(measure, operator, undefined=0)
    assert not result.notes


def test_what_cannot_be_compared_is_refused(models, flipping):
    y = np.arange(800) % 3
    with pytest.raises(ValueError, match="different truths"):
        compare({**models, "other": agg.IndicatorMatrix(y, y)})
    with pytest.raises(ValueError, match="two models or more"):
        compare({"shy": flipping["shy"]})
    with pytest.raises(TypeError, match="Name each model"):
        compare(list(models.values()))
    with pytest.raises(TypeError, match="needs the samples"):
        compare({**models, "predictions": y})
    with pytest.raises(ValueError, match="whole confusion matrix"):
        compare(models, [("accuracy", None)])
    with pytest.raises(ValueError, match="Choose one of 'poor', 'good', 'fair'"):
        compare(models, reference="best")
    with pytest.raises(TypeError, match="True or False"):
        compare(models, paired="no")
    with pytest.raises(TypeError, match="paired=False"):
        compare(models, groups={"poor": y})
    with pytest.raises(ValueError, match="3 classes"):
        compare(models, operators=["binary"])


@pytest.mark.filterwarnings("ignore:In f2 a miss")
def test_it_prints_every_row_and_pickles(flipping):
    flipping["<b>"] = flipping.pop("bold")
    result = compare(flipping, FORMULAS, AVERAGES, undefined=0, n_resamples=100)
    lines = repr(result).splitlines()
    assert sum(" [" in line for line in lines) == 84
    assert max(map(len, lines)) <= 100
    assert "depends on the operator for: recall" in repr(result)
    assert result._repr_html_().count("<tr>") >= 84
    assert "<b>" not in result._repr_html_()
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert b"_analysis" not in pickle.dumps(result)


def test_the_plot_shows_each_difference_on_the_side_of_its_model(flipping):
    result = compare(flipping, "recall", ["micro", "macro"], confidence_level=0.998)
    _, given = plt.subplots()
    assert result.plot(ax=given) is given
    plt.close()
    micro, macro = (row for _, row in result.verdicts.iterrows())
    shy_line, shy_point, bold_line, bold_point = given.collections
    assert shy_point.get_offsets().tolist() == [[micro["difference"], 0]]
    assert bold_point.get_offsets().tolist() == [[-macro["difference"], 1]]
    assert shy_line.get_segments()[0][:, 0].tolist() == [micro["low"], micro["high"]]
    assert bold_line.get_segments()[0][:, 0].tolist() == [-macro["low"], -macro["high"]]
    assert macro["p_adjusted"] < 0.002 < micro["p_adjusted"]
    assert shy_point.get_facecolor().tolist() == [[1, 1, 1, 1]]
    assert bold_point.get_facecolor().tolist() == bold_point.get_edgecolor().tolist()


def test_the_plot_says_how_to_get_matplotlib(flipping, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        compare(flipping, "recall").plot()


def test_a_named_positive_class_is_reported_and_compared_by_default():
    y = ["ham"] * 300 + ["spam"] * 60
    shy, bold = ["ham"] * 335 + ["spam"] * 25, ["spam"] * 60 + ["ham"] * 245 + ["spam"] * 55
    models = {
        name: agg.IndicatorMatrix(y, p, pos_label="spam")
        for name, p in {"shy": shy, "bold": bold}.items()
    }
    for source in (models["bold"], models["bold"].counts):
        assert source.report("recall").loc["recall", "binary"] == approx(55 / 60)
    best = compare(models, "recall", random_state=0).verdicts.loc["recall", "best"]
    assert best.to_dict() == {"binary": "bold"}
    assert "binary" not in agg.IndicatorMatrix(y, shy).report("recall")


def test_a_name_may_include_its_operator(models):
    named, paired = (compare(models, [given]) for given in ("f1_macro", ("f1", "macro")))
    assert named.verdicts.equals(paired.verdicts)
    assert named.verdicts.index.tolist() == [("f1", "macro")]


def test_different_test_sets_get_the_advice_that_works():
    weeks = {n: agg.IndicatorMatrix([0, 1] * n, [0, 1, 1, 1] * (n // 2)) for n in (100, 120)}
    with pytest.raises(ValueError, match=r"200 and 240 samples.*paired=False"):
        compare(weeks, "precision", "binary")
    assert compare(weeks, "precision", "binary", paired=False).verdicts["p_value"].item() == 1


def test_by_default_two_classes_are_compared_on_the_positive_one():
    y = np.repeat([1, 0], [50, 100])
    models = {
        name: agg.IndicatorMatrix(y, np.arange(150) < k) for name, k in [("a", 41), ("b", 48)]
    }
    assert compare(models, "sensitivity").scores.to_dict("index") == {
        ("sensitivity", "binary"): {"a": 0.82, "b": 0.96}
    }
    reported = agg.evaluate(y, np.arange(150) < 41).to_frame()
    assert compare(models).scores["a"].to_dict() == dict(
        reported.set_index(["measure", "operator"])["value"]
    )


def test_by_default_other_tasks_get_the_short_list_under_four_averages(models):
    expected = list(itertools.product(["precision", "recall", "f1"], AVERAGES))
    assert compare(models).scores.index.tolist() == expected
    words = {k: agg.IndicatorMatrix(list("abab"), list(k)) for k in ("abaa", "abbb")}
    assert compare(words).scores.index.tolist() == expected


def test_a_measure_with_no_fallback_is_smoothed():
    y = np.repeat([1, 0], [50, 200])
    models = {
        fp: agg.IndicatorMatrix(y, np.repeat([1, 0, 1, 0], [40, 10, fp, 200 - fp]))
        for fp in (20, 0)
    }
    result = compare(models, "lr_plus")
    assert result.scores[0].item() == models[0].compute("lr_plus", undefined="smooth")
    assert result.verdicts["best"].item() == 0


@pytest.mark.parametrize("reference", [None, "bold"])
def test_a_measure_with_no_direction_has_no_best_model(flipping, reference):
    result = compare(flipping, "selection_rate", reference=reference)
    row = result.verdicts.iloc[0]
    assert (row["best"], row["runner_up"]) == (None, None)
    assert row["difference"] == approx((85 if reference is None else -85) / 360)
    assert row["p_value"] < 0.001
    assert "None" not in repr(result)
    assert len(result.plot().collections) == 2
    plt.close()


def test_an_average_that_cancels_unequal_costs_is_noted_once(flipping):
    profit = agg.make_measure(lambda tp, fp, fn: -5 * fn - fp, name="profit")
    with warns("cancelled_costs", agg.MeasureWarning) as log:
        result = compare(flipping, profit, ["micro", "macro"], n_resamples=20)
    assert len(log) == len(result.notes) == 1
    assert log[0].message.codes == ("cancelled_costs", "unreliable_interval")
