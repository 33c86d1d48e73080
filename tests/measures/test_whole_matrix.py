"""Measures of the whole confusion matrix work wherever a measure does."""

import json
import pickle
import tracemalloc
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import Counts

from ..fixtures import Columns
from ..warned import warns

approx = pytest.approx
count = Counts.from_predictions


def macro_mae(y, p, sample_weight=None):
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    return np.mean([np.average(abs(p - y)[y == k], weights=weights[y == k]) for k in np.unique(y)])


def own_quadratic_kappa(matrix):
    apart = np.subtract.outer(*[np.arange(len(matrix))] * 2) ** 2
    chance = np.outer(matrix.sum(axis=1), matrix.sum(axis=0)) / matrix.sum()
    return 1 - (apart * matrix).sum() / (apart * chance).sum()


REFERENCES = {
    "accuracy": metrics.accuracy_score,
    "subset_accuracy": metrics.accuracy_score,
    "matthews_corrcoef": metrics.matthews_corrcoef,
    "multiclass_kappa": metrics.cohen_kappa_score,
    "multiclass_balanced_accuracy": metrics.balanced_accuracy_score,
    "multiclass_error_rate": metrics.zero_one_loss,
    "linear_kappa": partial(metrics.cohen_kappa_score, weights="linear"),
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
    "macro_mae": macro_mae,
}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = rng.choice(4, 400, p=[0.4, 0.3, 0.2, 0.1])
    return y, np.clip(y + rng.choice([-2, -1, 0, 1], 400, p=[0.05, 0.15, 0.65, 0.15]), 0, 3)


def check_against_reference(name, y, p, weights):
    expected = approx(REFERENCES[name](y, p, sample_weight=weights), rel=1e-10)
    assert agg.score(y, p, name, sample_weight=weights) == expected
    assert agg.IndicatorMatrix(y, p, sample_weight=weights).compute(name) == expected
    assert agg.IndicatorMatrix(y, p, "ordinal", sample_weight=weights).compute(name) == expected
    parts = np.array_split(np.argsort(-y, kind="stable"), 7)  # so that batches lack classes
    total = sum(count(y[at], p[at], sample_weight=weights[at]) for at in parts)
    assert Counts.from_json(total.to_json()).compute(name) == expected
    lazy = da.from_array(y, len(y) // 3)
    assert agg.score(lazy, p, name, sample_weight=weights) == expected


@pytest.mark.parametrize("name", REFERENCES)
def test_they_equal_scikit_learns(data, name):
    check_against_reference(name, *data, np.random.default_rng(1).lognormal(size=400))


@pytest.mark.parametrize("name", REFERENCES)
def test_they_equal_scikit_learns_on_20news(dataset, name):
    news = dataset("20news_predictions")
    y, p = news["y"].astype(int), news["proba"].argmax(axis=1)
    check_against_reference(name, y, p, np.random.default_rng(1).lognormal(size=len(y)))


def test_distances_follow_the_numbers_or_the_declared_order():
    y, p = [1, 1, 2, 2, 5, 5], [1, 2, 2, 5, 5, 2]
    assert agg.score(y, p, "qwk") == approx(40 / 97)
    assert agg.score(y, p, "qwk", labels=[1, 2, 5]) == approx(4 / 7)
    assert agg.metrics.cohen_kappa_score(y, p, weights="quadratic") == approx(4 / 7)
    assert agg.score([1, 1, 1, 3], [1, 2, 1, 1], "macro_mae") == approx(7 / 6)

    scale = ["none", "low", "mid", "high", "severe"]
    true, predicted = ([scale[k - 1] for k in side] for side in (y, p))
    ordered = pd.Categorical(true, scale, ordered=True)
    assert agg.score(true, predicted, "qwk", labels=scale) == approx(40 / 97)
    assert agg.score(ordered, predicted, "qwk") == approx(40 / 97)
    batches = count(ordered[:2], predicted[:2]) + count(ordered[2:], predicted[2:])
    assert pickle.loads(pickle.dumps(batches)).compute("qwk") == approx(40 / 97)
    with pytest.raises(ValueError, match=r"not numbers.*labels="):
        agg.score(true, predicted, "qwk")
    with pytest.raises(ValueError, match="leaves out 5"):
        agg.score(y, p, "qwk", labels=[1, 2])
    with pytest.raises(ValueError, match="two orders disagree"):
        (count(y, p, labels=[1, 2, 5]) + count(y, p, labels=[2, 1, 5])).compute("qwk")


def test_labels_that_are_left_out_still_count_for_accuracy(data):
    for name in ("accuracy", "matthews_corrcoef"):
        assert agg.score(*data, name, labels=[3, 1]) == approx(REFERENCES[name](*data))
        assert count(*data, labels=[3, 1]).compute(name) == approx(REFERENCES[name](*data))


def test_counts_with_equal_cells_and_other_confusions_differ():
    near = np.array([[9, 1, 0, 0], [1, 9, 0, 0], [0, 0, 9, 1], [0, 0, 1, 9]])
    first, second = map(Counts.from_confusion_matrix, (near, near[[0, 3, 2, 1]][:, [0, 3, 2, 1]]))
    assert first.to_frame().equals(second.to_frame())
    assert first != second
    assert first.compute("qwk") == approx(own_quadratic_kappa(near))


def test_counts_of_version_1_serve_what_needs_only_the_cells():
    old = Counts.from_json((Path(__file__).parents[1] / "fixtures/v1/multiclass.json").read_text())
    y, p = ["ash", "ash", "elm", "oak"], ["ash", "elm", "elm", "oak"]
    total = Counts.from_json((old + count(y, p)).to_json())
    assert json.loads(total.to_json())["dependence"] == "version 1"
    for name in ("accuracy", "matthews_corrcoef", "multiclass_kappa"):
        assert total.compute(name) == approx(REFERENCES[name](y, p))
    with pytest.raises(ValueError, match="format version 1"):
        total.compute(agg.cost_measure(1 - np.eye(3)))


def test_a_function_of_ones_own_is_as_good_as_a_built_in_one(data):
    own = agg.register_measure("own", own_quadratic_kappa, input="matrix")
    assert (own.greater_is_better, own.decomposable, own.skew_invariant) == (True, None, None)
    im = agg.IndicatorMatrix(*data)
    intervals = [
        agg.confidence_interval(im, m, random_state=0, n_resamples=200) for m in (own, "qwk")
    ]
    assert vars(intervals[0]) == approx(vars(intervals[1]))
    assert intervals[0].low < intervals[0].estimate < intervals[0].high
    assert pickle.loads(pickle.dumps(own))(*data) == agg.metrics.own_score(*data) == own(*data)
    assert "own_macro" not in metrics.get_scorer_names()
    assert "own" not in im.report(undefined=0).index


@pytest.mark.parametrize(
    ("function", "direction"),
    [
        (lambda matrix: (matrix.diagonal() / matrix.sum(axis=1)).min(), True),
        (lambda matrix: (matrix * (1 - np.eye(7)) * np.arange(1, 8)).sum(), False),
        (lambda matrix: matrix[2, 0], False),
    ],
)
def test_the_direction_is_inferred(function, direction):
    assert agg.make_measure(function, input="matrix").greater_is_better is direction


def test_a_function_with_no_direction_needs_one():
    with pytest.raises(ValueError, match="greater_is_better"):
        agg.make_measure(lambda matrix: matrix[:, 0].sum(), input="matrix")
    measure = agg.make_measure(lambda m: m[:, 0].sum(), input="matrix", greater_is_better=False)
    assert measure([0, 1, 2], [0, 0, 2]) == 2


def test_the_matrix_follows_the_declared_order():
    corner = agg.make_measure(lambda m: m[0, -1], input="matrix")
    y = pd.Categorical(["low", "mid", "top"], ["mid", "top", "low"], ordered=True)
    assert corner(y, ["low", "low", "top"]) == 1
    with warns("class_positions", agg.MeasureWarning, match="alphabetical order"):
        assert corner(list(y), ["top", "mid", "top"]) == 1
    assert agg.make_measure(np.trace, input="matrix")(list(y), list(y)) == 3
    assert corner(list(y), ["low", "mid", "mid"], labels=["top", "low", "mid"]) == 1


def test_a_perfect_matrix_at_a_pole_is_not_beaten():
    odds = agg.make_measure(lambda m: m.trace() / (m.sum() - m.trace()), input="matrix")
    y = np.arange(30) % 3
    with warns("undefined_values", UndefinedMetricWarning, match="this confusion matrix"):
        assert np.isnan(agg.score(y, y, odds))
    assert odds(y, y) >= odds(y, [1, *y[1:]]) == 29


def test_tables_show_them_once(data):
    y, p = data
    im, worse = agg.IndicatorMatrix(y, p), agg.IndicatorMatrix(y, np.where(y == 3, 0, p))
    table = im.report(["f1", "accuracy", ("recall", "micro")], ["macro", "weighted"])
    assert table.columns.tolist() == ["macro", "weighted", "overall", "micro"]
    assert table.notna().sum(axis=1).tolist() == [2, 1, 1]
    cost = agg.cost_measure(abs(np.subtract.outer(range(4), range(4))))
    verdicts = agg.compare({"worse": worse, "im": im}, ["qwk", cost], random_state=0).verdicts
    assert verdicts.index.tolist() == [("qwk", "overall"), ("mean_cost", "overall")]
    assert verdicts["best"].tolist() == ["im", "im"]
    assert (verdicts["p_adjusted"] < 0.001).all()


def test_strings_work_in_workers_and_on_pooled_folds(data):
    y, p = data
    X = p[:, None] + np.random.default_rng(2).normal(size=(400, 1)) / 2
    agg.register_measure("own", own_quadratic_kappa, input="matrix")
    theirs = metrics.make_scorer(metrics.cohen_kappa_score, weights="quadratic")
    expected = approx(cross_val_score(GaussianNB(), X, y, scoring=theirs))
    assert cross_val_score(GaussianNB(), X, y, scoring="quadratic_kappa") == expected
    assert cross_val_score(GaussianNB(), X, y, scoring="own", n_jobs=2) == expected
    assert (cross_val_score(GaussianNB(), X, y, scoring="neg_macro_mae") < 0).all()
    pooled = sum(agg.cross_val_counts(GaussianNB(), X, y)).compute("macro_mae")
    assert pooled == approx(macro_mae(y, cross_val_predict(GaussianNB(), X, y)))


@pytest.mark.parametrize("pos_label", ["fraud", "legit"])
def test_a_threshold_for_a_cost_matrix_equals_brute_force(pos_label):
    rng = np.random.default_rng(0)
    is_positive = rng.random(80) < 0.3
    other = "legit" if pos_label == "fraud" else "fraud"
    y, scores = np.where(is_positive, pos_label, other), (rng.random(80) + is_positive / 3) / 1.5
    cost = agg.cost_measure([[0, 1], [4, 0]], labels=["legit", "fraud"])
    least = min(cost(y, np.where(scores >= at, pos_label, other)) for at in [*scores, 2])
    assert agg.best_threshold(y, scores, cost, pos_label=pos_label).score == approx(least)
    model = agg.PerLabelThresholdClassifierCV(Columns(), measure=cost, pos_label=pos_label)
    X = (scores if pos_label == "legit" else 1 - scores)[:, None]
    tuned = cost(y, agg.tune_rule(y, scores, cost, pos_label=pos_label).predict(scores))
    assert cost(y, model.fit(X, y).predict(X)) == approx(tuned) == model.best_score_


def test_a_threshold_for_subset_accuracy_equals_brute_force():
    rng = np.random.default_rng(0)
    Y = rng.random((40, 3)) < 0.4
    scores = rng.random(Y.shape) + Y / 2
    most = max(metrics.accuracy_score(Y, scores >= at) for at in scores.ravel())
    assert agg.best_threshold(Y, scores, "subset_accuracy").score == approx(most)


def test_a_cost_measure_pickles_with_its_classes():
    cost = agg.cost_measure([[0, 1], [4, 0]], labels=["legit", "fraud"])
    for measure in (cost, agg.register_measure("own", cost)):
        saved = pickle.dumps(agg.make_scorer(measure))
        assert b"sklearn_aggmetrics._" not in saved
        assert pickle.loads(pickle.dumps(measure))(["fraud"], ["legit"]) == 4


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((np.eye(2), np.eye(2), "accuracy"), {}, "'subset_accuracy'.*'label_accuracy'"),
        (([0, 1], [0.2, 0.9], "accuracy"), {"tnorm": "product"}, "soft"),
        (([0, 1], [0, 1], "matthews_corrcoef", "macro"), {}, "does not apply.*'mcc'"),
        (([0, 1], [0, 1], "accuracy", None), {}, "does not apply"),
        (([0, 1, 2], [0, 1, 2], "mcc"), {}, "'matthews_corrcoef'"),
        (([0, 1], [0, 1], "f1", "overall"), {}, "formula for each label"),
        (([0, 1], [0, 1], "hamming_loss"), {}, "'error_rate'"),
        (([0, 1], [0, 1], "accuracy_macro"), {}, "Leave the operator out"),
    ],
)
def test_what_does_not_apply_is_refused(arguments, keywords, message):
    with pytest.raises(ValueError, match=message):
        agg.score(*arguments, **keywords)


def test_many_classes_take_little_memory():
    y = np.arange(200_000) % 50_000
    p = np.where(np.arange(200_000) % 3, y, np.random.default_rng(0).permutation(y))
    tracemalloc.start()
    values = count(y, p).report(list(REFERENCES))["overall"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values["accuracy"] == approx(np.mean(y == p))
    assert peak < 100e6
    with pytest.raises(ValueError, match="at most 2000"):
        agg.score(y, p, agg.make_measure(np.trace, input="matrix"))


def test_an_action_is_priced_beside_numeric_classes():
    cost = agg.cost_measure(pd.DataFrame([[0, 1, 0.25], [4, 0, 0.5]], columns=[0, 1, "review"]))
    assert agg.score([0, 1, 1], [0, "review", 0], cost) == approx(4.5 / 3)


def mean_distance(matrix):
    return (matrix * abs(np.subtract(*np.indices(matrix.shape)))).sum() / matrix.sum()


def test_an_own_function_gets_the_same_positions_for_every_model():
    own = agg.make_measure(mean_distance, input="matrix")
    y = np.repeat([1, 3], 200)
    far, near = (np.where(np.arange(400) < n, c, y) for n, c in ((60, 3), (90, 2)))
    with pytest.raises(ValueError, match=r"positions of the classes.*same labels="):
        agg.compare({"far": agg.IndicatorMatrix(y, far), "near": agg.IndicatorMatrix(y, near)}, own)
    ordered = pd.Categorical(y, [1, 2, 3], ordered=True)
    for truth, data in ((y, {"labels": [1, 2, 3]}), (ordered, {})):
        models = {
            "far": agg.IndicatorMatrix(truth, far, **data),
            "near": agg.IndicatorMatrix(truth, near, **data),
        }
        scores = agg.compare(models, own, n_resamples=100, random_state=0).scores
        assert scores.to_numpy().tolist() == [[0.3, 0.225]]


def test_an_own_function_gets_the_same_positions_in_every_segment():
    own = agg.make_measure(mean_distance, input="matrix")
    report = agg.evaluate([0, 1, 2, 0, 2], [0, 1, 2, 2, 2], own, by=list("aaabb"))
    assert report.to_frame()["value"].tolist() == [0, 1]
    with warns("class_positions"):
        assert agg.score([0, 2], [2, 2], own) == 0.5


def test_an_array_of_costs_needs_one_order_of_the_classes():
    y, p = [1, 1, 0, 0] * 10, [1, 0, 0, 0] * 10
    models = {"a": agg.IndicatorMatrix(y, p, labels=[1, 0]), "b": agg.IndicatorMatrix(y, p)}
    with pytest.raises(ValueError, match="positions of the classes"):
        agg.compare(models, agg.cost_measure([[0, 1], [5, 0]]))
    named = agg.cost_measure([[0, 1], [5, 0]], labels=[0, 1])
    assert agg.compare(models, named).scores.to_numpy().tolist() == [[1.25, 1.25]]


def test_top_k_accuracy_is_named():
    y, scores = [0, 1, 2], [[0.5, 0.3, 0.2]] * 3
    with pytest.raises(ValueError, match="top-k accuracy, use 'recall' under 'micro'"):
        agg.score(y, scores, "accuracy", top_k=2)
    assert agg.score(y, scores, "recall", "micro", top_k=2) == pytest.approx(2 / 3)


def test_a_code_for_no_answer_is_not_silently_taken_for_a_distant_rating():
    y = np.arange(100) % 5 + 1
    with warns("never_true_classes", match="runs from 1 to 5, but y_pred has 99"):
        agg.score(y, np.where(np.arange(100) < 3, 99, y), "qwk")
    assert agg.score(y, np.where(np.arange(100) < 3, 6, y), "qwk") > 0.85
