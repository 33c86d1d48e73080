"""Test sets drawn from a finite population, whose true scores are therefore known exactly."""

import warnings
from typing import NamedTuple

import numpy as np

import sklearn_aggmetrics as agg

_POPULATION = 200_000


class Population(NamedTuple):
    """The truth and the predictions of three models.

    Every row comes twice, with ``model`` and ``twin`` swapped, so these two have equal scores
    under any measure. ``rival`` errs in another way, and has other scores.
    """

    y: np.ndarray
    model: np.ndarray
    twin: np.ndarray
    rival: np.ndarray
    starts: np.ndarray  # the first row of each unit, which is a group or a row, and the end
    weights: np.ndarray | None

    def matrix(self, name, rows=slice(None)):
        labels = np.arange(self.y.max() + 1) if self.y.ndim == 1 else None
        weights = None if self.weights is None else self.weights[rows]
        predicted = getattr(self, name)[rows]
        return agg.IndicatorMatrix(self.y[rows], predicted, labels=labels, sample_weight=weights)

    def sample(self, n_units, rng):
        """Return the rows of a test set, and the unit of each."""
        units = rng.integers(len(self.starts) - 1, size=n_units)
        sizes = self.starts[units + 1] - self.starts[units]
        first = np.repeat(self.starts[units] - (sizes.cumsum() - sizes), sizes)
        return first + np.arange(sizes.sum()), np.repeat(np.arange(n_units), sizes)


def population(shares, *, multilabel=False, grouped=False, weighted=False, skill=0.7):
    """Make a population with these shares of classes or labels.

    A model knows a row's answer with about the chance ``skill``, and guesses otherwise. Hard rows
    are hard for all models. A group has 2 to 20 rows, and suits each model more or less.
    """
    rng, shares = np.random.default_rng(0), np.array(shares)
    sizes = rng.integers(2, 21, _POPULATION // 11) if grouped else np.ones(_POPULATION, dtype=int)
    n_rows = sizes.sum()

    def guess(shares):
        if multilabel:
            return rng.random((n_rows, len(shares))) < shares * rng.uniform(0.5, 1.5, (n_rows, 1))
        return rng.choice(len(shares), n_rows, p=shares / shares.sum())

    def predict(skill, shares):
        fit = np.repeat(rng.uniform(0.5, 1.5, len(sizes)), sizes)
        miss = (1 - skill) * hardness * fit
        return np.where(
            rng.random(y.shape) < (miss[:, None] if multilabel else miss), guess(shares), y
        )

    y, hardness = guess(shares), np.repeat(rng.uniform(0, 2, len(sizes)), sizes)
    a, b, rival = predict(skill, shares), predict(skill, shares), predict(skill, np.sqrt(shares))
    weights = np.tile(rng.lognormal(0, 0.5, n_rows), 2) if weighted else None
    columns = (np.concatenate(pair) for pair in [(y, y), (a, b), (b, a), (rival, rival)])
    return Population(*columns, np.append(0, np.tile(sizes, 2).cumsum()), weights)


class Rates(NamedTuple):
    """Shares of the test sets, for each (measure, operator)."""

    covered: np.ndarray  # the interval holds the true score
    warned: np.ndarray  # confidence_interval warns
    missed_silently: np.ndarray  # it neither holds the true score nor warns
    lead_covered: np.ndarray  # the interval holds the true lead over the rival
    rejected: np.ndarray  # the lead over the twin has a p-value below 1 - confidence_level


def simulate(people, n_units, measures, operators, *, n_trials, groups=False, **options):
    """Draw test sets of ``n_units`` rows or groups, and see how the intervals and tests fare."""
    items = [(measure, operator) for measure in measures for operator in operators]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        true, true_rival = (
            people.matrix(name).report(measures, operators).to_numpy().ravel()
            for name in ("model", "rival")
        )
    signs = np.array([1 if agg.get_measure(m).greater_is_better else -1 for m, _ in items])
    alpha = 1 - options.get("confidence_level", 0.95)
    rng, trials = np.random.default_rng(1), []
    for _ in range(n_trials):
        rows, unit = people.sample(n_units, rng)
        model, twin, rival = (people.matrix(name, rows) for name in ("model", "twin", "rival"))
        options.update(groups=unit if groups else None, random_state=rng)
        covered, warned = [], []
        with warnings.catch_warnings(record=True) as log:
            warnings.simplefilter("always")
            for item, value in zip(items, true, strict=True):
                log.clear()
                interval = agg.confidence_interval(model, *item, **options)
                covered.append(interval.low <= value <= interval.high)
                warned.append(any(w.category is agg.MeasureWarning for w in log))
            null, other = (
                agg.compare({"model": model, "other": im}, measures, operators, **options).verdicts
                for im in (twin, rival)
            )
        lead = signs * (true - true_rival) * np.where(other["best"] == "model", 1, -1)
        lead_covered = (other["low"] <= lead) & (lead <= other["high"])
        silent = ~np.logical_or(covered, warned)
        trials.append([covered, warned, silent, lead_covered, null["p_value"] < alpha])
    return Rates(*np.mean(trials, axis=0))
