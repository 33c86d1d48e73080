"""How the benchmarks measure time and memory."""

import os
import platform
import time
import tracemalloc
from importlib.metadata import version


def best_times(calls, repeats=3):
    """Run named calls in turn, ``repeats`` times over; return the least seconds of each.

    Taking turns exposes all of them to the same noise from the machine.
    """
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(repeats):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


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
