"""``PerLabelThresholdClassifierCV`` among scikit-learn's other estimators."""

import itertools
import pickle
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
    train_test_split,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import PerLabelThresholdClassifierCV as Tuned

from ..tuned import tuned_threshold
from ..warned import warns

X, Y = make_multilabel_classification(150, 12, n_classes=3, n_labels=1, random_state=0)
X2, Y2 = make_classification(150, 6, weights=[0.8], flip_y=0.1, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 6, 150).astype(float)

MULTILABEL = {
    "one_vs_rest": OneVsRestClassifier(GaussianNB()),
    "decisions": OneVsRestClassifier(RidgeClassifier()),
    "multi_output": MultiOutputClassifier(LogisticRegression(solver="liblinear")),
    "forest": RandomForestClassifier(7, max_depth=4, random_state=0),
    "chain": ClassifierChain(LogisticRegression(solver="liblinear"), order=[2, 0, 1]),
    "pipeline": make_pipeline(StandardScaler(), MultiOutputClassifier(GaussianNB())),
}

pytestmark = pytest.mark.filterwarnings("ignore:Label .* is present in all training")
quiet = pytest.mark.filterwarnings(
    "ignore::sklearn_aggmetrics.MeasureWarning", "ignore::sklearn.exceptions.UndefinedMetricWarning"
)


def scores_of(model, X):
    scores = getattr(model, "predict_proba", getattr(model, "decision_function", None))(X)
    return np.column_stack([p[:, 1] for p in scores]) if isinstance(scores, list) else scores


def out_of_fold(estimator, X, Y):
    folds = KFold(3).split(X)
    return np.vstack([scores_of(sklearn.clone(estimator).fit(X[a], Y[a]), X[b]) for a, b in folds])


@quiet
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        Tuned(LogisticRegression()),
        Tuned(DecisionTreeClassifier(random_state=0), cv=3),
        Tuned(RidgeClassifier(), cv=2),
    ],
    ids=["multiclass", "multilabel", "binary"],
)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 45


@pytest.mark.parametrize("kind", MULTILABEL)
def test_thresholds_are_tuned_on_out_of_fold_scores(kind):
    base = MULTILABEL[kind]
    scores, full = out_of_fold(base, X, Y), scores_of(sklearn.clone(base).fit(X, Y), X)
    for operator in ("macro", "micro", "samples"):
        model = Tuned(base, operator=operator, cv=3, undefined=0).fit(X, Y)
        best = tuned_threshold(Y, scores, "f1", operator, undefined=0)
        np.testing.assert_allclose(model.thresholds_, np.broadcast_to(best.threshold, 3))
        reached = f1_score(Y, scores >= model.thresholds_, average=operator, zero_division=0)
        assert model.best_score_ == pytest.approx(reached)
        np.testing.assert_array_equal(model.predict(X), full >= model.thresholds_)
        np.testing.assert_allclose(model.decision_function(X), full - model.thresholds_, atol=1e-12)


@pytest.mark.parametrize("operator", ["binary", "macro", "weighted", "micro", "samples"])
@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize("positive", ["no", "yes"])
def test_two_classes(positive, method, operator):
    y, base = np.array(["no", "yes"])[Y2], LogisticRegression()
    options = {"operator": operator, "pos_label": positive}
    averaged = pytest.warns(agg.MeasureWarning, match="no special part")
    with nullcontext() if operator == "binary" else averaged:
        model = Tuned(base, measure="mcc", response_method=method, cv=3, **options).fit(X2, y)

    def column(scores):
        both = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        return both[:, int(positive == "yes")]

    scores = column(cross_val_predict(base, X2, y, cv=3, method=method))
    best = tuned_threshold(y, scores, "mcc", **options)
    assert model.thresholds_ == pytest.approx([best.threshold])
    assert model.best_score_ == pytest.approx(best.score)
    full = column(getattr(base.fit(X2, y), method)(X2))
    np.testing.assert_array_equal(model.predict(X2) == positive, full >= best.threshold)
    assert roc_auc_score(y, model.decision_function(X2)) > 0.8


def test_the_default_positive_class():
    assert Tuned(GaussianNB(), operator="macro").fit(X2, Y2 + 1).pos_label_ == 2
    assert Tuned(GaussianNB()).fit(X2, Y2 + 1).pos_label_ == 1
    names = pd.Series(Y2).map({0: "ham", 1: "spam"}).astype("category")
    assert set(Tuned(GaussianNB()).fit(X2, names).predict(X2)) == {"ham", "spam"}
    with pytest.raises(ValueError, match="pos_label"):
        Tuned(GaussianNB(), operator="binary").fit(X2, names)


@quiet
@pytest.mark.parametrize("operator", ["macro", "micro", "samples"])
@pytest.mark.parametrize("kind", MULTILABEL)
def test_a_label_that_a_fold_lacks_keeps_the_default_threshold(kind, operator):
    rare = Y.copy()
    rare[:, 1] = np.arange(150) < 2
    model = Tuned(MULTILABEL[kind], operator=operator, cv=3).fit(X, rare)
    assert model.tuned_.tolist() == [True, False, True]
    assert model.thresholds_[1] == (0 if kind == "decisions" else 0.5)
    np.testing.assert_array_equal(model.predict(X)[:, 1], model.estimator_.predict(X)[:, 1])


@quiet
@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("kind", ["one_vs_rest", "decisions", "forest"])
def test_a_label_with_one_class_is_predicted_as_that(kind, value):
    constant = Y.copy()
    constant[:, 1] = value
    model = Tuned(MULTILABEL[kind], cv=3).fit(X, constant)
    assert (model.predict(X)[:, 1] == value).all()


def test_micro_is_tuned_around_a_default_threshold():
    rare = Y.copy()
    rare[:, 1] = np.arange(150) < 20
    base = MULTILABEL["one_vs_rest"]
    model, scores = Tuned(base, operator="micro", cv=3).fit(X, rare), out_of_fold(base, X, rare)
    scores[:, 1] = np.where(scores[:, 1] >= 0.5, np.inf, -np.inf)  # no threshold moves these
    tuned = tuned_threshold(rare, scores, "f1", "micro").threshold
    assert model.thresholds_ == pytest.approx([tuned[0], 0.5, tuned[2]])
    reached = f1_score(rare, scores >= model.thresholds_, average="micro")
    assert model.best_score_ == pytest.approx(reached)


def test_warnings():
    with warns("untuned_labels"):
        model = Tuned(LogisticRegression(), cv=KFold(2)).fit(X2, np.arange(150) < 30)
    assert model.thresholds_.tolist() == [0.5]
    with warns("constant_model"):
        Tuned(MULTILABEL["forest"], measure="recall").fit(X, pd.DataFrame(Y, columns=list("abc")))


@quiet
def test_containers_agree():
    rare = Y.copy()
    rare[:, 1] = np.arange(150) < 1
    base = MULTILABEL["multi_output"]
    expected = Tuned(base, cv=3).fit(X, rare)
    frame = pd.DataFrame(X, index=np.arange(150)[::-1]).add_prefix("x")
    for features, truth in [
        (X.tolist(), rare.tolist()),
        (sparse.coo_matrix(X), rare.astype(bool)),
        (frame, pd.DataFrame(rare, columns=list("cab"))),
    ]:
        model = Tuned(base, cv=3).fit(features, truth)
        np.testing.assert_allclose(model.thresholds_, expected.thresholds_, atol=1e-4)
        np.testing.assert_array_equal(model.predict(features), expected.predict(X))
    assert model.feature_names_in_.tolist() == frame.columns.tolist()
    base = MULTILABEL["one_vs_rest"]
    dense, packed = (Tuned(base).fit(X, truth) for truth in (Y, sparse.csr_matrix(Y)))
    np.testing.assert_array_equal(dense.predict(X), packed.predict(X))


def test_a_precomputed_kernel():
    direct = Tuned(SVC(kernel="linear")).fit(X2, Y2)
    kernel = Tuned(SVC(kernel="precomputed")).fit(X2 @ X2.T, Y2)
    assert kernel.thresholds_ == pytest.approx(direct.thresholds_, abs=1e-3)


def test_folds_need_not_part_the_samples():
    base, splits = GaussianNB(), list(TimeSeriesSplit(3).split(X2))
    scores = np.vstack([base.fit(X2[a], Y2[a]).predict_proba(X2[b]) for a, b in splits])
    best = tuned_threshold(Y2[-len(scores) :], scores, "f1", "macro")
    for cv in (TimeSeriesSplit(3), splits):
        assert Tuned(base, cv=cv).fit(X2, Y2).thresholds_ == pytest.approx([best.threshold])
    assert Tuned(base, cv=LeaveOneOut()).fit(X2[:30], Y2[:30]).tuned_.all()


def test_a_frozen_classifier_is_tuned_on_the_samples_given():
    fitted = OneVsRestClassifier(GaussianNB()).fit(X[:80], Y[:80])
    model = Tuned(FrozenEstimator(fitted)).fit(X[80:], Y[80:])
    best = tuned_threshold(Y[80:], fitted.predict_proba(X[80:]), "f1", "macro")
    np.testing.assert_allclose(model.thresholds_, best.threshold)


def test_a_frozen_classifier_is_tuned_whatever_the_folds_hold():
    y = np.column_stack([Y[:, :2], np.arange(150) < 20])  # all in the first fold
    fitted = OneVsRestClassifier(GaussianNB()).fit(X, y)
    model = Tuned(FrozenEstimator(fitted)).fit(X, y)
    best = tuned_threshold(y, fitted.predict_proba(X), "f1", "macro")
    np.testing.assert_allclose(model.thresholds_, best.threshold)


@pytest.mark.parametrize("known", [np.arange(150) % 3, np.array(["no", "yes"])[Y2]])
def test_a_frozen_classifier_must_know_the_classes(known):
    with pytest.raises(ValueError, match=r"was fitted on the classes|classes_ holds strings"):
        Tuned(FrozenEstimator(GaussianNB().fit(X2, known))).fit(X2, Y2)


def expected_threshold(cv, groups, fit_weights, tuning_weights):
    scores = np.empty((150, 2))
    for a, b in cv.split(X2, Y2, groups):
        weights = None if fit_weights is None else fit_weights[a]
        scores[b] = GaussianNB().fit(X2[a], Y2[a], weights).predict_proba(X2[b])
    best = tuned_threshold(Y2, scores, "f1", sample_weight=tuning_weights)
    return pytest.approx([best.threshold, best.score])


def test_weights_and_groups():
    cv, groups = GroupKFold(3), np.arange(150) % 7
    model = Tuned(GaussianNB(), cv=cv).fit(X2, Y2, sample_weight=WEIGHTS.tolist(), groups=groups)
    assert [*model.thresholds_, model.best_score_] == expected_threshold(
        cv, groups, WEIGHTS, WEIGHTS
    )


@pytest.mark.parametrize(
    ("for_fit", "for_tuning", "nested"),
    [
        *itertools.product([True, False, "other"], [None], [False, True]),
        *itertools.product([True], [False], [False, True]),
        (False, "other", True),
    ],
)
def test_metadata_routing(for_fit, for_tuning, nested):
    cv, groups = GroupKFold(3), np.arange(150) % 7
    params = {"groups": groups}
    if for_tuning != "other":
        params["sample_weight"] = WEIGHTS
    if "other" in (for_fit, for_tuning):
        params["other"] = WEIGHTS[::-1]
    with sklearn.config_context(enable_metadata_routing=True):
        model = Tuned(GaussianNB().set_fit_request(sample_weight=for_fit), cv=cv)
        if for_tuning is not None:
            model.set_fit_request(sample_weight=for_tuning)
        (make_pipeline(model) if nested else model).fit(X2, Y2, **params)
    weights = {True: WEIGHTS, None: WEIGHTS, False: None, "other": WEIGHTS[::-1]}
    expected = expected_threshold(cv, groups, weights[for_fit], weights[for_tuning])
    assert [*model.thresholds_, model.best_score_] == expected


@quiet
@pytest.mark.parametrize("kind", ["one_vs_rest", "forest"])
def test_pipelines_and_searches(kind):
    pipeline = make_pipeline(StandardScaler(), Tuned(MULTILABEL[kind], cv=2))
    grid = {"perlabelthresholdclassifiercv__measure": ["f0.5", "f2"]}
    search = GridSearchCV(pipeline, grid, scoring="recall_macro", cv=2, error_score="raise")
    assert search.fit(X, Y).best_estimator_[-1].measure_.name == "f2"
    results = cross_validate(pipeline, X, Y, cv=2, scoring="roc_auc", error_score="raise")
    assert results["test_score"].min() > 0.6
    decisions = cross_val_predict(pipeline, X, Y, cv=2, method="decision_function")
    np.testing.assert_array_equal(decisions > 0, cross_val_predict(pipeline, X, Y, cv=2))


def test_a_custom_measure_travels_to_workers_and_new_processes(run_python, tmp_path):
    agg.register_measure("gain", lambda tp, fp, fn, tn: 3 * tp - fp)
    model = Tuned(GaussianNB(), measure="gain", operator="binary")
    thresholds = []
    for n_jobs in (2, 1):
        results = cross_validate(model, X2, Y2, cv=2, n_jobs=n_jobs, return_estimator=True)
        model.set_params(n_jobs=n_jobs).fit(X2, Y2)
        thresholds.append([m.thresholds_.item() for m in (model, *results["estimator"])])
    assert thresholds[0] == thresholds[1]
    saved = pickle.dumps((model, X2, Y2))
    assert b"_analysis" not in saved
    (tmp_path / "model.pickle").write_bytes(saved)
    printed = f"{model.predict(X2).tolist()} {model.thresholds_}\n"
    assert printed == run_python("""
        import pickle

        with open("model.pickle", "rb") as file:
            model, X, y = pickle.load(file)
        print(model.predict(X).tolist(), model.fit(X, y).thresholds_)
    """)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (Tuned(GaussianNB(), operator="binary"), np.arange(150) % 3, "3 classes.*'macro'"),
        (Tuned(RidgeClassifier()), np.arange(150) % 3, "need probabilities.*Calibrated"),
        (Tuned(MULTILABEL["forest"], prevalence=0.1), Y, "y is multilabel"),
        (Tuned(GaussianNB(), at_least={"f1_macro": 2}), Y2, "No threshold gives macro f1 >= 2"),
        (Tuned(GaussianNB()), np.zeros(150), "one class"),
        (Tuned(MULTILABEL["forest"]), Y + 1, "holds 2.*0 or 1"),
        (Tuned(MULTILABEL["forest"], operator="binary"), Y, "operator='binary' does not apply"),
        (Tuned(MultiOutputClassifier(RidgeClassifier())), Y, "no predict_proba and no decision"),
        (Tuned(GaussianNB(), response_method="predict"), Y2, "Unknown response_method"),
        (Tuned(GaussianNB(), measure="f1_macro", operator="micro"), Y2, "only one of them"),
        (Tuned(GaussianNB(), operator=None), Y2, "operator=None"),
        (Tuned(GaussianNB(), pos_label=3), Y2, "pos_label=3"),
        (Tuned(GaussianNB(), cv=[]), Y2, "no splits"),
    ],
)
def test_bad_input_leaves_the_model_unfitted(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]


def test_progress_is_printed_on_request(capsys):
    Tuned(GaussianNB(), verbose=1).fit(X2, Y2)
    assert "5 of 5 fits" in capsys.readouterr().out


@quiet
def test_tuned_thresholds_raise_held_out_macro_f1_on_enron(dataset):
    enron = dataset("enron")
    features = sparse.csr_matrix(enron["X"], dtype=float)
    X_train, X_test, Y_train, Y_test = train_test_split(features, enron["Y"], random_state=0)
    base = OneVsRestClassifier(LogisticRegression(C=0.1, solver="liblinear"))
    model = Tuned(base, cv=3).fit(X_train, Y_train)
    default, tuned = (
        f1_score(Y_test, m.predict(X_test), average="macro", zero_division=0)
        for m in (model.estimator_, model)
    )
    assert tuned > default + 0.05


def rare_fraud(n_samples, seed=0):
    return make_classification(n_samples, weights=[0.95], random_state=seed)


@pytest.mark.parametrize("classes", [["ok", "fraud"], [2, 1]], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {"at_least": {("precision", "binary"): 0.9}},
        {"at_least": {"precision": 0.9}, "measure": "accuracy"},
        {"prevalence": 0.01},
    ],
)
def test_what_concerns_the_positive_class_is_never_applied_to_the_other(classes, options):
    X, y = rare_fraud(1000)
    model = agg.PerLabelThresholdClassifierCV(LogisticRegression(), **options)
    expected = clone(model).fit(X, y)
    if isinstance(classes[0], str):
        with pytest.raises(ValueError, match="none is positive by default"):
            model.fit(X, np.array(classes)[y])
        model.set_params(pos_label="fraud")
    model.fit(X, np.array(classes)[y])
    assert model.pos_label_ == classes[1]
    assert model.thresholds_ == pytest.approx(expected.thresholds_, abs=1e-3)


@pytest.mark.parametrize("searches", [False, True])
def test_bare_lambdas_pickle(searches):
    X, y = rare_fraud(400)
    options = {
        "measure": lambda tp, fp: 95 * tp - 5 * fp,
        "operator": "binary",
        "at_most": {lambda tp, fp: tp + fp: 100},
    }
    kind = (
        partial(agg.MeasureSearchCV, param_grid={})
        if searches
        else agg.PerLabelThresholdClassifierCV
    )
    model = kind(LogisticRegression(), **options).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert clone(loaded).fit(X, y).best_score_ == model.best_score_
    assert model.measure is options["measure"]
