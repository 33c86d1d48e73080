"""Formulas in which a miss and a false alarm cost differently, and averages that undo that.

With one class for each sample, every error is a miss of one class and a false alarm of another.
"""

import functools

import numpy as np

from .._counting import CountTable
from .._counting._coordinates import is_single_label
from .._findings import Finding, caution
from .._typing import Cells, Floats
from ._averaging import AVERAGES, has_two_classes
from ._measure import Measure

# Unrelated cells with one total, at which to try a formula.
_PROBES = np.array([[700, 300, 500, 1100], [200, 900, 100, 1400], [1300, 200, 800, 300]]).T * 1.0
_EVEN = np.array([[700, 300, 300, 1300], [200, 100, 100, 2200]]).T * 1.0  # as many fp as fn
_TP, _FP, _FN, _TN = np.eye(4)[:, :, None]


def cancelled_costs(table: CountTable, measure: Measure, operator: str | None) -> Finding | None:
    """Say how an average undoes a formula's unequal costs on this data, if it does."""
    if operator not in AVERAGES or not has_unequal_costs(measure):
        return None
    if len(table.labels) < 2 or not is_single_label(table):
        return None
    if operator == "samples" and table.is_elementwise:
        return None if has_two_classes(table) else cancelled_costs(table, measure, "macro")
    ratio = cost_ratio(measure)
    if ratio is not None and (
        operator not in ("macro", "weighted")
        or _macro_treats_errors_alike(measure)
        or (operator == "weighted" and len(table.classes) == 2)  # any F-beta is near the accuracy
    ):
        found = f"a miss costs {ratio:g} times a false alarm"
    elif len(table.classes) == 2 and _weighs_rates_unequally(measure):
        found = "the misses and the false alarms have different weights"
    else:
        return None
    effect = "lets the class sizes weaken or reverse" if operator == "weighted" else "cancels"
    remedy = "To judge the positive class, use the operator 'binary'."
    if not table.has_positive_class:
        remedy = "Name the positive class with pos_label=, and leave the average out."
    if len(table.labels) > 2:
        remedy = "Give each confusion its cost with cost_measure or make_cost_scorer."
    return caution(
        "cancelled_costs",
        f"In {measure.name} {found}, but each error is a miss of one class and a false alarm of "
        f"another, so operator={operator!r} {effect} that ratio.",
        remedy,
    )


@functools.lru_cache(maxsize=256)
def has_unequal_costs(measure: Measure) -> bool:
    return cost_ratio(measure) is not None or _weighs_rates_unequally(measure)


@functools.lru_cache(maxsize=64)
def cost_ratio(measure: Measure) -> float | None:
    """Return what an fn costs in units of an fp, if that is one number other than 1.

    An error is either one more count, as in an F-measure, or takes the place of a right
    decision, as in a cost over all samples.
    """
    for miss, alarm in ((_FN - _TP, _FP - _TN), (_FN, _FP)):
        by_miss = _tried(measure, _PROBES + miss / 8) - _tried(measure, _PROBES - miss / 8)
        by_alarm = _tried(measure, _PROBES + alarm / 8) - _tried(measure, _PROBES - alarm / 8)
        with np.errstate(all="ignore"):
            ratios = by_miss / by_alarm
        if 1e-9 < ratios[0] < 1e9 and np.allclose(ratios, ratios[0], rtol=1e-4, atol=0):
            ratio = float(f"{np.median(ratios):.4g}")
            return None if ratio == 1 else ratio
    return None


@functools.lru_cache(maxsize=64)
def _weighs_rates_unequally(measure: Measure) -> bool:
    """Tell whether a formula is linear in both error rates, and favours one of two classes.

    ``0.9 * recall + 0.1 * specificity`` does. Its cost ratio depends on the sizes of the classes.
    """
    fn, fp = np.array([[200, 300, 200, 500], [400, 400, 500, 700]], dtype=np.float64)
    cells = np.array([800 - fn, fp, fn, 1800 - fp])
    own, swapped = _tried(measure, cells), _tried(measure, cells[::-1])
    with np.errstate(all="ignore"):
        miss, alarm, both = own[1:] - own[0]
        other_miss, other_alarm, _ = swapped[1:] - swapped[0]
        is_linear = abs(both - 3 * (miss + alarm)) <= 1e-6 * abs(both)
        change = miss / alarm * other_alarm / other_miss
        return bool(is_linear and 1e-9 < miss / alarm < 1e9 and abs(change - 1) > 0.05)


def is_affine(measure: Measure) -> bool:
    """Tell whether, at a fixed total, the mean of the values is the value of the mean cells."""
    values = measure.fn.on_cells(_PROBES)
    error = abs(measure.fn(*_PROBES.mean(axis=1)) - values.mean())
    return bool(error <= 1e-6 * np.abs(values).max() + 1e-12)


@functools.lru_cache(maxsize=64)
def _macro_treats_errors_alike(measure: Measure) -> bool:
    """Tell whether the mean over two classes stays the same if the two kinds of error trade places.

    It does for an affine formula, and for any function of a cost, such as its logarithm.
    """
    shift = 50 * (_FN - _TP - _FP + _TN)
    more_misses, more_alarms = _EVEN + shift, _EVEN - shift
    own = _tried(measure, more_misses) - _tried(measure, more_alarms)
    other = _tried(measure, more_misses[::-1]) - _tried(measure, more_alarms[::-1])
    return is_affine(measure) or bool((np.abs(own + other) <= 1e-6 * np.abs(own)).all())


@functools.lru_cache(maxsize=64)
def is_symmetric(measure: Measure) -> bool:
    """Tell whether a formula stays the same when the two classes swap, as MCC and kappa do."""
    cells = np.hstack([_PROBES, _PROBES[:, :1] * (1 - np.eye(4))])
    own, swapped = _tried(measure, cells), _tried(measure, cells[::-1])
    is_same = np.allclose(own, swapped, rtol=1e-9, atol=0, equal_nan=True)
    return is_same and not np.isnan(own).all()


def ignores_one_error(measure: Measure) -> bool:
    """Tell whether either kind of error leaves a formula as it is, as false alarms do recall."""
    if measure.fn.input != "cells":
        return False
    values = _tried(measure, _PROBES)
    moved = (_tried(measure, _PROBES + 50 * move) for move in (_FN - _TP, _FP - _TN))
    return any(np.allclose(own, values, rtol=1e-9, atol=0) for own in moved)


def _tried(measure: Measure, cells: Cells) -> Floats:
    """Evaluate at counts that the user never had: NaN if that fails, as it does for a matrix."""
    try:
        return measure.fn.on_cells(cells)
    except Exception:  # such as a table that ends before these counts
        return np.full(cells.shape[1], np.nan)
