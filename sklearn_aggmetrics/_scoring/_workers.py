"""Carry the custom measures to the worker processes of scikit-learn's parallel jobs."""

import os
import pickle
import uuid
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from .._measures import Measure, _registry
from ._strings import displaced_by, lock, publish

_IMPORT_ID = uuid.uuid4().hex

# In a worker, each measure as it was received.
_pickled: WeakKeyDictionary[Measure, bytes] = WeakKeyDictionary()
_received: set[str] = set()


class RegistryInJob:
    """Stands for the registry in a job's pickle, and installs it when that is loaded."""

    def __reduce__(self) -> tuple[Any, ...]:
        custom = [measure for measure in _registry.registered() if not measure.builtin]
        sent = {measure.name: _dump(measure) for measure in custom}
        return receive, (_process_id(), sent, {m.name: displaced_by(m) for m in custom})


def receive(sender: str, measures: dict[str, bytes], displaced: dict[str, list[str]]) -> None:
    """Make this worker's custom measures those of the process that sent the job."""
    if sender == _process_id():
        return
    with lock:
        held = {m.name: m for m in _registry.registered() if not m.builtin}
        current = {name for name in held if _pickled.get(held[name], 0) == measures.get(name)}
        sent = _received | measures.keys()
        if stale := [held[name] for name in held if name in sent and name not in current]:
            publish([], stale)
        _received.update(measures)
        for name in measures.keys() - current:
            # A formula that can't travel is absent here, and fails only the jobs that use it.
            with suppress(Exception):
                _pickled[pickle.loads(measures[name])] = measures[name]  # loading publishes it
        absent = [name for name in measures if _registry.find(name) is None]
        if _registry.withhold(ours for name in absent for ours in displaced[name]):
            publish([], [])


def _dump(measure: Measure) -> bytes:
    """Pickle a measure anew for each job, since what its formula reads may have changed."""
    try:
        return pickle.dumps(measure)
    except pickle.PicklingError:
        return b""


def _process_id() -> str:
    return f"{_IMPORT_ID}-{os.getpid()}"  # a forked process shares the first part
