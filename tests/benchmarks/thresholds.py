"""``best_threshold`` on a million scores, against scikit-learn's counts at every cut.

Run as ``python -m tests.benchmarks.thresholds``. The peer only counts; ours also evaluates the
measure and picks the best cut. For multilabel data the peer is called once for each label.
"""

from functools import partial

import numpy as np
from sklearn import metrics

import sklearn_aggmetrics as agg

from .timing import best_times, machine, peak_megabytes

N_SCORES = 1_000_000
# Releases before 1.8 have the same counting behind precision_recall_curve.
PEER = getattr(metrics, "confusion_matrix_at_thresholds", metrics.precision_recall_curve)


def peer(y, scores, weights):
    for truth, column in zip(np.atleast_2d(y.T), np.atleast_2d(scores.T), strict=True):
        PEER(truth, column, sample_weight=weights)


def main():
    rng = np.random.default_rng(0)
    scores, weights = rng.random((2, N_SCORES))
    y = (rng.random(N_SCORES) < scores**2).astype(int)
    Y, matrix = y.reshape(-1, 20), scores.reshape(-1, 20)
    cases = {
        "f1": (y, scores, None, "f1", "binary"),
        "mcc": (y, scores, None, "mcc", "binary"),
        "f1, float32": (y, scores.astype(np.float32), None, "f1", "binary"),
        "f1, 101 distinct scores": (y, scores.round(2), None, "f1", "binary"),
        "f1, weights": (y, scores, weights, "f1", "binary"),
        "f1 macro, two classes": (y, scores, None, "f1", "macro"),
        "f1 macro, 20 labels": (Y, matrix, None, "f1", "macro"),
        "f1 micro, 20 labels": (Y, matrix, None, "f1", "micro"),
        "f1 samples, 20 labels": (Y, matrix, None, "f1", "samples"),
    }
    print(machine())
    print(f"{N_SCORES:,} scores; the peer is {PEER.__name__}\n")
    print(f"{'':26}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}{'ours, MB':>10}")
    for name, (truth, given, weight, *goal) in cases.items():
        ours = partial(agg.best_threshold, truth, given, *goal, sample_weight=weight, undefined=0)
        times = best_times({"ours": ours, "peer": partial(peer, truth, given, weight)}, repeats=5)
        print(
            f"{name:26}{1e3 * times['ours']:10.1f}{1e3 * times['peer']:10.1f}"
            f"{times['peer'] / times['ours']:8.1f}{peak_megabytes(ours):10.0f}"
        )


if __name__ == "__main__":
    main()
