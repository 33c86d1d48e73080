"""A mean over the images or sentences of two-class data, at each threshold of a sweep."""

from dataclasses import replace

import numpy as np

from .._counting import ImageCells
from .._counting._by_threshold import Sweep, sweep_each, two_class_table
from .._input._labels import as_labels, positions
from .._input._scores import Entries
from .._measures import Objective
from .._measures._averaging import image_values
from .._typing import Cells, Codes, Floats
from ._running_mean import Changes, running_mean
from ._threshold_input import ThresholdInput


def follows_images(data: ThresholdInput, objective: Objective) -> bool:
    """Tell whether the value is one that ``mean_at_thresholds`` gives."""
    samples = data.scores.samples
    has_images = samples.is_elementwise and samples.prevalence is None
    needs_images = objective.operator == "samples" or objective.measure.name == "subset_accuracy"
    return has_images and needs_images and data.classes is not None


def mean_at_thresholds(data: ThresholdInput, counted: Sweep, objective: Objective) -> Floats:
    """Sweep each image on its own, and follow the mean as the shared threshold falls."""
    assert data.classes is not None
    samples = data.scores.samples
    starts = samples.image_starts
    weights = np.ones(len(starts)) if samples.weights is None else samples.weights[starts]
    y, scores, _ = data.scores.indicators()
    sizes = np.diff(starts, append=samples.count)
    each = sweep_each(Entries(y[:, 0], scores[:, 0], None, sizes), data.floor)
    cells = each.cells.astype(np.float64)

    def mean(values: Floats) -> Floats:
        changes = [Changes.of(each, values, weights)]
        return running_mean(changes, counted.above, -objective.sign * np.inf, False)

    if objective.operator == "overall":
        return mean(1.0 * (cells[1] + cells[2] == 0))
    like = two_class_table(cells[:, :1], data.classes, data.outline, data.has_labels)
    names = as_labels(np.array(data.classes, dtype=object), "y_true")
    table = replace(like, samples=_as_images(cells, positions(like.classes, names)))
    values, missing = image_values(table, objective.measure, objective.undefined)
    if objective.undefined == "propagate":
        return np.where(mean(missing.astype(np.float64)) > 0, np.nan, mean(values))
    return mean(values)


def _as_images(positive: Cells, places: Codes) -> ImageCells:
    """Take each image at each threshold for an image, given the places of the two classes."""
    both = np.stack([positive[::-1], positive], axis=-1)
    image, side = np.nonzero(both[:3].any(axis=0))
    sizes = positive.sum(axis=0)
    return ImageCells(image, places[side], both[:, image, side], sizes, np.ones(len(sizes)))
