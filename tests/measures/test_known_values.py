"""Small inputs whose values were worked out from the definitions, and real data."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_aggmetrics as agg

from ..warned import warns


def cost_accuracy(tp, fp, fn, tn):
    return 1 - (5 * fn + fp) / (tp + fp + fn + tn)


def prevalence_threshold(tp, fp, fn, tn):
    tpr, fpr = tp / (tp + fn), fp / (fp + tn)
    return (np.sqrt(tpr * fpr) - fpr) / (tpr - fpr) if abs(tpr - fpr) > 1e-12 else np.nan


def root_recall(tp, fp, fn, tn):
    return np.sqrt(tp / (tp + fn))


@pytest.mark.parametrize(
    ("y", "p", "measure", "operator", "options", "expected"),
    [
        ([0, 0, 2, 2], [0, 2, 2, 2], "f1", "macro", {}, 11 / 15),
        ([0, 1, 9, 9], [1, 9, 9, 0], "specificity", "macro", {}, 11 / 18),
        ([0, 0, 1, 1], [0, 2, 1, 1], "recall", "macro", {"undefined": "exclude"}, 3 / 4),
        ([0, 0, 0, 0, 1, 1], [0, 1, 1, 1, 1, 1], "gmean", "macro", {}, 1 / 2),
        ([0, 0, 0], [0, 0, 0], "f1", "binary", {"undefined": 1}, 1),
        ([1, 1, 2, 2, 2], [1, 2, 2, 2, 1], "f1", "binary", {}, 1 / 2),
        ([1, 1, -1, -1, -1], [1, -1, -1, -1, 1], "f1", "binary", {}, 1 / 2),
        ([1, 1, 2, 2, 2], [1, 2, 2, 2, 1], "f1", "binary", {"pos_label": 2}, 2 / 3),
        (["ash", "ash", "elm", "oak"], ["ash", "elm", "elm", "oak"], "f1", "macro", {}, 7 / 9),
        ([0, 0, 1], [0, 1, 1], "specificity", "binary", {"sample_weight": [3, 1, 4]}, 3 / 4),
        ([0, 1, 1, 2, -1], [0, 1, 0, 2, 0], "f1", "macro", {"mask": [1, 1, 1, 1, 0]}, 7 / 9),
        ([0, 0, 1, 2], [0, 1, 1, 1], "npv", "macro", {}, 29 / 36),
        ([0, 0, 1, 2], [0, 1, 1, 1], "f1", "exemplar", {}, 1 / 2),
    ],
)
def test_small_cases(y, p, measure, operator, options, expected):
    assert agg.score(y, p, measure, operator, **options) == approx(expected)


def test_a_class_missing_from_a_fold_counts_once_it_is_named():
    with warns(
        "undefined_values", UndefinedMetricWarning, match=r"f1 .* label 1, .*undefined='exclude'"
    ) as log:
        value = agg.score([0, 0, 2, 2], [0, 2, 2, 2], "f1", "macro", labels=[0, 1, 2])
    assert value == approx(22 / 45)
    assert log[0].filename == __file__


def test_a_class_that_is_never_true():
    y, p = [0, 0, 1, 1], [0, 2, 1, 1]
    with warns(
        "undefined_values", UndefinedMetricWarning, match="recall is undefined for the label 2"
    ):
        assert agg.score(y, p, "recall", "macro") == 0.5
    assert np.isnan(agg.score(y, p, "recall", "macro", undefined="propagate"))
    assert agg.score(y, p, "recall", "weighted", undefined="propagate") == 0.75


def test_a_report_warns_once():
    with pytest.warns(UndefinedMetricWarning) as log:
        table = agg.IndicatorMatrix([0, 0, 1, 1], [0, 2, 1, 1]).report()
    assert len(log) == 1
    assert table.shape == (21, 4)


def test_products_of_counts_do_not_overflow():
    sizes = np.array([90_000, 10_000, 10_000, 90_000], dtype=np.int64)
    y, p = np.repeat([1, 0, 1, 0], sizes), np.repeat([1, 1, 0, 0], sizes)
    assert agg.score(y, p, "mcc") == approx(0.8)
    assert agg.get_measure("mcc").fn(*sizes) == approx(0.8)
    assert agg.score([1, 0, 1, 0], [1, 1, 0, 0], "mcc", sample_weight=sizes * 1e80) == approx(0.8)


def test_multilabel_mcc():
    im = agg.IndicatorMatrix([[1, 1], [1, 0], [0, 0], [0, 0]], [[1, 1], [1, 1], [0, 0], [0, 0]])
    assert im.compute("mcc", "macro") == approx(0.7887, abs=5e-5)
    assert im.compute("mcc", "micro") == approx(0.7746, abs=5e-5)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, None])
def test_fractional_weights_leave_an_empty_cell_exactly_empty(container):
    rng = np.random.default_rng(0)
    for _ in range(20):
        w = rng.random(500)
        if container is None:
            y, p = np.zeros(500, dtype=int), rng.integers(0, 200, 500)
        else:
            y, p = container(np.ones((500, 2))), container(rng.integers(0, 2, (500, 2)))
        values = agg.score(y, p, "specificity", None, sample_weight=w, undefined="propagate")
        assert np.isnan(values[0])


def test_as_many_classes_as_samples_need_little_memory():
    y = np.random.default_rng(0).permutation(200_000) * 7
    p = np.where(np.arange(len(y)) % 2, y, np.roll(y, 2))
    tracemalloc.start()
    values = agg.IndicatorMatrix(y, p).report(["f1"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.to_numpy() == approx(0.5)
    assert peak < 100e6


YEAST = {
    "logistic": [
        [0.2785, 0.3098, 0.7595, 0.5768],
        [0.2785, 0.3634, 0.5343, 0.3623],
        [0.2402, 0.4105, 0.7175, 0.5768],
        [0.2785, 0.2734, 0.7065, 0.5838],
    ],
    "forest": [
        [0.2771, 0.2777, 0.7487, 0.5605],
        [0.2771, 0.2663, 0.4657, 0.3249],
        [0.2793, 0.3453, 0.6917, 0.5605],
        [0.2771, 0.2271, 0.6903, 0.5644],
    ],
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("model", YEAST)
def test_yeast_table(dataset, model):
    formulas = (cost_accuracy, prevalence_threshold, root_recall)
    measures = [agg.register_measure(formula.__name__, formula) for formula in formulas]
    im = agg.IndicatorMatrix(dataset("yeast")["Y"], dataset("yeast_predictions")[model])
    assert im.report([*measures, "recall"]).T.round(4).to_numpy().tolist() == YEAST[model]


def test_a_search_on_yeast_takes_a_custom_string(dataset):
    agg.register_measure("cost_accuracy", cost_accuracy)
    X, Y = dataset("yeast")["X"], dataset("yeast")["Y"].astype(int)
    model = make_pipeline(StandardScaler(), MultiOutputClassifier(LogisticRegression(max_iter=500)))
    grid = {"multioutputclassifier__estimator__class_weight": [None, {0: 1, 1: 5}]}
    cv = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, scoring="cost_accuracy_weighted", cv=cv, n_jobs=2).fit(X, Y)
    assert search.best_index_ == 1  # the model that is told the costs
    P = search.predict(X)
    per_label = 1 - (5 * (Y > P) + (P > Y)).mean(axis=0)
    assert search.score(X, Y) == approx(np.average(per_label, weights=Y.sum(axis=0)))


def test_cifar10_probabilities(dataset):
    data = dataset("cifar10_predictions")
    im = agg.IndicatorMatrix(data["y"], data["proba"])
    assert im.compute("f1", "micro") == approx(0.9294, abs=5e-5)
    assert im.compute("mcc", "macro") == approx(0.9217, abs=5e-5)
