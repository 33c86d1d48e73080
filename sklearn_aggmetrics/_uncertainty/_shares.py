"""Exact results for a share of independent samples of equal weight, such as recall or accuracy.

They are what the draws approximate: the interval of Clopper and Pearson, McNemar's test for two
models on the same samples, and Fisher's test for two test sets.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._counting import CountTable
from .._measures import Objective, get_measure
from .._typing import Bools, Floats
from ._models import Model
from ._population import identity

_MOST_CELLS = 2**24  # of the disagreements that are gone through one by one
_CELLS_AT_ONCE = 2**19
_WIDEST_TEST = 1000  # standard deviation of a count, beyond which it is as good as normal


class Share(NamedTuple):
    """So many hits among so many samples, in each segment and for each label that has a value."""

    hits: Floats
    size: Floats
    is_exact: Bools  # whether those samples weigh the same

    def interval(self, alpha: float) -> Floats:
        hits, misses = self.hits, self.size - self.hits
        low = np.where(hits > 0, special.betaincinv(hits, misses + 1, alpha / 2), 0.0)
        high = np.where(misses > 0, 1 - special.betaincinv(misses, hits + 1, alpha / 2), 1.0)
        return np.array([low, high])


def share_of(model: Model, objective: Objective) -> Share | None:
    """Return a model's score as a share, if it is one."""
    population = model.population
    if population.is_grouped or _size(model.observed, objective) is None:
        return None
    if population.is_weighted or population.strata is not None:
        # An unseen sample may weigh otherwise, unless its class tells its weight.
        tp, fp, fn, tn = _counted_cells(objective)
        is_one_class = tp == fn and fp == tn and tp != fp
        if not is_one_class or (population.is_weighted and not model.is_weighted_by_class):
            return None
    table = model.table(population.moments[: 4 if population.is_weighted else 1], objective.parts)
    sizes = _size(table, objective)
    assert sizes is not None
    size, *powers = sizes
    is_exact = np.ones(size.shape, dtype=bool)
    if powers:
        is_exact = np.isclose(powers[0] * powers[2], powers[1] ** 2, rtol=1e-10, atol=0)
        is_exact &= (powers[1] > 0) == (size > 0)
    return Share(np.rint(_value(table, objective)[0] * size), size, is_exact)


def mcnemar(first: Model, second: Model, objective: Objective) -> Floats | None:
    """Return the p-values, if the two shares are of the same samples whatever is predicted."""
    tp, fp, fn, tn = _counted_cells(objective)
    if tp != fn or fp != tn:
        return None
    members, sizes = np.flatnonzero(first.differs_from(second)), first.population.sizes
    width = 4 * len(first.observed.classes)
    if not 0 < len(members) * width <= _MOST_CELLS:
        return None
    singly, step = identity(sizes.shape[1]), 1 + _CELLS_AT_ONCE // width
    wins = losses = np.zeros(())
    for start in range(0, len(members), step):
        at = members[start : start + step]
        own, other = (
            _value(m.table(singly[at], objective.parts), objective) for m in (first, second)
        )
        wins = wins + sizes[:, at] @ (own > other + 0.5)
        losses = losses + sizes[:, at] @ (other > own + 0.5)
    fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
    return np.where(fewer < more, 2 * special.betainc(more, fewer + 1, 0.5), 1.0).clip(max=1)


def fisher(first: Share, second: Share) -> Floats:
    """Return the p-values of two independent shares."""
    return np.asarray(np.vectorize(_fisher, otypes=[float])(*first[:2], *second[:2]))


def _fisher(hits: float, size: float, other_hits: float, other_size: float) -> float:
    """Return the larger of the two usual two-sided p-values.

    One is twice the tail, which the interval follows. The other is the chance of all the tables
    that are no likelier.
    """
    all_hits, total = hits + other_hits, size + other_size
    if not (size and other_size and 0 < all_hits < total):
        return 1.0
    mean = size * all_hits / total
    spread = math.sqrt(mean * (1 - all_hits / total) * other_size / (total - 1))
    if spread > _WIDEST_TEST:
        return min(2 * float(special.ndtr((0.5 - abs(hits - mean)) / spread)), 1.0)
    reach = 40 * spread + 200  # the chance of any count beyond it is as good as 0
    lowest = max(0.0, all_hits - other_size, math.floor(mean - reach))
    counts = np.arange(lowest, min(size, all_hits, mean + reach) // 1 + 1)
    k = counts[:-1]
    steps = (size - k) * (all_hits - k) / ((k + 1) * (other_size - all_hits + k + 1))
    chances = special.softmax(np.append(0, np.log(steps).cumsum()))
    tail = min(chances[counts <= hits].sum(), chances[counts >= hits].sum())
    no_likelier = chances[chances <= chances[counts == hits].sum() * (1 + 1e-7)].sum()
    return min(max(2 * tail, no_likelier), 1.0)


def _counted_cells(objective: Objective) -> list[bool]:
    """Tell whether a share is of the tp, the fp, the fn and the tn."""
    if objective.operator not in ("binary", None) or objective.measure.linear is None:
        return [True] * 4
    return [bool(factor) for factor in objective.measure.linear[1]]


def _value(table: CountTable, objective: Objective) -> Floats:
    values = np.nan_to_num(objective._replace(undefined="exclude").value(table))
    return values if objective.operator is None else values[..., None]


def _size(table: CountTable, objective: Objective) -> Floats | None:
    """Return the weight of the samples that a value is a share of; None if it is no share."""
    measure, operator, cells = objective.measure, objective.operator, table.cells
    if table.tnorm is not None:
        return None
    if measure is get_measure("subset_accuracy") and table.samples is not None:
        return np.asarray(table.samples.weights.sum(axis=-1, keepdims=True))
    if measure is get_measure("accuracy") or measure is get_measure("subset_accuracy"):
        return np.asarray(cells[..., :1].sum(axis=0))
    if measure.input != "cells" or measure.linear is None or measure.properties.constraint:
        return None
    if operator in ("binary", None):
        kinds = np.eye(4)
        weights = table.positive_cells() if operator else cells
    elif operator in ("micro", "samples") and table.has_every_class and len(table.labels) > 1:
        m = len(table.labels)  # a sample is right or wrong
        kinds = np.array([[1, 0, 0, m - 1], [0, 1, 1, m - 2]])
        weights = cells[:2].sum(axis=-1, keepdims=True)
    elif operator == "micro" and (table.dependence == "top k" or table.schema.is_one_vs_rest):
        kinds, weights = np.eye(4), cells.sum(axis=-1, keepdims=True)
        if measure.linear[1][1] or measure.linear[1][3]:  # a sample has only one true label
            return None
    else:
        return None
    top, bottom = np.array(measure.linear, dtype=np.float64) @ kinds.T
    is_counted = bottom != 0
    unit = bottom[np.abs(bottom).argmax()]
    counts_alike = unit != 0 and np.allclose(bottom[is_counted], unit)
    is_hit_or_miss = np.all((top == 0) | np.isclose(top, bottom))
    if not (counts_alike and is_hit_or_miss) or (operator == "samples" and not is_counted.all()):
        return None
    return np.asarray(weights[is_counted].sum(axis=0))
