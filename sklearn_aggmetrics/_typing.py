"""Type aliases shared by the whole package."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, Protocol, TypeAlias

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

# What ``__reduce__`` returns: a function, and the arguments with which it makes the object again.
Reduction: TypeAlias = tuple[Callable[..., object], tuple[object, ...]]


class Classifier(Protocol):
    """The methods that any of scikit-learn's classifiers has. It may have others."""

    def fit(self, X: object, y: object, **params: object) -> object: ...
    def predict(self, X: object, **params: object) -> object: ...
    def get_params(self) -> dict[str, object]: ...


CELL_NAMES = ("tp", "fp", "fn", "tn")
