"""Type aliases shared by the whole package."""

from collections.abc import Hashable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.integer[Any]]
Sparse: TypeAlias = sparse.csr_array
Matrix: TypeAlias = Array | Sparse

Label: TypeAlias = Hashable  # a string, an integer, a boolean or a date; None where there is none

# Distinct label names, as int64, bool or Python objects.
Labels: TypeAlias = NDArray[Any]

# Shape (4, *batch, n), unpacked as ``tp, fp, fn, tn = cells``. The last axis is labels or samples.
# Segments, thresholds and resamples go in the middle, so one evaluation serves them all.
Cells: TypeAlias = NDArray[np.float64]

Task: TypeAlias = Literal["binary", "multiclass", "multilabel", "ordinal"]

CELL_NAMES = ("tp", "fp", "fn", "tn")
