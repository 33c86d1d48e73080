"""``best_threshold`` against brute force, and the law that ties it to ``score``."""

import itertools
import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import precision_recall_curve

import sklearn_aggmetrics as agg

from .. import reference
from ..warned import warns

LOWER_IS_BETTER = ("fnr", "fpr", "fdr", "for", "error_rate")
NOT_A_RATIO = (
    *("balanced_accuracy", "gmean", "informedness", "markedness"),
    *("mcc", "kappa", "fowlkes_mallows"),
)
Y = np.array([[1, 0], [1, 1], [0, 0], [0, 1]])
SCORES = np.array([[0.3, 0.6], [0.4, 0.9], [0.1, 0.7], [0.2, 0.8]])

quiet = pytest.mark.filterwarnings(
    "ignore::sklearn_aggmetrics.MeasureWarning", "ignore::sklearn.exceptions.UndefinedMetricWarning"
)


def draw(rng, n_samples, n_labels):
    """Few distinct scores, so that there are ties; weights of several kinds, with zeros."""
    y = (rng.random((n_samples, n_labels)) < rng.random(n_labels)).astype(int)
    scores = (rng.integers(0, 3, y.shape) + y * rng.integers(0, 2, y.shape)) / 10 - 0.1
    kinds = [
        None,
        rng.integers(0, 4, n_samples),
        rng.random(n_samples) * (rng.random(n_samples) < 0.8),
    ]
    weights = kinds[rng.integers(3)]
    if weights is not None:
        weights[0] += 1
    # The reference relies on Python's numbers, which raise on a division by zero.
    return y, scores, None if weights is None else weights.tolist()


def every_threshold(scores):
    return [*np.unique(scores), math.inf]


def best(values, name):
    values = [value for value in values if not math.isnan(value)] or [math.nan]
    return min(values) if name in LOWER_IS_BETTER else max(values)


def approx(value):
    return pytest.approx(value, rel=1e-11, abs=1e-12, nan_ok=True)


@quiet
@pytest.mark.parametrize("operator", ["binary", *reference.OPERATORS])
@pytest.mark.parametrize("name", reference.MEASURES)
def test_two_classes_equal_brute_force(name, operator):
    rng = np.random.default_rng(0)
    for _ in range(12):
        y, scores, weights = draw(rng, rng.integers(1, 10), 1)
        y, scores = y[:, 0], scores[:, 0]

        def value(threshold, y=y, scores=scores, weights=weights):
            p = (scores >= threshold).astype(int)
            labels = [1] if operator == "binary" else sorted({*y, *p})
            sides = reference.one_hot(y, labels), reference.one_hot(p, labels)
            return reference.score(
                *sides, name, operator.replace("binary", "micro"), weights=weights
            )

        found = agg.best_threshold(y, scores, name, operator, sample_weight=weights)
        assert found.score == approx(best(map(value, every_threshold(scores)), name))
        assert found.score == approx(value(found.threshold))


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
@pytest.mark.parametrize("name", reference.MEASURES)
def test_multilabel_equals_brute_force(name, operator):
    rng = np.random.default_rng(1)
    is_shared = operator == "samples" or (operator == "micro" and name in NOT_A_RATIO)
    for trial in range(8):
        y, scores, weights = draw(rng, rng.integers(2, 8), 3 if is_shared or trial < 2 else 2)
        mask = rng.random(y.shape) < (0.7 if trial % 2 else 1)
        mask[0, 0] = True
        undefined = 1 if trial % 4 == 3 else "warn"
        options = {"mask": mask, "undefined": undefined}

        def value(thresholds, y=y, scores=scores, weights=weights, options=options):
            p = (scores >= np.asarray(thresholds)).tolist()
            return reference.score(y.tolist(), p, name, operator, weights=weights, **options)

        hidden = np.where(mask, scores, np.nan)
        found = agg.best_threshold(y, hidden, name, operator, sample_weight=weights, **options)
        thresholds = (
            every_threshold(scores)
            if is_shared
            else itertools.product(*map(every_threshold, scores.T))
        )
        assert np.shape(found.threshold) == (() if is_shared else y.shape[1:])
        assert found.score == approx(best(map(value, thresholds), name))
        assert found.score == approx(value(found.threshold))


FORMULAS = {
    "undefined_at_best": (lambda tp, fp, fn, tn: tp / fp, ((1, 0, 0, 0), (0, 1, 0, 0))),
    "guarded": (lambda tp, fp, fn, tn: tp / fp if fp else 2.0, ((1, 0, 0, 0), (0, 1, 0, 0))),
    "errors_only": (lambda tp, fp, fn, tn: tp / (fp + fn), ((1, 0, 0, 0), (0, 1, 1, 0))),
    "negated": (lambda tp, fp, fn, tn: (fp - tp) / -(tp + fn), ((-1, 1, 0, 0), (-1, 0, -1, 0))),
    "costs": (
        lambda tp, fp, fn, tn: 1 - (5 * fn + fp) / (tp + fp + fn + tn),
        ((1, 0, -4, 1), (1, 1, 1, 1)),
    ),
}


@quiet
@pytest.mark.parametrize("name", FORMULAS)
def test_custom_ratios_under_micro_equal_brute_force(name):
    formula, linear = FORMULAS[name]
    agg.register_measure(name, formula, linear=linear, greater_is_better=True)
    rng = np.random.default_rng(2)
    for _ in range(30):
        y, scores, weights = draw(rng, rng.integers(2, 9), 3)
        w = np.ones((len(y), 1)) if weights is None else np.array(weights)[:, None]
        values = []
        for thresholds in itertools.product(*map(every_threshold, scores.T)):
            p = scores >= thresholds
            cells = [float((w * a * b).sum()) for b in (p, ~p) for a in (y, 1 - y)]
            try:
                values.append(formula(*cells))
            except ZeroDivisionError:
                continue
        options = {"sample_weight": weights, "undefined": "exclude"}
        found = agg.best_threshold(y, scores, name, "micro", **options)
        assert found.score == approx(best(values, name))


@quiet
@pytest.mark.parametrize("undefined", ["exclude", "propagate"])
@pytest.mark.parametrize("name", ["precision", "mcc", "for"])
def test_samples_without_a_value(name, undefined):
    rng = np.random.default_rng(3)
    for _ in range(20):
        y, scores, weights = draw(rng, 5, 4)
        values = [
            reference.score(
                y, scores >= threshold, name, "samples", weights=weights, undefined=undefined
            )
            for threshold in every_threshold(scores)
        ]
        found = agg.best_threshold(
            y, scores, name, "samples", sample_weight=weights, undefined=undefined
        )
        assert found.score == approx(best(values, name))


@quiet
def test_huge_values_of_single_samples_do_not_swamp_the_rest():
    agg.register_measure(
        "spiky", lambda tp, fp, fn, tn: tp - fp - 1e18 * (tp + fp == 0), greater_is_better=True
    )
    y, scores = np.random.default_rng(0).random((2, 30, 4))
    y = (y < scores).astype(int)
    values = [
        agg.score(y, scores, "spiky", "samples", threshold=c) for c in every_threshold(scores)
    ]
    assert agg.best_threshold(y, scores, "spiky", "samples").score == approx(max(values))


@quiet
def test_a_label_is_not_given_up_to_raise_the_mean():
    y, scores = [[1, 0], [0, 1], [0, 0]], [[0.9, 0.9], [0.1, 0.5], [0.2, 0.1]]
    assert agg.best_threshold(y, scores, "precision", "macro", undefined="exclude").score == 0.75


def test_a_threshold_for_each_label():
    assert agg.score(Y, SCORES, "f1", "macro") == approx(1 / 3)
    found = agg.best_threshold(Y, SCORES, "f1", "macro")
    assert found.score == 1
    assert found.threshold.tolist() == approx([0.25, 0.75])
    assert pickle.loads(pickle.dumps(found)).threshold.equals(found.threshold)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_scores_agree_with_the_precision_recall_curve(weighted):
    rng = np.random.default_rng(0)
    scores = rng.random(50_000).round(5)
    y, weights = rng.random(50_000) < scores**3, rng.random(50_000) if weighted else None
    p, r, _ = precision_recall_curve(y, scores, sample_weight=weights)
    found = agg.best_threshold(y, scores, "f1", sample_weight=weights)
    assert found.score == approx((2 * p * r / (p + r)).max())


@pytest.mark.parametrize("operator", ["binary", "macro"])
def test_products_of_counts_do_not_overflow(operator):
    y = np.repeat([0, 1, 0, 1], [90_000, 10_000, 10_000, 90_000])
    found = agg.best_threshold(y, np.arange(len(y)), "mcc", operator)
    assert found.score == approx(math.sqrt(9 / 11))


@quiet
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("start", [0.7, -0.7, 0.0, "min", "max"])
def test_neighbouring_floats_are_told_apart(dtype, start):
    edge = {"min": np.finfo(dtype).min, "max": np.nextafter(np.finfo(dtype).max, dtype(0))}
    low = dtype(edge.get(start, start))
    scores = np.array([low, np.nextafter(low, dtype(np.inf))])
    for y in ([0, 1], [0, 0], [1, 1]):
        found = agg.best_threshold(y, scores, "label_accuracy")
        assert found.score == 1
        assert agg.score(y, scores, "label_accuracy", threshold=found.threshold) == 1


@quiet
@pytest.mark.parametrize(
    "scores",
    [
        [-np.inf, -np.inf, 0.0, np.inf],
        [-np.inf, -np.inf, np.inf, np.inf],
        [np.inf] * 4,
        [-np.inf] * 4,
        [0.5] * 4,
        np.array([3, 250, 255, 0], dtype=np.uint8),
        [True, False, True, False],
        np.array([1, 2, 3, 4], dtype=np.longdouble) / 10,
    ],
)
def test_unusual_scores(scores):
    for y in itertools.product([0, 1], repeat=4):
        thresholds = [*np.asarray(scores, dtype=float) - 1e-9, 1e9]
        right = max(np.mean((np.asarray(scores) >= threshold) == y) for threshold in thresholds)
        assert agg.best_threshold(y, scores, "label_accuracy").score == right


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
@pytest.mark.parametrize("name", ["f1", "balanced_accuracy"])
def test_weights_equal_repeated_samples_at_any_scale(name, operator):
    rng = np.random.default_rng(4)
    for _ in range(10):
        y, scores, _ = draw(rng, 12, 3)
        repeats = rng.integers(0, 4, 12)
        plain = agg.best_threshold(y.repeat(repeats, 0), scores.repeat(repeats, 0), name, operator)
        for scale in (1, 0.1, 1e-9):
            found = agg.best_threshold(y, scores, name, operator, sample_weight=repeats * scale)
            np.testing.assert_array_equal(found.threshold, plain.threshold)


@pytest.mark.parametrize("operator", reference.OPERATORS)
def test_containers_agree(operator):
    rng = np.random.default_rng(5)
    scores = rng.random((60, 3)) * (rng.random((60, 3)) < 0.7)
    y = (rng.random((60, 3)) < scores).astype(int)
    expected = agg.best_threshold(y, scores, "f1", operator, undefined=0)
    frame = pd.DataFrame(y, columns=list("cab"))
    for truth, given in [
        (y.tolist(), scores.tolist()),
        (y.astype(bool), np.asfortranarray(scores)),
        (sparse.coo_matrix(y), scores),
        (sparse.csc_array(y), sparse.csr_matrix(scores)),
        (y, [np.column_stack([1 - column, column]) for column in scores.T]),
        (frame.astype("Int64"), pd.DataFrame(scores, columns=list("cab"))[list("abc")]),
    ]:
        found = agg.best_threshold(truth, given, "f1", operator, undefined=0)
        np.testing.assert_array_equal(found.threshold, expected.threshold)
        again = agg.score(truth, given, "f1", operator, threshold=found.threshold, undefined=0)
        assert found.score == again == approx(expected.score)
    if operator != "samples":
        assert found.threshold.index.tolist() == list("cab")


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
def test_sparse_scores_have_thresholds_above_zero(operator):
    scores = sparse.csr_array([[0.0, -1.0, 0.0], [0.4, 0.2, 0.0]])
    found = agg.best_threshold(np.ones((2, 3)), scores, "recall", operator)
    assert np.min(found.threshold) > 0
    assert found.score == approx(1 / 3)


def test_the_positive_class():
    y, scores = ["ham", "spam", "ham", "spam"], np.array([0.1, 0.4, 0.2, 0.9])
    both = np.column_stack([1 - scores, scores])
    assert agg.best_threshold(y, scores, "f1", pos_label="spam").threshold == approx(0.3)
    assert agg.best_threshold(y, both, "f1", pos_label="spam").threshold == approx(0.3)
    assert agg.best_threshold(y, both, "f1", pos_label="ham").threshold == approx(0.7)
    named = pd.DataFrame(both[:, ::-1], columns=["spam", "ham"])
    assert agg.best_threshold(y, named, "f1", pos_label="spam").threshold == approx(0.3)
    assert agg.best_threshold([2, 1, 2, 1], scores, "f1", pos_label=1).score == 1
    with pytest.raises(ValueError, match="Say which with pos_label="):
        agg.best_threshold([2, 1, 2, 1], scores, "f1")


@quiet
@pytest.mark.parametrize("operator", reference.OPERATORS)
@pytest.mark.parametrize("labels", [[0], [1], [1, 0]])
def test_labels_choose_the_classes(labels, operator):
    y, scores = [0, 1, 0, 0, 1, 0, 1, 1], np.arange(8) / 8
    values = [
        agg.score(y, scores, "f2", operator, labels=labels, threshold=threshold)
        for threshold in every_threshold(scores)
    ]
    assert agg.best_threshold(y, scores, "f2", operator, labels=labels).score == approx(max(values))


def test_labels_choose_the_columns():
    found = agg.best_threshold(Y, SCORES, "f1", "macro", labels=[1])
    assert found.threshold.to_dict() == {1: approx(0.75)}


@pytest.mark.parametrize(
    ("name", "side"), [("recall", "positive"), ("specificity", "negative"), ("fpr", "negative")]
)
@pytest.mark.parametrize("operator", ["binary", *reference.OPERATORS])
def test_a_constant_optimum_warns(name, side, operator):
    y, scores = (Y[:, 0], SCORES[:, 0]) if operator == "binary" else (Y, SCORES)
    with warns(
        "constant_model", agg.MeasureWarning, match=f"constant model.*always {side}"
    ) as caught:
        agg.best_threshold(y, scores, name, operator, undefined=0)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_constant_model_is_warned_of_only_if_most_labels_are_concerned():
    y = pd.DataFrame({"good": [0, 0, 1, 1], "backwards": [1, 1, 0, 0], "also": [1, 1, 0, 0]})
    scores = np.column_stack([[0.1, 0.2, 0.3, 0.4]] * 3)
    with warns("constant_model"):
        agg.best_threshold(y, scores, "f1", "macro")
    assert agg.best_threshold(y, scores, "f1", "macro", labels=["good", "also"]).score > 0.8


def test_a_label_with_no_positive_is_never_predicted():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = agg.best_threshold([[0, 0], [1, 0]], [[0.1, 0.3], [0.9, 0.6]], "f1", "macro")
    assert found.threshold[1] > 0.6
    assert {warning.category for warning in caught} == {UndefinedMetricWarning}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1, 2], [0.1, 0.2, 0.3], "f1", "macro"), {}, "3 classes.*a column of scores for each"),
        (([0, 1, 1], np.eye(3), "f1", "macro"), {}, "3 columns.*labels="),
        (([0, 2], np.eye(2), "f1"), {"labels": [0, 1]}, "has the class 2"),
        ((Y, SCORES, "f1"), {}, "multilabel, so operator='binary'"),
        ((Y, SCORES, "f1", None), {}, "operator=None"),
        ((Y, SCORES[:, 0], "f1", "macro"), {}, r"shape \(4, 2\) but y_score has shape \(4,\)"),
        ((Y * 2, SCORES, "f1", "macro"), {}, "0 or 1"),
        (([0, 1], [0.1, np.nan], "f1"), {}, "y_score has a missing value"),
        (([0, 1], [0.1], "f1"), {}, "y_score has 1"),
        (([], [], "f1"), {}, "empty"),
        (([0.2, 0.7], [0, 1], "f1"), {}, "continuous"),
        ((["a", "b"], [0.1, 0.2], "f1"), {}, "pos_label"),
        (([0, 1], [0.1, 0.2], "f1"), {"sample_weight": [0, 0]}, "nothing to score"),
        (([0, 1], [0.1, 0.2], "f1"), {"mask": [0, 0]}, "nothing to score"),
        (([0, 1], [0.1, 0.2], "f1"), {"sample_weight": [1, -1]}, "negative weight"),
        (([0, 1], [0.1, 0.2], "f1"), {"verbose": "yes"}, "verbose"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        agg.best_threshold(*arguments, **options)


def test_input_is_not_modified():
    y, scores, weights = Y.copy(), SCORES.copy(), np.ones(4)
    for array in (y, scores, weights):
        array.flags.writeable = False
    for operator in reference.OPERATORS:
        found = agg.best_threshold(y, scores, "f1", operator, sample_weight=weights, undefined=0)
        assert found.score > 0.5


def test_progress_is_printed_on_request(capsys):
    agg.best_threshold(Y, SCORES, "f1", "macro")
    assert not capsys.readouterr().out
    agg.best_threshold(Y, SCORES, "f1", "macro", verbose=1)
    assert "2 of 2 labels" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("y", "keywords", "positive"),
    [
        (["ham", "ham", "spam", "spam"], {}, "spam"),
        (["ham", "ham", "spam", "spam"], {"pos_label": "ham"}, "ham"),
        ([2, 2, 3, 3], {}, 3),
        ([1, 1, 2, 2], {}, 1),
        (np.eye(2)[[0, 0, 1, 1]], {"task": "binary"}, 1),
    ],
)
def test_it_takes_what_score_takes_and_names_the_class_of_its_threshold(y, keywords, positive):
    scores = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]])
    found = agg.best_threshold(y, scores, "f1", "macro", **keywords)
    assert (found.pos_label, found.score) == (positive, 1)
    assert agg.score(y, scores, "f1", "macro", threshold=found.threshold, **keywords) == 1


@quiet
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("operator", ["micro", "macro", "samples"])
def test_thresholds_among_the_top_k_equal_brute_force(operator, form):
    rng = np.random.default_rng(0)
    truth = rng.random((6, 3)) < 0.6
    scores = rng.permutation(18).reshape(6, 3) + 1.0
    is_top = scores > scores.min(axis=1, keepdims=True)
    each = itertools.product(*map(every_threshold, scores.T))
    tried = every_threshold(scores) if operator == "samples" else each
    most = max(agg.score(truth, is_top & (scores >= at), "f1", operator) for at in tried)
    found = agg.best_threshold(truth, form(scores), "f1", operator, top_k=2)
    assert found.score == approx(most)
    data = {"top_k": 2, "threshold": found.threshold}
    assert agg.score(truth, form(scores), "f1", operator, **data) == approx(most)


def test_thresholds_by_label_are_never_taken_by_position():
    with pytest.raises(ValueError, match="no value for 0"):
        agg.score(Y, SCORES, "f1", "macro", threshold={1: 0.3, 2: 0.7})
