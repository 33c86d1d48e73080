"""Each kind of encoded input, sent to the code that counts it."""

from collections.abc import Iterator

import numpy as np

from .._input import Dense, Encoded, Ordinal, SingleLabel, Soft, Sparse
from .._input._labels import NO_LABELS
from .._input._tnorms import TNorm, read_tnorm
from .._typing import Array, Floats
from ..exceptions import listing
from ._dense import count_dense, dense_rows
from ._single_label import count_single_label, rows_from_totals, single_label_rows
from ._soft import count_soft, soft_rows
from ._sparse import count_sparse, sparse_rows
from ._table import RowCells, Tally, group_rows


def count(data: Encoded) -> Tally:
    """Count the cells of each label."""
    match data:
        case SingleLabel():
            tally = count_single_label(data)
            if data.task == "binary":  # as the user said, or as one column of scores implies
                tally.max_classes, tally.from_scores = 2, True
        case Dense():
            tally = Tally("multilabel", data.labels, count_dense(data), NO_LABELS)
        case Sparse():
            tally = Tally("multilabel", data.labels, count_sparse(data), NO_LABELS)
        case Ordinal():
            tally = Tally("ordinal", data.labels, count_dense(data), data.grades[-1:])
        case Soft():
            tally = Tally(data.task, data.labels, count_soft(data), data.others, data.pos_label)
            tally.tnorm = _name_tnorm(data.tnorm)
            # Soft cells need not add up to the weight of the rows, unless all are of one class.
            tally.closed = len(tally.classes) > 1
            tally.max_classes = 2 if data.task == "binary" else None
    if tally.task == "binary" and len(tally.classes) > 2:
        raise ValueError(
            f"task='binary', but the data has {len(tally.classes)} classes "
            f"({listing(tally.classes)}). Pass task='multiclass', or leave it out."
        )
    tally.weights = data.rows.summary
    return tally


def count_rows(data: Encoded, tally: Tally) -> RowCells:
    """Count the distinct cells of the rows, given the tally of the same data."""
    if isinstance(data, SingleLabel):
        if not len(tally.others):
            return group_rows([rows_from_totals(tally)])
        data = data.snapshot()
    parts = cells_by_row(data)
    if isinstance(data, Dense | Sparse) and data.observed is not None:
        # Choosing some of the labels can leave a row with nothing observed.
        parts = ((c, np.where(c.any(axis=0), 1.0 if w is None else w, 0.0)) for c, w in parts)
    return group_rows(parts)


def cells_by_row(data: Encoded) -> Iterator[tuple[Array, Floats | None]]:
    """Yield the (4, n) cells and the weights of a snapshot's rows, in runs and in order."""
    match data:
        case SingleLabel():
            return single_label_rows(data)
        case Dense() | Ordinal():
            return dense_rows(data)
        case Sparse():
            return sparse_rows(data)
        case Soft():
            return soft_rows(data)


def _name_tnorm(tnorm: TNorm) -> str:
    names = ("product", "godel", "lukasiewicz")
    return next((name for name in names if read_tnorm(name) is tnorm), "custom")
