"""Input with one class for each sample: binary, multiclass and ordinal."""

import re

import numpy as np

from .._typing import Labels
from ..exceptions import listing
from ._class_scores import ClassScores
from ._codes import distinct_values, occurring, recode, share_codes, to_codes
from ._containers import Argument, as_numbers
from ._data import Ordinal, SingleLabel
from ._frames import Coded
from ._labels import as_labels, check_comparable, has_no_answer, no_answer_error, positions
from ._one_hot import from_one_hot
from ._options import Options
from ._padding import read_ignore_index
from ._samples import Observed
from ._scores import has_fractions

_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?\s*%?\s*")
_FRACTION = re.compile(r"[.,]0*[1-9]|%")
_FIRST_NAMES = 4  # scores differ so often that a fraction is among their first distinct values


def read_single_label(
    observed: Observed, options: Options, are_scores: bool
) -> SingleLabel | ClassScores:
    """Code both sides by one list of names, unless the predictions are scores."""
    true, predicted, samples, _ = observed
    task, labels, pos_label = options.task, options.labels, options.pos_label
    if not are_scores and are_their_own_codes(true.values, predicted.values):
        return SingleLabel(samples, true.values, predicted.values, None, labels, pos_label, task)
    if true.is_matrix:
        true, predicted = from_one_hot(true, predicted, labels)
    y = to_codes(true)
    if are_scores or predicted.is_matrix or has_fractions(predicted):
        return ClassScores.of(y, predicted, samples, task, labels, pos_label)
    found = distinct_values(predicted)
    if _are_scores_as_text(found, y.names):
        as_numbers(predicted)  # it names the entry that is no number
    p = to_codes(Argument(predicted.name, found), may_be_missing=True)
    return SingleLabel(samples, *share_codes(y, p), labels, pos_label, task)


def true_classes(true: Argument, predicted: Argument, labels: Labels | None) -> Coded:
    """Code the true class of each sample, whether it is given as a label or as a one-hot row."""
    return to_codes(from_one_hot(true, predicted, labels)[0] if true.is_matrix else true)


def are_their_own_codes(y: object, p: object) -> bool:
    """Tell whether both sides are columns of integers, or both of booleans."""
    if type(y) is not np.ndarray or type(p) is not np.ndarray or not y.ndim == p.ndim == 1:
        return False
    are_alike = y.dtype.kind + p.dtype.kind in ("ii", "bb", "uu", "iu", "ui")
    return are_alike and y.dtype.isnative and p.dtype.isnative


def _are_scores_as_text(found: Coded, true: Labels) -> bool:
    """Recognise a column of scores that has become text, as one word in a CSV file makes it."""
    first = found.names[:_FIRST_NAMES]
    if first.dtype.kind not in "OUT" or not any(map(_is_fraction, first)):
        return False
    if true.dtype == object and any(map(_is_fraction, true)):  # such as the sections of a book
        return False
    is_number = np.array([bool(_NUMBER.fullmatch(str(name))) for name in found.names])
    return bool(is_number[found.codes[found.codes >= 0]].mean() >= 0.5)


def _is_fraction(name: object) -> bool:
    if isinstance(name, str):
        return bool(_NUMBER.fullmatch(name) and _FRACTION.search(name))
    return isinstance(name, float) and name % 1 > 0


def encode_ordinal(observed: Observed, options: Options) -> Ordinal:
    """Code both sides by their classes' positions, lowest first."""
    true, predicted, samples, _ = observed
    labels, padding = options.labels, read_ignore_index(options.ignore_index)
    for side in (true, predicted):
        if side.is_matrix or has_fractions(side):
            raise ValueError(
                f"task='ordinal' needs one class for each sample, as a whole number or a word, but "
                f"{side.name} holds {'a matrix' if side.is_matrix else 'fractions'}. Round "
                "estimates to classes, or take the class with the highest score."
            )
    y, p, names = share_codes(to_codes(true), to_codes(predicted, may_be_missing=True))
    seen = occurring(names, y, p)
    if has_no_answer(seen) or not set(padding).isdisjoint(seen.tolist()):
        raise no_answer_error("task='ordinal' needs a place on the scale")
    if labels is not None:
        _check_covered(labels, "labels", seen)
    classes = _order_of(seen, true, predicted) if labels is None else labels
    if len(classes) < 2:
        raise ValueError(
            f"task='ordinal' needs two classes or more, but found only [{listing(classes)}]. "
            "Pass the whole scale as labels=, lowest class first."
        )
    y, p = (recode(Coded(codes, names), classes) for codes in (y, p))
    return Ordinal.of(samples, y, p, classes, options.pos_label)


def _order_of(seen: Labels, *sides: Argument) -> Labels:
    orders = [as_labels(side.order, side.name) for side in sides if side.order is not None]
    if not orders:
        if len(seen) and isinstance(seen[0], str):
            raise ValueError(
                f"The classes are words ({listing(seen)}), whose order is unknown. Pass "
                "labels= with the lowest class first, or use an ordered categorical."
            )
        return seen
    orders.sort(key=lambda order: np.count_nonzero(positions(order, seen) < 0))
    _check_covered(orders[0], "The ordered categorical", seen)
    ranks = positions(orders[0], orders[-1])
    if (np.diff(ranks[ranks >= 0]) < 0).any():
        raise ValueError(
            f"y_true and y_pred order their categories differently: {listing(orders[0])} "
            f"against {listing(orders[-1])}. Pass labels= with the lowest class first."
        )
    return orders[0][positions(seen, orders[0]) >= 0]


def _check_covered(order: Labels, name: str, seen: Labels) -> None:
    check_comparable(order, name, seen, "the data")
    if len(unknown := seen[positions(order, seen) < 0]):
        raise ValueError(
            f"{name} lacks the classes {listing(unknown)}, so their place on the scale is "
            "unknown. Pass labels= with every class, lowest first."
        )
