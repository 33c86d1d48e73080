"""Infer the properties of a formula. Nothing here depends on data."""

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
    "read_declarations",
    "same_property",
]
