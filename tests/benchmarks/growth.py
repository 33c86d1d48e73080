"""How the time and memory of every public function grow with ten times the input.

    python -m tests.benchmarks.growth                     # takes a few minutes
    python -m tests.benchmarks.growth compare evaluate    # the functions whose name starts so

Each function runs at a usual size, and then with ten times the samples, the labels, the segments
or the models, where it has them. Times are CPU times. The exit status is 1 if something grows
faster than its job needs, or if a public name has no row.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import metrics

from .timing import best_times, machine, peak_megabytes

GROWTH = 10
SLACK = 2.5  # for sorting, for caches, and for noise
AXES = ("samples", "labels", "segments", "models")
# These take no data, or are results or warnings.
WITHOUT_SIZE = {
    *("BestThreshold", "Comparison", "ConfidenceInterval", "Finding", "Measure", "MeasureWarning"),
    *("MicroMacroGap", "Report", "ScoringStringWarning", "Suite", "get_measure", "list_measures"),
    *("infer_properties", "make_measure", "marginal_defect", "measure_table", "register_measure"),
    *("unregister_measure", "verify_inference", "NoFeasibleThresholdError", "Folds"),
}
REVIEW = agg.cost_measure(pd.DataFrame([[0, 5, 1], [9, 0, 1]], columns=[0, 1, "review"]))
SUITE = ["f1", "mcc", "recall", "precision"]
FEW = {"n_resamples": 200, "random_state": 0}
TWO_LABELS, BUDGET = {"labels_per_sample": 2}, {"at_most": {"selection_rate": 0.1}}


class Echo(ClassifierMixin, BaseEstimator):
    """Takes its features for probabilities, so that fitting takes no time."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.classes_ = np.unique(y) if y.ndim == 1 else np.arange(y.shape[1])
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def blocked(fp, tn, *, amount):
    return amount * fp / (amount * (fp + tn))


def profit(tp, fp, *, amount):
    return amount * tp - 10 * (tp + fp)


@dataclass
class Data:
    """Input of one size. Each part is made when it is first used, which is before the timing."""

    samples: int = 10_000
    labels: int = 10
    segments: int = 20
    models: int = 2

    def predictions(self, seed):
        rng = np.random.default_rng(seed)
        guess = rng.integers(self.labels, size=self.samples)
        return np.where(rng.random(self.samples) < 0.8, self.y, guess)

    def stored(self, columns, values):
        places = np.arange(self.samples), columns
        return sparse.csr_array((values, places), (self.samples, self.labels))

    y = cached_property(lambda d: np.random.default_rng(0).permutation(d.samples) % d.labels)
    p = cached_property(lambda d: d.predictions(1))
    by = cached_property(lambda d: np.arange(d.samples) % d.segments)
    uniform = cached_property(lambda d: np.random.default_rng(2).random(d.samples))
    binary = cached_property(lambda d: (d.y % 2, (d.p % 2 + d.uniform) / 2))
    words = cached_property(lambda d: [[f"class {k}" for k in side] for side in (d.y, d.p)])
    costs = cached_property(lambda d: 1 - np.eye(d.labels))
    im = cached_property(lambda d: agg.IndicatorMatrix(d.y, d.p))
    ordinal = cached_property(lambda d: agg.IndicatorMatrix(d.y, d.p, "ordinal"))
    multilabel = cached_property(lambda d: agg.IndicatorMatrix(d.tags, d.proba))
    sparse = cached_property(lambda d: (d.stored(d.y, d.y >= 0), d.stored(d.p, d.uniform)))
    soft = cached_property(lambda d: agg.IndicatorMatrix(*d.sparse, tnorm="product"))
    json = cached_property(lambda d: d.im.counts.to_json())
    sets = cached_property(lambda d: [[{k, f"{k} too"} for k in side] for side in d.words])
    named = cached_property(lambda d: {f"m{k}": d.predictions(k) for k in range(d.models)})
    money = cached_property(lambda d: {"sample_data": {"amount": 100 * d.uniform[::-1]}})
    images = cached_property(lambda d: (d.y.reshape(-1, 10, 10), d.p.reshape(-1, 10, 10)))
    rule = cached_property(lambda d: agg.tune_rule(d.tags, d.proba, "f1"))
    ranking = cached_property(lambda d: agg.tune_rule(d.tags, d.proba, "f1", **TWO_LABELS))
    gain = cached_property(lambda d: agg.tune_rule(*d.binary, profit, **d.money))
    tuned = cached_property(lambda d: search(d, d.tags, tune_threshold=True))

    @cached_property
    def features(self):
        """Each has as many values as there are segments, but for a numeric one."""
        values = np.random.default_rng(4).integers(self.segments, size=(3, self.samples))
        columns = {f"category {k}": pd.Categorical(own) for k, own in enumerate(values)}
        return pd.DataFrame({**columns, "number": self.uniform})

    @cached_property
    def tags(self):
        tags = self.y[:, None] == np.arange(self.labels)
        tags[:: self.labels, :2] = True  # one-hot rows would be read as classes
        return tags

    @cached_property
    def proba(self):
        scores = np.random.default_rng(3).random((self.samples, self.labels)) / self.labels
        scores[np.arange(self.samples), self.p] += self.uniform
        return scores / scores.sum(axis=1, keepdims=True)

    @cached_property
    def rivals(self):
        return {
            f"m{k}": agg.IndicatorMatrix(self.y, self.predictions(k)) for k in range(self.models)
        }

    @cached_property
    def batches(self):
        return [
            agg.Counts.from_predictions(self.y[k :: self.segments], self.p[k :: self.segments])
            for k in range(self.segments)
        ]


@dataclass
class Row:
    name: str
    call: Callable
    axes: tuple[str, ...] = ("samples", "labels")
    # The power of an axis that the job itself grows by, where that is not 1.
    powers: dict[str, int] = field(default_factory=dict)


def axes():
    return Figure().subplots()


def search(d, y, **options):
    grid = {"unused": range(d.models)}
    return agg.MeasureSearchCV(Echo(), grid, cv=3, **options).fit(d.proba, y)


def running(d, y, predicted, **data):
    """Count as many batches as there are segments."""
    counts = agg.RunningCounts(**data)
    for k in range(d.segments):
        counts.update(y[k :: d.segments], predicted[k :: d.segments])
    return counts.counts


def drop_in(name, **options):
    return Row(f"metrics.{name}", lambda d: getattr(metrics, name)(d.y, d.p, **options))


SQUARE, SAMPLES = {"labels": 2}, ("samples",)
WITH_SEGMENTS, WITH_MODELS = (("samples", "labels", axis) for axis in ("segments", "models"))
ROWS = [
    Row("score", lambda d: agg.score(d.y, d.p, "f1", "macro")),
    Row("score, strings", lambda d: agg.score(*d.words, "f1", "macro")),
    Row("score, scores", lambda d: agg.score(d.y, d.proba, "f1", "macro")),
    Row("score, multilabel", lambda d: agg.score(d.tags, d.proba, "f1", "samples")),
    Row("score, ordinal", lambda d: agg.score(d.y, d.p, "f1", "samples", task="ordinal")),
    Row("score, sparse soft", lambda d: agg.score(*d.sparse, "f1", "macro", tnorm="product")),
    Row("score, whole matrix", lambda d: agg.score(d.y, d.p, "quadratic_kappa")),
    Row("score, sets", lambda d: agg.score(*d.sets, "f1", "macro")),
    Row("score, columns", lambda d: agg.score(*d.binary, profit, **d.money), SAMPLES),
    Row("score, each image", lambda d: agg.score(*d.images, "dice", "samples", elementwise=True)),
    Row("IndicatorMatrix, report", lambda d: agg.IndicatorMatrix(d.y, d.p).report()),
    Row("IndicatorMatrix.Y", lambda d: d.im.Y),
    Row("IndicatorMatrix.accuracy", lambda d: (d.im.accuracy(), d.multilabel.subset_accuracy())),
    Row("IndicatorMatrix.cost", lambda d: d.im.cost(d.costs), powers=SQUARE),
    Row(
        "IndicatorMatrix.canonical_coordinates",
        lambda d: d.im.canonical_coordinates(),
        powers=SQUARE,
    ),
    Row("Counts.from_predictions", lambda d: agg.Counts.from_predictions(d.y, d.p).to_frame()),
    Row(
        "Counts.from_confusion_matrix",
        lambda d: agg.Counts.from_confusion_matrix(d.costs),
        ("labels",),
        SQUARE,
    ),
    Row("Counts.from_cells", lambda d: agg.Counts.from_cells(*np.ones((4, d.labels))), ("labels",)),
    Row("Counts, sum", lambda d: sum(d.batches), WITH_SEGMENTS),
    Row("Counts, JSON", lambda d: agg.Counts.from_json(d.json).to_json()),
    Row("Counts.confusions", lambda d: d.im.counts.confusions(), powers=SQUARE),
    Row("RunningCounts", lambda d: running(d, d.y, d.proba, labels=range(d.labels)), WITH_SEGMENTS),
    Row(
        "RunningCounts, multilabel",
        lambda d: running(d, d.tags, d.proba, task="multilabel"),
        WITH_SEGMENTS,
    ),
    Row("RunningCounts, images", lambda d: running(d, *d.images, elementwise=True), WITH_SEGMENTS),
    Row("cross_val_counts", lambda d: agg.cross_val_counts(Echo(), d.proba, d.y, cv=3)),
    Row("make_scorer", lambda d: agg.make_scorer("f1", "macro")(Echo().fit(0, d.y), d.proba, d.y)),
    Row(
        "make_cost_scorer",
        lambda d: agg.make_cost_scorer(d.costs)(Echo().fit(0, d.y), d.proba, d.y),
        powers=SQUARE,
    ),
    Row("mean_cost", lambda d: agg.mean_cost(d.y, d.p, d.costs), powers=SQUARE),
    Row("cost_measure", lambda d: agg.score(d.y, d.p, agg.cost_measure(d.costs)), powers=SQUARE),
    Row("xgboost_metric", lambda d: agg.xgboost_metric("f1", "macro")(d.y, d.proba)),
    Row("lightgbm_metric", lambda d: agg.lightgbm_metric("f1", "macro")(d.y, d.proba)),
    Row(
        "catboost_metric",
        lambda d: agg.catboost_metric("f1", "macro").evaluate(d.proba.T, d.y, None),
    ),
    Row("confidence_interval", lambda d: agg.confidence_interval(d.im, "f1", "macro", **FEW)),
    Row(
        "confidence_interval, groups",
        lambda d: agg.confidence_interval(d.im, "f1", "macro", groups=d.by, **FEW),
        WITH_SEGMENTS,
    ),
    Row(
        "confidence_interval, ordinal",
        lambda d: agg.confidence_interval(d.ordinal, "f1", "macro", **FEW),
    ),
    Row(
        "confidence_interval, sparse soft",
        lambda d: agg.confidence_interval(d.soft, "f1", "macro", **FEW),
    ),
    Row(
        "confidence_interval, columns",
        lambda d: agg.confidence_interval(agg.IndicatorMatrix(*d.binary, **d.money), profit, **FEW),
        SAMPLES,
    ),
    Row(
        "confidence_interval, each image",
        lambda d: agg.confidence_interval(
            agg.IndicatorMatrix(*d.images, elementwise=True), "dice", "samples", **FEW
        ),
    ),
    Row(
        "compare",
        lambda d: agg.compare(d.rivals, ["f1"], ["macro"], **FEW),
        WITH_MODELS,
        {"models": 2},
    ),
    Row(
        "compare, by and margin",
        lambda d: agg.compare(
            d.named, ["f1"], ["macro"], y_true=d.y, reference="m0", by=d.by, margin=0.02, **FEW
        ),
        AXES,
    ),
    Row("diagnose", lambda d: agg.diagnose(d.im, SUITE)),
    Row("diagnose, ordinal", lambda d: agg.diagnose(d.ordinal, SUITE)),
    Row("micro_macro_gap", lambda d: agg.micro_macro_gap(d.im, "f1")),
    Row("pareto_dominance", lambda d: agg.pareto_dominance(*d.rivals.values())),
    Row("suite_jacobian", lambda d: agg.suite_jacobian(d.im, SUITE), powers=SQUARE),
    Row("suite_rank", lambda d: agg.suite_rank(d.im, SUITE)),
    Row("select_suite", lambda d: agg.select_suite(d.im, SUITE, 2)),
    Row("best_threshold, binary", lambda d: agg.best_threshold(*d.binary, "f1"), SAMPLES),
    Row(
        "best_threshold, multilabel",
        lambda d: agg.best_threshold(d.tags, d.proba, "f1", "macro"),
    ),
    Row("best_threshold, sparse", lambda d: agg.best_threshold(*d.sparse, "f1", "macro")),
    Row(
        "best_threshold, columns",
        lambda d: agg.best_threshold(*d.binary, profit, **d.money),
        SAMPLES,
    ),
    Row("tune_rule, binary", lambda d: agg.tune_rule(*d.binary, "f1"), SAMPLES),
    Row(
        "tune_rule, confidence_level",
        lambda d: agg.tune_rule(
            *d.binary, "recall", at_least={"precision": 0.8}, confidence_level=0.95
        ),
        SAMPLES,
    ),
    Row(
        "tune_rule, columns",
        lambda d: agg.tune_rule(*d.binary, profit, **BUDGET, **d.money),
        SAMPLES,
    ),
    Row(
        "tune_rule, columns under a floor",
        lambda d: agg.tune_rule(*d.binary, profit, at_least={"precision": 0.95}, **d.money),
        SAMPLES,
    ),
    Row(
        "tune_rule, a limit with columns",
        lambda d: agg.tune_rule(*d.binary, profit, at_most={blocked: 0.001}, **d.money),
        SAMPLES,
    ),
    Row("tune_rule, least cost", lambda d: agg.tune_rule(*d.binary, REVIEW), SAMPLES),
    Row(
        "tune_rule, a macro floor",
        lambda d: agg.tune_rule(d.tags, d.proba, "recall", at_least={"precision_macro": 0.5}),
    ),
    Row("tune_rule, multiclass", lambda d: agg.tune_rule(d.y, d.proba, "f1"), powers=SQUARE),
    Row("tune_rule, multilabel", lambda d: agg.tune_rule(d.tags, d.proba, "f1")),
    Row("tune_rule, sparse", lambda d: agg.tune_rule(*d.sparse, "f1")),
    Row(
        "tune_rule, limit on an average",
        lambda d: agg.tune_rule(d.tags, d.proba, "recall", at_least={"precision_micro": 0.8}),
    ),
    Row(
        "tune_rule, labels_per_sample",
        lambda d: agg.tune_rule(d.tags, d.proba, "f1", **TWO_LABELS),
    ),
    Row("DecisionRule.predict", lambda d: d.rule.predict(d.proba)),
    Row(
        "DecisionRule.predict, max_positives",
        lambda d: d.rule.predict(d.proba, max_positives=d.samples // 10),
    ),
    Row("DecisionRule.predict, labels_per_sample", lambda d: d.ranking.predict(d.proba)),
    Row("DecisionRule.predict, columns", lambda d: d.gain.predict(d.binary[1], **d.money), SAMPLES),
    Row(
        "DecisionRuleClassifier",
        lambda d: agg.DecisionRuleClassifier(Echo(), d.rule).fit(d.proba, d.tags).predict(d.proba),
    ),
    Row("threshold_table", lambda d: agg.threshold_table(*d.binary), SAMPLES),
    Row(
        "PerLabelThresholdClassifierCV",
        lambda d: (
            agg.PerLabelThresholdClassifierCV(Echo(), cv=3).fit(d.proba, d.tags).predict(d.proba)
        ),
    ),
    Row(
        "FoldAverageClassifier",
        lambda d: agg.FoldAverageClassifier(Echo(), cv=3).fit(d.proba, d.y).predict(d.proba),
    ),
    Row(
        "MinCostClassifier",
        lambda d: agg.MinCostClassifier(Echo(), d.costs).fit(d.proba, d.y).predict(d.proba),
        powers=SQUARE,
    ),
    Row("evaluate", lambda d: agg.evaluate(d.y, d.p, by=d.by), WITH_SEGMENTS),
    Row(
        "evaluate, per label",
        lambda d: agg.evaluate(d.y, d.p, by=d.by, per_label=True, baseline=True),
        WITH_SEGMENTS,
    ),
    Row(
        "evaluate, intervals",
        lambda d: agg.evaluate(d.y, d.p, ["f1"], by=d.by, confidence_level=0.9, **FEW),
        WITH_SEGMENTS,
    ),
    Row("evaluate, models", lambda d: agg.evaluate(d.y, d.named, by=d.by), AXES),
    Row(
        "evaluate, columns",
        lambda d: agg.evaluate(*d.binary, [profit], by=d.by, **d.money),
        ("samples", "segments"),
    ),
    Row("MeasureSearchCV", lambda d: search(d, d.y).rank(), WITH_MODELS),
    Row("MeasureSearchCV, tuned", lambda d: search(d, d.tags, tune_threshold=True), WITH_MODELS),
    Row("MeasureSearchCV.corrected_score", lambda d: d.tuned.corrected_score(**FEW), WITH_MODELS),
    Row(
        "find_weak_segments",
        lambda d: agg.find_weak_segments(d.y, d.p, d.features, random_state=0),
        WITH_SEGMENTS,
    ),
    Row(
        "find_weak_segments, macro F1",
        lambda d: agg.find_weak_segments(d.y, d.p, d.features, "f1", random_state=0),
        WITH_SEGMENTS,
    ),
    Row(
        "choose_samples_to_label, binary",
        lambda d: agg.choose_samples_to_label(d.binary[1], d.samples // 20, "f1"),
        SAMPLES,
    ),
    Row(
        "choose_samples_to_label",
        lambda d: agg.choose_samples_to_label(d.proba, d.samples // 20, "f1"),
    ),
    Row(
        "OperatorDisplay", lambda d: agg.OperatorDisplay.from_predictions(d.y, d.p, "f1", ax=axes())
    ),
    Row(
        "ThresholdDisplay",
        lambda d: agg.ThresholdDisplay.from_predictions(d.tags, d.proba, "f1", "macro", ax=axes()),
    ),
    *(
        drop_in(f"{name}_score", average="macro")
        for name in ("precision", "recall", "f1", "jaccard")
    ),
    drop_in("fbeta_score", beta=2, average="macro"),
    drop_in("specificity_score", average="macro"),  # the other measures share its code
    *map(drop_in, ("accuracy_score", "balanced_accuracy_score", "hamming_loss", "zero_one_loss")),
    *map(
        drop_in, ("matthews_corrcoef", "precision_recall_fscore_support", "classification_report")
    ),
    drop_in("multilabel_confusion_matrix"),
    *(replace(drop_in(name), powers=SQUARE) for name in ("confusion_matrix", "cohen_kappa_score")),
    Row(
        "metrics.class_likelihood_ratios",
        lambda d: metrics.class_likelihood_ratios(d.y % 2, d.p % 2),
        SAMPLES,
    ),
]


def run(row, data):
    """Print one line, and return what grows too fast."""
    calls = {axis: partial(row.call, data[axis]) for axis in ("usual", *row.axes)}
    megabytes = {}
    for axis, call in calls.items():
        call()  # this makes the input
        megabytes[axis] = peak_megabytes(call)
    seconds = best_times(calls, 3, enough=0.2, clock=time.process_time)
    line, faults = f"{row.name:40}{seconds['usual'] * 1e3:8.2f}{megabytes['usual']:7.2f}", []
    for axis in AXES:
        if axis not in calls:
            line += " " * 15
            continue
        growth = seconds[axis] / seconds["usual"]
        line += f"{growth:7.1f}x{megabytes[axis]:7.1f}"
        # Below a megabyte, the ratio of two peaks says little.
        ratios = {"time": growth, "memory": megabytes[axis] / max(megabytes["usual"], 1)}
        needed = SLACK * GROWTH ** row.powers.get(axis, 1)
        faults += [f"{row.name}: {what} by {axis}" for what in ratios if ratios[what] > needed]
    print(line.rstrip(), flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="run the functions whose name starts so")
    parser.add_argument("--samples", type=int, default=Data.samples, help="the usual number")
    parser.add_argument("--labels", type=int, default=Data.labels, help="the usual number")
    settings = parser.parse_args()
    usual = Data(settings.samples, settings.labels)
    data = {axis: replace(usual, **{axis: GROWTH * getattr(usual, axis)}) for axis in AXES}
    warnings.simplefilter("ignore")
    print(machine())
    print(f"Usual: {', '.join(f'{getattr(usual, axis):,} {axis}' for axis in AXES)}.")
    print(f"At {GROWTH} times each: how many times as long it takes, and its MB.")
    print(f"{'':40}{'ms':>8}{'MB':>7}" + "".join(f"{axis:>15}" for axis in AXES))
    covered = {row.name.replace(".", ",").partition(",")[0] for row in ROWS}
    faults = [f"{name} has no row" for name in sorted({*agg.__all__} - covered - WITHOUT_SIZE)]
    for row in ROWS:
        if row.name.startswith(tuple(settings.names) or ""):
            faults += run(row, {"usual": usual, **data})
    print("", *(faults or ["Nothing grows faster than its job."]), sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
