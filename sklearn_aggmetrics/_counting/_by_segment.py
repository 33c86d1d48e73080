"""The counts of each segment of the samples, stored sparsely and scored in blocks of segments.

Classes are counted by the keyed bincount of ``_by_key``, and multilabel and soft data by the
products of ``_by_group``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._input import Data, DenseMultilabel, Ordinal, SampleWeights, Schema, SingleLabel, Soft
from .._input._codes import recode
from .._input._data import Indicators
from .._input._frames import Coded
from .._input._labels import NO_ANSWER, NO_LABELS, positions
from .._input._samples import Samples
from .._input._segments import renumber
from .._typing import Cells, Codes, Floats, Sparse
from ._by_group import cells_of_sums, label_sums, sample_sums
from ._by_image import ImagesBySegment
from ._by_key import ConfusionEntries, summed, table_of_entries
from ._column_sums import Sums, count_sums
from ._soft import is_sparse
from ._table import CountTable, Parts, SampleCells, channels_in, needs_confusion

_BLOCK = 2**20  # numbers in the largest array of a block of segments


class SegmentBlock(NamedTuple):
    """The counts of some segments."""

    segments: Codes
    table: CountTable  # its batch axis is the segments
    labels: Codes  # (1 or n_segments, n_labels): the position of each among the whole's labels


@dataclass
class SegmentCounts(ABC):
    """What each segment adds to ``whole``, the table of all the data."""

    whole: CountTable
    sizes: Codes  # the number of samples in each segment
    # Of shape (3, n_segments), the fields of SampleWeights; None if every sample weighs 1.
    weights: Floats | None
    images: ImagesBySegment | None = field(default=None, kw_only=True)
    sums: Sums = field(default_factory=dict, kw_only=True)  # each of shape (4, n_segments)

    @property
    def has_own_labels(self) -> bool:
        """Whether the labels of a segment are the classes that occur in it."""
        return False

    def n_labels(self) -> Codes:
        """Return the number of labels of each segment."""
        return np.full(len(self.sizes), len(self.whole.labels))

    def blocks(
        self, parts: Parts, *, own_labels: bool, own_weights: bool
    ) -> Iterator[SegmentBlock]:
        """Yield the tables of the segments, with the labels of the whole or with their own.

        A table has one summary of its weights. So with ``own_weights``, each weighted segment
        is a block of its own.
        """
        weights = self.weights if own_weights else None
        limit = _BLOCK if weights is None else 0
        has_images = "samples" in parts and self.whole.is_elementwise
        if has_images:  # they are scored on the labels of the whole, on which all segments agree
            parts, own_labels = tuple(part for part in parts if part != "samples"), False
            at_once = 1 if self.images is None else self.images.segments_at_once(len(self.sizes))
            limit = min(limit, at_once * self.whole.cells.size)
        for block in self._blocks(parts, own_labels and self.has_own_labels, limit):
            if has_images:
                block.table.samples = self.images and self.images.of_run(block.segments)
            block.table.sums = {key: own[:, block.segments] for key, own in self.sums.items()}
            if weights is not None:
                n_samples, total, lightest = weights[:, block.segments[0]].tolist()
                block.table.weights = SampleWeights(int(n_samples), total, lightest)
            yield block

    @abstractmethod
    def _blocks(self, parts: Parts, own_labels: bool, limit: int) -> Iterator[SegmentBlock]: ...

    @abstractmethod
    def truth(self) -> Self:
        """Return counts from which those of any constant prediction follow."""


@dataclass
class ClassCounts(SegmentCounts):
    """Single-label data, as the occupied entries of each segment's confusion matrix."""

    entries: ConfusionEntries  # sorted by segment, with positions among the classes of the whole

    @property
    def has_own_labels(self) -> bool:
        return not self.whole.schema.are_labels_given

    def n_labels(self) -> Codes:
        if self.whole.schema.are_labels_given:
            return super().n_labels()
        return self._own_classes()[0] - len(self.whole.others)

    @property
    def determine_resamples(self) -> bool:
        """Whether these are the counts of independent, unweighted samples."""
        return self.whole.dependence is None and bool(self.entries.weights.all())

    def truth(self) -> Self:
        return self.predicting(self.entries.true)

    def predicting(self, classes: Codes) -> Self:
        """Return the counts with another predicted class for each entry."""
        entries = self.entries._replace(predicted=classes)
        return replace(self, entries=summed(entries, len(self.sizes), len(self.whole.classes)))

    def first_absent_class(self) -> Codes:
        """Return for each segment a class that is never true in it, or else the last class."""
        matrix, true, _, _ = self.truth().entries
        rank = np.arange(len(matrix)) - np.searchsorted(matrix, matrix)
        absent = np.bincount(matrix[rank == true], minlength=len(self.sizes))
        return np.minimum(absent, len(self.whole.classes) - 1)

    def _blocks(self, parts: Parts, own_labels: bool, limit: int) -> Iterator[SegmentBlock]:
        if own_labels:
            yield from self._own_blocks(parts, limit, "confusion" in parts)
            return
        labels = np.arange(len(self.whole.labels))[None]
        for run, table in _tables(self.whole, self.entries, len(self.sizes), parts, limit):
            yield SegmentBlock(np.arange(run.start, run.stop), table, labels)

    def _own_blocks(
        self, parts: Parts, limit: int, in_declared_order: bool
    ) -> Iterator[SegmentBlock]:
        """Put segments with equally many classes together, so that no table has empty columns."""
        widths, classes, entries = self._own_classes(in_declared_order=in_declared_order)
        starts, by_width = widths.cumsum() - widths, np.argsort(widths, kind="stable")
        if (np.diff(widths) < 0).any():
            matrix = by_width.argsort()[entries.matrix]
            entries = entries._replace(matrix=matrix).take(np.argsort(matrix, kind="stable"))
        distinct_widths, firsts = np.unique(widths[by_width], return_index=True)
        lasts = [*firsts[1:], len(widths)]
        for width, first, last in zip(distinct_widths, firsts, lasts, strict=True):
            like = replace(self.whole, schema=self._numbered_schema(width))
            if not len(like.labels):  # one ordinal class
                continue
            own = _run_of(entries, first, last)
            for run, table in _tables(like, own, last - first, parts, limit):
                segments = by_width[first:last][run]
                columns = starts[segments, None] + np.arange(len(like.labels))
                yield SegmentBlock(segments, table, classes[columns])

    def _own_classes(
        self, *, in_declared_order: bool = False
    ) -> tuple[Codes, Codes, ConfusionEntries]:
        """Return how many classes each segment has, those classes, and entries that index them."""
        matrix, true, predicted, weights = self.entries
        n_classes, order = len(self.whole.classes), self.whole.schema.order
        size = len(self.sizes)
        ranks: Codes = np.arange(n_classes)
        if in_declared_order and order is not None and self.whole.task != "ordinal":
            ranks = positions(order, self.whole.classes)
            ranks[len(self.whole.schema.real_classes) :] = len(order)
            ranks = ranks.argsort(kind="stable").argsort()
        elif np.count_nonzero(true == predicted) == size * n_classes:
            # The whole diagonal is occupied, so every segment has every class.
            return np.full(size, n_classes), np.tile(ranks, size), self.entries
        pairs = np.concatenate([matrix * n_classes + ranks[side] for side in (true, predicted)])
        if self.whole.schema.has_missing_answers:  # every segment ends with their class
            pairs = np.append(pairs, np.arange(1, size + 1) * n_classes - 1)
        which, used = renumber(pairs, size * n_classes)
        which = which[: 2 * len(matrix)]
        widths = np.bincount(used // n_classes, minlength=size)
        true, predicted = which.reshape(2, -1) - (widths.cumsum() - widths)[matrix]
        return (
            widths,
            ranks.argsort()[used % n_classes],
            ConfusionEntries(matrix, true, predicted, weights),
        )

    def _numbered_schema(self, n_classes: int) -> Schema:
        classes, order = np.arange(n_classes), self.whole.schema.order
        if self.whole.task == "ordinal":
            return Schema.of_order(classes)
        is_in_conflict = order is not None and not len(order)
        others = NO_ANSWER if self.whole.schema.has_missing_answers else NO_LABELS
        labels = classes[: n_classes - len(others)]
        return Schema(self.whole.task, labels, others, None, order if is_in_conflict else None)


@dataclass
class LabelCounts(SegmentCounts):
    """Multilabel or soft data, as sparse matrices with a row for each segment."""

    cells: Sparse  # from label_sums
    implied_tn: Floats  # the weight that the tn of every label of each segment lacks there
    vectors: Cells | None = None  # the distinct cells of the samples
    by_vector: Sparse | None = None  # the weight of the samples that have each
    product_cells: Sparse | None = None  # under another t-norm, whose cells don't tell the truth

    def truth(self) -> Self:
        if self.product_cells is None:
            return self
        return replace(self, whole=replace(self.whole, tnorm="product"), cells=self.product_cells)

    def _blocks(self, parts: Parts, own_labels: bool, limit: int) -> Iterator[SegmentBlock]:
        n_labels = len(self.whole.labels)
        by_vector = self.by_vector if "samples" in parts else None
        bounds = self.cells.indptr if by_vector is None else by_vector.indptr
        most = 0 if by_vector is None else by_vector.shape[1]
        for run in _runs(0, len(self.sizes), bounds, 4 * n_labels, most, limit):
            cells = cells_of_sums(self.cells[run].toarray(), self.implied_tn[run, None])
            table = replace(self.whole, cells=cells, samples=None, confusion=None)
            if by_vector is not None and self.vectors is not None:
                weights = by_vector[run]
                used = np.unique(weights.indices)
                table.samples = SampleCells(self.vectors[:, used], weights[:, used].toarray())
            yield SegmentBlock(np.arange(run.start, run.stop), table, np.arange(n_labels)[None])


def count_segments(
    data: Data,
    count_whole: Callable[[Data], CountTable],
    codes: Codes,
    n_segments: int,
    parts: Parts,
    with_truth: bool,
) -> SegmentCounts:
    """Count data by the segment of each observed entry. ``with_truth`` prepares ``truth()``."""
    samples = data.samples
    weights = _summaries(samples, codes, n_segments)
    channels = channels_in(parts)
    sums = count_sums(data, channels, codes, n_segments) if channels else {}
    if isinstance(data, SingleLabel):
        named = data.named()
        assert named.names is not None
        names, given = named.names, ConfusionEntries(codes, named.y, named.p, samples.weights)  # type: ignore[arg-type]
        matrix, true, predicted, totals = summed(given, n_segments, len(names))
        if samples.weights is None and samples.kept is None and not samples.is_elementwise:
            # The entries are the same samples with a sample_count, and far fewer to go through.
            samples, codes = Samples.repeated(totals), matrix
            data = replace(data, samples=samples, y=true, p=predicted, names=names)
        whole, sizes = count_whole(data), segment_sizes(samples, codes, n_segments)
        true, predicted = (recode(Coded(side, names), whole.classes) for side in (true, predicted))
        true, predicted = true.astype(np.intp, copy=False), predicted.astype(np.intp, copy=False)
        entries = ConfusionEntries(matrix, true, predicted, totals)
        return ClassCounts(whole, sizes, weights, entries, sums=sums)

    assert isinstance(data, Indicators)
    each = np.ones(samples.count) if samples.weights is None else samples.weights
    members = sparse.csr_array((each, (codes, np.arange(len(codes)))), (n_segments, len(codes)))
    is_implied = data.observed is None and (not isinstance(data, Soft) or is_sparse(data))
    implied_tn = members @ np.full(len(codes), float(is_implied))
    sum_labels = partial(
        label_sums, members=members, is_implied=np.full(len(data.labels), is_implied)
    )
    whole, sizes = count_whole(data), segment_sizes(samples, codes, n_segments)
    counts = LabelCounts(whole, sizes, weights, sum_labels(data), implied_tn)
    if "samples" in parts:
        counts.vectors, counts.by_vector = sample_sums(data, members)
    if with_truth and isinstance(data, Soft) and whole.tnorm != "product":
        counts.product_cells = sum_labels(replace(data, tnorm=np.multiply))
    return counts


def split_data(data: Data, codes: Codes, n_segments: int) -> Iterator[tuple[Codes, Data]]:
    """Yield the positions of each segment's entries, and its snapshot with the whole's labels."""
    data = data.snapshot()
    if n_segments > 1:  # the whole has the prevalence, and a segment keeps its weights
        data = replace(data, samples=replace(data.samples, prevalence=None))
    ends = np.bincount(codes, minlength=n_segments).cumsum()
    # ``take`` would unpack all the bits again for each segment.
    matrices = data.matrices() if isinstance(data, DenseMultilabel) else []
    for at in np.split(np.argsort(codes, kind="stable"), ends[:-1]):
        if isinstance(data, DenseMultilabel):
            taken = [None if matrix is None else matrix[at] for matrix in matrices]
            yield at, data.of(data.samples.take(at), taken, data.schema)
        else:
            yield at, data.take(at)


def with_own_labels(data: Data) -> Data:
    """Return a segment's snapshot with only the classes that occur in it."""
    if isinstance(data, Ordinal):
        used, codes = np.unique(np.concatenate([data.y, data.p]), return_inverse=True)
        y, p = codes.reshape(2, -1)
        return Ordinal.of(data.samples, y, p, data.names[used]) if len(used) > 1 else data
    return replace(data, labels=None).snapshot() if isinstance(data, SingleLabel) else data


def segment_sizes(samples: Samples, codes: Codes, n_segments: int) -> Codes:
    repeats, owners = samples.repeats, samples.owners
    if owners is not None:  # the entries of one sample lie together
        is_first = np.diff(owners, prepend=-1) != 0
        codes, repeats = codes[is_first], None if repeats is None else repeats[is_first]
    return np.bincount(codes, repeats, n_segments).astype(np.int64)


def _summaries(samples: Samples, codes: Codes, n_segments: int) -> Floats | None:
    each, repeats = samples.weights_of_one_copy, samples.repeats
    if each is None:
        return None
    lightest = np.full(n_segments, np.inf)
    np.minimum.at(lightest, codes, np.where(each > 0, each, np.inf))
    copies = np.where(each > 0, 1 if repeats is None else repeats, 0)
    sums = (np.bincount(codes, values, n_segments) for values in (copies, samples.weights))
    return np.array([*sums, lightest])


def _tables(
    like: CountTable, entries: ConfusionEntries, size: int, parts: Parts, limit: int
) -> Iterator[tuple[slice, CountTable]]:
    has_entries = needs_confusion(like, parts) or ("samples" in parts and like.task == "ordinal")
    most = len(like.classes) ** 2 if has_entries else 0
    bounds = np.searchsorted(entries.matrix, np.arange(size + 1))
    for run in _runs(0, size, bounds, 4 * len(like.classes), most, limit):
        own = _run_of(entries, run.start, run.stop)
        yield run, table_of_entries(like, own, run.stop - run.start, parts)


def _run_of(entries: ConfusionEntries, start: int, stop: int) -> ConfusionEntries:
    """Return the entries of consecutive matrices, which are then numbered from 0."""
    own = entries.take(slice(*np.searchsorted(entries.matrix, [start, stop])))
    return own._replace(matrix=own.matrix - start) if start else own


def _runs(
    start: int, stop: int, bounds: Codes, width: int, most: int, limit: int
) -> Iterator[slice]:
    """Halve a run of segments until its arrays are small.

    Each segment takes ``width`` numbers, and one for each of the run's entries up to ``most``.
    """
    size = int(stop - start)
    if size <= 1 or size * max(width, min(int(bounds[stop] - bounds[start]), most)) <= limit:
        yield slice(start, stop)
    else:
        yield from _runs(start, start + size // 2, bounds, width, most, limit)
        yield from _runs(start + size // 2, stop, bounds, width, most, limit)
