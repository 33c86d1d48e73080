"""One candidate on many resamples: how good it looks, and how it does on the other samples."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._counting import CountTable, Parts
from .._counting._by_group import GroupCounts, laid_out, scaled
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Schema
from .._measures import Objective
from .._measures._constraints import Constraints
from .._typing import Array, Bools, Cells, Codes, Floats
from ._out_of_fold import OutOfFold

_BATCH_ENTRIES = 2**18  # of the largest array of a batch of resamples
# More groups than this are pooled at random. A sum over the pools varies as one over the groups
# does, and the cost of a resample then does not grow with the number of samples.
_MOST_POOLS = 2**11
_N_PARTS = 5  # each is predicted by a rule that is tuned on the others


class Resamples(NamedTuple):
    """Bootstrap resamples of the out-of-fold predictions."""

    members: sparse.csr_array  # the weight that each pool of groups gives to each entry
    copies: Array  # (n_resamples, n_pools): how often each pool is drawn

    @classmethod
    def draw(cls, out_of_fold: OutOfFold, n_resamples: int, rng: np.random.Generator) -> Self:
        n_groups = out_of_fold.n_groups
        size = min(n_groups, _MOST_POOLS)
        copies = np.empty((n_resamples, size), dtype=np.uint8)
        for resample in copies:
            resample[:] = np.bincount(rng.integers(size, size=size), minlength=size)
        members = out_of_fold.members[:n_groups]  # the last row has the entries of weight 0
        if size < n_groups:
            places = rng.permutation(n_groups) % size, np.arange(n_groups)
            members = sparse.csr_array((np.ones(n_groups), places)) @ members
        return cls(members, copies)

    def left_out(self, at: Codes) -> Self:
        """Return what some of the resamples don't draw."""
        return self._replace(copies=self.copies[at] == 0)

    def tables(self, matrix: IndicatorMatrix, parts: Parts) -> Iterator[tuple[CountTable, Floats]]:
        """Yield the counts of a batch of resamples, and the share of the weight that each has."""
        counts = GroupCounts(matrix._data, matrix._table(parts), self.members)
        step = max(1, _BATCH_ENTRIES // max(self.copies.shape[1], counts.width(parts)))
        for start in range(0, len(self.copies), step):
            copies = self.copies[start : start + step].astype(np.float64)
            yield counts.table(copies, parts), copies @ counts.totals / counts.totals.sum()


class Scored(NamedTuple):
    """How a candidate does on the samples that some resamples don't draw."""

    values: Floats
    cells: Cells  # shape (4, n_resamples, n_labels)
    share_missed: float  # of the rules that were tuned for this, those that miss the limits


def gains_in(
    resamples: Resamples, out_of_fold: OutOfFold, candidate: int, objective: Objective
) -> Floats:
    """Return a candidate's gain in each resample; NaN where it misses the limits.

    Its rule is the one that the search judged it by, which flatters it here as it did there.
    """
    matrix = out_of_fold.judge(candidate, objective).matrix
    if matrix is None:
        return np.full(len(resamples.copies), np.nan)
    if out_of_fold.tuned is not None:  # its rule would be tuned to meet the limits
        objective = objective._replace(constraints=Constraints())
    objective = out_of_fold.with_weights(objective, matrix)
    tables = resamples.tables(matrix, objective.parts)
    return np.concatenate([objective.gains(table) for table, _ in tables])


def score_on(
    left_out: Resamples,
    out_of_fold: OutOfFold,
    candidate: int,
    objective: Objective,
    schema: Schema,
    seed: int,
) -> Scored:
    """Score a candidate on samples that played no part in tuning the rule that predicts them."""
    if out_of_fold.tuned is None:
        predicted, share_missed = out_of_fold.predicted(candidate, None), 0.0
    else:
        predicted, share_missed = _predict_held_out(out_of_fold, candidate, objective, seed)
    values, cells = [], []
    for table, shares in left_out.tables(out_of_fold.paired(predicted, objective), objective.parts):
        # About 37% of the samples are not drawn. A total, such as a profit, is of them all.
        table = scaled(table, 1 / shares)
        values.append(objective.value(table))
        cells.append(laid_out(replace(table, confusion=None), schema).cells)
    return Scored(np.concatenate(values), np.concatenate(cells, axis=1), share_missed)


def _predict_held_out(
    out_of_fold: OutOfFold, candidate: int, objective: Objective, seed: int
) -> tuple[Array, float]:
    """Predict each part of the entries by the rule that is tuned on the other parts.

    Also return the share of those rules that only come near the limits.
    """
    truth, given = out_of_fold.truth, out_of_fold.weights
    weights = np.ones(len(truth)) if given is None else given
    predicted = np.zeros(truth.shape, dtype=np.intp if truth.ndim == 1 else bool)
    is_met = []
    for is_held_out in _parts(out_of_fold, seed):
        kept = weights * ~is_held_out
        if truth.ndim == 1:  # prevalence and calibration need every class
            is_lost = np.bincount(truth, kept) == 0
            kept = np.where(is_lost[truth], weights, kept)
        # A limit on a total, such as the number of false alarms, is for all the samples.
        others = replace(out_of_fold, weights=kept * (weights.sum() / kept.sum()))
        tuned = others.tune(candidate, objective)
        predicted[is_held_out] = out_of_fold.predicted(candidate, tuned.decision)[is_held_out]
        is_met.append(tuned.is_feasible)
    return predicted, 1 - float(np.mean(is_met))


def _parts(out_of_fold: OutOfFold, seed: int) -> Iterator[Bools]:
    """Split the groups at random, so that each part gets its share of every class.

    The class of a group is that of one of its samples, and a sample's is its rarest label.
    """
    truth, groups, n_groups = out_of_fold.truth, out_of_fold.groups, out_of_fold.n_groups
    if truth.ndim == 2:
        rarest_first = truth[groups < n_groups].sum(axis=0).argsort(kind="stable")
        truth = truth[:, rarest_first].argmax(axis=1)
    classes = np.zeros(n_groups + 1, dtype=np.intp)
    classes[groups] = truth
    order = np.lexsort((np.random.default_rng(seed).random(n_groups), classes[:n_groups]))
    parts = np.zeros(n_groups + 1, dtype=np.intp)
    parts[order] = np.arange(n_groups) % _N_PARTS
    return (parts[groups] == part for part in range(min(n_groups, _N_PARTS)))
