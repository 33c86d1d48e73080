"""Every public function reads a measure, and the data's keywords, in the same way."""

import inspect

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import cross_val_score

import sklearn_aggmetrics as agg

from .warned import warns

rng = np.random.default_rng(0)
y = (rng.random(300) < 0.3) * 1
X = (0.8 * y + rng.normal(size=300))[:, None]
MODEL = LogisticRegression().fit(X, y)
scores, p = MODEL.predict_proba(X)[:, 1], MODEL.predict(X)
words = np.array(["churn", "stay"])


def f1(tp, fp, fn):
    return 2 * tp / (2 * tp + fp + fn)


def matrix(predicted=p):
    return agg.IndicatorMatrix(y, predicted)


def tuned(kind, measure, *grid):
    return kind(LogisticRegression(), *grid, measure=measure).fit(X, y)


CALLS = {
    "score": lambda m: agg.score(y, p, m),
    "compute": lambda m: matrix().compute(m),
    "report": lambda m: matrix().counts.report([m], ["auto"]).iloc[0, 0],
    "evaluate": lambda m: agg.evaluate(y, p, m).to_frame()["value"][0],
    "confidence_interval": lambda m: agg.confidence_interval(matrix(), m).estimate,
    "compare": lambda m: agg.compare(
        {"a": matrix(), "b": matrix(scores > 0.3)}, m, ["auto"]
    ).scores.iloc[0, 0],
    "choose_samples_to_label": lambda m: agg.choose_samples_to_label(scores, 50, m, random_state=0)[
        1
    ].sum(),
    "find_weak_segments": lambda m: agg.find_weak_segments(
        np.r_[y, y], np.r_[p, 1 - y], np.arange(600) < 300, m, random_state=0
    )["rest"][0],
    "best_threshold": lambda m: agg.best_threshold(y, scores, m).score,
    "tune_rule": lambda m: agg.tune_rule(y, scores, m).thresholds,
    "threshold_table": lambda m: agg.threshold_table(y, scores, m).iloc[100, 0],
    "make_scorer": lambda m: agg.make_scorer(m)(MODEL, X, y),
    "xgboost_metric": lambda m: agg.xgboost_metric(m)(y, scores),
    "lightgbm_metric": lambda m: agg.lightgbm_metric(m)(y, scores)[1],
    "limit": lambda m: agg.best_threshold(y, scores, "recall", at_least={m: 0.5}).score,
    "MeasureSearchCV": lambda m: tuned(agg.MeasureSearchCV, m, {}).best_score_,
    "rank": lambda m: tuned(agg.MeasureSearchCV, "mcc", {}).rank(m)["score"][0],
    "PerLabelThresholdClassifierCV": lambda m: (
        tuned(agg.PerLabelThresholdClassifierCV, m).best_score_
    ),
    "ThresholdDisplay": lambda m: (
        agg.ThresholdDisplay.from_predictions(y, scores, m, ax=Figure().subplots()).best_score
    ),
    "suite_jacobian": lambda m: agg.suite_jacobian(matrix(), [m], "auto").iloc[0, 0],
}


@pytest.mark.parametrize("name", CALLS)
def test_every_spelling_of_a_measure_means_the_same(name):
    call, measure = CALLS[name], agg.get_measure("f1")
    binary = [call(own) for own in ("f1", "F1_binary", "f1_auto", ("f1", "auto"), measure, f1)]
    macro = [call(own) for own in ("f1_macro", ("f1", "macro"), (measure, "macro"), (f1, "macro"))]
    assert binary == pytest.approx([binary[0]] * len(binary))
    assert macro == pytest.approx([macro[0]] * len(macro))
    assert binary[0] != pytest.approx(macro[0])


def test_two_operators_are_refused():
    with pytest.raises(ValueError, match="only one of them"):
        agg.score(y, p, "f1_macro", "micro")


def test_auto_is_macro_unless_the_positive_class_is_known():
    assert agg.score(words[y], words[p], "f1", "auto") == agg.score(y, p, "f1_macro")
    assert agg.score(words[y], words[p], "f1", "auto", pos_label="stay") == agg.score(y, p, "f1")


@pytest.mark.parametrize("given", [("recall", "auto"), ("recall_auto",), (("recall", "auto"),)])
def test_a_fold_with_two_of_three_classes_is_still_averaged(given):
    model = LogisticRegression().fit([[0], [0], [5], [5], [9], [9]], [0, 0, 1, 1, 2, 2])
    assert agg.make_scorer(*given)(model, [[0], [5], [0]], [0, 1, 1]) == 0.75


def test_a_search_takes_scoring_strings():
    negated, plain = (tuned(agg.MeasureSearchCV, name, {}) for name in ("neg_fpr", "fpr"))
    assert negated.best_score_ == plain.best_score_ < 0
    with pytest.raises(ValueError, match="Unknown measure"):
        tuned(agg.MeasureSearchCV, "neg_f1", {})


def test_a_symmetric_measure_needs_no_positive_class():
    ours, theirs = (
        cross_val_score(LogisticRegression(), X, words[y], scoring=name)
        for name in ("mcc", "matthews_corrcoef")
    )
    assert ours == pytest.approx(theirs)
    assert agg.score(words[y], words[p], "mcc") == pytest.approx(matthews_corrcoef(y, p))
    assert agg.score(y + 5, p + 5, "kappa") == pytest.approx(agg.score(y, p, "kappa"))


@pytest.mark.parametrize(
    "call",
    [
        lambda t, s, m: agg.score(t, s, m, "auto"),
        lambda t, s, m: agg.evaluate(t, s, m),
        lambda t, s, m: agg.IndicatorMatrix(t, s).report([m]),
        lambda t, s, m: agg.tune_rule(t, s, m),
        lambda t, s, m: agg.MeasureSearchCV(LogisticRegression(), {}, measure=m).fit(X, t),
    ],
)
def test_unequal_costs_are_never_averaged_unasked(call):
    with pytest.raises(ValueError, match="Name it with pos_label"):
        call(words[y], MODEL.predict_proba(X), lambda tp, fp: 95 * tp - 5 * fp)


def test_any_other_answer_is_an_error():
    true = ["yes"] * 5 + ["no"] * 5
    answers = ["yes", "yes", "yes", "invalid", "no", "no", "no", "no", "invalid", "yes"]
    assert agg.score(true, answers, "f1", pos_label="yes") == 0.6
    report = agg.evaluate(true, answers, pos_label="yes").to_frame().set_index("measure")
    assert report.loc["f1", ["operator", "value"]].tolist() == ["binary", 0.6]
    halves = (
        agg.Counts.from_predictions(true[at], answers[at], pos_label="yes")
        for at in (slice(5), slice(5, 10))
    )
    assert sum(halves).compute("specificity") == 0.6
    with pytest.raises(ValueError, match="3 classes"):
        agg.score(answers, answers, "f1", pos_label="yes")


def test_refusals_among_the_predictions_are_warned_of():
    true = np.array([f"topic {at % 20}" for at in range(400)], dtype=object)
    answers = true.copy()
    answers[:12] = [f"I can't answer ({at})" for at in range(12)]
    expected = agg.score(true, answers, "f1_macro", labels=sorted(set(true)))
    with warns("never_true_classes", match=rf"it is {expected:.3f}\. Pass labels="):
        assert agg.score(true, answers, "f1_macro") == pytest.approx(expected * 20 / 32)


def test_the_net_benefit_follows_the_threshold_that_decides():
    true, risks = [1, 1, 0, 0, 0], [0.9, 0.3, 0.3, 0.3, 0.05]
    counted = agg.IndicatorMatrix(true, risks, threshold=0.2)
    assert agg.score(true, risks, "net_benefit", threshold=0.2) == pytest.approx(0.3)
    assert agg.Counts.from_json(counted.counts.to_json()).compute("net_benefit") == pytest.approx(
        0.3
    )
    curve = agg.threshold_table(true, risks, "net_benefit")["net_benefit"]
    each = [agg.score(true, risks, "net_benefit", threshold=risk) for risk in curve.index]
    assert curve.tolist() == pytest.approx(each)
    with pytest.raises(ValueError, match=r"with_params\(threshold="):
        agg.best_threshold(true, risks, "net_benefit")
    own = agg.get_measure("net_benefit").with_params(threshold=0.5)
    assert counted.compute(own) == 0


def test_counts_with_other_orders_are_unequal():
    true, predicted = [1, 2, 3, 3], [1, 3, 3, 2]
    first, second = (
        agg.Counts.from_predictions(true, predicted, labels=own) for own in ([1, 2, 3], [2, 1, 3])
    )
    assert first != second
    assert first == agg.Counts.from_predictions(true, predicted)


@pytest.mark.parametrize(
    "function",
    [
        agg.score,
        agg.evaluate,
        agg.mean_cost,
        agg.Counts.from_predictions,
        agg.get_measure("f1"),
        agg.best_threshold,
        agg.tune_rule,
        agg.threshold_table,
    ],
)
def test_whatever_reads_predictions_takes_the_keywords_of_the_data(function):
    assert inspect.signature(function).parameters["data"].kind is inspect.Parameter.VAR_KEYWORD
    third = {
        agg.mean_cost: [[[0, 1], [5, 0]]],
        agg.Counts.from_predictions: [],
        agg.get_measure("f1"): [],
    }
    rest = third.get(function, ["f1"])
    padded = function([*y, -100], [*scores, 0.5], *rest, ignore_index=-100)
    assert repr(padded) == repr(function(y, scores, *rest))
