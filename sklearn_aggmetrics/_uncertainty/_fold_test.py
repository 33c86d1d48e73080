"""The corrected resampled t-test of Nadeau and Bengio (2003), on the folds of cross-validation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks._values import Findings, checked_value
from .._counting import CountTable, Parts, merge
from .._counting._batched import scaled
from .._evaluation._base import Evaluation
from .._evaluation._counts import Counts
from .._evaluation._folds import Folds
from .._evaluation._same_truth import check_same_task, check_same_truth
from .._findings import caution, warn_of
from .._measures import Measure, Objective
from .._measures._averaging import AVERAGES, Undefined
from .._typing import Floats
from ..exceptions import brief, in_words
from ._bootstrap import HUGE, Pair
from ._contrasts import Contrast, Target, against_all, paired_differences
from ._limits import NO_DIFFERENCE, Difference, rounding, student_limits


class FoldMeans(Evaluation):
    """A model whose score is the mean over the folds."""

    def __init__(self, folds: Folds, every_class: CountTable) -> None:
        self._folds = [fold._table() for fold in folds]
        # A fold may lack a class, which a cost matrix or a table of labels still needs.
        self._aligned = [merge(every_class, table) for table in self._folds]
        self.pooled: Counts = sum(folds[1:], folds[0])
        self._known: dict[Any, tuple[Floats, Findings]] = {}

    @property
    def lacks_a_class(self) -> bool:
        """Whether some label is true in some of the folds only."""
        is_true = np.array([table.cells[0] + table.cells[2] > 0 for table in self._aligned])
        return bool((is_true.any(axis=0) & ~is_true.all(axis=0)).any())

    def by_fold(
        self, measure: Measure, operator: str | None, undefined: Undefined
    ) -> tuple[Floats, Findings]:
        """Return the score in each fold, and the notes on undefined values."""
        if (key := (measure, operator, undefined)) not in self._known:
            # An average is over the classes that occur in the fold, as it is under a scorer.
            tables = self._folds if operator in AVERAGES else self._aligned
            objective = Objective(measure, operator, undefined)
            values, found = zip(*(checked_value(table, objective) for table in tables), strict=True)
            each = [own for findings in found for own in findings if own]
            folds = f"in {len(each)} of the {len(tables)} folds"
            first: Findings = [replace(own, message=f"{folds}, {own.message}") for own in each[:1]]
            self._known[key] = np.array(values), first
        return self._known[key]

    def _table(self, parts: Parts = ()) -> CountTable:
        return self.pooled._table(parts)

    def _value(self, objective: Objective, *, is_choice: bool = False) -> tuple[Any, Findings]:
        operator, undefined = objective.operator, objective.undefined
        values, findings = self.by_fold(objective.measure, operator, undefined)
        counted = ~np.isnan(values) | (undefined == "propagate")
        with np.errstate(invalid="ignore"):
            mean = values.sum(axis=0, where=counted) / counted.sum(axis=0)
        value = float(mean) if operator else pd.Series(mean, self._aligned[0].schema.index)
        return value, findings


def read_folds(models: Mapping[str, Any]) -> dict[str, FoldMeans]:
    """Check that the folds of all the models come from the same splits of the same data."""
    for name, folds in models.items():
        if not isinstance(folds, Folds) or not folds._as_returned:
            raise TypeError(
                f"{brief(name)} is a {type(folds).__name__} with no record of its splits. To "
                "compare folds, pass for every model the whole list that cross_val_counts "
                "returned."
            )
        if tuple(folds) != folds._as_returned:
            raise ValueError(
                f"The folds of {brief(name)} were changed, so they no longer match their splits. "
                "Pass the list as cross_val_counts returned it."
            )
    (first, reference), *others = models.items()
    for name, folds in others:
        if folds._digests != reference._digests:
            raise ValueError(
                f"The folds of {brief(first)} and {brief(name)} come from different splits. Pass "
                "the same cv to cross_val_counts for both, with an int as random_state if it "
                "shuffles."
            )
    if len(reference) < 2:
        raise ValueError(
            "A test on folds needs two splits or more, but there is one. Pass a cv with more "
            "splits, or compare an IndicatorMatrix of each model's predictions on that test set."
        )
    pooled = {name: sum(folds[1:], folds[0]) for name, folds in models.items()}
    check_same_task(pooled)
    total = sum((pooled[name] for name, _ in others), pooled[first])._table()
    every_class = replace(scaled(total, 0.0), weights=CountTable.blank().weights)
    means = {name: FoldMeans(folds, every_class) for name, folds in models.items()}
    for name, _ in others:
        for a, b in zip(means[first]._aligned, means[name]._aligned, strict=True):
            check_same_truth({first: Counts._of(a), name: Counts._of(b)}, need_samples=False)
    return means


class FoldTest:
    """Student's t on the differences by fold, allowing for the overlap of the training sets."""

    def __init__(
        self,
        models: Sequence[FoldMeans],
        folds: Folds,
        pairs: Sequence[Pair],
        names: Sequence[str],
        alpha: float,
        undefined: Undefined,
    ) -> None:
        self._models, self._pairs, self._names = models, pairs, names
        self._alpha, self._undefined = alpha, undefined
        self._correction = sum(folds.test_sizes) / sum(folds.train_sizes)
        self._columns = {key: at for at, key in enumerate(models[0]._aligned[0].labels.tolist())}
        self._constant: list[str] = []  # these two name the scores that are affected
        self._unmatched: list[str] = []

    def replicates(self, target: Target, model: int) -> Floats:
        values, _ = self._models[model].by_fold(*self._pairs[target.pair], self._undefined)
        values = values if target.label is None else values[:, self._columns[target.label]]
        return values.clip(-HUGE, HUGE)

    def run(self, verdicts: Sequence[Sequence[Contrast]]) -> list[Difference]:
        found = [against_all([self._test(own) for own in verdict]) for verdict in verdicts]
        reasons = {
            "the difference is the same in every fold, so its variance is unknown and the p-value "
            "is only rough. Use more folds, or repeat them.": self._constant,
            "the models have no scores in different folds, or too few, so there is no test. "
            "Pass undefined='smooth', or use larger folds.": self._unmatched,
        }
        lines = [
            f"For {in_words(dict.fromkeys(names))}, {reason}"
            for reason, names in reasons.items()
            if names
        ]
        if lines:
            warn_of([caution("unreliable_test", "\n".join(lines))])
        return found

    def _test(self, contrast: Contrast) -> Difference:
        target, gap = contrast.target, contrast.gap
        first, second = (np.isnan(self.replicates(target, k)) for k in contrast[1:3])
        differences = paired_differences(self, contrast, self._pairs[target.pair][0].sign)[~first]
        if (first != second).any() or (n_folds := len(differences)) < 2:
            self._unmatched.append(self._names[target.pair])
            return NO_DIFFERENCE._replace(difference=gap)
        spread = float(differences.std(ddof=1))
        if gap and spread <= rounding(gap, differences):
            self._constant.append(self._names[target.pair])
            spread = gap  # that of a sign test
        error = spread * math.sqrt(1 / n_folds + self._correction)
        return student_limits(gap, error, error, self._alpha, n_folds - 1)
