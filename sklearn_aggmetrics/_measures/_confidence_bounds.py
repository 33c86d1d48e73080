"""One-sided confidence bounds of a measure, for many count tables at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._counting import CountTable
from .._counting._by_threshold import two_class_table
from .._input import SampleWeights
from .._typing import Cells, Codes, Floats
from ._averaging import Undefined, score_table, values_of
from ._matrix_formula import class_cells
from ._measure import Measure

_ROUNDING = 1e-9  # relative difference below which sample weights are equal


def confidence_bound(
    table: CountTable,
    measure: Measure,
    operator: str | None,
    undefined: Undefined,
    side: int,
    level: float,
) -> Floats:
    """Return the lower bound if ``side`` is 1, or the upper bound if it is -1.

    The result has the shape of the batch, and a last axis of labels if ``operator`` is None.
    """
    weight = _weight_of_a_sample(table)
    is_accuracy = measure.builtin and measure.name in ("accuracy", "subset_accuracy")
    if is_accuracy and table.task != "multilabel":
        right, _, wrong, _ = class_cells(table).sum(axis=-1) / weight
        return _clopper_pearson(right, wrong, side, level)
    has_one_label = len(table.labels) == 1 and operator not in ("overall", "samples")
    if operator in (None, "binary") or has_one_label:
        cells = table.positive_cells() if operator == "binary" else table.cells
        cells = cells if operator is None else cells[..., 0]
        if (outcomes := _as_proportion(measure)) is not None:
            successes, failures = np.tensordot(outcomes, cells / weight, axes=1)
            return _clopper_pearson(successes, failures, side, level)

        def of_label(moved: Cells) -> Floats:
            return values_of(moved, measure, undefined, table.weights).value

        return _combined_bound(of_label, cells, weight, side, level)
    if table.has_every_class and len(table.labels) == 2:

        def of_both_classes(moved: Cells) -> Floats:
            both = two_class_table(moved.reshape(4, -1), table.labels.tolist(), table, False)
            return score_table(both, measure, operator, undefined).value.reshape(moved.shape[1:])

        return _combined_bound(of_both_classes, table.cells[..., 1], weight, side, level)
    if measure.input == "matrix":
        remedy = "Constrain a measure of each label instead, such as ('recall', None)"
    else:
        remedy = f"Constrain each label on its own with the key ({measure.name!r}, None)"
    raise ValueError(
        f"confidence_level is not supported for {measure.name} over {len(table.labels)} labels "
        f"(operator={operator!r}). {remedy}, or leave out confidence_level."
    )


def _weight_of_a_sample(table: CountTable) -> float:
    """Refuse unequal weights, with which the cells don't tell how much evidence there is."""
    if table.dependence == "elementwise":
        raise ValueError(
            "confidence_level needs independent samples, but with elementwise=True the entries of "
            "one sample may be alike. Leave out confidence_level, or, if the entries are "
            "independent, pass them as flat arrays."
        )
    check_equal_weights(table.weights)
    return table.weights.typical


def check_equal_weights(weights: SampleWeights) -> None:
    if weights.typical > weights.lightest * (1 + _ROUNDING):
        raise ValueError(
            "confidence_level needs samples of equal weight, but sample_weight or prevalence "
            "makes them unequal. If the weights count identical samples, pass them as "
            "sample_count=. Otherwise leave out confidence_level."
        )


def check_independent(splits: Sequence[tuple[Codes, Codes]], groups: Any) -> None:
    """Refuse test sets whose samples are less evidence than their number says."""
    if groups is not None and pd.Series(np.asarray(groups).ravel()).duplicated().any():
        raise ValueError(
            "confidence_level needs independent samples, but the samples of one of the groups may "
            "be alike, so the bounds would be too narrow. Leave out confidence_level, and set "
            "stricter limits yourself."
        )
    if np.bincount(np.concatenate([test for _, test in splits])).max(initial=0) > 1:
        raise ValueError(
            "cv holds some samples out more than once, so confidence_level would count them "
            "as independent evidence. Use folds that don't overlap, such as StratifiedKFold."
        )


def _as_proportion(measure: Measure) -> Floats | None:
    """Mark the cells that are successes and failures, if the measure is the share of successes."""
    if measure.linear is None or measure.properties.constraint is not None:
        return None
    a, b = np.array(measure.linear, dtype=np.float64)
    outcomes = np.array([a, b - a]) / b[np.abs(b).argmax()]
    is_proportion = np.isin(outcomes, (0, 1)).all() and outcomes.sum(axis=0).max() == 1
    return outcomes if is_proportion else None


def _clopper_pearson(successes: Floats, failures: Floats, side: int, level: float) -> Floats:
    if side < 0:
        return 1 - _clopper_pearson(failures, successes, 1, level)
    return np.where(successes > 0, special.betaincinv(successes, failures + 1, 1 - level), 0.0)


def _combined_bound(
    value_of: Callable[[Cells], Floats], cells: Cells, weight: float, side: int, level: float
) -> Floats:
    """Move each count to its own exact limits, and add the harmful changes in quadrature.

    This is the method of variance estimates recovery, on Poisson limits. Unlike the delta method
    it allows for a count of 0, and for a formula that jumps nearby.
    """
    value, total = value_of(cells), cells.sum(axis=0)
    squares = np.zeros_like(value)
    for at in range(4):
        counts, which = np.unique(cells[at].ravel() / weight, return_inverse=True)
        low = np.where(counts > 0, special.gammaincinv(counts, 1 - level), 0.0)
        harm = np.zeros_like(value)
        for limit in (low, special.gammaincinv(counts + 1, level)):
            moved = cells.astype(np.float64)
            moved[at] = weight * limit[which].reshape(total.shape)
            with np.errstate(invalid="ignore"):
                # The number of samples is fixed, which matters to a total such as a profit.
                moved *= np.nan_to_num(total / moved.sum(axis=0))
                harm = np.maximum(harm, side * (value - value_of(moved)))
        squares += harm**2
    with np.errstate(invalid="ignore"):
        return np.asarray(value - side * np.sqrt(squares))
