"""The registered measures, as a list and as a table."""

import pandas as pd

from .._inference._properties import PROPERTY_NAMES
from ..exceptions import brief
from . import _registry
from ._measure import Measure, scoring_stem


def list_measures(
    *, decomposable: bool | None = None, skew_invariant: bool | None = None, extended: bool = False
) -> list[str]:
    """List the names of the registered measures, the built-in ones first.

    Parameters
    ----------
    decomposable, skew_invariant : bool, default=None
        Keep only the measures for which the property has this value.
    extended : bool, default=False
        Add the extended catalog, such as "accuracy", "quadratic_kappa" and "fbeta".

    Returns
    -------
    names : list of str

    Examples
    --------
    >>> from sklearn_aggmetrics import list_measures
    >>> list_measures(decomposable=False, skew_invariant=True)
    ['balanced_accuracy', 'gmean', 'informedness']
    """
    for name, value in (("decomposable", decomposable), ("skew_invariant", skew_invariant)):
        if value not in (None, True, False):
            raise TypeError(f"{name} must be True, False or None, not {brief(value)}.")
    return [
        measure.name
        for measure in _measures(extended)
        if decomposable in (None, measure.decomposable)
        and skew_invariant in (None, measure.skew_invariant)
    ]


def measure_table(*, extended: bool = False) -> pd.DataFrame:
    """Tabulate the registered measures.

    Parameters
    ----------
    extended : bool, default=False
        Add the extended catalog.

    Returns
    -------
    table : DataFrame
        A row for each measure: its aliases, its four properties, its fallback, and the
        scoring string for binary data. Add ``_micro``, ``_macro``, ``_weighted`` or
        ``_samples`` to that string for the other operators, unless the measure has columns or is
        of the whole confusion matrix. A measure with no direction has no string.

    Examples
    --------
    >>> from sklearn_aggmetrics import measure_table
    >>> measure_table().loc["fpr", "scoring"]
    'neg_fpr'
    """
    rows = {
        measure.name: {
            "aliases": measure.aliases,
            **{name: getattr(measure, name) for name in PROPERTY_NAMES},
            "fallback": measure.fallback,
            "scoring": scoring_stem(measure, measure.name) if measure.sign else None,
        }
        for measure in _measures(extended)
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")


def _measures(extended: bool) -> list[Measure]:
    further = dict.fromkeys(_registry.extended().values()) if extended else ()
    return [*_registry.registered(), *further]
