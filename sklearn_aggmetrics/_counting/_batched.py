"""Arithmetic on count tables with batch axes, as resampling needs it.

Unlike ``merge``, it takes the tables to be of the same data, and checks nothing.
"""

from dataclasses import replace

import numpy as np

from .._input import Schema
from .._input._labels import positions
from .._typing import Floats
from ._by_image import end_to_end
from ._confusion import joined, renumbered, side_by_side
from ._table import CountTable, ImageCells, SampleCells


def scaled(table: CountTable, factor: Floats | float) -> CountTable:
    """Multiply each entry of the batch by its factor."""
    factor = np.asarray(factor)[..., None]
    cells = np.array([counts * factor for counts in table.cells])
    samples, confusion = (
        part and part._replace(weights=part.weights * factor)
        for part in (table.samples, table.confusion)
    )
    sums = table.sums and {
        channel: np.array([row * factor[..., 0] for row in own])
        for channel, own in table.sums.items()
    }
    return replace(table, cells=cells, samples=samples, confusion=confusion, sums=sums)  # type: ignore[arg-type]


def reshaped(table: CountTable, batch: tuple[int, ...]) -> CountTable:
    """Give the batch another shape."""
    samples, confusion = (
        part and part._replace(weights=part.weights.reshape(*batch, part.weights.shape[-1]))
        for part in (table.samples, table.confusion)
    )
    cells = table.cells.reshape(4, *batch, table.cells.shape[-1])
    sums = table.sums and {channel: own.reshape(4, *batch) for channel, own in table.sums.items()}
    return replace(table, cells=cells, samples=samples, confusion=confusion, sums=sums)  # type: ignore[arg-type]


def added(table: CountTable, other: CountTable) -> CountTable:
    """Add two tables of one schema, broadcasting their batch axes. Parts need to be in both."""
    total = replace(table, cells=table.cells + other.cells, samples=None, confusion=None)
    if (first := table.samples) and (second := other.samples):
        weights = side_by_side([first.weights, second.weights])
        if isinstance(first, ImageCells) and isinstance(second, ImageCells):
            unweighted = [own._replace(weights=own.sizes) for own in (first, second)]
            total.samples = end_to_end(unweighted)._replace(weights=weights)
        elif isinstance(first, SampleCells) and isinstance(second, SampleCells):
            total.samples = SampleCells(np.hstack([first.cells, second.cells]), weights)
    if table.confusion and other.confusion:
        total.confusion = joined([table.confusion, other.confusion])
    sums = table.sums or {}
    total.sums = {channel: sums[channel] + own for channel, own in (other.sums or {}).items()}
    return total


def laid_out(table: CountTable, schema: Schema) -> CountTable:
    """Put the labels in another order. A class that the table lacks is all true negatives."""
    at = positions(table.labels, schema.labels)
    cells = table.cells[..., at]
    cells[:3, ..., at < 0] = 0
    cells[3][..., at < 0] = table.cells[..., :1].sum(axis=0)
    confusion = table.confusion and renumbered(table.confusion, table.classes, schema.classes)
    return replace(table, schema=schema, cells=cells, confusion=confusion)
