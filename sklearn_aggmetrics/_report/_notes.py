"""The findings of a report, which name the segments concerned."""

import numpy as np
import pandas as pd

from .._checks._input import ONE_SPELLING, alike_keys
from .._checks._values import matrix_findings, never_true_classes
from .._counting import CountTable
from .._counting._by_segment import SegmentCounts
from .._counting._segmented import Segmented
from .._diagnostics._constant_models import MOST_ENUMERATED
from .._drawing._tables import key_texts
from .._findings import Finding, caution
from .._measures import Objective
from .._measures._averaging import Undefined
from .._measures._parser import Item
from .._typing import Codes
from ..exceptions import brief, in_words, listing
from ._values import Layout, Result

_SEGMENTS_SHOWN = 3
_KEYS_CHECKED = 10_000  # more keys than this are identifiers, where letter case may matter


def describe_input(
    segmented: Segmented,
    asked: list[Item],
    items: list[Item],
    per_label: bool,
    undefined: Undefined,
) -> list[Finding | None]:
    """Check the keys and the classes. ``items`` are those ``asked`` for, with their operators."""
    whole, findings = segmented.counts.whole, [describe_alike_keys(segmented.keys)]
    for _, measure, operator in items:
        findings.append(never_true_classes(whole, Objective(measure, operator, undefined)))
        if operator == "overall":
            findings += matrix_findings(whole, measure)
    has_default = not asked or any(item.operator in (None, "auto") for item in asked)
    if has_default and not per_label and not whole.has_positive_class:
        findings.append(describe_unused_pos_label(whole))
    return findings


def describe_alike_keys(keys: pd.DataFrame) -> Finding | None:
    for name, column in keys.items():
        is_text = column.dtype.kind in "OU" and len(values := column.unique()) <= _KEYS_CHECKED
        if is_text and (group := alike_keys(tuple(values))):
            return caution(
                "alike_keys",
                f"The keys {listing(group)} of {brief(name)} look alike, but are different "
                "segments. If they are one, spell it in one way everywhere, as with "
                f"{ONE_SPELLING}.",
            )
    return None


def describe_unused_pos_label(whole: CountTable) -> Finding | None:
    """Say that the default operator is an average, although one class was named."""
    if (
        whole.task != "multiclass"
        or len(whole.labels) < 2
        or whole.pos_label not in whole.labels.tolist()
    ):
        return None
    return caution(
        "unused_pos_label",
        f"The data has {len(whole.classes)} classes, so the values are averages over them, and "
        f"pos_label={brief(whole.pos_label)} plays no part. For that class's own values, pass "
        "per_label=True.",
    )


def describe_undefined(
    results: list[Result],
    layout: Layout,
    counts: SegmentCounts,
    keys: pd.DataFrame,
    undefined: Undefined,
) -> list[Finding]:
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
    rule = "fallback" if undefined == "warn" else "smooth"
    remedy = f"Pass undefined={rule!r} to accept this, or a number to use for undefined values."
    findings = [caution("undefined_values", line, remedy) for line in lines]
    if is_empty.any():
        where = in_segments(keys, np.flatnonzero(is_empty))
        found = f"The values are NaN{where}, since every sample has weight 0. Use coarser segments."
        findings.append(caution("undefined_without_weight", found))
    return findings


def describe_unreliable(doubts: list[Finding], keys: pd.DataFrame) -> list[Finding]:
    """Name for each reason the segments whose intervals it makes unreliable."""
    segments: dict[str, list[int]] = {}
    for doubt in doubts:
        segments.setdefault(doubt.detail["reason"], []).extend(doubt.detail["segments"])
    return [
        caution(
            "unreliable_interval",
            f"The interval is unreliable{in_segments(keys, np.unique(own))}. {reason}",
        )
        for reason, own in segments.items()
    ]


def describe_unknown_baselines(results: list[Result]) -> Finding | None:
    if not results:
        return None
    names = in_words(f"{result.item.name} ({result.item.operator})" for result in results)
    return caution(
        "unknown_baseline",
        f"The baseline of {names} is NaN, since the best constant can't be found exactly here. "
        f"An exact search needs hard labels in memory, no mean over images, and for some measures "
        f"at most {MOST_ENUMERATED} labels. Macro and weighted averages always have a baseline.",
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
