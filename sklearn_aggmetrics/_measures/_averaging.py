"""Cells and a formula as a number. Nothing else averages, or treats undefined values."""

import math
from numbers import Real
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from .._counting import CountTable, Parts
from .._input import UNIT_WEIGHTS, SampleWeights
from .._typing import Array, Bools, Cells, Floats
from ..exceptions import MeasureWarning, UndefinedMetricWarning, did_you_mean, listing, warn
from ._formula import Formula
from ._smoothing import smooth

Undefined: TypeAlias = (
    Literal["warn", "fallback", "smooth", "smooth_warn", "exclude", "propagate"] | float
)

AVERAGES = ("micro", "macro", "weighted", "samples")
OPERATORS = ("binary", *AVERAGES)
_RULES = ("warn", "fallback", "smooth", "smooth_warn", "exclude", "propagate")

# What becomes of an undefined value, in the words of the warning.
_LEFT_OUT, _NAN = "is left out there.", "is NaN there."
_SMOOTHED, _WORST = "takes a smoothed value", "takes the worst possible value"


class Scorable(Protocol):
    """What averaging needs of a measure."""

    @property
    def name(self) -> str: ...
    @property
    def fn(self) -> Formula: ...
    @property
    def fallback(self) -> float | None: ...
    @property
    def sign(self) -> int: ...


class Aggregate(NamedTuple):
    value: Floats  # the leading axes of the cells; under operator None, their units too
    undefined: Bools  # the units that count and at which the formula is undefined


def read_operator(operator: Any) -> str | None:
    """Return an operator's one spelling."""
    if operator is None:
        return None
    if isinstance(operator, str) and operator in (*OPERATORS, "exemplar"):
        return "samples" if operator == "exemplar" else operator
    raise ValueError(
        f"Unknown operator {operator!r}.{did_you_mean(operator, OPERATORS)} Choose 'binary', "
        "'micro', 'macro', 'weighted' or 'samples', or None for a value per label."
    )


def warn_if_averaged(pos_label: Any, operator: str | None) -> None:
    """Warn whoever tunes for one class by a mean over both, which can cancel unequal costs."""
    if pos_label is not None and operator != "binary":
        warn(
            f"operator={operator!r} averages over the classes, and gives pos_label={pos_label!r} "
            "no special part. To score that class, pass operator='binary'; to average, leave "
            "pos_label out.",
            MeasureWarning,
        )


def check_undefined(undefined: Any) -> None:
    if isinstance(undefined, str):
        if undefined in _RULES:
            return
    elif isinstance(undefined, Real) and not isinstance(undefined, bool):
        if math.isfinite(undefined):
            return
        if math.isnan(undefined):
            raise ValueError(
                "undefined=nan is ambiguous. Pass 'exclude' to leave undefined values out of "
                "the mean, as scikit-learn's zero_division=nan does, or 'propagate' to get NaN."
            )
    raise ValueError(
        f"Unknown rule undefined={undefined!r}.{did_you_mean(undefined, _RULES)} Choose "
        "'warn', 'fallback', 'smooth', 'exclude' or 'propagate', or a finite number to use in "
        "place of undefined values."
    )


def aggregate(
    cells: Cells,
    measure: Scorable,
    operator: str | None,
    undefined: Undefined,
    sample_weights: Floats | None = None,
    weights_summary: SampleWeights = UNIT_WEIGHTS,
) -> Aggregate:
    """Apply a measure to cells and average over their last axis, without warning.

    The units are the labels; under "binary" the positive class alone; under "samples" the
    rows, which ``row_weights`` weighs.
    """
    if operator == "micro":
        cells = cells.sum(axis=-1, keepdims=True)
    # The cells of one sample count its labels, whatever the sample weighs.
    unit = UNIT_WEIGHTS if operator == "samples" else weights_summary
    each = values_of(cells, measure, undefined, unit)
    return average(each, cells, operator, undefined, sample_weights)


def values_of(
    cells: Cells, measure: Scorable, undefined: Undefined, weights: SampleWeights = UNIT_WEIGHTS
) -> Aggregate:
    """Apply a measure to each set of four cells, and the rule where it is undefined."""
    values = measure.fn.on_cells(cells)
    missing = np.isnan(values)
    if np.count_nonzero(missing):
        values[missing] = _replacements(cells[:, missing], measure, undefined, weights)
    return Aggregate(values, missing)


def average(
    each: Aggregate,
    cells: Cells,
    operator: str | None,
    undefined: Undefined,
    sample_weights: Floats | None,
) -> Aggregate:
    """Take the mean of the values of these cells over the last axis."""
    values, missing = each
    any_missing = np.count_nonzero(missing)
    if operator in ("binary", "micro"):
        return Aggregate(values[..., 0], missing)

    # A label with nothing observed, like a row of weight 0, is as good as absent.
    present: Bools = np.logical_or.reduce(cells) if sample_weights is None else sample_weights > 0
    if operator is None:
        return Aggregate(np.where(present, values, np.nan), missing & present)
    is_plain = operator == "macro" and sample_weights is None and not any_missing
    if is_plain and np.count_nonzero(present) == present.size > 0:
        # The usual case. On a small fold the steps below take as long as the counting.
        return Aggregate(np.add.reduce(values, -1) / values.shape[-1], missing)
    weights: Array = present if sample_weights is None else sample_weights
    if operator == "weighted":
        weights = _or_plain(cells[0] + cells[2], present)
    missing = missing & (weights > 0)
    if any_missing:
        defined = ~np.isnan(values)
        weights = weights * defined
        if operator == "weighted":
            weights = _or_plain(weights, present & defined)
        values = np.where(weights > 0, values, 0.0)  # NaN or infinity times 0 would be NaN
    with np.errstate(invalid="ignore"):
        mean = (values * weights).sum(axis=-1) / weights.sum(axis=-1)
    if undefined == "propagate":
        mean = np.where(missing.any(axis=-1), np.nan, mean)
    return Aggregate(mean, missing)


def _replacements(
    cells: Cells, measure: Scorable, undefined: Undefined, weights: SampleWeights
) -> Floats | float:
    """Return what a rule puts in place of the undefined values of (4, n) cells, or NaN."""
    if not isinstance(undefined, str):
        return undefined
    if undefined in ("smooth", "smooth_warn"):
        fallback = measure.fallback if undefined == "smooth_warn" else None
        return smooth(measure.fn, measure.sign, cells, weights, fallback)
    uses_fallback = undefined in ("warn", "fallback") and measure.fallback is not None
    return measure.fallback if uses_fallback else math.nan  # type: ignore[return-value]


def averaged_cells(table: CountTable, operator: str | None) -> tuple[Cells, Floats | None]:
    """Return the cells that an operator averages over, and the weights of rows."""
    if operator == "samples":
        assert table.samples is not None
        return table.samples
    return (table.positive_cells() if operator == "binary" else table.cells), None


def parts_for(measure: Scorable, operator: str | None) -> Parts:
    """Return the parts of a count table that a measure needs under an operator."""
    return ("samples",) if operator == "samples" else ()


def score_table(
    table: CountTable, measure: Scorable, operator: str | None, undefined: Undefined
) -> Aggregate:
    """Apply a measure to a table, without warning. The value has the shape of the batch."""
    cells, sample_weights = averaged_cells(table, operator)
    return aggregate(cells, measure, operator, undefined, sample_weights, table.weights)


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
    if operator is None:
        return pd.Series(value, index=table.schema.index, name=measure.name)
    return float(value)


def warn_undefined(notes: list[str], limit: int = 8) -> None:
    """Raise one warning for any number of notes on undefined values."""
    notes = list(dict.fromkeys(notes))
    if len(notes) > limit:
        notes[limit:] = [f"There are {len(notes) - limit} more such cases."]
    if notes:
        rule = (
            "smooth" if any(_SMOOTHED in note or _WORST in note for note in notes) else "fallback"
        )
        remedy = (
            f"Pass undefined={rule!r} to accept this and end the warning, or undefined='exclude' "
            "to describe the defined values alone."
        )
        if any(note.endswith((_LEFT_OUT, _NAN)) for note in notes):
            remedy = (
                "Leaving values out can favour a model. To choose between models, pass "
                "undefined='smooth'; to keep this value, undefined='fallback'."
            )
        warn((" " if len(notes) == 1 else "\n").join([*notes, remedy]), UndefinedMetricWarning)


def _or_plain(weights: Floats, present: Bools) -> Floats:
    """With no support at all, the weighted mean is the plain one, as in scikit-learn."""
    return np.where(weights.any(axis=-1, keepdims=True), weights, present)


def _describe_undefined(
    table: CountTable, measure: Scorable, operator: str | None, undefined: Undefined, missing: Bools
) -> str:
    if operator == "samples":
        assert table.samples is not None
        share = 100 * table.samples.weights[missing].sum() / table.samples.weights.sum()
        where = f"{share:.3g}% of the rows"
    elif operator == "micro":
        where = f"the pooled cells of the labels {listing(table.labels)}"
    elif operator == "binary":
        where = f"the positive label {table.schema.positive!r}"
    else:
        labels = table.labels[missing]
        where = f"the label{'s' * (len(labels) > 1)} {listing(labels)}"
    cells = averaged_cells(table, operator)[0]
    cells = (cells.sum(axis=-1, keepdims=True) if operator == "micro" else cells)[:, missing]
    values = np.asarray(_replacements(cells, measure, undefined, table.weights))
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
