"""The only file that touches the private names of scikit-learn and joblib.

scikit-learn has no public way to add a scoring string. Each private name is found by feature:
if a release moves one, the package warns once, and all but the strings keeps working.
"""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from operator import call, getitem, methodcaller
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

import sklearn
from sklearn.metrics import accuracy_score, get_scorer_names, make_scorer

from ._findings import caution, warn_of
from ._typing import Reduction
from .exceptions import MeasureWarning, ScoringStringWarning

SKLEARN_STRINGS = frozenset(get_scorer_names())

# The private class of scikit-learn's scorers. _scoring/_rule_scorer.py overrides its _score.
SklearnScorer: Any = type(make_scorer(accuracy_score))

_ENABLED = os.environ.get("SKLEARN_AGGMETRICS_STRINGS", "1").strip() != "0"

# The scorer that this package gave each of its strings. Other packages may add strings too.
_OURS: dict[str, object] = {}
# Every scorer that it has given, by identity, for as long as one is in use.
_GIVEN: WeakValueDictionary[int, object] = WeakValueDictionary()
_HOOKED: list[type] = []  # the wrapper of parallel jobs, once it carries the custom measures


def prediction_cache(method_caller: object) -> dict[str, object]:
    """Return what the scorers of a multi-metric search share, given the argument of ``_score``."""
    caches = (given for given in getattr(method_caller, "args", ()) if isinstance(given, dict))
    return next(caches, {})


def foreign_strings() -> set[str]:
    """Return the scoring strings of scikit-learn, and those that other packages have added."""
    scorers = _scorer_table() or {}
    added = {name for name, scorer in scorers.items() if _OURS.get(name) is not scorer}
    return added | SKLEARN_STRINGS


def own_scorers() -> dict[str, object]:
    return dict(_OURS)


def set_scoring_strings(wanted: dict[str, object]) -> None:
    """Make these our scoring strings. Calling it again repairs a call that was interrupted."""
    scorers = _scorer_table()
    if scorers is None:
        return
    _GIVEN.update((id(scorer), scorer) for scorer in wanted.values())
    foreign = {name for name, scorer in scorers.items() if id(scorer) not in _GIVEN}
    kept = {name: scorer for name, scorer in wanted.items() if name not in foreign}
    gone = (scorers.keys() | _OURS.keys()) - foreign - kept.keys()
    _OURS.update(kept)
    scorers.update(kept)
    # Whatever takes scoring= copies the allowed names when its module is imported. Modules
    # imported from now on copy ours too; the others are brought up to date here.
    for allowed in _copies_of_names():
        allowed.update(kept)
        allowed.difference_update(gone)
    for name in gone:
        scorers.pop(name, None)
    for name in _OURS.keys() - kept.keys():
        del _OURS[name]


def send_with_parallel_jobs(make_payload: Callable[[], object]) -> None:
    """Pickle ``make_payload()`` with each job that scikit-learn sends to another process.

    A nested search looks its string up again in the worker, which may never have imported
    this package. Estimators are left alone, so their pickles don't come to depend on it.
    """
    if _scorer_table() is None:
        return
    wrapper = _private("sklearn.utils.parallel", "_FuncWrapper")
    if not isinstance(wrapper, type) or "__getstate__" in vars(wrapper):
        _warn_once("Scoring strings will not reach the workers of nested parallel jobs")
        return

    def get_state(self: object) -> dict[str, object]:
        state = {**vars(self), "_sklearn_aggmetrics": make_payload()}
        if isinstance(filters := state.get("warning_filters"), list):
            state["warning_filters"] = [_portable_filter(entry) for entry in filters]
        return state

    wrapper.__getstate__ = get_state  # type: ignore[method-assign,assignment]
    _HOOKED.append(wrapper)


def renew_joblib_workers() -> None:
    """Let joblib's next call start new workers, as it does when their arguments have changed."""
    if _private("joblib.executor", "_executor_args"):
        vars(sys.modules["joblib.executor"])["_executor_args"] = {}


def sends_with_parallel_jobs() -> bool:
    return bool(_HOOKED)


class _Call:
    """Loads from a pickle as the result of a call. Its arguments are loaded first, in order."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.function, self.arguments = function, arguments

    def __reduce__(self) -> Reduction:
        return self.function, self.arguments


def if_installed(
    target: Callable[..., object], arguments: tuple[object, ...] | None = None
) -> Reduction:
    """Return a value for ``__reduce__`` that also loads in a process without this package.

    It loads as ``target(*arguments)``, or else as "". With no arguments, ``target`` is a class
    of warnings: it loads as that class, or else as one that nothing raises.
    """
    # A pickle has no "try". But an ExitStack runs its callbacks inside the contexts that it holds.
    stack = _Call(ExitStack)
    steps = [
        methodcaller("enter_context", suppress(ImportError)),
        methodcaller("callback", importlib.import_module, target.__module__),
        methodcaller("close"),
    ]
    try_to_import = [_Call(call, step, stack) for step in steps]
    modules = _Call(getattr, _Call(importlib.import_module, "sys"), "modules")
    module = _Call(dict.get, modules, target.__module__)
    if arguments is None:
        never_raised = _Call(type, target.__name__, (Warning,), {"__module__": "__main__"})
        result = _Call(getattr, module, target.__name__, never_raised)
    else:
        does_nothing = "".format
        result = _Call(call, _Call(getattr, module, target.__name__, does_nothing), *arguments)
    return getitem, ([*try_to_import, result], -1)


def _portable_filter(entry: object) -> object:
    """scikit-learn sends the user's warning filters with each job, and they may name ours."""
    if not isinstance(entry, tuple):
        return entry
    parts = list(entry)
    for at, part in enumerate(entry):
        if part is MeasureWarning or part is ScoringStringWarning:
            function, arguments = if_installed(part)
            parts[at] = _Call(function, *arguments)
    return tuple(parts)


@functools.cache
def _scorer_table() -> dict[str, object] | None:
    if not _ENABLED:
        return None
    scorers = _private("sklearn.metrics._scorer", "_SCORERS")
    if isinstance(scorers, dict) and "accuracy" in scorers and any(_copies_of_names()):
        return scorers
    _warn_once("Scoring strings are not available")
    return None


def _copies_of_names() -> Iterator[set[str]]:
    for name, module in list(sys.modules.items()):
        if not name.startswith("sklearn.") or module is None:
            continue
        for owner in list(vars(module).values()):
            if isinstance(owner, type | FunctionType):
                own = vars(owner)
                table = own.get("_parameter_constraints") or own.get("_skl_parameter_constraints")
                constraints = table.get("scoring") if isinstance(table, dict) else None
                for constraint in constraints if isinstance(constraints, list) else ():
                    options = getattr(constraint, "options", None)
                    if isinstance(options, set) and "f1_macro" in options:
                        yield options


def _private(module: str, name: str) -> object:
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None


def _warn_once(loss: str) -> None:
    # Each caller runs once, and the second only if the first found what it needs.
    message = (
        f"{loss}: scikit-learn {sklearn.__version__} has moved the private names that they rest "
        "on. Pass sklearn_aggmetrics.make_scorer(measure, operator) as scoring instead, or "
        "upgrade sklearn-aggmetrics. SKLEARN_AGGMETRICS_STRINGS=0 ends this warning."
    )
    warn_of([caution("no_scoring_strings", message)], ScoringStringWarning)


def is_dask(given: object) -> bool:
    """Tell whether this is a Dask collection, without importing Dask."""
    if given is None:
        return False
    kind = type(given)
    return kind.__module__.startswith("dask") and hasattr(kind, "__dask_graph__")
