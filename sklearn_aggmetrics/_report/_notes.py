"""The one warning of a report, which names the segments concerned."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._counting import CountTable, warn_of_mistakes
from .._counting._by_segment import SegmentCounts
from .._counting._mistakes import ONE_SPELLING, alike_keys, is_reordered
from .._diagnostics._constant_models import MOST_ENUMERATED
from .._measures._averaging import Undefined
from .._typing import Codes
from .._uncertainty._reliability import Reliability
from .._warning_filters import warnings_of_this_thread
from ..exceptions import MeasureWarning, brief, in_words, listing
from ._text import key_texts
from ._values import Layout, Result

_SEGMENTS_SHOWN = 3
_MEASURES_SHOWN = 3
_KEYS_CHECKED = 10_000  # more keys than this are identifiers, where letter case may matter


def message_of(check: Callable[[], None]) -> str | None:
    """Return the warning that a check would raise."""
    try:
        with warnings_of_this_thread("error"):
            check()
    except MeasureWarning as warning:
        return str(warning)
    return None


def describe_mistake(
    whole: CountTable, y_true: Any, y_pred: Any, by: dict[Any, Any], data: dict[str, Any]
) -> str | None:
    """Describe input that is probably a mistake. ``by`` holds the columns as they were given."""
    if message := message_of(lambda: warn_of_mistakes(whole, y_true, y_pred, data)):
        return message
    indexed = [side for side in (y_true, y_pred) if isinstance(side, pd.Series | pd.DataFrame)]
    for column in by.values() if indexed else ():
        if isinstance(column, pd.Series) and is_reordered(indexed[0].index, column.index):
            return (
                "The indexes of the labels and of by hold the same values in another order, but "
                "samples are paired by position. To pair them by index, align them, as with "
                "by.loc[y_true.index]. If the positions are right, pass by.to_numpy()."
            )
    return None


def describe_alike_keys(keys: pd.DataFrame) -> str | None:
    for name, column in keys.items():
        is_text = column.dtype.kind in "OU" and len(values := column.unique()) <= _KEYS_CHECKED
        if is_text and (group := alike_keys(tuple(values))):
            return (
                f"The keys {listing(group)} of {brief(name)} look alike, but are different "
                "segments. If they are one, spell it in one way everywhere, as with "
                f"{ONE_SPELLING}."
            )
    return None


def describe_unused_pos_label(whole: CountTable) -> str | None:
    """Say that the default operator is an average, although one class was named."""
    if (
        whole.task != "multiclass"
        or len(whole.labels) < 2
        or whole.pos_label not in whole.labels.tolist()
    ):
        return None
    return (
        f"The data has {len(whole.classes)} classes, so the values are averages over them, and "
        f"pos_label={brief(whole.pos_label)} plays no part. For that class's own values, pass "
        "per_label=True."
    )


def describe_undefined(
    results: list[Result],
    layout: Layout,
    counts: SegmentCounts,
    keys: pd.DataFrame,
    undefined: Undefined,
) -> list[str]:
    """Say which values are undefined, where, and what becomes of them."""
    if undefined not in ("warn", "smooth_warn"):
        return []
    lines, whole = [], counts.whole
    is_empty = np.zeros(len(keys), dtype=bool) if counts.weights is None else counts.weights[1] == 0
    for result in results:
        name, measure, operator = result.item
        is_nan = np.isnan(result.value)
        has_weight = ~(is_empty[layout.segments] if operator is None else is_empty)
        if not len(rows := np.flatnonzero((result.is_undefined | is_nan) & has_weight)):
            continue
        what = {"macro": "some labels", "weighted": "some labels", "samples": "some samples"}
        found, segments = f" for {what[operator]}" if operator in what else "", rows
        if operator is None:
            labels = whole.labels[np.unique(layout.labels[rows])]
            found = f" for the label{'s' * (len(labels) > 1)} {listing(labels, 3)}"
            segments = np.unique(layout.segments[rows])
        if is_nan[rows].all():
            effect = "is NaN"
        elif measure.fallback is not None:
            effect = f"counts as {measure.fallback:g}"
        elif undefined == "warn":
            effect = "is left out of the mean, which can favour a model"
        else:
            effect = "takes a smoothed value"
        title = name if operator in ("binary", "overall", None) else f"{name} ({operator})"
        lines.append(f"{title} is undefined{found}{in_segments(keys, segments)}, and {effect}.")
    if len(lines) > _MEASURES_SHOWN:
        lines[_MEASURES_SHOWN:] = [f"There are {len(lines) - _MEASURES_SHOWN} more such measures."]
    rule = "fallback" if undefined == "warn" else "smooth"
    remedy = f"Pass undefined={rule!r} to accept this, or a number to use for undefined values."
    lines += [remedy] * bool(lines)
    if is_empty.any():
        cause = "every sample has weight 0"
        if whole.dependence == "reweighted":
            cause = "a class that prevalence needs does not occur, or has weight 0"
        where = in_segments(keys, np.flatnonzero(is_empty))
        lines.append(f"The values are NaN{where}, since {cause}. Use coarser segments.")
    return lines


def describe_unreliable(reliability: Reliability, keys: pd.DataFrame) -> str | None:
    """Name the segments whose intervals are unreliable, and give the reasons for the first."""
    if not len(segments := reliability.segments) or not len(keys.columns):
        return reliability.message()
    first = " In the first: " if len(segments) > 1 else " "
    reasons = "\n".join(reliability.describe())
    return f"The intervals are unreliable{in_segments(keys, segments)}.{first}{reasons}"


def describe_unknown_baselines(results: list[Result]) -> str | None:
    if not results:
        return None
    names = in_words(f"{result.item.name} ({result.item.operator})" for result in results)
    return (
        f"The baseline of {names} is NaN, since the best constant can't be found exactly here. "
        f"An exact search needs hard labels in memory, and for some measures at most "
        f"{MOST_ENUMERATED} labels. Macro and weighted averages always have a baseline."
    )


def in_segments(keys: pd.DataFrame, segments: Codes) -> str:
    """Name the first few of some segments, as words to append."""
    if not len(keys.columns):
        return ""
    shown = keys.take(segments[:_SEGMENTS_SHOWN])
    columns = [[f"{name}={text}"[:80] for text in key_texts(shown[name])] for name in keys.columns]
    names = [", ".join(parts[:4]) for parts in zip(*columns, strict=True)]
    if len(segments) == 1:
        return f" in one segment ({names[0]})"
    if len(segments) > len(names):
        names.append(f"and {len(segments) - len(names)} more")
    return f" in {len(segments)} segments ({'; '.join(names)})"
