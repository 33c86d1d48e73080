"""Every value of a report is that of ``score`` on the segment's samples."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._counting import _by_segment
from sklearn_aggmetrics._diagnostics import _constant_models

from ..reading import read_data
from ..warned import warns

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")

AVERAGES = ["micro", "macro", "weighted", "samples"]
BY_SAMPLE = ("sample_weight", "mask", "sample_count")


@pytest.fixture(scope="module")
def formulas():
    def worst_recall(matrix):
        recalls = matrix.diagonal() / matrix.sum(axis=1)
        return np.fmin.reduce(recalls) - 1 / matrix.size / 99

    return {
        "ppv": agg.make_measure(lambda tp, fp, fn, tn: tp / (tp + fp), name="own_ppv"),
        "matrix": agg.make_measure(worst_recall, input="matrix", greater_is_better=True),
    }


def random_case(kind, seed, n=24, n_labels=4):
    """Return y_true, y_pred, the keywords, and the segment of each sample."""
    rng = np.random.default_rng(seed)
    data = {}
    y, p = rng.integers(n_labels, size=(2, n))
    if kind == "binary":
        y, p = (rng.random((2, n)) < 0.3).astype(int)
    elif kind == "scores":
        y, p, data = y % 2, rng.random(n), {"threshold": 0.6}
    elif kind == "strings":
        y, p = np.array(list("dbacefg"))[[y, p]]
    elif kind == "listed":
        data = {"labels": [2, 0, 9]}
    elif kind in ("ordinal", "scale"):
        y, p, data = y**2, p**2, {"task": "ordinal"}
        if kind == "scale":
            data["labels"] = [k**2 for k in range(n_labels + 1)]
    elif kind in ("multilabel", "sparse", "entries"):
        y, p = (rng.random((2, n, n_labels)) < rng.random(n_labels)).astype(int)
        if kind == "sparse":
            y, p = sparse.csr_array(y), sparse.csr_array(p)
    elif kind == "soft":
        y, p = rng.random((2, n, n_labels)).round(1)
        data = {"tnorm": ["product", "godel", "lukasiewicz"][seed % 3], "task": "multilabel"}
    elif kind == "top_k":
        p, data = rng.random((n, n_labels)), {"top_k": 2, "labels": list(range(n_labels))}
    elif kind == "tokens":
        y, p = rng.integers(n_labels, size=(2, n, 3))
        y[rng.random(y.shape) < 0.3] = -100
        data = {"elementwise": True, "ignore_index": -100}
    elif kind == "prevalence":
        y, p, data = y % 2, p % 2, {"prevalence": 0.1}
    if seed % 2:
        data["sample_weight"] = rng.choice([0, 0.1, 0.7, 3], n)
    if seed % 4 > 1:
        data["sample_count"] = rng.integers(4, size=n)
    if kind == "entries":
        data["mask"] = rng.random(y.shape) < 0.7
    elif seed % 3 == 0 and kind != "tokens":
        data["mask"] = rng.random(n) < 0.8
    return y, p, data, rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])


def of_segment(y, p, data, chosen):
    at = np.flatnonzero(chosen)
    if "prevalence" in data:  # the whole is reweighted, and a segment keeps those weights
        samples, weights = read_data(y, p, **data).samples, np.ones(len(y))
        weights[samples.spread(np.arange(len(y)))] = samples.weights_of_one_copy
        data = {k: v for k, v in data.items() if k != "prevalence"} | {"sample_weight": weights}
    return y[at], p[at], {k: v[at] if k in BY_SAMPLE else v for k, v in data.items()}


def score_or_nan(*arguments, **keywords):
    try:
        return agg.score(*arguments, **keywords)
    except ValueError as error:
        if "None of labels" in str(error):  # which is not refused for a segment or a batch
            rule = keywords.pop("undefined")
            with warnings.catch_warnings(action="ignore"):
                counts = agg.Counts.from_predictions(*arguments[:2], **keywords)
            return counts.compute(*arguments[2:], undefined=rule)
        causes = ("nothing to score", "needs two")
        if not any(cause in str(error) for cause in causes):
            raise
        return np.nan


KINDS = [
    *("binary", "scores", "multiclass", "strings", "listed", "ordinal", "scale", "multilabel"),
    *("sparse", "entries", "soft", "top_k", "tokens", "prevalence"),
]


def measures_for(kind, formulas):
    names = ["f1", "specificity", "mcc", "dor", formulas["ppv"]]
    pairs = list(itertools.product(names, AVERAGES))
    if kind in ("binary", "scores", "prevalence"):
        pairs += [(name, "binary") for name in names]
    if kind == "top_k":
        return pairs
    if kind in ("multilabel", "sparse", "entries"):
        return [*pairs, ("subset_accuracy", "overall")]
    whole = [] if kind == "soft" else ["accuracy", "matthews_corrcoef", "subset_accuracy"]
    if kind not in ("soft", "listed"):
        whole += [formulas["matrix"]] + ["quadratic_kappa", "macro_mae"] * (kind != "strings")
    return pairs + [(measure, "overall") for measure in whole]


@pytest.mark.parametrize(
    ("kind", "seed"), [(kind, seed) for at, kind in enumerate(KINDS) for seed in (at, at + 3)]
)
def test_each_value_is_the_score_of_its_segment(kind, seed, formulas, monkeypatch):
    monkeypatch.setattr(_by_segment, "_BLOCK", [2**20, 40][seed % 2])
    y, p, data, by = random_case(kind, seed)
    rule = ["fallback", "smooth", "propagate", 0.25][(seed + len(kind)) % 4]
    pairs = measures_for(kind, formulas)
    frame = agg.evaluate(y, p, pairs, by=by, undefined=rule, **data).to_frame()
    for segment, rows in frame.groupby("segment"):
        *labels, own = of_segment(y, p, data, by == segment)
        expected = [
            score_or_nan(*labels, measure, operator, undefined=single, **own)
            for measure, operator in pairs
            for single in [
                "exclude"
                if rule == "fallback" and operator in ("binary", "micro", "overall")
                else rule
            ]
        ]
        if kind == "ordinal" and np.isnan(expected).all():  # score refuses a scale of one class
            rows, expected = rows[rows["operator"] != "overall"], np.nan
        np.testing.assert_allclose(rows["value"], expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_each_label_has_the_score_of_its_segment(kind):
    y, p, data, by = random_case(kind, 5)
    report = agg.evaluate(
        y, p, ["npv", "recall"], by=by, per_label=True, undefined="fallback", **data
    )
    for (segment, name), rows in report.to_frame().groupby(["segment", "measure"]):
        *labels, own = of_segment(y, p, data, by == segment)
        expected = score_or_nan(*labels, name, None, undefined="exclude", **own)
        if isinstance(expected, pd.Series):
            assert rows["label"].tolist() == expected.index.tolist()
        np.testing.assert_allclose(rows["value"], expected, atol=1e-12)


def constants(kind, y, p, n_labels):
    if kind == "top_k":
        pairs = itertools.combinations(np.eye(n_labels), 2)
        return [np.tile(first + second, (len(y), 1)) for first, second in pairs]
    if kind in ("multilabel", "entries"):
        return [np.tile(row, (len(y), 1)) for row in itertools.product([0, 1], repeat=n_labels)]
    return [np.full(len(y), label) for label in np.union1d(y, p)]


@pytest.mark.parametrize(("seed", "n_labels"), [(0, 3), (1, 6)])
@pytest.mark.parametrize(
    "kind", ["binary", "multiclass", "listed", "ordinal", "scale", "multilabel", "entries", "top_k"]
)
def test_the_baseline_is_the_best_of_all_constants(kind, seed, n_labels, formulas):
    if kind in ("multilabel", "entries"):
        n_labels = min(n_labels, 5)
    y, p, data, by = random_case(kind, seed, 40, n_labels)
    by, rule = by.clip(max=1), "smooth" if kind == "multiclass" else "fallback"
    pairs = measures_for(kind, formulas) + [(m, op) for m in ("fdr", "jaccard") for op in AVERAGES]
    report = agg.evaluate(y, p, pairs, by=by, baseline=True, undefined=rule, **data)
    guesses = constants(kind, y, p, n_labels)
    if kind == "scale":
        guesses = [np.full(len(y), label) for label in data["labels"]]
    elif kind == "listed":
        guesses.append(np.full(len(y), 9))
    signs = np.array([agg.get_measure(measure).sign for measure, _ in pairs])
    for segment, rows in report.to_frame().groupby("segment"):
        values = []
        for guess in guesses:
            *labels, own = of_segment(y, guess, data, by == segment)
            im = agg.IndicatorMatrix(*labels, **own)
            values.append([im.compute(*pair, undefined=rule) for pair in pairs])
        best = signs * np.fmax.reduce(signs * values)
        np.testing.assert_allclose(rows["baseline"], best, rtol=1e-7, atol=1e-7)


def test_an_ordered_categorical_orders_the_matrix_of_each_segment(formulas):
    y, p, _, by = random_case("strings", 1)
    y, p = (pd.Series(pd.Categorical(side, list("cadb"), ordered=True)) for side in (y, p))
    measures = [formulas["matrix"], "qwk"]
    options = {"by": by, "per_label": True, "undefined": "exclude"}
    for segment, rows in (
        agg.evaluate(y, p, ["f1", *measures], **options).to_frame().groupby("segment")
    ):
        im = agg.IndicatorMatrix(y[by == segment], p[by == segment])
        expected = [
            *im.compute("f1", None),
            *(im.compute(m, undefined="exclude") for m in measures),
        ]
        np.testing.assert_allclose(rows["value"], expected)


def test_each_label_has_the_better_of_always_and_never_as_its_baseline():
    y, p, data, _ = random_case("multiclass", 1)
    frame = agg.evaluate(
        y, p, ["f1", "error_rate"], per_label=True, baseline=True, **data
    ).to_frame()
    for row in frame.itertuples():
        guesses = np.ones(len(y)), np.zeros(len(y))
        values = [agg.score(y == row.label, guess, row.measure, **data) for guess in guesses]
        assert row.baseline == pytest.approx(max(values) if row.measure == "f1" else min(values))


@pytest.mark.parametrize("classes", [[0, 1, 2], ["a", "b", "c"]], ids=str)
@pytest.mark.parametrize("reviews", [False, True])
def test_the_baseline_of_costs_tries_every_column(classes, reviews):
    costs = pd.DataFrame([[0, 9, 1], [9, 0, 1], [9, 9, 0]], classes, classes)
    costs["review"] = [0.5, 3, 3]
    y = np.array(classes)[[0, 0, 0, 0, 0, 1, 0, 1, 1, 1]]  # the third class never occurs
    p = [*y.tolist()[:-1], "review" if reviews else classes[0]]
    by = np.repeat([0, 1, 2], [6, 2, 2])
    frame = agg.evaluate(y, p, agg.cost_measure(costs), by=by, baseline=True).to_frame()
    assert frame["baseline"].tolist() == pytest.approx([5.5 / 6, 1, 0])
    assert frame["value"].tolist() == pytest.approx([0, 0, 1.5 if reviews else 4.5])


@pytest.mark.parametrize("dtype", ["i1", "i8", "u2", ">i4"])
@pytest.mark.parametrize("last", [-1, 2, 100])
def test_long_columns_whose_last_sample_has_a_new_class_and_key(dtype, last):
    y, p, keys = np.random.default_rng(0).integers(3, size=(3, 70_000)).astype(dtype)
    y[-1] = keys[-1] = np.array(last).astype(dtype)
    found = agg.evaluate(y, p, "f1_macro", by=pd.Series(keys), undefined=0).to_frame()
    assert found["segment"].tolist() == sorted(set(keys.tolist()))
    for key, value in zip(found["segment"], found["value"], strict=True):
        own = keys == key
        assert value == pytest.approx(agg.score(y[own], p[own], "f1", "macro", undefined=0))


def test_own_function_of_the_matrix_gets_unused_categories_as_in_score():
    def mean_recall(C):
        return np.mean(C.diagonal() / np.maximum(C.sum(axis=1), 1))

    def severe_called_mild(C):
        return C[3:, :3].sum() / C.sum()

    y, p = pd.Categorical([0, 1, 4, 4] * 25, range(5), ordered=True), [0, 1, 0, 4] * 25
    for function, expected in ((mean_recall, 0.5), (severe_called_mild, 0.25)):
        measure = agg.make_measure(function, input="matrix", greater_is_better=expected == 0.5)
        assert agg.score(y, p, measure) == pytest.approx(expected)
        for by in (None, np.arange(100) < 40):
            found = agg.evaluate(y, p, measure, by=by, confidence_level=0.9).to_frame()
            np.testing.assert_allclose(found["value"], expected)
            assert ((found["low"] < expected) & (expected < found["high"])).all()


def distance_round_a_circle(C):
    steps = np.abs(np.subtract.outer(range(len(C)), range(len(C))))
    return (C * np.minimum(steps, len(C) - steps)).sum() / C.sum()


def largest_distance(C):
    return np.abs(np.subtract(*C.nonzero())).max(initial=0)


@pytest.mark.parametrize(
    ("function", "expected"), [(distance_round_a_circle, 2), (largest_distance, 4)]
)
def test_a_segment_keeps_the_positions_that_a_function_reads(function, expected):
    measure = agg.make_measure(function, input="matrix", greater_is_better=False)
    y, p = [*range(8), 0, 0, 4, 4], [*range(8), 0, 4, 4, 0]
    found = agg.evaluate(y, p, measure, by=["a"] * 8 + ["b"] * 4).to_frame()
    assert found["value"].tolist() == [0, expected]
    with warns("class_positions"):
        agg.score(list("abcdef"), list("bcdefa"), measure)


def test_a_baseline_is_not_the_worst_constant_because_the_best_is_undefined():
    options = {"by": list("aaab"), "baseline": True, "undefined": "fallback"}
    report = agg.evaluate([1, 1, 1, 0], [1, 0, 1, 0], "mcc_micro", **options)
    best = agg.score([1, 1, 1], [1, 1, 1], "mcc", "micro", undefined="fallback")
    assert report.to_frame()["baseline"][0] == best == 0


@pytest.mark.parametrize("measure", ["quadratic_kappa", "linear_kappa", "macro_mae"])
def test_the_baseline_of_ordered_classes_does_not_try_every_class(measure, monkeypatch):
    calls, make_table = [], _constant_models.table_of_entries
    monkeypatch.setattr(
        _constant_models, "table_of_entries", lambda *args: calls.append(1) or make_table(*args)
    )
    y = np.arange(40).repeat(np.arange(1, 41)) ** 2
    found = agg.evaluate(y, np.roll(y, 30), [measure], baseline=True).to_frame()["baseline"][0]
    values = [agg.score(y, np.full(len(y), guess), measure) for guess in np.unique(y)]
    assert found == pytest.approx(min(values) if measure == "macro_mae" else max(values), abs=1e-12)
    assert 0 < len(calls) < 5
