"""What the rules of ``tune_rule`` give on samples that they were not tuned on.

Run as ``python -m tests.benchmarks.rules FOLDER [regret] [rare] [k] [limit] [luck] [unseen]
[speed]``; by default all. The folder holds cifar10_predictions.npz and 20news_predictions.npz with
the arrays ``y`` and ``proba``, and enron.npz, yeast.npz and emotions.npz with ``X`` and ``Y``.

regret
    The loss against the population's best threshold, as a ratio to that of ``best_threshold``.
rare
    Held-out F1 on multilabel data, against a threshold for each label and a shared one.
k
    ``labels_per_sample`` against ``top_k``, and against xcolumns if it is installed.
limit
    A limit on an average over two labels, against brute force.
luck
    Limits on several labels or classes: by how much they are broken on new samples.
unseen
    The same on random populations, with floors that can be reached.
speed
    The time of ``tune_rule`` as a ratio to that of ``best_threshold``.
"""

import itertools
import sys
import time
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    train_test_split,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler

import sklearn_aggmetrics as agg
from sklearn_aggmetrics.exceptions import NoFeasibleThresholdError

from .thresholds import binary, stored
from .timing import best_times, installed, machine

N_RUNS, N_SPLITS = 100, 5
LEAST_RATIO = 0.1  # a setting with next to no regret must not carry the geometric mean


def profit(tp, fp):
    return 5 * tp - fp


MEASURES = {"f1": "f1", "mcc": "mcc", "profit": profit}


def generated(size=200_000):
    """Return the truth and the scores of some populations, by name."""
    rng = np.random.default_rng(0)
    chance, uniform = rng.random((2, size))
    logits, weak = rng.normal(-2, 1.8, size), rng.normal(-1.5, 0.7, size)
    y, is_fifth = chance < expit(logits), chance < 0.2
    is_high = is_fifth ^ (rng.random(size) < 0.03)
    return {
        "calibrated": (y, expit(logits)),
        "overconfident": (y, expit(4 * logits + 3)),
        "ties": (y, expit(logits).round(1)),
        "cubed margins": (y, logits**3),
        "weak": (chance < expit(weak), expit(weak)),
        "squared": (chance < uniform**2, uniform),
        "unequal spread": (is_fifth, rng.normal(2 * is_fifth, 1 + 1.5 * is_fifth)),
        "nearly separate": (is_fifth, expit(rng.normal(5 * is_fifth - 2.5))),
        "gap": (is_fifth, 0.3 * uniform + 0.7 * is_high),
        "jump": (chance < np.where(uniform > 0.7, 0.7, 0.03), uniform),
    }


def real(folder):
    """Return one class against the rest, for two classes of each data set."""
    found = {}
    for name, classes in [("cifar10", (3, 8)), ("20news", (0, 12))]:
        with np.load(Path(folder, f"{name}_predictions.npz")) as arrays:
            y, scores = arrays["y"], arrays["proba"].astype(np.float64)
        found |= {f"{name}, class {at}": (y == at, scores[:, at]) for at in classes}
    return found


class GivenScores(ClassifierMixin, BaseEstimator):
    """Its one feature is its score."""

    def fit(self, X, y):
        self.classes_ = np.array([False, True])
        return self

    def decision_function(self, X):
        return X[:, 0]


def by_scikit_learn(y, scores, measure):
    formula = agg.get_measure(measure).fn

    def value(y, p):
        tn, fp, fn, tp = np.bincount(2 * y + p, minlength=4)
        return np.nan_to_num(formula(tp, fp, fn, tn))

    model = GivenScores().fit(scores, y)
    tuned = TunedThresholdClassifierCV(model, scoring=make_scorer(value), cv="prefit", refit=False)
    return tuned.fit(scores[:, None], y).best_threshold_


WAYS = {
    "best_threshold": lambda *problem: agg.best_threshold(*problem).threshold,
    "tune_rule": lambda *problem: agg.tune_rule(*problem).thresholds,
}


def regret_ratios(y, scores, measure, size, n_runs, ways=WAYS):
    """Return each way's mean loss in the population, divided by that of ``best_threshold``."""
    rng, curve = np.random.default_rng(size), agg.threshold_table(y, scores, [measure]).iloc[:, 0]
    values = np.append(curve, 0.0)  # each measure here is 0 where nothing is predicted
    drawn = rng.integers(len(y), size=(n_runs, size))
    losses = {}
    for name, way in ways.items():
        thresholds = [way(y[at], scores[at], measure) for at in drawn]
        losses[name] = np.mean(values.max() - values[curve.index.searchsorted(thresholds)]) + 1e-9
    ratios = pd.Series(losses) / losses["best_threshold"]
    return ratios.drop("best_threshold").clip(lower=LEAST_RATIO)


def regret(folder, ways=WAYS | {"TunedThresholdClassifierCV": by_scikit_learn}):
    rows = {
        (name, measure, size): regret_ratios(*population, MEASURES[measure], size, N_RUNS, ways)
        for name, population in (real(folder) | generated()).items()
        for measure, size in itertools.product(MEASURES, (400, 2000))
    }
    logs = np.log(pd.DataFrame(rows).T)
    print(f"Regret as a ratio to best_threshold's: {len(logs)} settings of {N_RUNS} runs")
    print(np.exp(logs.groupby(level=0, sort=False).agg(["mean", "max"])).round(2))
    print(np.exp(logs.agg(["mean", "max"])).round(2))


MODEL = OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=0))


def load(folder, name):
    with np.load(Path(folder, f"{name}.npz")) as arrays:
        X, Y = arrays["X"].astype(np.float64), arrays["Y"]
    if name == "emotions":  # the features of the others are on one scale already
        X = StandardScaler().fit_transform(X)
    return (sparse.csr_matrix(X) if name == "enron" else X), Y


@cache
def halves(folder, name, seed):
    """Return the truth and out-of-fold scores of one half, and the truth and scores of the rest."""
    X, X_test, Y, Y_test = train_test_split(*load(folder, name), test_size=0.5, random_state=seed)
    scores = cross_val_predict(MODEL, X, Y, cv=KFold(5), method="predict_proba")
    return Y, scores, Y_test, clone(MODEL).fit(X, Y).predict_proba(X_test)


@cache
def out_of_fold(folder, name):
    X, Y = load(folder, name)
    folds = KFold(5, shuffle=True, random_state=0)
    return Y, cross_val_predict(MODEL, X, Y, cv=folds, method="predict_proba")


def halves_of_scores(folder, name, seed):
    """Split the out-of-fold scores of all the samples, whose models have seen more of them."""
    Y, Y_test, scores, scores_test = train_test_split(
        *out_of_fold(folder, name), test_size=0.5, random_state=seed
    )
    return Y, scores, Y_test, scores_test


def held_out(Y, scores, Y_test, scores_test, measure="f1", operator="macro"):
    """Return the macro and micro averages on new samples, for each way to set thresholds."""
    shared = agg.threshold_table(Y, scores, [measure], operator).iloc[:, 0].idxmax()
    each = agg.best_threshold(Y, scores, measure, operator).threshold.to_numpy()
    chosen = {
        "shared": scores_test >= shared,
        "each": scores_test >= each,
        "tune_rule": agg.tune_rule(Y, scores, measure, operator).predict(scores_test),
    }
    return pd.Series(
        {
            (average, way): agg.score(Y_test, predicted, measure, average)
            for average in ("macro", "micro")
            for way, predicted in chosen.items()
        }
    )


def rare(folder):
    goals = [("f1", "macro"), ("f1", "micro"), ("mcc", "macro"), ("balanced_accuracy", "macro")]
    rows = {
        (*goal, name): sum(held_out(*halves(folder, name, s), *goal) for s in range(N_SPLITS))
        for goal, name in itertools.product(goals, ("enron", "yeast", "emotions"))
    }
    print(f"Held-out values by what was tuned for: the mean of {N_SPLITS} splits")
    print((pd.DataFrame(rows).T / N_SPLITS).round(3).to_string())


def macro_f1(tp, fp, fn, tn):
    """For xcolumns, whose own function for macro F1 raises a TypeError in release 0.0.2."""
    return (2 * tp / (2 * tp + fp + fn + 1e-9)).mean()


def with_k_labels(Y, scores, Y_test, scores_test, k=3, measure="f1", peer=None):
    """Return the macro average on new samples, and the seconds of tuning, for each way."""
    start = time.process_time()
    rule = agg.tune_rule(Y, scores, measure, "macro", labels_per_sample=k)
    found = {"seconds": time.process_time() - start}
    found["top_k"] = agg.score(Y_test, scores_test, measure, "macro", top_k=k)
    found["tune_rule"] = agg.score(Y_test, rule.predict(scores_test), measure, "macro")
    if peer is not None:
        start = time.process_time()
        model = peer.find_classifier_using_fw(Y * 1.0, scores, macro_f1, k, seed=0)
        found["its seconds"] = time.process_time() - start
        found["xcolumns"] = agg.score(Y_test, model.predict(scores_test, seed=0), measure, "macro")
    return pd.Series(found)


def k_labels(folder):
    peer, rows = installed("xcolumns.frank_wolfe"), {}
    for split, name in itertools.product((halves_of_scores, halves), ("enron", "yeast")):
        found = (with_k_labels(*split(folder, name, seed), peer=peer) for seed in range(N_SPLITS))
        rows[split.__name__, name] = sum(found) / N_SPLITS
    print(f"Held-out macro F1 with 3 labels for each sample: the mean of {N_SPLITS} splits")
    print(pd.DataFrame(rows).T.round(4).to_string())


def averages_at_every_pair(Y, scores, name):
    """Return a measure with an operator, such as "f1_macro", at each pair of two thresholds."""
    cells, entries = [], []
    for y, column in zip(Y.T, scores.T, strict=True):
        p = column >= np.append(np.unique(column), np.inf)[:, None]
        entries.append(np.array([p & y, p & ~y, ~p & y, ~p & ~y], dtype=np.float64))
        cells.append(entries[-1].sum(axis=-1))
    first, second = cells[0][:, :, None], cells[1][:, None]
    measure, operator = name.rsplit("_", 1)
    formula = agg.get_measure(measure).fn
    if operator == "micro":
        return np.nan_to_num(formula(*(first + second)))
    if operator == "samples":  # a sample's two labels are each in one of four cells
        return sum(
            np.nan_to_num(formula(*np.eye(4)[[a, b]].sum(axis=0))) * entries[0][a] @ entries[1][b].T
            for a, b in np.ndindex(4, 4)
        ) / len(Y)
    weights = Y.sum(axis=0) / Y.sum() if operator == "weighted" else [0.5, 0.5]
    values = [np.nan_to_num(formula(*own)) for own in (first, second)]
    return weights[0] * values[0] + weights[1] * values[1]


LIMITED = [
    ("f1_macro", ["precision_micro"]),
    ("f1_macro", ["precision_macro"]),
    ("f1_micro", ["recall_macro"]),
    ("recall_micro", ["precision_micro"]),
    ("recall_macro", ["precision_weighted"]),
    ("mcc_weighted", ["recall_micro"]),
    ("f1_macro", ["precision_micro", "recall_macro"]),
    ("f1_macro", ["precision_samples"]),
    ("precision_micro", ["f1_samples"]),
]


def gap_to_brute_force(measure, limited, size, seed):
    """Set limits that some pair of thresholds just meets. Return the loss, or inf if refused."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(rng.uniform(-2.5, 0, 2), rng.uniform(0.3, 2, 2), (size, 2))
    Y, scores = rng.random((size, 2)) < expit(logits), expit(logits)
    Y[:2] = [[True], [False]]
    values, *others = (averages_at_every_pair(Y, scores, name) for name in [measure, *limited])
    ranked = others[0].argsort(axis=None)
    at = ranked[-1 if seed % 5 == 0 else rng.integers(len(ranked) // 2, len(ranked))]
    limits = {name: own.flat[at] for name, own in zip(limited, others, strict=True)}
    is_met = np.all([own >= own.flat[at] - 1e-13 for own in others], axis=0)
    try:
        return values[is_met].max() - agg.best_threshold(Y, scores, measure, at_least=limits).score
    except NoFeasibleThresholdError:
        return np.inf


def limit(folder):
    print("Loss against brute force on two labels: 20 problems each of 40, 300 and 1000 samples")
    for measure, limited in LIMITED:
        problems = itertools.product((40, 300, 1000), range(20))
        gaps = np.array([gap_to_brute_force(measure, limited, *own) for own in problems])
        worst, n_refused = gaps[np.isfinite(gaps)].max(), np.isinf(gaps).sum()
        print(f"{measure:16}{', '.join(limited):32} worst {worst:.4f}, refused {n_refused}")


def many_labels(size, seed, n_labels=20, spread=1.5, ceiling=1.0, shown=expit):
    """Return the truth and scores of samples to tune on, and of new ones. Some labels are rare."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(np.linspace(-1, -5, n_labels), spread, (size + 10_000, n_labels))
    Y, scores = rng.random(logits.shape) < ceiling * expit(logits), shown(logits)
    return Y[:size], scores[:size], Y[size:], scores[size:]


def many_classes(size, seed, n_classes=10, spread=1.5, sharpness=1.0):
    """Do the same for classes, each of which is rarer than the one before."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(np.linspace(0, -4, n_classes), spread, (size + 10_000, n_classes))
    y, scores = (logits + rng.gumbel(size=logits.shape)).argmax(1), softmax(sharpness * logits, 1)
    absent = np.setdiff1d(np.arange(n_classes), y[:size])
    y[: len(absent)] = absent  # every column of scores needs a class
    return y[:size], scores[:size], y[size:], scores[size:]


def real_classes(folder, name, seed, size=1000):
    with np.load(Path(folder, f"{name}_predictions.npz")) as arrays:
        split = train_test_split(arrays["y"], arrays["proba"], train_size=size, random_state=seed)
    return split[0], split[2], split[1], split[3]


def on_new_samples(y, predicted, measure, limited, floor):
    """Return the share of the floor by which it is missed, and the tuned measure."""
    reached = agg.score(y, predicted, *limited, undefined="fallback")
    broken = np.mean(np.maximum(1 - reached / floor, 0))
    return {"broken": broken, "value": agg.score(y, predicted, measure, undefined="fallback")}


def under_a_floor(draw, measure, limited, floor, n_runs):
    """Return each way's number of runs that were not refused, and its means over those."""
    found, limits = [], {"at_least": {limited: floor}}
    for seed in range(n_runs):
        y, scores, y_new, scores_new = draw(seed)
        chosen = {}
        with suppress(NoFeasibleThresholdError):
            exact = agg.best_threshold(y, scores, measure, **limits).threshold.to_numpy()
            chosen["exact"] = scores_new >= exact if y.ndim == 2 else (scores_new / exact).argmax(1)
            chosen["tune_rule"] = agg.tune_rule(y, scores, measure, **limits).predict(scores_new)
        if y.ndim == 2 and limited[1] is not None:
            table = agg.threshold_table(y, scores, [measure, "_".join(limited)])
            if len(allowed := table[table.iloc[:, 1] >= floor]):
                chosen["shared"] = scores_new >= allowed.iloc[:, 0].idxmax()
        for way, predicted in chosen.items():
            found.append({"way": way} | on_new_samples(y_new, predicted, measure, limited, floor))
    by_way = pd.DataFrame(found, columns=["way", "broken", "value"]).groupby("way")
    return by_way.mean().assign(runs=by_way.size()).stack()


def by_estimators(folder, name, floor):
    """Return what the models of both tuning estimators reach on the other half of the samples."""
    options = {"measure": "recall_macro", "at_least": {"precision_macro": floor}}
    estimators = [
        agg.PerLabelThresholdClassifierCV(MODEL, **options),
        agg.MeasureSearchCV(MODEL, {"estimator__C": [0.3, 1]}, tune_threshold=True, **options),
    ]
    found, limited = [], ("precision", "macro")
    for seed, model in itertools.product(range(N_SPLITS), estimators):
        X, X_new, Y, Y_new = train_test_split(*load(folder, name), test_size=0.5, random_state=seed)
        with suppress(NoFeasibleThresholdError):
            reached = on_new_samples(
                Y_new, model.fit(X, Y).predict(X_new), "recall_macro", limited, floor
            )
            found.append({"way": type(model).__name__} | reached)
    by_way = pd.DataFrame(found).groupby("way")
    return by_way.mean().assign(runs=by_way.size())


def luck(folder, n_runs=10):
    def of(name):
        return partial(halves_of_scores, folder, name)

    # Each has a floor on macro precision that it reaches with ease, and one near the most it can.
    populations = {
        "enron": (of("enron"), 0.2, 0.3),
        "yeast": (of("yeast"), 0.45, 0.6),
        "emotions": (of("emotions"), 0.7, 0.85),
        "20 labels": (partial(many_labels, 2000), 0.4, 0.6),
        "5 labels, few samples": (partial(many_labels, 300, n_labels=5), 0.3, 0.5),
        "60 labels, margins": (partial(many_labels, 1000, n_labels=60, shown=np.sinh), 0.3, 0.5),
        "weak scores": (partial(many_labels, 3000, n_labels=12, spread=0.7), 0.15, 0.22),
        "ties": (partial(many_labels, 1000, spread=2, shown=lambda x: expit(x).round(1)), 0.5, 0.7),
        "missed positives": (partial(many_labels, 1000, spread=4, ceiling=0.8), 0.6, 0.75),
        "10 classes": (partial(many_classes, 2000), 0.45, 0.55),
        "25 classes, overconfident": (
            partial(many_classes, 1500, n_classes=25, spread=2.5, sharpness=2),
            *(0.5, 0.6),
        ),
        "cifar10": (partial(real_classes, folder, "cifar10"), 0.88, 0.9),
        "20news": (partial(real_classes, folder, "20news"), 0.9, 0.93),
    }
    rows = {}
    for name, (draw, easy, hard) in populations.items():
        for measure, limited, floor in [
            ("recall_macro", ("precision", "macro"), easy),
            ("recall_macro", ("precision", "macro"), hard),
            ("recall_macro", ("precision", "weighted"), hard),
            ("recall_macro", ("precision", None), easy / 2),
            ("f1_macro", ("recall", "macro"), 0.7),
        ]:
            found = under_a_floor(draw, measure, limited, floor, n_runs)
            rows[name, f"{limited[0]}, {limited[1] or 'each'}", floor] = found
    print(f"The share of a floor by which it is missed, and the tuned measure: {n_runs} runs")
    print(pd.concat(rows).astype(float).round(3).unstack([-2, -1], sort=False).to_string())
    for name, floor in [("yeast", 0.6), ("emotions", 0.8), ("enron", 0.25)]:
        print(
            f"\n{name}, macro precision of {floor}\n{by_estimators(folder, name, floor).round(3)}"
        )


def unseen(folder, n_settings=60, n_runs=6):
    rng, rows = np.random.default_rng(3), {}
    for at in range(n_settings):
        size, spread = int(rng.choice([250, 700, 4000])), round(rng.uniform(0.8, 3.5), 1)
        if is_multiclass := at % 4 == 3:
            draw = partial(many_classes, size, n_classes=rng.integers(4, 16), spread=spread)
        else:
            shape = {"n_labels": rng.integers(3, 30), "ceiling": rng.uniform(0.6, 1)}
            draw = partial(many_labels, size, spread=spread, **shape)
        # Some thresholds reach the floor on new samples, and predict each label often enough.
        _, _, y, scores = draw(n_runs)
        cuts = np.quantile(scores, 1 - rng.uniform(10, 60) / size, axis=0)
        predicted = scores.argmax(axis=1) if is_multiclass else scores >= cuts
        limited = ("precision", "weighted" if at % 3 == 2 else "macro")
        floor = round(0.95 * agg.score(y, predicted, *limited, undefined="fallback"), 2)
        measure = str(rng.choice(["recall_macro", "recall_micro", "f2_macro"]))
        found = under_a_floor(draw, measure, limited, floor, n_runs)
        rows[y.ndim, scores.shape[1], size, spread, measure, "_".join(limited), floor] = found
    table = pd.DataFrame(rows).T
    print(f"{n_settings} random settings of {n_runs} runs, on which no constant was chosen")
    print(
        table.round(3).to_string(), table.agg(["mean", "min", "max"]).round(3).to_string(), sep="\n"
    )
    lead = table["tune_rule", "value"] - table["shared", "value"]
    print("The lead over one shared threshold:", lead.describe().round(3).to_dict())


def speed(folder):
    cases = {
        "1000 samples": (binary(1000), "f1"),
        "1M samples": (binary(1_000_000), "f1"),
        "50,000 x 100": (binary(50_000, 100), "f1_macro"),
        "1000 x 50": (binary(1000, 50), "f1_macro"),
        "200 x 5000": (binary(200, 5000), "f1_macro"),
        "sparse, 20,000 x 100,000": (stored(20_000, 100_000), "f1_macro"),
    }
    print(f"{'':26}{'tune_rule, ms':>14}{'ratio':>8}")
    for name, (data, measure) in cases.items():
        calls = {way: partial(way, *data, measure) for way in (agg.tune_rule, agg.best_threshold)}
        ours, exact = best_times(calls, clock=time.process_time).values()
        print(f"{name:26}{1e3 * ours:14.1f}{ours / exact:8.1f}")


if __name__ == "__main__":
    print(machine())
    parts = {"regret": regret, "rare": rare, "k": k_labels, "limit": limit}
    parts |= {"luck": luck, "unseen": unseen, "speed": speed}
    for part in sys.argv[2:] or parts:
        print()
        with warnings.catch_warnings(action="ignore"):
            parts[part](sys.argv[1])
