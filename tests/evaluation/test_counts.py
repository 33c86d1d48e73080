"""Counts as a value, and counts that are read from tables."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import confusion_matrix, f1_score, multilabel_confusion_matrix

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import Counts

approx = pytest.approx
count = Counts.from_predictions

TRUE = ["ash", "ash", "elm", "oak", "oak", "elm", "ash"]
PREDICTED = ["ash", "elm", "elm", "elm", "ash", "elm", "ash"]


def test_counts_cannot_be_changed():
    cells = np.array([[1.0, 2], [3, 4], [5, 6], [7, 8]])
    counts = Counts.from_cells(*cells)
    before = counts.to_json()
    cells[:] = 0
    counts.labels[:] = 9
    frame = counts.to_frame()
    frame.iloc[:] = 0
    total = counts
    total += counts
    with pytest.raises(AttributeError, match="immutable"):
        counts.labels = [1, 2]
    assert counts.to_json() == before
    assert total.to_frame()["tp"].tolist() == [2, 4]


def test_equal_counts_are_equal_whatever_the_order_of_labels():
    a, b = (count(TRUE, PREDICTED, labels=order) for order in (None, ["oak", "ash", "elm"]))
    assert a == b == copy.deepcopy(a)
    assert len({a, b}) == 1
    assert a != count(TRUE, TRUE)
    assert count([0, 1, 1], [0, 1, 0]) != count([0, 1, 1], [0, 1, 0], pos_label=0)


def test_the_constructor_points_to_the_class_methods():
    with pytest.raises(TypeError, match="from_predictions"):
        Counts([0], [0])


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        (Counts.from_cells([1, 2], [1, 2], [1, 2], [1, 2]), "per-label cells"),
        (Counts.from_cells(1, 2, 3, 4) + count([0, 1], [0, 1]), "per-label cells"),
        (count([0.5, 1], [0.2, 0.7], tnorm="product"), "soft labels"),
    ],
)
def test_samples_says_why_it_cannot_be_served(counts, reason):
    with pytest.raises(ValueError, match=reason):
        counts.compute("f1", "samples")
    assert counts.report("f1").columns.tolist() == ["micro", "macro", "weighted"]


@pytest.mark.parametrize("container", [list, np.array, sparse.csr_array, pd.DataFrame])
def test_the_published_confusion_matrix(container):
    counts = Counts.from_confusion_matrix(container([[110, 10, 10], [20, 40, 5], [25, 5, 50]]))
    micro = counts.report(["recall", "specificity", "gmean", "mcc"])["micro"]
    assert micro.round(4).tolist() == [0.7273, 0.8636, 0.7925, 0.5909]
    assert counts.compute("balanced_accuracy", "macro") == approx(0.7713, abs=5e-5)


def test_a_confusion_matrix_gives_the_counts_of_its_samples():
    order = ["oak", "ash", "elm"]
    matrix = confusion_matrix(TRUE, PREDICTED, labels=order)
    counts = Counts.from_confusion_matrix(matrix, labels=order)
    assert counts == count(TRUE, PREDICTED)
    assert counts.labels.tolist() == order
    crosstab = pd.crosstab(pd.Series(TRUE), pd.Series(PREDICTED))
    assert crosstab.shape == (3, 2)
    assert Counts.from_confusion_matrix(crosstab) == counts
    assert Counts.from_confusion_matrix(crosstab.iloc[::-1]) == counts
    chosen = Counts.from_confusion_matrix(crosstab, labels=["elm", "oak"])
    expected = f1_score(TRUE, PREDICTED, labels=["elm", "oak"], average="micro")
    assert chosen.compute("f1", "micro") == approx(expected)


def test_large_whole_cells_do_not_overflow():
    cells = np.array([90_000, 10_000, 10_000, 90_000])
    assert Counts.from_cells(*cells).compute("mcc") == approx(0.8)
    assert Counts.from_cells(*cells[:, None]).compute("mcc") == approx(0.8)
    assert Counts.from_confusion_matrix(cells.reshape(2, 2)).compute("mcc") == approx(0.8)


@pytest.mark.parametrize(
    ("negative", "positive", "names"),
    [
        (0, 1, {}),
        (1, 0, {"pos_label": 0}),
        (-1, 1, {"labels": [1, -1]}),
        ("ham", "spam", {"labels": ["spam", "ham"], "pos_label": "spam"}),
    ],
)
def test_four_numbers_are_the_table_of_two_classes(negative, positive, names):
    y = np.repeat([positive, negative, positive, negative], [5, 1, 2, 9])
    p = np.repeat([positive, positive, negative, negative], [5, 1, 2, 9])
    counts = Counts.from_cells(5, 1, 2, 9, **names)
    assert counts.compute("f1") == approx(f1_score(y, p, pos_label=positive))
    assert counts.compute("f1", "macro") == approx(f1_score(y, p, average="macro"))
    assert (counts + count(y, p, **names)).to_frame().loc[positive].tolist() == [10, 2, 4, 18]


def test_four_numbers_with_one_name_score_that_label_alone():
    counts = Counts.from_cells(5, 1, 2, 9, labels=["spam"])
    assert counts.compute("f1") == counts.compute("f1", "macro") == approx(10 / 13)


def test_cells_of_classes_add_to_counts_of_other_classes():
    tn, fp, fn, tp = multilabel_confusion_matrix(TRUE, PREDICTED).reshape(3, 4).T
    table = Counts.from_cells(tp, fp, fn, tn, labels=["ash", "elm", "oak"], task="multiclass")
    total = table + count(["fir"], ["ash"])
    whole = agg.IndicatorMatrix([*TRUE, "fir"], [*PREDICTED, "ash"])
    pd.testing.assert_frame_equal(total.to_frame(), whole.counts.to_frame())


def test_series_of_cells_are_aligned_by_their_index():
    frame = count(TRUE, PREDICTED).to_frame()
    counts = Counts.from_cells(frame.tp, frame.fp[::-1], frame.fn, frame.tn[::-1])
    pd.testing.assert_frame_equal(counts.to_frame(), frame)
    query = frame.reset_index()
    counts = Counts.from_cells(query.tp, query.fp, query.fn, query.tn, labels=query.label)
    pd.testing.assert_frame_equal(counts.to_frame(), frame)


@pytest.mark.parametrize(
    ("matrix", "labels", "message"),
    [
        ([[1, -2], [3, 4]], None, "not negative"),
        ([[1, np.nan], [3, 4]], None, "Put 0"),
        ([[1, 2, 3], [4, 5, 6]], None, "a row and a column for each class"),
        ([1, 2, 3, 4], None, "from_cells"),
        (np.ones((3, 2, 2)), None, "shape"),
        ([["a", "b"], ["c", "d"]], None, "must hold numbers"),
        ([[1, 2], [3, 4]], ["a"], "labels names 1"),
        ([[1, 2], [3, 4]], ["a", "a"], "repeats"),
        (pd.crosstab(pd.Series(TRUE), pd.Series(PREDICTED), margins=True), None, "margins"),
        (
            pd.crosstab([TRUE], [PREDICTED], margins=True, margins_name="Row totals"),
            None,
            "margins",
        ),
        (pd.crosstab([TRUE], [PREDICTED], margins=True, normalize="index"), None, "margins"),
        (pd.crosstab([TRUE], [PREDICTED], margins=True, normalize="columns"), None, "margins"),
        (pd.DataFrame({1: [5, 2], 2: [1, 9]}), None, "only numbered"),
        (pd.DataFrame(np.eye(2), ["true a", "true b"], ["a", "b"]), None, "no class in common"),
    ],
)
def test_bad_matrices_are_refused(matrix, labels, message):
    with pytest.raises(ValueError, match=message):
        Counts.from_confusion_matrix(matrix, labels=labels)


PAIR = [1, 2]


@pytest.mark.parametrize(
    ("cells", "keywords", "message"),
    [
        ((1, -1, 1, 1), {}, "fp holds -1"),
        ((1, 1, np.inf, 1), {}, "fn holds inf"),
        ((1, 1, 1, None), {}, "tn holds nan"),
        ((PAIR, PAIR, PAIR, 1), {}, "shapes"),
        (([], [], [], []), {}, "shapes"),
        ((PAIR,) * 4, {"labels": ["a"]}, "labels names 1"),
        ((PAIR,) * 4, {"task": "multiclass"}, "share the same samples"),
        ((PAIR,) * 4, {"task": "ordinal"}, "from_cells takes"),
        ((PAIR,) * 4, {"pos_label": 1}, "pos_label applies to classes"),
        (([1, 1], [0, 0], [0, 0], [5, 5]), {"task": "binary"}, "not those of two classes"),
        ((1, 2, 3, 4), {"labels": ["ham", "spam"]}, "none is positive"),
        ((1, 2, 3, 4), {"labels": ["ham"], "pos_label": "spam"}, "has none"),
        ((1, 2, 3, 4), {"pos_label": "spam"}, "both classes as labels="),
        ((pd.Series(PAIR, list("ab")), *[pd.Series(PAIR, list("ac"))] * 3), {}, "other labels"),
        ((pd.Series(PAIR, list("ab")),) * 4, {"labels": list("ba")}, "has the order"),
    ],
)
def test_bad_cells_are_refused(cells, keywords, message):
    with pytest.raises(ValueError, match=message):
        Counts.from_cells(*cells, **keywords)


@pytest.mark.parametrize("data", [{}, {"labels": [1, 2]}, {"task": "ordinal"}, {"weighted": True}])
def test_confusions_are_the_errors_most_frequent_first(data):
    rng = np.random.default_rng(0)
    y, p = rng.integers(4, size=(2, 200))
    weights = rng.random(200) * (y + p != 1) if "weighted" in data else np.ones(200)
    data = {"sample_weight": weights} if "weighted" in data else data
    found = Counts.from_predictions(y, p, **data).confusions()
    pairs = {(a, b): weights[(y == a) & (p == b)].sum() for a, b in zip(y, p, strict=True)}
    expected = {(a, b): total for (a, b), total in pairs.items() if a != b and total}
    assert list(found) == ["true", "predicted", "count", "share"]
    assert found["count"].is_monotonic_decreasing
    assert found.set_index(["true", "predicted"])["count"].to_dict() == pytest.approx(expected)
    support = np.bincount(y, weights)[found["true"]]
    assert found["share"].tolist() == pytest.approx((found["count"] / support).tolist())


def test_confusions_of_other_counts():
    assert Counts.from_predictions([0, 1], [0, 1]).confusions().shape == (0, 4)
    unanswered = Counts.from_predictions([0, 1, 1], [0, 1, None]).confusions()
    assert unanswered.to_numpy().tolist() == [[1, None, 1, 0.5]]
    assert Counts.from_cells(8, 1, 2, 9).confusions()["count"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="which class is taken for which"):
        Counts.from_predictions([[0, 1], [1, 1]], [[0, 1], [1, 0]]).confusions()
