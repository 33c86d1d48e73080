"""Logistic regressions on a few features. scikit-learn's takes longer to check its input."""

import numpy as np

from .._typing import Floats

_MOST_STEPS = 200
_TOLERANCE = 0.01  # in log likelihood; the step that gains this little is still taken
_LARGEST_LOGIT = 500.0  # its exponential is finite


def fit_logistic(
    terms: Floats, positives: Floats, negatives: Floats, ridge: Floats, start: Floats | float = 0.0
) -> Floats:
    """Return the coefficients of each of a batch of problems, by Newton's method.

    ``terms`` has the shape (..., n_terms, n), and includes any intercept. The weights of the two
    classes have the shape (..., n), and ``ridge`` is the penalty of each term.
    """
    totals = positives + negatives
    coefficients, step = np.zeros((2, *terms.shape[:-1]))
    coefficients += start
    least_loss, is_done = np.inf, np.zeros(terms.shape[:-2], dtype=bool)
    for _ in range(_MOST_STEPS):
        tried = coefficients + step
        logits = (tried[..., None, :] @ terms)[..., 0, :].clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
        share = 1 / (1 + np.exp(-logits))
        loss = (negatives * logits - totals * np.log(share)).sum(axis=-1) + tried**2 @ ridge / 2
        if np.any(overshoots := loss > least_loss + _TOLERANCE):
            step[overshoots] /= 2
            continue
        coefficients, least_loss, expected = tried, loss, totals * share
        slope = (terms @ (positives - expected)[..., None])[..., 0] - ridge * coefficients
        curvature = terms * (expected * (1 - share))[..., None, :] @ terms.swapaxes(-1, -2)
        step = np.linalg.solve(curvature + np.diag(ridge), slope[..., None])[..., 0]
        step[is_done] = 0  # no fit depends on the others of its batch
        is_done = (slope * step).sum(axis=-1) < _TOLERANCE
        if is_done.all():
            return np.asarray(coefficients + step)
    return np.asarray(coefficients)
