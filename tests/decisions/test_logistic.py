"""The batched logistic regression, against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sklearn_aggmetrics._decisions._logistic import fit_logistic


def test_each_fit_of_a_batch_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    terms = rng.standard_t(2, (20, 2, 200))  # full Newton steps overshoot on such heavy tails
    is_positive = rng.random((20, 200)) < expit(np.geomspace(0.1, 50, 20)[:, None] * terms[:, 0])
    weights = rng.lognormal(0, 3, (20, 200))
    sides = weights * is_positive, weights * ~is_positive
    batch = fit_logistic(terms, *sides, np.ones(2))
    model = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000)
    for at, found in enumerate(batch):
        model.fit(terms[at].T, is_positive[at], sample_weight=weights[at])
        assert found == pytest.approx(model.coef_[0], rel=0.01, abs=0.01)
        alone = fit_logistic(terms[at], sides[0][at], sides[1][at], np.ones(2))
        assert found == pytest.approx(alone, rel=1e-9)
