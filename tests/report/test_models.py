"""Several models in one report, and the table for a paper."""

import pickle

import numpy as np
import pandas as pd
import pytest

import sklearn_aggmetrics as agg

from ..warned import warns

Y, OLD, NEW = [1, 1, 0, 1, 0, 0, 1, 0], [1, 0, 0, 1, 1, 0, 1, 0], [1, 1, 0, 1, 1, 0, 1, 0]
MODELS, REGION = {"old": OLD, "new": NEW}, {"region": ["south"] * 4 + ["north"] * 4}


def noisy_models(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(2 if kind != "multiclass" else 3, size=(3000, 3))
    y = y if kind == "multilabel" else y[:, 0]
    models = {share: np.where(rng.random(y.shape) < share, y, y[::-1]) for share in (0.9, 0.6)}
    return y, models, rng.choice(["b", "a", None], 3000)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("per_label", [False, True])
def test_each_model_has_the_numbers_that_it_has_alone(kind, per_label):
    y, models, by = noisy_models(kind)
    options = {"by": by, "per_label": per_label, "baseline": True, "confidence_level": 0.9}
    options |= {"n_resamples": 100, "random_state": 0, "undefined": "fallback"}
    report = agg.evaluate(y, models, ["f1", "recall"], **options)
    frame = report.to_frame()
    assert (frame.columns[0], report.models, report.by) == ("model", (0.9, 0.6), ("segment",))
    for name, predicted in models.items():
        alone = agg.evaluate(y, predicted, ["f1", "recall"], **options).to_frame()
        own = frame[frame["model"] == name].drop(columns="model").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone)


def test_the_models_of_a_segment_are_printed_together():
    report = agg.evaluate(Y, MODELS, "recall", by=REGION)
    assert report.to_table().to_numpy().tolist() == [
        ["north", "old", "4", "1.000"],
        ["north", "new", "4", "1.000"],
        ["south", "old", "4", "0.667"],
        ["south", "new", "4", "1.000"],
    ]
    assert repr(report).splitlines()[:2] == ["region  model  n  recall", "north   old    4   1.000"]
    assert report.to_dict()["recall/south/old"] == pytest.approx(2 / 3)


def test_a_label_that_one_model_predicts_stays_in_its_segment():
    models = {"old": list("abab"), "new": list("cbab")}
    options = {"by": [0, 0, 1, 1], "per_label": True, "undefined": 0}
    table = agg.evaluate(list("abab"), models, "f1", **options).to_table()
    lines = table["segment"] + table["label"] + table["model"].str[0]
    assert lines.tolist() == ["0ao", "0an", "0bo", "0bn", "0cn", "1ao", "1an", "1bo", "1bn"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_models_share_their_operators(order):
    models = dict([("two", OLD), ("three", [2, *OLD[1:]])][::order])
    assert set(agg.evaluate(Y, models, "f1").to_frame()["operator"]) == {"macro"}
    assert set(agg.evaluate(Y, models, "f1", pos_label=1).to_frame()["operator"]) == {"binary"}


def test_one_warning_names_the_models_concerned():
    with warns("undefined_values") as found:
        agg.evaluate(Y, {**MODELS, "shy": [0] * 8}, "precision")
    assert [str(own.message).startswith("Model 'shy': precision") for own in found] == [True]
    with warns("undefined_values") as found:
        agg.evaluate(Y, MODELS, "recall", by=Y)
    assert [str(own.message).count("recall") for own in found] == [1]


@pytest.mark.parametrize(
    ("models", "keywords", "match"),
    [
        ({}, {}, "no models"),
        ({None: OLD}, {}, "no name"),
        ({"old": OLD, "short": OLD[1:]}, {}, "Model 'short': y_true has 8"),
        (MODELS, {"by": {"model": Y}}, "by has a column named 'model'"),
    ],
)
def test_bad_models(models, keywords, match):
    with pytest.raises(ValueError, match=match):
        agg.evaluate(Y, models, **keywords)


WORDS = np.array(["no", "yes"], dtype=object)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "keywords"),
    [
        (list(WORDS[Y]), WORDS[OLD], {"pos_label": "yes"}),
        (list(WORDS[Y]), np.array(OLD) * 0.8, {"pos_label": "yes"}),
        (list(WORDS[Y]), np.eye(2)[OLD] * 0.8 + 0.1, {"top_k": 1}),
        (list(WORDS[Y]), WORDS[OLD], {"prevalence": {"yes": 0.1, "no": 0.9}}),
        (["?", *WORDS[Y][1:]], WORDS[OLD], {"ignore_index": "?"}),
        ([None, *WORDS[Y][1:]], WORDS[OLD], {"mask": np.arange(8) > 0}),
        (pd.Categorical(WORDS[Y], ["yes", "no"], ordered=True), WORDS[OLD], {"task": "ordinal"}),
        (pd.Series(Y, dtype="Int64"), OLD, {}),
        (np.eye(2)[Y], np.eye(2)[OLD] * 0.8 + 0.1, {}),
        ([{word} for word in WORDS[Y]], [{word} for word in WORDS[OLD]], {}),
        (np.reshape(Y, (2, 4)), np.reshape(OLD, (2, 4)), {"elementwise": True}),
    ],
)
def test_any_truth_is_read_as_for_one_model(y_true, y_pred, keywords):
    alone = agg.evaluate(y_true, y_pred, **keywords).to_frame()
    both = agg.evaluate(y_true, {"a": y_pred, "b": y_pred}, **keywords).to_frame()
    pd.testing.assert_frame_equal(both.drop(columns="model")[: len(alone)], alone)


def test_each_models_index_is_checked():
    models = {"old": pd.Series(WORDS[OLD]), "new": pd.Series(WORDS[NEW])[::-1]}
    with warns("misordered_index", match="Model 'new'"):
        agg.evaluate(pd.Series(WORDS[Y]), models)


def test_dask_columns():
    da = pytest.importorskip("dask.array")
    models = {name: da.from_array(np.array(own), 3) for name, own in MODELS.items()}
    found = agg.evaluate(da.from_array(np.array(Y), 3), models)
    assert found.to_dict() == agg.evaluate(Y, MODELS).to_dict()


def test_no_two_columns_of_the_table_have_one_name():
    measures = ["f1", "f1_macro", "f1_micro", "recall"]
    table = agg.evaluate(Y, MODELS, measures, by={"recall": [0] * 8}, baseline=True).to_table()
    assert list(table) == [
        *("recall", "model", "n", "f1", "f1_baseline", "f1_macro", "f1_macro_baseline"),
        *("f1_micro", "f1_micro_baseline", "recall (2)", "recall_baseline"),
    ]
    assert {type(cell) for cell in table.to_numpy().ravel()} == {str}


def test_the_table_is_never_shortened():
    by = [f"{'x' * 30}{at // 2:03}{'x' * 30}" for at in range(200)]
    assert agg.evaluate([0, 1] * 100, [0, 1] * 100, by=by).to_table()["segment"].tolist() == by[::2]


@pytest.fixture
def table():
    models = {"[0, 1) & 5%": OLD, "a|b <i> *c* $_d_\\": NEW}
    return agg.evaluate(Y, models, "f1_macro").to_table()


def test_text_stays_text_in_latex(table):
    pytest.importorskip("jinja2", minversion="3.1.2")
    lines = table.to_latex().splitlines()
    assert lines[2] == r"model & n & f1\_macro \\"
    assert lines[4] == r"{}[0, 1) \& 5\% & 8 & 0.750 \\"
    assert lines[5].startswith(
        r"a\textbar{}b \textless{}i\textgreater{} *c* \$\_d\_\textbackslash{} &"
    )
    assert table.to_latex(escape=True, index=False) == table.to_latex()
    assert "f1_macro" in table.to_latex(escape=False)
    assert r"f1\_macro & 0.750" in table.set_index("model").T.to_latex()
    assert "model" not in table.to_latex(columns=["f1_macro"])


def test_text_stays_text_in_markdown(table):
    pytest.importorskip("tabulate")
    cells = [
        [c.strip() for c in line[2:-2].split(" | ")] for line in table.to_markdown().split("\n")
    ]
    assert cells[0] == ["model", "n", "f1_macro"]
    assert cells[2] == [r"[0, 1) \& 5%", "8", "0.750"]
    assert cells[3][0] == r"a\|b \<i> \*c\* \$\_d\_" + "\\\\"


def test_the_table_pickles_as_a_plain_frame(table):
    assert b"sklearn_aggmetrics" not in pickle.dumps(table)
    assert pickle.loads(pickle.dumps(table)).equals(pd.DataFrame(table))


@pytest.fixture
def pyplot():
    module = pytest.importorskip("matplotlib.pyplot")
    yield module
    module.close("all")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_models_are_drawn_side_by_side(pyplot):
    ax = agg.evaluate(Y, {"$old": OLD, "new": NEW}, ["recall", "precision"]).plot()
    assert legend_of(ax) == [r"\$old", "new"]
    assert [text.get_text() for text in ax.get_yticklabels()] == ["recall", "precision"]
    assert [list(line.get_xdata()) for line in ax.lines] == [[0.75, 0.75], [1, 0.8]]
    assert [line.get_ydata().round().tolist() for line in ax.lines] == [[0, 1], [0, 1]]
    assert (ax.lines[0].get_ydata() < ax.lines[1].get_ydata()).all()


@pytest.mark.parametrize("by", [REGION, pd.to_datetime(["2026-01-01"] * 4 + ["2026-01-02"] * 4)])
def test_with_keys_each_measure_has_its_own_axes(pyplot, by):
    report = agg.evaluate(Y, MODELS, ["recall", "precision"], by=by)
    assert [legend_of(ax) for ax in report.plot()] == [["old", "new"]] * 2
    names = ["recall, old", "precision, old", "recall, new", "precision, new"]
    assert legend_of(report.plot(ax=pyplot.subplots()[1])) == names


def test_segments_whose_mean_is_mostly_of_classes_that_they_lack_are_named():
    y = np.arange(1200) // 100
    p = np.where(np.arange(1200) % 10, y, np.arange(1200) // 10 % 12)
    with warns("never_true_classes", match="f1 is off by over a quarter in 4 segments"):
        agg.evaluate(y, p, "f1", by=y // 3)
    assert agg.evaluate(y, p, "f1_weighted", by=y // 3).to_frame().value.min() > 0.9
    assert agg.evaluate(y, p, "f1", by=np.arange(1200) % 7).to_frame().value.min() > 0.85
