"""One batch of many: its count table, with a note of what was decided from its values alone."""

import math
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

from .._input import Data, Options, read_data
from .._input._containers import Argument, n_columns
from .._input._elementwise import n_class_scores
from .._input._frames import category_order
from .._input._labels import NO_LABELS, as_labels
from .._input._observed import NoSamplesError, read_observed
from .._input._schema import shared_order
from .._input._scores import has_fractions
from .._typing import Labels
from ._count import add_parts, count
from ._merge import is_ascending
from ._table import CountTable, Parts


def count_batch(y_true: Any, y_pred: Any, options: Options, parts: Parts) -> CountTable:
    """Count a batch so that ``merge`` can tell where a sum would differ from one pass."""
    unnamed = options.labels is None
    try:
        data = read_data(y_true, y_pred, options)
    except ValueError:
        # With no sample to go by, the classes can't be named, and need not be.
        with suppress(ValueError):  # the same fault again, of which the first error says more
            if _has_no_samples(y_true, y_pred, options, or_masked=unnamed):
                return CountTable.blank()
        raise
    table = count_noted(data, y_true, y_pred, options)
    if unnamed and not data.samples.count and table.task != "multilabel":
        return CountTable.blank()  # any class that it has is a guess
    # Another batch may hold a class that has no column.
    add_parts(data, table, (*parts, "confusion") if "class_cells" in parts else parts)
    return table


def count_noted(data: Data, y_true: Any, y_pred: Any, options: Options) -> CountTable:
    """Count the labels, and note how the user's arguments have been read."""
    table = count(data)
    note_reading(table, y_true, y_pred, options)
    if table.task == "ordinal":
        orders = [category_order(side) for side in (y_true, y_pred)]
        table.closed = any(
            order is not None and not is_ascending(as_labels(order, "The categories"))
            for order in orders
        )
    elif table.task != "multilabel":
        width = scores_width(y_true, y_pred, options)
        if width > 1 and options.labels is None:
            # The columns were named after the classes that this batch happens to have.
            table.max_classes = table.max_classes or width
        is_stated = options.task == "binary" and options.threshold is None
        if data.is_soft:
            table.from_scores = width == 1 and len(table.classes) <= 2
        elif table.from_scores and is_stated:
            predicted = read_observed(y_true, y_pred, "y_pred", options).predicted
            table.from_scores = not predicted.is_matrix and has_fractions(predicted)
    elif options.top_k is not None and table.dependence == "multilabel":
        is_one_hot = options.task not in (None, "multilabel")
        if is_one_hot or (options.task is None and n_columns(y_true) == 1):
            table.dependence = "top k"
    return table


def scores_width(y_true: Any, y_pred: Any, options: Options) -> int:
    """Return the number of classes that either side has a column for; 1 if neither has any."""
    if options.elementwise:
        return n_class_scores(y_pred, options.class_axis)
    return max(n_columns(y_true), n_columns(y_pred))


def note_reading(table: CountTable, y_true: Any, y_pred: Any, options: Options) -> None:
    """Note in the schema the order that the user gave the classes, and the threshold."""
    order: Labels | None = None
    if table.task != "multilabel" and options.labels is not None:
        order = table.classes if table.task == "ordinal" else table.labels
    elif table.task != "multilabel":
        order = shared_order(_categories(y_true), _categories(y_pred))
    threshold = None
    if isinstance(options.threshold, Real) and options.top_k is None:
        threshold = float(options.threshold)
    elif options.threshold is not None or options.top_k is not None:
        threshold = math.nan
    are_given = options.labels is not None
    table.schema = replace(
        table.schema, order=order, are_labels_given=are_given, threshold=threshold
    )


def _categories(column: Any) -> Labels | None:
    order = column.order if isinstance(column, Argument) else category_order(column)
    try:
        return None if order is None else as_labels(order, "The categories")
    except ValueError:  # an unused category may be anything
        return NO_LABELS


def _has_no_samples(y_true: Any, y_pred: Any, options: Options, *, or_masked: bool) -> bool:
    try:
        return not read_observed(y_true, y_pred, "y_pred", options).samples.count and or_masked
    except NoSamplesError:
        return True
