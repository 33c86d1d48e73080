"""Soft input: both sides as soft labels, for a t-norm."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Label, Labels, Matrix, Sparse
from ..exceptions import brief, listing
from ._class_scores import negative_and_positive
from ._codes import recode, sorted_classes, to_codes
from ._columns import align_columns, class_columns
from ._containers import Argument, as_numbers, dense, one_hot
from ._data import Soft
from ._frames import Coded
from ._label_scores import keep_observed
from ._labels import NO_LABELS, check_comparable, concatenate, positions, split_classes, union
from ._options import Options
from ._samples import Observed
from ._schema import Schema, intended_positive
from ._scores import has_fractions, value_range, within_unit_interval
from ._tnorms import read_tnorm


def encode_soft(given: Observed, options: Options) -> Soft:
    """Give both sides a column of soft labels for each label."""
    true, predicted, samples, _ = given
    task, labels, pos_label = options.task, options.labels, options.pos_label
    conjunction = read_tnorm(options.tnorm)
    if task == "multilabel" or (true.is_matrix and predicted.is_matrix):
        matrices = given.matrices
        names_all = labels is not None and labels.shape == true.shape[1:]
        are_unnamed = all(matrix.columns is None for matrix in matrices)
        if task not in (None, "multilabel") and names_all and are_unnamed:
            # As for any class scores, labels names the columns; it does not reorder them.
            matrices[0] = replace(matrices[0], columns=labels)
        (true, predicted, *masks), labels, others = align_columns(matrices, labels)
        observed = masks[0].values if masks else None
        y, p = _soft_labels(true, observed), _soft_labels(predicted, observed)
        schema = Schema.of_labels(labels)
        if task not in (None, "multilabel"):
            schema = Schema.of_classes(concatenate(labels, others), labels, pos_label, task)
        return Soft(samples, y, p, observed, schema, conjunction)
    if true.is_matrix:
        p, y, classes = _against_labels(predicted, true, labels)
    elif predicted.is_matrix:
        y, p, classes = _against_labels(true, predicted, labels)
    else:
        y, p, classes = _from_columns(true, predicted, labels, pos_label)
    schema = Schema.of_classes(union(classes, NO_LABELS), labels, pos_label, task)
    at = positions(classes, schema.labels)
    return Soft(samples, y[:, at], p[:, at], None, schema, conjunction)


def _soft_labels(side: Argument, observed: Matrix | None = None) -> Any:
    values = as_numbers(side, observed)
    if sparse.issparse(values):
        values = values if observed is None else keep_observed(values, observed)
        seen = values.data
    else:
        seen = values if observed is None else values[dense(observed)]
    low, high = value_range(seen, side.name)
    if not within_unit_interval(low, high, seen.dtype):
        raise ValueError(
            f"With tnorm, {side.name} must hold soft labels in [0, 1], but it holds "
            f"{low if low < 0 else high:g}. Divide votes by their total, and turn logits "
            "into probabilities."
        )
    return values


def _against_labels(
    hard: Argument, soft: Argument, labels: Labels | None
) -> tuple[Matrix, Matrix, Labels]:
    """Pair a column of classes with a matrix of soft labels."""
    if has_fractions(hard):
        raise ValueError(
            f"{hard.name} is one column of soft labels but {soft.name} has {soft.shape[1]}. "
            "Give both a column for each class, or both the positive class's column alone."
        )
    coded = to_codes(hard)
    seen = sorted_classes(coded)
    classes = concatenate(*split_classes(seen, class_columns(soft, seen, labels)))
    soft_labels = _soft_labels(soft)
    if len(classes) > soft.shape[1]:  # a class with no column has probability 0
        soft_labels = sparse.csr_array(soft_labels.astype(np.float64))
        soft_labels.resize((soft.shape[0], len(classes)))
    return _one_hot(coded, classes), soft_labels, classes


def _from_columns(
    true: Argument, predicted: Argument, labels: Labels | None, pos_label: Label
) -> tuple[Matrix, Matrix, Labels]:
    """Make matrices of two columns, each of classes or of the positive class's probabilities."""
    y = None if has_fractions(true) else to_codes(true)
    p = None if has_fractions(predicted) else to_codes(predicted)
    if y is None and pos_label == 0:
        raise ValueError(
            "y_true holds probabilities of class 1, so pos_label=0 is ambiguous. Pass 1 - y_true "
            "and 1 - y_pred to score the other class."
        )
    seen = NO_LABELS if y is None else sorted_classes(y)
    known = concatenate(*split_classes(seen, labels))
    if p is not None:
        guessed = sorted_classes(p)
        if are_classes(guessed, known, pos_label):
            check_comparable(known, "y_true", guessed, "y_pred")
            seen, known = union(seen, guessed), union(known, guessed)
        else:
            p = None
    if y is not None and p is not None:
        _check_unambiguous(predicted, sorted_classes(p), known, pos_label)
        # A lone class gets its complement, as it would beside probabilities that are not whole.
        if len(known) > 1 or labels is not None:
            return _one_hot(y, known), _one_hot(p, known), known
    classes = negative_and_positive(seen, labels, pos_label)
    columns = []
    for side, coded in ((true, y), (predicted, p)):
        positive = _soft_labels(side) if coded is None else recode(coded, classes)
        positive = positive.astype(np.float64)
        columns.append(np.column_stack([1 - positive, positive]))
    return columns[0], columns[1], classes


def are_classes(guessed: Labels, known: Labels, pos_label: Label) -> bool:
    """Tell predicted classes from probabilities that happen to be whole, as a tree's may be."""
    if guessed.dtype == object or len(known) > 2 or (positions(known, guessed) >= 0).all():
        return True
    # Where the truth shows one class only, the predictions may name the other.
    named = {*known.tolist(), *guessed.tolist(), intended_positive(pos_label)}
    return len(known) == 1 and known.dtype != object and len(named) == 2


def _check_unambiguous(
    predicted: Argument, guessed: Labels, known: Labels, pos_label: Label
) -> None:
    """Refuse floats that mean one thing as classes and the opposite as probabilities."""
    values = set(guessed.tolist())
    if len(known) > 2 or pos_label is None or not values <= {0, 1}:
        return
    disagree = any((value == 1) != (value == pos_label) for value in values)
    if disagree and pd.api.types.infer_dtype(predicted.as_matrix().values[:, 0]) == "floating":
        raise ValueError(
            f"y_pred holds only the floats {listing(sorted(map(float, values)))}, which could be "
            f"classes or probabilities of pos_label={brief(pos_label)}. Pass integers for "
            "classes, or a column of probabilities for each class."
        )


def _one_hot(column: Coded, classes: Labels) -> Sparse:
    return one_hot(recode(column, classes), len(classes))
