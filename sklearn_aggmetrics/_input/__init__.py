"""Whatever the user holds, as validated ``Data`` or ``ScoreData``."""

from ._data import (
    Block,
    Data,
    DenseMultilabel,
    Indicators,
    Ordinal,
    SingleLabel,
    Soft,
    SparseMultilabel,
)
from ._options import DEFAULT_OPTIONS, Options
from ._read import read_data, read_scores
from ._samples import UNIT_WEIGHTS, Samples, SampleWeights
from ._schema import Schema
from ._scores import ScoreData

__all__ = [
    "DEFAULT_OPTIONS",
    "UNIT_WEIGHTS",
    "Block",
    "Data",
    "DenseMultilabel",
    "Indicators",
    "Options",
    "Ordinal",
    "SampleWeights",
    "Samples",
    "Schema",
    "ScoreData",
    "SingleLabel",
    "Soft",
    "SparseMultilabel",
    "read_data",
    "read_scores",
]
