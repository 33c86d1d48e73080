"""The store of measures, by name and alias: adding to it, looking a name up, and listing it.

The extended catalog lies behind the rest. A name that was free when a program was written stays
free, so such a name means our measure only while no user has taken it.
"""

import copyreg
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pandas as pd

from .._counting import Parts
from .._inference._properties import PROPERTY_NAMES, Evidence, Linear, Properties
from ..exceptions import UnknownMeasureError, brief, did_you_mean
from ._averaging import AVERAGES
from ._formula import Formula
from ._make_measure import bare_measure
from ._matrix_formula import MatrixFormula
from ._measure import Measure, MeasureLike, scoring_stem

_Function = TypeVar("_Function", bound=Callable[..., object])
_DECLARED = dict.fromkeys(PROPERTY_NAMES, Evidence("declared"))

_BY_KEY: dict[str, Measure] = {}
_EXTENDED: dict[str, Measure] = {}
# Names of the extended catalog that the user has taken in the process that this one works for.
_withheld: set[str] = set()

_OURS = "sklearn_aggmetrics:"  # in a pickle, this prefix keeps a name from meaning the user's

_OF_SCORES = (
    *("average_precision", "roc", "auc", "aupr", "auroc", "pr_auc", "log_loss", "logloss", "brier"),
    *("cross_entropy", "ndcg", "dcg", "hinge", "label_ranking", "coverage_error", "d2_"),
)
_HINTS = {
    "hamming_loss": "The Hamming loss is 'error_rate' under operator='micro' on multilabel data, "
    "and 1 - 'accuracy' on single-label data.",
    "zero_one_loss": "The zero-one loss is 1 - 'subset_accuracy'.",
    "exact_match": "The exact match ratio is 'subset_accuracy'.",
    "cohen_kappa_score": "Use 'multiclass_kappa', 'linear_kappa' or 'quadratic_kappa'.",
    "balanced_accuracy_score": "scikit-learn's balanced accuracy is 'recall' under "
    "operator='macro'.",
}


def builtin(
    name: str | None = None,
    *,
    aliases: tuple[str, ...] = (),
    linear: Linear | None = None,
    skew_invariant: bool = False,
    tn_dependent_at_zero: bool | None = False,
    greater_is_better: bool | None = True,
    fallback: float | None,
    extended: bool = False,
) -> Callable[[_Function], _Function]:
    """Register a formula that works on arrays, with its properties as declared here."""
    known = Properties(linear, skew_invariant, tn_dependent_at_zero, greater_is_better, _DECLARED)

    def register(function: _Function) -> _Function:
        formula = Formula(function, vectorized=True)
        measure = Measure(name or function.__name__, formula, known, aliases, fallback, True)
        _add_builtin(measure, extended)
        return function

    return register


def builtin_matrix(
    *,
    parts: Parts,
    aliases: tuple[str, ...] = (),
    greater_is_better: bool = True,
    fallback: float | None = 0.0,
) -> Callable[[_Function], _Function]:
    """Register a function of a count table, as a measure of the whole confusion matrix."""

    def register(function: _Function) -> _Function:
        formula = MatrixFormula(function, vectorized=True, parts=parts)
        known = matrix_properties(greater_is_better)
        measure = Measure(function.__name__, formula, known, aliases, fallback, True)
        _add_builtin(measure, extended=True)
        return function

    return register


def matrix_properties(greater_is_better: bool) -> Properties:
    return Properties(None, None, None, greater_is_better, _DECLARED)


def _add_builtin(measure: Measure, extended: bool) -> None:
    vars(measure.fn.function)["built_in_formula"] = measure.fn  # what a pickle stores in its place
    if extended:
        _EXTENDED.update(dict.fromkeys((measure.name, *measure.aliases), measure))
    else:
        add(measure)


def key(name: str) -> str:
    """Return the one spelling of a name: lower case, with "_" for "-" and " "."""
    return re.sub(r"[-\s]+", "_", name.strip().lower())


def keys_of(measure: Measure) -> set[str]:
    return {key(name) for name in (measure.name, *measure.aliases)}


def find(name: str) -> Measure | None:
    """Return the measure that holds a name. The extended catalog holds none."""
    return _BY_KEY.get(name) or _BY_KEY.get(key(name))


def add(measure: Measure) -> None:
    _BY_KEY.update({key(name): measure for name in (measure.name, *measure.aliases)})


def remove(measure: Measure) -> None:
    for name in keys_of(measure):
        _BY_KEY.pop(name, None)


def withhold(names: Iterable[str]) -> bool:
    """Make these, and only these, names of the extended catalog unknown. Tell if that is new."""
    global _withheld
    before, _withheld = _withheld, set(names)
    return before != _withheld


def snapshot() -> dict[str, Measure]:
    return dict(_BY_KEY)


def restore(earlier: dict[str, Measure]) -> None:
    """Go back to a snapshot, with its order, and never without the measures that stay."""
    global _BY_KEY
    _BY_KEY = dict(earlier)


def registered() -> list[Measure]:
    """Return every measure once: the built-in ones, then the others as they were added."""
    return list({measure.name: measure for measure in list(_BY_KEY.values())}.values())


def whole_extended_catalog() -> dict[str, Measure]:
    return dict(_EXTENDED)


def extended() -> dict[str, Measure]:
    """Return the extended catalog by those of its names and aliases that are still free."""
    taken = _BY_KEY.keys() | _withheld
    return {name: m for name, m in _EXTENDED.items() if not {name, m.name} & taken}


def lookup(name: str) -> Measure | None:
    """Return the measure that a name means, in any of its spellings."""
    if name.startswith(_OURS):
        return _EXTENDED.get(name.removeprefix(_OURS))
    measure = find(name) or _BY_KEY.get(re.sub(r"[-\s]", "", name.lower()))
    return measure or extended().get(key(name))


def get_measure(name: MeasureLike) -> Measure:
    """Return the measure that a name means.

    Parameters
    ----------
    name : str, Measure or callable
        A name or an alias. Case, "-" and " " don't matter. A measure is returned as it is, and a
        formula as a measure that is not registered.

    Returns
    -------
    measure : Measure

    Examples
    --------
    >>> from sklearn_aggmetrics import get_measure
    >>> get_measure("Youden J").name
    'informedness'
    """
    if isinstance(name, Measure):
        return name
    if callable(name):
        return bare_measure(name)
    if not isinstance(name, str):
        raise TypeError(f"A measure is a name, a Measure or a formula, not {brief(name)}.")
    if (measure := lookup(name)) is None:
        raise UnknownMeasureError(f"Unknown measure {brief(name)}. {_hint(key(name))}")
    return measure


def resolve(measure: MeasureLike) -> Measure:
    """Return a measure to compute with, refusing one whose formula has changed meaning."""
    return get_measure(measure)._checked()


def _reduce(measure: Measure) -> str | tuple[Any, ...]:
    """Pickle a built-in measure by its name, and any other by value."""
    if measure.builtin:
        prefix = _OURS if _EXTENDED.get(measure.name) is measure else ""
        return get_measure, (prefix + measure.name,)
    return measure._origin.recipe or object.__reduce_ex__(measure, 2)


copyreg.pickle(Measure, _reduce)


def _hint(unknown: str) -> str:
    if unknown in _withheld:
        return (
            "It is a measure of your own, which has not reached this worker process. Pass the "
            "Measure or a scorer in place of its name, and let its formula refer only to objects "
            "that can be pickled."
        )
    plain = unknown.removeprefix("neg_")
    if plain in _HINTS:
        return _HINTS[plain]
    if plain.startswith(_OF_SCORES):
        return (
            "That is a measure of the ranking or the calibration of scores, and not of the "
            "confusion counts. scikit-learn has it, in sklearn.metrics."
        )
    if unknown.startswith(("entity", "span", "seqeval")):
        return "Measures of whole entities are in the package seqeval. Here each token counts."
    known = extended() | _BY_KEY
    if plain in known:
        return f"That is a scoring string. The measure's own name is {plain!r}."
    stem, _, suffix = plain.rpartition("_")
    if stem in known and suffix in AVERAGES:
        if known[stem].input == "matrix":
            return f"{stem!r} is a measure of the whole confusion matrix, and has no average."
        return f"That names an operator too. Only the measure is needed here: pass {stem!r}."
    listed = "list_measures(extended=True) gives the known names."
    return f"{did_you_mean(unknown, known)} {listed}".lstrip()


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


def _measures(with_extended: bool) -> list[Measure]:
    further = dict.fromkeys(extended().values()) if with_extended else ()
    return [*registered(), *further]
