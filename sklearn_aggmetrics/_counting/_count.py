"""Each kind of data, sent to the code that counts it."""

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
from .._typing import Array, Floats
from ._by_image import count_images
from ._confusion import confusion_of_data, known_confusion
from ._dense import count_dense, dense_samples
from ._single_label import count_single_label, samples_from_totals, single_label_samples
from ._soft import count_soft, soft_samples
from ._sparse import count_sparse, sparse_samples
from ._sums import count_sums
from ._table import CountTable, Parts, SampleCells, channels_in, group_samples, needs_confusion


def count(data: Data) -> CountTable:
    """Count the cells of each label."""
    match data:
        case Ordinal():
            table = CountTable(Schema.of_order(data.names, data.pos_label), count_dense(data))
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
        table.samples = (count_images if table.is_elementwise else count_samples)(data, table)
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
        # Choosing some of the labels can leave a sample with nothing observed.
        parts = ((c, np.where(c.any(axis=0), 1.0 if w is None else w, 0.0)) for c, w in parts)
    return group_samples(parts)


def cells_by_sample(data: Data) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the (4, n) cells and the weights of a snapshot's samples, in runs and in order."""
    match data:
        case DenseMultilabel() | Ordinal():
            return dense_samples(data)
        case SingleLabel():
            return single_label_samples(data)
        case SparseMultilabel():
            return sparse_samples(data)
    assert isinstance(data, Soft)
    return soft_samples(data)
