"""Ordinary work with default arguments gives a sensible result, and no warning."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_validate, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg

pytestmark = pytest.mark.filterwarnings("error")

SMOOTHINGS = {"var_smoothing": [1000, 1e-9]}  # the first predicts one class


def linear():
    return make_pipeline(StandardScaler(), LogisticRegression())


@pytest.fixture(scope="module")
def rare():
    X, y = make_classification(3000, weights=[0.95], random_state=0)
    return train_test_split(X, y, stratify=y, random_state=0)


@pytest.mark.parametrize("scoring", ["mcc", "neg_fdr", "lift", "gmean_macro"])
def test_a_grid_with_a_candidate_that_predicts_one_class(rare, scoring):
    X, _, y, _ = rare
    search = GridSearchCV(GaussianNB(), SMOOTHINGS, scoring=scoring).fit(X, y)
    assert search.best_index_ == 1


def test_cross_validation_on_two_words():
    X, y = load_breast_cancer(return_X_y=True)
    words = np.array(["malignant", "benign"])[y]
    scoring = {"mcc": "mcc", "recall": agg.make_scorer("recall", pos_label="malignant")}
    scores = cross_validate(linear(), X, words, scoring=scoring)
    assert min(scores["test_mcc"].mean(), scores["test_recall"].mean()) > 0.9


def test_a_search_by_profit_under_a_limit(rare):
    X, X_test, y, y_test = rare
    search = agg.MeasureSearchCV(
        GaussianNB(),
        SMOOTHINGS,
        measure=lambda tp, fp: 95 * tp - 5 * fp,
        tune_threshold=True,
        at_least={"precision": 0.5},
        random_state=0,
    ).fit(X, y)
    assert agg.score(y_test, search.predict(X_test), "precision") > 0.4
    assert search.rank("mcc")["difference"].iloc[0] == 0
    assert search.corrected_score(n_resamples=100).high > search.best_score_ / 2


def test_a_multiclass_search_and_its_table():
    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    search = agg.MeasureSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 10]}, measure="mcc")
    predicted = search.fit(X, y).predict(X_test)
    report = agg.evaluate(y_test, predicted, baseline=True, confidence_level=0.95, random_state=0)
    assert (report.to_frame().eval("low <= value <= high and value > baseline")).all()


def test_two_models_on_the_same_folds():
    X, y = load_digits(return_X_y=True)
    models = {"bayes": GaussianNB(), "stump": DecisionTreeClassifier(max_depth=3, random_state=0)}
    folds = {name: agg.cross_val_counts(model, X, y) for name, model in models.items()}
    assert set(agg.compare(folds).verdicts["best"]) == {"bayes"}


def test_a_report_by_segment(rare):
    X, X_test, y, y_test = rare
    predicted = linear().fit(X, y).predict(X_test)
    by = {"side": np.where(X_test[:, 0] > 0, "east", "west")}
    report = agg.evaluate(y_test, predicted, by=by, confidence_level=0.95, random_state=0)
    assert report.to_frame()[["low", "high"]].notna().all(axis=None)


def test_a_perfect_model_gets_a_wide_interval():
    y = [0] * 80 + [1] * 20
    interval = agg.confidence_interval(agg.IndicatorMatrix(y, y), "specificity")
    assert (interval.low, interval.high) == pytest.approx((0.955, 1), abs=0.01)


def test_an_amount_for_each_sample(rare):
    X, X_test, y, y_test = rare
    amount = np.random.default_rng(0).lognormal(4, 1, len(X) + len(X_test))
    X, X_test = (
        pd.DataFrame(own).add_prefix("x").assign(amount=amounts)
        for own, amounts in zip((X, X_test), np.split(amount, [len(X)]), strict=True)
    )
    profit = agg.make_measure(lambda tp, fp, *, amount: amount * tp - 10 * (tp + fp))
    model = agg.PerLabelThresholdClassifierCV(linear(), measure=profit).fit(X, y)
    report = agg.evaluate(
        y_test, model.predict(X_test), [profit], baseline=True, sample_data=X_test
    )
    assert report.to_frame().eval("value > baseline").all()


def test_masks_of_which_some_are_empty():
    rng = np.random.default_rng(0)
    masks = (rng.random((20, 16, 16)) < 0.2) & (np.arange(20) % 4 > 0)[:, None, None]
    logits = rng.normal(8 * masks - 5.0)
    running = agg.RunningCounts(elementwise=True, threshold=0)
    for start in range(0, 20, 4):
        running.update(masks[start : start + 4], logits[start : start + 4])
    assert running.counts.compute("dice") > 0.99
    assert agg.score(masks, logits, "dice", "samples", elementwise=True, threshold=0) > 0.99


@pytest.mark.parametrize("name", ["cifar10", "20news"])
def test_real_scores_of_many_classes(dataset, name):
    y, scores = map(dataset(f"{name}_predictions").get, ("y", "proba"))
    report = agg.evaluate(y, scores, baseline=True, confidence_level=0.95, random_state=0)
    assert report.to_frame()["low"].min() > 0.85
    assert agg.evaluate(y, scores, per_label=True).to_frame()["value"].min() > 0.7
    rule = agg.tune_rule(y[::2] == 3, scores[::2, 3], "recall", at_least={"precision": 0.9})
    assert agg.score(y[1::2] == 3, rule.predict(scores[1::2, 3]), "precision") > 0.85


def test_two_real_multilabel_models(dataset):
    Y, predictions = dataset("yeast")["Y"], dataset("yeast_predictions")
    matrices = {name: agg.IndicatorMatrix(Y, own) for name, own in predictions.items()}
    comparison = agg.compare(matrices, n_resamples=500, random_state=0)
    assert set(comparison.verdicts["best"]) == set(predictions)


@pytest.mark.parametrize("name", ["emotions", "enron"])
def test_thresholds_for_real_labels(dataset, name):
    X, Y = map(dataset(name).get, ("X", "Y"))
    X, X_test, Y, Y_test = train_test_split(X, Y, test_size=0.5, random_state=0)
    model = make_pipeline(StandardScaler(with_std=name != "enron"), RidgeClassifier(30))
    tuned = agg.PerLabelThresholdClassifierCV(model, measure="f1", cv=3).fit(X, Y)
    before, after = (
        agg.score(Y_test, own.predict(X_test), "f1_macro", undefined=0)
        for own in (model.fit(X, Y), tuned)
    )
    assert after > before
