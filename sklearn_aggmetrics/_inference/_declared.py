"""Properties that the author of a formula states, in place of those inferred."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..exceptions import did_you_mean
from ._properties import Evidence, Linear, Properties

DECLARABLE = ("linear", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")


def read_declarations(declared: dict[str, Any]) -> dict[str, Any]:
    """Check the keywords that override inference."""
    checked: dict[str, Any] = {}
    for name, value in declared.items():
        if name not in DECLARABLE:
            hint = " Use linear= instead." if name == "decomposable" else ""
            raise TypeError(
                f"Unknown keyword {name!r}.{hint or did_you_mean(name, DECLARABLE)} "
                f"The properties that can be declared are {', '.join(DECLARABLE)}."
            )
        if name == "linear":
            checked[name] = None if value is None else _read_linear(value)
        elif isinstance(value, bool | np.bool_):
            checked[name] = bool(value)
        elif value is None and name == "tn_dependent_at_zero":
            checked[name] = None
        else:
            raise TypeError(f"{name} must be True or False, not {value!r}.")
    return checked


def declare(inferred: Properties, declared: dict[str, Any]) -> Properties:
    """Put checked declarations in place of what was inferred."""
    names = ["decomposable" if name == "linear" else name for name in declared]
    evidence = {**inferred.evidence, **dict.fromkeys(names, Evidence("declared"))}
    properties = replace(inferred, **declared, evidence=evidence)
    if properties.greater_is_better is None:
        raise ValueError(
            "Correcting an error does not move this formula in one direction, so a scorer "
            "can't tell better from worse. Pass greater_is_better=True or False."
        )
    return properties


def _read_linear(given: Any) -> Linear:
    try:
        table = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape != (2, 4) or not np.isfinite(table).all() or not table[1].any():
        raise ValueError(
            f"linear must be None or (numerator, denominator), each four coefficients over "
            f"(tp, fp, fn, tn), not {given!r}. Recall is ((1, 0, 0, 0), (1, 0, 1, 0))."
        )
    return tuple(table[0].tolist()), tuple(table[1].tolist())
