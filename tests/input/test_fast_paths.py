"""The paths that only long input takes, against counts made one sample at a time."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics
from scipy import sparse

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import metrics
from sklearn_aggmetrics._input import _codes, _data

N_SAMPLES = 140_000  # more than the longest run that is read at once


def assert_counts_agree(y, p):
    pairs = Counter(zip(list(y), list(p), strict=True))
    classes = sorted({label for pair in pairs for label in pair})
    table = np.array([[pairs[true, predicted] for predicted in classes] for true in classes])
    f1 = agg.score(y, p, "f1", None)
    assert f1.index.tolist() == classes
    np.testing.assert_allclose(f1, 2 * table.diagonal() / (table.sum(0) + table.sum(1)))
    np.testing.assert_array_equal(metrics.confusion_matrix(y, p), table)


@pytest.mark.parametrize("last", [1, 2, -1, 256, 2**32])
@pytest.mark.parametrize("side", [0, 1])
def test_a_third_class_in_the_last_sample_of_binary_data(last, side):
    both = np.random.default_rng(0).integers(2, size=(2, N_SAMPLES))
    both[side, -1] = last
    assert_counts_agree(*both)


@pytest.mark.parametrize(
    "names",
    [
        np.array([-2.0, -0.0, 7.0]),
        np.array([2**24 - 2, 2**24, 2**24 + 2], dtype=np.float32),
        np.array([-1e15, 0.0, 1e15]),
        np.array([5, 10**12, -3]),
        np.array(["oak", "ash", "yew tree"]),
        np.array(["oak", "ash", "yew tree"], dtype=object),
    ],
    ids=str,
)
def test_classes_that_turn_up_in_different_runs(names):
    codes = np.random.default_rng(0).integers(2, size=(2, N_SAMPLES))
    codes[:, -5000:] = 2 - codes[:, -5000:]
    assert_counts_agree(*names[codes])


@pytest.mark.parametrize(
    ("usual", "last", "message"),
    [("a", None, "missing"), (1.0, np.nan, "missing"), (-1.0, 1e-20, "continuous")],
)
def test_a_fault_in_the_last_sample_is_refused(usual, last, message):
    y = np.array([usual] * N_SAMPLES + [last])
    with pytest.raises(ValueError, match=message):
        agg.score(y, np.full_like(y, usual), "f1", "macro")


@pytest.mark.parametrize("dtype", [object, "string[python]"])
@pytest.mark.parametrize("names", [["a\0b", "a\0c", "a"], ["a\udc80", "b\udc80", "a"]], ids=ascii)
def test_strings_that_c_would_not_tell_apart(names, dtype):
    y = pd.Series(names, dtype=dtype)
    assert agg.score(y, y[::-1].reset_index(drop=True), "recall", "micro") == 1 / 3
    assert metrics.accuracy_score(y, y[::-1]) == 1 / 3


def test_text_whose_hashes_collide(monkeypatch):
    monkeypatch.setattr(_codes, "_HASHED_AT_ONCE", 4)
    monkeypatch.setattr(_codes, "_TEXT_FACTOR", 1)  # the hash of a word is then its letters' sum
    y = np.array(["ab", "c", "c", "ab", "ab", "ba", "c", "ba", "ba"])
    assert_counts_agree(y, np.roll(y, 1))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_more_blocks_than_a_byte_can_count(hold, masked, monkeypatch):
    monkeypatch.setattr(_data, "_BLOCK_ENTRIES", 8)
    y, p, seen = np.random.default_rng(0).random((3, 1101, 4)) < [1, 0.9, 0.5, 0.1]
    seen |= not masked
    expected = [(seen & a & b).sum(axis=0) for b, a in [(p, y), (p, ~y), (~p, y), (~p, ~y)]]
    im = agg.IndicatorMatrix(hold(y), hold(p), mask=seen if masked else None)
    np.testing.assert_array_equal(im.counts.to_frame()[["tp", "fp", "fn", "tn"]].T, expected)


@pytest.mark.parametrize("n_classes", [3, 300])
def test_confusion_of_long_weighted_data(n_classes):
    rng = np.random.default_rng(0)
    y, p = rng.integers(n_classes, size=(2, N_SAMPLES))
    weights = rng.integers(3, size=N_SAMPLES) * (y > 0)
    table = np.zeros((n_classes, n_classes), dtype=int)
    np.add.at(table, (y, p), weights)
    np.testing.assert_array_equal(metrics.confusion_matrix(y, p, sample_weight=weights), table)


@pytest.mark.parametrize("n_rare", [0, 1, 300])
@pytest.mark.parametrize(
    "hold",
    [
        list,
        pl.Series,
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pa.array(words, pa.string_view()),
    ],
)
def test_strings_that_a_sample_of_the_column_lacks(hold, n_rare):
    y = ["oak", "ash", None] * 4000
    y[1 : 1 + 3 * n_rare : 3] = [f"rare {number}" for number in range(n_rare)]
    p, mask = y[3:] + y[:3], np.array([word is not None for word in y])
    expected = agg.score(*(np.array(side)[mask].astype(str) for side in (y, p)), "f1", None)
    assert agg.score(hold(y), hold(p), "f1", None, mask=mask).equals(expected)
    with pytest.raises(ValueError, match="missing"):
        agg.score(hold(y), hold(p), "f1", None)


@pytest.mark.parametrize("start", [0, 3, 8, 13])
@pytest.mark.parametrize("hold", [np.asarray, pa.array, pl.Series, np.ndarray.tolist])
def test_a_slice_of_long_booleans(hold, start):
    y, p = np.random.default_rng(0).random((2, N_SAMPLES)) < 0.3
    found = agg.score(hold(y)[start:-2], hold(p)[start:-2], "recall")
    assert found == p[start:-2][y[start:-2]].mean()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("class_axis", [1, -1])
@pytest.mark.parametrize("padding", [-100, 255])
def test_many_scores_of_few_classes_give_their_first_highest(padding, class_axis, dtype):
    rng = np.random.default_rng(0)
    y = np.where(rng.random((3, 150, 90)) < 0.1, padding, rng.integers(5, size=(3, 150, 90)))
    scores = rng.integers(-2, 2, size=(*y.shape, 5)).astype(dtype)  # with many ties
    given = np.ascontiguousarray(np.moveaxis(scores, -1, class_axis))
    data = {"elementwise": True, "class_axis": class_axis, "ignore_index": padding}
    real = y != padding
    expected = agg.Counts.from_predictions(y[real], scores.argmax(axis=-1)[real])
    assert agg.score(y, given, "qwk", **data) == pytest.approx(expected.compute("qwk"), rel=1e-9)


@pytest.mark.parametrize("data", [{}, {"pos_label": False}, {"sample_weight": np.arange(99)}])
@pytest.mark.parametrize("shares", [(0.3, 0.6), (1, 0.5), (0, 0)])
@pytest.mark.parametrize(
    "hold", [pl.Series, pa.array, lambda values: pa.chunked_array([values[:9], values[9:]])]
)
def test_packed_booleans_are_counted_as_unpacked_ones(hold, shares, data):
    y, p = np.random.default_rng(0).random((2, 102)) < np.array(shares)[:, None]
    for measure, operator in [("f1", "binary"), ("mcc", "samples"), ("qwk", "binary")]:
        packed, plain = (
            agg.score(*sides, measure, operator, undefined="smooth", **data)
            for sides in ((hold(y)[3:], hold(p)[3:]), (y[3:], p[3:]))
        )
        assert packed == pytest.approx(plain, nan_ok=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shares", [(0.3, 0.6), (1, 0.5), (0, 0), (1, 0)])
@pytest.mark.parametrize("hold", [pl.Series, pa.array])
@pytest.mark.parametrize(
    "name",
    [
        *("accuracy_score", "balanced_accuracy_score", "zero_one_loss", "hamming_loss"),
        *("confusion_matrix", "multilabel_confusion_matrix", "classification_report"),
        *("precision_recall_fscore_support", "f1_score", "jaccard_score", "matthews_corrcoef"),
        "cohen_kappa_score",
    ],
)
def test_the_drop_in_counts_packed_booleans_as_scikit_learn_does(name, hold, shares):
    y, p = np.random.default_rng(0).random((2, 102)) < np.array(shares)[:, None]
    found = getattr(metrics, name)(hold(y), hold(p))
    expected = getattr(sklearn.metrics, name)(y, p)
    if isinstance(expected, str):
        assert found == expected
    else:
        np.testing.assert_allclose(found, expected, atol=1e-12)
        assert np.asarray(found).dtype == np.asarray(expected).dtype
