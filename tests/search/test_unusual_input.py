"""Searches on containers, folds and sizes that ordinary examples don't have."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_dtype_object

import sklearn_aggmetrics as agg


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("names", [[3, 1, 2, 0], ["low", "mid", "high", "top"]])
@pytest.mark.parametrize(
    "container", [pd.Series, pa.array, lambda y: pa.chunked_array([pa.array(y)]), pd.DataFrame]
)
def test_the_order_of_the_classes_is_kept_in_every_container(container, names):
    X, codes = make_classification(200, 8, n_informative=5, n_classes=4, random_state=0)
    y = container(pd.Categorical.from_codes(codes, names, ordered=True))
    search = agg.MeasureSearchCV(LogisticRegression(), {}, measure="qwk").fit(X, y)
    predicted = cross_val_predict(LogisticRegression(), X, codes)
    assert search.best_score_ == pytest.approx(agg.score(codes, predicted, "qwk"))


def test_a_model_that_saw_one_class_gives_the_other_no_probability():
    X, y = make_classification(120, 5, class_sep=2, random_state=0)
    y[:24], cv, tree = 0, TimeSeriesSplit(4), DecisionTreeClassifier(random_state=0)
    tuned, plain = (
        agg.MeasureSearchCV(tree, {}, cv=cv, measure="mcc", tune_threshold=tunes, refit=False)
        .fit(X, y)
        .best_score_
        for tunes in (True, False)
    )
    assert tuned == pytest.approx(plain)  # a full tree has the probabilities 0 and 1 only


def test_the_error_of_features_that_are_not_numbers_keeps_its_type():
    search = agg.MeasureSearchCV(DecisionTreeClassifier(), {}, measure="accuracy", cv=2)
    check_dtype_object("MeasureSearchCV", search)
    with pytest.raises(TypeError, match="All the 2 fits failed"):
        search.fit([[{}]] * 4, [0, 1, 0, 1])


def test_a_huge_sparse_truth_is_refused_before_it_is_made_dense():
    X, Y = np.zeros((50_000, 1)), sparse.eye(50_000, 100_000, format="csr")
    for model in (
        agg.MeasureSearchCV(DummyClassifier(), {}),
        agg.PerLabelThresholdClassifierCV(DummyClassifier()),
    ):
        with pytest.raises(ValueError, match=r"50,000 by 100,000.*best_threshold"):
            model.fit(X, Y)


def test_the_default_cost_matrix_is_not_built_for_very_many_classes():
    y = np.arange(10_001).repeat(2)
    with pytest.raises(ValueError, match=r"10,001 classes.*the classifier itself"):
        agg.MinCostClassifier(DummyClassifier()).fit(y[:, None], y)
