"""The truth, weights and groups of the test sets, laid end to end before anything is fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._counting import CountTable
from .._decisions._classifier_scores import positive_position
from .._decisions._meta_classifier import Split
from .._decisions._target import read_target, read_truth
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Samples
from .._input._containers import dense, read
from .._input._frames import category_order
from .._input._samples import read_samples
from .._typing import Array, Bools
from .._uncertainty._resample import read_groups
from ._predictions import Predictions, quiet_matrix


def read_y(y: Any, pos_label: Any) -> tuple[Any, IndicatorMatrix]:
    """Return ``y`` as the estimator gets it, and perfect predictions of it."""
    checked = read_target(y)
    if len(checked.shape) == 2:
        read_truth(checked, None, "macro")  # refuses a matrix that is not 0 or 1
    elif len(getattr(y, "shape", ())) == 1:
        checked = y  # a Series keeps its index and its categories
    ordered = checked if category_order(y) is None else y
    perfect = quiet_matrix(ordered, ordered, pos_label=pos_label)
    if pos_label is not None and perfect.task == "binary":
        perfect._table().positive_cells()  # refuses a pos_label that is not a class
    return checked, perfect


def lay_out(
    y: Any,
    outline: CountTable,
    splits: Sequence[Split],
    weights: Any,
    groups: Any,
    pos_label: Any,
    operator: str,
    wants_scores: bool,
) -> Predictions:
    """Return all that a search stores, with no candidate yet."""
    n_samples, positive, columns = y.shape[0], None, None
    truth: Array
    if outline.task == "multilabel":
        truth, classes, _ = read_truth(y, None, operator)
        columns = read(y, "y").columns
    else:
        classes, truth = np.unique(dense(read_target(y)), return_inverse=True)
        truth = truth.astype(np.min_scalar_type(len(classes) - 1))
        if wants_scores and len(classes) <= 2:
            positive = positive_position(classes, pos_label, operator)
    held_out = np.concatenate([test for _, test in splits])
    weights = read_samples(n_samples, weights, None)[0].weights
    counts = np.ones(n_samples, dtype=bool) if weights is None else weights > 0
    if not counts[held_out].any():
        raise ValueError(
            "There is nothing to score: the test sets are empty, or every sample_weight in them "
            "is zero. Give some of their samples a positive weight."
        )
    group_of = np.arange(n_samples)
    if groups is not None:
        group_of = read_groups(groups, Samples(n_samples, None, None))
    numbers, seen = pd.factorize(group_of[held_out[counts[held_out]]])
    entry_groups = np.full(len(held_out), len(seen))
    entry_groups[counts[held_out]] = numbers

    tuned = None
    if wants_scores and truth.ndim == 2:
        parts = [train for train, _ in splits] + [held_out[counts[held_out]]]
        tuned = np.logical_and.reduce([_has_both_classes(truth[part]) for part in parts])
    elif wants_scores:
        tuned = np.ones(len(classes) if positive is None else 1, dtype=bool)
    return Predictions(
        classes=classes,
        columns=columns,
        order=outline.schema.order,
        pos_label=pos_label,
        positive=positive,
        truth=truth[held_out],
        weights=None if weights is None else weights[held_out],
        fold_sizes=np.array([len(test) for _, test in splits]),
        n_tested=len(np.unique(held_out)),
        groups=entry_groups,
        n_groups=len(seen),
        outputs=[],
        tuned=tuned,
        default_thresholds=[] if wants_scores else None,
    )


def _has_both_classes(truth: Array) -> Bools:
    return np.asarray(truth.any(axis=0) & ~truth.all(axis=0))
