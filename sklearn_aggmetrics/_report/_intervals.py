"""The bootstrap interval of each value. Each segment's samples are drawn on their own.

Where the counts determine the resamples, a whole block of segments is resampled at once.
Otherwise no two segments have the same samples to draw from, and they take turns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._counting import CountTable, count
from .._counting._as_samples import samples_of_batch
from .._counting._by_segment import ClassCounts, split_data, with_own_labels
from .._counting._segmented import Segmented
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Data
from .._measures._averaging import Undefined
from .._progress import progress
from .._typing import Bools, Codes, Labels
from .._uncertainty._bootstrap import BATCH_ENTRIES, Model, bootstrap
from .._uncertainty._interval import score_interval
from .._uncertainty._reliability import Reliability
from .._uncertainty._resample import Population, find_population, read_groups
from ._measure_list import parts_of
from ._values import Layout, Result, passes, uses_own_labels

_LARGEST_BLOCK = 2**9  # numbers in one resample; the added samples take far more than that


class _Drawn(NamedTuple):
    """Segments that are resampled at once."""

    segments: Codes
    im: IndicatorMatrix
    population: Population
    names: Labels  # of the labels, with a row for each segment


@dataclass
class Intervals:
    """The settings of the intervals."""

    alpha: float
    groups: Any
    n_resamples: int
    undefined: Undefined
    rng: np.random.Generator
    verbose: int

    def add_to(self, results: list[Result], segmented: Segmented, layout: Layout) -> Reliability:
        """Give the results their ends. Return the reasons not to trust them."""
        counts = segmented.counts
        reliability = Reliability(self.n_resamples, self.alpha, self.undefined)
        for result in results:
            result.extra |= {end: np.full(len(result.value), np.nan) for end in ("low", "high")}
        if self.groups is None and isinstance(counts, ClassCounts) and counts.determine_resamples:
            limit = min(BATCH_ENTRIES // self.n_resamples, _LARGEST_BLOCK)
            populations = partial(_of_counts, counts, limit)
        else:
            populations = partial(_of_samples, segmented, self.groups)
        verbose = self.verbose if len(counts.sizes) == 1 else 0
        for chosen in passes(counts, results):
            has_value = np.zeros(len(counts.sizes), dtype=bool)
            for result in chosen:
                known = np.flatnonzero(~np.isnan(result.value))
                has_value[layout.segments[known] if result.item.operator is None else known] = True
            steps = progress(
                populations(chosen, has_value, reliability),
                int(has_value.sum()),
                "segments",
                self.verbose,
                "intervals",
                lambda drawn: len(drawn.segments),
            )
            for drawn in steps:
                self._resample(drawn, chosen, layout, reliability, verbose)
        return reliability

    def _resample(
        self,
        drawn: _Drawn,
        results: list[Result],
        layout: Layout,
        reliability: Reliability,
        verbose: int,
    ) -> None:
        pairs = [(result.item.measure, result.item.operator) for result in results]
        model = Model(drawn.im, drawn.population, pairs, self.undefined)
        model.segments, model.names = drawn.segments, drawn.names
        reliability.check_size(model)
        resampled = bootstrap([model], pairs, self.n_resamples, self.rng, verbose)
        for result, [values] in zip(results, resampled, strict=True):
            rows = drawn.segments[:, None]
            if result.item.operator is None:
                rows = layout.starts[rows] + np.arange(drawn.names.shape[1])
            if not np.isnan(estimates := result.value[rows]).all():
                ends = score_interval(values, estimates, self.alpha, self.rng, reliability)
                result.extra["low"][rows], result.extra["high"][rows] = ends


def _of_counts(
    counts: ClassCounts, limit: int, results: list[Result], wanted: Bools, reliability: Reliability
) -> Iterator[_Drawn]:
    is_single = counts.sizes < 2
    reliability.note(np.flatnonzero(wanted & is_single), _only_one("sample"))
    wanted, items = wanted & ~is_single, [result.item for result in results]
    own_labels = uses_own_labels(counts, items[0])
    for block in counts.with_entries(parts_of(items), own_labels=own_labels, limit=limit):
        if (chosen := wanted[block.segments]).any():
            data, copies = samples_of_batch(block.table, chosen)
            population = find_population([data], None).of_segments(copies)
            labels = np.broadcast_to(block.labels, block.table.cells.shape[1:])[chosen]
            im, names = _matrix(data, block.table), counts.whole.classes[labels]
            yield _Drawn(block.segments[chosen], im, population, names)


def _of_samples(
    segmented: Segmented,
    groups: Any,
    results: list[Result],
    wanted: Bools,
    reliability: Reliability,
) -> Iterator[_Drawn]:
    _, counts, data, codes = segmented
    if data is None or codes is None:
        raise ValueError(
            "An interval on Dask input needs single-label samples with no weights and no groups, "
            "since only then do the counts determine the resamples. Leave out confidence_level, "
            "or .compute() the columns first."
        )
    members = None if groups is None else read_groups(groups, data.samples)
    own_labels = uses_own_labels(counts, results[0].item)
    for segment, (at, piece) in enumerate(split_data(data, codes, len(counts.sizes))):
        if not wanted[segment]:
            continue
        try:
            population = find_population([piece], None if members is None else members[at])
        except ValueError:
            noun = "sample" if groups is None else "group"
            reliability.note(np.array([segment]), _only_one(noun))
            continue
        im = _matrix(with_own_labels(piece) if own_labels else piece, counts.whole)
        yield _Drawn(np.array([segment]), im, population, im.labels[None])


def _only_one(noun: str) -> str:
    return f"There is only one {noun}, so there is no interval."


def _matrix(data: Data, like: CountTable) -> IndicatorMatrix:
    table = count(data)
    table.schema = replace(table.schema, order=like.schema.order)
    return IndicatorMatrix._of(data, table)
