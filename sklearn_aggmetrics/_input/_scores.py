"""Scores given as ``y_pred``: how they are recognised, checked and thresholded."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Bools, Floats, Labels
from ..exceptions import brief, listing
from ._codes import chunks
from ._containers import Argument, as_numbers, from_tensor, read
from ._frames import Coded
from ._labels import missing_value_error, positions, read_labels

DEFAULT_THRESHOLD = 0.5
_FINE_ERROR, _COARSE_ERROR = 1e-3, 0.025  # in a sum of probabilities, and of rounded ones
_FLOAT16_BITS, _BFLOAT16_BITS = 11, 8  # significant ones
_LEAST_EXPONENT = -125  # of a bfloat16 that has all its bits, as frexp counts it


def read_predictions(given: Any, name: str = "y_pred") -> Argument:
    """Read ``y_pred``, which may be a multi-output model's list of (n, 2) probabilities."""
    if not (isinstance(given, list | tuple) and given and np.ndim(given[0]) == 2):
        return read(given, name)
    outputs = [np.asarray(output) for output in given]
    for at, output in enumerate(outputs):
        if output.shape != (len(outputs[0]), 2):
            raise ValueError(
                f"{name} is a list of arrays, and array {at} has shape {output.shape}, not "
                f"({len(outputs[0])}, 2). A model that saw one class of a label gives one "
                "column: use its classes_ to build a matrix of the probabilities of class 1."
            )
    return read(np.column_stack([output[:, 1] for output in outputs]), name)


def has_fractions(argument: Argument) -> bool:
    """Tell whether a column holds numbers that can't be labels."""
    values = argument.values
    if isinstance(values, Coded) or values.dtype.kind not in "fO" or not len(values):
        return False
    if values.dtype.kind == "O":
        if isinstance(values[0], str):
            return False
        kind = pd.api.types.infer_dtype(values)
        if kind == "mixed":  # numbers of several types, or with several kinds of missing values
            kind = pd.api.types.infer_dtype(values[pd.notna(values)])
        if kind not in ("floating", "mixed-integer-float", "decimal"):
            return False
        values = as_numbers(argument)
    return any(
        (np.floor(values[samples]) < values[samples]).any() for samples in chunks(len(values))
    )


def spread_rows(scores: Array, most: int = 2**9) -> Array:
    """Return a few rows from all over an array, which are enough to tell what kind it is."""
    return scores[:: len(scores) // most + 1]


def add_up_to_one(rows: Any, *, is_coarse: bool = False) -> bool:
    """Tell whether each row of an array or a CSR matrix does so, as far as its digits allow."""
    error = np.abs(rows.sum(axis=1, dtype=np.float64) - 1).max(initial=0)
    if not _FINE_ERROR < error <= _COARSE_ERROR:
        return bool(error <= _FINE_ERROR)
    # The sigmoids of a good multilabel model often come this close, so demand a reason.
    return is_coarse or is_rounded(rows.data if sparse.issparse(rows) else rows)


def is_rounded(values: Array) -> bool:
    """Tell whether these were written with at most 3 decimals, or computed in half precision."""
    if np.allclose(values, values.round(3), rtol=1e-6, atol=0):
        return True
    fractions = np.frexp(values[np.isfinite(values)].astype(np.float64))[0]
    return not (fractions * 2**_FLOAT16_BITS % 1).any()


def is_bfloat16(given: Any) -> bool:
    """Recognise a tensor, or a list of them, whose type NumPy lacks."""
    first = given[0] if isinstance(given, list | tuple) and given else given
    return hasattr(type(first), "detach") and "bfloat" in str(first.dtype)


def to_bfloat16(thresholds: Any, rounding: Callable[[Floats], Floats]) -> Floats:
    """Round thresholds to the values that a bfloat16 score can have."""
    exponents = np.maximum(np.frexp(thresholds)[1], _LEAST_EXPONENT) - _BFLOAT16_BITS
    return np.asarray(np.ldexp(rounding(np.ldexp(thresholds, -exponents)), exponents))


def read_threshold(given: Any, labels: Labels | None = None) -> Floats | None:
    """Read one threshold, or one for each of ``labels``."""
    if given is None:
        return None
    # A Series that was given no index is in order. pandas may make a RangeIndex of keys too.
    is_in_order = isinstance(given, pd.Series) and given.index.equals(pd.RangeIndex(len(given)))
    is_in_order = is_in_order and isinstance(given.index, pd.RangeIndex)
    if isinstance(given, Mapping):
        given = pd.Series(given)
    if isinstance(given, pd.Series) and labels is not None:
        at = positions(read_labels(given.index, "threshold's labels"), labels)
        if at.min() >= 0:
            given = given.iloc[at]
        elif not is_in_order:
            raise ValueError(
                f"threshold has no value for {listing(labels[at < 0])}. Give one for each label."
            )
    thresholds = np.asarray(from_tensor(given))
    if thresholds.dtype.kind not in "iuf" or np.isnan(thresholds).any():
        raise ValueError(f"threshold must be a number, or one for each label, not {brief(given)}.")
    n_thresholds = 1 if labels is None else len(labels)
    if thresholds.shape not in ((), (n_thresholds,)):
        remedy = (
            "one number" if labels is None else f"one number, or {n_thresholds}: one for each label"
        )
        raise ValueError(f"threshold has shape {thresholds.shape}. Pass {remedy}.")
    return thresholds.astype(np.float64)


def apply_threshold(scores: Array, threshold: Floats | None, name: str = "y_pred") -> Bools:
    """Predict positive where the score is at least the threshold."""
    low, high = value_range(scores, name)
    if threshold is None:
        if not within_unit_interval(low, high, scores.dtype):
            raise ValueError(
                f"y_pred holds scores outside [0, 1], such as {low if low < 0 else high:g}, so "
                "they are not probabilities and the default threshold of 0.5 does not apply. Pass "
                "threshold=, for example threshold=0 for logits or a decision function."
            )
        return scores >= DEFAULT_THRESHOLD
    if scores.dtype.kind == "f":
        # As in NumPy's ``scores >= 0.7``, a float32 score of 0.7 reaches a threshold of 0.7.
        with np.errstate(over="ignore"):
            threshold = threshold.astype(scores.dtype)
    return scores >= threshold


def value_range(values: Array, name: str) -> tuple[float, float]:
    """Return the least and the greatest value, refusing missing ones."""
    if not values.size:
        return 0.0, 0.0
    low, high = float(values.min()), float(values.max())
    if np.isnan(low):
        raise missing_value_error(name)
    return low, high


def within_unit_interval(low: float, high: float, dtype: np.dtype[Any]) -> bool:
    """Allow for the rounding in a sum of probabilities."""
    slack = 4 * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0
    return low >= -slack and high <= 1 + slack
