"""The accuracy and the confusions of any data. For soft labels they are expected values."""

from collections.abc import Iterator

import numpy as np

from .._input import Block, Data, SingleLabel, Soft
from .._typing import Labels
from ..exceptions import listing
from ._confusion import confusion_of_data
from ._count import add_parts
from ._dense_limit import check_dense_size
from ._soft import narrow_blocks
from ._table import Confusion, CountTable

_ROUNDED_SUM = 0.02  # how far from 1 a sample's probabilities may add up, after rounding


def expected_confusion(data: Data, classes: Labels, purpose: str) -> Confusion:
    """Return the occupied entries of a snapshot's confusion matrix, as indices of ``classes``."""
    if isinstance(data, SingleLabel):
        return confusion_of_data(data, classes, keep_weightless=True)
    if not isinstance(data, Soft) or data.schema.task == "multilabel":
        raise ValueError(
            f"{purpose} needs one class for each sample, but the data is multilabel. For one-hot "
            "labels or class probabilities, pass task='multiclass'. To charge for the errors on "
            "each label, use a formula of fp and fn."
        )
    shape = len(classes), len(classes)
    check_dense_size(shape, "The confusion matrix of soft labels", "Merge some classes.")
    table = np.zeros(shape)
    for y, p, _, weights in _distributions(data, data.blocks(), purpose):
        table += (y.T if weights is None else y.T * weights) @ p
    true, predicted = table.nonzero()
    return Confusion(true, predicted, table[true, predicted])


def share_of_right_samples(data: Data, table: CountTable, purpose: str) -> float:
    """Return the weighted share of the samples that are wholly right."""
    weights = data.samples.weights
    if isinstance(data, SingleLabel):
        return float(np.average(data.y == data.p, weights=weights))
    if not isinstance(data, Soft):
        add_parts(data, table, ("samples",))
        assert table.samples is not None
        return float(table.samples.share_right)
    if table.task != "multilabel":
        blocks = _distributions(data, narrow_blocks(data), purpose)
        right = [(y * p).sum(axis=1) for y, p, _, _ in blocks]
        return float(np.average(np.concatenate(right), weights=weights))
    right, seen = [], []
    for y, p, observed, _ in _independent(data, narrow_blocks(data), purpose):
        right.append((y * p + (1 - y) * (1 - p)).prod(axis=1))  # a masked entry gives 1
        seen.append(np.ones(len(y), dtype=bool) if observed is None else observed.any(axis=1))
    weights = np.where(np.concatenate(seen), 1.0 if weights is None else weights, 0.0)
    return float(np.average(np.concatenate(right), weights=weights))


def _independent(data: Soft, blocks: Iterator[Block], purpose: str) -> Iterator[Block]:
    """Yield soft labels that can be read as the probabilities of independent draws."""
    for block in blocks:
        y, p = block.y, block.p
        if data.tnorm is not np.multiply and not np.allclose(data.tnorm(y, p), y * p):
            raise ValueError(
                f"{purpose} of soft labels is an expected value, and only the product treats "
                "them as probabilities. Pass tnorm='product'."
            )
        yield block


def _distributions(data: Soft, blocks: Iterator[Block], purpose: str) -> Iterator[Block]:
    """Yield samples that are, on both sides, distributions over all the classes."""
    if len(data.schema.others):
        raise ValueError(
            f"{purpose} needs the probability of every class, but labels leaves out "
            f"{listing(data.schema.others)}. Pass all the classes as labels=."
        )
    for block in _independent(data, blocks, purpose):
        for name, side in (("y_true", block.y), ("y_pred", block.p)):
            sums = side.sum(axis=1)
            if (odd := sums[np.abs(sums - 1) > _ROUNDED_SUM]).size:
                raise ValueError(
                    f"{purpose} needs one class for each sample, but the observed soft labels of "
                    f"a sample of {name} add up to {odd[0]:g}. Divide each row by its sum, and "
                    "mask whole samples only."
                )
        yield block
