"""Tensors on a GPU, played by tensors on the CPU that NumPy can't see until they are copied."""

import numpy as np
import pytest

import sklearn_aggmetrics as agg
from tests.evaluation.test_running_counts import KINDS, epoch

torch = pytest.importorskip("torch")
COPIED = []


class OnDevice(torch.Tensor):
    device = torch.device("cuda")

    def cpu(self):
        COPIED.append(self.as_subclass(torch.Tensor))
        return COPIED[-1]

    def numpy(self, *args, **kwargs):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    __array__ = numpy


def on_device(values, dtype=None):
    tensor = torch.tensor(values, dtype=dtype)
    return tensor.requires_grad_(tensor.is_floating_point()).as_subclass(OnDevice)


@pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_only_labels_are_copied(kind):
    data, total = KINDS[kind][0], 0
    running = agg.RunningCounts(**data)
    COPIED.clear()
    for y, p in epoch(kind, 4):
        total += agg.Counts.from_predictions(y, p, **data)
        running.update(on_device(y), on_device(p))
        given = {"operator": "micro", "sample_weight": np.arange(len(y)) + 1.0, **data}
        expected = agg.score(y, p, "f1", **given)
        given["sample_weight"] = on_device(np.arange(len(y)) + 1)
        assert agg.score(on_device(y), on_device(p), "f1", **given) == expected
    assert running.counts == total
    # The top k are chosen on the CPU, and a check of columns that are out of order looks at a few.
    if kind not in ("top k", "named columns"):
        assert not any(tensor.is_floating_point() for tensor in COPIED)


def test_scores_that_are_not_plainly_valid_go_to_the_reader():
    y, scores = on_device([0, 1, 2]), on_device([[2, 0, 1], [0, 3, 1], [np.nan, 0, 1]])
    with pytest.raises(ValueError, match="missing value"):
        agg.score(y, scores, "accuracy")
    assert agg.score(y, scores, "accuracy", labels=range(3), mask=on_device([1, 1, 0])) == 1
    with pytest.raises(ValueError, match="outside"):
        agg.score(y[:2], on_device([-0.5, 0.7]), "f1")
    with pytest.raises(ValueError, match="2 samples but y_pred has 3"):
        agg.score(y[:2], scores, "accuracy")


def test_readings_that_depend_on_the_values_are_kept():
    softmax = [[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.1, 0.2, 0.7]]
    assert agg.score(on_device(np.eye(3, dtype=int)), on_device(softmax), "f1_macro") == 1
    assert agg.score(on_device([0, 1]), on_device([0.0, 1.0]), "f1", pos_label=0) == 1
    assert agg.score(on_device([1, 1, 0]), on_device([0.2, 0.3, 0.1]), "f1", pos_label=0) == 0
    assert agg.score([0, 1, 2], on_device(softmax), "accuracy") == 1
    sets = np.array([{0}, {1}, {2}])
    assert agg.score(sets, on_device(softmax), "recall_micro", labels=range(3)) == 1 / 3
    scores = on_device([0.7, 0.1], torch.bfloat16)
    assert agg.score(on_device([1, 0]), scores, "f1", threshold=0.7) == 1


@pytest.mark.parametrize("shape", [(3, 300), (2, 5, 40, 40), (40, 5, 7, 7), (2, 3, 5, 1100)])
def test_the_first_highest_score_wins_along_any_axis(shape):
    rng = np.random.default_rng(0)
    scores = rng.integers(3, size=shape).astype(np.float32)
    for axis in range(1, len(shape)):
        y = scores.argmax(axis)
        for side in (scores, np.asfortranarray(scores), on_device(scores)):
            assert agg.score(y, side, "accuracy", class_axis=axis) == 1
            assert agg.score(np.expand_dims(y, axis), side, "accuracy", class_axis=axis) == 1
        with pytest.raises(ValueError, match="missing value"):
            agg.score(y, np.where(scores == 2, np.nan, scores), "accuracy", class_axis=axis)
