"""Scores that are decided where they lie, before the rest of the input is read.

That saves copying them: from a GPU, or to leave out padding. Only scores that the reader would
accept are decided here. Any others go to it as they are, and it says what is wrong.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array, Codes
from ._containers import from_tensor, is_on_device
from ._data import sample_slices
from ._options import Options

_FEW_CLASSES, _MANY_SAMPLES = 32, 2**10
# Probabilities on each side of 0.5. No row of them adds up to 1, as the output of softmax does.
_NEGATIVE, _POSITIVE = np.float32(1e-9), np.float32(0.7)


class Highest(NamedTuple):
    """Stands for a matrix of scores, of which only the highest of each row matters."""

    columns: Codes
    shape: tuple[int, int]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.columns.dtype


def decided(y_true: Any, y_pred: Any, options: Options) -> tuple[Any, int | None]:
    """Return what to read in place of ``y_pred``.

    If that is the column of each highest score, also return the number of columns.
    """
    on_device = is_on_device(y_pred)
    if not on_device and options.class_axis is None:
        return y_pred, None
    scores = y_pred.detach() if on_device else from_tensor(y_pred)
    has_floats = (on_device or type(scores) is np.ndarray) and "float" in str(scores.dtype)
    if not has_floats or (shape := _shape_of_labels(y_true)) is None or 0 in scores.shape:
        return y_pred, None
    if options.tnorm is not None or options.top_k is not None or options.task == "ordinal":
        return y_pred, None
    axis = axis_of_classes(shape, tuple(scores.shape), options)
    if axis is not None and scores.shape[axis] > 2:
        if (columns := highest_columns(scores, axis)) is None:
            return y_pred, None
        return np.expand_dims(columns, axis), int(scores.shape[axis])
    if not on_device or scores.isnan().any():
        return y_pred, None
    if axis is not None:  # which of two classes wins a tie depends on their names
        return from_tensor(scores == scores.amax(axis, keepdim=True)), None
    one_channel = [at for at in range(-scores.ndim, scores.ndim) if scores.shape[at] == 1]
    if math.prod(shape) == scores.numel() and options.class_axis in (None, *one_channel):
        return _thresholded(scores, options), None
    return y_pred, None


def axis_of_classes(true: tuple[int, ...], scores: tuple[int, ...], options: Options) -> int | None:
    """Return the axis along which the highest score wins, if the shapes fit and there is one."""
    if options.threshold is not None or options.task == "multilabel":
        return None
    axis = options.class_axis if options.elementwise else 1 if len(scores) == 2 else None
    if type(axis) is not int or not 0 < abs(axis) < len(scores) or scores[axis] < 2:
        return None
    axis %= len(scores)
    before, after = scores[:axis], scores[axis + 1 :]
    return axis if true in ((*before, *after), (*before, 1, *after)) else None


def highest_columns(scores: Any, axis: int) -> Codes | None:
    """Return where the first highest score lies along an axis; None if any score is NaN."""
    if is_on_device(scores):
        highest, columns = scores.max(axis)
        narrow = columns.byte() if scores.shape[axis] <= 2**8 else columns.int()
        return None if highest.isnan().any() else from_tensor(narrow)
    n_classes, n_entries = scores.shape[axis], scores.size // scores.shape[axis]
    is_last = axis == scores.ndim - 1
    if n_entries < _MANY_SAMPLES or n_classes > (_FEW_CLASSES if is_last else 2**8):
        return None if math.isnan(scores.max(initial=0)) else scores.argmax(axis)
    # NumPy's argmax takes one short row at a time. These steps each take whole columns.
    by_class = scores.transpose(axis, *range(axis), *range(axis + 1, scores.ndim))
    if math.prod(scores.shape[axis + 1 :]) < _MANY_SAMPLES:
        images = by_class.reshape(1, n_classes, n_entries)
    else:
        images = by_class.swapaxes(0, 1).reshape(len(scores), n_classes, -1)
    columns = np.empty((len(images), images.shape[2]), dtype=np.uint8)
    from_last = np.arange(n_classes - 1, -1, -1, dtype=np.uint8)[:, None]
    for image, own in zip(images, columns, strict=True):
        for at in sample_slices(len(own), max(n_classes // 2, 1)):
            block = np.ascontiguousarray(image[:, at])
            highest = block.max(axis=0)
            if math.isnan(highest.max()):
                return None
            is_highest = (block == highest).view(np.uint8)
            is_highest *= from_last
            np.subtract(n_classes - 1, is_highest.max(axis=0), out=own[at])
    return columns.reshape(by_class.shape[1:])


def _shape_of_labels(y_true: Any) -> tuple[int, ...] | None:
    """Return the shape of the truth, unless its entries may be sets or whole sentences."""
    if isinstance(y_true, list | tuple):
        return (len(y_true),) if y_true and isinstance(y_true[0], int | str) else None
    is_plain = hasattr(type(y_true), "shape") and str(getattr(y_true, "dtype", "")) != "object"
    return tuple(y_true.shape) if is_plain else None


def _thresholded(scores: Any, options: Options) -> Any:
    """Compare one score for each entry of the truth. Return scores that are decided alike."""
    has_columns = scores.ndim == 2 and scores.shape[1] > 1 and not options.elementwise
    if has_columns and options.task != "multilabel":  # the truth may be one-hot
        is_softmax = ((scores.sum(1) - 1).abs() < 0.1).all()
        if options.task is not None or scores.shape[1] == 2 or is_softmax:
            return scores
    if isinstance(options.threshold, Real):
        is_positive: Array = from_tensor(scores >= options.threshold)
        return np.where(is_positive, np.float32(np.inf), np.float32(-np.inf))
    are_probabilities = scores.min() >= 0 and scores.max() <= 1 and (scores % 1).any()
    if options.threshold is None and are_probabilities:
        return np.where(from_tensor(scores >= 0.5), _POSITIVE, _NEGATIVE)
    return scores
