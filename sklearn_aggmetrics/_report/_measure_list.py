"""The measures of a report, and the operator of each."""

from typing import Any

from .._counting import Parts
from .._evaluation._arguments import Item, read_items
from .._input import Schema
from .._measures._averaging import parts_for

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


def with_operators(items: list[Item], schema: Schema, per_label: bool) -> list[Item]:
    """Give each measure its operator, which is None for a value of each label."""
    # A pos_label that is no class must raise the error of "binary", and not lead to an average.
    is_named = schema.task == "binary" and schema.pos_label is not None
    default = "binary" if schema.has_positive_class or is_named else "macro"
    if not items:
        is_averaged = schema.is_one_vs_rest and default == "macro"
        items = read_measures(_DEFAULTS["multiclass" if is_averaged else schema.task])
    chosen = [
        Item(name, measure, None if per_label and own != "overall" else own or default)
        for name, measure, own in items
    ]
    return list(dict.fromkeys(chosen))
