"""Whatever the user holds, as validated ``Data`` or ``ScoreData``."""

from typing import Any, get_args

from .._typing import Task
from ..exceptions import did_you_mean
from ._containers import Argument, read
from ._data import (
    Block,
    Data,
    DenseMultilabel,
    Indicators,
    Ordinal,
    SingleLabel,
    Soft,
    SparseMultilabel,
)
from ._label_scores import LabelScores
from ._labels import read_labels, read_pos_label
from ._ordinal import encode_ordinal
from ._samples import UNIT_WEIGHTS, Samples, SampleWeights, check_length, read_samples
from ._schema import Schema
from ._score_data import ScoreData
from ._scores import read_predictions
from ._single_label import read_single_label
from ._soft import encode_soft

__all__ = [
    "UNIT_WEIGHTS",
    "Block",
    "Data",
    "DenseMultilabel",
    "Indicators",
    "Ordinal",
    "SampleWeights",
    "Samples",
    "Schema",
    "ScoreData",
    "SingleLabel",
    "Soft",
    "SparseMultilabel",
    "read_data",
    "read_scores",
]

_TASKS = get_args(Task)
_KEYWORDS = ("task", "labels", "pos_label", "sample_weight", "mask", "threshold", "tnorm")
_SKLEARN_WORDS = {"average": "operator", "zero_division": "undefined"}


def read_data(y_true: Any, y_pred: Any, *, threshold: Any = None, **keywords: Any) -> Data:
    """Validate the arguments of ``IndicatorMatrix``, and turn scores into predictions."""
    found = _read(y_true, y_pred, "y_pred", threshold is not None, **keywords)
    return found.decide(threshold) if isinstance(found, ScoreData) else found


def read_scores(y_true: Any, y_score: Any, **keywords: Any) -> ScoreData:
    """Validate the truth and scores on any scale, with the same keywords."""
    found = _read(y_true, y_score, "y_score", True, **keywords)
    assert isinstance(found, ScoreData)
    return found


def _read(
    y_true: Any,
    y_pred: Any,
    name: str,
    are_scores: bool,
    /,
    *,
    task: Task | None = None,
    labels: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    mask: Any = None,
    tnorm: Any = None,
    **unknown: Any,
) -> Data | ScoreData:
    if unknown:
        raise _unknown_keyword_error(next(iter(unknown)))
    true, predicted = read(y_true, "y_true"), read_predictions(y_pred, name)
    check_length(predicted, true.shape[0])
    if 0 in true.shape or 0 in predicted.shape:
        raise ValueError("The input is empty. Pass at least one sample, and one label.")
    if task is None and true.is_matrix and tnorm is None:
        task = "multilabel"
    samples, entries = read_samples(true.shape[0], sample_weight, mask)
    _check_task(task, true, predicted, entries, are_scores, tnorm)
    true, predicted = true.take_samples(samples.kept), predicted.take_samples(samples.kept)
    labels = None if labels is None else read_labels(labels)
    pos_label = read_pos_label(pos_label)
    if tnorm is not None:
        return encode_soft(true, predicted, entries, samples, task, labels, pos_label, tnorm)
    if task == "multilabel":
        return LabelScores.of(true, predicted, entries, samples, labels)
    if task == "ordinal":
        return encode_ordinal(true, predicted, samples, labels)
    return read_single_label(true, predicted, samples, task, labels, pos_label, are_scores)


def _check_task(
    task: Task | None,
    true: Argument,
    predicted: Argument,
    entries: Argument | None,
    are_scores: bool,
    tnorm: Any,
) -> None:
    if task is not None and task not in _TASKS:
        raise ValueError(
            f"Unknown task {task!r}.{did_you_mean(task, _TASKS)} Choose 'binary', "
            "'multiclass', 'multilabel' or 'ordinal', or None to go by the data."
        )
    if task == "multilabel" and true.is_matrix != predicted.is_matrix:
        raise ValueError(
            f"y_true has shape {true.shape} but {predicted.name} has shape {predicted.shape}. "
            "Multilabel data needs two matrices; for one-hot rows, pass task='multiclass'."
        )
    if task == "ordinal" and (are_scores or tnorm is not None):
        raise ValueError("task='ordinal' takes grades, not scores. Leave out threshold and tnorm.")
    if are_scores and tnorm is not None:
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
