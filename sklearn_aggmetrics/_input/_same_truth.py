"""Whether two sets of data have the same truth, sample by sample."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._typing import Array, Codes
from ..exceptions import listing
from ._data import Data, Indicators, SingleLabel, Soft
from ._labels import positions
from ._samples import Samples

_SAME_MASK = "have different masks. Pass the same mask= and ignore_index= for both."
SAME_TRUTH = "Score both against the same y_true, with its samples in the same order."


def truth_difference(a: Data, b: Data) -> str | None:
    """Say how two snapshots of one kind of task differ, as the end of a sentence on "they".

    Only the labels that both score are compared, in any order.
    """
    if isinstance(a, Soft) and isinstance(b, Soft):
        grid = np.meshgrid(*[np.linspace(0, 1, 12)] * 2)
        if not np.allclose(a.tnorm(*grid), b.tnorm(*grid), rtol=0, atol=1e-12):
            return "use different t-norms. Pass the same tnorm= for both."
    if fault := _samples_fault(a.samples, b.samples):
        return fault
    if isinstance(a, SingleLabel) and isinstance(b, SingleLabel):
        return _classes_fault(a, b)
    assert isinstance(a, Indicators)
    assert isinstance(b, Indicators)
    return _entries_fault(a, b)


def _samples_fault(a: Samples, b: Samples) -> str | None:
    if a.n_given != b.n_given:
        return f"have {a.n_given} and {b.n_given} samples. {SAME_TRUTH}"
    if _differ(a.lengths, b.lengths):
        return f"have samples of different sizes. {SAME_TRUTH}"
    if _differ(a.kept, b.kept):
        return _SAME_MASK
    if _differ(a.repeats, b.repeats):
        return "have different numbers of samples. Pass the same sample_count= for both."
    if (a.prevalence is None) != (b.prevalence is None) or _differ(a.weights, b.weights):
        also = "" if a.prevalence is b.prevalence else " and prevalence="
        return f"have different weights. Pass the same sample_weight={also} for both."
    first, second = a.columns or {}, b.columns or {}
    if any(not np.array_equal(first[name], second[name]) for name in first.keys() & second.keys()):
        return "have different values in a column. Pass the same sample_data= for both."
    return None


def _differ(a: Array | None, b: Array | None) -> bool:
    """Compare two masks or two sets of weights, where None stands for all ones."""
    return bool(np.any((True if a is None else a) != (True if b is None else b)))


def _classes_fault(a: SingleLabel, b: SingleLabel) -> str | None:
    assert a.names is not None
    assert b.names is not None
    if len(unequal := np.flatnonzero(positions(b.names, a.names)[a.y] != b.y)):
        return _truth_fault(a.samples, unequal[0])
    if a.task == "ordinal" and a.names.tolist() != b.names.tolist():
        return (
            f"have different ordinal scales, [{listing(a.names)}] and [{listing(b.names)}]. "
            "Pass the whole scale as labels= for both."
        )
    return None


def _entries_fault(a: Indicators, b: Indicators) -> str | None:
    at = positions(b.labels, a.labels)
    if len(a.labels) != len(b.labels) or (at < 0).any():
        if not a.is_soft or at.max() < 0:
            return None  # different labels are a fault of their own
        a, b = _columns(a, np.flatnonzero(at >= 0)), _columns(b, at[at >= 0])
        at = np.arange(len(a.labels))
    if all(m is None or sparse.issparse(m) for m in (a.y, b.y, a.observed, b.observed)):
        return _sparse_fault(a, b, at)
    start = 0
    for first, second in zip(a.blocks(), b.blocks(), strict=True):
        if _differ(first.observed, None if second.observed is None else second.observed[:, at]):
            return _SAME_MASK
        if (unequal := first.y != second.y[:, at]).any():
            return _truth_fault(a.samples, start + unequal.any(axis=1).argmax())
        start += len(first.y)
    return None


def _columns(data: Indicators, at: Codes) -> Indicators:
    observed = None if data.observed is None else data.observed[:, at]
    schema = replace(data.schema, labels=data.labels[at])
    return replace(data, y=data.y[:, at], p=data.p[:, at], observed=observed, schema=schema)


def _sparse_fault(a: Indicators, b: Indicators, at: Codes) -> str | None:
    if a.observed is not None and b.observed is not None:
        if (a.observed != b.observed[:, at]).nnz:
            return _SAME_MASK
    elif any(
        side.observed is not None and side.observed.count_nonzero() < side.samples.count * len(at)
        for side in (a, b)
    ):
        return _SAME_MASK
    unequal = (a.y != b.y[:, at]).nonzero()[0]
    return _truth_fault(a.samples, unequal.min()) if len(unequal) else None


def _truth_fault(samples: Samples, observed_sample: "int | np.integer") -> str:
    at = samples.spread(np.arange(samples.n_given))[observed_sample]
    return f"have different truths, first at sample {at} (counting from 0). {SAME_TRUTH}"
