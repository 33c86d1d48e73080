"""Encoded input as cells: tp, fp, fn and tn for each label and each row."""

from typing import Any

from .._input import encode
from .._input._data import UNIT_WEIGHTS, SampleWeights
from ._batch import count_batch, count_noted
from ._count import cells_by_row, count, count_rows
from ._dask import count_dask
from ._dask_partitions import has_dask
from ._merge import merge
from ._mistakes import warn_of_mistakes
from ._single_label import count_pairs
from ._table import RowCells, Tally, distinct, group_rows

__all__ = [
    "UNIT_WEIGHTS",
    "RowCells",
    "SampleWeights",
    "Tally",
    "cells_by_row",
    "count",
    "count_addable",
    "count_input",
    "count_noted",
    "count_pairs",
    "count_rows",
    "distinct",
    "group_rows",
    "merge",
    "warn_of_mistakes",
]


def count_input(y_true: Any, y_pred: Any, data: dict[str, Any], *, with_rows: bool) -> Tally:
    """Validate and count the user's arguments, keeping nothing of them."""
    if has_dask(y_true, y_pred, data):
        return count_dask(y_true, y_pred, data, with_rows=with_rows)
    encoded = encode(y_true, y_pred, **data)
    tally = count(encoded)
    if with_rows:
        tally.rows = count_rows(encoded, tally)
    return tally


def count_addable(y_true: Any, y_pred: Any, data: dict[str, Any]) -> Tally:
    """Count the user's arguments as one batch of many, for ``merge``."""
    counter = count_dask if has_dask(y_true, y_pred, data) else count_batch
    # Soft rows all differ, so their table would grow with the data.
    return counter(y_true, y_pred, data, with_rows=data.get("tnorm") is None)
