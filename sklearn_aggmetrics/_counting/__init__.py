"""Encoded input as cells: tp, fp, fn and tn for each label and each row."""

from typing import Any

from .._input import encode
from .._input._data import UNIT_WEIGHTS, SampleWeights
from ._batch import count_batch, count_noted
from ._count import cells_by_sample, count, count_samples
from ._dask import count_dask
from ._dask_partitions import has_dask
from ._merge import merge
from ._mistakes import warn_of_mistakes
from ._single_label import count_pairs
from ._table import CountTable, SampleCells, distinct, group_samples

__all__ = [
    "UNIT_WEIGHTS",
    "CountTable",
    "SampleCells",
    "SampleWeights",
    "cells_by_sample",
    "count",
    "count_addable",
    "count_input",
    "count_noted",
    "count_pairs",
    "count_samples",
    "distinct",
    "group_samples",
    "merge",
    "warn_of_mistakes",
]


def count_input(
    y_true: Any, y_pred: Any, data: dict[str, Any], *, with_samples: bool
) -> CountTable:
    """Validate and count the user's arguments, keeping nothing of them."""
    if has_dask(y_true, y_pred, data):
        return count_dask(y_true, y_pred, data, with_samples=with_samples)
    encoded = encode(y_true, y_pred, **data)
    table = count(encoded)
    if with_samples:
        table.samples = count_samples(encoded, table)
    return table


def count_addable(y_true: Any, y_pred: Any, data: dict[str, Any]) -> CountTable:
    """Count the user's arguments as one batch of many, for ``merge``."""
    counter = count_dask if has_dask(y_true, y_pred, data) else count_batch
    # Soft rows all differ, so their table would grow with the data.
    return counter(y_true, y_pred, data, with_samples=data.get("tnorm") is None)
