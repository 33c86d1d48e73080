"""A total does not depend on ``cv``, and a limit means in ``rank`` what it meant in ``fit``."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import sklearn_aggmetrics as agg
from tests.search.models import Column, columns, noisy_scores

SPLITTERS = {
    "time series": TimeSeriesSplit(3),
    "a fifth": 0.2,
    "overlapping": ShuffleSplit(4, test_size=0.1, random_state=0),
    "repeated": RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
}


def samples(n_samples, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, 1))
    return X, (rng.random(n_samples) < expit(2 * X[:, 0] - 2)) * 1


X, y = samples(10_000, 0)
NEW_X, NEW_y = samples(10_000, 1)


def alerts(tp, fp):
    return tp + fp


def profit(tp, fp):
    return 10 * tp - 20 * fp


def search(**options):
    options = {"tune_threshold": True, "random_state": 0, **options}
    return agg.MeasureSearchCV(LogisticRegression(), {}, **options)


@pytest.mark.parametrize("cv", SPLITTERS.values(), ids=SPLITTERS)
def test_a_budget_is_for_as_many_samples_as_fit_was_given(cv):
    goal = {"measure": "recall", "at_most": {alerts: 1000}, "cv": cv, "random_state": 0}
    for model in (search(**goal), agg.PerLabelThresholdClassifierCV(LogisticRegression(), **goal)):
        assert model.fit(X, y).predict(NEW_X).sum() == pytest.approx(1000, rel=0.15)


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("cv", SPLITTERS.values(), ids=SPLITTERS)
def test_a_total_is_that_of_as_many_new_samples(cv, tune):
    fitted = search(measure=lambda tp, fp: 10 * tp - fp, cv=cv, tune_threshold=tune).fit(X, y)
    found = [
        fitted.best_score_,
        fitted.rank(n_resamples=100)["score"].item(),
        fitted.corrected_score(n_resamples=100).estimate,
    ]
    np.testing.assert_allclose(found, fitted.score(NEW_X, NEW_y), rtol=0.1)


def test_a_total_is_of_the_whole_weight_and_that_of_a_fold_is_its_own():
    weights, train, test = np.linspace(1, 3, len(y)), np.arange(8000), np.arange(8000, 10_000)
    fitted = search(measure=profit, cv=[(train, test)], tune_threshold=False)
    fitted.fit(X, y, sample_weight=weights)
    model = LogisticRegression().fit(X[train], y[train], weights[train])
    of_fold = agg.score(y[test], model.predict(X[test]), profit, sample_weight=weights[test])
    assert fitted.cv_results_["split0_test_score"].item() == pytest.approx(of_fold)
    assert fitted.best_score_ == pytest.approx(of_fold * weights.sum() / weights[test].sum())


def test_a_budget_of_money():
    def spent(tp, fp, *, fee):
        return fee * (tp + fp)

    fees = {"fee": np.random.default_rng(2).uniform(1, 9, len(y))}
    fitted = search(measure="recall", at_most={spent: 5000}, cv=0.2).fit(X, y, sample_data=fees)
    found = agg.score(NEW_y, fitted.predict(NEW_X), spent, sample_data=fees)
    assert found == pytest.approx(5000, rel=0.15)


@pytest.mark.parametrize(
    ("side", "total", "of_a_fifth"),
    [
        ("at_most", {alerts: 1000}, {alerts: 200}),
        ("at_least", {"precision": 0.8}, {"precision": 0.8}),
    ],
)
def test_a_confidence_bound_has_only_the_evidence_of_the_tested_samples(side, total, of_a_fifth):
    scores, test = expit(2 * X - 2), np.arange(8000, 10_000)
    goal = {"measure": "recall", "confidence_level": 0.95}
    fitted = agg.PerLabelThresholdClassifierCV(
        Column(), cv=[(np.arange(8000), test)], **goal, **{side: total}
    )
    rule = agg.tune_rule(y[test], scores[test, 0], **goal, **{side: of_a_fifth})
    assert fitted.fit(scores, y).rule_.thresholds == pytest.approx(rule.thresholds)


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize(
    ("task", "measure", "operator", "ranked_by", "floor"),
    [
        ("binary", "recall", "binary", "recall_macro", 0.72),
        ("binary", "recall_macro", "macro", "recall", 0.72),
        ("multiclass", "f1_micro", "micro", "f1_macro", 0.62),
        ("multilabel", "recall_macro", None, "recall_micro", 0.62),
        ("multilabel", "recall_micro", "micro", "recall_macro", 0.62),
    ],
)
def test_a_limit_keeps_its_operator_in_a_ranking(task, measure, operator, ranked_by, floor, tune):
    X, y = noisy_scores(task, 300, 6, signal=1.3)

    def fitted(measure, limited):
        options = {"cv": KFold(2), "tune_threshold": tune, "at_least": {limited: floor}}
        return agg.MeasureSearchCV(Column(), columns(6), measure=measure, **options).fit(X, y)

    ranking = fitted(measure, "precision").rank(ranked_by, n_resamples=100, random_state=0)
    expected = fitted(ranked_by, ("precision", operator)).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ranking["score"].sort_index(), expected)
