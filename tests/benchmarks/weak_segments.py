"""Power, false alarms and speed of ``find_weak_segments``.

python -m tests.benchmarks.weak_segments power|noise|speed|large [runs]
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

from sklearn_aggmetrics import find_weak_segments

from .timing import best_times, installed, machine

PLANTED = {"x1": 0, "x4": 2, "x7": 3}


def columns(rng, size, n_columns=10):
    return pd.DataFrame({f"x{at}": rng.integers(4, size=size) for at in range(n_columns)})


def with_errors(rng, y, rate, n_classes=2):
    wrong = (y + rng.integers(1, n_classes, size=y.shape)) % n_classes
    return np.where(rng.random(y.shape) < rate, wrong, y)


def planted(rng, size=20_000, features=None):
    """Return truth, predictions and features, with 25% errors in one segment and 10% elsewhere."""
    features = columns(rng, size) if features is None else features
    is_inside = np.all([features[name] == value for name, value in PLANTED.items()], axis=0)
    y = rng.integers(2, size=size)
    return y, with_errors(rng, y, np.where(is_inside, 0.25, 0.1)), features


def noise(kind, rng, size=20_000):
    """Return the arguments of a call in which no segment is weak."""
    features, more = columns(rng, size), {}
    n_classes = 50 if "50 classes" in kind else 2
    if n_classes > 2:
        y = rng.choice(n_classes, size, p=(shares := 1 / np.arange(1, 51)) / shares.sum())
    else:
        shape = (size, 6) if "multilabel" in kind else size
        y = (rng.random(shape) < (0.02 if "rare" in kind else 0.3)) * 1
    rate = 0.6 if n_classes > 2 else 0.1
    if "no positives" in kind:
        y[features["x0"] == 0] = 0
    if "weights" in kind:
        more["sample_weight"] = rng.lognormal(0, 1.5, size)
    if "groups" in kind:  # the samples of a group share their features and their rate of errors
        n_groups = size // 50
        groups = more["groups"] = rng.choice(n_groups, size, p=rng.dirichlet(np.ones(n_groups)))
        features, rate = features.iloc[groups], rng.beta(3 * rate, 3 - 3 * rate, n_groups)[groups]
    if "numeric" in kind:
        features = pd.DataFrame(rng.normal(size=(size, 10)))
    return (y, with_errors(rng, y, rate, n_classes), features, kind.split(",")[0]), more


NOISE = [
    "accuracy",
    "accuracy, numeric columns",
    "accuracy, weights",
    "accuracy, groups",
    "f1, groups",
    "f1, rare positives",
    "precision, rare positives",
    "mcc, rare positives",
    "recall, a segment with no positives",
    "f1_macro, 50 classes",
    "gmean_macro, 50 classes",
    "f1_macro, 50 classes, groups",
    "f1_samples, multilabel",
]


def power(runs):
    n_found = n_first = n_covered = n_others = 0
    for seed in range(runs):
        found = find_weak_segments(*planted(np.random.default_rng(seed)), random_state=seed)
        rows = found[[own == PLANTED for own in found["conditions"]]] if len(found) else found
        n_found, n_first = n_found + len(rows), n_first + (0 in rows.index)
        n_covered += ((rows["low"] <= 0.75) & (rows["high"] >= 0.75)).sum()
        n_others += len(found) > len(rows)
    print(f"found {n_found / runs:.1%}, as the first row {n_first / runs:.1%}")
    print(f"another row {n_others / runs:.1%}, its interval covers {n_covered / n_found:.1%}")


def false_alarms(runs):
    for kind in NOISE:
        n_alarms = 0
        for seed in range(runs):
            arguments, more = noise(kind, np.random.default_rng(seed))
            n_alarms += len(find_weak_segments(*arguments, random_state=seed, **more)) > 0
        print(f"{kind:40} {n_alarms / runs:.1%}", flush=True)


def speed(runs):
    y, p, features = planted(np.random.default_rng(0))
    calls = {"ours": lambda: find_weak_segments(y, p, features, random_state=0)}
    if peer := installed("sliceline.slicefinder"):
        finder = peer.Slicefinder(alpha=0.95, k=5, max_l=3, min_sup=30, verbose=False)
        calls["sliceline"] = lambda: finder.fit(features, (y != p) * 1.0)
    times = best_times(calls, runs, enough=10, clock=time.process_time)
    for name, seconds in times.items():
        print(f"{name}: {seconds:.3f} s, {seconds / times['ours']:.0f} times ours")


def large(_, size=1_000_000):
    rng = np.random.default_rng(0)
    features = columns(rng, size)
    for at in range(10):
        features[f"number{at}"] = rng.normal(size=size)
    for at in range(8):
        names = np.array([f"value{k}" for k in range(10 * (at + 1))], dtype=object)
        features[f"text{at}"] = rng.choice(names, size)
    features["day"] = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(365, size=size), "D")
    features["id"] = np.arange(size).astype(str)
    arguments, start = planted(rng, size, features), time.process_time()
    print(find_weak_segments(*arguments, random_state=0, verbose=1).drop(columns="conditions"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.process_time() - start:.0f} s; the process took {peak:.2f} GB with the data")


if __name__ == "__main__":
    print(machine())
    job = {"power": power, "noise": false_alarms, "speed": speed, "large": large}[sys.argv[1]]
    job(int(sys.argv[2]) if sys.argv[2:] else 200)
