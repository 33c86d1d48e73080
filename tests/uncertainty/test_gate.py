"""``compare`` with ``y_true``, ``by`` and ``margin``."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import sklearn_aggmetrics as agg

from ..benchmarks import gate as simulation
from ..warned import warns


def segment(name, both=0, lost=0, gained=0, neither=0, negatives=0):
    """Return positives by which model finds them, and negatives of which both flag a tenth."""
    counts = [both, lost, gained, neither, negatives // 10, negatives - negatives // 10]
    columns = {"y": [1, 1, 1, 1, 0, 0], "old": [1, 1, 0, 0, 1, 0], "new": [1, 0, 1, 0, 1, 0]}
    return pd.DataFrame({key: np.repeat(own, counts) for key, own in columns.items()}).assign(
        region=name
    )


@pytest.fixture(scope="module")
def df():
    """Recall rises overall, and falls in the south. The models agree on the island."""
    parts = [
        segment("north", 1500, 20, 200, 280, 2000),
        segment("south", 100, 76, 0, 24, 200),
        segment("island", 30, neither=10, negatives=10),
    ]
    return pd.concat(parts, ignore_index=True)


def gate(df, measures="recall", **keywords):
    keywords = {"reference": "old", "by": df.region, "margin": 0.02, "random_state": 0} | keywords
    return agg.compare({"old": df.old, "new": df.new}, measures, y_true=df.y, **keywords)


def test_a_loss_in_one_segment_fails_although_the_whole_gains(df):
    comparison = gate(df)
    verdicts = comparison.verdicts.loc["new"].droplevel(["measure", "operator"])
    assert verdicts["verdict"].to_dict() == {
        "all": "pass",
        "island": "undecided",
        "north": "pass",
        "south": "fail",
    }
    assert comparison.passed is False
    assert verdicts["n"].tolist() == [4450, 50, 4000, 400]
    assert verdicts["difference"].tolist() == pytest.approx([104 / 2240, 0, 0.09, -0.38])
    assert verdicts["n_needed"].notna().tolist() == [False, True, False, False]
    assert verdicts.loc["island", "high"] == pytest.approx(0.088, abs=0.005)
    assert verdicts.loc["south", "p_value"] == pytest.approx(stats.binomtest(0, 76).pvalue)
    assert comparison.scores.loc["south"].to_numpy().tolist() == [[0.88, 0.5]]
    assert gate(df[df.region == "north"]).passed is True


def test_the_repr_leads_with_the_outcome_and_the_rows_that_decide_it(df):
    lines = repr(gate(df)).splitlines()
    assert (
        lines[0]
        == "Failed against 'old' with a margin of 0.02. Of 4 rows, 1 fails and 1 is undecided."
    )
    assert [line.split()[:3] for line in lines[2:4]] == [
        ["south", "recall", "fail"],
        ["island", "recall", "undecided"],
    ]
    assert repr(gate(df[df.region == "north"])).startswith("Passed")
    assert repr(gate(df[df.region != "south"])).startswith("Undecided")
    many = gate(df, by=np.where(df.region == "south", 99, np.arange(len(df)) % 30))
    assert repr(many).splitlines()[2].split()[:3] == ["99", "recall", "fail"]
    assert "20 of 32 rows" in repr(many)
    assert len(many.to_table()) == 32


def test_predictions_give_what_their_matrices_give(df):
    data = {"sample_weight": 1 + df.index % 3, "mask": df.index % 7 > 0, "pos_label": 0}
    matrices = {name: agg.IndicatorMatrix(df.y, df[name], **data) for name in ("old", "new")}
    options = {"by": pl.Series("region", df.region.tolist()), "random_state": 0}
    expected = agg.compare(matrices, "f1", reference="old", margin=0.02, **options)
    pd.testing.assert_frame_equal(gate(df, "f1", **options, **data).verdicts, expected.verdicts)


@pytest.mark.parametrize("kind", ["multiclass", "weights", "multilabel", "groups", "images"])
def test_each_segment_has_the_comparison_of_its_samples(kind):
    rng = np.random.default_rng(0)
    shape = (900, 4) if kind in ("multilabel", "images") else (900,)
    y, by = rng.integers(2 if kind == "multilabel" else 4, size=shape), np.arange(900) % 3
    if kind == "multiclass":
        y[by == 1] %= 3  # the models still predict the class that this segment lacks
    models = {k: np.where(rng.random(shape) < k, y, rng.permutation(y)) for k in (0.7, 0.8)}
    extra = {"weights": {"sample_weight": rng.uniform(1, 3, 900)}}
    extra = (extra | {"groups": {"groups": np.arange(900) // 9}}).get(kind, {})
    measures = ["f1_macro", "recall_samples", "subset_accuracy", ("recall", None)]
    options = {"reference": 0.7, "elementwise": kind == "images", "undefined": 0, "random_state": 0}
    found = agg.compare(models, measures, y_true=y, by=by, **options, **extra)
    for key, at in {"all": by >= 0, 0: by == 0, 1: by == 1}.items():
        own = {name: predicted[at] for name, predicted in models.items()}
        given = {name: column[at] for name, column in extra.items()}
        alone = agg.compare(own, measures, y_true=y[at], **options, **given)
        np.testing.assert_allclose(found.scores.loc[key], alone.scores)
        ends = ["difference", "low", "high"]
        np.testing.assert_allclose(
            found.verdicts.loc[0.8, key][ends], alone.verdicts[ends], 0, 0.03
        )
    if kind == "multiclass":
        expected = f1_score(y[by == 1], models[0.7][by == 1], labels=[0, 1, 2], average="macro")
        assert found.scores.loc[1].iloc[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 2, 5, 20])
@pytest.mark.parametrize("y", [[0], [1], [0, 1]])
@pytest.mark.parametrize("p", [[0], [1], [0, 1], [1, 0, 0]])
def test_a_small_segment_on_which_the_models_agree_never_passes(df, size, y, p):
    small = {"y": np.resize(y, size), "old": np.resize(p, size), "new": np.resize(p, size)}
    both = pd.concat([df[::10], pd.DataFrame(small).assign(region="few")], ignore_index=True)
    measures = ["recall", "precision", "fpr", "f1_macro", "mcc", "accuracy", "selection_rate"]
    verdicts = gate(both, measures, n_resamples=200, undefined="fallback").verdicts
    assert verdicts.loc["new", "few"]["verdict"].tolist() == ["undecided"] * 7


def test_a_segment_with_no_positives_has_no_recall(df):
    comparison = gate(pd.concat([df, segment("empty", negatives=5000)], ignore_index=True))
    assert comparison.scores.loc["empty"].isna().all(axis=None)
    assert comparison.verdicts.loc["new", "empty"]["verdict"].item() == "undecided"


def test_a_segment_of_one_group_is_undecided_and_the_warning_names_it(df):
    with warns("unreliable_interval", match="region=south"):
        comparison = gate(df, groups=np.where(df.region == "south", -1, df.index))
    assert comparison.verdicts.loc["new", "south"]["verdict"].item() == "undecided"


def test_the_direction_of_the_measure_decides_what_a_loss_is(df):
    measures = ["recall", "fnr", "selection_rate"]
    verdicts = gate(df, measures, margin=0.03).verdicts.loc["new"]
    assert verdicts.loc["north", "verdict"].tolist() == ["pass", "pass", "fail"]
    assert verdicts.loc["south", "verdict"].tolist() == ["fail", "fail", "fail"]
    assert verdicts.loc["north", "best"].tolist() == ["new", "new", None]
    assert gate(df, "selection_rate", margin=0.3).passed


def test_a_margin_of_0_asks_for_a_gain(df):
    verdicts = gate(df, ["recall", "specificity"], margin=0, by=None).verdicts
    assert verdicts["verdict"].tolist() == ["pass", "undecided"]


def test_each_measure_has_its_margin(df):
    def profit(tp, fp):
        return 10 * tp - fp

    margin = {"sensitivity": 0.5, "f1": 0.4, ("f1", "macro"): 0.3, profit: 20}
    for measures in (["recall", "f1", "f1_macro", profit], None):
        verdicts = gate(df, measures, margin=margin).verdicts.loc["new", "island"]
        assert verdicts["margin"].tolist() == [0.5, 0.4, 0.3, 20]
        assert verdicts["verdict"].tolist() == ["pass", "pass", "pass", "undecided"]
        assert verdicts["n_needed"].isna().all()  # more samples would not help a total


def test_every_model_is_judged_against_the_reference(df):
    models = {"new": df.new, "old": df.old, "perfect": df.y}
    options = {"reference": "old", "by": df.region, "margin": 0.1, "random_state": 0}
    comparison = agg.compare(models, "recall", y_true=df.y, **options)
    assert comparison.verdicts["verdict"].tolist() == ["pass"] * 3 + ["fail"] + ["pass"] * 4
    assert comparison.to_table().iloc[0, :4].tolist() == ["new", "south", "recall", "fail"]


@pytest.mark.parametrize(("both", "lost", "gained"), [(400, 10, 10), (400, 12, 5), (100, 1, 3)])
def test_the_samples_that_are_asked_for_decide(both, lost, gained):
    rows = segment("a", both, lost, gained, negatives=100)
    first = gate(rows, by=None, margin=0.01).verdicts.iloc[0]
    assert first["verdict"] == "undecided"
    factor = first["n_needed"] / first["n"]
    for copies, is_decided in ((np.ceil(factor), True), (max(factor // 3, 1), False)):
        again = gate(rows, by=None, margin=0.01, sample_count=np.full(len(rows), int(copies)))
        assert (again.verdicts["verdict"].item() != "undecided") == is_decided


@pytest.mark.parametrize(
    ("measure", "table"),
    [("recall", [[1720, 280], [100, 100]]), ("selection_rate", [[1920, 2080], [120, 280]])],
)
def test_the_gap_between_two_groups(df, measure, table):
    df = df.assign(new=np.where((df.region == "north") & (df.y == 1), df.new | df.old, df.new))
    groups = dict(list(df[df.region != "island"].groupby("region")))
    models, y_true = ({name: own[key] for name, own in groups.items()} for key in ("new", "y"))
    options = {"paired": False, "reference": "south", "random_state": 0}
    found = agg.compare(models, measure, y_true=y_true, **options).verdicts.iloc[0]
    sizes = np.sum(table, axis=1)
    shares = np.array(table)[:, 0] / sizes
    gap, reach = shares[0] - shares[1], 1.96 * np.sqrt((shares * (1 - shares) / sizes).sum())
    assert found["difference"] == pytest.approx(gap)
    assert [found["low"], found["high"]] == pytest.approx([gap - reach, gap + reach], abs=0.01)


def test_folds_take_a_margin():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = (X[:, 0] + rng.normal(0, 0.3, 400) > 0).astype(int)
    columns = {"old": X, "same": X[:, :1], "blind": X[:, 1:]}
    folds = {k: agg.cross_val_counts(LogisticRegression(), own, y) for k, own in columns.items()}
    comparison = agg.compare(folds, "accuracy", reference="old", margin=0.05)
    assert comparison.verdicts["verdict"].tolist() == ["pass", "fail"]
    assert repr(comparison).startswith("Failed")


def test_the_keys_of_the_whole_and_of_missing_values_are_no_segments_keys(df):
    by = df.region.map({"north": "all", "south": "missing"})
    keys = gate(df, by=by).scores.index.get_level_values("region")
    assert keys.tolist() == ["(all)", "all", "missing", "(missing)"]


def test_several_keys(df):
    day = pd.to_datetime(np.where(df.index % 2, "2026-01-02", "2026-01-01"))
    comparison = gate(df, by={"day": day, "region": df.region})
    assert comparison.verdicts.index.names == ["model", "day", "region", "measure", "operator"]
    assert comparison.to_table().iloc[0, :4].tolist() == ["2026-01-01", "south", "recall", "fail"]


@pytest.mark.parametrize("margin", [None, 0.02])
def test_text_stays_text(df, margin):
    models = {"<b>$old$": df.old, "n": df.new}
    options = {"by": {"<u>": "<i>$\\x$\n" + df.region}, "reference": "<b>$old$", "margin": margin}
    comparison = pickle.loads(pickle.dumps(agg.compare(models, "recall", y_true=df.y, **options)))
    assert not any(tag in comparison._repr_html_() for tag in ("<b>", "<i>", "<u>"))
    assert len(repr(comparison).splitlines()) <= 7
    table = comparison.to_table()
    assert table.columns.is_unique
    assert {type(cell) for cell in table.to_numpy().ravel()} == {str}
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = comparison.plot()
    ax.figure.canvas.draw()
    pyplot.close(ax.figure)
    assert ax.get_yticklabels()[1].get_text() == r"<i>\$\\x\$\nisland:  recall"


def test_one_warning_holds_every_mistake(df):
    by = df.region.where(df.index % 2 == 0, df.region.str.title())[::-1]
    with warns("misordered_index") as found:
        gate(df, by=by)
    assert [own.message.codes for own in found] == [("misordered_index", "alike_keys")]


@pytest.mark.parametrize(
    ("keywords", "match"),
    [
        ({"reference": None}, "with reference="),
        *(({"margin": bad}, "margin holds") for bad in (-0.02, np.nan, np.inf, True, "0.02")),
        ({"margin": {"f1": 0.02}}, "no entry for 'recall'"),
        ({"margin": {"recall": 0.02, "f1": 0.02}}, "entry for 'f1', which is not compared"),
        ({"paired": False}, "by splits the samples"),
        ({"by": [0, 1]}, "by has 2"),
        ({"by": {"measure": range(4450)}}, "column named 'measure'"),
        ({"sample_weight": {"old": None}}, "keys are not the models' names"),
    ],
)
def test_bad_arguments(df, keywords, match):
    with pytest.raises(ValueError, match=match):
        gate(df, **keywords)


def test_identifiers_as_keys_are_refused_at_once():
    y = np.arange(100_001) % 2
    with pytest.raises(ValueError, match="limit is 100,000 rows"):
        agg.compare({"old": y, "new": y}, "recall", y_true=y, by=np.arange(len(y)))


def test_what_needs_y_true_or_a_margin_says_so(df):
    with pytest.raises(TypeError, match="y_true="):
        agg.compare({"old": df.old, "new": df.new})
    with pytest.raises(TypeError, match="pos_label says how to read predictions"):
        agg.compare(dict.fromkeys("ab", agg.IndicatorMatrix(df.y, df.old)), pos_label=1)
    with pytest.raises(TypeError, match="operators="):
        gate(df, average="macro")
    with pytest.raises(AttributeError, match="no margin"):
        _ = gate(df, margin=None).passed


@pytest.mark.slow
def test_a_model_that_loses_the_margin_rarely_passes():
    # At a true rate of 3%, more than 12 in 200 come up less than once in a hundred times.
    assert simulation.pass_rate(200, [2000], 0.05, [0.02], n_resamples=500) <= 12 / 200


def test_equal_models_mostly_pass():
    assert simulation.pass_rate(25, [2000] * 5, 0.05, [0] * 5, n_resamples=500) >= 0.8


@pytest.mark.parametrize("small", [[7] * 4, [7, 7, 9, 12, 15]])
def test_a_small_segment_with_few_of_many_classes_has_a_wide_interval(small):
    y = np.append(np.arange(100) % 20, small)
    options = {"by": np.arange(len(y)) >= 100, "reference": "old", "margin": 0.02}
    comparison = agg.compare({"old": y, "new": y}, "precision", y_true=y, random_state=0, **options)
    verdicts = comparison.verdicts.iloc[-4:]
    assert verdicts["verdict"].tolist() == ["undecided"] * 4
    assert (verdicts["low"] < -0.1).all()


def test_money_for_each_sample(df):
    def caught(tp, fn, *, amount):
        return amount * tp / (amount * (tp + fn))

    amount = 1.0 + df.index % 5
    found = gate(df, caught, sample_data={"amount": amount}).scores
    weighted = gate(df, "recall", sample_weight=amount).scores
    np.testing.assert_allclose(found, weighted)


@pytest.mark.parametrize(("size", "verdict"), [(15, "undecided"), (60, "undecided"), (300, "pass")])
def test_few_multilabel_samples_do_not_rule_out_that_some_are_wholly_wrong(size, verdict):
    # Random answers on 5% of the samples would cost the margin, and 60 samples often have none.
    y = np.random.default_rng(0).random((size, 30)) < 0.3
    options = {"y_true": y, "reference": "old", "margin": 0.02, "random_state": 0}
    operators = ["micro", "weighted"]
    comparison = agg.compare({"old": y, "new": y}, "label_accuracy", operators, **options)
    assert comparison.verdicts["verdict"].tolist() == [verdict] * 2


def test_a_gate_on_two_words_needs_the_positive_one():
    y = np.repeat(["fraud", "ok"], [2000, 8000])
    models = {
        name: np.where(np.arange(len(y)) < n, "ok", y) for name, n in [("a", 200), ("b", 300)]
    }
    options = {"y_true": y, "reference": "a", "margin": 0.02}
    with pytest.raises(ValueError, match="Pass pos_label="):
        agg.compare(models, "recall", **options)
    assert not agg.compare(models, "recall", pos_label="fraud", **options)
    assert agg.compare(models, "recall_micro", **options)
    with pytest.raises(ValueError, match="pos_label="):
        agg.evaluate(y, models["a"], "selection_rate")


def test_the_table_has_the_failing_rows_first(df):
    assert gate(df).to_table()["verdict"].iloc[0] == "fail"


@pytest.mark.parametrize("answer", ["unsure", None])
@pytest.mark.parametrize("first", ["a", "b"])
def test_an_invalid_answer_does_not_turn_a_gate_on_two_words_into_an_average(answer, first):
    y = np.repeat(["fraud", "ok"], [2000, 8000]).astype(object)
    models = {
        name: np.where(np.arange(len(y)) < n, "ok", y) for name, n in [("a", 200), ("b", 300)]
    }
    models[first][-1] = answer
    options = {"y_true": y, "reference": "a", "margin": 0.02}
    with pytest.raises(ValueError, match="Pass pos_label="):
        agg.compare(models, "recall", **options)
    assert not agg.compare(models, "recall", pos_label="fraud", **options)


def test_a_gate_on_two_of_three_classes_needs_no_positive_one():
    y = np.repeat(["ash", "elm", "oak"], 1000)
    options = {"y_true": y, "labels": ["ash", "elm"], "reference": "a", "margin": 0.02}
    assert agg.compare({"a": y, "b": y}, "recall", undefined="fallback", **options).passed
