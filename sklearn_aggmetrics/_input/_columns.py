"""Which label each column of a matrix stands for."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._typing import Array, Codes, Labels
from ..exceptions import listing
from ._containers import Argument
from ._labels import NO_LABELS, check_comparable, positions, read_labels, union


def align_columns(
    matrices: list[Argument], labels: Labels | None
) -> tuple[list[Argument], Labels, Labels]:
    """Give matrices the same columns: by name for tables, by position otherwise.

    Returns the matrices, the label of each of their columns, and the labels left out.
    """
    first = matrices[0]
    tables = [matrix for matrix in matrices if matrix.columns is not None]
    named = {table.name: _column_labels(table) for table in tables}
    names = next(iter(named.values()), None)
    for name, own in named.items():
        assert names is not None
        odd = [*names[positions(own, names) < 0], *own[positions(names, own) < 0]]
        if odd:
            raise ValueError(
                f"{tables[0].name} and {name} have different columns: only one has "
                f"{listing(odd)}. Give them the same column names, or pass an array "
                "(.to_numpy()) to match the columns by position."
            )
    for matrix in matrices:
        if matrix.shape[1:] != first.shape[1:]:
            raise ValueError(
                f"{first.name} has {first.shape[1]} columns but {matrix.name} has "
                f"{matrix.shape[1]}. Each needs one column for each label."
            )
    if names is None:
        names = np.arange(first.shape[1])
        if labels is None:
            return matrices, names, names[:0]
        if len(labels) == len(names) and positions(names, labels).min() < 0:
            names = labels
    if labels is None:
        labels = names
    elif len(unknown := labels[positions(names, labels) < 0]):
        raise ValueError(
            f"labels has {listing(unknown)}, but the columns are {listing(names)}. Choose "
            f"among those, or name all {len(names)} columns of an array."
        )
    aligned = [_take_columns(m, positions(named.get(m.name, names), labels)) for m in matrices]
    return aligned, labels, names[positions(labels, names) < 0]


def _take_columns(matrix: Argument, at: Codes) -> Argument:
    if np.array_equal(at, np.arange(matrix.shape[1])):
        return matrix
    values = matrix.values[:, at]
    if sparse.issparse(values):
        values.sort_indices()
    return replace(matrix, values=values)


def with_numbered_classes(scores: Argument) -> Argument:
    """Say that column j holds the scores of class j."""
    return replace(scores, classes=np.arange(scores.shape[1]))


def class_columns(matrix: Argument, seen: Labels, labels: Labels | None) -> Labels:
    """Name the columns of per-class scores, given the classes seen on the other side."""
    if matrix.classes is not None:
        return matrix.classes
    width = matrix.shape[1]
    if labels is not None:
        check_comparable(labels, "labels", seen, "the data")
    classes = seen if labels is None else labels
    if matrix.columns is not None and not _is_numbered(matrix.columns):
        names = _as_classes(matrix.columns, classes)
        if names is not None:
            return names
        if labels is None:
            raise ValueError(
                f"The columns of {matrix.name} ({listing(matrix.columns)}) are not named "
                f"after the classes ({listing(seen)}). Rename them, or pass labels= with "
                "the class of each column."
            )
        if _misplaces_a_class(matrix.columns, labels):
            raise ValueError(
                f"The columns of {matrix.name} ({listing(matrix.columns)}) are named after some "
                f"of labels ({listing(labels)}), in another order. Name them exactly as the "
                "classes, or pass an array (.to_numpy()) with its columns in the order of labels."
            )
    if len(classes) != width:
        if labels is None and len(classes) > width:
            raise ValueError(
                f"{matrix.name} has {width} columns of scores, but the data has {len(classes)} "
                f"classes ({listing(classes)}). If one of them marks padding, leave its samples "
                "out with ignore_index=. Only if the model never saw a real class, pass labels= "
                "with the class of each column; that class's samples then count as errors."
            )
        source = "the data has" if labels is None else "labels has"
        raise ValueError(
            f"{matrix.name} has {width} columns of scores, but {source} {len(classes)} "
            f"classes ({listing(classes)}). Pass labels= with the class of each column, "
            "such as the model's classes_. For one class against the rest, pass y_true == label "
            "and that column alone."
        )
    if matrix.columns is not None and _is_numbered(matrix.columns):
        # Numbers that are the classes name their columns, whatever the order of labels.
        ordered = union(classes, NO_LABELS)
        return ordered if _is_numbered(ordered) else classes
    return classes


def _column_labels(table: Argument) -> Labels:
    assert table.columns is not None
    header = f"The header of {table.name}"
    with suppress(ValueError):
        return read_labels(table.columns, header)
    # Tuples, fractions and names of mixed types are not labels, but their text is.
    return read_labels([str(name) for name in table.columns], header)


def _is_numbered(columns: Array) -> bool:
    """Tell whether these are the names that pandas gives to columns that have none."""
    return columns.tolist() == list(range(len(columns)))


def _misplaces_a_class(columns: Array, labels: Labels) -> bool:
    """Tell whether taking ``labels`` in order would give a class's column to another class."""
    header, names = ([str(name) for name in side.tolist()] for side in (columns, labels))
    if len(header) != len(names) or header == [str(at) for at in range(len(header))]:
        return False  # a table that had no names has such text once it is read from a file
    known = set(names)
    return any(own != name and own in known for own, name in zip(header, names, strict=True))


def _as_classes(columns: Array, classes: Labels) -> Labels | None:
    """Read a header as classes; None unless it names them all."""
    header = columns.tolist()
    if classes.dtype != object and all(isinstance(name, str) for name in header):
        # A header read from a file is text even where the classes are not.
        words = {"True": True, "False": False}
        try:
            header = [words[name] if name in words else float(name) for name in header]
        except ValueError:
            return None
    if not set(classes.tolist()) <= set(header):
        return None
    return read_labels(header, "The header of the scores")
