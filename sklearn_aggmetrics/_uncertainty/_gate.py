"""``margin``: whether each row of a comparison passes, fails or is undecided."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._measures._parser import PER_LABEL, split_operator
from .._measures._registry import lookup
from .._typing import Floats
from ..exceptions import brief, listing
from ._population import ratio
from ._verdicts import Score

Key = tuple[str, str]  # of a row: the measure and the operator, as they were spelled


def read_margins(margin: Any, rows: Iterable[Key], reference: Any) -> dict[Key, float]:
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
