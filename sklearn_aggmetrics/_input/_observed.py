"""The observed part of the truth and the predictions, before anything is read as a class."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array, Bools
from ._codes import chunks
from ._containers import Argument, read
from ._elementwise import flatten
from ._one_hot import from_one_hot_masks
from ._options import Options
from ._padding import without_padding
from ._samples import Samples, check_length, read_samples
from ._scores import read_predictions
from ._sets import lists_as_sets

_MANY = 2**15  # samples; this many int64 values fit in the processor's cache
_LARGEST_BYTE = 255

ELEMENTWISE_REMEDY = (
    "For images, tokens or several outputs, with a class in each entry, pass elementwise=True; "
    "then ignore_index= names the padding, and class_axis= the axis of any class scores or "
    "one-hot masks."
)


class NoSamplesError(ValueError):
    """The input has no samples. That is an error, except in one batch of many."""


class Observed(NamedTuple):
    """The arguments with a row for each observed sample or, if elementwise, for each entry."""

    true: Argument
    predicted: Argument
    samples: Samples
    entries: Argument | None  # a mask that has a column for each label


def read_observed(y_true: Any, y_pred: Any, name: str, options: Options) -> Observed:
    """Check the shapes, and drop what is masked, is padding or has a count of 0."""
    weights, mask, counts, lengths = options.sample_weight, options.mask, options.sample_count, None
    if options.elementwise:
        true, predicted, mask, lengths = flatten(y_true, y_pred, name, mask, options.class_axis)
        if true.is_matrix and true.shape[0]:
            true, mask = from_one_hot_masks(true, predicted, mask, options)
    else:
        if options.task == "multilabel":
            y_true, y_pred = lists_as_sets(y_true, y_pred, options)
        try:
            true, predicted = read(y_true, "y_true"), read_predictions(y_pred, name)
        except ValueError as error:
            if _may_be_elementwise(y_true):
                raise ValueError(f"{error} {ELEMENTWISE_REMEDY}") from None
            raise
        check_length(predicted, true.shape[0])
    n_samples = true.shape[0] if lengths is None else len(lengths)
    if 0 in true.shape or 0 in predicted.shape:
        read_samples(n_samples, weights, mask, counts, lengths)  # these must fit too
        kind = ValueError if true.shape[0] else NoSamplesError
        raise kind("The input is empty. Pass at least one sample, and one label.")
    if options.ignore_index is not None:
        mask = without_padding(true, options.ignore_index, mask)
    samples, entries = read_samples(n_samples, weights, mask, counts, lengths)
    if samples.kept is not None:
        true, predicted = (_observed_rows(side, samples.kept) for side in (true, predicted))
    return Observed(true, predicted, samples.with_columns(options.sample_data), entries)


def _observed_rows(argument: Argument, kept: Bools) -> Argument:
    """Copy the observed rows; many small labels as bytes, in a fraction of the time and memory."""
    values = argument.values
    is_wide = type(values) is np.ndarray and values.dtype.kind in "iu" and values.itemsize > 1
    if not is_wide or values.ndim > 1 or len(values) < _MANY:
        return argument.take_samples(kept)
    small, done = np.empty(np.count_nonzero(kept), dtype=np.uint8), 0
    for at in chunks(len(values), _MANY):
        # Bytes are the quicker to select from, but padding such as -100 must go first.
        if _fits_in_bytes(rows := values[at]):
            rows = rows.astype(np.uint8)[kept[at]]
        elif not _fits_in_bytes(rows := rows[kept[at]]):
            return argument.take_samples(kept)
        small[done : done + len(rows)] = rows
        done += len(rows)
    return replace(argument, values=small)


def _fits_in_bytes(values: Array) -> bool:
    return bool(values.view(f"u{values.itemsize}").max(initial=0) <= _LARGEST_BYTE)


def holds_classes(matrix: Any) -> bool:
    """Tell whether a numeric matrix has whole numbers other than 0 and 1."""
    values = matrix.data if sparse.issparse(matrix) else matrix
    return bool((((values < 0) | (values > 1)) & (values == np.rint(values))).any())


def _may_be_elementwise(y_true: Any) -> bool:
    """Tell whether the truth has several values for each sample."""
    if isinstance(y_true, list | tuple):
        return bool(y_true) and hasattr(y_true[0], "__len__") and not isinstance(y_true[0], str)
    return hasattr(type(y_true), "shape") and len(y_true.shape) > 1
