"""Multilabel data that is given as a set, or a list, of labels for each sample."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Labels, Sparse
from ..exceptions import brief, listing
from ._codes import sorted_classes, to_codes
from ._columns import class_columns
from ._containers import Argument, n_columns, ones_at
from ._frames import Coded, decoded
from ._labels import NO_LABELS, check_comparable, missing_value_error, positions, union
from ._options import Options
from ._padding import read_ignore_index

_SETS = (set, frozenset)
_SEQUENCES = (list, tuple, np.ndarray)
_NESTED = ("object", "list", "large_list")  # how pandas and polars name the type of such a column


def lists_as_sets(y_true: Any, y_pred: Any, options: Options) -> tuple[Any, Any]:
    """Under ``task="multilabel"``, turn lists of labels into sets. The rows of a matrix stay."""
    true, predicted = _rows(y_true), _rows(y_pred)
    # Beside these options a matrix may hold other numbers than 0 and 1.
    is_plain = options.ignore_index is None and options.mask is None and options.tnorm is None
    are_lists = _are_no_matrix(true) or _are_no_matrix(predicted)
    if not are_lists and not (is_plain and _may_be_labels(true, beyond=1)):
        return y_true, y_pred
    if true is not None and (_are_no_matrix(true) or _may_be_labels(true)):
        y_true = _as_sets(true)
    if predicted is not None and (_are_no_matrix(predicted) or _may_be_labels(predicted)):
        y_pred = _as_sets(predicted)
    return y_true, y_pred


def holds_sets(argument: Argument) -> bool:
    values = argument.values
    if type(values) is not np.ndarray or values.dtype.kind != "O" or values.ndim > 1:
        return False
    return isinstance(next((own for own in values if not _is_missing(own)), None), _SETS)


def as_indicators(true: Argument, predicted: Argument, options: Options) -> list[Argument]:
    """Turn the sets into sparse 0/1 matrices. A matrix on the other side names the columns."""
    padding = set(read_ignore_index(options.ignore_index))
    members = {
        side.name: _members(side, padding) for side in (true, predicted) if not side.is_matrix
    }
    columns = NO_LABELS if options.labels is None else options.labels
    seen = NO_LABELS
    for name, (coded, _) in members.items():
        own = sorted_classes(coded)
        check_comparable(columns, "labels", own, name)
        check_comparable(seen, "y_true", own, name)
        seen = union(seen, own)
    columns = union(columns, seen)
    for matrix in (side for side in (true, predicted) if side.is_matrix):
        columns = _matrix_columns(matrix, seen, options.labels)
    if not len(columns):
        raise ValueError("Every set of labels is empty. Pass the possible labels as labels=.")
    sides = []
    for side in (true, predicted):
        values = side.values if side.is_matrix else _ones(*members[side.name], columns)
        sides.append(Argument(side.name, values, columns))
    return sides


def _matrix_columns(matrix: Argument, seen: Labels, labels: Labels | None) -> Labels:
    numbers = np.arange(matrix.shape[1])
    is_unnamed = matrix.columns is None and matrix.classes is None
    is_renamed = labels is not None and len(labels) == len(numbers)
    if is_unnamed and not is_renamed and set(seen.tolist()) <= set(numbers.tolist()):
        return numbers
    columns = class_columns(matrix, seen, labels)
    if len(unknown := seen[positions(columns, seen) < 0]):
        raise ValueError(
            f"The sets of labels hold {listing(unknown)}, but the columns of {matrix.name} are "
            f"{listing(columns)}. Give it a column for each label."
        )
    return columns


def _members(side: Argument, padding: set[Any]) -> tuple[Coded, Array]:
    """Return the labels of one sample after another, and how many each sample has."""
    sets = []
    for at, own in enumerate(decoded(side.values)):
        if isinstance(own, _SETS):
            sets.append(own - padding if padding else own)
        elif not _is_missing(own):
            raise ValueError(
                f"The data holds sets of labels, but {side.name} has {brief(own)} at position "
                f"{side.position(at)}. Give every sample a set, such as {{label}} or set()."
            )
        elif side.name == "y_true":
            raise missing_value_error(side.name)
        else:  # no answer misses every true label
            sets.append(set())
    labels = np.fromiter(chain.from_iterable(sets), dtype=object)
    return to_codes(Argument(side.name, labels)), np.fromiter(map(len, sets), dtype=np.intp)


def _ones(members: Coded, lengths: Array, columns: Labels) -> Sparse:
    rows = np.arange(len(lengths)).repeat(lengths)
    at = positions(columns, members.names)[members.codes]
    return ones_at(rows, at, (len(lengths), len(columns)))


def _is_missing(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and value != value)


def _rows(given: Any) -> list[Any] | None:
    """Return the samples of a list or a column of collections; None for any other input."""
    if not isinstance(given, list | tuple):
        if not hasattr(given, "__len__") or sparse.issparse(given) or isinstance(given, Argument):
            return None
        if hasattr(type(given), "to_pylist") and not hasattr(type(given), "columns"):
            given = given.to_pylist()
        elif n_columns(given) == 1 and str(getattr(given, "dtype", "")).lower().startswith(_NESTED):
            given = given.to_list() if hasattr(type(given), "to_list") else given.tolist()
        else:
            return None
    rows = [row for row in given if not _is_missing(row)]
    are_collections = all(isinstance(row, (*_SETS, *_SEQUENCES)) for row in rows)
    if not rows or not are_collections or np.ndim(rows[0]) > 1:
        return None
    return list(given)


def _are_no_matrix(rows: list[Any] | None) -> bool:
    if rows is None:
        return False
    if not all(isinstance(row, _SEQUENCES) for row in rows) or len(set(map(len, rows))) > 1:
        return True
    return not len(rows[0]) or isinstance(rows[0][0], str)


def _may_be_labels(rows: list[Any] | None, beyond: int = -1) -> bool:
    """Tell whether equally long rows hold distinct integers, of which one is ``beyond`` this."""
    if rows is None or np.asarray(rows[0]).dtype.kind not in "iu":
        return False
    return all(len(set(row)) == len(row) for row in rows) and max(map(max, rows)) > beyond


def _as_sets(rows: list[Any]) -> Array:
    return np.fromiter((row if _is_missing(row) else set(row) for row in rows), dtype=object)
