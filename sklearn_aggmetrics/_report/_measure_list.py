"""The measures of a report, and the operator of each."""

from typing import Any

from .._checks._values import check_binary
from .._counting import CountTable, Parts
from .._measures._averaging import parts_for
from .._measures._parser import Item, lacks_pos_label, read_items

_BASIC = ["precision", "recall", "f1"]
_DEFAULTS = {
    "binary": [*_BASIC, "specificity", "mcc"],
    "multiclass": [*_BASIC, "f1_weighted"],
    "multilabel": [*_BASIC, "f1_micro"],
    "ordinal": _BASIC,
}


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
        task = "binary" if table.has_positive_class else table.task
        items = read_measures(_DEFAULTS["multiclass" if lacks_pos_label(table) else task])
    if per_label:
        items = [
            item if item.operator == "overall" else item._replace(operator=None) for item in items
        ]
    chosen = [item.for_table(table, None if per_label else "auto") for item in items]
    if any(item.operator == "binary" for item in chosen):
        check_binary(table)
        table.positive_cells()  # a segment may have fewer classes than the whole
    return list(dict.fromkeys(chosen))
