"""Ends of an interval that hold where a class is small or a score nearly perfect.

Resamples can't show an error that the data happens to lack. So a Bayesian bootstrap gives random
weights to the samples and to one more: the most harmful for one end, and the most helpful for
the other. For a share such as recall, this is the interval of Clopper and Pearson.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._counting import CountTable
from .._counting._batched import added, reshaped, scaled
from .._input import Schema
from .._input._labels import NO_LABELS
from .._measures._averaging import is_smoothed
from .._typing import Bools, Codes, Floats
from ._bootstrap import HUGE, Resampled
from ._candidate_samples import candidate_samples

_NEGLIGIBLE = 0.025  # an effect of one sample below this share of the interval is left out


class AddedSample(NamedTuple):
    """A row for each segment: of each label under operator None, and otherwise of one entry."""

    low: Floats  # NaN where the added sample makes no difference
    high: Floats
    has_step: Bools  # whether the score jumps within the interval


def added_sample_limits(
    result: Resampled, low: Floats, high: Floats, alpha: float, rng: np.random.Generator
) -> AddedSample:
    """Return the ends of the Bayesian bootstrap, given those of the ordinary one."""
    model, n_resamples = result.model, len(result.values)
    sizes, by_label = np.atleast_2d(model.population.sizes), result.operator in ("binary", None)
    size = sizes.sum(axis=1)

    def view(table: CountTable) -> CountTable:
        if result.operator != "binary":
            return table
        return replace(table, schema=_ONE_LABEL, cells=table.positive_cells())

    def score(table: CountTable) -> Floats:
        values = model.score(table, result.measure, None if by_label else result.operator).value
        return values.clip(-HUGE, HUGE).reshape(len(values), *low.shape)

    def restored(table: CountTable) -> CountTable:
        """Give each label its stated prevalence again, which is not an estimate."""
        if strata is None or not by_label:
            return table
        wanted, found = (cells + cells[[2, 3, 0, 1]] for cells in (whole.cells, table.cells))
        return replace(table, cells=table.cells * wanted / np.where(found > 0, found, 1))

    strata = model.population.strata
    whole = view(reshaped(model.observed, (1, len(sizes))))
    candidates, is_possible = candidate_samples(whole, result)
    with_each = added(whole, reshaped(candidates, (candidates.cells.shape[1], 1)))
    effects = score(restored(scaled(with_each, size / (size + 1)))) - score(whole)
    if by_label and not is_smoothed(result.measure, model.undefined):
        # A fallback value has no uncertainty that one sample could show.
        effects[:, model.score(whole, result.measure, None).undefined[0]] = 0
    effects = np.nan_to_num(effects) * is_possible
    has_gap = _has_gap(result.by_segment, alpha)
    matters = has_gap | (np.abs(effects).max(axis=0) > _NEGLIGIBLE * (high - low))
    if not matters.any():
        return AddedSample(low * np.nan, high * np.nan, matters)

    ends = [_chosen(candidates, at) for at in (effects.argmin(axis=0), effects.argmax(axis=0))]
    values, at_once = np.empty((2, n_resamples, *low.shape)), model.batch_size
    shapes = np.column_stack([sizes, np.ones(len(sizes))])
    for start in range(0, n_resamples, at_once):
        shares = rng.standard_gamma(shapes, (min(at_once, n_resamples - start), *shapes.shape))
        shares *= (size / shares.sum(axis=-1))[..., None]
        if strata is not None and not (by_label and len(strata) == 3):
            model.population.keep_class_weights(shares[:, 0, :-1])
        table = view(model.resampled(shares[..., :-1]))
        for side, sample in zip(values, ends, strict=True):
            side[start : start + at_once] = score(
                restored(added(table, scaled(sample, shares[..., -1])))
            )
    lows, highs = (
        _quantiles(v, q) for v, q in zip(values, (alpha / 2, 1 - alpha / 2), strict=True)
    )
    lows = np.where(matters & (effects.min(axis=0) < 0), lows, np.nan)
    highs = np.where(matters & (effects.max(axis=0) > 0), highs, np.nan)
    # Few samples leave gaps between resamples too, but only a step does under smooth weights.
    return AddedSample(lows, highs, has_gap & _has_gap(np.concatenate(values), alpha))


_ONE_LABEL = Schema("multilabel", np.zeros(1, dtype=np.int64), NO_LABELS)


def _chosen(candidates: CountTable, at: Codes) -> CountTable:
    """Take one table of the batch for each segment; under operator None, for each label too."""
    cells = np.take_along_axis(candidates.cells, at[None], axis=1)
    samples, confusion = (
        part and part._replace(weights=part.weights[at[:, 0]])
        for part in (candidates.samples, candidates.confusion)
    )
    return replace(candidates, cells=cells, samples=samples, confusion=confusion)  # type: ignore[arg-type]


def _central(values: Floats, alpha: float) -> tuple[Floats, Codes, Codes]:
    """Sort each column, and find the positions of the ends of its central part."""
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    first = np.maximum(np.ceil(alpha / 2 * (last + 2) - 1.5), 0).astype(np.intp)
    return np.sort(values, axis=0), np.minimum(first, last), np.maximum(last - first, 0)


def _quantiles(values: Floats, level: float) -> Floats:
    """Return values that occur: one between the two sides of a step never does."""
    ordered, first, last = _central(values, 2 * min(level, 1 - level))
    return np.take_along_axis(ordered, (first if level < 0.5 else last)[None], axis=0)[0]


def _has_gap(values: Floats, alpha: float) -> Bools:
    """Tell for each column whether a quarter of its central range holds no value."""
    ordered, first, last = _central(values, alpha)
    low, high = np.take_along_axis(ordered, np.array([first, last]), axis=0)
    gaps = np.fmax.reduce(np.diff(ordered.clip(low, high), axis=0), axis=0)
    return np.asarray((gaps > (high - low) / 4) & (high - low > 1e-9 * np.abs(high)))
