"""What tuned thresholds give on samples that they were not tuned on.

Run as ``python -m tests.benchmarks.threshold_gains [FOLDER]``. The folder may hold
cifar10_predictions.npz and 20news_predictions.npz, each with the arrays ``y`` and ``proba``. The
peer, optimal-classification-cutoffs, is used on the forest if it is installed. It would take
minutes on the other data.
"""

import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict, train_test_split

import sklearn_aggmetrics as agg

from .timing import machine

N_FORESTS, N_SPLITS = 3, 10


def held_out_f1(p_tune, p_test, y_tune, y_test, with_peer=False):
    """Return the macro F1 of each way to decide, which is tuned on the first samples."""
    thresholds = agg.best_threshold(y_tune, p_tune, "f1", "macro").threshold.to_numpy()
    chosen = {"argmax": p_test.argmax(axis=1), "ours": (p_test / thresholds).argmax(axis=1)}
    if with_peer and find_spec("optimal_cutoffs"):
        from optimal_cutoffs import get_optimal_threshold

        for method in ("auto", "coord_ascent"):
            with warnings.catch_warnings(action="ignore"):
                found = get_optimal_threshold(y_tune, p_tune, "f1", method)
            chosen[f"peer, {method}"] = found.predict(p_test)
    return {name: f1_score(y_test, p, average="macro") for name, p in chosen.items()}


def forest(seed):
    """Train on 4000 samples of 8 classes, each half the size of the last, and test on 20,000."""
    shares = 0.5 ** np.arange(8)
    X, y = make_classification(
        24_000,
        20,
        n_informative=10,
        n_classes=8,
        n_clusters_per_class=1,
        weights=shares / shares.sum(),
        random_state=seed,
    )
    X, X_test, y, y_test = train_test_split(X, y, train_size=4000, stratify=y, random_state=seed)
    model = RandomForestClassifier(random_state=seed)
    out_of_fold = cross_val_predict(model, X, y, cv=3, method="predict_proba")
    return out_of_fold, model.fit(X, y).predict_proba(X_test), y, y_test


def halves(path, seed, long_tailed=False):
    """Split stored predictions in two. A long tail keeps all of class 0, and 5% of the last."""
    with np.load(path) as arrays:
        y, p = arrays["y"].astype(int), arrays["proba"].astype(np.float64)
    if long_tailed:
        kept = np.random.default_rng(seed).random(len(y)) < 0.05 ** (y / y.max())
        y, p = y[kept], p[kept]
    return train_test_split(p, y, test_size=0.5, stratify=y, random_state=seed)


def floor_holds(level, seed):
    """Tell if a precision floor of 0.8 holds in a population where it is (1 + threshold) / 2."""
    rng = np.random.default_rng(seed)
    scores = rng.random(1000)
    limits = {"at_least": {"precision": 0.8}, "confidence_level": level}
    return (
        agg.best_threshold(rng.random(1000) < scores, scores, "recall", **limits).threshold >= 0.6
    )


def show(name, results):
    means = pd.DataFrame(results).mean()
    print(f"{name:22}", "; ".join(f"{way} {value:.4f}" for way, value in means.items()), flush=True)


def main():
    print(machine())
    print(
        f"\nHeld-out macro F1: the mean of {N_SPLITS} splits, or of {N_FORESTS} generated data sets"
    )
    for folder in sys.argv[1:]:
        for name, long_tailed in [("cifar10", False), ("20news", False), ("20news", True)]:
            path = Path(folder, f"{name}_predictions.npz")
            results = [held_out_f1(*halves(path, seed, long_tailed)) for seed in range(N_SPLITS)]
            show(name + ", long-tailed" * long_tailed, results)
    results = [held_out_f1(*forest(seed), with_peer=True) for seed in range(N_FORESTS)]
    show("forest, long-tailed", results)
    print("\nShare of 1000 simulations in which a precision floor holds in the population")
    for level in (None, 0.95):
        print(f"confidence_level={level}: {np.mean([floor_holds(level, s) for s in range(1000)])}")


if __name__ == "__main__":
    main()
