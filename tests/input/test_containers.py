"""The container, its dtype and its way of marking nulls never change the result."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import metrics

from ..fixtures import Columns

NAMES = {
    "bool": ([False, True], "boolean"),
    "int8": ([-3, 0, 5], "Int8"),
    "int64": ([2**60 + 1, 2**60 + 2, 2**60 + 3], "Int64"),
    "uint64": ([2**63 + 1, 2**63 + 2, 7], "UInt64"),
    "float32": ([0.0, 1.0, 4.0], "Float32"),
    "string": (["b", "a", "columns"], "string"),
}
# Each makes a column of an Arrow array, and of the name of pandas' nullable type.
COLUMNS = {
    "list": lambda array, _: array.to_pylist(),
    "arrow": lambda array, _: array,
    "chunks": lambda array, _: pa.chunked_array([array[:7], array[7:]]),
    "dictionary": lambda array, _: array.dictionary_encode(),
    "null in dictionary": lambda array, _: array.dictionary_encode(null_encoding="encode"),
    "dictionaries": lambda a, _: pa.chunked_array([p.dictionary_encode() for p in (a[:7], a[7:])]),
    "table": lambda array, _: pa.table({"y": array}),
    "table of dictionary": lambda array, _: pa.table({"y": array.dictionary_encode()}),
    "record batch": lambda array, _: pa.record_batch({"y": array}),
    "polars": lambda array, _: pl.Series(array),
    "polars frame": lambda array, _: pl.DataFrame({"y": array}),
    "nullable": lambda array, dtype: pd.Series(array.to_pylist(), dtype=dtype),
    "nullable frame": lambda a, dtype: pd.Series(a.to_pylist(), dtype=dtype).to_frame("dtype"),
    "categorical": lambda array, dtype: pd.Series(array.to_pylist(), dtype=dtype).astype(
        "category"
    ),
    "arrow in pandas": lambda array, _: pd.Series(pd.arrays.ArrowExtensionArray(array)),
}


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize("dtype", NAMES)
@pytest.mark.parametrize("container", COLUMNS)
def test_columns_of_labels(container, dtype, has_nulls):
    (names, nullable), rng = NAMES[dtype], np.random.default_rng(0)
    y, p = rng.integers(len(names), size=(2, 30))
    seen = rng.random(30) > 0.2 * has_nulls
    true = [names[at] if kept else None for at, kept in zip(y, seen, strict=True)]
    column = COLUMNS[container](pa.array(true, dtype), nullable)
    predicted = [names[at] for at in p]
    expected = sklearn.metrics.f1_score(y[seen], p[seen], average="macro")
    assert agg.score(column, predicted, "f1", "macro", mask=seen) == pytest.approx(expected)
    assert agg.score(predicted, column, "f1", "macro", mask=seen) == pytest.approx(expected)
    if has_nulls:
        with pytest.raises(ValueError, match="missing value"):
            agg.score(column, predicted, "f1", "macro")


FRAMES = {
    "nullable": lambda table: table.to_pandas().astype("Float32"),
    "arrow in pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "mixed": lambda table: table.to_pandas().astype({"a": "Float32"}),
    "masked": lambda table: np.ma.masked_invalid(table.to_pandas().to_numpy()),
    "polars": pl.DataFrame,
    "table": lambda table: table,
}


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize("container", FRAMES)
def test_scores_keep_their_precision(container, has_nulls):
    columns = {"a": [0.7, 0.7], "b": [0.7, None if has_nulls else 0.2]}
    table = pa.table({name: pa.array(values, "float32") for name, values in columns.items()})
    data = {"threshold": 0.7, "mask": [[1, 1], [1, not has_nulls]]}
    assert agg.score([[1, 1], [1, 0]], FRAMES[container](table), "recall", "micro", **data) == 1


def test_whole_numbers_beside_float32_scores_leave_them_as_they_are():
    scores = pd.DataFrame({"a": np.float32([0.7, 0.7]), "b": [1, 0]})
    assert agg.score([[1, 1], [1, 0]], scores, "recall", "micro", threshold=0.7) == 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: array,
        lambda array: pa.table({"y": array}),
        lambda array: pa.chunked_array([array[:2], array[2:]]),
        lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
        lambda array: array.to_pandas(),
    ],
)
def test_the_order_of_an_arrow_dictionary_counts(wrap):
    y = pa.DictionaryArray.from_arrays(pa.array([0, 0, 1, 2, 2], "int8"), [3, 1, 2], ordered=True)
    assert agg.score(wrap(y), [3, 1, 1, 1, 3], "f1", "macro", task="ordinal") == pytest.approx(
        1 / 3
    )


@pytest.mark.parametrize("word", ["columns", "dtype", "detach", "null_count", "iloc", "to_pylist"])
def test_a_name_in_the_data_is_not_taken_for_an_attribute(word):
    column = pd.Series([0, 1], index=[word, "other"])
    assert agg.IndicatorMatrix(column, column, sample_weight=column + 1).compute("f1") == 1
    assert agg.Counts.from_predictions(column, column).compute("f1") == 1
    Y = pd.DataFrame(np.tile([[0, 1], [1, 0]], (10, 1)), columns=[word, "other"])
    model = agg.PerLabelThresholdClassifierCV(Columns()).fit(Y * 0.3 + 0.1, Y)
    assert np.array_equal(model.predict(Y * 0.3 + 0.1), Y)


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="collect"):
        agg.score(pl.LazyFrame({"y": [0, 1]}), [0, 1], "f1")


@pytest.mark.parametrize("dtype", [">i8", ">f8", ">u2"])
def test_the_byte_order_does_not_matter(dtype):
    swapped, report = np.array([0, 1], dtype), sklearn.metrics.classification_report
    assert metrics.classification_report([0, 1], swapped) == report([0, 1], swapped)
    assert agg.score([0, 1], swapped, "f1") == 1


def predict(frame):
    return (frame.x0 + 0.3 * frame.y > 0.6).astype(int)


@pytest.mark.parametrize(
    "sides",
    [
        lambda df: (df.y, df.map_partitions(predict)),
        lambda df: (df.y.map_partitions(lambda y: y), df.map_partitions(predict)),
        lambda df: (df.y, df.map_partitions(predict).to_dask_array()),
        lambda df: (df.y, df[["x0", "y"]].map_partitions(predict)),
    ],
)
def test_functions_mapped_over_parquet_files(tmp_path, sides):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{at}": rng.random(800) for at in range(8)})
    frame["y"] = rng.integers(2, size=800)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    df = dd.read_parquet(tmp_path)
    expected = agg.score(frame.y, predict(frame), "f1", sample_weight=frame.x1)
    assert agg.score(*sides(df), "f1", sample_weight=df.x1) == pytest.approx(expected)


@pytest.mark.parametrize("start", [0, 3, 8, 13])
@pytest.mark.parametrize("n_samples", [5, 600_001])
def test_packed_booleans_are_read_from_any_offset(start, n_samples):
    y, p = np.random.default_rng(0).random((2, start + n_samples)) < 0.4
    expected = agg.Counts.from_predictions(y[start:], p[start:])
    for hold in (pa.array, pl.Series):
        assert agg.Counts.from_predictions(hold(y)[start:], hold(p)[start:]) == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float32_scores_beside_float64_ones_reach_their_threshold(frame):
    scores = frame({"0": np.float32([0.7, 0.7]), "1": [0.7, 0.2]})
    assert agg.score([[1, 1], [1, 0]], scores, "recall", "micro", threshold=0.7) == 1
    scores = frame({"0": np.float32([0.3, 0.2]), "1": [0.1, 0.9]})
    assert agg.score([[1, 0], [0, 1]], scores, "f1", "micro", threshold=np.float32(0.3)) == 1


def test_float32_scores_in_a_categorical_reach_their_threshold():
    scores = pd.Series(np.float32([0.7, 0.7, 0.2])).astype("category")
    assert agg.score([1, 1, 0], scores, "f1", threshold=0.7) == 1
