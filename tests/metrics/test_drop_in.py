"""The names of the drop-in, its warnings under filters, and the functions that it adds."""

import inspect
import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from scipy import sparse
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import metrics
from sklearn_aggmetrics.metrics import _dispatch, _supported_input

from ..warned import warns

ADDED = {
    function: name
    for name in agg.list_measures()
    if (function := f"{name.replace('.', '_')}_score") not in sklearn.metrics.__all__
}
Y, P = [0, 0, 0, 1, 1, 2, 2, 2], [0, 0, 1, 1, 2, 2, 2, 0]
A, B = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0]]), np.array([[1, 1, 0], [0, 1, 0], [1, 0, 0]])


def test_every_name_of_scikit_learn_is_offered():
    assert set(metrics.__all__) == {*sklearn.metrics.__all__, *ADDED}
    own = {n for n in sklearn.metrics.__all__ if vars(metrics)[n] is not vars(sklearn.metrics)[n]}
    assert own == set(_dispatch.THEIRS)
    assert len(own) == 16


def test_submodules_can_be_imported_from():
    from sklearn_aggmetrics.metrics.cluster import rand_score
    from sklearn_aggmetrics.metrics.pairwise import rbf_kernel

    assert rand_score is sklearn.metrics.rand_score
    assert rbf_kernel is sklearn.metrics.pairwise.rbf_kernel


@pytest.mark.parametrize("name", _dispatch.THEIRS)
def test_written_defaults_are_those_of_scikit_learn(name):
    ours, theirs = getattr(metrics, name), inspect.signature(getattr(sklearn.metrics, name))
    assert str(inspect.signature(ours)) == str(theirs)  # as text, since a default may be NaN
    for written in inspect.signature(ours.__wrapped__).parameters.values():
        if written.kind is not written.VAR_KEYWORD:
            expected = theirs.parameters[written.name]
            if (expected.name, expected.default) == ("average", "warn"):
                expected = expected.replace(default=None)  # what it stands for in 1.10
            assert written.replace(annotation=written.empty) == expected


def test_a_default_that_scikit_learn_changes_is_followed(monkeypatch):
    monkeypatch.setitem(_dispatch.THEIRS, "made_up", lambda y, *, average="binary": "theirs")
    monkeypatch.setattr(sklearn.metrics, "made_up", None, raising=False)

    @_dispatch.drop_in
    def made_up(y, *, average=None):
        return average

    assert (made_up([1]), made_up([1], average=None)) == ("binary", None)


@pytest.mark.parametrize("name", [*_dispatch.THEIRS, *ADDED])
def test_functions_pickle_by_their_public_name(name):
    function = vars(metrics)[name]  # written out, and so seen by editors
    assert (function.__module__, function.__name__) == ("sklearn_aggmetrics.metrics", name)
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("rule", [{"message": "Precision is ill"}, {"module": r"sklearn\.metrics"}])
def test_filters_written_for_scikit_learn_still_hold(rule, monkeypatch):
    monkeypatch.setattr(_supported_input, "_CAPTURED", {})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):  # the first call draws the warning, and the second repeats it
            with pytest.raises(UndefinedMetricWarning, match="Precision is ill-defined"):
                metrics.precision_score([0, 1], [0, 0])
        warnings.filterwarnings("ignore", **rule)
        assert metrics.precision_score([0, 1], [0, 0]) == 0


def test_a_warning_that_was_not_captured_is_still_raised(monkeypatch):
    monkeypatch.setattr(_supported_input, "_CAPTURED", {})
    monkeypatch.setattr(_supported_input, "_capture", lambda *_: [])
    with pytest.warns(UndefinedMetricWarning, match="Recall is ill-defined"):
        metrics.recall_score([0, 0], [0, 1])
    assert not _supported_input._CAPTURED


@pytest.mark.parametrize("function", ADDED)
def test_added_functions_apply_their_formula_to_scikit_learns_cells(function):
    rng = np.random.default_rng(0)
    score, formula = getattr(metrics, function), agg.get_measure(ADDED[function]).fn
    for y, p in (rng.integers(4, size=(2, 90)), rng.integers(2, size=(2, 90, 4))):
        options = {"labels": [3, 0, 2], "sample_weight": rng.random(90)}
        tables = sklearn.metrics.multilabel_confusion_matrix(y, p, **options)
        tn, fp, fn, tp = tables.reshape(-1, 4).T
        each = formula(tp, fp, fn, tn)
        expected = {
            None: each,
            "macro": each.mean(),
            "weighted": np.average(each, weights=tp + fn),
            "micro": formula(tp.sum(), fp.sum(), fn.sum(), tn.sum()),
        }
        for average, value in expected.items():
            result = score(y, p, average=average, **options)
            assert type(result) is (np.ndarray if average is None else float)
            np.testing.assert_allclose(result, value, atol=1e-12)


@pytest.mark.parametrize("zero_division", [0, 1, math.nan])
@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted", "samples"])
def test_an_added_function_reads_its_options_as_scikit_learn_does(average, zero_division):
    options = {"average": average, "zero_division": zero_division, "labels": [2, 1]}
    for y, p in [(A, B), (B, A), (sparse.csr_matrix(A), pd.DataFrame(B, columns=list("cba")))]:
        expected = sklearn.metrics.precision_score(y, p, **options)
        np.testing.assert_allclose(metrics.ppv_score(y, p, **options), expected)
    if average != "weighted":  # the support of the complement is another
        expected = sklearn.metrics.recall_score(1 - A, 1 - B, **options)
        np.testing.assert_allclose(metrics.specificity_score(A, B, **options), expected)


def test_binary_values():
    assert metrics.specificity_score([0, 0, 1], [0, 1, 1], sample_weight=[3, 1, 4]) == 3 / 4
    y, p = ["ham", "ham", "spam"], ["ham", "spam", "spam"]
    assert metrics.specificity_score(y, p, pos_label="spam", labels=["ham"]) == 1 / 2
    assert metrics.specificity_score(y, p, pos_label="ham") == 1
    assert metrics.mcc_score(y, p, pos_label="ham") == pytest.approx(1 / 2)


def test_undefined_values_take_the_fallback_and_warn_in_scikit_learns_words():
    with warns(
        "undefined_values", UndefinedMetricWarning, match="fdr is undefined.*zero_division"
    ) as caught:
        assert metrics.fdr_score([0, 1], [0, 0]) == 1
    assert [warning.filename for warning in caught] == [__file__]
    assert metrics.fdr_score([0, 1], [0, 0], zero_division=0.25) == 0.25
    assert math.isnan(metrics.fdr_score([0, 1], [0, 0], zero_division=np.nan))


def test_pos_label_is_ignored_with_a_warning_under_an_average():
    with warns("unused_pos_label"):
        value = metrics.npv_score(Y, P, average="macro", pos_label=2)
    assert value == metrics.npv_score(Y, P, average="macro", pos_label=1)


def test_a_stored_zero_is_a_negative():
    p = sparse.csr_matrix(np.ones((3, 3)))
    p.data[:] = B.ravel()
    assert metrics.specificity_score(A, p, average="micro") == 3 / 4


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (Y, P, {}, "3 classes.*average='binary' does not apply"),
        (A, B, {}, "multilabel.*average='binary' does not apply"),
        (Y, P, {"average": "marco"}, "Did you mean 'macro'"),
        (Y, P, {"average": "macro", "zero_division": "exclude"}, "zero_division"),
        (Y, P, {"average": "macro", "sample_weight": [-1] * 8}, "negative"),
        (Y, P, {"average": "macro", "sample_weight": [0] * 8}, "nothing to score"),
        ([0, 1], [0.2, 0.9], {}, "continuous"),
        ([0, 1], [0, 1, 1], {}, "inconsistent numbers"),
        (["a", "b"], ["a", "b"], {}, "pos_label"),
        (A, B, {"average": None, "labels": [1, 2, 3]}, "column numbers, 0 to 2"),
        (
            *(pd.DataFrame(side, columns=list("abc")) for side in (A, B)),
            {"average": None, "labels": list("cab")},
            "column numbers",
        ),
    ],
)
def test_added_functions_refuse(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.specificity_score(y, p, **options)


def test_a_custom_measure_has_a_function_while_it_is_registered():
    agg.register_measure("Hit Ratio", lambda tp, fp, fn, tn: tp / (tp + fn), aliases=["hr.5"])
    from sklearn_aggmetrics.metrics import hit_ratio_score, hr_5_score

    expected = sklearn.metrics.recall_score(Y, P, average="macro")
    assert hit_ratio_score(Y, P, average="macro") == hr_5_score(Y, P, average="macro") == expected
    assert {"hit_ratio_score", "hr_5_score"} <= set(dir(metrics))
    assert inspect.signature(hit_ratio_score) == inspect.signature(metrics.npv_score)
    agg.unregister_measure("hit_ratio")
    assert not hasattr(metrics, "hit_ratio_score")
    assert pickle.loads(pickle.dumps(hit_ratio_score))(Y, P, average="macro") == expected


def test_a_custom_measure_never_hides_a_function_of_scikit_learn():
    agg.register_measure("silhouette", lambda tp, fp, fn, tn: tp / (tp + fn))
    assert metrics.silhouette_score is sklearn.metrics.silhouette_score


def test_the_extended_catalog_has_functions_that_yield_to_the_user():
    kappa = pickle.loads(pickle.dumps(metrics.quadratic_kappa_score))
    assert kappa(Y, P) == pytest.approx(
        sklearn.metrics.cohen_kappa_score(Y, P, weights="quadratic")
    )
    assert metrics.lift_score([0, 0, 0, 1], [0, 0, 1, 1]) == 2
    agg.register_measure("lift", lambda tp, fp, fn, tn: tp / (tp + fn))
    assert metrics.lift_score([0, 0, 0, 1], [0, 0, 1, 1]) == 1


@pytest.mark.parametrize("name", _dispatch.THEIRS)
def test_every_parameter_is_described(name):
    function = getattr(metrics, name)
    for parameter in inspect.signature(function).parameters:
        assert f"\n{parameter} : " in function.__doc__


def test_a_typo_gets_a_hint():
    with pytest.raises(AttributeError, match="Did you mean 'specificity_score'"):
        metrics.specifity_score  # noqa: B018


@pytest.mark.parametrize("name", ["recall_score", "tpr_score", "specificity_score"])
@pytest.mark.parametrize(
    "options", [{"pos_label": "spam"}, {"pos_label": None, "average": "macro"}]
)
def test_functions_make_scorers_for_string_classes(name, options):
    rng = np.random.default_rng(0)
    X, y = rng.random((60, 2)), rng.choice(["ham", "spam"], 60)
    halves = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(30))]
    model, function = DecisionTreeClassifier(random_state=0), getattr(metrics, name)
    scorer = metrics.make_scorer(function, **options)
    predicted = cross_val_predict(model, X, y, cv=halves)
    expected = [function(y[test], predicted[test], **options) for _, test in halves]
    assert cross_val_score(model, X, y, scoring=scorer, cv=halves).tolist() == expected
