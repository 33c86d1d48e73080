"""Dask input, counted where it lies and added up as a tree on the active scheduler."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._compat import is_dask
from .._input import Samples
from .._input._codes import sorted_classes, to_codes
from .._input._containers import Argument, as_numbers, n_columns, read, shape_of
from .._input._frames import column_names
from .._input._labels import (
    NO_LABELS,
    check_comparable,
    positions,
    read_labels,
    read_pos_label,
    union,
)
from .._input._ordinal import encode_ordinal
from .._input._samples import read_samples
from .._input._scores import apply_threshold, has_fractions
from .._input._soft import are_classes
from .._typing import Array, Labels
from ._batch import count_batch, note_order
from ._confusion import joined, renumbered
from ._dask_graph import Lazy, map_reduce
from ._dask_partitions import SAMPLE_KEYWORDS, lazy_batches
from ._merge import merge
from ._table import CountTable, Parts, group_samples


class _ColumnSummary(NamedTuple):
    """What a column holds, over the observed rows."""

    classes: Labels | None  # None if it has fractions
    extremes: Array  # the least and the greatest, if it holds floats
    order: Array | None  # of an ordered categorical


def count_dask(y_true: Any, y_pred: Any, data: dict[str, Any], parts: Parts) -> CountTable:
    """Count arguments of which some are Dask collections. Only tallies reach the client."""
    if "samples" in parts and data.get("tnorm") is not None:
        raise ValueError(
            "With tnorm the cells of all rows differ, so operator='samples' would gather the "
            "rows of the Dask data. Choose another operator, or .compute() the data first."
        )
    arguments = {"y_true": y_true, "y_pred": y_pred}
    arguments |= {name: data[name] for name in SAMPLE_KEYWORDS if data.get(name) is not None}
    options = {name: value for name, value in data.items() if name not in SAMPLE_KEYWORDS}
    if options.get("labels") is not None:
        options["labels"] = read_labels(options["labels"])
    batches = lazy_batches(arguments)
    decided = _decide_from_all(batches, y_true, y_pred, options)
    table = map_reduce(batches, partial(_count, options | decided, parts), merge)
    if "labels" in decided and table.task != "multilabel":  # we gave those labels, not the user
        note_order(table, y_true, y_pred, options)
    if "labels" not in decided or table.task == "ordinal":
        return table
    table = replace(table, max_classes=len(decided["labels"]))
    return table if options.get("labels") is None else _one_of_two(table, options["labels"])


def _one_of_two(table: CountTable, label: Labels) -> CountTable:
    """Keep one of the classes that were settled. Of two, each row then falls in a single cell."""
    chosen = positions(label, table.labels) == 0
    cells = table.cells[:, chosen]
    samples = None if table.samples is None else group_samples([(np.eye(4), cells[:, 0])])
    schema = replace(table.schema, labels=label, others=table.labels[~chosen], order=label)
    confusion = table.confusion and joined(
        [renumbered(table.confusion, table.labels, schema.classes)]
    )
    return replace(table, schema=schema, cells=cells, samples=samples, confusion=confusion)


def _count(options: dict[str, Any], parts: Parts, batch: dict[str, Any]) -> CountTable:
    data = options | {name: batch[name] for name in SAMPLE_KEYWORDS if name in batch}
    return count_batch(batch["y_true"], batch["y_pred"], data, parts)


def _decide_from_all(
    batches: Lazy, y_true: Any, y_pred: Any, given: dict[str, Any]
) -> dict[str, Any]:
    """Decide from all the rows what a partition can't from its own, as keywords of ``read_data``.

    That takes a pass of its own, which labels on both sides and multilabel data don't need.
    """
    task, unnamed = given.get("task"), given.get("labels") is None
    matrices = [side for side in (y_true, y_pred) if n_columns(side) > 1]
    if task == "ordinal":
        return _decide_order(batches) if unnamed and not matrices else {}
    is_soft = given.get("tnorm") is not None
    if task == "multilabel" or (task is None and not is_soft and n_columns(y_true) > 1):
        return {}
    if matrices:
        header = [] if (names := column_names(matrices[0])) is None else names.tolist()
        if len(matrices) == 2 or not unnamed or header != list(range(len(header))):
            return {}
        (hard,) = _summarize(batches, "y_pred" if matrices[0] is y_true else "y_true")
        return _as_labels(hard.classes)
    return _decide_column(batches, y_pred, given)


def _decide_column(batches: Lazy, y_pred: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Tell whether one column holds scores and, if so, between which two classes they decide."""
    labels = NO_LABELS if given.get("labels") is None else given["labels"]
    is_soft, has_threshold = (given.get(name) is not None for name in ("tnorm", "threshold"))
    if len(labels) > 1 if is_soft or has_threshold else not _holds_floats(y_pred):
        return {}
    decided: dict[str, Any] = {}
    guessed = None
    if has_threshold:
        (true,) = _summarize(batches, "y_true")
    else:
        true, predicted = _summarize(batches, "y_true", "y_pred")
        guessed = predicted.classes
        if not is_soft:
            if guessed is not None:
                return {}
            apply_threshold(predicted.extremes, None)  # refuses scores that are no probabilities
            decided["threshold"] = 0.5
    if len(labels) > 1 or true.classes is None:
        return decided
    check_comparable(labels, "labels", true.classes, "the data")
    known = union(labels, true.classes)
    if guessed is not None and are_classes(guessed, known, read_pos_label(given.get("pos_label"))):
        check_comparable(known, "y_true", guessed, "y_pred")
        known = union(known, guessed)
    return decided | _as_labels(known)


def _decide_order(batches: Lazy) -> dict[str, Any]:
    true, predicted = _summarize(batches, "y_true", "y_pred")
    if true.classes is None or predicted.classes is None:
        return {}  # counting says why fractions are no grades
    check_comparable(true.classes, "y_true", predicted.classes, "y_pred")
    if not len(seen := union(true.classes, predicted.classes)):
        return {}
    y, p = (
        Argument("y_true", seen, order=true.order),
        Argument("y_pred", seen, order=predicted.order),
    )
    return {"labels": encode_ordinal(y, p, Samples(len(seen), None, None), None).names}


def _as_labels(classes: Labels | None) -> dict[str, Any]:
    return {} if classes is None or len(classes) < 2 else {"labels": classes}


def _holds_floats(column: Any) -> bool:
    if not is_dask(column):
        return _is_float_array(read(column, "y_pred").values)
    dtype = column.dtype if column_names(column) is None else column.dtypes.iloc[0]
    return bool(dtype.kind == "f")


def _summarize(batches: Lazy, *names: str) -> list[_ColumnSummary]:
    return map_reduce(batches, partial(_summarize_batch, names), _merge_summaries)


def _summarize_batch(names: tuple[str, ...], batch: dict[str, Any]) -> list[_ColumnSummary]:
    samples, _ = read_samples(shape_of(batch["y_true"])[0], None, batch.get("mask"))
    summaries = []
    for name in names:
        column = read(batch[name], name).take_samples(samples.kept)
        classes = None if has_fractions(column) else sorted_classes(to_codes(column))
        extremes = np.empty(0, dtype=np.float16)  # joined with any floats, it takes their type
        if samples.count and (classes is None or _is_float_array(column.values)):
            values = as_numbers(column)
            extremes = np.array([values.min(), values.max()])
        summaries.append(_ColumnSummary(classes, extremes, column.order))
    return summaries


def _is_float_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "f"


def _merge_summaries(
    first: list[_ColumnSummary], second: list[_ColumnSummary]
) -> list[_ColumnSummary]:
    merged = []
    for a, b in zip(first, second, strict=True):
        classes = None
        if a.classes is not None and b.classes is not None:
            check_comparable(a.classes, "One partition", b.classes, "another")
            classes = union(a.classes, b.classes)
        ends = np.sort(np.concatenate([a.extremes, b.extremes]))
        extremes = np.concatenate([ends[:1], ends[-1:]])
        merged.append(_ColumnSummary(classes, extremes, b.order if a.order is None else a.order))
    return merged
