"""The corrected resampled t-test of Nadeau and Bengio (2003), on the folds of cross-validation."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks._values import Findings, checked_value
from .._counting import CountTable, Parts, merge
from .._counting._by_group import scaled
from .._evaluation._base import Evaluation
from .._evaluation._counts import Counts
from .._evaluation._folds import Folds
from .._evaluation._same_truth import check_same_task, check_same_truth
from .._findings import Finding, caution
from .._measures import Objective
from .._measures._averaging import AVERAGES, values_of
from .._typing import Bools, Floats
from ..exceptions import brief, in_words
from ._ends import HUGE, agreeing, finished, rounding, student
from ._method import Answers, Question
from ._population import ratio


class FoldMeans(Evaluation):
    """A model whose score is the mean over the folds."""

    def __init__(self, folds: Folds, pooled: Counts, every_class: CountTable) -> None:
        self.pooled = pooled
        # The training sets overlap, so the folds' scores vary less than independent ones would.
        self.correction = sum(folds.test_sizes) / sum(folds.train_sizes)
        self._folds = [fold._table() for fold in folds]
        # A fold may lack a class, which a cost matrix or a table of labels still needs.
        self._aligned = [merge(every_class, table) for table in self._folds]
        self._known: dict[Hashable, tuple[Floats, Findings]] = {}

    @property
    def lacks_a_class(self) -> bool:
        """Whether some label is true in some of the folds only."""
        is_true = np.array([table.cells[0] + table.cells[2] > 0 for table in self._aligned])
        return bool((is_true.any(axis=0) & ~is_true.all(axis=0)).any())

    def by_fold(self, objective: Objective) -> tuple[Floats, Findings]:
        """Return the score in each fold, and the findings of the first fold that has any."""
        key = objective.measure, objective.operator, objective.undefined
        if key not in self._known:
            # An average is over the classes that are true in the fold.
            tables = self._folds if objective.operator in AVERAGES else self._aligned
            values = []
            found: dict[str, list[Finding]] = {}
            of_unknown: Findings = []
            for table in tables:
                value, findings = checked_value(table, objective, is_choice=True)
                if objective.compares_over_true_classes:
                    other = objective.value_over_true_classes(table)
                    value = value if other is None else other
                elif objective.operator == "micro":
                    value = objective.value(table)
                elif (is_unknown := _has_no_value(table, objective)).any():
                    value, findings, of_unknown = np.where(is_unknown, np.nan, value), [], findings
                values.append(value)
                for finding in filter(None, findings):
                    found.setdefault(finding.code, []).append(finding)
            firsts: Findings = [_in_folds(each, len(tables)) for each in found.values()]
            if np.isnan(values).all(axis=0).any():  # no fold is left to give a value
                firsts += of_unknown
            self._known[key] = np.array(values), firsts
        return self._known[key]

    def _table(self, parts: Parts = ()) -> CountTable:
        return self.pooled._table(parts)

    def _value(
        self, objective: Objective, *, is_choice: bool = False
    ) -> tuple["float | pd.Series[float]", Findings]:
        values, findings = self.by_fold(objective)
        counted = ~np.isnan(values) | (objective.undefined == "propagate")
        with np.errstate(invalid="ignore"):
            mean = values.sum(axis=0, where=counted) / counted.sum(axis=0)
        if objective.operator is None:
            return pd.Series(mean, self._aligned[0].schema.index), findings
        return float(mean), findings


def _has_no_value(table: CountTable, objective: Objective) -> Bools:
    """Mark the values that are undefined where the truth lacks a class, as recall may be.

    A fallback value would pass for a tie of the models, and so shrink their difference.
    """
    is_default_rule = objective.undefined in ("warn", "smooth_warn")
    if objective.operator not in ("binary", None) or not is_default_rule:
        return np.asarray(False)
    cells = table.positive_cells()[..., 0] if objective.operator else table.cells
    tp, fp, fn, tn = cells
    lacks_a_class = (tp + fn == 0) | (fp + tn == 0)
    return np.asarray(lacks_a_class & values_of(cells, objective.measure, "exclude").undefined)


def _in_folds(findings: list[Finding], n_folds: int) -> Finding:
    first = findings[0]
    if not first.code.startswith("undefined"):
        return first
    return replace(first, message=f"in {len(findings)} of the {n_folds} folds, {first.message}")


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
    means = {name: FoldMeans(folds, pooled[name], every_class) for name, folds in models.items()}
    for name, _ in others:
        for a, b in zip(means[first]._aligned, means[name]._aligned, strict=True):
            check_same_truth({first: Counts._of(a), name: Counts._of(b)}, need_samples=False)
    return means


def differences_on_folds(
    models: Sequence[FoldMeans], questions: Sequence[Question], alpha: float
) -> Answers:
    """Use Student's t on the differences by fold, allowing for the overlap of the training sets."""
    estimates, constant, unmatched = [], [], []
    for objective, *numbers in questions:
        by_fold = [models[at].by_fold(objective)[0] for at in numbers if at is not None]
        scores = np.reshape(by_fold, (2, len(by_fold[0]), 1, -1)).clip(-HUGE, HUGE)
        slack = rounding(np.nan_to_num(np.concatenate(scores)))
        differences = np.where(abs(scores[0] - scores[1]) <= slack, 0, scores[0] - scores[1])
        is_scored = ~np.isnan(differences)
        n_folds = is_scored.sum(axis=0)
        has_test = (n_folds > 1) & (np.isnan(scores[0]) == np.isnan(scores[1])).all(axis=0)
        mean = ratio(differences.sum(axis=0, where=is_scored), n_folds)
        mean[np.abs(mean) <= slack] = 0
        squares = ((differences - mean) ** 2).sum(axis=0, where=is_scored)
        spread = np.sqrt(ratio(squares, n_folds - 1))
        is_constant = has_test & (mean != 0) & (spread <= slack)
        spread = np.where(is_constant, np.abs(mean), spread)  # that of a sign test
        error = spread * np.sqrt(1 / n_folds.clip(min=1) + models[0].correction)
        freedom = (n_folds - 1).clip(min=1)
        found = student(mean, np.array([mean] * 2), np.array([error] * 2), alpha, freedom)
        estimates.append(finished(agreeing(found, alpha), has_test))
        name = f"{objective.measure.name} ({objective.operator or 'per label'})"
        if is_constant.any():
            constant.append(name)
        if (~has_test & (n_folds > 0)).any():
            unmatched.append(name)
    reasons = {
        "the difference is the same in every fold, so its variance is unknown and the p-value "
        "is only rough. Use more folds, or repeat them.": constant,
        "the models have no scores in different folds, or too few, so there is no test. "
        "Pass undefined='smooth', or use larger folds.": unmatched,
    }
    findings = [
        caution("unreliable_test", f"For {in_words(dict.fromkeys(names))}, {reason}")
        for reason, names in reasons.items()
        if names
    ]
    return Answers(np.zeros(1, dtype=np.intp), models[0]._aligned[0].labels, estimates, findings)


def other_pooled_winner(
    models: Mapping[str, FoldMeans], objectives: Sequence[Objective]
) -> Finding | None:
    """Find scores that another model wins on the pooled folds, where some folds lack a class."""
    if not any(model.lacks_a_class for model in models.values()):
        return None
    found = []
    for objective in objectives:
        if objective.operator is None or not objective.sign:
            continue
        means = [model._value(objective)[0] for model in models.values()]
        pooled = [model.pooled._value(objective, is_choice=True)[0] for model in models.values()]
        gains = np.nan_to_num(objective.sign * np.array([means, pooled]), nan=-np.inf)
        is_best = np.isclose(gains, gains.max(axis=1, keepdims=True), rtol=1e-12, atol=1e-15)
        if not is_best.all(axis=0).any():
            best = list(models)[gains[1].argmax()]
            found.append(f"{best!r} wins {objective.measure.name} ({objective.operator})")
    if not found:
        return None
    return caution(
        "other_pooled_winner",
        "Some folds lack a class, which distorts the mean over the folds. On the pooled folds, "
        f"{in_words(found)}. Use larger, stratified folds.",
    )
