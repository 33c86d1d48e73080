"""Where a measure is undefined, what becomes of that, and whether the user needs to know."""

import numpy as np

from .._counting import CountTable
from .._findings import Finding, caution
from .._measures import Measure, Objective
from .._measures._averaging import (
    Undefined,
    aggregate,
    averaged_cells,
    occupied_labels,
    replacements,
    score_table,
)
from .._typing import Bools, Cells, Floats
from ..exceptions import brief, listing, plural

_ACCEPT_FALLBACK = (
    "Pass undefined='fallback' to accept this and end the warning. undefined='exclude' averages "
    "only the defined values, so don't use it to choose a model."
)
_ACCEPT_SMOOTHING = "Pass undefined='smooth' to accept this and end the warning."
_LEFT_OUT = (
    "Leaving values out can favour a model. To choose between models, pass undefined='smooth'; "
    "to keep this value, undefined='fallback'."
)
_LACKING = (
    "The truth of these samples lacks a class. If they are a fold, use stratified folds, or pool "
    "the folds as MeasureSearchCV and cross_val_counts do."
)
NO_TRUE_LABEL = (
    "Samples with no true label score alike whatever is predicted, so prefer 'micro' or 'macro'."
)
_EMPTY_ROWS = "Let the function skip empty rows, as numpy.nanmin does, or use stratified folds."


def undefined_values(
    table: CountTable, objective: Objective, missing: Bools, *, is_choice: bool
) -> Finding | None:
    """Describe the values that are ``missing``.

    In a choice, a model that causes one gets the fallback value, which is right and needs no
    word. Only those that the truth causes, and broken constraints, are described there.
    """
    if objective.undefined not in ("warn", "smooth_warn") or not np.count_nonzero(missing):
        return None
    name, operator = objective.measure.name, objective.operator
    if operator == "overall" and (finding := _empty_rows(table, objective)):
        return finding
    if operator == "samples" and table.is_elementwise:
        return None if is_choice else _in_images(table, objective, missing)
    cells = averaged_cells(table, operator)[0]
    if operator in ("micro", "overall"):
        cells = cells.sum(axis=-1, keepdims=True)
    values = _replacements(table, objective, cells[:, missing])
    if np.isinf(values).any():
        found = (
            f"{name} is undefined for {_where(table, operator, missing)}, and takes the worst "
            "possible value where the formula rules the predictions out."
        )
        return caution("undefined_ruled_out", found, _ACCEPT_SMOOTHING)
    is_alike = operator == "samples" and ignores_predictions_without_labels(
        cells[:, missing], objective.measure, objective.undefined
    )
    if is_choice and not is_alike:
        missing = missing & _is_caused_by_truth(table, operator, cells)
        if not missing.any():
            return None
    effect, remedy = _effect(objective, values)
    found = f"{name} is undefined for {_where(table, operator, missing)}, and {effect}"
    if is_alike:
        return caution("undefined_values", f"{found} {NO_TRUE_LABEL}", "" if is_choice else remedy)
    return caution("undefined_values", found, _LACKING if is_choice else remedy)


def _in_images(table: CountTable, objective: Objective, missing: Bools) -> Finding:
    cells = occupied_labels(table)[1]
    is_undefined = np.isnan(objective.measure.fn.on_cells(cells))
    effect, remedy = _effect(objective, _replacements(table, objective, cells[:, is_undefined]))
    where = _where(table, "samples", missing)
    found = f"{objective.measure.name} is undefined for a label in {where}, and {effect}"
    return caution("undefined_values", found, remedy)


def _is_caused_by_truth(table: CountTable, operator: str | None, cells: Cells) -> Bools:
    if operator == "overall":
        return np.array([np.count_nonzero(table.is_true) < 2])
    if operator == "samples":
        return np.zeros(cells.shape[1], dtype=bool)
    tp, fp, fn, tn = cells
    lacks_positives = tp + fn == 0
    if operator in ("macro", "weighted") and table.has_every_class:
        # Unless it is listed, such a class is a label only because the model predicts it.
        lacks_positives &= table.schema.are_labels_given
    return np.asarray(lacks_positives | (fp + tn == 0))


def _replacements(table: CountTable, objective: Objective, cells: Cells) -> Floats:
    if objective.measure.input != "cells":
        return objective.value(table)
    return np.asarray(replacements(cells, objective.measure, objective.undefined, table.weights))


def _effect(objective: Objective, values: Floats) -> tuple[str, str]:
    """Say what becomes of the undefined values, and what the user can pass."""
    if objective.measure.fallback is not None:
        return f"counts as {objective.measure.fallback:g} there.", _ACCEPT_FALLBACK
    if not np.isnan(values).all():
        return "takes a smoothed value there.", _ACCEPT_SMOOTHING
    if objective.undefined == "smooth_warn":
        effect = "is left out for every model, since no prediction would define it."
        return effect, _ACCEPT_SMOOTHING
    if objective.operator in ("macro", "weighted", "samples"):
        return "is left out there.", _LEFT_OUT
    return "is NaN there.", _LEFT_OUT


def _where(table: CountTable, operator: str | None, missing: Bools) -> str:
    if operator == "overall":
        return "this confusion matrix"
    if operator == "samples":
        assert table.samples is not None
        share = 100 * table.samples.weights[missing].sum() / table.samples.weights.sum()
        return f"{share:.3g}% of the samples"
    if operator == "micro":
        return f"the pooled cells of the labels {listing(table.labels)}"
    if operator == "binary":
        return f"the positive label {brief(table.positive)}"
    labels = table.labels[missing]
    return f"the {plural('label', len(labels))} {listing(labels)}"


def _empty_rows(table: CountTable, objective: Objective) -> Finding | None:
    """Find a user's function of the matrix that is undefined since a class is never true."""
    measure, never_true = objective.measure, table.labels[~table.is_true]
    if measure.fn.vectorized or not table.schema.is_one_vs_rest or not len(never_true):
        return None
    if not np.isnan(score_table(table, measure, "overall", "smooth").value):
        return None
    return caution(
        "undefined_empty_rows",
        f"{measure.name} is undefined, since no sample is of the class {listing(never_true)}, so "
        f"that its row of the confusion matrix is empty. {_EMPTY_ROWS}",
        "Or pass a number as undefined=, which is then the score.",
    )


def ignores_predictions_without_labels(
    cells: Cells, measure: Measure, undefined: Undefined
) -> bool:
    """Tell whether some samples have no true label, and score the same when wholly wrong."""
    n_labels = cells[:, cells[0] + cells[2] == 0].sum(axis=0).max(initial=0)
    right_and_wrong = np.array([[0, 0], [0, n_labels], [0, 0], [n_labels, 0]], dtype=np.float64)
    right, wrong = aggregate(right_and_wrong, measure, None, undefined).value
    return bool(right == wrong)
