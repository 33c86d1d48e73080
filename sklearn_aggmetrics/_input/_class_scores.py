"""Scores of single-label data: one column for two classes, or a column for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Bools, Codes, Floats, Label, Labels, Task
from ..exceptions import brief, listing
from ._codes import share_codes, sorted_classes
from ._columns import class_columns
from ._containers import Argument, as_numbers, dense, stored_values
from ._data import SingleLabel, sample_slices
from ._frames import Coded
from ._labels import as_labels, concatenate, positions, split_classes, union
from ._padding import real_labels
from ._samples import Samples
from ._schema import Reading, Schema, positive_class, thresholded_class
from ._scores import (
    ClassProbabilities,
    ScoreData,
    add_up_to_one,
    apply_threshold,
    is_rounded,
    read_threshold,
    spread_rows,
    value_range,
    within_unit_interval,
)
from ._tensor_scores import Highest, highest_columns

_PERCENT = 100
_ROUNDING = 1e-6


def reading_of(scores: Array, threshold: Any) -> Reading:
    """Say what a threshold applies to, given the negative and the positive class's column.

    ``threshold`` is None where it is yet to be found. The reading depends on it only at 0, and
    only where no search can return 0.
    """
    rows = spread_rows(scores).astype(np.float64)
    is_zero = bool(np.ndim(threshold) < 2 and np.all(np.asarray(threshold) == 0))
    with np.errstate(all="ignore"):
        if add_up_to_one(rows):
            return "positive column"
        if np.allclose(rows[:, 0], -rows[:, 1], rtol=_ROUNDING, atol=0):
            # At 0 both readings decide alike, so a batch that is opposite by chance does no harm.
            return "difference" if is_zero else "positive column"
        if rows.max() <= 0 and add_up_to_one(np.exp(rows), is_coarse=is_rounded(rows)):
            return "difference" if is_zero else "positive column"  # log-probabilities
        if rows.min() < 0 or (is_zero and scores[:, 1].all()):
            return "difference"
        if _have_one_total(rows):
            return "positive column"
    return "one of two probabilities" if rows.max() <= 1 else "difference"


def difference(scores: Array) -> Array:
    """Return the positive class's score minus the other's: the log-odds, if they are logits."""
    dtype = np.result_type(scores.dtype, np.float32)
    negative, positive = scores.astype(dtype, copy=False).T
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(positive == negative, 0, positive - negative)  # infinities may tie


def _have_one_total(rows: Floats) -> bool:
    """Recognise percentages, and the votes of an ensemble."""
    totals = rows.sum(axis=1)
    if rows.max() > 1 and add_up_to_one(rows / _PERCENT, is_coarse=is_rounded(rows)):
        return True
    return bool((rows != rows[0]).any() and np.allclose(totals, totals[0], rtol=_ROUNDING, atol=0))


@dataclass(slots=True)
class ClassScores(ScoreData):
    """One true class for each sample, and the scores of the classes."""

    y: Coded
    scores: Any  # the positive class's column, or an array or CSR matrix with all columns
    classes: Labels  # of the columns; of two classes, the negative and then the positive one
    labels: Labels | None
    pos_label: Label
    task: Task | None
    padding: Sequence[Label] = ()  # labels that may have a column, but are no answer
    reading: Reading | None = None

    @classmethod
    def of(
        cls,
        y: Coded,
        predicted: Argument,
        samples: Samples,
        task: Task | None,
        labels: Labels | None,
        pos_label: Label,
    ) -> Self:
        """Name the columns of the scores, and check them."""
        if predicted.is_matrix:
            classes = class_columns(predicted, sorted_classes(y), labels)
        else:
            classes, task = negative_and_positive(sorted_classes(y), labels, pos_label), "binary"
        if task is None and samples.is_elementwise and len(classes) > 2:
            task = "multiclass"  # even if this batch of images has only two of the classes
        scores = as_numbers(predicted)
        if not isinstance(scores, Highest):
            value_range(stored_values(scores), predicted.name)
        if scores.shape[1:] == (2,):
            scores = dense(scores)
            if classes.tolist().index(thresholded_class(classes, pos_label)) == 0:
                classes, scores = classes[::-1], scores[:, ::-1]
        return cls(samples, predicted.name, y, scores, classes, labels, pos_label, task)

    def read_as(self, reading: Reading | None) -> Self:
        """Say what a threshold applies to, if there are two columns."""
        if self.scores.shape[1:] != (2,):
            return self
        scores = difference(self.scores) if reading == "difference" else self.scores
        return replace(self, scores=scores, reading=reading)

    @property
    def thresholded_classes(self) -> list[Label] | None:
        return self.classes.tolist() if len(self.classes) == 2 else None

    def choose(self, threshold: Any = None) -> Codes:
        if len(self.classes) > 2:
            if threshold is None:
                return _first_highest(self.scores)
            return highest_ratio(self.scores, self._read_class_thresholds(threshold))
        if threshold is None and self.scores.ndim == 2:
            # A tie goes to the positive class, as it does at a threshold of 0.5 on its column.
            return np.asarray(self.scores[:, 1] >= self.scores[:, 0]).view(np.int8)
        return apply_threshold(self.positive_scores, read_threshold(threshold)).view(np.int8)

    def decide(self, threshold: Any = None) -> SingleLabel:
        return self.predicting(self.choose(threshold))

    def predicting(self, chosen: Codes) -> SingleLabel:
        """Return the data in which each sample is predicted the class of one of the columns."""
        y, p, names = share_codes(self.y, Coded(chosen, self.classes))
        data = SingleLabel(
            self.samples, y, p, names, self.labels, self.pos_label, self.task, self.reading
        )
        return data.without_answers(self.padding) if self.padding else data

    def indicators(self) -> tuple[Bools, Array, None]:
        y = self.y.codes == positions(self.y.names, self.classes[1:])[0]
        return y[:, None], self.positive_scores[:, None], None

    def check_thresholds_apply(self) -> None:
        if len(self.classes) > 2:
            return self._check_probabilities()
        seen = sorted_classes(self.y)
        if len(unscored := seen[positions(self.classes, seen) < 0]):
            raise ValueError(
                f"y_true has the class {listing(unscored)}, but the columns of {self.name} are "
                f"{listing(self.classes)}. Pass labels= with the class of each column."
            )

    def class_probabilities(self) -> ClassProbabilities | None:
        if len(self.classes) <= 2:
            return None
        seen = sorted_classes(self.y)
        names = union(seen, self.classes)
        labels = real_labels(names, self.padding) if self.labels is None else self.labels
        schema = Schema.of_classes(names, labels, self.pos_label, self.task)
        true = positions(schema.classes, self.y.names)[self.y.codes]
        columns = positions(schema.classes, self.classes)
        order = positions(self.classes, self._order_of_thresholds)
        return ClassProbabilities(schema, true, self.scores, columns, order)

    @property
    def _order_of_thresholds(self) -> Labels:
        """An array of thresholds follows ``labels`` if that lists every column."""
        if self.labels is not None and len(self.labels) == len(self.classes):
            return self.labels
        return self.classes

    def _read_class_thresholds(self, given: Any) -> Floats:
        """Return a threshold for each column."""
        n_classes = len(self.classes)
        if not isinstance(given, Mapping) and np.ndim(given) == 0:
            raise ValueError(
                f"One threshold does not apply to the scores of {n_classes} classes, where the "
                "highest score wins. Leave it out, or pass one threshold for each class to "
                "predict the class with the largest probability / threshold."
            )
        if isinstance(given, Mapping):  # evenly spaced keys must not become a default RangeIndex
            given = pd.Series(list(given.values()), pd.Index(list(given), dtype=object))
        order = self._order_of_thresholds
        thresholds = read_threshold(given, order)
        assert thresholds is not None
        if thresholds.min() <= 0 or np.isinf(thresholds).all():
            raise ValueError(
                f"threshold holds {thresholds.min():g}, but each class's probability is divided "
                "by its threshold. Pass numbers above 0; a lower one favours its class."
            )
        self._check_probabilities()
        return thresholds[positions(order, self.classes)]

    def _check_probabilities(self) -> None:
        stored = stored_values(self.scores)
        low, high = value_range(stored, self.name)
        if not within_unit_interval(low, high, stored.dtype):
            raise ValueError(
                f"Thresholds for {len(self.classes)} classes need probabilities, but {self.name} "
                f"holds {low if low < 0 else high:g}. Pass the output of predict_proba, or convert "
                "logits with scipy.special.softmax(scores, axis=1)."
            )

    @property
    def positive_scores(self) -> Any:
        return self.scores if self.scores.ndim == 1 else self.scores[:, 1]


def _first_highest(scores: Any) -> Codes:
    """Return the first column with the highest score, for each sample."""
    if isinstance(scores, Highest):
        return scores.columns
    if sparse.issparse(scores):
        return np.asarray(scores.argmax(axis=1)).ravel()
    columns = highest_columns(scores, 1)
    assert columns is not None  # NaN has been refused
    return columns


def highest_ratio(probabilities: Any, thresholds: Floats) -> Codes:
    """Return the first column with the largest probability / threshold, for each sample."""
    columns = np.zeros(probabilities.shape[0], dtype=np.intp)
    if not sparse.issparse(probabilities):
        for at in sample_slices(*probabilities.shape):
            (probabilities[at] / thresholds).argmax(axis=1, out=columns[at])
        return columns
    lengths = np.diff(probabilities.indptr)
    starts = probabilities.indptr[:-1]
    ratios = probabilities.data / thresholds[probabilities.indices]
    if (stored := lengths > 0).any():
        highest = np.maximum.reduceat(ratios, starts[stored])
        is_highest = ratios == highest.repeat(lengths[stored])
        candidates = np.where(is_highest, probabilities.indices, len(thresholds))
        columns[stored] = np.minimum.reduceat(candidates, starts[stored]) * (highest > 0)
    return columns


def negative_and_positive(seen: Labels, labels: Labels | None, pos_label: Label) -> Labels:
    """Return the two classes that one column of scores decides between."""
    classes = concatenate(*split_classes(seen, labels))
    if len(classes) > 2:
        raise ValueError(
            f"The predictions are one column of continuous scores, but there are {len(classes)} "
            f"classes ({listing(classes)}). Pass predicted labels, or a column of scores for "
            "each class. For one class against the rest, pass y_true == label."
        )
    positive = positive_class(classes, pos_label)
    negatives = [label for label in classes.tolist() if label != positive]
    if not negatives and positive not in (0, 1):
        raise ValueError(
            f"y_pred holds scores and y_true only the class {brief(positive)}, so the negative "
            "class has no name. Pass both classes as labels=."
        )
    if pos_label is None and negatives and negatives[0] > 1:
        # Taking either would silently invert the other's scores.
        raise ValueError(
            "One column of scores could be that of class 1, which is positive by default, or "
            f"of class {negatives[0]}, as scikit-learn gives it. Say which with pos_label=."
        )
    pair = [negatives[0] if negatives else int(positive == 0), positive]
    names = as_labels(np.array(pair, dtype=object), "y_true")
    return names.astype(bool) if classes.dtype == bool and set(pair) == {0, 1} else names
