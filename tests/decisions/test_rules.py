"""``tune_rule`` takes every kind of input, and its rule reads new scores alike."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit, softmax

import sklearn_aggmetrics as agg
from sklearn_aggmetrics.exceptions import NoFeasibleThresholdError

from ..warned import warns

RNG = np.random.default_rng(0)
SCORES = expit(RNG.normal(-0.5, 2, (240, 3)))
Y = (RNG.random(SCORES.shape) < SCORES).astype(int)
y, scores = Y[:, 0], SCORES[:, 0]
BOTH = np.column_stack([1 - scores, scores])
PROBA = softmax(RNG.normal([1, 0, -1], 1.5, (240, 3)), axis=1)
CLASSES = (PROBA.cumsum(axis=1) < RNG.random((240, 1))).sum(axis=1)
WORDS, NAMES = np.array(["ham", "spam"]), np.array(["oak", "ash", "elm"])
SEEN = RNG.random(SCORES.shape) > 0.1


def frame(values, columns=NAMES):
    return pd.DataFrame(values, columns=columns)


def stored(values):
    return sparse.csr_array(np.where(values > 0.1, values, 0))


def images(values):
    return np.moveaxis(values.reshape(10, 4, 6, -1), -1, 1)


INPUTS = {
    "a column": (y, scores, {}),
    "lists": (y.tolist(), scores.tolist(), {}),
    "series": (pd.Series(y), pd.Series(scores), {}),
    "booleans": (y == 1, scores, {}),
    "minus one": (2 * y - 1, logit(scores), {}),
    "float32": (y, scores.astype(np.float32), {}),
    "whole scores": (y, (scores * 100).astype(int), {}),
    "a column matrix": (y, scores[:, None], {}),
    "two columns": (y, BOTH, {}),
    "two logits": (y, np.log(BOTH) + RNG.normal(0, 3, (240, 1)), {}),
    "the first is positive": (y, BOTH, {"pos_label": 0}),
    "one column of the first": (y, 1 - scores, {"pos_label": 0}),
    "words": (WORDS[y], scores, {"pos_label": "spam"}),
    "words, the first": (WORDS[y], BOTH, {"pos_label": "ham"}),
    "words, no positive": (WORDS[y], BOTH, {}),
    "categories": (pd.Categorical(WORDS[y], WORDS[::-1]), scores, {"pos_label": "spam"}),
    "reversed labels": (WORDS[y], BOTH[:, ::-1], {"labels": WORDS[::-1], "pos_label": "spam"}),
    "named columns": (WORDS[y], frame(BOTH[:, ::-1], WORDS[::-1]), {"pos_label": "spam"}),
    "one label of two": (WORDS[y], frame(BOTH, WORDS), {"labels": ["spam"], "pos_label": "spam"}),
    "weights": (y, scores, {"sample_weight": RNG.random(240)}),
    "a mask": (y, scores, {"mask": SEEN[:, 0]}),
    "ignored": (np.where(SEEN[:, 0], y, -100), scores, {"ignore_index": -100}),
    "prevalence": (y, scores, {"prevalence": 0.1}),
    "masks": (y.reshape(10, 4, 6), scores.reshape(10, 4, 6), {"elementwise": True}),
    "masks of two classes": (y.reshape(10, 4, 6), images(BOTH), {"class_axis": 1}),
    "masks of classes": (CLASSES.reshape(10, 4, 6), images(PROBA), {"class_axis": 1}),
    "classes": (CLASSES, PROBA, {}),
    "listed classes": (NAMES[CLASSES], PROBA, {"labels": NAMES}),
    "named classes": (NAMES[CLASSES], frame(PROBA), {}),
    "named classes, listed": (NAMES[CLASSES], frame(PROBA), {"labels": NAMES[::-1]}),
    "some classes": (NAMES[CLASSES], frame(PROBA), {"labels": ["elm", "ash"]}),
    "sparse classes": (CLASSES, stored(PROBA), {}),
    "one-hot": (np.eye(3, dtype=int)[CLASSES], PROBA, {"task": "multiclass"}),
    "labels": (Y, SCORES, {}),
    "named labels": (frame(Y), frame(SCORES), {}),
    "named truth": (frame(Y), SCORES, {}),
    "named scores": (Y, frame(SCORES), {}),
    "reordered scores": (frame(Y), frame(SCORES)[NAMES[::-1]], {}),
    "listed labels": (Y, SCORES, {"labels": NAMES}),
    "some labels": (Y, SCORES, {"labels": [2, 0]}),
    "some named labels": (frame(Y), frame(SCORES), {"labels": ["elm", "oak"]}),
    "masked labels": (Y, SCORES, {"mask": SEEN}),
    "top two": (Y, SCORES, {"top_k": 2}),
    "top two of some": (Y, SCORES, {"top_k": 2, "labels": [2, 0]}),
    "sparse truth": (sparse.csr_array(Y), SCORES, {}),
    "sparse labels": (sparse.csr_array(Y), stored(SCORES), {}),
    "sets": ([set(np.flatnonzero(row).tolist()) for row in Y], SCORES, {}),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_rule_predicts_what_its_thresholds_give_in_score(kind):
    truth, given, data = INPUTS[kind]
    rule = pickle.loads(pickle.dumps(agg.tune_rule(truth, given, "f1", **data)))
    expected = agg.IndicatorMatrix(truth, given, threshold=rule.thresholds, **data)
    predicted = rule.predict(given)
    data = {name: own for name, own in data.items() if name != "top_k"}
    if rule.task == "multilabel":
        if len(rule.classes) < 3:
            truth = np.asarray(truth)[:, [2, 0]]
        predicted = frame(sparse.csr_array(predicted).toarray(), rule.classes)
    elif data.pop("class_axis", None):
        data["elementwise"] = True
    elif kind == "one-hot":
        truth = CLASSES
    found = agg.IndicatorMatrix(truth, predicted, **data)
    for measure in ("precision", "recall"):
        values = expected.compute(measure, None)
        assert found.compute(measure, None).to_dict() == values.to_dict()
    assert expected.compute("f1", "auto") > 0.5


@pytest.mark.parametrize("kind", INPUTS)
def test_one_new_sample_is_read_as_it_is_among_many(kind):
    truth, given, data = INPUTS[kind]
    rule = agg.tune_rule(truth, given, "f1", **data)
    whole = rule.predict(given)
    for at in range(6):
        alone = rule.predict(given[at : at + 1])
        assert alone.shape == whole[at : at + 1].shape
        assert not (alone != whole[at : at + 1]).sum()
    assert rule.predict(given[:0]).shape == whole[:0].shape


@pytest.mark.parametrize("library", ["polars", "pyarrow", "torch"])
def test_other_containers_give_the_same_rule(library):
    module = pytest.importorskip(library)
    wrap = getattr(module, {"polars": "Series", "pyarrow": "array", "torch": "tensor"}[library])
    rule = agg.tune_rule(wrap(y), wrap(scores), "f1")
    assert rule.thresholds == agg.tune_rule(y, scores, "f1").thresholds
    assert np.array_equal(rule.predict(wrap(scores)), scores >= rule.thresholds)


@pytest.mark.parametrize("kind", ["named columns", "named classes", "named labels", "named truth"])
def test_named_columns_may_come_in_any_order(kind):
    truth, given, data = INPUTS[kind]
    rule = agg.tune_rule(truth, given, "f1", **data)
    given = frame(given) if kind == "named truth" else given
    expected = rule.predict(given)
    assert np.array_equal(rule.predict(given.iloc[:, ::-1]), expected)
    with pytest.raises(ValueError, match="column"):
        rule.predict(given.iloc[:, ::-1].rename(columns={given.columns[1]: "other"}))


@pytest.mark.parametrize("kind", ["named columns", "named classes", "reordered scores"])
def test_an_array_has_the_columns_that_the_rule_was_tuned_on(kind):
    truth, given, data = INPUTS[kind]
    rule = agg.tune_rule(truth, given, "f1", **data)
    assert np.array_equal(rule.predict(given.to_numpy()), rule.predict(given))


@pytest.mark.parametrize(
    ("kind", "other", "message"),
    [
        ("a column", PROBA, "columns"),
        ("a column", [0.2, np.nan], "NaN|missing"),
        ("classes", BOTH, "columns"),
        ("classes", scores, "column"),
        ("classes", logit(PROBA), "probabilities"),
        ("labels", BOTH, "3 columns"),
        ("labels", scores, "3 columns"),
        ("labels", SCORES * np.nan, "NaN|missing"),
    ],
)
def test_scores_of_another_kind_are_refused(kind, other, message):
    truth, given, data = INPUTS[kind]
    rule = agg.tune_rule(truth, given, "f1", **data)
    with pytest.raises(ValueError, match=message):
        rule.predict(other)


def test_one_column_and_two_are_read_alike():
    for tuned_on in (scores, BOTH):
        rule = agg.tune_rule(y, tuned_on, "f1")
        assert np.array_equal(rule.predict(scores), rule.predict(BOTH))
        assert rule.predict([0, 1, 1]).tolist() == [0, 1, 1]


def test_max_positives_keeps_the_best_of_the_call():
    rule = agg.tune_rule(WORDS[y], BOTH, "f1", pos_label="ham")
    new = np.array([[0.9, 0.1], [0.01, 0.99], [0.99, 0.01], [0.9, 0.1]])
    kept = [np.flatnonzero(rule.predict(new, max_positives=n) == "ham").tolist() for n in range(5)]
    assert kept == [[], [2], [0, 2], [0, 2, 3], [0, 2, 3]]
    assert rule.predict(new[:0], max_positives=1).shape == (0,)
    for bad in (-1, 0.5, True):
        with pytest.raises(ValueError, match="whole number"):
            rule.predict(new, max_positives=bad)
    with pytest.raises(ValueError, match="Leave it out"):
        agg.tune_rule(CLASSES, PROBA, "f1").predict(PROBA, max_positives=3)


@pytest.mark.parametrize("container", [np.asarray, stored])
def test_max_positives_is_for_each_label(container):
    rule = agg.tune_rule(Y, container(SCORES), "f1")
    predicted = rule.predict(container(SCORES), max_positives=7)
    assert sparse.issparse(predicted) == (container is stored)
    best = np.sort(SCORES, axis=0)[-7] <= SCORES
    assert np.array_equal(sparse.csr_array(predicted).toarray(), best)


def test_a_cost_matrix_with_a_further_action():
    costs = pd.DataFrame([[0, 5, 1], [5, 0, 1]], WORDS, [*WORDS, "review"])
    rule = agg.tune_rule(WORDS[y], BOTH, agg.cost_measure(costs))
    new = [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]
    assert pickle.loads(pickle.dumps(rule)).predict(new).tolist() == ["ham", "review", "spam"]
    assert rule.thresholds is None
    assert "'review'" in repr(rule)


def test_a_rule_prints_what_it_does():
    rule = agg.tune_rule(["a", "a", "<b>", "<b>"], [0, 0.25, 0.75, 1], "f1", pos_label="<b>")
    assert repr(rule) == (
        "<DecisionRule: predict '<b>' where its score is at least 0.5, and else 'a'>"
    )
    assert "largest probability / threshold (0: " in repr(agg.tune_rule(CLASSES, PROBA, "f1"))
    many = agg.tune_rule(np.tile(Y, 3), np.tile(SCORES, 3), "f1")
    assert repr(many).endswith("and 3 more)>")
    assert "2 highest" in repr(agg.tune_rule(Y, SCORES, "f1", top_k=2))


def test_a_rule_does_not_change_with_what_it_was_given_or_gave():
    labels = NAMES.copy()
    rule = agg.tune_rule(Y, SCORES, "f1", labels=labels)
    expected, thresholds = rule.predict(SCORES), rule.thresholds
    thresholds[:], labels[0] = 2, "fir"
    assert np.array_equal(rule.predict(frame(SCORES)), expected)


@pytest.mark.parametrize("kind", ["a column", "named classes", "named labels"])
def test_a_pickle_names_only_public_modules_and_holds_no_samples(kind):
    truth, given, data = INPUTS[kind]
    saved = pickle.dumps(agg.tune_rule(truth, given, "f1", **data))
    words = [word for _, word, _ in pickletools.genops(saved) if isinstance(word, str)]
    assert [word for word in words if word.startswith("sklearn")] == ["sklearn_aggmetrics"]
    assert len(saved) < 1000


@pytest.mark.parametrize("change", [{"version": 99}, {"kind": "of a later release"}])
def test_a_newer_pickle_is_refused(change):
    rule = agg.tune_rule(y, scores, "f1")
    with pytest.raises(pickle.UnpicklingError, match="Upgrade"):
        object.__new__(agg.DecisionRule).__setstate__(rule.__getstate__() | change)


def test_refusals_and_warnings():
    with pytest.raises(TypeError, match="tune_rule"):
        agg.DecisionRule()
    with pytest.raises(NoFeasibleThresholdError, match="nearest"):
        agg.tune_rule(y, scores, "f1", at_least={"precision": 0.95, "recall": 0.95})
    with pytest.raises(ValueError, match="threshold is a rule of its own"):
        agg.tune_rule(y, scores, "f1", threshold=0.5)
    with warns("constant_model"):
        agg.tune_rule(y, scores, "recall")


def earned(tp, fp, *, amount):
    return amount * tp - (tp + fp)


@pytest.mark.parametrize(
    ("truth", "given", "measure", "options"),
    [
        (y, scores, "f1", {}),
        (y[:20], BOTH[:20], "f1", {}),
        (y, scores, earned, {"sample_data": {"amount": np.full(len(y), 3)}}),
        (Y, SCORES, "f1", {}),
        (Y, SCORES, "f1", {"labels_per_sample": 1}),
    ],
)
def test_a_rule_for_probabilities_refuses_logits(truth, given, measure, options):
    rule = pickle.loads(pickle.dumps(agg.tune_rule(truth, given, measure, **options)))
    for wrong in (logit(given), np.log(given), 100 * given):
        with pytest.raises(ValueError, match=r"tuned on probabilities.*expit"):
            rule.predict(wrong, sample_data=options.get("sample_data"))


def test_scores_that_may_be_no_probabilities_are_not_refused():
    few = agg.tune_rule([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9], "f1")
    assert few.predict([-3, 4]).tolist() == [0, 1]
    many = agg.tune_rule(y, scores, "f1")
    assert many.predict([-0.01, 1.02]).tolist() == [0, 1]
    assert many.predict([*scores, -0.4, 1.7])[-2:].tolist() == [0, 1]


def test_one_score_a_little_above_1_is_taken_alone_as_in_a_batch():
    rule = agg.tune_rule(y, scores, "f1")
    assert rule.predict([1.15])[0] == rule.predict([1.15] + [0.2] * 30)[0] == 1
