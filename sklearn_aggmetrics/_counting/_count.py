"""Any kind of data, sent to the code that counts its cells, its accuracy or its confusions."""

from collections.abc import Iterator

import numpy as np

from .._input import (
    Data,
    DenseMultilabel,
    Indicators,
    Ordinal,
    Schema,
    SingleLabel,
    Soft,
    SparseMultilabel,
)
from .._input._tnorms import name_of_tnorm
from .._typing import Array, Floats, Labels
from ._by_image import count_images
from ._column_sums import count_sums
from ._confusion import confusion_of_data, known_confusion
from ._multilabel import count_dense, count_sparse, dense_samples, sparse_samples
from ._ordinal import count_ordinal
from ._single_label import count_single_label, samples_from_totals, single_label_samples
from ._soft import (
    count_soft,
    distribution_blocks,
    if_observed,
    independent_blocks,
    narrow_blocks,
    soft_samples,
)
from ._table import (
    Confusion,
    CountTable,
    Parts,
    SampleCells,
    channels_in,
    check_dense_size,
    group_samples,
    needs_confusion,
)


def count(data: Data) -> CountTable:
    """Count the cells of each label."""
    match data:
        case Ordinal():
            table = CountTable(Schema.of_order(data.names, data.pos_label), count_ordinal(data))
        case SingleLabel():
            table = count_single_label(data)
            table.schema.reading = data.reading
            if data.task == "binary":  # as the user said, or as one column of scores implies
                table.max_classes, table.from_scores = 2, True
        case DenseMultilabel():
            table = CountTable(data.schema, count_dense(data), dependence="multilabel")
        case SparseMultilabel():
            table = CountTable(data.schema, count_sparse(data), dependence="multilabel")
        case Soft():
            table = CountTable(data.schema, count_soft(data), dependence="soft")
            table.tnorm = name_of_tnorm(data.tnorm)
            # Soft cells need not add up to the weight of the samples, unless all are of one class.
            table.closed = len(table.classes) > 1
            table.max_classes = 2 if table.task == "binary" else None
    table.weights = weights = data.samples.summary
    table.is_elementwise = data.samples.is_elementwise
    if data.samples.prevalence is not None:
        table.dependence = "reweighted"
    elif table.is_elementwise:
        table.dependence = "elementwise"
    elif weights.n_samples and (weights.lightest != 1 or weights.total != weights.n_samples):
        table.dependence = table.dependence or "weighted"
    return table


def add_parts(data: Data, table: CountTable, parts: Parts) -> None:
    """Give the table of this data the parts that it lacks, of those that the data has."""
    if channels := [own for own in channels_in(parts) if own not in (table.sums or {})]:
        table.sums = (table.sums or {}) | count_sums(data, channels)
    if "samples" in parts and table.samples is None:
        counter = count_images if table.is_elementwise else count_samples
        table.samples = counter(data, table)
    if needs_confusion(table, parts) and table.confusion is None and isinstance(data, SingleLabel):
        table.confusion = known_confusion(table) or confusion_of_data(data, table.classes)


def count_samples(data: Data, table: CountTable) -> SampleCells:
    """Count the distinct cells of the samples, given the table of the same data."""
    if isinstance(data, SingleLabel):
        if not len(table.others):
            return samples_from_totals(table.cells)
        data = data.snapshot()
    parts = cells_by_sample(data)
    if isinstance(data, Indicators) and data.observed is not None and not data.is_soft:
        parts = ((cells, if_observed(weights, cells.any(axis=0))) for cells, weights in parts)
    return group_samples(parts)


def cells_by_sample(data: Data) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the (4, n) cells and the weights of a snapshot's samples, in runs and in order."""
    match data:
        case DenseMultilabel():
            return dense_samples(data)
        case SingleLabel():
            return single_label_samples(data)
        case SparseMultilabel():
            return sparse_samples(data)
    assert isinstance(data, Soft)
    return soft_samples(data)


def expected_confusion(data: Data, classes: Labels, purpose: str) -> Confusion:
    """Return the occupied entries of a snapshot's confusion matrix, as indices of ``classes``."""
    if isinstance(data, SingleLabel):
        return confusion_of_data(data, classes, keep_weightless=True)
    if not isinstance(data, Soft) or data.schema.task == "multilabel":
        raise ValueError(
            f"{purpose} needs one class for each sample, but the data is multilabel. For one-hot "
            "labels or class probabilities, pass task='multiclass'. To charge for the errors on "
            "each label, use a formula of fp and fn."
        )
    shape = len(classes), len(classes)
    check_dense_size(shape, "The confusion matrix of soft labels", "Merge some classes.")
    table = np.zeros(shape)
    for y, p, _, weights in distribution_blocks(data, data.blocks(), purpose):
        table += (y.T if weights is None else y.T * weights) @ p
    true, predicted = table.nonzero()
    return Confusion(true, predicted, table[true, predicted])


def share_of_right_samples(data: Data, table: CountTable, purpose: str) -> float:
    """Return the weighted share of the samples that are wholly right."""
    weights = data.samples.weights
    if isinstance(data, SingleLabel):
        return float(np.average(data.y == data.p, weights=weights))
    if not isinstance(data, Soft):
        add_parts(data, table, ("samples",))
        assert table.samples is not None
        return float(table.samples.share_right)
    if table.task != "multilabel":
        blocks = distribution_blocks(data, narrow_blocks(data), purpose)
        right = [(y * p).sum(axis=1) for y, p, _, _ in blocks]
        return float(np.average(np.concatenate(right), weights=weights))
    right, seen = [], []
    for y, p, observed, _ in independent_blocks(data, narrow_blocks(data), purpose):
        right.append((y * p + (1 - y) * (1 - p)).prod(axis=1))  # a masked entry gives 1
        seen.append(np.ones(len(y), dtype=bool) if observed is None else observed.any(axis=1))
    weights = if_observed(weights, np.concatenate(seen))
    return float(np.average(np.concatenate(right), weights=weights))
