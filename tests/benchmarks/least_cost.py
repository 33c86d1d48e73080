"""The cost of the rule of least cost on new samples, over that of the true probabilities.

python -m tests.benchmarks.least_cost
"""

import numpy as np
import pandas as pd
from scipy.special import softmax

import sklearn_aggmetrics as agg


def population(n_classes, n_samples, seed):
    """Return the true classes, and the logarithms of their true probabilities."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(np.linspace(0, -3, n_classes), 1.6, (n_samples, n_classes))
    chances = softmax(logits, axis=1)
    return (chances.cumsum(axis=1) < rng.random((n_samples, 1))).sum(axis=1), np.log(chances)


def review_costs(n_classes):
    """A miss of the rarest class costs 30, other errors 10, and a review 2 or 4."""
    costs = 10 * (1 - np.eye(n_classes))
    costs[-1] *= 3
    return pd.DataFrame(costs).assign(review=2.0 if n_classes == 2 else 4.0)


def excess(predicted, logs):
    """Return the expected cost of predictions, over the least that is possible, minus 1."""
    costs = review_costs(logs.shape[1])
    expected = np.exp(logs) @ costs.to_numpy()
    chosen = expected[np.arange(len(logs)), costs.columns.get_indexer(predicted)]
    return chosen.mean() / expected.min(axis=1).mean() - 1


MODELS = {
    "calibrated": np.exp,
    "class weights": lambda logs: softmax(logs + np.linspace(0, 2, logs.shape[1]), axis=1),
    "too sure": lambda logs: softmax(3 * logs, axis=1),
    "too unsure": lambda logs: softmax(logs / 20, axis=1),
}


def excesses(model, n_classes, n_samples, n_runs):
    """Return the mean excess of the tuned rule, and that of the scores taken as they are."""
    costs, scores_of = review_costs(n_classes), MODELS[model]
    new = population(n_classes, 5000, seed=10_000)[1]
    measure, scores, tuned = agg.cost_measure(costs), scores_of(new), []
    for seed in range(n_runs):
        y, logs = population(n_classes, n_samples, seed)
        rule = agg.tune_rule(y, scores_of(logs), measure, labels=range(n_classes))
        tuned.append(excess(rule.predict(scores), new))
    return np.mean(tuned), excess(costs.columns[(scores @ costs.to_numpy()).argmin(axis=1)], new)


if __name__ == "__main__":
    for model in MODELS:
        for n_classes in (2, 3, 10):
            found = [excesses(model, n_classes, size, 40) for size in (50, 200, 2000)]
            tuned = ", ".join(f"{own:.1%}" for own, _ in found)
            print(
                f"{model}, {n_classes} classes: {found[0][1]:.1%} untuned; "
                f"{tuned} on 50, 200 and 2000 samples"
            )
