"""An epoch of batches of logits, beside torchmetrics on one thread of the CPU.

    python -m tests.benchmarks.training_loop

It needs torch and torchmetrics. The exit status is 1 if a value differs or a target is missed.
"""

import sys
import time
from functools import partial

import numpy as np
import torch
from torchmetrics.classification import MulticlassF1Score, MulticlassJaccardIndex

import sklearn_aggmetrics as agg

from .timing import best_times, machine

PEERS = {"f1": MulticlassF1Score, "iou": MulticlassJaccardIndex}


def batches(rng, n_batches, shape, n_classes, class_axis=-1, padding=None):
    """Return tensors of labels, and of logits of which most are right."""
    made = []
    for _ in range(n_batches):
        y = rng.integers(n_classes, size=shape)
        logits = rng.standard_normal((*shape, n_classes), dtype=np.float32)
        np.put_along_axis(logits, y[..., None], 3, axis=-1)
        if padding is not None:
            lengths = rng.integers(shape[-1] // 2, shape[-1], size=(*shape[:-1], 1))
            y[np.arange(shape[-1]) >= lengths] = padding
        logits = np.ascontiguousarray(np.moveaxis(logits, -1, class_axis))
        made.append((torch.from_numpy(y), torch.from_numpy(logits)))
    return made


def running(epoch, measure, data):
    counter = agg.RunningCounts(**data)
    for y, logits in epoch:
        counter.update(y, logits)
    return counter.counts.compute(measure, "macro")


def adding(epoch, measure, data):
    total = sum(agg.Counts.from_predictions(y, logits, **data) for y, logits in epoch)
    return total.compute(measure, "macro")


def peer(epoch, measure, data):
    n_classes = len(data["labels"])
    metric = PEERS[measure](n_classes, average="macro", ignore_index=data.get("ignore_index"))
    for y, logits in epoch:
        metric.update(logits.movedim(data.get("class_axis", 1), 1), y)
    return float(metric.compute())


def workloads():
    """Yield each with its measure, its keywords, and the most that each way may take."""
    rng = np.random.default_rng(0)
    epoch = batches(rng, 500, (64,), 10)
    yield "500 x (64, 10)", epoch, "f1", {"labels": range(10)}, {running: 0.5, adding: 4}
    epoch = batches(rng, 100, (256,), 1000)
    yield "100 x (256, 1000)", epoch, "f1", {"labels": range(1000)}, {running: 0.5}
    epoch = batches(rng, 100, (32, 128), 9, padding=-100)
    data = {"labels": range(9), "class_axis": -1, "ignore_index": -100}
    yield "tokens, 100 x (32, 128, 9)", epoch, "f1", data, {running: 1 / 2}
    epoch = batches(rng, 4, (4, 256, 256), 21, class_axis=1, padding=255)
    data = {"labels": range(21), "class_axis": 1, "ignore_index": 255}
    yield "masks, 4 x (4, 21, 256, 256)", epoch, "iou", data, {running: 1 / 4}


def main():
    torch.set_num_threads(1)
    print(f"{machine()}, torch {torch.__version__}; processor time")
    print(f"{'':<30}{'':<9}{'ours':>11}{'peer':>11}{'ratio':>7}{'target':>8}")
    is_good = True
    for name, epoch, measure, data, targets in workloads():
        calls = {way: partial(way, epoch, measure, data) for way in (running, adding, peer)}
        values = [call() for call in calls.values()]
        times = best_times(calls, repeats=5, clock=time.process_time)
        agree = np.ptp(values) < 1e-6
        for way in (running, adding):
            ratio, target = times[way] / times[peer], targets.get(way, np.inf)
            verdict = "VALUES DIFFER" if not agree else "MISSED" if ratio > target else ""
            is_good = is_good and not verdict
            print(
                f"{name:<30}{way.__name__:<9}{1000 * times[way]:8.1f} ms"
                f"{1000 * times[peer]:8.1f} ms{ratio:7.2f}{targets.get(way, ''):>8} {verdict}"
            )
    return int(not is_good)


if __name__ == "__main__":
    sys.exit(main())
