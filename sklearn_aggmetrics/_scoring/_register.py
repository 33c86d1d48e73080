"""``register_measure``: infer a formula's properties, store it, and publish its strings."""

import math
import re
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

from .._inference import contradictions, declare, infer, read_declarations
from .._measures import Measure, _registry, get_measure
from .._measures._formula import Formula
from ..exceptions import MeasureWarning, warn
from ._strings import find_conflict, lock, publish


def register_measure(
    name: str,
    fn: Callable[..., Any],
    *,
    aliases: Iterable[str] = (),
    overwrite: bool = False,
    fallback: float | None = None,
    seed: int = 0,
    **declared: Any,
) -> Measure:
    """Make a formula a measure, with a scoring string under every operator.

    The strings are ``<name>`` for binary data, and ``<name>_micro``, ``_macro``, ``_weighted``
    and ``_samples``. Where lower is better they start with ``neg_``. A registration that
    fails changes nothing.

    Parameters
    ----------
    name : str
        Stored in lower case, with "_" for "-" and " ". The spelling given works too.
    fn : callable
        A function of the four counts, written for scalars and called with floats. Parameters
        named ``tp, fp, fn, tn``, or ``true_positives`` and the like, are bound by name, others
        in that order.
    aliases : list of str, default=()
        Further names, each with its own strings.
    overwrite : bool, default=False
        Replace a custom measure of this name. Built-in ones can't be replaced.
    fallback : float, default=None
        Stands in for an undefined value under ``undefined="warn"``. Without it such values
        are left out of the mean, which can reward a model that predicts nothing.
    seed : int, default=0
        Seeds the counts that the formula is tried on.
    **declared
        ``linear``, ``skew_invariant``, ``tn_dependent_at_zero`` or ``greater_is_better``, in
        place of what is inferred. One that the formula is seen to contradict is accepted with
        a :class:`MeasureWarning`. A formula that moves both ways as errors are corrected needs
        ``greater_is_better``.

    Returns
    -------
    measure : Measure

    Examples
    --------
    >>> import sklearn_aggmetrics as agg
    >>> cost = agg.register_measure("cost", lambda tp, fp, fn, tn: 5 * fn + fp)
    >>> cost.greater_is_better
    False
    >>> agg.measure_table().loc["cost", "scoring"]
    'neg_cost'
    >>> agg.unregister_measure("cost")
    """
    spellings = [
        _read_name(n) for n in (name, *([aliases] if isinstance(aliases, str) else aliases))
    ]
    name = _registry.key(spellings[0])
    _to_replace(name, overwrite)  # fail before the work of inference
    if fallback is not None and not (isinstance(fallback, Real) and math.isfinite(fallback)):
        raise ValueError(f"fallback must be a finite number or None, not {fallback!r}.")
    declared = read_declarations(declared)
    formula = Formula.of(fn.fn if isinstance(fn, Measure) else fn)
    inferred = infer(formula, seed)
    measure = Measure(
        name,
        formula,
        declare(inferred, declared),
        tuple(spelling for spelling in dict.fromkeys(spellings) if spelling != name),
        None if fallback is None else float(fallback),
    )
    with lock:
        replaced = _to_replace(name, overwrite)  # another thread may have got there since
        if conflict := find_conflict(measure, replaced):
            raise ValueError(f"{conflict}, and can't be replaced. Choose another name.")
        # Before it is published, so that a warning turned into an error changes nothing.
        for contradiction in contradictions(inferred, declared, formula):
            warn(f"{name!r} is registered with {contradiction}", MeasureWarning)
        publish([measure], [] if replaced is None else [replaced])
    return measure


def unregister_measure(name: str) -> None:
    """Remove a custom measure, with its aliases and scoring strings.

    Scorers that were already made of it keep working.

    Parameters
    ----------
    name : str
        Its name or one of its aliases.
    """
    measure = get_measure(name.name if isinstance(name, Measure) else name)
    if measure.builtin:
        raise ValueError(f"{measure.name!r} is built in. Only custom measures can be removed.")
    publish([], [measure])


def _read_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name must be a string, not {name!r}: register_measure(name, fn).")
    if not re.search(r"\w", name):
        raise ValueError(f"{name!r} is no name for a measure. Use letters, digits and '_'.")
    return name.strip()


def _to_replace(name: str, overwrite: bool) -> Measure | None:
    owner = _registry.find(name)
    if owner is None:
        return None
    if owner.builtin or owner.name != name:
        kind = "built-in measure" if owner.builtin else "measure"
        raise ValueError(
            f"{name!r} already names the {kind} {owner.name!r}, and can't be replaced. "
            "Choose another name."
        )
    if not overwrite:
        raise ValueError(f"{name!r} is already registered. Pass overwrite=True to replace it.")
    return owner
