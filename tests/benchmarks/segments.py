"""``evaluate`` by segment: against a group-by and fairlearn, its memory, and how it grows.

    python -m tests.benchmarks.segments

fairlearn is optional. Its MetricFrame is run once, since it takes far longer than the rest.
"""

import importlib.util
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import sklearn_aggmetrics as agg

from .timing import best_times, machine, peak_megabytes


def predictions(n_samples, n_classes, n_segments):
    rng = np.random.default_rng(0)
    y, wrong = rng.integers(n_classes, size=(2, n_samples))
    p = np.where(rng.random(n_samples) < 0.7, y, wrong)
    return pd.DataFrame({"y": y, "p": p, "segment": rng.integers(n_segments, size=n_samples)})


def evaluated(frame, measure="f1_macro", **options):
    options |= {"by": frame.segment, "undefined": "fallback"}
    return agg.evaluate(frame.y, frame.p, measure, **options).to_frame()["value"]


def against_peers():
    frame = predictions(1_000_000, 10, 1000)

    def grouped():
        groups = frame.groupby("segment")[["y", "p"]]
        return groups.apply(lambda group: agg.score(group.y, group.p, "f1", "macro"))

    def macro_f1(y_true, y_pred):
        return f1_score(y_true, y_pred, average="macro")

    def metric_frame():
        from fairlearn.metrics import MetricFrame

        columns = {"y_true": frame.y, "y_pred": frame.p, "sensitive_features": frame.segment}
        by_group = MetricFrame(metrics=macro_f1, **columns).by_group
        np.testing.assert_allclose(by_group, values)

    values = evaluated(frame)
    np.testing.assert_allclose(values, grouped())
    times = best_times({"ours": partial(evaluated, frame), "group-by": grouped}, 9)
    if importlib.util.find_spec("fairlearn"):
        importlib.import_module("fairlearn.metrics")
        times |= best_times({"fairlearn": metric_frame}, 1)
    print(f"1M samples, 10 classes, 1000 segments, macro F1: {1000 * times['ours']:.1f} ms")
    for peer, target in (("group-by", 10), ("fairlearn", 300)):
        found = f"{times[peer] / times['ours']:.1f} times faster" if peer in times else "not run"
        print(f"  {peer:10} {found} (target {target})")


def intervals():
    print("Intervals of recall and precision on 100,000 binary samples in 1000 segments")
    frame, level = predictions(100_000, 2, 1000), {"confidence_level": 0.95, "random_state": 0}
    measures = ["recall", "precision"]

    def grouped():
        for _, group in frame.groupby("segment"):
            im = agg.IndicatorMatrix(group.y, group.p)
            for measure in measures:
                agg.confidence_interval(im, measure, **level)

    times = best_times({"ours": partial(evaluated, frame, measures, **level), "loop": grouped}, 1)
    print(f"  {times['ours']:.1f} s, {times['loop'] / times['ours']:.1f} times faster than a loop")


def memory():
    frame = predictions(1_000_000, 1000, 100_000)
    print("1M samples, 1000 classes, 100,000 segments (target 500 MB)")
    for name, options in {
        "macro F1": {},
        "with labels=": {"labels": range(1000)},
        "per label": {"per_label": True},
        "with baseline": {"baseline": True},
        "quadratic kappa": {"measure": "quadratic_kappa"},
    }.items():
        call = partial(evaluated, frame, **options)
        print(f"  {name:16} {peak_megabytes(call):4.0f} MB {best_times({0: call}, 1)[0]:6.2f} s")


def growth():
    sizes = {
        "usual": (200_000, 20, 100),
        "samples": (2_000_000, 20, 100),
        "labels": (200_000, 200, 100),
        "segments": (200_000, 20, 1000),
    }
    frames = {name: predictions(*size) for name, size in sizes.items()}
    print("Time at 200,000 samples, 20 classes and 100 segments, and at ten times the")
    for name, options in {
        "macro F1": {},
        "per label": {"per_label": True},
        "with baseline": {"baseline": True},
        "with intervals": {"confidence_level": 0.9, "n_resamples": 20},
    }.items():
        calls = {size: partial(evaluated, frame, **options) for size, frame in frames.items()}
        times = best_times(calls, 1 if "n_resamples" in options else 5)
        usual = times.pop("usual")
        factors = ", ".join(f"{size} x{time / usual:.1f}" for size, time in times.items())
        print(f"  {name:16} {1000 * usual:5.1f} ms; {factors}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", agg.MeasureWarning)  # so few resamples are unreliable
    print(machine())
    against_peers()
    intervals()
    memory()
    growth()
