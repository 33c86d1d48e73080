"""The registered measures: as a list, as a table, and whether a formula is one of them."""

import itertools

import numpy as np
import pandas as pd

from .._inference import PROPERTY_NAMES, same_property
from ..exceptions import brief
from . import _registry
from ._any_formula import is_whole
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
        ``_samples`` to that string for the other operators, unless the measure is of the whole
        confusion matrix. A measure with no direction has no string.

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
    return [
        *_registry.registered(),
        *dict.fromkeys(_registry.extended().values() if extended else ()),
    ]


def equal_builtin(measure: Measure) -> str | None:
    """Name a built-in measure with the same properties, and the same values wherever tried."""
    if measure.input != "cells" or measure.properties.constraint or not is_whole(measure._probed):
        return None
    rng = np.random.default_rng(0)
    cells = np.ceil(rng.random((4, 60)) * 10.0 ** rng.integers(1, 7, (4, 60)))
    ours = itertools.chain(_registry.registered(), _registry.whole_extended_catalog().values())
    for known in ours:
        if known.builtin and known.input == "cells" and np.allclose(known._probed, measure._probed):
            traits = ("linear", "skew_invariant", "greater_is_better")
            if all(same_property(getattr(known, t), getattr(measure, t)) for t in traits):
                values = measure.fn.on_cells(cells), known.fn.on_cells(cells)
                if np.allclose(*values, rtol=1e-6, atol=1e-8):
                    return known.name
    return None
