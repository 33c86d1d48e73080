"""``choose_samples_to_label`` draws a valid sample that is more precise than a random one."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

from sklearn_aggmetrics import choose_samples_to_label

from ..benchmarks.samples_to_label import trial

rng = np.random.default_rng(0)
BINARY = expit(rng.normal(-5, 3, 3000))
CLASSES = softmax(rng.normal(0, 6, (3000, 4)) + np.array([5, 0, 0, -5]), axis=1)
LABELS = expit(rng.normal(-9, 4, (3000, 3)))


@pytest.mark.parametrize(
    ("y_score", "measure", "most"),
    [(BINARY, "f1", 0.6), (CLASSES, "f1_macro", 0.7), (LABELS, "f1_micro", 0.6)],
)
def test_the_error_is_less_than_with_random_labels(y_score, measure, most):
    chance = np.random.default_rng(1).random(y_score.shape)
    y = (CLASSES.cumsum(1) < chance[:, :1]).sum(1) if y_score is CLASSES else (chance < y_score) * 1
    (chosen, coverage, _), (random, _, _) = trial(y, y_score, measure, 30)
    assert chosen**0.5 < most * random**0.5
    assert coverage >= 0.93


@pytest.mark.parametrize("name", ["cifar10", "20news"])
def test_one_class_of_real_scores(name, shared_file):
    saved = np.load(shared_file(f"data/{name}_predictions.npz"))
    (chosen, coverage, _), (random, _, _) = trial(
        (saved["y"] == 3) * 1, saved["proba"][:, 3], "f1", 60
    )
    assert chosen**0.5 < 0.6 * random**0.5
    assert coverage >= 0.93


def test_the_weights_are_one_over_the_chance_to_be_drawn():
    y_score, totals = np.array([0, 0, 0.01, 0.01, 0.1, 0.3, 0.5, 1]), np.zeros(8)
    for seed in range(600):
        positions, weights = choose_samples_to_label(y_score, 5, "f1", random_state=seed)
        totals[positions] += weights
    assert totals / 600 == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("n", [1, 300, 2999, 3000])
@pytest.mark.parametrize("y_score", [BINARY, CLASSES, LABELS, np.zeros(3000), BINARY > 0.5])
def test_the_samples_are_distinct_and_no_weight_is_extreme(y_score, n):
    positions, weights = choose_samples_to_label(y_score, n, "recall", random_state=0)
    assert len(set(positions)) == len(weights) == n
    assert 1 <= weights.min() <= weights.max() <= 5.001 * 3000 / n


def test_the_choice_follows_the_measure_and_the_threshold():
    def share_above(level, *measure, **options):
        positions, _ = choose_samples_to_label(BINARY, 100, *measure, random_state=0, **options)
        return (BINARY[positions] >= level).mean()

    assert share_above(0.5, "precision") > 0.5 > 0.3 > share_above(0.5, "recall")
    assert share_above(0.5, "precision", threshold=0.05) < 0.4


def test_every_layout_of_the_same_scores_gives_the_same_samples():
    def chosen(y_score):
        return choose_samples_to_label(y_score, 50, "f1", random_state=0)[0].tolist()

    both = np.column_stack([1 - BINARY, BINARY])
    for y_score in (BINARY.tolist(), BINARY[:, None], both, pd.DataFrame(both, columns=["b", "a"])):
        assert chosen(y_score) == chosen(BINARY)
    for y_score in (CLASSES, LABELS):
        named = pd.DataFrame(y_score, columns=list("dcba")[: y_score.shape[1]])
        assert chosen(named) == chosen(sparse.csr_array(y_score)) == chosen(y_score)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((BINARY, 0, "f1"), "from 1 to 3000"),
        ((BINARY, 3001, "f1"), "from 1 to 3000"),
        ((BINARY, 0.1, "f1"), "whole number"),
        ((BINARY - 0.5, 10, "f1"), "needs probabilities"),
        (([0.5, np.nan], 1, "f1"), "y_score"),
        ((BINARY, 10, "f1", None), "one number"),
        ((BINARY, 10, lambda tp, *, amount: amount * tp), "has columns"),
        ((CLASSES, 10, "f1", "binary"), "does not apply"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        choose_samples_to_label(*arguments)
