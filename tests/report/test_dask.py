"""A report on Dask columns is the report in memory."""

import numpy as np
import pandas as pd
import pytest

import sklearn_aggmetrics as agg

from .test_values import BY_SAMPLE, random_case

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *(("scores", 0), ("strings", 3), ("listed", 1), ("ordinal", 2), ("multilabel", 1)),
        *(("entries", 3), ("soft", 1), ("prevalence", 1), ("top_k", 0), ("tokens", 1)),
    ],
)
@pytest.mark.parametrize("per_label", [False, True])
def test_arrays(kind, seed, per_label):
    y, p, data, by = random_case(kind, seed, n=40)
    measures = ["f1_macro", "specificity_micro"] + ["npv_samples"] * (kind != "soft")
    if per_label and kind == "tokens":  # a mean over sentences has no value for each label
        measures.pop()
    options = {"per_label": per_label, "baseline": True, "undefined": "fallback"}
    expected = agg.evaluate(y, p, measures, by=by, **options, **data).to_frame()
    data = {k: da.from_array(v, chunks=9) if k in BY_SAMPLE else v for k, v in data.items()}
    y, p, by = (da.from_array(column, chunks=9) for column in (y, p, by))
    found = agg.evaluate(y, p, measures, by=by, **options, **data).to_frame()
    if kind in ("multilabel", "entries", "top_k"):  # that baseline needs the samples
        expected.loc[expected["operator"] == "samples", "baseline"] = np.nan
    pd.testing.assert_frame_equal(found, expected)


@pytest.fixture(scope="module")
def log():
    y, p, day, region = np.random.default_rng(0).integers(3, size=(4, 600))
    days = pd.to_datetime(np.sort(day), unit="D", utc=True)
    return pd.DataFrame({"y": y, "p": p, "day": days, "region": np.array(["a", "b", None])[region]})


def test_columns_of_a_frame_are_read_once_and_give_the_same_intervals(log):
    calls = []
    lazy = dd.from_pandas(log, npartitions=4)
    lazy = lazy.map_partitions(lambda part: calls.append(len(part)) or part, meta=lazy._meta)
    options = {"confidence_level": 0.9, "n_resamples": 40, "random_state": 0}
    found = agg.evaluate(lazy.y, lazy.p, "f1", by=lazy[["day", "region"]], **options)
    expected = agg.evaluate(log.y, log.p, "f1", by=log[["day", "region"]], **options)
    assert found.to_dict() == expected.to_dict()
    assert sum(calls) == len(log)


def test_dask_beside_memory_and_empty_partitions(log):
    lazy, kept = dd.from_pandas(log.assign(late=log.index > 300), npartitions=4), log[301:]
    lazy = lazy[lazy.late]
    expected = agg.evaluate(kept.y, kept.p, by=kept.day).to_dict()
    assert agg.evaluate(lazy.y, lazy.p, by=lazy.day).to_dict() == expected
    assert agg.evaluate(lazy.y, lazy.p, by=kept.day).to_dict() == expected
    assert agg.evaluate(kept.y, kept.p, by=lazy.day).to_dict() == expected
    assert agg.evaluate(lazy.y, lazy.p).to_dict() == agg.evaluate(kept.y, kept.p).to_dict()


def test_intervals_that_need_the_samples_are_refused(log):
    lazy = dd.from_pandas(log, npartitions=2)
    with pytest.raises(ValueError, match=r"compute\(\) the columns"):
        agg.evaluate(lazy.y, lazy.p, sample_weight=lazy.y + 1, confidence_level=0.9)


def test_images_with_scores_along_an_axis():
    rng = np.random.default_rng(0)
    y, scores, by = rng.integers(3, size=(6, 4, 5)), rng.random((6, 3, 4, 5)), list("abaabb")
    options = {"by": by, "elementwise": True, "class_axis": 1}
    lazy = (da.from_array(side, chunks=2) for side in (y, scores))
    found = agg.evaluate(*lazy, "iou", **options).to_frame()
    pd.testing.assert_frame_equal(found, agg.evaluate(y, scores, "iou", **options).to_frame())
    assert found["n"].tolist() == [3, 3]
