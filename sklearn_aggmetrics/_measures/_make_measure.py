"""``make_measure``: a function as a measure that is not registered."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from types import CodeType

from .._findings import caution, warn_of
from .._inference._properties import Properties, contradictions, declare, read_declarations
from ..exceptions import brief
from ._any_formula import fingerprint, formula_of, guards
from ._measure import Measure

UNNAMED = "formula"
_MOST_REMEMBERED = 256

# The properties of bare formulas, by their code and their values at fixed counts. A lambda that
# is written inside a loop is a new object each time, but has the same code.
_inferred: dict[tuple[CodeType | type, str], Properties] = {}


def make_measure(
    fn: Callable[..., object],
    *,
    name: str | None = None,
    input: str = "cells",
    fallback: float | None = None,
    seed: int = 0,
    **declared: object,
) -> Measure:
    """Make a function a measure, and infer its properties, without registering it.

    Parameters
    ----------
    fn : callable or Measure
        A function of the four counts, or of some of them, written for scalars and called with
        floats. Parameters named ``tp, fp, fn, tn``, or ``true_positives`` and the like, are bound
        by name, others in that order. Further parameters need a default, which
        :meth:`Measure.with_params` changes. One that is keyword-only and has none is a
        :doc:`column </money>`, such as an amount.
    name : str, default=None
        The name in tables and messages. By default it is the function's own.
    input : {"cells", "matrix"}, default="cells"
        With "matrix", ``fn`` takes the confusion matrix: a float array with the true classes as
        rows, in the order of ``labels``, of an ordered categorical, or else sorted. It may have
        up to 2000 classes.
    fallback : float, default=None
        Replaces an undefined value under ``undefined="warn"``. Without it :func:`score` leaves
        such values out of the mean, and a scorer smooths them.
    seed : int, default=0
        Seeds the counts that the function is tried on.
    **declared
        ``linear``, ``skew_invariant``, ``tn_dependent_at_zero`` or ``greater_is_better``, in
        place of what is inferred. One that the function is seen to contradict is accepted with
        a :class:`MeasureWarning`. A function that moves both ways as errors are corrected needs
        ``greater_is_better``.

    Returns
    -------
    measure : Measure

    See Also
    --------
    register_measure : Does the same, and gives the measure scoring strings.

    Examples
    --------
    >>> from sklearn_aggmetrics import make_measure
    >>> worst_recall = make_measure(lambda C: (C.diagonal() / C.sum(axis=1)).min(), input="matrix")
    >>> worst_recall([0, 0, 1, 2], [0, 1, 1, 2]), worst_recall.greater_is_better
    (0.5, True)
    """
    if input not in ("cells", "matrix"):
        raise ValueError(f"Unknown input {brief(input)}. Choose 'cells' or 'matrix'.")
    if fallback is not None and not (
        isinstance(fallback, float | Real) and math.isfinite(fallback)
    ):
        raise ValueError(f"fallback must be a finite number or None, not {brief(fallback)}.")
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be a string, not {brief(name)}.")
    name, declared = name or _name_of(fn), read_declarations(declared)
    formula = formula_of(fn.fn if isinstance(fn, Measure) else fn, input)
    if formula.input != "cells" and (others := declared.keys() - {"greater_is_better"}):
        raise TypeError(
            f"{min(others)} does not apply to a formula of the {formula.input}. Leave it out."
        )
    if isinstance(fn, Measure) and formula.input == "matrix":
        inferred = fn.properties
    else:
        inferred = formula.infer(seed)
    if isinstance(fn, Measure) and inferred.greater_is_better is None and fn.sign:
        declared = {"greater_is_better": fn.greater_is_better} | declared
    properties = declare(inferred, declared)
    found = contradictions(inferred, declared, formula)  # type: ignore[arg-type]
    warn_of(caution("contradicted", f"{name!r} is declared with {own}") for own in found)
    if fallback is None and isinstance(fn, Measure):
        fallback = fn.fallback
    return Measure(name, formula, properties, (), None if fallback is None else float(fallback))


def bare_measure(fn: Callable[..., object]) -> Measure:
    """Return the measure of a formula that is given in place of one. It needs no direction."""
    formula = formula_of(fn, "cells")
    if (owner := getattr(fn, "measure", None)) is not None and owner.fn is fn:
        return owner
    key = code_of(fn), repr((fingerprint(formula)[:1], guards(formula), formula.params))
    if key not in _inferred:
        if len(_inferred) >= _MOST_REMEMBERED:
            _inferred.clear()
        _inferred[key] = formula.infer(0)
    return Measure(_name_of(fn), formula, _inferred[key])


def code_of(fn: Callable[..., object]) -> CodeType | type:
    """Return what two definitions of one function have in common."""
    while isinstance(fn, partial):
        fn = fn.func
    return getattr(fn, "__code__", type(fn))


def _name_of(fn: Callable[..., object]) -> str:
    name = getattr(fn.func if isinstance(fn, partial) else fn, "__name__", UNNAMED)
    return UNNAMED if name == "<lambda>" else str(name)
