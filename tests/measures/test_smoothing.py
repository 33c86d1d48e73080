"""No model is chosen because its worst labels, or its perfect ones, were left out."""

import importlib.util
import itertools
import math

import numpy as np
import pytest
import sklearn.metrics
from scipy.special import ndtri
from sklearn.datasets import load_wine
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_aggmetrics as agg

from ..fixtures import Columns
from ..warned import warns

approx = pytest.approx
quiet = pytest.mark.filterwarnings(
    "ignore::sklearn_aggmetrics.MeasureWarning", "ignore::sklearn.exceptions.UndefinedMetricWarning"
)


def precision(tp, fp, fn, tn):
    return tp / (tp + fp)


def odds(tp, fp, fn, tn):
    return tp * tn / (fp * fn)


def prevalence_threshold(tp, fp, fn, tn):
    recall, fpr = tp / (tp + fn), fp / (fp + tn)
    return (math.sqrt(recall * fpr) - fpr) / (recall - fpr) if abs(recall - fpr) > 1e-12 else np.nan


def floored(broken):
    return lambda tp, fp, fn, tn: tp / (tp + fn) if tp / (tp + fp) >= 0.75 else broken


WITH_POLES = {
    "odds": odds,
    "log_odds": lambda tp, fp, fn, tn: math.log(tp * tn / (fp * fn)),
    "positive_ratio": lambda tp, fp, fn, tn: tp / (tp + fn) / (fp / (fp + tn)),
    "negative_ratio": lambda tp, fp, fn, tn: fn / (tp + fn) / (tn / (fp + tn)),
    "d_prime": lambda tp, fp, fn, tn: ndtri(tp / (tp + fn)) - ndtri(fp / (fp + tn)),
    "own_precision": precision,
}


def smoothed(measure, *cells):
    return agg.Counts.from_cells(*cells).compute(measure, undefined="smooth")


def scored(scorer, y, p):
    return scorer(Columns().fit(p, y), p, y)


@pytest.mark.parametrize(
    ("formula", "cells", "value"),
    [
        (lambda tp, fp, fn, tn: tp / (tp + fn), (0, 3, 0, 5), math.nan),
        (precision, (0, 0, 2, 6), 0.25),
        (prevalence_threshold, (0, 0, 2, 6), 0.5),
        (prevalence_threshold, (3, 30, 7, 70), 0.5),
        (odds, (10, 900, 0, 90), 10.5 * 90.5 / (900.5 * 0.5)),
        (odds, (0, 0, 10, 90), 1),
        (WITH_POLES["log_odds"], (0, 50, 50, 50), math.log(0.5 / 50.5)),
        # Half a sample in each cell would give 0.40, above the 0 of predicting nothing.
        (WITH_POLES["log_odds"], (0, 5, 5, 90), 0),
        (
            lambda tp, fp, fn, tn: tp / (tp + fp) if tp >= 0.3 * (tp + fn) else math.nan,
            (2, 0, 5, 3),
            -math.inf,
        ),
        (
            lambda tp, fp, fn, tn: tp / (tp + fp) if tp > 0.25 * (tp + fn) else math.nan,
            (2, 1, 6, 3),
            -math.inf,
        ),
        (lambda tp, fp, fn, tn: fp / (fp + tn) if fn <= tp else math.inf, (2, 0, 5, 3), math.inf),
        (lambda tp, fp, fn, tn: tp - fp if tp else -math.inf, (0, 1, 5, 3), -math.inf),
    ],
)
def test_the_value_follows_the_cause(formula, cells, value):
    assert smoothed(agg.register_measure("own", formula), *cells) == approx(value, nan_ok=True)


def test_a_custom_precision_prefers_the_better_model():
    agg.register_measure("own", precision)
    Y = np.repeat(np.eye(3, dtype=int), 4, axis=0)
    mute, good = np.zeros_like(Y), np.vstack([Y[:-1], Y[0]])
    mute[0, 0] = 1
    scorer = get_scorer("own_macro")
    assert "smooth" in repr(scorer)
    assert scored(scorer, Y, mute) == approx(5 / 9)
    assert scored(scorer, Y, good) == approx(2.8 / 3)
    theirs = sklearn.metrics.make_scorer(agg.make_measure(precision), operator="macro")
    assert scored(theirs, Y, mute) == approx(5 / 9)
    assert scored(agg.make_scorer("own", "macro", undefined="smooth"), Y, mute) == approx(5 / 9)

    with warns(
        "undefined_values", UndefinedMetricWarning, match="can favour a model.*undefined='smooth'"
    ):
        assert agg.score(Y, mute, "own", "macro") == 1
    assert agg.score(Y, mute, "own", "macro", undefined="fallback") == 1
    assert agg.score(Y, mute, "precision", "macro", undefined="fallback") == approx(1 / 3)

    models = {"mute": agg.IndicatorMatrix(Y, mute), "good": agg.IndicatorMatrix(Y, good)}
    comparison = agg.compare(models, "own", "macro", random_state=0)
    assert comparison.scores.iloc[0].tolist() == approx([5 / 9, 2.8 / 3])


@quiet
def test_an_odds_ratio_picks_the_model_that_mcc_picks():
    agg.register_measure("odds", odds)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    for scoring in ("odds_macro", "mcc_macro"):
        search = GridSearchCV(model, {"logisticregression__C": [0.001, 0.003, 1]}, scoring=scoring)
        assert search.fit(*load_wine(return_X_y=True)).best_index_ == 2


def test_a_threshold_may_lie_at_a_pole():
    agg.register_measure("odds", odds)
    y, scores = [1, 0, 0, 0, 0, 0, 1, 1, 1, 1], np.arange(10) / 10
    best = agg.best_threshold(y, scores, "odds")
    assert best.threshold == approx(0.55)
    assert best.score == agg.score(y, scores, "odds", threshold=0.55, undefined="smooth")


@pytest.mark.parametrize("fallback", [None, 0.9])
@pytest.mark.parametrize("broken", [math.nan, -math.inf])
def test_a_broken_constraint_loses(broken, fallback):
    measure = agg.register_measure("floored", floored(broken), fallback=fallback)
    assert "no value where tp / (tp + fp) < 0.75" in measure.summary()
    Y = np.array([[1, 1], [0, 0], [0, 0], [1, 0]])
    scores = np.array([[0.9, 0.9], [0.5, 0.5], [0.4, 0.4], [0.1, 0.2]])
    assert agg.best_threshold(Y, scores, measure, "micro").score == approx(2 / 3)
    for operator in ("micro", "macro", "weighted", "samples"):
        with warns("undefined_ruled_out", UndefinedMetricWarning, match="worst possible value"):
            assert scored(agg.make_scorer(measure, operator), Y, np.ones((4, 2))) == -math.inf


@quiet
@pytest.mark.parametrize(
    ("formula", "operator"),
    [
        *itertools.product([odds, precision, floored(math.nan)], ["macro", "weighted", "samples"]),
        (precision, "micro"),
        (lambda tp, fp, fn, tn: tp / fp, "micro"),
        (lambda tp, fp, fn, tn: tp / (fp + fn), "micro"),
    ],
)
def test_smoothed_thresholds_equal_brute_force(formula, operator):
    measure, rng = agg.register_measure("own", formula), np.random.default_rng(0)
    for _ in range(8):
        Y, weights = rng.random((6, 2)) < 0.5, rng.uniform(1, 5, 6)
        scores = rng.integers(3, size=Y.shape) + Y
        shared = [[k, k] for k in range(5)]
        tried = shared if operator == "samples" else itertools.product(range(5), repeat=2)
        options = {"sample_weight": weights, "undefined": "smooth"}
        values = [agg.score(Y, scores >= at, measure, operator, **options) for at in tried]
        best = agg.best_threshold(Y, scores, measure, operator, sample_weight=weights)
        assert best.score == approx(np.fmax.reduce(values), nan_ok=True)


def test_smoothing_ignores_the_scale_of_the_weights():
    measure, y, p = agg.register_measure("odds", odds), [1, 1, 0, 0, 0], [1, 1, 1, 0, 0]
    values = [
        agg.score(y, p, measure, sample_weight=np.full(5, scale), undefined="smooth")
        for scale in (1e-6, 1, 1e6)
    ]
    assert values == approx([2.5 * 2.5 / (1.5 * 0.5)] * 3)


def check_the_law(measure, rng, weighted):
    """A perfect model is never beaten, and more errors never gain by an undefined label."""
    for operator in ("micro", "macro", "weighted"):
        scorer = agg.make_scorer(measure, operator)
        for _ in range(12):
            shape = rng.integers(4, 30), 3
            Y = (rng.random(shape) < rng.random(3)) * 1
            Y[:2] = [[0], [1]]
            weights = rng.lognormal(size=len(Y)) if weighted else None
            better = np.where(rng.random(shape) < rng.choice([0, 0.2, 0.6], 3), 1 - Y, Y)
            # One label is spoiled: it is never predicted, always predicted, or always wrong.
            better[:, 0] = np.minimum(better[:, 0], Y[:, 0]) if rng.random() < 0.5 else better[:, 0]
            worse = better.copy()
            worse[:, 0] = [better[:, 0] * (1 - Y[:, 0]), better[:, 0] | (1 - Y[:, 0]), 1 - Y[:, 0]][
                rng.integers(3)
            ]
            values = [
                scorer(Columns().fit(P, Y), P, Y, sample_weight=weights) for P in (Y, better, worse)
            ]
            slack = 1e-6 * max(1, *np.abs(values))
            assert values[0] >= max(values[1:]) - slack, (measure.name, operator)
            each = agg.score(Y, worse, measure, None, undefined="propagate", sample_weight=weights)
            if operator != "micro" and np.isnan(each[0]):
                assert values[1] >= values[2] - slack, (measure.name, operator)


@quiet
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", WITH_POLES)
def test_the_law_of_scorers_holds_at_poles(name, weighted):
    check_the_law(agg.register_measure(name, WITH_POLES[name]), np.random.default_rng(0), weighted)


@quiet
def test_the_law_of_scorers_holds_for_published_formulas(shared_file):
    spec = importlib.util.spec_from_file_location("published", shared_file("formulas.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    rng = np.random.default_rng(1)
    for case in module.CASES:
        if case.greater_is_better is not None:
            check_the_law(agg.register_measure("own", case.fn, overwrite=True), rng, False)


def test_a_fallback_at_the_worst_value_is_kept_where_a_root_is_undefined():
    def root(tp, fp, fn, tn):
        return math.sqrt(tp / (tp + fn) - fp / (fp + tn))

    y, p = np.eye(3, dtype=int)[[np.repeat([0, 1, 2], 4), [0, 0, 0, 0, 1, 1, 1, 2, 0, 0, 0, 0]]]
    scorer = agg.make_scorer(agg.make_measure(root, fallback=0), "macro")
    assert scored(scorer, y, p) == approx((0.5**0.5 + 0.75**0.5) / 3)


def ratio_above_recall(tp, fp, fn, tn):
    return tp / (tp + fn) / (1 - tn / (fp + tn)) if tp / (tp + fn) >= 0.8 else np.nan


AT_AN_EDGE = [
    (ratio_above_recall, (8, 0, 2, 90), (8, 1, 2, 89)),
    (lambda tp, fp, fn: tp / fp if fn <= 2 else np.nan, (8, 0, 2, 90), (8, 1, 2, 89)),
    (lambda tp, fp, fn: tp / fp if fn == 0 else -np.inf, (10, 0, 0, 90), (10, 1, 0, 89)),
    (
        lambda tp, fp, fn, tn: odds(tp, fp, fn, tn) if tp / (tp + fp) >= 0.8 else np.nan,
        *((8, 2, 0, 90), (8, 2, 1, 90)),
    ),
    (
        lambda tp, fp, fn, tn: tp / fp if fp + fn <= 0.1 * (tp + fp + fn + tn) else np.nan,
        *((8, 0, 10, 82), (8, 1, 9, 82)),
    ),
]


@pytest.mark.parametrize(("formula", "at_pole", "worse"), AT_AN_EDGE)
def test_a_pole_that_only_just_meets_its_constraint_is_still_the_better(formula, at_pole, worse):
    measure = agg.make_measure(formula, greater_is_better=True)
    assert smoothed(measure, *worse) < smoothed(measure, *at_pole) < np.inf


@pytest.mark.parametrize(
    "formula",
    [
        lambda tp, fp, fn: tp / fp if tp / (tp + fn) > 0.8 else np.nan,
        lambda tp, fp: tp / fp if tp + fp > 8 else np.nan,
    ],
)
def test_a_pole_that_only_just_breaks_its_constraint_is_the_worst(formula):
    assert smoothed(agg.make_measure(formula, greater_is_better=True), 8, 0, 2, 90) == -np.inf


@quiet
def test_a_constraint_in_the_formula_gives_the_threshold_of_at_least():
    y, scores = np.repeat([1, 0, 1], [2, 10, 8]), np.arange(20) / 20
    expected = agg.best_threshold(y, scores, "lr_plus", at_least={"recall": 0.8}).threshold
    assert agg.best_threshold(y, scores, ratio_above_recall).threshold == expected == approx(0.575)


def test_a_function_of_the_matrix_is_told_of_an_empty_row():
    y, p = [0, 0, 1, 1], [0, 2, 1, 1]
    plain, skipping = (
        agg.make_measure(lambda m, least=least: least(m.diagonal() / m.sum(axis=1)), input="matrix")
        for least in (np.min, np.nanmin)
    )
    with warns(
        "undefined_empty_rows",
        UndefinedMetricWarning,
        match="no sample is of the class 2.*numpy.nanmin",
    ):
        assert np.isnan(agg.score(y, p, plain, undefined="smooth_warn"))
    assert agg.score(y, p, skipping, undefined="smooth_warn") == 0.5


@pytest.mark.parametrize("formula", [odds, lambda tp, fp, fn, tn: tp / (tp + fn) * (fp + tn) / fp])
def test_under_a_budget_of_alerts_the_perfect_model_is_the_best(formula):
    measure = agg.make_measure(
        lambda tp, fp, fn, tn: formula(tp, fp, fn, tn) if tp + fp <= 10 else np.nan,
        greater_is_better=True,
    )
    values = [smoothed(measure, tp, 0, 10 - tp, 90) for tp in range(5, 11)]
    assert (np.diff(values) > 0).all()
