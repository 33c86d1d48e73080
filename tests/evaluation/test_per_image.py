"""Elementwise data under "samples": every entry point against a plain loop over the images."""

import json
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from sklearn_aggmetrics import (
    Counts,
    IndicatorMatrix,
    best_threshold,
    compare,
    confidence_interval,
    diagnose,
    evaluate,
    get_measure,
    score,
    threshold_table,
    tune_rule,
)
from sklearn_aggmetrics._counting._by_group import GroupCounts
from sklearn_aggmetrics._measures import Objective
from tests.warned import warns

FORMULAS = {
    "f1": lambda tp, fp, fn, tn: (2 * tp, 2 * tp + fp + fn),
    "precision": lambda tp, fp, fn, tn: (tp, tp + fp),
    "specificity": lambda tp, fp, fn, tn: (tn, tn + fp),
}
N_IMAGES, PADDING = 12, 255


def by_loop(truths, predictions, measure, labels, weights=None, undefined="fallback"):
    """Average over the labels of each image, and then over the images."""
    values, kept = [], []
    for at, (y, p) in enumerate(zip(truths, predictions, strict=True)):
        y, p = np.ravel(y), np.ravel(p)
        y, p = y[y != PADDING], p[y != PADDING]
        own = [] if measure != "subset_accuracy" or not len(y) else [float((y == p).all())]
        for label in labels if len(y) and measure != "subset_accuracy" else ():
            true, predicted = y == label, p == label
            cells = true & predicted, ~true & predicted, true & ~predicted, ~true & ~predicted
            above, below = FORMULAS[measure](*(cell.sum() for cell in cells))
            if below:
                own.append(above / below)
            elif not isinstance(undefined, str):
                own.append(undefined)
            elif (true | predicted).any() and undefined == "fallback":
                own.append(0.0)
        if own:
            values.append(np.mean(own))
            kept.append(1 if weights is None else weights[at])
    return np.average(values, weights=kept) if np.sum(kept) else np.nan


def masks(n_classes, seed=0, side=4):
    """Return masks of which some are empty, some wholly right, and one wholly padding."""
    rng = np.random.default_rng(seed)
    shape = N_IMAGES, side, side
    y = rng.integers(n_classes, size=shape) * (rng.random(shape) < 0.4)
    p = np.where(rng.random(shape) < 0.8, y, rng.integers(n_classes, size=shape))
    y[0] = p[0] = y[1] = p[2] = 0
    p[3], p[4, 0, 0] = y[3], n_classes - 1
    y[rng.random(shape) < 0.1] = y[5] = PADDING
    return y, p


def _by_score(y, p, measure, undefined, **data):
    return score(y, p, measure, undefined=undefined, **data)


def _by_matrix(y, p, measure, undefined, **data):
    matrix = pickle.loads(pickle.dumps(IndicatorMatrix(y, p, **data)))
    return matrix.compute(measure, undefined=undefined)


def _by_batches(y, p, measure, undefined, **data):
    total = 0
    for at in (slice(0, 1), slice(1, 5), slice(5, 6), slice(6, None)):
        own = {k: v[at] if k.startswith(("sample_", "mask")) else v for k, v in data.items()}
        total = Counts.from_json(Counts.from_predictions(y[at], p[at], **own).to_json()) + total
    assert total == Counts.from_predictions(y, p, **data) == IndicatorMatrix(y, p, **data).counts
    return pickle.loads(pickle.dumps(total)).compute(measure, undefined=undefined)


def _by_dask(y, p, measure, undefined, **data):
    y, p = da.from_array(y, chunks=(5, 2, -1)), da.from_array(p, chunks=3)
    return score(y, p, measure, undefined=undefined, **data)


def _by_evaluate(y, p, measure, undefined, **data):
    return evaluate(y, p, [measure], undefined=undefined, **data).to_frame()["value"].item()


ENTRY_POINTS = [_by_score, _by_matrix, _by_batches, _by_dask, _by_evaluate]
WEIGHTS, REPEATS = (
    np.arange(N_IMAGES)[::-1] / 4,
    np.arange(N_IMAGES) % 4 + (np.arange(N_IMAGES) < 1),
)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("n_classes", "data", "scored"),
    [
        (2, {}, [1]),
        (2, {"pos_label": 0}, [0]),
        (2, {"labels": [0, 1], "sample_count": REPEATS}, [1]),
        (4, {"sample_weight": WEIGHTS}, [0, 1, 2, 3]),
        (3, {"labels": [2, 1], "sample_weight": WEIGHTS, "sample_count": REPEATS}, [1, 2]),
        (2, {"labels": [0, 1, 2]}, [0, 1, 2]),
    ],
)
def test_samples_is_the_mean_over_images(entry_point, n_classes, data, scored):
    y, p = masks(n_classes)
    weights = data.get("sample_weight", 1) * data.get("sample_count", np.ones(N_IMAGES))
    data = {"elementwise": True, "ignore_index": PADDING, **data}
    for measure, undefined in [
        ("f1", "warn"),
        ("f1", 1.0),
        ("precision", "fallback"),
        ("precision", "exclude"),
        ("specificity", "exclude"),
        ("subset_accuracy", "warn"),
    ]:
        asked = measure if measure == "subset_accuracy" else (measure, "samples")
        expected = by_loop(y, p, measure, scored, weights, undefined)
        assert entry_point(y, p, asked, undefined, **data) == pytest.approx(expected)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_class_scores_and_a_mask(entry_point):
    y, p = masks(2)
    data = {"class_axis": 1, "mask": y != PADDING}
    for width, scored in [(2, [1]), (3, [0, 1])]:  # the class axis decides, not what occurs
        logits = np.moveaxis(np.eye(width)[p], -1, 1)
        value = entry_point(y, logits, "f1_samples", "warn", **data)
        assert value == pytest.approx(by_loop(y, p, "f1", scored))


@pytest.mark.parametrize("entry_point", [_by_score, _by_matrix, _by_batches, _by_evaluate])
def test_sentences_of_different_lengths(entry_point):
    rng = np.random.default_rng(0)
    lengths = [1, 3, 0, 7, 2, 1, 5, 4]
    y, p = ([rng.choice(["O", "LOC", "PER"], n).tolist() for n in lengths] for _ in range(2))
    value = entry_point(y, p, "f1_samples", "warn", elementwise=True, labels=["LOC", "PER"])
    assert value == pytest.approx(by_loop(y, p, "f1", ["LOC", "PER"]))


def test_large_images_and_many_classes():
    for n_classes, side in [(3, 64), (5000, 4)]:
        y, p = masks(n_classes, side=side)
        value = score(y, p, "f1_samples", elementwise=True, ignore_index=PADDING)
        assert value == pytest.approx(by_loop(y, p, "f1", np.union1d(y, p)))


def test_one_lesion_found_and_one_missed():
    y, p = np.zeros((2, 3, 4, 4), dtype=int)
    y[:2, :2, :2] = p[0, :2, :2] = 1
    assert score(y, p, "dice", "samples", elementwise=True) == 0.5
    assert score(y, p, "dice", "samples", elementwise=True, undefined=1) == pytest.approx(2 / 3)
    assert score(y, p, "dice", "samples", elementwise=True, undefined="propagate") == 0.5
    assert score(y * 255, p * 255, "dice", "samples", elementwise=True, pos_label=255) == 0.5
    for labels in (None, [0, 255]):
        with pytest.raises(ValueError, match="Name it with pos_label"):
            score(y * 255, p * 255, "dice", "samples", elementwise=True, labels=labels)
    assert "samples" not in IndicatorMatrix(y * 255, p * 255, elementwise=True).report(["f1"])
    with warns("undefined_values"):
        assert score(y, p, "precision", "samples", elementwise=True) == 0.5
    counts = Counts.from_predictions(y, p, elementwise=True)
    for evaluation in (counts, IndicatorMatrix(y, p, elementwise=True)):
        assert evaluation.accuracy() == 44 / 48
        assert evaluation.subset_accuracy() == 2 / 3


def test_labels_without_the_background_agree_whether_or_not_a_batch_has_any():
    y, p = np.array([[1, 1, 2, 2], [0, 0, 0, 0]]), np.array([[1, 2, 2, 2], [0, 0, 0, 0]])
    for at in (slice(1), slice(2)):
        value = score(y[at], p[at], "f1_samples", elementwise=True, labels=[1, 2])
        assert value == pytest.approx((2 / 3 + 4 / 5) / 2)


def test_predicting_a_class_that_the_truth_lacks_never_raises_a_choice():
    y, p = np.array([[0, 0, 1, 1], [0, 1, 1, 2]]), np.array([[1, 7, 1, 0], [0, 0, 1, 2]])
    value = get_measure("specificity")(y, p, operator="samples", elementwise=True)
    assert value == pytest.approx(by_loop(y, p, "specificity", [0, 1, 2]))
    assert value < score(y, p, "specificity_samples", elementwise=True)


def test_an_invalid_answer_is_an_error_of_the_positive_class():
    y, p = [["a", "a", "b"], ["a", "b", "b"]], [["a", "?", "b"], ["a", "?", "?"]]
    value = score(y, p, "f1_samples", elementwise=True, pos_label="a")
    assert value == pytest.approx((2 / 3 + 1 / 2) / 2)
    y, p = [[1, 1, 0], [1, 0, 0]], [[1, None, 0], [1, None, None]]
    assert _by_batches(y, p, "f1_samples", "warn", elementwise=True) == pytest.approx(value)


@pytest.mark.parametrize("kind", ["soft", "ordinal", "top_k"])
def test_other_kinds_of_entries(kind):
    rng = np.random.default_rng(0)
    y = rng.permuted(np.tile([0, 1, 2], (5, 3)), axis=1)
    y, p, operator, data = {
        "soft": (y % 2, rng.random(y.shape), "binary", {"tnorm": "product"}),
        "ordinal": (y, rng.permuted(y, axis=1), "macro", {"task": "ordinal"}),
        "top_k": (y, rng.random((*y.shape, 3)), "macro", {"top_k": 2}),
    }[kind]
    expected = np.mean([score(*own, "f1", operator, **data) for own in zip(y, p, strict=True)])
    data |= {"elementwise": True, "class_axis": -1 if kind == "top_k" else None}
    for entry_point in (_by_score, _by_matrix, _by_evaluate, _by_batches)[: 4 - (kind == "soft")]:
        assert entry_point(y, p, "f1_samples", "warn", **data) == pytest.approx(expected)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("n_classes", "scored"), [(2, [1]), (4, [0, 1, 2, 3])])
def test_segments(n_classes, scored, lazy):
    y, p = masks(n_classes)
    by = np.array([3, 2, 1, 0, 1, 4, 2, 0, 1, 2, 0, 1])
    sides = [da.from_array(side, chunks=5) for side in (y, p)] if lazy else (y, p)
    data = {"elementwise": True, "ignore_index": PADDING, "sample_weight": WEIGHTS}
    for measure in ("specificity", "subset_accuracy"):
        asked = measure if measure == "subset_accuracy" else (measure, "samples")
        with warns("unknown_baseline"):
            report = evaluate(*sides, [asked], by=by, baseline=True, undefined="exclude", **data)
        expected = [
            by_loop(y[by == key], p[by == key], measure, scored, WEIGHTS[by == key], "exclude")
            for key in range(4)
        ]
        assert report.to_frame()["value"].tolist() == pytest.approx(expected)
        assert report.to_frame()["baseline"].isna().all()


def test_a_resample_only_changes_the_weights_of_the_images():
    y, p = masks(3)
    matrix = IndicatorMatrix(y, p, elementwise=True, ignore_index=PADDING)
    owners = matrix._data.samples.owners
    members = sparse.csr_array((WEIGHTS[owners], (owners // 2, np.arange(len(owners)))))
    copies = np.random.default_rng(0).integers(3, size=(4, N_IMAGES // 2))
    table = GroupCounts(matrix._data, matrix._table(), members).table(copies, ("samples",))
    expected = [by_loop(y, p, "f1", range(3), own.repeat(2) * WEIGHTS) for own in copies]
    assert Objective.read("f1", "samples", "warn").value(table) == pytest.approx(expected)


@pytest.mark.parametrize("measure", ["f1_samples", "subset_accuracy"])
@pytest.mark.parametrize(("n_classes", "labels"), [(2, [1]), (3, [1, 2])])
def test_intervals_are_those_of_a_mean_of_the_images_values(n_classes, labels, measure):
    y, a = (
        np.concatenate(side) for side in zip(*(masks(n_classes, s) for s in range(40)), strict=True)
    )
    b = np.where(np.random.default_rng(0).random(a.shape) < 0.05, 0, a)
    data = {
        "elementwise": True,
        "ignore_index": PADDING,
        "labels": None if n_classes == 2 else labels,
    }
    name, half = measure.removesuffix("_samples"), np.arange(len(y)) < len(y) // 2
    each = np.array([by_loop([own], [p], name, labels) for own, p in zip(y, a, strict=True)])

    def assert_near(value, low, high, values):
        values = values[~np.isnan(values)]
        assert value == pytest.approx(values.mean())
        margin = 1.96 * values.std() / np.sqrt(len(values))
        assert [value - low, high - value] == pytest.approx([margin, margin], rel=0.25)

    interval = confidence_interval(IndicatorMatrix(y, a, **data), measure, random_state=0)
    assert_near(interval.estimate, interval.low, interval.high, each)
    report = evaluate(y, a, [measure], by=half, confidence_level=0.95, random_state=0, **data)
    for key, row in enumerate(report.to_frame().itertuples()):
        assert_near(row.value, row.low, row.high, each[half == key])
    matrices = {"a": IndicatorMatrix(y, a, **data), "b": IndicatorMatrix(y, b, **data)}
    comparison = compare(matrices, [measure], random_state=0)
    expected = [by_loop(y, p, name, labels) for p in (a, b)]
    assert comparison.scores.iloc[0].tolist() == pytest.approx(expected)
    assert comparison.verdicts["p_value"].item() < 0.05


@pytest.mark.parametrize("undefined", ["fallback", "exclude", 1.0])
@pytest.mark.parametrize(("named", "scored"), [({}, [1]), ({"labels": [0]}, [0])])
def test_thresholds(named, scored, undefined):
    y, p = masks(2)
    scores = (0.3 * p + 0.7 * np.random.default_rng(1).random(p.shape)).round(1)
    data = {"elementwise": True, "ignore_index": PADDING, "sample_weight": WEIGHTS, **named}
    measures = [*FORMULAS, "subset_accuracy"]
    table = threshold_table(y, scores, measures, "samples", undefined=undefined, **data)
    for measure in measures:
        expected = [
            by_loop(y, 1 * (scores >= at), measure, scored, WEIGHTS, undefined)
            for at in table.index
        ]
        assert table[measure].tolist() == pytest.approx(expected, nan_ok=True)
    best = best_threshold(y, scores, "f1", "samples", undefined=undefined, **data)
    chosen = by_loop(y, 1 * (scores >= best.threshold), "f1", scored, WEIGHTS, undefined)
    assert best.score == pytest.approx(chosen) == table["f1"].max()


def test_searches_that_pool_the_entries_are_refused():
    y, p = masks(3)
    data = {"elementwise": True, "ignore_index": PADDING}
    with pytest.raises(ValueError, match="pools the entries"):
        best_threshold(y, np.eye(3)[p] * 0.7 + 0.1, "f1", "samples", class_axis=-1, **data)


@pytest.mark.parametrize("operator", ["samples", "binary"])
def test_a_limit_on_a_mean_over_images(operator):
    y, p = masks(2)
    scores = 0.3 * p + 0.7 * np.random.default_rng(1).random(p.shape)
    data = {"elementwise": True, "ignore_index": PADDING}
    limits = {"specificity_samples": 0.98, "recall_binary": 0.1}
    table = threshold_table(y, scores, ["f1", *limits], operator, **data)
    allowed = table[(table[list(limits)] >= list(limits.values())).all(axis=1)]
    best = best_threshold(y, scores, "f1", operator, at_least=limits, **data)
    assert best.score == pytest.approx(allowed["f1"].max())
    assert best.score < table["f1"].max()
    rule = tune_rule(y, scores, "f1", operator, at_least=limits, **data)
    assert by_loop(y, rule.predict(scores), "specificity", [1]) >= 0.98


def test_diagnose_counts_only_images_that_are_not_empty():
    y, p = np.zeros((2, 4, 3), dtype=int)
    y[:2, 0] = p[0, 0] = 1
    matrix = IndicatorMatrix(y, p, elementwise=True)
    assert diagnose(matrix, ["f2_samples", "subset_accuracy"]) == []
    found = {finding.code: finding for finding in diagnose(matrix)}["undefined_entries"]
    entry = found.detail["measures"]["precision"]["samples"]
    assert (entry["share_of_rows"], entry["values"]["exclude"]) == (0.25, 1)


def test_counts_of_other_images_are_unequal():
    y, p = np.array([[1, 1], [0, 0]]), np.array([[1, 0], [0, 0]])
    first, second = (Counts.from_predictions(*s, elementwise=True) for s in [(y, p), (y.T, p.T)])
    assert first.to_frame().equals(second.to_frame())
    assert first != second


def test_what_lacks_the_images_says_so():
    y, p = np.array([[1, 1], [0, 0]]), np.array([[1, 0], [0, 0]])
    counts = Counts.from_predictions(y, p, elementwise=True)
    lazy = Counts.from_predictions(da.from_array(y, 1), p, elementwise=True, prevalence=0.1)
    stored = Path(__file__).parents[1] / "fixtures" / "estimators" / "token_counts.pkl"
    old = pickle.loads(stored.read_bytes())
    for lacking, cause in [
        (old, "earlier release"),
        (Counts.from_json(old.to_json()), "earlier release"),
        (counts + Counts.from_predictions([0, 1], [0, 1]), "not elementwise"),
        (counts.with_prevalence(0.1), "prevalence"),
        (IndicatorMatrix(y, p, elementwise=True, prevalence=0.1), "prevalence"),
        (Counts.from_json(lazy.to_json()), "prevalence"),
    ]:
        for measure in ("f1_samples", "subset_accuracy"):
            with pytest.raises(ValueError, match=cause):
                lacking.compute(measure)
        assert "samples" not in lacking.report(["recall"], undefined="fallback")
        assert lacking.accuracy() == pytest.approx(lacking.compute("recall_micro"))


@pytest.mark.parametrize("field", ["size", "weight", "image", "label", "tp", "fp", "fn", "tn"])
def test_damaged_images_are_refused(field):
    y, p = masks(3)
    state = json.loads(
        Counts.from_predictions(y, p, elementwise=True, ignore_index=PADDING).to_json()
    )
    state["images"][field][3] += 1
    with pytest.raises(ValueError, match="damaged"):
        Counts.from_json(json.dumps(state))


def test_a_mean_over_images_leaves_the_other_rows_of_a_segment_as_they_are():
    def profit(tp, fp, *, amount):
        return amount * tp - fp

    rng = np.random.default_rng(0)
    y, p = rng.integers(2, size=(2, 6, 4))
    p[:3] = 0  # so that the first segment's value is smoothed, by its own weights
    by, amount, weights = np.arange(6) // 3, rng.random(6), np.array([1, 2, 3, 40, 50, 60])
    data = {"elementwise": True, "labels": [0, 1], "undefined": "smooth"}
    measures = [(profit, "binary"), (lambda fp, fn: fn / fp, "macro"), ("f1", "samples")]
    columns = {"amount": amount}
    report = evaluate(y, p, measures, by=by, sample_weight=weights, sample_data=columns, **data)
    expected = []
    for at in (by == 0, by == 1):
        own = {"sample_weight": weights[at], "sample_data": {"amount": amount[at]}, **data}
        expected += [score(y[at], p[at], *measure, **own) for measure in measures]
    np.testing.assert_allclose(report.to_frame()["value"], expected)


LESIONS = np.tile(np.arange(16) < 4, (10, 1)) * 1
HALF_FOUND = np.tile(np.arange(16) < 2, (10, 1)) * 1


def test_a_stray_class_does_not_turn_dice_into_a_mean_with_the_background():
    stray = HALF_FOUND.copy()
    stray[0, 3] = 2
    models = {"old": LESIONS, "new": stray}
    calls = [
        lambda **data: score(LESIONS, stray, "dice_samples", **data),
        lambda **data: evaluate(LESIONS, models, "dice_samples", **data).to_frame().value[1],
        lambda **data: compare(models, "dice_samples", y_true=LESIONS, **data).scores["new"].item(),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="Pass pos_label=1"):
            call(elementwise=True)
        assert call(elementwise=True, pos_label=1) == pytest.approx(2 / 3)


def test_masks_of_0_and_255_are_not_averaged_with_their_background():
    masks = 255 * LESIONS, 255 * HALF_FOUND
    with pytest.raises(ValueError, match="would include the background"):
        evaluate(*masks, "dice", elementwise=True)
    found = evaluate(*masks, "dice", elementwise=True, pos_label=255)
    assert found.to_frame().value.item() == pytest.approx(2 / 3)


def test_per_label_does_not_pass_a_pooled_value_for_a_mean_over_images():
    with pytest.raises(ValueError, match="pass labels="):
        evaluate(LESIONS, HALF_FOUND, "dice_samples", elementwise=True, per_label=True)
    found = score(LESIONS, HALF_FOUND, "dice_samples", elementwise=True, labels=[1])
    assert found == pytest.approx(2 / 3)


@pytest.mark.parametrize("operator", ["micro", "macro"])
def test_a_pooled_interval_allows_for_an_image_whose_every_organ_is_missed(operator):
    masks = np.tile(np.repeat([1, 2, 3, 0], [10, 20, 30, 340]), (30, 1))
    found = masks * (np.arange(400) % 10 > 0)
    im = IndicatorMatrix(masks, found, elementwise=True, labels=[1, 2, 3])
    low = confidence_interval(im, "recall", operator, random_state=0).low
    assert low == pytest.approx(0.9 * 0.025 ** (1 / 30), abs=0.003)
