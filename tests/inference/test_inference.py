"""Inference: right answers, witnesses that hold, and no proof of what is false."""

import collections
import importlib.util
import itertools
import math
import pickle
import random
import sys
import threading
import time
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._inference import _probe, _proofs, _witnesses

from .. import random_programs
from ..certificates import NAMES, check_witnesses, no_ratio_fits
from ..formulas import CASES, LOOPING, kinked_recall, recall
from ..warned import warns

CERTAIN = ("proved", "witness")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Stop inference's clock, so that no verdict depends on the speed of the machine."""
    clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(_probe, "time", clock)
    return clock


def infer(fn, seed=0):
    properties = agg.infer_properties(fn, seed=seed)
    check_witnesses(fn, properties)
    return properties


def bases(properties):
    return [properties.evidence[name].basis for name in NAMES]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_formulas_as_users_write_them(case, clock):
    if case.fn in LOOPING:
        clock.perf_counter = time.perf_counter
    properties = infer(case.fn)
    for name, letter, basis in zip(NAMES, case.truth, bases(properties), strict=True):
        if letter == "?":
            assert basis == "sampled" or getattr(properties, name) is False, name
        elif letter != ".":
            assert str(getattr(properties, name))[0] == letter.upper(), name
            assert letter.islower() or basis in CERTAIN, name


def test_a_slow_branch_does_not_hide_what_lies_beyond_it(clock):
    def formula(tp, fp, fn, tn):
        clock.now += 1e-3 if 30 < tp + fn < 60 else 1e-6
        return tp / (tp + fn) / (2 if tp + fn == 73_519 else 1)

    assert bases(infer(formula))[:2] == ["witness", "witness"]


@pytest.mark.parametrize(
    "formula",
    [
        lambda tp, fp, fn, tn: tp / max(tp + fn, 1) / (2 if round(tn) == 213 else 1),
        lambda tp, fp, fn, tn: tp / max(tp + fn, 1) / (2 if float(str(tn)) == 213 else 1),
        lambda tp, fp, fn, tn: tp / (tp + fn) / (lambda x: 1 + (float(str(x)) == 187))(tn),
    ],
)
def test_a_branch_at_a_small_integer_is_found(formula):
    """From Python 3.14, co_consts has no small integers, other than the first constant."""
    properties = infer(formula)
    assert (properties.decomposable, properties.skew_invariant) == (False, False)


def test_a_slow_formula_is_tried_on_fewer_counts(clock):
    def formula(*counts):
        clock.now += 0.01
        return kinked_recall(*counts)

    assert bases(infer(formula)) == ["witness", "witness", "proved", "proved"]
    assert clock.now < 30


def test_published_and_tricky_formulas(shared_file):
    spec = importlib.util.spec_from_file_location("formulas", shared_file("formulas.py"))
    formulas = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(formulas)
    for case in formulas.CASES:
        properties = infer(case.fn)
        for name in NAMES:
            assert getattr(properties, name) == getattr(case, name), (case.name, name)
        assert set(bases(properties)[:2]) <= set(CERTAIN), case.name


@pytest.mark.parametrize("name", agg.list_measures())
def test_what_is_declared_of_a_builtin_is_proved_or_shown(name):
    measure = agg.get_measure(name)
    properties = infer(measure)
    assert [getattr(properties, key) for key in NAMES] == [getattr(measure, key) for key in NAMES]
    assert properties.linear == measure.linear
    assert set(bases(properties)) <= set(CERTAIN)


def dot(weights, counts):
    return sum(weight * count for weight, count in zip(weights, counts, strict=True))


DISGUISES = [
    lambda top, bottom, other: top / bottom,
    lambda top, bottom, other: 1 - (bottom - top) / bottom if bottom else -1,
    lambda top, bottom, other: (top / other) / (bottom / other + 1e-12),
    lambda top, bottom, other: top * other / math.sqrt((bottom * other) ** 2),
    lambda top, bottom, other: np.where(other > 977, top / bottom, (top + bottom) / bottom - 1),
    lambda top, bottom, other: (max(top, other) + min(top, other) - other) / bottom,
]


@pytest.mark.parametrize("seed", range(12))
def test_a_linear_fraction_in_disguise_is_found(seed):
    rng = random.Random(seed)
    a = [rng.randint(-90, 90) / 10 for _ in range(4)]
    b = rng.sample([1, rng.randint(0, 9), rng.randint(0, 9), rng.randint(0, 3)], 4)
    other, disguise = [rng.randint(1, 5) for _ in range(4)], DISGUISES[seed % len(DISGUISES)]
    properties = infer(lambda *v: disguise(dot(a, v), dot(b, v), dot(other, v)), seed)
    assert properties.linear == (tuple(a), tuple(b))
    assert properties.evidence["decomposable"].basis == "proved"


@pytest.mark.parametrize("seed", range(15))
def test_a_narrow_band_is_found_wherever_it_lies(seed):
    rng = random.Random(seed)
    weights = rng.sample([rng.randint(1, 7), rng.randint(0, 7), rng.randint(0, 2), 0], 4)
    inside = [math.ceil(10 ** rng.uniform(0, 9)) for _ in range(4)]
    low, width = dot(weights, inside) + 0.5, rng.choice([0, 0, 3])

    def banded(*v):  # the constant that it holds is not where the band is
        return recall(*v) + (0 <= (3 * dot(weights, v) + 1.5) / 3 - low <= width) / 100

    properties = infer(banded, seed)
    assert (properties.decomposable, properties.skew_invariant) == (False, False)
    assert bases(properties)[:2] == ["witness", "witness"]


@pytest.mark.parametrize("seed", range(6, 12))
def test_a_rising_function_of_the_two_rates_is_skew_invariant(seed):
    rng = random.Random(seed)
    bends = [math.sqrt, math.exp, np.log1p, lambda x: x**3, lambda x: x / (2 - x)]
    (first, second), weight = rng.sample(bends, 2), rng.randint(1, 9) / 10
    properties = infer(
        lambda tp, fp, fn, tn: first(tp / (tp + fn)) + weight * second(tn / (tn + fp))
    )
    assert [getattr(properties, name) for name in NAMES] == [False, True, True, True]
    assert bases(properties) == ["witness", "proved", "witness", "proved"]


@pytest.mark.parametrize("seed", range(16))
def test_the_prover_is_right_with_no_counterexample_to_stop_it(seed, monkeypatch):
    monkeypatch.setattr(_witnesses.Search, "suspects", lambda *_: [])
    monkeypatch.setattr(_proofs.Tree, "replay", lambda *_: {})
    source = random_programs.program(random.Random(seed))
    properties = agg.infer_properties(random_programs.compiled(source))
    assert random_programs.refuted(source, properties) == [], source


@pytest.mark.parametrize("seed", range(100, 110))
def test_random_programs_get_true_proofs_and_witnesses(seed):
    source = random_programs.program(random.Random(seed))
    properties = infer(random_programs.compiled(source), seed)
    assert random_programs.refuted(source, properties) == [], source


def test_the_check_of_a_witness_can_fail():
    points = agg.infer_properties(kinked_recall).evidence["decomposable"].witness
    # What a formula gives where its denominator is 0 rules nothing out.
    assert not no_ratio_fits(
        [*points, (0, 3, 0, 5)], [*(Fraction(v[0], v[0] + v[2]) for v in points), 7]
    )


def test_a_proof_is_dropped_if_the_real_function_disagrees():
    def absorbed(tp, fp, fn, tn):  # recall in exact arithmetic, and quarters in floats
        return (tp / (tp + fn) + 2.0**50) - 2.0**50

    assert bases(infer(absorbed))[0] == "sampled"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (
            lambda tp, fp, fn, tn: 1 - (5 * fn + fp) / (tp + fp + fn + tn),
            "(1, 0, -4, 1), (1, 1, 1, 1)",
        ),
        (lambda tp, fp, fn, tn: tp / (tp + 0.3 * fp + 0.7 * fn), "(10, 0, 0, 0), (10, 3, 7, 0)"),
        (lambda tp, fp, fn, tn: -0.1 * 3 * tp / (-tp - fn), "(0.3, 0, 0, 0), (1, 0, 1, 0)"),
        (lambda tp, fp, fn, tn: float(str(1 - 5 * fn / (tp + fn))), "(1, 0, -4, 0), (1, 0, 1, 0)"),
    ],
)
def test_coefficients_are_clean(formula, expected):
    assert repr(infer(formula).linear) == f"({expected})"


def test_a_guard_that_is_dropped_is_mentioned():
    assert "1e-09" in infer(lambda tp, fp, fn, tn: tp / (tp + fn + 1e-9)).summary()
    assert "guard" not in infer(recall).summary()


def test_the_kinked_formula_is_shown_with_its_condition_and_counts():
    measure = agg.register_measure("<kinked>", kinked_recall)
    label, pooled = measure.evidence["decomposable"].witness[:2]
    assert pooled == tuple(2 * count for count in label)
    assert (kinked_recall(*label), kinked_recall(*pooled)) == (0.25, 0.5)
    for text in (measure.summary(), repr(measure), repr(measure.properties)):
        assert all(part in text for part in ("tp + fn >= 2000", str(label), str(pooled)))
        assert max(map(len, text.splitlines())) <= 81
    page = measure._repr_html_()
    assert all(part in page for part in ("tp + fn &gt;= 2000", str(label), "&lt;kinked&gt;"))


def test_a_formula_that_moves_both_ways_needs_a_direction():
    def predicted(tp, fp, fn, tn):
        return tp + fp

    with pytest.raises(ValueError, match="greater_is_better=") as caught:
        agg.register_measure("own", predicted)
    witness = infer(predicted).evidence["greater_is_better"].witness
    assert [str(point) in str(caught.value) for point in witness] == [True] * 4
    measure = agg.register_measure("own", predicted, greater_is_better=False)
    assert (measure.greater_is_better, bases(measure)[3]) == (False, "declared")


@pytest.mark.parametrize(
    ("formula", "name", "value"),
    [
        (kinked_recall, "skew_invariant", True),
        (kinked_recall, "linear", ((1, 0, 0, 0), (1, 0, 1, 0))),
        (recall, "linear", ((1, 0, 0, 0), (1, 1, 0, 0))),
        (recall, "greater_is_better", False),
        (lambda tp, fp, fn, tn: tn / (tn + fp), "tn_dependent_at_zero", False),
    ],
)
def test_a_contradicted_declaration_stands_with_a_warning(formula, name, value):
    with pytest.raises(agg.MeasureWarning):  # the tests make it an error
        agg.register_measure("own", formula, **{name: value})
    assert "own" not in agg.list_measures()
    with warns(
        "contradicted", agg.MeasureWarning, match=rf"{name}=.* contradicts .*\(\d+, \d+, \d+, \d+\)"
    ):
        measure = agg.register_measure("own", formula, **{name: value})
    assert getattr(measure, name) == value
    assert "declared" in bases(measure)
    assert not agg.verify_inference("own")["own"]["agrees"]


def test_a_true_declaration_is_silent():
    agg.register_measure("own", recall, linear=((2, 0, 0, 0), (2, 0, 2, 0)), skew_invariant=True)
    agg.register_measure("kinked", kinked_recall, linear=None, skew_invariant=False)
    assert all(row["agrees"] for row in agg.verify_inference(["own", "kinked"]).values())


def test_a_formula_with_two_answers_is_refused():
    rng, calls, best = random.Random(0), itertools.count(), [0.0]

    def running_best(*v):
        best[0] = max(best[0], v[0])
        return best[0]

    for formula in (
        lambda *v: recall(*v) + 1e-6 * rng.random(),
        lambda *v: recall(*v) * (next(calls) % 97 > 0),
        running_best,
    ):
        with pytest.raises(ValueError, match="two answers"):
            agg.register_measure("own", formula)


def test_a_formula_that_always_fails_shows_its_own_error():
    with pytest.raises(TypeError, match=r"(?s)interpreted as an integer.*int\(tp\)"):
        agg.infer_properties(lambda tp, fp, fn, tn: sum(range(tp)))
    with pytest.raises(TypeError, match="not a number"):
        agg.infer_properties(lambda tp, fp, fn, tn: None if tp + fn == 73_519 else tp)


def test_inference_leaves_no_trace():
    seen, memo = [], {}

    def remembering(tp, fp, fn, tn):
        seen.append(tp)
        memo["last"] = math.sqrt(tp / max(tp + fn, 1))
        if not fp:
            warnings.warn("no false positives", stacklevel=1)
        return memo["last"]

    def state():
        return math.sqrt, np.sqrt, sys.gettrace(), list(warnings.filters), np.geterr()

    before = state()
    with ThreadPoolExecutor(3) as pool:
        first, *others = [*pool.map(infer, [recall] * 3), infer(recall)]
    assert others == [first] * 3
    with warnings.catch_warnings(action="error"):
        assert bases(agg.infer_properties(remembering))[1] == "proved"
    assert state() == before
    assert {type(x) for x in (*seen, *memo.values())} == {float}


def test_other_threads_keep_their_warnings():
    started, resume = threading.Event(), threading.Event()

    def waiting(tp, fp, fn, tn):
        started.set()
        resume.wait()
        return tp

    with (
        warnings.catch_warnings(record=True, action="always") as seen,
        ThreadPoolExecutor() as pool,
    ):
        inference = pool.submit(agg.infer_properties, waiting)
        started.wait()
        with warnings.catch_warnings():  # as scikit-learn does in every fit
            warnings.warn("during", stacklevel=1)
            resume.set()
            inference.result()
        warnings.warn("after", stacklevel=1)
    assert [str(warning.message) for warning in seen] == ["during", "after"]


def test_threads_may_overwrite_one_name():
    def register(cost):
        return agg.register_measure("own", lambda tp, fp, fn, tn: cost * fn + fp, overwrite=True)

    with ThreadPoolExecutor(3) as pool:
        measures = list(pool.map(register, [2, 3, 4]))
    assert agg.get_measure("own") in measures


def test_nothing_is_proved_where_the_formula_cannot_be_watched():
    def typed(tp, fp, fn, tn):
        return tp / (tp + fn) / (2 if type(tp) is float and 7 * tp + fp == 358_638 else 1)

    found, outer = [], sys.gettrace()
    sys.settrace(lambda *_: found.append(agg.infer_properties(typed)))  # as at a debugger's prompt
    try:
        recall(1, 1, 1, 1)
    finally:
        sys.settrace(outer)
    assert bases(found[0]) == ["sampled"] * 4


def test_a_formula_that_keeps_its_values_goes_on_working():
    log = types.SimpleNamespace(total=0.0, recent=collections.deque(), best=0.0)

    def logged(tp, fp, fn, tn):
        value = tp / max(tp + fn, 1)
        log.total += value
        log.best = max(log.best, value)
        log.recent.append(value)
        return value

    measure = agg.register_measure("own", logged)
    assert measure([1, 1, 0], [1, 0, 0]) == 0.5
    assert all(0 <= float(x) <= 1 or repr(x) == "nan" for x in log.recent)


def test_evidence_pickles_under_public_names():
    properties = infer(kinked_recall)
    saved = pickle.dumps([properties, properties.evidence["decomposable"]])
    assert b"sklearn_aggmetrics._" not in saved
    assert pickle.loads(saved) == [properties, properties.evidence["decomposable"]]


def test_the_inferred_denominator_gives_the_identity_on_data():
    rng = np.random.default_rng(0)
    truth = rng.random((500, 4)) < [0.5, 0.2, 0.1, 0.05]
    predicted = truth ^ (rng.random(truth.shape) < 0.2)
    measure = agg.register_measure("own", lambda tp, fp, fn, tn: 1 / (1 + (0.3 * fp + fn) / tp))
    cells = [(t & p).sum(axis=0) for p in (predicted, ~predicted) for t in (truth, ~truth)]
    mean = np.average(measure(truth, predicted, operator=None), weights=measure.denominator(cells))
    assert measure(truth, predicted, operator="micro") == approx(mean)


def test_only_inference_loads_sympy(run_python):
    printed = run_python(
        """
        import pickle, sys
        import sklearn_aggmetrics as agg

        for name in agg.list_measures():
            measure = pickle.loads(pickle.dumps(agg.get_measure(name)))
            measure([0, 1, 1, 0], [0, 1, 0, 1]), measure.summary(), measure._repr_html_()
        print(sorted({"sympy", "mpmath"} & set(sys.modules)))
        """
    )
    assert printed.strip() == "[]"
