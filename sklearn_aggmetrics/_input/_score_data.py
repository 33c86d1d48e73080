"""``ScoreData``: validated truth and scores, which a decision rule turns into ``Data``."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array, Bools, Codes, Floats
from ._containers import dense
from ._data import Data, sample_slices
from ._samples import Samples
from ._schema import Schema


class ScoreColumn(NamedTuple):
    """The entries of one label that count."""

    y: Bools
    scores: Array
    weights: Floats | None


class ClassProbabilities(NamedTuple):
    """The probabilities of three or more classes, which a threshold for each class divides."""

    schema: Schema  # of every class that is true or can be predicted
    true: Codes  # each sample's class, as a position among the schema's classes
    values: Any  # an array or a CSR matrix
    columns: Codes  # each column's class, as such a position
    order: Codes  # the column that each entry of an array of thresholds applies to


@dataclass(slots=True)
class ScoreData(ABC):
    """The observed samples, with a score for each class or label."""

    samples: Samples
    name: str  # of the user's argument, for messages

    @abstractmethod
    def decide(self, threshold: Any = None) -> Data:
        """Predict by a threshold, or by the default: the highest score, or 0.5 for a label."""

    @abstractmethod
    def indicators(self) -> tuple[Any, Any, Any]:
        """Return the truth, the scores and the mask or None, with a column for each threshold."""

    def check_thresholds_apply(self) -> None:  # noqa: B027
        """Refuse scores on which thresholds can't decide."""

    @property
    def thresholded_classes(self) -> list[Any] | None:
        """The negative and the positive class, if one threshold decides between two."""
        return None

    def class_probabilities(self) -> ClassProbabilities | None:
        """Return the probabilities of multiclass data, or None for other data."""
        return None

    def columns(self) -> Iterator[ScoreColumn]:
        """Yield each column without its masked and weightless entries."""
        matrices = [
            m.tocsc() if sparse.issparse(m) else m for m in self.indicators() if m is not None
        ]
        weights = self.samples.weights
        weighs = None if weights is None or weights.all() else weights > 0
        for at in range(matrices[0].shape[1]):
            y, scores, *masks = (dense(matrix[:, at : at + 1]).ravel() for matrix in matrices)
            kept = masks[0] if masks else None
            if weighs is not None:
                kept = weighs if kept is None else kept & weighs
            chosen = slice(None) if kept is None else kept
            own_weights = None if weights is None else weights[chosen]
            yield ScoreColumn(y[chosen] != 0, _as_floats(scores[chosen]), own_weights)

    def blocks(self) -> Iterator[tuple[Bools, Array, Bools, Floats]]:
        """Yield truth, scores, mask and weights for the samples that count, a block at a time."""
        truth, all_scores, observed = self.indicators()
        for at in sample_slices(*truth.shape):
            y, scores = dense(truth[at]) != 0, _as_floats(dense(all_scores[at]))
            seen = np.ones_like(y) if observed is None else dense(observed[at])
            weights = np.ones(len(y)) if self.samples.weights is None else self.samples.weights[at]
            kept = (weights > 0) & seen.any(axis=1)
            yield y[kept], scores[kept], seen[kept], weights[kept]


def _as_floats(scores: Array) -> Array:
    """Return the scores in the type in which they are compared with a threshold."""
    if scores.dtype.kind != "f":
        return scores.astype(np.float64)
    if scores.itemsize <= 8:
        return scores
    # A threshold is a float64, and rounding down keeps a score on its side of every such number.
    rounded = scores.astype(np.float64)
    return np.where(rounded > scores, np.nextafter(rounded, -np.inf), rounded)
