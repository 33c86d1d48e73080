"""A tally as plain, versioned data: what JSON and pickles hold. doc/counts.rst has the format."""

import json
from typing import Any, get_args

import numpy as np

from .._input._labels import NO_LABELS, check_comparable, read_labels
from .._typing import CELL_NAMES, Array, Floats, Labels, Task
from ._table import CountTable, SampleCells

_FORMAT = "sklearn-aggmetrics.counts"
_VERSION = 1

_NULL = type(None)
_JSON_LABELS = (str, int, bool)


def to_state(table: CountTable) -> dict[str, Any]:
    """Describe a tally with dictionaries, lists, numbers and its labels."""
    samples = None
    if table.samples is not None:
        samples = {
            **_write_cells(table.samples.cells),
            "weight": _write_numbers(table.samples.weights),
        }
    return {
        "format": _FORMAT,
        "version": _VERSION,
        "task": table.task,
        "labels": table.labels.tolist(),
        "cells": _write_cells(table.cells),
        "rows": samples,
        "other_classes": table.others.tolist(),
        "pos_label": table.pos_label,
        "tnorm": table.tnorm,
        "max_classes": table.max_classes,
        "from_scores": table.from_scores,
        "closed": table.closed,
    }


def from_state(state: Any) -> CountTable:
    """Rebuild a tally, checking all that the numbers depend on."""
    if not isinstance(state, dict) or state.get("format") != _FORMAT:
        raise ValueError(
            f'This is not saved Counts: it lacks "format": "{_FORMAT}". Pass what to_json '
            "returned; for a table of your own, use Counts.from_cells."
        )
    version = state.get("version")
    if type(version) is int and version > _VERSION:
        raise ValueError(
            f"These counts were saved in format version {version}, and this release reads up "
            f"to {_VERSION}. Upgrade sklearn-aggmetrics."
        )
    try:
        return _read_table(state)
    except (ValueError, TypeError, OverflowError) as error:
        raise _damaged(str(error).rstrip(".")) from error


def to_json(table: CountTable) -> str:
    """Write strict JSON."""
    for label in (*table.classes.tolist(), table.pos_label):
        if not isinstance(label, (*_JSON_LABELS, _NULL)):
            raise TypeError(
                f"JSON can't keep the label {label!r}, a {type(label).__name__}. Count with "
                "strings, integers or booleans as labels, or pickle the counts."
            )
    return json.dumps(to_state(table), allow_nan=False)


def from_json(text: str | bytes) -> CountTable:
    """Read what ``to_json`` wrote."""
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(
            f"from_json takes JSON text, not a {type(text).__name__}. For a file, pass "
            "Path(name).read_text()."
        )
    try:
        state = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"The text is not valid JSON: {error}. Pass the whole text that to_json returned; "
            "for a file, Path(name).read_text()."
        ) from error
    table = from_state(state)
    named = [*state["labels"], *state["other_classes"]]
    for label in named if state["pos_label"] is None else [*named, state["pos_label"]]:
        if not isinstance(label, _JSON_LABELS):
            raise _damaged(f"{label!r} is no label")
    return table


def _damaged(fault: str) -> ValueError:
    return ValueError(f"The saved counts are damaged: {fault}. Save them again from their source.")


def _write_cells(cells: Array) -> dict[str, list[float]]:
    return {name: _write_numbers(row) for name, row in zip(CELL_NAMES, cells, strict=True)}


def _write_numbers(values: Floats) -> list[float]:
    return [int(v) if v.is_integer() and v < 2**53 else v for v in values.tolist()]


def _read_table(state: dict[str, Any]) -> CountTable:
    if _field(state, "version", int) < 1:
        raise ValueError(f"there is no version {state['version']}")
    if _field(state, "task", str) not in get_args(Task):
        raise ValueError(f"there is no task {state['task']!r}")
    labels, others = _read_labels(state, "labels"), _read_labels(state, "other_classes")
    samples = None
    if (stored := _field(state, "rows", dict, _NULL)) is not None:
        weights = _read_numbers(stored, "weight", len(_field(stored, "weight", list)))
        samples = SampleCells(_read_cells(stored, len(weights)), weights)
    table = CountTable(
        state["task"],
        labels,
        _read_cells(_field(state, "cells", dict), len(labels)),
        others,
        _field(state, "pos_label"),
        samples,
        tnorm=_field(state, "tnorm", str, _NULL),
        max_classes=_field(state, "max_classes", int, _NULL),
        from_scores=_field(state, "from_scores", bool),
        closed=_field(state, "closed", bool),
    )
    _check_classes(table)
    _check_sums(table)
    return table


def _field(table: dict[str, Any], name: str, *kinds: type) -> Any:
    if name not in table:
        raise ValueError(f"{name!r} is missing")
    if kinds and type(table[name]) not in kinds:
        raise ValueError(f"{name!r} is of the wrong type, {type(table[name]).__name__}")
    return table[name]


def _read_labels(state: dict[str, Any], name: str) -> Labels:
    return read_labels(state[name], repr(name)) if _field(state, name, list) else NO_LABELS


def _read_cells(table: dict[str, Any], size: int) -> Array:
    return np.array([_read_numbers(table, name, size) for name in CELL_NAMES])


def _read_numbers(table: dict[str, Any], name: str, size: int) -> Floats:
    given = _field(table, name, list)
    if len(given) != size:
        raise ValueError(f"{name!r} has {len(given)} entries in place of {size}")
    for value in given:
        if type(value) not in (int, float) or not 0 <= value < np.inf:
            raise ValueError(f"{name!r} holds {value!r}, which is no count")
    return np.array(given, dtype=np.float64)


def _check_classes(table: CountTable) -> None:
    n_labels, n_others = len(table.labels), len(table.others)
    check_comparable(table.labels, "'labels'", table.others, "'other_classes'")
    if len(set(table.classes.tolist())) < n_labels + n_others:
        raise ValueError("'labels' and 'other_classes' overlap")
    fits = {
        "binary": n_labels + n_others <= 2 and (n_labels > 0 or n_others == 0),
        "multiclass": n_labels > 0 or n_others == 0,
        "multilabel": n_labels > 0 and n_others == 0,
        "ordinal": n_labels > 0 and n_others == 1,
    }
    if not fits[table.task]:
        raise ValueError(
            f"{table.task} counts can't have {n_labels} labels and {n_others} other classes"
        )
    if table.max_classes is not None and table.max_classes < n_labels + n_others:
        raise ValueError("there are more classes than 'max_classes' allows")


def _check_sums(table: CountTable) -> None:
    """Most numbers are stored twice over, so a changed one shows."""
    totals = table.cells.sum(axis=0)
    slack = 1e-9 * totals.sum()
    has_one_total = table.task != "multilabel" and table.tnorm is None
    if has_one_total and len(totals) and np.ptp(totals) > slack:
        raise ValueError("the cells of the labels add up to different totals")
    if table.samples is None:
        return
    cells, weights = table.samples
    widths = cells.sum(axis=0)
    fit = widths <= len(totals) if table.task == "multilabel" else widths == len(totals)
    if not fit.all() or (cells != np.rint(cells)).any():
        raise ValueError(f"'rows' holds cells that no row of {len(totals)} labels has")
    if table.task == "ordinal" and np.minimum(cells[1], cells[2]).any():
        raise ValueError("'rows' holds cells that no pair of grades has")
    if np.abs(cells @ weights - table.cells.sum(axis=1)).max() > slack:
        raise ValueError("'rows' and 'cells' add up to different totals")
