"""Cells and a formula as a number. Nothing else averages, or treats undefined values."""

import math
from numbers import Real
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from ._counting import Tally
from ._formula import Formula
from ._typing import Array, Bools, Cells, Floats
from .exceptions import MeasureWarning, UndefinedMetricWarning, did_you_mean, listing, warn

Undefined: TypeAlias = Literal["warn", "exclude", "propagate"] | float

AVERAGES = ("micro", "macro", "weighted", "samples")
OPERATORS = ("binary", *AVERAGES)
_RULES = ("warn", "exclude", "propagate")


class Scorable(Protocol):
    """What averaging needs of a measure."""

    @property
    def name(self) -> str: ...
    @property
    def fn(self) -> Formula: ...
    @property
    def fallback(self) -> float | None: ...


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
        "'warn', 'exclude' or 'propagate', or a finite number to use in their place."
    )


def aggregate(
    cells: Cells,
    measure: Scorable,
    operator: str | None,
    undefined: Undefined,
    row_weights: Floats | None = None,
) -> Aggregate:
    """Apply a measure to cells and average over their last axis, without warning.

    The units are the labels; under "binary" the positive class alone; under "samples" the
    rows, which ``row_weights`` weighs.
    """
    if operator == "micro":
        cells = cells.sum(axis=-1, keepdims=True)
    values = measure.fn.on_cells(cells)
    missing = np.isnan(values)
    any_missing = np.count_nonzero(missing)
    stand_in = measure.fallback if undefined == "warn" else undefined
    if any_missing and isinstance(stand_in, Real):
        values[missing] = stand_in
    if operator in ("binary", "micro"):
        return Aggregate(values[..., 0], missing)

    # A label with nothing observed, like a row of weight 0, is as good as absent.
    present: Bools = np.logical_or.reduce(cells) if row_weights is None else row_weights > 0
    if operator is None:
        return Aggregate(np.where(present, values, np.nan), missing & present)
    is_plain = operator == "macro" and row_weights is None and not any_missing
    if is_plain and np.count_nonzero(present) == present.size > 0:
        # The usual case. On a small fold the steps below take as long as the counting.
        return Aggregate(np.add.reduce(values, -1) / values.shape[-1], missing)
    weights: Array = present if row_weights is None else row_weights
    if operator == "weighted":
        weights = _or_plain(cells[0] + cells[2], present)
    missing = missing & (weights > 0)
    if not isinstance(stand_in, Real):
        defined = ~np.isnan(values)
        values, weights = np.where(defined, values, 0.0), weights * defined
        if operator == "weighted":
            weights = _or_plain(weights, present & defined)
    with np.errstate(invalid="ignore"):
        mean = (values * weights).sum(axis=-1) / weights.sum(axis=-1)
    if undefined == "propagate":
        mean = np.where(missing.any(axis=-1), np.nan, mean)
    return Aggregate(mean, missing)


def units(tally: Tally, operator: str | None) -> tuple[Cells, Floats | None]:
    """Return the cells that an operator averages over, and the weights of rows."""
    if operator == "samples":
        assert tally.rows is not None
        return tally.rows
    return (tally.positive_cells(tally.cells) if operator == "binary" else tally.cells), None


def evaluate(
    tally: Tally,
    measure: Scorable,
    operator: str | None,
    undefined: Undefined,
    notes: list[str] | None = None,
) -> Any:
    """Return a float, or a Series by label. Warnings go to ``notes`` if that is given."""
    tally.check_observed()
    cells, row_weights = units(tally, operator)
    value, missing = aggregate(cells, measure, operator, undefined, row_weights)
    if undefined == "warn" and np.count_nonzero(missing):
        note = _describe_undefined(tally, measure, operator, missing)
        if notes is None:
            warn_undefined([note])
        else:
            notes.append(note)
    if operator is None:
        return pd.Series(value, index=tally.index, name=measure.name)
    return float(value)


def warn_undefined(notes: list[str], limit: int = 8) -> None:
    """Raise one warning for any number of notes on undefined values."""
    notes = list(dict.fromkeys(notes))
    if len(notes) > limit:
        notes[limit:] = [f"There are {len(notes) - limit} more such cases."]
    if notes:
        remedy = (
            "Choose a rule with undefined='exclude', undefined='propagate' or a number, "
            "which also ends this warning."
        )
        warn((" " if len(notes) == 1 else "\n").join([*notes, remedy]), UndefinedMetricWarning)


def _or_plain(weights: Floats, present: Bools) -> Floats:
    """With no support at all, the weighted mean is the plain one, as in scikit-learn."""
    return np.where(weights.any(axis=-1, keepdims=True), weights, present)


def _describe_undefined(
    tally: Tally, measure: Scorable, operator: str | None, missing: Bools
) -> str:
    if operator == "samples":
        assert tally.rows is not None
        share = 100 * tally.rows.weights[missing].sum() / tally.rows.weights.sum()
        where = f"{share:.3g}% of the rows"
    elif operator == "micro":
        where = f"the pooled cells of the labels {listing(tally.labels)}"
    elif operator == "binary":
        where = f"the positive label {1 if tally.pos_label is None else tally.pos_label!r}"
    else:
        labels = tally.labels[missing]
        where = f"the label{'s' * (len(labels) > 1)} {listing(labels)}"
    if measure.fallback is not None:
        effect = f"counts as {measure.fallback:g}"
    else:
        effect = "is left out" if operator in ("macro", "weighted", "samples") else "is NaN"
    return f"{measure.name} is undefined for {where}, and {effect} there."
