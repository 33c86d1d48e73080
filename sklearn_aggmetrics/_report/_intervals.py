"""The bootstrap interval of each value. Each segment's samples are drawn on their own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._counting import count
from .._counting._by_segment import split_counts, split_data
from .._counting._segmented import Segmented
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Data
from .._input._labels import positions
from .._measures._averaging import Undefined
from .._progress import progress
from .._typing import Codes
from .._uncertainty._bootstrap import Model, bootstrap
from .._uncertainty._interval import score_interval
from .._uncertainty._reliability import Reliability
from .._uncertainty._resample import _read_groups, find_population
from ._notes import message_of
from ._values import Layout, Result


def add_intervals(
    segmented: Segmented,
    results: list[Result],
    layout: Layout,
    *,
    alpha: float,
    groups: Any,
    n_resamples: int,
    undefined: Undefined,
    rng: np.random.Generator,
    verbose: int,
) -> dict[int, str]:
    """Give the results their ends. Return why the intervals of some segments are unreliable."""
    whole, size = segmented.counts.whole, len(segmented.keys)
    for result in results:
        result.extra |= {end: np.full(len(result.value), np.nan) for end in ("low", "high")}
    reasons = {}
    pieces = enumerate(_samples_of_segments(segmented, groups))
    for at, (data, own_groups) in progress(pieces, size, "segments", verbose, "intervals"):
        labelled = slice(*layout.starts[at : at + 2])
        known = [
            (result, rows)
            for result in results
            for rows in [labelled if result.item.operator is None else slice(at, at + 1)]
            if not np.isnan(result.value[rows]).all()
        ]
        if not known:
            continue
        try:
            population = find_population([data], own_groups)
        except ValueError:
            noun = "sample" if groups is None else "group"
            reasons[at] = f"There is only one {noun}, so there is no interval."
            continue
        pairs = [(result.item.measure, result.item.operator) for result, _ in known]
        im = IndicatorMatrix.__new__(IndicatorMatrix)
        im._data, im._stored = data, count(data)
        im._stored.schema = replace(im._stored.schema, order=whole.schema.order)
        model = Model(im, population, pairs, undefined)
        resampled = bootstrap([model], pairs, n_resamples, rng, verbose if size == 1 else 0)
        reliability = Reliability(population, n_resamples, alpha, undefined)
        for (result, rows), [values] in zip(known, resampled, strict=True):
            places: Any = rows
            if result.item.operator is None:
                places = rows.start + positions(whole.labels[layout.labels[rows]], im.labels)
            estimates = result.value[places]
            ends = score_interval(values, estimates, alpha, rng, reliability)
            for name, end in zip(("low", "high"), ends, strict=True):
                result.extra[name][places] = np.where(np.isnan(estimates), np.nan, end)
        if message := message_of(reliability.warn):
            reasons[at] = message
    return reasons


def _samples_of_segments(segmented: Segmented, groups: Any) -> Iterator[tuple[Data, Codes | None]]:
    """Yield each segment's data, and the group of each of its entries."""
    _, counts, data, codes = segmented
    # Rebuilt samples come in a fixed order, so a seed gives one interval however they were given.
    if groups is None and (rebuilt := split_counts(counts)) is not None:
        return ((piece, None) for piece in rebuilt)
    if data is None or codes is None:
        raise ValueError(
            "An interval on Dask input needs single-label samples with no weights and no groups, "
            "since only then do the counts determine the resamples. Leave out confidence_level, "
            "or .compute() the columns first."
        )
    members = None if groups is None else _read_groups(groups, data.samples)
    pieces = split_data(data, codes, len(counts.sizes), are_labels_given=not counts.has_own_labels)
    return ((piece, None if members is None else members[at]) for at, piece in pieces)
