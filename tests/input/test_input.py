"""The same data gives the same number whatever holds it, and bad input gives none."""

import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse
from sklearn.metrics import accuracy_score, f1_score

import sklearn_aggmetrics as agg

Y_TRUE, Y_PRED = [0, 0, 1, 2], [0, 1, 1, 2]  # macro F1 is 7/9
WORDS = ["ash", "elm", "oak"]
Y = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 1], [0, 1, 0]])
P = np.array([[1, 0, 0], [1, 1, 1], [1, 0, 1], [0, 1, 0]])
F1 = [0.8, 1.0, 0.5]


class Tensor:
    def __init__(self, values):
        self.values, self.dtype = np.array(values), "int64"

    def detach(self):
        return self

    def numpy(self):
        return self.values


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


ANY_LABELS = [
    list,
    tuple,
    read_only,
    lambda v: np.array(v, dtype=object),
    lambda v: np.array(v)[:, None],
    lambda v: np.repeat(v, 2)[::2],
    lambda v: np.array(v).astype(np.array(v).dtype.newbyteorder()),
    lambda v: np.ma.array(v),
    lambda v: pd.Series(v, index=[9, 3, 5, 1]),
    lambda v: pd.Series(v).convert_dtypes(),
    lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
    lambda v: pd.Categorical(v, categories=[*sorted(set(v), reverse=True), max(v) * 2]),
    lambda v: pd.DataFrame({"label": v}),
    pd.Index,
    pl.Series,
    lambda v: pl.DataFrame({"label": v}),
    pa.array,
]
NUMBERS = [
    *(lambda v, t=t: np.array(v, dtype=t) for t in ("i1", "u1", "u8", "f2", "f4", "f8")),
    lambda v: pd.Series(v, dtype="Float64"),
    lambda v: pd.arrays.SparseArray(v),
    lambda v: [Decimal(x) for x in v],
    Tensor,
]


@pytest.mark.parametrize("names", [[0, 1, 2], [-5, 3, 10**12], WORDS])
@pytest.mark.parametrize("container", ANY_LABELS)
def test_containers_of_labels(container, names):
    y, p = [names[i] for i in Y_TRUE], [names[i] for i in Y_PRED]
    for pair in ((container(y), container(p)), (container(y), p), (y, container(p))):
        values = agg.score(*pair, "f1", None)
        assert values.to_dict() == approx(dict(zip(names, [2 / 3, 2 / 3, 1], strict=True)))


@pytest.mark.parametrize("container", NUMBERS)
def test_types_of_numbers(container):
    assert agg.score(container(Y_TRUE), Y_PRED, "f1", "macro") == approx(7 / 9)
    assert agg.score(Y_TRUE, container(Y_PRED), "f1", "macro") == approx(7 / 9)


@pytest.mark.parametrize(
    ("names", "true_type", "predicted_type"),
    [
        ([-128, 0, 127], "i1", "i1"),
        ([-1, 0, 1], "i1", "i8"),
        ([2**60, 2**60 + 1, 2**60 + 2], "u8", "i8"),
        ([1, 2**63, 2**63 + 1], "u8", object),
        (WORDS, "S3", "U7"),
    ],
)
def test_labels_at_the_edge_of_their_type(names, true_type, predicted_type):
    y = np.array([names[i] for i in Y_TRUE * 100], dtype=true_type)
    p = np.array([names[i] for i in Y_PRED * 100], dtype=predicted_type)
    values = agg.score(y, p, "f1", None)
    assert values.index.tolist() == names
    assert values.tolist() == approx([2 / 3, 2 / 3, 1])


def test_words_whose_hashes_collide_stay_apart():
    words = np.array(
        [f"{n * 7919:x}" for n in np.random.default_rng(0).integers(2**40, size=300_000)]
    )
    assert len(agg.IndicatorMatrix(words, words).labels) == len(set(words.tolist()))


def test_booleans_are_zero_and_one():
    y, p = [True, True, False], [True, False, False]
    for pair in ((y, p), (y, [1, 0, 0]), (pd.array(y), np.array(p, dtype=object))):
        assert agg.score(*pair, "recall") == 0.5
    assert agg.score(y, p, "recall", pos_label=False) == 1
    assert agg.IndicatorMatrix(y, p).labels.dtype == bool


def test_booleans_whose_true_is_255():
    y = (Y * 255).astype(np.uint8).view(bool)  # as Pillow gives a one-bit image
    assert agg.score(y.ravel(), P.ravel(), "f1") == approx(10 / 13)
    for pair in ((y, P), (sparse.csr_array(y), P), (y, sparse.csr_array(P))):
        for weights in (None, np.ones(4)):
            assert agg.score(*pair, "f1", None, sample_weight=weights).tolist() == approx(F1)


@pytest.mark.parametrize("n_samples", [40, 5000])
@pytest.mark.parametrize("options", [{}, {"labels": [True, False]}, {"labels": [True]}])
def test_any_byte_but_zero_is_true_in_long_columns_too(n_samples, options):
    rng = np.random.default_rng(0)
    as_bytes = rng.choice(np.array([0, 1, 2, 255], np.uint8), (2, n_samples))
    (y, p), plain = as_bytes.view(bool), (as_bytes != 0).tolist()
    for weights in (None, rng.random(n_samples)):
        given = {"sample_weight": weights, **options}
        found = agg.score(y, p, "f1", None, **given)
        assert found.index.dtype == bool
        assert found.tolist() == approx(f1_score(*plain, average=None, **given))
        accuracy = accuracy_score(*plain, sample_weight=weights)
        assert agg.metrics.accuracy_score(y, p, sample_weight=weights) == approx(accuracy)
        assert agg.score(y, p, "accuracy", sample_weight=weights) == approx(accuracy)


def stored_zeros(matrix):
    stored = sparse.csr_array(np.ones_like(matrix))
    stored.data[:] = matrix.ravel()
    return stored


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        stored_zeros,
        *(lambda m, t=t: m.astype(t) for t in (bool, "u1", ">i4", "f4", object)),
        *(lambda m, f=f: sparse.coo_matrix(m).asformat(f) for f in ("csc", "lil", "dok", "bsr")),
        pd.DataFrame,
        lambda m: pd.DataFrame(m).astype("boolean"),
        lambda m: pd.DataFrame(m).astype({0: bool, 1: float}),
        lambda m: pd.DataFrame(m).astype(pd.SparseDtype(int, 0)),
        pl.DataFrame,
    ],
)
def test_containers_of_matrices(container):
    for pair in ((container(Y), container(P)), (container(Y), P), (Y, container(P))):
        assert agg.score(*pair, "f1", None).tolist() == approx(F1)


def test_input_is_not_modified():
    unsorted = sparse.csr_array(([1, 0, 1, 1], [2, 1, 0, 1], [0, 3, 4]), shape=(2, 3))
    before = copy.deepcopy(unsorted)
    assert agg.score(unsorted, [[1, 0, 1], [0, 1, 0]], "f1", "micro") == 1
    assert unsorted.indices.tolist() == before.indices.tolist()
    assert unsorted.data.tolist() == before.data.tolist()


@pytest.mark.parametrize("pair", [(Y[:, 0], P[:, 0]), (Y, P), map(sparse.csr_array, (Y, P))])
def test_a_matrix_is_not_affected_by_later_changes_to_its_input(pair):
    y, p = (side.copy() for side in pair)
    w = np.arange(1.0, 5.0)
    expected = agg.score(y, p, "f1", "samples", sample_weight=w)
    im = agg.IndicatorMatrix(y, p, sample_weight=w)
    (p.indices if sparse.issparse(p) else p)[:] = 0
    w[0] = 100
    assert im.compute("f1", "samples") == expected
    assert im.P.any()


def test_tables_are_aligned_by_column_name():
    true, predicted = pd.DataFrame(Y, columns=WORDS), pd.DataFrame(P, columns=WORDS)
    expected = dict(zip(WORDS, F1, strict=True))
    assert agg.score(true, predicted[WORDS[::-1]], "f1", None).to_dict() == approx(expected)
    assert agg.score(Y, P, "f1", None, labels=WORDS).to_dict() == approx(expected)
    assert agg.score(true, P, "f1", None, labels=["oak", "ash"]).tolist() == approx([0.5, 0.8])
    assert agg.score(Y, P, "f1", None, labels=[2, 0]).tolist() == approx([0.5, 0.8])
    mask = (true == predicted)[WORDS[::-1]]
    assert agg.score(true, predicted, "f1", "macro", mask=mask) == 1


@pytest.mark.parametrize("junk", [np.nan, None, -1, 0.5, "?", pd.NA])
def test_what_is_masked_may_hold_anything(junk):
    mask = [True] * 4 + [False]
    weights = [1, 1, 1, 1, np.nan]
    for container in (list, pd.Series, pd.Categorical):
        y, p = container([*Y_TRUE, junk]), container([*Y_PRED, junk])
        im = agg.IndicatorMatrix(y, p, mask=mask, sample_weight=weights)
        assert im.labels.tolist() == [0, 1, 2]
        assert im.compute("f1", "macro") == approx(7 / 9)
        assert im.Y.sum(axis=1).tolist() == mask
    holed = np.where(Y == P, Y.astype(object), np.array(junk, dtype=object))
    assert agg.score(holed, holed, "f1", "macro", mask=Y == P) == 1


@pytest.mark.parametrize("mask_container", [np.array, sparse.csr_array])
def test_masked_entries_of_sparse_input(mask_container):
    holed = sparse.csr_array(np.where(Y == P, Y, np.nan))
    assert agg.score(holed, P, "f1", "macro", mask=mask_container(Y == P)) == 1


def test_a_label_or_sample_with_nothing_observed_is_left_out():
    mask = np.ones(Y.shape, dtype=bool)
    mask[:, 2] = False
    im = agg.IndicatorMatrix(Y, P, mask=mask)
    assert im.compute("f1", "macro") == approx(0.9)
    assert np.isnan(im.compute("f1", None)[2])
    mask[2] = [False, False, True]
    assert agg.score(Y, P, "f1", "samples", mask=mask, labels=[0, 1]) == 1


def test_binary_scores():
    y, scores = [0, 1, 1, 0], np.array([0.2, 0.5, 0.4, 0.1])
    both = np.column_stack([1 - scores, scores])
    for given in (scores, scores[:, None], both, pd.array(scores), scores.astype(object)):
        assert agg.score(y, given, "recall") == 0.5
        assert agg.score(y, given, "recall", threshold=0.4) == 1
    assert agg.score(y, scores * 10 - 4, "recall", threshold=0) == 1
    assert agg.score(y, np.float32([0, 0.7, 0.7, 0]), "recall", threshold=0.7) == 1
    words = ["spam", "ham", "ham", "spam"]
    assert agg.score(words, scores, "recall", pos_label="ham") == 0.5
    assert agg.score(words, both[:, ::-1], "recall", pos_label="ham") == 0.5
    assert agg.IndicatorMatrix([-1, 1, 1, -1], scores).labels.tolist() == [-1, 1]


def test_one_column_of_scores_for_the_classes_1_and_2_needs_pos_label():
    y, of_two = [1, 2, 2], np.array([0.1, 0.9, 0.8])
    for data in ({}, {"threshold": 0.5}, {"labels": [1, 2]}, {"tnorm": "product"}):
        with pytest.raises(ValueError, match=r"class 1.*class 2.*pos_label="):
            agg.score(y, of_two, "mcc", "macro", **data)
    assert agg.score(y, of_two, "mcc", pos_label=2) == approx(1)
    assert agg.score(y, 1 - of_two, "mcc", pos_label=1) == approx(1)
    assert agg.score(y, np.column_stack([1 - of_two, of_two]), "mcc") == approx(1)


@pytest.mark.parametrize("unused", ["unknown", 0.5])
def test_an_unused_category_may_be_anything(unused):
    y = pd.Categorical(Y_TRUE, categories=[unused, 2, 1, 0])
    assert agg.score(y, Y_PRED, "f1", "macro") == approx(7 / 9)


def test_multiclass_scores():
    scores = np.eye(3)[Y_PRED] * 5 - 2
    words = [WORDS[i] for i in Y_TRUE]
    expected = approx(7 / 9)
    assert agg.score(words, scores, "f1", "macro") == expected
    assert agg.score(words, scores[:, ::-1], "f1", "macro", labels=WORDS[::-1]) == expected
    for y, header in ((words, WORDS), (Y_TRUE, [0, 1, 2]), (Y_TRUE, ["0", "1", "2"])):
        table = pd.DataFrame(scores, columns=header).iloc[:, ::-1]
        assert agg.score(y, table, "f1", "macro") == expected
    one_hot = np.eye(3)[Y_TRUE]
    for predicted in (scores, Y_PRED, sparse.csr_array(np.eye(3)[Y_PRED])):
        assert agg.score(one_hot, predicted, "f1", "macro", task="multiclass") == expected
    named = agg.score(one_hot, scores, "f1", None, task="multiclass", labels=WORDS)
    assert named["oak"] == 1


@pytest.mark.parametrize("tnorm", [None, "product"])
@pytest.mark.parametrize("first", [0, 1])
def test_the_order_of_labels_does_not_rename_columns_that_are_classes(first, tnorm):
    y, p = np.add(Y_TRUE, first), np.add(Y_PRED, first)
    labels = [first + 2, first + 1, first]
    for pair in ((y, pd.get_dummies(p, dtype=float)), (pd.get_dummies(y), p)):
        values = agg.score(*pair, "f1", None, task="multiclass", labels=labels, tnorm=tnorm)
        assert values.tolist() == approx([1, 2 / 3, 2 / 3])


@pytest.mark.parametrize("header", [[0, 1, 2], ["0", "1", "2"], ["p1", "p2", "p3"]])
def test_labels_names_columns_that_are_not_classes(header):
    table = pd.DataFrame(np.eye(3)[Y_PRED], columns=header)
    assert agg.score(np.add(Y_TRUE, 1), table, "f1", "macro", labels=[1, 2, 3]) == approx(7 / 9)


def test_whole_floats_in_a_header_are_integers():
    true, predicted = pd.DataFrame(Y, columns=[5.0, 6.0, 7.0]), pd.DataFrame(P, columns=[5, 6, 7])
    assert agg.score(true, predicted, "f1", None, labels=[7, 5]).to_dict() == {7: 0.5, 5: 0.8}


def test_multilabel_scores():
    scores = P * 0.4 + 0.3
    outputs = [np.column_stack([1 - column, column]) for column in scores.T]
    for given in (scores, outputs, sparse.csr_array(scores)):
        assert agg.score(Y, given, "f1", None).tolist() == approx(F1)
        assert agg.score(Y, given, "recall", None, threshold=[0.9, 0.5, 0.1]).tolist() == [0, 1, 1]
    by_name = {"oak": 0.1, "ash": 0.9, "elm": 0.5}
    assert agg.score(Y, scores, "recall", None, labels=WORDS, threshold=by_name)["ash"] == 0
    assert agg.score(sparse.csr_array(Y), scores, "f1", None).tolist() == approx(F1)


def test_wide_sparse_input_is_never_made_dense():
    n = 300_000  # dense, it would take 90 GB
    ones = sparse.identity(n, format="csr")
    assert agg.IndicatorMatrix(ones, ones).report(["mcc"]).to_numpy() == approx(1)


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        ([0, 1], [0, 1, 1], {}, "2 samples but y_pred has 3"),
        ([], [], {}, "empty"),
        (np.empty((3, 0)), np.empty((3, 0)), {}, "empty"),
        (1, 1, {}, "type int"),
        ({0, 1}, [0, 1], {}, "type set"),
        (np.zeros((2, 2, 2)), np.zeros((2, 2, 2)), {}, "shape"),
        ([[0], [0, 1]], [[0], [1]], {}, "task='multilabel'"),
        (pd.Series([[0], [0, 1]]), [0, 1], {}, "task='multilabel'"),
        ([0, np.nan], [0, 1], {}, "y_true has a missing value.*mask="),
        ([0, 1], [0.2, np.nan], {}, "y_pred has a missing value"),
        (["a", np.nan], ["a", "a"], {}, "missing value"),
        (["a", None], ["a", "a"], {}, "missing value"),
        (pd.array([1, None]), [1, 1], {}, "missing value"),
        (pd.Categorical(["a", None]), ["a", "a"], {}, "missing value"),
        (pl.Series([1, None]), [1, 1], {}, "missing value"),
        (np.ma.array([0, 1], mask=[0, 1]), [0, 1], {}, "missing value"),
        ([[0, np.nan]], [[0, 1]], {}, "missing value"),
        (["0", "1"], [0, 1], {}, "strings .* numbers"),
        (["0", "9"], [0, 9], {}, r"numbers \(0, 9\)"),
        (["a", 1], ["a", 1], {}, "mixes strings and numbers"),
        ([0.2, 0.9], [0, 1], {}, "continuous.*tnorm"),
        ([0, np.inf], [0, 1], {}, "continuous"),
        ([[0.2, 1]], [[0, 1]], {}, "tnorm"),
        ([0, 1], [-1.5, 2.5], {}, "outside .*threshold="),
        ([[0, 1]], [[-1.0, 1.0]], {}, "outside .*threshold="),
        ([0, 1, 2], [0.1, 0.5, 0.9], {}, "3 classes"),
        (["a", "b"], [0.1, 0.9], {}, "pos_label="),
        ([0, 1], np.eye(3)[:2], {}, "3 columns.*labels="),
        (WORDS, pd.DataFrame(np.eye(3), columns=["x", "y", "z"]), {}, "not named after"),
        (WORDS, pd.DataFrame(np.eye(3), columns=["oak", "Elm", "ash"]), {"labels": WORDS}, "order"),
        (["0", "1"], pd.DataFrame(np.eye(2), columns=[1, 0]), {"labels": ["0", "1"]}, "order"),
        ([0, 1, 2], np.eye(3), {"threshold": 0.5}, "highest score wins"),
        ([0, 1], [0.1, 0.9], {"threshold": [0.1, 0.2]}, "one number"),
        ([0, 1], [0.1, 0.9], {"threshold": np.nan}, "must be a number"),
        (Y, sparse.csr_array(P), {"threshold": 0}, "sparse"),
        (Y, [np.ones((4, 2)), np.ones((4, 1))], {}, "classes_"),
        (Y, P[:, :2], {}, "3 columns but y_pred has 2"),
        (Y, P[:, 0], {}, "two matrices"),
        (Y * 2, P, {}, "holds 2"),
        (Y, P - 1, {}, "holds -1"),
        (sparse.csr_array(Y * 2), P, {}, "holds 2"),
        (Y.astype(str), P, {}, "must hold numbers"),
        (Y, P, {"task": "multiclass"}, "single 1"),
        (Y, P, {"labels": [7]}, "columns are 0, 1, 2"),
        (pd.DataFrame(Y, columns=WORDS), pd.DataFrame(P), {}, "different columns"),
        (pd.DataFrame(Y, columns=["a", "a", "b"]), P, {}, "repeats 'a'"),
        (Y_TRUE, Y_PRED, {"labels": [0, 0]}, "repeats 0"),
        (Y_TRUE, Y_PRED, {"labels": []}, "one label or more"),
        (Y_TRUE, Y_PRED, {"labels": ["0"]}, "strings .* numbers"),
        (Y_TRUE, Y_PRED, {"task": "binary"}, "3 classes"),
        (Y_TRUE, Y_PRED, {"task": "multi"}, "Unknown task"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.inf]}, "finite"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.nan]}, "finite"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, "sample_weight has 1"),
        ([0, 1], [0, 1], {"sample_weight": [0, 0]}, "nothing to score"),
        ([0, 1], [0, 1], {"mask": [False, False]}, "nothing to score"),
        (["a", "b"], ["a", "b"], {"mask": [False, False]}, "nothing to score"),
        (Y, P, {"mask": Y * 0}, "nothing to score"),
        ([0, 1], [0, 1], {"mask": [0, 2]}, "mask holds 2"),
        ([0, 1], [0, 1], {"mask": np.eye(2)}, "each sample has one class"),
    ],
)
def test_bad_input_is_refused(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        agg.score(y, p, "f1", "macro", **options)
    with pytest.raises(ValueError, match=message):
        agg.IndicatorMatrix(y, p, **options)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (WORDS, {}, r"3 classes \('ash', 'elm', 'oak'\).*'micro', 'macro', 'weighted'"),
        ([0, 1, 2], {"labels": [0, 1]}, "3 classes"),
        (Y, {}, "multilabel.*'micro'"),
        (["a", "b"], {}, "pos_label="),
        (["a", "b"], {"pos_label": "c"}, "not one of the classes"),
        (["a", "a"], {"pos_label": 1}, "not one of the classes"),
        ([0, 2], {}, "pos_label=1 is not one of"),
        ([0, 1], {"labels": [0]}, "not among labels"),
        ([0, 1], {"operator": "marco"}, "Did you mean 'macro'"),
        ([0, 1], {"undefined": np.nan}, "'exclude'.*'propagate'"),
        ([0, 1], {"undefined": "ignore"}, "Unknown rule"),
    ],
)
def test_bad_requests_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        agg.score(y, y, "f1", **options)


def test_unknown_keywords_point_to_ours():
    with pytest.raises(TypeError, match="Use operator="):
        agg.score([0, 1], [0, 1], "f1", average="macro")
    with pytest.raises(TypeError, match="Did you mean 'sample_weight'"):
        agg.score([0, 1], [0, 1], "f1", sample_weights=[1, 1])
