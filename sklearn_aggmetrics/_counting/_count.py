"""Each kind of encoded input, sent to the code that counts it."""

from collections.abc import Iterator

import numpy as np

from .._input import Data, DenseMultilabel, Ordinal, SingleLabel, Soft, SparseMultilabel
from .._input._labels import NO_LABELS
from .._input._tnorms import TNorm, read_tnorm
from .._typing import Array, Floats
from ..exceptions import listing
from ._dense import count_dense, dense_samples
from ._single_label import count_single_label, samples_from_totals, single_label_samples
from ._soft import count_soft, soft_samples
from ._sparse import count_sparse, sparse_samples
from ._table import CountTable, SampleCells, group_samples


def count(data: Data) -> CountTable:
    """Count the cells of each label."""
    match data:
        case SingleLabel():
            table = count_single_label(data)
            if data.task == "binary":  # as the user said, or as one column of scores implies
                table.max_classes, table.from_scores = 2, True
        case DenseMultilabel():
            table = CountTable("multilabel", data.labels, count_dense(data), NO_LABELS)
        case SparseMultilabel():
            table = CountTable("multilabel", data.labels, count_sparse(data), NO_LABELS)
        case Ordinal():
            table = CountTable("ordinal", data.labels, count_dense(data), data.classes[-1:])
        case Soft():
            table = CountTable(
                data.task, data.labels, count_soft(data), data.others, data.pos_label
            )
            table.tnorm = _name_tnorm(data.tnorm)
            # Soft cells need not add up to the weight of the rows, unless all are of one class.
            table.closed = len(table.classes) > 1
            table.max_classes = 2 if data.task == "binary" else None
    if table.task == "binary" and len(table.classes) > 2:
        raise ValueError(
            f"task='binary', but the data has {len(table.classes)} classes "
            f"({listing(table.classes)}). Pass task='multiclass', or leave it out."
        )
    table.weights = data.samples.summary
    return table


def count_samples(data: Data, table: CountTable) -> SampleCells:
    """Count the distinct cells of the rows, given the tally of the same data."""
    if isinstance(data, SingleLabel):
        if not len(table.others):
            return group_samples([samples_from_totals(table)])
        data = data.snapshot()
    parts = cells_by_sample(data)
    if isinstance(data, DenseMultilabel | SparseMultilabel) and data.observed is not None:
        # Choosing some of the labels can leave a row with nothing observed.
        parts = ((c, np.where(c.any(axis=0), 1.0 if w is None else w, 0.0)) for c, w in parts)
    return group_samples(parts)


def cells_by_sample(data: Data) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the (4, n) cells and the weights of a snapshot's rows, in runs and in order."""
    match data:
        case SingleLabel():
            return single_label_samples(data)
        case DenseMultilabel() | Ordinal():
            return dense_samples(data)
        case SparseMultilabel():
            return sparse_samples(data)
        case Soft():
            return soft_samples(data)


def _name_tnorm(tnorm: TNorm) -> str:
    names = ("product", "godel", "lukasiewicz")
    return next((name for name in names if read_tnorm(name) is tnorm), "custom")
