"""Evaluations built from tables of counts."""

import numpy as np

from sklearn_aggmetrics import IndicatorMatrix

COUNTEREXAMPLE = [[110, 10, 10], [20, 40, 5], [25, 5, 50]]


def of_confusion(table, task=None, **options):
    """One weighted sample for each entry of a confusion matrix."""
    y, p = np.indices(np.shape(table)).reshape(2, -1)
    return IndicatorMatrix(y, p, task, sample_weight=np.ravel(table), **options)


def of_cells(*labels):
    """Multilabel data whose labels have these (tp, fp, fn, tn), each seen on its own samples."""
    mask = np.repeat(np.eye(len(labels), dtype=int), 4, axis=0)
    Y, P = (mask * np.tile(side, len(labels))[:, None] for side in ([1, 0, 1, 0], [1, 1, 0, 0]))
    return IndicatorMatrix(Y, P, mask=mask, sample_weight=np.ravel(labels))


def random_confusion(m, seed):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 30, (m, m)) + np.diag(rng.integers(10, 200, m))
