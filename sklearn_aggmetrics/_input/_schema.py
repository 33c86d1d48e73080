"""The task, the classes and the positive class: decided here, for arrays, batches and Dask alike.

Two rules name a positive class. ``positive_class`` is the one that "binary" scores: class 1,
unless ``pos_label`` names another. ``thresholded_class`` is the one whose score a threshold
applies to where an average treats both classes alike.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from .._typing import Label, Labels, Task
from ..exceptions import brief, did_you_mean, listing
from ._labels import (
    NO_LABELS,
    are_same,
    concatenate,
    has_no_answer,
    kind_of_label,
    positions,
    real_classes,
    split_classes,
    union,
)

_TASKS = get_args(Task)

# What the values of the input were taken for, where another batch may be taken otherwise. "sets"
# have the labels that occur in them. The others say what a threshold on two columns applied to.
Reading: TypeAlias = Literal["sets", "positive column", "one of two probabilities", "difference"]


def check_task_name(task: object) -> None:
    if task is not None and task not in _TASKS:
        raise ValueError(
            f"Unknown task {brief(task)}.{did_you_mean(task, _TASKS)} Choose 'binary', "
            "'multiclass', 'multilabel' or 'ordinal', or None to infer it from the data."
        )


@dataclass(slots=True)
class Schema:
    """What the columns of a count table stand for, and how the input was read."""

    task: Task
    labels: Labels  # those that are scored
    # The classes with no column: those that ``labels=`` leaves out, the top ordinal class, or
    # None for missing predictions.
    others: Labels
    pos_label: Label = None  # None unless the user named it
    # The order that ``labels=`` or an ordered categorical gave the classes; None if neither did.
    # It is empty where two orders disagree.
    order: Labels | None = None
    are_labels_given: bool = False
    # The threshold that turned scores into predictions: None for the default, and NaN if there
    # were several or it is unknown.
    threshold: float | None = None
    reading: Reading | None = None

    @classmethod
    def of_classes(
        cls, seen: Labels, labels: Labels | None, pos_label: Label, task: Task | None
    ) -> "Schema":
        """Describe single-label data, given the sorted classes that occur in it."""
        labels, others = split_classes(seen, labels)
        n_classes = len(labels) + len(others) - has_no_answer(others)
        if task == "binary" and n_classes > 2:
            raise ValueError(
                f"task='binary', but the data has {n_classes} classes "
                f"({listing(concatenate(labels, others))}). Pass task='multiclass', or leave "
                "it out."
            )
        inferred: Task = "binary" if n_classes <= 2 else "multiclass"
        return cls(task or inferred, labels, others, pos_label)

    @classmethod
    def of_labels(cls, labels: Labels) -> "Schema":
        """Describe multilabel data."""
        return cls("multilabel", labels, NO_LABELS)

    @classmethod
    def of_order(cls, classes: Labels, pos_label: Label = None) -> "Schema":
        """Describe ordinal data. Label j says "above class j", so the top class has none."""
        return cls("ordinal", classes[:-1], classes[-1:], pos_label)

    @property
    def classes(self) -> Labels:
        return concatenate(self.labels, self.others)

    @property
    def has_missing_answers(self) -> bool:
        return has_no_answer(self.others)

    @property
    def real_classes(self) -> Labels:
        """The classes, without the one that stands for missing predictions."""
        return concatenate(self.labels, real_classes(self.others))

    @property
    def is_one_vs_rest(self) -> bool:
        """Whether each label is one class, one-vs-rest."""
        return self.task in ("binary", "multiclass")

    @property
    def index(self) -> "pd.Index[Any]":
        """The labels, to index a table by."""
        return pd.Index(self.labels.tolist(), name="above" if self.task == "ordinal" else "label")

    @property
    def positive(self) -> Label:
        """The class that "binary" scores. It may be absent from data with one class."""
        classes = self.real_classes
        if not self.is_one_vs_rest or len(classes) > 2:
            found = f"is {self.task}"
            if self.is_one_vs_rest:
                found = f"has {len(classes)} classes ({listing(classes)})"
            raise ValueError(
                f"The data {found}, so operator='binary' does not apply. Choose 'micro', "
                "'macro', 'weighted' or 'samples', or None for a value per label."
            )
        positive = positive_class(classes, self.pos_label)
        if positive in self.others.tolist():
            raise ValueError(
                f"The positive class {brief(positive)} is not among labels "
                f"({listing(self.labels)}). Add it, or name another with pos_label=."
            )
        return positive

    @property
    def has_positive_class(self) -> bool:
        """Whether "binary" applies."""
        try:
            return self.positive is not None
        except ValueError:
            return False


def shared_order(first: Labels | None, second: Labels | None) -> Labels | None:
    """Return the one order that two declared orders agree on."""
    if first is None or second is None or are_same(first, second):
        return second if first is None else first
    shorter, longer = sorted((first, second), key=len)
    ranks = positions(longer, shorter)
    return longer if len(ranks) and ranks[0] >= 0 and (np.diff(ranks) > 0).all() else NO_LABELS


def intended_positive(pos_label: Label) -> Label:
    """Return the class that the user means to be positive, whether or not it occurs."""
    return 1 if pos_label is None else pos_label


def positive_class(classes: Labels, pos_label: Label) -> Label:
    """Return the positive one of at most two classes. With fewer it may be absent."""
    if pos_label is None and len(classes) and kind_of_label(classes[0]) != "numbers":
        raise ValueError(
            f"The classes are {listing(classes)}, and none is positive by default. Name one "
            "with pos_label= where you pass y_true, as to score, IndicatorMatrix, Counts or a "
            "tuning estimator. In GridSearchCV, use make_scorer(measure, pos_label=...)."
        )
    positive = intended_positive(pos_label)
    kind = kind_of_label(positive)
    can_be_absent = len(classes) < 2 and all(kind_of_label(c) == kind for c in classes)
    if not can_be_absent and positive not in classes.tolist():
        raise ValueError(
            f"pos_label={brief(positive)} is not one of the classes ({listing(classes)}). "
            "Name the positive class with pos_label=."
        )
    return positive


def thresholded_class(classes: Labels, pos_label: Label, *, prefer_one: bool = True) -> Label:
    """Return the one of two classes whose score is compared with a threshold.

    Unless it is named, it is the greater class, as in scikit-learn's classifiers. Scores that
    any operator may be applied to later must ``prefer_one``, since "binary" scores class 1.
    """
    if pos_label is None and not (prefer_one and 1 in classes.tolist()):
        return union(classes, NO_LABELS).tolist()[-1]
    return positive_class(classes, pos_label)


def unrecorded_order(classes: Labels) -> Labels | None:
    """Return the order of classes that were stored with no record of ``labels=``.

    Listed classes are one step apart, and others are as far apart as their numbers.
    """
    is_ambiguous = classes.dtype.kind == "i" and len(classes) > 2 and (np.diff(classes) != 1).any()
    return NO_LABELS if is_ambiguous else None
