"""The user's arguments, counted by segment: in memory, or partition by partition on Dask."""

from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._compat import is_dask
from .._input import Data, Options, read_data
from .._input._containers import one_hot
from .._input._labels import positions
from .._input._segments import as_series, find_segments, observed_segments
from .._typing import Codes, Labels, Sparse
from ._by_image import ImagesBySegment, count_images, end_to_end, with_classes
from ._by_key import ConfusionEntries, summed
from ._by_segment import ClassCounts, LabelCounts, SegmentCounts, count_segments
from ._confusion import sum_by
from ._dask import Partitions
from ._dask_partitions import Batch, has_dask
from ._merge import count_batch, count_noted, merge
from ._table import CountTable, Parts, distinct, nothing_to_score_error


class Segmented(NamedTuple):
    """The segments that have an observed sample."""

    keys: pd.DataFrame
    counts: SegmentCounts
    data: Data | None = None  # None for Dask input, whose samples stay where they are
    codes: Codes | None = None  # the segment of each observed entry of the data


def count_segmented(
    y_true: object,
    y_pred: object,
    by: dict[Hashable, Any],
    options: Options,
    parts: Parts,
    with_truth: bool,
) -> Segmented:
    """Validate the arguments, and count them by the columns ``by``."""
    counter = _Counter(parts, with_truth)
    if has_dask(y_true, y_pred, options) or any(map(is_dask, by.values())):
        return counter.on_dask(y_true, y_pred, by, options)
    data = read_data(y_true, y_pred, options)
    if not data.samples.count:
        raise nothing_to_score_error()
    segmented = counter.in_memory(data, y_true, y_pred, by, options)
    segmented.counts.whole.check_observed()
    return segmented


class _Counter(NamedTuple):
    """What is to be counted for each segment, besides its cells."""

    parts: Parts
    with_truth: bool

    def in_memory(
        self, data: Data, y_true: object, y_pred: object, by: dict[Hashable, Any], options: Options
    ) -> Segmented:
        samples = data.samples
        codes, keys = observed_segments(by, samples)
        count_whole = partial(count_noted, y_true=y_true, y_pred=y_pred, options=options)
        counts = count_segments(data, count_whole, codes, len(keys), self.parts, self.with_truth)
        if samples.is_elementwise and "samples" in self.parts:
            images = count_images(data, counts.whole)
            counts.images = images and ImagesBySegment.of(images, codes[samples.image_starts])
        return Segmented(keys, counts, data, codes)

    def on_dask(
        self, y_true: object, y_pred: object, by: dict[Hashable, Any], options: Options
    ) -> Segmented:
        names = {name: f"by[{name!r}]" for name in by}
        columns = {names[name]: by[name] for name in by}
        partitions = Partitions.of(y_true, y_pred, options, self.parts, **columns)
        total = partitions.counted(partial(self._partition, names), _added)
        if total is None or not total.counts.whole.cells.any():
            raise nothing_to_score_error()
        whole, size = partitions.as_given(total.counts.whole), len(total.keys)
        return Segmented(total.keys, _joined([total.counts], [np.arange(size)], whole, size))

    def _partition(
        self, names: dict[Hashable, str], batch: Batch, options: Options
    ) -> Segmented | None:
        y_true, y_pred = batch["y_true"], batch["y_pred"]
        try:
            data = read_data(y_true, y_pred, options)
        except ValueError:
            count_batch(y_true, y_pred, options, ())  # raises again, unless there is no sample
            return None
        if not data.samples.count:
            return None
        by = {name: as_series(batch[key]) for name, key in names.items()}
        return self.in_memory(data, y_true, y_pred, by, options)._replace(data=None, codes=None)


def _added(a: Segmented | None, b: Segmented | None) -> Segmented | None:
    if a is None or b is None:
        return b if a is None else a
    whole = merge(a.counts.whole, b.counts.whole)
    columns = {name: _end_to_end(a.keys[name], b.keys[name]) for name in a.keys.columns}
    codes, keys = find_segments(columns, len(a.keys) + len(b.keys))
    places: list[Codes] = np.split(codes.astype(np.intp), [len(a.keys)])
    return Segmented(keys, _joined([a.counts, b.counts], places, whole, len(keys)))


def _end_to_end(first: "pd.Series[Any]", second: "pd.Series[Any]") -> "pd.Series[Any]":
    if first.dtype != second.dtype:  # such as the categories of two partitions
        first, second = first.astype(object), second.astype(object)
    return pd.concat([first, second], ignore_index=True)


def _joined(
    parts: list[SegmentCounts], places: list[Codes], whole: CountTable, size: int
) -> SegmentCounts:
    """Add up counts with the labels of ``whole``, given the new position of each segment."""
    at = np.concatenate(places)
    sizes = np.bincount(at, np.concatenate([part.sizes for part in parts]), size).astype(np.int64)
    weights = None
    if summaries := [part.weights for part in parts if part.weights is not None]:
        n_samples, totals, lightest = np.hstack(summaries)
        sums = np.bincount(at, n_samples, size), np.bincount(at, totals, size)
        weights = np.array([*sums, np.full(size, np.inf)])
        np.minimum.at(weights[2], at, lightest)
    images = _joined_images(parts, places, whole.classes)
    of_classes = [part for part in parts if isinstance(part, ClassCounts)]
    if of_classes:
        pairs = zip(of_classes, places, strict=True)
        moved = [_moved(part, own, whole.classes) for part, own in pairs]
        entries = ConfusionEntries(*map(np.concatenate, zip(*moved, strict=True)))
        money = {
            key: sum_by(np.hstack([part.sums[key] for part in parts]), at, size)
            for key in parts[0].sums
        }
        entries = summed(entries, size, len(whole.classes))
        return ClassCounts(whole, sizes, weights, entries, images=images, sums=money)

    of_labels = [part for part in parts if isinstance(part, LabelCounts)]
    members = one_hot(at, size).T

    def added(name: str) -> Sparse:
        laid_out = [_laid_out(getattr(part, name), part.whole, whole) for part in of_labels]
        return sparse.csr_array(members @ sparse.vstack(laid_out, format="csr"))

    implied_tn = members @ np.concatenate([part.implied_tn for part in of_labels])
    counts = LabelCounts(whole, sizes, weights, added("cells"), implied_tn, images=images)
    if of_labels[0].product_cells is not None:
        counts.product_cells = added("product_cells")
    if vectors := [part.vectors for part in of_labels if part.vectors is not None]:
        counts.vectors, which = distinct(np.hstack(vectors))
        by_vector = sparse.block_diag([part.by_vector for part in of_labels], format="csr")
        counts.by_vector = sparse.csr_array(
            members @ by_vector @ one_hot(which, counts.vectors.shape[1])
        )
    return counts


def _joined_images(
    parts: list[SegmentCounts], places: list[Codes], classes: Labels
) -> ImagesBySegment | None:
    images, segments = [], []
    for part, own in zip(parts, places, strict=True):
        if part.images is None:
            return None
        images.append(with_classes(part.images.cells, part.whole.classes, classes))
        segments.append(own[part.images.segments])
    return ImagesBySegment.of(end_to_end(images), np.concatenate(segments))


def _moved(counts: ClassCounts, places: Codes, classes: Labels) -> ConfusionEntries:
    matrix, true, predicted, weights = counts.entries
    at = positions(classes, counts.whole.classes)
    return ConfusionEntries(places[matrix], at[true], at[predicted], weights)


def _laid_out(cells: Sparse, own: CountTable, whole: CountTable) -> Sparse:
    at = positions(own.labels, whole.labels)
    if at.min() < 0:
        raise ValueError(
            "With tnorm, or with lists of labels, the partitions must all have the same labels. "
            "Pass them as labels=."
        )
    return cells[:, (np.arange(4)[:, None] * len(own.labels) + at).ravel()]
