"""Keep the registry and scikit-learn's scoring strings in step."""

import multiprocessing
import os
import threading
from collections.abc import Iterable

from .._compat import (
    SKLEARN_STRINGS,
    foreign_strings,
    own_scorers,
    renew_joblib_workers,
    set_scoring_strings,
)
from .._findings import caution, warn_of
from .._measures import Measure, _registry
from .._measures._averaging import OPERATORS
from .._measures._measure import same_meaning, scoring_stem
from ..exceptions import ScoringStringWarning, brief
from ._scorers import make_scorer

# Threads of one worker may unpickle measures at the same time.
lock = threading.RLock()

# Child processes inherit this, and then refuse the names rather than use the extended catalog's.
_TAKEN_VARIABLE = "SKLEARN_AGGMETRICS_TAKEN_NAMES"

_scorers: dict[Measure, dict[str, object]] = {}  # each is made once


def strings_of(measure: Measure, names: Iterable[str] | None = None) -> dict[str, str]:
    """Return the operator of each scoring string that a measure's names make."""
    if names is None:
        aliases = {spelling for n in measure.aliases for spelling in (n, _registry.key(n))}
        names = (measure.name, *sorted(aliases))
    operators = OPERATORS if measure.input == "cells" else ("binary",)
    return {
        scoring_stem(measure, name) + ("" if operator == "binary" else f"_{operator}"): operator
        for name in names
        for operator in (operators if measure.sign else ())
    }


def displaced_by(measure: Measure) -> list[str]:
    """Return the names of the extended catalog whose meaning a user's measure changes."""
    names, strings = _registry.keys_of(measure), strings_of(measure).keys()
    return [
        name
        for name, ours in _registry.whole_extended_catalog().items()
        if {name, ours.name} & names or strings & strings_of(ours, [name]).keys()
    ]


def find_conflict(measure: Measure, replaced: Measure | None = None) -> str | None:
    """Say which of a measure's names or strings is taken, if any."""
    for name in (measure.name, *measure.aliases):
        if (owner := _registry.find(name)) is not None and owner is not replaced:
            return describe_owner(name, owner)
    strings = strings_of(measure).keys()
    if taken := SKLEARN_STRINGS & {*strings, measure.name, *measure.aliases}:
        return f"{min(taken)!r} is one of scikit-learn's scoring strings"
    if added := foreign_strings() & strings:
        return f"{min(added)!r} is a scoring string that another package has added"
    for other in _registry.registered():
        if other is not replaced and (shared := strings & strings_of(other).keys()):
            return f"{brief(min(shared))} is a scoring string of the measure {brief(other.name)}"
    return None


def describe_owner(name: str, owner: Measure) -> str:
    kind = "built-in measure" if owner.builtin else "measure"
    return f"{brief(name)} already names the {kind} {brief(owner.name)}"


def publish(added: list[Measure], removed: list[Measure]) -> None:
    """Change the registry and the scoring strings together."""
    with lock:
        measures, before = _registry.snapshot(), own_scorers()
        try:
            for measure in removed:
                _registry.remove(measure)
            for measure in added:
                _registry.add(measure)
            set_scoring_strings(_all_scorers())
            _tell_child_processes()
        except BaseException:  # such as Ctrl-C, which must not leave half a registration
            _registry.restore(measures)
            set_scoring_strings(before)
            _tell_child_processes()
            raise


def publish_at_import() -> None:
    if _is_child_process():
        _registry.withhold(os.environ.get(_TAKEN_VARIABLE, "").split())
    publish([], [])


def _is_child_process() -> bool:
    # A spawned child has no parent yet while it imports the main script, and so this package.
    is_starting = getattr(multiprocessing.current_process(), "_inheriting", False)
    return is_starting or multiprocessing.parent_process() is not None


def _all_scorers() -> dict[str, object]:
    """Return the scorer of every string. A user's string takes the place of an extended one."""
    named: list[tuple[Measure, list[str] | None]] = [
        (measure, [name]) for name, measure in _registry.extended().items()
    ]
    found = {}
    for measure, names in [*named, *((measure, None) for measure in _registry.registered())]:
        known = _scorers.get(measure, {})
        for string, operator in strings_of(measure, names).items():
            if string not in SKLEARN_STRINGS:
                found[string] = known[string] = known.get(string) or make_scorer(measure, operator)
        _scorers[measure] = known
    for measure in set(_scorers) - {*_registry.registered(), *(m for m, _ in named)}:
        del _scorers[measure]
    return found


def _tell_child_processes() -> None:
    if not _is_child_process():
        taken = [name for m in _registry.registered() if not m.builtin for name in displaced_by(m)]
        if set(taken) - set(os.environ.get(_TAKEN_VARIABLE, "").split()):
            renew_joblib_workers()  # it keeps them between calls, and they lack the new names
        if taken:
            os.environ[_TAKEN_VARIABLE] = " ".join(taken)
        else:
            os.environ.pop(_TAKEN_VARIABLE, None)


def publish_if_free(measure: Measure) -> None:
    """Give an unpickled measure its strings again, so that a saved search can be refitted."""
    with lock:
        if find_conflict(measure) is None:
            publish([measure], [])
            return
    owner = _registry.find(measure.name)
    # A worker loads what each job needs, and that may well be another definition.
    if owner and not same_meaning(owner, measure) and not _is_child_process():
        message = (
            f"The measure {brief(measure.name)} that was just loaded differs from the one "
            "registered under that name. The loaded scorer keeps its own formula, but its scoring "
            "string, which a refit looks up, means the registered one. To restore the saved "
            f"meaning, call unregister_measure({brief(owner.name)}) and load again."
        )
        warn_of([caution("redefined_measure", message)], ScoringStringWarning)
