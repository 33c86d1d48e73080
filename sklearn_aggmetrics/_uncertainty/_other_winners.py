"""Reasons why a row of a comparison may name the wrong winner, although its numbers are right."""

from collections.abc import Mapping

import numpy as np

from .._evaluation._indicator_matrix import IndicatorMatrix
from .._measures import Measure
from .._measures._averaging import Undefined, evaluate
from .._measures._unequal_costs import describe_cancelled_costs
from .._typing import Bools, Floats
from ..exceptions import in_words

Models = Mapping[str, IndicatorMatrix]
# The score of each model, for each measure's name and each operator.
Scores = Mapping[tuple[str, str], Floats]


def positive_class_note(
    models: Models, measures: Mapping[str, Measure], scores: Scores, undefined: Undefined
) -> str | None:
    """Say if the positive one of two classes has another winner than an average has."""
    tables = [im._table() for im in models.values()]
    if not all(table.has_positive_class for table in tables):
        return None
    rule: Undefined = "smooth_warn" if undefined == "warn" else undefined
    found: dict[str, tuple[Floats, np.intp]] = {}
    for (name, _), row in scores.items():
        measure = measures[name]
        own = np.array([evaluate(table, measure, "binary", rule, []) for table in tables])
        if _has_other_winner(measure, row, own):
            found.setdefault(name, (own, np.nanargmax(measure.sign * row)))
    if not found:
        return None
    # A user's own formula is the likeliest reason for the comparison.
    name = min(found, key=lambda name: measures[name].builtin)
    own, rival = found.pop(name)
    best = np.nanargmax(measures[name].sign * own)
    others = f" The same holds for {in_words(found)}." if found else ""
    return (
        f"On the positive class {list(models)[best]!r} wins by {name}, {own[best]:.6g} to "
        f"{own[rival]:.6g}, but the table averages over both classes and names another "
        f'winner.{others} To judge the positive class, pass operators=["binary"].'
    )


def cancelled_costs_note(
    models: Models, measures: Mapping[str, Measure], scores: Scores
) -> str | None:
    """Say if an average undoes the unequal costs of one of these measures."""
    table = next(iter(models.values()))._table()
    for name, operator in scores:
        if name in measures and (note := describe_cancelled_costs(table, measures[name], operator)):
            return note.replace("operator='binary'", 'operators=["binary"]')
    return None


def smoothing_note(models: Models, measures: Mapping[str, Measure], scores: Scores) -> str | None:
    """Say if a model wins only because undefined values are left out."""
    found = []
    for (name, operator), row in scores.items():
        measure = measures[name]
        if measure.fallback is None or measure.properties.constraint:
            tables = [im._table(operator) for im in models.values()]
            smoothed = np.array([evaluate(t, measure, operator, "smooth_warn", []) for t in tables])
            has_no_verdict = np.isnan(row).any() and not np.isnan(smoothed).any()
            if has_no_verdict or _has_other_winner(measure, row, smoothed):
                best = list(models)[np.nanargmax(measure.sign * smoothed)]
                found.append(f"{best!r} wins {name} ({operator})")
    if not found:
        return None
    return (
        "Undefined values decide this table, and leaving them out can favour a model. With "
        f"undefined='smooth', {in_words(found)}. Pass that rule to choose a model."
    )


def _has_other_winner(measure: Measure, first: Floats, second: Floats) -> bool:
    if np.isnan(first).all() or np.isnan(second).all():
        return False
    return not (_winners(measure.sign * first) & _winners(measure.sign * second)).any()


def _winners(gains: Floats) -> Bools:
    return np.isclose(gains, np.nanmax(gains), rtol=1e-12, atol=1e-15)
