"""Coordinates, Jacobians and suites, against differences of the slow reference and brute force."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import IndicatorMatrix as IM

from .. import reference
from ..evaluations import COUNTEREXAMPLE, of_cells, of_confusion, random_confusion
from ..warned import warns

NAMES = list(reference.MEASURES)
OPERATORS = ("micro", "macro", "weighted")
BINARY = of_confusion([[50, 12], [7, 31]])
MULTILABEL = of_cells((31, 12, 7, 50), (5, 9, 14, 200), (80, 3, 21, 6))
seeds = st.integers(0, 2**16)


def volume(rows):
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return math.sqrt(max(np.linalg.det(rows @ rows.T), 0))


@given(st.integers(3, 6), seeds, st.sampled_from([None, "ordinal"]))
def test_classes_are_free_in_the_confusion_matrix_off_its_diagonal(m, seed, task):
    y, p = np.random.default_rng(seed).integers(0, m, (2, 40))
    y[:m] = range(m)
    im, rates = IM(y, p, task), metrics.confusion_matrix(y, p, normalize="true")
    expected = {pair: rates[pair] for pair in itertools.permutations(range(m), 2)}
    assert im.degrees_of_freedom == m * (m - 1)
    assert im.canonical_coordinates().to_dict() == pytest.approx(expected)


@given(st.integers(2, 5), seeds)
def test_labels_are_free_in_recall_and_specificity(m, seed):
    Y, P = np.random.default_rng(seed).integers(0, 2, (2, 20, m))
    Y[:2] = [[0], [1]]
    im = IM(Y, P)
    assert im.degrees_of_freedom == 2 * m
    for rate, sides in (("recall", (Y, P)), ("specificity", (1 - Y, 1 - P))):
        expected = metrics.recall_score(*sides, average=None)
        np.testing.assert_allclose(im.canonical_coordinates()[rate], expected)


def test_two_classes_are_free_in_the_rates_of_the_positive_one():
    y, p = list("hhhhss"), list("hhhshs")
    assert IM(y, p).degrees_of_freedom == 2
    assert IM(y, p).canonical_coordinates().to_dict() == {
        ("recall", "s"): 0.5,
        ("specificity", "s"): 0.75,
    }
    assert IM(y, p, pos_label="h").canonical_coordinates().tolist() == [0.75, 0.5]


def test_a_rate_of_no_samples_is_no_coordinate():
    im = IM(list("aabb"), list("acbb"), labels=list("cba"))
    expected = {("b", "c"): 0, ("b", "a"): 0, ("a", "c"): 0.5, ("a", "b"): 0}
    assert (im.degrees_of_freedom, im.canonical_coordinates().to_dict()) == (4, expected)
    assert IM([0, 0], [0, 1]).canonical_coordinates().to_dict() == {("specificity", 1): 0.5}
    assert IM([0, 2], [1, 2], "ordinal", sample_weight=[0.1, 0.2]).degrees_of_freedom == 4


def test_some_of_the_classes_are_as_free_as_labels():
    im = of_confusion(COUNTEREXAMPLE, labels=[2, 0])
    assert im.canonical_coordinates().tolist() == [50 / 80, 110 / 130, 180 / 195, 100 / 145]


@pytest.mark.parametrize("task", [None, "ordinal"])
@pytest.mark.parametrize("operator", OPERATORS)
def test_the_jacobian_is_the_effect_of_moving_samples(task, operator):
    table = random_confusion(4, 0)
    y, p = np.indices((4, 4)).reshape(2, -1, 1)
    Y, P = ((side > np.arange(3) if task else side == np.arange(4)).tolist() for side in (y, p))
    jacobian = agg.suite_jacobian(of_confusion(table, task), NAMES, operator)
    assert jacobian.columns.equals(of_confusion(table, task).canonical_coordinates().index)
    for j, k in jacobian.columns:
        move = np.zeros((4, 4))
        move[j, [k, j]] = table[j].sum() * np.array([1e-6, -1e-6])
        up, down = (
            np.array([reference.score(Y, P, name, operator, weights=w) for name in NAMES])
            for w in ((table + move).ravel().tolist(), (table - move).ravel().tolist())
        )
        np.testing.assert_allclose(jacobian[j, k], (up - down) / 2e-6, atol=1e-8)


@pytest.mark.parametrize("operator", ["binary", *OPERATORS])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_jacobian_of_two_classes(operator, pos_label):
    table = np.array([[50, 12], [7, 31]])
    jacobian = agg.suite_jacobian(of_confusion(table, pos_label=pos_label), NAMES, operator)
    for rate, row in (("recall", pos_label), ("specificity", 1 - pos_label)):
        move = np.zeros((2, 2))
        move[row, [row, 1 - row]] = table[row].sum() * np.array([1e-6, -1e-6])
        up, down = (
            of_confusion(t, pos_label=pos_label).report(NAMES, [operator])[operator]
            for t in (table + move, table - move)
        )
        np.testing.assert_allclose(jacobian[rate, pos_label], (up - down) / 2e-6, atol=1e-8)


@settings(max_examples=20)
@given(st.lists(st.sampled_from([0, 1, 3, 40, 1001, 10**6]), min_size=8, max_size=8))
def test_slopes_are_exact_at_any_scale_and_at_the_edges(counts):
    labels = [[counts[at] + 1, *counts[at + 1 : at + 3], counts[at + 3] + 1] for at in (0, 4)]
    names = [name for name in NAMES if name not in ("gmean", "mcc", "fowlkes_mallows")]
    jacobian = agg.suite_jacobian(of_cells(*labels), names)
    tiny = Fraction(1, 10**40)
    for name, row in zip(names, jacobian.to_numpy(), strict=True):
        f, exact = reference.MEASURES["f2" if name == "f0.5" else name][0], []
        for wrong, right in ((2, 0), (1, 3)):
            for cells in labels:
                here = np.array([Fraction(count) for count in cells])
                moved = here.copy()
                moved[[wrong, right]] += tiny * (here[wrong] + here[right]) * np.array([-1, 1])
                order = [0, 2, 1, 3] if name == "f0.5" else slice(None)  # f2 has no float in it
                exact.append(float((f(*moved[order]) - f(*here[order])) / tiny / 2))
        # A value near 1 that hardly moves, such as NPV here, has only its last digits to show.
        np.testing.assert_allclose(row, exact, rtol=0, atol=1e-9 * np.abs(exact).max() + 1e-13)


@pytest.mark.parametrize("negatives", [10**3, 10**6, 10**8, 10**10])
def test_rounding_does_not_pass_for_independence_where_positives_are_rare(negatives):
    im = of_cells((3, 2, 4, negatives), (1, 5, 2, negatives))
    suite = agg.suite_rank(im, ["for", "npv", "recall", "precision"])
    assert (suite.rank, list(suite.redundant)) == (3, [("npv", "macro")])


@given(st.integers(3, 7), seeds, st.sampled_from([1, 30]), st.sampled_from([None, "ordinal"]))
@settings(max_examples=20)
def test_rank_and_volume_are_those_of_the_full_jacobian(m, seed, skew, task):
    table = random_confusion(m, seed) * float(skew) ** (np.arange(m)[:, None] // 2)
    im = of_confusion(table, task)
    measures = ["recall", "precision", ("specificity", "weighted"), ("f1", "micro")]
    suite, full = agg.suite_rank(im, measures), agg.suite_jacobian(im, measures).to_numpy()
    assert suite.volume == pytest.approx(volume(full), abs=1e-7)
    assert (suite.rank, suite.degrees_of_freedom) == (np.linalg.matrix_rank(full, 1e-9), m * m - m)
    assert agg.suite_rank(im.counts, measures) == suite


@pytest.mark.parametrize(("im", "operator"), [(BINARY, "binary"), (MULTILABEL, "macro")])
def test_known_volumes(im, operator):
    assert agg.suite_rank(im, ["recall", "specificity"], operator).volume == pytest.approx(1)
    suite = agg.suite_rank(im, ["recall", "fnr"], operator)
    assert (suite.rank, suite.volume) == (1, 0)


@pytest.mark.parametrize("m", [5, 100])
def test_each_redundant_measure_names_what_it_follows_from(m):
    agg.register_measure("by_logs", lambda tp, fp, fn, tn: math.exp(-math.log1p(fp / tp)))
    names = ["recall", "f1", "specificity", "precision", "informedness", "fpr", "by_logs"]
    suite = agg.suite_rank(of_confusion(random_confusion(m, 1)), names)
    assert {name: [n for n, _ in rest] for (name, _), rest in suite.redundant.items()} == {
        "informedness": ["recall", "specificity"],
        "fpr": ["specificity"],
        "by_logs": ["precision"],
    }
    assert suite.rank == 4


def test_micro_measures_of_one_class_per_sample_are_one_measure():
    assert agg.suite_rank(of_confusion(random_confusion(6, 2)), NAMES, "micro").rank == 1


@pytest.mark.parametrize("im", [BINARY, of_confusion(COUNTEREXAMPLE)])
def test_a_measure_that_does_not_move_is_redundant(im):
    agg.register_measure(
        "bias", lambda tp, fp, fn, tn: (tp + fp) / (tp + fn), greater_is_better=True
    )
    suite = agg.suite_rank(im, [("bias", "micro"), "recall"])
    assert (suite.rank, suite.volume, suite.redundant) == (1, 0, {("bias", "micro"): ()})
    with pytest.raises(ValueError, match="Every candidate is constant"):
        agg.select_suite(im, ("bias", "micro"))


def test_a_positive_class_that_does_not_occur_has_its_slopes():
    jacobian = agg.suite_jacobian(IM([0, 0], [0, 0]), ["specificity", "fpr"], "binary")
    assert jacobian["recall", 0].tolist() == pytest.approx([1, -1])


def test_a_branch_nearby_does_not_bend_the_slope():
    def stepped(tp, fp, fn, tn):
        return tp / (tp + fn) + (tp >= 32) + (tp > 30)

    measure = agg.register_measure("stepped", stepped, greater_is_better=True)
    np.testing.assert_allclose(agg.suite_jacobian(BINARY, measure, "binary"), [[1, 0]], atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "cells"),
    [
        (lambda tp, fp, fn, tn: tp / (tp + fp), (0, 0, 4, 9)),
        (lambda tp, fp, fn, tn: math.sqrt(tp / (tp + fn)), (0, 3, 4, 9)),
        (lambda tp, fp, fn, tn: min(tp / (tp + fn), 0.5), (4, 3, 4, 9)),
        (lambda tp, fp, fn, tn: tp / (tp + fn) + (tp >= 4), (4, 3, 4, 9)),
    ],
    ids=["undefined", "infinite", "corner", "jump"],
)
def test_a_label_with_no_slope_is_held_constant_with_a_warning(formula, cells):
    measure = agg.register_measure("rough", formula, fallback=0, greater_is_better=True)
    with warns(
        "undefined_derivative",
        UndefinedMetricWarning,
        match="no derivative of 'rough' at some of the labels 1:",
    ):
        row = agg.suite_jacobian(of_cells((5, 9, 14, 200), cells), [measure, "recall"]).iloc[0]
    assert row["recall", 1] == 0
    assert row["recall", 0] > 0


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("im", [MULTILABEL, of_confusion(random_confusion(4, 3))])
def test_selection_equals_brute_force(im, size):
    full = agg.suite_jacobian(im, NAMES).to_numpy()
    best = max(volume(full[list(at)]) for at in itertools.combinations(range(len(NAMES)), size))
    suite = agg.select_suite(im, size=size)
    assert (suite.method, suite.rank, len(suite.items)) == ("exhaustive", size, size)
    assert suite.volume == pytest.approx(best)
    assert agg.suite_rank(im, suite.items).volume == pytest.approx(best)
    assert pickle.loads(pickle.dumps(suite)) == suite


def test_the_repr_says_what_each_measure_adds():
    suite = agg.suite_rank(BINARY, ["recall", "recall", "fnr", "prevalence"], "binary")
    head, *lines = repr(suite).splitlines()
    assert head.startswith("Suite of 4 measures: 1 independent (at most 2)")
    assert [line.split(")", 1)[1].strip() for line in lines] == [
        "independent",
        "follows from recall (binary)",
        "follows from recall (binary)",
        "constant near this result",
    ]


def test_a_large_search_is_greedy_and_beats_chance():
    im = of_cells(*np.random.default_rng(0).integers(1, 99, (8, 4)))
    candidates = list(itertools.product(NAMES, OPERATORS))
    suite, full = agg.select_suite(im, candidates, 5), agg.suite_jacobian(im, candidates).to_numpy()
    rng = np.random.default_rng(0)
    assert (suite.method, suite.rank) == ("greedy", 5)
    assert suite.volume >= max(volume(rng.permutation(full)[:5]) for _ in range(500))


@pytest.mark.parametrize("m", [3, 10, 100])
def test_by_default_the_chosen_measures_are_independent(m):
    im = of_confusion(random_confusion(m, 4))
    suite = agg.select_suite(im)
    assert suite.volume > 0
    assert len(suite.items) == suite.rank >= agg.suite_rank(im, NAMES).rank - 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: agg.suite_rank(MULTILABEL, ["f1"], "samples"), ValueError, "samples"),
        (lambda: agg.suite_jacobian(MULTILABEL, [("f1", "exemplar")]), ValueError, "samples"),
        (lambda: agg.select_suite(MULTILABEL, operator="samples"), ValueError, "samples"),
        (lambda: agg.suite_rank(MULTILABEL, ["f1"], None), ValueError, "one number"),
        (lambda: agg.suite_rank(MULTILABEL, ["f1"], "binary"), ValueError, "multilabel"),
        (lambda: agg.suite_rank(MULTILABEL, [("f1", "macor")]), ValueError, "'macro'"),
        (lambda: agg.suite_rank(MULTILABEL, []), ValueError, "empty"),
        (lambda: agg.suite_rank([0, 1], ["f1"]), TypeError, "IndicatorMatrix"),
        (lambda: agg.select_suite(BINARY, size=3), ValueError, "no more than 2"),
        (lambda: agg.select_suite(BINARY, size=0), ValueError, "whole number"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_class_that_is_left_out_counts_however_rare():
    two = of_confusion([[9000, 900, 1], [900, 9000, 0], [0, 1, 0]], labels=[0, 1])
    assert two.degrees_of_freedom == 4
    table = np.eye(4) * 9000 + 900
    table[3], table[:, 3] = 0, 1
    cells = agg.Counts.from_confusion_matrix(table).to_frame()[:3]
    three = agg.Counts.from_cells(**cells, task="multiclass")
    assert agg.diagnose(three, [("f1", "micro")]) == []
