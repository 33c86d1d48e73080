"""Suites of measures: which are redundant, and which few give the most information."""

import itertools
import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .._evaluation._base import Evaluation, table_of
from .._findings import caution, warn_of
from .._measures._parser import Item, read_items, read_one_number_operator
from .._typing import Floats
from ..exceptions import brief, in_words, listing
from ._jacobian import Directions, Jacobian, differentiate

_Pair: TypeAlias = tuple[str, str]
_Method: TypeAlias = Literal["exhaustive", "greedy"]

_MOST_SUBSETS = 50_000
_SUBSETS_AT_ONCE = 2_000
_TIE = 1e-9  # volumes this close differ only by rounding


@dataclass(frozen=True)
class Suite:
    """A set of measures, and how many of them give independent information about one result.

    A measure is redundant if, for small changes of the predictions, its change follows from the
    changes of the other measures.

    Attributes
    ----------
    items : tuple of (measure, operator)
        The measures, by name.
    rank : int
        How many of them are independent near this result.
    volume : float
        From 0 to 1. It is 1 if the measures change in unrelated ways, and 0 if one is redundant.
    degrees_of_freedom : int
        How many rates are needed to describe the result. The rank can't be higher.
    redundant : dict
        Maps each redundant item to the earlier items that it follows from. An item that is
        constant near this result maps to an empty tuple.
    method : {"exhaustive", "greedy"} or None
        How :func:`select_suite` searched. Only "exhaustive" is sure to find the best suite.
    """

    items: tuple[_Pair, ...]
    rank: int
    volume: float
    degrees_of_freedom: int
    redundant: dict[_Pair, tuple[_Pair, ...]]
    method: _Method | None = None

    def __repr__(self) -> str:
        size = "1 measure" if len(self.items) == 1 else f"{len(self.items)} measures"
        search = f", {self.method} search" if self.method else ""
        lines = [
            f"Suite of {size}: {self.rank} independent (at most {self.degrees_of_freedom}), "
            f"volume {self.volume:.3g}{search}"
        ]
        names = [_item_name(item) for item in self.items]
        width = max(map(len, names), default=0)
        for at, (item, name) in enumerate(zip(self.items, names, strict=True)):
            sources = self.redundant.get(item)
            # An item that is listed twice follows from itself, but only the second time.
            if sources is None or (item in sources and item not in self.items[:at]):
                status = "independent"
            elif sources:
                status = f"follows from {in_words(map(_item_name, sources))}"
            else:
                status = "constant near this result"
            lines.append(f"  {name:<{width}}  {status}")
        return "\n".join(lines)


def _item_name(item: _Pair) -> str:
    return "{} ({})".format(*item)


def suite_jacobian(im: Evaluation, measures: Any, operator: str = "macro") -> pd.DataFrame:
    """Return the derivative of each measure with respect to each rate that describes a result.

    The rates are the canonical coordinates, such as recall and specificity for two classes.
    Derivatives are one-sided where a count is 0. If a measure has no derivative at some label,
    that label's value is treated as constant, with an ``UndefinedMetricWarning``.

    Parameters
    ----------
    im, measures, operator
        As in :func:`suite_rank`.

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
        The counted predictions of a model.
    measures : list of str, Measure, callable or (measure, operator)
        The measures to examine, each a formula of tp, fp, fn and tn.
    operator : {"binary", "auto", "micro", "macro", "weighted"}, default="macro"
        The operator for measures that are not paired with one. On two classes, pass "binary".

    Returns
    -------
    suite : Suite
        The measures, with their ``rank``, their ``volume`` and those that are ``redundant``.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, suite_rank
    >>> im = IndicatorMatrix([0, 0, 0, 1, 1], [0, 0, 1, 1, 0])
    >>> suite_rank(im, ["recall", "specificity", "fnr"], "binary")
    Suite of 3 measures: 2 independent (at most 2), volume 0
      recall (binary)       independent
      specificity (binary)  independent
      fnr (binary)          follows from recall (binary)
    """
    pairs, jacobian = _differentiate(im, read_items(measures), operator)
    return _suite(pairs, jacobian.directions(), jacobian.rates.count)


def select_suite(
    im: Evaluation, candidates: Any = None, size: int | None = None, operator: str = "macro"
) -> Suite:
    """Choose the few measures that give the most information about a result.

    They are the subset with the largest volume, that is, the least overlap. The search is
    exhaustive up to 50,000 subsets, and greedy beyond that. Ties go to the earlier candidate.

    Parameters
    ----------
    im, operator
        As in :func:`suite_rank`.
    candidates : list of str, Measure, callable or (measure, operator), default=None
        The measures to choose from. By default, those of :func:`list_measures`.
    size : int, default=None
        How many measures to choose. By default, as many as are independent.

    Returns
    -------
    suite : Suite
        The measures, with their ``rank``, their ``volume`` and those that are ``redundant``.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, select_suite
    >>> im = IndicatorMatrix([0, 0, 0, 1, 1], [0, 0, 1, 1, 0])
    >>> select_suite(im, operator="binary")
    Suite of 2 measures: 2 independent (at most 2), volume 1, exhaustive search
      recall (binary)       independent
      specificity (binary)  independent
    """
    is_whole = isinstance(size, int | Integral) and not isinstance(size, bool)
    if size is not None and (not is_whole or size < 1):
        raise ValueError(f"size must be a whole number of 1 or more, or None, not {brief(size)}.")
    pairs, jacobian = _differentiate(im, read_items(candidates, "candidates"), operator)
    directions = jacobian.directions()
    # If candidates always change together, such as recall and fnr, only the first is tried.
    distinct: list[int] = []
    for at, row in enumerate(directions.rows):
        apart = np.linalg.norm(directions.rows[distinct, None] - [row, -row], axis=-1)
        if np.linalg.norm(row) > 0.5 and (apart > directions.tolerance).all():
            distinct.append(at)
    rank = directions.take(distinct).rank()
    if not rank:
        raise ValueError(
            "Every candidate is constant near this result, so none gives any information. "
            "Add other candidates, such as 'recall'."
        )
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
        # All candidates together can have a higher numerical rank than any small subset.
        if size or directions.take(chosen).rank() == rank:
            break
        rank -= 1
    method: _Method = "exhaustive" if is_small else "greedy"
    items = [pairs[at] for at in chosen]
    return _suite(items, directions.take(chosen), jacobian.rates.count, method)


def _differentiate(im: Evaluation, items: list[Item], default: str) -> tuple[list[_Pair], Jacobian]:
    table, default = table_of(im), read_one_number_operator(default)
    items = [item.for_table(table, default) for item in items]
    pairs = [(item.name, str(item.operator)) for item in items]
    if any(operator == "samples" for _, operator in pairs):
        raise ValueError(
            "A suite is not defined under operator='samples', whose value depends on how the "
            "errors are spread over the samples. Choose 'binary', 'micro', 'macro' or 'weighted'."
        )
    if whole := [name for name, operator in pairs if operator == "overall"]:
        raise ValueError(
            f"A suite is made of formulas of tp, fp, fn and tn, but {whole[0]} is a measure of "
            "the whole confusion matrix. Leave it out."
        )
    jacobian = differentiate(table, items)
    held = jacobian.held
    if held.any():
        affected = np.flatnonzero(held.any(axis=1))
        names = list(dict.fromkeys(pairs[at][0] for at in affected))
        message = (
            f"There is no derivative of {listing(names)} at some of the labels "
            f"{listing(table.labels[held.any(axis=0)])}: the formula is undefined or not smooth "
            "there. Those values are treated as constant, which can change the rank. Leave out "
            "those measures, or count the predictions with labels= set to the other labels."
        )
        warn_of([caution("undefined_derivative", message)])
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
    volumes = np.concatenate([_log_volumes(directions.take(part)) for part in parts])
    return list(subsets[_first_best(volumes)])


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
    volumes = _log_volumes(directions.take(np.array(subsets)))
    return subsets[_first_best(volumes)]
