"""The choice of ``MeasureSearchCV``, held to scikit-learn's out-of-fold predictions."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    ParameterGrid,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureSearchCV
from sklearn_aggmetrics.exceptions import NoFeasibleThresholdError
from tests.search.models import DEPTHS, TREE, Column, columns, data, noisy_scores
from tests.tuned import tuned_threshold

from ..warned import warns

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


def f1(average):
    return lambda y, p: metrics.f1_score(y, p, average=average, zero_division=0)


@pytest.mark.parametrize(
    ("task", "measure", "operator", "reference"),
    [
        ("binary", "f1", "auto", f1("binary")),
        ("binary", "fnr", "auto", lambda y, p: metrics.recall_score(y, p) - 1),
        ("binary", lambda tp, fp, fn, tn: tp / (tp + fp + fn), "auto", metrics.jaccard_score),
        ("multiclass", "f1", "auto", f1("macro")),
        ("multiclass", "f1_weighted", "auto", f1("weighted")),
        ("multiclass", "matthews_corrcoef", "auto", metrics.matthews_corrcoef),
        ("multilabel", "f1", "micro", f1("micro")),
        ("multilabel", "f1", "samples", f1("samples")),
        ("multilabel", "subset_accuracy", "auto", metrics.accuracy_score),
    ],
)
def test_pooled_scores_equal_those_of_cross_val_predict(task, measure, operator, reference):
    X, y = data(task)
    search = MeasureSearchCV(TREE, DEPTHS, measure=measure, operator=operator, cv=3).fit(X, y)
    trees = [DecisionTreeClassifier(random_state=0, **own) for own in ParameterGrid(DEPTHS)]
    expected = [reference(y, cross_val_predict(tree, X, y, cv=3)) for tree in trees]
    results = search.cv_results_
    np.testing.assert_allclose(results["mean_test_score"], expected)
    assert search.best_index_ == np.argmax(expected) == results["rank_test_score"].argmin()
    assert search.best_score_ == pytest.approx(max(expected))
    predicted = trees[search.best_index_].fit(X, y).predict(X)
    np.testing.assert_array_equal(search.predict(X), predicted)
    assert search.score(X, y) == pytest.approx(reference(y, predicted))


@pytest.mark.parametrize("tune", [False, True])
def test_each_candidate_is_fitted_once_on_each_fold(tune, monkeypatch):
    sizes, fit = [], Column.fit
    monkeypatch.setattr(Column, "fit", lambda self, X, y: sizes.append(len(y)) or fit(self, X, y))
    search = MeasureSearchCV(Column(), columns(3), cv=4, tune_threshold=tune)
    search.fit(*noisy_scores("binary"))
    search.rank("mcc", n_resamples=50)
    search.corrected_score(n_resamples=50)
    assert sizes == [60] * 12 + [80]


def test_leave_one_out_gives_the_score_of_all_the_predictions():
    X, y = noisy_scores("binary", 30)
    search = MeasureSearchCV(Column(), columns(2), cv=LeaveOneOut()).fit(X, y)
    assert search.best_score_ == pytest.approx(max(f1("binary")(y, p) for p in X.T[:2] > 0.5))


def test_overlapping_test_sets_count_a_sample_each_time():
    X, y = noisy_scores("binary")
    cv = ShuffleSplit(6, test_size=0.4, random_state=0)
    at = np.concatenate([test for _, test in cv.split(X)])
    search = MeasureSearchCV(Column(), {}, cv=cv).fit(X, y)
    assert search.best_score_ == pytest.approx(f1("binary")(y[at], X[at, 0] > 0.5))


def test_candidates_are_averaged_over_the_classes_of_the_truth():
    # Class 2 is only in the training set, and only the second candidate predicts it.
    y, predicted = np.array([2, 0, 0, 1, 1]), [[2, 0, 0, 1, 0], [2, 0, 0, 1, 2]]
    X = np.eye(3)[np.transpose(predicted)]
    search = MeasureSearchCV(Column(), columns(2), cv=[([0, 1, 3], [1, 2, 3, 4])]).fit(X, y)
    expected = [(4 / 5 + 2 / 3) / 2, (1 + 2 / 3) / 2]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)


def test_the_results_have_the_columns_and_fold_scores_of_grid_search():
    X, y = data("multiclass")
    grids = [{"max_depth": [1, 3]}, {"criterion": ["entropy"], "class_weight": [{0: 2}, None]}]
    cv = KFold(12)  # some folds lack a class
    ours = pd.DataFrame(MeasureSearchCV(TREE, grids, cv=cv).fit(X, y).cv_results_)
    theirs = pd.DataFrame(
        GridSearchCV(TREE, grids, cv=cv, scoring="f1_macro").fit(X, y).cv_results_
    )
    assert set(ours) == set(theirs)
    same = sorted(theirs.filter(regex="^(param|split|std_test)"))
    pd.testing.assert_frame_equal(ours[same], theirs[same], check_dtype=False)


@pytest.mark.parametrize(
    ("task", "measure", "operator", "limits"),
    [
        ("binary", "f1", "binary", {}),
        ("binary", "recall", "binary", {"at_least": {"precision": 0.75}}),
        ("binary", "fnr", "binary", {"at_most": {"fpr": 0.2}}),
        ("multiclass", "f1", "macro", {}),
        ("multilabel", "mcc", "macro", {}),
        ("multilabel", "f1", "micro", {}),
        ("multilabel", "f1", "samples", {}),
    ],
)
def test_each_candidate_is_judged_at_its_own_best_thresholds(task, measure, operator, limits):
    X, y = noisy_scores(task)
    options = {"measure": measure, "operator": operator, **limits}
    search = MeasureSearchCV(Column(), columns(3), tune_threshold=True, **options).fit(X, y)
    each = [tuned_threshold(y, X[:, at], **options) for at in range(3)]
    expected = [agg.get_measure(measure).sign * best.score for best in each]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)
    threshold = each[np.argmax(expected)].threshold
    np.testing.assert_allclose(search.thresholds_, threshold)
    assert search.score(X, y) == pytest.approx(max(expected))


def test_the_positive_class_may_be_the_first_and_the_scores_a_decision_function():
    X, y = data("binary")
    names = np.array(["spam", "ham"])[y]
    search = MeasureSearchCV(RidgeClassifier(), {}, pos_label="ham", tune_threshold=True)
    with pytest.raises(ValueError, match="Pass pos_label= to MeasureSearchCV"):
        MeasureSearchCV(RidgeClassifier(), {}, operator="binary").fit(X, names)
    search.fit(X, names)
    scores = -cross_val_predict(RidgeClassifier(), X, names, method="decision_function")
    assert search.best_score_ == pytest.approx(tuned_threshold(y, scores, "f1").score)
    is_ham = -search.decision_function(X) >= search.thresholds_
    np.testing.assert_array_equal(search.predict(X) == "ham", is_ham)


@pytest.mark.filterwarnings("ignore:Label .* is present in all training examples")
def test_a_label_that_a_training_set_lacks_keeps_its_default_threshold():
    X, Y = data("multilabel")
    Y[:, 1:] = 0
    Y[0, 1] = 1
    search = MeasureSearchCV(OneVsRestClassifier(RidgeClassifier()), {}, tune_threshold=True)
    search.fit(X, Y)
    np.testing.assert_allclose(search.thresholds_[1:], 0, atol=1e-300)
    assert not search.predict(X)[:, 2].any()


def test_without_tuning_a_candidate_that_breaks_a_constraint_cannot_win():
    y = np.repeat([0, 1], 20)
    X = np.column_stack([np.arange(40) >= 10, np.arange(40) >= 30]) * 1.0
    search = MeasureSearchCV(Column(), columns(2), at_least={"precision": 0.9}).fit(X, y)
    assert search.cv_results_["mean_test_score"].tolist() == [-np.inf, pytest.approx(2 / 3)]
    assert search.rank("recall").index.tolist() == [1, 0]
    for tune in (False, True):
        search.set_params(at_least={"precision": 0.9, "recall": 0.9}, tune_threshold=tune)
        with pytest.raises(NoFeasibleThresholdError, match="No candidate meets"):
            search.fit(X, y)


@pytest.mark.parametrize("error_score", [np.nan, -5, 100])
def test_a_candidate_that_fails_on_one_fold_cannot_win(error_score):
    X, y = noisy_scores("binary")
    X[:, 0], X[0, 2] = y, 7
    grid = [{"column": [0], "fails_without": [7]}, {"column": [1]}]
    with warns(
        "failed_fits", FitFailedWarning, match="(?s)1 of the 10 fits failed.*a sample is missing"
    ):
        search = MeasureSearchCV(Column(), grid, error_score=error_score).fit(X, y)
    results = search.cv_results_
    assert search.best_index_ == np.nanargmax(results["mean_test_score"]) == 1
    assert results["rank_test_score"].tolist() == [2, 1]
    np.testing.assert_equal(results["split0_test_score"][0], error_score)
    assert search.rank().index.tolist() == [1, 0]
    assert search.corrected_score(n_resamples=50, random_state=0).high < 1
    with pytest.raises(RuntimeError, match="a sample is missing"):
        search.set_params(error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="no candidate succeeded"):
        search.set_params(error_score=error_score, param_grid=grid[:1]).fit(X, y)


def test_undefined_values_do_not_let_the_worse_candidate_win():
    Y = np.repeat(np.eye(3, dtype=int), 4, axis=0)
    timid, good = np.zeros_like(Y), Y.copy()
    timid[0, 0], good[0] = 1, [0, 1, 0]
    search = MeasureSearchCV(Column(), columns(2), measure=lambda tp, fp: tp / (tp + fp), cv=2)
    X = np.stack([timid, good], axis=1)
    search.fit(X, Y)
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], [5 / 9, 14 / 15])
    assert search.set_params(param_grid={}).fit(X, Y).best_score_ == pytest.approx(5 / 9)
    with warnings.catch_warnings(action="error"):
        assert search.set_params(undefined="smooth").fit(X, Y).best_score_ == pytest.approx(5 / 9)


def test_warnings_on_choices_that_mislead():
    X, y = noisy_scores("binary")
    with warns("cancelled_costs"):
        MeasureSearchCV(
            Column(), {}, measure=lambda tp, fp: 95 * tp - 5 * fp, operator="macro"
        ).fit(X, y)
    X[y.argmax(), 0] = 0
    with warns("constant_model"):
        MeasureSearchCV(Column(), {}, measure="recall", tune_threshold=True).fit(X, y)


@pytest.mark.parametrize("tune", [False, True])
def test_the_order_of_a_categorical_sets_the_distances(tune):
    X, y = noisy_scores("multiclass")
    order = ["low", "medium", "high"]
    named = pd.Series(pd.Categorical.from_codes(y, order, ordered=True))
    options = {"measure": "quadratic_kappa", "tune_threshold": tune, "cv": KFold(3)}
    search = MeasureSearchCV(Column(), {}, **options).fit(X[..., np.argsort(order)], named)
    predicted = [order.index(label) for label in search.predict(X[..., np.argsort(order)])]
    expected = metrics.cohen_kappa_score(y, predicted, weights="quadratic")
    assert search.best_score_ == pytest.approx(expected)
    assert search.rank().iloc[0]["score"] == pytest.approx(expected)
    assert search.corrected_score(n_resamples=40, random_state=0).low < expected


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize(
    ("task", "container"),
    [
        ("binary", list),
        ("binary", lambda y: y.astype(bool)),
        ("binary", lambda y: y.astype(float)),
        ("binary", lambda y: pd.Series(y, index=np.arange(len(y))[::-1], dtype="category")),
        ("binary", lambda y: pytest.importorskip("polars").Series(y)),
        ("binary", lambda y: pytest.importorskip("pyarrow").array(y)),
        ("multilabel", lambda Y: pd.DataFrame(Y, columns=["c", "b", "a"])),
        ("multilabel", sparse.csr_matrix),
    ],
)
def test_the_container_of_y_changes_nothing(task, container, tune):
    X, y = noisy_scores(task)
    found = []
    for given in (y, container(y)):
        search = MeasureSearchCV(Column(), columns(2), tune_threshold=tune, random_state=0)
        search.fit(X, given)
        found.append((search.best_score_, search.corrected_score(0.8, 20), search.score(X, given)))
    assert found[0] == found[1]


@pytest.mark.parametrize("tune", [False, True])
def test_a_pickle_names_only_public_modules_and_keeps_the_predictions(tune):
    X, y = data("binary")
    options = {"tune_threshold": tune, "at_most": {"fpr": 0.9}, "random_state": 0}
    search = MeasureSearchCV(TREE, {"max_depth": [4, 6]}, cv=3, **options).fit(X, y)
    stored = pickle.dumps(search)
    assert b"sklearn_aggmetrics._" not in stored
    loaded = pickle.loads(stored)
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.corrected_score(n_resamples=50) == search.corrected_score(n_resamples=50)


@pytest.mark.parametrize(
    ("task", "tune", "n_bytes"),
    [("multiclass", False, 1), ("multilabel", False, 1), ("binary", True, 8)],
)
def test_predictions_take_the_stated_space(task, tune, n_bytes):
    X, y = noisy_scores(task, 5000)
    searches = (MeasureSearchCV(Column(), columns(n), cv=2, tune_threshold=tune) for n in (1, 3))
    small, large = (len(pickle.dumps(search.fit(X, y))) for search in searches)
    assert (large - small) / (2 * 5000) == pytest.approx(n_bytes, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "prevalence"}, "no direction"),
        ({"measure": "f1_macro", "operator": "micro"}, "only one of them"),
        ({"measure": "accuracy", "operator": "macro"}, "does not apply"),
        ({"measure": ["f1", "mcc"]}, "one measure is needed"),
        ({"operator": "binary"}, "3 classes"),
        ({"operator": None}, "one number"),
        ({"at_least": {"precission": 0.5}}, "Did you mean"),
        ({"n_iter": 0}, "n_iter"),
        ({"refit": "f1"}, "True or False"),
        ({"error_score": "ignore"}, "error_score"),
        ({"cv": []}, "no splits"),
        ({"param_grid": []}, "no candidates"),
        ({"param_grid": {"colum": [0]}}, "Invalid parameter"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(options, message, monkeypatch):
    monkeypatch.setattr(Column, "fit", lambda *_: pytest.fail("fitted"))
    search = MeasureSearchCV(Column(), {}).set_params(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        search.fit(*noisy_scores("multiclass"))
    assert not hasattr(search, "cv_results_")


def test_the_winner_under_each_operator_on_yeast(dataset):
    Y, predictions = dataset("yeast")["Y"], dataset("yeast_predictions")
    X = np.stack([predictions["logistic"], predictions["forest"]], axis=1)
    search = MeasureSearchCV(Column(), columns(2)).fit(X, Y)
    for operator in ("micro", "macro", "weighted", "samples"):
        expected = [f1(operator)(Y, X[:, at] >= 0.5) for at in range(2)]
        ranking = search.rank("f1", operator, n_resamples=50)
        np.testing.assert_allclose(ranking["score"], sorted(expected, reverse=True))
        assert ranking.index[0] == np.argmax(expected)
