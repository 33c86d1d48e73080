"""The store of measures, by name and alias."""

import copyreg
import re
from typing import Any

from ..exceptions import UnknownMeasureError, did_you_mean
from ._measure import Measure

_BY_KEY: dict[str, Measure] = {}


def key(name: str) -> str:
    """Return the one spelling of a name: lower case, with "_" for "-" and " "."""
    return re.sub(r"[-\s]+", "_", name.strip().lower())


def find(name: str) -> Measure | None:
    return _BY_KEY.get(name) or _BY_KEY.get(key(name))


def add(measure: Measure) -> None:
    _BY_KEY.update({key(name): measure for name in (measure.name, *measure.aliases)})


def remove(measure: Measure) -> None:
    for name in (measure.name, *measure.aliases):
        _BY_KEY.pop(key(name), None)


def snapshot() -> dict[str, Measure]:
    return dict(_BY_KEY)


def restore(earlier: dict[str, Measure]) -> None:
    """Go back to a snapshot, with its order, and never without the measures that stay."""
    global _BY_KEY
    _BY_KEY = dict(earlier)


def registered() -> list[Measure]:
    """Return every measure once: the built-in ones, then the others as they were added."""
    return list({measure.name: measure for measure in list(_BY_KEY.values())}.values())


def get_measure(name: str | Measure) -> Measure:
    """Return a registered measure.

    Parameters
    ----------
    name : str or Measure
        A name or an alias. Case, "-" and " " don't matter. A measure is returned as it is.

    Returns
    -------
    measure : Measure

    Examples
    --------
    >>> from sklearn_aggmetrics import get_measure
    >>> get_measure("Youden J").name
    'informedness'
    """
    if not isinstance(name, str):
        if isinstance(name, Measure):
            return name
        hint = " Register a formula first, with register_measure(name, fn)." * callable(name)
        raise TypeError(f"A measure is a name or a Measure, not {name!r}.{hint}")
    measure = find(name) or _BY_KEY.get(re.sub(r"[-\s]", "", name.lower()))
    if measure is None:
        raise UnknownMeasureError(f"Unknown measure {name!r}.{_hint(key(name))}")
    return measure


def resolve(measure: str | Measure) -> Measure:
    """Return a measure to compute with, refusing one whose formula has changed meaning."""
    return get_measure(measure)._checked()


def _reduce(measure: Measure) -> Any:
    """Pickle a built-in measure by its name, and any other by value."""
    return (get_measure, (measure.name,)) if measure.builtin else object.__reduce_ex__(measure, 2)


copyreg.pickle(Measure, _reduce)


def _hint(unknown: str) -> str:
    if unknown == "accuracy":
        return (
            " For the share of rows that are right, use IndicatorMatrix.subset_accuracy(); "
            "'label_accuracy' is (tp + tn) / n for each label."
        )
    stem, _, suffix = unknown.removeprefix("neg_").rpartition("_")
    if stem in _BY_KEY and suffix in ("micro", "macro", "weighted", "samples"):
        return f" That is a scoring string: pass the measure {stem!r} and operator={suffix!r}."
    return f"{did_you_mean(unknown, _BY_KEY)} list_measures() gives the registered names."
