"""Work out what kind of measure a formula is."""

from collections.abc import Callable, Iterable
from typing import Any

from ._inference import PROPERTY_NAMES, Evidence, Properties, same_property
from ._measures import Measure, get_measure, list_measures
from ._measures._measure import formula_of, properties_of

__all__ = ["Evidence", "Properties", "infer_properties", "verify_inference"]

# Pickles name a class by its module, and this one is public.
Evidence.__module__ = Properties.__module__ = __name__


def infer_properties(fn: Callable[..., Any], *, seed: int = 0) -> Properties:
    """Infer the properties of a formula, without registering it.

    Each is proved, shown by a witness, or else judged from counts sampled at every scale.

    Parameters
    ----------
    fn : callable
        A function of the four counts ``tp, fp, fn, tn``.
    seed : int, default=0
        Seeds the counts that the formula is tried on.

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
    return properties_of(formula_of(fn.fn if isinstance(fn, Measure) else fn, "cells"), seed)


def verify_inference(names: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
    """Compare the properties that measures are registered with to those inferred afresh.

    Parameters
    ----------
    names : list of str, default=None
        The measures to check; all registered ones by default.

    Returns
    -------
    report : dict
        For each name, ``"agrees"`` and, for each property and for ``linear``,
        ``"<property>_declared"`` and ``"<property>_inferred"``.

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
        row: dict[str, Any] = {"agrees": True}
        for key in (*PROPERTY_NAMES, "linear"):
            row[f"{key}_declared"] = getattr(measure, key)
            row[f"{key}_inferred"] = getattr(inferred, key)
            row["agrees"] &= same_property(getattr(measure, key), getattr(inferred, key))
        report[name] = row
    return report
