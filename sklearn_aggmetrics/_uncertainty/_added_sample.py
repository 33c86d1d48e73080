"""Ends of an interval that hold where a class is small or a score nearly perfect.

Resamples can't show an error that the data happens to lack. So a Bayesian bootstrap gives random
weights to the samples and to one more: the most harmful for one end, and the most helpful for
the other. For a share such as recall, this is the interval of Clopper and Pearson.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._counting import CountTable, SampleCells, count
from .._counting._batched import added, reshaped, scaled
from .._counting._by_group import GroupCounts
from .._counting._confusion import sum_by
from .._input import Ordinal, Samples, Schema, SingleLabel
from .._input._labels import NO_LABELS
from .._measures._averaging import is_smoothed
from .._typing import Bools, Cells, Codes, Floats
from ._bootstrap import HUGE, Model, Resampled

_NEGLIGIBLE = 0.025  # an effect of one sample below this share of the interval is left out
_RAREST = 3
_MOST_CLASSES = 8  # up to here every pair of classes is tried as the added sample
_MOST_SAMPLES = 50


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
    candidates, is_possible = _candidates(whole, result, _sample_weights(model, result.operator))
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


def _sample_weights(model: Model, operator: str | None) -> Cells:
    """Return the weight of an added sample in each cell of each label: shape (4, 1, n_labels).

    It is the mean weight of the label's positives or of its negatives. With the mean of all the
    samples, one missed positive might weigh next to nothing, or as much as all the others.
    Where errors come in groups, it stands for as many entries as err together.
    """
    table, copies = model.table, model.population.unweighted
    weights = np.full(table.cells.shape, table.weights.typical)
    if copies is not None:
        plain = count(replace(model.counts.data, samples=Samples(len(copies), copies, None)))
        totals, sizes = (c + c[[2, 3, 0, 1]] for c in (table.cells, plain.cells))
        np.divide(totals, sizes, out=weights, where=sizes > 0)
    if (factor := model.population.design_effect) > 1:
        holders = model.support[[0, 1, 0, 1], 0]
        weights = _of_cluster(weights, factor, table.cells + table.cells[[2, 3, 0, 1]], holders)
    if operator == "binary":
        labels = table.labels.tolist()  # of data with one class, the positive one may be absent
        weights = weights[:, [labels.index(table.schema.positive) if len(labels) > 1 else 0]]
    return weights[:, None]


def _class_weights(model: Model) -> Floats:
    """Return the weight of an added sample of each class, which is the mean of that class."""
    population, size = model.population, len(model.table.classes)
    weights = np.full(size, model.table.weights.typical)
    if population.unweighted is None and population.design_effect == 1:
        return weights
    true = model.counts.classes[0]
    ones = np.ones(len(true)), true, np.arange(len(true) + 1)
    of_class = sparse.csr_array(ones, shape=(len(true), size))
    held = population.weights @ of_class
    totals = population.sizes @ held
    if population.unweighted is not None:
        sizes = population.unweighted @ of_class
        np.divide(totals, sizes, out=weights, where=sizes > 0)
    return _of_cluster(weights, population.design_effect, totals, population.sizes @ (held > 0))


def _of_cluster(weights: Floats, factor: float, totals: Floats, n_holders: Floats) -> Floats:
    """Scale the weights of entries, but not past what a group with that class has of it."""
    return np.maximum(weights, np.minimum(weights * factor, totals / np.maximum(n_holders, 1)))


def _candidates(whole: CountTable, result: Resampled, weights: Cells) -> tuple[CountTable, Any]:
    """Return a batch of tables of one sample each, among which the extreme ones will be.

    Also return whether each can occur in each segment.
    """
    n_labels, blank = whole.cells.shape[-1], replace(whole, samples=None, confusion=None)
    if result.operator in ("binary", None):  # each label may take its own cell
        return replace(blank, cells=np.eye(4)[:, :, None] * weights), True
    if whole.task != "multilabel" and whole.tnorm is None and len(whole.classes) > 1:
        return _pairs_of_classes(whole, result)
    if whole.samples is not None and result.operator in ("samples", "overall"):
        common = np.argsort(-whole.samples.weights[0].sum(axis=0))[:_MOST_SAMPLES]
        tp, fp, fn, tn = whole.samples.cells[:, common]
        vectors = np.hstack(
            [[tp + fn, 0 * fp, 0 * fn, fp + tn], [0 * tp, fp + tn, tp + fn, 0 * tn]]
        )
        cells = np.zeros((4, vectors.shape[1], n_labels))
        each = np.eye(vectors.shape[1]) * whole.weights.typical
        return replace(blank, cells=cells, samples=SampleCells(vectors, each)), True
    # A sample that is wrong in every label at once would widen ordinary intervals.
    labels = np.flatnonzero(_shortlist(whole).any(axis=0))
    cells = np.zeros((4, 4, len(labels), n_labels))
    cells[:, :, np.arange(len(labels)), labels] = np.eye(4)[:, :, None]
    return replace(blank, cells=cells.reshape(4, -1, n_labels) * weights), True


def _pairs_of_classes(whole: CountTable, result: Resampled) -> tuple[CountTable, Bools]:
    classes, schema = np.arange(len(whole.classes)), whole.schema
    is_tried = np.ones((whole.cells.shape[2], len(classes)), dtype=bool)  # in each segment
    if len(classes) > _MOST_CLASSES:
        is_tried[:, 1:-1] = False
        is_tried[:, : len(whole.labels)] |= _shortlist(whole)
        is_tried[:, _costliest(result)] = True
    can_be_true = is_tried.copy()
    if schema.is_one_vs_rest:  # a class that is never true is not part of the population
        if (entries := whole.confusion) is not None:  # which tells of the classes left out too
            can_be_true &= sum_by(entries.weights[0], entries.true, len(classes)) > 0
        else:
            can_be_true[:, : len(whole.labels)] &= whole.cells[0, 0] + whole.cells[2, 0] > 0
    pairs = np.meshgrid(classes[can_be_true.any(axis=0)], classes[is_tried.any(axis=0)])
    y, p = (side.ravel() for side in pairs)
    kind = Ordinal if whole.task == "ordinal" else SingleLabel
    data = kind(Samples(len(y), None, None), y, p, whole.classes, whole.labels, None, whole.task)
    each = sparse.csr_array(sparse.identity(len(y)))
    table = GroupCounts(data, result.model.table, each).table(each, result.model.parts)
    is_possible = (can_be_true[:, y] & is_tried[:, p]).T[..., None]
    return scaled(table, _class_weights(result.model)[y]), is_possible


def _costliest(result: Resampled) -> Codes:
    """Return the classes of the pairs that a cost matrix prices highest and lowest."""
    table, costs = result.model.table, result.measure._costs
    if costs is None:
        return np.empty(0, dtype=np.intp)
    occurring = np.unique(result.model.counts.classes[0])
    y, p = (side.ravel() for side in np.meshgrid(occurring, np.arange(len(table.classes))))
    each = costs.for_schema(table.schema).of_pairs(table.classes, y, p)
    effects = (each - np.median(each)) * _class_weights(result.model)[y]
    extreme = [effects.argmin(), effects.argmax()]
    return np.append(y[extreme], p[extreme])


def _shortlist(whole: CountTable) -> Bools:
    """Mark in each segment the labels that one sample affects most, and the most common one."""
    tp, fp, fn, tn = whole.cells[:, 0]
    sizes = np.array([tp + fn, tp + fp, fp + tn])
    rarest = np.where(sizes > 0, sizes, np.inf).argsort(kind="stable")[..., :_RAREST]
    marks, segments = np.zeros(tp.shape, dtype=bool), np.arange(len(tp))
    marks[segments[:, None], rarest] = marks[segments, sizes[0].argmax(axis=1)] = True
    return marks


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
