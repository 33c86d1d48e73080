"""How many entries of a group or image are together as much evidence as one sample."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array, Codes, Floats


def design_effects(
    sizes: Codes, contents: Any, items: Any, true: Array, predicted: Array
) -> Floats:
    """Return for each distinct sample how many times more the errors of its class vary between
    groups than independent errors would. A class with no error goes by how much it varies itself.

    There are ``sizes`` copies of each group, which holds ``contents`` of each item. The sparse
    matrix ``items`` has the weight of each item, in the column of its distinct sample.
    """
    classes, is_wrong, copies = pd.factorize(true)[0], true != predicted, sizes @ contents
    items = items / items.data.max()  # or the squares of tiny weights would underflow
    totals, squares = copies @ items, copies @ items.power(2)
    held = sparse.csr_array(contents @ items)

    def by_class(values: Floats, codes: Codes) -> Any:
        parts = values, codes, np.arange(len(codes) + 1)
        return held @ sparse.csr_array(parts, shape=(len(codes), codes.max() + 1))

    def of_errors(codes: Codes) -> Floats:
        rates = np.bincount(codes, totals * is_wrong) / np.bincount(codes, totals)
        deviations = is_wrong - rates[codes]
        between = sizes @ by_class(deviations, codes).power(2)
        return _ratio(between, np.bincount(codes, squares * deviations**2))

    own, whole = by_class(np.ones(len(classes)), classes), held @ np.ones(len(classes))
    shares, within = np.bincount(classes, totals) / totals.sum(), np.bincount(classes, squares)
    crossed, squared = (sizes * whole) @ own, sizes @ whole**2
    of_truth = _ratio(
        sizes @ own.power(2) - 2 * shares * crossed + shares**2 * squared,
        within * (1 - shares) ** 2 + (within.sum() - within) * shares**2,
    )
    effects = of_errors(classes)
    effects = np.where(np.isnan(effects), of_truth, effects)
    # Multilabel data has many rare sets of labels, none of which tells much on its own.
    return np.asarray(np.fmax(np.fmax(effects, of_errors(0 * classes)), 1)[classes])


def _ratio(between: Floats, independent: Array) -> Floats:
    unknown = np.full(len(between), np.nan)
    return np.divide(between, independent, out=unknown, where=independent > 1e-20)
