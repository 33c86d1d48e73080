"""What the cells of the labels don't hold: which class is taken for which, and whole rows."""

from collections.abc import Iterator

import numpy as np

from .._input import Block, Data, Ordinal, SingleLabel, Soft
from .._input._labels import positions
from .._typing import Labels
from ..exceptions import listing
from ._single_label import Pairs, count_pairs

_ROUNDED_SUM = 0.02  # how far from 1 a row of probabilities may be after rounding


def confusion(data: Data, classes: Labels, purpose: str) -> Pairs:
    """Return the occupied entries of a snapshot's confusion matrix, as places in ``classes``."""
    if isinstance(data, SingleLabel | Ordinal):
        names = data.classes if isinstance(data, Ordinal) else data.names
        assert names is not None
        at, pairs = positions(classes, names), count_pairs(data)
        return Pairs(at[pairs.true], at[pairs.predicted], pairs.weights)
    if not isinstance(data, Soft) or data.task == "multilabel":
        raise ValueError(
            f"{purpose} needs one class a row, but the data is multilabel. For one-hot rows or "
            "class probabilities, pass task='multiclass'. To charge for the errors on each "
            "label, register a formula of fp and fn."
        )
    table = np.zeros((len(classes), len(classes)))
    for y, p, _, weights in _distributions(data, purpose):
        table += (y.T if weights is None else y.T * weights) @ p
    true, predicted = table.nonzero()
    return Pairs(true, predicted, table[true, predicted])


def share_of_right_samples(data: SingleLabel | Ordinal | Soft, purpose: str) -> float:
    """Return the weighted share of rows that are wholly right; for degrees, its expectation."""
    weights = data.samples.weights
    if not isinstance(data, Soft):
        return float(np.average(data.y == data.p, weights=weights))
    if data.task != "multilabel":
        right = [(y * p).sum(axis=1) for y, p, _, _ in _distributions(data, purpose)]
        return float(np.average(np.concatenate(right), weights=weights))
    right, seen = [], []
    for y, p, observed, _ in _independent(data, purpose):
        right.append((y * p + (1 - y) * (1 - p)).prod(axis=1))  # a masked entry gives 1
        seen.append(np.ones(len(y), dtype=bool) if observed is None else observed.any(axis=1))
    weights = np.where(np.concatenate(seen), 1.0 if weights is None else weights, 0.0)
    return float(np.average(np.concatenate(right), weights=weights))


def _independent(data: Soft, purpose: str) -> Iterator[Block]:
    """Yield degrees that can be read as the probabilities of independent draws."""
    for block in data.blocks():
        y, p = block.y, block.p
        if data.tnorm is not np.multiply and not np.allclose(data.tnorm(y, p), y * p):
            raise ValueError(
                f"{purpose} of degrees is an expected value, and only the product treats them "
                "as probabilities. Pass tnorm='product'."
            )
        yield block


def _distributions(data: Soft, purpose: str) -> Iterator[Block]:
    """Yield rows that are, on both sides, distributions over all the classes."""
    if len(data.others):
        raise ValueError(
            f"{purpose} needs the degrees of every class, but labels leaves out "
            f"{listing(data.others)}. Pass all the classes as labels=."
        )
    for block in _independent(data, purpose):
        for name, side in (("y_true", block.y), ("y_pred", block.p)):
            sums = side.sum(axis=1)
            if (odd := sums[np.abs(sums - 1) > _ROUNDED_SUM]).size:
                raise ValueError(
                    f"{purpose} needs one class a row, but the observed degrees in a row of "
                    f"{name} add up to {odd[0]:g}. Divide each row by its sum, and mask whole "
                    "rows only."
                )
        yield block
