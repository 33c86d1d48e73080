"""``MeasureSearchCV``: its speed, the error of its corrected score, its growth, and a real run.

python -m tests.benchmarks.search speed      # a few minutes; for held-out F1, --data-sets 10
python -m tests.benchmarks.search errors     # about three minutes
python -m tests.benchmarks.search rules      # the same errors for each kind of rule
python -m tests.benchmarks.search noise      # and where every candidate is noise
python -m tests.benchmarks.search growth
python -m tests.benchmarks.search real ../shared/data/yeast.npz
"""

import argparse
import pickle
import time
import warnings

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_aggmetrics import MeasureSearchCV, NoFeasibleThresholdError, cost_measure, score
from tests.benchmarks.timing import machine, peak_megabytes


def data_set(seed, n_train, positives):
    """Return training data, and 10,000 held-out samples of the same population."""
    X, y = make_classification(
        n_train + 10_000,
        10,
        n_informative=4,
        weights=[1 - positives],
        flip_y=0.05,
        random_state=seed,
    )
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def cpu_time(call, *arguments, **keywords):
    start = time.process_time()
    result = call(*arguments, **keywords)
    return time.process_time() - start, result


def errors(n_data_sets):
    """Hold the best score and the corrected one to the winner's F1 on held-out data."""
    grid = {"max_depth": [2, 3, 4, 6, None], "min_samples_leaf": [1, 5, 15], "max_features": [3, 6]}
    found = []
    for seed in range(n_data_sets):
        X, y, X_new, y_new = data_set(seed, 300, 0.2)
        for tune in (False, True):
            tree = DecisionTreeClassifier(random_state=seed)
            search = MeasureSearchCV(tree, grid, tune_threshold=tune).fit(X, y)
            interval = search.corrected_score(n_resamples=300, random_state=seed)
            truth = f1_score(y_new, search.predict(X_new))
            found.append(
                {
                    "tune_threshold": tune,
                    "held-out F1": truth,
                    "error of best_score_": search.best_score_ - truth,
                    "error of corrected_score": interval.estimate - truth,
                    "coverage": interval.low <= truth <= interval.high,
                    "width": interval.high - interval.low,
                }
            )
    print(f"{n_data_sets} data sets of 300 samples, 30 trees, 5 folds, 300 resamples")
    by_mode = pd.DataFrame(found).groupby("tune_threshold")
    print(by_mode.mean().round(3).to_string())
    print(f"Standard errors:\n{by_mode.sem().round(3).to_string()}")
    print("Targets: the corrected error lies between -0.04 and 0.01; coverage is 0.90 or more.")


class Given(ClassifierMixin, BaseEstimator):
    """Gives X[:, candidate] as its probabilities, so all optimism comes from choosing."""

    def __init__(self, candidate=0):
        self.candidate = candidate

    def fit(self, X, y):
        self.classes_ = np.unique(y) if y.ndim == 1 else np.arange(y.shape[1])
        return self

    def predict_proba(self, X):
        return X[:, self.candidate]


def scored_samples(rng, shares, n_samples, n_candidates):
    """Return the calibrated probabilities of equally good candidates, and the truth.

    The shares are those of classes if they add up to 1, and otherwise those of labels.
    """
    are_classes = np.isclose(sum(shares), 1)
    if are_classes:
        y = rng.choice(len(shares), n_samples, p=shares)
        truth = np.eye(len(shares))[y]
    else:
        truth = y = 1 * (rng.random((n_samples, len(shares))) < shares)
    shared, own = (rng.normal(size=(n_samples, n, len(shares))) for n in (1, n_candidates))
    evidence = truth[:, None] - 0.5 + (shared + own) / np.sqrt(2)
    if are_classes:
        return special.softmax(evidence + np.log(shares), axis=-1), y
    return special.expit(evidence + special.logit(shares)), y


def money(tp, fp, fn, tn, *, amount):
    return (amount * tp - 0.3 * (tp + fp)) / (tp + fp + fn + tn)


TWO, FIVE, LABELS = [0.8, 0.2], [0.4, 0.3, 0.15, 0.1, 0.05], np.geomspace(0.4, 0.02, 10)
REVIEW = pd.DataFrame([[0, 1, 0.3], [3, 0, 0.3]], columns=[0, 1, "review"])
FLOOR = {"measure": "recall", "at_least": {"precision": 0.5}}
RULES = {
    "F1": (TWO, {}),
    "F1, prevalence": (TWO, {"prevalence": 0.1}),
    "F1, groups": (TWO, {"cv": GroupKFold(3)}),
    "recall at a precision": (TWO, FLOOR),
    "the same, 80% confident": (TWO, {**FLOOR, "confidence_level": 0.8}),
    "precision at a recall": (TWO, {"measure": "precision", "at_least": {"recall": 0.6}}),
    "expected gain": (TWO, {"measure": money, "at_most": {"selection_rate": 0.1}}),
    "least cost": (TWO, {"measure": cost_measure(REVIEW)}),
    "5 classes, macro F1": (FIVE, {"operator": "macro"}),
    "10 labels, macro F1": (LABELS, {"operator": "macro"}),
    "10 labels, micro F1": (LABELS, {"operator": "micro"}),
    "2 labels a sample": (LABELS, {"operator": "macro", "labels_per_sample": 2}),
}


def error_of_rule(name, seed, n_samples=300, n_candidates=5, n_resamples=200):
    """Hold the best score and the corrected one to what the returned rule does on new samples."""
    (shares, options), rng = RULES[name], np.random.default_rng(seed)
    X, y = scored_samples(rng, shares, n_samples + 10_000, n_candidates)
    amount = rng.lognormal(sigma=0.7, size=len(y))
    train, new, given, columns = np.arange(n_samples), slice(n_samples, None), {}, None
    if "cv" in options:  # a group is three copies of a sample
        train = given["groups"] = train.repeat(3)
    if options.get("measure") is money:
        given["sample_data"], columns = {"amount": amount[train]}, {"amount": amount[new]}
    search = MeasureSearchCV(Given(), {"candidate": range(n_candidates)}, tune_threshold=True)
    try:
        search.set_params(**{"cv": 3, **options}).fit(X[train], y[train], **given)
    except NoFeasibleThresholdError:
        return None
    interval = search.corrected_score(n_resamples=n_resamples, random_state=seed)
    predicted = search.predict(X[new], sample_data=columns)
    data = {"prevalence": search.prevalence, "sample_data": columns}
    truth = score(y[new], predicted, search.measure_, search.operator_, **data)
    sign = search.measure_.sign
    return {
        "on new samples": truth,
        "optimism of best_score_": search.best_score_ - sign * truth,
        "optimism of corrected_score": sign * (interval.estimate - truth),
        "coverage": interval.low <= truth <= interval.high,
        "width": interval.high - interval.low,
    }


def rules(n_data_sets):
    print(f"{n_data_sets} data sets of 300 samples, 5 equally good candidates, 200 resamples")
    rows = {}
    for name in RULES:
        found = pd.DataFrame(filter(None, (error_of_rule(name, s) for s in range(n_data_sets))))
        error = found["optimism of corrected_score"].sem()
        rows[name] = {**found.mean(), "standard error": error, "data sets": len(found)}
    print(pd.DataFrame(rows).T.round(3).to_string())


def noise(n_data_sets):
    """Find the optimism that is left where there is the most of it: the true MCC is 0."""
    found = []
    for seed in range(n_data_sets):
        rng = np.random.default_rng(seed)
        X, y = rng.dirichlet([1, 1], (100, 20)), 1 * (rng.random(100) < 0.3)
        grid = {"candidate": range(20)}
        search = MeasureSearchCV(Given(), grid, measure="mcc", tune_threshold=True, cv=2).fit(X, y)
        interval = search.corrected_score(n_resamples=100, random_state=seed)
        found.append([search.best_score_, interval.estimate, interval.low <= 0 <= interval.high])
    table = pd.DataFrame(found, columns=["best_score_", "corrected_score", "coverage"], dtype=float)
    print(f"{n_data_sets} data sets of 100 samples, 20 candidates, 100 resamples")
    print(table.agg(["mean", "sem"]).round(3).to_string())


def correction():
    """Time the corrected score of a tuned search against its fit, where fitting is quick."""
    for n_candidates, n_samples, n_classes, target in ((20, 20_000, 2, 4), (5, 2000, 5, 25)):
        X, y = make_classification(
            n_samples, 10, n_informative=6, n_classes=n_classes, random_state=0
        )
        grid = {"var_smoothing": np.logspace(-3, 1, n_candidates)}
        search = MeasureSearchCV(GaussianNB(), grid, tune_threshold=True, random_state=0)
        fit = min(cpu_time(search.fit, X, y)[0] for _ in range(3))
        corrected = min(cpu_time(search.corrected_score)[0] for _ in range(3))
        print(
            f"{n_candidates} naive Bayes candidates, {n_samples} samples, {n_classes} classes: "
            f"corrected_score takes {corrected:.2f} s, {corrected / fit:.1f} times as long as fit "
            f"(target {target})"
        )


def speed(n_data_sets):
    """Time a search of forests against scikit-learn's, and compare their held-out F1."""
    forest = RandomForestClassifier(15, random_state=0)
    grid = {"min_samples_leaf": [1, 5], "max_features": [2, 5]}
    inner_grid = {f"estimator__{name}": values for name, values in grid.items()}
    peer = GridSearchCV(TunedThresholdClassifierCV(forest, scoring="f1"), inner_grid, scoring="f1")
    ours = MeasureSearchCV(forest, grid, tune_threshold=True, random_state=0)
    found = []
    for seed in range(n_data_sets):
        X, y, X_new, y_new = data_set(seed, 1000, 0.05)
        own = {"ours": cpu_time(ours.fit, X, y)[0], "peer": cpu_time(peer.fit, X, y)[0]}
        own["one fit"] = cpu_time(forest.fit, X, y)[0]
        own["correction"] = cpu_time(ours.corrected_score)[0]
        if not seed:
            # The nested search needs the plain one too, to have a model at the end.
            nested = own["peer"] + cpu_time(cross_val_score, peer, X, y, scoring="f1")[0]
            both = own["ours"] + own["correction"]
        own["our F1"], own["its F1"] = (f1_score(y_new, s.predict(X_new)) for s in (ours, peer))
        found.append(own)
    table = pd.DataFrame(found)
    mean, gain = table.mean(), table["our F1"] - table["its F1"]
    print(f"{n_data_sets} data sets of 1000 samples, 4 forests, 5 folds; seconds of CPU")
    print(
        f"Search: {mean['ours']:.2f} against {mean['peer']:.2f} for GridSearchCV around "
        f"TunedThresholdClassifierCV, {mean['peer'] / mean['ours']:.1f} times faster (target 4)"
    )
    print(
        f"Search and corrected score, on the first data set: {both:.2f} against {nested:.2f} for "
        f"that search nested, {nested / both:.1f} times faster (target 15)"
    )
    print(f"One fit of the forest: {mean['one fit']:.3f}. We make 21 fits, and scikit-learn 126.")
    print(
        f"Held-out F1: {mean['our F1']:.3f} against {mean['its F1']:.3f}; the difference is "
        f"{gain.mean():+.3f} with a standard error of {gain.sem():.3f}"
    )


def growth():
    """Time each method at a usual size, at ten times the samples, and ten times the candidates."""
    found = {}
    for tune in (False, True):
        for n_samples, n_candidates in ((2000, 5), (20_000, 5), (2000, 50)):
            X, y, _, _ = data_set(0, n_samples, 0.2)
            grid = {"var_smoothing": np.logspace(-3, 1, n_candidates)}
            search = MeasureSearchCV(GaussianNB(), grid, tune_threshold=tune, random_state=0)
            found[tune, n_samples, n_candidates] = {
                "fit, s": cpu_time(search.fit, X, y)[0],
                "rank, s": cpu_time(search.rank, "mcc")[0],
                "corrected_score, s": cpu_time(search.corrected_score)[0],
                "corrected_score, MB": peak_megabytes(search.corrected_score),
                "pickle, MB": len(pickle.dumps(search)) / 1e6,
            }
    table = pd.DataFrame(found).T.rename_axis(["tune_threshold", "samples", "candidates"])
    print(table.round(2).to_string())


def real(path):
    """Show the winner under each operator, on a file with the multilabel arrays X and Y."""
    with np.load(path) as arrays:
        X, Y = arrays["X"], arrays["Y"]
    grid = [
        {"model": [KNeighborsClassifier()], "model__n_neighbors": [1, 3, 5, 11, 25]},
        {"model": [OneVsRestClassifier(LogisticRegression())], "model__estimator__C": [1, 10]},
        {"model": [OneVsRestClassifier(GaussianNB())]},
    ]
    for tune in (False, True):
        pipeline = Pipeline([("model", KNeighborsClassifier())])
        cv = KFold(5, shuffle=True, random_state=0)
        search = MeasureSearchCV(pipeline, grid, tune_threshold=tune, cv=cv, random_state=0)
        search.fit(X, Y)
        print(f"tune_threshold={tune}: best macro F1 {search.best_score_:.3f}")
        print(f"  corrected: {search.corrected_score(n_resamples=200)}")
        for operator in ("micro", "macro", "weighted", "samples"):
            ranking = search.rank("f1", operator, n_resamples=500)
            params, value = ranking.iloc[0][["params", "score"]]
            n_tied = (ranking["high"] >= 0).sum() - 1
            print(f"  {operator:8} {value:.3f} {list(params.values())}, tied with {n_tied} others")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "part", choices=["speed", "errors", "rules", "noise", "growth", "real"], nargs="?"
    )
    parser.add_argument("path", nargs="?", help="the file of the real run")
    parser.add_argument("--data-sets", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    if options.part == "errors":
        errors(options.data_sets or 200)
    elif options.part == "rules":
        rules(options.data_sets or 60)
    elif options.part == "noise":
        noise(options.data_sets or 200)
    elif options.part == "growth":
        growth()
    elif options.part == "real":
        real(options.path)
    else:
        correction()
        speed(options.data_sets or 2)
    print(f"{time.process_time():.0f} s of CPU in all")
