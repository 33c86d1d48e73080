"""Scores of paired resamples, for any number of models, measures and operators."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .._counting._by_group import LabelCells, RowWeights
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._measures import Measure
from .._measures._averaging import Undefined, aggregate
from .._measures._formula import Formula
from .._progress import check_verbose
from .._typing import Cells, Floats
from ._resample import Units

_BATCH_ENTRIES = 2**20  # of the largest array of a batch of resamples
_PROGRESS_STEPS = 10


@dataclass(slots=True)
class Resampled:
    """One model's score under one measure and operator, in every resample."""

    im: IndicatorMatrix
    measure: Measure
    operator: str | None
    values: Floats  # shape (n_resamples,), or (n_resamples, n_labels) under operator None
    support: Floats | None  # as in ``LabelCells``; None if only rows are averaged
    undefined: Any = 0  # the share of resamples in which each unit of the mean is undefined


class _Evaluated(NamedTuple):
    """A measure that knows its values on cells that all resamples share.

    A formula that takes scalars would otherwise be called on every row again in each batch.
    """

    name: str
    fn: Formula
    fallback: float | None
    sign: int

    @classmethod
    def on(cls, cells: Cells, measure: Measure) -> "_Evaluated":
        values = measure.fn.on_cells(cells)
        known = Formula(lambda *_: values, vectorized=True)
        return cls(measure.name, known, measure.fallback, measure.sign)


class _Model:
    """Scores the resamples of one model, a batch at a time."""

    def __init__(
        self,
        im: IndicatorMatrix,
        units: Units,
        items: Sequence[tuple[Measure, str | None]],
        n_resamples: int,
        unshared: list[Any],
    ) -> None:
        self._table = im._table()
        self._unshared = [at for at, label in enumerate(im.labels.tolist()) if label in unshared]
        by_sample = [measure for measure, operator in items if operator == "samples"]
        self._labels = LabelCells(im, units) if len(by_sample) < len(items) else None
        self._rows = samples = RowWeights(im, units) if by_sample else None
        self._on_samples = (
            {m: _Evaluated.on(samples.cells, m) for m in by_sample} if samples else {}
        )
        support = None if self._labels is None else self._labels.support
        self.results = []
        for measure, operator in items:
            shape = (n_resamples, len(self._table.labels)) if operator is None else (n_resamples,)
            self.results.append(Resampled(im, measure, operator, np.empty(shape), support))

    @property
    def width(self) -> int:
        """The most numbers that one resample takes in any array."""
        n_cells = 0 if self._labels is None else self._table.cells.size
        return max(n_cells, 0 if self._rows is None else self._rows.cells.shape[1])

    def score(self, counts: Floats, start: int, undefined: Undefined) -> None:
        cells = None if self._labels is None else self._labels.of(counts)
        if cells is not None and self._unshared:
            # Kept where it is not predicted, one stray row would give a lead in every resample.
            cells[..., self._unshared] *= cells[1][:, self._unshared] > 0
        weights = None if self._rows is None else self._rows.of(counts)
        for result in self.results:
            measure, operator = result.measure, result.operator
            if operator == "samples":
                assert self._rows is not None
                known = self._on_samples[measure]
                values, _ = aggregate(self._rows.cells, known, operator, undefined, weights)
            else:
                assert cells is not None
                chosen = self._table.positive_cells(cells) if operator == "binary" else cells
                values, missing = aggregate(chosen, measure, operator, undefined)
                result.undefined += missing.sum(axis=0) / len(result.values)
            result.values[start : start + len(counts)] = values


def unshared_classes(matrices: Sequence[IndicatorMatrix]) -> list[Any]:
    """Return the classes that only some models have: predicted by those, and never true."""
    counts = Counter(label for im in matrices for label in im.labels.tolist())
    return [label for label, n in counts.items() if n < len(matrices)]


def bootstrap(
    matrices: Sequence[IndicatorMatrix],
    items: Sequence[tuple[Measure, str | None]],
    units: Units,
    *,
    n_resamples: int,
    undefined: Undefined,
    rng: np.random.Generator,
    verbose: int,
) -> list[list[Resampled]]:
    """Score every model on the same resamples; return a list for each (measure, operator)."""
    began, unshared = time.perf_counter(), unshared_classes(matrices)
    models = [_Model(im, units, items, n_resamples, unshared) for im in matrices]
    widths = [len(units.sizes), *(model.width for model in models)]
    at_once = max(1, _BATCH_ENTRIES // max(widths))
    if verbose:
        at_once = min(at_once, math.ceil(n_resamples / _PROGRESS_STEPS))
    done = 0
    for counts in units.draw(n_resamples, at_once, rng):
        for model in models:
            model.score(counts, done, undefined)
        step, done = done * _PROGRESS_STEPS // n_resamples, done + len(counts)
        if verbose and done * _PROGRESS_STEPS // n_resamples > step:
            elapsed = time.perf_counter() - began
            print(f"[bootstrap] {done} of {n_resamples} resamples, {elapsed:.1f} s", flush=True)
    return [list(row) for row in zip(*(model.results for model in models), strict=True)]


def check_settings(confidence_level: Any, n_resamples: Any, verbose: Any) -> None:
    if not isinstance(confidence_level, Real) or not 0 < float(confidence_level) < 1:
        raise ValueError(
            f"confidence_level must lie between 0 and 1, such as 0.95, not {confidence_level!r}."
        )
    if not isinstance(n_resamples, Integral) or int(n_resamples) < 2:
        raise ValueError(
            f"n_resamples must be a whole number of 2 or more, such as 2000, not {n_resamples!r}."
        )
    check_verbose(verbose)
