"""The interval of each value of a report. Each segment's samples are drawn on their own."""

from typing import Any

import numpy as np

from .._counting._by_segment import ClassCounts
from .._counting._from_counts import samples_of_entries
from .._counting._input_by_segment import Segmented
from .._findings import Finding
from .._input._labels import positions
from .._measures import Objective
from .._measures._averaging import Undefined
from .._uncertainty._method import Question, Settings, estimate_in_blocks
from .._uncertainty._models import Dataset, Predictions
from .._uncertainty._population import read_groups
from ._values import Layout, Result, passes, uses_own_labels


def add_intervals(
    results: list[Result],
    segmented: Segmented,
    layout: Layout,
    groups: Any,
    undefined: Undefined,
    settings: Settings,
) -> list[Finding]:
    """Give the results their ends. Return the reasons not to trust them."""
    counts, dataset, findings = segmented.counts, _dataset(segmented, groups), []
    for result in results:
        result.extra |= {end: np.full(len(result.value), np.nan) for end in ("low", "high")}
    for chosen in passes(counts, results):
        questions = [Question(Objective(*result.item[1:], undefined)) for result in chosen]
        own_labels = uses_own_labels(counts, chosen[0].item)
        wanted = np.ones(len(counts.sizes), dtype=bool)
        blocks = estimate_in_blocks([dataset], questions, settings, wanted, own_labels=own_labels)
        for segments, labels, estimates, found in blocks:
            findings += found
            for result, own in zip(chosen, estimates, strict=True):
                rows = segments[:, None]
                if result.item.operator is None:
                    if not np.diff(layout.starts)[segments[0]]:  # one ordinal class has no label
                        continue
                    order = positions(counts.whole.labels, labels).argsort().argsort()
                    rows = layout.starts[rows] + order
                values = result.value[rows]
                # An unknown value has no interval, unless it is at a pole.
                has_ends = ~np.isnan(values) | np.isinf(own.low) | np.isinf(own.high)
                ends = np.where(has_ends, own.holding(values), np.nan)
                result.extra["low"][rows], result.extra["high"][rows] = ends
    return findings


def _dataset(segmented: Segmented, groups: Any) -> Dataset:
    _, counts, data, codes = segmented
    has_columns = data is not None and bool(data.samples.columns)
    is_plain = groups is None and not has_columns
    if is_plain and isinstance(counts, ClassCounts) and counts.determine_resamples:
        codes, true, predicted, sizes = counts.entries  # far fewer than the samples
        data = samples_of_entries(counts.whole, true, predicted, sizes)
    if data is None or codes is None:
        raise ValueError(
            "An interval on Dask input needs single-label samples with no weights and no groups, "
            "since only then do the counts determine the resamples. Leave out confidence_level, "
            "or .compute() the columns first."
        )
    members = None if groups is None else read_groups(groups, data.samples)
    segments = codes if len(counts.sizes) > 1 else None
    return Dataset([Predictions(data.snapshot(), counts.whole)], members, segments)
