"""Findings that rest on the numbers of this result."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks._input import ONE_SPELLING, alike_spellings
from .._checks._undefined import NO_TRUE_LABEL, ignores_predictions_without_labels
from .._counting._batched import scaled
from .._counting._confusion import known_confusion
from .._findings import Finding
from .._measures import Measure, Objective
from .._measures._averaging import Undefined, aggregate, averaged_cells, parts_for, score_table
from ..exceptions import brief, in_words, listing
from ._constant_models import best_constant, describe_constant, perfect_value
from ._findings import Case, likewise, rounding
from ._jacobian import differentiate
from ._micro_macro_gap import predicted_gap

_RULES: tuple[Undefined, ...] = ("warn", "exclude", "propagate", 0, 1)
_NOTABLE_EXCESS = 0.01  # of the size of the values
_NOTABLE_DRIFT = 0.05  # of one class's specificity


def identity_violated(case: Case) -> Finding | None:
    found = {}
    for name, measure in case.measures().items():
        if measure.decomposable:
            micro, macro = (_value(case, measure, op, "exclude") for op in ("micro", "macro"))
            expected = macro + predicted_gap(case.table, measure, "exclude")
            if abs(micro - expected) > rounding(micro, macro, 0.1):
                found[name] = {"micro": micro, "expected": expected}
    if not found:
        return None
    name, first = next(iter(found.items()))
    message = (
        f"{name} is held to be decomposable, but its micro value, {first['micro']:.6g}, is not "
        f"the mean of its labels weighted by their denominators, {first['expected']:.6g}."
        f"{likewise(found, name)} Register it again with linear=None, or correct its formula."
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
    every = ["binary"] * case.table.has_positive_class + list(case.im._averages)
    for name, measure, own in case.items:
        for operator in [own] if own else every:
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
        place = f"the label{'s' * (len(entry['labels']) > 1)} {listing(entry['labels'], 3)}"
    rules = ", ".join(f"{rule!r} gives {value:.4g}" for rule, value in entry["values"].items())
    message = (
        f"{name} is undefined for {place}, so its {operator} value depends on the rule: {rules}."
        f"{likewise(found, name)} Choose a rule with undefined=, and report it."
    )
    measures = case.measures("samples")
    if any(
        ignores_predictions_without_labels(
            averaged_cells(case.im._table(("samples",)), op)[0], measures[key], "warn"
        )
        for key, op, _ in entries
        if op == "samples" and not case.table.is_elementwise
    ):
        message += f" Under 'samples': {NO_TRUE_LABEL}"
    return Finding("undefined_entries", "warning", message, {"measures": dict(found)})


def constant_model(case: Case) -> Finding | None:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    every = ["binary"] * case.table.has_positive_class + ["micro", "macro", "weighted"]
    for name, measure, own in case.all_items:
        for operator in [own] if own else every:
            if entry := measure.sign and _constant_as_good(case, measure, operator):
                found[name][operator] = entry
    if not found:
        return None
    name = next(iter(found))
    operator, entry = next(iter(found[name].items()))
    article = "an" if operator == "overall" else "a"
    message = (
        f"A constant model scores this well: predicting {entry['constant']} has {article} "
        f"{operator} {name} of {entry['baseline']:.4g}, and this model has {entry['value']:.4g}."
        f"{likewise(found, name)} Report that baseline beside the score."
    )
    return Finding("constant_model", "warning", message, {"measures": dict(found)})


def outside_hull(case: Case) -> Finding | None:
    found, excess = {}, {}
    for name, measure in case.measures("micro").items():
        values = aggregate(case.table.cells, measure, None, "exclude").value
        micro = _value(case, measure, "micro", "exclude")
        if not np.isnan(values).all():
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            if (beyond := max(low - micro, micro - high)) > rounding(low, high, 0.1):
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
        f"({ends}).{likewise(found, name)} Don't read it as their average: use {remedy}."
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
    found: dict[str, dict[Any, Any]] = defaultdict(dict)
    clauses = []
    for at, rest in directions.take(sound).dependencies().items():
        found[pairs[at][0]][pairs[at][1]] = [pairs[other] for other in rest]
        name, *sources = (f"{pairs[k][1]} {pairs[k][0]}" for k in (at, *rest))
        clauses.append(f"{name} follows from {in_words(sources)}")
    if not found:
        return None
    rank = len(pairs) - len(clauses)
    message = (
        f"Near this result the {len(pairs)} measures say only as much as {rank}: "
        f"{'; '.join(clauses[:2])}{'; and so on' * (len(clauses) > 2)}. Don't count them as "
        "separate evidence; select_suite chooses independent ones."
    )
    return Finding("redundant_suite", "note", message, {"measures": dict(found), "rank": rank})


def _value(case: Case, measure: Measure, operator: str, rule: Undefined) -> float:
    return float(case.im._value(Objective(measure, operator, rule))[0])


def _constant_as_good(case: Case, measure: Measure, operator: str) -> dict[str, Any]:
    """Describe the best constant model, if it scores as well as this one."""
    if operator == "samples" or (case.table.is_elementwise and measure.name == "subset_accuracy"):
        return {}
    table = case.im._table(("confusion",) if operator == "overall" else ())
    rule: Undefined = "smooth" if measure.fallback is None else "fallback"
    batch = scaled(replace(table, samples=None), np.ones(1))
    if (constant := best_constant(batch, measure, operator, rule)) is None:
        return {}
    value, baseline = _value(case, measure, operator, rule), float(constant.value[0])
    best, perfect = measure.sign * baseline, perfect_value(batch, measure, operator, rule)[0]
    slack = 1e-12 * abs(best)
    # A measure that a constant model satisfies in full is left to degenerate_optimum.
    if not measure.sign * value - slack <= best < measure.sign * perfect - slack:
        return {}
    predicted = describe_constant(table, constant.chosen[0])
    return {"value": value, "baseline": baseline, "constant": predicted}


def _where_undefined(case: Case, measure: Measure, operator: str) -> dict[str, Any]:
    table = case.im._table(parts_for(measure, operator))
    missing = score_table(table, measure, operator, "exclude").undefined
    if not missing.any():
        return {}
    if operator == "samples" and table.samples is not None:
        return {"share_of_rows": float(np.average(missing, weights=table.samples.weights))}
    if operator == "binary":
        return {"labels": [table.positive]}
    return {"labels": (table.labels if operator == "micro" else table.labels[missing]).tolist()}
