"""The measures of a report, and the operator of each."""

from typing import Any

from .._checks._values import check_binary
from .._counting import CountTable, Parts
from .._measures._averaging import parts_for
from .._measures._parser import Item, default_measures, read_items


def read_measures(given: Any) -> list[Item]:
    """Read measures, of which a name may end in its operator. The default waits for the data."""
    if given is None:
        return []
    return read_items(given)


def parts_of(items: list[Item]) -> Parts:
    return tuple({part for _, measure, operator in items for part in parts_for(measure, operator)})


def with_operators(items: list[Item], tables: list[CountTable], per_label: bool) -> list[Item]:
    """Give each measure one operator for all the models. It is None for a value of each label."""
    # An average applies to every model, but "binary" not to one that predicts a third class.
    table = next((own for own in tables if not own.has_positive_class), tables[0])
    if not items:
        items = read_measures(default_measures(table))
    if per_label:
        items = [
            item if item.operator == "overall" else item._replace(operator=None) for item in items
        ]
    chosen = [item.for_table(table, None if per_label else "auto") for item in items]
    if any(item.operator == "binary" for item in chosen):
        check_binary(table)
        table.positive_cells()  # a segment may have fewer classes than the whole
    return list(dict.fromkeys(chosen))
