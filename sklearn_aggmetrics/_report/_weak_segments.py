"""``find_weak_segments``: search some of the samples, and test what is found on the others."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._checks._input import probable_mistake
from .._checks._segments import by_argument
from .._checks._values import checked_value
from .._counting import CountTable, add_parts, count, count_noted
from .._counting._by_group import scaled
from .._findings import Finding, warn_of
from .._input import Data, Options, read_data
from .._input._segments import as_series, named_columns
from .._measures import MeasureLike, Objective, get_measure
from .._measures._influence import influence
from .._measures._measure import check_direction
from .._measures._objective import read_for
from .._measures._parser import read_one_number_operator
from .._typing import Bools, Codes
from .._uncertainty._method import Question, Settings, estimate
from .._uncertainty._models import Dataset, Predictions
from .._uncertainty._population import read_groups
from ..exceptions import brief
from ._segment_search import evidence, read_feature, rows_in, scan, search

MOST_COMBINATIONS, MOST_CONDITIONS, MOST_SEGMENTS = 50_000, 5, 50
_N_RESAMPLES = 2000
_TESTED_SHARE = 0.4  # the search has far more segments to tell apart, so it gets more samples
_LEAST_EVIDENCE = 1.5  # a segment with less on the held-out samples is not worth a test
_NUMBERS = ["value", "low", "high", "rest", "p_adjusted"]

Features = dict[Hashable, "pd.Series[Any]"]


def find_weak_segments(
    y_true: Any,
    y_pred: Any,
    features: Any,
    measure: MeasureLike = "accuracy",
    operator: str = "auto",
    *,
    max_conditions: int = 3,
    min_size: int = 30,
    confidence_level: float = 0.95,
    groups: Any = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    verbose: int = 0,
    **data: Any,
) -> pd.DataFrame:
    """Find the segments of the samples in which a measure is worse than in the rest.

    A random 60% of the samples are searched. What they suggest is measured and tested on the
    held-out 40%, so the search does not make a segment look worse than it is.

    Parameters
    ----------
    y_true, y_pred : array-like
        The truth, and the predicted labels or scores, as for :func:`score`.
    features : DataFrame, dict of columns or array-like of shape (n_samples, n_features)
        The columns that describe the samples. Numbers and dates with more than 10 distinct values
        are cut at their 10%, 25%, 50%, 75% and 90% quantiles, so make codes categorical. Of any
        other column, the 256 most common values enter segments of two conditions, and the 40 most
        common enter those of three.
    measure : str, Measure or callable, default="accuracy"
        Any measure that has a direction, and does not grow or shrink with the number of samples.
    operator : {"auto", "binary", "micro", "macro", "weighted", "samples"}, default="auto"
        As in :func:`score`. An average is over the classes that are true in the segment.
    max_conditions : int, default=3
        The most columns that describe one segment, up to 5. At most 50,000 combinations of
        columns are searched, which at the default is 66 columns.
    min_size : int, default=30
        The fewest samples in a segment, and in the rest.
    confidence_level : float, default=0.95
        The level of the intervals. The chance of any false row is at most 1 minus this.
    groups : array-like of shape (n_samples,), default=None
        Samples that are not independent, such as those of one patient. A group is never split.
    random_state : int, Generator or RandomState, default=None
        Seeds the split and the intervals.
    verbose : int, default=0
        If not 0, print progress.
    **data
        How to read the data, as for :func:`score`.

    Returns
    -------
    segments : DataFrame
        Up to 50 rows, the most convincing first, or none.

        - ``segment``: the conditions as text.
        - ``conditions``: a dict from column to value, ``pandas.Interval``, or None for missing.
        - ``n``: the number of all the samples that meet them.
        - ``value``, ``low``, ``high``: the measure in the segment, on the held-out samples.
        - ``rest``: the measure outside the segment, on the held-out samples.
        - ``p_adjusted``: the p-value of their difference, adjusted for all that were tested.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_aggmetrics import find_weak_segments
    >>> device = np.repeat(["phone", "tablet", "laptop"], 200)
    >>> y_true = np.arange(600) % 2
    >>> y_pred = np.where(device == "tablet", 0, y_true)
    >>> find_weak_segments(y_true, y_pred, {"device": device}, random_state=0)[["segment", "n"]]
                 segment    n
    0  device = 'tablet'  200
    """
    objective = Objective.read(measure, operator, "smooth_warn")
    read_one_number_operator(objective.operator)
    check_direction(objective.measure)
    settings = Settings.read(confidence_level, _N_RESAMPLES, random_state, verbose)
    columns = _read_columns(features, max_conditions, min_size)
    y_true, y_pred, options = read_for([objective.measure], y_true, y_pred, Options.read(data))
    given = read_data(y_true, y_pred, options)
    whole = count_noted(given, y_true, y_pred, options)
    whole.check_observed()
    if whole.task == "multilabel" and objective.measure is get_measure("accuracy"):
        objective = objective._replace(measure=get_measure("subset_accuracy"))  # as scikit-learn
    _check_lengths(columns, given.samples.n_given)
    others = by_argument(features, "features") | {"groups": groups}
    findings = [probable_mistake(whole, y_true, y_pred, options, others=others)]

    split = _Split(given.snapshot(), whole, objective, groups, settings)
    sizes = split.sizes
    binned = [read_feature(name, column, sizes, min_size) for name, column in columns.items()]
    candidates = scan(binned, split.searched, sizes, max_conditions, min_size, verbose)
    suggested = search(binned, split.searched, candidates)
    rows = []
    for segment in itertools.islice(suggested, MOST_SEGMENTS):
        is_inside = rows_in(segment, binned)
        text = " and ".join(binned[at].describe(own) for at, own in segment)
        conditions = {binned[at].name: binned[at].conditions[own] for at, own in segment}
        rows.append([text, conditions, sizes @ is_inside, *split.test(is_inside)])

    found = pd.DataFrame(rows, columns=["segment", "conditions", "n", *_NUMBERS])
    found = found.astype({"n": np.int64} | dict.fromkeys(_NUMBERS, np.float64))
    # Bonferroni's adjustment, in which an earlier suggestion has a larger share of the risk.
    ranks = np.arange(1, len(found) + 1)
    found["p_adjusted"] *= ranks * np.sum(1 / ranks)
    found = found[found["p_adjusted"] < settings.alpha]
    warn_of([*findings, *(split.findings if len(found) else ())])
    return found.sort_values("p_adjusted", kind="stable", ignore_index=True)


class _Split:
    """The tallies of the user's rows in each part, and the test on the held-out samples."""

    def __init__(
        self, data: Data, whole: CountTable, objective: Objective, groups: Any, settings: Settings
    ) -> None:
        samples, size = data.samples, data.samples.n_given
        self._whole, self._settings = whole, settings
        self._objective = objective = objective.for_table(whole)
        add_parts(data, whole, objective.parts)
        checked_value(whole, objective)  # refuses an operator that does not apply
        _check_free_of_size(whole, objective)
        # Some measures, such as the odds ratio, are undefined for any perfect predictions.
        self._needs_truth = _is_defined(replace(data, p=data.y), objective)
        self.findings: list[Finding] = []

        owners = samples.spread(np.arange(size))  # the row of each entry
        weights = samples.weights_of_one_copy
        weights = np.ones(len(owners)) if weights is None else weights
        copies = np.zeros(size, dtype=np.int64)
        copies[owners] = (weights > 0) * (1 if samples.repeats is None else samples.repeats)
        codes = None if groups is None else read_groups(groups, samples)
        held_out = _held_out(copies, owners, codes, settings.rng)

        if samples.is_elementwise and "samples" in objective.parts:  # an entry has no own slope
            objective = Objective(get_measure("accuracy"), "overall", "warn")
        slopes = influence(data, whole, objective)
        harm = np.bincount(owners, -objective.sign * slopes * weights, size)
        harm *= (copies @ np.abs(harm)) / (copies @ harm**2 or 1)
        tallies = np.array([harm, np.abs(harm)])
        self.searched, self.sizes = tallies * (copies - held_out), copies.astype(np.float64)
        self._unexplained = tallies * held_out  # by the segments that were found weak so far

        # The whole has the prevalence, and a part keeps its weights.
        samples = replace(samples, prevalence=None)
        if samples.repeats is not None:
            samples = replace(samples, repeats=held_out[owners]).with_weights(samples.copy_weights)
        at = np.flatnonzero(held_out[owners])
        self._data, self._owners = replace(data, samples=samples).take(at), owners[at]
        self._groups = None if codes is None else codes[at]

    def test(self, is_inside: Bools) -> list[float]:
        """Return the value, its interval, the value of the rest, and the p-value."""
        not_weak = [math.nan] * 4 + [1.0]
        if evidence(self._unexplained @ is_inside, self._unexplained.sum(axis=1)) < _LEAST_EVIDENCE:
            return not_weak
        sides = [self._part(rows) for rows in (is_inside, ~is_inside)]
        # With no positives F1 is 0 or undefined whatever the model does, which is no weakness.
        inside, objective = sides[0].models[0].data, self._objective
        if self._needs_truth and not _is_defined(replace(inside, p=inside.y), objective):
            return not_weak
        if not _is_defined(inside, objective):
            return not_weak
        questions = [Question(objective, 0), Question(objective, 1), Question(objective, 0, 1)]
        settings = self._settings._replace(verbose=0)
        answers = estimate(sides, questions, settings, over_true_classes=True)
        own, rest, difference = (np.ravel(numbers) for numbers in answers.estimates)
        p_value = difference[3] if objective.sign * difference[0] < 0 else 1.0
        if not p_value < settings.alpha:
            return not_weak
        self._unexplained *= ~is_inside
        self.findings += answers.findings
        return [*own[:3], rest[0], p_value]

    def _part(self, rows: Bools) -> Dataset:
        at = np.flatnonzero(rows[self._owners])
        groups = None if self._groups is None else self._groups[at]
        return Dataset([Predictions(self._data.take(at), self._whole)], groups)


def _held_out(
    copies: Codes, owners: Codes, groups: Codes | None, rng: np.random.Generator
) -> Codes:
    """Return how many copies of each row are kept for the test. Copies are split, groups not."""
    # A stream of its own, since data that was simulated with the same seed would follow the split.
    rng = np.random.default_rng(rng.integers(2**63))
    if groups is None:
        return np.asarray(rng.binomial(copies, _TESTED_SHARE))
    is_held_out = np.zeros(len(copies), dtype=bool)
    n_groups = int(groups.max()) + 1
    is_held_out[owners] = rng.permutation(n_groups)[groups] < _TESTED_SHARE * n_groups
    return copies * is_held_out


def _is_defined(data: Data, objective: Objective) -> bool:
    table = count(data)
    add_parts(data, table, objective.parts)
    return not np.isnan(objective._replace(undefined="exclude").value(table))


def _check_free_of_size(whole: CountTable, objective: Objective) -> None:
    objective = objective._replace(undefined="exclude")
    few, many = objective.value(scaled(whole, np.array([[0.5], [64.0]])))
    if not np.allclose(few, many, rtol=1e-6, atol=1e-12, equal_nan=True):
        raise ValueError(
            f"{objective.measure.name} changes with the number of samples, so a small segment "
            "would differ from the rest by its size alone. Pass a rate, or divide a total by "
            "tp + fp + fn + tn."
        )


def _read_columns(features: object, max_conditions: int, min_size: int) -> Features:
    for name, value in (("max_conditions", max_conditions), ("min_size", min_size)):
        if not isinstance(value, int | Integral) or isinstance(value, bool) or int(value) < 1:
            raise ValueError(f"{name} must be a whole number of 1 or more, not {brief(value)}.")
    pairs = named_columns(features, "features")
    columns = {at if name is None else name: own for at, (name, own) in enumerate(pairs)}
    if not 0 < len(columns) == len(pairs):
        raise ValueError("features must have one or more columns, each with a name of its own.")
    order = min(max_conditions, len(columns), MOST_CONDITIONS + 1)
    total = sum(math.comb(len(columns), own + 1) for own in range(order))
    if total > MOST_COMBINATIONS or order > MOST_CONDITIONS:
        raise ValueError(
            f"max_conditions={max_conditions} on {len(columns)} columns is above the limit of "
            f"{MOST_COMBINATIONS:,} combinations of at most {MOST_CONDITIONS} columns. Pass fewer "
            "columns, or a lower max_conditions."
        )
    return {name: as_series(column, "features") for name, column in columns.items()}


def _check_lengths(columns: Features, n_samples: int) -> None:
    for column in columns.values():
        if len(column) != n_samples:
            raise ValueError(
                f"y_true has {n_samples} samples but features has {len(column)}. They must have "
                "the same length, and list the same samples in the same order."
            )
