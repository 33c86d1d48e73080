"""``classification_report``, from one count of the data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import unique_labels

from .._counting import CountTable
from .._input._containers import read
from .._typing import Labels
from ._averaged import F1, PRECISION, RECALL, Averaged, require_zero_division
from ._dispatch import THEIRS, drop_in, require, require_flag
from ._supported_input import count_supported, label_array, read_supported

_COLUMNS = ("precision", "recall", "f1-score", "support")
_RATIOS = (PRECISION, RECALL, F1)
_COLUMN_WIDTH = 9

_Line = tuple[Any, ...]  # a heading, and a value for each column


@drop_in
def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Tabulate the precision, recall, F1 and support of each label, and their averages.

    Returns
    -------
    report : str or dict
        The table as text, or as a dict if ``output_dict`` is True.

    Examples
    --------
    >>> from sklearn_aggmetrics.metrics import classification_report
    >>> print(classification_report(["ash", "ash", "elm"], ["ash", "elm", "elm"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
             ash       1.00      0.50      0.67         2
             elm       0.50      1.00      0.67         1
    <BLANKLINE>
        accuracy                           0.67         3
       macro avg       0.75      0.75      0.67         3
    weighted avg       0.83      0.67      0.67         3
    """
    require(type(digits) is int and digits >= 0)
    require_flag(output_dict)
    require_zero_division(zero_division)
    data = read_supported(y_true, y_pred, sample_weight, labels)
    table = count_supported(data)
    if target_names is None:
        names = [str(label) for label in _spelled_labels(y_true, y_pred, labels, table)]
    else:
        names = _read_names(target_names, len(table.labels), labels is not None)

    each = Averaged(data, table, None, zero_division)
    each.warn(*_RATIOS)
    support = each.support(sample_weight)
    lines = list(zip(names, *map(each.value, _RATIOS), support, strict=False))
    headings = {average: f"{average} avg" for average in ("micro", "macro", "weighted")}
    if table.task == "multilabel":
        headings["samples"] = "samples avg"
    elif not len(table.others):
        headings["micro"] = "accuracy"
    summary = []
    for average, heading in headings.items():
        averaged = Averaged(data, table, average, zero_division)
        averaged.warn(*_RATIOS)
        summary.append((heading, *map(averaged.value, _RATIOS), support.sum()))
    if output_dict:
        return _as_dict(lines + summary)
    return _as_text(lines, summary, max(map(len, [*names, "weighted avg"])), digits)


def _spelled_labels(y_true: object, y_pred: object, labels: object, table: CountTable) -> Labels:
    """Return the labels as scikit-learn prints them; read_data turns 1.0 and True into 1."""
    if labels is not None:
        return label_array(labels)
    if table.task == "multilabel" or isinstance(table.labels[0], str):
        return table.labels
    if all(isinstance(y, np.ndarray) and y.dtype.kind == "i" for y in (y_true, y_pred)):
        return table.labels
    columns = (read(column_or_1d(y), "y").values for y in (y_true, y_pred))
    return unique_labels(*map(pd.unique, columns))


def _read_names(given: Any, n_labels: int, has_labels: bool) -> list[str]:
    require(isinstance(given, list | tuple | np.ndarray | pd.Index | pd.Series))
    require(getattr(given, "ndim", 1) == 1 and len(given))
    names = list(given)
    require(all(isinstance(name, str) for name in names))
    if len(names) != n_labels:
        require(has_labels)
        labels = np.arange(n_labels)  # the warning gives both lengths
        THEIRS["classification_report"](
            [0], [0], labels=labels, target_names=names, zero_division=0
        )
    return names


def _as_dict(lines: list[_Line]) -> dict[str, Any]:
    report: dict[str, Any] = {
        heading: dict(zip(_COLUMNS, map(float, values), strict=True)) for heading, *values in lines
    }
    if "accuracy" in report:
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _as_text(lines: list[_Line], summary: list[_Line], width: int, digits: int) -> str:
    def join(heading: str, entries: Iterable[object]) -> str:
        columns = " ".join(format(entry, f">{_COLUMN_WIDTH}") for entry in entries)
        return f"{heading.rjust(max(width, digits))}  {columns}\n"

    def write(line: _Line, n_blank: int = 0) -> str:
        heading, *ratios, support = line
        shown = ["" if at < n_blank else f"{ratio:.{digits}f}" for at, ratio in enumerate(ratios)]
        return join(heading, [*shown, support])

    averages = (write(line, 2 if line[0] == "accuracy" else 0) for line in summary)
    return "\n".join([join("", _COLUMNS), "".join(map(write, lines)), "".join(averages)])
