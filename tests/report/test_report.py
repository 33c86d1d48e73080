"""The keys, the measures, the warning and the forms of a report."""

import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import recall_score

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureWarning
from sklearn_aggmetrics.exceptions import UndefinedMetricWarning

from ..benchmarks.timing import peak_megabytes
from ..warned import warns

Y, P = [1, 1, 0, 1, 0, 0, 1, 0], [1, 0, 0, 1, 1, 0, 1, 0]


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    y = (rng.random(1200) < 0.4).astype(int)
    day = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(3, size=1200), "D")
    p, region = np.where(rng.random(1200) < 0.8, y, 1 - y), rng.choice(["west", "east"], 1200)
    return pd.DataFrame({"day": day, "region": region, "y": y, "p": p})


def caught(*arguments, **keywords):
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always")
        report = agg.evaluate(*arguments, **keywords)
    [warning] = found
    return report.to_frame(), warning


def test_npv_and_specificity_of_each_label():
    report = agg.evaluate(list("abbc"), list("acbc"), ["npv", "specificity"], per_label=True)
    table = report.to_frame().pivot(index="label", columns="measure", values="value")
    assert table["npv"].tolist() == pytest.approx([1, 2 / 3, 1])
    assert table["specificity"].tolist() == pytest.approx([1, 1, 2 / 3])
    assert report.to_frame()["support"].tolist() == [1, 1, 2, 2, 1, 1]
    assert report.to_dict()["npv/b"] == pytest.approx(2 / 3)


def test_the_table_is_that_of_a_group_by(log):
    frame = agg.evaluate(log.y, log.p, "recall", by=log[["day", "region"]]).to_frame()
    groups = log.groupby(["day", "region"])
    assert list(frame) == ["day", "region", "measure", "operator", "value", "n"]
    pd.testing.assert_frame_equal(
        frame[["day", "region", "n"]], groups.size().reset_index(name="n")
    )
    assert frame["value"].tolist() == pytest.approx([recall_score(g.y, g.p) for _, g in groups])


def test_the_columns_come_in_a_fixed_order(log):
    options = {"per_label": True, "baseline": True, "confidence_level": 0.9, "n_resamples": 50}
    frame = agg.evaluate(log.y, log.p, ["f1", "accuracy"], by=log.region, **options).to_frame()
    names = "region label measure operator value n support low high baseline"
    assert list(frame) == names.split()
    assert frame["label"].tolist() == [0, 1, None] * 2
    assert frame["operator"].tolist() == [None, None, "overall"] * 2


def test_every_spelling_of_a_measure():
    def hits(tp, fp, fn, tn):
        return tp

    agg.register_measure("odd_macro", lambda tp, fp, fn, tn: tn)
    given = ["recall", "fpr_micro", ("f1", "macro"), hits, "odd_macro", "accuracy", "prevalence"]
    report = agg.evaluate(Y, P, given)
    names = ["recall", "fpr_micro", "f1_macro", "hits", "odd_macro", "accuracy", "prevalence"]
    assert report.to_dict() == dict(zip(names, [0.75, 0.25, 0.75, 3, 3, 0.75, 0.5], strict=True))
    assert {type(value) for value in report.to_dict().values()} == {float}
    assert np.isnan(agg.evaluate(Y, P, "prevalence", baseline=True).to_frame()["baseline"][0])


def test_the_default_operator_is_binary_only_where_the_positive_class_is_known():
    y, p = (np.array(["ham", "spam"])[side] for side in (Y, P))
    assert set(agg.evaluate(y, p).to_frame()["operator"]) == {"macro", "weighted"}
    assert set(agg.evaluate(y, p, pos_label="spam").to_frame()["operator"]) == {"binary"}
    with pytest.raises(ValueError, match="not one of the classes"):
        agg.evaluate(y, p, pos_label="eggs")


DAYS = [datetime.date(2026, 1, 2), datetime.date(2026, 1, 1)]
KEYS = {
    "strings": ["b", "a"],
    "integers": [2**60 + 1, 2**60],
    "floats": [0.5, -1.5],
    "booleans": [True, False],
    "dates": DAYS,
    "zoned": [pd.Timestamp(day, tz="Asia/Tokyo").to_pydatetime() for day in DAYS],
}


@pytest.mark.parametrize("is_missing", [False, True])
@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("container", ["list", "pandas", "category", "polars", "arrow"])
def test_keys_in_any_container(container, kind, is_missing):
    later, earlier = KEYS[kind]
    keys = [later] * 3 + [earlier] * 3 + [None if is_missing else earlier] * 2
    if container == "polars":
        keys = pytest.importorskip("polars").DataFrame({"segment": keys})
    elif container == "arrow":
        keys = pytest.importorskip("pyarrow").array(keys)
    elif container != "list":
        keys = (
            pd.Series(pd.array(keys)).astype("category")
            if container == "category"
            else pd.array(keys)
        )
    frame = agg.evaluate(Y, P, "recall", by=keys).to_frame()
    found = frame["segment"].tolist()[:2]
    if kind == "dates":  # pandas has no type for dates
        found = [pd.Timestamp(day).date() for day in found]
    assert found == [earlier, later]
    assert frame["segment"].isna().tolist() == [False, False, True][: 2 + is_missing]
    assert frame["n"].tolist() == ([3, 3, 2] if is_missing else [5, 3])
    assert frame["value"].tolist()[:2] == [1, 0.5]


def test_categories_keep_their_order_and_unused_ones_are_no_segments():
    by = pd.Categorical(["low"] * 4 + ["high"] * 4, ["low", "middle", "high"])
    assert agg.evaluate(Y, P, "f1", by=by).to_frame()["segment"].tolist() == ["low", "high"]


def test_several_keys_in_any_form():
    a, b = np.array([0, 0, 0, 1, 1, 1, 0, 0]), np.array([5, 5, 5, 5, 5, 5, 7, 7])
    expected = {"f1/0/5": 2 / 3, "f1/0/7": 1, "f1/1/5": 2 / 3}
    table = np.c_[a, b]
    for by in (table, table.tolist(), [a, b], {"a": a, "b": b}, pd.MultiIndex.from_arrays([a, b])):
        assert agg.evaluate(Y, P, "f1", by=by).to_dict() == pytest.approx(expected)


def test_keys_that_read_alike_stay_apart():
    assert len(agg.evaluate(Y, P, "f1", by=[1] * 4 + ["1"] * 4).to_dict()) == 2


@pytest.mark.parametrize(
    ("keywords", "error", "match"),
    [
        ({"by": "day"}, TypeError, "Pass the values"),
        ({"by": [1, 2]}, ValueError, "same length"),
        ({"by": {}}, ValueError, "no columns"),
        ({"by": {"value": Y}}, ValueError, "another name"),
        ({"by": [{1}] * 8}, ValueError, "collection"),
        ({"groups": Y}, ValueError, "no interval was asked"),
        ({"confidence_level": 95}, ValueError, "between 0 and 1"),
        ({"operator": "macro"}, TypeError, "f1_macro"),
        ({"baseline": P}, TypeError, "True or False"),
        ({"measures": "f9_macro"}, ValueError, "Unknown measure 'f9'"),
        ({"measures": []}, ValueError, "empty"),
        ({"mask": [0] * 8}, ValueError, "nothing to score"),
    ],
)
def test_bad_arguments(keywords, error, match):
    with pytest.raises(error, match=match):
        agg.evaluate(Y, P, **keywords)


def test_a_single_undefined_value_is_nan_and_the_warning_names_its_segment():
    frame, warning = caught([1, 0, 0, 0], [1, 0, 0, 1], "recall", by=list("aabb"), baseline=True)
    np.testing.assert_array_equal(frame[["value", "baseline"]], [[1, 1], [np.nan, np.nan]])
    assert warning.category is UndefinedMetricWarning
    assert "recall is undefined in one segment (segment=b), and is NaN" in str(warning.message)
    assert warning.filename == __file__


def test_one_short_warning_holds_everything():
    y = pd.Series([0, 0, 0, 1, 1, 0] * 20)
    by = pd.Series(np.arange(120) // 3)[::-1]
    frame, warning = caught(y, y, ["recall", "f1"], by=by, confidence_level=0.9, n_resamples=9)
    assert warning.category is MeasureWarning
    for words in ("another order", "unreliable in 40 segments", "recall is undefined in 20"):
        assert words in str(warning.message)
    assert len(str(warning.message)) < 1500
    assert frame["low"].isna().equals(frame["value"].isna())


def test_prevalence_reweights_the_whole_and_not_each_segment():
    y, p = [1, 1, 0, 0, 1] + [0] * 9, [1, 1, 1, 0, 1, 1, 1, 1] + [0] * 6
    report = agg.evaluate(y, p, "precision", by=list("aaaa" + "b" * 10), prevalence=3 / 14)
    assert report.to_frame()["value"].tolist() == pytest.approx([2 / 3, 1 / 4])


def test_a_default_average_that_would_cancel_costs_is_refused():
    y, p = (np.array(["ham", "spam"])[side] for side in (Y, P))
    with pytest.raises(ValueError, match="Name it with pos_label"):
        agg.evaluate(y, p, lambda tp, fp, fn, tn: 95 * tp - 5 * fp)


def test_a_baseline_that_can_not_be_exact_is_nan():
    y, p = np.random.default_rng(0).random((2, 30, 20)) < 0.5
    frame, warning = caught(y, p, ["jaccard_samples", "f1_samples"], baseline=True)
    assert frame["baseline"].isna().tolist() == [True, False]
    assert "The baseline of jaccard (samples) is NaN" in str(warning.message)


def test_the_baseline_of_soft_labels_is_that_of_hard_constants():
    y, p = np.random.default_rng(0).random((2, 30, 2))
    data = {"tnorm": "godel", "task": "multilabel"}
    constants = [np.tile(row, (30, 1)) for row in ([0, 0], [0, 1], [1, 0], [1, 1])]
    best = max(agg.score(y, constant, "f1", "micro", **data) for constant in constants)
    report = agg.evaluate(y, p, "f1_micro", baseline=True, **data)
    assert report.to_dict()["f1_micro_baseline"] == pytest.approx(best)


def test_predicting_every_label_is_the_baseline_on_yeast(dataset):
    [y] = [array for name, array in dataset("yeast").items() if name.lower() == "y"]
    baseline = agg.evaluate(y, y, "f1_macro", baseline=True).to_dict()["f1_macro_baseline"]
    assert baseline == pytest.approx(agg.score(y, np.ones_like(y), "f1", "macro"))


def test_diagnose_reports_the_same_baseline_for_a_measure_of_the_whole_matrix():
    y, p = [0] * 6 + [1] * 3 + [2], [0] * 5 + [1, 0, 0, 2, 1]
    found = {f.code: f for f in agg.diagnose(agg.IndicatorMatrix(y, p), ["accuracy"])}
    entry = found["constant_model"].detail["measures"]["accuracy"]["overall"]
    assert entry == {"value": 0.5, "baseline": 0.6, "constant": "0 every time"}
    assert agg.evaluate(y, p, "accuracy", baseline=True).to_dict()["accuracy_baseline"] == 0.6


def test_money_is_written_in_full_and_text_stays_text():
    def profit(tp, fp, fn, tn):
        return 2_500_000 * tp - 5 * fp

    report = agg.evaluate(Y, P, profit, by={"<i>": ["<b>\n"] * 8})
    assert "7,499,995" in repr(report)
    assert len(repr(report).splitlines()) == 2
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_()
    assert "<i>" not in report._repr_html_()


def test_a_long_table_is_shortened():
    report = agg.evaluate([0, 1] * 500, [0, 1] * 500, by=np.arange(1000) // 2)
    assert len(repr(report).splitlines()) == 23
    assert "20 of 500 lines" in repr(report)
    assert report._repr_html_().count("<tr") == 22


def test_a_report_pickles_by_public_names_and_keeps_its_numbers():
    report = agg.evaluate(Y, P, lambda tp, fp, fn, tn: tp, by=[0] * 4 + [1] * 4)
    assert b"sklearn_aggmetrics._" not in pickle.dumps(report)
    frame = report.to_frame()
    frame["value"] = 0
    assert list(pickle.loads(pickle.dumps(report)).to_dict().values()) == [2, 1]


def test_progress_is_printed_on_request(log, capsys):
    options = {"by": log.day, "confidence_level": 0.9, "n_resamples": 50}
    agg.evaluate(log.y, log.p, "f1", **options)
    assert not capsys.readouterr().out
    agg.evaluate(log.y, log.p, "f1", verbose=1, **options)
    assert "[intervals] 3 of 3 segments" in capsys.readouterr().out


def test_memory_follows_the_occupied_pairs():
    y, by = np.random.default_rng(0).integers([[1000], [20_000]], size=(2, 60_000))
    # Dense cells would take 600 MB.
    assert peak_megabytes(lambda: agg.evaluate(y, y, ["f1", "accuracy"], by=by)) < 40


def test_too_many_segments_or_values_are_refused_before_they_take_memory():
    def too_many_segments():
        with pytest.raises(ValueError, match="2,000,001 segments, and the limit is 2,000,000"):
            agg.evaluate(y, y, by=by)

    def too_many_values():
        with pytest.raises(ValueError, match="30,000,000 values, and the limit is 20,000,000"):
            agg.evaluate(
                y[:30_000], y[:30_000], "f1", by=by[:30_000], per_label=True, labels=by[:1000]
            )

    y, by = np.zeros(2_000_001, dtype=np.int8), np.arange(2_000_001)
    assert peak_megabytes(too_many_segments) < 250
    assert peak_megabytes(too_many_values) < 20


@pytest.fixture
def pyplot():
    module = pytest.importorskip("matplotlib.pyplot")
    yield module
    module.close("all")


def test_dates_are_drawn_as_lines(log, pyplot):
    options = {"by": log[["region", "day"]], "confidence_level": 0.9, "n_resamples": 50}
    report = agg.evaluate(log.y, log.p, "recall", **options)
    ax, frame = report.plot(), report.to_frame()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["east", "west"]
    for line, band, (_, rows) in zip(
        ax.lines, ax.collections, frame.groupby("region"), strict=True
    ):
        np.testing.assert_array_equal(line.get_ydata(), rows["value"])
        np.testing.assert_array_equal(line.get_xdata(), rows["day"])
        assert band.get_paths()[0].vertices[:, 1].max() == rows["high"].max()


def test_other_keys_are_drawn_as_sorted_dots(pyplot):
    by = ["$a^$"] * 3 + ["b"] * 5
    ax = agg.evaluate(Y, P, "recall", by=by).plot()
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_yticklabels()] == ["b", r"\$a^\$"]
    assert list(ax.lines[0].get_xdata()) == [1, 0.5]


@pytest.mark.parametrize("key", ["region", "day"])
def test_a_total_has_axes_of_its_own(log, pyplot, key):
    report = agg.evaluate(log.y, log.p, ["recall", lambda tp, fp: 95 * tp - fp, "f1"], by=log[key])
    shares, totals = report.plot()
    values = report.to_frame()["value"]
    assert [len(ax.lines) for ax in (shares, totals)] == [2, 1]
    drawn = totals.lines[0].get_data()[key == "day"]
    assert sorted(drawn) == sorted(values[1::3])


def test_many_segments_are_drawn_by_their_extremes(pyplot):
    y, p = np.ones(10_000, dtype=int), (np.arange(100) < np.arange(100)[:, None]).ravel()
    ax = agg.evaluate(y, p, "recall", by=np.arange(10_000) // 100).plot()
    assert list(ax.lines[0].get_xdata()) == [
        k / 100 for k in (*range(99, 79, -1), *range(19, -1, -1))
    ]
    assert "of 100" in ax.get_ylabel()


def test_keys_with_a_time_zone_and_a_null_stay_apart():
    hours = pd.to_datetime(["2026-10-25 00:00", "2026-10-25 01:00", None], utc=True)
    keys = pd.Series(hours).dt.tz_convert("Europe/Berlin")  # both are 02:00 there
    for by in (keys, pl.from_pandas(keys), pa.array(keys)):
        frame = agg.evaluate([1, 1, 1], [1, 0, 1], "recall", by=by).to_frame()
        assert frame["value"].tolist() == [1, 0, 1]


def test_keys_in_an_arrow_dictionary_of_pandas():
    keys = pa.array(["b", "a", "b"]).dictionary_encode()
    by = pd.Series(keys, dtype=pd.ArrowDtype(keys.type))
    frame = agg.evaluate([1, 1, 1], [1, 0, 1], "recall", by=by).to_frame()
    assert frame[["segment", "value"]].to_numpy().tolist() == [["a", 0], ["b", 1]]


def test_an_undefined_measure_of_the_whole_matrix_is_unknown():
    y = [0, 1, 2, 2, 2]
    with warns("undefined_values", UserWarning, match="is NaN"):
        frame = agg.evaluate(y, y, "qwk", by=list("aaabb")).to_frame()
    np.testing.assert_array_equal(frame["value"], [1, np.nan])


def test_a_pos_label_among_many_classes_is_not_ignored_in_silence():
    y, p = ["ok", "ok", "fraud", "fraud", "spam"], ["ok", "ok", "fraud", "ok", "spam"]
    with warns("unused_pos_label"):
        agg.evaluate(y, p, "recall", pos_label="fraud")
    frame = agg.evaluate(y, p, "recall", pos_label="fraud", per_label=True).to_frame()
    assert frame.set_index("label")["value"]["fraud"] == 0.5


@pytest.mark.parametrize("hold", [list, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("other", ["SOUTH", " south ", "ｓｏｕｔｈ"])
def test_keys_that_look_alike(hold, other):
    with warns("alike_keys", MeasureWarning, match="look alike, but are different segments"):
        agg.evaluate([1, 1, 1], [1, 0, 1], "recall", by=hold(["south", other, "north"]))


@pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")
def test_an_infinite_end_is_drawn_to_the_edge_of_the_axes():
    y = np.repeat([1, 0], [50, 200])
    a, b = (np.repeat([1, 0, 1, 0], [30, 20, fp, 200 - fp]) for fp in (0, 10))
    options = {"confidence_level": 0.95, "undefined": "smooth", "random_state": 0}
    report = agg.evaluate([*y, *y], [*a, *b], "dor", by=np.repeat(["a", "b"], 250), **options)
    models = {"a": agg.IndicatorMatrix(y, a), "b": agg.IndicatorMatrix(y, b)}
    for result in (report, agg.compare(models, ["dor"], ["binary"], **options)):
        ax = result.plot()
        ends = np.array(ax.collections[0].get_segments())[..., 0]
        assert ends.max() == ax.get_xlim()[1] or ends.min() == ax.get_xlim()[0]


def test_the_warning_of_a_mean_names_its_undefined_labels():
    with warns("undefined_values", match="undefined for the label 'c', and counts as 0"):
        agg.evaluate(list("abc"), list("abb"), "precision")
