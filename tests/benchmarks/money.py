"""The rule of expected gain beside empulse, on the four data sets that ship with it.

Run as ``python -m tests.benchmarks.money [savings] [column]``; by default both.

savings
    Needs empulse and XGBoost. In each split, one model is trained on half of the samples, the
    rules are tuned on a quarter, and the last quarter judges them. Savings are the share of the
    cost of the better constant prediction that a rule avoids; within a budget, that is to predict
    no positive. The times are those of tuning and predicting, given the model's scores.
column
    The time of ``score`` with one column, as a ratio to that with weights.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

import sklearn_aggmetrics as agg

from .timing import best_times, machine

N_SPLITS, BUDGET = 5, 0.1
COSTS = ["tp_cost", "fp_cost", "fn_cost", "tn_cost"]


def cost(tp, fp, fn, tn, *, tp_cost, fp_cost, fn_cost, tn_cost):
    return tp_cost * tp + fp_cost * fp + fn_cost * fn + tn_cost * tn


COST = agg.make_measure(cost, greater_is_better=False)


def data_sets():
    """Yield the name, the features, the truth and the costs that each data set documents."""
    from empulse import datasets

    def of_credit(given):
        return 0, given["fp_cost"], 0.75 * given["cl"], 0

    def of_bank(given):
        return 1, 1, np.maximum(1, given["balance"] * 0.25 * 0.02463333), 0

    for name, load, costs_of in [
        ("churn", datasets.load_churn_tv_subscriptions, lambda given: map(given.get, COSTS)),
        ("credit, PAKDD", datasets.load_credit_scoring_pakdd, of_credit),
        ("credit, VUB", datasets.load_vub_credit_scoring, of_credit),
        ("bank", datasets.load_upsell_bank_telemarketing, of_bank),
    ]:
        found = load(backend=pd)
        costs = pd.DataFrame(dict(zip(COSTS, costs_of(found.instance_costs), strict=True)))
        X = pd.get_dummies(found.data).to_numpy(np.float32)
        yield name, X, np.asarray(found.target, dtype=int), costs.astype(float)


class GivenScores(ClassifierMixin, BaseEstimator):
    """Its one feature is its probability."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return (X[:, 0] > 0.5) * 1


def by_gain(y, scores, costs, new_scores, new_costs, **limit):
    rule = agg.tune_rule(y, scores, COST, sample_data=costs, **limit)
    return rule.predict(new_scores, sample_data=new_costs)


def by_threshold(y, scores, costs, new_scores, new_costs, **limit):
    return new_scores >= agg.best_threshold(y, scores, COST, sample_data=costs, **limit).threshold


def by_empulse(y, scores, costs, new_scores, new_costs, **options):
    from empulse.models import CSThresholdClassifier

    model = CSThresholdClassifier(FrozenEstimator(GivenScores().fit(scores, y)), **options)
    model.fit(scores[:, None], y, **{name: costs[name].to_numpy() for name in COSTS})
    return model.predict(new_scores[:, None], **{own: new_costs[own].to_numpy() for own in COSTS})


def saved(y, predicted, costs, has_budget):
    spent, never, always = (
        agg.score(y, own, COST, sample_data=costs) for own in (predicted, 0 * y, 0 * y + 1)
    )
    return 1 - spent / (never if has_budget else min(never, always))


def one_split(X, y, costs, is_weighted, seed):
    from xgboost import XGBClassifier

    train, rest = train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=seed)
    tune, test = train_test_split(rest, test_size=0.5, stratify=y[rest], random_state=seed)
    weight = 1 / y.mean() - 1 if is_weighted else 1
    model = XGBClassifier(max_depth=3, learning_rate=0.1, scale_pos_weight=weight, n_jobs=1)
    scores = model.fit(X[train], y[train]).predict_proba(X)[:, 1].astype(float)
    problem = y[tune], scores[tune], costs.iloc[tune], scores[test], costs.iloc[test]
    budget = {"at_most": {"selection_rate": BUDGET}}
    calls = {
        "tune_rule": partial(by_gain, *problem),
        "empulse": partial(by_empulse, *problem),
        "empulse, uncalibrated": partial(by_empulse, *problem, calibrator=None),
        "one threshold": partial(by_threshold, *problem),
        "tune_rule, budget": partial(by_gain, *problem, **budget),
        "one threshold, budget": partial(by_threshold, *problem, **budget),
    }
    row = {
        name: saved(y[test], call(), costs.iloc[test], "budget" in name)
        for name, call in calls.items()
    }
    timed = {name: calls[name] for name in ("tune_rule", "empulse")}
    ours, theirs = best_times(timed, clock=time.process_time).values()
    return row | {"tune_rule, ms": 1e3 * ours, "times faster": theirs / ours}


def savings():
    rows = {
        (name, "class weights" if is_weighted else "plain"): pd.DataFrame(
            one_split(*data, is_weighted, seed) for seed in range(N_SPLITS)
        ).mean()
        for name, *data in data_sets()
        for is_weighted in (False, True)
    }
    print(f"Savings on new samples: the mean of {N_SPLITS} splits")
    print(pd.DataFrame(rows).T.round(3).to_string())


def column(size=5_000_000):
    rng = np.random.default_rng(0)
    y, predicted = rng.integers(2, size=(2, size))
    amount = rng.lognormal(4, 1, size)
    profit = agg.make_measure(lambda tp, fp, *, amount: amount * tp - 10 * (tp + fp))
    calls = {
        "column": partial(agg.score, y, predicted, profit, sample_data={"amount": amount}),
        "weights": partial(agg.score, y, predicted, "f1", sample_weight=amount),
    }
    with_column, with_weights = best_times(calls, 5, clock=time.process_time).values()
    print(f"{size:,} samples: {1e3 * with_column:.0f} ms, {with_column / with_weights:.1f} times")


if __name__ == "__main__":
    print(machine())
    parts = {"savings": savings, "column": column}
    for part in sys.argv[1:] or parts:
        print()
        parts[part]()
