"""How often inference is right, how often it is certain, and how long a registration takes.

Run as ``python -m tests.benchmarks.inference [FILE]``. FILE adds a set of formulas: a Python
file whose ``CASES`` have ``fn`` and the four properties. ../shared/formulas.py is the default.
"""

import runpy
import statistics
import sys
import time
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import sklearn_aggmetrics as agg

from ..formulas import CASES
from .timing import machine

NAMES = ("decomposable", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")
LETTERS = {"T": True, "F": False, "N": None, "?": False}


def sets():
    """Yield each set's title, and its formulas with their known properties."""
    default = Path(__file__).resolve().parents[3] / "shared" / "formulas.py"
    path = Path(sys.argv[1]) if sys.argv[1:] else default
    if sys.argv[1:] or path.exists():
        yield path.name, [(case.fn, properties(case)) for case in runpy.run_path(path)["CASES"]]
    builtins = map(agg.get_measure, agg.list_measures())
    yield "built-in", [(measure.fn.function, properties(measure)) for measure in builtins]
    unusual = []
    for case in CASES:
        letters = zip(NAMES, case.truth.upper(), strict=True)
        unusual.append((case.fn, {name: LETTERS[x] for name, x in letters if x != "."}))
    yield "unusual", unusual


def properties(holder):
    return {name: getattr(holder, name) for name in NAMES}


def registration_seconds(fn):
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        agg.register_measure("timed", fn, greater_is_better=True)
    seconds = time.perf_counter() - start
    agg.unregister_measure("timed")
    return seconds


def peer_row(cases):
    """Describe how aggmetrics, which samples, does on the same formulas."""
    from aggmetrics.inference import infer_properties

    right, times = 0, []
    for fn, truth in cases:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"), suppress(Exception):  # counts as wrong
            found = infer_properties(fn)
            verdicts = {name: getattr(found, name) for name in NAMES[1:]}
            verdicts["decomposable"] = found.linear is not None
            # None stands for "undefined" or "both ways", which it need not tell.
            right += all(verdicts[name] == truth[name] for name in truth if truth[name] is not None)
        times.append(time.perf_counter() - start)
    return (
        f"{'  aggmetrics':<14}{f'{right}/{len(cases)}':>9}{'':>21}"
        f"{statistics.median(times):>7.2f} s{max(times):>7.2f} s"
    )


def main():
    print(machine())
    print(f"The first registration, which imports SymPy: {registration_seconds(CASES[0].fn):.2f} s")
    print("'both': decomposability and skew-invariance are decided, by proof or witness.")
    print("'all': the share decided of all four. 'false': wrong, and not marked as sampled.\n")
    print(f"{'set':<14}{'right':>9}{'false':>7}{'both':>7}{'all':>7}{'median':>9}{'worst':>9}")
    for title, cases in sets():
        right, false, decided, times = 0, 0, [], []
        for fn, truth in cases:
            found = agg.infer_properties(fn)
            certain = {name: found.evidence[name].basis != "sampled" for name in NAMES}
            wrong = [name for name in truth if getattr(found, name) != truth[name]]
            right += not wrong
            false += sum(certain[name] for name in wrong)
            decided.append(list(certain.values()))
            times.append(registration_seconds(fn))
        both = statistics.mean(all(row[:2]) for row in decided)
        share = statistics.mean(map(statistics.mean, decided))
        print(
            f"{title:<14}{f'{right}/{len(cases)}':>9}{false:>7}{both:>7.0%}{share:>7.0%}"
            f"{statistics.median(times):>7.2f} s{max(times):>7.2f} s"
        )
        if title.endswith(".py") and find_spec("aggmetrics"):
            print(peer_row(cases))


if __name__ == "__main__":
    main()
