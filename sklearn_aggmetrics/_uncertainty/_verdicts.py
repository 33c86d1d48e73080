"""The tables of a comparison: which models each row sets against each other, and its index."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._measures._parser import TableRow
from .._typing import Floats
from ._bootstrap import HUGE, restore_infinite
from ._contrasts import Contrast, Target, Test, rank
from ._limits import NO_DIFFERENCE, Difference, holm


class Score(NamedTuple):
    """One row of the scores."""

    row: TableRow
    target: Target
    values: Floats  # for each model


def verdict_table(
    test: Test, scores: Sequence[Score], names: list[Any], reference: Any
) -> pd.DataFrame:
    """Test the best model against the rest, or else each model against the reference."""
    everyone = list(range(len(names)))
    if reference is None:
        fields, index = [everyone], score_index(scores)
    else:
        base = names.index(reference)
        fields = [sorted((base, k)) for k in everyone if k != base]
        index = score_index(scores, [names[k] for k in everyone if k != base])
    cases = [(score, _ranked(test, score, models)) for models in fields for score in scores]
    results = iter(test.run([contrasts for _, contrasts in cases if contrasts]))
    found: list[tuple[Any, ...]] = []
    for score, contrasts in cases:
        if not contrasts:
            found.append((None, None, *NO_DIFFERENCE))
            continue
        _, best, runner_up, _ = contrasts[0]
        difference, low, high, p_value = restore_infinite(next(results))
        if reference is not None and (best == base) == (score.row.measure.sign > 0):
            difference, low, high = 0 - difference, 0 - high, 0 - low  # -x would give -0.0
        found.append((names[best], names[runner_up], difference, low, high, p_value))
    verdicts = pd.DataFrame(found, index, ["best", "runner_up", *Difference._fields], dtype=object)
    verdicts = verdicts.astype(dict.fromkeys(Difference._fields, np.float64))
    verdicts["p_adjusted"] = holm(verdicts["p_value"].to_numpy())
    return verdicts


def find_flips(test: Test, scores: Sequence[Score]) -> list[str]:
    """Return the measures for which no model is best, or tied for best, under every operator."""
    winners: dict[str, set[int]] = {}
    for score in scores:
        models = list(range(len(score.values)))
        if score.target.label is None and (contrasts := _ranked(test, score, models)):
            own = {contrasts[0].better, *(c.worse for c in contrasts if not c.gap)}
            winners[score.row.key[0]] = winners.get(score.row.key[0], own) & own
    return [measure for measure, models in winners.items() if not models]


def score_index(scores: Sequence[Score], models: Sequence[Any] = ()) -> pd.MultiIndex:
    """Index by measure and operator; by label too if any row has one; and first by model."""
    keys: list[tuple[Any, ...]] = [score.row.key for score in scores]
    names = ["measure", "operator"]
    if any(score.target.label is not None for score in scores):
        # An average has the label "", since a missing value would turn integer labels into floats.
        labels = ("" if score.target.label is None else score.target.label for score in scores)
        keys = [(*key, label) for key, label in zip(keys, labels, strict=True)]
        names.append("label")
    if models:
        keys, names = [(model, *key) for model in models for key in keys], ["model", *names]
    if len(names) == 2:
        return pd.MultiIndex.from_tuples(keys, names=names)
    # With the levels in order of appearance, a lookup by the first ones needs no sorting.
    coded = [pd.Index(level, tupleize_cols=False).factorize() for level in zip(*keys, strict=True)]
    codes, levels = zip(*coded, strict=True)
    return pd.MultiIndex(list(levels), list(codes), names=names)


def _ranked(test: Test, score: Score, models: list[int]) -> list[Contrast]:
    values = score.values[models].clip(-HUGE, HUGE)
    if np.isnan(values).any():
        return []
    return rank(test, score.target, models, values, score.row.measure.sign)
