"""The intervals of a report, from samples in memory and from counts made elsewhere."""

import numpy as np
import pandas as pd
import pytest

import sklearn_aggmetrics as agg

from ..warned import warns
from .test_values import of_segment, random_case

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")

OPTIONS = {"confidence_level": 0.9, "n_resamples": 200, "random_state": 0, "undefined": "fallback"}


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
    frame = agg.evaluate(y, p, "f1_macro", by=by, groups=groups, **OPTIONS, **data).to_frame()
    *labels, own = of_segment(y, p, data, by == 0)
    own_groups = groups[by == 0] if is_grouped else None
    im = agg.IndicatorMatrix(*labels, **own)
    expected = agg.confidence_interval(im, "f1", "macro", groups=own_groups, **OPTIONS)
    assert frame.loc[0, ["low", "high"]].tolist() == pytest.approx([expected.low, expected.high])


class DrawsBySize(np.random.Generator):
    """Draws a member by its number of copies alone, and so alike in any company and any order."""

    def __init__(self):
        super().__init__(np.random.PCG64(0))

    def multinomial(self, n, pvals, size):
        copies = np.rint(pvals * np.expand_dims(n, -1))
        return np.rint(self.standard_gamma(copies, (*size, pvals.shape[-1])))

    def standard_gamma(self, shape, size):
        steps = np.arange(size[0]).reshape(-1, *[1] * shape.ndim)
        return shape * np.exp(np.sin(steps * np.sqrt(shape + 0.5)) / np.sqrt(shape + 1))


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
        *((4, "qwk", "overall", {}), (4, "accuracy", "overall", {}), (11, "f1", "macro", {})),
        *((4, "f1", "micro", {"labels": [2, 0]}), (4, "f1", "macro", {"task": "ordinal"})),
    ],
)
def test_segments_that_are_resampled_at_once_each_have_their_own_interval(
    n_classes, measure, operator, data
):
    y, p, by = segments_that_differ(n_classes)
    options = OPTIONS | {"random_state": DrawsBySize()}
    asked = {"measures": [(measure, operator or "macro")], "per_label": operator is None}
    frame = agg.evaluate(y, p, by=by, **asked, **options, **data).to_frame()
    assert frame["low"].notna().mean() > 0.5
    for segment, rows in frame.groupby("segment"):
        im = agg.IndicatorMatrix(y[by == segment], p[by == segment], **data)
        if (is_known := rows["value"].notna().to_numpy()).any():
            alone = agg.confidence_interval(im, measure, operator, **options)
            expected = np.reshape([alone.low, alone.high], (2, -1)).T[is_known]
            assert rows[["low", "high"]].to_numpy()[is_known] == pytest.approx(expected)


def test_the_warning_names_just_the_unreliable_segments_and_their_own_labels():
    classes = [["ash", "elm"], ["elm", "oak"], ["ash", "oak"], ["ash", "elm"]]
    sizes = [[60, 60], [60, 3], [60, 60], [4, 60]]
    y = np.concatenate([np.repeat(*own) for own in zip(classes, sizes, strict=True)])
    by = np.arange(4).repeat(np.sum(sizes, axis=1))
    p = np.where(np.arange(len(y)) % 3, y, np.array(classes)[by, np.arange(len(y)) % 2])
    expected = r"2 segments \(segment=1; segment=3\)\. In the first: For f1 .*\('elm', 'oak'\)"
    with warns("unreliable_interval", agg.MeasureWarning, match=expected):
        agg.evaluate(y, p, "f1", by=by, **OPTIONS)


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


def test_a_segment_of_one_sample_has_no_interval():
    with warns(
        "unreliable_interval", agg.MeasureWarning, match=r"segment=a\). There is only one sample"
    ):
        report = agg.evaluate(
            [1] * 401, [1, 0] * 200 + [1], "recall", by=["a"] + ["b"] * 400, **OPTIONS
        )
    assert report.to_frame()["low"].isna().tolist() == [True, False]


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
