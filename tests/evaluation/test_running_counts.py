"""``RunningCounts`` against the sum of ``Counts.from_predictions``."""

import pickle
import re
import warnings

import numpy as np
import pytest

from sklearn_aggmetrics import Counts, RunningCounts
from sklearn_aggmetrics._evaluation import _running_counts
from tests.warned import warns


def logits(rng, y, n_classes, axis=-1):
    """Return scores with many ties."""
    scores = rng.integers(3, size=(*y.shape, n_classes)) + (y[..., None] == np.arange(n_classes))
    return np.moveaxis(scores, -1, axis).astype(np.float32)


def padded(rng, y, padding):
    return np.where(rng.random(y.shape) < 0.2, padding, y)


# The keywords, the number of classes, the shape of one sample, and the predictions of a batch.
KINDS = {
    "labels": ({}, 4, (), lambda rng, y: rng.permuted(y)),
    "logits": ({"labels": range(4)}, 4, (), lambda rng, y: logits(rng, y, 4)),
    "named columns": ({"labels": [2, 0, 1]}, 3, (), lambda rng, y: logits(rng, y, 3)),
    "two logits": ({"labels": [0, 1]}, 2, (), lambda rng, y: logits(rng, y, 2)),
    "first of two": ({"labels": [0, 1], "pos_label": 0}, 2, (), lambda rng, y: logits(rng, y, 2)),
    "probabilities": ({}, 2, (), lambda rng, y: rng.random(y.shape).round(1)),
    "margins": ({"threshold": 0}, 2, (), lambda rng, y: rng.normal(size=y.shape).round()),
    "multilabel": ({"task": "multilabel"}, 2, (3,), lambda rng, y: rng.random(y.shape)),
    "ordinal": ({"task": "ordinal", "labels": range(4)}, 4, (), lambda rng, y: rng.permuted(y)),
    "top k": ({"labels": range(4), "top_k": 2}, 4, (), lambda rng, y: logits(rng, y, 4)),
    "masks": ({"elementwise": True}, 3, (2, 3), lambda rng, y: rng.permuted(y)),
    "images": ({"class_axis": 1, "labels": [1, 2]}, 3, (2, 3), lambda r, y: logits(r, y, 3, 1)),
    "two channels": ({"class_axis": 1}, 2, (2, 3), lambda rng, y: logits(rng, y, 2, 1)),
    "tokens": ({"class_axis": -1, "ignore_index": -100}, 5, None, lambda r, y: logits(r, y, 5)),
    "padded with 0": ({"class_axis": -1, "ignore_index": 0}, 4, (5,), lambda r, y: logits(r, y, 4)),
}


def epoch(kind, n_batches=12):
    data, n_classes, shape, predict = KINDS[kind]
    rng = np.random.default_rng(0)
    for _ in range(n_batches):
        size = rng.integers(8, 12), *((rng.integers(1, 4),) if shape is None else shape)
        y = rng.integers(n_classes, size=size)
        p = predict(rng, y)
        yield padded(rng, y, -100) if data.get("ignore_index") else y, p


def assert_alike(found, expected):
    """Also what only adding counts needs must be the same."""
    assert found == expected
    assert found._averages == expected._averages
    states = [counts.__getstate__() for counts in (found, expected)]
    for name in states[0].keys() - {"images", "rows"}:
        assert states[0][name] == states[1][name], name


@pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")
@pytest.mark.parametrize("as_tensors", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_counts_are_those_of_adding(kind, as_tensors, monkeypatch):
    monkeypatch.setattr(_running_counts, "_MOST_WAITING", 40)
    convert = pytest.importorskip("torch").from_numpy if as_tensors else np.asarray
    data, total = KINDS[kind][0], 0
    running = RunningCounts(**data)
    for at, (y, p) in enumerate(epoch(kind)):
        own = {"sample_count": np.arange(len(y))} if at == 7 else {}
        total += Counts.from_predictions(y, p, **data, **own)
        running.update(convert(y), convert(p), **own)
        y[:], p[:] = 0, 0  # a loader may use its arrays again
        if at == 9:
            assert_alike(running.counts, total)
            running = pickle.loads(pickle.dumps(running))
    assert_alike(running.counts, total)


def damaged(y, p):
    """Yield batches of which most are refused."""
    first = (0,) * p.ndim
    for value in (np.nan, np.inf, 7, -1):
        other = p.astype(np.result_type(p, value))
        other[first] = value
        yield y, other
    for value in (np.nan, 0.5, 7, -1, -100):
        other = y.astype(np.result_type(y, value))
        other[first[: y.ndim]] = value
        yield other, p
    yield from [(y[1:], p), (y, p[..., 1:]), (y, p[..., None]), (y[..., None], p), (y[:0], p[:0])]
    yield from [(y, np.concatenate([p, p], axis=-1)), (y.astype(str), p), (p, y), (y, y), (y, None)]


@pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_a_bad_batch_is_refused_at_once_and_changes_nothing(kind):
    data, good, n_refused = KINDS[kind][0], list(epoch(kind, 3)), 0
    before = sum(Counts.from_predictions(*batch, **data) for batch in good)
    for bad in damaged(*good[0]):
        running = RunningCounts(**data)
        for batch in good:
            running.update(*batch)
        try:
            expected = before + Counts.from_predictions(*bad, **data)
        except ValueError as error:
            expected, n_refused = before, n_refused + 1
            with pytest.raises(ValueError, match=re.escape(str(error))):
                running.update(*bad)
        else:
            running.update(*bad)
        assert_alike(running.counts, expected)
    assert n_refused >= 5


def test_usual_batches_are_read_together(monkeypatch):
    reads, count = [], _running_counts.count_addable
    monkeypatch.setattr(_running_counts, "count_addable", lambda *a: reads.append(1) or count(*a))
    for kind in ("labels", "logits", "two logits", "margins", "images"):
        running = RunningCounts(**KINDS[kind][0])
        for batch in epoch(kind):
            running.update(*batch)
        assert running.counts.to_frame().size
    assert len(reads) <= 5 * 3


def test_a_probable_mistake_warns_at_its_batch():
    running = RunningCounts(labels=range(3))
    running.update(np.arange(3), np.eye(3))
    before, padded_batch = running.counts, (np.array([0, 1, -100]), np.eye(3))
    with warnings.catch_warnings(action="error"), pytest.raises(Warning, match="-100"):
        running.update(*padded_batch)
    assert running.counts == before
    with warns("unignored_padding"):
        running.update(*padded_batch)


def test_reset_keeps_the_keywords_and_earlier_counts():
    running = RunningCounts(pos_label="a")
    running.update(["a", "b"], ["a", "a"])
    first = running.counts
    assert repr(running) == "<RunningCounts: binary, 2 labels ('a', 'b'); tp=1, fp=1, fn=1, tn=1>"
    running.reset()
    assert repr(running) == "<RunningCounts: nothing observed>"
    running.update(["a", "b"], ["a", "b"], sample_weight=[1, 2], mask=[True, True])
    assert (first.compute("precision"), running.counts.compute("precision")) == (0.5, 1)


@pytest.mark.parametrize(
    ("data", "error", "match"),
    [
        ({"sample_weight": [1, 2]}, ValueError, "Pass it to update"),
        ({"prevalence": 0.1}, ValueError, "with_prevalence"),
        ({"lables": [0, 1]}, TypeError, "labels"),
    ],
)
def test_bad_keywords(data, error, match):
    with pytest.raises(error, match=match):
        RunningCounts(**data)


def test_a_pickle_has_a_version_and_names_only_public_modules():
    running = RunningCounts(labels=range(3), ignore_index=-100)
    assert b"sklearn_aggmetrics._" not in pickle.dumps(running)
    assert pickle.loads(pickle.dumps(running)).counts == running.counts
    with pytest.raises(pickle.UnpicklingError, match="Upgrade"):
        running.__setstate__(running.__getstate__() | {"version": 2})
