"""The value of each measure in each segment, and the findings that name the segments concerned."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._checks._segments import describe_alike_keys, in_segments
from .._checks._values import matrix_findings, never_true_classes, shows_every_class
from .._counting import CountTable, Parts
from .._counting._by_segment import SegmentBlock, SegmentCounts
from .._counting._input_by_segment import Segmented
from .._findings import Finding, caution
from .._measures import Objective
from .._measures._averaging import Undefined, parts_for, score_table, values_of
from .._measures._matrix_formula import MOST_CLASSES, MatrixFormula
from .._measures._parser import Item
from .._progress import progress
from .._typing import Bools, Codes, Floats
from ..exceptions import brief, in_words, listing, plural

_SINGLE_VALUES = ("binary", "micro", "overall", None)  # the operators that take no mean
_PARTS_OF_A_MEAN: dict[str | None, str] = {
    "macro": " for some labels",
    "weighted": " for some labels",
    "samples": " for some samples",
}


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

    def rows(self, block: SegmentBlock) -> Codes:
        return self.starts[block.segments, None] + np.arange(block.labels.shape[1])


@dataclass
class Result:
    """One measure's numbers: one for each segment or, under operator None, for each label."""

    item: Item
    value: Floats
    is_undefined: Bools  # whether the formula is undefined anywhere in the value
    extra: dict[str, Floats] = field(default_factory=dict)  # low, high and baseline
    # The segments whose mean is notably moved by classes that are predicted there but never true.
    misleading: list[int] = field(default_factory=list)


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
                if total > 1 and counts.has_own_labels and result.item.operator == "macro":
                    _find_never_true(block, result, counts.sizes[block.segments])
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
    if isinstance(measure.fn, MatrixFormula) and not measure.fn.vectorized:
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
) -> Iterator[SegmentBlock]:
    parts = parts_of(items) + extra
    is_smoothed = undefined in ("smooth", "smooth_warn")
    own_labels = uses_own_labels(counts, items[0])
    return counts.blocks(parts, own_labels=own_labels, own_weights=is_smoothed)


def _score_block(block: SegmentBlock, result: Result, layout: Layout, undefined: Undefined) -> None:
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


def _find_never_true(block: SegmentBlock, result: Result, sizes: Codes) -> None:
    cells = block.table.cells
    is_true = cells[0] + cells[2] > 0
    at = np.flatnonzero(shows_every_class(sizes, is_true.sum(axis=-1)) & ~is_true.all(axis=-1))
    if not len(at):
        return
    each = values_of(cells[:, at], result.item.measure, "fallback").value
    is_counted = is_true[at] & ~np.isnan(each)
    over_true = np.where(is_counted, each, 0).sum(axis=-1) / is_counted.sum(axis=-1).clip(min=1)
    # Among many segments, a rare class is often absent from one, and moves its mean a little.
    is_moved = np.abs(result.value[block.segments[at]] - over_true) > 0.25 * np.abs(over_true)
    result.misleading += block.segments[at[is_moved]].tolist()


def describe_never_true(results: list[Result], keys: pd.DataFrame) -> Finding | None:
    """Name the segments whose macro means are mostly a matter of the classes that they lack."""
    if not (found := [result for result in results if result.misleading]):
        return None
    where = in_segments(keys, np.unique(np.concatenate([own.misleading for own in found])))
    return caution(
        "never_true_classes",
        f"The macro {in_words(own.item.name for own in found)} is off by over a quarter{where}, "
        "since it includes classes that are predicted there but never true.",
        f"A weighted mean, such as '{found[0].item.name}_weighted', has only the true classes.",
    )


def holds_weight(table: CountTable) -> Bools:
    return np.asarray(table.cells.any(axis=(0, 2)))


def is_left_unknown(item: Item, undefined: Undefined) -> bool:
    """Recall with no positives is unknown, and its fallback value would pass for a bad result."""
    return item.operator in _SINGLE_VALUES and undefined in ("warn", "fallback")


def describe_input(
    segmented: Segmented,
    asked: list[Item],
    items: list[Item],
    per_label: bool,
    undefined: Undefined,
) -> list[Finding | None]:
    """Check the keys and the classes. ``items`` are those ``asked`` for, with their operators."""
    whole, findings = segmented.counts.whole, [describe_alike_keys(segmented.keys)]
    for _, measure, operator in items:
        findings.append(never_true_classes(whole, Objective(measure, operator, undefined)))
        if operator == "overall":
            findings += matrix_findings(whole, measure)
    has_default = not asked or any(item.operator in (None, "auto") for item in asked)
    if has_default and not per_label and not whole.has_positive_class:
        findings.append(_describe_unused_pos_label(whole))
    return findings


def _describe_unused_pos_label(whole: CountTable) -> Finding | None:
    """Say that the default operator is an average, although one class was named."""
    if (
        whole.task != "multiclass"
        or len(whole.labels) < 2
        or whole.pos_label not in whole.labels.tolist()
    ):
        return None
    return caution(
        "unused_pos_label",
        f"The data has {len(whole.classes)} classes, so the values are averages over them, and "
        f"pos_label={brief(whole.pos_label)} plays no part. For that class's own values, pass "
        "per_label=True.",
    )


def describe_undefined(
    results: list[Result],
    layout: Layout,
    counts: SegmentCounts,
    keys: pd.DataFrame,
    undefined: Undefined,
) -> list[Finding]:
    """Say which values are undefined, where, and what becomes of them."""
    if undefined not in ("warn", "smooth_warn"):
        return []
    lines, whole = [], counts.whole
    is_empty = np.zeros(len(keys), dtype=bool) if counts.weights is None else counts.weights[1] == 0
    for result in results:
        name, measure, operator = result.item
        is_nan = np.isnan(result.value)
        has_weight = ~(is_empty[layout.segments] if operator is None else is_empty)
        rows = np.flatnonzero((result.is_undefined | is_nan) & has_weight)
        if not len(rows):
            continue
        found, segments = _PARTS_OF_A_MEAN.get(operator, ""), rows
        if operator is None:
            labels = whole.labels[np.unique(layout.labels[rows])]
            found = f" for the {plural('label', len(labels))} {listing(labels, 3)}"
            segments = np.unique(layout.segments[rows])
        elif operator in ("macro", "weighted") and len(keys) == 1:
            labels = whole.labels[score_table(whole, measure, operator, undefined).undefined]
            found = f" for the {plural('label', len(labels))} {listing(labels, 3)}"
        if is_nan[rows].all():
            effect = "is NaN"
        elif measure.fallback is not None:
            effect = f"counts as {measure.fallback:g}"
        elif undefined == "warn":
            effect = "is left out of the mean, which can favour a model"
        else:
            effect = "takes a smoothed value"
        title = name if operator in ("binary", "overall", None) else f"{name} ({operator})"
        lines.append(f"{title} is undefined{found}{in_segments(keys, segments)}, and {effect}.")
    rule = "fallback" if undefined == "warn" else "smooth"
    remedy = f"Pass undefined={rule!r} to accept this, or a number to use for undefined values."
    findings = [caution("undefined_values", line, remedy) for line in lines]
    if is_empty.any():
        where = in_segments(keys, np.flatnonzero(is_empty))
        found = f"The values are NaN{where}, since every sample has weight 0. Use coarser segments."
        findings.append(caution("undefined_without_weight", found))
    return findings
