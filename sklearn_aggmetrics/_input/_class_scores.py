"""Scores of single-label data: one column for two classes, or a column for each class."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._typing import Labels, Task
from ..exceptions import listing
from ._codes import share_codes, sorted_classes
from ._columns import class_columns
from ._containers import Argument, as_numbers, dense
from ._data import SingleLabel
from ._frames import Coded
from ._labels import as_labels, concatenate, positions, split_classes
from ._samples import Samples
from ._schema import positive_class, thresholded_class
from ._score_data import ScoreData
from ._scores import apply_threshold, read_threshold, value_range


@dataclass(slots=True)
class ClassScores(ScoreData):
    """One true class for each sample, and the scores of the classes."""

    y: Coded
    scores: Any  # the positive class's column, or an array or CSR matrix with all columns
    classes: Labels  # of the columns; of two classes, the negative and then the positive one
    labels: Labels | None
    pos_label: Any
    task: Task | None

    @classmethod
    def of(
        cls,
        y: Coded,
        predicted: Argument,
        samples: Samples,
        task: Task | None,
        labels: Labels | None,
        pos_label: Any,
    ) -> Self:
        """Name the columns of the scores, and check them."""
        if predicted.is_matrix:
            classes = class_columns(predicted, sorted_classes(y), labels)
        else:
            classes, task = negative_and_positive(sorted_classes(y), labels, pos_label), "binary"
        scores = as_numbers(predicted)
        value_range(scores.data if sparse.issparse(scores) else scores, predicted.name)
        if scores.shape[1:] == (2,):
            scores = dense(scores)
            if classes.tolist().index(thresholded_class(classes, pos_label)) == 0:
                classes, scores = classes[::-1], scores[:, ::-1]
        return cls(samples, predicted.name, y, scores, classes, labels, pos_label, task)

    @property
    def thresholded_classes(self) -> list[Any] | None:
        return self.classes.tolist() if len(self.classes) == 2 else None

    def decide(self, threshold: Any = None) -> SingleLabel:
        if len(self.classes) > 2:
            if threshold is not None:
                raise ValueError(
                    f"threshold does not apply to the scores of {len(self.classes)} classes, "
                    "where the highest score wins. Leave it out, or pass y_true as a 0/1 matrix "
                    "to give each class a one-vs-rest threshold."
                )
            return self.predicting(np.asarray(self.scores.argmax(axis=1)).ravel())
        if threshold is None and self.scores.ndim == 2:
            # A tie goes to the positive class, as it does at a threshold of 0.5 on its column.
            return self.predicting((self.scores[:, 1] >= self.scores[:, 0]).view(np.int8))
        is_positive = apply_threshold(self._positive_scores, read_threshold(threshold))
        return self.predicting(is_positive.view(np.int8))

    def predicting(self, columns: Any) -> SingleLabel:
        """Return the data in which each sample is predicted the class of one of the columns."""
        y, p, names = share_codes(self.y, Coded(columns, self.classes))
        return SingleLabel(self.samples, y, p, names, self.labels, self.pos_label, self.task)

    def indicators(self) -> tuple[Any, Any, Any]:
        y = self.y.codes == positions(self.y.names, self.classes[1:])[0]
        return y[:, None], self._positive_scores[:, None], None

    def check_thresholds_apply(self) -> None:
        seen = sorted_classes(self.y)
        if len(self.classes) > 2:
            raise ValueError(
                f"{self.name} has {len(self.classes)} columns for single-label data, but a "
                "threshold decides between two classes. For one-vs-rest thresholds, pass y_true "
                "as a 0/1 matrix (sklearn.preprocessing.label_binarize)."
            )
        if len(unscored := seen[positions(self.classes, seen) < 0]):
            raise ValueError(
                f"y_true has the class {listing(unscored)}, but the columns of {self.name} are "
                f"{listing(self.classes)}. Pass labels= with the class of each column."
            )

    @property
    def _positive_scores(self) -> Any:
        return self.scores if self.scores.ndim == 1 else self.scores[:, 1]


def negative_and_positive(seen: Labels, labels: Labels | None, pos_label: Any) -> Labels:
    """Return the two classes that one column of scores decides between."""
    classes = concatenate(*split_classes(seen, labels))
    if len(classes) > 2:
        raise ValueError(
            f"The predictions are one column of continuous scores, but there are {len(classes)} "
            f"classes ({listing(classes)}). Pass predicted labels, or a column of scores for "
            "each class."
        )
    positive = positive_class(classes, pos_label)
    negatives = [label for label in classes.tolist() if label != positive]
    if not negatives and positive not in (0, 1):
        raise ValueError(
            f"y_pred holds scores and y_true only the class {positive!r}, so the negative "
            "class has no name. Pass both classes as labels=."
        )
    if pos_label is None and negatives and negatives[0] > 1:
        # Taking either would silently invert the other's scores.
        raise ValueError(
            "One column of scores could be that of class 1, which is positive by default, or "
            f"of class {negatives[0]}, as scikit-learn gives it. Say which with pos_label=."
        )
    pair = [negatives[0] if negatives else 1 - positive, positive]
    names = as_labels(np.array(pair, dtype=object), "y_true")
    return names.astype(bool) if classes.dtype == bool and set(pair) == {0, 1} else names
