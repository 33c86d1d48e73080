"""``top_k``: predict the labels of each sample's k highest scores."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array, Bools, Labels, Matrix, Sparse
from ..exceptions import brief
from ._class_scores import ClassScores
from ._codes import sorted_classes
from ._columns import align_columns
from ._containers import Argument, dense, one_hot, ones_at
from ._data import Data, SparseMultilabel, sample_slices
from ._label_scores import LabelScores, keep_observed
from ._labels import NO_LABELS, positions, union
from ._padding import real_labels
from ._samples import Observed
from ._schema import Schema
from ._scores import value_range


def top_k_classes(scores: ClassScores, k: int) -> Data:
    """Predict k classes for each sample. More than one makes the data multilabel."""
    ranked = union(scores.classes, NO_LABELS)
    labels = ranked if scores.labels is None else scores.labels
    # Scoring only some of the classes must not let those win the ties.
    order = positions(scores.classes, labels if (positions(labels, ranked) >= 0).all() else ranked)
    order = order[order >= 0]
    is_in_order = (np.diff(order) > 0).all()
    chosen = _highest(scores.scores if is_in_order else scores.scores[:, order], None, k)
    if k == 1:
        return scores.predicting(order[chosen.indices])
    if scores.labels is None:
        labels = real_labels(union(labels, sorted_classes(scores.y)), scores.padding)
    true = one_hot(positions(labels, scores.y.names)[scores.y.codes], len(labels))
    columns = positions(labels, scores.classes[order])[chosen.indices]  # -1 if it is not scored
    predicted = ones_at(np.arange(scores.samples.count).repeat(k), columns, true.shape)
    return SparseMultilabel(scores.samples, true, predicted, None, Schema.of_labels(labels))


def top_k_labels(
    given: Observed, labels: Labels | None, k: int, keep_scores: bool
) -> Data | LabelScores:
    """Predict k of the observed labels of each sample. Those left out of ``labels`` compete too.

    With ``keep_scores``, return those labels' scores, which must then also reach a threshold.
    """
    _, predicted, samples, _ = given
    check_top_k(k, predicted)
    _, _, left_out = align_columns(given.matrices, labels)
    every = LabelScores.of(given, None if len(left_out) else labels)
    y, scores, observed = every.y, every.scores, every.observed
    chosen = _highest(every.scores, observed, k, predicted.name)
    if labels is not None and len(left_out):
        at = positions(every.labels, labels)
        y, scores, chosen, observed = (
            m if m is None else _columns(m, at) for m in (y, scores, chosen, observed)
        )
    scored = every.labels if labels is None else labels
    if keep_scores:
        if sparse.issparse(scores):
            scores = keep_observed(scores, chosen)
        else:
            scores = np.where(chosen.toarray(), scores, -np.inf)
        return LabelScores(samples, predicted.name, y, scores, observed, scored, is_top_k=True)
    if not sparse.issparse(y):
        chosen = chosen.toarray()
    return LabelScores(samples, predicted.name, y, chosen, observed, scored).decide()


def check_top_k_value(k: object) -> None:
    if not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1:
        raise ValueError(f"top_k must be a whole number of 1 or more, not {brief(k)}.")


def check_top_k(k: int, scores: Argument) -> None:
    check_top_k_value(k)
    shape, name = scores.shape, scores.name
    if len(shape) < 2:
        raise ValueError(
            f"top_k needs a score for each class or label, but {name} is one column. Pass the "
            "whole output of predict_proba or decision_function."
        )
    if int(k) > shape[1]:
        raise ValueError(
            f"top_k={k}, but {name} has only {shape[1]} columns of scores. Pass a smaller top_k."
        )


def _columns(matrix: Any, at: Array) -> Any:
    taken = matrix[:, at]
    return taken.sorted_indices() if sparse.issparse(taken) else taken


def _highest(scores: Any, observed: Matrix | None, k: int, name: str = "y_pred") -> Sparse:
    """Mark each sample's k highest observed scores, in a CSR matrix."""
    rows, columns = [np.empty(0, dtype=np.intp)], [np.empty(0, dtype=np.intp)]
    if sparse.issparse(scores):
        scores = scores if observed is None else keep_observed(scores, observed)
        value_range(scores.data, name)
        row, column, values = _candidates(scores.tocoo(), observed, k)
        order = np.lexsort((-column, values, row))
        ends = np.bincount(row, minlength=scores.shape[0]).cumsum()
        best = order[ends[row[order]] - np.arange(len(order)) <= k]
        rows.append(row[best])
        columns.append(column[best])
    else:
        for at in sample_slices(*scores.shape):
            seen = None if observed is None else dense(observed[at])
            row, column = _highest_of_block(scores[at], seen, k, name).nonzero()
            rows.append(at.start + row)
            columns.append(column)
    return ones_at(np.concatenate(rows), np.concatenate(columns), scores.shape)


def _candidates(
    stored: sparse.coo_array, observed: Matrix | None, k: int
) -> tuple[Array, Array, Array]:
    """Return the rows, columns and values of the sparse scores that can be among the k highest.

    The zeros that are not stored matter only to samples with fewer than k positive scores. Ties
    go to the earlier label, so the first k of those zeros are enough.
    """
    n_samples, n_labels = stored.shape
    n_stored = np.bincount(stored.row, minlength=n_samples)
    is_short = np.bincount(stored.row[stored.data > 0], minlength=n_samples) < k
    if not len(short := np.flatnonzero(is_short)):
        return stored.row, stored.col, stored.data
    seen = None if observed is None else sparse.csr_array(observed[short] != 0)
    available = n_labels if seen is None else np.diff(seen.indptr)
    lengths = np.minimum(n_stored[short] + k, available)
    rows = short.repeat(lengths)
    columns = np.arange(len(rows)) - (lengths.cumsum() - lengths).repeat(lengths)
    if seen is not None:
        columns = seen.sorted_indices().indices[seen.indptr[:-1].repeat(lengths) + columns]
    stored_places = stored.row.astype(np.int64) * n_labels + stored.col
    is_new = ~np.isin(rows * n_labels + columns, stored_places)
    zeros = np.zeros(np.count_nonzero(is_new), dtype=stored.dtype)
    return (
        np.append(stored.row, rows[is_new]),
        np.append(stored.col, columns[is_new]),
        np.append(stored.data, zeros),
    )


def _highest_of_block(scores: Array, seen: Bools | None, k: int, name: str) -> Bools:
    if seen is not None:
        scores = np.where(seen, scores, -np.inf)
    value_range(scores, name)
    kth = np.partition(scores, -k, axis=1)[:, -k, None]
    above, tied = scores > kth, scores == kth
    if seen is not None:
        tied &= seen
    room = k - above.sum(axis=1)
    crowded = np.flatnonzero(tied.sum(axis=1) > room)
    tied[crowded] &= tied[crowded].cumsum(axis=1) <= room[crowded, None]
    chosen: Bools = above | tied
    return chosen
