"""Measures: the class, the built-in ones, and the registry that holds them."""

from . import _catalog  # noqa: F401  (fills the registry)
from ._listing import list_measures, measure_table
from ._measure import Measure, rule_for_choosing, score_input
from ._registry import get_measure, resolve

__all__ = [
    "Measure",
    "get_measure",
    "list_measures",
    "measure_table",
    "resolve",
    "rule_for_choosing",
    "score_input",
]
