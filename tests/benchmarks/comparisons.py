"""How the time of ``compare`` grows with ten times the samples, labels and models.

Run as ``python -m tests.benchmarks.comparisons``.
"""

import time
import warnings

import numpy as np

import sklearn_aggmetrics as agg

USUAL = {"n_samples": 2000, "n_labels": 10, "n_models": 2}
CASES = {
    "paired": ({}, {"operators": ["macro"]}),
    "paired, multilabel": ({"multilabel": True}, {"operators": ["macro"]}),
    "paired, by label": ({}, {"operators": [None], "reference": 0}),
    "unpaired": ({}, {"operators": ["macro"], "paired": False}),
    "unpaired, by label": ({}, {"operators": [None], "paired": False, "reference": 0}),
}


def seconds(options, n_samples, n_labels, n_models, multilabel=False):
    rng = np.random.default_rng(0)
    y = rng.integers(n_labels, size=n_samples)
    if multilabel:
        y = rng.random((n_samples, n_labels)) < 0.2
    models = {
        k: agg.IndicatorMatrix(y, np.where(rng.random(y.shape) < 0.8, y, rng.permuted(y)))
        for k in range(n_models)
    }
    start = time.process_time()
    agg.compare(models, "f1", n_resamples=1000, random_state=0, **options)
    return time.process_time() - start


def main():
    warnings.simplefilter("ignore")
    print(f"Processor time at {USUAL}, and its growth with ten times each")
    for name, (kind, options) in CASES.items():
        usual = min(seconds(options, **USUAL, **kind) for _ in range(3))
        growth = (
            f"{key} x{seconds(options, **{**USUAL, key: 10 * size}, **kind) / usual:<6.1f}"
            for key, size in USUAL.items()
        )
        print(f"{name:<22}{1000 * usual:7.0f} ms  ", *growth, flush=True)


if __name__ == "__main__":
    main()
