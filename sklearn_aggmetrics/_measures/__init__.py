"""Measures: formulas and averages, the class, the built-in ones, and the registry."""

from . import _catalog, _extended_catalog, _matrix_catalog  # noqa: F401  (they fill the registry)
from ._make_measure import make_measure
from ._matrix_catalog import cost_measure
from ._measure import Measure, MeasureLike
from ._objective import Objective, rule_for_choosing
from ._registry import get_measure, list_measures, measure_table, resolve

__all__ = [
    "Measure",
    "MeasureLike",
    "Objective",
    "cost_measure",
    "get_measure",
    "list_measures",
    "make_measure",
    "measure_table",
    "resolve",
    "rule_for_choosing",
]
