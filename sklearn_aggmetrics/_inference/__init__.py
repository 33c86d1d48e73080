"""A formula's properties. Nothing here knows of data."""

from .._formula import Formula
from ._declared import declare, read_declarations
from ._properties import PROPERTY_NAMES, Evidence, Linear, Properties
from ._sampling import sample_properties

__all__ = [
    "PROPERTY_NAMES",
    "Evidence",
    "Linear",
    "Properties",
    "declare",
    "infer",
    "read_declarations",
]


def infer(formula: Formula, seed: int) -> Properties:
    """Work out a formula's properties."""
    return sample_properties(formula, seed)
