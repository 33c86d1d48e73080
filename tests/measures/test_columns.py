"""Formulas with columns, held to a plain loop over the samples."""

import math
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

import sklearn_aggmetrics as agg

from ..warned import warns

approx = pytest.approx


def profit(tp, fp, *, amount):
    return amount * tp - 10 * (tp + fp)


def caught(tp, fn, *, amount):
    return amount * tp / (amount * (tp + fn))


def capped(tp, fp, fn, tn, *, amount, rate, fee=2):
    loss = np.minimum(amount, 50) * fn + (rate * amount + fee) * fp
    return 7 - loss / (tp + fp + fn + tn)


def with_branch(tp, fp, *, amount):
    if tp + fp == 0:
        return 0
    return math.sqrt(abs(amount * tp)) - (np.where(amount > 20, 2, 1) * fp) / 4


def by_loop(formula, y, p, weights, frame):
    """Compute each formula above from its definition."""
    rows = list(zip(y, p, weights, frame["amount"], frame["rate"], strict=True))

    def total(true, predicted, of=lambda amount, rate: 1):
        return sum(w * of(a, r) for t, q, w, a, r in rows if (t, q) == (true, predicted))

    found, missed = (total(1, predicted, lambda a, r: a) for predicted in (1, 0))
    if formula is profit:
        return found - 10 * (total(1, 1) + total(0, 1))
    if formula is caught:
        return found / (found + missed)
    if formula is capped:
        loss = total(1, 0, lambda a, r: min(a, 50)) + total(0, 1, lambda a, r: r * a + 2)
        return 7 - loss / sum(weights)
    return math.sqrt(abs(found)) - total(0, 1, lambda a, r: 2 if a > 20 else 1) / 4


def case(seed, n_samples=120):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_samples) < 0.4) * 1
    scores = ((rng.random(n_samples) + 0.5 * y) / 1.5).round(2)
    frame = pd.DataFrame({"score": scores, "amount": rng.lognormal(3, 1, n_samples)})
    frame["rate"] = rng.random(n_samples)
    frame.loc[:3, "amount"] *= -1  # refunds
    return y, scores, rng.uniform(0.5, 2, n_samples) if seed % 2 else np.ones(n_samples), frame


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Its probability is the first column of X."""

    def __init__(self, threshold=0.5):
        self.threshold = threshold

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        scores = np.asarray(X)[:, 0].astype(float)
        return np.column_stack([1 - scores, scores])

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] >= self.threshold) * 1]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("formula", [profit, caught, capped, with_branch])
def test_every_entry_point_equals_a_loop(formula, seed):
    y, scores, weights, frame = case(seed)
    measure = agg.make_measure(formula, greater_is_better=True)
    data, p = {"sample_weight": weights, "sample_data": frame}, scores >= 0.5
    expected = by_loop(formula, y, p, weights, frame)
    matrix = pickle.loads(pickle.dumps(agg.IndicatorMatrix(y, scores, **data)))
    other = agg.IndicatorMatrix(y, scores, threshold=0.3, **data)
    lazy = dd.from_pandas(frame.assign(y=y, w=weights), npartitions=3)
    search = agg.MeasureSearchCV(FirstColumn(), {}, measure=measure, cv=3)
    search.fit(frame, y, sample_weight=weights)
    found = [
        agg.score(y, scores, formula, **data),
        agg.score(y, p, measure, sample_weight=weights, sample_data=pl.from_pandas(frame)),
        agg.score(lazy.y, lazy.score, measure, sample_weight=lazy.w, sample_data=lazy),
        matrix.compute(measure),
        matrix.report([measure]).iloc[0, 0],
        agg.confidence_interval(matrix, measure, n_resamples=200).estimate,
        agg.compare({"a": matrix, "b": other}, measure, n_resamples=200).scores.iloc[0, 0],
        agg.make_scorer(measure)(FirstColumn().fit(frame, y), frame, y, sample_weight=weights),
        search.best_score_,
        search.rank(n_resamples=200)["score"][0],
        search.score(frame, y, weights),
    ]
    assert found == approx([expected] * len(found))

    table = agg.threshold_table(y, scores, [measure], **data).iloc[:, 0]
    each = [by_loop(formula, y, scores >= level, weights, frame) for level in table.index]
    assert table.tolist() == approx(each)
    if formula is not caught:
        assert agg.best_threshold(y, scores, measure, **data).score == approx(max(each))

    by = np.arange(len(y)) % 3
    report = agg.evaluate(y, scores, [measure], by=by, baseline=True, **data).to_frame()
    for segment, at in enumerate(by == np.arange(3)[:, None]):
        own, never, always = (
            by_loop(formula, y[at], predicted[at], weights[at], frame[at])
            for predicted in (p, 0 * y, 0 * y + 1)
        )
        assert report.loc[segment, ["value", "baseline"]].tolist() == approx(
            [own, max(never, always)]
        )
    keys = dd.from_pandas(pd.Series(by), npartitions=3)
    on_dask = agg.evaluate(
        lazy.y, lazy.score, [measure], by=keys, sample_weight=lazy.w, sample_data=lazy
    )
    assert on_dask.to_frame()["value"].tolist() == approx(report["value"].tolist())


def test_known_values():
    y, scores = [0, 1, 0, 1, 1, 0], [0.1, 0.3, 0.4, 0.6, 0.8, 0.9]
    data = {"sample_data": {"amount": [10, 500, 20, 30, 40, 15]}}
    assert (
        agg.best_threshold(y, scores, lambda tp, fp, *, amount: amount * tp - 5 * fp, **data).score
        == 560
    )
    assert agg.score(y, scores, caught, threshold=0.5, **data) == approx(70 / 570)
    best = agg.best_threshold(
        [1, 1, 1, 0, 0, 0],
        [0.9, 0.8, 0.7, 0.3, 0.2, 0.1],
        lambda tp, fp, *, amount: amount * (tp - fp),
        at_most={"selection_rate": 0.5},
        sample_data={"amount": [20, 900, 80, 5, 5, 5]},
    )
    assert best.score == 1000


def test_classes_masks_and_prevalence():
    y, scores, _, frame = case(0)
    expected = agg.score(y, scores, profit, sample_data=frame)
    words = np.array(["ok", "fraud"])
    assert agg.score(
        words[y], words[(scores >= 0.5) * 1], profit, pos_label="fraud", sample_data=frame
    ) == approx(expected)
    assert agg.score(y == 1, scores >= 0.5, profit, sample_data=frame) == approx(expected)
    padded = {"amount": [*frame["amount"], None]}
    mask = [True] * len(y) + [False]
    assert agg.score([*y, 1], [*scores, 1], profit, mask=mask, sample_data=padded) == approx(
        expected
    )
    weights = np.where(y, 0.1 / y.mean(), 0.9 / (1 - y.mean()))
    reweighted = agg.score(y, scores, profit, prevalence=0.1, sample_data=frame)
    assert reweighted == approx(by_loop(profit, y, scores >= 0.5, weights, frame))


@pytest.mark.parametrize(
    ("sample_data", "message"),
    [
        (None, "column 'amount', but no sample_data"),
        ({"amounts": [1, 2]}, "column 'amount'.*Did you mean 'amounts'"),
        ({"amount": ["a", "b"]}, "'amount'.* must hold numbers"),
        ({"amount": [1, 2, 3]}, "'amount'.* has 3"),
        ({"amount": [1, np.nan]}, "'amount'.* is missing or infinite for sample 1"),
        (np.ones((2, 2)), "names no columns"),
    ],
)
def test_a_bad_column_is_refused_by_name(sample_data, message):
    with pytest.raises(ValueError, match=message):
        agg.score([0, 1], [0, 1], profit, sample_data=sample_data)
    with pytest.raises(ValueError, match=message):
        agg.IndicatorMatrix([0, 1], [0, 1], sample_data=sample_data).compute(profit)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda tp, fp, *, amount: amount * (tp / (tp + fp)), "combined with a total"),
        (lambda tp, *, amount: amount * (tp + 1), "combined with a total"),
        (lambda tp, *, amount: tp + amount, "added to a count"),
        (lambda tp, *, amount: amount.mean() * tp, "For a mean"),
        (lambda tp, *, amount: np.sum(amount) * tp, "only elementwise"),
        (lambda tp, *, amount: min(amount, 500) * tp, "np.minimum"),
        (lambda tp, *, amount: amount, "must multiply a count"),
    ],
)
def test_what_is_no_sum_over_the_samples_is_refused(formula, message):
    with pytest.raises(TypeError, match=message):
        agg.make_measure(formula)


def test_other_tasks_and_counts_say_why_they_refuse():
    data = {"sample_data": {"amount": [1, 2, 3]}}
    for y in ([0, 1, 2], np.eye(3, dtype=int)):
        with pytest.raises(ValueError, match="serves two classes"):
            agg.score(y, y, profit, **data)
    with pytest.raises(ValueError, match="Leave the operator out"):
        agg.score([0, 1, 1], [0, 1, 1], profit, "macro", **data)
    with pytest.raises(ValueError, match="Counts keep no samples"):
        agg.Counts.from_predictions([0, 1, 1], [0, 1, 1], **data)
    with pytest.raises(ValueError, match="counts alone"):
        agg.IndicatorMatrix([0, 1, 1], [0, 1, 1], **data).counts.compute(profit)


def test_the_direction_is_inferred_and_the_other_properties_are_none():
    measure = agg.make_measure(profit)
    assert (measure.greater_is_better, measure.columns) == (True, ("amount",))
    assert (measure.decomposable, measure.skew_invariant, measure.tn_dependent_at_zero) == (
        None,
    ) * 3
    assert (
        agg.make_measure(lambda fp, fn, *, amount: amount * fn + 3 * fp).greater_is_better is False
    )
    assert agg.make_measure(caught).greater_is_better
    for formula in (lambda tp, *, amount: (amount - 10) * tp, lambda tp, fp, *, a: a * (tp + fp)):
        with pytest.raises(ValueError, match="greater_is_better"):
            agg.make_measure(formula)


def test_a_model_that_predicts_nothing_is_smoothed_in_a_choice():
    def precision(tp, fp, *, amount):
        return amount * tp / (amount * (tp + fp))

    value = agg.make_measure(precision)([0, 1], [0, 0], sample_data={"amount": [3, 1]})
    assert value == approx(0.25)


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_a_scoring_string_takes_the_column_from_x(container, n_jobs):
    y, scores, weights, frame = case(0)
    agg.register_measure("profit", profit)
    search = GridSearchCV(
        FirstColumn(), {"threshold": [0.5]}, scoring="profit", cv=KFold(2), n_jobs=n_jobs
    )
    expected = by_loop(profit, y, scores >= 0.5, weights, frame)
    assert 2 * search.fit(container(frame), y).best_score_ == approx(expected)
    assert "profit" not in agg.IndicatorMatrix(y, scores).report().index


def test_sample_data_overrides_x():
    y, _, _, frame = case(0)
    doubled = frame.assign(amount=2 * frame["amount"])
    expected = cross_validate(FirstColumn(), doubled, y, scoring=agg.make_scorer(profit))
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = agg.make_scorer(profit).set_score_request(sample_data=True)
        found = cross_validate(
            FirstColumn(), frame, y, scoring=scorer, params={"sample_data": doubled}
        )
    assert found["test_score"] == approx(expected["test_score"])
    model = agg.PerLabelThresholdClassifierCV(FirstColumn(), measure=profit)
    from_x = model.fit(doubled, y).predict(doubled)
    model.fit(frame.to_numpy(), y, sample_data=doubled)
    assert np.array_equal(model.predict(frame.to_numpy(), sample_data=doubled), from_x)
    search = agg.MeasureSearchCV(FirstColumn(), {}).fit(frame, y)
    assert search.rank(profit, sample_data=doubled)["score"][0] == approx(
        sum(expected["test_score"])
    )


def test_a_bare_array_and_a_standardised_column_are_noticed():
    y, _, _, frame = case(0)
    search = agg.MeasureSearchCV(LogisticRegression(), {}, measure=profit)
    with pytest.raises(ValueError, match="X is of type ndarray"):
        search.fit(frame.to_numpy(), y)
    selector = SequentialFeatureSelector(FirstColumn(), scoring=agg.make_scorer(profit))
    with pytest.warns(UserWarning, match="such as feature selectors"):
        selector.fit(frame, y)
    for scaler in (StandardScaler(), RobustScaler()):
        with warns("standardised_column", match="Put the pipeline inside the search"):
            make_pipeline(scaler.set_output(transform="pandas"), search).fit(frame, y)


def test_the_display_of_an_estimator_finds_the_column_in_X():
    y, _, _, frame = case(0)
    model = LogisticRegression().fit(frame, y)
    best = agg.best_threshold(y, model.predict_proba(frame), profit, sample_data=frame)
    display = agg.ThresholdDisplay.from_estimator(model, frame, y, profit)
    assert display.best_score == approx(best.score)


@pytest.mark.parametrize("statistic", [np.mean, np.nanmedian, np.max])
def test_a_statistic_of_what_is_a_total_already_is_refused(statistic):
    with pytest.raises(TypeError, match="divide it by tp"):
        agg.make_measure(lambda tp, fp, *, amount: statistic(amount * tp - 10 * fp))


def test_a_column_without_its_star_is_told_so():
    with pytest.raises(TypeError, match=r"Put \* before a column"):
        agg.make_measure(lambda tp, fp, amount: amount * tp - 10 * fp)


def test_a_boosting_metric_refuses_columns():
    with pytest.raises(ValueError, match="gives a metric no features"):
        agg.xgboost_metric(profit)
