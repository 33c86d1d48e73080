"""Ordinal input: classes and their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._typing import Labels
from ..exceptions import listing
from ._codes import occurring, recode, share_codes, to_codes
from ._containers import Argument
from ._data import Ordinal
from ._frames import Coded
from ._labels import as_labels, check_comparable, has_no_answer, no_answer_error, positions
from ._samples import Samples
from ._scores import has_fractions


def encode_ordinal(
    true: Argument,
    predicted: Argument,
    samples: Samples,
    labels: Labels | None,
    pos_label: Any = None,
    padding: Sequence[Any] = (),
) -> Ordinal:
    """Code both sides by their classes' positions, lowest first."""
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
    return Ordinal.of(samples, y, p, classes, pos_label)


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
