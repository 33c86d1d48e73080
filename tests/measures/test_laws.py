"""Every measure and operator, against a slow reference, scikit-learn, and the laws."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import metrics

import sklearn_aggmetrics as agg

from .. import reference
from ..strategies import multilabel, rules, single_label

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

IN_SKLEARN = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_score,
    "f2": lambda *args, **options: metrics.fbeta_score(*args, beta=2, **options),
    "f0.5": lambda *args, **options: metrics.fbeta_score(*args, beta=0.5, **options),
}


def table(y, p, undefined="warn", **data):
    return agg.IndicatorMatrix(y, p, **data).report(undefined=undefined).to_numpy()


def reference_table(Y, P, **options):
    return [
        [reference.score(Y, P, name, operator, **options) for operator in reference.OPERATORS]
        for name in agg.list_measures()
    ]


def assert_same(actual, expected):
    assert_allclose(actual, expected, rtol=1e-10, atol=1e-12)


def test_the_reference_covers_every_builtin_measure():
    assert agg.list_measures() == list(reference.MEASURES)


@given(single_label(), rules, st.none() | st.lists(st.integers(-3, 12), min_size=1, unique=True))
def test_single_label_equals_reference(data, undefined, labels):
    y, p, w = data
    columns = sorted({*y, *p}) if labels is None else labels
    Y, P = reference.one_hot(y, columns), reference.one_hot(p, columns)
    assume(np.average(np.add(Y, P), axis=0, weights=w).any())  # labels that never occur are refused
    expected = reference_table(Y, P, weights=w, undefined=undefined)
    assert_same(table(y, p, undefined, sample_weight=w, labels=labels), expected)
    options = {"sample_weight": w, "labels": labels, "undefined": undefined}
    direct = [agg.score(y, p, "mcc", operator, **options) for operator in reference.OPERATORS]
    assert_same(direct, expected[agg.list_measures().index("mcc")])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.coo_matrix])
@given(multilabel(), rules)
def test_multilabel_equals_reference(container, data, undefined):
    Y, P, w, mask = data
    expected = reference_table(Y, P, weights=w, mask=mask, undefined=undefined)
    assert_same(table(container(Y), container(P), undefined, sample_weight=w, mask=mask), expected)


@given(single_label(max_classes=2), rules)
def test_binary_is_the_positive_column(data, undefined):
    y, p, w = data
    Y, P = reference.one_hot(y, y[:1]), reference.one_hot(p, y[:1])
    im = agg.IndicatorMatrix(y, p, sample_weight=w, pos_label=y[0])
    for name in agg.list_measures():
        expected = reference.score(Y, P, name, "macro", weights=w, undefined=undefined)
        assert_same(im.compute(name, undefined=undefined), expected)
        assert_same(im.compute(name, None, undefined=undefined)[y[0]], expected)


@given(multilabel(), rules)
def test_scalar_formulas_equal_the_builtins(data, undefined):
    Y, P, w, mask = data
    im = agg.IndicatorMatrix(Y, P, sample_weight=w, mask=mask)
    for name in ("mcc", "fdr"):
        formula, fallback = reference.MEASURES[name]
        if f"own_{name}" not in agg.list_measures():
            agg.register_measure(f"own_{name}", formula, fallback=fallback)
        values = im.report([name, f"own_{name}"], undefined=undefined).to_numpy()
        assert_same(values[1], values[0])


@pytest.mark.parametrize("name", IN_SKLEARN)
@given(st.one_of(single_label(), multilabel()), st.sampled_from(reference.OPERATORS))
def test_defaults_give_scikit_learns_number(name, data, operator):
    y, p, w = data[:3]
    if operator == "samples" and np.ndim(y) == 1:
        operator = None
    expected = IN_SKLEARN[name](y, p, average=operator, sample_weight=w)
    assert_same(agg.score(y, p, name, operator, sample_weight=w), expected)


@given(single_label(), st.randoms())
def test_sample_order_and_label_names_do_not_matter(data, random):
    y, p, w = data
    order = random.sample(range(len(y)), len(y))
    names = dict(zip(range(-3, 13), random.sample("abcdefghijklmnop", 16), strict=True))
    renamed = [[names[side[i]] for i in order] for side in (y, p)]
    shuffled = None if w is None else [w[i] for i in order]
    assert_same(table(*renamed, sample_weight=shuffled), table(y, p, sample_weight=w))


@given(st.one_of(single_label(), multilabel()), st.randoms(), rules)
def test_whole_weights_equal_repeated_samples(data, random, undefined):
    y, p = data[:2]
    w = [random.randint(1, 3) for _ in y]
    repeated = np.repeat(y, w, axis=0), np.repeat(p, w, axis=0)
    assert_same(table(y, p, undefined, sample_weight=w), table(*repeated, undefined))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("low", "n_classes"), [(0, 2), (-1, 2), (0, 100), (0, 129), (-7, 5000), (10**12, 5000)]
)
def test_many_chunks_of_single_label_samples(low, n_classes, weighted):
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(0, n_classes, 150_000))  # later chunks bring new classes
    p = np.where(rng.random(len(y)) < 0.6, y, rng.integers(0, y + 1))
    w = rng.random(len(y)) if weighted else None
    expected = metrics.multilabel_confusion_matrix(y, p, sample_weight=w).reshape(-1, 4)
    frame = agg.IndicatorMatrix(y + low, p + low, sample_weight=w).counts.to_frame()
    assert_allclose(frame[["tn", "fp", "fn", "tp"]], expected, atol=1e-6)
    assert_same(
        agg.score(y + low, p + low, "f1", None, sample_weight=w),
        metrics.f1_score(y, p, average=None, sample_weight=w),
    )


@pytest.mark.parametrize("shape", [(70_000, 3), (2_000, 100), (600, 300), (3, 70_000)])
@pytest.mark.parametrize("density", [0.3, 1.0])
def test_many_blocks_of_multilabel_samples(shape, density):
    rng = np.random.default_rng(0)
    Y, P = rng.random((2, *shape)) < density
    expected = [(Y & P).sum(0), (~Y & P).sum(0), (Y & ~P).sum(0), (~Y & ~P).sum(0)]
    for container in (np.array, np.asfortranarray, sparse.csc_array):
        im = agg.IndicatorMatrix(container(Y), container(P))
        assert_same(im.counts.to_frame().T, expected)
        assert_same(im.compute("label_accuracy", "samples"), (Y == P).mean())
        assert np.array_equal(im.Y, Y)
        assert np.array_equal(im.P, P)
