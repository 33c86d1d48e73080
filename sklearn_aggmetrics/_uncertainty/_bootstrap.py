"""Scores of paired resamples, for any number of models, measures and operators."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._counting import CountTable, Parts, SampleCells
from .._counting._batched import reshaped
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._measures import Measure
from .._measures._averaging import Aggregate, Undefined, average, parts_for, score_table, values_of
from .._progress import MOST_LINES, check_verbose, progress
from .._typing import Codes, Floats, Labels
from ..exceptions import brief
from ._resample import Population

BATCH_ENTRIES = 2**20  # of the largest array of a batch of resamples
MOST_RESAMPLES = 10**6
MOST_SCORES = 2 * 10**8  # resamples times the scores that are kept of each: 1.6 GB

# Stands for an infinite score, as a broken constraint has, in differences and quantiles.
HUGE = 1e150

Pair = tuple[Measure, str | None]


class Model:
    """One model, ready to be scored on any resample of a population."""

    def __init__(
        self,
        im: IndicatorMatrix,
        population: Population,
        pairs: Sequence[Pair],
        undefined: Undefined,
        unshared: Sequence[Any] = (),
    ) -> None:
        self.parts: Parts = tuple({part for pair in pairs for part in parts_for(*pair)})
        self.table = im._table(self.parts)
        self.population, self.undefined, self.unshared = population, undefined, set(unshared)
        self.counts = population.counts_of(im._data, self.table)
        # A formula that takes scalars would otherwise be called on every sample in each batch.
        self._on_samples: dict[Measure, tuple[Floats, Aggregate]] = {}
        # For messages: the number of each segment of the population, and its names of the labels.
        self.segments: Codes = np.zeros(1, dtype=np.intp)
        self.names: Labels = self.table.labels[None]

    @cached_property
    def position_of(self) -> dict[Any, int]:
        return {label: at for at, label in enumerate(self.table.labels.tolist())}

    @cached_property
    def batch_size(self) -> int:
        """The number of resamples to score at once."""
        *segments, n_members = self.population.sizes.shape
        widest = max(n_members, self.counts.width(self.parts))
        return max(1, BATCH_ENTRIES // (widest * math.prod(segments)))

    @cached_property
    def observed(self) -> CountTable:
        """The counts of the data as it is, with a batch axis for the segments, even if only one."""
        return self.resampled(np.atleast_2d(self.population.sizes) * 1.0)

    @cached_property
    def support(self) -> Floats:
        """How many members hold a positive of each label, and a negative: (2, segments, labels)."""
        if self.population.sizes.ndim == 1:
            return self.counts.support(self.population.sizes)[:, None]
        tp, fp, fn, tn = self.observed.cells
        size = self.population.size[:, None]
        return np.array([tp + fn, np.where(tn > size / 2, size, fp + tn)])

    def resampled(self, copies: Any) -> CountTable:
        """Count so many copies of each member. The leading axes are those of the batch."""
        if copies.ndim == 2:
            return self.counts.table(copies, self.parts)
        return reshaped(self.resampled(copies.reshape(-1, copies.shape[-1])), copies.shape[:-1])

    def without_absent(self, unshared: Sequence[Any]) -> "Model":
        """Return a model that averages over these classes only where they occur."""
        model = copy.copy(self)
        model.unshared = set(unshared)
        return model

    def score(self, table: CountTable, measure: Measure, operator: str | None) -> Aggregate:
        if self.unshared and operator in ("micro", "macro", "weighted"):
            # A class that only some models have is a label only in the resamples where it occurs.
            # If it stayed, one such prediction would make a difference in every resample.
            is_shared = np.array([label not in self.unshared for label in table.labels.tolist()])
            table = replace(table, cells=table.cells * (is_shared | table.cells[:3].any(axis=0)))
        if operator != "samples" or not isinstance(table.samples, SampleCells):
            return score_table(table, measure, operator, self.undefined)
        cells, weights = table.samples
        known = self._on_samples.get(measure)
        if known is None or not np.array_equal(known[0], cells):
            known = self._on_samples[measure] = cells, values_of(cells, measure, self.undefined)
        return average(known[1], cells, operator, self.undefined, weights)


@dataclass(slots=True)
class Resampled:
    """One model's score under one measure and operator, in every resample."""

    model: Model
    measure: Measure
    operator: str | None
    # The axes: the resamples, any segments of the population, and under operator None the labels.
    values: Floats
    undefined: Any = 0  # the share of resamples in which each value of the mean is undefined

    @property
    def by_segment(self) -> Floats:
        """The values with all three axes, of which the last two may have length 1."""
        return self.values.reshape(len(self.values), len(self.model.segments), -1)


def unshared_classes(matrices: Sequence[IndicatorMatrix]) -> list[Any]:
    """Return the classes that only some models have."""
    counts = Counter(label for im in matrices for label in im.labels.tolist())
    return [label for label, n in counts.items() if n < len(matrices)]


def bootstrap(
    models: Sequence[Model],
    pairs: Sequence[Pair],
    n_resamples: int,
    rng: np.random.Generator,
    verbose: int = 0,
) -> list[list[Resampled]]:
    """Score every model on the same resamples; return a list for each (measure, operator)."""
    check_size(models, pairs, n_resamples)
    shape = n_resamples, *models[0].population.sizes.shape[:-1]
    results = [
        [
            Resampled(m, measure, op, np.empty(shape + m.table.labels.shape * (op is None)))
            for m in models
        ]
        for measure, op in pairs
    ]
    at_once = min(model.batch_size for model in models)
    if verbose:
        at_once = min(at_once, math.ceil(n_resamples / MOST_LINES))
    batches, done = models[0].population.draw(n_resamples, at_once, rng), 0
    for copies in progress(batches, n_resamples, "resamples", verbose, "bootstrap", len):
        for model, own in zip(models, zip(*results, strict=True), strict=True):
            table = model.resampled(copies)
            for result in own:
                values, missing = model.score(table, result.measure, result.operator)
                result.values[done : done + len(copies)] = values.clip(-HUGE, HUGE)
                if result.operator != "samples":
                    result.undefined += missing.sum(axis=0) / n_resamples
        done += len(copies)
    return results


def restore_infinite(values: Any) -> Floats:
    return np.where(np.abs(values) > 1e-10 * HUGE, np.copysign(np.inf, values), values)


def check_settings(confidence_level: Any, n_resamples: Any, verbose: Any) -> None:
    if not isinstance(confidence_level, Real) or not 0 < float(confidence_level) < 1:
        raise ValueError(
            "confidence_level must lie between 0 and 1, such as 0.95, not "
            f"{brief(confidence_level)}."
        )
    if not isinstance(n_resamples, Integral) or int(n_resamples) < 2:
        raise ValueError(
            "n_resamples must be a whole number of 2 or more, such as 2000, not "
            f"{brief(n_resamples)}."
        )
    if int(n_resamples) > MOST_RESAMPLES:
        raise ValueError(
            f"n_resamples is above the limit of {MOST_RESAMPLES:,}. Pass fewer: 2000 are enough "
            "for a 95% interval, and 100,000 for a 99.9% interval."
        )
    check_verbose(verbose)


def check_size(models: Sequence[Model], pairs: Sequence[Pair], n_resamples: int) -> None:
    """Refuse before the resampled scores are allocated."""
    n_scores = sum(1 if op else len(model.table.labels) for _, op in pairs for model in models)
    if n_scores * int(n_resamples) > MOST_SCORES:
        raise ValueError(
            f"{n_resamples:,} resamples of {n_scores:,} scores are above the limit of "
            f"{MOST_SCORES:,} resampled scores. Pass n_resamples={MOST_SCORES // n_scores} or "
            "fewer, or ask for fewer labels, measures or models at once."
        )
