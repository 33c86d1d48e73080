"""Arithmetic on count tables with batch axes, as resampling needs it.

Unlike ``merge``, it takes the tables to be of the same data, and checks nothing.
"""

from dataclasses import replace

import numpy as np

from .._input import Schema
from .._input._labels import positions
from .._typing import Floats
from ._confusion import joined, renumbered, side_by_side, sum_by
from ._table import ROUNDING, CountTable, SampleCells, distinct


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
    return replace(table, cells=cells, samples=samples, confusion=confusion)  # type: ignore[arg-type]


def added(*tables: CountTable) -> CountTable:
    """Add tables of one schema, broadcasting their batch axes. Some may be negative."""
    first = tables[0]
    least = ROUNDING * first.weights.total if first.weights.total % 1 or first.dependence else 0

    def snapped(sums: Floats) -> Floats:
        # 1e-16 in place of 0 would turn an undefined value into a number.
        return np.where(sums > least, sums, 0.0)

    cells = np.array([sum(table.cells[at] for table in tables) for at in range(4)])
    total = replace(first, cells=snapped(cells), samples=None, confusion=None)
    samples = [t.samples for t in tables if isinstance(t.samples, SampleCells)]
    if len(samples) == len(tables):
        vectors, which = distinct(np.concatenate([part.cells for part in samples], axis=1))
        weights = sum_by(side_by_side([part.weights for part in samples]), which, vectors.shape[1])
        total.samples = SampleCells(vectors, snapped(weights))
    if len(entries := [t.confusion for t in tables if t.confusion]) == len(tables):
        confusion = joined(entries)
        total.confusion = confusion._replace(weights=snapped(confusion.weights))
    return total


def laid_out(table: CountTable, schema: Schema) -> CountTable:
    """Put the labels in another order. A class that the table lacks is all true negatives."""
    at = positions(table.labels, schema.labels)
    cells = table.cells[..., at]
    cells[:3, ..., at < 0] = 0
    cells[3][..., at < 0] = table.cells[..., :1].sum(axis=0)
    confusion = table.confusion and renumbered(table.confusion, table.classes, schema.classes)
    return replace(table, schema=schema, cells=cells, confusion=confusion)
