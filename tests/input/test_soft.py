"""Soft labels, against entry-by-entry sums and against hard labels."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import IndicatorMatrix as IM

from .. import reference, strategies

TNORMS = {
    "product": lambda a, b: a * b,
    "godel": min,
    "lukasiewicz": lambda a, b: max(0, a + b - 1),
}
Y = np.array([[0.7, 0.2, 0.1], [0.0, 1.0, 0.0], [0.2, 0.2, 0.6], [0.5, 0.1, 0.4]])
P = np.array([[0.6, 0.3, 0.1], [0.1, 0.8, 0.1], [0.4, 0.4, 0.2], [0.9, 0.0, 0.1]])


def summed(entries, tnorm):
    """Add up the cells of (true, predicted, weight) entries."""
    T = TNORMS[tnorm]
    cells = [[w * T(a, b) for b in (p, 1 - p) for a in (y, 1 - y)] for y, p, w in entries]
    return [sum(entry[at] for entry in cells) for at in range(4)]


def cells(im):
    return im.counts.to_frame()


@st.composite
def soft_labels(draw):
    """Return soft labels in exact tenths, which floats can't hold, with weights and a mask."""
    shape = draw(st.integers(1, 6)), draw(st.integers(2, 4))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    y, p = rng.choice([0, 1, 3, 4, 7, 9, 10], (2, *shape)).astype(object) * Fraction(1, 10)
    weights = draw(strategies.weights(shape[0]))
    mask = rng.random(shape) < draw(st.sampled_from([0.6, 1]))
    mask[0 if weights is None else np.argmax(weights), 0] = True
    return y, p, weights, mask


@pytest.mark.parametrize("tnorm", TNORMS)
@given(soft_labels(), st.sampled_from(list(reference.MEASURES)), st.booleans(), st.booleans())
def test_every_operator_equals_exact_sums(tnorm, data, name, is_sparse, drops_a_label):
    y, p, weights, mask = data
    hold = sparse.csr_array if is_sparse else np.asarray
    sides = [hold(np.where(mask, side.astype(float), np.nan)) for side in (y, p)]
    columns = list(range(y.shape[1] - drops_a_label))
    im = IM(*sides, tnorm=tnorm, sample_weight=weights, mask=mask, labels=columns)
    w = [1] * len(y) if weights is None else [Fraction(weight) for weight in weights]
    samples = range(len(y))
    by_label = [
        summed([(y[i, j], p[i, j], w[i]) for i in samples if mask[i, j]], tnorm) for j in columns
    ]
    by_sample = [
        summed([(y[i, j], p[i, j], 1) for j in columns if mask[i, j]], tnorm) for i in samples
    ]
    has_support = any(v[0] + v[2] for v in by_label)
    terms = {
        "micro": [(np.sum(by_label, axis=0), 1)],
        "macro": [(v, 1) for v in by_label],
        "weighted": [(v, v[0] + v[2] if has_support else 1) for v in by_label],
        "samples": list(zip(by_sample, w, strict=True)),
    }

    def value(v):
        try:
            return float(reference.MEASURES[name][0](*v))
        except ZeroDivisionError:
            return 0.25

    for operator, found in terms.items():
        values, sizes = zip(*[(value(v), float(size)) for v, size in found if sum(v)], strict=True)
        expected = np.average(values, weights=sizes)
        assert im.compute(name, operator, undefined=0.25) == pytest.approx(expected, abs=1e-9)
    each = [value(v) if sum(v) else math.nan for v in by_label]
    np.testing.assert_allclose(im.compute(name, None, undefined=0.25), each, atol=1e-9)


@given(strategies.single_label(), st.sampled_from(list(TNORMS)))
def test_hard_classes_give_the_hard_cells(data, tnorm):
    y, p, weights = data
    options = {"sample_weight": weights, "labels": sorted({*y, *p})}
    soft, hard = IM(y, p, tnorm=tnorm, **options), IM(y, p, **options)
    assert soft.task == hard.task
    pd.testing.assert_frame_equal(cells(soft), cells(hard))
    assert soft.accuracy() == pytest.approx(hard.accuracy())


@given(soft_labels())
def test_the_product_keeps_the_marginals(data):
    y, p = (side.astype(float) for side in data[:2])
    tp, fp, fn, tn = cells(IM(y, p, tnorm="product")).to_numpy().T
    np.testing.assert_allclose([tp + fn, tp + fp, fp + tn], [y.sum(0), p.sum(0), (1 - y).sum(0)])


def hamacher(a, b):
    return np.where(a + b > 0, a * b / np.float64(a + b - a * b), 0)


def test_marginal_defects():
    assert [agg.marginal_defect(name) for name in TNORMS] == [0, 0.5, 0.5]
    assert [agg.marginal_defect(function) for function in TNORMS.values()] == [0, 0.5, 0.5]
    y, p = np.random.default_rng(0).random((2, 10**5))
    largest = np.abs(hamacher(y, p) + hamacher(y, 1 - p) - y).max()
    assert agg.marginal_defect(hamacher) == pytest.approx(largest, abs=1e-3)


@pytest.mark.parametrize(
    ("tnorm", "expected"), [("product", 0.8857), ("Gödel", 0.8813), ("Łukasiewicz", 0.8959)]
)
def test_cifar10h(dataset, tnorm, expected):
    votes, proba = dataset("cifar10h")["counts"], dataset("cifar10_predictions")["proba"]
    shares = votes / votes.sum(axis=1, keepdims=True)
    assert agg.score(shares, proba, "f1", "macro", tnorm=tnorm) == pytest.approx(expected, abs=5e-5)


def in_place(a, b):
    a *= b
    return a


@pytest.mark.parametrize(
    ("function", "name"),
    [
        *((function, name) for name, function in TNORMS.items()),
        (in_place, "product"),
        (lambda a, b: np.min([a, b]), "godel"),
        (lambda a, b: a if a < b else b, "godel"),
        (lambda a, b: np.where(a > 0, a * a * b / np.float64(a), 0), "product"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_function_gives_the_cells_of_its_name(function, name):
    pd.testing.assert_frame_equal(cells(IM(Y, P, tnorm=function)), cells(IM(Y, P, tnorm=name)))


@pytest.mark.parametrize("tnorm", TNORMS)
@pytest.mark.parametrize(
    ("y", "p", "options"),
    [
        ([0, 1, 1], [0.2, 0.9, 0.4], {}),
        ([False, True, True], pd.Series([0.2, 0.9, 0.4], dtype="Float64"), {}),
        ([-1, 1, 1], np.array([[0.2], [0.9], [0.4]]), {}),
        ([1, 0, 0], [0.2, 0.9, 0.4], {"pos_label": 0}),
        (list("hss"), [0.2, 0.9, 0.4], {"pos_label": "s"}),
        (list("shh"), [[0.2, 0.8], [0.9, 0.1], [0.4, 0.6]], {"pos_label": "h"}),
        ([0, 1, 1, -1], [0.2, 0.9, 0.4, np.nan], {"mask": [1, 1, 1, 0]}),
        ([0.2, 0.9, 0.4], [0, 1, 1], {}),
        ([0.2, 0.9, 0.4], list("hss"), {"pos_label": "s"}),
        ([0.2, 0.9, 0.4], [0.0, 1.0, 1.0], {"pos_label": "s", "labels": ["h", "s"]}),
    ],
)
def test_one_column_is_the_probability_of_the_positive_class(tnorm, y, p, options):
    assert agg.score(y, p, "f1", tnorm=tnorm, **options) == pytest.approx(2 * 1.3 / 3.5)


@pytest.mark.parametrize("dtype", [int, float, bool, "Int64", "Float64", object])
@pytest.mark.parametrize(("y", "positive"), [([0, 1, 1], 1), (list("hss"), "s"), ([1, 2, 2], 2)])
def test_whole_probabilities_read_alike_in_any_type(dtype, y, positive):
    p = pd.Series([0, 1, 0]).astype(dtype)
    assert agg.score(y, p, "recall", tnorm="product", pos_label=positive) == 0.5


@pytest.mark.parametrize(("positive", "other"), [(0, 1), (1, 0), (2, 1), (1, -1)])
def test_predictions_may_name_the_class_that_the_truth_lacks(positive, other):
    y, p = [positive] * 4, [positive, other, other, other]
    assert agg.score(y, p, "recall", tnorm="product", pos_label=positive) == 0.25


def test_a_batch_of_whole_probabilities_adds_to_others():
    batches = ([0, 0], [0.0, 0.0]), ([0, 1], [0.25, 0.5])
    total = sum(agg.Counts.from_predictions(*batch, tnorm="product") for batch in batches)
    assert total.to_frame().loc[1].tolist() == [0.5, 0.25, 0.5, 2.75]


def test_classes_against_probabilities_equal_their_one_hot_rows():
    names, column = ["oak", "ash", "elm"], ["oak", "ash", "elm", "oak"]
    ones = reference.one_hot(column, names)
    options = {"tnorm": "godel", "labels": names}
    for hard, soft in (((column, P), (ones, P)), ((Y, column), (Y, ones))):
        expected = cells(IM(*soft, **options))
        pd.testing.assert_frame_equal(cells(IM(*hard, **options)), expected)
    by_name = IM(column, pd.DataFrame(P, columns=names), tnorm="godel")
    pd.testing.assert_frame_equal(cells(by_name), cells(IM(ones, P, **options)).sort_index())


def test_labels_names_the_columns_of_classes():
    y, labels = [2, 0, 1, 2], [2, 0, 1]
    both = IM(reference.one_hot(y, labels), P, "multiclass", labels=labels, tnorm="product")
    assert both.compute("recall", None).to_dict() == pytest.approx({2: 0.75, 0: 0.8, 1: 0.2})
    pd.testing.assert_frame_equal(cells(both), cells(IM(y, P, labels=labels, tnorm="product")))


def test_tables_are_aligned_by_name_and_left_unchanged():
    y, p = pd.DataFrame(Y.copy(), columns=list("abc")), pd.DataFrame(P, columns=list("abc"))
    im = IM(y, p[["c", "a", "b"]], tnorm="product")
    np.testing.assert_array_equal(y, Y)
    y.iloc[:] = 0.0
    np.testing.assert_array_equal([im.Y, im.P], [Y, P])


def test_many_blocks_add_up():
    rng = np.random.default_rng(0)
    y, p = rng.random((2, 3000, 50), dtype=np.float32)
    weights = rng.random(3000)
    im = IM(y, p, tnorm="godel", sample_weight=weights)
    np.testing.assert_allclose(cells(im)["tp"], weights @ np.minimum(y, p))


def test_accuracy_and_cost_are_expected_values():
    weights, costs = [1, 2, 0.5, 3], np.array([[0, 1, 4], [2, 0, 1], [7, 3, 0]])
    draws = list(itertools.product(range(4), range(3), range(3)))
    _, y, p = np.transpose(draws)
    hard = IM(y, p, sample_weight=[weights[i] * Y[i, j] * P[i, k] for i, j, k in draws])
    soft = IM(Y, P, "multiclass", tnorm="product", sample_weight=weights)
    assert soft.accuracy() == soft.subset_accuracy() == pytest.approx(hard.accuracy())
    assert soft.cost(costs) == pytest.approx(hard.cost(costs))
    pd.testing.assert_series_equal(soft.canonical_coordinates(), hard.canonical_coordinates())


def test_subset_accuracy_is_the_chance_that_every_label_agrees():
    y, p = [[0.5, 1, 0], [0.2, 0, 0], [0, 0, 1]], [[0.3, 0.9, 0], [1, 1, 0], [0, 0, 1]]
    mask = [[1, 1, 1], [1, 0, 1], [0, 0, 1]]
    im = IM(y, p, tnorm="product", mask=mask, labels=[0, 1], sample_weight=[1, 3, 5])
    assert im.subset_accuracy() == pytest.approx((0.5 * 0.9 + 3 * 0.2) / 4)
    assert im.accuracy() == pytest.approx((0.5 + 0.9 + 3 * 0.2) / 5)


@pytest.mark.parametrize(
    ("im", "message"),
    [
        (IM(Y, P, "multiclass", tnorm="godel"), "tnorm='product'"),
        (IM(Y, P / 2, "multiclass", tnorm="product"), "y_pred add up to 0.5"),
        (IM(Y, P, "multiclass", tnorm="product", labels=[0, 1]), "leaves out 2"),
    ],
)
def test_no_expected_value_without_probabilities(im, message):
    for method in (im.accuracy, im.subset_accuracy, lambda: im.cost(np.eye(3))):
        with pytest.raises(ValueError, match=message):
            method()


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (Y * 10, P, {}, r"y_true must hold soft labels in \[0, 1\], but it holds 10"),
        (Y, sparse.csr_array(-P), {}, "y_pred must hold soft labels.*-0.9"),
        ([0.5, 1.5], [0.5, 0.5], {}, "y_true must hold soft labels"),
        ([0, 1], [0, 2], {}, "y_pred must hold soft labels"),
        ([0, 1], [0.5, np.inf], {}, "y_pred must hold soft labels"),
        ([0, 1], [0.5, np.nan], {}, "missing"),
        ([0, 1], [0.0, 1.0], {"pos_label": 0}, "classes or probabilities"),
        ([0, 0], [0.0, 1.0], {"pos_label": 0}, "classes or probabilities"),
        ([0.5, 1], [1, 3], {}, "y_pred must hold soft labels"),
        ([0, 1], ["a", "b"], {}, "never match"),
        ([0.1, 1], [0.5, 1], {"pos_label": 0}, "ambiguous"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {}, "3 classes"),
        (Y[:, 0], P, {}, "one column of soft labels"),
        (Y, P[:, :2], {}, "columns"),
        (Y, P, {"task": "binary"}, "3 classes"),
        (Y, P, {"threshold": 0.5}, "only one"),
        (Y, P, {"mask": [0, 0, 0, 0]}, "nothing to score"),
        ([0, 1], [0.5, 0.5], {"mask": [0, 0]}, "nothing to score"),
        (Y, P, {"tnorm": "goedel"}, "Did you mean 'godel'"),
        (Y, P, {"tnorm": max}, "no t-norm"),
        (Y, P, {"tnorm": lambda a, b: a * b / (a + b - a * b)}, "any two soft labels"),
    ],
)
def test_refusals(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        IM(y, p, **{"tnorm": "product", **options})


def test_a_matrix_with_a_scalar_tnorm_pickles():
    im = pickle.loads(pickle.dumps(IM([0, 1], [0.25, 0.75], tnorm=min)))
    assert im.compute("recall", "samples") == 0.75
