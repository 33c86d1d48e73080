"""Reasons why a row of a comparison may name the wrong winner, although its numbers are right."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._counting._batched import scaled
from .._evaluation._base import Evaluation
from .._measures import Measure, Objective, rule_for_choosing
from .._measures._averaging import Undefined, parts_for, score_table
from .._measures._parser import PER_LABEL, TableRow
from .._measures._unequal_costs import cancelled_costs
from .._typing import Bools, Floats
from ..exceptions import in_words
from ._fold_test import FoldMeans

Models = Mapping[str, Evaluation]
Scored = list[tuple[TableRow, Floats]]  # each row of the table, with the score of each model


def notes_on_winners(
    models: Models,
    rows: Sequence[TableRow],
    scores: Sequence[Floats],
    undefined: Undefined,
    default_measures: bool,
    default_operators: bool,
) -> tuple[str, ...]:
    """Return a sentence or two for each reason."""
    scored = [pair for pair in zip(rows, scores, strict=True) if pair[0].operator != PER_LABEL]
    notes = [_smoothing_note(models, scored) if undefined == "warn" else None]
    has_binary = {row.key[0] for row in rows if row.operator in ("binary", "overall", PER_LABEL)}
    averaged = [(row, values) for row, values in scored if row.key[0] not in has_binary]
    # Unless they are asked for, f2 and f0.5 would raise this warning in every table.
    named = [row for row, _ in averaged if not (default_measures and row.measure.builtin)]
    positive = _positive_class_note(models, averaged, undefined) if default_operators else None
    notes.append(positive or _cancelled_costs_note(models, named))
    return tuple(note for note in notes if note)


def note_on_totals(models: Models, rows: Sequence[TableRow]) -> tuple[str, ...]:
    """Say if test sets of different sizes are compared by a score that grows with the size."""
    sizes = [model._table().weights.total for model in models.values()]
    if np.allclose(sizes, sizes[0], rtol=1e-9, atol=0):
        return ()
    found, model = [], next(iter(models.values()))
    for (name, _), measure, spelled in rows:
        operator = None if spelled == PER_LABEL else spelled
        table = model._table(parts_for(measure, operator))
        once, twice = (
            score_table(own, measure, operator, "exclude").value
            for own in (table, scaled(table, 2.0))
        )
        # The tolerance passes a formula with a small constant in its denominator.
        if operator != "samples" and not np.allclose(once, twice, 0.01, 1e-9, equal_nan=True):
            found.append(name)
    if not found:
        return ()
    return (
        f"The test sets differ in size, and that alone changes {in_words(dict.fromkeys(found))}. "
        "Divide a total by tp + fp + fn + tn, to compare its mean for each sample.",
    )


def note_on_pooling(
    models: Mapping[str, FoldMeans],
    rows: Sequence[TableRow],
    scores: Sequence[Floats],
    undefined: Undefined,
) -> tuple[str, ...]:
    """Say if some folds lack a class or a value, and the pooled folds have another winner."""
    found, pooled = [], {name: model.pooled for name, model in models.items()}
    for ((name, spelled), measure, operator), means in zip(rows, scores, strict=True):
        if operator == PER_LABEL:
            continue
        own = _scores(pooled, measure, operator, undefined)
        if _has_other_winner(measure, means, own) and any(
            model.lacks_a_class or model.by_fold(measure, operator, "warn")[1]
            for model in models.values()
        ):
            best = list(models)[np.nanargmax(measure.sign * own)]
            found.append(f"{best!r} wins {name} ({spelled})")
    if not found:
        return ()
    return (
        "Some folds lack a class or have undefined values, which distorts the mean over the "
        f"folds. On the pooled folds, {in_words(found)}. Use larger, stratified folds.",
    )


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
        if note := cancelled_costs(table, row.measure, row.operator):
            return f"{note.message} {note.detail['remedy']}"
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
    objective = Objective(measure, operator, undefined)
    return np.array([model._value(objective)[0] for model in models.values()])


def _has_other_winner(measure: Measure, first: Floats, second: Floats) -> bool:
    if np.isnan(first).all() or np.isnan(second).all():
        return False
    return not (_winners(measure.sign * first) & _winners(measure.sign * second)).any()


def _winners(gains: Floats) -> Bools:
    return np.isclose(gains, np.nanmax(gains), rtol=1e-12, atol=1e-15)
