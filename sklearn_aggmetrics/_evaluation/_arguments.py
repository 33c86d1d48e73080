"""Lists of measures and operators, as every function that takes several reads them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._measures import Measure, list_measures, resolve
from .._measures._averaging import OPERATORS, read_operator


class Item(NamedTuple):
    """A measure that was asked for, and the operator that came with it."""

    name: str  # as it was spelled
    measure: Measure
    operator: str | None  # None if none came with it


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


class TableRow(NamedTuple):
    """A measure under an operator, with the names that they were asked for."""

    key: tuple[str, str]
    measure: Measure
    operator: str


def read_table_rows(measures: Any, operators: Any) -> list[TableRow]:
    """Pair each measure with every operator, unless it comes with its own."""
    items, averages = read_items(measures), read_operators(operators)
    rows = {}
    for name, measure, own in items:
        for spelled, operator in averages.items() if own is None else [(own, own)]:
            rows[name, spelled] = TableRow((name, spelled), measure, operator)
    return list(rows.values())


def read_operators(operators: Iterable[str] | str) -> dict[str, str]:
    """Return the operators of a table, by the names that they were asked for."""
    found = {}
    for given in [operators] if isinstance(operators, str) else operators:
        if (operator := read_operator(given)) is None:
            raise ValueError(
                "A table holds one number for each operator, so None is not one of them. "
                "For the value of each label, call compute(measure, None)."
            )
        found[given] = operator
    if not found:
        raise ValueError("operators is empty. Name one or more, or pass None for all.")
    return found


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
