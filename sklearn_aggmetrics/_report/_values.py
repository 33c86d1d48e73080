"""The value of each measure in each segment."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .._counting import CountTable, Parts
from .._counting._by_segment import Block, SegmentCounts
from .._measures._averaging import Undefined, parts_for, score_table
from .._measures._matrix_formula import MOST_CLASSES
from .._measures._parser import Item
from .._progress import progress
from .._typing import Bools, Codes, Floats

SINGLE_VALUES = ("binary", "micro", "overall", None)  # the operators that take no mean


@dataclass
class Layout:
    """The rows of a measure that is reported for each label, in order of segment."""

    starts: Codes  # the first row of each segment, and then the number of rows
    labels: Codes  # of each row, as a position among the labels of the whole
    support: Floats

    @classmethod
    def of(cls, n_labels: Codes) -> "Layout":
        starts = np.append(0, n_labels.cumsum())
        return cls(starts, np.empty(starts[-1], dtype=np.intp), np.empty(starts[-1]))

    @property
    def segments(self) -> Codes:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def rows(self, block: Block) -> Codes:
        return self.starts[block.segments, None] + np.arange(block.labels.shape[1])


@dataclass
class Result:
    """One measure's numbers: one for each segment or, under operator None, for each label."""

    item: Item
    value: Floats
    is_undefined: Bools  # whether the formula is undefined anywhere in the value
    extra: dict[str, Floats] = field(default_factory=dict)  # low, high and baseline


def compute_values(
    counts: SegmentCounts, items: list[Item], layout: Layout, undefined: Undefined, verbose: int
) -> list[Result]:
    """Score every segment, and fill in the layout. A segment with nothing to score stays NaN."""
    results = []
    for item in items:
        size = len(layout.labels) if item.operator is None else len(counts.sizes)
        results.append(Result(item, np.full(size, np.nan), np.zeros(size, dtype=bool)))
    for chosen in passes(counts, results):
        blocks = blocks_for(counts, [result.item for result in chosen], undefined)
        total, job = len(counts.sizes), "evaluate"
        for block in progress(blocks, total, "segments", verbose, job, lambda b: len(b.segments)):
            for result in chosen:
                _score_block(block, result, layout, undefined)
    return results


def parts_of(items: list[Item]) -> Parts:
    return tuple({part for _, measure, operator in items for part in parts_for(measure, operator)})


def passes(counts: SegmentCounts, results: list[Result]) -> list[list[Result]]:
    """Put together the results that are computed from the same tables."""
    together = defaultdict(list)
    for result in results:
        # A function of the matrix takes the classes in their declared order, and the rest sorted.
        is_of_matrix = "confusion" in parts_of([result.item])
        together[uses_own_labels(counts, result.item), is_of_matrix].append(result)
    return list(together.values())


def uses_own_labels(counts: SegmentCounts, item: Item) -> bool:
    """Tell whether a segment is scored on the classes that occur in it, as ``score`` would.

    A built-in measure of distances or costs needs their names, and ignores the absent ones. A
    user's function that goes by the positions of the classes needs them all.
    """
    _, measure, operator = item
    needs_names = measure.fn.vectorized and "confusion" in parts_for(measure, operator)
    if operator == "overall" and not measure.fn.vectorized:
        n_classes = len(counts.whole.classes)
        is_declared = counts.whole.schema.order is not None  # then unused classes count too
        needs_names = n_classes <= MOST_CLASSES and (
            is_declared or measure.fn.goes_by_position(n_classes)
        )
    needs_names = needs_names or scores_images(counts, item)
    return counts.has_own_labels and operator != "binary" and not needs_names


def scores_images(counts: SegmentCounts, item: Item) -> bool:
    """Tell whether a value is a mean over the images or sentences of elementwise data."""
    return counts.whole.is_elementwise and "samples" in parts_for(item.measure, item.operator)


def blocks_for(
    counts: SegmentCounts, items: list[Item], undefined: Undefined, extra: Parts = ()
) -> Iterator[Block]:
    parts = parts_of(items) + extra
    is_smoothed = undefined in ("smooth", "smooth_warn")
    own_labels = uses_own_labels(counts, items[0])
    return counts.blocks(parts, own_labels=own_labels, own_weights=is_smoothed)


def _score_block(block: Block, result: Result, layout: Layout, undefined: Undefined) -> None:
    _, measure, operator = result.item
    table = block.table
    rule = "exclude" if is_left_unknown(result.item, undefined) else undefined
    values, missing = score_table(table, measure, operator, rule)
    if operator is None:
        rows = layout.rows(block)
        result.value[rows], result.is_undefined[rows] = values, missing
        layout.labels[rows], layout.support[rows] = block.labels, table.cells[0] + table.cells[2]
    else:
        result.value[block.segments] = np.where(holds_weight(table), values, np.nan)
        result.is_undefined[block.segments] = missing.any(axis=-1)


def holds_weight(table: CountTable) -> Bools:
    return np.asarray(table.cells.any(axis=(0, 2)))


def is_left_unknown(item: Item, undefined: Undefined) -> bool:
    """Recall with no positives is unknown, and its fallback value would pass for a bad result."""
    return item.operator in SINGLE_VALUES and undefined in ("warn", "fallback")
