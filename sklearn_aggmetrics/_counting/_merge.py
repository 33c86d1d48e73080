"""Adding count tables. A sum is the table of one pass over both batches, or an error.

One batch may be read otherwise than the whole data would be. So ``count_batch`` notes in the
table how it was read, and ``merge`` refuses tables whose notes disagree.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import TypeAlias

import numpy as np

from .._input import Data, Options, read_data
from .._input._containers import Argument, n_columns
from .._input._elementwise import n_class_scores
from .._input._frames import category_order
from .._input._labels import (
    NO_LABELS,
    are_same,
    as_labels,
    check_comparable,
    concatenate,
    missing_value_error,
    positions,
    real_classes,
    union,
)
from .._input._read import NoSamplesError, read_observed
from .._input._schema import Schema, intended_positive, shared_order
from .._input._scores import has_fractions
from .._typing import Cells, Label, Labels, Task
from ..exceptions import brief, listing
from ._by_image import end_to_end, with_classes
from ._confusion import joined, known_confusion, renumbered
from ._count import add_parts, count
from ._single_label import cells_of_samples, samples_from_totals
from ._table import CountTable, ImageCells, Parts, SampleCells, group_samples

SamplesOfClasses: TypeAlias = tuple[SampleCells | ImageCells | None, Labels]


def merge(a: CountTable, b: CountTable) -> CountTable:
    """Add two count tables, aligned by label. Neither is changed."""
    if not len(a.classes) or not len(b.classes):
        return a if len(a.classes) else b
    is_read_alike = (a.task, a.schema.reading) == (b.task, b.schema.reading)
    if not is_read_alike and "multilabel" in (a.task, b.task) and a.cells.any() != b.cells.any():
        return a if a.cells.any() else b  # a wholly masked batch can't show how it is to be read
    _check_same_kind(a, b)
    add = {"ordinal": _merge_ordinal, "multilabel": _merge_columns}.get(a.task, _merge_classes)
    total = add(a, b)
    if a.is_elementwise or b.is_elementwise:
        total.is_elementwise = True
        total.samples = add_images([(own.samples, own.classes) for own in (a, b)], total)
    total.schema.reading = a.schema.reading or b.schema.reading
    total.schema.order = shared_order(a.schema.order, b.schema.order)
    total.schema.are_labels_given = a.schema.are_labels_given and b.schema.are_labels_given
    thresholds = {table.schema.threshold for table in (a, b) if table.cells.any()} or {None}
    total.schema.threshold = thresholds.pop() if len(thresholds) == 1 else math.nan
    if a.sums and b.sums:
        total.sums = {channel: own + b.sums[channel] for channel, own in a.sums.items()}
    total.weights, total.dependence = a.weights.joined(b.weights), a.dependence or b.dependence
    entries = [(known_confusion(table), table.classes) for table in (a, b)]
    if all(part for part, _ in entries):
        total.confusion = joined([renumbered(p, own, total.classes) for p, own in entries if p])
    return total


def _is_ascending(classes: Labels) -> bool:
    """Tell whether these are numbers, in their natural order."""
    values = classes.tolist()
    return all(isinstance(value, int) for value in values) and values == sorted(values)


def _check_same_kind(a: CountTable, b: CountTable) -> None:
    if a.task != b.task and not (a.schema.is_one_vs_rest and b.schema.is_one_vs_rest):
        raise ValueError(
            f"Counts of different tasks can't be added: one is {a.task} and the other {b.task}. "
            "Count every batch with the same task=. Without it, a batch of one-hot rows whose "
            "scores add up to 1 is multiclass, and Counts.from_cells takes its labels as "
            "multilabel columns unless it is given task='multiclass'."
        )
    readings = {a.schema.reading, b.schema.reading}
    if "difference" in readings and len(readings - {None}) > 1:
        raise ValueError(
            "The two columns of scores look like logits in one batch, where the threshold applies "
            "to their difference, and like probabilities in another. Pass every batch one column: "
            "scores[:, 1] - scores[:, 0] for logits, or that of the positive class."
        )
    if "sets" in readings and len(readings) > 1:
        raise ValueError(
            "One batch has sets of labels, and another has a matrix or labels=. Give every batch "
            "in the same way, and as sets: lists of equal length can pass for the rows of a matrix."
        )
    if a.tnorm != b.tnorm:
        first, second = (f"the t-norm {t.tnorm!r}" if t.tnorm else "no t-norm" for t in (a, b))
        raise ValueError(
            f"One batch was counted with {first} and another with {second}, so their cells "
            "mean different things. Count every batch with the same tnorm=."
        )
    check_comparable(a.classes, "One batch", b.classes, "another")


def _merge_columns(a: CountTable, b: CountTable) -> CountTable:
    if a.schema.reading == "sets":  # a label that a batch never saw is in none of its sets
        labels = union(a.labels, b.labels)
        (a_cells, a_samples), (b_cells, b_samples) = (_with_classes(own, labels) for own in (a, b))
        samples = _add_samples(a_samples, b_samples)
        return CountTable(Schema.of_labels(labels), a_cells + b_cells, samples)
    if len(odd := concatenate(_missing(a.labels, b.labels), _missing(b.labels, a.labels))):
        raise ValueError(
            f"Multilabel counts with different columns can't be added: only one has "
            f"{listing(odd)}. Give every batch the same columns, or choose those that they "
            "share with labels=."
        )
    cells = a.cells + b.cells[:, positions(b.labels, a.labels)]
    samples, closed = _add_samples(a.samples, b.samples), a.closed or b.closed
    return CountTable(Schema.of_labels(a.labels), cells, samples, tnorm=a.tnorm, closed=closed)


def _merge_classes(a: CountTable, b: CountTable) -> CountTable:
    pos_label = _shared_pos_label(a.pos_label, b.pos_label)
    labels, others = _labels_of_both(a.labels, b.labels), union(a.others, b.others)
    n_classes = len(union(labels, real_classes(others))) if len(others) else len(labels)
    limit = min((t.max_classes for t in (a, b) if t.max_classes is not None), default=None)
    if limit is not None and n_classes > limit:
        raise ValueError(
            f"Together the batches have {n_classes} classes ({listing(union(labels, others))}), "
            f"but the scores or the task of one allow only {limit}. Pass every batch all the "
            "classes as labels=, since one batch may not show which its scores stand for, and "
            "pass threshold= with one column of scores, since whole numbers pass for classes."
        )
    if a.from_scores != b.from_scores and (b if a.from_scores else a).schema.has_missing_answers:
        raise missing_value_error("y_pred")  # the batch that has it only looked like labels
    if a.from_scores != b.from_scores or (a.from_scores and a.tnorm):
        _check_not_scores(b if a.from_scores else a, union(labels, others), pos_label)
    (a_cells, a_samples), (b_cells, b_samples) = _with_classes(a, labels), _with_classes(b, labels)
    task: Task = "multiclass" if n_classes > 2 or "multiclass" in (a.task, b.task) else "binary"
    cells = a_cells + b_cells
    follow_from_cells = a_samples and b_samples and not len(others)
    return CountTable(
        Schema(task, labels, others, pos_label),
        cells,
        samples_from_totals(cells) if follow_from_cells else _add_samples(a_samples, b_samples),
        tnorm=a.tnorm,
        max_classes=limit,
        from_scores=a.from_scores or b.from_scores,
        closed=a.closed or b.closed,
    )


def _labels_of_both(first: Labels, second: Labels) -> Labels:
    if are_same(first, second):
        return first
    labels = union(first, second)
    for own in (first, second):
        if len(own) == len(labels):  # keep an order that labels= gave
            return labels[positions(labels, own)]
    return labels


def _shared_pos_label(first: Label, second: Label) -> Label:
    named = [label for label in (first, second) if label is not None]
    if len(named) == 1 and isinstance(named[0], int):
        named.append(1)  # among numbers None means 1; among strings it names nothing
    if len(named) == 2 and named[0] != named[1]:
        raise ValueError(
            f"The positive class is {brief(named[0])} in one batch and {brief(named[1])} in "
            "another. Count every batch with the same pos_label=."
        )
    return named[0] if named else None


def _check_not_scores(table: CountTable, classes: Labels, pos_label: Label) -> None:
    """Refuse classes that may be scores of 0 and 1, unless both readings come to the same."""
    positive = intended_positive(pos_label)
    come_to_the_same = positive == 1 and len({1, *classes.tolist()}) <= 2
    if not come_to_the_same and table.cells.any() and {0, 1} & set(table.classes.tolist()):
        raise ValueError(
            f"With the classes {listing(classes)} and pos_label={brief(positive)}, 0 and 1 mean "
            "one thing as classes and another as scores, and the batches may not have read them "
            "alike. Pass threshold= with every batch of scores, or give every batch classes. "
            "With tnorm, give a column for each class, or make 1 the positive class."
        )


def _with_classes(table: CountTable, labels: Labels) -> tuple[Cells, SampleCells | None]:
    """Lay a table out by ``labels``: all its samples are true negatives of a class it never saw."""
    samples = table.samples if isinstance(table.samples, SampleCells) else None
    if are_same(table.labels, labels):
        return table.cells, samples
    new = _missing(labels, table.labels)
    if len(left_out := new[positions(table.others, new) >= 0]):
        raise ValueError(
            f"One batch scores {listing(left_out)}, which labels= left out of another. "
            "Count every batch with the same labels=."
        )
    if len(new) and table.closed:
        raise ValueError(
            f"One batch scores {listing(new)}, whose cells are unknown in another that has only "
            f"{listing(table.labels)}. Count every batch with the same labels=, or give a table "
            "with all its classes to Counts.from_confusion_matrix."
        )
    unseen = [0, 0, 0, table.cells[:, 0].sum()]
    cells = np.column_stack([table.cells, unseen])[:, positions(table.labels, labels)]
    more_tn = np.array([[0], [0], [0], [len(new)]])
    return cells, samples and samples._replace(cells=samples.cells + more_tn)


def _merge_ordinal(a: CountTable, b: CountTable) -> CountTable:
    longer, shorter = sorted((a.classes, b.classes), key=len, reverse=True)
    ranks = positions(longer, shorter)
    closed = a.closed or b.closed
    if not closed and _is_ascending(longer) and _is_ascending(shorter):
        classes = union(longer, shorter)
    elif ranks.min() >= 0 and (np.diff(ranks) > 0).all():
        classes = longer
    else:
        raise ValueError(
            f"One batch has the classes {listing(a.classes)} and another {listing(b.classes)}, "
            "which don't make one known scale. Pass every batch the whole scale as labels=, "
            "lowest class first."
        )
    a_cells, a_samples = _with_ordinal_classes(a, classes)
    b_cells, b_samples = _with_ordinal_classes(b, classes)
    samples = _add_samples(a_samples, b_samples)
    schema = Schema.of_order(classes, _shared_pos_label(a.pos_label, b.pos_label))
    return CountTable(schema, a_cells + b_cells, samples, closed=closed)


def _with_ordinal_classes(table: CountTable, classes: Labels) -> tuple[Cells, SampleCells | None]:
    """Lay a table out on a scale that has its own classes, and perhaps more."""
    ranks = positions(classes, table.classes)
    n_labels, total = len(classes) - 1, table.cells[:, 0].sum()
    # To be above a class that never occurs is to be above the next lower one that does.
    # All samples are above what lies below the lowest class, and none above the highest.
    padded = np.column_stack([[total, 0, 0, 0], table.cells, [0, 0, 0, total]])
    cells = padded[:, np.searchsorted(ranks, np.arange(n_labels), side="right")]
    if not isinstance(table.samples, SampleCells):
        return cells, None
    tp, fp, fn, _ = table.samples.cells.astype(np.intp)
    y, p = ranks[tp + fn], ranks[tp + fp]  # a class's position is the number of classes below it
    samples = cells_of_samples(y, p, n_labels, "ordinal").astype(np.float64)
    return cells, SampleCells(samples, table.samples.weights)


def _add_samples(*parts: SampleCells | ImageCells | None) -> SampleCells | None:
    known = [part for part in parts if isinstance(part, SampleCells)]
    return group_samples(known) if len(known) == len(parts) else None


def add_images(parts: Sequence[SamplesOfClasses], total: CountTable) -> ImageCells | None:
    """Join the images of the tables of a sum, given the samples and the classes of each."""
    renumbered_parts = []
    for images, classes in parts:
        has_other_scale = total.task == "ordinal" and len(classes) < len(total.classes)
        if has_other_scale or not isinstance(images, ImageCells):
            return None
        renumbered_parts.append(with_classes(images, classes, total.classes))
    return end_to_end(renumbered_parts)


def _missing(wanted: Labels, present: Labels) -> Labels:
    return wanted[positions(present, wanted) < 0]


def count_batch(y_true: object, y_pred: object, options: Options, parts: Parts) -> CountTable:
    """Count a batch so that ``merge`` can tell where a sum would differ from one pass."""
    unnamed = options.labels is None
    try:
        data = read_data(y_true, y_pred, options)
    except ValueError:
        # With no sample to go by, the classes can't be named, and need not be.
        with suppress(ValueError):  # the same fault again, of which the first error says more
            if _has_no_samples(y_true, y_pred, options, or_masked=unnamed):
                return CountTable.blank()
        raise
    table = count_noted(data, y_true, y_pred, options)
    if unnamed and not data.samples.count and table.task != "multilabel":
        return CountTable.blank()  # any class that it has is a guess
    # Another batch may hold a class that has no column.
    add_parts(data, table, (*parts, "confusion") if "class_cells" in parts else parts)
    return table


def count_noted(data: Data, y_true: object, y_pred: object, options: Options) -> CountTable:
    """Count the labels, and note how the user's arguments have been read."""
    table = count(data)
    note_reading(table, y_true, y_pred, options)
    if table.task == "ordinal":
        orders = [category_order(side) for side in (y_true, y_pred)]
        table.closed = any(
            order is not None and not _is_ascending(as_labels(order, "The categories"))
            for order in orders
        )
    elif table.task != "multilabel":
        width = scores_width(y_true, y_pred, options)
        if width > 1 and options.labels is None:
            # The columns were named after the classes that this batch happens to have.
            table.max_classes = table.max_classes or width
        is_stated = options.task == "binary" and options.threshold is None
        if data.is_soft:
            table.from_scores = width == 1 and len(table.classes) <= 2
        elif table.from_scores and is_stated:
            predicted = read_observed(y_true, y_pred, "y_pred", options).predicted
            table.from_scores = not predicted.is_matrix and has_fractions(predicted)
    elif options.top_k is not None and table.dependence == "multilabel":
        is_one_hot = options.task not in (None, "multilabel")
        if is_one_hot or (options.task is None and n_columns(y_true) == 1):
            table.dependence = "top k"
    return table


def scores_width(y_true: object, y_pred: object, options: Options) -> int:
    """Return the number of classes that either side has a column for; 1 if neither has any."""
    if options.elementwise:
        return n_class_scores(y_pred, options.class_axis)
    return max(n_columns(y_true), n_columns(y_pred))


def note_reading(table: CountTable, y_true: object, y_pred: object, options: Options) -> None:
    """Note in the schema the order that the user gave the classes, and the threshold."""
    order: Labels | None = None
    if table.task != "multilabel" and options.labels is not None:
        order = table.classes if table.task == "ordinal" else table.labels
    elif table.task != "multilabel":
        order = shared_order(declared_order(y_true), declared_order(y_pred))
    threshold = None
    if isinstance(options.threshold, Real) and options.top_k is None:
        threshold = float(options.threshold)
    elif options.threshold is not None or options.top_k is not None:
        threshold = math.nan
    are_given = options.labels is not None
    table.schema = replace(
        table.schema, order=order, are_labels_given=are_given, threshold=threshold
    )


def declared_order(column: object) -> Labels | None:
    """Return the classes of an ordered categorical, lowest first."""
    order = column.order if isinstance(column, Argument) else category_order(column)
    try:
        return None if order is None else as_labels(order, "The categories")
    except ValueError:  # an unused category may be anything
        return NO_LABELS


def _has_no_samples(y_true: object, y_pred: object, options: Options, *, or_masked: bool) -> bool:
    try:
        return not read_observed(y_true, y_pred, "y_pred", options).samples.count and or_masked
    except NoSamplesError:
        return True
