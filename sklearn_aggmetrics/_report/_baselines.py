"""The baseline of a report: the best value that a constant prediction reaches in each segment."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._counting import CountTable, Parts, SampleCells, distinct
from .._counting._by_segment import ClassCounts, SegmentCounts, split_data
from .._counting._confusion import sum_by
from .._counting._input_by_segment import Segmented
from .._diagnostics._constant_models import (
    MOST_ENUMERATED,
    all_label_sets,
    best_constant,
    best_for_each_label,
    constant_cells,
    perfect_cells,
)
from .._findings import Finding, caution
from .._input import Data
from .._measures import Objective
from .._measures._averaging import Undefined, cells_with_sums, score_table, values_of
from .._measures._column_formula import ColumnFormula
from .._measures._parser import Item
from .._progress import progress
from .._typing import Bools, Cells, Floats
from ..exceptions import in_words
from ._values import (
    Layout,
    Result,
    blocks_for,
    holds_weight,
    is_left_unknown,
    scores_images,
    uses_own_labels,
)

_AT_ONCE = 2**18  # pairs of a set of labels and a sample
_MOST_ENTRIES = 2**24  # of the matrix of the distinct samples


def add_baselines(
    results: list[Result],
    segmented: Segmented,
    layout: Layout,
    undefined: Undefined,
    top_k: int | None,
    verbose: int,
) -> Finding | None:
    """Give the results their baselines, and describe those that are unknown."""
    unknown = []
    for result in progress(results, len(results), "measures", verbose, "baseline"):
        values = _from_counts(segmented.counts, result, layout, undefined, top_k)
        if values is None:
            values = _from_samples(segmented, result.item, undefined, top_k)
        if values is None:
            unknown.append(f"{result.item.name} ({result.item.operator})")
            values = np.full(len(result.value), np.nan)
        result.extra["baseline"] = values
    if not unknown:
        return None
    return caution(
        "unknown_baseline",
        f"The baseline of {in_words(unknown)} is NaN, since the best constant can't be found "
        "exactly here. An exact search needs hard labels in memory, no mean over images, and for "
        f"some measures at most {MOST_ENUMERATED} labels. Macro and weighted averages always have "
        "a baseline.",
    )


def _from_counts(
    counts: SegmentCounts, result: Result, layout: Layout, undefined: Undefined, top_k: int | None
) -> Floats | None:
    """Return the best values of constant predictions; None if the counts don't determine them."""
    item = result.item
    _, measure, operator = item
    objective = Objective(measure, operator, undefined)
    baseline = np.full(len(result.value), np.nan)
    if not measure.sign:
        return baseline
    if scores_images(counts, item):
        return None
    if isinstance(measure.fn, ColumnFormula):
        for block in blocks_for(counts, [item], undefined):
            cells = cells_with_sums(block.table, measure.name, measure.fn)
            baseline[block.segments] = _best_with_sums(cells, block.table, objective)
        return baseline
    is_unknown = np.ones(len(baseline), dtype=bool)  # for every constant
    # The rows of the labels are those of the model's own classes.
    keeps_classes = operator is None and counts.has_own_labels
    truth = counts if keeps_classes else counts.truth()
    extra: Parts = ("class_cells",) if operator == "samples" else ()
    for block in blocks_for(truth, [item], undefined, extra):
        if operator is None:
            at, values = layout.rows(block), best_for_each_label(block.table, measure, undefined)
        elif (best := best_constant(block.table, objective, top_k)) is not None:
            at, values = block.segments, best.value
        else:
            return None
        baseline[at], is_unknown[at] = values, _is_unknown(block.table, item, undefined)
    for constant in _with_absent_classes(counts, item):
        for block in blocks_for(constant, [item], undefined):
            values = objective.value(block.table)
            is_unknown[block.segments] &= _is_unknown(block.table, item, undefined)
            gains = measure.sign * baseline[block.segments], measure.sign * values
            baseline[block.segments] = measure.sign * np.fmax(*gains)
    return np.where(is_unknown, np.nan, baseline)


def _best_with_sums(cells: Cells, table: CountTable, objective: Objective) -> Floats:
    by_channel, gains = cells.reshape(-1, 4, *cells.shape[1:]).swapaxes(0, 1), []
    for is_predicted in (np.array(True), np.array(False)):
        constant = constant_cells(by_channel, is_predicted).swapaxes(0, 1).reshape(cells.shape)
        value = objective._replace(weights=table.weights).on(constant, "binary")
        gains.append(objective.sign * value)
    return np.where(holds_weight(table), objective.sign * np.fmax(*gains), np.nan)


def _is_unknown(table: CountTable, item: Item, undefined: Undefined) -> Bools:
    """Tell where there is no weight, or a single value that the truth alone leaves undefined."""
    is_empty = ~holds_weight(table)
    if item.operator is None:
        is_empty = is_empty[:, None]
    if not is_left_unknown(item, undefined) or item.operator == "overall":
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


def _from_samples(
    segmented: Segmented, item: Item, undefined: Undefined, top_k: int | None
) -> Floats | None:
    """Return the values of the best sets of labels, where each sample is scored as a whole.

    The counts don't determine them, since they depend on which labels are true together.
    """
    _, counts, data, codes = segmented
    is_by_sample = item.operator in ("samples", "overall") and not counts.whole.is_elementwise
    if not is_by_sample or data is None or codes is None:
        return None
    pieces = split_data(data, codes, len(counts.sizes))
    values = [_best_label_set(piece, counts.whole, item, undefined, top_k) for _, piece in pieces]
    return None if None in values else np.array(values)


def _best_label_set(
    data: Data, whole: CountTable, item: Item, undefined: Undefined, top_k: int | None
) -> float | None:
    """Return the best value of one segment; None if no exact search is feasible."""
    n_labels = len(whole.labels)
    if data.is_soft or data.samples.count * n_labels > _MOST_ENTRIES * 4:
        return None
    true, observed, weights = _distinct_truths(data)
    if not len(weights):
        return np.nan
    candidates = None
    if true.size <= _MOST_ENTRIES and observed.all():
        if item.operator == "overall":  # subset accuracy: the most common set
            can_match = top_k is None or true.sum(axis=1) == min(top_k, n_labels)
            if not np.any(can_match):
                return 0.0
            candidates = true[[(weights * can_match).argmax()]]
        else:
            candidates = _best_of_each_size(true, weights, item, undefined)
            if candidates is not None and top_k is not None:
                candidates = candidates[[min(top_k, n_labels)]]
    if candidates is None:
        if n_labels > MOST_ENUMERATED:
            return None
        candidates = all_label_sets(n_labels, top_k)
    step, gains = max(1, _AT_ONCE // len(weights)), []
    for start in range(0, len(candidates), step):
        samples = _sample_cells(candidates[start : start + step], true, observed, weights)
        table = replace(whole, samples=samples)
        values = score_table(table, item.measure, item.operator, undefined).value
        gains.append(np.fmax.reduce(item.measure.sign * values))
    return float(item.measure.sign * np.fmax.reduce(gains))


def _distinct_truths(data: Data) -> tuple[Bools, Bools, Floats]:
    """Return the distinct samples by their truth and their mask, and the weight of each."""
    sides = ([y, np.ones_like(y) if seen is None else seen] for y, _, seen, _ in data.blocks())
    rows = np.concatenate([np.hstack(pair) for pair in sides])
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, examples, which = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.bincount(which, data.samples.weights).astype(np.float64)
    true, observed = np.hsplit(rows[examples], 2)
    counted = (weights > 0) & observed.any(axis=1)
    return true[counted], observed[counted], weights[counted]


def _best_of_each_size(
    true: Bools, weights: Floats, item: Item, undefined: Undefined
) -> Bools | None:
    """Return the best set of each size, if every tp adds the same, as in an F-measure.

    Given how many labels a sample has and how many are predicted, the mean is then a sum over the
    predicted labels, and the best set takes the greatest terms.
    """
    n_labels = true.shape[1]
    sizes, which = np.unique(true.sum(axis=1), return_inverse=True)
    by_size = np.zeros((len(sizes), n_labels))
    np.add.at(by_size, which, true * weights[:, None])
    sets, n_true = np.zeros((n_labels + 1, n_labels), dtype=bool), sizes[:, None]
    for k in range(n_labels + 1):
        least, most = np.maximum(n_true + k - n_labels, 0), np.minimum(n_true, k)
        tp = np.minimum(least + np.arange((most - least).max() + 2), most)
        cells = np.array([tp, k - tp, n_true - tp, n_labels - k - n_true + tp], dtype=np.float64)
        gains = item.measure.sign * values_of(cells, item.measure, undefined).value
        gains[np.isnan(gains).all(axis=1)] = 0  # such samples are left out for every set
        if not np.isfinite(gains).all():
            return None
        slopes = gains[:, 1] - gains[:, 0]
        if not np.allclose(gains, gains[:, :1] + slopes[:, None] * (tp - least), 1e-9, 1e-12):
            return None
        sets[k, np.argsort(-slopes @ by_size, kind="stable")[:k]] = True
    return sets


def _sample_cells(chosen: Bools, true: Bools, observed: Bools, weights: Floats) -> SampleCells:
    """Return the cells of the samples, with a batch axis for the sets of labels."""
    sides = true, observed & ~true
    tp, fp = ((chosen.astype(np.float32) @ side.T.astype(np.float32)).astype(int) for side in sides)
    positives, negatives = (side.sum(axis=1) for side in sides)
    vectors, which = distinct(np.array([tp, fp, positives - tp, negatives - fp]).reshape(4, -1))
    width = vectors.shape[1]
    places = which.reshape(tp.shape) + width * np.arange(len(chosen))[:, None]
    sums = sum_by(np.tile(weights, len(chosen)), places.ravel(), width * len(chosen))
    return SampleCells(vectors.astype(np.float64), sums.reshape(-1, width))
