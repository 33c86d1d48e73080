"""Data as a ``CountTable``: tp, fp, fn and tn for each label, in memory or on Dask."""

from .._input import Options, read_data
from ._count import add_parts, cells_by_sample, count, count_samples
from ._dask import count_dask
from ._dask_partitions import has_dask
from ._merge import count_batch, count_noted, merge, note_reading
from ._single_label import count_confusion, with_bits_counted
from ._table import Confusion, CountTable, ImageCells, Parts, SampleCells, distinct

__all__ = [
    "Confusion",
    "CountTable",
    "ImageCells",
    "Parts",
    "SampleCells",
    "add_parts",
    "cells_by_sample",
    "count",
    "count_addable",
    "count_confusion",
    "count_input",
    "count_noted",
    "count_samples",
    "distinct",
    "merge",
    "note_reading",
]


def count_input(y_true: object, y_pred: object, options: Options, parts: Parts) -> CountTable:
    """Validate and count the user's arguments, keeping nothing of them."""
    if has_dask(y_true, y_pred, options):
        return count_dask(y_true, y_pred, options, parts)
    y_true, y_pred, options = with_bits_counted(y_true, y_pred, options)
    data = read_data(y_true, y_pred, options)
    needs_shapes = options.top_k is not None or options.elementwise
    table = count_noted(data, y_true, y_pred, options) if needs_shapes else count(data)
    if parts or options.labels is not None or options.threshold is not None:
        note_reading(table, y_true, y_pred, options)
        add_parts(data, table, parts)
    return table


def count_addable(y_true: object, y_pred: object, options: Options) -> CountTable:
    """Count the user's arguments as one batch of many, for ``merge``."""
    counter = count_dask if has_dask(y_true, y_pred, options) else count_batch
    # Soft samples all differ, so their table would grow with the data.
    parts: Parts = ("samples", "confusion") if options.tnorm is None else ()
    return counter(y_true, y_pred, options, parts)
