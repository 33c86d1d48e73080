"""Score up to a billion samples of 100 classes on two worker processes, and a Parquet file.

    python -m tests.benchmarks.cluster [--samples 1e9]

The peer is the confusion matrix in plain Dask, which also checks each value. Times include
making the samples, or reading them. On a busy machine, judge growth by CPU time for each sample.
"""

import argparse
import resource
import sys
import tempfile
import time
from importlib.metadata import version

import dask.array as da
import dask.dataframe as dd
import numpy as np

import sklearn_aggmetrics as agg

from ..local_cluster import two_workers
from .timing import machine

CLASSES = 100
CHUNK = 2_500_000
COLUMNS = ["s", "CPU s", "ns/sample", "peer s", "peer CPU s", "worker MB", "client MB"]


def generate(n_samples):
    """Return lazy true and predicted classes, of which about 80% agree."""
    rng = da.random.default_rng(0)
    y = rng.integers(0, CLASSES, size=n_samples, chunks=CHUNK)
    guess = rng.integers(0, 5 * CLASSES, size=n_samples, chunks=CHUNK)
    return y, da.where(guess < CLASSES, guess, y)


def macro_f1(table):
    return np.mean(2 * np.diag(table) / (table.sum(axis=0) + table.sum(axis=1)))


def by_bincount(y, p):
    table = da.bincount(y * CLASSES + p, minlength=CLASSES**2, split_every=8).compute()
    return macro_f1(table.reshape(CLASSES, CLASSES))


def by_groupby(frame):
    sizes = frame.groupby(["y", "p"]).size().compute()
    return macro_f1(sizes.unstack(fill_value=0).sort_index().sort_index(axis=1).to_numpy())


def peak_resident_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def timed(client, call):
    """Return a call's value, its seconds, and the CPU seconds of the client and the workers."""

    def clocks():
        cpu = time.process_time() + sum(client.run(time.process_time).values())
        return np.array([time.perf_counter(), cpu])

    start = clocks()
    value = call()
    return value, *(clocks() - start)


def measure(client, source, n_samples, y, p, peer):
    value, seconds, cpu = timed(client, lambda: agg.score(y, p, "f1", "macro"))
    expected, peer_seconds, peer_cpu = timed(client, peer)
    np.testing.assert_allclose(value, expected, rtol=1e-12)
    worker = max(client.run(peak_resident_megabytes).values())
    figures = [seconds, cpu, cpu / n_samples * 1e9, peer_seconds, peer_cpu]
    figures += [worker, peak_resident_megabytes()]
    print(f"{source:10}{n_samples:14,}", *(f"{figure:10.1f}" for figure in figures), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", "--rows", type=float, default=1e9, help="the largest size")
    most = int(parser.parse_args().samples)
    print(f"{machine()}, dask {version('dask')}; memory is the peak so far")
    print(f"{'source':10}{'samples':>14}", *(f"{column:>10}" for column in COLUMNS))
    with two_workers(memory_limit="1GB") as client, tempfile.TemporaryDirectory() as folder:
        agg.score(*generate(8 * CHUNK), "f1", "macro")  # the workers import what they need
        for n_samples in (most // 10, most // 4, most // 2, most):
            y, p = generate(n_samples)
            measure(client, "generated", n_samples, y, p, lambda y=y, p=p: by_bincount(y, p))
        columns = da.stack(generate(most // 10), axis=1).rechunk({1: 2})
        dd.from_dask_array(columns, columns=["y", "p"]).to_parquet(folder, write_index=False)
        frame = dd.read_parquet(folder)
        measure(client, "Parquet", most // 10, frame.y, frame.p, lambda: by_groupby(frame))


if __name__ == "__main__":
    main()
