"""The intervals of a report, from samples in memory and from counts made elsewhere."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sklearn_aggmetrics as agg

from ..warned import warns
from .test_values import of_segment, random_case

OPTIONS = {"confidence_level": 0.9, "n_resamples": 200, "random_state": 0, "undefined": "fallback"}
PRECISE = OPTIONS | {"n_resamples": 6000}


def assert_same_ends(found, expected):
    """Other draws move an end by a few hundredths of the interval."""
    width = np.ptp(expected, axis=-1, keepdims=True)
    assert (np.abs(np.subtract(found, expected)) <= 0.06 * width + 1e-12).all()


@pytest.mark.parametrize(
    ("kind", "seed", "is_grouped"),
    [
        *(("strings", 1, False), ("binary", 2, True), ("entries", 3, False), ("sparse", 0, True)),
        *(("soft", 1, False), ("tokens", 0, False), ("prevalence", 0, False), ("listed", 1, True)),
        ("ordinal", 1, False),
        ("multiclass", 3, False),
    ],
)
def test_the_first_segment_has_the_interval_of_its_samples(kind, seed, is_grouped):
    y, p, data, by = random_case(kind, seed, n=120)
    groups = np.arange(120) // 3 if is_grouped else None
    frame = agg.evaluate(y, p, "f1_macro", by=by, groups=groups, **PRECISE, **data).to_frame()
    *labels, own = of_segment(y, p, data, by == 0)
    own_groups = groups[by == 0] if is_grouped else None
    im = agg.IndicatorMatrix(*labels, **own)
    expected = agg.confidence_interval(im, "f1", "macro", groups=own_groups, **PRECISE)
    assert_same_ends(frame.loc[0, ["low", "high"]].tolist(), [expected.low, expected.high])


def segments_that_differ(n_classes):
    """Each segment has its own shares of the classes and of errors, and may lack some classes."""
    rng, sides = np.random.default_rng(n_classes), []
    for _ in range(7):
        shares = rng.dirichlet(np.ones(n_classes)) * (rng.random(n_classes) < 0.8) + 1e-9
        y = rng.choice(n_classes, 30 * n_classes, p=shares / shares.sum())
        errors = rng.random(len(y)) < rng.choice([0.02, 0.3])
        sides.append([y, np.where(errors, (y + 1) % n_classes, y)])
    return *np.hstack(sides), np.arange(7).repeat(30 * n_classes)


@pytest.mark.parametrize(
    ("n_classes", "measure", "operator", "data"),
    [
        *((2, "recall", "binary", {}), (2, "lift", "binary", {}), (4, "precision", None, {})),
        *((4, "f1", "macro", {}), (4, "mcc", "weighted", {}), (4, "f1", "samples", {})),
        *((4, "qwk", "overall", {"labels": range(4)}), (4, "accuracy", "overall", {})),
        (11, "f1", "macro", {}),
        *((4, "f1", "micro", {"labels": [2, 0]}), (4, "f1", "macro", {"task": "ordinal"})),
    ],
)
@pytest.mark.filterwarnings("ignore:The macro f1 of")
@pytest.mark.filterwarnings("ignore:The macro f1 is off")  # some segments lack classes
def test_segments_that_are_resampled_at_once_each_have_their_own_interval(
    n_classes, measure, operator, data
):
    y, p, by = segments_that_differ(n_classes)
    options = PRECISE
    asked = {"measures": [(measure, operator or "macro")], "per_label": operator is None}
    frame = agg.evaluate(y, p, by=by, **asked, **options, **data).to_frame()
    assert frame["low"].notna().mean() > 0.5
    for segment, rows in frame.groupby("segment"):
        im = agg.IndicatorMatrix(y[by == segment], p[by == segment], **data)
        if (is_known := rows["value"].notna().to_numpy()).any():
            alone = agg.confidence_interval(im, measure, operator, **options)
            expected = np.reshape([alone.low, alone.high], (2, -1)).T[is_known]
            assert_same_ends(rows[["low", "high"]].to_numpy()[is_known], expected)


@pytest.mark.parametrize("measure", ["recall", "f1", "mcc_macro"])
def test_weighted_segments_that_are_drawn_at_once_each_have_their_own_interval(measure):
    y, p, by = segments_that_differ(2)
    weights = np.random.default_rng(0).lognormal(by, 0.2 * by)
    frame = agg.evaluate(y, p, measure, by=by, sample_weight=weights, **PRECISE).to_frame()
    for row in frame.dropna().itertuples():
        own = by == row.segment
        im = agg.IndicatorMatrix(y[own], p[own], sample_weight=weights[own])
        alone = agg.confidence_interval(im, measure, **PRECISE)
        assert_same_ends([row.low, row.high], [alone.low, alone.high])


def test_a_segment_of_one_sample_has_a_wide_interval_and_one_of_one_group_has_none():
    y, p, by = [1] * 401, [1, 0] * 200 + [1], ["a"] + ["b"] * 400
    frame = agg.evaluate(y, p, "recall", by=by, **OPTIONS).to_frame()
    assert frame.loc[0, ["low", "high"]].tolist() == pytest.approx([0.05, 1])
    expected = r"in one segment \(segment=a\). There is only one group"
    with warns("unreliable_interval", agg.MeasureWarning, match=expected):
        report = agg.evaluate(y, p, "recall", by=by, groups=np.arange(401) // 9, **OPTIONS)
    assert report.to_frame()["low"].isna().tolist() == [True, False]


def test_a_value_at_a_pole_has_an_interval():
    y, p = np.repeat([1, 1, 0], [18, 2, 80]), np.repeat([1, 0], [18, 82])
    row = agg.evaluate(y, p, "lr_plus", **OPTIONS).to_frame().iloc[0]
    assert 15 < row["low"] < 35
    assert row["high"] == np.inf


@pytest.mark.slow
def test_many_segments_and_classes_at_another_prevalence_need_little_memory():
    rng = np.random.default_rng(0)
    y, other = rng.integers(20_000, size=(2, 1_000_000))
    p, by = np.where(rng.random(len(y)) < 0.8, y, other), rng.integers(50_000, size=len(y))
    prevalence = dict.fromkeys(range(20_000), 1 / 20_000)
    tracemalloc.start()
    report = agg.evaluate(y, p, "f1", by=by, prevalence=prevalence, undefined="fallback")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(report.to_frame()) == 50_000
    assert peak < 500e6


def test_each_label_of_each_segment_has_about_the_exact_interval():
    from scipy.stats import binomtest

    y = np.repeat(["c", "a", "b", "c"], [20, 40, 30, 60])
    p = np.repeat(["c", "a", "c", "b", "c", "b"], [20, 30, 10, 30, 40, 20])
    options = OPTIONS | {"n_resamples": 4000, "by": np.arange(150) >= 60, "per_label": True}
    frame = agg.evaluate(y, p, "recall", **options).to_frame()
    assert frame["label"].tolist() == ["a", "c", "b", "c"]
    for row in frame.itertuples():
        exact = binomtest(round(row.value * row.support), int(row.support)).proportion_ci(0.9)
        assert (row.low, row.high) == pytest.approx(tuple(exact), abs=0.03)


def test_counts_from_sql_give_the_values_and_intervals_of_the_samples():
    duckdb = pytest.importorskip("duckdb")
    rng = np.random.default_rng(0)
    y, p, day = rng.integers(3, size=(3, 2000))
    log = pd.DataFrame({"day": pd.to_datetime(day, unit="D"), "y": y, "p": np.maximum(y, p)})
    with duckdb.connect() as connection:
        connection.register("log", log)
        query = "SELECT day, y, p, count(*) AS n FROM log GROUP BY day, y, p"
        counted = connection.sql(query).df()
    measures, options = ["f1_macro", "qwk"], OPTIONS | {"baseline": True}
    raw = agg.evaluate(log.y, log.p, measures, by=log.day, **options)
    sql = agg.evaluate(
        counted.y, counted.p, measures, by=counted.day, sample_count=counted.n, **options
    )
    assert len(counted) == 18
    assert sql.to_dict() == raw.to_dict()
    assert sql.to_frame()["n"].equals(raw.to_frame()["n"])


def test_an_array_of_costs_serves_a_segment_that_lacks_a_class():
    costs = agg.cost_measure([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    y, p = [1, 2] * 50 + [0] * 100, [1, 1] * 50 + [0, 2] * 50
    frame = agg.evaluate(y, p, [costs, "f1"], by=np.arange(200) // 100, **OPTIONS).to_frame()
    assert frame["value"].tolist()[::2] == [3, 1]
    assert ((frame["low"] < frame["value"]) & (frame["value"] < frame["high"])).all()
