"""Truth and scores that are not yet cut, read as ``score`` reads them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._counting import CountTable, count_input
from .._typing import Array, Bools, Floats, Labels
from ..exceptions import listing
from ._codes import sorted_classes, to_codes
from ._columns import align_columns, class_columns
from ._containers import Argument, as_numbers, dense, read
from ._data import sample_slices
from ._labels import positions, positive_label, read_labels, read_pos_label
from ._multilabel import keep_observed
from ._samples import check_length, read_samples
from ._scores import read_predictions
from ._single_label import negative_and_positive

# Truth, scores and weights of the entries that count.
Column = tuple[Bools, Array, Floats | None]


@dataclass(slots=True)
class ScoreData:
    """The observed rows, with a column for each label; two-class data has one column."""

    y: Any  # these three are arrays or CSR matrices
    scores: Any
    observed: Any  # None if every entry is
    weights: Floats | None
    classes: Labels | None  # the negative and the positive class; None for multilabel data
    floor: float | None  # a cut must lie above this
    outline: CountTable  # counted at an arbitrary cut: it tells the labels and the task
    given: tuple[Any, Any, dict[str, Any]]

    @property
    def left_out(self) -> list[Any]:
        """The ones of two classes that ``labels`` does not score."""
        if self.classes is None or self.given[2]["labels"] is None:
            return []
        return list(self.classes[positions(self.outline.labels, self.classes) < 0].tolist())

    def table(self, threshold: Any, operator: str | None = None) -> CountTable:
        """Count the user's own arguments at these cuts, exactly as ``score`` would."""
        y_true, y_score, data = self.given
        data = {**data, "threshold": threshold}
        return count_input(y_true, y_score, data, with_samples=operator == "samples")

    def columns(self) -> Iterator[Column]:
        """Yield each column without its masked and weightless entries."""
        given = (self.y, self.scores, self.observed)
        matrices = [m.tocsc() if sparse.issparse(m) else m for m in given if m is not None]
        weighs = None if self.weights is None or self.weights.all() else self.weights > 0
        for at in range(self.y.shape[1]):
            y, scores, *masks = (dense(matrix[:, at : at + 1]).ravel() for matrix in matrices)
            kept = masks[0] if masks else None
            if weighs is not None:
                kept = weighs if kept is None else kept & weighs
            samples = slice(None) if kept is None else kept
            weights = None if self.weights is None else self.weights[samples]
            yield y[samples] != 0, _as_floats(scores[samples]), weights

    def blocks(self) -> Iterator[tuple[Bools, Array, Bools, Floats]]:
        """Yield truth, scores, mask and weights for the rows that count, a block at a time."""
        for samples in sample_slices(*self.y.shape):
            y, scores = dense(self.y[samples]) != 0, _as_floats(dense(self.scores[samples]))
            seen = np.ones_like(y) if self.observed is None else dense(self.observed[samples])
            weights = np.ones(len(y)) if self.weights is None else self.weights[samples]
            kept = (weights > 0) & seen.any(axis=1)
            yield y[kept], scores[kept], seen[kept], weights[kept]


def read_scores(
    y_true: Any,
    y_score: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    mask: Any = None,
) -> ScoreData:
    """Validate binary or multilabel truth with its scores."""
    true, scored = read(y_true, "y_true"), replace(read_predictions(y_score), name="y_score")
    check_length(scored, true.shape[0])
    if 0 in true.shape or 0 in scored.shape:
        raise ValueError("The input is empty. Pass at least one row, and one label.")
    samples, entries = read_samples(true.shape[0], sample_weight, mask)
    true, scored = true.take_samples(samples.kept), scored.take_samples(samples.kept)
    names = None if labels is None else read_labels(labels)
    classes, observed = None, None
    if true.is_matrix:
        given = [true, scored.as_matrix(), *([] if entries is None else [entries])]
        (true, scored, *masks), _, _ = align_columns(given, names)
        observed = masks[0].values if masks else None
        y, scores = as_numbers(true, observed), as_numbers(scored, observed)
    else:
        y, scores, classes = _one_column(true, scored, names, read_pos_label(pos_label))
    _check_complete(scores, observed)
    # Entries that a sparse matrix does not store score 0, and are never made positive.
    floor = 0.0 if sparse.issparse(scores) else None
    data = {"labels": labels, "pos_label": pos_label, "sample_weight": sample_weight, "mask": mask}
    outline = count_input(y_true, y_score, {**data, "threshold": 1.0}, with_samples=False)
    outline.check_observed()
    arguments = y_true, y_score, data
    return ScoreData(y, scores, observed, samples.weights, classes, floor, outline, arguments)


def _one_column(
    true: Argument, scored: Argument, labels: Labels | None, pos_label: Any
) -> tuple[Bools, Array, Labels]:
    coded = to_codes(true)
    seen = sorted_classes(coded)
    if len(seen) > 2 or scored.shape[1:] > (2,):
        found = f"y_true has {len(seen)} classes ({listing(seen)})"
        if len(seen) <= 2:
            found = f"y_score has {scored.shape[1]} columns for one class a row"
        raise ValueError(
            f"{found}, but a cut decides between two classes. To cut each class against the "
            "rest, pass y_true as a 0/1 matrix (sklearn.preprocessing.label_binarize) and a "
            "column of scores for each class."
        )
    scores = dense(as_numbers(scored))
    if scored.is_matrix:
        columns = class_columns(scored, seen, labels)
        if len(stray := seen[positions(columns, seen) < 0]):
            raise ValueError(
                f"y_true has the class {listing(stray)}, but the columns of y_score are "
                f"{listing(columns)}. Pass labels= with the class of each column."
            )
        at = columns.tolist().index(positive_label(columns, pos_label))
        scores, classes = scores[:, at], columns[[1 - at, at]]
    else:
        classes = negative_and_positive(seen, labels, pos_label)
    y = coded.codes == positions(coded.names, classes[1:])[0]
    return y[:, None], scores[:, None], classes


def _check_complete(scores: Any, observed: Any) -> None:
    if sparse.issparse(scores):
        stored = scores if observed is None else keep_observed(scores, observed)
        missing = np.isnan(stored.data)
    else:
        missing = np.isnan(scores) if observed is None else np.isnan(scores) & dense(observed)
    if missing.any():
        raise ValueError(
            "y_score has a missing value (NaN, None or NA). Fill it, or leave it out with mask=."
        )


def _as_floats(scores: Array) -> Array:
    """Return the scores in the type in which they are compared with a cut."""
    if scores.dtype.kind != "f":
        return scores.astype(np.float64)
    if scores.itemsize <= 8:
        return scores
    # A cut is a float64, and rounding down keeps a score on its side of every such number.
    rounded = scores.astype(np.float64)
    return np.where(rounded > scores, np.nextafter(rounded, -np.inf), rounded)
