"""A missing prediction, or a predicted padding label, is a wrong answer and no class."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sklearn_aggmetrics as agg
from tests.warned import warns

Y = [1, 1, 1, 1, 0, 0, 0, 0, 0]
P = [1, 1, 0, None, 0, 0, 1, None, None]  # tp 2, fn 2, fp 3, tn 2


def _polars(values):
    return pytest.importorskip("polars").Series(values)


def _arrow(values):
    return pytest.importorskip("pyarrow").array(values)


CONTAINERS = [
    list,
    lambda values: np.array(values, dtype=float),
    lambda values: pd.Series(values, dtype="Int64"),
    lambda values: pd.Series(values, dtype="boolean"),
    lambda values: pd.Series(values, dtype="category"),
    lambda values: [pd.NA if value is None else value for value in values],
    _polars,
    _arrow,
]


@pytest.fixture
def answers():
    rng = np.random.default_rng(0)
    y = rng.choice(["ash", "elm", "oak"], 120).astype(object)
    p = np.where(rng.random(120) < 0.6, y, rng.choice(["ash", "elm", "oak", None], 120))
    return y, p, np.where(pd.isna(p), "none", p)


@pytest.mark.parametrize("container", CONTAINERS)
def test_binary_counts_a_miss_or_a_false_alarm(container):
    p = container(P)
    assert agg.score(Y, p, "precision") == pytest.approx(2 / 5)
    assert agg.score(Y, p, "recall", "auto") == pytest.approx(2 / 4)
    assert agg.score(Y, p, "recall", pos_label=0, task="binary") == pytest.approx(2 / 5)
    matrix = agg.IndicatorMatrix(Y, p)
    assert (matrix.task, matrix.labels.tolist()) == ("binary", [0, 1])
    assert matrix.accuracy() == matrix.counts.accuracy() == pytest.approx(4 / 9)


def test_one_true_class():
    assert agg.score([0, 0], [0, None], "specificity") == 0.5
    assert agg.score([1, 1], [1, None], "recall") == 0.5
    assert agg.score(["a", "b"], [None, None], "accuracy") == 0


@pytest.mark.parametrize("operator", ["micro", "macro", "weighted"])
def test_averages_are_over_the_real_classes(answers, operator):
    y, p, filled = answers
    expected = metrics.f1_score(y, filled, labels=["ash", "elm", "oak"], average=operator)
    assert agg.score(y, p, "f1", operator) == pytest.approx(expected)
    assert agg.score(y, filled, "f1", operator, ignore_index="none") == pytest.approx(expected)
    assert agg.score(y, p, "matthews_corrcoef") == pytest.approx(
        metrics.matthews_corrcoef(y, filled)
    )


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("keywords", [{}, {"task": "binary"}, {"labels": [0, 1]}])
def test_batches_add_up_and_are_stored(size, keywords):
    whole = agg.Counts.from_predictions(Y, P, **keywords)
    total = sum(
        agg.Counts.from_predictions(Y[at : at + size], P[at : at + size], **keywords)
        for at in range(0, len(Y), size)
    )
    assert total == whole == agg.Counts.from_json(total.to_json())
    assert pickle.loads(pickle.dumps(agg.IndicatorMatrix(Y, P, **keywords))).counts == whole
    assert total.compute("f1") == pytest.approx(4 / 9)
    assert total.with_prevalence(0.5).compute("precision") == pytest.approx(0.5 / 1.1)


def test_segments_dask_and_intervals(answers):
    y, p, _ = answers
    by = np.where(pd.isna(p), 0, np.arange(120) % 2)
    expected = [agg.score(y[by == key], p[by == key], "f1", "macro") for key in (0, 1)]
    frame = agg.evaluate(y, p, ["f1_macro"], by=by).to_frame()
    assert frame["value"].tolist()[-2:] == pytest.approx(expected)
    interval = agg.confidence_interval(agg.IndicatorMatrix(Y * 50, P * 50), "precision")
    assert 0.3 < interval.low < 0.4 < interval.high < 0.5
    array = pytest.importorskip("dask.array")
    lazy = array.from_array(np.array(P, dtype=float), chunks=2)
    assert agg.score(Y, lazy, "precision") == pytest.approx(2 / 5)


def test_classes_that_are_only_predicted_are_still_found(answers):
    y, p, _ = answers
    p[:3] = ["sorry", "no idea", "pass"]
    with warns("never_true_classes"):
        agg.score(y, p, "f1", "macro")


def test_a_column_of_scores_for_the_padding():
    y, scores = [0, 1, 1, 2], np.eye(3)[[1, 0, 1, 2]] * 0.7 + 0.1
    for keywords in ({"labels": [0, 1, 2]}, {"labels": [1, 2]}, {"class_axis": 1}):
        value = agg.score(y, scores, "f1", "macro", ignore_index=0, **keywords)
        assert value == pytest.approx(5 / 6)
    best = agg.best_threshold(y, scores, "f1", "macro", ignore_index=0, class_axis=1)
    again = agg.score(
        y, scores, "f1", "macro", ignore_index=0, class_axis=1, threshold=best.threshold
    )
    assert again == best.score >= 5 / 6 - 1e-9


def test_a_gap_in_multilabel_answers_is_wrong():
    counts = agg.Counts.from_predictions([[1, 0], [0, 1]], [[None, None], [0, 1]])
    assert counts == agg.Counts.from_predictions([[1, 0], [0, 1]], [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("measure", "keywords"),
    [
        ("quadratic_kappa", {}),
        ("macro_mae", {"labels": [0, 1]}),
        (agg.cost_measure([[0, 1], [5, 0]]), {}),
        ("f1_macro", {"task": "ordinal"}),
    ],
)
def test_distances_and_costs_are_refused(measure, keywords):
    with pytest.raises(ValueError, match="Some predictions are missing"):
        agg.score(Y, P, measure, **keywords)


@pytest.mark.parametrize(
    ("y", "p", "keywords"),
    [
        ([0, 1], [None, 0.3], {}),
        ([0, 1], [0.3, np.nan], {}),
        ([0, 1], [np.nan, np.nan], {}),
        ([0, 1], [1, None], {"threshold": 0.5}),
        ([0, 1], [1, None], {"tnorm": "product"}),
        ([[0, 1], [1, 1]], [[0.2, np.nan], [0.5, 0.7]], {}),
    ],
)
def test_a_missing_score_is_refused(y, p, keywords):
    with pytest.raises(ValueError, match=r"missing|NaN") as error:
        agg.score(y, p, "f1", "micro", **keywords)
    assert "mask" not in str(error.value)


def test_a_missing_score_is_refused_in_a_sum():
    first = agg.Counts.from_predictions([0, 1], [0.2, 0.7])
    with pytest.raises(ValueError, match="missing score"):
        first + agg.Counts.from_predictions([0, 1], [0.0, np.nan])


def test_ordinal_counts_keep_pos_label():
    y, p, keywords = [1, 1, 1, 2, 2], [1, 1, 2, 2, 1], {"task": "ordinal", "pos_label": 2}
    counts = agg.Counts.from_predictions(y, p, **keywords)
    counts = agg.Counts.from_json((counts + counts).to_json())
    expected = agg.score(y, p, "precision", "macro", prevalence=0.1, **keywords)
    assert counts.with_prevalence(0.1).compute("precision", "macro") == pytest.approx(expected)


def test_a_model_that_always_answers_is_compared_with_one_that_does_not(answers):
    y, p, filled = answers
    models = {"full": agg.IndicatorMatrix(y, y), "gaps": agg.IndicatorMatrix(y, p)}
    assert f"{np.mean(y == filled):.4f}" in str(agg.compare(models, ["accuracy"]))
