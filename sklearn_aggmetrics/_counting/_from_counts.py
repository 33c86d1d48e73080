"""Count tables from a confusion matrix or from cells that someone else has counted.

The way back is here too: a table as the samples that give it, to resample or to reweight them.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._input import (
    UNIT_WEIGHTS,
    Data,
    DenseMultilabel,
    Options,
    Samples,
    SampleWeights,
    SingleLabel,
)
from .._input._containers import as_numbers, read
from .._input._data import single_label_data
from .._input._frames import Coded, category_order
from .._input._labels import (
    NO_LABELS,
    check_comparable,
    positions,
    read_labels,
    read_pos_label,
    union,
)
from .._input._prevalence import with_prevalence
from .._input._schema import Schema, intended_positive, positive_class
from .._typing import CELL_NAMES, Cells, Floats, Label, Labels, Task
from ..exceptions import brief, listing, plural
from ._confusion import known_confusion, occupied
from ._count import add_parts, count
from ._merge import count_batch
from ._table import CountTable

_MARGIN_NAME = re.compile(r"\b(all|sum|totals?)\b", re.IGNORECASE)

_USE_MATRIX = "Pass IndicatorMatrix(y_true, y_pred, ...) in their place."
# For each value of ``CountTable.dependence``: why an interval can't use the counts, and the remedy.
_REASONS = {
    "weighted": "are sums of weights, and four samples of weight 100 are not 400 samples. Pass "
    "IndicatorMatrix(y_true, y_pred, sample_weight=...). If the weights are numbers of identical "
    "samples, count with sample_count= instead.",
    "reweighted": "are weighted to another prevalence, so they don't tell how many samples each "
    "class has. Pass IndicatorMatrix(y_true, y_pred, prevalence=...).",
    "multilabel": "are multilabel, and don't tell which errors fall on the same samples. "
    + _USE_MATRIX,
    "top k": f"are of several predicted classes, and don't tell which go together. {_USE_MATRIX}",
    "soft": f"are of soft labels, and don't tell how the samples vary. {_USE_MATRIX}",
    "elementwise": "are elementwise, and the entries of one image or sentence are not independent. "
    "Pass IndicatorMatrix(y_true, y_pred, elementwise=True), which draws whole samples.",
    "overlapping folds": "are pooled from overlapping folds, so they hold some samples more than "
    "once. Use a splitter that tests each sample once, such as KFold.",
    "groups": "come from a cross-validation with groups, whose samples are not independent. Make "
    "an IndicatorMatrix of the output of cross_val_predict, and pass groups= with it.",
    "version 1": "were saved in format version 1, which does not record whether they are weighted. "
    "Count the predictions again or, if they are of independent, unweighted samples, give the "
    "numbers to Counts.from_cells or Counts.from_confusion_matrix.",
}
_UNKNOWN_ERRORS = (
    "have only the cells of each label, which don't tell which classes were confused. Use "
    "Counts.from_confusion_matrix, or give one label's four numbers to Counts.from_cells."
)


def table_of_matrix(matrix: Any, labels: Any, pos_label: object) -> CountTable:
    """Count each entry of a confusion matrix as one sample of that weight."""
    argument = read(matrix, "matrix")
    if not argument.is_matrix and np.ndim(matrix) != 2:
        raise ValueError(
            f"matrix has shape {argument.shape}. Pass a row for each true class and a column "
            "for each predicted class; for tp, fp, fn and tn, use Counts.from_cells."
        )
    table = sparse.coo_array(as_numbers(argument.as_matrix()).astype(np.float64))
    _check_counts(table.data, "matrix")
    labels = None if labels is None else read_labels(labels)
    true, predicted = _name_axes(matrix, table, labels)
    order, are_labels_given = labels, labels is not None
    if order is None and isinstance(matrix, pd.DataFrame):
        order = category_order(matrix.index)
        order = None if order is None else read_labels(order)
    if labels is None:
        labels = true if np.array_equal(true, predicted) else union(true, predicted)
    # One more sample, of weight 0, keeps a table of zeros from being empty input.
    y, p = true[np.pad(table.row, (0, 1))], predicted[np.pad(table.col, (0, 1))]
    weights = np.append(table.data, 0)
    options = Options(labels=labels, pos_label=read_pos_label(pos_label), sample_weight=weights)
    counted = count_batch(y, p, options, ("samples", "confusion"))
    counted.schema.order, counted.schema.are_labels_given = order, are_labels_given
    return _as_given(counted, table.data)


def table_of_cells(given: list[Any], labels: Any, task: Task | None, pos_label: Any) -> CountTable:
    """Check and name the four cells of each label."""
    if task not in (None, "binary", "multiclass", "multilabel"):
        raise ValueError(
            f"from_cells takes task='binary', 'multiclass' or 'multilabel', not {brief(task)}. "
            "For the cells of 'above class j', pass 'multilabel'."
        )
    cells, index = _read_cells(given)
    pos_label = read_pos_label(pos_label)
    task = task or ("binary" if cells.shape[1] == 1 else "multilabel")
    is_one_class = task != "multilabel" and cells.shape[1] == 1
    if task == "binary" and not any(np.ndim(cell) for cell in given):
        if labels is None and pos_label not in (None, 0, 1):
            raise ValueError(
                f"With pos_label={brief(pos_label)} the negative class has no name. Pass both "
                "classes as labels=, or the positive one to score it alone."
            )
        names = np.arange(2) if labels is None else read_labels(labels)
        if len(names) == 2:
            return _two_classes(cells[:, 0], names, pos_label)
    if labels is None and index is None and is_one_class:
        labels = [intended_positive(pos_label)]
    names = _name_cells(labels, index, cells.shape[1])
    if task == "multilabel":
        if pos_label is not None:
            raise ValueError(
                "pos_label applies to classes, and these labels are taken as multilabel "
                "columns. Pass task='binary' too, or leave pos_label out."
            )
        return CountTable(Schema.of_labels(names), cells, dependence="multilabel")
    if is_one_class:
        if pos_label not in (None, *names.tolist()):
            raise ValueError(
                f"These are the cells of {listing(names)} alone, so pos_label={brief(pos_label)} "
                "has none. Leave pos_label out."
            )
        pos_label = names.tolist()[0]
    table = CountTable(Schema(task, names, NO_LABELS, pos_label), cells)
    table = _as_given(replace(table, closed=not _has_all_classes(cells)), cells)
    if task == "binary" and len(names) > 1:
        if len(names) > 2 or table.closed:
            raise ValueError(
                f"task='binary', but the cells of {listing(names)} are not those of two classes, "
                "where the tp of one is the tn of the other. Pass task='multiclass'."
            )
        return replace(table, max_classes=2)
    return table


def _two_classes(positive: Floats, names: Labels, pos_label: Label) -> CountTable:
    """Give the negative class its cells too: those of the positive one, mirrored."""
    chosen = positive_class(names, pos_label)
    cells = [positive if name == chosen else positive[::-1] for name in names.tolist()]
    table = CountTable(Schema("binary", names, NO_LABELS, pos_label), np.column_stack(cells))
    return _as_given(table, positive)


def _as_given(table: CountTable, numbers: Floats) -> CountTable:
    """Take whole numbers for counts of samples, and others for sums of unknown weights."""
    if (numbers % 1).any():
        return replace(table, weights=UNIT_WEIGHTS, dependence="weighted")
    total = table.cells[:, 0].sum()
    return replace(table, weights=SampleWeights(int(total), total, 1.0), dependence=None)


def _check_counts(values: Floats, name: str) -> None:
    if (wrong := values[~(np.isfinite(values) & (values >= 0))]).size:
        remedy = "Put 0 where nothing was counted." if np.isnan(wrong[0]) else "Check its source."
        raise ValueError(
            f"{name} holds {wrong[0]:g}, but counts are finite and not negative. {remedy}"
        )


def _name_axes(
    matrix: object, table: sparse.coo_array, labels: Labels | None
) -> tuple[Labels, Labels]:
    """Return the class of each row and of each column."""
    numbers = np.arange(table.shape[0])
    if isinstance(matrix, pd.DataFrame) and matrix.size:
        true, predicted = _read_axes(matrix)
        is_numbered = np.array_equal(true, numbers) and np.array_equal(predicted, numbers)
        if labels is None or not is_numbered or positions(numbers, labels).min() >= 0:
            return true, predicted
    if table.shape[0] != table.shape[1] or not table.shape[0]:
        raise ValueError(
            f"matrix has shape {table.shape}. Pass a row and a column for each class, or a "
            "DataFrame whose index and columns name the classes."
        )
    if labels is not None and len(labels) != len(numbers):
        raise ValueError(
            f"matrix has {len(numbers)} classes but labels names {len(labels)}. "
            "Give the class of each row, in order."
        )
    return (numbers, numbers) if labels is None else (labels, labels)


def _read_axes(frame: pd.DataFrame) -> tuple[Labels, Labels]:
    for table in (frame, frame.T):
        if _ends_with_totals(table):
            raise ValueError(
                f"matrix ends with the totals {brief(table.index[-1])}, which are no class. Drop "
                "them, or call pandas.crosstab without margins=True."
            )
    true = read_labels(frame.index, "The index of matrix")
    predicted = read_labels(frame.columns, "The header of matrix")
    is_unnamed = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    if is_unnamed and len(true) == len(predicted) and positions(true, predicted).min() < 0:
        raise ValueError(
            f"The columns of matrix are the classes {listing(predicted)}, but its rows are only "
            "numbered. Name them too, as with matrix.index = matrix.columns."
        )
    check_comparable(true, "The index of matrix", predicted, "its header")
    if min(frame.shape) > 1 and positions(true, predicted).max() < 0:
        raise ValueError(
            f"The rows of matrix ({listing(true)}) and its columns ({listing(predicted)}) have "
            "no class in common. Name them alike, or pass .to_numpy() to pair them in order."
        )
    return true, predicted


def _ends_with_totals(table: pd.DataFrame) -> bool:
    last, lines = table.index[-1], table.to_numpy(dtype=np.float64)
    if not _MARGIN_NAME.search(str(last)):
        return False
    # Where rows are shares, the totals are shares too, and have no column.
    are_shares = last not in table.columns and np.allclose(lines.sum(axis=1), 1)
    return are_shares or np.allclose(lines[-1], lines[:-1].sum(axis=0))


def _read_cells(given: list[Any]) -> tuple[Cells, "pd.Index[Any] | None"]:
    """Return the cells, and the index that they share if any is a Series."""
    index = next((cell.index for cell in given if isinstance(cell, pd.Series)), None)
    rows = []
    for name, cell in zip(CELL_NAMES, given, strict=True):
        if isinstance(cell, pd.Series) and index is not None and not cell.index.equals(index):
            if not (index.is_unique and len(cell) == len(index) and index.isin(cell.index).all()):
                raise ValueError(
                    f"The index of {name} has other labels than that of the cells before it. "
                    "Give all four the same index, or pass arrays to pair them in order."
                )
            cell = cell.reindex(index)
        column = cell if np.ndim(cell) else np.reshape(cell, 1)
        rows.append(as_numbers(read(column, name)))
    if len({row.shape for row in rows}) > 1 or rows[0].ndim != 1 or not len(rows[0]):
        raise ValueError(
            f"tp, fp, fn and tn have the shapes {listing([np.shape(cell) for cell in given])}. "
            "Pass four numbers, or four lists with a number for each label."
        )
    cells = np.array(rows, dtype=np.float64)
    for name, row in zip(CELL_NAMES, cells, strict=True):
        _check_counts(row, name)
    return cells, index


def _name_cells(labels: object, index: "pd.Index[Any] | None", n_labels: int) -> Labels:
    if labels is None:
        if index is None:
            return np.arange(n_labels)
        return read_labels(index, "The index of the cells")
    if index is not None and isinstance(labels, pd.Series) and labels.index.equals(index):
        index = None  # they are columns of one table
    names = read_labels(labels)
    if len(names) != n_labels:
        raise ValueError(
            f"There are cells for {n_labels} {plural('label', n_labels)} but labels names "
            f"{len(names)}. Give one name for each; with four numbers, the two classes."
        )
    if index is not None and not isinstance(index, pd.RangeIndex):
        own, wanted = index.tolist(), names.tolist()
        if own != wanted and set(own) == set(wanted):
            raise ValueError(
                f"The cells are indexed {listing(own)} but labels has the order "
                f"{listing(names)}. Leave labels out to go by the index, or pass arrays."
            )
    return names


def _has_all_classes(cells: Cells) -> bool:
    """Tell whether each sample's two classes are among these; refuse cells that no classes give."""
    totals = cells.sum(axis=0)
    slack = 0.0 if (cells == np.rint(cells)).all() else 1e-9 * totals.max()
    left = totals[0] - (cells[0] + cells[1:3]).sum(axis=1)  # predicted and true, of other classes
    if np.ptp(totals) > slack or left.min() < -slack:
        raise ValueError(
            "These are not the cells of classes that share the same samples: each label's four "
            "cells must add up to the number of samples, and neither tp + fn nor tp + fp, over "
            "all labels, may exceed it. Check the table, or pass task='multilabel'."
        )
    return bool(left.max() <= slack)


def samples_of_table(table: CountTable, name: str) -> Data:
    """Return a snapshot whose entries are repeated to give these counts, or raise."""
    dependence = table.dependence or ("weighted" if (table.cells % 1).any() else None)
    if dependence is not None:
        other = f"are not known to be of independent samples ({dependence:.40}). {_USE_MATRIX}"
        raise _refusal(name, _REASONS.get(dependence, other))
    if (data := _confused_classes(table)) is not None:
        assert data.samples.weights is not None
        return replace(data, samples=Samples.repeated(data.samples.weights))
    if len(table.labels) > 1:
        raise _refusal(name, _UNKNOWN_ERRORS)
    # With one label, each sample falls in one of its four cells.
    cell = np.flatnonzero(table.cells[:, 0])
    sides = [(cell % 2 == 0)[:, None], (cell < 2)[:, None], None]
    return DenseMultilabel.of(Samples.repeated(table.cells[cell, 0]), sides, table.schema)


def reweighted(table: CountTable, prevalence: Any) -> CountTable:
    """Return the table of the same predictions at another prevalence."""
    data = _confused_classes(table)
    if data is None:
        raise ValueError(
            "Only counts of single-label predictions that know the whole confusion matrix can be "
            "reweighted. Pass prevalence= with the predictions, or use "
            "Counts.from_confusion_matrix."
        )
    weights = data.samples.weights
    assert weights is not None
    n_samples, total, lightest = table.weights
    is_unweighted = lightest == 1 and total == n_samples and not (weights % 1).any()
    if table.dependence is None or (table.dependence == "elementwise" and is_unweighted):
        data.samples = Samples.repeated(weights)
    true = Coded(data.y, table.classes)
    data.samples = with_prevalence(data.samples, true, prevalence, table.pos_label)
    counted = replace(count(data), schema=table.schema)
    has_samples = table.samples is not None and not table.is_elementwise
    add_parts(data, counted, ("samples", "confusion") if has_samples else ("confusion",))
    counted.is_elementwise = table.is_elementwise
    if data.samples.repeats is None:  # the entries are sums of weights, and not samples
        counted.weights = table.weights
    return counted


def _confused_classes(table: CountTable) -> SingleLabel | None:
    """Return a sample for each occupied entry of the confusion matrix, with that entry's weight."""
    if (entries := known_confusion(table)) is None:
        return None
    y, p, weights = occupied(entries)
    return single_label_data(table.schema, Samples(len(weights), weights, None), y, p)


def _refusal(name: str, reason: str) -> ValueError:
    return ValueError(f"An interval can't be drawn from {name}: these counts {reason}")
