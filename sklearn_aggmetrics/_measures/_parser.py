"""The one reader of measures, with their operators, and what they mean for some data.

A measure is given as a name, a name with an operator ("f1_macro"), a pair, a ``Measure`` or a
formula. ``for_table`` then settles what only the data can tell.
"""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._counting import CountTable
from ..exceptions import brief, listing
from ._averaging import (
    MEAN_OTHERWISE,
    OPERATOR_SPELLINGS,
    has_stray_classes,
    operator_for,
    read_operator,
)
from ._extended_catalog import at_threshold
from ._make_measure import UNNAMED
from ._measure import Measure, MeasureLike
from ._registry import get_measure, list_measures, lookup, resolve
from ._unequal_costs import cancelled_costs, has_unequal_costs, is_symmetric

PER_LABEL = "per_label"  # how a table spells the operator None

_FEW_SAMPLES = 20  # fewer may well lack a third class by chance
_BASIC = ["precision", "recall", "f1"]
_DEFAULTS = {
    "binary": [*_BASIC, "specificity", "mcc"],
    "multiclass": [*_BASIC, "f1_weighted"],
    "multilabel": [*_BASIC, "f1_micro"],
    "ordinal": _BASIC,
}


class Item(NamedTuple):
    """A measure that was asked for, and the operator that came with it."""

    name: str  # as it was spelled
    measure: Measure
    operator: str | None  # None if none came with it

    def for_table(self, table: CountTable, default: str | None = "auto") -> "Item":
        """Return what this means for some data."""
        return Item(self.name, *for_table(table, self.measure, self.operator or default))


class TableRow(NamedTuple):
    """A measure under an operator, with the names that they were asked for."""

    key: tuple[str, str]
    measure: Measure
    operator: str


def read_measure(
    given: MeasureLike, operator: object, *, may_be_negated: bool = False
) -> tuple[Measure, str | None]:
    """Read one measure. An operator that comes with it replaces the default, "binary" or "auto".

    Where a scoring string is in place, the name ``may_be_negated``, as "neg_fpr" is.
    """
    if isinstance(given, list | dict | set):
        raise TypeError(
            f"measure is of type {type(given).__name__}, but one measure is needed here. Pass a "
            "name such as 'f1' or 'f1_macro', a Measure, a formula, or a tuple (measure, operator)."
        )
    if may_be_negated and isinstance(given, str):
        given = _without_negation(given)
    given = split_operator(given)
    if isinstance(given, tuple) and len(given) == 2:
        given, spelled = given
        own = read_operator(spelled)
        if read_operator(operator) not in ("binary", "auto", own):
            raise ValueError(
                f"measure comes with the operator {brief(own)}, but operator={operator!r}. Give "
                "only one of them."
            )
        operator = own
    measure = resolve(given)
    return measure, operator_for(measure, operator)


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
        if operator is not None or measure.input != "cells":
            operator = _operator_for(measure, operator or "binary")
        items.append(Item(label, measure, operator))
    return items


def read_table_rows(
    table: CountTable,
    measures: Any,
    operators: Iterable[str | None] | str | None,
    default_operators: Iterable[str],
    *,
    per_label: bool = False,
    usual_meanings: bool = False,
) -> list[TableRow]:
    """Pair each measure with every operator, unless it comes with its own or has none."""
    items = read_items(measures, per_label=per_label)
    if operators is None and usual_meanings:
        for at, item in enumerate(items):
            if item.operator is None and usual_meaning(table, item.measure):
                items[at] = item.for_table(table)
    if operators is None:
        operators = list(default_operators)
        unpaired = [] if measures is None else [own.measure for own in items if not own.operator]
        if table.has_positive_class and any(map(has_unequal_costs, unpaired)):
            operators.insert(0, "binary")  # no average tells what such a measure is written for
        if lacks_pos_label(table):
            for measure in unpaired:
                _check_may_be_averaged(table, measure)
    asked, rows = read_operators(operators, per_label=per_label), {}
    for name, measure, own in items:
        for spelled, operator in asked.items() if own is None else [(own, own)]:
            applied, found = for_table(table, measure, _operator_for(measure, operator))
            key = name, str(found) if spelled == "auto" else spelled
            rows[key] = TableRow(key, applied, str(found))
    return list(rows.values())


def read_operators(
    operators: Iterable[str | None] | str, *, per_label: bool = False
) -> dict[str, str]:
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
        found[str(given)] = operator
    if not found:
        raise ValueError("operators is empty. Name one or more, or pass None for all.")
    return found


def read_one_number_operator(given: object) -> str:
    if (operator := read_operator(given)) is None:
        raise ValueError(
            "operator=None gives a value for each label, but one number is needed here. "
            "Choose 'binary', 'micro', 'macro' or 'weighted'."
        )
    return operator


def split_operator(given: MeasureLike) -> MeasureLike:
    """Split a name such as "f1_macro" into a pair, unless a measure has that whole name."""
    if isinstance(given, str):
        stem, _, suffix = given.rpartition("_")
        if stem and _is_operator(suffix.lower()) and not lookup(given):
            return stem, suffix.lower()
    return given


def _without_negation(name: str) -> str:
    """Turn a scoring string such as "neg_fpr_macro" into the name that it negates."""
    rest = name.removeprefix("neg_")
    if rest == name or lookup(name):
        return name
    measure = lookup(rest) or lookup(rest.rpartition("_")[0])
    return rest if measure is not None and measure.sign < 0 else name


def _split(given: Any, per_label: bool) -> tuple[MeasureLike, str | None]:
    if isinstance(given, tuple | list) and len(given) == 2:
        if per_label and given[1] is None:
            return given[0], PER_LABEL
        return given[0], read_one_number_operator(given[1])
    return given, None


def _is_pair(given: object) -> bool:
    if not isinstance(given, tuple) or len(given) != 2:
        return False
    return given[1] is None or _is_operator(given[1])


def _is_operator(word: object) -> bool:
    return isinstance(word, str) and word in OPERATOR_SPELLINGS


def _operator_for(measure: Measure, operator: str) -> str:
    return operator_for(measure, None if operator == PER_LABEL else operator) or PER_LABEL


def for_table(
    table: CountTable, measure: Measure, operator: str | None
) -> tuple[Measure, str | None]:
    """Return what a measure and an operator, which may be "auto", mean for this data."""
    measure = at_threshold(measure, table.schema.threshold)
    if operator == "samples" and has_stray_classes(table):
        raise ValueError(
            f"y_true has only {listing(table.labels[table.is_true])}, but y_pred also has "
            f"{listing(table.labels[~table.is_true])}, so the value of an image could be that of "
            "class 1, or a mean over all these. Pass pos_label=1 for the first, or the classes "
            "to average over as labels=."
        )
    if operator == "auto" and (usual := usual_meaning(table, measure)):
        return usual, "overall"
    if operator == "auto":
        return measure, _automatic_operator(table, measure)
    if operator == "binary" and is_symmetric(measure) and lacks_pos_label(table):
        return measure, "macro"  # both classes have the same value
    return measure, operator


def on_several_classes(measure: Measure) -> Measure | None:
    """Return what people mean by this name on several classes, if that is no average of it.

    Among 20 classes, a model that errs on 8% of the samples has a macro error rate of 0.008.
    """
    is_concerned = measure.name in MEAN_OTHERWISE and measure is lookup(measure.name)
    return get_measure(f"multiclass_{measure.name}") if is_concerned else None


def usual_meaning(table: CountTable, measure: Measure) -> Measure | None:
    """Return that measure, if this data has several classes and hard predictions."""
    has_classes = table.task in ("multiclass", "ordinal") and table.tnorm is None
    usual = on_several_classes(measure) if has_classes else None
    return None if usual is None or table.has_positive_class else usual


def lacks_pos_label(table: CountTable) -> bool:
    """Tell whether there are two classes, and neither is known to be the positive one."""
    if table.pos_label is not None or not table.schema.is_one_vs_rest:
        return False
    return len(table.classes) <= 2 and not table.has_positive_class


def check_no_stray_class(tables: list[CountTable], items: list[Item]) -> None:
    """Refuse a default average that only a wrong answer has made of a task of 0 and 1."""
    table = max(tables, key=lambda own: len(own.labels))
    is_open = table.task == "multiclass" and table.has_every_class and table.pos_label is None
    if not is_open or table.schema.order is not None or table.max_classes is not None:
        return
    is_binary = all(own.labels[own.is_true].tolist() == [0, 1] for own in tables)
    if not is_binary or table.weights.n_samples < _FEW_SAMPLES:
        return
    unnamed = [item.measure for item in items if item.operator in (None, "auto")]
    if not all(map(on_several_classes, unnamed)):
        raise ValueError(
            f"y_true has only 0 and 1, but {listing(table.labels[~table.is_true])} is predicted "
            "too. Pass pos_label=1, to score class 1 and count that as a wrong answer. If it is a "
            "class of its own, pass task='multiclass'."
        )


def default_measures(table: CountTable) -> list[str]:
    """Return the short list that a report and a comparison take unless measures are named."""
    task = "binary" if table.has_positive_class else table.task
    return _DEFAULTS["multiclass" if lacks_pos_label(table) else task]


def _automatic_operator(table: CountTable, measure: Measure) -> str:
    # A pos_label that is no class must raise the error of "binary", and not lead to an average.
    if table.has_positive_class or (table.task == "binary" and table.pos_label is not None):
        return "binary"
    is_open = table.task == "binary" and not table.schema.are_labels_given
    has_background = table.is_elementwise and is_open and 0 in table.labels.tolist()
    if has_background and lacks_pos_label(table) and not is_symmetric(measure):
        raise ValueError(
            f"The masks have the classes {listing(table.classes)}, and a mean of {measure.name} "
            "would include the background. Name the other class with pos_label=, or the average."
        )
    _check_may_be_averaged(table, measure)
    return "macro"


def _check_may_be_averaged(table: CountTable, measure: Measure) -> None:
    """Refuse an average that the user has not named, if it would undo unequal costs."""
    keep = "To average all the same, pass the operator 'macro'."
    if lacks_pos_label(table) and len(table.labels) == 2 and has_unequal_costs(measure):
        raise ValueError(
            f"In {measure.name} a miss and a false alarm count differently, so it matters which "
            f"of {listing(table.classes)} is positive. Name it with pos_label=. {keep}"
        )
    if lacks_pos_label(table) and len(table.labels) == 2 and not measure.sign:
        raise ValueError(
            f"{measure.name} describes one class, and its mean over two says nothing. Name one of "
            f"{listing(table.classes)} with pos_label=."
        )
    if finding := cancelled_costs(table, measure, "macro"):
        raise ValueError(f"{finding.message} {finding.detail['remedy']} {keep}")
