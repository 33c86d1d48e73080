"""The processor time of intervals and comparisons, to set two versions side by side.

Run as ``python -m tests.benchmarks.intervals``, followed by words in the names of some rows.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np

import sklearn_aggmetrics as agg

from .resampling import noisy, yeast

AVERAGES = ["micro", "macro", "weighted", "samples"]


def labels(n_samples, n_classes=2, n_labels=None):
    """Return the truth, and the predictions of two models."""
    rng = np.random.default_rng(0)
    if n_labels:
        y, *others = rng.random((3, n_samples, n_labels)) < 0.2
    else:
        y, *others = rng.integers(n_classes, size=(3, n_samples))
    return y, *(noisy(y, other, rng) for other in others)


def interval(y, p, _, operator="macro", *, weighted=False, n_groups=None, n_resamples=1000):
    rng = np.random.default_rng(1)
    weights = rng.random(len(y)) if weighted else None
    groups = n_groups and rng.integers(n_groups, size=len(y))
    options = {"groups": groups, "n_resamples": n_resamples, "random_state": 0}
    return lambda: agg.confidence_interval(
        agg.IndicatorMatrix(y, p, sample_weight=weights), "f1", operator, **options
    )


def segments(y, p, _, n_segments, *, weighted=False):
    rng = np.random.default_rng(1)
    by, weights = rng.integers(n_segments, size=len(y)), rng.random(len(y)) if weighted else None
    options = {"confidence_level": 0.95, "random_state": 0}
    return partial(agg.evaluate, y, p, "f1", by=by, sample_weight=weights, **options)


def comparison(y, a, b, *args, **options):
    return lambda: agg.compare(
        {"a": agg.IndicatorMatrix(y, a), "b": agg.IndicatorMatrix(y, b)},
        *args,
        random_state=0,
        **options,
    )


def on_yeast(*args):
    _, Y, predictions = yeast()
    return comparison(Y, *predictions.values(), *args)


FORMULAS = [name for name in agg.list_measures() if agg.get_measure(name).input == "cells"]
ROWS = {
    "1M weighted samples": lambda: interval(
        *labels(10**6), "binary", weighted=True, n_resamples=2000
    ),
    "500 samples": lambda: interval(*labels(500), "binary", n_resamples=2000),
    "10 classes": lambda: interval(*labels(10**5, 10)),
    "10 classes, 1000 groups": lambda: interval(*labels(10**5, 10), n_groups=1000),
    "10 classes, weighted": lambda: interval(*labels(10**5, 10), weighted=True),
    "1000 classes": lambda: interval(*labels(10**5, 1000)),
    "5 labels": lambda: interval(*labels(10**5, n_labels=5)),
    "20 labels": lambda: interval(*labels(10**5, n_labels=20)),
    "200 segments": lambda: segments(*labels(10**5), 200),
    "200 segments, weighted": lambda: segments(*labels(10**5), 200, weighted=True),
    "100 segments of 10 classes": lambda: segments(*labels(10**5, 10), 100),
    "100 small segments of 10 classes": lambda: segments(*labels(1000, 10), 100),
    "compare, 10 classes": lambda: comparison(*labels(2000, 10), "f1_macro"),
    "compare, by label": lambda: comparison(*labels(2000, 10), "f1", [None]),
    "compare, unpaired": lambda: comparison(*labels(2000, 10), "f1_macro", paired=False),
    "compare on yeast, by default": on_yeast,
    "compare on yeast, 84 rows": lambda: on_yeast(FORMULAS, AVERAGES),
}


def least_seconds(call):
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def main(words):
    warnings.simplefilter("ignore")
    for name, prepare in ROWS.items():
        if not words or any(word in name for word in words):
            print(f"{name:<36}{1000 * least_seconds(prepare()):9.1f} ms", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
