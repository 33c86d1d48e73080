"""The counts of each fold, against scikit-learn's own cross-validation."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.metrics import f1_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import Counts, confidence_interval, cross_val_counts

approx = pytest.approx

X, y = load_iris(return_X_y=True)
X = X[:, :2]
WEIGHTS = np.random.default_rng(0).integers(1, 9, len(y)) * (y + 1.0)


def test_leave_one_out_of_a_perfect_model_pools_to_one():
    truth = [1, 1, 0, 0, 0]
    folds = cross_val_counts(DecisionTreeClassifier(), np.c_[truth], truth, cv=LeaveOneOut())
    assert np.mean([fold.compute("f1", undefined=0) for fold in folds]) == approx(0.4)
    assert sum(folds).compute("f1") == 1


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"cv": KFold(4)},  # folds that lack classes
        {"cv": list(KFold(3, shuffle=True, random_state=0).split(X))},
        {"cv": GroupKFold(3), "groups": np.arange(len(y)) % 7},
        {"params": {"sample_weight": WEIGHTS}},
        {"cv": 2, "n_jobs": 2},
    ],
)
@pytest.mark.filterwarnings("ignore:The macro f1 .* never true")
def test_folds_and_their_sum_match_scikit_learn(keywords):
    names = pd.Series(np.array(["ash", "elm", "oak"])[y])
    folds = cross_val_counts(GaussianNB(), X, names, **keywords)
    expected = cross_val_score(GaussianNB(), X, names, scoring="f1_macro", **keywords)
    assert [fold.compute("f1", "macro") for fold in folds] == approx(expected)
    predicted = cross_val_predict(GaussianNB(), X, names, **keywords)
    assert sum(folds).compute("f1", None).tolist() == approx(
        f1_score(names, predicted, average=None)
    )


def test_splits_that_are_no_partition_and_a_precomputed_kernel():
    cv, model = ShuffleSplit(3, random_state=0), SVC(kernel="precomputed")
    folds = cross_val_counts(model, X @ X.T, y, cv=cv)
    expected = cross_val_score(model, X @ X.T, y, cv=cv)
    assert [fold.compute("recall", "micro") for fold in folds] == approx(expected)


def test_multilabel_folds_keep_the_names_of_columns():
    features, Y = make_multilabel_classification(60, n_classes=3, random_state=0)
    Y, model = pd.DataFrame(Y, columns=list("cab")), DecisionTreeClassifier(random_state=0)
    total = sum(cross_val_counts(model, features, Y))
    assert total == Counts.from_predictions(Y, cross_val_predict(model, features, Y))
    assert total.labels.tolist() == list("cab")


@pytest.mark.parametrize("in_fit", [True, False])
def test_routed_weights_weigh_the_counts(in_fit):
    given = {"sample_weight": WEIGHTS}
    predicted = cross_val_predict(GaussianNB(), X, y, params=given if in_fit else None)
    with sklearn.config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=in_fit)
        total = sum(cross_val_counts(model, X, y, params=given))
        unweighted = sum(cross_val_counts(model, X, y, cv=GroupKFold(2), params={"groups": y}))
    expected = f1_score(y, predicted, average="macro", **given)
    assert total.compute("f1", "macro") == approx(expected)
    assert unweighted.to_frame().sum(axis=1).tolist() == [150] * 3


@pytest.mark.parametrize(
    ("truth", "data"),
    [
        (np.where(y == 2, "yes", "no"), {"pos_label": "yes"}),
        (y, {"labels": [2, 1]}),
        (y, {"task": "ordinal", "labels": [0, 1, 2]}),
    ],
)
def test_the_keywords_of_the_data_reach_each_fold(truth, data):
    total = sum(cross_val_counts(GaussianNB(), X, truth, cv=KFold(6), **data))
    predicted = cross_val_predict(GaussianNB(), X, truth, cv=KFold(6))
    assert total == Counts.from_predictions(truth, predicted, **data)


def test_one_failed_fit_is_an_error():
    with pytest.raises(ValueError, match="number of classes"):
        cross_val_counts(SVC(), X, y == 0, cv=KFold(3))


def test_y_is_needed():
    with pytest.raises(ValueError, match="true labels"):
        cross_val_counts(GaussianNB(), X, None)


def test_folds_of_groups_give_no_interval_that_ignores_the_groups():
    folds = cross_val_counts(GaussianNB(), X, y, cv=GroupKFold(3), groups=np.arange(150) % 6)
    with pytest.raises(ValueError, match="groups"):
        confidence_interval(sum(folds), "f1", "macro")


@pytest.mark.parametrize("cv", [None, 3, 0.5])
def test_a_number_of_folds_keeps_each_group_on_one_side(cv):
    groups = np.arange(400) % 100
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 3))[groups], rng.integers(2, size=100)[groups]
    model = KNeighborsClassifier(1)
    assert sum(agg.cross_val_counts(model, X, y, cv=cv, groups=groups)).compute("accuracy") < 0.7
    search = agg.MeasureSearchCV(model, {}, measure="accuracy", cv=cv, random_state=0)
    assert search.fit(X, y, groups=groups).best_score_ < 0.7
