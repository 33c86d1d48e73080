"""The value and the baseline of each measure in each segment."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from .._counting import CountTable, Parts
from .._counting._by_segment import Block, ClassCounts, SegmentCounts
from .._diagnostics._constant_models import (
    best_constant,
    best_for_each_label,
    constant_cells,
    perfect_cells,
)
from .._measures._averaging import Undefined, aggregate, cells_with_sums, parts_for, score_table
from .._measures._matrix_formula import MOST_CLASSES
from .._measures._parser import Item
from .._progress import progress
from .._typing import Bools, Codes, Floats
from ._measure_list import parts_of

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
        blocks = _blocks(counts, [result.item for result in chosen], undefined)
        total, job = len(counts.sizes), "evaluate"
        for block in progress(blocks, total, "segments", verbose, job, lambda b: len(b.segments)):
            for result in chosen:
                _score_block(block, result, layout, undefined)
    return results


def passes(counts: SegmentCounts, results: list[Result]) -> list[list[Result]]:
    """Put together the results that are computed from the same tables."""
    together = defaultdict(list)
    for result in results:
        # A function of the matrix takes the classes in their declared order, and the rest sorted.
        is_of_matrix = "confusion" in parts_of([result.item])
        together[uses_own_labels(counts, result.item), is_of_matrix].append(result)
    return list(together.values())


def compute_baseline(
    counts: SegmentCounts, result: Result, layout: Layout, undefined: Undefined, top_k: int | None
) -> Floats | None:
    """Return the best values of constant predictions; None if the counts don't determine them."""
    item = result.item
    _, measure, operator = item
    baseline = np.full(len(result.value), np.nan)
    if not measure.sign:
        return baseline
    if scores_images(counts, item):
        return None
    if measure.input == "columns":
        for block in _blocks(counts, [item], undefined):
            baseline[block.segments] = _best_constant_with_sums(block.table, item, undefined)
        return baseline
    is_unknown = np.ones(len(baseline), dtype=bool)  # for every constant
    # The rows of the labels are those of the model's own classes.
    keeps_classes = operator is None and counts.has_own_labels
    truth = counts if keeps_classes else counts.truth()
    extra: Parts = ("class_cells",) if operator == "samples" else ()
    for block in _blocks(truth, [item], undefined, extra):
        if operator is None:
            at, values = layout.rows(block), best_for_each_label(block.table, measure, undefined)
        elif (best := best_constant(block.table, measure, operator, undefined, top_k)) is not None:
            at, values = block.segments, best.value
        else:
            return None
        baseline[at], is_unknown[at] = values, _is_unknown(block.table, item, undefined)
    for constant in _with_absent_classes(counts, item):
        for block in _blocks(constant, [item], undefined):
            values = score_table(block.table, measure, operator, undefined).value
            is_unknown[block.segments] &= _is_unknown(block.table, item, undefined)
            gains = measure.sign * baseline[block.segments], measure.sign * values
            baseline[block.segments] = measure.sign * np.fmax(*gains)
    return np.where(is_unknown, np.nan, baseline)


def _best_constant_with_sums(table: CountTable, item: Item, undefined: Undefined) -> Floats:
    cells, measure = cells_with_sums(table, item.measure), item.measure
    by_channel, gains = cells.reshape(-1, 4, *cells.shape[1:]).swapaxes(0, 1), []
    for is_predicted in (np.array(True), np.array(False)):
        constant = constant_cells(by_channel, is_predicted).swapaxes(0, 1).reshape(cells.shape)
        value = aggregate(constant, measure, "binary", undefined, None, table.weights).value
        gains.append(measure.sign * value)
    return np.where(_has_weight(table), measure.sign * np.fmax(*gains), np.nan)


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


def _blocks(
    counts: SegmentCounts, items: list[Item], undefined: Undefined, extra: Parts = ()
) -> Iterator[Block]:
    parts = parts_of(items) + extra
    is_smoothed = undefined in ("smooth", "smooth_warn")
    own_labels = uses_own_labels(counts, items[0])
    return counts.blocks(parts, own_labels=own_labels, own_weights=is_smoothed)


def _score_block(block: Block, result: Result, layout: Layout, undefined: Undefined) -> None:
    _, measure, operator = result.item
    table = block.table
    rule = "exclude" if _is_left_unknown(result.item, undefined) else undefined
    values, missing = score_table(table, measure, operator, rule)
    if operator is None:
        rows = layout.rows(block)
        result.value[rows], result.is_undefined[rows] = values, missing
        layout.labels[rows], layout.support[rows] = block.labels, table.cells[0] + table.cells[2]
    else:
        result.value[block.segments] = np.where(_has_weight(table), values, np.nan)
        result.is_undefined[block.segments] = missing.any(axis=-1)


def _has_weight(table: CountTable) -> Bools:
    return np.asarray(table.cells.any(axis=(0, 2)))


def _is_left_unknown(item: Item, undefined: Undefined) -> bool:
    """Recall with no positives is unknown, and its fallback value would pass for a bad result."""
    return item.operator in SINGLE_VALUES and undefined in ("warn", "fallback")


def _is_unknown(table: CountTable, item: Item, undefined: Undefined) -> Bools:
    """Tell where there is no weight, or a single value that the truth alone leaves undefined."""
    is_empty = ~_has_weight(table)[:, None] if item.operator is None else ~_has_weight(table)
    if not _is_left_unknown(item, undefined) or item.operator == "overall":
        return is_empty
    right = perfect_cells(table.cells)
    half_right = (right + right[[2, 3, 0, 1]]) / 2
    tried = replace(table, cells=np.stack([right, half_right], axis=1))
    values = score_table(tried, item.measure, item.operator, "exclude").value
    return np.asarray(is_empty | np.isnan(values).all(axis=0))


def _with_absent_classes(counts: SegmentCounts, item: Item) -> Iterator[ClassCounts]:
    """Yield the counts of constants that a segment's own labels may leave out."""
    if item.operator is None or not uses_own_labels(counts, item):
        return
    assert isinstance(counts, ClassCounts)
    truth = counts.truth()
    matrix, n_classes = truth.entries.matrix, len(counts.whole.classes)
    if len(matrix) == len(counts.sizes) * n_classes:
        return
    is_symmetric = item.operator != "overall" or item.measure.fn.vectorized
    if is_symmetric and counts.whole.task != "ordinal":
        yield truth.predicting(truth.first_absent_class()[matrix])
    else:
        yield from (truth.predicting(np.full(len(matrix), at)) for at in range(n_classes))
