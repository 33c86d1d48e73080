"""The rows of ``scores`` whose target is not a ratio to scikit-learn: other containers, and input
that could take far more memory than it needs."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

import sklearn_aggmetrics as agg

from .timing import installed, peak_megabytes


def classes(n_samples, n_classes):
    rng = np.random.default_rng(0)
    y, guess = rng.integers(n_classes, size=(2, n_samples))
    return y, np.where(rng.random(n_samples) < 0.8, y, guess)


def f1_by_group(frame, average):
    """The F1 of the columns y and p, by polars' own group-by."""
    true, predicted, sizes = (c.to_numpy() for c in frame.group_by("y", "p").len())
    names, codes = np.unique([true, predicted], return_inverse=True)
    true, predicted = codes.reshape(2, -1)
    tp, actual, found = (
        np.bincount(side, weights, len(names))
        for side, weights in (
            (true, sizes * (true == predicted)),
            (true, sizes),
            (predicted, sizes),
        )
    )
    f1 = 2 * tp / (actual + found)
    return f1[1] if average == "binary" else f1.mean()


def f1_by_counting(y, p):
    return 2 * np.count_nonzero(y & p) / (np.count_nonzero(y) + np.count_nonzero(p))


def race(key, title, limit, reference, sides, average, settings, peers=()):
    """Time our calls beside a named reference, and return the targets that they miss."""
    ours = {
        "score": partial(agg.score, *sides, "f1", average),
        "drop-in": partial(agg.metrics.f1_score, *sides, average=average),
    }
    calls = dict([reference]) | ours | dict(peers if settings.peers else ())
    if settings.release:
        calls["score, other"] = partial(settings.release.score, *sides, "f1", average)
    values = {}
    seconds = settings.timer(
        {name: lambda name=name: values.update({name: calls[name]()}) for name in calls}
    )
    np.testing.assert_allclose(list(values.values()), values["score"], rtol=1e-9)
    print(f"\n{title} [{key}]: target {limit} times the time of the first line")
    missed = []
    for name, own in seconds.items():
        ratio = own / seconds[reference[0]]
        faults = ["too slow"] * (name in ours and ratio > limit)
        faults += ["ahead of us"] * (name in dict(peers) and own < seconds["score"])
        print(f"  {name:16}{own * 1e3:11.3f} ms{ratio:9.2f} as long  {', '.join(faults)}".rstrip())
        missed += [f"{key}: {name} is {fault}" for fault in faults]
    return missed


def strings(container, settings):
    names = np.array([f"class_{number:02}" for number in range(20)])
    lists = [names[codes].tolist() for codes in classes(1_000_000, 20)]
    if container == "list":
        objects = [np.array(side, dtype=object) for side in lists]
        limit, reference = 2, ("object arrays", partial(agg.score, *objects, "f1", "macro"))
    else:
        frame = pl.DataFrame(dict(zip("yp", lists, strict=True)))
        limit, reference = 2.5, ("polars group-by", partial(f1_by_group, frame, "macro"))
    sides = [HOLD[container](side) for side in lists]
    title = f"1M strings, {container}"
    return race(f"strings-{container}", title, limit, reference, sides, "macro", settings)


def booleans(container, settings):
    y, p = (side == 1 for side in classes(10_000_000, 2))
    limit, reference = 2, ("NumPy arrays", partial(agg.score, y, p, "f1"))
    if container == "numpy":
        limit, reference = 1.2, ("3 count_nonzero", partial(f1_by_counting, y, p))
    sides, peers = [HOLD[container](side) for side in (y, p)], {}
    if container != "arrow" and (rapidstats := installed("rapidstats.metrics")):
        peers["rapidstats"] = lambda: rapidstats.confusion_matrix(*sides).fbeta
    if container == "polars":
        peers["polars"] = partial(f1_by_group, pl.DataFrame({"y": y, "p": p}), "binary")
    title = f"10M booleans, {container}"
    return race(f"bool-{container}", title, limit, reference, sides, "binary", settings, peers)


def long_label():
    y = ["x" * 20_000, *["ash", "elm"] * 10_000][:20_000]
    return partial(agg.score, y, y, "f1", "macro")


def long_label_in_drop_in():
    return partial(agg.metrics.f1_score, *long_label().args[:2], average="macro")


def ordinal_interval():
    im = agg.IndicatorMatrix(*classes(50_000, 1000), "ordinal")
    return partial(agg.confidence_interval, im, "f1", "macro", random_state=0)


def ordinal_diagnose():
    im = agg.IndicatorMatrix(*classes(50_000, 4000), "ordinal")
    return partial(agg.diagnose, im, agg.list_measures())


def sparse_soft():
    rng, shape = np.random.default_rng(0), (20_000, 100_000)

    def matrix(values):
        samples = np.arange(len(values)) % shape[0]
        places = np.unique([samples, rng.integers(shape[1], size=len(values))], axis=1)
        return sparse.csr_array((values[: places.shape[1]], tuple(places)), shape)

    y, p = matrix(np.ones(100_000)), matrix(rng.random(400_000))
    return partial(agg.score, y, p, "f1", "macro", tnorm="product", undefined=0)


def whole_matrix():
    y, p = classes(500_000, 50_000)
    names = [n for n in agg.list_measures(extended=True) if agg.get_measure(n).input == "matrix"]
    return lambda: [agg.score(y, p, name) for name in names]


def memory(key, title, make, limit, settings):
    """Hold one call to a number of megabytes."""
    call = make()
    seconds, megabytes = settings.timer({key: call})[key], peak_megabytes(call)
    print(f"\n{title} [{key}]: target {limit} MB\n  {seconds * 1e3:27.3f} ms{megabytes:18.2f} MB")
    return [f"{key} is too large"] * (megabytes > limit)


HOLD = {"list": list, "numpy": np.asarray, "polars": pl.Series, "arrow": pa.array}
MEMORY = [
    ("memory-label", "A list of 20,000 labels, one of 20,000 characters", long_label, 20),
    ("memory-label-drop-in", "The same, in the drop-in", long_label_in_drop_in, 20),
    ("memory-interval", "An interval on 1000 ordinal classes", ordinal_interval, 150),
    ("memory-diagnose", "diagnose on 4000 ordinal classes", ordinal_diagnose, 150),
    ("memory-soft", "Sparse 20,000 x 100,000, with tnorm", sparse_soft, 100),
    ("memory-matrix", "Each whole-matrix measure, on 50,000 classes", whole_matrix, 100),
]
ROWS = {
    **{f"strings-{kind}": partial(strings, kind) for kind in ("polars", "arrow", "list")},
    **{f"bool-{kind}": partial(booleans, kind) for kind in ("numpy", "polars", "arrow")},
    **{row[0]: partial(memory, *row) for row in MEMORY},
}
