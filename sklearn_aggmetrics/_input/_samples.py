"""``mask`` and ``sample_weight``: which rows and entries count, and how much."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._typing import Bools, Codes, Floats
from ._containers import Argument, as_numbers, read


class SampleWeights(NamedTuple):
    """What is kept of the weights once the samples are counted. Those of weight 0 are left out."""

    n_samples: int
    total: float
    lightest: float

    @classmethod
    def of(cls, weights: Floats) -> "SampleWeights":
        lightest = weights.min(initial=np.inf)
        if not lightest:
            weights = weights[weights > 0]
            lightest = weights.min(initial=np.inf)
        return cls(len(weights), float(weights.sum()), float(lightest))

    @property
    def typical(self) -> float:
        """The mean weight."""
        return self.total / self.n_samples if self.n_samples else 1.0

    def joined(self, other: "SampleWeights") -> "SampleWeights":
        n_samples, total = self.n_samples + other.n_samples, self.total + other.total
        return SampleWeights(n_samples, total, min(self.lightest, other.lightest))


# For counts that don't tell how many samples they have. Each is then taken to weigh 1.
UNIT_WEIGHTS = SampleWeights(0, 0.0, 1.0)


@dataclass(slots=True)
class Samples:
    """Which of the user's rows count, and how much."""

    count: int  # of the observed rows
    weights: Floats | None  # of the observed rows
    kept: Bools | None  # over the user's rows; None if all are observed

    @property
    def summary(self) -> SampleWeights:
        if self.weights is None:
            return SampleWeights(self.count, self.count, 1.0)
        return SampleWeights.of(self.weights)

    def weights_of(self, samples: slice) -> Floats | None:
        return None if self.weights is None else self.weights[samples]

    @property
    def n_given(self) -> int:
        """The number of the user's samples, masked or not."""
        return self.count if self.kept is None else len(self.kept)

    def take(self, at: Codes) -> "Samples":
        return Samples(len(at), None if self.weights is None else self.weights[at], None)

    def snapshot(self) -> Self:
        return self if self.weights is None else replace(self, weights=self.weights.copy())


def read_samples(n_samples: int, sample_weight: Any, mask: Any) -> tuple[Samples, Argument | None]:
    """Return the observed rows and, where ``mask`` is a matrix, its part for those rows."""
    kept: Bools | None = None
    entries = None
    if mask is not None:
        observed = _read_mask(mask, n_samples)
        if observed.is_matrix:
            entries = observed
            kept = np.asarray(observed.values.sum(axis=1)).ravel() > 0
        else:
            kept = observed.values.copy()
    if kept is not None and kept.all():
        kept = None
    weights = None if sample_weight is None else _read_weights(sample_weight, n_samples, kept)
    count = n_samples if kept is None else int(np.count_nonzero(kept))
    return Samples(count, weights, kept), None if entries is None else entries.take_samples(kept)


def check_length(argument: Argument, n_samples: int) -> None:
    if argument.shape[0] != n_samples:
        raise ValueError(
            f"y_true has {n_samples} rows but {argument.name} has {argument.shape[0]}. "
            "They must have the same length, and list the same rows in the same order."
        )


def _read_mask(given: Any, n_samples: int) -> Argument:
    mask = read(given, "mask")
    check_length(mask, n_samples)
    values = as_numbers(mask)
    stored = values.data if sparse.issparse(values) else values
    if stored.dtype != bool and (wrong := stored[(stored != 0) & (stored != 1)]).size:
        raise ValueError(
            f"mask holds {wrong[0]}. It must be true (or 1) where a value is observed and "
            "false (or 0) elsewhere; for degrees of importance, use sample_weight=."
        )
    return replace(mask, values=values != 0)


def _read_weights(given: Any, n_samples: int, kept: Bools | None) -> Floats:
    argument = read(given, "sample_weight")
    check_length(argument, n_samples)
    if argument.is_matrix:
        raise ValueError(
            f"sample_weight has shape {argument.shape}. Pass one weight for each row; "
            "to leave out single entries, use mask=."
        )
    weights: Floats = as_numbers(argument.take_samples(kept)).astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        lowest, total = weights.min(initial=0.0), weights.sum()
    if lowest < 0 or not math.isfinite(total):
        found = f"a negative weight ({lowest})" if lowest < 0 else "NaN or an infinite total"
        raise ValueError(
            f"sample_weight has {found}. Weights must be finite and not negative; "
            "to leave rows out, give them weight 0 or use mask=."
        )
    return weights
