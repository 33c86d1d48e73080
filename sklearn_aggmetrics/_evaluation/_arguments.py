"""What the functions that judge a result are given: an evaluation, and measures to judge it by."""

from typing import Any, NamedTuple

from .._counting import CountTable
from .._measures import Measure, list_measures, resolve
from .._measures._averaging import OPERATORS, read_operator
from ._base import Evaluation


class Item(NamedTuple):
    """A measure that was asked for, and the operator that came with it."""

    name: str  # as it was spelled
    measure: Measure
    operator: str | None  # None if none came with it


def table_of(evaluation: Any, name: str = "im") -> CountTable:
    """Return the tally of an ``IndicatorMatrix`` or of ``Counts``."""
    if not isinstance(evaluation, Evaluation):
        raise TypeError(
            f"{name} is of type {type(evaluation).__name__}. Pass IndicatorMatrix(y_true, y_pred), "
            "or Counts."
        )
    table = evaluation._table()
    table.check_observed()
    return table


def read_items(given: Any, name: str = "measures") -> list[Item]:
    """Read one or several measures, each alone or paired with an operator. None means all."""
    if given is None:
        given = list_measures()
    elif isinstance(given, str) or callable(given) or _is_pair(given):
        given = [given]
    if not (items := [_read_item(item) for item in given]):
        raise ValueError(f"{name} is empty. Name one or more, or pass None for all.")
    measures = {item.name: item.measure for item in items}
    if clash := [item.name for item in items if measures[item.name] is not item.measure]:
        raise ValueError(f"Two different measures are named {clash[0]!r}. Rename one of them.")
    return items


def read_one_number_operator(given: Any) -> str:
    if (operator := read_operator(given)) is None:
        raise ValueError(
            "operator=None gives a value for each label, but one number is needed here. "
            "Choose 'binary', 'micro', 'macro' or 'weighted'."
        )
    return operator


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and given[1] in (*OPERATORS, "exemplar")


def _read_item(given: Any) -> Item:
    operator = None
    if isinstance(given, tuple | list) and len(given) == 2:
        given, operator = given[0], read_one_number_operator(given[1])
    measure = resolve(given)
    return Item(given if isinstance(given, str) else measure.name, measure, operator)
