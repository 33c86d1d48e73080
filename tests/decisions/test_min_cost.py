"""MinCostClassifier and the prices of further actions, against sums over the samples."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sklearn_aggmetrics as agg

from ..routing import HAS_AUTO_REQUESTS, NO_AUTO_REQUESTS
from ..warned import warns

X, CODES = make_classification(150, 5, n_informative=3, n_classes=3, random_state=0)
VALUES = np.array([[0, 2, 3, 0.8], [4, 0, 1, 0.8], [9, 3, 0, 0.8]])
CLASSES = [[0, 1, 2], [7, -1, 3], ["oak", "ash", "elm"], [1.0, 2.0, 5.0]]


class Given(ClassifierMixin, BaseEstimator):
    """Its features are its probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X, reverse=False):
        return np.asarray(X)[:, :: -1 if reverse else 1]


def table(classes, action="review"):
    return pd.DataFrame(VALUES, classes, [*classes, action])


def by_hand(y, predicted, costs, weights=None):
    each = [costs.loc[true].to_dict()[action] for true, action in zip(y, predicted, strict=True)]
    return np.average(each, weights=weights)


@parametrize_with_checks([agg.MinCostClassifier(GaussianNB())])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", CLASSES, ids=str)
def test_the_action_of_least_expected_cost_is_predicted(classes):
    y, costs = np.array(classes)[CODES], table(classes)
    model = agg.MinCostClassifier(GaussianNB(), costs.iloc[::-1, ::-1]).fit(X, y)
    inner = GaussianNB().fit(X, y)
    expected = pd.DataFrame(inner.predict_proba(X), columns=inner.classes_) @ costs
    assert model.predict(X).tolist() == expected.idxmin(axis=1).tolist()
    assert set(model.predict(X)) == {*classes, "review"}
    assert model.classes_.tolist() == sorted(classes)
    assert_allclose(model.expected_costs(X), expected[model.actions_.tolist()])
    assert_array_equal(model.predict_proba(X), inner.predict_proba(X))
    assert model.score(X, y) == pytest.approx(-by_hand(y, model.predict(X), costs))


@pytest.mark.parametrize("classes", CLASSES, ids=str)
def test_an_array_follows_labels_or_the_sorted_classes(classes):
    y, square = np.array(classes)[CODES], table(classes).iloc[:, :3]
    in_order = square.loc[sorted(classes), sorted(classes)].to_numpy()
    expected = agg.MinCostClassifier(GaussianNB(), square).fit(X, y).predict(X)
    assert expected.dtype == y.dtype
    for costs, labels in ((in_order, None), (VALUES[:, :3].tolist(), classes)):
        model = agg.MinCostClassifier(GaussianNB(), costs, labels=labels).fit(X, y)
        assert_array_equal(model.predict(X), expected)


def test_without_costs_the_first_most_probable_class_is_predicted():
    votes = np.random.default_rng(0).multinomial(10, [1 / 7] * 7, 500) / 10  # many ties
    model = agg.MinCostClassifier(Given()).fit(votes, np.arange(500) % 7)
    assert_array_equal(model.predict(votes), votes.argmax(axis=1))
    assert model.score(votes, votes.argmax(axis=1)) == 1


def test_a_huge_cost_does_not_blur_the_others():
    costs = pd.DataFrame([[0, 1, 1e18], [1, 0, 1e18]], [0, 1], [0, 1, "never"])
    model = agg.MinCostClassifier(Given(), costs).fit(None, [0, 1])
    assert model.predict([[0.499, 0.501], [0.5, 0.5]]).tolist() == [1, 0]


def test_a_class_that_training_lacks_can_be_the_cheapest_prediction():
    squared = (np.arange(3)[:, None] - np.arange(3)) ** 2
    model = agg.MinCostClassifier(Given(), squared, labels=[0, 1, 2]).fit(None, [0, 2])
    assert model.predict([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]).tolist() == [0, 1, 2]


def test_a_frozen_classifier_is_not_fitted_again():
    inner = GaussianNB().fit(X, CODES)
    model = agg.MinCostClassifier(FrozenEstimator(inner), VALUES[:, :3]).fit(X[:2], CODES[:2])
    assert_array_equal(model.predict(X), (inner.predict_proba(X) @ VALUES[:, :3]).argmin(axis=1))


def test_a_search_over_a_pipeline_chooses_by_cost_and_pickles():
    costs = table([0, 1, 2])
    model = make_pipeline(StandardScaler(), agg.MinCostClassifier(LogisticRegression(), costs))
    grid, test = {"mincostclassifier__estimator__C": [1e-4, 1]}, np.arange(75, 150)
    cv = [(np.arange(75), test)]
    for scoring in (None, agg.make_cost_scorer(costs), agg.make_scorer(agg.cost_measure(costs))):
        search = GridSearchCV(model, grid, scoring=scoring, cv=cv, error_score="raise")
        saved = pickle.dumps(search.fit(X, CODES))
        assert b"sklearn_aggmetrics._" not in saved
        assert_array_equal(pickle.loads(saved).predict(X), search.predict(X))
        predicted = model.fit(X[:75], CODES[:75]).predict(X[test])
        assert search.cv_results_["mean_test_score"] == pytest.approx(
            [-0.8, -by_hand(CODES[test], predicted, costs)]
        )
    assert set(cross_val_predict(model, X, CODES, cv=2)) == {0, 1, 2, "review"}


def test_metadata_is_routed():
    weights, costs = np.random.default_rng(0).random(150), table([0, 1, 2])
    plain = agg.MinCostClassifier(GaussianNB(), costs).fit(X, CODES, sample_weight=weights)
    assert_allclose(plain.estimator_.theta_, GaussianNB().fit(X, CODES, weights).theta_)
    with sklearn.config_context(enable_metadata_routing=True, **NO_AUTO_REQUESTS):
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            agg.MinCostClassifier(GaussianNB()).fit(X, CODES, sample_weight=weights)
        model = agg.MinCostClassifier(GaussianNB().set_fit_request(sample_weight="w"), costs)
        model.set_score_request(sample_weight="w")
        cv = [(np.arange(150), np.arange(150))]
        found = cross_validate(model, X, CODES, cv=cv, params={"w": weights})["test_score"]
        model = agg.MinCostClassifier(Given().set_predict_proba_request(reverse=True))
        assert model.fit(None, [0, 1]).predict([[0.9, 0.1]], reverse=True) == [1]
    assert found[0] == pytest.approx(-by_hand(CODES, plain.predict(X), costs, weights))


@pytest.mark.skipif(not HAS_AUTO_REQUESTS, reason="needs scikit-learn 1.10")
def test_weights_reach_a_classifier_that_requests_them_by_default():
    weights = np.random.default_rng(0).random(150)
    with sklearn.config_context(enable_metadata_routing=True):
        model = agg.MinCostClassifier(GaussianNB()).fit(X, CODES, sample_weight=weights)
    assert_allclose(model.estimator_.theta_, GaussianNB().fit(X, CODES, weights).theta_)


@pytest.mark.parametrize(
    ("model", "costs", "y", "message"),
    [
        (RidgeClassifier(), None, CODES, "CalibratedClassifierCV"),
        (GaussianNB(), np.eye(2), CODES, "the classifier has 3 classes"),
        (GaussianNB(), VALUES, CODES, "pandas DataFrame"),
        (GaussianNB(), table([0, 1, 5]), CODES, "rows.*lack 2"),
        (GaussianNB(), table(["a", "b", "c"]), CODES, "never match"),
        (GaussianNB(), table([0, 1, 2], "2"), CODES, "repeats"),
        (GaussianNB(), None, np.eye(3)[CODES], "one class for each sample"),
        (GaussianNB(), np.eye(3), pd.Categorical(CODES, [2, 0, 1], ordered=True), "its order"),
    ],
)
def test_a_refused_fit_changes_nothing(model, costs, y, message):
    model = agg.MinCostClassifier(model, costs)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]


def test_missing_probabilities_are_refused():
    with pytest.raises(ValueError, match="gives NaN"):
        agg.MinCostClassifier(Given()).fit(None, [0, 1]).predict([[np.nan, 1]])


@pytest.mark.parametrize("classes", CLASSES, ids=str)
@pytest.mark.parametrize("action", ["review", 99])
@pytest.mark.parametrize("hold", [list, np.asarray, pd.Series, pd.Categorical])
def test_further_actions_are_priced(classes, action, hold):
    action = str(action) if isinstance(classes[0], str) else action
    random, costs = np.random.default_rng(0), table(classes, action)
    y, weights = np.array(classes)[CODES], random.random(150)
    for chosen in (random.integers(4, size=150), np.full(150, 3), CODES[::-1]):
        predicted = np.array([*classes, action], dtype=object)[chosen]
        found = agg.mean_cost(hold(y), hold(predicted), costs, sample_weight=weights)
        assert found == pytest.approx(by_hand(y, predicted, costs, weights))


def test_actions_beside_numeric_classes_are_priced_as_text_everywhere():
    costs, y = table([0, 1, 2]), CODES
    predicted = agg.MinCostClassifier(GaussianNB(), costs).fit(X, y).predict(X)
    expected, texts = by_hand(y, predicted, costs), (y.astype(str), predicted.astype(str))
    measure = pickle.loads(pickle.dumps(agg.cost_measure(costs)))
    assert agg.score(*texts, measure) == pytest.approx(expected)
    assert agg.IndicatorMatrix(*texts).cost(costs) == pytest.approx(expected)
    assert agg.score(y, y[::-1], measure) == pytest.approx(by_hand(y, y[::-1], costs))


def test_every_column_may_be_an_action():
    costs = pd.DataFrame({"approve": [0, 50], "decline": [5, 0]}, index=[False, True])
    model = agg.MinCostClassifier(Given(), costs).fit(None, [0, 1])
    predicted = model.predict([[0.95, 0.05], [0.8, 0.2]] * 20)
    assert predicted[:2].tolist() == ["approve", "decline"]
    assert agg.mean_cost([1, 0] * 20, predicted, costs) == 27.5


@pytest.mark.parametrize(
    "options",
    [{"prevalence": 0.1}, {"prevalence": 0.9, "pos_label": 0}, {"prevalence": {0: 0.9, 1: 0.1}}],
)
def test_actions_are_priced_at_another_prevalence(options):
    costs = pd.DataFrame([[0, 5, 1], [20, 0, 2]], [0, 1], [0, 1, "review"])
    model = agg.MinCostClassifier(Given(), costs).fit(None, [0, 1])
    scorer = agg.make_scorer(agg.cost_measure(costs), **options)
    assert scorer(model, [[0.7, 0.3], [1, 0]], [0, 1]) == pytest.approx(-(0.9 * 1 + 0.1 * 20))


def test_costs_from_a_file_keep_their_numeric_classes():
    costs = pd.read_csv(io.StringIO(table([0, 1, 2]).to_csv()), index_col=0)
    model = agg.MinCostClassifier(GaussianNB(), costs).fit(X, CODES)
    assert model.actions_.tolist() == [0, 1, 2, "review"]


def test_mistakes_beside_actions_are_noticed():
    costs = table([0, 1, 2])
    with pytest.raises(ValueError, match="lack 'reveiw'"):
        agg.mean_cost([0, 1], ["review", "reveiw"], costs)
    with pytest.raises(ValueError, match="predictions are missing"):
        agg.mean_cost([0, 1], ["review", None], costs)
    with warns("misordered_index", agg.MeasureWarning, match="another order"):
        agg.mean_cost(pd.Series([0, 1]), pd.Series([0, "review"])[::-1], costs)
