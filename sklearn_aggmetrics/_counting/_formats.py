"""A count table as the versioned data that JSON and pickles hold. doc/counts.rst has the format.

Saved counts may come from anywhere. So reading limits the size of the text, and checks that the
parts of a table add up to its cells.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from .._input import SampleWeights, Schema
from .._input._labels import (
    NO_ANSWER,
    NO_LABELS,
    check_comparable,
    concatenate,
    read_labels,
    real_classes,
)
from .._input._schema import Reading, unrecorded_order
from .._typing import CELL_NAMES, Array, Codes, Floats, Labels, Task
from ..exceptions import brief
from ._confusion import joined, sum_by
from ._table import Confusion, CountTable, ImageCells, SampleCells

MOST_CHARACTERS = 2**30
# Saved counts are 3 levels deep and have about 20 lists and objects, however large the data.
MOST_LEVELS = 32
MOST_CONTAINERS = 10_000

_UP_TO_BRACKET = re.compile(r"""(?:[^"\[\]{}]++|"[^"\\]*+(?:\\.[^"\\]*+)*+")*+""", re.DOTALL)

_FORMAT = "sklearn-aggmetrics.counts"
_VERSION = 3

_NULL = type(None)
_JSON_LABELS = (str, int, bool, _NULL)


def to_state(table: CountTable) -> dict[str, object]:
    """Describe a count table with dictionaries, lists, numbers and its labels."""
    samples, images = None, None
    if isinstance(table.samples, ImageCells):
        images = _write_images(table.samples)
    elif table.samples is not None:
        cells, weights = table.samples
        samples = {**_write_cells(cells), "weight": _write_numbers(weights)}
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
        "confusion": table.confusion and _write_confusion(table.confusion),
        "order": None if table.schema.order is None else table.schema.order.tolist(),
        "weights": {
            "n_samples": table.weights.n_samples,
            "total": _write_numbers(np.array([table.weights.total], dtype=np.float64))[0],
            "lightest": table.weights.lightest if table.weights.n_samples else 1.0,
        },
        "dependence": table.dependence,
        "labels_given": table.schema.are_labels_given,
        "threshold": _write_threshold(table.schema.threshold),
        "reading": table.schema.reading,
        "elementwise": table.is_elementwise,
        "images": images,
    }


def from_state(state: object) -> CountTable:
    """Rebuild a count table, checking all that the numbers depend on."""
    if not isinstance(state, dict) or state.get("format") != _FORMAT:
        raise ValueError(
            f'This is not saved Counts: it lacks "format": "{_FORMAT}". Pass what to_json '
            "returned; for a table of your own, use Counts.from_cells."
        )
    version = state.get("version")
    if type(version) is int and version > _VERSION:
        raise ValueError(
            f"These counts were saved in format version {brief(version)}, and this release "
            f"reads up to {_VERSION}. Upgrade sklearn-aggmetrics."
        )
    try:
        return _read_table(state)
    except (ValueError, TypeError, OverflowError) as error:
        raise _damaged(str(error).rstrip(".")) from error


def to_json(table: CountTable) -> str:
    """Write strict JSON."""
    order = () if table.schema.order is None else table.schema.order.tolist()
    for label in (*table.classes.tolist(), *order, table.pos_label):
        if not isinstance(label, _JSON_LABELS):
            raise TypeError(
                f"JSON can't keep the label {brief(label)}, a {type(label).__name__}. Count with "
                "strings, integers or booleans as labels, or pickle the counts."
            )
    text = json.dumps(to_state(table), allow_nan=False)
    _check_length(text)  # or it could not be read again
    return text


def from_json(text: str | bytes) -> CountTable:
    """Read what ``to_json`` wrote."""
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(
            f"from_json takes JSON text, not a {type(text).__name__}. For a file, pass "
            "Path(name).read_text()."
        )
    _check_length(text)
    try:
        if not isinstance(text, str):
            text = text.decode(json.detect_encoding(text), "surrogatepass")
        _check_nesting(text)
        state = json.loads(text)
    except ValueError as error:
        raise ValueError(
            f"The text is not valid JSON of counts: {error}. Pass the whole text that to_json "
            "returned; for a file, Path(name).read_text()."
        ) from error
    table = from_state(state)
    for label in (*state["labels"], *state["other_classes"], state["pos_label"]):
        if not isinstance(label, _JSON_LABELS):
            raise _damaged(f"{brief(label)} is no label")
    return table


def _damaged(fault: str) -> ValueError:
    return ValueError(f"The saved counts are damaged: {fault}. Save them again from their source.")


def _write_threshold(threshold: float | None) -> float | str | None:
    return threshold if threshold is None or math.isfinite(threshold) else "unknown"


def guess_reading(table: CountTable) -> None:
    """Fill in what the older formats did not record of how the input was read."""
    order = table.schema.order
    table.schema.are_labels_given = order is not None and len(order) > 0
    if table.from_scores or table.task == "multilabel":
        table.schema.threshold = math.nan


def _write_cells(cells: Array) -> dict[str, list[float]]:
    return {name: _write_numbers(row) for name, row in zip(CELL_NAMES, cells, strict=True)}


def _write_confusion(entries: Confusion) -> dict[str, list[float]]:
    true, predicted = entries.true.tolist(), entries.predicted.tolist()
    return {"true": true, "predicted": predicted, "weight": _write_numbers(entries.weights)}


def _write_images(images: ImageCells) -> dict[str, list[float]]:
    return {
        "size": _write_numbers(images.sizes),
        "weight": _write_numbers(images.weights),
        "image": images.image.tolist(),
        "label": images.label.tolist(),
        **_write_cells(images.pair_cells),
    }


def _write_numbers(values: Floats) -> list[float]:
    return [int(v) if v.is_integer() and v < 2**53 else v for v in values.tolist()]


def _read_table(state: Mapping[str, object]) -> CountTable:
    if (version := _field(state, "version", int)) < 1:
        raise ValueError(f"there is no version {brief(version)}")
    if (task := _field(state, "task", str)) not in get_args(Task):
        raise ValueError(f"there is no task {brief(task)}")
    labels, others = _read_labels(state, "labels"), _read_other_classes(state)
    samples = None
    if (stored := _field(state, "rows", dict, _NULL)) is not None:
        weights = _read_numbers(stored, "weight", len(_field(stored, "weight", list)))
        samples = SampleCells(_read_cells(stored, len(weights)), weights)
    table = CountTable(
        Schema(task, labels, others, _field(state, "pos_label")),
        _read_cells(_field(state, "cells", dict), len(labels)),
        samples,
        dependence="version 1",
        tnorm=_field(state, "tnorm", str, _NULL),
        max_classes=_field(state, "max_classes", int, _NULL),
        from_scores=_field(state, "from_scores", bool),
        closed=_field(state, "closed", bool),
    )
    if version > 1:
        _read_version_2(state, table)
    else:
        table.schema.order = unrecorded_order(table.classes) if table.task == "ordinal" else None
    if version > 2:
        _read_version_3(state, table)
    else:
        guess_reading(table)
        if table.dependence == "elementwise":  # the "rows" of older formats are single entries
            table.is_elementwise, table.samples = True, None
    _check_table(table)
    return table


def _read_version_2(state: Mapping[str, object], table: CountTable) -> None:
    if (entries := _field(state, "confusion", dict, _NULL)) is not None:
        size = len(_field(entries, "weight", list))
        true = _read_positions(entries, "true", size, len(table.classes), "a class")
        predicted = _read_positions(entries, "predicted", size, len(table.classes), "a class")
        weights = _read_numbers(entries, "weight", size)
        table.confusion = joined([Confusion(true, predicted, weights)])
    if _field(state, "order", list, _NULL) is not None:
        table.schema.order = _read_labels(state, "order")
    stored = _field(state, "weights", dict)
    numbers = {name: [_field(stored, name)] for name in SampleWeights._fields}
    n_samples, total, lightest = (_read_numbers(numbers, name, 1).item() for name in numbers)
    table.weights = SampleWeights(int(n_samples), total, lightest)
    table.dependence = _field(state, "dependence", str, _NULL)


def _read_version_3(state: Mapping[str, object], table: CountTable) -> None:
    table.schema.are_labels_given = _field(state, "labels_given", bool)
    threshold = _field(state, "threshold", int, float, str, _NULL)
    table.schema.threshold = math.nan if isinstance(threshold, str) else threshold
    if (reading := _field(state, "reading")) not in (None, *get_args(Reading)):
        raise ValueError(f"there is no reading {brief(reading)}")
    table.schema.reading = reading
    table.is_elementwise = _field(state, "elementwise", bool)
    images = _field(state, "images", dict, _NULL)
    if table.is_elementwise:
        table.samples = None if images is None else _read_images(images, len(table.classes))


def _read_images(stored: Mapping[str, object], n_classes: int) -> ImageCells:
    n_images, n_pairs = (len(_field(stored, name, list)) for name in ("size", "image"))
    return ImageCells(
        _read_positions(stored, "image", n_pairs, n_images, "an image"),
        _read_positions(stored, "label", n_pairs, n_classes, "a class"),
        _read_cells(stored, n_pairs),
        _read_numbers(stored, "size", n_images),
        _read_numbers(stored, "weight", n_images),
    )


def _read_positions(
    table: Mapping[str, object], name: str, size: int, stop: int, noun: str
) -> Codes:
    values = _read_numbers(table, name, size)
    if (values % 1).any() or (values >= stop).any():
        raise ValueError(f"{brief(name)} names {noun} that there is not")
    return values.astype(np.intp)


def _field(table: Mapping[str, object], name: str, *kinds: type) -> Any:
    if name not in table:
        raise ValueError(f"{brief(name)} is missing")
    if kinds and type(table[name]) not in kinds:
        raise ValueError(f"{brief(name)} is of the wrong type, {type(table[name]).__name__}")
    return table[name]


def _read_labels(state: Mapping[str, object], name: str) -> Labels:
    return read_labels(state[name], repr(name)) if _field(state, name, list) else NO_LABELS


def _read_other_classes(state: Mapping[str, object]) -> Labels:
    """Read the classes with no cells. A last one of None stands for missing predictions."""
    stored = _field(state, "other_classes", list)
    if stored[-1:] != [None]:
        return _read_labels(state, "other_classes")
    return concatenate(_read_labels({"other_classes": stored[:-1]}, "other_classes"), NO_ANSWER)


def _read_cells(table: Mapping[str, object], size: int) -> Array:
    return np.array([_read_numbers(table, name, size) for name in CELL_NAMES])


def _read_numbers(table: Mapping[str, object], name: str, size: int) -> Floats:
    given = _field(table, name, list)
    if len(given) != size:
        raise ValueError(f"{brief(name)} has {len(given)} entries in place of {size}")
    for value in given:
        if type(value) not in (int, float) or not 0 <= value < np.inf:
            raise ValueError(f"{brief(name)} holds {brief(value)}, which is no count")
    return np.array(given, dtype=np.float64)


def _check_length(text: str | bytes | bytearray) -> None:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"The JSON has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Save counts of this size with pickle."
        )


def _check_nesting(text: str) -> None:
    """Raise ``ValueError`` with the fault, as a phrase. Faults of syntax are left to the parser."""
    if text.count("[") + text.count("{") <= MOST_LEVELS:
        return
    at = level = n_containers = 0
    while level >= 0 and (skipped := _UP_TO_BRACKET.match(text, at)):
        at = skipped.end() + 1
        bracket = text[at - 1 : at]
        if bracket not in ("[", "]", "{", "}"):  # the end, or a string that has none
            return
        opens = bracket in "[{"
        level, n_containers = level + (1 if opens else -1), n_containers + opens
        if level > MOST_LEVELS:
            raise ValueError(f"it is nested beyond the limit of {MOST_LEVELS} levels")
        if n_containers > MOST_CONTAINERS:
            raise ValueError(f"it exceeds the limit of {MOST_CONTAINERS:,} lists and objects")


def _check_table(table: CountTable) -> None:
    """Raise ``ValueError`` with the first fault, as a phrase."""
    _check_classes(table)
    _check_sums(table)
    _check_confusion(table)
    _check_images(table)


def _slack(table: CountTable) -> float:
    """Return how far two sums of the same weights can differ. Whole numbers add up exactly."""
    numbers = [table.cells, *(part.weights for part in (table.samples, table.confusion) if part)]
    total = table.cells.sum()
    has_fractions = any((own % 1).any() for own in numbers)
    if has_fractions or table.cells.sum(axis=0).max(initial=0) >= 2**53:
        return float(1e-9 * total)
    # Fractional weights may add up to whole numbers, with a last digit rounded.
    return 0.0 if total < 2**53 and table.dependence is None else float(2**-46 * total)


def _check_classes(table: CountTable) -> None:
    n_labels, n_others = len(table.labels), len(real_classes(table.others))
    check_comparable(table.labels, "'labels'", table.others, "'other_classes'")
    if len(set(table.classes.tolist())) < n_labels + n_others:
        raise ValueError("'labels' and 'other_classes' overlap")
    if table.schema.has_missing_answers and not (table.schema.is_one_vs_rest and n_labels):
        raise ValueError(f"{table.task} counts of {n_labels} labels can't have missing predictions")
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
    totals = table.cells.sum(axis=0)
    slack = _slack(table)
    has_one_total = table.task != "multilabel" and table.tnorm is None
    if has_one_total and len(totals) and np.ptp(totals) > slack:
        raise ValueError("the cells of the labels add up to different totals")
    if not isinstance(table.samples, SampleCells):
        return
    cells, weights = table.samples
    widths = cells.sum(axis=0)
    fit = widths <= len(totals) if table.task == "multilabel" else widths == len(totals)
    if not fit.all() or (cells != np.rint(cells)).any():
        raise ValueError(f"'rows' holds cells that no sample of {len(totals)} labels has")
    if table.task == "ordinal" and np.minimum(cells[1], cells[2]).any():
        raise ValueError("'rows' holds cells that no pair of ordinal classes has")
    if np.abs(cells @ weights - table.cells.sum(axis=1)).max() > slack:
        raise ValueError("'rows' and 'cells' add up to different totals")


def _check_confusion(table: CountTable) -> None:
    if table.confusion is None:
        return
    if table.task == "multilabel" or table.tnorm is not None:
        raise ValueError("multilabel and soft counts have no 'confusion'")
    true, predicted, weights = table.confusion
    size, m = len(table.classes), len(table.labels)
    tp, fp, fn, _ = table.cells
    both = np.minimum(true, predicted) if table.task == "ordinal" else true
    in_both = weights if table.task == "ordinal" else weights * (true == predicted)
    for codes, own, cells in (
        (both, in_both, tp),
        (true, weights, tp + fn),
        (predicted, weights, tp + fp),
    ):
        sums = sum_by(own, codes, size)
        sums = sums[::-1].cumsum()[-2::-1] if table.task == "ordinal" else sums[:m]
        if np.abs(sums - cells).max(initial=0) > _slack(table):
            raise ValueError("'confusion' and 'cells' add up to different totals")
    if m and abs(weights.sum() - table.cells[:, 0].sum()) > _slack(table):
        raise ValueError("'confusion' and 'cells' add up to different totals")


def _check_images(table: CountTable) -> None:
    if not isinstance(table.samples, ImageCells):
        return
    image, label, cells, sizes, weights = table.samples
    n_classes, n_labels = len(table.classes), len(table.labels)
    if (np.diff(image) < 0).any() or len(np.unique(image * n_classes + label)) < len(image):
        raise ValueError("'images' is out of order, or lists a label of one image twice")
    fit = (cells.sum(axis=0) == sizes[image]).all() and cells[:3].any(axis=0).all()
    if table.schema.is_one_vs_rest:  # each entry has one true class, and one predicted
        totals = (sum_by(cells[0] + errors, image, len(sizes)) for errors in cells[1:3])
        fit = fit and all((total == sizes).all() for total in totals)
    if not fit or (cells % 1).any():
        raise ValueError("'images' holds cells that no image of its size has")
    by_label = sum_by(cells[:3] * weights[image], label, n_classes)[:, :n_labels]
    sums = np.vstack([by_label, weights @ sizes - by_label.sum(axis=0)])
    if np.abs(sums - table.cells).max(initial=0) > _slack(table):
        raise ValueError("'images' and 'cells' add up to different totals")
