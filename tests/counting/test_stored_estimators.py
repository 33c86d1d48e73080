"""Estimators, scorers and results that have no format version load, and work as they did."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import sklearn_aggmetrics as agg

from ..fixtures import ClassColumns, Columns, mistaken_f_beta
from ..fixtures.make_estimators import X, Y, of_classifier, of_search, trees, y

STORED = Path(__file__).parents[1] / "fixtures" / "estimators"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load(name):
    return pickle.loads((STORED / f"{name}.pkl").read_bytes())


def names(pattern):
    return sorted(path.stem for path in STORED.glob(f"{pattern}.pkl"))


def saved_again(item):
    saved = pickle.dumps(item)
    assert b"sklearn_aggmetrics._" not in saved
    return pickle.loads(saved)


@pytest.mark.parametrize("name", names("classifier_*"))
def test_a_tuned_classifier_predicts_as_it_did(name):
    model, expected = load(name)
    assert of_classifier(model) == of_classifier(saved_again(model)) == expected
    assert clone(model).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize("name", names("search_*"))
def test_a_search_predicts_and_ranks_as_it_did(name):
    search, expected = load(name)
    for own in (search, saved_again(search)):
        assert of_search(own) == expected
        assert np.isfinite(own.rank(n_resamples=100)["score"].iloc[0])
    assert clone(search).get_params().keys() == search.get_params().keys()


def test_scorers_score():
    model = ClassColumns().fit(X, trees)
    expected = agg.score(trees, model.predict(X), "specificity", "macro")
    assert load("choosing_scorer")(model, X, trees) == expected
    expected = agg.score(trees, X, "recall", "micro", top_k=2)
    assert load("top_k_scorer")(model, X, trees) == expected
    expected = agg.score(y, X[:, 0], "f1", threshold=0.3)
    assert load("lightgbm_metric")(y, X[:, 0]) == ("f1", expected, True)


def test_a_formula_whose_fourth_parameter_got_tn_keeps_it():
    measure = load("mistaken_formula")
    for own in (measure, saved_again(measure)):
        assert own.fn(2, 2, 1, 4) == mistaken_f_beta(2, 2, 1, 4)


def test_counted_predictions_give_their_values():
    expected = agg.score(y, Columns().fit(X, y).predict_proba(X), "mcc", threshold=0.3)
    for name in ("thresholded_matrix", "thresholded_counts"):
        assert load(name).compute("mcc") == expected
    expected = agg.score(Y.ravel(), X.ravel() > 0.5, "f1")
    for name in ("token_matrix", "token_counts"):
        assert load(name).compute("f1") == expected


def test_results_print_and_draw():
    matplotlib = pytest.importorskip("matplotlib")
    matplotlib.use("agg")
    assert load("comparison").scores.shape == (1, 2)
    assert "f1" in repr(load("comparison"))
    assert list(load("class_thresholds").threshold.index) == ["ash", "elm", "oak"]
    assert {"low", "high"} <= set(load("interval_report").to_frame())
    assert "90%" in repr(load("interval_report"))
    for name in ("comparison", "interval_report", "threshold_display", "operator_display"):
        assert load(name).plot() is not None
    matplotlib.pyplot.close("all")


def test_errors_and_methods_load():
    assert [str(error) for error in load("errors")] == ["none", "careful"]
    for method in load("methods"):
        assert callable(method)


def test_a_limit_of_a_stored_search_keeps_its_operator():
    search, _ = load("search_bound")
    ranking = search.rank("recall_macro", n_resamples=100)
    again = clone(search).set_params(
        measure="recall_macro", at_least={("precision", "binary"): 0.6}
    )
    expected = again.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ranking["score"].sort_index(), expected)


def test_a_stored_limit_on_the_error_rate_of_three_classes_is_still_on_its_average():
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            return Bare if name == "MeasureSearchCV" else super().find_class(module, name)

    class Bare:
        pass

    with (STORED / "search_multiclass.pkl").open("rb") as file:
        state = vars(Unpickler(file).load()[0])
    # With three classes, the macro error rate is two thirds of the share of errors.
    state["_rules"]["at_most"] = {"error_rate": 0.7 * (1 - state["best_score_"])}
    search = agg.MeasureSearchCV.__new__(agg.MeasureSearchCV)
    search.__setstate__(state)
    assert search.rank(n_resamples=100)["score"].iloc[0] == pytest.approx(search.best_score_)
