"""Scorers and scoring strings, in everything of scikit-learn's that takes ``scoring=``."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifierCV
from sklearn.utils.fixes import parse_version

import sklearn_aggmetrics as agg

from ..warned import warns

X, y = make_classification(90, 4, weights=[0.6], flip_y=0.2, random_state=0)
model = LogisticRegression()
GRID = {"C": [0.01, 1]}


class Echo(ClassifierMixin, BaseEstimator):
    """Predicts its input."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.asarray(X)


def searched(search, *grid, **options):
    def run(scoring, y):
        fitted = search(model, *grid, scoring=scoring, cv=2, **options).fit(X, y)
        return fitted.cv_results_["mean_test_score"]

    return run


def boosted(scoring, y):
    options = {"early_stopping": True, "max_iter": 3, "min_samples_leaf": 3, "random_state": 0}
    return HistGradientBoostingClassifier(scoring=scoring, **options).fit(X, y).train_score_


def logistic_path(scoring, y):
    fitted = LogisticRegressionCV(Cs=2, cv=2, scoring=scoring).fit(X, y)
    scores = fitted.scores_
    return [
        *np.ravel([*scores.values()] if isinstance(scores, dict) else scores),
        fitted.score(X, y),
    ]


CONSUMERS = {
    "GridSearchCV": searched(ms.GridSearchCV, GRID),
    "RandomizedSearchCV": searched(ms.RandomizedSearchCV, GRID, n_iter=2, random_state=0),
    "HalvingGridSearchCV": searched(ms.HalvingGridSearchCV, GRID, random_state=0),
    "HalvingRandomSearchCV": searched(
        ms.HalvingRandomSearchCV, GRID, n_candidates=2, min_resources=40, random_state=0
    ),
    "cross_val_score": lambda s, y: ms.cross_val_score(model, X, y, scoring=s),
    "cross_validate": lambda s, y: ms.cross_validate(model, X, y, scoring=[s])[f"test_{s}"],
    "check_scoring": lambda s, y: metrics.check_scoring(model, s)(Echo().fit(X, y), y[::-1], y),
    "learning_curve": lambda s, y: ms.learning_curve(model, X, y, scoring=s, train_sizes=[40])[2],
    "validation_curve": lambda s, y: ms.validation_curve(
        model, X, y, scoring=s, param_name="C", param_range=[1]
    ),
    "permutation_test_score": lambda s, y: ms.permutation_test_score(
        model, X, y, scoring=s, n_permutations=2
    )[1],
    "permutation_importance": lambda s, y: (
        permutation_importance(LogisticRegression().fit(X, y), X, y, scoring=s, random_state=0)
    )["importances"],
    "RFECV": lambda s, y: RFECV(model, scoring=s, cv=2).fit(X, y).cv_results_["mean_test_score"],
    "SequentialFeatureSelector": lambda s, y: (
        SequentialFeatureSelector(model, scoring=s, cv=2).fit(X, y).support_
    ),
    "LogisticRegressionCV": logistic_path,
    "RidgeClassifierCV": lambda s, y: RidgeClassifierCV(scoring=s, cv=3).fit(X, y).best_score_,
    "RidgeClassifierCV, leave-one-out": lambda s, y: (
        RidgeClassifierCV(scoring=s).fit(X, y).best_score_
    ),
    "HistGradientBoostingClassifier": boosted,
    "TunedThresholdClassifierCV": lambda s, y: (
        ms.TunedThresholdClassifierCV(model, scoring=s, cv=2, thresholds=9).fit(X, y).best_score_
    ),
}
# Of two classes, the leave-one-out search shows no scorer the true labels.
ONLY_FOR = {"TunedThresholdClassifierCV": 2, "RidgeClassifierCV, leave-one-out": 3}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
@pytest.mark.parametrize(
    ("consumer", "classes"),
    [
        (consumer, classes)
        for consumer in CONSUMERS
        for classes in ([0, 1], [1, 2], ["ash", "elm", "oak"])
        if len(classes) == ONLY_FOR.get(consumer, len(classes))
    ],
    ids=str,
)
def test_a_string_of_ours_scores_as_scikit_learns_own(consumer, classes):
    agg.register_measure("own", lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn), fallback=0)
    run, target = CONSUMERS[consumer], np.array(classes)[y]
    suffix = "_macro" if len(classes) > 2 else ""
    target[X[:, 0] > 0.5] = classes[-1]
    expected = run(f"f1{suffix}", target)
    assert np.isfinite(expected).all()
    assert_allclose(run(f"own{suffix}", target), expected, atol=1e-12)
    assert_allclose(run(f"dice{suffix}", target), expected, atol=1e-12)


@pytest.mark.parametrize("name", agg.list_measures())
@pytest.mark.filterwarnings("ignore:In .* a miss costs")
def test_every_name_has_its_strings_with_the_right_sign(name):
    measure, predicted = agg.get_measure(name), np.roll(y, 1)
    prefix, sign = ("", 1) if measure.greater_is_better else ("neg_", -1)
    for alias in (name, *measure.aliases):
        assert (alias in metrics.get_scorer_names()) == measure.greater_is_better
        for operator in ("binary", "micro", "macro", "weighted", "samples"):
            string = prefix + alias + ("" if operator == "binary" else f"_{operator}")
            if string == f"{name}_samples" and name in ("precision", "recall", "f1", "jaccard"):
                continue  # scikit-learn's own, which is for multilabel data only
            actual = metrics.get_scorer(string)(Echo().fit(X, y), predicted, y)
            assert actual == approx(sign * agg.score(y, predicted, name, operator))


def test_strings_on_known_values():
    truth, predicted = [0, 0, 1, 2], [0, 1, 1, 1]
    echo = Echo().fit(None, truth)
    assert metrics.get_scorer("specificity_macro")(echo, predicted, truth) == approx(7 / 9)
    assert metrics.get_scorer("npv_macro")(echo, predicted, truth) == approx(29 / 36)
    assert metrics.get_scorer("balanced_accuracy")(echo, predicted, truth) == 0.5  # mean recall


def test_a_measure_is_a_score_function():
    truth, predicted = ["ash", "ash", "elm", "oak"], ["ash", "elm", "elm", "oak"]
    scorer = metrics.make_scorer(agg.get_measure("f1"), operator="macro")
    assert scorer(Echo().fit(None, truth), predicted, truth) == approx(7 / 9)
    assert "f1" in repr(scorer)


def test_make_scorer_passes_its_options_on():
    truth, predicted = ["a", "a", "b"], ["a", "a", "a"]
    echo = Echo().fit(None, truth)
    assert agg.make_scorer("fdr", pos_label="a")(echo, predicted, truth) == approx(-1 / 3)
    scorer = agg.make_scorer("precision", "macro", labels=["b"], undefined=0.3)
    assert scorer(echo, predicted, truth) == 0.3


@pytest.mark.parametrize(
    "options", [{"operator": None}, {"operator": "mean"}, {"undefined": np.nan}, {"labels": [1, 1]}]
)
def test_make_scorer_refuses_bad_options_before_any_fit(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        agg.make_scorer("f1", **options)


def test_a_removed_string_is_refused():
    agg.register_measure("own", lambda tp, fp, fn, tn: tp)
    agg.unregister_measure("own")
    with pytest.raises(ValueError, match="'scoring' parameter"):
        ms.cross_val_score(model, X, y, scoring="own")


def test_weights_reach_the_score():
    weights = np.random.default_rng(0).random(len(y))
    train, test = np.arange(45), np.arange(45, 90)
    predicted = LogisticRegression().fit(X[train], y[train], weights[train]).predict(X[test])
    expected = metrics.matthews_corrcoef(y[test], predicted, sample_weight=weights[test])
    cv = [(train, test)]
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = metrics.get_scorer("mcc").set_score_request(sample_weight=True)
        weighted = LogisticRegression().set_fit_request(sample_weight=True)
        params = {"sample_weight": weights}
        scores = ms.cross_val_score(weighted, X, y, scoring=scorer, cv=cv, params=params)
    assert scores[0] == approx(expected)
    if parse_version(sklearn.__version__) >= parse_version("1.7"):
        search = ms.GridSearchCV(model, {}, scoring=["mcc", "npv"], refit=False, cv=cv)
        assert search.fit(X, y, **params).cv_results_["mean_test_mcc"][0] == approx(expected)


def test_estimators_that_use_none_of_our_scorers_do_not_mention_us():
    agg.register_measure("own", lambda tp, fp, fn, tn: tp)
    search = ms.GridSearchCV(model, GRID, scoring="f1_macro").fit(X, y)
    assert b"aggmetrics" not in pickle.dumps(search)


def test_tuning_for_one_class_by_an_average_warns():
    X, y = np.arange(20.0)[:, None], np.array(["ham", "spam"] * 10)
    with warns("unused_pos_label"):
        agg.make_scorer("f2", "macro", pos_label="spam")
    with warns("unused_pos_label"):
        agg.PerLabelThresholdClassifierCV(
            LogisticRegression(), operator="macro", pos_label="spam"
        ).fit(X + 50 * (y == "spam")[:, None], y)


def test_a_measure_shows_its_scoring_string():
    measure = agg.register_measure("misses", lambda tp, fp, fn, tn: fn)
    assert "scoring='neg_misses'" in repr(measure)
