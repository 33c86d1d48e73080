"""A formula gives on many counts at once what it gives on each four scalars."""

import dataclasses
import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._measures._formula import Formula

from ..formulas import CASES

_RNG = np.random.default_rng(0)
COUNTS = np.hstack(
    [
        np.transpose(list(itertools.product([0.0, 1.0, 2.0, 7.0], repeat=4))),
        _RNG.integers(0, 300, (4, 1000)),
        _RNG.lognormal(0, 3, (4, 250)),
    ]
)


def added_in_place(tp, fp, fn, tn):
    total = tp
    total += fp
    return tp / total


def catches_everything(tp, fp, fn, tn):
    try:
        penalty = math.log(max(fp - 290, 1))
    except Exception:
        penalty = 0
    return tp - penalty


def halved_until_small(tp, fp, fn, tn):
    while tp > 1:
        tp /= 2
    return tp


@dataclasses.dataclass
class Held:
    tp: float
    fp: float


def copied(tp, fp, fn, tn):
    counts = dataclasses.asdict(Held(tp, fp))
    return -1.0 if 40 < counts["tp"] < 43 else tp


def raises_on_division(tp, fp, fn, tn):
    with np.errstate(divide="raise", invalid="raise"):
        try:
            precision = np.divide(tp, tp + fp)
        except FloatingPointError:
            precision = 0.0
    return tp if 0.8 < precision < 0.81 else 0.0


def matched(tp, fp, fn, tn):
    match fp == 42:
        case True:
            return -1.0
    return tp


TRICKY = [
    copied,
    raises_on_division,
    matched,
    lambda tp, fp, fn, tn: -1 if np.isscalar(fp) and fp == 42 else tp,
    lambda tp, fp, fn, tn: -1 if type(fp) is float and fp + fn == 0 else tp,
    lambda tp, fp, fn, tn: -1 if str(fp) == "42.0" else tp,
    lambda tp, fp, fn, tn: tp - ((np.sqrt(fp) > 16) + (np.sqrt(fn) > 16)),
    lambda tp, fp, fn, tn: tp * ~(np.sqrt(fp) > 16),
    added_in_place,
    catches_everything,
    halved_until_small,
    lambda tp, fp, fn, tn: tp / np.sum([tp, fp]),
    lambda tp, fp, fn, tn: tp / np.max([tp + fp, 1e-9]),
    lambda tp, fp, fn, tn: tp * np.any(tp > 1),
    lambda tp, fp, fn, tn: np.mean([tp / (tp + fn), tn / (tn + fp)]),
    lambda tp, fp, fn, tn: 2 / (1 / tp + 1 / tn),
    lambda tp, fp, fn, tn: min(1, tp / fp),
    lambda tp, fp, fn, tn: np.where(tp + fp > 0, tp / (tp + fp), 0),
    lambda tp, fp, fn, tn: (tp > 3) + (tn > 3),
    lambda tp, fp, fn, tn: (tp - fp) ** 0.5 if tp > fp else -math.inf,
    lambda tp, fp, fn, tn: tp if isinstance(tp, float) else -1,
    lambda tp, fp, fn, tn: tp + tp.is_integer(),
    lambda tp, fp, fn, tn: np.array([tp, fp, fn, tn]) @ [3, -1, -5, 0],
    lambda tp, fp, fn, tn: {0.0: -1}.get(tp, tp),
    lambda tp, fp, fn, tn: tp / math.sqrt((tp + fp) * (tp + fn)),
    lambda tp, fp, fn, tn: math.sqrt(tp - fp) + math.log(fn) + math.exp(3 * tn),
    lambda tp, fp, fn, tn: math.log(tp + 1, 3) + math.hypot(fp, fn, tn),
    lambda tp, fp, fn, tn: math.pow(tp - fp, 0.5) + math.fabs(fn - tn) + math.hypot(fp, 2),
    lambda tp, fp, fn, tn: tp // 2,
    lambda tp, fp, fn, tn: tp,
]


@pytest.mark.parametrize("function", TRICKY + [case.fn for case in CASES])
def test_many_counts_give_the_values_of_each(function):
    formula, given = Formula(function), COUNTS.copy()
    try:
        with np.errstate(all="ignore"):
            expected = [formula.value(counts) for counts in COUNTS.T.tolist()]
    except RuntimeError:  # a formula's own error must not be lost either
        with pytest.raises(RuntimeError):
            formula.on_cells(given)
        return
    assert_allclose(formula.on_cells(given, keep_infinite=True), expected, rtol=1e-11, atol=1e-14)
    assert (given == COUNTS).all()


def test_a_threshold_search_does_not_call_a_formula_for_each_score():
    calls = []

    def f1(tp, fp, fn):
        calls.append(1)
        return 2 * tp / (2 * tp + fp + fn) if tp else 0.0

    scores, luck = np.random.default_rng(0).random((2, 5000))
    measure = agg.make_measure(f1)
    calls.clear()
    found, expected = (agg.best_threshold(luck < scores, scores, m) for m in (measure, "f1"))
    assert (found.threshold, found.score) == pytest.approx((expected.threshold, expected.score))
    assert len(calls) < 500


def test_nor_does_it_call_a_formula_with_a_root_for_each_score(monkeypatch):
    calls, value = [], Formula.value
    measure = agg.make_measure(lambda tp, fp, fn: tp / math.sqrt((tp + fp) * (tp + fn)))
    monkeypatch.setattr(Formula, "value", lambda *args: calls.append(1) or value(*args))
    scores, luck = np.random.default_rng(0).random((2, 5000))
    found = agg.best_threshold(luck < scores, scores, measure)
    assert 0 < len(calls) < 500
    table = agg.threshold_table(luck < scores, scores, ["precision", "recall"])
    assert found.score == pytest.approx(table.prod(axis=1).max() ** 0.5)
