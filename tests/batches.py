"""Small evaluations of every kind, to be split into batches or partitions."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import sklearn_aggmetrics as agg

SAMPLE_ARGUMENTS = ("y_true", "y_pred", "sample_weight", "mask")
MEASURES = ["precision", "specificity", "f1", "mcc", "gmean"]

PROBABILITIES = [0.0, 0.25, 0.5, 0.75, 1.0]
_PAIRS = [(0, 1), (1, 0), (-1, 1), (2, 1), (1, 2), (0, 2), (False, True), ("ham", "spam")]


def _array(draw, values, *shape):
    size = int(np.prod(shape))
    at = draw(st.lists(st.integers(0, len(values) - 1), min_size=size, max_size=size))
    return np.array(values)[at].reshape(shape)


def _columns(draw, n, values):
    return {"y_true": _array(draw, values, n), "y_pred": _array(draw, values, n)}


def classes(draw, n):
    names = draw(st.sampled_from([[0, 1], [0, 1, 2, 3], [-7, 2, 10**12], ["ash", "elm", "oak"]]))
    subset = st.lists(st.sampled_from(names), min_size=1, unique=True)
    return {**_columns(draw, n, names), "labels": draw(st.none() | subset)}


def multilabel(draw, n):
    data = {"y_true": _array(draw, [0, 1], n, 3), "y_pred": _array(draw, PROBABILITIES, n, 3)}
    if draw(st.booleans()):
        data["mask"] = _array(draw, [True, False], n, 3)
    return {**data, "labels": draw(st.sampled_from([None, [2, 0], ["a", "b", "c"]]))}


def ordinal(draw, n):
    scale = draw(st.sampled_from([[1, 2, 4, 5, 9], [2, 1, 3, 4], ["low", "mid", "high"]]))
    data = {**_columns(draw, n, scale), "task": "ordinal"}
    if scale[0] != 1:
        data["y_true"] = pd.Series(pd.Categorical(data["y_true"], scale, ordered=True))
    return {**data, "labels": draw(st.sampled_from([None, scale]))}


def score_column(draw, n):
    pair = draw(st.sampled_from(_PAIRS))
    return {
        "y_true": _array(draw, pair, n),
        "y_pred": _array(draw, PROBABILITIES, n),
        "pos_label": pair[1],
        "labels": draw(st.sampled_from([None, None, list(pair), [pair[1]], [pair[0]]])),
        "task": draw(st.sampled_from([None, "binary"])),
        "threshold": draw(st.sampled_from([None, None, 0.7])),
    }


def score_matrix(draw, n):
    names = draw(st.sampled_from([[1, 2], [0, 1, 5], ["ash", "elm", "oak"]]))
    scores = _array(draw, PROBABILITIES, n, len(names))
    if isinstance(names[0], str) and draw(st.booleans()):
        scores = pd.DataFrame(scores, columns=names[::-1])
    return {
        "y_true": _array(draw, names, n),
        "y_pred": scores,
        "labels": draw(st.sampled_from([None, names[::-1]])),
        "tnorm": draw(st.sampled_from([None, None, "product"])),
    }


def soft(draw, n):
    data = {"tnorm": draw(st.sampled_from(["product", "godel", "lukasiewicz"]))}
    shape, truth = draw(st.sampled_from([(n,), (n,), (n, 3)])), PROBABILITIES
    if len(shape) == 1 and draw(st.booleans()):
        truth = draw(st.sampled_from(_PAIRS))
        data["pos_label"] = truth[1]
    return {
        **data,
        "y_true": _array(draw, truth, *shape),
        "y_pred": _array(draw, PROBABILITIES, *shape),
    }


KINDS = [classes, multilabel, ordinal, score_column, score_matrix, soft]


@st.composite
def evaluations(draw, kind):
    """Return the keywords of one evaluation, with weights that add up exactly."""
    n = draw(st.integers(2, 10))
    data = kind(draw, n)
    if draw(st.booleans()):
        data["sample_weight"] = _array(draw, [1, 0.5, 3.25, 0], n)
    if "mask" not in data and draw(st.booleans()):
        data["mask"] = _array(draw, [True, True, False], n)
    return {name: value for name, value in data.items() if value is not None}


def runs(n_samples):
    """Split the samples into slices, of which some may be empty."""
    ends = st.lists(st.integers(0, n_samples), min_size=1, max_size=4)
    return ends.map(lambda at: [slice(a, b) for a, b in pairwise([0, *sorted(at), n_samples])])


def take(data, samples):
    return {
        name: value[samples] if name in SAMPLE_ARGUMENTS else value for name, value in data.items()
    }


def one_pass(data):
    """Return the IndicatorMatrix of all the samples, or None if it refuses them."""
    try:
        return agg.IndicatorMatrix(**data)
    except ValueError:
        return None


def assert_same_values(counts, whole, *, samples=True):
    assert (counts.task, counts.labels.tolist()) == (whole.task, whole.labels.tolist())
    assert counts.to_frame().to_numpy().tolist() == whole.counts.to_frame().to_numpy().tolist()
    operators = ["micro", "macro", "weighted", "samples"][: 4 if samples else 3]
    tables = [side.report(MEASURES, operators, undefined="exclude") for side in (counts, whole)]
    np.testing.assert_allclose(*tables, atol=1e-12)
    try:
        expected = whole.compute("npv", undefined=-1)
    except ValueError:
        with pytest.raises(ValueError, match=r"binary|positive"):
            counts.compute("npv")
    else:
        assert counts.compute("npv", undefined=-1) == expected
