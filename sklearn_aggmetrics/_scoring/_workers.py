"""Carry the custom measures to the worker processes of scikit-learn's parallel jobs."""

import os
import pickle
import uuid
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from .._compat import if_installed, sends_with_parallel_jobs
from .._findings import caution, warn_of
from .._measures import Measure, _registry
from ..exceptions import ScoringStringWarning, brief
from ._strings import displaced_by, lock, publish

_IMPORT_ID = uuid.uuid4().hex
_LARGE_FORMULA = 250_000  # bytes; from here on, sending it shows in the time of a short job

# In a worker, each measure as it was received.
_pickled: WeakKeyDictionary[Measure, bytes] = WeakKeyDictionary()
_received: set[str] = set()


class RegistryInJob:
    """Stands for the registry in a job's pickle, and installs it when that is loaded.

    A worker that lacks this package skips it, and fails only the jobs that use our strings.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        custom = [measure for measure in _registry.registered() if not measure.builtin]
        sent = {measure.name: _dump(measure) for measure in custom}
        displaced = {measure.name: displaced_by(measure) for measure in custom}
        return if_installed(receive, (_process_id(), sent, displaced))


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


def warn_if_large(measure: Measure) -> None:
    """Warn of a formula that would slow every parallel job.

    Any job may look a string up, and what the formula reads may change at any time. So it can
    neither be left out of a job, nor be sent only once.
    """
    if sends_with_parallel_jobs() and (size := _pickled_size(measure)) > _LARGE_FORMULA:
        message = (
            f"The formula of {brief(measure.name)} holds {size / 1e6:.1f} MB of data. While it is "
            "registered, that is sent with every parallel scikit-learn job (n_jobs), and slows "
            "even the jobs that don't use it. Pass scoring=make_scorer(make_measure(fn)) instead "
            "of registering it, or import the formula from a module, which is sent by name."
        )
        warn_of([caution("large_formula", message)], ScoringStringWarning)


class _ByteCounter:
    """A file that keeps only its size."""

    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


def _pickled_size(measure: Measure) -> int:
    import cloudpickle

    counter = _ByteCounter()
    try:
        cloudpickle.dump(measure.fn.function, counter)
    except Exception:  # a formula that can't be pickled is not sent
        return 0
    return counter.size


def _dump(measure: Measure) -> bytes:
    """Pickle a measure anew for each job, since what its formula reads may have changed."""
    try:
        return pickle.dumps(measure)
    except pickle.PicklingError:
        return b""


def _process_id() -> str:
    return f"{_IMPORT_ID}-{os.getpid()}"  # a forked process shares the first part
