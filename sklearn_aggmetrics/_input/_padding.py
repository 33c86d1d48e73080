"""``ignore_index``: the labels of ``y_true`` that mark padding, as a mask."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Bools, Label, Labels
from ..exceptions import brief, listing
from ._columns import align_columns, with_numbered_classes
from ._containers import Argument, dense
from ._frames import Coded
from ._labels import as_labels
from ._samples import read_mask


def read_ignore_index(given: Any) -> list[Any]:
    """Return the padding labels. None among them stands for any missing value."""
    if given is None:
        return []
    values = given.tolist() if hasattr(type(given), "tolist") else given
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        values = [values]
    labels: list[Any] = []
    for value in values:
        is_missing = not np.ndim(value) and pd.isna(value)
        try:
            one = np.fromiter([value], dtype=object)
            labels += [None] if is_missing else as_labels(one, "ignore_index").tolist()
        except ValueError:
            raise ValueError(
                f"ignore_index holds {brief(value)}, which is not a class label. Pass the label "
                "that marks padding in y_true, such as -100, or a flat list of such labels."
            ) from None
    return labels


def without_padding(true: Argument, ignore_index: Any, mask: Any) -> Any:
    """Return a mask that also leaves out the entries of ``true`` that are padding."""
    labels = read_ignore_index(ignore_index)
    if not labels or (real := _differs(true.values, labels)).all():
        return mask
    if mask is None:
        return Argument("mask", real, true.columns)
    given = read_mask(mask, true.shape[0])
    if not true.is_matrix:
        return given if given.is_matrix else replace(given, values=given.values & real)
    if not given.is_matrix:
        return Argument("mask", real & given.values[:, None], true.columns)
    (_, given), _, _ = align_columns([true, given], None)
    columns = given.columns if true.columns is None else true.columns
    return Argument("mask", real & dense(given.values), columns)


def real_labels(labels: Labels, padding: Sequence[Label]) -> Labels:
    """Leave out the padding, which ``labels`` may have to list as the name of a column."""
    is_real = [label not in padding for label in labels.tolist()]
    if not any(is_real):
        raise ValueError(
            f"ignore_index marks every label ({listing(labels)}) as padding, so nothing is left to "
            "score. List the real classes in labels=."
        )
    return labels[is_real]


def number_beside_padding(scores: Argument, labels: Labels, ignore_index: Any) -> Argument:
    """Number the columns of scores if they are just ``labels`` and a padding class, such as 0."""
    if not scores.is_matrix or scores.columns is not None or len(labels) == scores.shape[1]:
        return scores
    numbers, named = set(range(scores.shape[1])), set(labels.tolist())
    if named <= numbers <= named.union(read_ignore_index(ignore_index)):
        return with_numbered_classes(scores)
    return scores


def _differs(values: Any, labels: list[Any]) -> Bools:
    if isinstance(values, Coded):
        return np.append(_differs(values.names, labels), None not in labels)[values.codes]
    if sparse.issparse(values):
        stored = values.tocoo()
        real = np.full(values.shape, 0 not in labels)
        real[stored.row, stored.col] = _differs(stored.data, labels)
        return real
    if values.dtype.kind not in "biuf":
        return _objects_differ(values, labels)
    if words := [label for label in labels if not isinstance(label, int | None)]:
        raise _type_error(words[0], "numbers")
    each = (values == values if label is None else values != label for label in labels)
    return np.asarray(reduce(np.logical_and, each))


def _objects_differ(values: Array, labels: list[Any]) -> Bools:
    try:
        codes, found = pd.factorize(values.ravel().astype(object, copy=False))
    except TypeError:  # collections in place of labels, which have an error of their own
        return np.ones(values.shape, dtype=bool)
    names = [v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in found]
    for label in labels:
        if isinstance(label, int) and str(label) in names and str(label) not in labels:
            raise _type_error(label, "strings")
        if isinstance(label, str) and names and all(isinstance(v, int | float) for v in names):
            raise _type_error(label, "numbers")
    real = np.array([*(name not in labels for name in names), None not in labels])
    return real[codes].reshape(values.shape)


def _type_error(label: Any, kind: str) -> ValueError:
    return ValueError(
        f"ignore_index holds {brief(label)}, but the labels of y_true are {kind}, so it matches "
        "nothing. Spell it as y_true does."
    )
