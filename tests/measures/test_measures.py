"""The registry, and measures as objects."""

import copy
import dataclasses
import functools
import math
import pickle
import statistics
import threading

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer_names

import sklearn_aggmetrics as agg

from ..warned import warns


def hits(tp, fp, fn, tn):
    return tp / (tp + fn)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("MCC", "mcc"), ("Hit Rate", "recall"), ("G-Mean", "gmean"), ("F-1", "f1"), (" F0.5", "f0.5")],
)
def test_spellings_of_a_name(spelling, name):
    assert agg.get_measure(spelling).name == name


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("specifity", "Did you mean 'specificity'"),
        ("mcc_macro", "pass 'mcc'"),
        ("average_precision", "scikit-learn has it"),
    ],
)
def test_an_unknown_name_gets_a_hint(name, hint):
    with pytest.raises(ValueError, match=hint):
        agg.get_measure(name)


def test_what_is_no_measure_is_refused():
    with pytest.raises(TypeError, match="a name, a Measure or a formula"):
        agg.get_measure(3)


def test_listing_and_table_follow_the_registry():
    assert len(agg.list_measures()) == 21
    assert len(agg.list_measures(decomposable=True)) == 14
    assert len(agg.list_measures(skew_invariant=True)) == 7
    agg.register_measure("misses", lambda tp, fp, fn, tn: fn)
    table = agg.measure_table()
    assert table.index.tolist() == agg.list_measures()
    assert table.loc["misses", "scoring"] == "neg_misses"
    assert set(table["scoring"]) <= set(get_scorer_names())


def test_inference_agrees_with_every_declaration():
    report = agg.verify_inference()
    assert [name for name in report if report[name]["agrees"]] == agg.list_measures()


@pytest.mark.parametrize("name", agg.list_measures(decomposable=True))
def test_coefficients_give_the_formula(name):
    measure, counts = agg.get_measure(name), (7, 3, 5, 11)
    assert measure.numerator(counts) / measure.denominator(counts) == approx(measure.fn(*counts))


def test_only_a_decomposable_measure_has_a_denominator():
    with pytest.raises(ValueError, match="not decomposable"):
        agg.get_measure("mcc").denominator((1, 2, 3, 4))


def test_a_measure_is_immutable():
    measure = agg.get_measure("f1")
    with pytest.raises(dataclasses.FrozenInstanceError):
        measure.fallback = 1.0
    with pytest.raises(TypeError):
        measure.evidence["decomposable"] = None
    assert copy.deepcopy(measure) is measure


class Callable:
    def __call__(self, fn, tn, tp, fp):
        return hits(tp, fp, fn, tn)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, c, d: a / (a + c),
        lambda *v: v[0] / (v[0] + v[2]),
        lambda tn, fp, fn, tp: tp / (tp + fn),
        lambda TN, FP, FN, TP: TP / (TP + FN),
        lambda tn, fn, /, fp, *, tp: tp / (tp + fn),
        lambda tp, fn, _fp, _tn: tp / (tp + fn),
        lambda tn, fp, fn, tp, FP=0, FN=1: tp / (tp + FP * fp + FN * fn),
        lambda true_pos, true_neg, false_pos, false_neg: true_pos / (true_pos + false_neg),
        lambda n_tp, falseNegatives, fp_count, tn: n_tp / (n_tp + falseNegatives),
        lambda hits, misses, false_alarms, correct_negatives: hits / (hits + misses),
        lambda tp, fp, fn, tn: np.sum([tp]) / np.sum([tp, fn]),
        functools.partial(lambda scale, tp, fp, fn, tn: scale * tp / (tp + fn), 1),
        Callable(),
    ],
)
def test_ways_to_write_a_formula(formula):
    agg.register_measure("own", formula)
    y, p = [0, 0, 0, 1, 1, 2], [0, 1, 1, 1, 1, 0]
    assert agg.score(y, p, "own", None).tolist() == approx([1 / 3, 1, 0])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda tp, fp, fn, tn: tp / (tp + fp), math.nan),
        (lambda tp, fp, fn, tn: min(1.0, tp / (tp + fp)), math.nan),
        (lambda tp, fp, fn, tn: np.where(tp / (tp + fp) < 0.5, 0, 1), math.nan),
        (lambda tp, fp, fn, tn: 1 / (1 + fn / tp), math.nan),
        (lambda tp, fp, fn, tn: math.log(tp), math.nan),
        (lambda tp, fp, fn, tn: np.log(tp), math.nan),
        (lambda tp, fp, fn, tn: (tp - 1) ** 0.5, math.nan),
        (lambda tp, fp, fn, tn: tp / (tp + fp) if tp + fp else 0.25, 0.25),
        (lambda tp, fp, fn, tn: np.where(tp + fp > 0, tp / (tp + fp), 0.25), 0.25),
        (lambda tp, fp, fn, tn: np.where(tp + fp > 0, round(tp / (tp + fp), 2), 0.25), 0.25),
        (lambda tp, fp, fn, tn: int(np.where(tp + fp > 0, 100 * tp / (tp + fp), 25)), 25),
        (lambda tp, fp, fn, tn: np.where(tp + fp > 0, tp / (tp + fp), 0.25).item(), 0.25),
        (lambda tp, fp, fn, tn: round(tp / (tp + fp), 2), math.nan),
        (lambda tp, fp, fn, tn: np.nan_to_num(tp / (tp + fp), nan=0.25), 0.25),
        (lambda tp, fp, fn, tn: np.nan_to_num(tn / fp, posinf=100), 100),
        (lambda tp, fp, fn, tn: np.where(np.isinf(tn / fp), 9, tn / fp), 9),
        (lambda tp, fp, fn, tn: np.where(np.isnan(tn / fp), 0, tn / fp), math.nan),
        (lambda tp, fp, fn, tn: np.digitize(-fn / tp, [-1, 0]), math.nan),
        (lambda tp, fp, fn, tn: np.where(fp, tn / fp, 1) / ((fn > 0) + (tn > 0)), math.nan),
        (lambda tp, fp, fn, tn: statistics.harmonic_mean([tp / (tp + fp), tn]), math.nan),
        (lambda tp, fp, fn, tn: np.ma.divide(tp, tp + fp), math.nan),
    ],
)
def test_where_a_formula_is_undefined(formula, expected):
    agg.register_measure("own", formula, greater_is_better=True)
    assert agg.score([0, 1], [0, 0], "own", undefined="propagate") == approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("fallback", "expected", "effect"), [(None, 0.5, "is left out"), (0, 0.25, "counts as 0")]
)
def test_the_default_rule_uses_the_fallback(fallback, expected, effect):
    agg.register_measure("own", lambda tp, fp, fn, tn: tp / (tp + fp), fallback=fallback)
    with warns(
        "undefined_values",
        UndefinedMetricWarning,
        match=f"own is undefined for the label 1.*{effect}",
    ):
        assert agg.score([0, 1], [0, 0], "own", "macro") == expected


@pytest.mark.parametrize(
    ("name", "formula", "options", "error", "message"),
    [
        ("f1", hits, {"overwrite": True}, ValueError, "built-in"),
        ("Dice", hits, {"overwrite": True}, ValueError, "built-in"),
        ("own", hits, {"aliases": ["tpr"]}, ValueError, "built-in"),
        ("accuracy", hits, {"overwrite": True}, ValueError, "scikit-learn's"),
        ("log_loss", lambda tp, fp, fn, tn: fp, {}, ValueError, "'neg_log_loss'"),
        ("mcc_macro", hits, {}, ValueError, "scoring string of the measure 'mcc'"),
        ("neg_fpr", hits, {}, ValueError, "scoring string of the measure 'fpr'"),
        ("taken", lambda tp, fp: tp - fp, {}, ValueError, "overwrite=True"),
        ("taken", hits, {"fallback": 1}, ValueError, "overwrite=True"),
        ("taken", lambda tp, cost: tp, {"overwrite": True}, TypeError, "four counts"),
        ("own", lambda tp, tn, fp, other: tp, {}, TypeError, "four counts"),
        ("own", lambda tp, fp, fn, tn, cost: tp, {}, TypeError, "default"),
        ("own", lambda tp, fp, fn, tn: None, {}, TypeError, "not a number"),
        ("own", lambda tp, fp, fn, tn: (tp, fp), {}, TypeError, "not a number"),
        ("own", lambda tp, fp, fn, tn: tp / 0, {}, ValueError, "undefined everywhere"),
        ("own", "tp / (tp + fn)", {}, TypeError, "must be a function"),
        ("own", lambda tp, fp, fn, tn: tp + fp, {}, ValueError, "greater_is_better="),
        ("own", hits, {"decomposable": True}, TypeError, "linear="),
        ("own", hits, {"linear": (1, 2)}, ValueError, "four coefficients"),
        ("own", hits, {"greater_is_better": "no"}, TypeError, "True or False"),
        ("own", hits, {"fallback": math.nan}, ValueError, "finite"),
        (" ", hits, {}, ValueError, "no name"),
    ],
)
def test_a_failed_registration_changes_nothing(name, formula, options, error, message):
    taken = agg.register_measure("taken", hits)
    before = agg.list_measures(), get_scorer_names()
    with pytest.raises(error, match=message):
        agg.register_measure(name, formula, **options)
    assert (agg.list_measures(), get_scorer_names()) == before
    assert agg.get_measure("taken") is taken


def test_overwriting_and_removing_leave_no_strings_behind():
    before = set(get_scorer_names())
    agg.register_measure("My Score", hits, aliases="mine")
    assert {"my_score_macro", "My Score_macro", "mine"} <= set(get_scorer_names())
    agg.register_measure("my_score", lambda tp, fp, fn, tn: fn, overwrite=True)
    suffixes = ("", "_micro", "_macro", "_weighted", "_samples")
    assert set(get_scorer_names()) - before == {f"neg_my_score{suffix}" for suffix in suffixes}
    agg.unregister_measure("my_score")
    assert set(get_scorer_names()) == before
    with pytest.raises(ValueError, match="built in"):
        agg.unregister_measure("f1")


def test_a_formula_whose_variable_has_changed_gives_no_number():
    for cost in (1, 5):
        agg.register_measure(f"cost_{cost}", lambda tp, fp, fn, tn: cost * fn + fp)  # noqa: B023
    assert agg.score([1, 1], [1, 0], "cost_5") == 5
    with pytest.raises(ValueError, match="cost=cost"):
        agg.score([1, 1], [1, 0], "cost_1")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_measures_pickle_by_value_under_public_names(protocol):
    assert pickle.loads(pickle.dumps(agg.get_measure("mcc"), protocol)) is agg.get_measure("mcc")
    measure = agg.register_measure("own", lambda tn, fn, fp, tp: tp / (tp + fn), fallback=0)
    saved = pickle.dumps([measure, agg.get_measure("mcc")], protocol)
    assert b"sklearn_aggmetrics._" not in saved
    agg.unregister_measure("own")
    loaded = pickle.loads(saved)[0]
    assert agg.get_measure("own") is loaded
    assert (loaded.properties, loaded.fallback) == (measure.properties, 0)
    assert loaded.fn(1, 0, 3, 0) == 0.25


def test_a_formula_that_holds_another_pickles_under_public_names():
    f1 = agg.get_measure("f1").fn
    saved = pickle.dumps(agg.register_measure("own", lambda *counts: 1 - f1(*counts)))
    assert b"sklearn_aggmetrics._" not in saved
    assert pickle.loads(saved).fn(1, 1, 1, 0) == 0.5


def test_the_first_format_of_a_saved_measure_opens():
    """This is what saved files hold: a change that fails here breaks them."""
    witness = ((1, 1, 1, 1), (2, 1, 2, 1))
    proved = {"basis": "proved", "witness": (), "note": "It is so."}
    state = {
        "format": 1,
        "name": "saved",
        "aliases": ("kept",),
        "fallback": 0.0,
        "function": pickle.dumps(hits),
        "properties": {
            "linear": ((1, 0, 0, 0), (1, 0, 1, 0)),
            "skew_invariant": False,
            "tn_dependent_at_zero": False,
            "greater_is_better": True,
            "evidence": {
                "decomposable": proved,
                "skew_invariant": {"basis": "witness", "witness": witness, "note": ""},
                "tn_dependent_at_zero": proved,
                "greater_is_better": proved,
            },
        },
        "probed": (7 / 12, 70_001 / 75_004),
    }
    measure = object.__new__(agg.Measure)
    measure.__setstate__(state)
    assert agg.score([1, 1, 0], [1, 0, 0], "kept") == 0.5
    assert measure.evidence["skew_invariant"].witness == witness
    saved_again = measure.__getstate__() | {"format": 1, "function": state["function"]}
    assert saved_again["properties"].pop("constraint") is None
    assert {key: saved_again[key] for key in state} == state


def test_a_formula_that_loops_or_looks_up_is_not_tried_on_large_counts():
    def pairs(tp, fp, fn, tn):
        return sum(1 for _ in range(int(tp)) for _ in range(int(tn)))

    agg.register_measure("pairs", pairs)
    agg.register_measure("prize", lambda tp, fp, fn, tn: [0, 10, 30, 70][int(tp)])
    assert agg.score([1, 1, 0], [1, 1, 0], "pairs") == 2
    assert agg.score([1, 1, 0], [1, 1, 0], "prize") == 30


def test_loading_never_replaces_a_measure():
    saved = pickle.dumps(agg.register_measure("own", hits))
    current = agg.register_measure("own", lambda tp, fp, fn, tn: tp, overwrite=True)
    with warns(
        "redefined_measure", agg.ScoringStringWarning, match="differs from the one registered"
    ):
        loaded = pickle.loads(saved)
    assert agg.get_measure("own") is current
    assert loaded([1, 1, 0], [1, 0, 0]) == 0.5


def test_a_formula_that_cannot_be_pickled_says_so():
    lock = threading.Lock()
    measure = agg.register_measure("own", lambda tp, fp, fn, tn: tp if lock else 0)
    with pytest.raises(pickle.PicklingError, match="'own' can't be pickled"):
        pickle.dumps(measure)
