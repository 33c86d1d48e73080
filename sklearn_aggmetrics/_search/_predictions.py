"""The out-of-fold predictions of every candidate, from which all results are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._decisions._classifier_scores import positive_position
from .._decisions._threshold_input import ThresholdInput
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input._labels import as_labels
from .._typing import Array, Bools, Codes, Floats, Labels
from .._warning_filters import warnings_of_this_thread
from ._outputs import Target


@dataclass
class Predictions:
    """Plain arrays, so that a fitted search can keep ``vars()`` of this in its pickle.

    The test sets are laid end to end. A sample has an entry for each test set that it is in.
    """

    classes: Array  # or the numbers of the columns of multilabel data
    columns: Labels | None  # the names of the columns of multilabel data, if it has any
    order: Labels | None  # that of an ordered categorical y
    pos_label: Any  # as the user gave it
    positive: int | None  # the position of the one of two classes whose scores are kept
    truth: Array  # positions among the classes, or a boolean matrix
    weights: Floats | None
    fold_sizes: Codes
    n_tested: int  # the number of distinct samples in the test sets
    # Entries with the same number are resampled together. Those of weight 0 have the number
    # n_groups, and are never drawn.
    groups: Codes
    n_groups: int
    # For each candidate, what ``Target`` returns; None if it failed on some fold.
    outputs: list[Array | None]
    # The last two are None unless the outputs are scores.
    tuned: Bools | None  # whether each column has both classes to tune a threshold on
    default_thresholds: list[float] | None  # of each candidate, for the other columns
    # The positions of the classes that an average runs over, if some of them are never true.
    averaged: Codes | None = None
    actions: Sequence[Any] = ()  # the other columns of a cost matrix, such as "review"

    @property
    def target(self) -> Target:
        return Target(self.classes, self.truth.ndim == 2, self.positive, self.actions)

    @property
    def succeeded(self) -> list[int]:
        """The candidates that have predictions for every fold."""
        return [at for at, output in enumerate(self.outputs) if output is not None]

    @property
    def shared_groups(self) -> Codes | None:
        """``groups``, or None if every entry is resampled on its own."""
        is_alone = np.count_nonzero(self.groups < self.n_groups) == self.n_groups
        return None if is_alone else self.groups

    @property
    def members(self) -> Any:
        """A CSR matrix with the weight that each group gives to each entry."""
        n_entries = len(self.groups)
        weights = np.ones(n_entries) if self.weights is None else self.weights
        places = self.groups, np.arange(n_entries)
        return sparse.csr_array((weights, places), shape=(self.n_groups + 1, n_entries))

    def note_predicted_classes(self) -> None:
        """Have all candidates averaged over the same classes, whichever of them each predicts."""
        if self.target.is_multilabel:
            return
        true, n_classes = np.unique(self.truth), len(self.classes)
        if self.actions and all(self._output(at).max() < n_classes for at in self.succeeded):
            self.actions = ()
        if len(true) < n_classes or self.actions:
            seen: Codes = np.arange(n_classes)
            if self.tuned is None:
                seen = np.unique(np.concatenate([true, *map(self._output, self.succeeded)]))
            self.averaged = seen[seen < n_classes] if len(seen) > len(true) else None

    def perfect(self) -> IndicatorMatrix:
        """Return perfect predictions, which tell the task and all the classes of ``y``."""
        truth = self._labelled(self.truth if self.truth.ndim == 2 else np.arange(len(self.classes)))
        return quiet_matrix(truth, truth, pos_label=self._named_positive)

    def only(self, candidate: int) -> Self:
        """Return these predictions without the other candidates', to send to a worker."""
        outputs = [own if at == candidate else None for at, own in enumerate(self.outputs)]
        return replace(self, outputs=outputs)

    def for_operator(self, operator: str) -> Self:
        """Return the same predictions, with the scores of the class that an operator favours."""
        if self.positive is None or operator != "binary":
            return self
        positive = positive_position(self.classes, self.pos_label, operator)
        if positive == self.positive:
            return self
        outputs = [None if scores is None else -scores for scores in self.outputs]
        return replace(self, positive=positive, outputs=outputs)

    def scores(self, candidate: int) -> Floats:
        """Return a candidate's scores. No threshold moves those of a column that is not tuned."""
        assert self.tuned is not None
        assert self.default_thresholds is not None
        scores = self._output(candidate).astype(np.float64)
        if self.tuned.all():
            return scores
        is_positive = scores >= self.default_thresholds[candidate]
        return np.where(self.tuned, scores, np.where(is_positive, np.inf, -np.inf))

    def matrix(self, candidate: int, operator: str, thresholds: Floats | None) -> IndicatorMatrix:
        """Pair the truth with a candidate's predictions."""
        if thresholds is not None:
            predicted = self.target.decide(self.scores(candidate), thresholds)
        elif self.target.is_multilabel:
            predicted = np.unpackbits(self._output(candidate), axis=1, count=len(self.classes))
        else:
            predicted = self._output(candidate)
        labels = None
        if self.averaged is not None and (self.actions or operator not in ("binary", "overall")):
            labels = self._names[self.averaged]
        return quiet_matrix(
            self._labelled(self.truth),
            self._labelled(predicted),
            labels=labels,
            pos_label=self._named_positive,
            sample_weight=self.weights,
        )

    def threshold_input(self, candidate: int, weights: Floats | None) -> ThresholdInput:
        """Pair the truth with a candidate's scores."""
        scores: Any = self.scores(candidate)
        keywords: dict[str, Any] = {"sample_weight": weights}
        if self.positive is not None:
            scores, keywords["pos_label"] = scores[:, 0], self._names.tolist()[self.positive]
        elif not self.target.is_multilabel:
            keywords["labels"] = self._names
        data = ThresholdInput.read(self._labelled(self.truth), scores, **keywords)
        data.outline.schema.order = self.order  # labels= names the columns, and declares no order
        if not np.all(self.tuned):
            data.floor = -np.inf
        return data

    @property
    def _names(self) -> Labels:
        names = as_labels(self.classes, "y")
        if not self.actions:
            return names
        own = [*names.tolist(), *self.actions]  # labels are of one type
        has_text = any(isinstance(name, str) for name in own)
        return as_labels(np.array(list(map(str, own)) if has_text else own), "y")

    @property
    def _named_positive(self) -> Any:
        return None if self.actions else self.pos_label

    def _output(self, candidate: int) -> Array:
        output = self.outputs[candidate]
        assert output is not None
        return output

    def _labelled(self, values: Array) -> Any:
        """Turn positions back into classes, or give a matrix the names of its columns."""
        if values.ndim == 2:
            return values if self.columns is None else pd.DataFrame(values, columns=self.columns)
        names = self._names
        if self.order is None and names.dtype.kind in "biu":
            return names[values]
        categories: Any = pd.Index(names)
        labels = pd.Categorical.from_codes(values.astype(np.intp), categories)
        if self.order is not None and not self.actions:
            labels = labels.set_categories(pd.Index(self.order), ordered=True)
        return pd.Series(labels)


def quiet_matrix(y_true: Any, y_pred: Any, **keywords: Any) -> IndicatorMatrix:
    """Read input that we lined up ourselves, where a poor candidate may look like a mistake."""
    with warnings_of_this_thread("ignore"):
        return IndicatorMatrix(y_true, y_pred, **keywords)
