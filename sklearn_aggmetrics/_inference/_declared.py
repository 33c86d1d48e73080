"""Properties that the author of a formula states, in place of those inferred."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..exceptions import brief, did_you_mean
from ._function import Function
from ._properties import Evidence, Linear, Properties

DECLARABLE = ("linear", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")


def read_declarations(declared: dict[str, Any]) -> dict[str, Any]:
    """Check the keywords that override inference."""
    checked: dict[str, Any] = {}
    for name, value in declared.items():
        if name not in DECLARABLE:
            hint = " Use linear= instead." if name == "decomposable" else ""
            raise TypeError(
                f"Unknown keyword {brief(name)}.{hint or did_you_mean(name, DECLARABLE)} "
                f"The properties that can be declared are {', '.join(DECLARABLE)}."
            )
        if name == "linear":
            checked[name] = None if value is None else _read_linear(value)
        elif isinstance(value, bool | np.bool_):
            checked[name] = bool(value)
        elif value is None and name == "tn_dependent_at_zero":
            checked[name] = None
        else:
            raise TypeError(f"{name} must be True or False, not {brief(value)}.")
    return checked


def declare(
    inferred: Properties, declared: dict[str, Any], need_direction: bool = True
) -> Properties:
    """Replace inferred properties with validated declarations."""
    evidence = dict(inferred.evidence)
    for name, value in declared.items():
        found = evidence[_property(name)]
        agrees = same_property(value, getattr(inferred, name))
        note = "" if agrees else f"Inference found otherwise ({found.basis}). {found.note}"
        evidence[_property(name)] = Evidence("declared", (), note)
    properties = replace(inferred, **declared, evidence=evidence)
    if properties.greater_is_better is None and need_direction:
        raise ValueError(
            "This formula has no direction, so a scorer can't tell better from worse. "
            f"{evidence['greater_is_better'].note} Pass greater_is_better=True or False to "
            "make_measure or register_measure."
        )
    return properties


def contradictions(inferred: Properties, declared: dict[str, Any], formula: Function) -> list[str]:
    """Describe each declaration for which there is a counterexample."""
    found = []
    for name, value in declared.items():
        evidence, actual = inferred.evidence[_property(name)], getattr(inferred, name)
        if same_property(value, actual):
            continue
        if name == "greater_is_better":
            # Where there is no direction the user is asked for one, and any answer is accepted.
            shown = evidence.note if actual is not None else ""
        elif evidence.basis == "witness":
            shown = evidence.note
            if not all(str(point) in shown for point in evidence.witness):
                shown += f" The counts are {', '.join(map(str, evidence.witness))}."
        else:
            shown = _misfit(formula, value) if name == "linear" and value is not None else ""
        if shown:
            found.append(f"{name}={value}, but the formula contradicts that. {shown}")
    return found


def _property(keyword: str) -> str:
    return "decomposable" if keyword == "linear" else keyword


def same_property(declared: Any, inferred: Any) -> bool:
    """Compare two values of a property. Coefficients are equal if they give the same ratio."""
    if not (isinstance(declared, tuple) and isinstance(inferred, tuple)):
        return bool(declared == inferred)
    # a·v / b·v and c·v / d·v are one function if (a·v)(d·v) and (c·v)(b·v) are.
    left, right = np.outer(declared[0], inferred[1]), np.outer(inferred[0], declared[1])
    return np.allclose(left + left.T, right + right.T, rtol=1e-9, atol=1e-9 * abs(left).max())


def _misfit(formula: Function, linear: Linear) -> str:
    for point in ((7, 3, 5, 11), (30, 2, 9, 4), (1, 20, 3, 50)):
        top, bottom = np.dot(linear, point)
        value = formula.value(list(map(float, point)))
        if bottom and abs(value - top / bottom) > 1e-5 * abs(value):
            return f"It is {value:.6g} at {point}, where the coefficients give {top / bottom:.6g}."
    return ""


def _read_linear(given: Any) -> Linear:
    try:
        table = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape != (2, 4) or not np.isfinite(table).all() or not table[1].any():
        raise ValueError(
            f"linear must be None or (numerator, denominator), each four coefficients over "
            f"(tp, fp, fn, tn), not {brief(given)}. Recall is ((1, 0, 0, 0), (1, 0, 1, 0))."
        )
    top, bottom = ([int(x) if x.is_integer() else x for x in side] for side in table.tolist())
    return tuple(top), tuple(bottom)
