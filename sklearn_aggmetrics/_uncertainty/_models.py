"""Models that are ready to be scored on any draw, for a whole test set or a block of segments."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._checks._input import misordered_index
from .._counting import CountTable, ImageCells, Parts, count
from .._counting._by_group import GroupCounts, laid_out, reshaped
from .._counting._by_image import count_images, with_classes
from .._counting._by_segment import with_own_labels
from .._counting._table import channels_in
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._findings import Finding
from .._input import Data, DenseMultilabel, Samples, Schema, SingleLabel
from .._input._codes import recode
from .._input._data import hashed
from .._input._frames import Coded
from .._input._labels import concatenate, positions, read_labels, real_classes
from .._measures import Objective
from .._measures._averaging import AVERAGES, has_two_classes
from .._typing import Bools, Cells, Codes, Floats, Labels
from ._population import Population, find_population, identity, ratio, read_groups

_LARGEST_BLOCK = 2**9  # confusion entries of the segments that are drawn at once
_N_SUBSETS, _SUBSETS_AT_ONCE = 200, 10
# For tp, fp, fn and tn: the cell with the same truth, with the same prediction, and with neither.
SAME_TRUTH, SAME_PREDICTION, OPPOSITE = [2, 3, 0, 1], [1, 0, 3, 2], [3, 2, 1, 0]


class Predictions(NamedTuple):
    """One model's snapshot, and the table of the data that it is, or is a part of."""

    data: Data
    table: CountTable

    def with_labels(self, labels: Labels) -> "Predictions":
        """Score these classes of single-label data. Any other is still counted as an error."""
        data, table = self
        assert isinstance(data, SingleLabel)
        assert data.names is not None
        others = table.classes[positions(labels, table.classes) < 0]
        task = "multiclass" if len(labels) > 2 else table.task
        schema = replace(table.schema, task=task, labels=labels, others=others)
        y, p = (recode(Coded(codes, data.names), schema.classes) for codes in (data.y, data.p))
        data = replace(data, y=y, p=p, names=schema.classes, labels=labels, task=task)
        images = None
        if isinstance(table.samples, ImageCells):
            images = with_classes(table.samples, table.classes, schema.classes)
        return Predictions(data, laid_out(replace(table, samples=images, confusion=None), schema))

    @property
    def has_open_classes(self) -> bool:
        """Whether its labels are the classes that happen to occur, true or predicted."""
        schema = self.table.schema
        has_classes = isinstance(self.data, SingleLabel) and schema.is_one_vs_rest
        return has_classes and not schema.are_labels_given

    def averages_over_true_classes(self, objective: Objective) -> bool:
        """Tell whether a comparison leaves the classes that are never true out of an average."""
        table = self.table
        if objective.operator == "samples" and table.is_elementwise and has_two_classes(table):
            return False
        return self.has_open_classes and objective.compares_over_true_classes


class Dataset(NamedTuple):
    """One test set, with the predictions of one or more models."""

    models: Sequence[Predictions]
    groups: Codes | None = None  # of each observed entry, as ``read_groups`` codes them
    segments: Codes | None = None  # likewise; None if there is only one


def read_dataset(
    matrices: Sequence[IndicatorMatrix], groups: Any
) -> tuple[Dataset, Finding | None]:
    """Describe models on the same samples, given the user's groups. Find a misordered index."""
    samples = matrices[0]._data.samples
    codes = None if groups is None else read_groups(groups, samples)
    if codes is not None or samples.is_elementwise:
        _check_several(samples, codes)
    indexed = [matrix._index for matrix in matrices if matrix._index is not None]
    y_true = pd.DataFrame(index=indexed[0]) if indexed and groups is not None else None
    models = [Predictions(matrix._data, matrix._table()) for matrix in matrices]
    return Dataset(models, codes), misordered_index({"y_true": y_true, "groups": groups})


def _check_several(samples: Samples, groups: Codes | None) -> None:
    starts = samples.image_starts if samples.is_elementwise else slice(None)
    owners = np.arange(len(samples.image_starts)) if groups is None else groups[starts]
    if samples.weights is not None:
        owners = owners[samples.weights[starts] > 0]
    if owners.min() < owners.max():
        return
    if groups is None:
        noun, remedy = "samples", ": with elementwise=True, whole images or sentences are drawn"
    else:
        noun, remedy = "groups", ", or leave out groups to draw the samples"
    raise ValueError(
        f"An interval needs two {noun} or more, but only one is observed and has weight. Pass "
        f"more data{remedy}."
    )


@dataclass(eq=False)
class Model:
    """One model's predictions of the distinct samples of a population."""

    predictions: Predictions
    population: Population
    layout: Schema | None = None  # the order of the labels, if another model has another
    _variants: dict[tuple[Hashable, ...], Self] = field(default_factory=dict, init=False)
    _subsets: dict[tuple[float, Parts], list[CountTable]] = field(default_factory=dict, init=False)

    @cached_property
    def counts(self) -> GroupCounts:
        return GroupCounts(*self.predictions, self.population.members, self.population.by_image)

    def counts_of(self, dealt: sparse.csr_array | None) -> GroupCounts:
        """Tabulate the batches that the members are dealt into, if they are."""
        if dealt is None:
            return self.counts
        members, by_image = self.population.members, self.population.by_image
        by_image = None if by_image is None else dealt @ by_image
        return GroupCounts(*self.predictions, sparse.csr_array(dealt @ members), by_image)

    @cached_property
    def observed(self) -> CountTable:
        """The cells of the data as it is, with a batch axis for the segments."""
        return self.table(self.population.copies)

    @cached_property
    def n_samples(self) -> Cells:
        """The same cells with no weights."""
        return self.of_samples(self.population.moments[0])

    def of_samples(self, weights: Floats) -> Cells:
        """Return the cells with these weights of the distinct samples."""
        if not self.population.is_grouped:
            return self.table(weights).cells
        singly = GroupCounts(*self.predictions, identity(weights.shape[-1]))
        return self.table(weights, counts=singly).cells

    @property
    def has_classes(self) -> bool:
        """Whether each sample has one true and one predicted class."""
        return isinstance(self.predictions.data, SingleLabel)

    @cached_property
    def is_weighted_by_class(self) -> bool:
        """Whether there are weights, and they are known to depend on the true class alone."""
        population, data = self.population, self.predictions.data
        if not (population.is_weighted and self.has_classes):
            return False
        totals, squares, cubes = (np.bincount(data.y, own.sum(0)) for own in population.moments[1:])
        # With no error, weights that depend on the predicted class would look the same.
        is_known = population.strata is not None or (data.y != data.p).any()
        return bool(is_known and np.allclose(totals * cubes, squares**2, rtol=1e-9, atol=0))

    def table(
        self, copies: Floats, parts: Parts = (), counts: GroupCounts | None = None
    ) -> CountTable:
        """Count so many copies of each member. The leading axes are those of the batch."""
        if len(copies.shape) > 2:
            flat = self.table(copies.reshape(-1, copies.shape[-1]), parts, counts)
            return reshaped(flat, copies.shape[:-1])
        table = (counts or self.counts).table(copies, parts)
        return table if self.layout is None else laid_out(table, self.layout)

    def subsets(self, share: float, parts: Parts, rng: np.random.Generator) -> list[CountTable]:
        """Count random subsets with this share of the members, once for all objectives."""
        if (share, parts) not in self._subsets:
            sizes = np.ceil(self.population.shapes)
            weights = ratio(self.population.copies, sizes, 0.0)
            shape = _SUBSETS_AT_ONCE, *sizes.shape
            self._subsets[share, parts] = [
                self.table(weights * rng.binomial(sizes.astype(np.int64), share, shape), parts)
                for _ in range(_N_SUBSETS // _SUBSETS_AT_ONCE)
            ]
        return self._subsets[share, parts]

    def differs_from(self, other: "Model") -> Bools:
        """Tell for each member whether another model of the population predicts it otherwise."""
        return np.asarray(self.population.members @ self.disagreements(other) > 0)

    def disagreements(self, other: "Model") -> Bools:
        """Tell that for each distinct sample. Each model numbers its classes in its own way."""
        own, rival = self.predictions.data, other.predictions.data
        if isinstance(own, SingleLabel) and isinstance(rival, SingleLabel):
            assert own.names is not None
            assert rival.names is not None
            return np.asarray(positions(own.names, rival.names)[rival.p] != own.p)
        labels, rival_labels = self.predictions.table.labels, other.predictions.table.labels
        at = positions(rival_labels, labels)
        if np.array_equal(at, np.arange(len(at))) or len(labels) != len(rival_labels):
            return np.asarray(self._predicted != other._predicted)
        blocks = zip(own.blocks(), rival.blocks(), strict=True)
        return np.concatenate(
            [(first.p != second.p[:, at]).any(axis=1) for first, second in blocks]
        )

    @cached_property
    def _predicted(self) -> Codes:
        return self.predictions.data.signatures()[1]

    def scored_by(
        self, objective: Objective, labels: Labels, over_true_classes: bool | Labels
    ) -> Self:
        """Return the model with the classes that an objective needs.

        ``labels`` are those to give a value each, under operator None. ``over_true_classes``
        may list those that a macro mean is confined to.
        """
        table = self.predictions.table
        if not (self.has_classes and table.schema.is_one_vs_rest):
            return self
        if objective.operator in AVERAGES:
            labels = self._averaged_labels(objective, over_true_classes)
        elif objective.operator is not None:
            labels = concatenate(table.labels, _absent_classes(table, objective))
        key = tuple(labels.tolist())
        if key == tuple(table.labels.tolist()):
            return self
        if key not in self._variants:
            self._variants[key] = replace(self, predictions=self.predictions.with_labels(labels))
        return self._variants[key]

    def _averaged_labels(self, objective: Objective, over_true_classes: bool | Labels) -> Labels:
        labels = self.predictions.table.labels
        if over_true_classes is False or not self.predictions.averages_over_true_classes(objective):
            return labels
        if objective.operator == "macro" and not isinstance(over_true_classes, bool):
            return over_true_classes
        return np.asarray(labels[self.observed.is_true])


def _absent_classes(table: CountTable, objective: Objective) -> Labels:
    """Return the classes that the data happens to lack, although the measure prices them."""
    wanted = table.classes
    if objective.operator == "binary" and len(real_classes(table.classes)) == 1:
        wanted = read_labels([table.positive])
    elif (costs := objective.measure._costs) is not None:
        wanted = costs.for_schema(table.schema).true_classes(table.classes)
    return wanted[positions(table.classes, wanted) < 0]


class ModelsOnSegments(NamedTuple):
    """A block of segments that are drawn at once, and the models of all the test sets on them."""

    segments: Codes
    models: list[Model]


def blocks_of(
    datasets: Sequence[Dataset], n_segments: int, objectives: Iterable[Objective], own_labels: bool
) -> Iterator[ModelsOnSegments]:
    """Yield the segments that have weight. Only a single test set can have segments.

    With ``own_labels``, the labels of a segment are the classes that occur in it.
    """
    parts = tuple({part for objective in objectives for part in objective.parts})
    if datasets[0].segments is None:
        models = _models(datasets, 1, parts, own_labels=False)
        yield ModelsOnSegments(np.zeros(1, dtype=np.intp), models)
        return
    [dataset] = datasets
    split = _SortedTestSet(dataset, n_segments, parts)
    for alike in split.by_kind():
        at_once = max(1, _LARGEST_BLOCK // split.n_entries[alike].max())
        for start in range(0, len(alike), at_once):
            segments = alike[start : start + at_once]
            models = _models([split.take(segments)], len(segments), parts, own_labels)
            yield ModelsOnSegments(segments, models)


def _models(
    datasets: Sequence[Dataset], n_segments: int, parts: Parts, own_labels: bool
) -> list[Model]:
    models, first = [], datasets[0].models[0].table
    for given, groups, segments in datasets:
        if own_labels:
            given = [_with_own_labels(own) for own in given]
        population = find_population(
            [own.data for own in given], parts, groups, segments, n_segments
        )
        for data, table in given:
            is_moved = table.labels.tolist() != first.labels.tolist()
            layout = first.schema if is_moved and not isinstance(data, SingleLabel) else None
            images = None
            if table.is_elementwise and "samples" in parts:  # the distinct samples don't tell them
                images = count_images(data, table)
            like = replace(table, samples=images, confusion=None)
            distinct = Predictions(data.take(population.examples), like)
            models.append(Model(distinct, population, layout))
    return models


def _with_own_labels(predictions: Predictions) -> Predictions:
    data = with_own_labels(predictions.data)
    table = count(data)
    table.schema = replace(table.schema, order=predictions.table.schema.order)
    return Predictions(data, table)


class _SortedTestSet:
    """A test set in order of its segments. Those of one kind have the same classes."""

    def __init__(self, dataset: Dataset, n_segments: int, parts: Parts) -> None:
        assert dataset.segments is not None
        codes, first = dataset.segments, dataset.models[0].data
        self._dataset, self._order = dataset, np.argsort(codes, kind="stable")
        self._sizes = np.bincount(codes, minlength=n_segments)
        self._starts = self._sizes.cumsum() - self._sizes
        # ``take`` would unpack all the bits again for each segment.
        self._matrices = [
            data.matrices() if isinstance(data, DenseMultilabel) else []
            for data, _ in dataset.models
        ]
        self._has_weight = np.bincount(codes, first.samples.weights, n_segments) > 0
        self._kinds = np.zeros(n_segments, dtype=np.uint64)
        self.n_entries = np.full(n_segments, _LARGEST_BLOCK)
        is_grouped = dataset.groups is not None or first.samples.is_elementwise
        if isinstance(first, SingleLabel) and not is_grouped and not channels_in(parts):
            self._find_kinds(codes, [first.y, *(data.p for data, _ in dataset.models)])

    def by_kind(self) -> list[Codes]:
        """Return the segments that have weight, with those of one kind together."""
        segments = np.flatnonzero(self._has_weight)
        if not len(segments):
            return []
        kinds = hashed(self._kinds[segments])
        order = np.argsort(kinds, kind="stable")
        ends = np.flatnonzero(np.diff(kinds[order])) + 1
        return list(np.split(segments[order], ends))

    def take(self, segments: Codes) -> Dataset:
        sizes, groups = self._sizes[segments], self._dataset.groups
        new_starts = sizes.cumsum() - sizes
        offsets = (self._starts[segments] - new_starts).repeat(sizes)
        at = self._order[np.arange(len(offsets)) + offsets]
        models = []
        for (data, table), matrices in zip(self._dataset.models, self._matrices, strict=True):
            # The whole has the prevalence, and a segment keeps its weights.
            data = replace(data, samples=replace(data.samples, prevalence=None))
            if isinstance(data, DenseMultilabel):
                taken = [None if matrix is None else matrix[at] for matrix in matrices]
                data = data.of(data.samples.take(at), taken, data.schema)
            else:
                data = data.take(at)
            models.append(Predictions(data, table))
        numbers = np.arange(len(segments)).repeat(sizes)
        return Dataset(models, None if groups is None else groups[at], numbers)

    def _find_kinds(self, codes: Codes, sides: list[Codes]) -> None:
        n_entries = np.ones(len(self._kinds))
        for at, side in enumerate(sides):
            width = int(side.max()) + 1
            segment, label = np.divmod(pd.unique(codes.astype(np.int64) * width + side), width)
            np.add.at(self._kinds, segment, hashed(at, label))
            n_entries *= np.bincount(segment, minlength=len(n_entries))
        self.n_entries = n_entries.clip(4, _LARGEST_BLOCK).astype(np.intp)
