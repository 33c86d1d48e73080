"""The bootstrap interval of each value. Each segment's samples are drawn on their own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._counting import CountTable, count
from .._counting._by_segment import SegmentCounts, split_counts, split_data, with_own_labels
from .._counting._segmented import Segmented
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._input import Data
from .._measures._averaging import Undefined
from .._progress import progress
from .._typing import Codes
from .._uncertainty._bootstrap import Model, bootstrap
from .._uncertainty._interval import score_interval
from .._uncertainty._reliability import Reliability
from .._uncertainty._resample import find_population, read_groups
from ._notes import message_of
from ._values import Layout, Result, uses_own_labels


@dataclass
class Intervals:
    """The settings of the intervals."""

    alpha: float
    groups: Any
    n_resamples: int
    undefined: Undefined
    rng: np.random.Generator
    verbose: int

    def add_to(self, results: list[Result], segmented: Segmented, layout: Layout) -> dict[int, str]:
        """Give the results their ends. Return why the intervals of some segments are unreliable."""
        size, reasons = len(segmented.keys), {}
        for result in results:
            result.extra |= {end: np.full(len(result.value), np.nan) for end in ("low", "high")}
        pieces = enumerate(_samples_of_segments(segmented, self.groups))
        for at, (data, groups) in progress(pieces, size, "segments", self.verbose, "intervals"):
            rows = [(result, layout.rows_of(at, result.item)) for result in results]
            known = [(result, own) for result, own in rows if not np.isnan(result.value[own]).all()]
            if known and (reason := self._of_segment(data, groups, known, segmented.counts)):
                reasons[at] = reason
        return reasons

    def _of_segment(
        self,
        data: Data,
        groups: Codes | None,
        results: list[tuple[Result, slice]],
        counts: SegmentCounts,
    ) -> str | None:
        try:
            population = find_population([data], groups)
        except ValueError:
            noun = "sample" if groups is None else "group"
            return f"There is only one {noun}, so there is no interval."
        reliability = Reliability(population, self.n_resamples, self.alpha, self.undefined)
        verbose = self.verbose if len(counts.sizes) == 1 else 0
        for own_labels in (True, False):
            chosen = [
                pair for pair in results if uses_own_labels(counts, pair[0].item) == own_labels
            ]
            if not chosen:
                continue
            pairs = [(result.item.measure, result.item.operator) for result, _ in chosen]
            im = _matrix(with_own_labels(data) if own_labels else data, counts.whole)
            model = Model(im, population, pairs, self.undefined)
            resampled = bootstrap([model], pairs, self.n_resamples, self.rng, verbose)
            for (result, rows), [values] in zip(chosen, resampled, strict=True):
                estimates = result.value[rows]
                ends = score_interval(values, estimates, self.alpha, self.rng, reliability)
                for name, end in zip(("low", "high"), ends, strict=True):
                    result.extra[name][rows] = np.where(np.isnan(estimates), np.nan, end)
        return message_of(reliability.warn)


def _matrix(data: Data, whole: CountTable) -> IndicatorMatrix:
    im = IndicatorMatrix.__new__(IndicatorMatrix)
    im._data, im._stored = data, count(data)
    im._stored.schema = replace(im._stored.schema, order=whole.schema.order)
    return im


def _samples_of_segments(segmented: Segmented, groups: Any) -> Iterator[tuple[Data, Codes | None]]:
    """Yield each segment's data, and the group of each of its entries."""
    _, counts, data, codes = segmented
    if groups is None and (rebuilt := split_counts(counts)) is not None:
        return ((piece, None) for piece in rebuilt)
    if data is None or codes is None:
        raise ValueError(
            "An interval on Dask input needs single-label samples with no weights and no groups, "
            "since only then do the counts determine the resamples. Leave out confidence_level, "
            "or .compute() the columns first."
        )
    members = None if groups is None else read_groups(groups, data.samples)
    pieces = split_data(data, codes, len(counts.sizes))
    return ((piece, None if members is None else members[at]) for at, piece in pieces)
