"""The verdicts of a comparison.

Each row tests the best model against the rest, or a model against the reference. With a margin,
the row then passes, fails or is undecided.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._findings import Finding
from .._measures import Objective
from .._measures._parser import PER_LABEL, split_operator
from .._measures._registry import lookup
from .._typing import Floats
from ..exceptions import brief, listing
from ._ends import HUGE, rounding
from ._method import Answers, Question
from ._population import ratio

_NUMBERS = ["difference", "low", "high", "p_value"]

Key = tuple[str, str]  # of a row: the measure and the operator, as they were asked for


class Score(NamedTuple):
    """One row of the scores."""

    key: Key
    objective: Objective
    label: Hashable  # None unless the operator is
    values: Floats  # for each model
    segment: int = 0  # 0 is all the data
    place: Mapping[Hashable, Hashable] = {}  # the keys of the segment, by column

    def ranked(self, models: Sequence[int]) -> list[tuple[int, float]]:
        """Order some models from the best on, each with its gap to the best; none if one is NaN.

        Of tied models the first is ahead. Without a direction, the highest value is.
        """
        gains = (self.objective.sign or 1) * self.values[list(models)].clip(-HUGE, HUGE)
        if np.isnan(gains).any():
            return []
        gaps = gains.max() - gains
        gaps[gaps <= rounding(gains)] = 0
        return [(models[at], gaps[at]) for at in np.argsort(gaps, kind="stable")]


def verdict_table(
    scores: Sequence[Score],
    names: list[str],
    reference: str | None,
    answer: Callable[[list[Question]], Answers],
) -> tuple[pd.DataFrame, list[Finding]]:
    """Test the best model against the rest, or else each model against the reference."""
    base = None if reference is None else names.index(reference)
    others = [name for name in names if base is not None and name != reference]
    contests = [list(range(len(names)))]
    if base is not None:
        contests = [sorted((base, names.index(name))) for name in others]
    cases = [(score, score.ranked(models)) for models in contests for score in scores]
    questions = {
        (score.key, min(ranked[0][0], rival), max(ranked[0][0], rival)): score.objective
        for score, ranked in cases
        for rival, _ in ranked[1:]
    }
    answers = answer([Question(objective, a, b) for (_, a, b), objective in questions.items()])
    estimates = dict(zip(questions, answers.estimates, strict=True))
    column_of = {label: at for at, label in enumerate(answers.labels.tolist())}

    def difference(score: Score, first: int, second: int) -> Floats:
        """Return one model's score minus the other's, with its interval and p-value."""
        estimate = estimates[score.key, min(first, second), max(first, second)]
        column = 0 if score.label is None else column_of[score.label]
        value, low, high, p_value = (numbers[score.segment, column] for numbers in estimate)
        if first > second:
            value, low, high = 0 - value, 0 - high, 0 - low  # -x would give -0.0
        return np.array([value, low, high, p_value])

    found: list[tuple[str | float | None, ...]] = []
    for score, ranked in cases:
        if not ranked:
            found.append((None, None, *[np.nan] * 4))
            continue
        best, *rivals = (model for model, _ in ranked)
        if base is not None:
            each = [difference(score, best if best != base else rivals[0], base)]
        elif score.objective.sign < 0:
            each = [difference(score, rival, best) for rival in rivals]
        else:
            each = [difference(score, best, rival) for rival in rivals]
        # The weakest evidence counts. The strongest rival need not be the one that came second.
        numbers = *np.min(each, axis=0)[:3], np.max(each, axis=0)[3]
        winners = (names[best], names[rivals[0]]) if score.objective.sign else (None, None)
        found.append((*winners, *numbers))
    columns = ["best", "runner_up", *_NUMBERS]
    verdicts = pd.DataFrame(found, score_index(scores, others), columns, dtype=object)
    verdicts = verdicts.astype(dict.fromkeys(_NUMBERS, np.float64))
    verdicts["p_adjusted"] = holm(verdicts["p_value"].to_numpy())
    return verdicts, answers.findings


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's step-down method. NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    steps = p_values[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


def find_flips(scores: Sequence[Score]) -> list[str]:
    """Return the measures for which no model is best, or tied for best, under every operator."""
    winners: dict[str, set[int]] = {}
    for score in scores:
        ranked = score.ranked(range(len(score.values)))
        if score.label is None and score.objective.sign and ranked:
            own = {model for model, gap in ranked if not gap}
            winners[score.key[0]] = winners.get(score.key[0], own) & own
    return [measure for measure, models in winners.items() if not models]


def score_index(scores: Sequence[Score], models: Sequence[str] = ()) -> pd.MultiIndex:
    """Index by measure and operator; by label if any row has one; and first by model and keys."""
    names = [*scores[0].place, "measure", "operator"]
    keys: list[tuple[Hashable, ...]] = [(*score.place.values(), *score.key) for score in scores]
    if any(score.label is not None for score in scores):
        # An average has the label "", since a missing value would turn integer labels into floats.
        labels = ("" if score.label is None else score.label for score in scores)
        keys = [(*key, label) for key, label in zip(keys, labels, strict=True)]
        names.append("label")
    if models:
        keys = [(model, *key) for model in models for key in keys]
        names.insert(0, "model")
    if len(names) == 2:
        return pd.MultiIndex.from_tuples(keys, names=names)
    # With the levels in order of appearance, a lookup by the first ones needs no sorting.
    coded = [pd.Index(level, tupleize_cols=False).factorize() for level in zip(*keys, strict=True)]
    codes, levels = zip(*coded, strict=True)
    return pd.MultiIndex(list(levels), list(codes), names=names)


def read_margins(margin: Any, rows: Iterable[Key], reference: str | None) -> dict[Key, float]:
    """Return the margin of each row. In a dict, "f1_macro" goes before "f1"."""
    if reference is None:
        raise ValueError(
            "margin is how much worse than another model a model may be. Name that other one, "
            "such as the model in use, with reference=."
        )
    if not isinstance(margin, Mapping):
        return dict.fromkeys(rows, _read_margin(margin))
    given = {_spelled(key): _read_margin(value) for key, value in margin.items()}
    margins, unused = {}, dict(given)
    for name, operator in rows:
        keys = [key for key in (_spelled((name, operator)), _spelled(name)) if key in given]
        if not keys:
            raise ValueError(
                f"margin has no entry for {brief(name)} ({operator}), only for "
                f"{listing(list(given))}. Give it one, or leave it out of measures."
            )
        margins[name, operator] = given[keys[0]]
        unused = {key: value for key, value in unused.items() if key not in keys}
    if unused:
        raise ValueError(
            f"margin has an entry for {listing(list(unused))}, which is not compared, and so "
            "would not be checked. Add it to measures, or leave it out of margin."
        )
    return margins


def _read_margin(margin: Any) -> float:
    is_number = isinstance(margin, Real) and not isinstance(margin, bool)
    if not is_number or not 0 <= float(margin) < math.inf:
        raise ValueError(
            f"margin holds {brief(margin)}. Pass the largest loss that you accept, as a number of "
            "0 or more in the measure's own unit, such as 0.02, or a dict of them by measure."
        )
    return float(margin)


def _spelled(measure: Any) -> str:
    """Give all the spellings of a measure, alone or with an operator, one text."""
    measure = split_operator(measure)
    if isinstance(measure, tuple) and len(measure) == 2:
        return f"{_spelled(measure[0])}_{measure[1] or PER_LABEL}"
    if isinstance(measure, str):
        measure = lookup(measure) or measure
    return str(getattr(measure, "name", None) or getattr(measure, "__name__", measure))


def judged(
    verdicts: pd.DataFrame,
    scores: Sequence[Score],
    margins: Mapping[Key, float],
    totals: Sequence[Key],
    alpha: float,
) -> pd.DataFrame:
    """Add the verdicts. The rows are those of ``scores``, once for each model but the reference.

    All rows must pass, so a worse model slips through no more often than its one bad row does,
    and passing needs no adjustment. Any row can fail, so failing does.
    """
    n_models = len(verdicts) // len(scores)
    signs = np.tile([score.objective.sign for score in scores], n_models)
    margin = np.tile([margins[score.key] for score in scores], n_models)
    difference, low, high = (verdicts[name].to_numpy() for name in ("difference", "low", "high"))

    # Without a direction, a change to either side counts as a loss.
    is_lower_worse = np.where(signs == 0, -low > high, signs > 0)
    loss = np.where(signs == 0, np.abs(difference), -signs * difference)
    greatest_loss = np.where(is_lower_worse, -low, high)
    passes = (greatest_loss < margin) & (low < high)  # an interval with no width shows nothing
    fails = (loss > 0) & (verdicts["p_adjusted"].to_numpy() < alpha)
    verdict = np.select([passes, fails], ["pass", "fail"], "undecided")

    least_loss = np.where(is_lower_worse, -high, low)
    factor = _growth(loss, least_loss, greatest_loss, margin, alpha)
    # A total grows with the samples, and its margin does not.
    is_total = np.tile([score.key in totals for score in scores], n_models)
    n_needed = np.where((verdict == "undecided") & ~is_total, factor * verdicts["n"], np.nan)
    return verdicts.assign(margin=margin, verdict=verdict, n_needed=_rounded_up(n_needed))


def _growth(loss: Floats, least: Floats, greatest: Floats, margin: Floats, alpha: float) -> Floats:
    """Return the factor on the samples at which a row is decided, if its difference stays.

    An interval narrows with the root of that factor.
    """
    adjustment = ndtri(alpha / 2 / len(loss)) / ndtri(alpha / 2)
    with np.errstate(invalid="ignore"):  # a broken constraint makes a score infinite
        to_pass = ratio(greatest - loss, margin - loss)
        to_fail = ratio(adjustment * (loss - least), loss)
    roots = np.fmin(to_pass, to_fail)
    return np.where(np.isfinite(roots), np.maximum(roots**2, 1.01), np.nan)


def _rounded_up(counts: Floats) -> Floats:
    """Keep two digits, since more would claim too much."""
    unit = 10 ** np.floor(np.log10(np.maximum(counts, 10)) - 1)
    return np.asarray(np.ceil(counts / unit) * unit)
