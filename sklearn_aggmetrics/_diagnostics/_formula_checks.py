"""Findings that rest on a formula and the kind of data, whatever the model."""

from typing import Any

import numpy as np

from .._measures import Measure
from .._measures._unequal_costs import cost_ratio, is_affine
from ..exceptions import in_words
from ._findings import Case, Finding, likewise


def inflated_floor(case: Case) -> Finding | None:
    """A floor looks good if it is half-way or more from the worst value to the best."""
    table, m = case.table, len(case.table.classes)
    if table.task != "multiclass" or m < 3 or not (case.is_single_label or len(table.others)):
        return None
    tp, fp, fn, tn = table.cells.sum(axis=1)
    positives, negatives = tp + fn, fp + tn
    alarms = negatives / (m - 1)  # of a model that is never right, and errs evenly
    found, heights = {}, {}
    for name, measure in case.measures().items():
        floor = measure.fn(0, alarms, positives, negatives - alarms)
        worst, best = measure.fn(0, alarms, positives, 0), measure.fn(positives, 0, 0, negatives)
        is_ordered = best > worst if measure.greater_is_better else best < worst
        if is_ordered and (height := (floor - worst) / (best - worst)) >= 0.5 - 1e-12:
            found[name] = {"floor": floor, "micro": measure.fn(tp, fp, fn, tn), "best": best}
            heights[name] = height
    if not found:
        return None
    name = max(heights, key=lambda name: round(heights[name], 9))
    digits = max(4, len(str(m)) + 1)
    evenly = "" if case.is_single_label else ", and errs evenly,"
    message = (
        f"With {m} classes, a model that is never right{evenly} has a micro {name} of "
        f"{found[name]['floor']:.{digits}g}; this one has {found[name]['micro']:.{digits}g}."
        f"{likewise(found, name)} Report the floor too, or prefer f1 or mcc."
    )
    return Finding("inflated_floor", "warning", message, {"measures": found, "n_classes": m})


def cost_ratio_ignored(case: Case) -> Finding | None:
    if not case.is_single_label:
        return None
    support = case.table.cells[0] + case.table.cells[2]
    is_balanced = np.allclose(support, support[0], rtol=1e-12, atol=0)
    found: dict[str, dict[str, Any]] = {}
    for name, measure in case.measures().items():
        # Unless they are asked for, f2 and f0.5 are left to micro_collapse.
        if (case.is_named or not measure.builtin) and (ratio := cost_ratio(measure)):
            cancelling = ["micro", "samples"]
            if is_affine(measure):
                cancelling[1:1] = ["macro", "weighted"] if is_balanced else ["macro"]
            if operators := [op for op in cancelling if name in case.measures(op)]:
                found[name] = {"ratio": ratio, "operators": operators}
    if not found:
        return None
    name, first = next(iter(found.items()))
    remedy = "operator='binary'" if len(support) == 2 else "a cost matrix, with make_cost_scorer"
    also = ""
    if name in case.measures("weighted") and not is_balanced:
        also = " Under weighted it is a miss of the largest class that costs most."
    message = (
        f"In {name} a miss costs {first['ratio']:g} times a false alarm, but with one class a row "
        f"each error is both. Under {in_words(first['operators'])} the ratio can't change which "
        f"model wins.{also}{likewise(found, name)} Use {remedy}."
    )
    return Finding("cost_ratio_ignored", "warning", message, {"measures": found})


def micro_collapse(case: Case) -> Finding | None:
    if not case.is_single_label:
        return None
    m, (tp, _, fn, _) = len(case.table.labels), case.table.cells.sum(axis=1)
    total = tp + fn
    right = total * np.array([0.23, 0.61, 0.97])
    wrong = total - right
    pooled = np.array([right, wrong, wrong, (m - 1) * right + (m - 2) * wrong])
    found = {
        name: {"micro": measure.fn(*case.table.cells.sum(axis=1))}
        for name, measure in case.measures("micro").items()
        if np.allclose(measure.fn.on_cells(pooled), right / total)
    }
    if not found:
        return None
    accuracy = float(tp / total)
    verb = {1: "is", 2: "are both"}.get(len(found), "are all")
    message = (
        f"With one class a row, micro {in_words(found)} {verb} just the accuracy, "
        f"{accuracy:.4g}. Report it once, by that name."
    )
    return Finding("micro_collapse", "note", message, {"measures": found, "accuracy": accuracy})


def degenerate_optimum(case: Case) -> Finding | None:
    found = {
        name: {"constant": constant, "bayes_threshold": measure.bayes_threshold()}
        for name, measure in _thresholded_per_label(case).items()
        if (constant := _best_constant(case, measure))
    }
    if not found:
        return None
    name, first = next(iter(found.items()))
    message = (
        f"A label's {name} is at its best for a model that "
        f"{'always' if first['constant'] == 'positive' else 'never'} predicts it."
        f"{likewise(found, name)} Don't tune by such a measure alone."
    )
    # Any measure that this constant model does not satisfy is a counterweight.
    alone = all(_best_constant(case, m) == first["constant"] for m in case.measures().values())
    detail = {"measures": found}
    return Finding("degenerate_optimum", "warning" if alone else "note", message, detail)


def not_erm_consistent(case: Case) -> Finding | None:
    if case.table.task not in ("binary", "multilabel") or case.table.tnorm is not None:
        return None  # nothing is cut at a threshold
    found = {
        name: {"bayes_threshold": threshold}
        for name, measure in _thresholded_per_label(case).items()
        if (threshold := measure.bayes_threshold()) is not None
        and 0 < threshold < 1
        and not measure.erm_consistent()
    }
    if not found:
        return None
    name, first = next(iter(found.items()))
    message = (
        f"The best cut of a probability for {name} is {first['bayes_threshold']:.4g}, not the 0.5 "
        f"that predict uses.{likewise(found, name)} Pass threshold=, or find a cut with "
        "best_threshold."
    )
    return Finding("not_erm_consistent", "note", message, {"measures": found})


def _thresholded_per_label(case: Case) -> dict[str, Measure]:
    """With one class a row, a model can't say yes, or no, to all the labels in a mean."""
    if not case.is_single_label:
        return case.measures()
    return case.measures("binary") if len(case.table.labels) == 2 else {}


def _best_constant(case: Case, measure: Measure) -> str | None:
    """Name the constant prediction that does as well as a perfect one on every label."""
    tp, fp, fn, tn = case.table.cells
    both = (tp + fn > 0) & (fp + tn > 0)
    positives, negatives = (tp + fn)[both], (fp + tn)[both]
    perfect = measure.fn(positives, 0, 0, negatives)
    sign = 1 if measure.greater_is_better else -1
    constants = {"positive": (positives, negatives, 0, 0), "negative": (0, 0, positives, negatives)}
    for constant, cells in constants.items():
        if both.any() and (sign * (measure.fn(*cells) - perfect) >= -1e-14 * abs(perfect)).all():
            return constant
    return None
