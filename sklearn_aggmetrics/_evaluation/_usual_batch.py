"""Batches that are like one that the reader has accepted, and so can be read later, together.

Nothing is refused here. A batch that is not plainly valid is not usual, and is read at once.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._counting import CountTable
from .._counting._batch import scores_width
from .._input import Options
from .._input._containers import from_tensor, is_on_device
from .._input._decided import axis_of_classes, highest_columns
from .._input._padding import read_ignore_index
from .._typing import Array


class UsualBatch(NamedTuple):
    """Arrays or tensors whose classes are 0, 1, 2 and so on."""

    options: Options
    padding: list[int]
    n_classes: int
    n_scores: int  # for each entry of the truth; 0 if the predictions are labels
    dtype: np.dtype[Any]  # the smallest that holds the classes and the padding

    @classmethod
    def like(
        cls, y_true: Any, y_pred: Any, total: CountTable, options: Options
    ) -> "UsualBatch | None":
        """Describe a batch that has been added to ``total``; None unless it is of this kind."""
        if not (_is_array(y_true) and _is_array(y_pred)) or 0 in y_pred.shape:
            return None
        if options.tnorm is not None or options.top_k is not None:
            return None
        classes = total.schema.real_classes
        if not total.schema.is_one_vs_rest or classes.dtype.kind != "i" or not len(classes):
            return None
        width, n_classes = scores_width(y_true, y_pred, options), int(classes.max()) + 1
        if width > 1:
            fits = n_classes <= width and total.max_classes in (None, width)
            fits = fits and _are_numbered(width, options) and not total.from_scores
            n_classes = n_scores = width
        else:
            is_plain = n_classes == 2 and options.pos_label in (None, 1)
            fits = len(classes) == n_classes and (is_plain or not total.from_scores)
            n_scores = int(total.from_scores)
        if not fits or classes.min() < 0:
            return None
        ignored = read_ignore_index(options.ignore_index)
        padding = [label for label in ignored if isinstance(label, int) and abs(label) < 2**31]
        dtype = np.min_scalar_type(-1 - max([n_classes, *map(abs, padding)]))
        return cls(options, padding, n_classes, n_scores, dtype)

    def copy_of(self, y_true: Any, y_pred: Any) -> tuple[Array, Array] | None:
        """Return a batch as arrays of our own, with labels in place of many scores; else None."""
        if not (_is_array(y_true) and _is_array(y_pred)):
            return None
        y = from_tensor(y_true)
        if y.ndim != 1 and not (y.ndim and self.options.elementwise):
            return None
        if not self._are_classes(y, self.padding):
            return None
        if self.n_scores > 1:
            p = self._class_scores(y_pred, y.shape)
        elif y_pred.shape != y.shape or self.options.class_axis is not None:
            return None
        else:
            p = self._one_score(y_pred) if self.n_scores else self._labels(y_pred)
        return None if p is None else (y.astype(self.dtype), p)

    def _are_classes(self, values: Array, padding: list[int]) -> bool:
        if values.dtype.kind not in "iu" or not values.size:
            return False
        is_known = (values >= 0) & (values < self.n_classes)
        for label in padding:
            is_known |= values == label
        return np.count_nonzero(is_known) == values.size

    def _labels(self, y_pred: Any) -> Array | None:
        if "float" in str(y_pred.dtype):
            return None
        labels: Array = from_tensor(y_pred)
        return labels.astype(self.dtype) if self._are_classes(labels, []) else None

    def _one_score(self, y_pred: Any) -> Array | None:
        if (scores := _plain_floats(y_pred)) is None:
            return None
        if isinstance(self.options.threshold, Real):
            return scores
        are_probabilities = scores.min() >= 0 and scores.max() <= 1
        return scores if self.options.threshold is None and are_probabilities else None

    def _class_scores(self, y_pred: Any, shape: tuple[int, ...]) -> Array | None:
        own = tuple(y_pred.shape)
        axis = axis_of_classes(shape, own, self.options)
        if axis is None or own[axis] != self.n_scores or len(own) == len(shape):
            return None
        if self.n_scores == 2:  # the reader knows which class wins a tie
            return _plain_floats(y_pred)
        if is_on_device(y_pred):
            return highest_columns(y_pred.detach(), axis) if y_pred.is_floating_point() else None
        scores = from_tensor(y_pred)
        return highest_columns(scores, axis) if scores.dtype.kind == "f" else None


def _is_array(given: Any) -> bool:
    return type(given) is np.ndarray or hasattr(type(given), "detach")


def _are_numbered(width: int, options: Options) -> bool:
    """Tell whether column j of accepted scores is class j, whichever classes a batch has."""
    if options.labels is None:
        return options.class_axis is not None
    return len(options.labels) != width or np.array_equal(options.labels, np.arange(width))


def _plain_floats(y_pred: Any) -> Array | None:
    """Copy scores that NumPy can share and that have no NaN."""
    if is_on_device(y_pred) or "bfloat" in str(y_pred.dtype):
        return None
    scores: Array = from_tensor(y_pred)
    return scores.copy() if scores.dtype.kind == "f" and not math.isnan(scores.max()) else None
