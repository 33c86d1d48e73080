"""Matrices, fitted models and results that a release pickled still load, and still work."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone

import sklearn_aggmetrics as agg

from ..fixtures.make_objects import MATRICES, PREDICTED, SCORES, TRUE, Y
from .test_stored import Echo

approx = pytest.approx
STORED = Path(__file__).parents[1] / "fixtures" / "unversioned"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load(name):
    return pickle.loads((STORED / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("kind", MATRICES)
def test_a_stored_matrix_is_as_good_as_a_new_one(kind):
    y, p, data = MATRICES[kind]
    new = agg.IndicatorMatrix(y, p, **data)
    for stored in (load(f"matrix_{kind}"), pickle.loads(pickle.dumps(load(f"matrix_{kind}")))):
        pd.testing.assert_frame_equal(stored.report(undefined=0), new.report(undefined=0))
        assert stored.counts == new.counts
        assert stored.counts + stored.counts == new.counts + new.counts
        assert np.array_equal(stored.Y, new.Y)
        assert np.array_equal(stored.P, new.P)
        assert agg.pareto_dominance(stored, new) == "equivalent"
        assert repr(stored) == repr(new)


@pytest.mark.parametrize("path", sorted(STORED.iterdir()), ids=lambda path: path.stem)
def test_pickled_again_it_names_only_public_modules(path):
    assert b"sklearn_aggmetrics._" not in pickle.dumps(load(path.stem))


def test_a_matrix_of_many_blocks_comes_back():
    Y, P, seen = np.random.default_rng(0).random((3, 30_000, 7)) < 0.6
    im = agg.IndicatorMatrix(Y, P, mask=seen)
    assert np.array_equal(pickle.loads(pickle.dumps(im)).P, P & seen)


def test_a_later_format_of_a_matrix_asks_for_an_upgrade():
    state = agg.IndicatorMatrix(TRUE, PREDICTED).__getstate__() | {"version": 99}
    with pytest.raises(pickle.UnpicklingError, match="Upgrade"):
        object.__new__(agg.IndicatorMatrix).__setstate__(state)


def test_a_stored_matrix_remembers_the_order_of_its_categories():
    with pytest.raises(ValueError, match="order of the categories"):
        load("matrix_categorical").cost(1 - np.eye(3))


def test_a_stored_search_predicts_scores_and_is_refitted():
    search = load("search")
    X, y = [[0.1], [0.2], [0.4], [0.5]] * 2, [0, 0, 1, 1] * 2
    assert search.best_params_ == {"shift": 0.2}
    assert search.predict(X).tolist() == y
    assert search.score(X, [0, 1, 1, 1] * 2) == approx(1 - 5 / 4)
    assert clone(search).fit(X, y).best_score_ == 1


def test_stored_threshold_classifiers_predict():
    binary, multilabel = load("binary_classifier"), load("multilabel_classifier")
    assert binary.predict([[0.2], [0.4]]).tolist() == [0, 1]
    assert binary.measure_.name == "mcc"
    assert np.array_equal(multilabel.predict(SCORES), multilabel.thresholds_ <= SCORES)
    assert multilabel.thresholds_ == approx([0.65, 0.25, 0.3])
    assert clone(multilabel).fit(np.vstack([SCORES] * 2), [*Y, *Y]).best_score_ == approx(2.8 / 3)


def test_stored_cost_scorers_score():
    assert load("cost_scorer")(Echo(), PREDICTED, TRUE) == -1 / 4
    assert load("labelled_cost_scorer")(Echo(), PREDICTED, TRUE) == -5 / 4


def test_stored_builtin_formulas_load():
    assert load("renamed_builtin")(TRUE, PREDICTED, operator="macro") == approx(7 / 9)
    assert load("builtin_formula")(90, 10, 10, 90) == approx(0.8)


def test_stored_results_keep_their_numbers():
    assert (load("threshold").threshold, load("threshold").score) == approx((0.65, 1))
    assert load("thresholds").threshold.tolist() == approx([0.65, 0.25, 0.3])
    assert load("interval").low < load("interval").estimate == approx(25 / 60)
    assert load("intervals").estimate.tolist() == approx([295 / 300, 25 / 60])
    assert load("comparison").verdicts["best"].tolist() == ["shy", "bold"]
    assert load("comparison").flips == ["recall"]
    assert load("gap").gap == approx(320 / 360 - 0.7)
    assert load("suite").rank == 2
    assert "micro_collapse" in [finding.code for finding in load("findings")]
    assert load("properties").decomposable
    assert isinstance(load("unknown_measure_error"), ValueError)


@pytest.mark.parametrize("path", sorted(STORED.iterdir()), ids=lambda path: path.stem)
def test_every_stored_object_prints(path):
    stored = load(path.stem)
    assert repr(stored)
    assert getattr(stored, "_repr_html_", lambda: "plain")()


@pytest.mark.parametrize("name", ["comparison", "operator_display", "threshold_display"])
def test_stored_results_are_drawn(name):
    ax = Figure().subplots()
    load(name).plot(ax=ax)
    assert ax.has_data()


def test_a_matrix_that_may_have_had_listed_labels_gives_no_weighted_kappa():
    stored = load("matrix_listed_numbers")
    with pytest.raises(ValueError, match="does not record it"):
        stored.compute("quadratic_kappa")
    assert stored.compute("accuracy") == approx(2 / 5)
