"""Carry the custom measures to the worker processes of scikit-learn's parallel jobs."""

import multiprocessing
import os
import pickle
import sys
import uuid
from contextlib import suppress
from weakref import WeakKeyDictionary

from .._compat import if_installed, sends_with_parallel_jobs
from .._findings import Finding, caution, warn_of
from .._measures import Measure, _registry
from .._typing import Reduction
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

    def __reduce__(self) -> Reduction:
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


def warn_of_workers(measure: Measure) -> None:
    """Warn of what registering a measure does to other processes."""
    warn_of([_large_formula(measure), _earlier_workers(measure)], ScoringStringWarning)


def _earlier_workers(measure: Measure) -> Finding | None:
    """Find whether running workers would take this measure's name for a built-in one."""
    free = _registry.extended()
    taken = [name for name in displaced_by(measure) if name in free]
    if not taken or not _has_workers():
        return None
    message = (
        f"From now on {brief(taken[0])} means your formula here, but in the worker processes that "
        "are already running it means the built-in measure, except in scikit-learn's parallel "
        "jobs. Register it before starting the pool or cluster, or choose another name."
    )
    return caution("earlier_workers", message)


def _has_workers() -> bool:
    # joblib's workers are left out, since a registration renews them.
    if any("loky" not in type(child).__module__ for child in multiprocessing.active_children()):
        return True
    with suppress(KeyError, ValueError):  # Dask is not in use, or has no client
        return sys.modules["distributed"].default_client() is not None
    return False


def _large_formula(measure: Measure) -> Finding | None:
    """Find whether a formula would slow every parallel job.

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
        return caution("large_formula", message)
    return None


class _ByteCounter:
    """A file that keeps only its size."""

    size = 0

    def write(self, data: bytes | memoryview) -> None:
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
