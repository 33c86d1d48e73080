"""Suites of measures: which are redundant, and which few say the most."""

import itertools
import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .._evaluation._arguments import Item, read_items, read_one_number_operator
from .._evaluation._base import Evaluation, table_of
from .._typing import Floats
from ..exceptions import UndefinedMetricWarning, listing, warn
from ._jacobian import Directions, Jacobian, differentiate

_Pair: TypeAlias = tuple[str, str]
_Method: TypeAlias = Literal["exhaustive", "greedy"]

_MOST_SUBSETS = 50_000
_SUBSETS_AT_ONCE = 2_000
_TIE = 1e-9  # volumes this close are equal but for rounding


@dataclass(frozen=True)
class Suite:
    """Some measures, and how much they say between them about one result.

    Attributes
    ----------
    items : tuple of (measure, operator)
    rank : int
        How many of them are independent near this result.
    volume : float
        1 if they move in unrelated directions, 0 if any is redundant.
    degrees_of_freedom : int
        Those of the result; the rank can be no higher.
    redundant : dict
        Each item that adds nothing to those before it, with the items that it follows from:
        none, if it does not move at all.
    method : {"exhaustive", "greedy"} or None
        How :func:`select_suite` searched. Only "exhaustive" is sure to find the best.
    """

    items: tuple[_Pair, ...]
    rank: int
    volume: float
    degrees_of_freedom: int
    redundant: dict[_Pair, tuple[_Pair, ...]]
    method: _Method | None = None


def suite_jacobian(im: Evaluation, measures: Any, operator: str = "macro") -> pd.DataFrame:
    """Return the slope of each measure along each canonical coordinate of a result.

    Slopes are one-sided where a cell is 0. A label at which a measure has no slope is taken
    as constant, with an ``UndefinedMetricWarning``.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
    measures : list of str, Measure or (measure, operator)
    operator : {"binary", "micro", "macro", "weighted"}, default="macro"
        For the measures that come without one.

    Returns
    -------
    jacobian : DataFrame
        A row for each (measure, operator), and a column for each entry of
        :meth:`IndicatorMatrix.canonical_coordinates`.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, suite_jacobian
    >>> im = IndicatorMatrix([0, 0, 0, 1], [0, 0, 1, 1])
    >>> suite_jacobian(im, ["label_accuracy"], "binary").round(6).to_numpy()
    array([[0.25, 0.75]])
    """
    pairs, jacobian = _differentiate(im, read_items(measures), operator)
    index = pd.MultiIndex.from_tuples(pairs, names=["measure", "operator"])
    return pd.DataFrame(jacobian.in_full() + 0.0, index, jacobian.rates.index())  # no -0.0


def suite_rank(im: Evaluation, measures: Any, operator: str = "macro") -> Suite:
    """Tell how many of some measures are independent near a result, and which are redundant.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
    measures : list of str, Measure or (measure, operator)
    operator : {"binary", "micro", "macro", "weighted"}, default="macro"
        All as for :func:`suite_jacobian`.

    Returns
    -------
    suite : Suite

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, suite_rank
    >>> im = IndicatorMatrix([0, 0, 0, 1, 1], [0, 0, 1, 1, 0])
    >>> suite = suite_rank(im, ["recall", "specificity", "fnr"], "binary")
    >>> suite.rank, suite.redundant
    (2, {('fnr', 'binary'): (('recall', 'binary'),)})
    """
    pairs, jacobian = _differentiate(im, read_items(measures), operator)
    return _suite(pairs, jacobian.directions(), jacobian.rates.count)


def select_suite(
    im: Evaluation, candidates: Any = None, size: int | None = None, operator: str = "macro"
) -> Suite:
    """Choose the few measures that say the most about a result: those of the largest volume.

    The search is exhaustive up to 50,000 subsets, and greedy beyond. Of equally good
    candidates it takes the earlier.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
    candidates : list of str, Measure or (measure, operator), default=None
        All registered measures by default.
    size : int, default=None
        How many to choose. By default as many as are independent.
    operator : {"binary", "micro", "macro", "weighted"}, default="macro"
        For the candidates that come without one.

    Returns
    -------
    suite : Suite

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, select_suite
    >>> im = IndicatorMatrix([0, 0, 0, 1, 1], [0, 0, 1, 1, 0])
    >>> suite = select_suite(im, operator="binary")
    >>> suite.items, suite.method
    ((('recall', 'binary'), ('specificity', 'binary')), 'exhaustive')
    """
    if size is not None and (not isinstance(size, Integral) or isinstance(size, bool) or size < 1):
        raise ValueError(f"size must be a whole number of 1 or more, or None, not {size!r}.")
    pairs, jacobian = _differentiate(im, read_items(candidates, "candidates"), operator)
    directions = jacobian.directions()
    # Of candidates that move as one, such as recall and fnr, only the first need be tried.
    distinct: list[int] = []
    for at, row in enumerate(directions.rows):
        apart = np.linalg.norm(directions.rows[distinct, None] - [row, -row], axis=-1)
        if np.linalg.norm(row) > 0.5 and (apart > directions.tolerance).all():
            distinct.append(at)
    rank = directions.take(distinct).rank()
    if not rank:
        raise ValueError("No candidate moves with this result. Add others, such as 'recall'.")
    if size is not None and size > rank:
        raise ValueError(
            f"size={size}, but no more than {rank} of the {len(pairs)} candidates can be "
            f"independent here. Pass a size of {rank} or less, or add candidates."
        )
    while True:
        wanted = int(size or rank)
        is_small = math.comb(len(distinct), wanted) <= _MOST_SUBSETS
        subset = (_best_subset if is_small else _greedy_subset)(directions.take(distinct), wanted)
        chosen = [distinct[at] for at in subset]
        # Many rows can together reach a direction that is below the tolerance in any few.
        if size or directions.take(chosen).rank() == rank:
            break
        rank -= 1
    method: _Method = "exhaustive" if is_small else "greedy"
    return _suite(
        [pairs[at] for at in chosen], directions.take(chosen), jacobian.rates.count, method
    )


def _differentiate(im: Evaluation, items: list[Item], default: str) -> tuple[list[_Pair], Jacobian]:
    table, default = table_of(im), read_one_number_operator(default)
    pairs = [(item.name, item.operator or default) for item in items]
    if any(operator == "samples" for _, operator in pairs):
        raise ValueError(
            "A suite is not defined under operator='samples', whose value depends on how the "
            "errors fall on rows. Choose 'binary', 'micro', 'macro' or 'weighted'."
        )
    if whole := [name for name, operator in pairs if operator == "overall"]:
        raise ValueError(
            f"A suite is made of formulas of tp, fp, fn and tn, but {whole[0]} is a measure of "
            "the whole confusion matrix. Leave it out."
        )
    items = [item._replace(operator=item.operator or default) for item in items]
    jacobian = differentiate(table, items)
    if (held := jacobian.held).any():
        names = list(dict.fromkeys(pairs[at][0] for at in np.flatnonzero(held.any(axis=1))))
        warn(
            f"There is no slope for {listing(names)} at some of the labels "
            f"{listing(table.labels[held.any(axis=0)])}: a formula is undefined there, or has a "
            "corner or an infinite slope, and is taken as constant. To avoid that, leave those "
            "measures out, or those labels with labels=.",
            UndefinedMetricWarning,
        )
    return pairs, jacobian


def _suite(
    pairs: list[_Pair], directions: Directions, freedom: int, method: _Method | None = None
) -> Suite:
    found = directions.dependencies()
    redundant = {pairs[at]: tuple(pairs[other] for other in rest) for at, rest in found.items()}
    volume = 0.0 if found else min(float(np.exp(_log_volumes(directions))), 1.0)
    return Suite(tuple(pairs), len(pairs) - len(found), volume, freedom, redundant, method)


def _log_volumes(subsets: Directions) -> Floats:
    """Return log √det(JJᵀ) of each matrix; -inf where its rows are dependent."""
    sides = np.linalg.svd(subsets.rows, compute_uv=False)
    with np.errstate(divide="ignore"):
        return np.log(np.where(sides > subsets.tolerance, sides, 0)).sum(axis=-1)


def _first_best(values: Floats) -> int:
    return int((values >= values.max() - _TIE).argmax())


def _best_subset(directions: Directions, size: int) -> list[int]:
    subsets = np.array(list(itertools.combinations(range(len(directions.rows)), size)))
    parts = np.array_split(subsets, math.ceil(len(subsets) / _SUBSETS_AT_ONCE))
    return list(
        subsets[_first_best(np.concatenate([_log_volumes(directions.take(p)) for p in parts]))]
    )


def _greedy_subset(directions: Directions, size: int) -> list[int]:
    """From each start, add the row farthest from the span so far; keep the best outcome."""
    subsets = []
    for start in range(len(directions.rows)):
        chosen, rest = [start], directions.rows
        while len(chosen) < size:
            axis = rest[chosen[-1]] / np.linalg.norm(rest[chosen[-1]])
            rest = rest - np.outer(rest @ axis, axis)
            lengths = np.linalg.norm(rest, axis=1)
            lengths[chosen] = 0
            chosen.append(_first_best(lengths / lengths.max()))
        subsets.append(sorted(chosen))
    return subsets[_first_best(_log_volumes(directions.take(np.array(subsets))))]
