"""How the benchmarks measure time and memory."""

import importlib.util
import math
import os
import platform
import sys
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path
from unittest import mock


def best_times(calls, repeats=3, *, enough=math.inf, clock=time.perf_counter):
    """Run named calls in turn, ``repeats`` times over; return the least seconds of each.

    Taking turns exposes all of them to the same noise from the machine. A call is not repeated
    once it has taken ``enough`` seconds in all.
    """
    times = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            if sum(times[name]) < enough:
                start = clock()
                call()
                times[name].append(clock() - start)
    return {name: min(seconds) for name, seconds in times.items()}


def installed(name):
    """Import a peer; None if it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def other_checkout(path):
    """Import the package of another checkout under another name, to time it in the same run."""
    spec = importlib.util.spec_from_file_location(
        "other_checkout", Path(path) / "sklearn_aggmetrics" / "__init__.py"
    )
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with mock.patch.dict(os.environ, SKLEARN_AGGMETRICS_STRINGS="0"):  # the strings stay ours
        spec.loader.exec_module(package)
    importlib.import_module(f"{spec.name}.metrics")
    return package


def peak_megabytes(call):
    """Return the most memory that a call holds at once, beyond what was held before it."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def machine():
    """Describe the machine and the libraries, to print above the figures."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "pandas"))
    cores = f"{os.cpu_count()} cores ({platform.machine()})"
    return f"{cores}, Python {platform.python_version()}, {libraries}"
