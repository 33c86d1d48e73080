"""The stored state of the tuning estimators, and the migration of those that have no version.

Version 1 holds the parameters and the public fitted attributes under their own names, and:

- ``_settings``: the limits, ``undefined`` and ``pos_label``, as they were when it was fitted.
- ``_columns_of_y``: the names of the columns of a multilabel ``y``. It may be absent.
- ``_out_of_fold``, in a search: the fields of ``OutOfFold``. A new field needs a default.
- ``_dtype``, in ``PerLabelThresholdClassifierCV``: the type of multilabel predictions.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .._decisions._rule import DecisionRule, Thresholds
from .._decisions._rule_classifier import DecisionRuleClassifier
from .._measures import Measure, get_measure
from .._measures._parser import read_measure
from ..exceptions import check_pickle_version
from ._out_of_fold import DEFAULT_THRESHOLDS, OutOfFold

VERSION = 1
_NEWER_PARAMETERS = dict.fromkeys(
    ("at_least", "at_most", "confidence_level", "prevalence", "labels_per_sample", "random_state")
)


def with_measures(name: str, value: Any) -> object:
    """Replace a parameter's bare formulas by measures, which pickle even if they are lambdas."""
    if name == "measure" and isinstance(value, tuple):
        return tuple(with_measures(name, part) for part in value)
    if name == "measure" and callable(value) and not isinstance(value, Measure):
        with suppress(TypeError, ValueError):  # fit reports a bad formula
            return get_measure(value)
    if name in ("at_least", "at_most") and isinstance(value, Mapping):
        return {with_measures("measure", key): limit for key, limit in value.items()}
    if name == "_settings":
        return {key: with_measures(key, rule) for key, rule in value.items()}
    return value


def search_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a stored ``MeasureSearchCV``."""
    version, state = _split_version(state)
    if version or "_stored" not in state:
        return state
    stored, dtype = dict(state.pop("_stored")), _dtype(state.pop("_dtype"))
    stored.pop("averaged", None)
    state["_out_of_fold"], state["rule_"] = stored, None
    state["_settings"] = {
        "confidence_level": None,
        "pos_label": stored["pos_label"],
        **state.pop("_rules"),
    }
    if stored["truth"].ndim == 1 and len(stored["classes"]) > 2:
        average = "macro" if state["operator_"] == "overall" else state["operator_"]
        for side in ("at_least", "at_most"):
            state["_settings"][side] = _with_operator(state["_settings"][side], average)
    if state["thresholds_"] is not None:
        state["rule_"] = OutOfFold(**stored).rule(Thresholds(state["thresholds_"]))
        if "best_estimator_" in state:
            model = state["best_estimator_"]
            state["best_estimator_"] = DecisionRuleClassifier._of(
                model, state["rule_"], "auto", dtype
            )
    return state


def _with_operator(limits: Mapping[Any, float] | None, average: str) -> dict[Any, float]:
    """Spell out the average of each limit, which "error_rate" on its own no longer follows."""
    pairs = [(*read_measure(key, "auto"), limit) for key, limit in (limits or {}).items()]
    return {(measure, average if own == "auto" else own): limit for measure, own, limit in pairs}


def classifier_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a stored ``PerLabelThresholdClassifierCV``."""
    version, state = _split_version(state)
    if version:
        return state
    measure = state.get("measure_") or state["measure"]
    with suppress(TypeError, ValueError):  # fit reports a bad measure
        if get_measure(measure).input == "matrix":
            state["operator"] = "auto"  # "macro" was the default, and meant no average there
    if "thresholds_" not in state:
        return state
    positive, is_multiclass = state["pos_label_"], state.pop("_is_multiclass", False)
    task = "binary" if positive is not None else "multiclass" if is_multiclass else "multilabel"
    default = DEFAULT_THRESHOLDS[state["response_method_"]]
    decision = Thresholds(np.where(state["tuned_"], state["thresholds_"], default))
    pos_label = positive.item() if isinstance(positive, np.generic) else positive
    state["rule_"] = DecisionRule._of(decision, task, state["classes_"], pos_label)
    state["operator_"] = "overall" if state["measure_"].input == "matrix" else state["operator"]
    state["_settings"] = {
        name: state[name]
        for name in ("at_least", "at_most", "confidence_level", "undefined", "pos_label")
    }
    state["_dtype"] = _dtype(state["_dtype"])
    return state


def _split_version(stored: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    state: dict[str, Any] = _NEWER_PARAMETERS | stored
    version = state.pop("_version", 0)
    check_pickle_version("estimator", version, VERSION)
    return version, state


def _dtype(of_y: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.int64) if of_y.kind == "O" else of_y
