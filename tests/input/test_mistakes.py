"""Input that is probably a mistake gets one warning, and healthy input gets none."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import MeasureWarning, metrics

from ..warned import warns

ONE_HOT = np.eye(3)[[0, 1, 2, 2]]
SOFTMAX = np.array([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.3, 0.3, 0.4], [0.1, 0.1, 0.8]])
LOGITS = np.array([[5, 3], [-4, -2], [6, 4], [-5, -1]])
SERIES = pd.Series([0, 1, 0, 1])
PADDED, THREE = np.array([0, 1, 2, -100]), np.eye(3)[[0, 1, 2, 0]] * 0.7 + 0.1

READERS = [
    lambda y, p, **data: agg.score(y, p, "f1", "macro", undefined=0, **data),
    lambda y, p, **data: agg.IndicatorMatrix(y, p, **data).compute("f1", "macro", undefined=0),
    lambda y, p, **data: agg.Counts.from_predictions(y, p, **data).compute(
        "f1", "macro", undefined=0
    ),
]

# The input, the words of the warning, its macro F1, and the input that follows the advice.
MISTAKES = [
    (SERIES, SERIES[::-1], {}, "another order", 0, (SERIES, SERIES[::-1].loc[SERIES.index], {})),
    (SERIES, SERIES, {"sample_weight": SERIES[::-1] + 1}, "y_true and sample_weight", 1, None),
    (["1", "0"], ["1.0", "0.0"], {}, "'0', '0.0' look alike", 0, None),
    (["spam", "ham"], ["Spam", "ham"], {}, "'Spam', 'spam' look alike", 1 / 3, None),
    (["spam", "ham"], ["spam.", "ham"], {}, "'spam', 'spam.' look alike", 1 / 3, None),
    (["spam", "ham"], ["**spam**", "ham"], {}, "look alike", 1 / 3, None),
    (["spam", "spam "], ["spam", "spam "], {}, "look alike", 1, None),
    (["caf\u00e9", "tea"], ["cafe\u0301", "tea"], {}, "look alike", 1 / 3, None),
    (["spam"], ["spam"], {"pos_label": "Spam"}, "look alike", 1, None),
    (["yes", "no"], ["1", "0"], {}, "share no label", 0, None),
    ([0, 1, 0, 1], [-1, 1, -1, 1], {}, "code the classes differently", 1 / 3, None),
    ([1, 2, 3] * 2, [0, 1, 2] * 2, {}, "code the classes differently", 0, None),
    (da.array([0, 1, 0, 1]).rechunk(1), [-1, 1, -1, 1], {}, "code the classes", 1 / 3, None),
]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(("y", "p", "data", "words", "value", "mended"), MISTAKES)
def test_a_mistake_gets_one_warning_and_keeps_its_number(read, y, p, data, words, value, mended):
    with pytest.warns(MeasureWarning, match=words) as log:
        assert read(y, p, **data) == pytest.approx(value)
    assert [warning.filename for warning in log] == [__file__]
    if mended:
        assert read(*mended[:2], **mended[2]) == 1


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("y", "p", "data"),
    [
        ([0], [1], {}),
        (list("aAbB"), list("aabB"), {}),
        (["A", "A*", ".", "``"], ["A", "A*", ".", "``"], {}),
        (["1.1", "1.10"], ["1.1", "1.10"], {}),
        ([0, 0], [0, 0], {"labels": [1]}),
        (["ham"], ["ham"], {"pos_label": "spam"}),
        ([0, 1, 0, 1], [-1, 1, -1, 1], {"labels": [-1, 0, 1]}),
        (SERIES.set_axis([7, 2, 9, 4]), SERIES, {}),
        (SERIES[::-1], SERIES[::-1].copy(), {}),
        (ONE_HOT, SOFTMAX, {"task": "multilabel"}),
        (ONE_HOT, SOFTMAX / 2, {}),
        (SERIES, LOGITS, {}),
        (SERIES, softmax(LOGITS, axis=1), {"threshold": 0.3}),
        (SERIES, log_softmax(LOGITS, axis=1), {"threshold": -1}),
        (SERIES, LOGITS[:, [1]] * [-1, 1], {"threshold": 0}),
    ],
)
def test_healthy_input_gets_no_warning(read, y, p, data):
    assert 0 <= read(y, p, **data) <= 1  # the test configuration makes a warning an error


def test_the_error_for_padding_names_ignore_index():
    with pytest.raises(ValueError, match=r"padding, leave its samples out with ignore_index="):
        agg.score(PADDED, THREE, "f1", "macro")


def test_the_drop_in_follows_scikit_learn():
    assert metrics.f1_score(SERIES, SERIES[::-1]) == 0
    assert metrics.specificity_score(SERIES, SERIES[::-1]) == 0


@pytest.mark.parametrize("read", READERS)
def test_a_blank_label_and_a_single_mask_are_noticed(read):
    with warns("blank_label", MeasureWarning, match="blank label"):
        read(["a", "b", ""], ["a", "b", "a"])
    assert read(["a", "b", ""], ["a", "b", "a"], ignore_index="") == 1
    y, p = np.array([[0, 1], [255, 1]]), np.array([[0, 1], [0, 1]])
    with warns("mask_as_multilabel", MeasureWarning, match="elementwise=True"):
        read(y, p, ignore_index=255)
    assert read(y, p, ignore_index=255, elementwise=True) == 1


@pytest.mark.parametrize("hold", [list, np.array, pd.Series])
def test_labels_that_permute_a_models_columns(hold):
    order = ["low", "mid", "high"]
    y, proba = hold(order * 4), np.tile(np.eye(3)[[1, 2, 0]] * 0.7 + 0.1, (4, 1))
    with warns("columns_in_sorted_order", agg.MeasureWarning, match="far better in sorted order"):
        assert agg.score(y, proba, "qwk", labels=order) == pytest.approx(-0.5)
    with pytest.warns(agg.MeasureWarning) as caught:
        agg.best_threshold(y, proba, "qwk", labels=order)
    assert "far better in sorted order" in str(caught[-1].message)
    assert agg.score(y, pd.DataFrame(proba, columns=sorted(order)), "qwk", labels=order) == 1
    assert agg.score(y, proba[:, [1, 2, 0]], "qwk", labels=order) == 1


@pytest.mark.parametrize(
    ("y", "p", "options", "cause"),
    [
        ([0, 1, 1, 0], [-1, 1, 1, -1], {}, "code the classes differently"),
        ([0, 1, 1, 0], [1, 2, 2, 1], {}, "code the classes differently"),
        (["spam", "Spam", "ham"], ["spam"] * 3, {"pos_label": "spam"}, "look alike"),
        (["not spam", "spam"], ["not_spam", "spam"], {}, "look alike"),
    ],
)
def test_two_classes_that_a_mistake_makes_three_are_refused_with_that_cause(y, p, options, cause):
    with pytest.raises(ValueError, match=f"3 classes.*{cause}"):
        agg.score(y, p, "f1", **options)


def test_classes_from_minus_one_against_classes_from_zero():
    y = np.array([-1, 0, 1] * 20)
    with warns("unmatched_sides", MeasureWarning, match="code the classes differently"):
        agg.score(y, y + 1, "f1", "macro")


@pytest.mark.parametrize(
    "pair", [("\ufeffash", "ash"), ("ash\u200b", "Ash"), ("a\tb", "a_b"), ("Stra\xdfe", "STRASSE")]
)
def test_the_advice_for_labels_that_look_alike_makes_them_one(pair):
    y, p = (pd.Series([label, "oak"]) for label in pair)
    with warns("alike_labels", MeasureWarning, match="look alike") as log:
        agg.score(y, p, "f1", "macro")
    advice = str(log[0].message).partition("as with ")[2].partition(", or convert")[0]
    y, p = (eval(f"column{advice}", {"column": side}) for side in (y, p))
    assert agg.score(y, p, "f1", "macro") == 1


def test_spellings_that_meet_only_in_a_sum_of_batches():
    first, second = (agg.Counts.from_predictions(y, y) for y in (["spam", "ham"], ["Spam", "ham"]))
    with warns("alike_labels"):
        first + second


def test_top_k_advises_micro_recall_and_not_subset_accuracy():
    y, scores = [0, 1, 2], np.tile([0.5, 0.3, 0.2], (3, 1))
    with pytest.raises(ValueError, match=r"top_k predicts several\. For the top-k accuracy"):
        agg.score(y, scores, "accuracy", top_k=2)
    with pytest.raises(ValueError, match="top_k predicts several"):
        agg.score(y, scores, "subset_accuracy", top_k=2)


@pytest.mark.parametrize(
    ("y", "p", "data", "words"),
    [
        ([0, 1, -100, 1], [0, 1, 1, 1], {}, "ignore_index=-100"),
        (PADDED, THREE, {"labels": [0, 1, 2]}, "ignore_index=-100"),
        (list("aba"), list("bab"), {"labels": ["A", "B"]}, "None of labels"),
        (np.eye(2), np.eye(2), {"pos_label": 0}, "does not apply to multilabel"),
    ],
)
def test_what_can_not_be_meant_is_refused_but_not_for_a_fold_or_a_batch(y, p, data, words):
    for read in READERS[:2]:
        with pytest.raises(ValueError, match=words):
            read(y, p, **data)
    with pytest.raises(ValueError, match=words):
        agg.evaluate(y, p, "f1_macro", **data)
    with pytest.warns(MeasureWarning, match=words):
        assert 0 <= READERS[2](y, p, **data) <= 1
    with pytest.warns(MeasureWarning, match=words):
        assert 0 <= agg.get_measure("f1")(y, p, operator="macro", **data) <= 1


def test_a_pos_label_that_is_no_class_is_refused_but_a_batch_may_lack_it():
    with pytest.raises(ValueError, match="pos_label=5 is not one"):
        READERS[0]([0, 1, 2], [0, 1, 2], pos_label=5)
    assert READERS[2]([0, 1, 2], [0, 1, 2], pos_label=5) == 1


@pytest.mark.parametrize("blank", [" ", "\u00a0"])
def test_a_label_of_spaces_is_noticed(blank):
    with warns("blank_label"):
        READERS[0](["a", "b", blank], ["a", "b", "a"])
