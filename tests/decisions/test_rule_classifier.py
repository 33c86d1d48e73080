"""``DecisionRuleClassifier``: a model and its rule, alone and as the result of a search."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import DecisionRuleClassifier

from ..warned import warns

X, y = make_classification(200, 6, weights=[0.7], flip_y=0.1, random_state=0)
WORDS = np.array(["ham", "spam"])[y]
X3, y3 = make_classification(
    200, 6, n_informative=4, n_classes=3, weights=[0.75, 0.15], flip_y=0.1, random_state=0
)
XY, Y = make_multilabel_classification(200, 6, n_classes=3, random_state=0)
HALF = agg.tune_rule([0, 0, 1, 1], [0, 0.25, 0.75, 1], "f1")
FOREST = RandomForestClassifier(10, random_state=0)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checks_that_a_fixed_threshold_passes():
    def failed(estimator):
        results = check_estimator(estimator, on_fail=None)
        assert len(results) > 40
        return {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}

    ours = failed(DecisionRuleClassifier(LogisticRegression(), HALF))
    allowed = failed(FixedThresholdClassifier(LogisticRegression()))
    assert {name: str(ours[name])[:300] for name in ours.keys() - allowed.keys()} == {}


SEARCHES = {
    "two classes": (LogisticRegression(), X, y, {}),
    "margins": (RidgeClassifier(), X, WORDS, {"pos_label": "ham"}),
    "a pipeline": (
        make_pipeline(StandardScaler(), LogisticRegression()),
        pd.DataFrame(X, columns=list("abcdef")),
        pd.Series(WORDS),
        {"pos_label": "spam"},
    ),
    "classes": (LogisticRegression(), X3, np.array(["oak", "ash", "elm"])[y3], {}),
    "labels": (OneVsRestClassifier(LogisticRegression()), XY, Y.astype(bool), {}),
    "named labels": (FOREST, XY, pd.DataFrame(Y, columns=list("cab")), {}),
    "k labels": (FOREST, XY, Y, {"labels_per_sample": 2}),
}


@pytest.mark.parametrize("kind", SEARCHES)
def test_the_best_estimator_predicts_as_the_search_does(kind):
    model, features, truth, options = SEARCHES[kind]
    search = agg.MeasureSearchCV(model, {}, measure="f2", tune_threshold=True, cv=3, **options)
    expected, best = search.fit(features, truth).predict(features), search.best_estimator_
    assert best.rule_ is search.rule_
    assert (best.estimator_.predict(features) != expected).any()
    for own in (
        best,
        pickle.loads(pickle.dumps(best)),
        clone(best).fit(features, truth),
        DecisionRuleClassifier(best.estimator_, search.rule_).fit(features, truth),
    ):
        np.testing.assert_array_equal(own.predict(features), expected, strict=True)
        np.testing.assert_array_equal(own.classes_, search.classes_)
        assert own.n_features_in_ == 6
    assert cross_val_predict(best, features, truth, cv=2).shape == expected.shape


def test_a_fitted_model_needs_no_fit():
    model = LogisticRegression().fit(X, y)
    scores = model.predict_proba(X)
    rule = agg.tune_rule(y, scores, "f2")
    for own in (model, FrozenEstimator(model)):
        shipped = DecisionRuleClassifier(own, rule)
        assert np.array_equal(shipped.predict(X), rule.predict(scores))
        assert np.array_equal(shipped.predict_proba(X), scores)
        assert shipped.predict(X, max_positives=4).sum() == 4
        assert (shipped.classes_.tolist(), shipped.n_features_in_) == ([0, 1], 6)
    with pytest.raises(NotFittedError):
        DecisionRuleClassifier(LogisticRegression(), rule).predict(X)


def test_it_holds_no_training_data():
    def size(n_samples):
        search = agg.MeasureSearchCV(LogisticRegression(), {}, tune_threshold=True)
        return len(pickle.dumps(search.fit(X[:n_samples], y[:n_samples]).best_estimator_))

    assert size(100) == size(200)


@pytest.mark.parametrize("pos_label", ["ham", "spam"])
def test_margins_of_a_model_that_has_probabilities_too(pos_label):
    model = LogisticRegression().fit(X, WORDS)
    margins = model.decision_function(X) * (1 if pos_label == "spam" else -1)
    rule = agg.tune_rule(WORDS, margins, "mcc", pos_label=pos_label)
    shipped = DecisionRuleClassifier(model, rule, response_method="decision_function")
    assert np.array_equal(shipped.predict(X), rule.predict(margins))


def test_a_rule_that_was_tuned_on_margins_gets_margins():
    model = LogisticRegression().fit(X, y)
    rule = agg.tune_rule(y, model.decision_function(X), "f2")
    expected = rule.predict(model.decision_function(X))
    assert np.array_equal(DecisionRuleClassifier(model, rule).predict(X), expected)
    with pytest.raises(ValueError, match="Tune the rule on the output of predict_proba"):
        DecisionRuleClassifier(FOREST, rule).fit(X, y).predict(X)


def test_fit_takes_a_rule_of_0_and_1_for_any_two_classes():
    with warns("rule_of_other_classes", match="'spam' is taken for 1, though 'ham' may be meant"):
        shipped = DecisionRuleClassifier(LogisticRegression(), HALF).fit(X, WORDS)
    assert np.array_equal(shipped.predict(X), shipped.estimator_.predict(X))
    assert (HALF.pos_label, shipped.rule_.pos_label) == (1, "spam")
    with pytest.raises(ValueError, match="Tune the rule on the classes of y"):
        DecisionRuleClassifier(LogisticRegression(), shipped.rule_).fit(X, y)


def test_a_rule_whose_columns_came_in_another_order():
    names = np.array(["oak", "ash", "elm"])
    model = LogisticRegression().fit(X3, names[y3])
    scores = pd.DataFrame(model.predict_proba(X3), columns=model.classes_)[names]
    rule = agg.tune_rule(names[y3], scores, "f2")
    assert np.array_equal(DecisionRuleClassifier(model, rule).predict(X3), rule.predict(scores))


def test_a_rule_of_other_classes_is_refused():
    with pytest.raises(ValueError, match="classes"):
        DecisionRuleClassifier(LogisticRegression(), HALF).fit(X3, y3)
    with pytest.raises(ValueError, match="classes"):
        DecisionRuleClassifier(LogisticRegression().fit(X, WORDS), HALF).predict(X)
    with pytest.raises(TypeError, match="Pass the result of tune_rule"):
        DecisionRuleClassifier(LogisticRegression(), 0.5).fit(X, y)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_model(routing):
    weights, model = 1 + 4.0 * y, LogisticRegression()
    with sklearn.config_context(enable_metadata_routing=routing):
        asking = model.set_fit_request(sample_weight=True) if routing else model
        shipped = DecisionRuleClassifier(asking, HALF).fit(X, y, sample_weight=weights)
    assert np.array_equal(shipped.estimator_.coef_, model.fit(X, y, weights).coef_)


def test_the_rule_of_a_tuning_estimator_knows_its_kind_of_scores():
    features = np.linspace(-3, 3, 40)[:, None]
    classes = (features[:, 0] + np.tile([-1, 1], 20) > 0) * 1
    tuned = agg.PerLabelThresholdClassifierCV(LogisticRegression()).fit(features, classes)
    with pytest.raises(ValueError, match="tuned on probabilities"):
        tuned.rule_.predict(tuned.estimator_.decision_function(features))
    tuned.set_params(response_method="decision_function").fit(features, classes)
    shipped = agg.DecisionRuleClassifier(tuned.estimator_, tuned.rule_)
    assert np.array_equal(shipped.predict(features), tuned.predict(features))
