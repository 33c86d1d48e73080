"""A count table as data again: one entry for each pair of a true and a predicted class."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._input import Data, DenseMultilabel, Ordinal, Samples, SingleLabel
from .._input._frames import Coded
from .._input._prevalence import with_prevalence
from .._typing import Codes, Floats
from ._confusion import known_confusion, occupied
from ._count import add_parts, count
from ._table import Confusion, CountTable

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


def samples_of_table(table: CountTable, name: str) -> Data:
    """Return a snapshot whose entries are repeated to give these counts, or raise."""
    dependence = table.dependence or ("weighted" if (table.cells % 1).any() else None)
    if dependence is not None:
        other = f"are not known to be of independent samples ({dependence:.40}). {_USE_MATRIX}"
        raise _refusal(name, _REASONS.get(dependence, other))
    if (data := _confused_classes(table)) is not None:
        assert data.samples.weights is not None
        return replace(data, samples=_repeated(data.samples.weights))
    if len(table.labels) > 1:
        raise _refusal(name, _UNKNOWN_ERRORS)
    # With one label, each sample falls in one of its four cells.
    cell = np.flatnonzero(table.cells[:, 0])
    sides = [(cell % 2 == 0)[:, None], (cell < 2)[:, None], None]
    return DenseMultilabel.of(_repeated(table.cells[cell, 0]), sides, table.schema)


def samples_of_entries(table: CountTable, true: Codes, predicted: Codes, sizes: Floats) -> Data:
    """Return so many copies of each pair of a true and a predicted class of a table."""
    return replace(_of_entries(table, Confusion(true, predicted, sizes)), samples=_repeated(sizes))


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
        data.samples = _repeated(weights)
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
    entries = known_confusion(table)
    return None if entries is None else _of_entries(table, occupied(entries))


def _of_entries(table: CountTable, entries: Confusion) -> SingleLabel:
    y, p, weights = entries
    samples = Samples(len(weights), weights, None)
    if table.task == "ordinal":
        return Ordinal.of(samples, y, p, table.classes)
    return SingleLabel(samples, y, p, table.classes, table.labels, table.pos_label, table.task)


def _repeated(counts: Floats) -> Samples:
    return Samples(len(counts), counts, None, counts.astype(np.int64))


def _refusal(name: str, reason: str) -> ValueError:
    return ValueError(f"An interval can't be drawn from {name}: these counts {reason}")
