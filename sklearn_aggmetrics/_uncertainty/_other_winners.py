"""Reasons why a row of a comparison may name the wrong winner, although its numbers are right."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._evaluation._arguments import TableRow
from .._evaluation._base import Evaluation
from .._measures import Measure, rule_for_choosing
from .._measures._averaging import Undefined
from .._measures._unequal_costs import describe_cancelled_costs
from .._typing import Bools, Floats
from ..exceptions import in_words

Models = Mapping[str, Evaluation]
Scored = list[tuple[TableRow, Floats]]  # each row of the table, with the score of each model


def notes_on_winners(
    models: Models,
    rows: Sequence[TableRow],
    scores: Floats,
    undefined: Undefined,
    default_measures: bool,
    default_operators: bool,
) -> tuple[str, ...]:
    """Return a sentence or two for each reason."""
    scored = list(zip(rows, scores, strict=True))
    notes = [_smoothing_note(models, scored) if undefined == "warn" else None]
    has_binary = {row.key[0] for row in rows if row.operator in ("binary", "overall")}
    averaged = [(row, values) for row, values in scored if row.key[0] not in has_binary]
    # Unless they are asked for, f2 and f0.5 would raise this warning in every table.
    named = [row for row, _ in averaged if not (default_measures and row.measure.builtin)]
    positive = _positive_class_note(models, averaged, undefined) if default_operators else None
    notes.append(positive or _cancelled_costs_note(models, named))
    return tuple(note for note in notes if note)


def _positive_class_note(models: Models, scored: Scored, undefined: Undefined) -> str | None:
    """Say if the positive one of two classes has another winner than an average has."""
    if not all(model._table().schema.has_positive_class for model in models.values()):
        return None
    found: dict[str, tuple[Measure, Floats, np.intp]] = {}
    for ((name, _), measure, _), values in scored:
        own = _scores(models, measure, "binary", rule_for_choosing(measure, undefined))
        if _has_other_winner(measure, values, own):
            found.setdefault(name, (measure, own, np.nanargmax(measure.sign * values)))
    if not found:
        return None
    # A user's own formula is the likeliest reason for the comparison.
    name = min(found, key=lambda name: found[name][0].builtin)
    measure, own, rival = found.pop(name)
    best = np.nanargmax(measure.sign * own)
    others = f" The same holds for {in_words(found)}." if found else ""
    return (
        f"On the positive class {list(models)[best]!r} wins by {name}, {own[best]:.6g} to "
        f"{own[rival]:.6g}, but the table averages over both classes and names another "
        f'winner.{others} To judge the positive class, pass operators=["binary"].'
    )


def _cancelled_costs_note(models: Models, rows: Sequence[TableRow]) -> str | None:
    table = next(iter(models.values()))._table()
    for row in rows:
        if note := describe_cancelled_costs(table, row.measure, row.operator):
            return note.replace("operator='binary'", 'operators=["binary"]')
    return None


def _smoothing_note(models: Models, scored: Scored) -> str | None:
    """Say if a model wins only because undefined values are left out."""
    found = []
    for ((name, spelled), measure, operator), values in scored:
        if (rule := rule_for_choosing(measure, "warn")) != "warn":
            smoothed = _scores(models, measure, operator, rule)
            has_no_verdict = np.isnan(values).any() and not np.isnan(smoothed).any()
            if has_no_verdict or _has_other_winner(measure, values, smoothed):
                best = list(models)[np.nanargmax(measure.sign * smoothed)]
                found.append(f"{best!r} wins {name} ({spelled})")
    if not found:
        return None
    return (
        "Undefined values decide this table, and leaving them out can favour a model. With "
        f"undefined='smooth', {in_words(found)}. Pass that rule to choose a model."
    )


def _scores(models: Models, measure: Measure, operator: str, undefined: Undefined) -> Floats:
    return np.array([model._value(measure, operator, undefined, []) for model in models.values()])


def _has_other_winner(measure: Measure, first: Floats, second: Floats) -> bool:
    if np.isnan(first).all() or np.isnan(second).all():
        return False
    return not (_winners(measure.sign * first) & _winners(measure.sign * second)).any()


def _winners(gains: Floats) -> Bools:
    return np.isclose(gains, np.nanmax(gains), rtol=1e-12, atol=1e-15)
