"""``threshold_table`` against ``score`` at each threshold, and sparse scores against dense ones."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import precision_recall_curve

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._decisions._best_threshold import find_best
from sklearn_aggmetrics._decisions._threshold_input import ThresholdInput
from sklearn_aggmetrics._decisions._threshold_table import profile
from sklearn_aggmetrics._input import Options
from sklearn_aggmetrics._measures import Objective

from .. import reference
from .test_thresholds import approx, draw, quiet

MEASURES = ["precision", "mcc", "dor", "selection_rate", "subset_accuracy"]


def check(y, scores, operator, **data):
    table = agg.threshold_table(y, scores, MEASURES, operator, **data)
    data.setdefault("undefined", "fallback")
    for threshold, values in table.iterrows():
        expected = [
            agg.score(y, scores, name, own, threshold=threshold, **data)
            for name, own in zip(MEASURES, [operator] * 4 + ["overall"], strict=True)
        ]
        assert values.tolist() == approx(expected)
    return table


@quiet
@pytest.mark.parametrize("operator", ["binary", *reference.OPERATORS])
def test_two_classes_equal_score(operator):
    rng = np.random.default_rng(0)
    for _ in range(10):
        y, scores, weights = draw(rng, rng.integers(1, 9), 1)
        table = check(y[:, 0], scores[:, 0], operator, sample_weight=weights)
        counted = scores[:, 0] if weights is None else scores[np.array(weights) > 0, 0]
        assert table.index.tolist() == sorted(set(counted))


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_multilabel_equals_score(operator, container):
    rng = np.random.default_rng(1)
    for undefined in ["fallback", "propagate", 0.5] * 2:
        y, scores, weights = draw(rng, 7, 4)
        mask = rng.random(y.shape) < 0.8
        data = {"sample_weight": weights, "mask": container(mask), "undefined": undefined}
        check(container(y), container(scores), operator, **data)


@pytest.mark.parametrize(
    "data",
    [
        {"prevalence": 0.01},
        {"sample_count": [3, 0, 1, 2, 5, 1]},
        {"pos_label": 0, "mask": [1, 1, 0, 1, 1, 1]},
        {"ignore_index": -1},
        {"elementwise": True},
    ],
)
@pytest.mark.filterwarnings("ignore:With elementwise=True each entry is a prediction of its own")
def test_every_keyword_of_the_data_is_taken(data):
    y, scores = np.array([0, 1, 0, 0, 1, 1]), np.arange(6, dtype=np.float32) / 7
    if "ignore_index" in data:
        y[2] = -1
    if "elementwise" in data:
        y, scores = y.reshape(2, 3), scores.reshape(2, 3)
    if "pos_label" in data:
        scores = -scores
    table = check(y, scores, "binary", **data)
    assert agg.best_threshold(y, scores, "mcc", **data).score == approx(table.mcc.max())


def test_many_scores_agree_with_the_precision_recall_curve():
    rng = np.random.default_rng(0)
    scores = rng.random(50_000).round(5)
    y = rng.random(50_000) < scores
    precision, recall, thresholds = precision_recall_curve(y, scores)
    table = agg.threshold_table(y, scores)
    assert table.columns.tolist() == agg.list_measures()
    np.testing.assert_array_equal(table.index, thresholds)
    np.testing.assert_allclose(table[["precision", "recall"]].T, [precision[:-1], recall[:-1]])


@pytest.mark.parametrize(
    ("measures", "columns"),
    [
        ("f1", ["f1"]),
        (("f1", "macro"), ["f1_macro"]),
        (("f1", "tpr"), ["f1", "tpr"]),
        (("f1_macro", "f1"), ["f1_macro", "f1"]),
        (
            ["qwk", ("f1", "micro"), agg.cost_measure([[0, 1], [5, 0]])],
            ["qwk", "f1_micro", "mean_cost"],
        ),
    ],
)
def test_the_columns_are_named_as_they_were_asked_for(measures, columns):
    table = agg.threshold_table([0, 1], [0.1, 0.2], measures)
    assert (table.index.name, table.columns.tolist()) == ("threshold", columns)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1, 2], np.eye(3), "f1", "macro"), {}, "no single threshold.*best_threshold"),
        ((np.eye(3), np.eye(3)), {}, "operator='binary' does not apply"),
        (([0, 1], [0.1, 0.2], "f1", None), {}, "operator=None"),
        (([0, 1], [0.1, 0.2]), {"threshold": 0.5}, "every threshold is tried"),
        (([0, 1], np.eye(2)), {"top_k": 1}, "can't be combined"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        agg.threshold_table(*arguments, **options)


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
@pytest.mark.parametrize("shape", [(60, 3000), (3000, 3)])
def test_sparse_scores_equal_dense_ones_that_are_never_predicted(operator, shape):
    rng = np.random.default_rng(2)
    scores = (rng.random(shape).round(2) * (rng.random(shape) < 0.6)).astype(np.float32)
    y, mask = rng.random(shape) < scores + 0.05, rng.random(shape) < 0.9
    options = {"sample_weight": rng.random(shape[0]).round(1), "mask": mask, "undefined": 0}
    found = agg.best_threshold(
        sparse.csr_array(y), sparse.csr_array(scores), "f1", operator, **options
    )
    data = ThresholdInput.read(
        y, scores, Options(sample_weight=options["sample_weight"], mask=mask)
    )
    data.floor = 0.0
    expected, _ = find_best(data, Objective.read_choice("f1", operator, 0))
    assert found.score == approx(expected.score)
    np.testing.assert_array_equal(found.threshold, expected.threshold)


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
def test_huge_sparse_scores_are_never_made_dense(operator):
    rng, shape = np.random.default_rng(3), (20_000, 30_000)
    places = tuple(rng.integers(0, size, 30_000) for size in shape)
    scores = sparse.csr_array((rng.random(30_000), places), shape=shape)
    y = scores > 0.5
    tracemalloc.start()
    try:
        data, objective = (
            ThresholdInput.read(y, scores, Options()),
            Objective.read_choice("f1", operator, 1),
        )
        found, _ = find_best(data, objective)
        thresholds, values, _ = profile(data, objective, found.threshold)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6
    assert found.score == 1
    at = len(thresholds) // 3
    expected = agg.score(y, scores, "f1", operator, threshold=thresholds[at], undefined=1)
    assert values[at] == approx(expected)


@pytest.mark.parametrize("centre", [-3.0, 0.0, 0.5])
@pytest.mark.parametrize("n_near", [3, 100])
def test_scores_that_differ_in_their_last_bits_keep_their_order(centre, n_near):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=120)
    scores[:n_near] = centre + np.spacing(centre) * rng.integers(-40, 40, n_near)
    scores[-4:] = -np.inf, -0.0, 0.0, np.inf
    y, scores = rng.random((30, 4)) < 0.5, rng.permutation(scores).reshape(30, 4)
    table = agg.threshold_table(y, scores, ["f1"], "samples", undefined=0)["f1"]
    for threshold, value in table.items():
        assert value == approx(agg.score(y, scores >= threshold, "f1", "samples", undefined=0))
