"""The search for the best thresholds: which method suits which data, operator and measure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from .._counting._by_threshold import Sweep, join
from .._measures import Objective
from .._measures._averaging import AVERAGES
from .._measures._constraints import is_monotone
from .._typing import Bools, Floats
from ._choice import Optimum, best_column, best_of, is_best, nearest
from ._class_thresholds import class_thresholds
from ._confident_limits import confident_shortfall
from ._joint_thresholds import as_ratio, best_ratio, coupled_thresholds
from ._threshold_curve import shared_shortfall, shared_values, shortfall_of_each, values_at
from ._threshold_input import ThresholdInput

# The search for class thresholds follows no one order, so every bound allows for the search.
_TESTS_OF_CLASS_THRESHOLDS = 10


def with_evidence(data: ThresholdInput, objective: Objective) -> Objective:
    """Tell the confidence bounds how much evidence the counts are. Doing so twice does no harm."""
    constraints = objective.constraints
    if constraints.confidence_level is None:
        return objective
    if data.outline.dependence == "elementwise":
        raise ValueError(
            "confidence_level needs independent samples, but with elementwise=True the entries of "
            "one sample may be alike. Leave out confidence_level, or, if the entries are "
            "independent, pass them as flat arrays."
        )
    if constraints.need_weights(data.outline, data.groups):
        # Weights may vary with the score, so they are taken where the limits themselves lead.
        plain = objective._replace(constraints=replace(constraints, confidence_level=None))
        predicted = data.scores.decide(search(data, plain).threshold).snapshot()
        table = data.counted(predicted, objective.parts)
        constraints = constraints.with_weights(predicted, table, data.groups, objective.operator)
    if data.multiclass is not None:
        items = tuple(
            item if item.is_monotone else item._replace(n_tests=_TESTS_OF_CLASS_THRESHOLDS)
            for item in constraints.items
        )
        constraints = replace(constraints, items=items)
    return objective._replace(constraints=constraints)


def search(data: ThresholdInput, objective: Objective, verbose: int = 0) -> Optimum:
    """Find the best thresholds, with no warning.

    If no thresholds meet the constraints, the result holds the nearest ones, and says so.
    """
    objective = with_evidence(data, objective)._replace(weights=data.outline.weights)
    if data.multiclass is not None:
        return class_thresholds(data, objective, verbose)
    if data.classes is not None:
        return best_shared(data, objective, verbose)
    found = _search_labels(data, objective, verbose)
    return found._replace(is_feasible=found.is_feasible and not _passes_by_luck(data, objective))


def _search_labels(data: ThresholdInput, objective: Objective, verbose: int) -> Optimum:
    if objective.constraints:
        judge(data, objective, 1.0)  # refuses constraints that don't apply to this data
    ratio = as_ratio(objective) if objective.operator == "micro" else None
    if ratio is None and objective.operator not in ("macro", "weighted"):
        return best_shared(data, objective, verbose)
    sweeps: Iterable[tuple[Sweep, Bools | None]] = _sweeps(data, objective, verbose)
    if with_only(data, objective, *AVERAGES, "overall").constraints:
        sweeps = list(sweeps)  # a limit on an average may need them again
    found: Optimum | None
    if ratio is None:
        # A label's weight in the mean does not depend on its threshold, so each is best alone.
        each = []
        for counted, allowed in sweeps:
            gains = objective.sign * values_at(objective, counted.cells)
            each.append(_best_of(data, counted, gains, allowed, objective))
        thresholds, constant = zip(*each, strict=True)
        found = Optimum(np.concatenate(thresholds), np.concatenate(constant))
    else:
        found = best_ratio(_allowed(sweeps), *ratio, objective)
    if found is not None:
        if not objective.constraints or not judge(data, objective, found.threshold)[1]:
            return found
        if judge(data, with_only(data, objective, None), found.threshold)[1]:
            return found._replace(is_feasible=False)  # some label can't meet its own constraints
    if not isinstance(sweeps, list):
        sweeps = _sweeps(data, objective, verbose)
    return _best_coupled(data, objective, found, _allowed(sweeps), verbose)


def best_shared(data: ThresholdInput, objective: Objective, verbose: int = 0) -> Optimum:
    """Find the best single threshold."""
    counted = data.shared_sweep()
    gains = objective.sign * shared_values(data, counted, objective, verbose)
    allowed, is_feasible = None, True
    if objective.constraints:
        missed = shared_shortfall(data, counted, objective)
        allowed, is_feasible = nearest(missed, counted.labels), not missed.min()
    (threshold,), (constant,) = _best_of(data, counted, gains, allowed, objective)
    return Optimum(float(threshold), constant, is_feasible)


def goes_to_the_bound(data: ThresholdInput, objective: Objective) -> bool:
    """Tell whether a rate such as recall is to be as good as a confidence bound allows.

    On new samples it gains from each further step, even one that passes no given positive.
    """
    if objective.constraints.confidence_level is None or not is_monotone(objective.measure):
        return False
    return data.classes is None or objective.operator == "binary"


def _best_of(
    data: ThresholdInput, counted: Sweep, gains: Floats, allowed: Bools | None, objective: Objective
) -> tuple[Floats, Bools]:
    if allowed is not None and goes_to_the_bound(data, objective):
        labels, best = counted.labels, np.flatnonzero(is_best(gains, counted.labels, allowed))
        lowest = best[best.searchsorted(labels.firsts)]
        highest = best[best.searchsorted(labels.lasts, side="right") - 1]
        allowed = np.zeros_like(allowed)
        allowed[np.where(gains[labels.firsts] > gains[labels.lasts], lowest, highest)] = True
    return best_of(counted, gains, allowed)


def _passes_by_luck(data: ThresholdInput, objective: Objective) -> bool:
    """Tell whether all the confidence bounds that some label meets may pass by luck."""
    limits = objective.constraints
    if limits.confidence_level is None or all(item.is_monotone for item in limits.items):
        return False
    least = [
        counted.labels.reduce(np.minimum, confident_shortfall(data, counted, limits, "macro"))
        for counted in data.label_sweeps()
    ]
    is_missed = np.concatenate(least) > 0
    return bool(np.any(is_missed if limits.exempt is None else is_missed & ~limits.exempt))


def _best_coupled(
    data: ThresholdInput,
    objective: Objective,
    separate: Optimum | None,
    sweeps: Iterable[Sweep],
    verbose: int,
) -> Optimum:
    """Search where a limit on an average ties the labels together. That is not exact."""
    shared = best_shared(data, objective, verbose)
    candidates = [] if separate is None else [separate]
    # Following a mean over the samples would make sparse scores dense.
    averages = ("micro", "macro", "weighted") if data.scores.is_sparse else AVERAGES
    on_sums = with_only(data, objective, *averages)
    if on_sums.constraints or objective.operator == "micro":
        thresholds = coupled_thresholds(data, join(list(sweeps)), on_sums)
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
        if own.confidence_level is None:
            missed = shortfall_of_each(data, counted.cells, own, objective.operator)
        else:
            missed = confident_shortfall(data, counted, own, objective.operator)
        yield counted, nearest(missed, counted.labels)


def _allowed(sweeps: Iterable[tuple[Sweep, Bools | None]]) -> Iterator[Sweep]:
    for counted, allowed in sweeps:
        yield counted if allowed is None else counted.take(allowed)
