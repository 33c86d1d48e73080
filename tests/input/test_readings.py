"""Input that has one reasonable reading gets it, with no warning, through every door."""

import pickle
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, special
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import sklearn_aggmetrics as agg
from tests.warned import warns

approx = pytest.approx

ONE_HOT = np.eye(3)[[0, 1, 2, 2]]
SOFTMAX = np.array([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.3, 0.3, 0.4], [0.1, 0.1, 0.8]])
LOGITS = np.array([[5, 3], [-4, -2], [6, 4], [-5, -1]])


def in_batches(y, p, size, **data):
    starts = range(0, len(y), size)
    return sum(
        agg.Counts.from_predictions(y[at : at + size], p[at : at + size], **data) for at in starts
    )


def every_door(y, p, measure, operator, *, on_dask=True, **data):
    """Return the one value that all the functions give."""
    value = agg.score(y, p, measure, operator, **data)
    report = agg.evaluate(y, p, [(measure, operator)], **data).to_frame()
    others = [
        agg.IndicatorMatrix(y, p, **data).compute(measure, operator),
        in_batches(y, p, max(len(y) // 4, 1), **data).compute(measure, operator),
        report["value"].item(),
    ]
    if on_dask:
        lazy = (da.from_array(np.asarray(side), chunks=max(len(y) // 3, 1)) for side in (y, p))
        others.append(agg.score(*lazy, measure, operator, **data))
    assert others == approx([value] * len(others))
    return value


def noisy_logits(n_classes, n_samples=300):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_samples)
    shifts = rng.normal(0, 4, (n_samples, 1))
    return y, np.eye(n_classes)[y] * 1.5 + rng.normal(size=(n_samples, n_classes)) + shifts


def test_one_hot_against_softmax_is_multiclass():
    assert every_door(ONE_HOT, SOFTMAX, "f1", "macro") == 1
    assert agg.score(ONE_HOT, SOFTMAX, "accuracy", labels=["a", "b", "c"]) == 1
    assert every_door(ONE_HOT, SOFTMAX, "f1", "macro", ignore_index=-100) == 1
    masked = agg.Counts.from_predictions(ONE_HOT, SOFTMAX, mask=[False] * 4)
    assert (masked + agg.Counts.from_predictions(ONE_HOT, SOFTMAX)).accuracy() == 1
    padded = np.vstack([ONE_HOT, [-100] * 3]), np.vstack([SOFTMAX, [9, 9, 9]])
    assert agg.score(*padded, "f1", "macro", ignore_index=-100) == 1


@pytest.mark.parametrize(
    "container", [sparse.csr_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist, np.float16]
)
def test_one_hot_in_any_container(container):
    truth = ONE_HOT if container is np.float16 else container(ONE_HOT)
    assert agg.score(truth, container(SOFTMAX), "f1", "macro") == 1


def test_rounded_probabilities_add_up_and_sigmoids_do_not():
    y, logits = noisy_logits(4)
    truth, probabilities = np.eye(4)[y], special.softmax(logits, axis=1)
    assert agg.IndicatorMatrix(truth, probabilities.round(2)).task == "multiclass"
    assert agg.IndicatorMatrix(truth, probabilities * 0.99).task == "multilabel"
    truth[-1] = [1, 1, 0, 0]
    assert agg.IndicatorMatrix(truth, probabilities).task == "multilabel"
    assert agg.IndicatorMatrix(ONE_HOT, ONE_HOT).task == "multilabel"


@pytest.mark.parametrize("data", [{"task": "multilabel"}, {"threshold": 0.5}])
def test_the_multilabel_reading_can_be_kept(data):
    assert agg.score(ONE_HOT, SOFTMAX, "f1", "macro", **data) == approx(2 / 9)


def test_one_varied_threshold_is_for_labels():
    table = agg.threshold_table(ONE_HOT, SOFTMAX, ["f1"], "macro")
    assert table["f1"][0.8] == approx(2 / 9)
    display = agg.ThresholdDisplay.from_predictions(ONE_HOT, SOFTMAX, "f1", "micro")
    assert display.best_score == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_thresholds_of_one_hot_truth_are_those_of_its_classes(n_classes):
    y, logits = noisy_logits(n_classes)
    truth, probabilities = np.eye(n_classes)[y], special.softmax(logits, axis=1)
    best = agg.best_threshold(truth, probabilities, "f1", "macro")
    assert best.score == agg.best_threshold(y, probabilities, "f1", "macro").score
    assert agg.score(truth, probabilities, "f1", "macro", threshold=best.threshold) == best.score
    rules = [agg.tune_rule(own, probabilities, "f1", "macro") for own in (truth, y)]
    assert np.array_equal(*(rule.predict(probabilities) for rule in rules))


def test_a_model_that_was_fitted_on_a_matrix_stays_multilabel():
    y, X = noisy_logits(3)
    truth = np.eye(3, dtype=int)[y]
    model = KNeighborsClassifier(7).fit(X, truth)
    scores = np.column_stack([own[:, 1] for own in model.predict_proba(X)])
    expected = metrics.f1_score(truth, scores >= 0.5, average="macro")
    assert expected != approx(agg.score(truth, scores, "f1", "macro"))
    for data in ({}, {"threshold": [0.5] * 3}):
        assert agg.make_scorer("f1", "macro", **data)(model, X, truth) == approx(expected)
    _, value, _ = agg.lightgbm_metric("f1", "macro")(truth, scores)
    assert value == approx(expected)
    tuned = agg.PerLabelThresholdClassifierCV(KNeighborsClassifier(7), cv=2).fit(X, truth)
    assert tuned.predict(X).shape == truth.shape


def masks(classes):
    return np.moveaxis(np.eye(3, dtype=int)[classes], -1, 1)


TRUE_PIXELS, PREDICTED_PIXELS = np.array([[[0, 0], [1, 2]]]), np.array([[[0, 1], [1, 0]]])


def test_one_hot_masks():
    y, p = masks(TRUE_PIXELS), masks(PREDICTED_PIXELS)
    assert every_door(y, p, "dice", "macro", class_axis=1) == approx(7 / 18)
    assert agg.score(y, 4.0 * p - 1, "dice", "macro", class_axis=1) == approx(7 / 18)
    last = [np.moveaxis(side, 1, -1).astype(bool) for side in (y, p)]
    by_name = agg.score(*last, "dice", None, class_axis=-1, labels=["sky", "road", "car"])
    assert by_name.to_dict() == approx({"sky": 1 / 2, "road": 2 / 3, "car": 0})
    uneven = [[side[0, :, :1, :1], side[0, :, :1, 1:], side[0, :, 1:]] for side in (y, p)]
    assert agg.score(*uneven, "dice", "macro", class_axis=1) == approx(7 / 18)


def test_unobserved_pixels_of_one_hot_masks():
    y, p = masks(TRUE_PIXELS), masks(PREDICTED_PIXELS)
    assert agg.score(y, p, "accuracy", class_axis=1, ignore_index=2) == approx(2 / 3)
    y[0, :, 1, 1] = 255
    assert agg.score(y, p, "accuracy", class_axis=1, ignore_index=255) == approx(2 / 3)
    y[0, :, 1, 1] = 0
    assert agg.score(y, p, "accuracy", class_axis=1, mask=y.any(axis=1)) == approx(2 / 3)


@pytest.mark.parametrize("side", [0, 1])
def test_masks_that_overlap_are_refused_with_advice_that_works(side):
    both = [masks(TRUE_PIXELS), masks(PREDICTED_PIXELS)]
    both[side][0, 2, 0, 0] = 1
    with pytest.raises(ValueError, match=r"moveaxis\(y, 1, -1\).reshape.*task='multilabel'"):
        agg.score(*both, "dice", "macro", class_axis=1)
    advised = [np.moveaxis(y, 1, -1).reshape(-1, 3) for y in both]
    each = [metrics.f1_score(*(y[:, at].ravel() for y in both)) for at in range(3)]
    assert agg.score(*advised, "dice", "macro", task="multilabel") == approx(np.mean(each))


def test_two_columns_of_logits_use_their_difference():
    assert every_door([0, 1, 0, 1], LOGITS, "f1", "binary", threshold=0, labels=[0, 1]) == 1
    assert agg.score([0, 1, 0, 1], LOGITS, "f1", threshold=0, pos_label=0) == 1
    assert agg.score([0, 1], np.uint8([[5, 3], [2, 9]]), "f1", threshold=0) == 1
    images = LOGITS.T.reshape(1, 2, 2, 2)
    assert agg.score([[[0, 1], [0, 1]]], images, "f1", threshold=0, class_axis=1) == 1


def two_columns(kind):
    """Return the truth, two columns, and the one column that a threshold applies to."""
    y, logits = noisy_logits(2)
    margins, shares = logits[:, 1] - logits[:, 0], special.softmax(logits, axis=1)
    votes = np.rint(shares[:, 1] * 10)
    columns = {
        "logits": logits,
        "probabilities": shares,
        "rounded": shares.round(2),
        "percentages": 100 * shares,
        "votes": np.column_stack([10 - votes, votes]),
        "opposites": np.column_stack([-margins, margins]),
        "log-probabilities": np.log(shares),
    }[kind]
    return y, columns, margins if kind == "logits" else columns[:, 1]


@pytest.mark.parametrize(
    "kind",
    [
        "logits",
        "probabilities",
        "rounded",
        "percentages",
        "votes",
        "opposites",
        "log-probabilities",
    ],
)
def test_two_columns_are_read_alike_wherever_a_threshold_is_used(kind):
    y, columns, column = two_columns(kind)
    best = agg.best_threshold(y, columns, "f1")
    assert best.threshold == agg.best_threshold(y, column, "f1").threshold
    assert every_door(y, columns, "f1", "binary", threshold=best.threshold) == best.score
    rule = pickle.loads(pickle.dumps(agg.tune_rule(y, columns, "f1")))
    expected = column >= rule.thresholds
    assert np.array_equal(rule.predict(columns), expected)
    assert [rule.predict(row[None]).item() for row in columns[:30]] == expected[:30].tolist()


def test_zero_on_log_probabilities_is_their_difference():
    y, columns, _ = two_columns("log-probabilities")
    assert agg.score(y, columns, "f1", threshold=0) == agg.score(y, columns.argmax(axis=1), "f1")


def test_batches_that_are_read_in_two_ways_are_not_added():
    first = agg.Counts.from_predictions([0, 1, 0, 1], LOGITS, threshold=0.5)
    second = agg.Counts.from_predictions([1], [[0.4, 0.6]], threshold=0.5, labels=[0, 1])
    with pytest.raises(ValueError, match="look like logits in one batch"):
        agg.Counts.from_json(first.to_json()) + second


def test_two_unrelated_probabilities_have_two_readings():
    with warns("two_score_columns", match="or for their difference"):
        assert agg.score([0, 1], [[0.1, 0.2], [0.9, 0.6]], "f1", threshold=0.5) == 1


def test_scores_of_the_wrong_class_are_warned_of_and_give_no_rule():
    y, _, column = two_columns("probabilities")
    with warns("reversed_scores", match="they are the scores of 0"):
        agg.best_threshold(y, 1 - column, "mcc")
    with pytest.raises(ValueError, match="negate the output of decision_function"):
        agg.tune_rule(y, 1 - column, "mcc")
    assert agg.best_threshold(y, 1 - column, "mcc", pos_label=0).score > 0.5


def test_sets_of_labels():
    y, p = [{"a", "b"}, {"a"}], [{"a"}, {"b"}]
    assert every_door(y, p, "f1", "micro") == approx(0.4)
    assert agg.score(y, [None, {"a"}], "recall", "micro") == approx(1 / 3)
    assert agg.score(y, [{"a", "c"}, {"b"}], "f1", "macro", mask=[False, True]) == 0
    assert agg.score(y, p, "recall", None, labels=["a"]).to_dict() == {"a": 0.5}
    with pytest.raises(ValueError, match="y_pred has 'a' at position 0"):
        agg.score(y, ["a", "b"], "f1", "micro")


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("names", [list("abcdefgh"), range(8)])
def test_lists_of_labels_need_the_task(container, names):
    rng = np.random.default_rng(0)
    y, p = ([rng.permutation(names)[:n].tolist() for n in rng.integers(4, size=24)] for _ in "yp")
    binarizer = MultiLabelBinarizer().fit(y + p)
    expected = agg.Counts.from_predictions(
        *(pd.DataFrame(binarizer.transform(own), columns=binarizer.classes_) for own in (y, p))
    )
    assert agg.Counts.from_predictions(container(y), container(p), task="multilabel") == expected
    assert in_batches(container(y), container(p), 3, task="multilabel") == expected
    with pytest.raises(ValueError, match="task='multilabel'"):
        agg.score(container(y), container(p), "f1", "micro")


def test_equally_long_lists_are_labels_unless_they_can_be_a_matrix():
    assert agg.score([[0, 2], [1, 2]], [[2, 0], [0, 1]], "f1_micro", task="multilabel") == 0.75
    assert agg.score([[0, 1], [1, 0]], [[1, 0], [1, 0]], "f1_micro", task="multilabel") == 0.5
    with pytest.raises(ValueError, match=r"numpy\.stack"):
        agg.score(*[pd.Series([[0, 1, 1], [1, 0, 0]])] * 2, "f1_micro", task="multilabel")


def test_sets_against_scores():
    y = [{"a", "b"}, {"a"}, set()]
    scores = pd.DataFrame({"c": [0.1, 0.2, 0.1], "b": [0.4, 0.1, 0.2], "a": [0.9, 0.8, 0.3]})
    assert agg.score(y, scores, "f1", "micro") == 0.8
    best = agg.best_threshold(y, scores, "f1", "micro")
    assert agg.score(y, scores, "f1", "micro", threshold=best.threshold) == best.score == 1
    assert agg.tune_rule(y, scores, "f1", "micro").predict(scores).shape == (3, 3)
    assert agg.score([{0, 2}], [[0.9, 0.1, 0.2]], "recall", "micro") == 0.5


@pytest.mark.parametrize("threshold", [0.7, 0.3, 0.701, 0.9, 1e-3])
def test_bfloat16_compares_as_in_torch(threshold):
    torch = pytest.importorskip("torch")
    scores = torch.linspace(0, 1, 2002).bfloat16()
    y = (scores >= threshold).long()
    assert agg.score(y, scores, "accuracy", threshold=threshold) == 1
    wide = y.reshape(-1, 2), scores.reshape(-1, 2)
    assert agg.score(*wide, "subset_accuracy", threshold={0: threshold, 1: threshold}) == 1
    best, rule = agg.best_threshold(y, scores, "f1"), agg.tune_rule(y, scores, "f1")
    assert agg.score(y, scores, "f1", threshold=best.threshold) == best.score == 1
    assert ((scores >= best.threshold) == y).all()
    assert rule.predict(scores).tolist() == (scores >= rule.thresholds).long().tolist()


def test_a_sparse_frame_of_booleans_and_integers():
    dense = pd.DataFrame({"a": [True, False, True], "b": [0, 1, 0], "c": [0.0, 1.0, 1.0]})
    frame = dense.astype({"a": "Sparse[bool]", "b": "Sparse[int]", "c": pd.SparseDtype(float, 0)})
    assert agg.score(frame, dense, "f1", "macro") == 1
    assert agg.score(dense[["a", "b"]], frame[["a", "b"]], "f1", "macro") == 1


@pytest.mark.parametrize(
    "container",
    [list, pa.array, pl.Series, lambda own: pd.arrays.ArrowExtensionArray(pa.array(own))],
)
def test_decimal_scores(container):
    scores = container([Decimal("0.10"), Decimal("0.70"), Decimal("0.60"), Decimal("1.00")])
    assert every_door([0, 1, 0, 1], scores, "precision", "binary", on_dask=False) == approx(2 / 3)
    assert agg.score([0, 1, 0, 1], scores, "f1", threshold=0.7) == 1
    assert agg.best_threshold([0, 1, 0, 1], scores, "f1").score == 1


@pytest.mark.parametrize("y", [[0, 1, 0, 1], ["no", "yes", "no", "yes"]])
@pytest.mark.parametrize("data", [{}, {"threshold": 0.5}, {"mask": [False, True, True, True]}])
@pytest.mark.parametrize(
    "scores",
    [
        [0.1, 0.9, "unknown", 0.7],
        pd.Series(["0.1", "0.9", "unknown", "0.7"]),
        pl.Series(["0.1", "1", "unknown", "0.7"]),
        pd.DataFrame({"a": [0.9, 0.1, 0.5, 0.3], "b": ["0.1", "0.9", "unknown", "0.7"]}),
    ],
)
def test_a_word_among_scores_is_named(y, scores, data):
    with pytest.raises(ValueError, match=r"'unknown' \(str\) at position 2"):
        agg.score(y, scores, "f1", pos_label=y[1], labels=y[:2], **data)


def test_decimals_and_words_on_dask():
    frames = pytest.importorskip("dask.dataframe")
    decimals = pa.array([Decimal(text) for text in ("0.00", "1.00", "0.60", "0.70")])
    scores = frames.from_pandas(pd.Series(pd.arrays.ArrowExtensionArray(decimals)), npartitions=2)
    assert agg.score(list("abab"), scores, "f1", pos_label="b") == 0.8
    texts = da.from_array(np.array([0.1, 0.2, 0.4, "unknown"], dtype=object), chunks=2)
    with pytest.raises(ValueError, match=r"'unknown' .* position 1.*within one Dask partition"):
        agg.score([0, 1, 0, 1], texts, "f1", threshold=0.5)
