"""``elementwise``: images, tokens and several outputs, as one flat column of entries."""

import math
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Array, Codes, Labels
from ..exceptions import brief, listing
from ._columns import align_columns, with_numbered_classes
from ._containers import Argument, dense, from_tensor, is_tensor, read
from ._frames import Coded, column_names
from ._samples import check_length, read_mask


class Flattened(NamedTuple):
    """The arguments with a row for each entry. One-hot masks become matrices, as scores do."""

    true: Argument
    predicted: Argument
    mask: Array | None
    lengths: Codes | None  # the number of entries of each sample; None for one column


def flatten(y_true: Any, y_pred: Any, name: str, mask: Any, class_axis: Any) -> Flattened:
    """Check the shapes, and list the entries of each sample in turn."""
    if class_axis is not None and (not isinstance(class_axis, Integral) or class_axis is True):
        raise TypeError(
            f"class_axis must be the number of an axis of {name}, such as 1 for images or -1 for "
            f"tokens, not {brief(class_axis)}."
        )
    if _is_list_of_samples(y_true) or (_is_list_of_samples(y_pred) and _is_plain(y_true)):
        return _flatten_each(y_true, y_pred, name, mask, class_axis)
    true, predicted = read_any_shape(y_true, "y_true"), read_any_shape(y_pred, name)
    check_length(predicted, true.shape[0])
    given = None if mask is None else read_any_shape(mask, "mask")
    predicted, given = (_by_column_name(true, other) for other in (predicted, given))
    shape = true.shape
    if class_axis is None:
        _check_same_shape(shape, predicted)
        true, predicted = _flat(true), _flat(predicted)
    elif _has_class_axis(shape, predicted, int(class_axis)):
        shape = np.moveaxis(true.values, class_axis, -1).shape[:-1]
        true, predicted = (
            _classes_last(shape, side, int(class_axis)) for side in (true, predicted)
        )
    else:
        true = _flat(true)
        predicted = _classes_last(shape, predicted, int(class_axis))
    width = math.prod(shape[1:])
    seen = None if given is None else _flat_mask(given, shape)
    lengths = None if len(shape) == 1 else np.full(shape[0], width)
    return Flattened(true, predicted, seen, lengths)


def number_classes(true: Argument, scores: Argument, labels: Labels | None) -> Argument:
    """Name the scores along ``class_axis``: position j is class j, unless ``labels`` names all.

    A batch of images rarely has every class, so its classes can't name the columns.
    """
    if not scores.is_matrix or scores.columns is not None or not true.shape[0]:
        return scores
    width = scores.shape[1]
    if labels is not None and len(labels) == width:
        return scores
    values = true.values.names if isinstance(true.values, Coded) else true.values
    if values.dtype.kind == "O" and pd.api.types.infer_dtype(values) == "integer":
        values = values.astype(np.int64)
    if values.dtype.kind not in "biuf":
        return scores
    if values.min() < 0 or values.max() >= width:
        odd = np.unique(values[(values < 0) | (values >= width)])
        raise ValueError(
            f"y_true holds {listing(odd)}, but {scores.name} has scores for the classes 0 to "
            f"{width - 1}. If that marks padding, pass ignore_index={odd[0]:g}. If the classes "
            "are numbered differently, pass labels= with the class of each score."
        )
    if labels is not None and not set(labels.tolist()) <= set(range(width)):
        raise ValueError(
            f"labels has {listing(labels)}, but {scores.name} has scores for {width} classes. "
            f"Choose among the classes 0 to {width - 1}, or name all {width} in order."
        )
    return with_numbered_classes(scores)


def n_class_scores(y_pred: Any, class_axis: int | None) -> int:
    """Return the number of scores that valid predictions have for each entry, or else 1."""
    if class_axis is None:
        return 1
    if len(shape := getattr(y_pred, "shape", ())) > 1:
        return int(shape[class_axis])
    first = next((sample for sample in _as_list(y_pred) if _size(sample)), None)
    return 1 if first is None else int((1, *np.shape(first))[class_axis])


def read_any_shape(given: Any, name: str) -> Argument:
    """Read an array-like with any number of axes."""
    given = from_tensor(given)
    if isinstance(given, list | tuple):
        given = [from_tensor(sample) for sample in given]
        try:
            values = np.asarray(given)
        except ValueError as error:
            raise ValueError(
                f"The samples of {name} differ in shape, but those of y_true do not. Give "
                f"{name} a value for each entry of y_true."
            ) from error
        # Among strings, NumPy spells numbers and NaN as text.
        given = np.asarray(given, dtype=object) if values.dtype.kind in "US" else values
    shape = tuple(given.shape) if hasattr(type(given), "shape") else np.shape(given)
    if len(shape) > 2:
        flat = read(np.asanyarray(given).reshape(-1), name)
        return Argument(name, flat.values.reshape(shape))
    argument = read(given, name)
    if len(shape) == 2 and not argument.is_matrix and column_names(given) is None:
        return argument.as_matrix()
    return replace(argument, values=dense(argument.values))


def _by_column_name(true: Argument, other: Any) -> Any:
    """Put the columns of a table of several outputs in the order of those of the truth."""
    if other is None or true.columns is None or other.columns is None or not true.is_matrix:
        return other
    return align_columns([true, other], None)[0][1] if other.is_matrix else other


def _flat(argument: Argument) -> Argument:
    if len(argument.shape) == 1:
        return argument
    return Argument(argument.name, argument.values.reshape(-1), order=argument.order)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Drop the axes of length 1, such as a single channel. They don't change the entries' order."""
    return (shape[0], *(size for size in shape[1:] if size != 1))


def _check_same_shape(shape: tuple[int, ...], predicted: Argument) -> None:
    if _squeezed(predicted.shape) == _squeezed(shape):
        return
    remedy = "With elementwise=True they need the same shape."
    if len(_squeezed(predicted.shape)) == len(_squeezed(shape)) + 1:
        remedy = (
            "If it holds a score for each class, name that axis with class_axis=: usually 1 for "
            "images and -1 for tokens."
        )
    raise ValueError(
        f"y_true has shape {shape} but {predicted.name} has shape {predicted.shape}. {remedy}"
    )


def _has_class_axis(shape: tuple[int, ...], scores: Argument, class_axis: int) -> bool:
    """Tell whether the truth, of this shape, has a mask for each class."""
    return shape == scores.shape and 0 < abs(class_axis) < len(shape) and shape[class_axis] > 1


def _classes_last(shape: tuple[int, ...], scores: Argument, class_axis: int) -> Argument:
    n_axes = len(scores.shape)
    if not -n_axes < class_axis < n_axes or class_axis == 0:
        raise ValueError(
            f"class_axis={class_axis} does not fit {scores.name}, of shape {scores.shape}. Name "
            "the axis of the class scores, which can't be the first: that holds the samples."
        )
    moved = np.moveaxis(scores.values, class_axis, -1)
    if _squeezed(moved.shape[:-1]) != _squeezed(shape):
        raise ValueError(
            f"Without class_axis={class_axis}, {scores.name} has shape {moved.shape[:-1]}, but "
            f"y_true has shape {shape}. Check which axis holds the class scores."
        )
    if moved.flags.c_contiguous:
        values = moved.reshape(math.prod(shape), moved.shape[-1])
    else:  # as in images; copying whole planes is far quicker than interleaving them
        values = np.moveaxis(moved, -1, 0).reshape(moved.shape[-1], math.prod(shape)).T
    return replace(scores, values=values[:, 0] if values.shape[1] == 1 else values)


def _flat_mask(mask: Argument, shape: tuple[int, ...]) -> Array:
    check_length(mask, shape[0])
    if _squeezed(mask.shape) not in (_squeezed(shape), shape[:1]):
        raise ValueError(
            f"mask has shape {mask.shape}, but y_true has shape {shape}. Pass one true or false "
            "for each entry of y_true, or one for each sample."
        )
    values: Array = read_mask(_flat(mask), math.prod(mask.shape)).values
    return values if len(values) == math.prod(shape) else np.repeat(values, math.prod(shape[1:]))


def _is_list_of_samples(given: Any) -> bool:
    """Tell whether each sample is a sequence of its own, and they don't stack into one array."""
    if isinstance(given, list | tuple):
        if not given or not np.ndim(given[0]):
            return False
        return len({np.shape(sample) for sample in given}) > 1
    is_column = len(getattr(given, "shape", ())) == 1 or hasattr(type(given), "to_pylist")
    if not is_column or column_names(given) is not None or not len(given):
        return False
    values = read(given, "y_true").values
    return isinstance(values, np.ndarray) and values.dtype.kind == "O" and np.ndim(values[0]) > 0


def _is_plain(given: Any) -> bool:
    """Tell whether iterating gives the samples, as it does not for a table."""
    return isinstance(given, list | tuple | np.ndarray) or is_tensor(given)


def _as_list(given: Any) -> list[Any]:
    for method in ("to_pylist", "to_list"):
        if hasattr(type(given), method):
            return list(getattr(given, method)())
    return list(given)


def _flatten_each(y_true: Any, y_pred: Any, name: str, mask: Any, class_axis: Any) -> Flattened:
    """Flatten samples of different sizes, such as sentences without padding."""
    truths, predictions = _as_list(y_true), _as_list(y_pred)
    masks = [None] * len(truths) if mask is None else _as_list(mask)
    for own, samples in ((name, predictions), ("mask", masks)):
        check_length(Argument(own, np.empty(len(samples))), len(truths))
    parts, lengths = [], np.zeros(len(truths), dtype=np.intp)
    for at, sides in enumerate(zip(truths, predictions, masks, strict=True)):
        if not (_size(sides[0]) or _size(sides[1])):
            continue
        true, predicted, seen = (None if one is None else _batch_of(one) for one in sides)
        try:
            parts.append(flatten(true, predicted, name, seen, class_axis))
        except ValueError as error:
            raise ValueError(f"In sample {at} (counting from 0), {error}") from None
        lengths[at] = parts[-1].true.shape[0]
    if not parts:
        empty = np.empty(0)
        return Flattened(Argument("y_true", empty), Argument(name, empty), None, lengths)
    return Flattened(
        Argument("y_true", _joined([part.true.values for part in parts])),
        Argument(name, _joined([part.predicted.values for part in parts])),
        None if mask is None else np.concatenate([part.mask for part in parts]),
        lengths,
    )


def _size(sample: Any) -> int:
    return math.prod(np.shape(sample))  # np.size would find a tensor's method


def _batch_of(sample: Any) -> Any:
    is_array = isinstance(sample, np.ndarray) or is_tensor(sample)
    return sample[None] if is_array else [sample]


def _joined(arrays: list[Array]) -> Array:
    if len({array.dtype.kind in "US" for array in arrays}) > 1:  # numbers must not become text
        return np.fromiter(chain.from_iterable(arrays), dtype=object)
    return np.concatenate(arrays)
