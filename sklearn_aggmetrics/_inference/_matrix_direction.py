"""The direction of a function of the confusion matrix, from moving samples to the diagonal."""

from collections.abc import Callable

import numpy as np

from .._typing import Floats
from .._warning_filters import warnings_of_this_thread
from ._properties import PROPERTY_NAMES, Evidence, Properties

_SIZES = (3, 4, 5, 2, *range(6, 33))  # a function may fit one number of classes only
_TRIALS = 240
# A weighted kappa falls on some corrections, since they also lower the disagreement by chance.
_CLEAR_SHARE = 0.8


def infer_matrix(function: Callable[[Floats], float], seed: int) -> Properties:
    """Infer the direction. The other properties don't apply, and are None."""
    with warnings_of_this_thread("ignore"):
        direction, note = _direction(function, np.random.default_rng(seed))
    evidence = dict.fromkeys(
        PROPERTY_NAMES, Evidence("declared", (), "It does not apply to the whole matrix.")
    )
    evidence["greater_is_better"] = Evidence("sampled", (), note)
    return Properties(None, None, None, direction, evidence)


def _direction(
    function: Callable[[Floats], float], rng: np.random.Generator
) -> tuple[bool | None, str]:
    sizes, error = [], None
    for size in _SIZES:
        try:
            function(_random_matrix(size, rng))
        except (ValueError, IndexError, AssertionError) as raised:
            error = error or raised
        else:
            sizes.append(size)
        if len(sizes) == 3:
            break
    if not sizes:
        return None, f"It raises {error!r} on matrices of up to {max(_SIZES)} classes."
    moves: list[bool] = []
    to_perfect: list[bool] = []
    for trial in range(_TRIALS):
        matrix = _random_matrix(sizes[trial % len(sizes)], rng)
        true, predicted = rng.choice(len(matrix), 2, replace=False)
        corrected, before = matrix.copy(), function(matrix.copy())
        corrected[true, [true, predicted]] += np.array([1, -1]) * matrix[true, predicted]
        for changes, after in ((moves, corrected), (to_perfect, np.diag(matrix.sum(axis=1)))):
            if abs(change := function(after) - before) > 1e-12 * abs(before):
                changes.append(change > 0)
    rises, falls = sum(moves), len(moves) - sum(moves)
    note = f"Moving samples to the diagonal raised it {rises} times and lowered it {falls} times."
    # A measure with steps may ignore small corrections, but not the step to a perfect matrix.
    for direction in (True, False):
        shares = [np.mean(np.equal(found, direction)) for found in (moves, to_perfect) if found]
        if shares and min(shares) >= _CLEAR_SHARE:
            return direction, note
    return None, note


def _random_matrix(size: int, rng: np.random.Generator) -> Floats:
    """Draw the counts of a model that is better than chance."""
    matrix = rng.integers(1, 20, (size, size)) + np.diag(rng.integers(10, 30 * size, size))
    return np.asarray(matrix, dtype=np.float64)
