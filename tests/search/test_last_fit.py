"""The model that a tuning estimator returns keeps the limits that were tuned on its folds."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import sklearn_aggmetrics as agg
from tests.benchmarks.limits import LIMITS, MODELS, SPLITTERS, excess, population
from tests.search.models import data

X, y, _ = population(np.random.default_rng(0), 1500)
X_NEW, Y_NEW, _ = population(np.random.default_rng(1), 10_000)
BUDGET = {"measure": "recall", "at_most": {"selection_rate": 0.1}}
both_tuners = pytest.mark.parametrize("searches", [False, True])


def tuner(searches, model, **options):
    if searches:
        return agg.MeasureSearchCV(model, {}, tune_threshold=True, **options)
    return agg.PerLabelThresholdClassifierCV(model, **options)


def model_of(fitted):
    return getattr(fitted, "best_estimator_", fitted).estimator_


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize(
    ("model", "limit"),
    [
        *(("ridge, alpha=1e4", limit) for limit in LIMITS),
        pytest.param("50 neighbours", "budget", marks=pytest.mark.slow),
    ],
)
def test_a_limit_holds_on_new_data(model, limit, splitter):
    plain, confident = (
        [excess(MODELS[model], SPLITTERS[splitter], limit, level, run) for run in range(6)]
        for level in (None, 0.95)
    )
    assert np.mean(plain) <= 0.1
    assert np.count_nonzero(np.less_equal(confident, 0)) >= 5


@both_tuners
@pytest.mark.parametrize("budget", [0.05, 0.4])
def test_the_mean_of_folds_of_unequal_size_spends_its_budget(searches, budget):
    X, y, _ = population(np.random.default_rng(2), 20_000)
    options = {"at_most": {"selection_rate": budget}, "cv": SPLITTERS["time series"]}
    model = tuner(
        searches, RidgeClassifier(1e6), measure="recall", confidence_level=0.99, **options
    )
    assert 0.8 * budget < model.fit(X, y).predict(X).mean() < budget


@both_tuners
@pytest.mark.parametrize("model", [RidgeClassifier(1e4), LogisticRegression(C=1e-3)])
def test_the_last_fit_is_the_bare_model_and_spends_its_budget(searches, model):
    fitted = tuner(searches, model, cv=2, **BUDGET).fit(X, y)
    np.testing.assert_allclose(model_of(fitted).coef_, clone(model).fit(X, y).coef_)
    assert fitted.predict(X_NEW).mean() == pytest.approx(0.1, abs=0.015)


@both_tuners
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_thresholds_with_no_limit_suit_the_last_fit(searches, task):
    X, y = data(task, 3000)
    fitted = tuner(searches, LogisticRegression(C=1e-4), cv=2, operator="macro").fit(X, y)
    best = agg.best_threshold(y, model_of(fitted).predict_proba(X), "f1", "macro")
    assert fitted.score(X, y) > best.score - 0.02


@both_tuners
def test_a_confident_limit_is_for_the_mean_of_the_folds_models(searches):
    splits = list(StratifiedKFold(3).split(X, y))
    fitted = tuner(searches, GaussianNB(), cv=splits, confidence_level=0.95, **BUDGET).fit(X, y)
    models = cross_validate(GaussianNB(), X, y, cv=splits, return_estimator=True)["estimator"]
    mean = np.mean([model.predict_proba(X_NEW) for model in models], axis=0)
    stored = pickle.dumps(model_of(fitted))
    assert b"sklearn_aggmetrics._" not in stored
    assert len(stored) < 2 * len(pickle.dumps(models))  # no samples, and no positions of them
    for model in (pickle.loads(stored), clone(model_of(fitted)).fit(X, y)):
        np.testing.assert_allclose(model.predict_proba(X_NEW), mean)
    np.testing.assert_array_equal(fitted.predict(X_NEW), mean[:, 1] >= fitted.thresholds_)


def test_a_newer_pickle_is_refused():
    model = agg.FoldAverageClassifier(GaussianNB())
    with pytest.raises(pickle.UnpicklingError, match="Upgrade"):
        model.__setstate__(model.__getstate__() | {"_version": 2})


@both_tuners
def test_a_frozen_model_stays_as_it_is(searches):
    frozen = FrozenEstimator(GaussianNB().fit(X_NEW, Y_NEW))
    fitted = tuner(searches, frozen, confidence_level=0.95, **BUDGET).fit(X, y)
    assert model_of(fitted).estimator is frozen.estimator


@pytest.mark.parametrize("level", [None, 0.9])
def test_a_precomputed_kernel_gives_the_same_predictions(level):
    train, new = X[:300], X_NEW[:200]
    linear, kernel = (
        tuner(False, SVC(C=0.01, kernel=kind), confidence_level=level, **BUDGET)
        for kind in ("linear", "precomputed")
    )
    expected = linear.fit(train, y[:300]).predict(new)
    assert kernel.fit(train @ train.T, y[:300]).n_features_in_ == 300
    np.testing.assert_array_equal(kernel.predict(new @ train.T), expected)


@pytest.mark.parametrize("level", [None, 0.95])
def test_with_no_threshold_to_move_the_folds_vote(level):
    options = {"measure": "recall", "at_most": {"selection_rate": 0.02}, "confidence_level": level}
    grid, labels = {"C": [0.005]}, np.array(["no", "yes"])[y]
    search = agg.MeasureSearchCV(LogisticRegression(), grid, cv=2, pos_label="yes", **options)
    assert LogisticRegression(C=0.005).fit(X, y).predict(X_NEW).mean() > 0.03
    assert 0 < np.mean(search.fit(X, labels).predict(X_NEW) == "yes") < 0.02
    assert search.best_estimator_.voting == "hard"


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_equal_folds_predict_as_their_model_does(voting):
    X, Y = data("multilabel")
    model, everything = MultiOutputClassifier(GaussianNB()), [(np.arange(120), np.arange(2))] * 3
    average = agg.FoldAverageClassifier(model, cv=everything, voting=voting).fit(X, Y)
    np.testing.assert_array_equal(average.predict(X), model.fit(X, Y).predict(X))


def test_a_fold_that_lacks_a_class_gives_it_no_probability():
    X, y = np.arange(9.0)[:, None], np.repeat([0, 1, 2], 3)
    average = agg.FoldAverageClassifier(GaussianNB(), cv=KFold(3)).fit(X, y)
    assert average.predict_proba(X[:1])[0] == pytest.approx([2 / 3, 1 / 3, 0], abs=0.01)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [agg.FoldAverageClassifier(LogisticRegression(), cv=2)],
    expected_failed_checks=lambda _: {
        "check_decision_proba_consistency": "Means of margins and of probabilities rank otherwise."
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


class TwoLogits(RidgeClassifier):
    """Adds to both classes' scores a term that says nothing of the class."""

    def decision_function(self, X):
        return super().decision_function(X)[:, None] * [-0.5, 0.5] + 5 * X[:, 4:]


@both_tuners
@pytest.mark.parametrize(
    "options", [{}, {"pos_label": 0}, {"confidence_level": 0.9, **BUDGET}], ids=str
)
def test_two_logits_count_by_their_difference(searches, options):
    one, two = (tuner(searches, m, **options).fit(X, y) for m in (RidgeClassifier(), TwoLogits()))
    np.testing.assert_allclose(two.thresholds_, one.thresholds_)
    np.testing.assert_array_equal(two.predict(X_NEW), one.predict(X_NEW))
    assert two.predict(X_NEW[:1]) == one.predict(X_NEW[:1])
