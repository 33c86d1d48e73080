"""Choosing the best threshold of each sweep, and breaking ties."""

from typing import NamedTuple

import numpy as np

from .._counting._by_threshold import Ragged, Sweep
from .._typing import Array, Bools, Codes, Floats

ROUNDING = 1e-12  # values this close, relative to their size, are tied


class Optimum(NamedTuple):
    """One threshold, or one for each label."""

    threshold: float | Floats
    # Whether predicting all positive, and all negative, does as well: shape (2,), or
    # (n_labels, 2) where each label is judged on its own.
    constant: Bools
    is_feasible: bool = True  # if not, these are the thresholds nearest to the constraints
    is_exact: bool = True


def best_of(counted: Sweep, gains: Floats, allowed: Bools | None = None) -> tuple[Floats, Bools]:
    """Return each label's best threshold, and whether each constant model does as well."""
    labels = counted.labels
    best = is_best(gains, labels, allowed)
    ends = np.array([labels.firsts, labels.lasts])
    constant = best[ends] & is_constant(counted.cells[:, ends]) & np.isfinite(gains[ends])
    # With a single threshold there was no choice to warn about.
    constant &= labels.lengths > 1
    return counted.thresholds(fewest_errors(counted.cells, best, labels)), constant.T


def is_best(gains: Floats, labels: Ragged, allowed: Bools | None = None) -> Bools:
    """Mark the greatest allowed gain of each label, and its ties. Any number beats NaN and -inf."""
    is_out = np.isinf(gains) if allowed is None else np.isinf(gains) | ~allowed
    gains = np.where(is_out, np.nan, gains)
    best = labels.reduce(np.fmax, gains)
    size = np.maximum(abs(best), np.minimum(1.0, best - labels.reduce(np.fmin, gains)))
    marked: Bools = gains >= labels.spread(best - ROUNDING * size)
    if np.isnan(best).any():
        marked |= labels.spread(np.isnan(best))
    return marked if allowed is None else marked & allowed


def nearest(missed: Floats, labels: Ragged) -> Bools:
    """Mark the thresholds that meet the constraints or, where none does, come nearest."""
    return np.asarray(missed <= labels.spread(labels.reduce(np.minimum, missed) * (1 + ROUNDING)))


def fewest_errors(cells: Array, among: Bools, labels: Ragged) -> Codes:
    """Break each label's tie by the fewest errors, and then by the highest threshold."""
    tied = np.flatnonzero(among)
    ties = Ragged(np.diff(tied.searchsorted(labels.lasts, side="right"), prepend=0))
    tied = tied[nearest(cells[1, tied] + cells[2, tied], ties)]
    return tied[tied.searchsorted(labels.lasts, side="right") - 1]


def best_column(cells: Array, gains: Floats, missed: Floats | None = None) -> int:
    """Return the best of some candidates for the pooled cells."""
    whole = Ragged(np.array([len(gains)]))
    best = is_best(gains, whole, None if missed is None else nearest(missed, whole))
    return int(fewest_errors(cells, best, whole)[0])


def is_constant(ends: Array) -> Bools:
    """Tell whether the lowest threshold predicts all positive, and the highest all negative."""
    return ~np.array([ends[2:, 0].any(axis=0), ends[:2, 1].any(axis=0)])
