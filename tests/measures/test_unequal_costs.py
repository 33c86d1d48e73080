"""Whoever chooses a model by an average is told if the positive class would choose another."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureWarning

from ..fixtures import Columns
from ..warned import warns

TRUTH = np.repeat([1, 0], [100, 900])


@pytest.fixture(autouse=True)
def _profit():
    agg.register_measure("profit", lambda tp, fp, fn, tn: 95 * tp - 5 * fp)


def predictions(tp, fp):
    return np.repeat([1, 0, 1, 0], [tp, 100 - tp, fp, 900 - fp])


def models(code=lambda labels: labels):
    found = {"a": predictions(90, 200), "b": predictions(40, 10)}
    return {name: agg.IndicatorMatrix(code(TRUTH), code(p)) for name, p in found.items()}


@pytest.mark.parametrize("code", [lambda y: y, lambda y: y == 1, lambda y: 2 * y - 1])
def test_compare_judges_the_positive_class(code):
    comparison = agg.compare(models(code), ["profit"], random_state=0)
    assert comparison.scores.loc["profit", "binary"].tolist() == [7550, 3750]
    assert (comparison.verdicts["best"].iloc[0], comparison.notes) == ("a", ())


def test_compare_warns_of_cancelled_costs_whatever_the_classes_are_called():
    with warns("cancelled_costs", MeasureWarning, match="miss costs 19 times"):
        agg.compare(models(np.array(["ham", "spam"]).take), ["profit"], ["macro"], random_state=0)


@pytest.mark.parametrize("operator", ["micro", "macro", "weighted", "samples"])
def test_a_scorer_warns_of_cancelled_costs(operator):
    X = predictions(90, 200)[:, None]
    with warns("cancelled_costs", MeasureWarning, match="operator 'binary'"):
        get_scorer(f"profit_{operator}")(Columns().fit(X, TRUTH), X, TRUTH)
    assert get_scorer("profit")(Columns().fit(X, TRUTH), X, TRUTH) == 7550
    Y = np.column_stack([TRUTH, TRUTH[::-1]])  # on multilabel data the costs hold
    assert get_scorer(f"profit_{operator}")(Columns().fit(Y, Y), Y, Y) > 0


def test_the_threshold_classifier_tunes_the_positive_class():
    X = (np.random.default_rng(0).random(1000) * 0.7 + 0.3 * TRUTH)[:, None]
    model = agg.PerLabelThresholdClassifierCV(Columns(), measure="profit")
    by_default = model.fit(X, TRUTH).predict(X)
    assert model.score(X, TRUTH) == agg.score(TRUTH, by_default, "profit")
    with pytest.raises(ValueError, match="Name it with pos_label"):
        model.fit(X, np.array(["ham", "spam"])[TRUTH])
    with warns("cancelled_costs"):
        averaged = model.set_params(operator="macro").fit(X, TRUTH).predict(X)
    assert agg.score(TRUTH, by_default, "profit") > agg.score(TRUTH, averaged, "profit")


def test_diagnose_reports_a_score_that_a_constant_model_reaches():
    y = [0] * 950 + [1] * 50
    findings = agg.diagnose(agg.IndicatorMatrix(y, [0] * 1000), [("mcc", "micro")])
    (found,) = (finding for finding in findings if finding.code == "constant_model")
    assert found.detail["measures"]["mcc"]["micro"]["baseline"] == pytest.approx(0.9)
    findings = agg.diagnose(agg.IndicatorMatrix(y, [0] * 960 + [1] * 40), [("mcc", "micro")])
    assert "constant_model" not in [finding.code for finding in findings]


def test_samples_with_no_true_label_are_said_to_score_alike():
    y = [0] * 7 + [1, 2]
    im = agg.IndicatorMatrix(y, y, task="ordinal")
    with warns(
        "undefined_values", UserWarning, match="no true label score alike whatever is predicted"
    ):
        assert im.compute("f1", "samples") == pytest.approx(2 / 9)
    assert "no true label score alike" in " ".join(map(str, agg.diagnose(im, [("f1", "samples")])))


@pytest.mark.parametrize(
    "formula",
    [
        lambda tp, fp, fn, tn: 0.9 * tp / (tp + fn) + 0.1 * tn / (tn + fp),
        lambda tp, fp, fn: (95 * tp - 5 * fp) / (95 * (tp + fn)),
    ],
)
def test_weights_on_the_two_error_rates_are_cancelled_too(formula):
    y, scores = [0, 0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    with warns("cancelled_costs"):
        agg.best_threshold(y, scores, formula, "macro")
    agg.best_threshold(y, scores, formula)
    for even in ("balanced_accuracy", "informedness", "mcc"):
        agg.best_threshold(y, scores, even, "macro")


class Given(Columns):
    def predict(self, X):
        return X[:, 0]


def scored(scorer, y, p):
    return scorer(Given().fit(p[:, None], np.append(y, p)), p[:, None], y)


@pytest.mark.parametrize("operator", ["macro", "weighted"])
@pytest.mark.parametrize("bend", [np.log1p, np.sqrt])
def test_a_function_of_a_cost_is_cancelled_as_the_cost_is(bend, operator):
    scorer = agg.make_scorer(lambda fp, fn: bend(20 * fn + fp), operator)
    with warns("cancelled_costs"):
        cheap, costly = (scored(scorer, TRUTH, predictions(*own)) for own in ((90, 200), (40, 10)))
    assert cheap < costly


def test_weighted_undoes_the_costs_of_an_f_measure():
    missing, alarming = predictions(90, 0), predictions(100, 10)
    assert agg.score(TRUTH, missing, "f2") < agg.score(TRUTH, alarming, "f2") - 0.05
    with warns("cancelled_costs"):
        first, second = (scored(get_scorer("f2_weighted"), TRUTH, p) for p in (missing, alarming))
    assert first == pytest.approx(second, abs=0.001)


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("lift", "micro"),
        ("lift", "samples"),
        ("specificity", "macro"),
        ("fpr", "micro"),
        (lambda fp, fn: fp + fn, "macro"),
    ],
)
def test_predicting_a_class_that_the_truth_lacks_never_raises_a_score(name, operator):
    y = np.repeat([0, 1, 2], 10)
    p = np.append(3, y[1:])
    scorer, sign = agg.make_scorer(name, operator), agg.get_measure(name).sign
    without = agg.score(y, p, name, operator, labels=range(3), undefined="smooth")
    with_it = agg.score(y, p, name, operator, labels=range(4), undefined="smooth")
    assert scored(scorer, y, p) == pytest.approx(min(sign * without, sign * with_it))
    assert scored(scorer, y, p) <= scored(scorer, y, y)
    followed = agg.make_scorer(name, operator, labels=range(4), undefined="smooth")
    assert scored(followed, y, y) > scored(followed, y, p)


@pytest.mark.parametrize("scoring", ["dice_micro", "kappa_macro", "specificity_weighted"])
def test_other_scorers_charge_for_an_absent_class_and_do_not_warn(scoring):
    y = np.repeat([0, 1, 2], 10)
    assert scored(get_scorer(scoring), y, y) >= scored(get_scorer(scoring), y, np.append(3, y[1:]))
