"""Real models of the boosting libraries keep the round that scikit-learn's metrics find best."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification

import sklearn_aggmetrics as agg

from ..warned import warns

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning"),
    pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)"),
]

ROUNDS = 12
QUIET_CATBOOST = {"allow_writing_files": False, "logging_level": "Silent", "thread_count": 1}
WEIGHTS = np.random.default_rng(0).integers(1, 9, 300).astype(float)


def need(library):
    return pytest.importorskip(library, reason=f"needs {library}, which is not installed")


def split(n_classes):
    X, y = make_classification(
        600,
        8,
        n_informative=5,
        n_classes=n_classes,
        weights=[0.65, 0.2][: n_classes - 1],
        random_state=0,
    )
    return X[:300], y[:300], X[300:], y[300:]


# Each trainer returns the logged values, the round that was kept, and every round's predictions.
def xgboost_sklearn(make, X, y, X_val, y_val, weights, **params):
    metric = make(agg.xgboost_metric)
    model = need("xgboost").XGBClassifier(
        n_estimators=ROUNDS, early_stopping_rounds=ROUNDS, eval_metric=metric, n_jobs=1, **params
    )
    weights = None if weights is None else [weights]
    model.fit(X, y, eval_set=[(X_val, y_val)], sample_weight_eval_set=weights, verbose=False)
    saved = pickle.dumps(model)
    assert b"sklearn_aggmetrics._" not in saved
    model = pickle.loads(saved)
    rounds = [model.predict_proba(X_val, iteration_range=(0, n + 1)) for n in range(ROUNDS)]
    return model.evals_result()["validation_0"][metric.__name__], model.best_iteration, rounds


def xgboost_native(make, X, y, X_val, y_val, weights, obj=None):
    xgboost, metric, log = need("xgboost"), make(agg.xgboost_metric), {}
    params = {"objective": "multi:softprob", "num_class": 3} if y.max() > 1 else {}
    validation = xgboost.DMatrix(X_val, y_val, weight=weights)
    model = xgboost.train(
        {"objective": "binary:logistic", "nthread": 1, **params},
        xgboost.DMatrix(X, y),
        ROUNDS,
        obj=obj,
        evals=[(validation, "validation")],
        custom_metric=metric,
        early_stopping_rounds=ROUNDS,
        evals_result=log,
        verbose_eval=False,
    )
    rounds = [model.predict(validation, iteration_range=(0, n + 1)) for n in range(ROUNDS)]
    return log["validation"][metric.__name__], model.best_iteration, rounds


def lightgbm_sklearn(make, X, y, X_val, y_val, weights):
    lightgbm, metric = need("lightgbm"), make(agg.lightgbm_metric)
    options = {"n_estimators": ROUNDS, "learning_rate": 0.3, "n_jobs": 1, "verbose": -1}
    model = lightgbm.LGBMClassifier(metric="None", **options).fit(
        X,
        y,
        eval_set=[(X_val, y_val)],
        eval_sample_weight=None if weights is None else [weights],
        eval_metric=metric,
        callbacks=[lightgbm.early_stopping(ROUNDS, verbose=False)],
    )
    whole = lightgbm.LGBMClassifier(**options).fit(X, y)
    rounds = [whole.predict_proba(X_val, num_iteration=n + 1) for n in range(ROUNDS)]
    return model.evals_result_["valid_0"][metric.__name__], model.best_iteration_ - 1, rounds


def lightgbm_native(make, X, y, X_val, y_val, weights):
    lightgbm, metric, log = need("lightgbm"), make(agg.lightgbm_metric), {}
    params = {"objective": "multiclass", "num_class": 3} if y.max() > 1 else {"objective": "binary"}
    model = lightgbm.train(
        {"metric": "None", "learning_rate": 0.3, "num_threads": 1, "verbose": -1, **params},
        lightgbm.Dataset(X, y),
        ROUNDS,
        valid_sets=[lightgbm.Dataset(X_val, y_val, weight=weights)],
        feval=metric,
        callbacks=[lightgbm.early_stopping(ROUNDS, verbose=False), lightgbm.record_evaluation(log)],
        keep_training_booster=True,
    )
    rounds = [model.predict(X_val, num_iteration=n + 1) for n in range(ROUNDS)]
    return log["valid_0"][metric.__name__], model.best_iteration - 1, rounds


def catboost_sklearn(make, X, y, X_val, y_val, weights, **params):
    catboost, metric = need("catboost"), make(agg.catboost_metric)
    options = {"iterations": ROUNDS, "learning_rate": 0.5, "depth": 3, **QUIET_CATBOOST, **params}
    model = clone(catboost.CatBoostClassifier(eval_metric=metric, **options))
    model.fit(X, y, eval_set=catboost.Pool(X_val, y_val, weight=weights))
    logged, saved = model.evals_result_["validation"][metric.__name__], pickle.dumps(model)
    assert b"sklearn_aggmetrics._" not in saved
    rounds = list(catboost.CatBoostClassifier(**options).fit(X, y).staged_predict_proba(X_val))
    return logged, pickle.loads(saved).tree_count_ - 1, rounds


def positive(scores):
    return scores if scores.ndim == 1 else scores[:, 1]


def profit(y, scores, weights):
    _, fp, _, tp = metrics.confusion_matrix(y, positive(scores) >= 0.3, sample_weight=weights).flat
    return 20 * tp - 9 * fp


def error_rate(y, scores, weights):
    return metrics.zero_one_loss(y, positive(scores) > 0.5, sample_weight=weights)


def recall_at_precision(y, scores, weights):
    precision, recall, _ = metrics.precision_recall_curve(
        y, positive(scores), sample_weight=weights
    )
    return recall[precision >= 0.7].max()


def macro_f1(y, scores, weights):
    return metrics.f1_score(y, scores.argmax(axis=1), average="macro", sample_weight=weights)


def price(tp, fp, fn, tn):
    return (fp + fn) / (tp + fp + fn + tn)


CASES = {
    profit: (2, 1, lambda make: make(lambda tp, fp, fn, tn: 20 * tp - 9 * fp, threshold=0.3)),
    # XGBoost maximises whatever starts with "pre", and splits names at spaces and colons.
    error_rate: (2, -1, lambda make: make(agg.make_measure(price, name="premium"))),
    recall_at_precision: (
        2,
        1,
        lambda make: make("recall", threshold="best", at_least={"precision": 0.7}),
    ),
    macro_f1: (3, 1, lambda make: make("f1", "macro")),
}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("by_hand", CASES)
@pytest.mark.parametrize(
    "train", [xgboost_sklearn, xgboost_native, lightgbm_sklearn, lightgbm_native, catboost_sklearn]
)
def test_the_best_round_is_kept(train, by_hand, weights):
    n_classes, sign, make = CASES[by_hand]
    data = split(n_classes)
    logged, kept, rounds = train(make, *data, weights)
    expected = np.array([by_hand(data[3], scores, weights) for scores in rounds])
    assert_allclose(logged, expected * (-sign if "xgboost" in train.__name__ else 1), atol=1e-6)
    assert kept == np.argmax(sign * expected.round(9)) > 0


def test_the_margins_of_a_custom_objective_need_from_logits():
    def logistic(margins, train):
        p = expit(margins)
        return p - train.get_label(), p * (1 - p)

    data = split(2)
    with pytest.raises(ValueError, match="from_logits=True"):
        xgboost_native(lambda make: make("f1", threshold=0.3), *data, None, logistic)
    logged, _, rounds = xgboost_native(
        lambda make: make("f1", threshold=0.3, from_logits=True), *data, None, logistic
    )
    assert_allclose(logged, [-metrics.f1_score(data[3], p >= 0.3) for p in rounds], atol=1e-6)


def test_an_objective_that_gives_classes():
    data, softmax = split(3), {"objective": "multi:softmax"}
    logged, _, rounds = xgboost_sklearn(lambda make: make("f1", "macro"), *data, None, **softmax)
    assert_allclose(logged, [-macro_f1(data[3], p, None) for p in rounds], atol=1e-6)
    with pytest.raises(ValueError, match="multi:softprob"):
        xgboost_sklearn(lambda make: make("f1", "macro", top_k=2), *data, None, **softmax)


def test_multilabel_data():
    X, Y = make_multilabel_classification(200, n_classes=3, random_state=0)
    data = X[:100], Y[:100], X[100:], Y[100:]
    logged, _, rounds = xgboost_sklearn(lambda make: make("f1", "micro"), *data, None)
    expected = [-metrics.f1_score(Y[100:], p > 0.5, average="micro") for p in rounds]
    assert_allclose(logged, expected, atol=1e-6)


def test_multilabel_data_in_catboost():
    X, Y = make_multilabel_classification(200, n_classes=3, random_state=0)
    logged, _, rounds = catboost_sklearn(
        lambda make: make("f1", "micro", task="multilabel"),
        *(X[:100], Y[:100], X[100:], Y[100:], None),
        loss_function="MultiLogloss",
    )
    assert_allclose(logged, [metrics.f1_score(Y[100:], p > 0.5, average="micro") for p in rounds])


@pytest.mark.filterwarnings("error")  # such as CatBoost's, that it can't compile the metric
@pytest.mark.parametrize("options", [{}, {"from_logits": True}, {"threshold": 0}])
def test_catboost_gives_margins_with_no_message(options):
    data = split(2)
    logged, _, rounds = catboost_sklearn(lambda make: make("f1", **options), *data, None)
    is_positive = np.greater_equal if "threshold" in options else np.greater
    expected = [metrics.f1_score(data[3], is_positive(p[:, 1], 0.5)) for p in rounds]
    assert_allclose(logged, expected)


def test_the_class_weights_of_catboost_are_named_and_can_be_undone():
    data, balanced = split(2), {"auto_class_weights": "Balanced"}
    with warns("class_weights", match="class weights.*prevalence=") as log:
        catboost_sklearn(lambda make: make("f1"), *data, None, **balanced)
    assert len(log) == 1
    logged, _, rounds = catboost_sklearn(
        lambda make: make("f1", prevalence=data[3].mean()), *data, None, **balanced
    )
    assert_allclose(logged, [metrics.f1_score(data[3], p[:, 1] > 0.5) for p in rounds])


@pytest.mark.parametrize("train", [lightgbm_sklearn, catboost_sklearn])
def test_classes_names_the_codes(train):
    X, y, X_val, y_val = split(2)
    names = np.array(["spam", "ham"])  # sorted, "ham" has the code 0
    logged, _, rounds = train(
        lambda make: make("f1", classes=["ham", "spam"], pos_label="ham", threshold=0.3),
        *(X, names[y], X_val, names[y_val], None),
    )
    assert_allclose(logged, [metrics.f1_score(y_val, p[:, 0] >= 0.3) for p in rounds])


def test_costs_by_name_and_ordinal_classes_where_the_samples_lack_a_class():
    names, scores = ["low", "mid", "high"], np.eye(3)[[0, 0, 1]]
    costs = pd.DataFrame([[0, 1, 2], [3, 0, 1], [9, 3, 0]], names, names)
    assert agg.xgboost_metric(agg.cost_measure(costs), classes=names)([0, 1, 1], scores) == 1
    metric = agg.lightgbm_metric(agg.cost_measure(costs), classes=sorted(names))
    assert metric([1, 2, 2], scores[:, [2, 0, 1]]) == ("mean_cost", 1, False)
    metric = agg.xgboost_metric("error_rate", "macro", classes=names, task="ordinal")
    assert metric([0, 1, 1], scores) == pytest.approx(1 / 6)


@pytest.mark.parametrize("measure", ["precision", "fdr"])
def test_a_round_with_no_value_is_the_worst(measure):
    for options in ({"undefined": "propagate"}, {"threshold": 0.5, "at_least": {"recall": 0.5}}):
        assert agg.xgboost_metric(measure, **options)([0, 1], [0.1, 0.2]) == np.inf
        _, value, is_higher_better = agg.lightgbm_metric(measure, **options)([0, 1], [0.1, 0.2])
        assert value == (-np.inf if is_higher_better else np.inf)


def test_a_tie_is_negative_as_in_predict_unless_a_threshold_is_given():
    y, scores = np.array([0, 0, 1, 1]), np.array([0.1, 0.5, 0.9, 0.9])
    assert agg.xgboost_metric("f1")(y, scores) == -1
    assert agg.xgboost_metric("f1", pos_label=0)(y, scores) == -1
    assert agg.xgboost_metric("f1", "micro")(np.c_[y, y], np.c_[scores, scores]) == -1
    assert agg.xgboost_metric("f1", threshold=0.5)(y, scores) == -0.8


def test_a_threshold_of_zero_applies_to_margins():
    for positive_class in (0, 1):
        metric = agg.xgboost_metric("f1", threshold=0, pos_label=positive_class)
        assert metric([0, 0, 1, 1], [-2, -0.5, 0.5, 2]) == -1
    with pytest.raises(ValueError, match="between 0 and 1"):
        agg.xgboost_metric("f1", threshold=0, from_logits=True)


def test_class_thresholds_follow_the_codes():
    scores = [[0.8, 0.1, 0.1], [0.5, 0.4, 0.1], [0.5, 0.1, 0.4]]
    for classes in (None, ["low", "mid", "high"]):
        metric = agg.xgboost_metric("f1", "macro", classes=classes, threshold=[0.6, 0.2, 0.2])
        assert metric([0, 1, 2], scores) == -1


def test_a_name_with_spaces_is_logged():
    measure = agg.get_measure("tversky").with_params(alpha=0.3, beta=0.7)
    assert len(xgboost_native(lambda make: make(measure), *split(2), None)[0]) == ROUNDS


@pytest.mark.parametrize("make", [agg.xgboost_metric, agg.lightgbm_metric])
def test_options_are_checked_and_pickled(make):
    metric = make("f1", classes=["a", "b"], pos_label="a", threshold=0.3, from_logits=True)
    loaded = pickle.loads(pickle.dumps(metric))
    assert repr(loaded) == repr(metric)
    assert loaded([0, 1], [0.5, 2]) == metric([0, 1], [0.5, 2])
    with pytest.raises(TypeError, match="Did you mean 'threshold'"):
        make("f1", treshold=0.3)
    with pytest.raises(ValueError, match="no direction"):
        make("selection_rate")
    with pytest.raises(ValueError, match="classes has 3 entries"):
        make("f1", classes=["a", "b", "c"])([0, 1], [0.2, 0.7])


@pytest.mark.parametrize("options", [{}, {"threshold": "best"}, {"classes": [1, 2, 3]}])
def test_labels_that_are_not_codes_are_refused(options):
    metric = agg.lightgbm_metric("f1", "macro", **options)
    with pytest.raises(ValueError, match=r"has the label 3.*LabelEncoder"):
        metric(np.array([1, 2, 3]), np.eye(3) * 0.7 + 0.1)


@pytest.mark.parametrize("make", [agg.lightgbm_metric, agg.catboost_metric])
def test_the_classes_are_numbered_in_sorted_order(make):
    with pytest.raises(ValueError, match="is not sorted"):
        make("f1", classes=["ok", "fraud"], pos_label="fraud")


@pytest.mark.parametrize("threshold", [0.2, [0.2]])
def test_two_columns_take_the_threshold_of_the_positive_class(threshold):
    scores, metric = np.linspace(0.05, 0.35, 200), agg.xgboost_metric("f1", threshold=threshold)
    y = (scores >= 0.2).astype(int)
    assert metric(y, np.column_stack([1 - scores, scores])) == -1
