"""The search for the best thresholds: which method suits which data, operator and measure."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._counting._by_threshold import Sweep, join
from .._measures import Objective
from .._measures._averaging import AVERAGES
from .._typing import Bools, Floats
from ._choice import ROUNDING, Optimum, best_column, best_of, nearest
from ._class_thresholds import class_thresholds
from ._coupled_thresholds import coupled_thresholds
from ._micro_thresholds import as_ratio, best_ratio
from ._threshold_curve import shared_shortfall, shared_values, shortfall_of_each, values_at
from ._threshold_input import ThresholdInput

_FIRST_BOUNDS = 2**12


def search(data: ThresholdInput, objective: Objective, verbose: int = 0) -> Optimum:
    """Find the best thresholds, with no warning.

    If no thresholds meet the constraints, the result holds the nearest ones, and says so.
    """
    objective = objective._replace(weights=data.outline.weights)
    if data.multiclass is not None:
        return class_thresholds(data, objective, verbose)
    if data.classes is not None:
        return best_shared(data, objective, verbose)
    if objective.constraints:
        judge(data, objective, 1.0)  # refuses constraints that don't apply to this data
    ratio = as_ratio(objective) if objective.operator == "micro" else None
    if ratio is None and objective.operator not in ("macro", "weighted"):
        return best_shared(data, objective, verbose)
    found: Optimum | None
    if ratio is None:
        # A label's weight in the mean does not depend on its threshold, so each is best alone.
        each = [
            best_of(counted, objective.sign * values_at(objective, counted.cells), allowed)
            for counted, allowed in _sweeps(data, objective, verbose)
        ]
        found = Optimum(*map(np.concatenate, zip(*each, strict=True)))  # type: ignore[arg-type]
    else:
        found = best_ratio(_allowed_sweeps(data, objective, verbose), *ratio, objective)
    if found is not None:
        if not objective.constraints or not judge(data, objective, found.threshold)[1]:
            return found
        if judge(data, with_only(data, objective, None), found.threshold)[1]:
            return found._replace(is_feasible=False)  # some label can't meet its own constraints
    return _best_coupled(data, objective, found, verbose)


def best_shared(data: ThresholdInput, objective: Objective, verbose: int = 0) -> Optimum:
    """Find the best single threshold."""
    counted = data.shared_sweep()
    gains = objective.sign * shared_values(data, counted, objective, verbose)
    allowed, is_feasible = None, True
    if objective.constraints:
        missed = _shortfall_that_matters(data, counted, objective, gains)
        allowed, is_feasible = nearest(missed, counted.labels), not missed.min()
    (threshold,), (constant,) = best_of(counted, gains, allowed)
    return Optimum(float(threshold), constant, is_feasible)


def _shortfall_that_matters(
    data: ThresholdInput, counted: Sweep, objective: Objective, gains: Floats
) -> Floats:
    """Return the shortfall, or inf for thresholds that are worse than a feasible one.

    Confidence bounds are slow, so they are first computed for the most promising thresholds only.
    """
    constraints = objective.constraints
    if constraints.confidence_level is None or data.classes is None or len(gains) <= _FIRST_BOUNDS:
        return shared_shortfall(data, counted, objective)
    plain = objective._replace(constraints=replace(constraints, confidence_level=None))
    promising = (shared_shortfall(data, counted, plain) == 0) & np.isfinite(gains)
    ranked, n_tried = np.sort(gains[promising])[::-1], _FIRST_BOUNDS
    while n_tried < len(ranked):
        tried, missed = promising & (gains >= ranked[n_tried]), np.full(len(gains), np.inf)
        missed[tried] = shared_shortfall(data, counted.take(tried), objective)
        # The margin leaves no tie with the best threshold among those that were not tried.
        if ((missed == 0) & (gains > ranked[n_tried] + ROUNDING * max(1, abs(ranked[0])))).any():
            return missed
        n_tried *= 4
    return shared_shortfall(data, counted, objective)


def _best_coupled(
    data: ThresholdInput, objective: Objective, separate: Optimum | None, verbose: int
) -> Optimum:
    """Search where a limit on an average ties the labels together. That is not exact."""
    shared = best_shared(data, objective, verbose)
    candidates = [] if separate is None else [separate]
    # Following a mean over the samples would make sparse scores dense.
    averages = ("micro", "macro", "weighted") if data.scores.is_sparse else AVERAGES
    on_sums = with_only(data, objective, *averages)
    if on_sums.constraints or objective.operator == "micro":
        counted = join(list(_allowed_sweeps(data, objective, verbose)))
        thresholds = coupled_thresholds(data, counted, on_sums)
        candidates.append(Optimum(thresholds, np.zeros(2, dtype=bool)))
    candidates.append(shared._replace(threshold=np.full(data.n_columns, shared.threshold)))
    gains, missed = np.array([judge(data, objective, found.threshold) for found in candidates]).T
    at = best_column(np.zeros((4, len(gains))), gains, missed)  # a tie goes to the last
    return candidates[at]._replace(is_feasible=not missed[at], is_exact=False)


def judge(
    data: ThresholdInput, objective: Objective, threshold: float | Floats
) -> tuple[float, float]:
    """Return the gain at these thresholds, and the shortfall from the constraints."""
    table = data.table(threshold, objective.parts)
    return objective.sign * float(objective.value(table)), float(objective.shortfall(table))


def with_only(data: ThresholdInput, objective: Objective, *operators: str | None) -> Objective:
    """Keep the constraints under some operators; None keeps those that each label must meet."""
    constraints = objective.constraints
    items = [
        c for c in constraints.items if c.operator_on(data.outline, objective.operator) in operators
    ]
    return objective._replace(constraints=replace(constraints, items=tuple(items)))


def _sweeps(
    data: ThresholdInput, objective: Objective, verbose: int
) -> Iterator[tuple[Sweep, Bools | None]]:
    """Yield the sweeps of the labels, and the thresholds that their own constraints allow."""
    own = with_only(data, objective, None).constraints
    for counted in data.label_sweeps(verbose):
        if not own:
            yield counted, None
            continue
        missed = shortfall_of_each(data, counted.cells, own, objective.operator)
        yield counted, nearest(missed, counted.labels)


def _allowed_sweeps(data: ThresholdInput, objective: Objective, verbose: int) -> Iterator[Sweep]:
    for counted, allowed in _sweeps(data, objective, verbose):
        yield counted if allowed is None else counted.take(allowed)
