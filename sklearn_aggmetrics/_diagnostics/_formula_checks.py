"""Findings that depend on the formula and the kind of data, and not on the model."""

from typing import Any

import numpy as np

from .._findings import Finding
from .._measures import Measure
from .._measures._unequal_costs import cost_ratio, is_affine
from ..exceptions import in_words
from ._findings import Case, likewise


def inflated_floor(case: Case) -> Finding | None:
    """Find measures on which a model that is never right scores at least half-way to the best."""
    table, m = case.table, len(case.table.classes)
    if table.task != "multiclass" or m < 3 or not (case.is_single_label or len(table.others)):
        return None
    tp, fp, fn, tn = table.cells.sum(axis=1)
    positives, negatives = tp + fn, fp + tn
    alarms = negatives / (m - 1)  # of a model that is never right, with evenly spread errors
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
    evenly = "" if case.is_single_label else ", with evenly spread errors,"
    message = (
        f"With {m} classes, a model that is never right{evenly} has a micro {name} of "
        f"{found[name]['floor']:.{digits}g}, and this model has "
        f"{found[name]['micro']:.{digits}g}.{likewise(found, name)} Report both numbers, or use "
        "f1 or mcc."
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
            cancelling = ["micro"] if case.table.is_elementwise else ["micro", "samples"]
            if is_affine(measure):
                cancelling[1:1] = ["macro", "weighted"] if is_balanced else ["macro"]
            if operators := [op for op in cancelling if name in case.measures(op)]:
                found[name] = {"ratio": ratio, "operators": operators}
    if not found:
        return None
    name, first = next(iter(found.items()))
    remedy = "Write the costs as a matrix, for cost_measure or make_cost_scorer."
    if len(support) == 2:
        needed = "" if case.table.has_positive_class else ", and name the class in pos_label"
        remedy = f"Pass operator='binary'{needed}."
    also = ""
    if name in case.measures("weighted") and not is_balanced:
        costlier = "false negative" if first["ratio"] > 1 else "false positive"
        also = f" Under weighted, the higher cost goes to a {costlier} of the largest class."
    message = (
        f"In {name} a false negative costs {first['ratio']:g} times as much as a false positive, "
        "but on single-label data every error is one of each. So under "
        f"{in_words(first['operators'])} these costs can't change which model wins."
        f"{also}{likewise(found, name)} {remedy}"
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
    verb = {1: "equals", 2: "both equal"}.get(len(found), "all equal")
    message = (
        f"On single-label data, micro {in_words(found)} {verb} the accuracy, "
        f"{accuracy:.4g}. Report that number once, as the accuracy."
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
        f"A model gets the best possible {name} on a label if it "
        f"{'always' if first['constant'] == 'positive' else 'never'} predicts that label."
        f"{likewise(found, name)} Tune by a measure that counts both kinds of error, such as mcc."
    )
    # It is only a note if another of the measures would expose that constant model.
    alone = all(_best_constant(case, m) == first["constant"] for m in case.measures().values())
    detail = {"measures": found}
    return Finding("degenerate_optimum", "warning" if alone else "note", message, detail)


def not_erm_consistent(case: Case) -> Finding | None:
    if case.table.task not in ("binary", "multilabel") or case.table.tnorm is not None:
        return None  # no threshold is applied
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
        f"On calibrated probabilities, the best threshold for {name} is "
        f"{first['bayes_threshold']:.4g}, but predict uses 0.5.{likewise(found, name)} Score the "
        "probabilities with threshold= set to that value, or tune it with best_threshold."
    )
    return Finding("not_erm_consistent", "note", message, {"measures": found})


def _thresholded_per_label(case: Case) -> dict[str, Measure]:
    """Leave out averages of single-label data, where a model can't predict all labels, or none."""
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
