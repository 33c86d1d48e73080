"""One batch of many: its tally, with a note of what was decided from its values alone."""

from typing import Any

import numpy as np

from .._input import Data, Ordinal, Soft, encode
from .._input._containers import category_order, read
from .._input._labels import as_labels
from .._input._samples import check_length, read_samples
from .._input._scores import has_fractions, read_predictions
from ._count import count, count_samples
from ._merge import is_ascending
from ._table import CountTable


def count_batch(
    y_true: Any, y_pred: Any, data: dict[str, Any], *, with_samples: bool
) -> CountTable:
    """Count a batch so that ``merge`` can tell where a sum would differ from one pass."""
    unnamed = data.get("labels") is None
    try:
        encoded = encode(y_true, y_pred, **data)
    except ValueError:
        # With no row to go by, grades and columns of scores can't be named, and need not be.
        if _has_no_samples(y_true, y_pred, data, or_masked=unnamed):
            return CountTable.blank()
        raise
    table = count_noted(encoded, y_true, y_pred, data)
    if unnamed and not encoded.samples.count and table.task != "multilabel":
        return CountTable.blank()  # any class that it has is a guess
    if with_samples:
        table.samples = count_samples(encoded, table)
    return table


def count_noted(encoded: Data, y_true: Any, y_pred: Any, data: dict[str, Any]) -> CountTable:
    """Count the labels, and note how the arguments that were encoded have been read."""
    table = count(encoded)
    if isinstance(encoded, Ordinal):
        orders = [category_order(side) for side in (y_true, y_pred)]
        table.closed = any(
            order is not None and not is_ascending(as_labels(order, "The grades"))
            for order in orders
        )
    elif table.task != "multilabel":
        width = max(n_columns(y_true), n_columns(y_pred))
        if width > 1 and data.get("labels") is None:
            # The columns were named after the classes that this batch happens to have.
            table.max_classes = table.max_classes or width
        if isinstance(encoded, Soft):
            table.from_scores = width == 1 and len(table.classes) <= 2
        elif table.from_scores and data.get("task") == "binary" and data.get("threshold") is None:
            table.from_scores = n_columns(y_pred) == 1 and has_fractions(
                read(y_pred, "y_pred").take_samples(encoded.samples.kept)
            )
    return table


def n_columns(given: Any) -> int:
    """Return the width of a valid argument without reading it; 1 for a single column."""
    sample = given[:1] if isinstance(given, list | tuple) else given
    shape = sample.shape if hasattr(sample, "shape") else np.shape(sample)
    return int(shape[1]) if len(shape) > 1 else 1


def _has_no_samples(y_true: Any, y_pred: Any, data: dict[str, Any], *, or_masked: bool) -> bool:
    n_samples = read(y_true, "y_true").shape[0]
    check_length(read_predictions(y_pred), n_samples)
    samples, _ = read_samples(n_samples, data.get("sample_weight"), data.get("mask"))
    return not (samples.count if or_masked else n_samples)
