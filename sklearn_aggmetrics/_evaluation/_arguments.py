"""Lists of measures and operators, as every function that takes several reads them."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._measures import Measure, get_measure, list_measures, resolve
from .._measures._averaging import OPERATORS, operator_for, read_operator
from .._measures._make_measure import UNNAMED
from ..exceptions import UnknownMeasureError, brief

PER_LABEL = "per_label"  # how a table spells the operator None


class Item(NamedTuple):
    """A measure that was asked for, and the operator that came with it."""

    name: str  # as it was spelled
    measure: Measure
    operator: str | None  # None if none came with it


def read_items(given: Any, name: str = "measures", *, per_label: bool = False) -> list[Item]:
    """Read one or several measures, each alone or with an operator. None means all.

    With ``per_label``, a pair may have the operator None, which becomes ``PER_LABEL``.
    """
    if given is None:
        # A measure of the whole matrix does not apply to all data, so it must be asked for.
        given = [name for name in list_measures() if get_measure(name).input == "cells"]
    elif isinstance(given, str) or callable(given) or _is_pair(given):
        given = [given]
    pairs = [_split(split_operator(item), per_label) for item in given]
    if not pairs:
        raise ValueError(f"{name} is empty. Name one or more, or pass None for the default ones.")
    items: list[Item] = []
    named: dict[str, Measure] = {}
    resolved = {id(measure): resolve(measure) for measure, _ in pairs}
    for spelled, operator in pairs:
        measure = resolved[id(spelled)]
        stem = label = spelled if isinstance(spelled, str) else measure.name
        for number in itertools.count(2):
            if named.setdefault(label, measure) is measure:
                break
            if stem not in (UNNAMED, "mean_cost"):  # these two are names that no user chose
                raise ValueError(
                    f"Two different measures are named {brief(stem)}. Name each, as with "
                    "make_measure(fn, name=...)."
                )
            label = f"{stem}_{number}"
        if operator is not None or measure.input == "matrix":
            operator = _operator_for(measure, operator or "binary")
        items.append(Item(label, measure, operator))
    return items


class TableRow(NamedTuple):
    """A measure under an operator, with the names that they were asked for."""

    key: tuple[str, str]
    measure: Measure
    operator: str


def read_table_rows(measures: Any, operators: Any, *, per_label: bool = False) -> list[TableRow]:
    """Pair each measure with every operator, unless it comes with its own or has none."""
    items = read_items(measures, per_label=per_label)
    averages = read_operators(operators, per_label=per_label)
    rows = {}
    for name, measure, own in items:
        for spelled, operator in averages.items() if own is None else [(own, own)]:
            rows[name, spelled] = TableRow(
                (name, spelled), measure, _operator_for(measure, operator)
            )
    return list(rows.values())


def read_operators(operators: Iterable[Any] | str, *, per_label: bool = False) -> dict[str, str]:
    """Return the operators of a table, by the names that they were asked for."""
    found = {}
    for given in [operators] if isinstance(operators, str) else operators:
        if per_label and given is None:
            found[PER_LABEL] = PER_LABEL
            continue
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
    if not isinstance(given, tuple) or len(given) != 2:
        return False
    return given[1] is None or _is_operator(given[1])


def _operator_for(measure: Measure, operator: str) -> str:
    return operator_for(measure, None if operator == PER_LABEL else operator) or PER_LABEL


def _split(given: Any, per_label: bool) -> tuple[Any, str | None]:
    if isinstance(given, tuple | list) and len(given) == 2:
        if per_label and given[1] is None:
            return given[0], PER_LABEL
        return given[0], read_one_number_operator(given[1])
    return given, None


def _is_operator(word: Any) -> bool:
    return isinstance(word, str) and word in (*OPERATORS, "exemplar", "overall")


def split_operator(given: Any) -> Any:
    """Split a name such as "f1_macro" into a pair, unless a measure has that whole name."""
    if not isinstance(given, str):
        return given
    stem, _, suffix = given.rpartition("_")
    if stem and _is_operator(suffix.lower()):
        try:
            get_measure(given)
        except UnknownMeasureError:
            return stem, suffix.lower()
    return given
