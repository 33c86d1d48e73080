"""Each function that inference follows gives, when followed, what it gives on floats."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from sklearn_aggmetrics._inference._formula_copy import FormulaCopy
from sklearn_aggmetrics._inference._probe import PreciseFormula
from sklearn_aggmetrics._inference._traced_functions import NUMPY
from sklearn_aggmetrics._measures._formula import Formula

# They make x negative, zero, a half and positive, and y likewise.
POINTS = [(1, 8, 3, 1), (2, 2, 0, 0), (12, 2, 1, 4), (7, 2, 5, 5), (0, 0, 9, 2), (3, 0, 4, 1)]

ON_ONE = "sqrt exp log log2 log10 log1p fabs floor ceil trunc tanh atan sin cos erf erfc isnan"
UFUNCS = [function for function in NUMPY if isinstance(function, np.ufunc)]
EXPRESSIONS = [
    *[f"math.{name}(x)" for name in [*ON_ONE.split(), "isinf", "isfinite"]],
    *[f"np.{f.__name__}({'x, y' if f.nin == 2 else 'x'})" for f in UFUNCS if f is not np.power],
    *[f"x {op} y" for op in ("+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">=", ">")],
    *[f"np.{name}([x, y, 1])" for name in ("sum", "prod", "mean", "max", "min", "average")],
    *[f"np.{name}(np.divide(0, y), x)" for name in ("maximum", "minimum", "fmax", "fmin")],
    "abs(x) ** y",
    "np.power(abs(x), y)",
    "math.pow(abs(x), y)",
    "x**-2 + 2**y",
    "math.log(x, y)",
    "math.hypot(x, y, 1)",
    "math.fsum([x, y, 1])",
    "math.isclose(x, y, abs_tol=0.3)",
    "np.isclose(x, y, atol=0.3)",
    "int(x) + round(x) + round(x / 7, 2) + float(y)",
    "np.round(x / 7, 1)",
    "divmod(x, y)[1]",
    "np.clip(x, -1, y)",
    "np.where(y, x / y, -x)",
    "np.nan_to_num(np.divide(0, y) + x, nan=3)",
    "np.average([x, y], weights=[abs(y), abs(x)])",
    "np.dot([x, y], [2, y]) + np.inner([x, 1], [y, 2])",
    "np.trace(np.outer([x, y], [1, 2])) + np.cumsum([x, y])[1]",
    "np.sqrt(np.asarray([x, y]) ** 2).sum()",
    "1 / (1 + 1 / np.float64(y))",
    "np.float64(x) < math.inf",
    "(np.float64(x) > 0) + (np.float64(y) > 0)",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_followed_function_is_the_real_one(expression):
    source = f"lambda a, b, c, d: (lambda x, y: {expression})((a - b) / 4, c - d)"
    formula = Formula(eval(source, {"math": math, "np": np}))
    followed = PreciseFormula(formula, FormulaCopy(formula.function).function)
    with np.errstate(all="ignore"):
        values = [followed.at(point).value for point in POINTS]
    expected = [formula(*point) for point in POINTS]
    assert [math.nan if x is None else float(x) for x in values] == approx(expected, nan_ok=True)
