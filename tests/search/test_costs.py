"""A cost matrix with further actions, and limits on classes that have no positive one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import sklearn_aggmetrics as agg
from tests.search.models import data

from ..warned import warns

GRID = {"estimator__C": [1e-4, 1]}


def with_review(task, spell):
    X, y = data(task, 300)
    classes = [spell(c) for c in np.unique(y).tolist()]
    costs = pd.DataFrame(10 * (1 - np.eye(len(classes))), classes, classes).assign(review=2.0)
    return X, np.array(classes)[y], costs, agg.MinCostClassifier(LogisticRegression(), costs)


def priced(costs, y, chosen):
    return np.mean([costs.loc[true, action] for true, action in zip(y, chosen, strict=True)])


@pytest.mark.parametrize("spell", [int, "class {}".format], ids=["numbers", "strings"])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_search_prices_further_actions(task, spell):
    X, y, costs, model = with_review(task, spell)
    search = agg.MeasureSearchCV(model, GRID, measure=agg.cost_measure(costs), random_state=0)
    search = pickle.loads(pickle.dumps(search.fit(X, y)))
    own = [
        priced(costs, y, cross_val_predict(model.set_params(estimator__C=C), X, y))
        for C in GRID["estimator__C"]
    ]
    np.testing.assert_allclose(-search.cv_results_["mean_test_score"], own)
    assert "review" in search.predict(X).tolist()
    assert -search.score(X, y) == pytest.approx(priced(costs, y, search.predict(X)))
    np.testing.assert_allclose(search.rank(n_resamples=100)["score"], sorted(own))
    corrected = search.corrected_score(n_resamples=100)
    assert corrected.low < min(own) < corrected.high


def test_a_plain_classifier_never_chooses_an_action():
    X, y, costs, model = with_review("binary", int)
    search = agg.MeasureSearchCV(model.estimator, {}, measure=agg.cost_measure(costs))
    with warns(
        "unused_actions", agg.MeasureWarning, match="never predict 'review'.*tune_threshold=True"
    ):
        plain = search.fit(X, y).best_score_
    assert search.set_params(estimator=model).fit(X, y).best_score_ > plain


def test_a_tuned_search_uses_the_further_actions():
    X, y, costs, model = with_review("binary", int)
    search = agg.MeasureSearchCV(model, GRID, measure=agg.cost_measure(costs), tune_threshold=True)
    assert search.fit(X, y).thresholds_ is None
    assert search.predict(X).tolist() == search.best_estimator_.estimator_.predict(X).tolist()
    assert "review" in search.predict(X).tolist()
    assert search.corrected_score(n_resamples=100).estimate >= -search.best_score_ - 0.05
    with pytest.raises(ValueError, match="Write 'recall_macro'"):
        search.set_params(tune_threshold=False, at_least={"recall": 0.1}).fit(X, y)
    predicted = cross_val_predict(model, X, y)
    reached = np.mean([np.mean(predicted[y == c] == c) for c in (0, 1)])
    search.set_params(param_grid={}, at_least={"recall_macro": reached}).fit(X, y)
    with pytest.raises(agg.NoFeasibleThresholdError):
        search.set_params(at_least={"recall_macro": reached + 0.001}).fit(X, y)


def test_an_action_is_never_taken_for_a_true_class():
    _, y, costs, _ = with_review("binary", str)
    chosen = np.where(np.arange(len(y)) % 10, y, "review")
    matrix = agg.IndicatorMatrix(y, chosen, labels=["0", "1"])
    interval = agg.confidence_interval(matrix, agg.cost_measure(costs), random_state=0)
    assert interval.low < interval.estimate == pytest.approx(0.2)


def test_a_limit_on_two_strings_asks_for_the_positive_class():
    X, y = data("binary")
    y = np.array(["ok", "fraud"])[y]
    search = agg.MeasureSearchCV(LogisticRegression(), {}, at_least={"precision": 0.1})
    with pytest.raises(ValueError, match=r"pos_label=.*mean of both"):
        search.fit(X, y)
    assert search.set_params(pos_label="fraud").fit(X, y).operator_ == "binary"
    search.set_params(pos_label=None, at_least={"precision_macro": 0.1}).fit(X, y)
