"""Padding, elementwise data, counted rows, top k and prevalence, each against plain input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._counting import count
from sklearn_aggmetrics.exceptions import MeasureWarning

from ..reading import read_data, read_scores

approx = pytest.approx
TOKENS, TAGGED = [[0, 1, -100], [2, 1, 0]], [[0, 0, 1], [2, 1, 0]]
EACH = {"elementwise": True}


def cells(y, p, **keywords):
    """Return the cells of each label, which every entry point must agree on."""
    matrix = agg.IndicatorMatrix(y, p, **keywords)
    loaded = pickle.loads(stored := pickle.dumps(matrix))
    assert b"sklearn_aggmetrics._" not in stored
    assert loaded.counts.to_json() == matrix.counts.to_json()
    frame = matrix.counts.to_frame()
    pd.testing.assert_frame_equal(agg.Counts.from_predictions(y, p, **keywords).to_frame(), frame)
    recalls = agg.score(y, p, "recall", None, undefined=0, **keywords)
    assert_allclose(recalls, (frame["tp"] / (frame["tp"] + frame["fn"])).fillna(0))
    return frame


def same(first, second):
    pd.testing.assert_frame_equal(first, second)


@pytest.fixture
def images():
    rng = np.random.default_rng(0)
    y, logits = rng.integers(4, size=(6, 5, 7)), rng.normal(size=(6, 4, 5, 7))
    y[rng.random(y.shape) < 0.2] = 255
    y[2] = 255
    return y, logits


def test_known_values():
    assert agg.score(TOKENS, TAGGED, "f1", "macro", ignore_index=-100, **EACH) == approx(37 / 45)
    assert agg.score([0, 1, 2], [[0.5, 0.3, 0.2]] * 3, "recall", "macro", top_k=2) == approx(2 / 3)
    y, p = [1, 1, 1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    assert agg.score(y, p, "precision", prevalence=0.01) == approx(1 / 34)
    assert agg.score([0, 1, 2, -100], np.eye(4, 3), "f1", "macro", ignore_index=-100) == 1


@pytest.mark.parametrize(
    ("y", "padding"),
    [
        ([0, 1, -100, 1, 255], [-100, 255]),
        (np.array([0, 1, 255, 1, 255], np.uint8), (-100, 255)),
        ([0.0, 1.0, -1.0, 1.0, -1.0], np.int64(-1)),
        ([0, 1, None, 1, np.nan], np.nan),
        (pd.Series([0, 1, None, 1, 9], dtype="Int64"), [None, 9]),
        (["a", "b", "<pad>", "b", "<pad>"], "<pad>"),
        (["a", "b", -100, "b", -100], -100),
        (pd.Categorical(["a", "b", "x", "b", None]), {"x", None}),
    ],
)
def test_padding_is_masked(y, padding):
    p, weights = [y[1], y[1], None, y[0], None], [1, 2, np.nan, 3, -1]
    expected = cells(y, p, mask=[1, 1, 0, 1, 0], sample_weight=weights)
    same(cells(y, p, ignore_index=padding, sample_weight=weights), expected)
    same(cells(y, p, ignore_index=padding, mask=[1, 1, 1, 0, 1]), cells(y, p, mask=[1, 1, 0, 0, 0]))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_padding_masks_entries_of_multilabel_data(form):
    rng = np.random.default_rng(0)
    Y, (P, mask) = rng.integers(-1, 2, (30, 3)), rng.random((2, 30, 3)) < 0.6
    same(cells(form(Y), P, ignore_index=-1), cells(Y, P, mask=Y >= 0))
    same(cells(form(Y), P, ignore_index=-1, mask=form(mask)), cells(Y, P, mask=mask & (Y >= 0)))


@pytest.mark.parametrize("offset", [0, 250, -3])  # labels that fit in a byte, and others
def test_many_padded_labels(offset):
    y, p = np.random.default_rng(0).integers(9, size=(2, 70_000)) + offset
    y[::7] = -100
    same(cells(y, p, ignore_index=-100), cells(y[y != -100], p[y != -100]))


def test_elementwise_data_is_scored_as_its_entries(images):
    y, logits = images
    p, weights, real = logits.argmax(axis=1), np.arange(1.0, 7.0), y != 255
    each = np.broadcast_to(weights[:, None, None], y.shape)[real]
    expected = cells(y[real], p[real], sample_weight=each)
    options = {"sample_weight": weights, **EACH}
    same(cells(y, p, mask=real, **options), expected)
    options["ignore_index"] = 255
    same(cells(y.tolist(), p.tolist(), **options), expected)
    same(cells(y, logits, class_axis=1, **options), expected)
    same(cells(y[:, None], list(logits), class_axis=1, **options), expected)
    same(cells(y, np.moveaxis(logits, 1, -1), class_axis=-1, **options), expected)
    same(
        cells(y, p, mask=weights > 2, **options),
        cells(y[2:], p[2:], **options | {"sample_weight": weights[2:]}),
    )
    iou = metrics.jaccard_score(y[real], p[real], average="macro", sample_weight=each)
    assert agg.score(y, p, "iou", "macro", **options) == approx(iou)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.3}, {"tnorm": "product"}])
def test_binary_masks_take_scores(options):
    rng = np.random.default_rng(0)
    y, scores = rng.random((4, 3, 3)) < 0.4, rng.random((4, 1, 3, 3))
    expected = cells(y.ravel(), scores.ravel(), **options)
    same(cells(y, scores, **EACH, **options), expected)
    same(cells(y, scores, class_axis=1, task="binary", **EACH, **options), expected)


@pytest.mark.parametrize("form", [list, pd.Series])
def test_samples_may_differ_in_size(form):
    y, p = [["B", "I", "O"], [], ["O"], ["B", "O"]], [["B", "O", "O"], [], ["B"], ["B", "I"]]
    expected = cells(list("BIOOBO"), list("BOOBBI"), sample_weight=[1, 1, 1, 3, 4, 4])
    same(cells(form(y), form(p), sample_weight=[1, 2, 3, 4], **EACH), expected)
    scores = [np.array(row)[:, None] == np.array(["B", "I", "O"]) if row else [] for row in p]
    same(cells(form(y), scores, class_axis=-1, sample_weight=[1, 2, 3, 4], **EACH), expected)


def test_a_column_of_lists_pairs_with_an_array():
    assert agg.score(np.array(TAGGED), pd.Series(TAGGED), "accuracy", **EACH) == 1


def test_several_outputs_are_aligned_by_name():
    y = pd.DataFrame({"size": [0, 1, 2], "shape": [2, 2, 1]})
    assert agg.score(y, y[["shape", "size"]], "accuracy", **EACH) == 1


def test_batches_of_images_add_up_although_each_lacks_classes(images):
    y, logits = images
    y[0], y[1] = 3, y[1].clip(2)
    options = {"class_axis": 1, "ignore_index": 255, **EACH}
    batches = [slice(at, at + 1) for at in range(7)]  # one is all padding, and the last is empty
    total = sum(agg.Counts.from_predictions(y[at], logits[at], **options) for at in batches)
    assert total == agg.Counts.from_predictions(y, logits, **options)
    same(cells(y, logits, labels=[1, 2, 3], **options), total.to_frame().iloc[1:])


def test_spread_follows_masks_and_entries():
    data = read_data([*TOKENS, [-100] * 3, [1, -100, 1]], TAGGED * 2, ignore_index=-100, **EACH)
    assert "".join(data.samples.spread(np.array(list("abcd")))) == "aabbbdd"
    assert data.snapshot().take(np.array([0, 4, 5])).samples.owners.tolist() == [0, 1, 3]
    scores = read_scores([0, 1, 1], [0.1, 0.2, 0.3], sample_count=[2, 0, 1])
    assert scores.samples.spread(np.arange(3)).tolist() == [0, 2]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["multiclass", "ordinal", "multilabel", "soft", "images"])
def test_counted_rows_are_the_repeated_rows(kind, weighted):
    rng = np.random.default_rng(0)
    y, p = rng.integers(3, size=(2, 12, 4))
    options = {"ordinal": {"task": "ordinal"}, "soft": {"tnorm": "godel"}, "images": EACH}.get(
        kind, {}
    )
    y, p = {"multilabel": (y > 0, p > 0), "soft": (y / 2, p / 2), "images": (y, p)}.get(
        kind, (y[:, 0], p[:, 0])
    )
    n, weights = rng.integers(4, size=12), rng.random(12) if weighted else np.ones(12)
    at = np.repeat(np.arange(12), n)
    counted = agg.IndicatorMatrix(y, p, sample_count=n, sample_weight=weights, **options)
    repeated = agg.IndicatorMatrix(y[at], p[at], sample_weight=weights[at], **options)
    same(*(im.report(["f1", "dor"], undefined="smooth") for im in (counted, repeated)))
    assert counted._table().weights == approx(repeated._table().weights)
    assert counted._table().dependence == repeated._table().dependence
    cells(y, p, sample_count=n, sample_weight=weights, **options)


def test_a_row_with_a_count_of_0_adds_no_class():
    same(cells([0, 1, 2], [0, 0, None], sample_count=[2, 1, 0]), cells([0, 0, 1], [0, 0, 0]))


def highest(scores, k, mask=None):
    """Mark the k highest observed scores of each row, by a stable sort."""
    chosen = np.zeros(scores.shape, dtype=bool)
    for at, row in enumerate(scores):
        columns = [j for j in range(len(row)) if mask is None or mask[at, j]]
        chosen[at, sorted(columns, key=lambda j, row=row: -row[j])[:k]] = True
    return chosen


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("k", [1, 2, 4])
def test_top_k_of_multilabel_data(k, form):
    rng = np.random.default_rng(0)
    scores, (Y, mask) = rng.integers(-1, 3, (60, 4)) / 2, rng.random((2, 60, 4)) < 0.6
    same(cells(form(Y), form(scores), top_k=k), cells(Y, highest(scores, k)))
    expected = cells(Y, highest(scores, k, mask), mask=mask, labels=[3, 1])
    hidden = form(np.where(mask, scores, np.nan))
    same(cells(form(Y), hidden, top_k=k, mask=mask, labels=[3, 1]), expected)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_top_k_of_classes(k):
    rng = np.random.default_rng(0)
    y, tied, names = rng.integers(4, size=80), rng.integers(3, size=(80, 4)), np.array(list("abcd"))
    expected = cells(np.eye(4)[y], highest(tied, k), labels=names)
    same(cells(names[y], tied, top_k=k), expected)
    shuffled = pd.DataFrame(tied, columns=names).iloc[:, ::-1]
    same(cells(names[y], shuffled, top_k=k), expected)
    same(cells(names[y], shuffled, top_k=k, labels=["d", "b"]), expected.loc[["d", "b"]])
    scores = rng.random((80, 4))
    accuracy = metrics.top_k_accuracy_score(y, scores, k=k)
    assert agg.score(y, scores, "recall", "micro", top_k=k) == approx(accuracy)


def test_a_tie_of_two_classes_goes_to_the_earlier():
    assert agg.score([0, 1], [[0.5, 0.5]] * 2, "recall", None, top_k=1).tolist() == [1, 0]


def test_accuracy_under_top_k_is_the_top_k_accuracy():
    matrix = agg.IndicatorMatrix([0, 1, 2], [[0.5, 0.3, 0.2]] * 3, top_k=2)
    assert matrix.accuracy() == matrix.counts.accuracy() == approx(2 / 3)


@pytest.mark.parametrize("options", [{}, {"labels": [2, 0]}, {"task": "ordinal"}])
def test_prevalence_is_a_weight_for_each_class(options):
    rng = np.random.default_rng(0)
    (y, p), weights, shares = rng.integers(3, size=(2, 90)), rng.random(90), [0.7, 0.2, 0.1]
    wanted = dict(enumerate(shares))
    factors = shares / np.bincount(y, weights) * weights.sum()
    expected = cells(y, p, sample_weight=weights * factors[y], **options)
    same(cells(y, p, sample_weight=weights, prevalence=wanted, **options), expected)
    same(cells(y, p, sample_weight=weights, prevalence=pd.Series(shares), **options), expected)
    counts = agg.Counts.from_predictions(y, p, sample_weight=weights, **options)
    same(counts.with_prevalence(wanted).to_frame(), expected)


def test_prevalence_follows_the_positive_class_and_the_subset():
    y, p = np.array(list("aaabbbbb")), np.array(list("abaabbab"))
    frame = cells(y, p, prevalence=0.25, pos_label="a", sample_count=[2] * 8)
    assert (frame["tp"] + frame["fn"]).tolist() == approx([4, 12])
    options, at = {"prevalence": 0.25, "pos_label": "a"}, np.array([0, 1, 4])
    subset = read_data(y, p, **options).snapshot().take(at)
    assert_allclose(count(subset).cells.T, cells(y[at], p[at], **options))
    weights = read_scores(y, np.arange(8), **options).samples.weights
    assert_array_equal(weights, read_data(y, p, **options).samples.weights)


def test_reweighted_batches_are_not_added():
    batch = agg.Counts.from_predictions([0, 1, 1], [0, 1, 0], prevalence=0.1)
    assert sum([batch, agg.Counts.from_predictions([], [], prevalence=0.1)]) == batch
    with pytest.raises(ValueError, match="with_prevalence"):
        batch + batch
    with pytest.raises(ValueError, match="whole confusion matrix"):
        agg.Counts.from_cells([1, 2], [1, 2], [1, 2], [1, 2]).with_prevalence(0.1)


def test_padding_that_is_scored_is_warned_of():
    with pytest.raises(ValueError, match="ignore_index=-100"):
        agg.score([0, 1, -100], np.eye(3), "f1", "macro")  # the padding would name a column
    with pytest.warns(MeasureWarning, match="ignore_index=255"):
        agg.score([[0, 1, 255]], [[0, 1, 1]], "f1", "macro", **EACH)
    with pytest.raises(ValueError, match="ignore_index=-100"):
        agg.score(TOKENS, TAGGED, "f1", "macro", **EACH)
    y, scores = [1, 2, 0, 2], np.eye(3)[[1, 2, 1, 0]]
    assert agg.score(y, scores, "f1", "macro", ignore_index=0, labels=[0, 1, 2]) == approx(5 / 6)
    assert agg.score(y, scores, "f1", "macro", ignore_index=0, labels=[1, 2]) == approx(5 / 6)


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (TOKENS, TAGGED, {}, "elementwise=True; then ignore_index="),
        (TOKENS, TAGGED, {"ignore_index": -100}, "elementwise=True"),
        (TOKENS, TAGGED, {"task": "multiclass"}, "elementwise=True"),
        (TOKENS, np.ones((2, 3, 3)), {}, "elementwise=True.*class_axis="),
        (np.ones((2, 3, 3)), np.ones((2, 3, 3)), {}, "elementwise=True"),
        ([[0], [1, 1]], [[0], [1, 1]], {}, "elementwise=True"),
        (TOKENS, np.ones((2, 3, 3)), EACH, "class_axis=: usually 1"),
        (TOKENS, np.ones((2, 3, 3)), {"class_axis": -1}, "ignore_index=-100"),
        (TOKENS, np.ones((2, 3, 3)), {"class_axis": -1, **EACH}, "ignore_index=-100"),
        (TAGGED, np.ones((2, 3, 4)), {"class_axis": 1, **EACH}, "which axis"),
        (TAGGED, np.ones((2, 3, 4)), {"class_axis": 0, **EACH}, "can't be the first"),
        (TAGGED, np.ones((2, 3, 3)), {"class_axis": 2, "labels": [7], **EACH}, "classes 0 to 2"),
        (TAGGED, TAGGED, {"class_axis": 1, **EACH}, "leave out class_axis"),
        (TAGGED, np.ones((2, 2)), EACH, "the same shape"),
        ([[0], [1, 1]], [[0, 1], [1]], EACH, "In sample 0"),
        (TAGGED, TAGGED, {"mask": np.ones((2, 2)), **EACH}, "each entry of y_true"),
        (TAGGED, TAGGED, {"sample_weight": [1] * 6, **EACH}, "2 samples but sample_weight has 6"),
        (TAGGED, TAGGED, {"task": "multilabel", **EACH}, "only one of them"),
        ([0, 1], [0, 1], {"ignore_index": "-100"}, "are numbers"),
        (["0", "-100"], ["0", "0"], {"ignore_index": -100}, "are strings"),
        ([0, 1], [0, 1], {"ignore_index": 0.5}, "not a class label"),
        ([0, 1], [0, 1], {"ignore_index": [0, 1]}, "nothing to score"),
        ([0, 1], [0, 1], {"sample_count": [1, 0.5]}, "holds 0.5.*sample_weight="),
        ([0, 1], [0, 1], {"sample_count": [1, -1]}, "holds -1"),
        ([0, 1], [0, 1], {"sample_count": [1, None]}, "holds nan"),
        ([0, 1], [0, 1], {"sample_count": [1, 2**60]}, "too many"),
        ([0, 1], [0.2, 0.7], {"top_k": 1}, "one column"),
        ([0, 1], np.eye(2), {"top_k": 3}, "only 2 columns"),
        ([0, 1], np.eye(2), {"top_k": 0}, "1 or more"),
        ([0, 1], np.eye(2), {"top_k": True}, "1 or more"),
        ([0, 1], np.eye(2), {"top_k": 1, "threshold": 0.5}, "can't be combined"),
        (np.eye(2), [[np.nan, 1], [0, 1]], {"top_k": 1}, "missing value"),
        ([0, 1], [0, 1], {"prevalence": 1}, "between 0 and 1"),
        ([0, 0], [0, 1], {"prevalence": 0.5}, "both classes"),
        ([0, 1, 2], [0, 1, 2], {"prevalence": 0.5}, "Pass a dict"),
        ([0, 1], [0, 1], {"prevalence": {0: 1}}, "no share for 1"),
        ([0, 1], [0, 1], {"prevalence": {0: 0.5, 1: 0.4}}, "add up to 0.9"),
        ([0, 1], [0, 1], {"prevalence": {0: 0.5, 1: 0.4, 2: 0.1}}, "share to 2"),
        (["a", "b"], ["a", "b"], {"prevalence": 0.5}, "pos_label="),
        (np.eye(2), np.eye(2), {"prevalence": 0.5}, "multilabel or soft"),
    ],
)
def test_errors_name_the_remedy(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        agg.score(y, p, "f1", "macro", **options)


@pytest.mark.parametrize("mask", [None, np.asarray, sparse.csr_array])
@pytest.mark.parametrize("k", [1, 3, 7])
def test_top_k_of_sparse_scores_with_short_rows_equals_that_of_dense_ones(k, mask):
    rng = np.random.default_rng(k)
    y, scores = rng.integers(2, size=(60, 7)), rng.choice([0, 0, 0, -1.5, 0.5, 2], (60, 7))
    data = {"top_k": k, "mask": mask and mask(rng.random(y.shape) < 0.7)}
    found = agg.IndicatorMatrix(y, sparse.csr_array(scores), **data)
    np.testing.assert_array_equal(found.P, agg.IndicatorMatrix(y, scores, **data).P)


def test_top_k_with_padding_of_255_is_not_taken_for_a_mask_read_as_multilabel():
    scores = np.tile([0.5, 0.3, 0.2], (2, 2, 1))
    data = {"elementwise": True, "class_axis": -1, "ignore_index": 255, "top_k": 2}
    assert agg.score([[0, 1], [2, 255]], scores, "recall", "micro", **data) == pytest.approx(2 / 3)


@pytest.mark.parametrize("weights", [None, [0.4, 0.6], [1.5, 2.5], [2, 3]])
def test_weighted_elementwise_counts_are_reweighted_as_their_samples_are(weights):
    y, p = [[0, 0, 1], [0, 1, 1]], [[0, 1, 1], [0, 0, 1]]
    data = {"elementwise": True, "sample_weight": weights}
    found = agg.Counts.from_predictions(y, p, **data).with_prevalence(0.1).compute("precision")
    assert found == pytest.approx(agg.score(y, p, "precision", prevalence=0.1, **data))
