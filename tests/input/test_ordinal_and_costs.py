"""Ordinal classes, cost matrices and accuracies, against scikit-learn and sums over samples."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV, cross_validate
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.fixes import parse_version

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import IndicatorMatrix as IM

from .. import reference, strategies

SCALE = ["low", "mid", "high"]
TRUE, PREDICTED = ["low", "mid", "high", "high"], ["mid", "mid", "low", "high"]
COSTS = pd.DataFrame([[0, 1, 4], [2, 0, 1], [7, 3, 0]], SCALE, SCALE)


@given(strategies.single_label(), st.sampled_from(list(reference.MEASURES)), strategies.rules)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_ordinal_classes_are_scored_as_cumulative_labels(data, name, rule):
    y, p, weights = data
    steps = sorted({*y, *p})[:-1]
    assume(steps)
    Y, P = ([[int(value > step) for step in steps] for value in side] for side in (y, p))
    im = IM(y, p, "ordinal", sample_weight=weights)
    assert (im.labels.tolist(), im.Y.tolist(), im.P.tolist()) == (steps, Y, P)
    for operator in reference.OPERATORS:
        expected = reference.score(Y, P, name, operator, weights=weights, undefined=rule)
        assert im.compute(name, operator, undefined=rule) == pytest.approx(expected, nan_ok=True)


def ordered(values, categories=SCALE):
    return pd.Categorical(values, categories, ordered=True)


@pytest.mark.parametrize(
    ("y", "p", "options"),
    [
        ([0, 1, 2, 2], [1, 1, 0, 2], {}),
        ([-5, 10, 10**12, 10**12], [10.0, 10.0, -5.0, 1e12], {}),
        ([3, 2, 1, 1], [2, 2, 3, 1], {"labels": [3, 2, 1]}),
        (ordered([3, 2, 1, 1], [3, 2, 1]), [2, 2, 3, 1], {}),
        (TRUE, PREDICTED, {"labels": SCALE}),
        (ordered(TRUE), PREDICTED, {}),
        (TRUE, pd.DataFrame({"severity": ordered(PREDICTED)}), {}),
        (ordered(TRUE, ["none", *SCALE]), ordered(PREDICTED), {}),
        (ordered(TRUE, SCALE[::-1]), PREDICTED, {"labels": SCALE}),
        (pl.Series(TRUE, dtype=pl.Enum(SCALE)), PREDICTED, {}),
        (ordered([*TRUE, None]), [*PREDICTED, "?"], {"mask": [1, 1, 1, 1, 0]}),
        (pd.cut([1, 9, 20, 30], [0, 5, 10, 50]), pd.cut([6, 7, 2, 11], [0, 5, 10, 50]), {}),
    ],
)
def test_any_spelling_of_ordinal_classes_gives_the_same_result(y, p, options):
    im = IM(y, p, "ordinal", **options)
    assert im.counts.to_frame().to_numpy().tolist() == [[2, 1, 1, 0], [1, 0, 1, 2]]
    assert im.cost(COSTS.to_numpy()) == 2
    assert im.accuracy() == im.subset_accuracy() == 0.5


def test_the_order_comes_from_the_side_that_has_every_class():
    p = ordered(["mid", "mid", "low", "low"], ["a", "b", "low", "mid"])
    assert IM(ordered(TRUE), p, "ordinal").labels.tolist() == ["low", "mid"]


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (TRUE, PREDICTED, {}, "words.*labels="),
        (pd.Categorical(TRUE), PREDICTED, {}, "words.*labels="),
        (TRUE, PREDICTED, {"labels": SCALE[:2]}, "lacks the classes 'high'"),
        (ordered(TRUE), ordered(PREDICTED, SCALE[::-1]), {}, "differently"),
        (ordered(TRUE), ["top"] * 4, {}, "lacks the classes 'top'"),
        ([1, 2], [1.2, 2], {}, "Round"),
        ([1, 2], [[0.1, 0.9], [0.5, 0.5]], {}, "matrix"),
        ([1, 1], [1, 1], {}, "two classes"),
        ([1, 2], [1, 2], {"tnorm": "product"}, "takes classes"),
    ],
)
def test_refused_ordinal_input(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        IM(y, p, "ordinal", **options)


@given(strategies.single_label(), st.sampled_from([None, "ordinal"]))
def test_distances_as_costs_give_the_regression_errors(data, task):
    y, p, weights = data
    scale = np.arange(-3, 13)
    im = IM(y, p, task, labels=scale, sample_weight=weights)
    steps = np.abs(scale[:, None] - scale)
    absolute = metrics.mean_absolute_error(y, p, sample_weight=weights)
    assert im.cost(steps) == pytest.approx(absolute)
    assert im.cost(steps**2) == pytest.approx(
        metrics.mean_squared_error(y, p, sample_weight=weights)
    )
    if task == "ordinal":
        assert 15 * im.compute("error_rate", "macro") == pytest.approx(absolute)


def one_label(y, weights):
    """Return a class that has weight. Labels of which none occurs are refused."""
    return [y[np.argmax(weights or [1])]]


@given(strategies.single_label(), st.randoms(use_true_random=False))
def test_a_table_of_costs_is_aligned_by_label(data, random):
    y, p, weights = data
    rows, columns = (random.sample(range(-3, 13), 16) for _ in range(2))
    table = pd.DataFrame(np.arange(256).reshape(16, 16) - 9, rows, columns)
    each = [table.loc[pair] for pair in zip(y, p, strict=True)]
    total = np.dot(each, weights or [1] * len(y))
    im = IM([*y, 99], [*p, 99], sample_weight=weights and [*weights, 1], mask=[1] * len(y) + [0])
    assert im.cost(table, normalize=False) == pytest.approx(total)
    labels = one_label(y, weights)
    assert agg.mean_cost(y, p, table, sample_weight=weights, labels=labels) == pytest.approx(
        np.average(each, weights=weights)
    )


def test_costs_in_any_container():
    im, values = IM(TRUE, PREDICTED, labels=SCALE), COSTS.to_numpy()
    for costs in (values.tolist(), sparse.coo_array(values), COSTS.astype("Int64")):
        assert im.cost(costs) == 2
    assert IM(TRUE, PREDICTED).cost(pl.DataFrame(values, SCALE, orient="row")) == 2
    assert IM(TRUE, ["unsure"] * 4).cost(COSTS.assign(unsure=0.5)) == 0.5


@pytest.mark.parametrize(
    ("costs", "options", "message"),
    [
        (np.eye(2), {}, r"shape \(2, 2\), but the data has 3 classes"),
        (np.ones((3, 2)), {}, "square"),
        ([1, 2, 3], {}, "square"),
        (np.full((3, 3), np.nan), {}, "finite"),
        ([["a"] * 3] * 3, {}, "numbers"),
        (COSTS.drop(index="high"), {}, "rows.*lack 'high'"),
        (COSTS.drop(columns="low"), {}, "columns.*lack 'low'"),
        (pd.DataFrame(np.eye(3)), {}, "never match"),
        (pd.concat([COSTS, COSTS]), {}, "repeats"),
        (np.eye(3), {"labels": ["low", "high"]}, "leaves out 'mid'"),
    ],
)
def test_refused_costs(costs, options, message):
    with pytest.raises(ValueError, match=message):
        IM(TRUE, PREDICTED, **options).cost(costs)


def test_multilabel_data_has_no_cost_matrix():
    with pytest.raises(ValueError, match="one class for each sample"):
        IM(np.eye(2), np.eye(2)).cost(np.eye(2))


def test_a_cost_scorer_refuses_bad_costs_before_any_fit():
    with pytest.raises(ValueError, match="labels has 2 classes"):
        agg.make_cost_scorer(np.eye(3), labels=[0, 1])
    with pytest.raises(ValueError, match="lack 'top'"):
        agg.make_cost_scorer(COSTS, labels=["top"])


def cost_scorers(values, classes):
    table = pd.DataFrame(values, classes, classes)
    return {
        "array": agg.make_cost_scorer(values),
        "labels": agg.make_cost_scorer(table.to_numpy()[::-1, ::-1], labels=classes[::-1]),
        "table": agg.make_cost_scorer(table.iloc[::-1]),
    }


def by_hand(values, classes):
    def loss(y_true, y_pred, sample_weight=None):
        each = np.asarray(values)[
            np.searchsorted(classes, y_true), np.searchsorted(classes, y_pred)
        ]
        return np.average(each, weights=sample_weight)

    return metrics.make_scorer(loss, greater_is_better=False)


@pytest.mark.parametrize("classes", [[0, 1, 2], [1, 2, 3], ["a", "b", "c"]])
@pytest.mark.filterwarnings("ignore:.*seem to code the classes differently")
def test_a_search_whose_folds_lack_classes(classes):
    # The first fold is tested on a class that it was never trained on; the others lack that class.
    codes = np.array([0, 0, 1, 1, *[1, 2] * 4])
    X, y = (codes + np.random.default_rng(0).normal(size=12))[:, None], np.array(classes)[codes]
    scorers = cost_scorers(COSTS.to_numpy(), classes)
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]}, cv=KFold(3))
    search.set_params(error_score="raise", scoring=by_hand(COSTS, classes))
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    for scorer in scorers.values():
        saved = pickle.dumps(search.set_params(scoring=scorer).fit(X, y))
        assert b"sklearn_aggmetrics._" not in saved
        refitted = clone(pickle.loads(saved)).fit(X, y)
        np.testing.assert_allclose(refitted.cv_results_["mean_test_score"], expected)
    results = search.set_params(scoring=scorers, refit=False).fit(X, y).cv_results_
    np.testing.assert_allclose([results[f"mean_test_{name}"] for name in scorers], [expected] * 3)


def test_an_array_is_never_matched_to_too_few_classes():
    X, y = [[0], [1]], [1, 2]
    with pytest.raises(ValueError, match="labels="):
        agg.make_cost_scorer(np.eye(3))(DecisionTreeClassifier().fit(X, y), X, y)


@pytest.mark.parametrize("kind", ["array", "labels", "table"])
@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
def test_a_cost_scorer_serves_every_consumer(kind):
    X, y = make_classification(120, 5, class_sep=0.4, random_state=0)
    # The names that LogisticRegressionCV gives any two classes: -1 and 1 in 1.6, 0 and 1 in 1.10.
    classes = [0, 1] if parse_version(sklearn.__version__).release >= (1, 10) else [-1, 1]
    y = np.array(classes)[y]
    weights, costs = np.random.default_rng(0).random(120), [[0, 1], [5, 0]]

    def uses(scorer):
        model = LogisticRegression()
        yield TunedThresholdClassifierCV(model, scoring=scorer, cv=2).fit(X, y).best_threshold_
        yield LogisticRegressionCV(Cs=3, scoring=scorer, cv=2).fit(X, y).scores_[1]
        search = GridSearchCV(model, {"C": [1]}, scoring={"cost": scorer}, refit=False, cv=2)
        yield search.fit(X, y, sample_weight=weights).cv_results_["mean_test_cost"]
        with sklearn.config_context(enable_metadata_routing=True):
            model.set_fit_request(sample_weight=False)
            scorer = clone(scorer.set_score_request(sample_weight=True), safe=False)
            params = {"sample_weight": weights}
            yield cross_validate(model, X, y, scoring=scorer, params=params, cv=2)["test_score"]

    found, expected = (
        list(uses(cost_scorers(costs, classes)[kind])),
        list(uses(by_hand(costs, classes))),
    )
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs)


@given(strategies.single_label())
def test_accuracy_is_scikit_learns(data):
    y, p, weights = data
    expected = metrics.accuracy_score(y, p, sample_weight=weights)
    for labels in (None, one_label(y, weights)):
        im = IM(y, p, sample_weight=weights, labels=labels)
        assert im.accuracy() == im.subset_accuracy() == pytest.approx(expected)


@given(strategies.multilabel(), st.sampled_from([np.array, sparse.csr_array]))
def test_multilabel_accuracies_honour_masks_and_weights(data, hold):
    Y, P, weights, mask = data
    im = IM(hold(np.array(Y)), hold(np.array(P)), sample_weight=weights, mask=mask)
    seen = np.ones(np.shape(Y)) if mask is None else np.array(mask)
    wrong, w = np.not_equal(Y, P) * seen, np.array(weights or [1] * len(Y))
    assert im.accuracy() == pytest.approx(1 - (w @ wrong).sum() / (w @ seen).sum())
    exact = metrics.accuracy_score(Y * seen, P * seen, sample_weight=w * seen.any(axis=1))
    assert im.subset_accuracy() == pytest.approx(exact)


def test_cifar10(dataset):
    im = IM(*map(dataset("cifar10_predictions").get, ("y", "proba")))
    assert im.accuracy() == pytest.approx(0.9294, abs=5e-5)
    assert im.compute("mcc", "macro") == pytest.approx(0.9217, abs=5e-5)


def test_an_array_of_costs_is_refused_where_two_orders_would_fit():
    scale, costs = ["low", "mid", "high"], [[0, 1, 2], [3, 0, 1], [9, 3, 0]]
    y, p = pd.Series(pd.Categorical(["high", "mid", "low"], scale, ordered=True)), ["low"] * 3
    model = DummyClassifier(strategy="constant", constant="low").fit(y.to_frame(), y)
    with pytest.raises(ValueError, match="Pass its order as labels="):
        agg.mean_cost(y, p, costs)
    with pytest.raises(ValueError, match="Pass its order as labels="):
        agg.make_cost_scorer(costs)(model, y.to_frame(), y)
    assert agg.mean_cost(y, p, costs, labels=scale) == 4
    assert agg.IndicatorMatrix(y, p, "ordinal").cost(costs) == 4
    assert agg.make_cost_scorer(costs, labels=scale)(model, y.to_frame(), y) == -4


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("as_table", [False, True])
def test_the_order_of_categories_is_seen_in_any_container(library, as_table):
    scale, costs = ["low", "mid", "high"], [[0, 1, 2], [3, 0, 1], [9, 3, 0]]
    y, p = pd.Series(pd.Categorical(scale[::-1], scale, ordered=True)), ["low"] * 3
    if library == "polars":
        y = pl.Series("y", scale[::-1], dtype=pl.Enum(scale))
    y = y.to_frame() if as_table else y
    with pytest.raises(ValueError, match="Pass its order as labels="):
        agg.mean_cost(y, p, costs)
    assert agg.IndicatorMatrix(y, p, "ordinal").cost(costs) == 4
