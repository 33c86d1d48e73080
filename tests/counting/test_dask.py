"""Dask input gives the number of the same data in memory, however it is partitioned."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import Counts

from .. import batches

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

approx = pytest.approx
count = Counts.from_predictions

rng = np.random.default_rng(0)
Y = rng.integers(0, 5, 200)
P = np.where(rng.random(200) < 0.7, Y, rng.integers(0, 5, 200))
FRAME = pd.DataFrame({"y": Y, "p": P, "w": rng.integers(1, 9, 200), "key": rng.permutation(200)})


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def partitioned(values, runs):
    if isinstance(values, np.ndarray):
        return da.from_array(values, (tuple(r.stop - r.start for r in runs), 2)[: values.ndim])
    return dd.from_map(lambda run: values.iloc[run], runs, meta=values.iloc[:0])


@pytest.mark.parametrize("kind", batches.KINDS)
@settings(max_examples=20)
@given(source=st.data())
def test_any_partitioning_gives_one_pass(kind, source):
    data = source.draw(batches.evaluations(kind))
    whole = batches.one_pass(data)
    assume(whole is not None)
    for name in batches.SAMPLE_ARGUMENTS:
        if name in data and (name == "y_true" or source.draw(st.booleans())):
            data[name] = partitioned(data[name], source.draw(batches.runs(len(data[name]))))
    batches.assert_same_values(count(**data), whole, samples="tnorm" not in data)


@pytest.mark.parametrize(
    ("y", "p", "data"),
    [
        ([1, 1, -1, 1], [0.2, 0.9, 0.1, 0.3], {}),
        ([1, 2, 1, 2], [1.0, 1.0, 0.2, 0.9], {"pos_label": 2}),
        (["b", "b", "a", "a"], [0.2, 0.9, 0.1, 0.6], {"pos_label": "b"}),
        ([1, 1, 2, 2], [0.2, 0.9, 0.1, 0.6], {"labels": [1], "pos_label": 1}),
        (["b", "b", "a", "a"], [0.2, 0.9, 0.1, 0.6], {"pos_label": "b", "labels": ["b"]}),
        ([1, 1, -1, -1], [-3, 2, -1, 4], {"threshold": 0}),
        ([0, 1, 2, 3], [0.0, 1.0, 3.0, 2.0], {}),
        ([0, 0, 1, 2], np.eye(3)[[0, 1, 2, 2]], {}),
        (np.eye(3)[[0, 1, 2, 2]], [0, 0, 1, 2], {"task": "multiclass"}),
        ([[1, 0], [0, 1], [1, 1], [0, 0]], [[0.75, 0.25]] * 4, {}),
        ([[0, 0], [0, 0], [1, 0], [0, 1]], [[0.0, 0.0]] * 2 + [[0.75, 0.25]] * 2, {}),
        ([3, 3, 1, 7], [3, 3, 7, 7], {"task": "ordinal"}),
        ([9, 9, 0, 1], [np.nan, 7, 0.2, 0.4], {"mask": [False, False, True, True]}),
        ([1, 1, -1, -1], [0.2, 0.9, 0.1, 0.6], {"tnorm": "product"}),
        ([1, 1, 1, 1], [0.0, 0.0, 0.25, 1.0], {"tnorm": "product", "pos_label": 0}),
        ([0, 0, 0, 0], [1.0, 0.0, 0.25, 1.0], {"tnorm": "product", "pos_label": 0, "labels": [0]}),
        ([1, 1, 1, 1], [0.0] * 4, {"tnorm": "product", "pos_label": 2}),
        ([*"acac"], [*"caba"], {"tnorm": "product", "task": "multiclass"}),
        ([0, 1, 2, 2], [0, 1, 3, 2], {"tnorm": "godel"}),
        ([0.5, 0.25, 1, 1], [0.5, 0.75, 0.25, 1], {"tnorm": "product"}),
    ],
)
def test_what_a_partition_cannot_tell_is_taken_from_all_samples(y, p, data):
    lazy = [da.from_array(np.array(side), 2) for side in (y, p)]
    expected = agg.score(y, p, "f1", None, undefined=0, **data)
    pd.testing.assert_series_equal(agg.score(*lazy, "f1", None, undefined=0, **data), expected)


def frame(npartitions=4):
    return dd.from_pandas(FRAME, npartitions=npartitions)


PAIRS = {
    "arrays in other chunks": lambda: (da.from_array(Y, 7), da.from_array(P, 64)),
    "columns of one frame": lambda: (frame().y, frame().p),
    "frames in other partitions": lambda: (frame(3).y, frame(7).p),
    "frames with other indexes": lambda: (
        frame().y,
        dd.from_pandas(FRAME.set_index("key"), npartitions=4, sort=False).p,
    ),
    "frames of one column": lambda: (frame()[["y"]], frame()[["p"]]),
    "a series and an array": lambda: (frame().y, da.from_array(P, 33)),
    "unknown chunks": lambda: (frame(3).y.to_dask_array(), frame(5).p.to_dask_array()),
    "persisted": lambda: (frame().y.persist(), da.from_array(P, 33).persist()),
    "a list and a series": lambda: (Y.tolist(), frame().p),
    "a series and pandas": lambda: (frame().y, FRAME.p),
    "strings": lambda: (frame().y.astype(str), P.astype(str)),
    "unknown categories": lambda: (frame(40).y.astype("category"), frame(40).p),
    "nullable": lambda: (frame().y.astype("Int64"), frame().p.astype("Float64")),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=list(PAIRS))
def test_samples_are_paired_by_position(make):
    value = agg.score(*make(), "f1", "macro", sample_weight=frame().w)
    assert value == approx(f1_score(Y, P, average="macro", sample_weight=FRAME.w))


REORDERINGS = {
    "shuffle": lambda f: f.shuffle("key"),
    "sort": lambda f: f.sort_values("w"),
    "index": lambda f: f.assign(index=f.w).set_index("index"),
    "merge": lambda f: f[["y", "key"]].merge(frame(3)[["p", "w", "key"]], on="key"),
}


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=list(REORDERINGS))
def test_columns_of_a_reordered_and_filtered_frame_stay_together(reorder):
    lazy = reorder(frame())
    lazy, kept = lazy[lazy.key > 20], FRAME[FRAME.key > 20]
    value = agg.score(lazy.y, lazy.p * 1, "f1", "macro", sample_weight=lazy.w)
    assert value == approx(f1_score(kept.y, kept.p, average="macro", sample_weight=kept.w))


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=list(REORDERINGS))
def test_arrays_of_a_reordered_frame_must_share_its_shuffle(reorder):
    lazy = reorder(frame())
    for predicted in (lazy.p.to_dask_array(), P):
        with pytest.raises(ValueError, match="persist"):
            count(lazy.y, predicted)
    both, held = lazy[["y", "p"]].to_dask_array(), lazy.persist()
    assert count(both[:, 0], both[:, 1]) == count(Y, P)
    assert count(held.y, held.p.to_dask_array()) == count(held.y, held.p.compute()) == count(Y, P)


def test_a_partitioned_parquet_file(tmp_path):
    for at in range(4):
        FRAME[50 * at : 50 * at + 50].to_parquet(tmp_path / f"part.{at}.parquet")
    lazy = dd.read_parquet(tmp_path)
    assert count(lazy.y, lazy.p) == count(lazy.y, P) == count(Y, P)
    assert count(dd.read_parquet(tmp_path).y, dd.read_parquet(tmp_path, columns="p")) == count(Y, P)


def test_multilabel_frames_and_sparse_chunks():
    true, predicted = (pd.DataFrame(np.eye(5)[side], columns=list("edcba")) for side in (Y, P))
    lazy = dd.from_pandas(true, npartitions=3), dd.from_pandas(predicted.iloc[:, ::-1], 5)
    assert count(*lazy) == count(true, predicted)
    chunks = da.from_array(true.to_numpy(), (30, 5)).map_blocks(sparse.csr_matrix)
    assert count(chunks, sparse.coo_array(predicted)) == count(true.values, predicted.values)


def test_labels_are_computed_once():
    calls = []

    def note(block):
        calls.append(len(block))
        return block

    y = da.from_array(Y, 50).map_blocks(note, meta=Y[:0])
    count(y, y.rechunk(30) % 2)
    assert calls == [50] * 4


def test_counts_of_dask_data_add_to_others():
    assert count(frame().y, frame().p) + count([7], [0]) == count([*Y, 7], [*P, 0])


def lazy(values):
    return da.from_array(np.array(values), 2)


@pytest.mark.parametrize(
    ("make", "data", "message"),
    [
        (lambda: (lazy([0, 1, 1]), lazy([0, 1])), {}, "3 samples but y_pred has 2"),
        (lambda: (frame().y, frame()[frame().key > 0].p), {}, "rows"),
        (lambda: (lazy([0, 1]), lazy([0, 1])), {"mask": [True]}, "mask has 1"),
        (lambda: (lazy([]), lazy([])), {}, "empty"),
        (lambda: [frame()[frame().key < 0].y] * 2, {}, "empty"),
        (lambda: (lazy([0, 1]), lazy([0, 1])), {"mask": [False, False]}, "masked"),
        (lambda: (lazy([0, 1, 1]), lazy([0, 0.5, np.nan])), {}, "missing value"),
        (lambda: (lazy([0, 1, 0, 1]), lazy([0.2, 0.4, 1, 3])), {}, "outside"),
        (lambda: (lazy([0, 1, 2, 2]), lazy([0.2, 0.4, 1, 1])), {}, "3 classes"),
        (lambda: (lazy([0, 1, 2, 2]), lazy([0, 1, 2, 2])), {"task": "binary"}, "3 classes"),
        (lambda: (lazy([0, 1]), lazy(["a", "b"])), {}, "never match"),
        (lambda: (lazy(np.zeros((2, 2, 2))), lazy([0, 1])), {}, "one or two dimensions"),
        (lambda: (dask.delayed(Y), lazy(P)), {}, "one or two dimensions"),
        (lambda: (lazy([0, 1]), lazy([0.5, 1])), {"tnorm": "product"}, "would gather"),
        (lambda: (da.from_delayed(dask.delayed(Y), (2,), int), [0, 1]), {}, "200 rows where 2"),
    ],
)
def test_bad_input_is_refused(make, data, message):
    with pytest.raises(ValueError, match=message):
        agg.score(*make(), "f1", "samples", **data)


@pytest.mark.parametrize(
    ("y", "data"),
    [
        ([0, 1, 0, 1, 1, 0], {"pos_label": 0}),
        ([0, 1, 0, 1, 1, 0], {"pos_label": 0, "labels": [1, 0]}),
        ([0, 1, 0, 1, 1, 0], {"pos_label": 0, "labels": [0]}),
        ([1, 1, 2, 1, 2, 2], {"pos_label": 2, "mask": [True] * 5 + [False]}),
    ],
)
@pytest.mark.parametrize("measure", ["f1", "specificity"])
def test_a_partition_of_whole_soft_labels_is_not_taken_for_classes(y, data, measure):
    p = [1.0, 1.0, 0.25, 0.5, 0.0, 1.0]
    for operator in ("binary", "macro"):
        expected = agg.score(y, p, measure, operator, tnorm="product", **data)
        found = agg.score(lazy(y), lazy(p), measure, operator, tnorm="product", **data)
        assert found == approx(expected)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="Use operator="):
        agg.score(lazy([0, 1]), lazy([0, 1]), "f1", average="macro")


@pytest.mark.parametrize(
    "kind",
    [
        "logits",
        "masks",
        "probabilities",
        "words",
        "padded scores",
        "counted",
        "top k",
        "reweighted",
    ],
)
def test_more_kinds_of_input_are_counted_as_in_memory(kind):
    rng = np.random.default_rng(0)
    y, logits = np.sort(rng.integers(3, size=(12, 4, 5)), axis=0), rng.random((12, 3, 4, 5))
    padded, rows = np.where(rng.random(y.shape) < 0.3, -100, y), logits[:, :, 0, 0]
    padded[:3] = -100
    each, padding = {"elementwise": True}, {"ignore_index": -100}
    true, predicted, options = {
        "logits": (padded, logits, {"class_axis": 1, **each, **padding}),
        "masks": (
            y,
            logits.argmax(axis=1),
            {"mask": padded >= 0, "sample_weight": rows[:, 0], **each},
        ),
        "probabilities": (padded.clip(max=1), logits[:, 0], {**each, **padding}),
        "words": (np.array(list("abc"))[y], logits, {"class_axis": 1, **each}),
        "padded scores": (np.array([-100] * 3 + [0, 1, 2] * 3), rows, padding),
        "counted": (np.arange(12) // 3, rows, {"sample_count": (np.arange(12) < 9) * 3}),
        "top k": (y[:, 0, 0], rows, {"top_k": 2, "prevalence": {0: 0.5, 1: 0.3, 2: 0.2}}),
        "reweighted": (
            y[:, 0, 0] > 0,
            rows[:, 0],
            {"prevalence": 0.1, "sample_weight": rows[:, 1]},
        ),
    }[kind]
    expected = agg.Counts.from_predictions(true, predicted, **options)
    lazy = {k: da.from_array(v, 4) if np.ndim(v) else v for k, v in options.items()}
    for other in (predicted, da.from_array(predicted, 2)):
        found = agg.Counts.from_predictions(da.from_array(true, 3), other, **lazy)
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
        assert found._table().dependence == expected._table().dependence
        assert found._table().weights == pytest.approx(expected._table().weights)
