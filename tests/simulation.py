"""Test sets drawn from a finite population, whose true scores are therefore known exactly."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._measures import resolve

_POPULATION = 200_000


class Population(NamedTuple):
    """The truth and the predictions of three models.

    Every sample comes twice, with ``model`` and ``equal`` swapped, so these two have equal scores
    under any measure. ``rival`` errs in another way, and has other scores.
    """

    y: np.ndarray
    model: np.ndarray
    equal: np.ndarray
    rival: np.ndarray
    starts: np.ndarray  # the first sample of each group, and the end; a group may be one sample
    weights: np.ndarray | None

    def matrix(self, name, samples=slice(None), **data):
        labels = np.arange(self.y.max() + 1) if self.y.ndim == 1 else None
        weights = None if self.weights is None else self.weights[samples]
        predicted = getattr(self, name)[samples]
        return agg.IndicatorMatrix(
            self.y[samples], predicted, labels=labels, sample_weight=weights, **data
        )

    def sample(self, size, rng):
        """Return the samples of a test set, and the group of each."""
        drawn = rng.integers(len(self.starts) - 1, size=size)
        sizes = self.starts[drawn + 1] - self.starts[drawn]
        first = np.repeat(self.starts[drawn] - (sizes.cumsum() - sizes), sizes)
        return first + np.arange(sizes.sum()), np.repeat(np.arange(size), sizes)


def population(shares, *, multilabel=False, grouped=False, weighted=False, skill=0.7):
    """Make a population with these shares of classes or labels.

    A model knows a sample's answer with about the chance ``skill``, and guesses otherwise. Hard
    samples are hard for all models. A group has 2 to 20 samples, and suits each model more or less.
    """
    rng, shares = np.random.default_rng(0), np.array(shares)
    sizes = rng.integers(2, 21, _POPULATION // 11) if grouped else np.ones(_POPULATION, dtype=int)
    n_samples = sizes.sum()

    def guess(shares):
        if multilabel:
            return rng.random((n_samples, len(shares))) < shares * rng.uniform(
                0.5, 1.5, (n_samples, 1)
            )
        return rng.choice(len(shares), n_samples, p=shares / shares.sum())

    def predict(skill, shares):
        fit = np.repeat(rng.uniform(0.5, 1.5, len(sizes)), sizes)
        miss = (1 - skill) * hardness * fit
        return np.where(
            rng.random(y.shape) < (miss[:, None] if multilabel else miss), guess(shares), y
        )

    y, hardness = guess(shares), np.repeat(rng.uniform(0, 2, len(sizes)), sizes)
    a, b, rival = predict(skill, shares), predict(skill, shares), predict(skill, np.sqrt(shares))
    weights = np.tile(rng.lognormal(0, 0.5, n_samples), 2) if weighted else None
    columns = (np.concatenate(pair) for pair in [(y, y), (a, b), (b, a), (rival, rival)])
    return Population(*columns, np.append(0, np.tile(sizes, 2).cumsum()), weights)


class Rates(NamedTuple):
    """Shares of the test sets, for each (measure, operator)."""

    covered: np.ndarray  # the interval holds the true score
    warned: np.ndarray  # confidence_interval warns
    missed_silently: np.ndarray  # it neither holds the true score nor warns
    difference_covered: np.ndarray  # the interval holds the true difference from the rival
    rejected: np.ndarray  # the difference from the equal model is significant
    width: np.ndarray  # not a share: the mean width of the interval of the score
    difference_width: np.ndarray  # and that of the difference from the rival


def simulate(source, size, measures, operators, *, n_trials, groups=False, **options):
    """Draw test sets of ``size`` samples or groups, and see how the intervals and tests fare."""
    items = [(measure, operator) for measure in measures for operator in operators]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        true, true_rival = (
            source.matrix(name).report(measures, operators).to_numpy().ravel()
            for name in ("model", "rival")
        )
    signs = np.array([resolve(measure).sign for measure, _ in items])
    alpha = 1 - options.get("confidence_level", 0.95)
    rng, trials = np.random.default_rng(1), []
    for trial in range(n_trials):
        samples, group = source.sample(size, rng)
        model, equal, rival = (source.matrix(name, samples) for name in ("model", "equal", "rival"))
        options.update(groups=group if groups else None, random_state=trial)
        covered, warned, widths = [], [], []
        with warnings.catch_warnings(record=True) as log:
            warnings.simplefilter("always")
            for item, value in zip(items, true, strict=True):
                log.clear()
                interval = agg.confidence_interval(model, *item, **options)
                covered.append(interval.low <= value <= interval.high)
                widths.append(interval.high - interval.low)
                warned.append(any(w.category is agg.MeasureWarning for w in log))
            null, other = (
                agg.compare({"model": model, "other": im}, measures, operators, **options).verdicts
                for im in (equal, rival)
            )
        difference = signs * (true - true_rival) * np.where(other["best"] == "model", 1, -1)
        difference_covered = (other["low"] <= difference) & (difference <= other["high"])
        silent = ~np.logical_or(covered, warned)
        rejected, difference_widths = null["p_value"] < alpha, other["high"] - other["low"]
        trials.append(
            [covered, warned, silent, difference_covered, rejected, widths, difference_widths]
        )
    return Rates(*np.mean(trials, axis=0))


def score_coverage(source, size, items, *, n_trials, prevalence=None, **options):
    """Return how often the interval of each (measure, operator) holds the true score.

    Also return the mean widths.
    """
    rng, trials = np.random.default_rng(1), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        whole = source.matrix("model", prevalence=prevalence)
        true = np.array([whole.compute(*item) for item in items])
        for trial in range(n_trials):
            im = source.matrix("model", source.sample(size, rng)[0], prevalence=prevalence)
            found = [agg.confidence_interval(im, *i, random_state=trial, **options) for i in items]
            low, high = np.transpose([(interval.low, interval.high) for interval in found])
            trials.append([(low <= true) & (true <= high), high - low])
    return np.mean(trials, axis=0)


def covered_by(draw, measures, true, *, n_trials, **options):
    """Return how often each interval holds its true value, on test sets that ``draw`` makes."""
    rng, covered = np.random.default_rng(4), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for trial in range(n_trials):
            im = draw(rng)
            found = [
                agg.confidence_interval(im, m, random_state=trial, **options) for m in measures
            ]
            covered.append([own.low <= at <= own.high for own, at in zip(found, true, strict=True)])
    return np.mean(covered, axis=0)


def audit_coverage(rates, sizes, *, n_trials, **options):
    """Label so many of the 1000 alerts, and of 9000 and 90,000 other samples, with these rates."""
    strata, stratum = np.array([1000, 9000, 90_000]), np.arange(3).repeat(sizes)
    tp, fn = strata[0] * rates[0], strata[1:] @ rates[1:]

    def draw(rng):
        y = rng.random(len(stratum)) < np.take(rates, stratum)
        return agg.IndicatorMatrix(y, stratum == 0, sample_weight=(strata / sizes)[stratum])

    true = [tp / (tp + fn), 2 * tp / (tp + fn + strata[0])]
    return covered_by(draw, ["recall", "f1"], true, n_trials=n_trials, **options)


def amounts_coverage(sigma, size, *, n_trials, **options):
    """Weigh by lognormal amounts, and judge the total that is missed and the share caught."""
    shares = np.array([0.04, 0.03, 0.01, 0.92])  # of tp, fp, fn and tn

    def draw(rng):
        cell, amounts = rng.choice(4, size, p=shares), rng.lognormal(0, sigma, size)
        return agg.IndicatorMatrix(cell % 2 == 0, cell < 2, sample_weight=amounts)

    totals = size * np.exp(sigma**2 / 2) * shares
    missed = agg.make_measure(lambda fn: fn, name="missed")
    profit = agg.make_measure(lambda tp, fp: tp - 0.1 * fp, name="profit")
    true = [totals[2], totals[0] - 0.1 * totals[1], 0.8]
    return covered_by(draw, [missed, profit, "recall"], true, n_trials=n_trials, **options)


def chunks_coverage(prevalence, size, *, n_trials, **options):
    """Judge a cost matrix where half of the few positives are missed."""
    shares = np.outer([0.5, 0, 0.5, 0], prevalence) + np.outer([0, 0.015, 0, 0.985], 1 - prevalence)

    def draw(rng):
        cell = rng.choice(4, size, p=shares[:, 0])
        return agg.IndicatorMatrix(1 - cell % 2, 1 - cell // 2, labels=[0, 1])

    cost, true = agg.cost_measure([[0, 1], [50, 0]]), [shares[1, 0] + 50 * shares[2, 0]]
    return covered_by(draw, [cost], true, n_trials=n_trials, **options)


def large_groups_coverage(n_groups, shape, *, n_trials, **options):
    """Judge groups of 200 samples, whose error rates are beta variables with a mean of 0.1."""

    def draw(rng):
        errors = rng.binomial(200, rng.beta(shape, 9 * shape, n_groups))
        counts = np.column_stack([errors, 200 - errors]).ravel()
        return agg.IndicatorMatrix([1, 1] * n_groups, [0, 1] * n_groups, sample_count=counts)

    groups = np.arange(n_groups).repeat(2)
    return covered_by(draw, ["recall"], [0.9], n_trials=n_trials, groups=groups, **options)


def images_coverage(n_images, missed, *, n_trials, **options):
    """Judge pooled Dice on lesions of log-normal size, of which this share is missed whole."""

    def draw(rng, n_images=n_images):
        sizes = rng.lognormal(3.5, 1, (n_images, 1)).clip(2, 320)
        y, chance = np.arange(400) < sizes, rng.random((n_images, 400))
        found = rng.beta(36, 4, sizes.shape) * (rng.random(sizes.shape) >= missed)
        return agg.IndicatorMatrix(y, chance < np.where(y, found, sizes / 5000), elementwise=True)

    true = draw(np.random.default_rng(0), 20_000).compute("dice", "binary")
    return covered_by(draw, ["dice"], [true], n_trials=n_trials, **options)


def paired_recalls(size, losses, wins, **options):
    """Return the verdict on a new model that misses, and finds, so many more positives."""
    y, at = np.arange(size + 100) < size, np.arange(size + 100)
    old = y & (at >= wins)
    new = y & ~((at >= wins) & (at < wins + losses))
    models = {"old": agg.IndicatorMatrix(y, old), "new": agg.IndicatorMatrix(y, new)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = agg.compare(models, "recall", "binary", reference="old", **options)
    return found.verdicts.iloc[0]


def enumerated_differences(size, rates, margin, most=12):
    """Return for each pair of chances, of a loss and of a win on a positive, the exact coverage.

    Also return how often the interval rules out a loss of more than the margin.
    """
    counts = [(a, b) for a in range(most + 1) for b in range(most + 1 - a)]
    verdicts = [paired_recalls(size, *own, random_state=at) for at, own in enumerate(counts)]
    low, high = np.transpose([own[["low", "high"]].astype(float) for own in verdicts])
    outcomes, found = [(a, b, size - a - b) for a, b in counts], []
    for loss, win in rates:
        chances = stats.multinomial.pmf(outcomes, size, [loss, win, 1 - loss - win])
        is_covered = (low <= win - loss) & (win - loss <= high)
        found.append(np.array([is_covered, low > -margin]) @ chances / chances.sum())
    return np.transpose(found)


def unpaired_rejections(sources, sizes, measures, *, n_trials, groups=False, **options):
    """Return how often each measure tells apart test sets from two equally good sources."""
    alpha = 1 - options.get("confidence_level", 0.95)
    rng, rejected = np.random.default_rng(2), []
    for _ in range(n_trials):
        models, groups_of = {}, {}
        for name, source, size in zip("ab", sources, sizes, strict=True):
            samples, groups_of[name] = source.sample(size, rng)
            models[name] = source.matrix("model", samples)
        options.update(groups=groups_of if groups else None, random_state=rng)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            verdicts = agg.compare(models, measures, paired=False, **options).verdicts
        rejected.append(verdicts["p_value"] < alpha)
    return np.mean(rejected, axis=0)


def with_rates(prevalence, recall=0.75, specificity=0.875, size=1600):
    """Make a binary population with exactly these rates, for one model."""
    negatives = (1 - prevalence) * np.array([specificity, 1 - specificity])
    counts = np.rint(size * np.append(negatives, prevalence * np.array([1 - recall, recall])))
    y, p = (np.repeat(side, counts.astype(int)) for side in ([0, 0, 1, 1], [0, 1, 0, 1]))
    return Population(y, p, p, p, np.arange(len(y) + 1), None)


class NearestMean(ClassifierMixin, BaseEstimator):
    """A classifier that is quick to fit, and reads one half of the features."""

    def __init__(self, half=0):
        self.half = half

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label, self.half :: 2].mean(0) for label in self.classes_])
        return self

    def predict(self, X):
        distances = ((X[:, None, self.half :: 2] - self.means_) ** 2).sum(axis=2)
        return self.classes_[distances.argmin(axis=1)]


def fold_rejections(cv, size, measures, *, n_trials):
    """Return how often folds tell apart two learners whose features are equally informative."""
    rng, rejected = np.random.default_rng(3), []
    for _ in range(n_trials):
        y = (rng.random(size) < 0.3).astype(int)
        X = rng.normal(0.5 * y[:, None], size=(size, 12))
        splits = list(cv.split(X, y))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            folds = {k: agg.cross_val_counts(NearestMean(k), X, y, cv=splits) for k in (0, 1)}
            rejected.append(agg.compare(folds, measures).verdicts["p_value"] < 0.05)
    return np.mean(rejected, axis=0)


def enumerated_coverage(measure, size, rates):
    """Return the exact coverage of recall or precision on ``size`` samples, at each true rate."""
    right, ends = np.arange(size + 1), []
    for tp in right:
        fp, fn = (20, size - tp) if measure == "recall" else (size - tp, 20)
        cells = [tp, fp, fn, 200]
        im = agg.IndicatorMatrix(np.repeat([1, 0, 1, 0], cells), np.repeat([1, 1, 0, 0], cells))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            interval = agg.confidence_interval(im, measure, random_state=int(tp))
        ends.append((interval.low, interval.high))
    (low, high), rates = np.transpose(ends), np.asarray(rates)[:, None]
    return (stats.binom.pmf(right, size, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)
