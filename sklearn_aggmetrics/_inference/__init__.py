"""Infer the properties of a formula. Nothing here depends on data."""

from ._function import Function
from ._properties import (
    PROPERTY_NAMES,
    Evidence,
    Linear,
    Properties,
    contradictions,
    declare,
    read_declarations,
    same_property,
)

__all__ = [
    "PROPERTY_NAMES",
    "Evidence",
    "Linear",
    "Properties",
    "contradictions",
    "declare",
    "infer",
    "read_declarations",
    "same_property",
]


def infer(formula: Function, seed: int) -> Properties:
    """Infer a formula's properties."""
    from ._infer import infer_formula  # which loads SymPy

    return infer_formula(formula, seed)
