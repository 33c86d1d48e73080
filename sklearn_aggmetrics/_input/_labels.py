"""Label names: their one spelling and their order.

A missing prediction is counted as the class None, which is never true and never scored. In a list
of classes it comes last.
"""

import math
from collections.abc import Iterable, Set
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_series

from .._typing import Array, Codes, Labels
from ..exceptions import brief, listing

NO_LABELS: Labels = np.empty(0, dtype=np.int64)
NO_ANSWER: Labels = np.array([None])


def as_labels(values: Array, name: str) -> Labels:
    """Spell a few values as labels, so that 1, 1.0 and ``np.uint8(1)`` are one label."""
    if values.dtype.kind == "b":
        return values
    if np.can_cast(values.dtype, np.int64):
        return values.astype(np.int64, copy=False)
    names = [_as_label(value, name) for value in values]
    kinds = {kind_of_label(label): label for label in names}
    if len(kinds) > 1:
        raise ValueError(
            f"{name} mixes {' and '.join(kinds)} ({listing(list(kinds.values()))}). "
            "Convert all labels to one type."
        )
    if names and all(isinstance(label, bool) for label in names):
        return np.array(names)
    if "numbers" in kinds and min(names) >= -(2**63) and max(names) < 2**63:
        return np.array(names, dtype=np.int64)
    return np.fromiter(names, dtype=object, count=len(names))


def read_labels(given: Any, name: str = "labels") -> Labels:
    """Read a list of distinct labels that the user gave."""
    if isinstance(given, str | bytes | Set) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list of labels in their order, not {brief(given)}.")
    if isinstance(given, range) and given and max(abs(given.start), abs(given.stop)) < 2**62:
        return np.arange(given.start, given.stop, given.step, dtype=np.int64)
    # NumPy would pad the strings of a polars column to the length of the longest.
    is_array = hasattr(type(given), "__array__") and not is_polars_series(given)
    values = np.array(given) if is_array else np.fromiter(given, dtype=object)
    if values.ndim != 1 or not len(values):
        raise ValueError(f"{name} must be a flat list of one label or more, not {brief(given)}.")
    labels = as_labels(values, name)
    if len(set(labels.tolist())) < len(labels):
        repeated = labels[pd.Index(labels, dtype=object).duplicated()]
        raise ValueError(f"{name} repeats {listing(repeated)}. Give each label once.")
    return labels


def has_no_answer(classes: Labels) -> bool:
    """Tell whether the class of missing predictions is among these."""
    return len(classes) > 0 and classes[-1] is None


def real_classes(classes: Labels) -> Labels:
    """Leave out the class of missing predictions, and give the others their own dtype again."""
    if not has_no_answer(classes):
        return classes
    return as_labels(classes[:-1], "y_pred") if len(classes) > 1 else NO_LABELS


def are_comparable(first: Labels, second: Labels) -> bool:
    if not len(first) or not len(second) or first[0] is None or second[0] is None:
        return True
    return kind_of_label(first[0]) == kind_of_label(second[0])


def check_comparable(first: Labels, first_name: str, second: Labels, second_name: str) -> None:
    """Refuse two sets of labels that can't match, such as strings and numbers."""
    if not are_comparable(first, second):
        raise ValueError(
            f"{first_name} holds {kind_of_label(first[0])} ({listing(first, 3)}) but {second_name} "
            f"holds {kind_of_label(second[0])} ({listing(second, 3)}), so they can never match. "
            "Convert one side to the type of the other."
        )


def concatenate(first: Labels, second: Labels) -> Labels:
    """Join two lists of labels; an empty one leaves the type of the other as it is."""
    if not len(first) or not len(second):
        return first if len(first) else second
    return np.concatenate([first, second])


def union(first: Labels, second: Labels) -> Labels:
    """Return the labels of both, sorted."""
    if has_no_answer(first) or has_no_answer(second):
        return concatenate(union(real_classes(first), real_classes(second)), NO_ANSWER)
    if not len(both := concatenate(first, second)):
        return both
    try:
        return np.unique(both)
    except TypeError as error:
        raise ValueError(
            f"The labels ({listing(both, 3)}) can't be sorted. Use strings or integers."
        ) from error


def are_same(first: Labels, second: Labels) -> bool:
    """Tell quickly whether two lists are surely equal. Of objects, it compares the identities."""
    is_alike = len(first) == len(second) and first.dtype == second.dtype
    return is_alike and first.tobytes() == second.tobytes()


def positions(labels: Labels, wanted: Labels) -> Codes:
    """Find each wanted label among ``labels``; -1 where it is absent."""
    if are_same(labels, wanted):
        return np.arange(len(labels))
    if labels.dtype == object or wanted.dtype == object or not len(labels):
        index = {label: at for at, label in enumerate(labels.tolist())}
        return np.array([index.get(label, -1) for label in wanted.tolist()], dtype=np.intp)
    order = np.argsort(labels, kind="stable")
    nearest = order[np.minimum(labels[order].searchsorted(wanted), len(labels) - 1)]
    return np.where(labels[nearest] == wanted, nearest, -1)


def split_classes(seen: Labels, labels: Labels | None) -> tuple[Labels, Labels]:
    """Return the classes to score, and those that occur but are not scored."""
    if labels is None:
        return (real_classes(seen), seen[-1:]) if has_no_answer(seen) else (seen, seen[:0])
    check_comparable(labels, "labels", seen, "the data")
    return labels, seen[positions(labels, seen) < 0]


def read_pos_label(given: Any) -> Any:
    """Spell ``pos_label`` as the labels are spelled."""
    if given is None:
        return None
    if np.ndim(given):
        raise TypeError(
            f"pos_label must be one label, not {brief(given)}. For several, use labels=."
        )
    return _as_label(given.item() if hasattr(type(given), "__array__") else given, "pos_label")


def missing_value_error(name: str) -> ValueError:
    remedy = "Remove it." if "label" in name else "Fill it, or leave it out with mask=."
    if name in ("y_pred", "y_score"):  # leaving out the samples that a model fails on flatters it
        remedy = (
            "Nothing can be decided from a missing score. Fill in the score that such a sample "
            "gets in use, or pass predicted labels, among which None counts as a wrong answer."
        )
    return ValueError(f"{name} has a missing value (NaN, None or NA). {remedy}")


def _as_label(value: Any, name: str) -> Any:
    if isinstance(value, np.generic):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple | Set | np.ndarray):
        raise nested_labels_error(name)
    if pd.isna(value):
        raise missing_value_error(name)
    if not isinstance(value, Number):
        return value
    number: Any = value
    if isinstance(number, complex) or not math.isfinite(number) or number != int(number):
        raise ValueError(
            f"{name} holds continuous values such as {brief(value)}, but class labels were "
            "expected. Pass the true classes first and the predictions second. For soft labels "
            "in [0, 1], pass tnorm='product'."
        )
    return int(number)


def nested_labels_error(name: str) -> ValueError:
    return ValueError(
        f"{name} holds a collection in place of a label. For lists of labels, pass "
        "task='multilabel', and for tokens elementwise=True. Turn rows of 0 and 1, or of scores, "
        "into a matrix with numpy.stack."
    )


def kind_of_label(label: Any) -> str:
    if isinstance(label, str):
        return "strings"
    if isinstance(label, int | np.integer | np.bool_):
        return "numbers"
    return f"{type(label).__name__} objects"


def no_answer_error(need: str) -> ValueError:
    return ValueError(
        f"Some predictions are missing, or are a label of ignore_index. {need}, which such a "
        "prediction does not have. Replace them with what is decided for such samples in use, or "
        "choose a measure that only counts them as wrong, such as 'accuracy'."
    )
