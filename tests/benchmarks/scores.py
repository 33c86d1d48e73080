"""The time and memory of one score, beside scikit-learn and the peers that are installed.

    python -m tests.benchmarks.scores                  # every row; takes minutes, and gigabytes
    python -m tests.benchmarks.scores binary dense     # the rows whose key starts so
    python -m tests.benchmarks.scores --no-peers --no-growth
    python -m tests.benchmarks.scores --quick --release ../old    # every row, in three minutes

All contenders of a row take turns on the same data, and must return the same value. The exit
status is 1 if a target is missed. A peer has no line where it lacks the measure, refuses the
input, or would need too much memory.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import sklearn.metrics
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

import sklearn_aggmetrics as agg

from . import other_input
from .timing import best_times, installed, machine, other_checkout, peak_megabytes

RIGHT = 0.8  # the share of the predictions that copy the truth
GROWTH = 10
PEERS = ("aggmetrics", "fast-stats", "rapidstats", "polars")
NOISE = 1.15  # how many times the time of another checkout still counts as the same
SCALAR_LIMIT = 2  # how many times a built-in's time a custom formula may take

# aggmetrics holds single-label data as dense matrices too, at tens of bytes an entry.
MOST_DENSE_ENTRIES = 2 * 10**7


def classes(n_samples, n_classes, spell=np.asarray):
    rng = np.random.default_rng(0)
    y, guess = rng.integers(n_classes, size=(2, n_samples))
    return spell(y), spell(np.where(rng.random(n_samples) < RIGHT, y, guess))


def words(n_samples, n_classes, hold):
    names = np.array([f"class_{number:02}" for number in range(n_classes)])
    return classes(n_samples, n_classes, lambda codes: hold(names[codes]))


def as_objects(text):
    return text.astype(object)  # a string of its own for each sample, which is the harder case


def as_categories(text):
    return pd.Series(text, dtype="category")


def dense(n_samples, n_labels):
    rng = np.random.default_rng(0)
    y, guess, copies = (rng.random((n_samples, n_labels)) < share for share in (0.2, 0.2, RIGHT))
    return y.astype(np.int64), np.where(copies, y, guess).astype(np.int64)


def five_a_sample(n_samples, n_labels):
    band = n_labels // 5
    starts = np.arange(0, 5 * n_samples + 1, 5, dtype=np.int32)

    def matrix(places):
        columns = (places.reshape(-1, 5) + band * np.arange(5)).ravel().astype(np.int32)
        return sparse.csr_matrix((np.ones_like(places), columns, starts), (n_samples, n_labels))

    return classes(5 * n_samples, band, matrix)


@dataclass
class Workload:
    key: str
    title: str
    make: Callable
    shape: tuple[int, int]  # samples, and classes or labels
    speed: float  # the target: times faster than scikit-learn
    megabytes: float | None  # the target; None for no more than scikit-learn
    average: str = "macro"
    weighted: bool = False
    function: str = "f1_score"
    loops: int = 1  # calls in one timing


TEXT, OBJECTS, CATEGORIES = (
    partial(words, hold=h) for h in (np.asarray, as_objects, as_categories)
)
LONG, WORDS, MATRIX = (5_000_000, 100), (1_000_000, 20), (200_000, 100)
WORKLOADS = [
    Workload("small", "200 samples, 3 classes", classes, (200, 3), 25, None, loops=300),
    Workload("binary", "Binary, 10M int64", classes, (10_000_000, 2), 50, 5, "binary"),
    Workload("classes", "5M samples, 100 classes", classes, LONG, 35, 5),
    Workload("classes-weights", "The same, weights", classes, LONG, 20, 5, weighted=True),
    Workload("classes-mcc", "The same, MCC", classes, LONG, 15, 5, function="matthews_corrcoef"),
    Workload("many", "5M samples, 10,000 classes", classes, (5_000_000, 10_000), 30, 10),
    Workload("strings-u", "1M strings, NumPy U", TEXT, WORDS, 8, 20),
    Workload("strings-object", "1M strings, object", OBJECTS, WORDS, 30, 20),
    Workload("strings-categorical", "1M strings, categorical", CATEGORIES, WORDS, 300, 20),
    Workload("dense-macro", "Dense 200,000 x 100", dense, MATRIX, 35, 10),
    Workload("dense-samples", "The same, samples", dense, MATRIX, 30, 10, "samples"),
    Workload(
        "dense-report", "21 x 4 report, against one F1", dense, MATRIX, 15, 20, function="report"
    ),
    Workload("sparse", "Sparse 500,000 x 100,000", five_a_sample, (500_000, 100_000), 5, None),
]


class Echo(ClassifierMixin, BaseEstimator):
    """Predicts what it is given, so that a scorer's time is that of scoring."""

    classes_ = np.arange(3)

    def predict(self, X):
        return X


def f1_with_if(tp, fp, fn, tn):
    if tp == 0:
        return 0.0
    return 2 * tp / (2 * tp + fp + fn)


def our_calls(workload, y, p, weights, agg=agg):
    """Return the ways to the workload's number: those held to the targets, and the others."""
    metrics = agg.metrics
    average, options = workload.average, {} if weights is None else {"sample_weight": weights}
    if workload.function == "matthews_corrcoef":  # over all classes: only the drop-in has it
        ours = {"drop-in": partial(metrics.matthews_corrcoef, y, p)}
        return ours, {"scikit-learn": partial(sklearn.metrics.matthews_corrcoef, y, p)}
    theirs = {"scikit-learn": partial(sklearn.metrics.f1_score, y, p, average=average, **options)}
    if workload.function == "report":
        names = [name for name in agg.list_measures() if agg.get_measure(name).builtin]

        def report():
            return agg.IndicatorMatrix(y, p).report(names, undefined=0).loc["f1", average]

        return {"report": report}, theirs
    ours = {
        "drop-in": partial(metrics.f1_score, y, p, average=average, **options),
        "score": partial(agg.score, y, p, "f1", average, **options),
        "scorer": partial(agg.make_scorer("f1", average), Echo(), p, y, **options),
    }
    if workload.loops > 1:
        # What scikit-learn does around any score function outlasts the target on its own.
        value = theirs["scikit-learn"]()
        empty = sklearn.metrics.make_scorer(lambda y, p: value)
        theirs |= {"scorer": ours.pop("scorer"), "empty scorer": partial(empty, Echo(), p, y)}
    return ours, theirs


def peer_calls(workload, y, p):
    """Return a call for each installed peer that offers the workload."""
    calls, average = {}, workload.average
    is_plain = isinstance(y, np.ndarray) and y.dtype == np.int64  # they refuse the others
    if workload.weighted or workload.function == "matthews_corrcoef" or not is_plain:
        return calls
    if (peer := installed("aggmetrics")) and math.prod(workload.shape) <= MOST_DENSE_ENTRIES:
        how = {"binary": "micro", "samples": "exemplar"}.get(average, average)
        calls["aggmetrics"] = partial(peer.score, y, p, "f1", how)
    if (peer := installed("fast_stats")) and y.ndim == 1:
        f1 = (
            peer.binary_f1_score if average == "binary" else partial(peer.f1_score, average=average)
        )
        calls["fast-stats"] = partial(f1, y, p)
    if (peer := installed("rapidstats.metrics")) and average == "binary":
        calls["rapidstats"] = lambda: peer.confusion_matrix(y, p).fbeta
    if (polars := installed("polars")) and y.ndim == 1:
        calls["polars"] = partial(
            other_input.f1_by_group, polars.DataFrame({"y": y, "p": p}), average
        )
    return calls


def read_once(*arguments):
    """Touch every byte of the input, which no method that checks it can avoid."""
    for values in arguments:
        if sparse.issparse(values):
            read_once(values.data, values.indices, values.indptr)
        elif isinstance(values, pd.Series):
            read_once(values.array.codes)
        elif values is not None and values.dtype == object:
            np.equal(values, "")
        elif values is not None:
            values.view(np.uint8).max()


def repeated(values):
    if values is None:
        return None
    if isinstance(values, pd.Series):
        return pd.concat([values] * GROWTH, ignore_index=True)
    return (sparse.vstack if sparse.issparse(values) else np.concatenate)([values] * GROWTH)


def measure(calls, loops, settings):
    """Return the least seconds of one call of each, and the value that each gives."""
    values = {}

    def run(name):
        for _ in range(loops):
            values[name] = calls[name]()

    seconds = settings.timer({name: partial(run, name) for name in calls})
    return {name: total / loops for name, total in seconds.items()}, values


def run_workload(workload, settings):
    """Print the lines of one workload, and return the targets that it misses."""
    y, p = workload.make(*workload.shape)
    weights = np.random.default_rng(1).random(y.shape[0]) if workload.weighted else None
    ours, theirs = our_calls(workload, y, p, weights)
    calls = ours | theirs | (peer_calls(workload, y, p) if settings.peers else {})
    if workload.average == "samples":
        custom = agg.register_measure("f1_with_if", f1_with_if, overwrite=True)
        calls["custom if"] = partial(agg.score, y, p, custom, "samples")
    if settings.release:
        before = our_calls(workload, y, p, weights, settings.release)
        before = {name: call for part in before for name, call in part.items() if name in ours}
        calls |= {f"{name}, other": call for name, call in before.items()}
    calls["read once"] = partial(read_once, y, p, weights)
    seconds, values = measure(calls, workload.loops, settings)
    for name in calls.keys() - {"read once"}:
        np.testing.assert_allclose(values[name], values["scikit-learn"], rtol=1e-9, err_msg=name)

    first = next(iter(ours))
    traced = [*ours, *(["scikit-learn"] if workload.megabytes is None else [])]
    megabytes = {name: peak_megabytes(calls[name]) for name in traced}
    limit = workload.megabytes or megabytes["scikit-learn"]
    print(f"\n{workload.title} [{workload.key}]: target {workload.speed}x, {limit:.3g} MB")
    missed = []
    for name, own in seconds.items():
        ratio, faults = seconds["scikit-learn"] / own, []
        if name in ours:
            faults += ["too slow"] * (ratio < workload.speed)
            faults += ["too large"] * (megabytes[name] > limit)
            before = seconds.get(f"{name}, other", math.inf)
            faults += ["slower than in the other checkout"] * (own > NOISE * before)
        elif name in PEERS:
            faults += ["ahead of us"] * (own < seconds[first])
        elif name == "custom if":
            faults += ["too slow"] * (own > SCALAR_LIMIT * seconds["score"])
        memory = f"{megabytes[name]:8.2f} MB" if name in megabytes else " " * 11
        print(f"  {name:16}{own * 1e3:11.3f} ms{ratio:9.1f}x{memory}  {', '.join(faults)}".rstrip())
        missed += [f"{workload.key}: {name} is {fault}" for fault in faults]

    if settings.growth:
        larger = our_calls(workload, *map(repeated, (y, p, weights)))[0][first]
        both, _ = measure({1: ours[first], GROWTH: larger}, workload.loops, settings)
        growth, memory = both[GROWTH] / both[1], peak_megabytes(larger)
        print(f"  At {GROWTH} times the samples: {growth:.1f} times the time, and {memory:.2f} MB")
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    rows = {workload.key: partial(run_workload, workload) for workload in WORKLOADS}
    rows |= other_input.ROWS
    keys = ", ".join(rows)
    parser.add_argument("rows", nargs="*", help=f"run the rows whose key starts so: {keys}")
    parser.add_argument("--repeats", type=int, help="3 by default, and 7 with --quick")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--growth", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--quick", action="store_true", help="time slow calls once; no growth")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument(
        "--release", type=other_checkout, metavar="PATH", help="also time this other checkout"
    )
    settings = parser.parse_args()
    settings.growth &= not settings.quick
    settings.timer = partial(
        best_times,
        repeats=settings.repeats or (7 if settings.quick else 3),
        enough=0.75 if settings.quick else math.inf,
        clock=time.process_time if settings.cpu else time.perf_counter,
    )
    for start in settings.rows:
        if not any(key.startswith(start) for key in rows):
            parser.error(f"No row starts with {start!r}. Choose among {keys}.")
    print(machine())
    print("F1, macro unless stated. Columns: time, times faster than scikit-learn, extra memory.")
    missed = []
    for key, run in rows.items():
        if key.startswith(tuple(settings.rows) or ""):
            missed += run(settings)
            sys.stdout.flush()
    print("", *(missed or ["Every target holds."]), sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
