"""Scorers that apply a decision rule, against scikit-learn's metrics on decisions made by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx  # noqa: PT013
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

import sklearn_aggmetrics as agg

from ..routing import HAS_AUTO_REQUESTS, NO_AUTO_REQUESTS
from ..warned import warns

X, y = make_classification(120, 4, weights=[0.65], flip_y=0.2, random_state=0)
X3, y3 = make_classification(120, 5, n_informative=3, n_classes=3, random_state=0)
WEIGHTS = np.random.default_rng(0).random(120)
WHOLE = [(np.arange(120), np.arange(120))]


class Given(ClassifierMixin, BaseEstimator):
    """Its features are its probabilities."""

    n_calls = 0

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        self.n_calls += 1
        return np.asarray(X)

    def predict(self, X):
        return self.classes_[np.argmax(X, axis=1)]


def two_columns(scores):
    return np.column_stack([1 - np.asarray(scores), scores])


@pytest.mark.parametrize(
    ("classes", "pos_label"),
    [([0, 1], None), ([0, 1], 0), ([1, 2], None), ([False, True], None), (["b", "a"], "a")],
    ids=str,
)
@pytest.mark.parametrize(("model", "threshold"), [(GaussianNB(), 0.3), (RidgeClassifier(), -0.2)])
def test_a_threshold_applies_to_the_score_of_the_positive_class(
    classes, pos_label, model, threshold
):
    target = np.array(classes)[y]
    model = clone(model).fit(X, target)
    positive = 1 if pos_label is None else pos_label
    column = model.classes_.tolist().index(positive)
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)[:, column]
    else:
        scores = model.decision_function(X) * (1 if column else -1)
    truth, predicted = target == positive, scores >= threshold
    scorer = agg.make_scorer("f1", pos_label=pos_label, threshold=threshold)
    assert scorer(model, X, target) == approx(metrics.f1_score(truth, predicted))
    scorer = agg.make_scorer("fpr", pos_label=pos_label, threshold=threshold)
    assert scorer(model, X, target) == approx(-predicted[~truth].mean())


def test_response_method_chooses_the_scores():
    model = LogisticRegression().fit(X, y)
    scorer = agg.make_scorer("f1", threshold=0.3, response_method="decision_function")
    assert scorer(model, X, y) == approx(metrics.f1_score(y, model.decision_function(X) >= 0.3))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("floor", [0.5, 0.7, 0.8])
def test_the_best_recall_at_a_precision_is_that_of_the_curve(weights, floor):
    model = GaussianNB().fit(X, y)
    precision, recall, _ = metrics.precision_recall_curve(
        y, model.predict_proba(X)[:, 1], sample_weight=weights
    )
    scorer = agg.make_scorer("recall", threshold="best", at_least={"precision": floor})
    assert scorer(model, X, y, sample_weight=weights) == approx(recall[precision >= floor].max())


@pytest.mark.parametrize("measure", ["recall", "fnr"])
@pytest.mark.parametrize("threshold", [0.5, "best"])
def test_a_model_that_breaks_a_constraint_is_ranked_last(measure, threshold):
    truth, model = [0, 1, 0, 1], Given().fit(None, [0, 1])
    good, bad = two_columns([0.1, 0.2, 0.3, 0.9]), two_columns([0.9, 0.8, 0.7, 0.6])
    for limits in ({"at_least": {"precision": 0.8}}, {"at_most": {"fdr": 0.2}}):
        scorer = agg.make_scorer(measure, threshold=threshold, **limits)
        assert abs(scorer(model, good, truth)) == 0.5
        with warns("undefined_infeasible_fold", UserWarning, match="does not meet the constraints"):
            assert scorer(model, bad, truth) == -np.inf


@pytest.mark.parametrize("classes", [[0, 1, 2], [5, 7, 9], ["a", "b", "c"]], ids=str)
@pytest.mark.parametrize("lacking", [None, "fold", "model"])
def test_class_thresholds_and_top_k_when_a_class_is_lacking(classes, lacking):
    target, rest, thresholds = np.array(classes)[y3], y3 != 0, np.array([0.6, 0.1, 0.3])
    train, test = (rest if lacking == side else slice(None) for side in ("model", "fold"))
    model = GaussianNB().fit(X3[train], target[train])
    features, truth = X3[test], target[test]
    scores = pd.DataFrame(model.predict_proba(features), columns=model.classes_)
    scores = scores.reindex(columns=classes, fill_value=0)
    expected = metrics.f1_score(truth, (scores / thresholds).idxmax(axis=1), average="macro")
    for options in (
        {"threshold": thresholds},
        {"threshold": dict(zip(classes[::-1], thresholds[::-1], strict=True))},
        {"threshold": thresholds[::-1], "labels": classes[::-1]},
    ):
        scorer = agg.make_scorer("f1", "macro", undefined=0, **options)
        assert scorer(model, features, truth) == approx(expected)
    assert agg.make_scorer("recall", "micro", top_k=2)(model, features, truth) == approx(
        metrics.top_k_accuracy_score(truth, scores, k=2, labels=classes)
    )
    plain = agg.make_scorer("f1", "macro")(model, features, truth)
    for options in ({"top_k": 1}, {"threshold": [1, 1, 1]}):
        assert agg.make_scorer("f1", "macro", **options)(model, features, truth) == approx(plain)
    assert agg.make_scorer("f1", "macro", threshold="best")(model, features, truth) >= plain


def test_a_class_that_is_neither_true_nor_predicted_is_not_scored():
    model, scores = Given().fit(None, [0, 1, 2]), [[0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    for threshold in ([1, 1, 1], "best"):
        assert agg.make_scorer("f1", "macro", threshold=threshold)(model, scores, [1, 2]) == 1


def test_two_classes_of_which_the_fold_or_the_model_has_one():
    scorer = agg.make_scorer("label_accuracy", pos_label="spam", threshold=0.3)
    both, one = Given().fit(None, ["ham", "spam"]), Given().fit(None, ["ham"])
    assert scorer(both, two_columns([0.1, 0.2, 0.2, 0.4]), ["ham"] * 4) == 0.75
    assert scorer(both, two_columns([0.1, 0.2, 0.2, 0.4]), ["spam"] * 4) == 0.25
    assert scorer(one, [[1.0]] * 4, ["ham", "ham", "ham", "spam"]) == 0.75
    assert scorer(one, [[1.0]] * 4, ["ham"] * 4) == 1


@pytest.mark.parametrize("model", [KNeighborsClassifier(), OneVsRestClassifier(GaussianNB())])
def test_a_threshold_for_each_label(model):
    features, Y = make_multilabel_classification(80, n_classes=3, random_state=0)
    model, thresholds = clone(model).fit(features, Y), [0.3, 0.5, 0.7]
    scores = model.predict_proba(features)
    scores = np.array(scores)[:, :, 1].T if isinstance(scores, list) else scores
    expected = metrics.f1_score(Y, scores >= thresholds, average="macro")
    scorer = agg.make_scorer("f1", "macro", threshold=thresholds)
    assert scorer(model, features, Y) == approx(expected)
    best = [
        max(metrics.f1_score(t, s >= v) for v in set(s)) for t, s in zip(Y.T, scores.T, strict=True)
    ]
    scorer = agg.make_scorer("f1", "macro", threshold="best")
    assert scorer(model, features, Y) == approx(np.mean(best))


def test_precision_at_another_prevalence():
    truth, scores = [1] * 4 + [0] * 4, two_columns([0.9, 0.9, 0.9, 0.1, 0.9, 0.1, 0.1, 0.1])
    for options in ({}, {"threshold": 0.5}, {"threshold": "best"}):
        scorer = agg.make_scorer("precision", prevalence=0.01, **options)
        assert scorer(Given().fit(None, truth), scores, truth) == approx(1 / 34)


def test_another_prevalence_serves_scikit_learns_threshold_tuner():
    target, weights = np.array(["b", "a"])[y], np.where(y, 0.05 / y.mean(), 0.95 / (1 - y.mean()))

    def by_hand(y_true, y_pred, pos_label="a"):
        return metrics.f1_score(y_true, y_pred, pos_label=pos_label, sample_weight=weights)

    ours, theirs = (
        TunedThresholdClassifierCV(
            GaussianNB().fit(X, target), scoring=scorer, cv="prefit", refit=False, thresholds=9
        ).fit(X, target)
        for scorer in (
            agg.make_scorer("f1", pos_label="a", prevalence=0.05),
            metrics.make_scorer(by_hand),
        )
    )
    assert (ours.best_threshold_, ours.best_score_) == approx(
        (theirs.best_threshold_, theirs.best_score_)
    )
    saved = pickle.dumps(ours)
    assert b"sklearn_aggmetrics._" not in saved
    assert (pickle.loads(saved).predict(X) == theirs.predict(X)).all()
    with pytest.raises(ValueError, match="its own threshold"):
        ours.set_params(scoring=agg.make_scorer("f1", pos_label="a", threshold=0.3)).fit(X, target)


def test_one_hot_truth_is_scored_by_the_most_probable_class():
    scores = np.array([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.1, 0.1, 0.8]])
    model = Given().fit(None, [0, 1, 2])
    assert agg.make_scorer("f1", "macro", task="multiclass")(model, scores, np.eye(3)) == 1


def test_an_ordinal_model_gains_nothing_by_predicting_a_class_that_the_fold_lacks():
    scorer = agg.make_scorer("error_rate", "macro", task="ordinal")
    scale = np.array(["low", "mid", "high"])
    for names, hold in ((np.arange(3), list), (scale, lambda v: pd.Categorical(v, scale, True))):
        model, truth = Given().fit(None, names), np.array([0, 0, 1, 1])
        for predicted in ([0, 1, 0, 1], [0, 1, 0, 2]):
            scores = 1.0 * (names[predicted][:, None] == model.classes_)
            error = metrics.mean_absolute_error(truth, predicted)
            assert scorer(model, scores, hold(names[truth])) == -error / 2


def test_scorers_share_one_call_whatever_their_positive_class():
    scores, model = GaussianNB().fit(X, y).predict_proba(X), Given().fit(None, y)
    ours = {
        "zero": agg.make_scorer("f1", pos_label=0, threshold=0.3),
        "one": agg.make_scorer("f1", threshold=0.3),
        "best": agg.make_scorer("recall", threshold="best", at_most={"fpr": 0.1}),
        "top": agg.make_scorer("f1", top_k=1),
    }
    together = metrics.check_scoring(model, ours)(model, scores, y)
    assert model.n_calls == 1
    assert together == {name: scorer(model, scores, y) for name, scorer in ours.items()}
    other = metrics.make_scorer(
        metrics.average_precision_score, response_method="predict_proba", pos_label=0
    )
    expected = {**together, "other": other(model, scores, y)}
    for scorers in ({"other": other, **ours}, {**ours, "other": other}):
        assert metrics.check_scoring(model, scorers)(model, scores, y) == expected


def test_weights_are_routed_also_after_pickling():
    predicted = GaussianNB().fit(X, y).predict_proba(X)[:, 1] >= 0.3
    with sklearn.config_context(enable_metadata_routing=True, **NO_AUTO_REQUESTS):
        scorer = agg.make_scorer("f1", threshold=0.3)
        with pytest.raises((ValueError, TypeError), match=r"not explicitly set|not routed"):
            cross_validate(Given(), X, y, scoring=scorer, params={"sample_weight": WEIGHTS})
        saved = pickle.dumps(scorer.set_score_request(sample_weight="amount"))
        assert b"sklearn_aggmetrics._" not in saved
        scorers = {"weighted": pickle.loads(saved), "plain": agg.make_scorer("f1", threshold=0.3)}
        search = GridSearchCV(GaussianNB(), {}, scoring=scorers, cv=WHOLE, refit=False)
        results = clone(search).fit(X, y, amount=WEIGHTS).cv_results_
    for name, weights in (("weighted", WEIGHTS), ("plain", None)):
        expected = metrics.f1_score(y, predicted, sample_weight=weights)
        assert results[f"mean_test_{name}"][0] == approx(expected)


@pytest.mark.skipif(not HAS_AUTO_REQUESTS, reason="needs scikit-learn 1.10")
def test_weights_are_requested_by_default_as_scikit_learns_scorers_do():
    scorers = {"rule": agg.make_scorer("f1", threshold=0.5), "plain": agg.make_scorer("f1")}
    options = {"scoring": scorers | {"theirs": "f1"}, "params": {"sample_weight": WEIGHTS}}
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(GaussianNB(), X, y, cv=WHOLE, **options)
    predicted = GaussianNB().fit(X, y, WEIGHTS).predict(X)
    for name in ("rule", "plain", "theirs"):
        assert found[f"test_{name}"] == approx(
            [metrics.f1_score(y, predicted, sample_weight=WEIGHTS)]
        )


def test_a_saved_search_holds_its_formulas_and_options():
    agg.register_measure("false_alerts", lambda tp, fp, fn, tn: fp)
    limits = {"false_alerts": 1, (lambda tp, fp, fn, tn: fp, "micro"): 100}
    scorer = agg.make_scorer(lambda tp, fp, fn, tn: 5 * tp - fp, threshold="best", at_most=limits)
    limits["false_alerts"] = -1
    search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, scoring=scorer, cv=2).fit(X, y)
    saved = pickle.dumps(search)
    agg.unregister_measure("false_alerts")
    assert b"sklearn_aggmetrics._" not in saved
    assert 0 < clone(pickle.loads(saved)).fit(X, y).best_score_ == search.best_score_


def test_the_repr_shows_the_rule():
    scorer = agg.make_scorer("recall", threshold="best", at_least={"precision": 0.8})
    assert repr(scorer) == (
        "make_scorer('recall', 'binary', threshold='best', at_least={'precision': 0.8})"
    )


def test_the_default_rule_for_undefined_values_and_the_warning_on_costs_apply():
    model = GaussianNB().fit(X, y)
    scorer = agg.make_scorer(
        lambda tp, fp, fn, tn: tp / (tp + fp), threshold=2, response_method="predict_proba"
    )
    assert scorer(model, X, y) == approx(y.mean())
    for threshold in (0.3, "best"):
        scorer = agg.make_scorer(lambda tp, fp, fn, tn: 5 * fn + fp, "macro", threshold=threshold)
        with warns("cancelled_costs"):
            scorer(model, X, y)


def test_scores_of_pairs_of_classes_are_refused():
    model = SVC(decision_function_shape="ovo").fit(X3, y3)
    with pytest.raises(ValueError, match="'ovr'"):
        agg.make_scorer("recall", "micro", top_k=2)(model, X3, y3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": "auto"}, "or 'best'"),
        ({"threshold": np.nan}, "or 'best'"),
        ({"threshold": True}, "or 'best'"),
        ({"at_least": {"precision": 0.8}}, "explicit threshold"),
        ({"at_most": {"fpr": "low"}, "threshold": 0.5}, "finite number"),
        ({"at_least": {"precison": 0.8}, "threshold": 0.5}, "precision"),
        ({"top_k": 0}, "whole number"),
        ({"top_k": 2, "threshold": 0.5}, "only one"),
        ({"prevalence": 5}, "between 0 and 1"),
        ({"prevalence": {0: 0.5, 1: 0.2}}, "add up to"),
        ({"task": "multi"}, "Unknown task"),
        ({"task": "ordinal", "threshold": 0.5}, "don't apply"),
        ({"response_method": "predict", "threshold": 0.5}, "Unknown response_method"),
        ({"response_method": "predict_proba"}, "neither is given"),
    ],
)
def test_bad_rules_are_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        agg.make_scorer("recall", **options)


def test_a_threshold_applies_to_the_scores_that_it_can_be_meant_for():
    model = LogisticRegression().fit(X, y)
    expected = agg.score(y, model.decision_function(X) >= 0, "f1")
    assert agg.make_scorer("f1", threshold=0)(model, X, y) == approx(expected)
    model = LinearSVC().fit(X, y)
    with warns("threshold_scale", agg.MeasureWarning, match="response_method='decision_function'"):
        agg.make_scorer("f1", threshold=0.5)(model, X, y)
    scorer = agg.make_scorer("f1", threshold=0.5, response_method="decision_function")
    assert scorer(model, X, y) == approx(agg.score(y, model.decision_function(X) >= 0.5, "f1"))


def test_the_best_threshold_of_a_formula_that_takes_only_small_counts():
    roots = np.sqrt(np.arange(200))
    from_table = agg.make_measure(lambda tp, fp: roots[int(tp)] - roots[int(fp)])
    computed = agg.make_measure(lambda tp, fp: np.sqrt(tp) - np.sqrt(fp))
    model = LogisticRegression().fit(X, y)
    found = agg.make_scorer(from_table, threshold="best")(model, X, y)
    assert found == approx(agg.make_scorer(computed, threshold="best")(model, X, y))
