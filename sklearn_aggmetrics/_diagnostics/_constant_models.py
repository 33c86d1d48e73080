"""The cells of models that predict the same for every sample."""

import numpy as np

from .._counting import CountTable
from .._typing import Bools, Cells

_MOST_TRIED = 20


def perfect_cells(cells: Cells) -> Cells:
    """Return the cells of a model that is always right, on the same truth."""
    tp, fp, fn, tn = cells
    return np.array([tp + fn, 0 * fp, 0 * fn, fp + tn])


def constant_predictions(table: CountTable) -> dict[str, Cells]:
    """Return the cells of the likeliest constant models, by what each predicts."""
    if table.tnorm not in (None, "product"):
        return {}  # the cells don't tell the truth
    positives, _, _, negatives = perfect_cells(table.cells)
    names, m = table.classes.tolist(), len(table.labels)
    by_size, at = np.argsort(-positives, kind="stable"), np.arange(m)
    tried = np.unique(np.linspace(0, m - 1, _MOST_TRIED).astype(int))
    chosen: dict[str, Bools]
    if table.task == "ordinal":
        chosen = {f"{names[k]!r} every time": at < k for k in (*tried, m)}
    elif table.task == "multilabel":
        chosen = {"every label": at >= 0, "no label": at < 0}
        for k in tried[:-1]:
            common = f"the {k + 1} most common labels" if k else "the most common label"
            chosen[common] = np.isin(at, by_size[: k + 1])
    else:
        chosen = {f"{names[k]!r} every time": at == k for k in by_size[tried]}
    return {
        name: np.array([positives * on, negatives * on, positives * ~on, negatives * ~on])
        for name, on in chosen.items()
    }
