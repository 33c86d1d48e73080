"""Ordinal and sparse soft data need no dense matrix, and give what that matrix gives."""

import numpy as np
import pytest
from scipy import sparse

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._counting import count
from sklearn_aggmetrics._counting._by_group import GroupCounts
from sklearn_aggmetrics._counting._coordinates import coordinates

from ..reading import read_data


def grouped(data, members):
    return GroupCounts(data, count(data), sparse.csr_array(members))


def assert_same_groups(compact, dense, rng):
    """Compare two readings of the same samples, under random groups and resamples."""
    members = rng.random((7, compact.samples.count)) * (
        rng.random((7, compact.samples.count)) < 0.2
    )
    copies = rng.integers(3, size=(5, 7)) * 1.0
    ours, theirs = grouped(compact, members), grouped(dense, members)
    np.testing.assert_allclose(ours.table(copies).cells, theirs.table(copies).cells, atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 8, 9, 127, 128, 129, 300])
def test_ordinal_cells_are_those_of_the_indicators(n_classes, weighted):
    rng = np.random.default_rng(n_classes)
    y, p = rng.integers(n_classes, size=(2, 60))
    # The light weights would be lost in a difference of running totals.
    weights = 10.0 ** rng.integers(-30, 30, size=60) if weighted else None
    labels = np.arange(n_classes)
    ordinal = read_data(y, p, task="ordinal", labels=labels, sample_weight=weights).snapshot()
    above = [side[:, None] > labels for side in (y, p)]  # the last column is empty
    expected = count(read_data(*above, sample_weight=weights)).cells[:, :-1]
    np.testing.assert_allclose(count(ordinal).cells, expected, rtol=1e-12, atol=0)
    if n_classes > 2:
        dense = read_data(*(side[:, :-1] for side in above), sample_weight=weights)
        assert_same_groups(ordinal, dense, rng)


@pytest.mark.parametrize("absent", [[], [0], [0, 1, 4], [6]])
def test_the_compact_ordinal_jacobian_keeps_lengths_and_angles(absent):
    rng = np.random.default_rng(0)
    y = rng.choice(np.setdiff1d(range(7), absent), 80)
    data = read_data(y, rng.integers(7, size=80), task="ordinal", labels=range(7))
    rates, slopes = coordinates(count(data)), rng.normal(size=(2, 4, 6))
    full, compact = rates.jacobian(*slopes), rates.compact_jacobian(*slopes)
    assert compact.shape == (4, 12)
    np.testing.assert_allclose(compact @ compact.T, full @ full.T, rtol=1e-12)


@pytest.mark.parametrize("mask", [None, np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tnorm", ["product", "godel", "lukasiewicz", min])
def test_sparse_soft_labels_equal_dense_ones(tnorm, weighted, mask):
    rng = np.random.default_rng(0)
    y, p = rng.random((2, 40, 5)) * (rng.random((2, 40, 5)) < [0, 0.1, 0.3, 0.9, 1])
    y[:, 4] = 1  # this label has no true negative
    options = {"tnorm": tnorm, "labels": [4, 0, 1, 3]}
    options["sample_weight"] = rng.random(40) if weighted else None
    options["mask"] = mask and mask(rng.random((40, 5)) < 0.4)
    stored = sparse.csr_array(y), sparse.csr_array(p)
    ours, theirs = read_data(*stored, **options), read_data(y, p, **options)
    np.testing.assert_allclose(count(ours).cells, count(theirs).cells, rtol=1e-12, atol=0)
    for measure in ("f1", "specificity"):
        values = [
            agg.score(*s, measure, "samples", undefined=0, **options) for s in (stored, (y, p))
        ]
        assert values[0] == pytest.approx(values[1], rel=1e-12)
    if tnorm == "product":
        values = [agg.IndicatorMatrix(*s, **options).subset_accuracy() for s in (stored, (y, p))]
        assert values[0] == pytest.approx(values[1], rel=1e-12)
    by = {"by": np.arange(40) % 3, "per_label": True, "baseline": True, "undefined": "fallback"}
    reports = [
        agg.evaluate(*s, ["f1", "npv"], **by, **options).to_frame() for s in (stored, (y, p))
    ]
    np.testing.assert_allclose(*(r[["value", "baseline"]] for r in reports), atol=1e-12)
    if mask is None:  # under a mask, only the dense reading takes negatives to be in every group
        assert_same_groups(ours, theirs, rng)
    else:
        cells = (
            grouped(ours, np.eye(ours.samples.count)).table(np.ones((1, ours.samples.count))).cells
        )
        plain = count(read_data(y, p, **{**options, "sample_weight": None})).cells
        np.testing.assert_allclose(cells[:, 0], plain, atol=1e-12)
