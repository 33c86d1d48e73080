"""The speed of ``best_threshold`` and ``threshold_table``.

Run as ``python -m tests.benchmarks.thresholds [search] [table] [growth]``; by default all three.

search
    A million scores, against scikit-learn's counts at every threshold. The peer only counts; ours
    also evaluates the measure and picks the best threshold. For multilabel data the peer is called
    once for each label.
table
    Against scikit-learn's ``metric_at_thresholds``, and against rapidstats if it is installed.
growth
    Each function at a usual size and at ten times that.
"""

import math
import sys
import warnings
from functools import partial

import numpy as np
from matplotlib import pyplot as plt
from scipy import sparse
from sklearn import metrics

import sklearn_aggmetrics as agg

from .timing import best_times, installed, machine, peak_megabytes

N_SCORES = 1_000_000
# Releases before 1.8 have the same counting behind precision_recall_curve.
PEER = getattr(metrics, "confusion_matrix_at_thresholds", metrics.precision_recall_curve)


def peer(y, scores, weights):
    for truth, column in zip(np.atleast_2d(y.T), np.atleast_2d(scores.T), strict=True):
        PEER(truth, column, sample_weight=weights)


def own_f1(tp, fp, fn):
    return 2 * tp / (2 * tp + fp + fn) if tp else 0.0


def own_g_measure(tp, fp, fn):
    return tp / math.sqrt((tp + fp) * (tp + fn))


def search():
    rng = np.random.default_rng(0)
    scores, weights = rng.random((2, N_SCORES))
    y = (rng.random(N_SCORES) < scores**2).astype(int)
    Y, matrix = y.reshape(-1, 20), scores.reshape(-1, 20)
    cases = {
        "f1": (y, scores, None, "f1", "binary"),
        "mcc": (y, scores, None, "mcc", "binary"),
        "a formula with if": (y, scores, None, own_f1, "binary"),
        "a formula with math.sqrt": (y, scores, None, own_g_measure, "binary"),
        "f1, float32": (y, scores.astype(np.float32), None, "f1", "binary"),
        "f1, 101 distinct scores": (y, scores.round(2), None, "f1", "binary"),
        "f1, weights": (y, scores, weights, "f1", "binary"),
        "f1 macro, two classes": (y, scores, None, "f1", "macro"),
        "f1 macro, 20 labels": (Y, matrix, None, "f1", "macro"),
        "f1 micro, 20 labels": (Y, matrix, None, "f1", "micro"),
        "f1 samples, 20 labels": (Y, matrix, None, "f1", "samples"),
        "f1 samples, 50,000 x 100": (*binary(50_000, 100), None, "f1", "samples"),
    }
    print(f"{N_SCORES:,} scores, but for the last row; the peer is {PEER.__name__}\n")
    print(f"{'':26}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}{'ours, MB':>10}")
    for name, (truth, given, weight, *goal) in cases.items():
        ours = partial(agg.best_threshold, truth, given, *goal, sample_weight=weight, undefined=0)
        times = best_times({"ours": ours, "peer": partial(peer, truth, given, weight)}, repeats=5)
        print(
            f"{name:26}{1e3 * times['ours']:10.1f}{1e3 * times['peer']:10.1f}"
            f"{times['peer'] / times['ours']:8.1f}{peak_megabytes(ours):10.0f}"
        )


def binary(n_samples, n_labels=None):
    rng = np.random.default_rng(0)
    scores = rng.random(n_samples if n_labels is None else (n_samples, n_labels))
    return (rng.random(scores.shape) < scores**2).astype(np.int8), scores


def multiclass(n_samples, n_classes):
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.geomspace(0.3, 0.01, n_classes), n_samples)
    return (p.cumsum(axis=1)[:, :-1] < rng.random((n_samples, 1))).sum(axis=1), p


def stored(n_samples, n_labels, per_sample=50):
    rng, size = np.random.default_rng(0), n_samples * per_sample
    places = np.arange(n_samples).repeat(per_sample), rng.integers(0, n_labels, size)
    scores = sparse.csr_array((rng.random(size), places), shape=(n_samples, n_labels))
    y = scores.copy()
    y.data = 1.0 * (rng.random(y.nnz) < scores.data**2)
    return y, scores


def table():
    ours = ["precision", "recall", "f1", "mcc", "fpr"]
    cases = []
    if hasattr(metrics, "metric_at_thresholds"):
        by_sklearn = partial(metrics.metric_at_thresholds, metric_func=metrics.f1_score)
        cases.append(("scikit-learn", by_sklearn, 1000, ["f1"]))
    if installed("rapidstats"):
        from rapidstats.metrics import confusion_matrix_at_thresholds

        names = ["precision", "tpr", "fbeta", "mcc", "fpr"]
        for n_samples in (1000, 100_000, N_SCORES):
            for kept in (slice(2, 3), slice(None)):
                by_peer = partial(confusion_matrix_at_thresholds, metrics=names[kept])
                cases.append(("rapidstats", by_peer, n_samples, ours[kept]))
    else:
        print("rapidstats is not installed")
    print(f"{'peer':14}{'scores':>10}{'measures':>10}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}")
    for name, by_peer, n_samples, measures in cases:
        y, scores = binary(n_samples)
        calls = {
            "ours": partial(agg.threshold_table, y, scores, measures),
            "peer": partial(by_peer, y.astype(bool), scores),
        }
        times = best_times(calls, enough=1)
        print(
            f"{name:14}{n_samples:10,}{len(measures):10}{1e3 * times['ours']:10.1f}"
            f"{1e3 * times['peer']:10.1f}{times['peer'] / times['ours']:8.1f}"
        )


def display(*arguments):
    plt.close(agg.ThresholdDisplay.from_predictions(*arguments).figure_)


def growth():
    best, floor = agg.best_threshold, {"at_least": {"precision": 0.8}}
    tall, wide = [(100_000,), (N_SCORES,)], [(200, 500), (200, 5000)]
    classes, huge = [(10_000, 100), (100_000, 100)], [(2000, 10_000), (20_000, 100_000)]
    cases = {
        "best_threshold": (binary, tall, best, "f1"),
        "  with a limit": (binary, tall, partial(best, **floor), "recall"),
        "  at a bound": (binary, tall, partial(best, confidence_level=0.95, **floor), "recall"),
        "  many labels": (binary, wide, best, "f1", "macro"),
        "  pooled limit": (binary, wide, partial(best, **floor), "recall", "micro"),
        "  multiclass": (multiclass, classes, best, "f1", "macro"),
        "  more classes": (multiclass, [(10_000, 10), (10_000, 100)], best, "f1", "macro"),
        "  sparse, macro": (stored, huge, best, "f1", "macro"),
        "  sparse, micro": (stored, huge, best, "f1", "micro"),
        "  sparse, samples": (stored, huge, best, "f1", "samples"),
        "threshold_table": (binary, tall, agg.threshold_table, ["f1", "mcc"]),
        "  sparse, macro ": (stored, huge, agg.threshold_table, "f1", "macro"),
        "ThresholdDisplay": (binary, tall, display, "f1"),
        "  sparse, macro  ": (stored, huge, display, "f1", "macro"),
    }
    print(f"{'':20}{'larger shape':>18}{'usual, s':>10}{'larger, s':>11}{'growth':>8}")
    for name, (make, shapes, function, *goal) in cases.items():
        calls = {shape: partial(function, *make(*shape), *goal) for shape in shapes}
        with warnings.catch_warnings(action="ignore"):
            usual, larger = best_times(calls, repeats=2).values()
        print(f"{name:20}{shapes[1]!s:>18}{usual:10.3f}{larger:11.3f}{larger / usual:8.1f}")


if __name__ == "__main__":
    print(machine())
    parts = {"search": search, "table": table, "growth": growth}
    for part in sys.argv[1:] or parts:
        print()
        parts[part]()
