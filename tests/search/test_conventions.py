"""``MeasureSearchCV`` behaves as scikit-learn's searches do."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import (
    GroupKFold,
    ParameterSampler,
    cross_val_predict,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureSearchCV
from tests.local_cluster import two_workers
from tests.routing import HAS_AUTO_REQUESTS
from tests.search.models import DEPTHS, TREE, data

from ..warned import warns

X, y = data("binary")
WEIGHTS = np.random.default_rng(0).integers(4, size=len(y)) * 0.7
GROUPS = np.arange(len(y)) % 24
SMOOTHING = {"var_smoothing": [1e-9, 1.0]}


def expected_failures(search):
    reason = "As in TunedThresholdClassifierCV, predict does not follow the highest probability."
    return {"check_classifiers_train": reason} if search.tune_threshold else {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        MeasureSearchCV(GaussianNB(), {}, cv=2, error_score="raise", tune_threshold=tune)
        for tune in (False, True)
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_inside_and_outside():
    steps = Pipeline([("scale", StandardScaler()), ("model", TREE)])
    inside = MeasureSearchCV(steps, {"model": [TREE, GaussianNB()]}, cv=3).fit(X, y)
    assert not hasattr(TREE, "classes_")
    best = clone(steps).set_params(**clone(inside.best_params_, safe=False))
    assert inside.best_score_ == pytest.approx(f1_score(y, cross_val_predict(best, X, y, cv=3)))
    outside = make_pipeline(StandardScaler(), MeasureSearchCV(TREE, DEPTHS, cv=3)).fit(X, y)
    assert outside.score(X, y) == pytest.approx(f1_score(y, outside.predict(X)))


def test_a_frozen_estimator_is_not_fitted_again():
    model = GaussianNB().fit(X[:30], y[:30])
    search = MeasureSearchCV(FrozenEstimator(model), {}).fit(X, y)
    assert search.best_score_ == pytest.approx(f1_score(y, model.predict(X)))


def test_n_iter_draws_what_randomized_search_draws():
    grid = {"var_smoothing": stats.loguniform(1e-3, 10)}
    search = MeasureSearchCV(GaussianNB(), grid, n_iter=3, cv=2, random_state=4).fit(X, y)
    assert search.cv_results_["params"] == list(ParameterSampler(grid, 3, random_state=4))
    with pytest.raises(ValueError, match="Pass n_iter"):
        search.set_params(n_iter=None).fit(X, y)


def test_a_precomputed_kernel_is_split_both_ways():
    kernel = MeasureSearchCV(SVC(kernel="precomputed"), {}, cv=3).fit(X @ X.T, y)
    assert (
        kernel.best_score_ == MeasureSearchCV(SVC(kernel="linear"), {}, cv=3).fit(X, y).best_score_
    )


@pytest.mark.parametrize(
    ("routing", "to_fit", "to_count"),
    [(False, True, True), (True, True, True), (True, False, True), (True, True, False)],
)
def test_weights_and_groups_go_where_they_are_requested(routing, to_fit, to_count):
    cv, params = GroupKFold(3), {"sample_weight": WEIGHTS} if to_fit else {}
    predicted = cross_val_predict(GaussianNB(), X, y, cv=cv, groups=GROUPS, params=params)
    with sklearn.config_context(enable_metadata_routing=routing):
        search = MeasureSearchCV(GaussianNB(), {}, cv=cv)
        if routing:
            search.estimator.set_fit_request(sample_weight=to_fit)
            search.set_fit_request(sample_weight=to_count)
        search.fit(X, y, groups=GROUPS, sample_weight=WEIGHTS)
    expected = f1_score(y, predicted, sample_weight=WEIGHTS if to_count else None)
    assert search.best_score_ == pytest.approx(expected)
    np.testing.assert_allclose(
        search.best_estimator_.theta_, GaussianNB().fit(X, y, **params).theta_
    )


def test_the_counts_may_take_their_weights_under_an_alias():
    with sklearn.config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=False)
        search = MeasureSearchCV(model, {}, cv=3).set_fit_request(sample_weight="importance")
        every = [(np.arange(len(y)),) * 2]
        params = {"importance": WEIGHTS}
        nested = cross_validate(search, X, y, cv=every, params=params, return_estimator=True)
    expected = f1_score(y, cross_val_predict(GaussianNB(), X, y, cv=3), sample_weight=WEIGHTS)
    assert nested["estimator"][0].best_score_ == pytest.approx(expected)


def test_without_refit_there_are_results_but_no_model():
    search = MeasureSearchCV(GaussianNB(), SMOOTHING, cv=2)
    for method in (search.rank, search.corrected_score, lambda: search.predict(X)):
        with pytest.raises(NotFittedError):
            method()
    best = search.fit(X, y).best_params_
    search.set_params(refit=False).fit(X, y)
    assert search.rank(n_resamples=50).iloc[0]["params"] == search.best_params_ == best
    assert not hasattr(search, "best_estimator_")
    assert not hasattr(search, "predict")


def test_progress_is_printed_only_on_request(capsys):
    search = MeasureSearchCV(GaussianNB(), SMOOTHING, cv=2, random_state=0).fit(X, y)
    quiet = search.corrected_score(n_resamples=50)
    assert capsys.readouterr().out == ""
    assert search.set_params(verbose=1).fit(X, y).corrected_score(n_resamples=50) == quiet
    printed = capsys.readouterr().out
    assert "4 of 4 fits" in printed
    assert "50 of 50 resamples" in printed


def scores_with(n_jobs):
    search = MeasureSearchCV(TREE, DEPTHS, tune_threshold=True, cv=3, n_jobs=n_jobs)
    interval = search.fit(X, y).corrected_score(n_resamples=40, random_state=0)
    return search.cv_results_["mean_test_score"].tolist(), interval


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_parallel_fits_give_the_same_scores(backend):
    with joblib.parallel_config(backend=backend):
        found = scores_with(2)
    assert found == scores_with(None)


@pytest.mark.slow
def test_fits_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    with two_workers() as client, joblib.parallel_config(backend="dask"):
        with distributed.get_task_stream(client) as stream:
            found = scores_with(-1)
        assert stream.data
    assert found == scores_with(None)


@pytest.mark.parametrize("kind", [MeasureSearchCV, agg.PerLabelThresholdClassifierCV])
def test_an_alias_of_the_weights_works_in_a_direct_call(kind):
    def chosen(request, **params):
        model = GaussianNB().set_fit_request(sample_weight=request or False)
        tuner = kind(model, {}, tune_threshold=True) if kind is MeasureSearchCV else kind(model)
        return tuner.set_fit_request(sample_weight=request).fit(X, y, **params).thresholds_

    weights = np.where(y, 10.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        assert chosen("amount", amount=weights) == chosen(True, sample_weight=weights)
        with warns(
            "unrequested_weights", agg.MeasureWarning, match="neither requests nor declines"
        ):
            assert chosen(None, sample_weight=weights) == chosen(False)


def test_a_step_from_the_grid_gets_the_weights_that_it_requests():
    with sklearn.config_context(enable_metadata_routing=True):
        grid = {"model": [GaussianNB().set_fit_request(sample_weight=True)]}
        search = MeasureSearchCV(Pipeline([("model", "passthrough")]), grid, cv=3)
        search.fit(X, y, sample_weight=WEIGHTS)
    predicted = cross_val_predict(GaussianNB(), X, y, cv=3, params={"sample_weight": WEIGHTS})
    assert search.best_score_ == pytest.approx(f1_score(y, predicted, sample_weight=WEIGHTS))
    expected = GaussianNB().fit(X, y, WEIGHTS).theta_
    np.testing.assert_allclose(search.best_estimator_["model"].theta_, expected)


def test_metadata_may_be_for_one_candidate_or_for_the_counts_alone():
    with sklearn.config_context(enable_metadata_routing=True):
        models = [GaussianNB().set_fit_request(sample_weight=name) for name in ("own", False)]
        search = MeasureSearchCV(Pipeline([("model", "passthrough")]), {"model": models}, cv=3)
        search.set_fit_request(sample_weight="counted").fit(X, y, own=1.0 + 9 * y, counted=WEIGHTS)
        found = search.cv_results_["mean_test_score"]
        with pytest.raises(TypeError, match="misspelled"):
            search.fit(X, y, misspelled=WEIGHTS)
    for value, params in zip(found, ({"sample_weight": 1.0 + 9 * y}, {}), strict=True):
        predicted = cross_val_predict(GaussianNB(), X, y, cv=3, params=params)
        assert value == pytest.approx(f1_score(y, predicted, sample_weight=WEIGHTS))


@pytest.mark.skipif(not HAS_AUTO_REQUESTS, reason="needs scikit-learn 1.10")
def test_score_gets_the_weights_inside_a_scorer_of_scikit_learn():
    scorers = {"ours": sklearn.metrics.make_scorer(agg.score, measure="f1"), "theirs": "f1"}
    params = {"sample_weight": 1.0 + 9 * y}
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(GaussianNB(), X, y, scoring=scorers, params=params)
    np.testing.assert_allclose(found["test_ours"], found["test_theirs"])


@pytest.mark.parametrize(
    "tuner", [agg.PerLabelThresholdClassifierCV, lambda model: agg.MeasureSearchCV(model, {})]
)
def test_score_matches_the_columns_of_y_by_name(tuner):
    X, Y = make_multilabel_classification(200, n_classes=3, random_state=0)
    Y = pd.DataFrame(Y, columns=["oak", "ash", "elm"])
    model = tuner(OneVsRestClassifier(LogisticRegression())).fit(X, Y)
    expected = f1_score(Y, model.predict(X), average="macro")
    for given in (Y, Y.sort_index(axis=1), Y.to_numpy()):
        assert model.score(X, given) == pytest.approx(expected)
