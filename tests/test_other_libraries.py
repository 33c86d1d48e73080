"""The estimators and scorers beside other libraries' models, containers and workers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.metrics import f1_score, top_k_accuracy_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_predict,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import sklearn_aggmetrics as agg

X, y = make_classification(300, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0)
X3, y3 = make_classification(300, n_informative=6, n_classes=3, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, len(y)) * np.where(y == 1, 4, 1)


def threshold_classifier(estimator, **keywords):
    return agg.PerLabelThresholdClassifierCV(estimator, measure="f1", **{"cv": 3, **keywords})


def threshold_search(estimator, **keywords):
    return agg.MeasureSearchCV(
        estimator, {}, measure="f1", tune_threshold=True, **{"cv": 3, **keywords}
    )


def plain_search(estimator, **keywords):
    return agg.MeasureSearchCV(estimator, {}, measure="f1", **{"cv": 3, **keywords})


@pytest.fixture(params=[threshold_classifier, threshold_search, plain_search])
def tuner(request):
    return request.param


def final_model(fitted):
    model = getattr(fitted, "best_estimator_", fitted)
    return getattr(model, "estimator_", model)


def held_out_f1(fitted, estimator, splits, sample_weight=None, **params):
    """Work out ``best_score_`` with scikit-learn alone."""
    threshold = 0.5 if fitted.thresholds_ is None else fitted.thresholds_[0]
    true, predicted, weights = [], [], []
    for train, test in splits:
        if sample_weight is not None:
            params["sample_weight"] = sample_weight[train]
            weights.extend(sample_weight[test])
        estimator.fit(X[train], y[train], **params)
        true.extend(y[test])
        predicted.extend(estimator.predict_proba(X[test])[:, 1] >= threshold)
    return f1_score(true, predicted, sample_weight=weights or None)


def folds():
    return StratifiedKFold(3).split(X, y)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.parametrize("n_sets", [1, 2])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_eval_set_reaches_every_fit_whole(tuner, library, n_sets):
    module = pytest.importorskip(library)
    if library == "xgboost":
        model, params = module.XGBClassifier(n_estimators=5, n_jobs=1), {"verbose": False}
    else:
        model, params = module.LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1), {}
    params["eval_set"] = [(X[:40], y[:40]), (X[40:], y[40:])][:n_sets]
    fitted = tuner(model).fit(X, y, **params)
    assert fitted.best_score_ == pytest.approx(held_out_f1(fitted, model, folds(), **params))
    assert final_model(fitted).evals_result_ == model.fit(X, y, **params).evals_result_


def plain_pipeline():
    return Pipeline([("same", FunctionTransformer()), ("model", LogisticRegression())])


def nested_pipeline():
    return Pipeline([("same", FunctionTransformer()), ("inner", plain_pipeline())])


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (plain_pipeline, "sample_weight"),
        (plain_pipeline, "model__sample_weight"),
        (nested_pipeline, "sample_weight"),
        (nested_pipeline, "inner__model__sample_weight"),
    ],
)
def test_weights_reach_the_last_step_and_the_counts(tuner, make, name):
    fitted = tuner(make()).fit(X, y, **{name: WEIGHTS})
    weighted = LogisticRegression().fit(X, y, sample_weight=WEIGHTS)
    assert_allclose(final_model(fitted).predict_proba(X), weighted.predict_proba(X))
    expected = held_out_f1(fitted, LogisticRegression(), folds(), WEIGHTS)
    assert fitted.best_score_ == pytest.approx(expected)


def test_multiprocessing_backend(run_python):
    printed = run_python(
        """
        from joblib import parallel_config
        from sklearn.datasets import make_classification
        from sklearn.linear_model import LogisticRegression
        import sklearn_aggmetrics as agg

        def results(n_jobs):
            X, y = make_classification(200, weights=[0.7], flip_y=0.1, random_state=0)
            model, both = LogisticRegression(), {"cv": 3, "n_jobs": n_jobs}
            tuned = agg.PerLabelThresholdClassifierCV(model, **both).fit(X, y)
            found = [tuned.best_score_, sum(agg.cross_val_counts(model, X, y, **both))]
            for tunes in (False, True):
                search = agg.MeasureSearchCV(
                    model, {"C": [0.5, 1]}, measure=lambda tp, fp: 3 * tp - fp, operator="binary",
                    tune_threshold=tunes, **both,
                ).fit(X, y)
                corrected = search.corrected_score(n_resamples=200, random_state=0)
                found += [search.best_score_, corrected.estimate]
            return found

        if __name__ == "__main__":
            with parallel_config(backend="multiprocessing"):
                print(results(2) == results(None))
        """
    )
    assert printed == "True\n"


def test_tensors_under_array_api_dispatch(run_python):
    pytest.importorskip("torch")
    printed = run_python(
        """
        import numpy as np, sklearn, torch
        from sklearn.datasets import make_classification
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        import sklearn_aggmetrics as agg

        model = LinearDiscriminantAnalysis()
        for n_classes in (2, 3):
            X, y = make_classification(
                200, 6, n_informative=6, n_redundant=0, n_classes=n_classes, random_state=0
            )
            tensors = torch.asarray(X), torch.asarray(y)
            for tuner in (
                agg.PerLabelThresholdClassifierCV(model, cv=3),
                agg.MeasureSearchCV(model, {}, measure="mcc", cv=3),
                agg.MeasureSearchCV(model, {}, measure="mcc", cv=3, tune_threshold=True),
                agg.MinCostClassifier(model),
            ):
                predicted, value = tuner.fit(X, y).predict(X), tuner.score(X, y)
                with sklearn.config_context(array_api_dispatch=True):
                    tuner.fit(*tensors)
                    assert np.array_equal(tuner.predict(tensors[0]), predicted), tuner
                    assert np.isclose(tuner.score(*tensors), value), tuner
            counts = agg.cross_val_counts(model, X, y)
            with sklearn.config_context(array_api_dispatch=True):
                print(agg.cross_val_counts(model, *tensors) == counts)
        """,
        SCIPY_ARRAY_API="1",
    )
    assert printed == "True\nTrue\n"


@pytest.mark.parametrize(
    "wrapped", ["alone", "pipeline", "frozen", "frozen pipeline", "searched", "voting"]
)
def test_min_cost_refuses_the_margins_of_xgboost(wrapped):
    xgboost = pytest.importorskip("xgboost")
    # These margins all lie between 0 and 1, so that their range does not give them away.
    model = xgboost.XGBClassifier(
        objective="binary:logitraw", n_estimators=2, learning_rate=0.01, base_score=0.6, n_jobs=1
    )
    if wrapped == "searched":
        model = GridSearchCV(model.set_params(objective=None), {"objective": ["binary:logitraw"]})
    if wrapped == "voting":
        model = VotingClassifier([("one", model), ("other", LogisticRegression())], voting="soft")
    if "pipeline" in wrapped:
        model = make_pipeline(FunctionTransformer(), model)
    if "frozen" in wrapped:
        model = FrozenEstimator(model.fit(X, y))
    with pytest.raises(ValueError, match="margins"):
        agg.MinCostClassifier(model, [[0, 1], [5, 0]]).fit(X, y)


def test_min_cost_takes_calibrated_margins():
    xgboost = pytest.importorskip("xgboost")
    margins = xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=2, n_jobs=1)
    model = agg.MinCostClassifier(CalibratedClassifierCV(margins, cv=2), [[0, 1], [4, 0]]).fit(X, y)
    assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.2)


def top_two():
    return agg.make_scorer("recall", "micro", top_k=2)


def pairwise_svm():
    return SVC(decision_function_shape="ovo")


@pytest.mark.parametrize(
    "fit",
    [
        lambda: pairwise_svm().fit(X3, y3),
        lambda: FrozenEstimator(pairwise_svm().fit(X3, y3)),
        lambda: FrozenEstimator(make_pipeline(pairwise_svm()).fit(X3, y3)),
        lambda: GridSearchCV(pairwise_svm(), {"C": [1]}, cv=2).fit(X3, y3),
        lambda: GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2).fit(X3, y3),
        lambda: agg.MeasureSearchCV(pairwise_svm(), {}, measure="mcc", cv=2).fit(X3, y3),
    ],
)
def test_top_k_refuses_a_score_for_each_pair_of_classes(fit):
    with pytest.raises(ValueError, match="decision_function_shape='ovr'"):
        top_two()(fit(), X3, y3)


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(pairwise_svm()),
        GridSearchCV(OneVsRestClassifier(pairwise_svm()), {}, cv=2),
        GridSearchCV(pairwise_svm(), {"decision_function_shape": ["ovr"]}, cv=2),
    ],
)
def test_top_k_takes_an_svm_that_scores_each_class(model):
    expected = top_k_accuracy_score(y3, model.fit(X3, y3).decision_function(X3), k=2)
    assert top_two()(model, X3, y3) == pytest.approx(expected)


@pytest.mark.parametrize("names", [[0, 1, 2], [3, 5, 9], ["ash", "elm", "oak"]])
def test_top_k_in_ridge_classifier_cv(names):
    alphas, labels = [1.0, 1e4], np.array(names)[y3]
    # It stores the scores of each sample from a model that was fitted on all the others.
    reference = RidgeClassifierCV(alphas, scoring="accuracy", store_cv_results=True).fit(X3, y3)
    values = [top_k_accuracy_score(y3, reference.cv_results_[..., at], k=2) for at in (0, 1)]
    model = RidgeClassifierCV(alphas, scoring=top_two()).fit(X3, labels)
    assert model.best_score_ == pytest.approx(max(values))
    assert model.alpha_ == alphas[np.argmax(values)]

    scores = [
        np.mean(
            [
                top_k_accuracy_score(y3[test], ridge.decision_function(X3[test]), k=2)
                for train, test in StratifiedKFold(3).split(X3, y3)
                for ridge in [RidgeClassifier(alpha).fit(X3[train], y3[train])]
            ]
        )
        for alpha in alphas
    ]
    model = RidgeClassifierCV(alphas, scoring=top_two(), cv=3).fit(X3, labels)
    assert model.best_score_ == pytest.approx(max(scores))


def test_a_float_cv_is_one_stratified_split(tuner):
    fitted = tuner(LogisticRegression(), cv=0.25, random_state=0).fit(X, y)
    splits = StratifiedShuffleSplit(1, test_size=0.25, random_state=0).split(X, y)
    assert fitted.best_score_ == pytest.approx(held_out_f1(fitted, LogisticRegression(), splits))


def test_a_float_cv_on_multilabel_data():
    features, Y = make_multilabel_classification(200, n_classes=3, random_state=0)
    model = OneVsRestClassifier(LogisticRegression())
    split = ShuffleSplit(1, test_size=0.25, random_state=0)
    by_share = threshold_classifier(model, cv=0.25, random_state=0).fit(features, Y)
    by_splitter = threshold_classifier(model, cv=split).fit(features, Y)
    assert_array_equal(by_share.thresholds_, by_splitter.thresholds_)


def test_a_float_cv_in_cross_val_counts():
    counts = agg.cross_val_counts(LogisticRegression(), X, y, cv=0.25)
    assert (list(counts.train_sizes), list(counts.test_sizes)) == ([225], [75])
    assert counts[0].compute(lambda tp, fn: tp + fn) == round(y.sum() / 4)


@pytest.mark.parametrize("cv", [0.0, 1.0, -0.25, 2.5, np.nan])
def test_a_float_cv_must_be_a_share(tuner, cv):
    with pytest.raises(ValueError, match="cv"):
        tuner(LogisticRegression(), cv=cv).fit(X, y)


@pytest.mark.parametrize("cv", [3, KFold(3)])
@pytest.mark.parametrize(
    "container", [sparse.csr_matrix, sparse.csr_array, sparse.csc_array, sparse.coo_matrix]
)
def test_sparse_y_in_cross_val_counts(container, cv):
    features, Y = make_multilabel_classification(90, n_classes=3, random_state=0)
    model = OneVsRestClassifier(LogisticRegression())
    counts = sum(agg.cross_val_counts(model, features, container(Y), cv=cv))
    expected = f1_score(Y, cross_val_predict(model, features, Y, cv=3), average=None)
    assert_allclose(counts.compute("f1", None), expected)
