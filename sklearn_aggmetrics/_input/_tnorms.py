"""T-norms: the "and" of two soft labels."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._typing import Floats
from ..exceptions import brief, did_you_mean, shortened

TNorm: TypeAlias = Callable[[Floats, Floats], Floats]

_ROUNDING = 4 * np.finfo(np.float64).eps


# Pickles of unversioned matrices name _lukasiewicz and _one_by_one in this module.
def _lukasiewicz(a: Floats, b: Floats) -> Floats:
    excess = a + b - 1
    # A cell that is 0 but for rounding would turn an undefined value into a number.
    return np.where(excess > _ROUNDING, excess, 0.0)


_NAMED: dict[str, TNorm] = {
    "product": np.multiply,
    "godel": np.minimum,
    "lukasiewicz": _lukasiewicz,
}


def read_tnorm(given: Any) -> TNorm:
    """Return a t-norm that works on arrays, from a name or from a function of two soft labels."""
    if callable(given):
        return _checked(given)
    name = str(given).lower().translate(str.maketrans("öł", "ol"))
    if name not in _NAMED:
        raise ValueError(
            f"Unknown tnorm {brief(given)}.{did_you_mean(given, _NAMED)} Choose 'product', 'godel' "
            "or 'lukasiewicz', or pass a function of two soft labels."
        )
    return _NAMED[name]


def name_of_tnorm(tnorm: TNorm) -> str:
    return next((name for name, known in _NAMED.items() if known is tnorm), "custom")


def written_tnorm(tnorm: TNorm) -> Any:
    """Undo ``read_tnorm``: return a name, or the user's own function."""
    if isinstance(tnorm, partial) and tnorm.func is _one_by_one:
        return tnorm.args[0]
    return tnorm if name_of_tnorm(tnorm) == "custom" else name_of_tnorm(tnorm)


def marginal_defect(tnorm: Any) -> float:
    """Return how far a t-norm's cells can be from adding up to the soft labels they split.

    An entry's tp and fn should add up to its true soft label: T(y, p) + T(y, 1 - p) = y. Where
    they don't, a label's support depends on the predictions.

    Parameters
    ----------
    tnorm : {"product", "godel", "lukasiewicz"} or callable

    Returns
    -------
    defect : float
        The largest error over soft labels in steps of 1/256. It is 0 only for the product.

    Examples
    --------
    >>> from sklearn_aggmetrics import marginal_defect
    >>> marginal_defect("product"), marginal_defect("godel")
    (0.0, 0.5)
    """
    y, p = np.meshgrid(*[np.linspace(0, 1, 257)] * 2)
    with np.errstate(all="ignore"):
        tp = read_tnorm(tnorm)(y, p)
    return round(float(np.abs(tp + tp[::-1] - y).max()), 12)


def _one_by_one(function: Callable[..., Any], a: Floats, b: Floats) -> Floats:
    # Made anew for each call, since a vectorised function that has been called can't be pickled.
    return np.asarray(np.vectorize(function, otypes=[float])(a, b))


def _checked(function: Callable[..., Any]) -> TNorm:
    grid = np.linspace(0, 1, 9)
    a, b = np.meshgrid(grid, grid)
    # A function that works in place, as in ``a *= b``, must never be handed arrays.
    a.flags.writeable = b.flags.writeable = False
    one_by_one = partial(_one_by_one, function)
    try:
        with np.errstate(all="ignore"):
            table = one_by_one(a, b)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise ValueError(
            "tnorm must give a number for any two soft labels in [0, 1], but raised "
            f"{shortened(repr(error), 200)}."
        ) from error
    laws = {
        "be defined for all soft labels, 0 and 0 included": np.isfinite(table).all(),
        "give T(a, 1) = a and T(a, 0) = 0": np.allclose(table[[-1, 0]], [grid, 0 * grid]),
        "give T(a, b) = T(b, a)": np.allclose(table, table.T),
        "never fall when a soft label rises": (np.diff(table) > -1e-12).all(),
    }
    for law, holds in laws.items():
        if not holds:
            raise ValueError(f"tnorm is no t-norm: it must {law}. Fix it, or use 'product'.")
    with suppress(ArithmeticError, TypeError, ValueError), np.errstate(all="ignore"):
        at_once = function(a, b)
        if np.shape(at_once) == table.shape and np.allclose(at_once, table, rtol=1e-12):
            return function
    return one_by_one
