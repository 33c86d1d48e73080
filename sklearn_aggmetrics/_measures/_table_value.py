"""A measure's value as the user gets it, with one warning for what is undefined."""

from typing import Any

import numpy as np
import pandas as pd

from .._counting import CountTable
from .._typing import Bools, Cells
from ..exceptions import MeasureWarning, UndefinedMetricWarning, brief, listing, warn
from ._averaging import (
    Scorable,
    Undefined,
    aggregate,
    averaged_cells,
    of_whole_matrix,
    replacements,
    score_table,
)

# What becomes of an undefined value, in the words of the warning.
_LEFT_OUT, _NAN = "is left out there.", "is NaN there."
_SMOOTHED, _WORST = "takes a smoothed value", "takes the worst possible value"
_EMPTY_ROWS = "Let the function skip empty rows, as numpy.nanmin does, or use stratified folds."


def table_value(
    table: CountTable,
    measure: Scorable,
    operator: str | None,
    undefined: Undefined,
    notes: list[str] | None = None,
) -> Any:
    """Return a float, or a Series by label. Warnings go to ``notes`` if that is given."""
    table.check_observed()
    value, missing = score_table(table, measure, operator, undefined)
    if undefined in ("warn", "smooth_warn") and np.count_nonzero(missing):
        note = _describe_undefined(table, measure, operator, undefined, missing)
        if notes is None:
            warn_undefined([note])
        else:
            notes.append(note)
    if operator == "overall" and (message := describe_subsets(table, measure)):
        warn(message, MeasureWarning)
    if operator is None:
        return pd.Series(value, index=table.schema.index, name=measure.name)
    return float(value)


def describe_subsets(table: CountTable, measure: Scorable) -> str | None:
    """Say that the subset accuracy of this data is not what it seems."""
    if measure.name != "subset_accuracy" or table.dependence not in ("elementwise", "top k"):
        return None
    if table.dependence == "top k":
        return (
            "With top_k, several classes are predicted and only one is true, so subset_accuracy "
            "is 0 for every model. For the top-k accuracy, use 'recall' under 'micro'."
        )
    return (
        "With elementwise=True each entry is a prediction of its own, so subset_accuracy is the "
        "plain accuracy. For the share of samples that are wholly right, use "
        "(y_true == y_pred).all(axis=1).mean(), with any padding made equal on both sides."
    )


def warn_undefined(notes: list[str], limit: int = 3) -> None:
    """Raise one warning for any number of notes on undefined values."""
    if notes := list(dict.fromkeys(notes)):
        remedy = (
            "Pass undefined='fallback' to accept this and end the warning. undefined='exclude' "
            "averages only the defined values, so don't use it to choose a model."
        )
        if any(_SMOOTHED in note or _WORST in note or "every model" in note for note in notes):
            remedy = "Pass undefined='smooth' to accept this and end the warning."
        if any(note.endswith((_LEFT_OUT, _NAN)) for note in notes):
            remedy = (
                "Leaving values out can favour a model. To choose between models, pass "
                "undefined='smooth'; to keep this value, undefined='fallback'."
            )
        if all(note.endswith(_EMPTY_ROWS) for note in notes):
            remedy = "Or pass a number as undefined=, which is then the score."
        if len(notes) > limit + 1:
            notes[limit:] = [f"There are {len(notes) - limit} more such cases."]
        warn((" " if len(notes) == 1 else "\n").join([*notes, remedy]), UndefinedMetricWarning)


def _describe_undefined(
    table: CountTable, measure: Scorable, operator: str | None, undefined: Undefined, missing: Bools
) -> str:
    if operator == "overall":
        where = "this confusion matrix"
        never_true = table.labels[table.cells[0] + table.cells[2] == 0]
        is_own = not measure.fn.vectorized and table.schema.is_one_vs_rest and len(never_true)
        if is_own and np.isnan(of_whole_matrix(table, measure, "smooth").value):
            return (
                f"{measure.name} is undefined, since no sample is of the class "
                f"{listing(never_true)}, so that its row of the confusion matrix is empty. "
                f"{_EMPTY_ROWS}"
            )
    elif operator == "samples":
        assert table.samples is not None
        share = 100 * table.samples.weights[missing].sum() / table.samples.weights.sum()
        where = f"{share:.3g}% of the samples"
    elif operator == "micro":
        where = f"the pooled cells of the labels {listing(table.labels)}"
    elif operator == "binary":
        where = f"the positive label {brief(table.schema.positive)}"
    else:
        labels = table.labels[missing]
        where = f"the label{'s' * (len(labels) > 1)} {listing(labels)}"
    cells = averaged_cells(table, operator)[0]
    cells = (cells.sum(axis=-1, keepdims=True) if operator in ("micro", "overall") else cells)[
        :, missing
    ]
    if operator == "overall":
        values = of_whole_matrix(table, measure, undefined).value
    else:
        values = np.asarray(replacements(cells, measure, undefined, table.weights))
    if np.isinf(values).any():
        effect = f"{_WORST} where the formula rules the predictions out."
    elif measure.fallback is not None:
        effect = f"counts as {measure.fallback:g} there."
    elif not np.isnan(values).all():
        effect = f"{_SMOOTHED} there."
    elif undefined == "smooth_warn":
        effect = "is left out for every model, since no prediction would define it."
    else:
        effect = _LEFT_OUT if operator in ("macro", "weighted", "samples") else _NAN
    alike = operator == "samples" and ignores_predictions_without_labels(cells, measure, undefined)
    return f"{measure.name} is undefined for {where}, and {effect}" + alike * f" {NO_TRUE_LABEL}"


NO_TRUE_LABEL = (
    "Samples with no true label score alike whatever is predicted, so prefer 'micro' or 'macro'."
)


def ignores_predictions_without_labels(
    cells: Cells, measure: Scorable, undefined: Undefined
) -> bool:
    """Tell whether some samples have no true label, and score the same when wholly wrong."""
    n_labels = cells[:, cells[0] + cells[2] == 0].sum(axis=0).max(initial=0)
    right_and_wrong = np.array([[0, 0], [0, n_labels], [0, 0], [n_labels, 0]], dtype=np.float64)
    right, wrong = aggregate(right_and_wrong, measure, None, undefined).value
    return bool(right == wrong)
