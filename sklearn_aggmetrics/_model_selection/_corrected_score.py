"""Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis, 2018)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._counting import CountTable
from .._counting._by_group import scaled
from .._findings import Finding, caution, warn_of
from .._measures import Objective
from .._progress import MOST_LINES, progress
from .._typing import Array, Bools, Cells, Floats
from .._uncertainty._interval import ConfidenceInterval
from .._uncertainty._method import Question, Settings, estimate
from .._uncertainty._models import read_dataset
from ._choice import beats
from ._out_of_fold import Judged, OutOfFold
from ._resampled_candidate import FixedCandidate, RankingCandidate, TunedCandidate

_DRAWS_AT_ONCE = 2**25  # they take one byte each
_FEW_GROUPS = 20
_OFTEN = 0.05  # share of the resamples


def corrected_interval(
    out_of_fold: OutOfFold,
    objective: Objective,
    best: Judged,
    confidence_level: float,
    n_resamples: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int,
) -> ConfidenceInterval:
    """Return the result of ``MeasureSearchCV.corrected_score``."""
    assert best.matrix is not None
    n_groups = out_of_fold.n_groups
    if n_groups < 2:
        raise ValueError(
            "A corrected score needs two samples or groups, one to choose on and one to score on, "
            "but the test sets hold only one. Fit the search on more of them."
        )
    at_once = max(1, _DRAWS_AT_ONCE // n_groups)
    if verbose:
        at_once = min(at_once, math.ceil(n_resamples / MOST_LINES))
    batches = draw(out_of_fold, n_resamples, at_once, rng)
    whole = best.matrix._table(objective.parts)
    found = [
        choose_and_score(out_of_fold, objective, copies, len(whole.labels), n_jobs)
        for copies in progress(batches, n_resamples, "resamples", verbose, "corrected score", len)
    ]
    values, cells, has_winner = zip(*found, strict=True)
    scores = _allow_for_absent_labels(
        np.concatenate(values), np.concatenate(cells, axis=1), whole, objective
    )
    scores = scores[~np.isnan(scores)]
    doubt = _doubt(n_groups, scores, np.concatenate(has_winner))
    if not len(scores):
        warn_of([doubt])
        return ConfidenceInterval(math.nan, math.nan, math.nan, confidence_level)
    mean, tail = float(scores.mean()), (1 - confidence_level) / 2
    ends: list[Any] = [np.quantile(scores, tail, method="lower")]
    ends.append(np.quantile(scores, 1 - tail, method="higher"))

    # Resamples can't show an error that the data happens to lack, so a perfect candidate would
    # get an interval of no width. The winner's own interval allows for such errors.
    dataset, _ = read_dataset([best.matrix], out_of_fold.shared_groups)
    settings = Settings.read(confidence_level, n_resamples, rng)
    answers = estimate([dataset], [Question(objective.for_table(whole))], settings)
    warn_of([doubt, *answers.findings])
    sign, [plain] = objective.measure.sign, answers.estimates
    worse, better = (plain.low.item(), plain.high.item())[::sign]
    optimism = max(sign * (best.value - mean), 0.0)
    ends += [mean, worse, better - sign * optimism]
    low, high = float(np.nanmin(ends)), float(np.nanmax(ends))
    return ConfidenceInterval(mean, low, high, confidence_level)


def draw(
    out_of_fold: OutOfFold, n_resamples: int, at_once: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield batches of resamples, each of which says how often every group is drawn."""
    size = out_of_fold.n_groups
    for start in range(0, n_resamples, at_once):
        copies = np.zeros((min(at_once, n_resamples - start), size + 1), dtype=np.uint8)
        for resample in copies:
            resample[:size] = np.bincount(rng.integers(size, size=size), minlength=size)
        yield copies  # the last column, for the entries of weight 0, stays empty


def choose_and_score(
    out_of_fold: OutOfFold, objective: Objective, copies: Array, n_labels: int, n_jobs: int | None
) -> tuple[Floats, Cells, Bools]:
    """In each resample, choose on the groups that are drawn, and score on the others.

    Return the values, the cells of the groups not drawn, and whether any candidate was feasible.
    A job lays out only one candidate for resampling, which bounds the memory.
    """
    # A rule of expected cost or gain has next to nothing to tune, so it stays as it is.
    is_fixed = out_of_fold.tuned is None or out_of_fold.actions or objective.measure.columns
    kind = FixedCandidate if is_fixed else TunedCandidate
    best, winners = np.full(len(copies), np.nan), np.full(len(copies), -1)
    n_columns = 0 if out_of_fold.tuned is None or is_fixed else len(out_of_fold.tuned)
    if out_of_fold.labels_per_sample:
        kind, n_columns = RankingCandidate, 2 * n_columns
    thresholds = np.zeros((len(copies), n_columns))
    # Without thresholds the work is one product of matrices, which is not worth sending.
    choices = Parallel(n_jobs=1 if kind is FixedCandidate else n_jobs)(
        delayed(_choose)(kind, out_of_fold.only(candidate), candidate, objective, copies)
        for candidate in out_of_fold.succeeded
    )
    for candidate, (gains, own) in zip(out_of_fold.succeeded, choices, strict=True):
        wins = beats(gains, best)
        best[wins], winners[wins], thresholds[wins] = gains[wins], candidate, own[wins]
    left_out, weights = copies == 0, out_of_fold.members.sum(axis=1)
    values, cells = np.full(len(copies), np.nan), np.zeros((4, len(copies), n_labels))
    can_score = (winners >= 0) & left_out[:, :-1].any(axis=1)
    for candidate in np.unique(winners[can_score]).tolist():
        at = can_score & (winners == candidate)
        waiting = np.flatnonzero(at)
        for table in kind(out_of_fold, candidate, objective).tables(left_out[at], thresholds[at]):
            own, waiting = np.split(waiting, [table.cells.shape[1]])
            # About 37% of the groups are not drawn. A total, such as a profit, is of them all.
            table = scaled(table, weights.sum() / (left_out[own] @ weights))
            values[own], cells[:, own] = objective.value(table), table.cells
    return values, cells, winners >= 0


def _choose(
    kind: Any, out_of_fold: OutOfFold, candidate: int, objective: Objective, copies: Array
) -> Any:
    return kind(out_of_fold, candidate, objective).choose(copies)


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


def _doubt(n_groups: int, scores: Floats, has_winner: Bools) -> Finding | None:
    reasons, n_resamples = [], len(has_winner)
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
