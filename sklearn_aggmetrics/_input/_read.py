"""``read_data`` and ``read_scores``, through which all predictions are read."""

from typing import Any

from .._typing import Task
from ._class_scores import ClassScores
from ._containers import Argument
from ._data import Data, SingleLabel
from ._elementwise import number_classes
from ._label_scores import LabelScores
from ._observed import ELEMENTWISE_REMEDY, holds_classes, read_observed
from ._options import DEFAULT_OPTIONS, Options
from ._ordinal import encode_ordinal
from ._padding import number_beside_padding, read_ignore_index, real_labels
from ._prevalence import check_reweightable, with_prevalence
from ._score_data import ScoreData
from ._single_label import read_single_label, true_classes
from ._soft import encode_soft
from ._top_k import check_top_k, top_k_classes, top_k_labels


def read_data(y_true: Any, y_pred: Any, options: Options = DEFAULT_OPTIONS) -> Data:
    """Validate the truth and the predictions, and turn scores into predictions."""
    found = _read(y_true, y_pred, "y_pred", options.threshold is not None, options)
    if not isinstance(found, ScoreData):
        return found
    try:
        return found.decide(options.threshold)
    except ValueError as error:
        if isinstance(found, LabelScores) and holds_classes(found.y):
            raise ValueError(f"{error} {ELEMENTWISE_REMEDY}") from None
        raise


def read_scores(y_true: Any, y_score: Any, options: Options = DEFAULT_OPTIONS) -> ScoreData:
    """Validate the truth and scores on any scale."""
    found = _read(y_true, y_score, "y_score", True, options)
    assert isinstance(found, ScoreData)
    return found


def _read(
    y_true: Any, y_pred: Any, name: str, are_scores: bool, options: Options
) -> Data | ScoreData:
    true, predicted, samples, entries = read_observed(y_true, y_pred, name, options)
    task, labels, pos_label = options.task, options.labels, options.pos_label
    tnorm, top_k = options.tnorm, options.top_k
    if task is None and true.is_matrix and tnorm is None:
        task = "multilabel"
    _check_task(task, true, predicted, entries, are_scores, tnorm)
    if options.elementwise or top_k is not None:
        _check_combination(task, are_scores, tnorm, options.elementwise, top_k)
    if options.class_axis is not None:
        predicted = number_classes(true, predicted, labels)
    elif options.ignore_index is not None and labels is not None and not true.is_matrix:
        predicted = number_beside_padding(predicted, labels, options.ignore_index)
    if options.prevalence is not None:
        check_reweightable(true, task, tnorm)
        classes = true_classes(true, predicted, labels)
        samples = with_prevalence(samples, classes, options.prevalence, pos_label)

    if tnorm is not None:
        return encode_soft(true, predicted, entries, samples, task, labels, pos_label, tnorm)
    if task == "multilabel":
        if top_k is not None:
            return top_k_labels(true, predicted, entries, samples, labels, top_k, are_scores)
        return LabelScores.of(true, predicted, entries, samples, labels)
    padding = read_ignore_index(options.ignore_index)
    if task == "ordinal":
        return encode_ordinal(true, predicted, samples, labels, pos_label, padding)
    if top_k is not None:
        check_top_k(top_k, predicted)
        are_scores = True
    found = read_single_label(true, predicted, samples, task, labels, pos_label, are_scores)
    if padding:
        found = _never_scoring(found, padding)
    if top_k is None:
        return found
    assert isinstance(found, ClassScores)
    return top_k_classes(found, top_k)


def _never_scoring(
    found: SingleLabel | ClassScores, padding: list[Any]
) -> SingleLabel | ClassScores:
    """Keep the padding out of every average. To predict it is to give no answer."""
    if found.labels is not None:
        found.labels = real_labels(found.labels, padding)
    if isinstance(found, SingleLabel):
        return found.without_answers(padding)
    found.padding = padding
    return found


def _check_combination(
    task: Task | None, are_scores: bool, tnorm: Any, elementwise: bool, top_k: Any
) -> None:
    if elementwise and task == "multilabel":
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


def _check_task(
    task: Task | None,
    true: Argument,
    predicted: Argument,
    entries: Argument | None,
    are_scores: bool,
    tnorm: Any,
) -> None:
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
    has_entries = task == "multilabel" or (
        tnorm is not None and true.is_matrix and predicted.is_matrix
    )
    if entries is not None and not has_entries:
        raise ValueError(
            f"mask has shape {entries.shape}, but each sample has one class. Pass one true or "
            "false for each sample. With one-hot truth, use such a mask in place of ignore_index."
        )
