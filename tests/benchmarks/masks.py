"""Mean IoU of segmentation masks and F1 of padded tokens, beside torchmetrics on the CPU.

    python -m tests.benchmarks.masks

It needs torch and torchmetrics. The exit status is 1 if a value differs or the target is missed.
"""

import sys
from functools import partial

import numpy as np
import torch
from torchmetrics.functional.classification import multiclass_f1_score, multiclass_jaccard_index

import sklearn_aggmetrics as agg

from .timing import best_times, machine

N_CLASSES = 21
TARGET = 15  # times faster, on masks of labels with no void pixels


def masks(rng):
    """Return 16 masks of 512 x 512 with regions of one class, and noisy predictions."""
    y = rng.integers(N_CLASSES, size=(16, 16, 16)).repeat(32, axis=1).repeat(32, axis=2)
    return y, np.where(rng.random(y.shape) < 0.8, y, rng.integers(N_CLASSES, size=y.shape))


def side_by_side(name, y, p, measure, peer, n_classes, ignore_index=None, class_axis=None):
    """Print both values and times; return whether the values agree, and the ratio of the times."""
    y, p = torch.from_numpy(y), torch.from_numpy(p)
    options = {"elementwise": True, "ignore_index": ignore_index, "class_axis": class_axis}
    theirs = p if class_axis is None else p.movedim(class_axis, 1)
    calls = {
        "ours": partial(agg.score, y, p, measure, "macro", **options),
        "peer": partial(peer, theirs, y, n_classes, average="macro", ignore_index=ignore_index),
    }
    ours, other = (float(call()) for call in calls.values())
    times = best_times(calls, repeats=5)
    ratio = times["peer"] / times["ours"]
    print(
        f"{name:<34}{ours:10.6f}{other:10.6f}{1000 * times['ours']:9.1f} ms"
        f"{1000 * times['peer']:9.1f} ms{ratio:7.1f}x"
    )
    return abs(ours - other) < 1e-6, ratio


def main():
    print(f"{machine()}, torch {torch.__version__} with {torch.get_num_threads()} threads")
    print(f"{'':<34}{'ours':>10}{'peer':>10}{'ours':>12}{'peer':>12}{'ratio':>8}")
    rng = np.random.default_rng(0)
    y, p = masks(rng)
    void = y.copy()
    void[:, ::32], void[:, :, ::32] = 255, 255  # the borders of the regions
    iou = partial(
        side_by_side, measure="jaccard", peer=multiclass_jaccard_index, n_classes=N_CLASSES
    )
    results = [iou("mean IoU, 16 masks", y, p), iou("with void pixels", void, p, ignore_index=255)]
    is_fast = results[0][1] >= TARGET

    logits = rng.random((4, N_CLASSES, 512, 512), dtype=np.float32)
    np.put_along_axis(logits, p[:4, None], 2, axis=1)
    results.append(iou("4 masks, from logits", void[:4], logits, ignore_index=255, class_axis=1))
    tags = rng.integers(9, size=(512, 128))
    logits = (rng.normal(size=(512, 128, 9)) + 2 * np.eye(9)[tags]).astype(np.float32)
    tags[np.arange(128) >= rng.integers(5, 128, size=(512, 1))] = -100
    name = "token F1, from logits"
    results.append(side_by_side(name, tags, logits, "f1", multiclass_f1_score, 9, -100, -1))

    agree = all(same for same, _ in results)
    print(f"The values {'agree' if agree else 'DIFFER'}.")
    print(f"Target, {TARGET} times faster in the first row: {'met' if is_fast else 'MISSED'}.")
    return int(not (agree and is_fast))


if __name__ == "__main__":
    sys.exit(main())
