"""``read_data`` and ``read_scores``, through which all predictions are read.

``read_observed`` checks the shapes and drops what is not observed. Then the task is decided, and
the arguments go to the reader of that kind of data.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._compat import is_dask
from .._typing import Array, Bools, Label, Matrix, Task
from ._class_scores import ClassScores, reading_of
from ._codes import chunks, to_codes
from ._containers import Argument, n_columns, read, stored_values
from ._data import Data, SingleLabel
from ._elementwise import flatten, number_classes
from ._label_scores import LabelScores
from ._one_hot import from_one_hot_masks, is_one_hot_against_softmax
from ._options import DEFAULT_OPTIONS, Options
from ._padding import number_beside_padding, read_ignore_index, real_labels, without_padding
from ._prevalence import check_reweightable, with_prevalence
from ._samples import Observed, Samples, check_length, read_samples
from ._schema import Reading
from ._scores import ScoreData, is_bfloat16, read_predictions, read_threshold, to_bfloat16
from ._sets import as_indicators, holds_sets, lists_as_sets
from ._single_label import are_their_own_codes, encode_ordinal, read_single_label, true_classes
from ._soft import encode_soft
from ._tensor_scores import Highest, decided
from ._top_k import check_top_k, top_k_classes, top_k_labels

_MANY = 2**15  # samples; this many int64 values fit in the processor's cache
_LARGEST_BYTE = 255

_ELEMENTWISE_REMEDY = (
    "For images, tokens or several outputs, with a class in each entry, pass elementwise=True; "
    "then ignore_index= names the padding, and class_axis= the axis of any class scores or "
    "one-hot masks."
)


class NoSamplesError(ValueError):
    """The input has no samples. That is an error, except in one batch of many."""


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
                raise ValueError(f"{error} {_ELEMENTWISE_REMEDY}") from None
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
        if _fits_in_bytes(values[at]):
            rows = values[at].astype(np.uint8)[kept[at]]
        elif not _fits_in_bytes(rows := values[at][kept[at]]):
            return argument.take_samples(kept)
        small[done : done + len(rows)] = rows
        done += len(rows)
    return replace(argument, values=small)


def _fits_in_bytes(values: Array) -> bool:
    return bool(values.view(f"u{values.itemsize}").max(initial=0) <= _LARGEST_BYTE)


def _holds_classes(matrix: Matrix) -> bool:
    """Tell whether a numeric matrix has whole numbers other than 0 and 1."""
    values = stored_values(matrix)
    return bool((((values < 0) | (values > 1)) & (values == np.rint(values))).any())


def _may_be_elementwise(y_true: Any) -> bool:
    """Tell whether the truth has several values for each sample."""
    if isinstance(y_true, list | tuple):
        return bool(y_true) and hasattr(y_true[0], "__len__") and not isinstance(y_true[0], str)
    return hasattr(type(y_true), "shape") and len(y_true.shape) > 1


def read_data(y_true: Any, y_pred: Any, options: Options = DEFAULT_OPTIONS) -> Data:
    """Validate the truth and the predictions, and turn scores into predictions."""
    if options is DEFAULT_OPTIONS:  # on the usual fold, the checks below take as long as counting
        y = y_true.values if type(y_true) is Argument else y_true
        p = y_pred.values if type(y_pred) is Argument else y_pred
        if are_their_own_codes(y, p) and len(y) == len(p) > 0:
            return SingleLabel(Samples(len(y), None, None), y, p, None, None, None, None)
    threshold = options.threshold
    found = _read(y_true, y_pred, "y_pred", threshold is not None, options)
    if not isinstance(found, ScoreData):
        return found
    if threshold is not None and _compares_as_bfloat16(found, y_pred):
        labels = found.labels if isinstance(found, LabelScores) else None
        threshold = to_bfloat16(read_threshold(threshold, labels), np.rint)  # as torch does
    try:
        return found.decide(threshold)
    except ValueError as error:
        if isinstance(found, LabelScores) and _holds_classes(found.y):
            raise ValueError(f"{error} {_ELEMENTWISE_REMEDY}") from None
        raise


def truth_for_models(
    y_true: Any, predictions: Mapping[Any, Any], options: Options, *others: Any
) -> Any:
    """Code a column of classes once, if several models are to be read against it.

    Any other truth stays as it is, since its reading depends on the predictions.
    """
    arguments = [y_true, *predictions.values(), *options.by_sample.values(), *others]
    is_plain = options.task in (None, "binary", "multiclass") and options.tnorm is None
    if len(predictions) < 2 or not is_plain or options.elementwise or any(map(is_dask, arguments)):
        return y_true
    with suppress(ValueError):  # it may hold sets, or missing values that are masked
        true = read(y_true, "y_true")
        if not true.is_matrix:
            is_text = isinstance(true.values, np.ndarray) and true.values.dtype.kind in "OU"
            return replace(true, values=to_codes(true)) if is_text else true
    return y_true


def read_scores(y_true: Any, y_score: Any, options: Options = DEFAULT_OPTIONS) -> ScoreData:
    """Validate the truth and scores on any scale."""
    found = _read(y_true, y_score, "y_score", True, options)
    assert isinstance(found, ScoreData)
    found.is_bfloat16 = _compares_as_bfloat16(found, y_score)
    return found


def for_one_threshold(y_true: Any, options: Options) -> Options:
    """Return the options under which a threshold that is varied is read as one number would be."""
    is_open = options.task is None and not options.elementwise
    return options._replace(task="multilabel") if is_open and n_columns(y_true) > 2 else options


def _compares_as_bfloat16(scores: ScoreData, given: Any) -> bool:
    """Tell whether a threshold meets bfloat16 values, and not their ratios or differences."""
    if not is_bfloat16(given):
        return False
    if isinstance(scores, ClassScores):
        return len(scores.classes) == 2 and scores.reading != "difference"
    return True


def _read(
    y_true: Any, y_pred: Any, name: str, are_scores: bool, options: Options
) -> Data | ScoreData:
    y_pred, width = decided(y_true, y_pred, options) if name == "y_pred" else (y_pred, None)
    observed = read_observed(y_true, y_pred, name, options)
    true, predicted, samples, entries = observed
    if width is not None:
        predicted = Argument(name, Highest(predicted.values, (samples.count, width)))
    labels = options.labels
    reading: Reading | None = None
    may_be_sets = options.task in (None, "multilabel") and not options.elementwise
    if may_be_sets and (holds_sets(true) or holds_sets(predicted)):
        if labels is None and not (true.is_matrix or predicted.is_matrix):
            reading = "sets"
        true, predicted = as_indicators(true, predicted, options)
        options = options._replace(task="multilabel")
    elif options.task is None and true.is_matrix and options.tnorm is None:
        options = options._replace(task=_task_of_matrices(observed, options))
        entries = entries if options.task == "multilabel" else None
    _check_options(true, predicted, entries, options, are_scores)
    if options.class_axis is not None:
        predicted = number_classes(true, predicted, labels)
    elif options.ignore_index is not None and labels is not None and not true.is_matrix:
        predicted = number_beside_padding(predicted, labels, options.ignore_index)
    if options.prevalence is not None:
        check_reweightable(true, options)
        classes = true_classes(true, predicted, labels)
        samples = with_prevalence(samples, classes, options.prevalence, options.pos_label)

    observed = Observed(true, predicted, samples, entries)
    if options.tnorm is not None:
        return encode_soft(observed, options)
    if options.task == "ordinal":
        return encode_ordinal(observed, options)
    if options.task != "multilabel":
        return _read_classes(observed, options, are_scores)
    if options.top_k is not None:
        return top_k_labels(observed, labels, options.top_k, are_scores)
    return LabelScores.of(observed, labels, reading)


def _read_classes(observed: Observed, options: Options, are_scores: bool) -> Data | ScoreData:
    if options.top_k is not None:
        check_top_k(options.top_k, observed.predicted)
        are_scores = True
    found = read_single_label(observed, options, are_scores)
    if padding := read_ignore_index(options.ignore_index):
        found = _never_scoring(found, padding)
    if not are_scores:
        return found
    assert isinstance(found, ClassScores)
    if options.top_k is not None:
        return top_k_classes(found, options.top_k)
    if found.scores.shape[1:] == (2,) and observed.samples.count:
        return found.read_as(reading_of(found.scores, options.threshold))
    return found


def _task_of_matrices(observed: Observed, options: Options) -> Task:
    """Tell one-hot truth of one class for each sample from multilabel data."""
    true, predicted, _, entries = observed
    has_two_columns, threshold = true.shape[1] == 2, options.threshold
    if options.top_k is not None or not predicted.is_matrix:
        return "multilabel"
    # Two classes take one threshold, and more classes one each. Any other is for labels.
    is_one_number = not isinstance(threshold, Mapping) and np.ndim(threshold) == 0
    if threshold is not None and is_one_number != has_two_columns:
        return "multilabel"
    if entries is not None and entries.values.sum() < math.prod(entries.shape):
        return "multilabel"
    if not is_one_hot_against_softmax(true, predicted):
        return "multilabel"
    return "binary" if has_two_columns else "multiclass"


def _never_scoring(
    found: SingleLabel | ClassScores, padding: list[Label]
) -> SingleLabel | ClassScores:
    """Keep the padding out of every average. To predict it is to give no answer."""
    if found.labels is not None:
        found.labels = real_labels(found.labels, padding)
    if isinstance(found, SingleLabel):
        return found.without_answers(padding)
    found.padding = padding
    return found


def _check_options(
    true: Argument,
    predicted: Argument,
    entries: Argument | None,
    options: Options,
    are_scores: bool,
) -> None:
    """Refuse options that don't fit the data or one another."""
    task, tnorm, top_k = options.task, options.tnorm, options.top_k
    if task == "multilabel" and true.is_matrix != predicted.is_matrix:
        raise ValueError(
            f"y_true has shape {true.shape} but {predicted.name} has shape {predicted.shape}. "
            "Multilabel data needs two matrices; for one-hot rows, pass task='multiclass'."
        )
    if task == "ordinal" and (are_scores or tnorm is not None):
        raise ValueError("task='ordinal' takes classes, not scores. Leave out threshold and tnorm.")
    if are_scores and tnorm is not None:
        raise ValueError(
            "threshold turns scores into 0 or 1, and tnorm keeps them as soft labels. Pass only "
            "one of them."
        )
    are_soft_matrices = tnorm is not None and true.is_matrix and predicted.is_matrix
    if entries is not None and not (task == "multilabel" or are_soft_matrices):
        raise ValueError(
            f"mask has shape {entries.shape}, but each sample has one class. Pass one true or "
            "false for each sample. With one-hot truth, use such a mask in place of ignore_index."
        )
    if options.elementwise and task == "multilabel":
        raise ValueError(
            "elementwise=True takes each entry for one class, but task='multilabel' takes each "
            "column for a label. Pass only one of them."
        )
    if top_k is not None and are_scores and task != "multilabel":
        raise ValueError(
            "On single-label data, top_k and a threshold can't be combined. Leave out one, or pass "
            "y_true as a 0/1 matrix to predict the top k classes that reach a threshold."
        )
    if top_k is not None and (tnorm is not None or task == "ordinal"):
        other = "task='ordinal'" if tnorm is None else "tnorm"
        raise ValueError(f"top_k predicts a set of labels, which {other} can't score. Pass one.")
