"""``register_measure``: infer a formula's properties, store it, and publish its strings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import CodeType

import numpy as np

from .._inference._properties import same_property
from .._measures import Measure, _registry, get_measure, make_measure
from .._measures._any_formula import is_whole
from .._measures._make_measure import code_of
from .._measures._measure import Origin, same_meaning
from ..exceptions import brief
from ._strings import describe_owner, find_conflict, lock, publish
from ._workers import warn_of_workers


def register_measure(
    name: str,
    fn: Callable[..., object],
    *,
    aliases: Iterable[str] = (),
    overwrite: bool = False,
    fallback: float | None = None,
    seed: int = 0,
    input: str = "cells",
    **declared: object,
) -> Measure:
    """Make a formula a measure, with a scoring string under every operator.

    The strings are ``<name>`` for binary data, and ``<name>_micro``, ``_macro``, ``_weighted``
    and ``_samples``. Where lower is better they start with ``neg_``. A formula with columns, or of
    the whole confusion matrix, has only the first. A registration that fails changes nothing.

    A registered formula is sent with every parallel scikit-learn job. If it holds more than
    0.25 MB of data, a :class:`ScoringStringWarning` says so.

    Parameters
    ----------
    name : str
        Stored in lower case, with "_" for "-" and " ". The spelling given works too.
    fn : callable or Measure
        The formula, as in :func:`make_measure`.
    aliases : list of str, default=()
        Further names, each with its own strings.
    overwrite : bool, default=False
        Replace a custom measure of this name with another formula. The 21 core measures can't
        be replaced. A name of the extended catalog is yours with no ``overwrite``.
    fallback, seed, input, **declared
        As in :func:`make_measure`.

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
    """
    aliases = [aliases] if isinstance(aliases, str) else aliases
    spellings = [_read_name(spelling) for spelling in (name, *aliases)]
    name = _registry.key(spellings[0])
    if (owner := _replaceable(name)) and not overwrite and not _same_code(owner, fn):
        raise _taken_error(name)  # before the work of inference
    if isinstance(fn, Measure) and fn.input == "cells" and _has_name(fn):
        fn = fn.fn  # a second name takes none of its settings
    made = make_measure(fn, name=name, input=input, fallback=fallback, seed=seed, **declared)
    measure = replace(
        made,
        fn=made.fn.with_function(made.fn.function),
        aliases=tuple(spelling for spelling in dict.fromkeys(spellings) if spelling != name),
        _origin=Origin(is_registered=True, equals=_equal_builtin(made)),
    )
    warn_of_workers(measure)  # first, since a filter may turn the warning into an error
    with lock:
        replaced = _replaceable(name)  # another thread may have got there since
        if replaced and not overwrite and not _is_repetition(replaced, measure):
            raise _taken_error(name)
        if conflict := find_conflict(measure, replaced):
            raise _conflict_error(conflict)
        publish([measure], [] if replaced is None else [replaced])
    return measure


def unregister_measure(name: str) -> None:
    """Remove a custom measure, with its aliases and scoring strings.

    Scorers that were already made of it keep working. If it had a name of the extended catalog,
    that name means the built-in measure again.

    Parameters
    ----------
    name : str
        Its name or one of its aliases.
    """
    measure = get_measure(name.name if isinstance(name, Measure) else name)
    if measure.builtin:
        raise ValueError(f"{brief(measure.name)} is built in. Only custom measures can be removed.")
    publish([], [measure])


def _read_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name must be a string, not {brief(name)}: register_measure(name, fn).")
    if not re.search(r"\w", name):
        raise ValueError(f"{brief(name)} is no name for a measure. Use letters, digits and '_'.")
    return name.strip()


def _replaceable(name: str) -> Measure | None:
    owner = _registry.find(name)
    if owner is not None and (owner.builtin or owner.name != name):
        raise _conflict_error(describe_owner(name, owner))
    return owner


def _conflict_error(conflict: str) -> ValueError:
    return ValueError(f"{conflict}, and can't be replaced. Choose another name.")


def _equal_builtin(measure: Measure) -> str | None:
    """Name a built-in measure with the same properties, and the same values wherever tried."""
    if measure.input != "cells" or measure.properties.constraint or not is_whole(measure._probed):
        return None
    rng = np.random.default_rng(0)
    cells = np.ceil(rng.random((4, 60)) * 10.0 ** rng.integers(1, 7, (4, 60)))
    traits = ("linear", "skew_invariant", "greater_is_better")
    for known in [*_registry.registered(), *_registry.whole_extended_catalog().values()]:
        if (
            known.builtin
            and known.input == "cells"
            and np.allclose(known._probed, measure._probed)
            and all(same_property(getattr(known, t), getattr(measure, t)) for t in traits)
            and np.allclose(measure.fn.on_cells(cells), known.fn.on_cells(cells), rtol=1e-6)
        ):
            return known.name
    return None


def _has_name(measure: Measure) -> bool:
    return measure._origin.is_registered or _registry.find(measure.name) is measure


def _taken_error(name: str) -> ValueError:
    return ValueError(
        f"{brief(name)} is already registered, with another formula or other settings. Pass "
        "overwrite=True to replace it."
    )


def _is_repetition(old: Measure, new: Measure) -> bool:
    """Tell whether a registration is made again, as when a notebook cell is rerun."""
    settings = [(m.aliases, m.input, repr(m.params), repr(m.linear)) for m in (old, new)]
    return _same_code(old, new) and same_meaning(old, new) and settings[0] == settings[1]


def _same_code(old: Measure, new: Callable[..., object]) -> bool:
    new = new.fn if isinstance(new, Measure) else new
    codes = code_of(old.fn.function), code_of(getattr(new, "function", new))
    return bool(_without_places(codes[0]) == _without_places(codes[1]))


def _without_places(code: object) -> object:
    """Describe code without its file and its lines, which differ in each run of a cell."""
    if isinstance(code, type):
        return code.__qualname__, _without_places(getattr(code.__call__, "__code__", None))
    if not isinstance(code, CodeType):
        return code
    return code.co_code, code.co_names, code.co_varnames, [*map(_without_places, code.co_consts)]
