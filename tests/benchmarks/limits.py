"""How often, and by how much, a tuned limit is broken on new data.

Run as ``python -m tests.benchmarks.limits FOLDER [flat] [real] [weights] [last_fit] [linear]
[speed]``; by default all. The folder holds cifar10_predictions.npz and 20news_predictions.npz.

flat
    A precision floor on curves that stay just under it, and on curves that cross it.
real
    Recall at a precision floor on real scores, against MAPIE if it is installed.
weights
    Confidence bounds with sample weights, a prevalence and groups.
last_fit
    The model that a tuning estimator returns, with and without ``confidence_level``.
linear
    The same for a ridge classifier with ``confidence_level``, in more runs.
speed
    A confident precision floor on a million scores, against ``precision_recall_curve``.
"""

import sys
import time
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.metaestimators import available_if

import sklearn_aggmetrics as agg
from sklearn_aggmetrics.exceptions import NoFeasibleThresholdError

from .timing import best_times, installed, machine

FLOOR, LEVEL = 0.8, 0.9
# The chance of a positive at each score. The scores are uniform.
CURVES = {
    "flat": lambda s: np.full_like(s, 0.799),
    "rising to the floor": lambda s: 0.75 + 0.05 * s,
    "flat top": lambda s: np.where(s > 0.9, 0.799, 0.02),
    "pure top, then flat": lambda s: np.where(s > 0.99, 1.0, 0.79),
    "shallow crossing": lambda s: 0.6 + 0.3 * s,
    "calibrated": lambda s: s,
}


def threshold_at_floor(y, scores, floor=FLOOR, **data):
    """Return the threshold with the most recall, or infinity for a refusal."""
    options = {"at_least": {"precision": floor}, "confidence_level": LEVEL, **data}
    try:
        return agg.best_threshold(y, scores, "recall", **options).threshold
    except NoFeasibleThresholdError:
        return np.inf


def on_curve(name, size, n_runs):
    """Return the share of runs that find a threshold, and that find one under the floor."""
    rng, chance, found = np.random.default_rng(0), CURVES[name], []
    for _ in range(n_runs):
        scores = rng.random(size)
        found.append(threshold_at_floor(rng.random(size) < chance(scores), scores))
    found = [threshold for threshold in found if threshold < np.inf]
    precisions = np.array([chance(np.linspace(at, 1, 10_000)).mean() for at in found])
    return {"found": len(found) / n_runs, "broken": np.sum(precisions < FLOOR) / n_runs}


def flat(folder):
    sizes = (200, 2000, 20_000)
    return {(name, size): on_curve(name, size, 400) for name in CURVES for size in sizes}


def mapie_threshold(y, scores, floor, method):
    """Return MAPIE's threshold, or infinity for a refusal."""
    controller = installed("mapie.risk_control").BinaryClassificationController(
        lambda X: np.column_stack([1 - X, X]), "precision", floor, LEVEL, fwer_method=method
    )
    if method == "split_fixed_sequence":
        n_first = len(y) * 3 // 10
        controller.learn_fixed_sequence_order(scores[:n_first], y[:n_first], binary=True)
        y, scores = y[n_first:], scores[n_first:]
    found = controller.calibrate(scores, y).best_predict_param
    return np.inf if found is None else found


def real(folder):
    methods = ["bonferroni_holm", "fixed_sequence", "split_fixed_sequence"]
    methods, rows = methods if installed("mapie") else [], {}
    for name, size, floor in [
        (name, size, floor)
        for name in ("20news", "cifar10")
        for size in (500, 2000)
        for floor in (0.8, 0.9)
    ]:
        stored, rng = np.load(folder / f"{name}_predictions.npz"), np.random.default_rng(0)
        classes, proba, runs = stored["y"], stored["proba"].astype(np.float64), []
        for run in range(40):
            label, drawn = run % proba.shape[1], rng.integers(len(classes), size=size)
            y, scores = 1 * (classes == label), proba[:, label].clip(0, 1)
            ours = threshold_at_floor(y[drawn], scores[drawn], floor)
            theirs = [mapie_threshold(y[drawn], scores[drawn], floor, own) for own in methods]
            is_broken = np.sum(y[scores >= ours] - floor) < 0
            recalls = [np.mean(scores[y == 1] >= found) for found in (ours, *theirs)]
            runs.append([ours < np.inf, is_broken, *recalls])
        columns = ["found", "broken", "recall", *methods]
        rows[name, size, floor] = dict(zip(columns, np.mean(runs, axis=0), strict=True))
    return rows


def population(rng, size):
    """Return features, labels that a fifth of the samples have, and an amount for each."""
    X = rng.normal(size=(size, 5))
    y = 1 * (rng.random(size) < expit(X @ [2, 1.5, 1, 0, 0] - 2.5))
    return X, y, {"amount": rng.lognormal(3, 1, size)}


def profit(tp, fp, *, amount):
    return amount * tp - 2 * (tp + fp)


MODELS = {
    "logistic, C=0.001": LogisticRegression(C=0.001),
    "ridge, alpha=1e4": RidgeClassifier(alpha=1e4),
    "forest": RandomForestClassifier(20, random_state=0),
    "forest, leaves of 20": RandomForestClassifier(20, min_samples_leaf=20, random_state=0),
    "15 neighbours": KNeighborsClassifier(15),
    "50 neighbours": KNeighborsClassifier(50),
}
SPLITTERS = {"5 folds": StratifiedKFold(5), "time series": TimeSeriesSplit(5)}
# The measure that is tuned, the one that is limited, the side and the limit.
LIMITS = {
    "budget": ("recall", "selection_rate", "at_most", 0.05),
    "wide budget": ("recall", "selection_rate", "at_most", 0.35),
    "precision": ("recall", "precision", "at_least", 0.7),
    "recall": ("precision", "recall", "at_least", 0.8),
    "money": (profit, "selection_rate", "at_most", 0.05),
}


def excess(model, cv, limit, level, run, n_new=5000):
    """Return the share by which the returned model breaks the limit on new data; NaN if refused."""
    rng, (measure, limited, side, value) = np.random.default_rng(run), LIMITS[limit]
    (X, y, columns), (X_new, y_new, new_columns) = population(rng, 1500), population(rng, n_new)
    options = {side: {limited: value}, "confidence_level": level, "cv": cv}
    tuner = agg.PerLabelThresholdClassifierCV(model, measure=measure, **options)
    with suppress(NoFeasibleThresholdError):
        predicted = tuner.fit(X, y, sample_data=columns).predict(X_new, sample_data=new_columns)
        reached = agg.score(y_new, predicted, limited)
        return (reached / value - 1) * (1 if side == "at_most" else -1)
    return np.nan


class Remembered(ClassifierMixin, BaseEstimator):
    """One of ``MODELS``, which is fitted and scored once for all the limits of a run."""

    memory: ClassVar[dict] = {}

    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        self.key_, self.classes_ = (self.name, X.tobytes()), np.unique(y)
        if self.key_ not in self.memory:
            self.memory[self.key_] = clone(MODELS[self.name]).fit(X, y)
        return self

    @available_if(lambda self: hasattr(MODELS[self.name], "predict_proba"))
    def predict_proba(self, X):
        return self._scores("predict_proba", X)

    def decision_function(self, X):
        return self._scores("decision_function", X)

    def _scores(self, method, X):
        if (key := (*self.key_, X.tobytes())) not in self.memory:
            self.memory[key] = getattr(self.memory[self.key_], method)(X)
        return self.memory[key]


def last_fit(folder, n_runs=50):
    rows = {}
    for name, splitter in product(MODELS, SPLITTERS):
        runs = []
        for run in range(n_runs):
            Remembered.memory.clear()
            settings = product((None, 0.95), LIMITS)
            model, cv = Remembered(name), SPLITTERS[splitter]
            runs.append([excess(model, cv, limit, level, run) for level, limit in settings])
        plain, confident = np.split(np.array(runs), 2, axis=1)
        figures = {
            "mean excess": np.nanmean(plain, axis=0),
            "broken at 0.95": np.mean(confident > 0, axis=0),
        }
        rows[name, splitter] = pd.DataFrame(figures, LIMITS).unstack()
        rows[name, splitter]["refused", ""] = np.isnan(confident).mean()
    return rows


def linear(folder, n_runs=300):
    """A linear model uses up the stated risk, so it takes more runs and new samples to tell."""
    rows = {}
    for name, splitter, limit in product(list(MODELS)[:2], SPLITTERS, LIMITS):
        setting = MODELS[name], SPLITTERS[splitter], limit
        found = np.array([excess(*setting, 0.95, run, 40_000) for run in range(n_runs)])
        rows[name, splitter, limit] = {"broken at 0.95": np.mean(found > 0)}
    return rows


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose probability is its one feature."""

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.hstack([1 - X, X])

    def predict(self, X):
        return 1 * (X[:, 0] >= 0.5)


def designed(design, rng, size):
    """Return calibrated, uniform scores with their labels, as a design samples and weighs them."""
    scores, noise, options, params = rng.random(size), rng.random(size), {}, {}
    if "groups" in design:
        n_groups = int(design.split()[0])
        params["groups"] = groups = rng.integers(n_groups, size=size)
        options["cv"], share = GroupKFold(3), 0.0 if "unlike" in design else 0.5
        shared = rng.normal(size=(2, n_groups))[:, groups] * np.sqrt(share)
        scores, noise = ndtr(shared + rng.normal(size=(2, size)) * np.sqrt(1 - share))
    y, chance = 1 * (noise < scores), np.ones(size)
    if design == "lognormal weights":
        params["sample_weight"] = rng.lognormal(0, 1, size)
    elif design == "audit by score":
        chance = np.where(scores > 0.7, 1.0, 0.2)
        params["sample_weight"] = 1 / chance
    elif design == "prevalence":
        chance, options["prevalence"] = np.where(y == 1, 1.0, 0.2), 0.5
    kept = rng.random(size) < chance
    return scores[kept, None], y[kept], options, {name: own[kept] for name, own in params.items()}


DESIGNS = ["equal weights", "lognormal weights", "audit by score", "prevalence"]
DESIGNS += ["200 groups", "20 groups", "200 groups of unlike samples"]
# Each limit, with its value in the population at a threshold.
FLOORS = {
    "precision": (0.75, lambda t: (1 + t) / 2),
    "recall": (0.8, lambda t: 1 - t**2),
    "informedness": (0.3, lambda t: 2 * t * (1 - t)),
}


def on_design(design, limited, n_runs, size=2000):
    """Return the share of runs that find a threshold, that break the limit, and the mean value."""
    rng, (floor, value_at), values = np.random.default_rng(0), FLOORS[limited], []
    measure = "specificity" if limited == "recall" else "recall"
    for _ in range(n_runs):
        X, y, options, params = designed(design, rng, size)
        options = {"cv": 2, "at_least": {limited: floor}, "confidence_level": LEVEL, **options}
        tuner = agg.PerLabelThresholdClassifierCV(Given(), measure=measure, **options)
        with suppress(NoFeasibleThresholdError):
            values.append(value_at(tuner.fit(X, y, **params).thresholds_[0]))
    broken = np.sum(np.less(values, floor)) / n_runs
    return {"found": len(values) / n_runs, "broken": broken, "value": np.mean(values)}


def weights(folder):
    return {setting: on_design(*setting, 150) for setting in product(DESIGNS, FLOORS)}


def speed(folder):
    rng = np.random.default_rng(0)
    scores, rows = rng.random(1_000_000), {}
    for name, chance in (("calibrated", scores), ("rare", scores**30), ("flat", 0.799)):
        y = 1 * (rng.random(len(scores)) < chance)
        calls = {
            "ours": lambda y=y: threshold_at_floor(y, scores),
            "peer": lambda y=y: precision_recall_curve(y, scores),
        }
        times = best_times(calls, 5, clock=time.process_time)
        rows[name] = {**times, "ratio": times["ours"] / times["peer"]}
    return rows


PARTS = {part.__name__: part for part in (flat, real, weights, last_fit, linear, speed)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(machine())
    for part in sys.argv[2:] or PARTS:
        table = pd.DataFrame(PARTS[part](Path(sys.argv[1]))).T
        print(f"\n{part}\n{table.round(3).to_string()}", flush=True)
