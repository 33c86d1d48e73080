"""Whatever the user holds, as validated and encoded input."""

from typing import Any, get_args

from .._typing import Task
from ..exceptions import did_you_mean
from ._containers import Argument, read
from ._data import (
    Block,
    Data,
    DenseMultilabel,
    Ordinal,
    Samples,
    SingleLabel,
    Soft,
    SparseMultilabel,
)
from ._labels import read_labels, read_pos_label
from ._multilabel import encode_multilabel
from ._ordinal import encode_ordinal
from ._samples import check_length, read_samples
from ._scores import read_predictions
from ._single_label import encode_single_label
from ._soft import encode_soft

__all__ = [
    "Block",
    "Data",
    "DenseMultilabel",
    "Ordinal",
    "Samples",
    "SingleLabel",
    "Soft",
    "SparseMultilabel",
    "encode",
]

_TASKS = get_args(Task)
_KEYWORDS = ("task", "labels", "pos_label", "sample_weight", "mask", "threshold", "tnorm")
_SKLEARN_WORDS = {"average": "operator", "zero_division": "undefined"}


def encode(
    y_true: Any,
    y_pred: Any,
    task: Task | None = None,
    *,
    labels: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    mask: Any = None,
    threshold: Any = None,
    tnorm: Any = None,
    **unknown: Any,
) -> Data:
    """Validate and encode the arguments of ``IndicatorMatrix``.

    The result may share memory with the user's arrays; its ``snapshot()`` does not.
    """
    if unknown:
        raise _unknown_keyword_error(next(iter(unknown)))
    true, predicted = read(y_true, "y_true"), read_predictions(y_pred)
    check_length(predicted, true.shape[0])
    if 0 in true.shape or 0 in predicted.shape:
        raise ValueError("The input is empty. Pass at least one row, and one label.")
    if task is None and true.is_matrix and tnorm is None:
        task = "multilabel"
    samples, entries = read_samples(true.shape[0], sample_weight, mask)
    _check_task(task, true, predicted, entries, threshold, tnorm)
    true, predicted = true.take_samples(samples.kept), predicted.take_samples(samples.kept)
    labels = None if labels is None else read_labels(labels)
    pos_label = read_pos_label(pos_label)
    if tnorm is not None:
        return encode_soft(true, predicted, entries, samples, task, labels, pos_label, tnorm)
    if task == "multilabel":
        return encode_multilabel(true, predicted, entries, samples, labels, threshold)
    if task == "ordinal":
        return encode_ordinal(true, predicted, samples, labels)
    return encode_single_label(true, predicted, samples, task, labels, pos_label, threshold)


def _check_task(
    task: Task | None,
    true: Argument,
    predicted: Argument,
    entries: Argument | None,
    threshold: Any,
    tnorm: Any,
) -> None:
    if task is not None and task not in _TASKS:
        raise ValueError(
            f"Unknown task {task!r}.{did_you_mean(task, _TASKS)} Choose 'binary', "
            "'multiclass', 'multilabel' or 'ordinal', or None to go by the data."
        )
    if task == "multilabel" and true.is_matrix != predicted.is_matrix:
        raise ValueError(
            f"y_true has shape {true.shape} but y_pred has shape {predicted.shape}. Multilabel "
            "data needs two matrices; for one-hot rows, pass task='multiclass'."
        )
    if task == "ordinal" and (threshold is not None or tnorm is not None):
        raise ValueError("task='ordinal' takes grades, not scores. Leave out threshold and tnorm.")
    if threshold is not None and tnorm is not None:
        raise ValueError("threshold cuts the scores and tnorm keeps them. Pass only one of them.")
    has_entries = task == "multilabel" or (
        tnorm is not None and true.is_matrix and predicted.is_matrix
    )
    if entries is not None and not has_entries:
        raise ValueError(
            f"mask has shape {entries.shape}, but the data has one class a row. "
            "Pass one true or false for each row."
        )


def _unknown_keyword_error(word: str) -> TypeError:
    hint = f" Use {_SKLEARN_WORDS[word]}= instead." if word in _SKLEARN_WORDS else ""
    return TypeError(
        f"Unknown keyword {word!r}.{hint or did_you_mean(word, _KEYWORDS)} "
        f"The data's keywords are {', '.join(_KEYWORDS)}."
    )
