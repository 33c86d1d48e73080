"""The cells of each image or sentence of elementwise data. "Image" stands for both here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._input import Data, Indicators, Ordinal, SingleLabel, Soft
from .._input._labels import positions
from .._typing import Cells, Codes, Labels
from ._multilabel import entry_cells
from ._soft import soft_entry_cells
from ._table import CountTable, ImageCells

_WEIGHTS_AT_ONCE = 2**17
_ENTRIES_AT_ONCE = 2**15  # their keys fit the processor's cache


class ImagesBySegment(NamedTuple):
    """Images in order of their segments."""

    cells: ImageCells
    segments: Codes  # of each image

    @classmethod
    def of(cls, images: ImageCells, segments: Codes) -> "ImagesBySegment":
        order = np.argsort(segments, kind="stable")
        return cls(_take(images, order), segments[order].astype(np.intp))

    def segments_at_once(self, n_segments: int) -> int:
        """A run has a weight for each of its segments with each of its images."""
        return max(1, math.isqrt(_WEIGHTS_AT_ONCE * n_segments // len(self.segments)))

    def of_run(self, segments: Codes) -> ImageCells:
        """Return the images of consecutive segments, with a batch axis for those."""
        at = np.arange(*np.searchsorted(self.segments, [segments[0], segments[-1] + 1]))
        images = _take(self.cells, at)
        return images._replace(weights=images.weights * (self.segments[at] == segments[:, None]))


def count_images(data: Data, table: CountTable) -> ImageCells | None:
    """Count the images that have an observed entry, given the table of the same data.

    Returns None under ``prevalence``, which gives the entries of one image different weights.
    """
    if data.samples.prevalence is not None:
        return None
    starts = data.samples.image_starts
    sizes = np.diff(starts, append=data.samples.count)
    if isinstance(data, SingleLabel) and not isinstance(data, Ordinal):
        image, label, cells = _count_classes(data.named(), sizes, table.classes)
    else:
        image, label, cells = _count_columns(data, sizes)
    weights = data.samples.weights
    each = np.ones(len(sizes)) if weights is None else weights[starts]
    return ImageCells(image, label, cells, sizes.astype(np.float64), each)


def with_classes(images: ImageCells, old: Labels, new: Labels) -> ImageCells:
    """Refer to another list of the classes."""
    return images._replace(label=positions(new, old)[images.label])


def end_to_end(parts: Sequence[ImageCells]) -> ImageCells:
    """Put the images of several tables into one. The tables must have the same classes."""
    firsts = np.cumsum([0, *(len(part.sizes) for part in parts[:-1])])
    shifted = [
        part._replace(image=part.image + first) for part, first in zip(parts, firsts, strict=True)
    ]
    return ImageCells(*(np.concatenate(field, axis=-1) for field in zip(*shifted, strict=True)))


def _take(images: ImageCells, at: Codes) -> ImageCells:
    """Return the images at these positions, in time that does not grow with the others."""
    starts, stops = np.searchsorted(images.image, [at, at + 1])
    lengths = stops - starts
    image = np.arange(len(at)).repeat(lengths)
    pairs = np.arange(len(image)) + (starts - (lengths.cumsum() - lengths))[image]
    cells, weights = images.pair_cells[:, pairs], images.weights[..., at]
    return ImageCells(image, images.label[pairs], cells, images.sizes[at], weights)


def _count_classes(data: SingleLabel, sizes: Codes, classes: Labels) -> tuple[Codes, Codes, Cells]:
    assert data.names is not None
    n_codes = len(data.names)
    if 0 < len(sizes) * n_codes**2 <= 2 * data.samples.count:
        pairs, tp, true, predicted = _count_matrices(data, sizes, n_codes)
    else:
        pairs, tp, true, predicted = _count_sides(data, sizes, n_codes)
    image, code = np.divmod(pairs, max(n_codes, 1))
    tn = sizes[image] - (true + predicted - tp)
    cells = np.array([tp, predicted - tp, true - tp, tn], dtype=np.float64)
    return image, positions(classes, data.names)[code], cells


def _count_sides(data: SingleLabel, sizes: Codes, n_codes: int) -> list[Codes]:
    """Return the occupied pairs, and how often each is right, is true and is predicted."""
    offsets = (np.arange(len(sizes)) * n_codes).repeat(sizes)
    true, predicted = (
        np.add(offsets, side, dtype=np.intp, casting="unsafe") for side in (data.y, data.p)
    )
    if len(sizes) * n_codes <= 2 * len(offsets):
        pairs = np.arange(len(sizes) * n_codes)
    else:  # most classes are absent from most images
        pairs, which = np.unique([true, predicted], return_inverse=True)
        true, predicted = which.reshape(2, -1)
    n_true, n_predicted = (np.bincount(side, minlength=len(pairs)) for side in (true, predicted))
    n_missed = np.bincount(true[data.y != data.p], minlength=len(pairs))
    occupied = np.flatnonzero(n_true + n_predicted)
    return [own[occupied] for own in (pairs, n_true - n_missed, n_true, n_predicted)]


def _count_matrices(data: SingleLabel, sizes: Codes, n_codes: int) -> list[Codes]:
    """Return the same from the confusion matrix of each image, a few images at a time."""
    counts = np.empty((3, len(sizes), n_codes), dtype=np.intp)
    at_once, edges = 1 + _ENTRIES_AT_ONCE * len(sizes) // sizes.sum(), np.append(0, sizes.cumsum())
    for first in range(0, len(sizes), at_once):
        own = sizes[first : first + at_once]
        entries = slice(edges[first], edges[first + len(own)])
        keys = np.multiply(data.y[entries], n_codes, dtype=np.intp, casting="unsafe")
        np.add(keys, data.p[entries], out=keys, dtype=np.intp, casting="unsafe")
        if len(own) > 1:
            keys += (np.arange(len(own)) * n_codes**2).repeat(own)
        matrices = np.bincount(keys, minlength=len(own) * n_codes**2).reshape(-1, n_codes, n_codes)
        for row, summed in zip(counts, ("itt->it", "itp->it", "itp->ip"), strict=True):
            row[first : first + at_once] = np.einsum(summed, matrices)
    pairs = np.flatnonzero(counts.any(axis=0))
    return [pairs, *counts.reshape(3, -1)[:, pairs]]


def _count_columns(data: Data, sizes: Codes) -> tuple[Codes, Codes, Cells]:
    """Count data that has a column for each label: ordinal classes, soft labels or the top k."""
    assert isinstance(data, Ordinal | Indicators)
    n_labels, tnorm = len(data.labels), data.tnorm if isinstance(data, Soft) else None
    owners = np.arange(len(sizes)).repeat(sizes)
    sums, start = np.zeros((len(sizes), 4 * n_labels)), 0
    for block in data.blocks():
        cells = entry_cells(block) if tnorm is None else soft_entry_cells(block, tnorm)
        own = owners[start : start + len(block.y)]
        members = sparse.csc_array((np.ones(len(own)), own - own[0], np.arange(len(own) + 1)))
        sums[own[0] : own[-1] + 1] += members @ np.hstack(list(cells))
        start += len(own)
    by_cell = sums.reshape(len(sizes), 4, n_labels).swapaxes(0, 1)
    image, label = np.nonzero(by_cell[:3].any(axis=0))
    return image, label, by_cell[:, image, label]
