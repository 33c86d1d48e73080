"""Infer the properties of a formula of tp, fp, fn and tn."""

from collections.abc import Callable, Iterable
from typing import Any

from ._inference._properties import PROPERTY_NAMES, Evidence, Properties, same_property
from ._measures import Measure, get_measure, list_measures
from ._measures._any_formula import formula_of

__all__ = ["Evidence", "Properties", "infer_properties", "verify_inference"]

# Pickles name a class by its module, and this one is public.
Evidence.__module__ = Properties.__module__ = __name__


def infer_properties(fn: Callable[..., object], *, seed: int = 0) -> Properties:
    """Infer the properties of a formula, without registering it.

    Each property is proved, or shown by a witness (a counterexample). If neither succeeds, it is
    judged from counts sampled at every scale.

    Parameters
    ----------
    fn : callable
        A function of the four counts ``tp, fp, fn, tn``.
    seed : int, default=0
        The random seed for the counts that the formula is tried on.

    Returns
    -------
    properties : Properties
        With ``linear``, ``decomposable``, ``skew_invariant``, ``tn_dependent_at_zero``,
        ``greater_is_better``, the ``evidence`` for each, and a ``summary()``.

    Examples
    --------
    >>> from sklearn_aggmetrics import infer_properties
    >>> p = infer_properties(lambda tp, fp, fn, tn: fp / (fp + tn))
    >>> p.decomposable, p.skew_invariant, p.greater_is_better
    (True, True, False)
    >>> p.linear, p.evidence["decomposable"].basis
    (((0, 1, 0, 0), (0, 1, 0, 1)), 'proved')
    """
    formula = formula_of(fn.fn if isinstance(fn, Measure) else fn, "cells")
    return formula.infer(seed)


def verify_inference(names: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
    """Infer the properties of registered measures again, and compare them with the stored ones.

    Parameters
    ----------
    names : list of str, default=None
        The measures to check. By default, those of :func:`list_measures`.

    Returns
    -------
    report : dict
        A dict for each measure. ``"agrees"`` tells whether all properties match. Each property,
        and ``linear``, also has the keys ``"<property>_declared"`` and ``"<property>_inferred"``.

    Examples
    --------
    >>> from sklearn_aggmetrics import verify_inference
    >>> verify_inference(["mcc"])["mcc"]["agrees"]
    True
    """
    if isinstance(names, str):
        names = [names]
    report = {}
    for name in list_measures() if names is None else names:
        measure = get_measure(name)
        inferred = infer_properties(measure)
        row: dict[str, object] = {"agrees": True}
        for key in (*PROPERTY_NAMES, "linear"):
            row[f"{key}_declared"] = getattr(measure, key)
            row[f"{key}_inferred"] = getattr(inferred, key)
            if not same_property(getattr(measure, key), getattr(inferred, key)):
                row["agrees"] = False
        report[name] = row
    return report
