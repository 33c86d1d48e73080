"""Count tables of many sets of predictions of the same single-label samples, all at once."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._typing import Codes, Floats
from ._table import Confusion, CountTable, Parts, SampleCells

_ROUNDING = 1e-13  # share of the total weight below which a difference of sums is 0
_DIRECT_PAIRS = 2**8  # up to here, or if most pairs of classes may occur, each gets an entry


def count_pairs(
    true: Codes, predicted: Codes, weights: Floats, batch: Codes, shape: tuple[int, int]
) -> Confusion:
    """Sum the weight of each pair of classes in each entry of a batch.

    The four arrays are broadcast together. ``shape`` is the size of the batch and the number of
    classes.
    """
    size, n_classes = shape
    keys = true * n_classes + predicted
    if n_classes**2 <= max(_DIRECT_PAIRS, keys.size // size):
        pairs = np.arange(n_classes**2)
    else:
        which, pairs = pd.factorize(keys.ravel())
        keys = which.reshape(keys.shape)
    keys = keys + batch * len(pairs)
    each = np.broadcast_to(weights, keys.shape).ravel()
    sums = np.bincount(keys.ravel(), each, size * len(pairs)).reshape(size, len(pairs))
    return Confusion(pairs // n_classes, pairs % n_classes, sums.astype(np.float64, copy=False))


def table_of_pairs(entries: Confusion, like: CountTable, parts: Parts) -> CountTable:
    """Return a table with one batch axis, and with the schema and the weights of ``like``."""
    true, predicted, weights = entries
    n_labels, n_classes = len(like.labels), len(like.labels) + len(like.others)
    is_right, offsets = true == predicted, np.arange(len(weights))[:, None] * n_classes
    cells = np.empty((4, len(weights), n_classes))
    for at, (codes, kept) in enumerate(
        [(true, is_right), (predicted, ~is_right), (true, ~is_right)]
    ):
        keys = (offsets + codes[kept]).ravel()
        cells[at].flat = np.bincount(keys, weights[:, kept].ravel(), cells[at].size)
    total = weights.sum(axis=-1, keepdims=True)
    rest = total - cells[:3].sum(axis=0)
    cells[3] = np.where(rest > _ROUNDING * total, rest, 0.0)
    samples = None
    if "samples" in parts:
        tp = is_right & (true < n_labels)
        fp, fn = (~is_right & (codes < n_labels) for codes in (predicted, true))
        patterns, which = np.unique(tp + 2 * fp + 4 * fn, return_inverse=True)
        counts = np.array([patterns & 1, patterns >> 1 & 1, patterns >> 2], dtype=np.float64)
        vectors = np.vstack([counts, (n_labels - counts.sum(axis=0)).clip(min=0)])
        samples = SampleCells(vectors, weights @ np.eye(len(patterns))[which])
    return replace(like, cells=cells[..., :n_labels], samples=samples, confusion=entries)
