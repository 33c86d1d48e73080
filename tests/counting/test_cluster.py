"""Dask data and joblib's Dask backend, on a cluster of two worker processes."""

import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.metrics import make_scorer, multilabel_confusion_matrix
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg

from ..local_cluster import two_workers
from . import dask_queries

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

approx = pytest.approx

rng = np.random.default_rng(0)
Y, P = rng.integers(0, 6, (2, 20_000))  # so many that the fixed size of a count table is small

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
        yield client


def register_cost(price):
    def cost(tp, fp, fn, tn):
        return 1 - (price * fn + fp) / (tp + fp + fn + tn)

    agg.register_measure("cost", cost, overwrite=True)

    def by_scikit_learn(y, p):
        tn, fp, fn, tp = multilabel_confusion_matrix(y, p).reshape(-1, 4).T
        return np.average(cost(tp, fp, fn, tn), weights=tp + fn)

    return by_scikit_learn


@pytest.fixture
def gathered(client, monkeypatch):
    """The size in bytes of each result that the cluster returns."""
    sizes, get = [], client.get

    def measured_get(*args, **kwargs):
        result = get(*args, **kwargs)
        sizes.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(client, "get", measured_get)
    return sizes


@pytest.fixture
def _nothing_gathered(gathered):
    """Check that the cluster does the work, and returns less than half a byte for each sample."""
    yield
    assert 0 < sum(gathered) < len(Y) / 2


def test_what_is_gathered_does_not_grow_with_the_samples(gathered):
    for n_samples in (len(Y) // 4, len(Y)):
        y, p = da.from_array(Y[:n_samples], 1000), da.from_array(P[:n_samples], 1000)
        agg.Counts.from_predictions(y, p)
    few, many = gathered
    assert many - few < 100  # pickle shares more or fewer of the objects


@pytest.mark.usefixtures("_nothing_gathered")
def test_a_custom_measure_over_dask_data():
    expected = register_cost(5)(Y, P)
    y, p = da.from_array(Y, 300), da.from_array(P, 700)
    assert agg.score(y, p, "cost", "weighted") == approx(expected)
    assert agg.Counts.from_predictions(y, p) == agg.Counts.from_predictions(Y, P)


@pytest.mark.usefixtures("_nothing_gathered")
def test_scores_that_need_more_passes():
    lazy = dd.from_pandas(pd.DataFrame({"y": Y % 2, "p": P / 5}), npartitions=5)
    value = agg.score(lazy.y, lazy.p.repartition(npartitions=2), "recall")
    assert value == approx(np.mean(P[Y % 2 == 1] >= 2.5))


def test_columns_stay_together_through_a_shuffle(client):
    lazy = dd.from_pandas(pd.DataFrame({"y": Y, "p": P, "key": np.arange(len(Y))}), npartitions=6)
    lazy = lazy.shuffle("key")
    expected = agg.Counts.from_predictions(Y, P)
    assert agg.Counts.from_predictions(lazy.y, lazy.p) == expected
    with pytest.raises(ValueError, match="persist"):
        agg.Counts.from_predictions(lazy.y, lazy.p.to_dask_array())


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_perfect_model_on_a_random_query_is_perfect_or_refused(client, tmp_path, seed):
    dask_queries.check_random_query(seed, dask_queries.write_parquet(tmp_path))


def test_a_rechunk_between_workers_keeps_the_order(client):
    rows = da.from_array(np.c_[Y, P], (-1, 1)).rechunk((1000, 2), method="p2p")
    assert agg.Counts.from_predictions(Y, rows[:, 1]) == agg.Counts.from_predictions(Y, P)


def test_persisted_data(client):
    lazy = dd.from_pandas(pd.DataFrame({"y": Y, "p": P}), npartitions=3).persist()
    expected = agg.Counts.from_predictions(Y, P)
    assert agg.Counts.from_predictions(lazy.y, lazy.p) == expected
    assert agg.Counts.from_predictions(lazy.y, da.from_array(P, 900).persist()) == expected


class LazyModel(ClassifierMixin, BaseEstimator):
    classes_ = np.arange(6)

    def predict(self, X):
        return X[:, 0]


@pytest.mark.usefixtures("_nothing_gathered")
@pytest.mark.filterwarnings("ignore:In .* a miss costs")
def test_scorers_take_lazy_predictions():
    expected = register_cost(2)(Y, P)
    X, y = da.from_array(np.c_[P, P], 900), da.from_array(Y, 2000)
    assert agg.make_scorer("cost", "weighted")(LazyModel(), X, y) == approx(expected)


@pytest.mark.parametrize("price", [5, 0.2])  # the second meets workers that know the first
@pytest.mark.filterwarnings("ignore:In .* a miss costs")
def test_a_nested_search_with_a_string_under_the_dask_backend(client, price):
    X, y = load_iris(return_X_y=True)
    by_scikit_learn = make_scorer(register_cost(price))

    def nested(scoring):
        model = DecisionTreeClassifier(random_state=0)
        search = GridSearchCV(model, {"max_depth": [1, 3]}, scoring=scoring, cv=2, n_jobs=-1)
        result = cross_validate(
            search, X[:, :2], y, scoring=scoring, cv=2, n_jobs=-1, return_estimator=True
        )
        inner = [fitted.cv_results_["mean_test_score"] for fitted in result["estimator"]]
        return np.append(result["test_score"], inner)

    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        scores = nested("cost_weighted")
    assert stream.data
    with joblib.parallel_config(backend="sequential"):
        assert scores == approx(nested(by_scikit_learn))


def test_folds_are_counted_under_the_dask_backend(client):
    X, y = load_iris(return_X_y=True)
    model = DecisionTreeClassifier(random_state=0)
    with joblib.parallel_config(backend="dask"):
        folds = agg.cross_val_counts(model, X, y, n_jobs=-1)
    assert folds == agg.cross_val_counts(model, X, y)
