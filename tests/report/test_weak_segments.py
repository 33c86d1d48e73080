"""``find_weak_segments`` finds what is planted, and nothing else."""

import datetime

import numpy as np
import pandas as pd
import pytest

import sklearn_aggmetrics as agg

from ..benchmarks.weak_segments import NOISE, PLANTED, columns, noise, planted, with_errors
from ..warned import warns

SIZE = 3000
FEATURES = columns(np.random.default_rng(0), SIZE, 3)
IS_WEAK = (FEATURES["x1"] == 2).to_numpy()


def find(*arguments, **options):
    return agg.find_weak_segments(*arguments, **{"random_state": 0} | options)


def predictions(is_weak=IS_WEAK, n_classes=2, shape=()):
    rng = np.random.default_rng(1)
    y = rng.integers(n_classes, size=(len(is_weak), *shape))
    rate = np.where(is_weak, 0.45, 0.05).reshape(-1, *[1] * len(shape))
    return y, with_errors(rng, y, rate, n_classes)


def rows_of(conditions, frame):
    """Apply the conditions as a user would."""
    is_inside = np.ones(len(frame), dtype=bool)
    for name, wanted in conditions.items():
        if wanted is None:
            is_inside &= frame[name].isna().to_numpy()
        elif isinstance(wanted, pd.Interval):
            is_inside &= [pd.notna(value) and value in wanted for value in frame[name]]
        else:
            is_inside &= [pd.notna(value) and value == wanted for value in frame[name]]
    return is_inside


def test_a_planted_segment_of_three_conditions_is_found_with_an_honest_value():
    found = [find(*planted(np.random.default_rng(seed))) for seed in range(20)]
    first = pd.DataFrame([own.iloc[0] for own in found if len(own)])
    assert sum(own == PLANTED for own in first["conditions"]) >= 18
    assert first["value"].mean() == pytest.approx(0.75, abs=0.02)
    assert first["rest"].mean() == pytest.approx(0.9, abs=0.005)
    assert sum(map(len, found)) <= 22


@pytest.mark.parametrize("kind", NOISE)
def test_noise_is_not_reported(kind):
    calls = (noise(kind, np.random.default_rng(seed), 2000) for seed in range(10))
    assert sum(len(find(*own, max_conditions=2, **more)) > 0 for own, more in calls) <= 1


def test_no_rows_have_the_same_columns():
    y, p = predictions()
    some, none = find(y, p, FEATURES), find(y, y, FEATURES)
    expected = ["segment", "conditions", "n", "value", "low", "high", "rest", "p_adjusted"]
    assert some.columns.tolist() == none.columns.tolist() == expected
    assert none.empty
    assert some.dtypes.iloc[2:].equals(none.dtypes.iloc[2:])
    pd.testing.assert_frame_equal(some, find(y, p, FEATURES))


@pytest.mark.parametrize(
    "measure", ["accuracy", "precision", "fpr", "mcc", "dor", "f1_macro", "matthews_corrcoef"]
)
def test_measures_of_either_direction(measure):
    y, p = predictions()
    [row] = find(y, p, FEATURES, measure).itertuples()
    assert (row.segment, row.conditions, row.n) == ("x1 = 2", {"x1": 2}, IS_WEAK.sum())
    assert row.low < agg.score(y[IS_WEAK], p[IS_WEAK], measure) < row.high
    assert row.rest == pytest.approx(
        agg.score(y[~IS_WEAK], p[~IS_WEAK], measure), 0.4 if measure == "dor" else 0.03, 0.02
    )


@pytest.mark.parametrize("operator", ["micro", "macro", "weighted", "samples"])
@pytest.mark.parametrize(
    ("n_classes", "shape", "data"),
    [
        (5, (), {}),
        (5, (), {"labels": [1, 2]}),
        (5, (), {"task": "ordinal"}),
        (2, (4,), {}),
        (2, (4,), {"tnorm": "product"}),
        (3, (4,), {"elementwise": True}),
        (2, (), {"prevalence": 0.1}),
        (2, (), {"mask": np.arange(SIZE) % 3 > 0}),
        (2, (), {"sample_weight": np.arange(SIZE) % 3}),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_every_operator_on_every_kind_of_data(operator, n_classes, shape, data):
    y, p = predictions(IS_WEAK, n_classes, shape)
    found = find(y, p, FEATURES, "error_rate", operator, **data)
    assert found["conditions"].tolist() == [{"x1": 2}]
    report = agg.evaluate(y, p, ("error_rate", operator), by=IS_WEAK, **data).to_frame()
    assert found[["rest", "value"]].iloc[0].tolist() == pytest.approx(report["value"], abs=0.06)


def test_a_measure_with_columns_finds_where_the_money_is_lost():
    def caught(tp, fn, *, amount):
        return amount * tp / (amount * (tp + fn))

    def profit(tp, fp, *, amount):
        return amount * tp - 10 * fp

    y, rng = np.arange(SIZE) % 4 > 0, np.random.default_rng(0)
    p = with_errors(rng, y, 0.2)
    money = {"amount": rng.uniform(5, 15, SIZE) * np.where(IS_WEAK & (y != p), 5, 1)}
    assert find(y, p, FEATURES, "recall").empty
    assert find(y, p, FEATURES, caught, sample_data=money)["segment"].tolist() == ["x1 = 2"]
    with pytest.raises(ValueError, match="divide a total"):
        find(y, p, FEATURES, profit, sample_data=money)


def test_the_measure_decides_what_is_weak():
    y, _ = predictions()
    p = np.where(IS_WEAK, 1, y)
    assert find(y, p, FEATURES, "precision")["segment"].tolist() == ["x1 = 2"]
    assert find(y, p, FEATURES, "recall").empty


@pytest.mark.parametrize("measure", ["f1", "precision", "recall", "mcc", "matthews_corrcoef"])
def test_a_segment_with_no_positives_is_not_weak_for_that(measure):
    y = predictions()[0] * ~IS_WEAK
    assert find(y, with_errors(np.random.default_rng(2), y, 0.1), FEATURES, measure).empty


@pytest.mark.parametrize("measure", ["recall_macro", "f1_macro", "precision_weighted"])
def test_a_segment_that_lacks_some_classes_is_not_weak_for_that(measure):
    y = predictions(n_classes=8)[0] % np.where(IS_WEAK, 2, 8)
    found = find(y, with_errors(np.random.default_rng(2), y, 0.1, 8), FEATURES, measure)
    assert {"x1": 2} not in found["conditions"].tolist()


@pytest.mark.parametrize("measure", ["f1_macro", "gmean_macro"])
def test_a_mean_over_small_classes_is_not_weak_for_its_bias(measure):
    n_alarms = 0
    for seed in range(30):
        y = (rng := np.random.default_rng(seed)).integers(50, size=4000)
        n_alarms += len(find(y, with_errors(rng, y, 0.6, 50), columns(rng, 4000, 6), measure)) > 0
    assert n_alarms <= 1


def test_repeated_samples_of_a_group_are_no_evidence():
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(50)
    y, features = rng.integers(2, size=100), columns(rng, 100, 4).iloc[groups]
    arguments = y[groups], with_errors(rng, y, 0.2)[groups], features
    assert len(find(*arguments))
    assert find(*arguments, groups=groups).empty
    assert len(find(*predictions(), FEATURES, groups=np.arange(SIZE) // 5)) == 1


def test_the_split_does_not_follow_errors_that_were_drawn_with_the_same_seed():
    y = np.arange(SIZE) % 2
    p = with_errors(np.random.default_rng(0), y, np.where(IS_WEAK, 0.3, 0.1))
    assert find(y, p, FEATURES, random_state=0)["value"].tolist() == pytest.approx([0.7], abs=0.07)


def test_the_copies_of_a_row_are_split():
    y, p, device = [1, 1, 1, 1], [1, 0, 1, 0], {"device": ["a", "a", "b", "b"]}
    [row] = find(y, p, device, sample_count=[9000, 1000, 700, 300]).itertuples()
    assert (row.conditions, row.n) == ({"device": "b"}, 1000)
    assert (row.value, row.rest) == pytest.approx((0.7, 0.9), abs=0.05)


def test_separate_segments_each_get_one_row_and_copies_none():
    is_other = (FEATURES["x1"] == 0) & (FEATURES["x2"] == 3)
    features = FEATURES.assign(copy=FEATURES["x1"])
    found = find(*predictions(IS_WEAK | is_other.to_numpy()), features)
    assert found["segment"].tolist() == ["x1 = 2", "x1 = 0 and x2 = 3"]
    assert found["p_adjusted"].is_monotonic_increasing


def test_min_size_and_max_conditions_are_kept():
    y, p = predictions(IS_WEAK & (FEATURES["x0"] == 0).to_numpy())
    assert find(y, p, FEATURES)["segment"].tolist() == ["x0 = 0 and x1 = 2"]
    for options in ({"min_size": 300}, {"max_conditions": 1}):
        assert find(y, p, FEATURES, **options)["n"].min() > 300


RANKS = np.random.default_rng(3).permutation(SIZE)
IS_HIGH = RANKS >= 0.75 * SIZE
DAYS = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(RANKS, "D"))
KINDS = {
    "float": RANKS / 7,
    "float32": (RANKS / 7).astype(np.float32),
    "infinite": np.where(RANKS > 0.85 * SIZE, np.inf, RANKS / 7),
    "mostly zero": RANKS * IS_HIGH,
    "nullable": pd.array(np.where(RANKS < 100, None, RANKS), dtype="Int64"),
    "unsigned": pd.array(RANKS.astype(np.uint64) + np.uint64(2**63), dtype="UInt64"),
    "objects": pd.Series(RANKS, dtype=object),
    "missing number": np.where(IS_HIGH, np.nan, RANKS),
    "missing text": np.where(IS_HIGH, None, "a"),
    "missing date": DAYS.mask(IS_HIGH),
    "time": DAYS,
    "time zone": DAYS.dt.tz_localize("Asia/Tokyo"),
    "duration": DAYS - DAYS.min(),
    "boolean": IS_HIGH,
    "category": pd.Categorical(np.where(IS_HIGH, 1000, RANKS % 50)),
    "mixed": np.array([1, "$<b>"], dtype=object)[IS_HIGH * 1],
}


@pytest.mark.parametrize("kind", KINDS)
def test_conditions_select_the_segment_in_any_kind_of_column(kind):
    features = FEATURES.assign(**{kind: KINDS[kind]})
    [row] = find(*predictions(IS_HIGH), features).itertuples()
    is_inside = rows_of(row.conditions, features)
    assert is_inside.sum() == row.n
    assert (is_inside == IS_HIGH).mean() > 0.96


def test_polars_gives_what_pandas_gives():
    pl = pytest.importorskip("polars")
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(rank)) for rank in RANKS]
    table = {"day": days, "text": np.where(IS_WEAK, None, "a").tolist(), "x": RANKS[::-1] / 7}
    y, p = predictions(IS_HIGH & IS_WEAK)
    found = find(y, p, pl.DataFrame(table, schema_overrides={"text": pl.Categorical}))
    assert found["segment"].tolist() == ["day > 2030-02-27 00:00:00 and text is missing"]
    pd.testing.assert_frame_equal(found, find(y, p, pd.DataFrame(table)))


def test_the_columns_of_an_array_go_by_position():
    found = find(*predictions(), FEATURES.to_numpy())
    assert (found["segment"][0], found["conditions"][0]) == ("column 1 = 2", {1: 2})


def test_identifiers_and_columns_of_many_values():
    features = {f"id{at}": np.roll(RANKS, at).astype(str) for at in range(4)}
    features |= {f"shop{at}": (np.roll(RANKS, at) % 90).astype(str) for at in range(4)}
    found = find(*predictions(), features | dict(FEATURES), max_conditions=4)
    assert found["segment"].tolist() == ["x1 = 2"]


def test_many_classes_are_searched_by_right_and_wrong():
    assert find(*predictions(n_classes=3000), FEATURES)["segment"].tolist() == ["x1 = 2"]


def test_progress_is_printed_on_request(capsys):
    find(*predictions(), FEATURES)
    assert not capsys.readouterr().out
    find(*predictions(), FEATURES, verbose=1)
    assert "[find_weak_segments] 7 of 7 combinations" in capsys.readouterr().out


def test_features_in_another_order_are_warned_of():
    y, p = predictions()
    with warns("misordered_index"):
        find(pd.Series(y), p, FEATURES[::-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": np.zeros((SIZE, 67))}, "limit of 50,000"),
        ({"features": np.zeros((SIZE, 6)), "max_conditions": 10**9}, "at most 5"),
        ({"features": FEATURES[:10]}, "features has 10"),
        ({"features": FEATURES[["x0", "x0"]]}, "name of its own"),
        ({"features": {}}, "one or more columns"),
        ({"features": {"tags": pd.Series([[1]] * SIZE)}}, "'tags' of features holds collections"),
        ({"features": "region"}, "features is of type str"),
        ({"min_size": 0}, "min_size must be"),
        ({"max_conditions": 1.5}, "max_conditions must be"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"measure": "selection_rate"}, "no direction"),
        ({"measure": "f1", "operator": None}, "one number"),
        ({"measure": lambda tp, fp: 5 * tp - fp}, "changes with the number of samples"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        find(*predictions(), **{"features": FEATURES} | options)


@pytest.mark.parametrize(
    "spelled",
    [lambda day: day.dt.date.astype("date32[pyarrow]"), lambda day: day.dt.to_period("D")],
    ids=["Arrow", "periods"],
)
def test_days_in_any_type_give_a_range(spelled):
    day = pd.Series(pd.date_range("2026-01-01", periods=100).repeat(20))
    y = np.arange(2000) % 2
    p = np.where(day > "2026-03-21", 0, y)
    day = day.mask(day.index < 3)
    found = agg.find_weak_segments(y, p, {"day": spelled(day)}, random_state=0)
    expected = agg.find_weak_segments(y, p, {"day": day}, random_state=0)
    assert len(found) == 1
    assert found[["segment", "n"]].equals(expected[["segment", "n"]])


@pytest.mark.parametrize("hold", [np.array, list, pd.Categorical, lambda keys: {"key": keys}])
def test_keys_with_no_index_are_not_taken_for_misordered(hold):
    y = pd.Series(np.arange(200) % 2).sample(frac=1, random_state=0)
    keys = np.arange(200) // 100
    p = np.where(keys, 0, y)
    assert agg.evaluate(y, p, "recall", by=hold(keys)).to_frame().value.tolist() == [1, 0]
    assert not agg.compare(
        {"a": y, "b": p}, "recall", y_true=y, reference="a", by=hold(keys), margin=0.1
    ).passed
    assert len(agg.find_weak_segments(y, p, hold(keys), random_state=0)) == 1
    with warns("misordered_index"):
        agg.evaluate(y, p, "recall", by=pd.Series(keys))


def test_multilabel_data_is_searched_by_the_share_of_wholly_right_samples():
    y = np.eye(3, dtype=int)[np.arange(600) % 3] | [1, 0, 0]
    shop = np.arange(600) // 300
    found = agg.find_weak_segments(y, y * shop[:, None], {"shop": shop}, random_state=0)
    assert found[["segment", "value", "rest"]].to_numpy().tolist() == [["shop = 0", 0, 1]]
