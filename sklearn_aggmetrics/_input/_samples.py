"""``mask`` and ``sample_weight``: which rows and entries count, and how much."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Bools, Floats
from ._containers import Argument, as_numbers, read
from ._data import Samples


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
