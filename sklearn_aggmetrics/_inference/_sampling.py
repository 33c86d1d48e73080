"""Properties found by trying a formula on counts at every scale from 0 to 1e12."""

from fractions import Fraction

import numpy as np

from .._formula import Formula
from .._typing import Floats
from ._properties import PROPERTY_NAMES, Evidence, Linear, Properties

_N_POINTS = 1500
_TOLERANCE = 1e-7


def sample_properties(formula: Formula, seed: int) -> Properties:
    """Infer all four properties from samples."""
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.uniform(0, 12, _N_POINTS)
    spread = 10.0 ** -(rng.uniform(0, 1, (4, _N_POINTS)) ** 4) * rng.random((4, _N_POINTS))
    points = np.floor(scale * spread) * (rng.random((4, _N_POINTS)) > 0.1)
    values = formula.on_cells(points)
    if np.isnan(values).all():
        raise ValueError(
            "The formula is undefined everywhere: on every count tried it divides by zero, "
            "raises an error or is not finite. Check it on small counts, such as (3, 1, 2, 4)."
        )
    positive = np.maximum(points, 1)
    a, b = rng.integers(1, 50, (2, _N_POINTS))
    at_zero = positive * [[0], [1], [1], [1]]
    changes = _change(formula, at_zero, at_zero + [[0], [0], [0], [1]] * positive * a)
    many = np.ceil(scale / 10)  # one error among billions would drown in rounding
    steps = np.concatenate(
        [
            _change(formula, positive + many * wrong, positive + many * right)
            for wrong, right in (np.eye(4)[[2, 0], :, None], np.eye(4)[[1, 3], :, None])
        ]
    )
    rises, falls = bool((steps > 0).any()), bool((steps < 0).any())
    return Properties(
        linear=_fit_linear(points, values),
        skew_invariant=not np.nansum(np.abs(_change(formula, points, points * [a, b, a, b]))),
        tn_dependent_at_zero=None if np.isnan(changes).all() else bool(np.nansum(abs(changes))),
        greater_is_better=None if rises == falls else rises,
        evidence=dict.fromkeys(PROPERTY_NAMES, Evidence("sampled")),
    )


def _change(formula: Formula, before: Floats, after: Floats) -> Floats:
    """Return how the value moves; 0 where that is within rounding."""
    old, new = formula.on_cells(before), formula.on_cells(after)
    return np.where(np.isclose(old, new, rtol=_TOLERANCE, atol=_TOLERANCE), 0.0, new - old)


def _fit_linear(points: Floats, values: Floats) -> Linear | None:
    usable = ~np.isnan(values) & points.any(axis=0)
    shares, values = (points[:, usable] / points[:, usable].sum(axis=0)).T, values[usable]
    inner = shares.all(axis=1)
    if inner.sum() < 8:
        return None
    rows = np.hstack([shares, -values[:, None] * shares])[inner]
    solution = np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True))[2][-1]
    if np.abs(solution[4:]).max() < _TOLERANCE:
        return None
    solution /= min(solution[4:][np.abs(solution[4:]) > _TOLERANCE], key=abs)
    clean = np.array([float(Fraction(x).limit_denominator(10**4)) for x in solution])
    top, bottom = shares @ clean[:4], shares @ clean[4:]
    held = bottom != 0
    if not np.allclose(top[held] / bottom[held], values[held], _TOLERANCE, _TOLERANCE):
        return None
    return tuple(clean[:4].tolist()), tuple(clean[4:].tolist())
