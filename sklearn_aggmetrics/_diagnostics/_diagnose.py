"""``diagnose``: the ways in which a correctly computed number may mislead.

Each check is a function that is named for the code of its finding. It looks at all the measures,
and writes its message about one of them.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks._input import ONE_SPELLING, alike_spellings
from .._checks._undefined import NO_TRUE_LABEL, ignores_predictions_without_labels
from .._counting import CountTable
from .._counting._by_group import scaled
from .._counting._confusion import known_confusion
from .._counting._coordinates import is_single_label
from .._evaluation._base import Evaluation, table_of
from .._findings import Finding, caution, warn_of
from .._measures import Measure, Objective
from .._measures._averaging import Undefined, aggregate, averaged_cells, parts_for, score_table
from .._measures._parser import Item, read_items
from .._measures._unequal_costs import cost_ratio, is_affine
from .._typing import Reduction
from ..exceptions import MeasureWarning, brief, in_words, listing
from ._constant_models import best_constant, describe_constant, describe_labels, perfect_value
from ._jacobian import differentiate
from ._micro_macro_gap import predicted_gap

_RULES: tuple[Undefined, ...] = ("warn", "exclude", "propagate", 0, 1)
_NOTABLE_EXCESS = 0.01  # of the size of the values
_NOTABLE_DRIFT = 0.05  # of one class's specificity

_SEVERITIES = ("error", "warning", "note")


def diagnose(im: Evaluation, measures: Any = None, *, emit_warnings: bool = False) -> list[Finding]:
    """Check whether the scores that you plan to report could mislead a reader.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
        The counted predictions of a model.
    measures : list of str, Measure, callable or (measure, operator), default=None
        The measures that you plan to report. By default, those of :func:`list_measures`.
        A measure that is not paired with an operator is checked under every operator.
    emit_warnings : bool, default=False
        If True, also emit each finding as a :class:`MeasureWarning` that starts with its code.

    Returns
    -------
    findings : list of Finding
        At most one finding for each code, the most serious first.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, diagnose
    >>> im = IndicatorMatrix(range(1000), [*range(100), *range(101, 1000), 100])
    >>> diagnose(im, ["label_accuracy"])
    warning [inflated_floor] With 1000 classes, a model that is never right has a micro
        label_accuracy of 0.998, and this model has 0.9982. Report both numbers, or use f1 or mcc.
    >>> diagnose(im, [("f1", "macro")])
    []
    """
    table = table_of(im)
    items = [item.for_table(table, None) for item in read_items(measures)]
    case = Case(im, table, items, is_named=measures is not None)
    findings = Findings(finding for check in _CHECKS if (finding := check(case)))
    findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    if emit_warnings:
        for finding in findings:
            warn_of([caution(finding.code, f"{finding.code}: {finding.message}")], MeasureWarning)
    return findings


class Findings(list[Finding]):
    """A list that prints a paragraph for each finding."""

    def __repr__(self) -> str:
        paragraphs = (textwrap.fill(str(finding), 96, subsequent_indent="    ") for finding in self)
        return "\n".join(paragraphs) or "[]"

    def __reduce_ex__(self, protocol: object) -> Reduction:
        return list, (list(self),)


class Case:
    """Counted predictions, and the measures that the user plans to report."""

    def __init__(
        self, im: Evaluation, table: CountTable, items: list[Item], *, is_named: bool
    ) -> None:
        self.im, self.table, self.all_items = im, table, items
        # Most findings are about formulas of tp, fp, fn and tn that have a direction.
        self.items = [item for item in items if item.measure.input == "cells" and item.measure.sign]
        self.is_named = is_named  # False if the user left the choice of measures to us
        self.is_single_label = len(table.labels) > 1 and is_single_label(table)

    def measures(self, *operators: str) -> dict[str, Measure]:
        """Return the measures to report under any of these operators; by default, all."""
        return {
            item.name: item.measure
            for item in self.items
            if not operators or item.operator in (None, *operators)
        }

    def operators(self, item: Item, averages: Iterable[str]) -> list[str]:
        """Return the item's own operator, or else all those that it might be reported under."""
        if item.operator:
            return [item.operator]
        return ["binary", *averages] if self.table.has_positive_class else list(averages)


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
        is_ordered = measure.sign * best > measure.sign * worst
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
        f"{found[name]['micro']:.{digits}g}.{_likewise(found, name)} Report both numbers, or use "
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
        f"{also}{_likewise(found, name)} {remedy}"
    )
    return Finding("cost_ratio_ignored", "warning", message, {"measures": found})


def micro_collapse(case: Case) -> Finding | None:
    if not case.is_single_label:
        return None
    m = len(case.table.labels)
    tp, _, fn, _ = case.table.cells.sum(axis=1)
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
        if (constant := _perfect_constant(case, measure))
    }
    if not found:
        return None
    name, first = next(iter(found.items()))
    message = (
        f"A model gets the best possible {name} on a label if it "
        f"{'always' if first['constant'] == 'positive' else 'never'} predicts that label."
        f"{_likewise(found, name)} Tune by a measure that counts both kinds of error, such as mcc."
    )
    # It is only a note if another of the measures would expose that constant model.
    alone = all(_perfect_constant(case, m) == first["constant"] for m in case.measures().values())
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
        f"{first['bayes_threshold']:.4g}, but predict uses 0.5.{_likewise(found, name)} Score the "
        "probabilities with threshold= set to that value, or tune it with tune_rule."
    )
    return Finding("not_erm_consistent", "note", message, {"measures": found})


def identity_violated(case: Case) -> Finding | None:
    found = {}
    for name, measure in case.measures().items():
        if measure.decomposable:
            micro, macro = (_value(case, measure, op, "exclude") for op in ("micro", "macro"))
            expected = macro + predicted_gap(case.table, measure, "exclude")
            if abs(micro - expected) > _rounding(micro, macro, 0.1):
                found[name] = {"micro": micro, "expected": expected}
    if not found:
        return None
    name, first = next(iter(found.items()))
    message = (
        f"{name} is held to be decomposable, but its micro value, {first['micro']:.6g}, is not "
        f"the mean of its labels weighted by their denominators, {first['expected']:.6g}."
        f"{_likewise(found, name)} Register it again with linear=None, or correct its formula."
    )
    return Finding("identity_violated", "error", message, {"measures": found})


def near_duplicate_labels(case: Case) -> Finding | None:
    groups = alike_spellings(tuple(case.table.classes.tolist()))
    if not groups:
        return None
    more = f" There are {len(groups)} such groups." if len(groups) > 1 else ""
    message = (
        f"The labels {listing(groups[0])} differ only by case, spaces, encoding or zeros, "
        f"and are scored as different labels.{more} If they are one, clean both sides, as with "
        f"{ONE_SPELLING}."
    )
    return Finding("near_duplicate_labels", "warning", message, {"groups": groups})


def undefined_entries(case: Case) -> Finding | None:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for item in case.items:
        name, measure, _ = item
        for operator in case.operators(item, case.im._averages):
            if where := _where_undefined(case, measure, operator):
                values = {rule: _value(case, measure, operator, rule) for rule in _RULES}
                found[name][operator] = {**where, "values": values}
    if not found:
        return None
    entries = [(name, op, entry) for name in found for op, entry in found[name].items()]
    # The message shows the value that depends most on the rule, and prefers a label's.
    name, operator, entry = max(
        entries, key=lambda e: (e[1] != "samples", e[2]["values"][1] - e[2]["values"][0])
    )
    if operator == "samples":
        place = f"{100 * entry['share_of_rows']:.3g}% of the samples"
    elif operator == "micro":
        place = "the pooled cells"
    else:
        place = describe_labels(entry["labels"])
    rules = ", ".join(f"{rule!r} gives {value:.4g}" for rule, value in entry["values"].items())
    message = (
        f"{name} is undefined for {place}, so its {operator} value depends on the rule: {rules}."
        f"{_likewise(found, name)} Choose a rule with undefined=, and report it."
    )
    by_sample = [case.measures("samples")[key] for key in found if "samples" in found[key]]
    if by_sample and not case.table.is_elementwise:
        cells, _ = averaged_cells(case.im._table(("samples",)), "samples")
        if any(ignores_predictions_without_labels(cells, own, "warn") for own in by_sample):
            message += f" Under 'samples': {NO_TRUE_LABEL}"
    return Finding("undefined_entries", "warning", message, {"measures": dict(found)})


def constant_model(case: Case) -> Finding | None:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for item in case.all_items:
        for operator in case.operators(item, ("micro", "macro", "weighted")):
            if entry := _constant_as_good(case, item.measure, operator):
                found[item.name][operator] = entry
    if not found:
        return None
    name = next(iter(found))
    operator, entry = next(iter(found[name].items()))
    article = "an" if operator == "overall" else "a"
    message = (
        f"A constant model scores this well: predicting {entry['constant']} has {article} "
        f"{operator} {name} of {entry['baseline']:.4g}, and this model has {entry['value']:.4g}."
        f"{_likewise(found, name)} Report that baseline beside the score."
    )
    return Finding("constant_model", "warning", message, {"measures": dict(found)})


def outside_hull(case: Case) -> Finding | None:
    found, excess = {}, {}
    for name, measure in case.measures("micro").items():
        values = aggregate(case.table.cells, measure, None, "exclude").value
        micro = _value(case, measure, "micro", "exclude")
        if not np.isnan(values).all():
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            if (beyond := max(low - micro, micro - high)) > _rounding(low, high, 0.1):
                found[name], excess[name] = {"micro": micro, "low": low, "high": high}, beyond
    if not found:
        return None
    name = max(excess, key=excess.__getitem__)
    micro, low, high = found[name].values()
    digits = max(4, 2 - int(np.log10(excess[name])))
    ends = " to ".join(dict.fromkeys(f"{end:.{digits}g}" for end in (low, high)))
    remedy = "binary, macro or weighted" if case.table.has_positive_class else "macro or weighted"
    message = (
        f"Micro {name} is {micro:.{digits}g}, outside the range of the labels' own values "
        f"({ends}).{_likewise(found, name)} Don't read it as their average: use {remedy}."
    )
    # Two classes share one MCC, so on them nearly any result is outside by a hair.
    is_far = any(
        excess[key] > _NOTABLE_EXCESS * max(map(abs, values.values()))
        for key, values in found.items()
    )
    return Finding("outside_hull", "warning" if is_far else "note", message, {"measures": found})


def ovr_skew_drift(case: Case) -> Finding | None:
    """A class's specificity depends on the priors of the other classes."""
    table = case.table
    if table.task != "multiclass":
        return None
    names = [
        name
        for name, measure in case.measures("macro").items()
        if measure.skew_invariant
        and not np.isclose(measure.fn(7, 3, 5, 11), measure.fn(7, 9, 5, 5))
    ]
    entries = known_confusion(case.im._table(("confusion",))) if names else None
    if entries is None:
        return None
    m = len(table.classes)
    true, predicted, weights = entries
    sizes = np.bincount(true, weights, m)
    wrong = (true != predicted) & (weights > 0)
    rates, columns = weights[wrong] / sizes[true[wrong]], predicted[wrong]
    most, least = np.zeros(m), np.ones(m)
    np.maximum.at(most, columns, rates)
    np.minimum.at(least, columns, rates)
    least[np.bincount(columns, minlength=m) < np.count_nonzero(sizes) - (sizes > 0)] = 0
    spread = (most - least)[: len(table.labels)]
    if spread.max() < _NOTABLE_DRIFT:
        return None
    labels, at = table.labels.tolist(), spread.argmax()
    ranges = {
        labels[k]: (float(1 - most[k]), float(1 - least[k]))
        for k in np.flatnonzero(spread >= _NOTABLE_DRIFT)
    }
    message = (
        f"Macro {in_words(names)} will move with the class priors: by them alone, the specificity "
        f"of class {brief(labels[at])} can go from {1 - most[at]:.3g} to {1 - least[at]:.3g}. "
        "Across data sets with other priors, compare macro recall."
    )
    detail = {"measures": {name: {} for name in names}, "specificity_range": ranges}
    return Finding("ovr_skew_drift", "note", message, detail)


def redundant_suite(case: Case) -> Finding | None:
    default = "binary" if case.table.has_positive_class else "macro"
    asked = (item._replace(operator=item.operator or default) for item in case.items)
    items = list(dict.fromkeys(item for item in asked if item.operator != "samples"))
    if not case.is_named or len(items) < 2:
        return None
    jacobian = differentiate(case.table, items)
    directions = jacobian.directions()
    # With no slope at any label, a measure may seem to follow from others and not do so.
    moves = jacobian.slopes.any(axis=0) & ~jacobian.held
    sound = np.flatnonzero(moves.any(axis=1) & directions.rows.any(axis=1))
    pairs = [(items[at].name, items[at].operator) for at in sound]
    found: dict[str, dict[str | None, list[tuple[str, str | None]]]] = defaultdict(dict)
    clauses = []
    for at, rest in directions.take(sound).dependencies().items():
        found[pairs[at][0]][pairs[at][1]] = [pairs[other] for other in rest]
        name, *sources = (f"{pairs[k][1]} {pairs[k][0]}" for k in (at, *rest))
        clauses.append(f"{name} follows from {in_words(sources)}")
    if not found:
        return None
    rank = len(pairs) - len(clauses)
    shown = clauses if len(clauses) <= 2 else [*clauses[:2], "and so on"]
    message = (
        f"Near this result the {len(pairs)} measures say only as much as {rank}: "
        f"{'; '.join(shown)}. Don't count them as separate evidence; select_suite chooses "
        "independent ones."
    )
    return Finding("redundant_suite", "note", message, {"measures": dict(found), "rank": rank})


_CHECKS = (
    identity_violated,
    near_duplicate_labels,
    cost_ratio_ignored,
    undefined_entries,
    inflated_floor,
    constant_model,
    outside_hull,
    micro_collapse,
    degenerate_optimum,
    not_erm_consistent,
    ovr_skew_drift,
    redundant_suite,
)


def _thresholded_per_label(case: Case) -> dict[str, Measure]:
    """Leave out averages of single-label data, where a model can't predict all labels, or none."""
    if not case.is_single_label:
        return case.measures()
    return case.measures("binary") if len(case.table.labels) == 2 else {}


def _perfect_constant(case: Case, measure: Measure) -> str | None:
    """Name the constant prediction that does as well as a perfect one on every label."""
    tp, fp, fn, tn = case.table.cells
    both = (tp + fn > 0) & (fp + tn > 0)
    positives, negatives = (tp + fn)[both], (fp + tn)[both]
    perfect = measure.fn(positives, 0, 0, negatives)
    constants = {"positive": (positives, negatives, 0, 0), "negative": (0, 0, positives, negatives)}
    for constant, cells in constants.items():
        gains = measure.sign * (measure.fn(*cells) - perfect)
        if both.any() and (gains >= -1e-14 * abs(perfect)).all():
            return constant
    return None


def _constant_as_good(case: Case, measure: Measure, operator: str) -> dict[str, object]:
    """Describe the best constant model, if it scores as well as this one."""
    is_by_image = case.table.is_elementwise and measure.name == "subset_accuracy"
    if not measure.sign or operator == "samples" or is_by_image:
        return {}
    table = case.im._table(("confusion",) if operator == "overall" else ())
    rule: Undefined = "smooth" if measure.fallback is None else "fallback"
    batch = scaled(replace(table, samples=None), np.ones(1))
    objective = Objective(measure, operator, rule)
    if (constant := best_constant(batch, objective)) is None:
        return {}
    value, baseline = _value(case, measure, operator, rule), float(constant.value[0])
    best, perfect = measure.sign * baseline, perfect_value(batch, objective)[0]
    slack = 1e-12 * abs(best)
    # A measure that a constant model satisfies in full is left to degenerate_optimum.
    if not measure.sign * value - slack <= best < measure.sign * perfect - slack:
        return {}
    predicted = describe_constant(table, constant.chosen[0])
    return {"value": value, "baseline": baseline, "constant": predicted}


def _where_undefined(case: Case, measure: Measure, operator: str) -> dict[str, object]:
    table = case.im._table(parts_for(measure, operator))
    missing = score_table(table, measure, operator, "exclude").undefined
    if not missing.any():
        return {}
    if operator == "samples" and table.samples is not None:
        return {"share_of_rows": float(np.average(missing, weights=table.samples.weights))}
    if operator == "binary":
        return {"labels": [table.positive]}
    return {"labels": (table.labels if operator == "micro" else table.labels[missing]).tolist()}


def _value(case: Case, measure: Measure, operator: str, rule: Undefined) -> float:
    return float(case.im._value(Objective(measure, operator, rule))[0])


def _rounding(*values: float) -> float:
    """Return the difference that rounding, or an epsilon in a formula, can cause in such values."""
    return 1e-6 * float(np.abs(values).max()) + 1e-12


def _likewise(names: Iterable[str], shown: str) -> str:
    """Name the other measures that a finding concerns, as a sentence to append."""
    others = [name for name in names if name != shown]
    return f" This also applies to {in_words(others)}." if others else ""
