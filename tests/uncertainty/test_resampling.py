"""Resampled scores equal those of resampled data, and the draws are those of a bootstrap."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._counting import add_parts, count
from sklearn_aggmetrics._uncertainty import _bootstrap
from sklearn_aggmetrics._uncertainty._resample import find_population

from .. import reference

N_SAMPLES = 24
MEASURES = ["f1", "specificity", "npv", "mcc"]


def resampled(im, items, groups=None, *, n_resamples=12, undefined="warn"):
    pairs = [(agg.get_measure(name), operator) for name, operator in items]
    model = _bootstrap.Model(im, find_population([im._data], groups), pairs, undefined)
    results = _bootstrap.bootstrap([model], pairs, n_resamples, np.random.default_rng(7))
    return np.array([result.values for [result] in results])


def drawn_samples(im, groups, n_resamples=12):
    """Yield the samples of the groups that the package draws from the same seed."""
    population = find_population([im._data], groups)
    counts, numbers = population.counts_of(im._data, im._table()), np.arange(len(population.sizes))
    own = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    # Members are numbered by what they hold, so their counts tell which groups they are.
    tables = [count(im._data.take(at)) for at in own]
    for at, table in zip(own, tables, strict=True):
        add_parts(im._data.take(at), table, ("samples",))
    members = [
        fingerprint(counts.table(1.0 * (numbers == at)[None], ("samples",))) for at in numbers
    ]
    members = [members[at] for at in np.append(numbers, np.repeat(numbers, population.sizes - 1))]
    distances = cdist(members, [fingerprint(table) for table in tables])
    rows, order = linear_sum_assignment(distances)
    assert len(members) == len(own)
    assert_allclose(distances[rows, order], 0, atol=1e-9)
    rng = np.random.default_rng(7)
    for _ in range(n_resamples):
        yield np.concatenate([own[order[at]] for at in rng.integers(len(own), size=len(own))])


def fingerprint(table):
    cells, weights = table.samples
    return np.append(table.cells, np.einsum("in,jn,n->ij", cells, cells, weights.ravel()))


def make(kind, weighted, n_samples=N_SAMPLES):
    """Return an IndicatorMatrix, and its data as the reference takes it."""
    rng = np.random.default_rng(3)
    weights = rng.choice([0.1, 0.7, 3.0], n_samples) if weighted else np.ones(n_samples)
    options = {"sample_weight": weights if weighted else None}
    y, p = rng.choice(4, (2, n_samples), p=[0.6, 0.2, 0.1, 0.1])
    Y, P = rng.random((2, n_samples, 4)) < [0.05, 0.3, 0.6, 0.95]
    mask = np.ones((n_samples, 4), dtype=bool)
    if "masked" in kind:
        mask = options["mask"] = rng.random((n_samples, 4)) < [0.9, 0.9, 0.5, 0.6]
        mask[~mask.any(axis=1), 0] = True
    columns = [3, 2] if "some labels" in kind else [0, 1, 2, 3]
    if "some labels" in kind:
        options["labels"] = columns
    if "multiclass" in kind:
        Y, P = np.eye(4)[y], np.eye(4)[p]
    elif "ordinal" in kind:
        Y, P, columns = y[:, None] > np.arange(4), p[:, None] > np.arange(4), [0, 1, 2]
        options["task"] = "ordinal"
    elif "sparse" in kind:
        y, p = sparse.csr_array(Y), sparse.csr_array(P)
    elif "soft" in kind:
        y, p, options["tnorm"] = Y * 1.0, P * 1.0, "product"
    else:
        y, p = Y, P
    im = agg.IndicatorMatrix(y, p, **options)
    return im, Y[:, columns].astype(int), P[:, columns].astype(int), weights, mask[:, columns]


KINDS = [
    "multiclass",
    "multiclass, some labels",
    "ordinal",
    *(f"{form}{more}" for form in ("dense", "sparse", "soft") for more in ("", ", masked")),
    "dense, masked, some labels",
    "soft, masked, some labels",
    "sparse, masked, some labels",
]


@pytest.mark.parametrize("undefined", ["warn", "exclude", "propagate"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_resampled_scores_are_the_scores_of_resampled_samples(kind, weighted, undefined):
    im, Y, P, weights, mask = make(kind, weighted)
    groups = np.arange(N_SAMPLES) % 9
    items = [(name, operator) for name in MEASURES for operator in reference.OPERATORS]
    expected = []
    for rows in drawn_samples(im, groups):
        data = Y[rows].tolist(), P[rows].tolist()
        options = {"weights": weights[rows].tolist(), "mask": mask[rows].tolist()}
        expected.append(
            [reference.score(*data, *item, undefined=undefined, **options) for item in items]
        )
    assert_allclose(resampled(im, items, groups, undefined=undefined).T, expected, atol=1e-9)


@pytest.mark.parametrize("tnorm", ["product", "godel", "lukasiewicz"])
def test_soft_labels_are_resampled_by_sample(tnorm):
    Y, P = np.random.default_rng(0).random((2, N_SAMPLES, 3)) ** [1, 3, 9]
    groups = np.arange(N_SAMPLES) % 9
    items = [("mcc", operator) for operator in reference.OPERATORS]
    im = agg.IndicatorMatrix(Y, P, tnorm=tnorm)
    expected = [
        [agg.score(Y[rows], P[rows], *item, tnorm=tnorm, undefined=0) for item in items]
        for rows in drawn_samples(im, groups)
    ]
    assert_allclose(resampled(im, items, groups).T, expected, atol=1e-9)


def test_a_sample_with_empty_cells_counts_only_if_it_is_observed():
    Y, P = np.random.default_rng(0).random((2, N_SAMPLES, 2))
    Y[:5] = P[:5] = 0.5  # all four cells are 0
    mask, groups = np.ones((N_SAMPLES, 2), dtype=bool), np.arange(N_SAMPLES) % 9
    mask[-5:, 0] = False
    options = {"tnorm": "lukasiewicz", "labels": [0]}
    im = agg.IndicatorMatrix(Y, P, mask=mask, **options)
    expected = [
        agg.score(Y[at], P[at], "label_accuracy", "samples", mask=mask[at], undefined=0, **options)
        for at in drawn_samples(im, groups)
    ]
    assert_allclose(resampled(im, [("label_accuracy", "samples")], groups)[0], expected)


@pytest.mark.parametrize("n_samples", [100, 3000])  # drawn one by one, and by distinct sample
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["multiclass", "ordinal", "dense", "sparse, masked"])
def test_drawing_distinct_samples_is_drawing_samples(kind, weighted, n_samples):
    im, Y, P, weights, mask = make(kind, weighted, n_samples)
    items = [("error_rate", "micro"), ("error_rate", "samples")]
    values = resampled(im, items, n_resamples=3000)
    wrong, seen = ((Y != P) & mask).sum(axis=1), mask.sum(axis=1)
    for ours, top, bottom in zip(values, [wrong, wrong / seen], [seen, 1], strict=True):
        top, bottom = top * weights, bottom * weights
        ratio = top.sum() / bottom.sum()
        error = np.sqrt(np.sum((top - ratio * bottom) ** 2)) / bottom.sum()  # of a ratio of sums
        assert ours.mean() == pytest.approx(ratio, abs=0.1 * error)
        assert ours.std() == pytest.approx(error, rel=0.06)


@pytest.mark.parametrize("n_samples", [N_SAMPLES, 2000])
def test_the_size_of_a_batch_changes_nothing(monkeypatch, n_samples):
    im = make("multiclass", True, n_samples)[0]
    items = [("f1", "macro"), ("f1", "samples")]
    whole = resampled(im, items)
    monkeypatch.setattr(_bootstrap, "BATCH_ENTRIES", 1)
    assert_allclose(resampled(im, items), whole)


@pytest.mark.parametrize("n_labels", [3, 70])
def test_samples_are_merged_only_if_every_model_treats_them_alike(n_labels):
    rng = np.random.default_rng(0)
    Y, A, B, hidden = rng.random((4, 3000, n_labels)) < 0.1 / n_labels
    models = [
        agg.IndicatorMatrix(Y, A, mask=~hidden),
        agg.IndicatorMatrix(sparse.csr_array(Y), sparse.csr_array(B), mask=~hidden),
    ]
    population = find_population([im._data for im in models], None)
    _, sizes = np.unique(
        np.hstack([Y | hidden, A | hidden, B | hidden, hidden]), axis=0, return_counts=True
    )
    assert sorted(population.sizes) == sorted(sizes)
    for im in models:
        assert_allclose(
            population.counts_of(im._data, im._table())
            .table(population.sizes[None] * 1.0)
            .cells[:, 0],
            im._table().cells,
        )
