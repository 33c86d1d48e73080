"""One batch of many: its count table, with a note of what was decided from its values alone."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._input import Data, read_data
from .._input._containers import n_columns
from .._input._elementwise import n_class_scores
from .._input._frames import category_order
from .._input._labels import NO_LABELS, as_labels
from .._input._observed import OBSERVED_KEYWORDS, NoSamplesError, Observed, read_observed
from .._input._schema import shared_order
from .._input._scores import has_fractions
from .._typing import Labels
from ._count import add_parts, count
from ._merge import is_ascending
from ._table import CountTable, Parts


def count_batch(y_true: Any, y_pred: Any, keywords: dict[str, Any], parts: Parts) -> CountTable:
    """Count a batch so that ``merge`` can tell where a sum would differ from one pass."""
    unnamed = keywords.get("labels") is None
    try:
        data = read_data(y_true, y_pred, **keywords)
    except ValueError:
        # With no sample to go by, the classes can't be named, and need not be.
        with suppress(ValueError):  # the same fault again, of which the first error says more
            if _has_no_samples(y_true, y_pred, keywords, or_masked=unnamed):
                return CountTable.blank()
        raise
    table = count_noted(data, y_true, y_pred, keywords)
    if unnamed and not data.samples.count and table.task != "multilabel":
        return CountTable.blank()  # any class that it has is a guess
    # Another batch may hold a class that has no column.
    add_parts(data, table, (*parts, "confusion") if "class_cells" in parts else parts)
    return table


def count_noted(data: Data, y_true: Any, y_pred: Any, keywords: dict[str, Any]) -> CountTable:
    """Count the labels, and note how the user's arguments have been read."""
    table = count(data)
    note_order(table, y_true, y_pred, keywords)
    if table.task == "ordinal":
        orders = [category_order(side) for side in (y_true, y_pred)]
        table.closed = any(
            order is not None and not is_ascending(as_labels(order, "The categories"))
            for order in orders
        )
    elif table.task != "multilabel":
        width = scores_width(y_true, y_pred, keywords)
        if width > 1 and keywords.get("labels") is None:
            # The columns were named after the classes that this batch happens to have.
            table.max_classes = table.max_classes or width
        is_stated = keywords.get("task") == "binary" and keywords.get("threshold") is None
        if data.is_soft:
            table.from_scores = width == 1 and len(table.classes) <= 2
        elif table.from_scores and is_stated:
            predicted = observed_part(y_true, y_pred, keywords).predicted
            table.from_scores = not predicted.is_matrix and has_fractions(predicted)
    elif keywords.get("top_k") is not None and table.dependence == "multilabel":
        is_one_hot = keywords.get("task") not in (None, "multilabel")
        if is_one_hot or (keywords.get("task") is None and n_columns(y_true) == 1):
            table.dependence = "top k"
    return table


def scores_width(y_true: Any, y_pred: Any, keywords: dict[str, Any]) -> int:
    """Return the number of classes that either side has a column for; 1 if neither has any."""
    if keywords.get("elementwise"):
        return n_class_scores(y_pred, keywords.get("class_axis"))
    return max(n_columns(y_true), n_columns(y_pred))


def observed_part(y_true: Any, y_pred: Any, keywords: dict[str, Any]) -> Observed:
    """Read the arguments as far as is possible without knowing the classes."""
    given = {name: keywords[name] for name in OBSERVED_KEYWORDS if name in keywords}
    return read_observed(y_true, y_pred, "y_pred", **given)


def note_order(table: CountTable, y_true: Any, y_pred: Any, keywords: dict[str, Any]) -> None:
    """Note the order that the user gave the classes, from which their distances follow."""
    if table.task == "multilabel":
        return
    if keywords.get("labels") is not None:
        order: Labels | None = table.classes if table.task == "ordinal" else table.labels
    else:
        order = shared_order(_categories(y_true), _categories(y_pred))
    table.schema = replace(table.schema, order=order)


def _categories(column: Any) -> Labels | None:
    order = category_order(column)
    try:
        return None if order is None else as_labels(order, "The categories")
    except ValueError:  # an unused category may be anything
        return NO_LABELS


def _has_no_samples(y_true: Any, y_pred: Any, data: dict[str, Any], *, or_masked: bool) -> bool:
    try:
        return not observed_part(y_true, y_pred, data).samples.count and or_masked
    except NoSamplesError:
        return True
