"""Dask input, counted where it lies and added up as a tree on the active scheduler."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import or_
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._compat import is_dask
from .._input import Options, Samples
from .._input._class_scores import negative_and_positive
from .._input._codes import sorted_classes, to_codes
from .._input._containers import Argument, EntryError, as_numbers, n_columns, read, stored_values
from .._input._elementwise import flatten
from .._input._frames import category_order, column_names
from .._input._labels import NO_LABELS, check_comparable, positions, union
from .._input._one_hot import is_one_hot_against_softmax
from .._input._prevalence import ClassFactors, check_reweightable, class_totals
from .._input._read import NoSamplesError, read_observed
from .._input._samples import Observed
from .._input._scores import apply_threshold, has_fractions
from .._input._single_label import encode_ordinal, true_classes
from .._input._soft import are_classes
from .._typing import Array, Floats, Labels
from ._by_image import with_classes
from ._confusion import joined, renumbered
from ._dask_partitions import Batch, Lazy, lazy_batches, map_reduce
from ._merge import count_batch, merge, note_reading, scores_width
from ._table import CountTable, ImageCells, Parts, group_samples


class _ColumnSummary(NamedTuple):
    """What a column holds, over the observed samples."""

    classes: Labels | None  # None if it has fractions
    extremes: Array  # the least and the greatest, if it holds floats
    order: Array | None  # of an ordered categorical


_Counted = TypeVar("_Counted")


class Partitions(NamedTuple):
    """Dask input, ready to be counted one partition at a time."""

    y_true: object
    y_pred: object
    batches: Lazy
    given: Options  # the user's, without those that have a value for each sample
    decided: dict[str, Any]  # the options that only all the samples together tell

    @classmethod
    def of(
        cls, y_true: object, y_pred: object, options: Options, parts: Parts, **columns: object
    ) -> "Partitions":
        if "samples" in parts and options.tnorm is not None:
            raise ValueError(
                "With tnorm the cells of all samples differ, so operator='samples' would gather "
                "the whole Dask data. Choose another operator, or .compute() the data first."
            )
        arguments = {"y_true": y_true, "y_pred": y_pred, **columns, **options.by_sample}
        given = options.with_samples({})
        batches = lazy_batches(arguments, elementwise=given.elementwise)
        decided = _decide_from_all(batches, y_true, y_pred, given)
        if given.tnorm is not None and scores_width(y_true, y_pred, given) == 1:
            batches = _with_both_columns(batches, given._replace(**decided))
        if given.prevalence is not None:
            decided["prevalence"] = _class_factors(batches, given._replace(**decided))
        return cls(y_true, y_pred, batches, given, decided)

    def counted(
        self,
        count: Callable[[Batch, Options], _Counted],
        add: Callable[[_Counted, _Counted], _Counted],
    ) -> _Counted:
        """Count each partition with its own options, and add up the results."""
        options = self.given._replace(**self.decided)
        return map_reduce(self.batches, partial(_with_own_options, count, options), add)

    def as_given(self, table: CountTable) -> CountTable:
        """Return the sum of the partitions as if the user's own options had been used."""
        if "prevalence" in self.decided:
            table.dependence = "reweighted"
            table.samples = None if table.is_elementwise else table.samples  # see count_images
        if "labels" not in self.decided or table.task == "multilabel":
            return table
        note_reading(table, self.y_true, self.y_pred, self.given)
        if table.task == "ordinal":
            return table
        table = replace(table, max_classes=len(self.decided["labels"]))
        return table if self.given.labels is None else _one_of_two(table, self.given.labels)


def count_dask(y_true: object, y_pred: object, options: Options, parts: Parts) -> CountTable:
    """Count arguments of which some are Dask collections. Only count tables reach the client."""
    partitions = Partitions.of(y_true, y_pred, options, parts)
    return partitions.as_given(partitions.counted(partial(_count, parts), merge))


def _one_of_two(table: CountTable, label: Labels) -> CountTable:
    """Score only one of the two classes that were found. Each sample then falls in one cell."""
    chosen = positions(label, table.labels) == 0
    cells = table.cells[:, chosen]
    schema = replace(table.schema, labels=label, others=table.labels[~chosen], order=label)
    samples = table.samples
    if isinstance(samples, ImageCells):
        samples = with_classes(samples, table.labels, schema.classes)
    elif samples is not None:
        samples = group_samples([(np.eye(4), cells[:, 0])])
    confusion = table.confusion
    if confusion is not None:
        confusion = joined([renumbered(confusion, table.labels, schema.classes)])
    return replace(table, schema=schema, cells=cells, samples=samples, confusion=confusion)


def _with_own_options(
    count: Callable[[Batch, Options], _Counted], options: Options, batch: Batch
) -> _Counted:
    try:
        return count(batch, options.with_samples(batch))
    except EntryError as error:
        raise ValueError(f"{error} The position is that within one Dask partition.") from None


def _count(parts: Parts, batch: Batch, options: Options) -> CountTable:
    return count_batch(batch["y_true"], batch["y_pred"], options, parts)


def _observed(options: Options, batch: Batch) -> Observed | None:
    options = options.with_samples(batch)
    try:
        return read_observed(batch["y_true"], batch["y_pred"], "y_pred", options)
    except NoSamplesError:
        return None


def _class_factors(batches: Lazy, options: Options) -> ClassFactors:
    """Find from all the samples how much each class must weigh to have its prevalence."""
    classes, totals = map_reduce(batches, partial(_class_totals, options), _add_totals)
    return ClassFactors.of(options.prevalence, classes, totals, options.pos_label)


def _class_totals(options: Options, batch: Batch) -> tuple[Labels, Floats]:
    observed = _observed(options, batch)
    if observed is None or not observed.samples.count:
        return NO_LABELS, np.zeros(0)
    check_reweightable(observed.true, options)
    true = true_classes(observed.true, observed.predicted, options.labels)
    classes, _, totals = class_totals(observed.samples, true)
    return classes, totals


def _add_totals(a: tuple[Labels, Floats], b: tuple[Labels, Floats]) -> tuple[Labels, Floats]:
    check_comparable(a[0], "One partition", b[0], "another")
    classes = union(a[0], b[0])
    totals = np.zeros(len(classes))
    for own, weights in (a, b):
        totals[positions(classes, own)] += weights
    return classes, totals


def _decide_from_all(batches: Lazy, y_true: Any, y_pred: Any, given: Options) -> dict[str, Any]:
    """Decide from all the samples what one partition can't tell, as fields of the options.

    That takes a pass of its own, which labels on both sides don't need.
    """
    task, unnamed = given.task, given.labels is None
    is_soft, is_elementwise = given.tnorm is not None, given.elementwise
    has_columns = scores_width(y_true, y_pred, given) > 1
    if task == "ordinal":
        return _decide_order(batches, given) if unnamed and not has_columns else {}
    if task == "multilabel":
        return {}
    if not has_columns:
        return {} if given.top_k is not None else _decide_column(batches, y_pred, given)
    if is_elementwise:  # numbered classes name the scores along class_axis by themselves
        if not unnamed or _kind_of(y_true) in "biuf":
            return {}
        classes = _summarize(batches, given, "y_true")[0].classes
        return _as_labels(classes) if classes is not None and classes.dtype == object else {}
    if task is None and not is_soft and n_columns(y_true) > 1:
        return _decide_multilabel(batches, given) if _kind_of(y_pred) == "f" else {}
    matrices = [side for side in (y_true, y_pred) if n_columns(side) > 1]
    names = column_names(matrices[0])
    header = [] if names is None else names.tolist()
    if len(matrices) == 2 or not unnamed or header != list(range(len(header))):
        return {}
    (hard,) = _summarize(batches, given, "y_pred" if matrices[0] is y_true else "y_true")
    return _as_labels(hard.classes)


def _decide_multilabel(batches: Lazy, given: Options) -> dict[str, Any]:
    """Keep a partition of multilabel data from passing for one-hot truth against softmax rows."""
    first = Lazy(batches.tasks[:1], batches.sources)  # it nearly always tells
    shows_labels = partial(_shows_multilabel, given)
    if map_reduce(first, shows_labels, or_) or map_reduce(batches, shows_labels, or_):
        return {"task": "multilabel"}
    return {}


def _shows_multilabel(options: Options, batch: Batch) -> bool:
    observed = _observed(options, batch)
    if observed is None or not observed.samples.count or not observed.predicted.is_matrix:
        return False
    try:
        y, p = as_numbers(observed.true), as_numbers(observed.predicted)
    except ValueError:  # counting says what is wrong, or masks it
        return False
    stored = stored_values(p)
    if (stored != np.trunc(stored, dtype=float)).any():
        return not is_one_hot_against_softmax(observed.true, observed.predicted)
    return any((side.sum(axis=1) != 1).any() for side in (y, p))


def _decide_column(batches: Lazy, y_pred: object, given: Options) -> dict[str, object]:
    """Tell whether one column holds scores and, if so, between which two classes they decide."""
    labels = NO_LABELS if given.labels is None else given.labels
    is_soft, has_threshold = given.tnorm is not None, given.threshold is not None
    is_decided = len(labels) > 1 if is_soft or has_threshold else _kind_of(y_pred) != "f"
    if is_decided:
        return {}
    decided: dict[str, Any] = {}
    guessed = None
    if has_threshold:
        (true,) = _summarize(batches, given, "y_true")
    else:
        true, predicted = _summarize(batches, given, "y_true", "y_pred")
        guessed = predicted.classes
        if not is_soft:
            if guessed is not None:
                return {}
            apply_threshold(predicted.extremes, None)  # refuses scores outside [0, 1]
            decided["threshold"] = 0.5
    if len(labels) > 1 or true.classes is None:
        return decided
    check_comparable(labels, "labels", true.classes, "the data")
    known = union(labels, true.classes)
    if guessed is not None and are_classes(guessed, known, given.pos_label):
        check_comparable(known, "y_true", guessed, "y_pred")
        known = union(known, guessed)
    return decided | _as_labels(known)


def _with_both_columns(batches: Lazy, options: Options) -> Lazy:
    """Give soft labels a column for each class, so that no partition takes 0 and 1 for classes."""
    labels = set() if options.labels is None else set(options.labels.tolist())
    may_be_classes = len(labels) < 2 or (len(labels) == 2 and bool(labels & {0, 1}))
    is_ambiguous = may_be_classes and options.pos_label not in (None, 1)
    if not is_ambiguous or options.elementwise or options.task == "multilabel":
        return batches
    true, predicted = _summarize(batches, options, "y_true", "y_pred")
    if true.classes is None:
        return batches
    known = union(true.classes, NO_LABELS if options.labels is None else options.labels)
    if predicted.classes is not None and are_classes(predicted.classes, known, options.pos_label):
        return batches
    classes = negative_and_positive(true.classes, options.labels, options.pos_label)
    widen = partial(_both_columns, classes)
    return Lazy([(widen, task) for task in batches.tasks], batches.sources)


def _both_columns(classes: Labels, batch: Batch) -> Batch:
    positive = as_numbers(read(batch["y_pred"], "y_pred")).astype(np.float64)
    both = np.column_stack([1 - positive, positive])
    return batch | {"y_pred": Argument("y_pred", both, classes)}


def _decide_order(batches: Lazy, given: Options) -> dict[str, Any]:
    true, predicted = _summarize(batches, given, "y_true", "y_pred")
    if true.classes is None or predicted.classes is None:
        return {}  # counting says why fractions are not ordinal classes
    check_comparable(true.classes, "y_true", predicted.classes, "y_pred")
    if not len(seen := union(true.classes, predicted.classes)):
        return {}
    y = Argument("y_true", seen, order=true.order)
    p = Argument("y_pred", seen, order=predicted.order)
    observed = Observed(y, p, Samples(len(seen), None, None), None)
    return {"labels": encode_ordinal(observed, Options()).names}


def _as_labels(classes: Labels | None) -> dict[str, Any]:
    return {} if classes is None or len(classes) < 2 else {"labels": classes}


def _kind_of(values: Any) -> str:
    """Return the kind of an argument's dtype; "f" if any of its columns holds floats."""
    if not is_dask(values):
        values = flatten(values, values, "y_pred", None, None).true.values
        return str(values.dtype.kind) if isinstance(values, np.ndarray) else "O"
    dtypes = [values.dtype] if column_names(values) is None else values.dtypes
    kinds = ["f" if str(dtype).startswith("decimal") else dtype.kind for dtype in dtypes]
    return "f" if "f" in kinds else str(kinds[0])


def _summarize(batches: Lazy, options: Options, *names: str) -> list[_ColumnSummary]:
    return map_reduce(batches, partial(_summarize_batch, options, names), _merge_summaries)


def _summarize_batch(
    options: Options, names: tuple[str, ...], batch: Batch
) -> list[_ColumnSummary]:
    no_extremes = np.empty(0, dtype=np.float16)  # joined with any floats, it takes their type
    if (observed := _observed(options, batch)) is None:
        return [_ColumnSummary(NO_LABELS, no_extremes, category_order(batch[n])) for n in names]
    summaries = []
    for name in names:
        column = observed.true if name == "y_true" else observed.predicted
        classes = None
        if not has_fractions(column):
            classes = sorted_classes(to_codes(column, may_be_missing=name == "y_pred"))
        extremes = no_extremes
        has_floats = isinstance(column.values, np.ndarray) and column.values.dtype.kind == "f"
        if observed.samples.count and (classes is None or has_floats):
            values = as_numbers(column)
            extremes = np.array([values.min(), values.max()])
        summaries.append(_ColumnSummary(classes, extremes, column.order))
    return summaries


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
