"""Time diagnose and the suites: python -m tests.benchmarks.diagnostics"""

from functools import partial
from itertools import product

import numpy as np
from sklearn.metrics import f1_score

import sklearn_aggmetrics as agg

from .timing import best_times, machine


def predictions(n_samples, n_classes):
    """Classes of unequal sizes, of which four in five are predicted right."""
    rng = np.random.default_rng(0)
    priors = 1 / np.sqrt(np.arange(1, n_classes + 1))
    y, guess = rng.choice(n_classes, (2, n_samples), p=priors / priors.sum())
    return y, np.where(rng.random(n_samples) < 0.8, y, guess)


def show(title, calls, y, p):
    """Print each call's time, and its ratio to one score from scikit-learn."""
    peer = "scikit-learn's f1_score, once"
    times = best_times({peer: partial(f1_score, y, p, average="macro"), **calls})
    print(f"\n{title}")
    for name, seconds in times.items():
        print(f"  {name:<56}{seconds:8.3f} s{seconds / times[peer]:8.1f} x")


def main():
    print(machine())
    names = agg.list_measures()
    y, p = predictions(1_000_000, 1000)
    words = np.array([f"class {k}" for k in range(1000)], dtype=object)
    calls = {
        "count and diagnose": lambda: agg.diagnose(agg.IndicatorMatrix(y, p)),
        "with the 21 measures named, so with their rank": (
            lambda: agg.diagnose(agg.IndicatorMatrix(y, p), names)
        ),
        "with strings as labels": lambda: agg.diagnose(agg.IndicatorMatrix(words[y], words[p])),
    }
    show("1,000,000 samples, 1000 classes", calls, y, p)

    few = predictions(100_000, 100)
    im = agg.IndicatorMatrix(*few)
    pairs = list(product(names, ["micro", "macro", "weighted"]))
    custom = agg.register_measure("root_recall", lambda tp, fp, fn, tn: (tp / (tp + fn)) ** 0.5)
    agg.unregister_measure("root_recall")
    calls = {
        "suite_jacobian, 21 measures": partial(agg.suite_jacobian, im, names),
        "suite_rank, 21 measures": partial(agg.suite_rank, im, names),
        "suite_rank, with a formula written for scalars": partial(
            agg.suite_rank, im, [*names, custom]
        ),
    }
    for candidates, size in ((names, 6), (pairs, 3), (pairs, 8)):
        call = partial(agg.select_suite, im, candidates, size)
        calls[f"select_suite, {size} of {len(candidates)} ({call().method})"] = call
    show("100,000 samples, 100 classes", calls, *few)


if __name__ == "__main__":
    main()
