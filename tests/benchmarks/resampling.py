"""The speed of ``confidence_interval`` and ``compare``, beside scikit-learn and rapidstats."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

import sklearn_aggmetrics as agg

from .timing import best_times, machine, peak_megabytes

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
N_RESAMPLES = 1000
TARGET = 0.6  # of the time of rapidstats
N_PEER_CALLS = 10  # the peer's time is scaled up from these


def noisy(y, other, rng):
    return np.where(rng.random(y.shape) < 0.8, y, other)


def time_interval(name, y, p, weights=None, groups=None):
    """Time a whole call, counting included. The peer is not charged for drawing samples."""

    def ours():
        im = agg.IndicatorMatrix(y, p, sample_weight=weights)
        agg.confidence_interval(
            im, "f1", "macro", n_resamples=N_RESAMPLES, groups=groups, random_state=0
        )

    def peer():
        for _ in range(N_PEER_CALLS):
            f1_score(y, p, average="macro", sample_weight=weights)

    times = best_times({"ours": ours, "peer": peer})
    theirs = times["peer"] * N_RESAMPLES / N_PEER_CALLS
    print(
        f"{name:<40}{1000 * times['ours']:9.1f} ms{theirs:9.1f} s"
        f"{theirs / times['ours']:8.0f}x{peak_megabytes(ours):7.0f} MB"
    )


def time_weighted_binary(rng, n_samples):
    """Time one interval beside rapidstats, which may use every core."""
    try:
        import rapidstats
    except ImportError:
        print("Install rapidstats to time the interval on weighted binary samples beside it.")
        return
    y, other = rng.random((2, n_samples)) < 0.3
    p, weights = noisy(y, other, rng), rng.random(n_samples)

    def ours():
        im = agg.IndicatorMatrix(y, p, sample_weight=weights)
        agg.confidence_interval(im, "f1", n_resamples=N_RESAMPLES, random_state=0)

    def peer():
        rapidstats.Bootstrap(N_RESAMPLES, seed=0).confusion_matrix(y, p, sample_weight=weights)

    times = best_times({"ours": ours, "peer": peer})
    print(
        f"binary F1, a weight for each sample: {times['ours']:.2f} s, and rapidstats "
        f"{times['peer']:.2f} s; ratio {times['ours'] / times['peer']:.2f} (target: {TARGET})"
    )


def yeast():
    """Return the name of the data, the truth, and two models' predictions by name."""
    if (DATA / "yeast.npz").exists():
        predictions = dict(np.load(DATA / "yeast_predictions.npz"))
        return "yeast", np.load(DATA / "yeast.npz")["Y"], predictions
    rng = np.random.default_rng(0)
    Y = rng.random((2417, 14)) < 0.3
    return "generated data of yeast's size", Y, {model: noisy(Y, ~Y, rng) for model in "ab"}


def time_comparison():
    name, Y, predictions = yeast()

    def ours():
        agg.compare({m: agg.IndicatorMatrix(Y, P) for m, P in predictions.items()}, random_state=0)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds = best_times({"ours": ours})["ours"]
    print(f"compare: 2 models, the default rows, 2000 resamples, {name}: {seconds:.2f} s")


def main():
    print(machine())
    print(f"{N_RESAMPLES} resamples of macro-F1 on 100,000 samples, against as many f1_score calls")
    print(f"{'':<40}{'ours':>12}{'peer':>11}{'ratio':>9}{'peak':>10}")
    rng, n_samples = np.random.default_rng(0), 100_000
    y, other = rng.integers(10, size=(2, n_samples))
    p = noisy(y, other, rng)
    time_interval("10 classes", y, p)
    time_interval("10 classes, 1000 groups", y, p, groups=rng.integers(1000, size=n_samples))
    time_interval("10 classes, a weight for each sample", y, p, weights=rng.random(n_samples))
    for n_labels in (5, 20):
        Y, other = rng.random((2, n_samples, n_labels)) < 0.2
        time_interval(f"{n_labels} labels", Y, noisy(Y, other, rng))
    time_weighted_binary(rng, n_samples)
    time_comparison()


if __name__ == "__main__":
    main()
