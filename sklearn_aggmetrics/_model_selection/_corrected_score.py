"""Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis, 2018).

Each resample chooses a candidate on the samples that it draws, and scores it on the others. Tuning
a rule in every resample would be slow. So the optimism of tuning is removed by a cross-validation
of the rule, and a resample is one product of matrices, whatever the kind of rule.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from .._counting import CountTable, Parts
from .._counting._by_group import GroupCounts, laid_out, scaled
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._findings import Finding, caution, warn_of
from .._input import Schema
from .._measures import Objective
from .._measures._constraints import Constraints
from .._progress import progress
from .._typing import Array, Bools, Cells, Codes, Floats
from .._uncertainty._interval import ConfidenceInterval
from .._uncertainty._method import Question, Settings, estimate
from .._uncertainty._models import read_dataset
from ._out_of_fold import Judged, OutOfFold
from ._winner import beats

_BATCH_ENTRIES = 2**18  # of the largest array of a batch of resamples
# More groups than this are pooled at random. A sum over the pools varies as one over the groups
# does, and the cost of a resample then does not grow with the number of samples.
_MOST_POOLS = 2**11
_N_PARTS = 5  # each is predicted by a rule that is tuned on the others

_RESAMPLES_OF_A_SPLIT = 200  # so many share the rules that are tuned on one split into parts
_FEW_GROUPS = 20
_OFTEN = 0.05  # share of the resamples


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
    That rule has also seen the samples that are not drawn, which adds next to no optimism.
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


def corrected_interval(
    out_of_fold: OutOfFold,
    objective: Objective,
    best: Judged,
    confidence_level: float,
    settings: Settings,
    n_jobs: int | None,
) -> ConfidenceInterval:
    """Return the result of ``MeasureSearchCV.corrected_score``."""
    assert best.matrix is not None
    _, n_resamples, rng, verbose = settings
    n_groups = out_of_fold.n_groups
    if n_groups < 2:
        raise ValueError(
            "A corrected score needs two samples or groups, one to choose on and one to score on, "
            "but the test sets hold only one. Fit the search on more of them."
        )
    whole = best.matrix._table(objective.parts)
    resamples = Resamples.draw(out_of_fold, n_resamples, rng)
    winners = _choose(resamples, out_of_fold, objective, n_jobs, verbose)
    runs = _runs(np.where(resamples.copies.all(axis=1), -1, winners))
    seeds = iter(rng.integers(2**32, size=len(runs)).tolist())
    n_scored = sum(map(len, runs))
    found = Parallel(n_jobs=1 if out_of_fold.tuned is None else n_jobs)(
        delayed(score_on)(
            resamples.left_out(run),
            out_of_fold.only(winners[run[0]]),
            winners[run[0]],
            objective,
            whole.schema,
            next(seeds),
        )
        for run in progress(runs, n_scored, "resamples", verbose, "corrected score", len)
    )
    values, cells = np.full(n_resamples, np.nan), np.zeros((4, n_resamples, len(whole.labels)))
    share_missed = 0.0
    for run, scored in zip(runs, found, strict=True):
        values[run], cells[:, run] = scored.values, scored.cells
        share_missed += scored.share_missed * len(run) / n_scored
    scores = _allow_for_absent_labels(values, cells, whole, objective)
    scores = scores[~np.isnan(scores)]
    doubt = _doubt(n_groups, scores, winners, share_missed)
    if not len(scores):
        warn_of([doubt])
        return ConfidenceInterval(math.nan, math.nan, math.nan, confidence_level)
    mean, tail = float(scores.mean()), (1 - confidence_level) / 2
    lowest = np.quantile(scores, tail, method="lower")
    highest = np.quantile(scores, 1 - tail, method="higher")

    # Resamples can't show an error that the data happens to lack, so a perfect candidate would
    # get an interval of no width. The winner's own interval allows for such errors.
    dataset, _ = read_dataset([best.matrix], out_of_fold.shared_groups)
    question = Question(objective.for_table(whole))
    answers = estimate([dataset], [question], settings._replace(verbose=0))
    warn_of([doubt, *answers.findings])
    sign, [plain] = objective.measure.sign, answers.estimates
    worse, better = (plain.low.item(), plain.high.item())[::sign]
    optimism = max(sign * (best.value - mean), 0.0)
    ends = [lowest, highest, mean, worse, better - sign * optimism]
    low, high = float(np.nanmin(ends)), float(np.nanmax(ends))
    return ConfidenceInterval(mean, low, high, confidence_level)


def _choose(
    resamples: Resamples,
    out_of_fold: OutOfFold,
    objective: Objective,
    n_jobs: int | None,
    verbose: int,
) -> Codes:
    """Return the best candidate in each resample, or -1 where none meets the limits."""
    candidates = out_of_fold.succeeded
    # Without a rule to tune, the work is one product of matrices, which is not worth sending.
    found = Parallel(n_jobs=1 if out_of_fold.tuned is None else n_jobs)(
        delayed(gains_in)(resamples, out_of_fold.only(candidate), candidate, objective)
        for candidate in progress(
            candidates, len(candidates), "candidates", verbose, "corrected score"
        )
    )
    best, winners = np.full(len(resamples.copies), np.nan), np.full(len(resamples.copies), -1)
    for candidate, gains in zip(candidates, found, strict=True):
        wins = beats(gains, best)
        best[wins], winners[wins] = gains[wins], candidate
    return winners


def _runs(winners: Codes) -> list[Codes]:
    """Divide the resamples that have a winner into runs that have the same one."""
    runs: list[Codes] = []
    for candidate in np.unique(winners[winners >= 0]):
        won = np.flatnonzero(winners == candidate)
        runs += np.array_split(won, math.ceil(len(won) / _RESAMPLES_OF_A_SPLIT))
    return runs


def _allow_for_absent_labels(
    values: Floats, cells: Cells, whole: CountTable, objective: Objective
) -> Floats:
    """Keep a rare label from scoring 0 just because all of its samples were drawn.

    Leaving the label out would favour the common labels. So under "macro" it takes its cells from
    the next resample in which it has samples to score. With two classes the resample is dropped.
    """
    needed = np.array([whole.cells[0] + whole.cells[2], whole.cells[1] + whole.cells[3]]) > 0
    present = np.array([cells[0] + cells[2], cells[1] + cells[3]]) > 0
    is_complete = np.asarray((present | ~needed[:, None]).all(axis=0))
    if whole.task == "binary":
        return np.where(is_complete.all(axis=1), values, np.nan)
    if objective.operator != "macro":
        return values
    for label in np.flatnonzero(is_complete.any(axis=0) & ~is_complete.all(axis=0)):
        donors = np.flatnonzero(is_complete[:, label])
        following = donors[donors.searchsorted(np.arange(len(values))) % len(donors)]
        cells[:, :, label] = cells[:, following, label]
    filled = objective._replace(weights=whole.weights).on(cells, "macro")
    return np.where(cells.any(axis=(0, 2)) & ~np.isnan(values), filled, np.nan)


def _doubt(n_groups: int, scores: Floats, winners: Codes, share_missed: float) -> Finding | None:
    reasons, has_winner, n_resamples = [], winners >= 0, len(winners)
    if n_groups < _FEW_GROUPS:
        reasons.append(
            f"There are only {n_groups} samples or groups to resample, and a bootstrap needs "
            f"about {_FEW_GROUPS} or more."
        )
    if (share := 1 - has_winner.mean()) > _OFTEN:
        reasons.append(
            f"In {share:.0%} of the resamples no candidate meets the constraints, and the score "
            "describes only the others. Loosen at_least or at_most."
        )
    if share_missed > _OFTEN:
        reasons.append(
            f"With a fifth of the samples held out, in {share_missed:.0%} of the trials no rule "
            "meets the constraints, and the nearest is scored. Loosen at_least or at_most."
        )
    if (share := has_winner.mean() - len(scores) / n_resamples) > _OFTEN:
        reasons.append(
            f"In {share:.0%} of the resamples the samples that are not drawn lack a class, and "
            "the score describes only the others. Collect more samples of the rare class."
        )
    if (share := np.isinf(scores).sum() / n_resamples) > 0:
        reasons.append(
            f"In {share:.1%} of the resamples the formula rules the winner out on the samples "
            "that are not drawn, so the mean is infinite. State the constraint with at_least or "
            "at_most, and not in the formula."
        )
    if not reasons:
        return None
    return caution(
        "unreliable_interval", " ".join(["The corrected score is unreliable.", *reasons])
    )
