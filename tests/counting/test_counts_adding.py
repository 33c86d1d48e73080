"""A sum of counts is the count of one pass, or is refused. It is never another number."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sklearn_aggmetrics import Counts

from .. import batches, reference, strategies

count = Counts.from_predictions


def add_in_any_order(draw, parts):
    parts = list(draw(st.permutations(parts)))
    while len(parts) > 1:
        at = draw(st.integers(0, len(parts) - 2))
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts[0]


def needs_all_rows(kind, data):
    """Tell whether a batch may lack what it takes to read it, as the manual lists."""
    if kind is batches.score_column:
        has_threshold_and_classes = len(data.get("labels", [])) == 2 and "threshold" in data
        is_zero_and_one = data["pos_label"] == 1 and set(data["y_true"]) <= {0, 1}
        return not (has_threshold_and_classes or is_zero_and_one)
    if kind is batches.soft:
        return data["y_true"].ndim == 1 and (
            data.get("pos_label", 1) != 1 or not set(data["y_true"]) <= set(batches.PROBABILITIES)
        )
    return kind in (batches.ordinal, batches.score_matrix) and "labels" not in data


@pytest.mark.parametrize("kind", batches.KINDS)
@settings(max_examples=50)
@given(source=st.data())
def test_any_split_in_any_order_gives_one_pass(kind, source):
    data = source.draw(batches.evaluations(kind))
    whole = batches.one_pass(data)
    assume(whole is not None)
    runs = source.draw(batches.runs(len(data["y_true"])))
    try:
        total = add_in_any_order(source.draw, [count(**batches.take(data, run)) for run in runs])
    except ValueError as error:
        remedies = "labels=|threshold=|task='multiclass'|a column|never match"
        if needs_all_rows(kind, data) and re.search(remedies, str(error)):
            return
        if kind is batches.multilabel and "different tasks" in str(error):
            # A batch of scores may add up to 1 against one-hot rows. The remedy must then work.
            data["task"], whole = "multilabel", batches.one_pass(data | {"task": "multilabel"})
            total = sum(count(**batches.take(data, run)) for run in runs)
        else:
            raise
    batches.assert_same_values(total, whole, samples="tnorm" not in data)
    assert total == whole.counts
    for copy in (Counts.from_json(total.to_json()), pickle.loads(pickle.dumps(total))):
        assert copy.to_json() == total.to_json()


@pytest.mark.parametrize("kind", batches.KINDS)
@settings(max_examples=25)
@given(source=st.data())
def test_the_counts_of_a_matrix_refuse_the_same_sums(kind, source):
    data = source.draw(batches.evaluations(kind))
    whole = batches.one_pass(data)
    assume(whole is not None)
    assert whole.counts.to_json() == count(**data).to_json()


@pytest.mark.parametrize("kind", [batches.classes, batches.multilabel, batches.ordinal])
@settings(max_examples=25)
@given(source=st.data())
def test_counts_know_the_accuracies(kind, source):
    data = source.draw(batches.evaluations(kind))
    whole = batches.one_pass(data)
    assume(whole is not None)
    counts = count(**data)
    if kind is batches.classes and json.loads(counts.to_json())["other_classes"]:
        with pytest.raises(ValueError, match="labels left out"):
            counts.accuracy()
    else:
        assert counts.accuracy() == pytest.approx(whole.accuracy())
        assert counts.subset_accuracy() == pytest.approx(whole.subset_accuracy())


def assert_table_is_reference(total, Y, P, **keywords):
    table = total.report(
        list(reference.MEASURES), reference.OPERATORS, undefined=keywords["undefined"]
    )
    expected = [
        [reference.score(Y, P, name, operator, **keywords) for operator in reference.OPERATORS]
        for name in reference.MEASURES
    ]
    np.testing.assert_allclose(table, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@settings(max_examples=30)
@given(strategies.single_label(), strategies.rules, st.data())
def test_every_measure_of_added_classes_equals_the_reference(case, rule, source):
    y, p, w = case
    runs = source.draw(batches.runs(len(y)))
    parts = [count(y[run], p[run], sample_weight=w and w[run]) for run in runs]
    Y, P = (reference.one_hot(side, sorted({*y, *p})) for side in (y, p))
    assert_table_is_reference(add_in_any_order(source.draw, parts), Y, P, weights=w, undefined=rule)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@settings(max_examples=30)
@given(strategies.multilabel(), strategies.rules, st.data())
def test_every_measure_of_added_columns_equals_the_reference(case, rule, source):
    Y, P, w, mask = case
    parts = [
        count(Y[run], P[run], sample_weight=w and w[run], mask=mask and mask[run])
        for run in source.draw(batches.runs(len(Y)))
    ]
    total = add_in_any_order(source.draw, parts)
    assert_table_is_reference(total, Y, P, weights=w, mask=mask, undefined=rule)


def test_batches_with_different_classes():
    total = count([0, 1, 2], [0, 1, 2]) + count([0, 0, 1], [0, 1, 1])
    assert total.compute("f1", "macro") == pytest.approx(13 / 15)
    assert total.compute("specificity", "macro") == pytest.approx(11 / 12)
    assert total.to_frame().loc[2].tolist() == [1, 0, 0, 5]


def test_real_predictions_in_batches(dataset):
    Y, P = dataset("yeast")["Y"], dataset("yeast_predictions")["logistic"]
    total = sum(count(Y[at : at + 100], P[at : at + 100]) for at in range(0, len(Y), 100))
    assert total.report("recall").round(4).iloc[0].tolist() == [
        0.5768,
        0.3623,
        0.5768,
        0.5838,
    ]


def test_columns_are_aligned_by_name():
    Y = pd.DataFrame({"a": [1, 0], "b": [0, 0]})
    total = count(Y, Y) + count(Y[["b", "a"]], 1 - Y)
    assert total.to_frame().T.to_dict("list") == {"a": [1, 1, 1, 1], "b": [0, 2, 0, 2]}


def test_numeric_ordinal_classes_that_no_batch_has_all_of():
    y, p = [1, 3, 2, 5, 7, 9], [3, 3, 5, 2, 9, 7]
    total = sum(count(y[at : at + 2], p[at : at + 2], task="ordinal") for at in (0, 2, 4))
    Y, P = ([[int(value > step) for step in (1, 2, 3, 5, 7)] for value in s] for s in (y, p))
    assert_table_is_reference(total, Y, P, undefined="exclude")


@pytest.mark.parametrize(
    "data",
    [
        {"y_true": [], "y_pred": []},
        {"y_true": np.empty((0, 3)), "y_pred": np.empty((0, 3))},
        {"y_true": [np.nan], "y_pred": [-1], "mask": [False]},
        {"y_true": [0], "y_pred": [[0.2, 0.3, 0.5]], "mask": [False]},
        {"y_true": [0], "y_pred": [0.5], "mask": [False], "tnorm": "product"},
        {"y_true": [0], "y_pred": [0], "mask": [False], "task": "ordinal"},
    ],
)
def test_a_batch_with_no_samples_adds_nothing_and_has_no_score(data):
    nothing, something = count(**data), count(["a", "b"], ["a", "a"])
    assert nothing + something == something + nothing == something
    assert Counts.from_json(nothing.to_json()) == nothing
    with pytest.raises(ValueError, match="nothing to score"):
        nothing.compute("f1", "macro")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y_true": [], "y_pred": [1]}, "same length"),
        ({"y_true": [], "y_pred": [], "sample_weight": [1]}, "same length"),
        ({"y_true": [0], "y_pred": [1], "mask": [False], "labels": [1, 1]}, "repeats"),
    ],
)
def test_bad_input_is_refused_even_with_no_samples(data, message):
    with pytest.raises(ValueError, match=message):
        count(**data)


def ordered(values, scale):
    return pd.Categorical(values, scale, ordered=True)


def ordinal(values, **data):
    return count(values, values, task="ordinal", **data)


EYE = np.eye(3)
REFUSED = {
    "tasks": (lambda: (count([0, 1], [0, 1]), count(EYE, EYE)), "different tasks"),
    "ordinal and not": (lambda: (count([0, 1], [0, 1]), ordinal([0, 1])), "different tasks"),
    "widths": (lambda: (count(EYE, EYE), count(np.eye(2), np.eye(2))), "different columns"),
    "columns": (
        lambda: (count(EYE, EYE, labels=list(names)) for names in ("abc", "abd")),
        "only one has '[cd]', '[cd]'",
    ),
    "kinds of label": (lambda: (count([0], [1]), count(["0"], ["1"])), "never match"),
    "soft and hard": (
        lambda: (count(EYE, EYE), count(EYE, EYE, tnorm="godel")),
        "same tnorm=",
    ),
    "t-norms": (
        lambda: (count(EYE, EYE, tnorm=tnorm) for tnorm in ("product", np.minimum)),
        "same tnorm=",
    ),
    "positive classes": (
        lambda: (count([0, 1], [0, 1]), count([0, 1], [0, 1], pos_label=0)),
        "same pos_label=",
    ),
    "a class left out of one": (
        lambda: (count([0, 1, 2], [0, 2, 1], labels=[0, 1]), count([2], [2])),
        "left out",
    ),
    "a guessed negative class": (
        lambda: (count([1, 1], [0.2, 0.9]), count([-1, 1], [0.2, 0.9])),
        "all the classes as labels=",
    ),
    "whole scores read as classes": (
        lambda: (count([1, 2], [p, 1.0], pos_label=2) for p in (1.0, 0.3)),
        "may not have read them alike",
    ),
    "a score of 0 read as a class": (
        lambda: (count([-1], [p]) for p in (0.0, 0.3)),
        "may not have read them alike",
    ),
    "soft labels or classes": (
        lambda: (count([y], [1 - y], pos_label=0, tnorm="product") for y in (0, 1)),
        "may not have read them alike",
    ),
    "columns named after other classes": (
        lambda: (count([0, 1, 2], EYE), count([0, 1, 3], EYE)),
        "all the classes as labels=",
    ),
    "a third class of a binary task": (
        lambda: (count([0, 1], [0, 1], task="binary"), count([2], [2])),
        "allow only 2",
    ),
    "words with no common scale": (
        lambda: (ordinal(ordered(v, ["lo", "mid", "hi"])) for v in (["lo", "hi"], ["mid", "hi"])),
        "whole scale",
    ),
    "numbers in an order of their own": (
        lambda: (ordinal(ordered(v, [2, 1, 3])) for v in ([1, 3], [2, 3])),
        "whole scale",
    ),
    "opposite scales": (
        lambda: (ordinal([1, 2], labels=scale) for scale in ([1, 2], [2, 1])),
        "whole scale",
    ),
    "cells of some of the classes": (
        lambda: (Counts.from_cells(1, 2, 3, 4, labels=[1]), count([0, 1], [0, 1])),
        "cells are unknown",
    ),
}


@pytest.mark.parametrize(("make", "message"), REFUSED.values(), ids=list(REFUSED))
def test_sums_that_are_not_determined_are_refused(make, message):
    a, b = make()
    before = a.to_json(), b.to_json()
    for first, second in ((a, b), (b, a)):
        with pytest.raises(ValueError, match=message):
            first + second
    assert (a.to_json(), b.to_json()) == before


@pytest.mark.parametrize("other", [1, 0.5, None, "a", [0]])
def test_only_counts_and_zero_are_added(other):
    with pytest.raises(TypeError):
        count([0], [0]) + other


def test_size_does_not_grow_with_the_number_of_batches():
    rng = np.random.default_rng(0)
    total, sizes = 0, []
    for _ in range(200):
        Y, P = rng.random((2, 50, 4)) < 0.5
        total += count(Y, P, sample_weight=rng.random(50))
        sizes.append(len(pickle.dumps(total)))
    assert sizes[-1] == sizes[50] < 2000
