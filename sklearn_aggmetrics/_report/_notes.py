"""The findings of a report, which name the segments concerned."""

import numpy as np
import pandas as pd

from .._checks._segments import describe_alike_keys, in_segments
from .._checks._values import matrix_findings, never_true_classes
from .._counting import CountTable
from .._counting._by_segment import SegmentCounts
from .._counting._input_by_segment import Segmented
from .._findings import Finding, caution
from .._measures import Objective
from .._measures._averaging import Undefined
from .._measures._parser import Item
from ..exceptions import brief, listing
from ._values import Layout, Result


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
