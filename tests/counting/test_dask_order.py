"""Rows of Dask collections are paired only where they have one order."""

import numpy as np
import pytest

import sklearn_aggmetrics as agg

from . import dask_queries
from .dask_queries import KEEPING_ORDER, REORDERING, perfect, table

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

each_reordering = pytest.mark.parametrize("reorder", REORDERING.values(), ids=list(REORDERING))


@pytest.fixture(autouse=True)
def _threads():
    with dask.config.set(scheduler="threads", num_workers=4):
        yield


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    return dask_queries.write_parquet(tmp_path_factory.mktemp("parquet"))


@pytest.fixture
def frame(parquet):
    return dd.read_parquet(parquet)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_a_perfect_model_on_a_random_query_is_perfect_or_refused(parquet, seed):
    dask_queries.check_random_query(seed, parquet)


@each_reordering
def test_a_function_mapped_over_a_reordered_frame_stays_with_its_rows(frame, reorder):
    frame = reorder(frame)
    assert agg.score(frame.y, frame.map_partitions(perfect), "accuracy") == 1


@each_reordering
def test_an_array_of_a_reordered_frame_is_refused_until_that_is_persisted(frame, reorder):
    frame = reorder(frame)
    for predicted in (frame.p.to_dask_array(), table().p):
        with pytest.raises(ValueError, match=r"y_true and y_pred .* frame\.persist\(\)"):
            agg.score(frame.y, predicted, "accuracy")
    frame = frame.persist()
    assert agg.score(frame.y, frame.p.to_dask_array(), "accuracy") == 1


@pytest.mark.parametrize("step", KEEPING_ORDER.values(), ids=list(KEEPING_ORDER))
def test_a_frame_in_the_order_of_its_source_pairs_with_arrays(frame, step):
    frame = step(frame[["y", "p", "k", "tie"]])
    assert agg.score(frame.y, frame.p.values, "accuracy") == 1
    assert agg.score(frame.y.compute(), frame.p, "accuracy", sample_weight=frame.k) == 1


def looked_up(part, lookup):
    # Threads that look into one Series at once can fail in pandas 2.1, so each makes a dict.
    return part.map(lookup.to_dict())


SIDES = {
    "isin": lambda d: (d.y.isin([1]), d.map_partitions(perfect) == 1),
    "a lookup table": lambda d: (
        d.y,
        d.y.map_partitions(looked_up, d.groupby("y").p.max(), meta=("p", int)),
    ),
    "a mean": lambda d: (d.y, d.map_partitions(perfect) + (d.k.mean() < 0)),
    "a running total": lambda d: (d.y, d.p + 0 * d.k.cumsum()),
    "an optimized frame": lambda d: (d.optimize().y, d.optimize().map_partitions(perfect)),
}


@pytest.mark.parametrize("sides", SIDES.values(), ids=list(SIDES))
def test_what_is_derived_from_one_merge_stays_together(frame, sides):
    assert agg.score(*sides(REORDERING["merge"](frame)), "accuracy") == 1


def test_isin_does_not_hide_another_shuffle(frame):
    with pytest.raises(ValueError, match="persist"):
        agg.score(frame.y == 1, frame.shuffle("k").p.isin([1]), "accuracy")


@pytest.mark.parametrize("mapped", [False, True])
def test_only_the_selected_columns_are_read_before_a_merge(mapped):
    requested = []

    def read(at, columns=None):
        requested.append(columns)
        return table()[at::4][columns or slice(None)]

    frame = dd.from_map(read, range(4), meta=table()[:0])
    frame = REORDERING["merge"](frame[["y", "p", "k"]] if mapped else frame)
    assert agg.score(frame.y, frame.map_partitions(perfect) if mapped else frame.p, "accuracy") == 1
    assert [sorted(columns) for columns in requested] == [["k", "p", "y"]] * 4


def test_columns_that_were_persisted_in_two_orders_are_refused():
    y, p = (dd.from_pandas(side, 1, sort=False) for side in (table().y, table().p[::-1]))
    with pytest.raises(ValueError, match="same index in different orders"):
        agg.score(y, p, "accuracy")
    with pytest.raises(ValueError, match="on the whole frame"):
        agg.score(y.persist(), p.persist(), "accuracy")
    by_position = agg.score(y.reset_index(drop=True), p.reset_index(drop=True), "accuracy")
    assert by_position == np.mean(table().y.to_numpy() == table().p.to_numpy()[::-1])


@pytest.mark.parametrize(
    "load",
    [
        lambda y, p: agg.IndicatorMatrix(y, p),
        lambda y, p: agg.best_threshold(y > 1, p / 3, "f1"),
    ],
)
def test_functions_that_load_each_argument_refuse_a_reordered_one(frame, load):
    frame = frame.shuffle("k")
    with pytest.raises(ValueError, match=r"computed by itself.*persist"):
        load(frame.y, frame.p)


def test_a_persisted_frame_can_be_loaded(frame):
    frame = frame.shuffle("k").persist()
    assert agg.best_threshold(frame.y > 1, frame.p / 3, "f1").score == 1


def test_a_cost_matrix_takes_columns_of_a_reordered_frame(frame):
    frame = frame.shuffle("k")
    assert agg.score(frame.y, frame.p, agg.cost_measure(1 - np.eye(4))) == 0


def test_a_persisted_column_is_refused_beside_another_frame():
    left = dd.from_dict({"k": range(60), "y": np.arange(60) % 3}, npartitions=4)
    merged = left.merge(dd.from_dict({"k": range(60), "p": np.arange(60) % 3}, npartitions=3))
    for y, p in [(merged.y.persist(), merged.p.persist()), (left.y, merged.persist().p)]:
        with pytest.raises(ValueError, match="on the whole frame"):
            agg.score(y, p, "accuracy")
    whole = merged.persist()
    assert agg.score(whole.y, whole.p, "accuracy") == 1
    assert agg.score(whole.y.to_dask_array(), whole.p.to_dask_array(), "accuracy") == 1
