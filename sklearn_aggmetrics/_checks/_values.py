"""A measure's value as the user gets it, with what the checks find about it."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._counting import CountTable
from .._findings import Finding, caution
from .._input._containers import as_numbers, read
from .._measures import Measure, Objective
from .._measures._averaging import AVERAGES, score_table
from .._measures._matrix_formula import MatrixFormula
from .._measures._unequal_costs import cancelled_costs
from .._typing import Array, Bools, Label
from ..exceptions import brief, listing
from ._input import surplus_classes
from ._undefined import undefined_values

Findings = list[Finding | None]

# With fewer samples in all, or for each true class, a class may well be absent by chance.
_FEW_SAMPLES, _FEW_OF_A_CLASS = 20, 5
_NOTABLE = 0.01  # share of a value


def checked_value(
    table: CountTable, objective: Objective, *, is_choice: bool = False
) -> tuple[Any, Findings]:
    """Return a float, or a Series by label, and the findings.

    In a choice, predicting a class that the truth lacks never improves the value.
    """
    table.check_observed()
    measure, operator = objective.measure, objective.operator
    try:
        value, missing = score_table(table, measure, operator, objective.undefined)
    except ValueError:
        if operator == "binary":
            check_binary(table)
        raise
    findings = [undefined_values(table, objective, missing, is_choice=is_choice)]
    if operator is None:
        return pd.Series(value, index=table.schema.index, name=measure.name), findings
    if operator == "overall":
        return float(value), [*findings, *matrix_findings(table, measure)]
    if not is_choice:
        return float(value), [never_true_classes(table, objective), *findings]
    findings.append(cancelled_costs(table, measure, operator))
    other = objective.value_over_true_classes(table)
    if other is not None and measure.sign * other < measure.sign * value:
        return other, findings
    return float(value), findings


def check_binary(table: CountTable) -> None:
    """Refuse "binary" with the cause, if a probable mistake has made more classes of two."""
    is_refused = len(table.classes) > 2 and not table.has_positive_class
    if is_refused and (cause := surplus_classes(table)):
        raise ValueError(
            f"The data has {len(table.classes)} classes, so operator='binary' does not apply. "
            f"{cause.message} For more than two classes, choose an operator such as 'macro'."
        ) from None


def never_true_classes(table: CountTable, objective: Objective) -> Finding | None:
    """Find answers that are no class of the truth, such as refusals, and that move a mean."""
    if objective.operator != "macro" or table.weights.n_samples < _FEW_SAMPLES:
        return None
    if (other := objective.value_over_true_classes(table)) is None:
        return None
    is_true, value = table.is_true, float(objective.value(table))
    n_true = np.count_nonzero(is_true)
    if not shows_every_class(table.weights.n_samples, int(n_true)):
        return None
    if not abs(value - other) > _NOTABLE * abs(other):
        return None
    return caution(
        "never_true_classes",
        f"The macro {objective.measure.name} of {value:.3g} includes {len(is_true) - n_true} "
        f"predicted but never true ({listing(table.labels[~is_true], 3)}). Over the {n_true} "
        f"classes of y_true it is {other:.3g}.",
        "Pass labels= with the classes to average over. Other answers still count as errors.",
    )


def shows_every_class(n_samples: Array | float, n_true: Array | int) -> Bools:
    """Tell whether there are so many samples that no class is likely to be absent by chance."""
    least = np.maximum(_FEW_SAMPLES, _FEW_OF_A_CLASS * np.asarray(n_true))
    return np.asarray((np.asarray(n_true) >= 2) & (n_samples >= least))


def _far_off_the_scale(table: CountTable) -> Finding | None:
    """Find a predicted number, such as 99 for no answer, that would dominate the distances."""
    has_numbers = table.has_every_class and table.labels.dtype.kind in "iu"
    if not has_numbers or table.schema.order is not None or not table.is_true.any():
        return None
    true = table.labels[table.is_true]
    low, high = int(true.min()), int(true.max())
    reach = max(high - low, 4)  # the truth may show only a part of a scale of 1 to 5
    far = [own for own in table.labels.tolist() if max(low - own, own - high) > reach]
    if not far or not shows_every_class(table.weights.n_samples, len(true)):
        return None
    return caution(
        "never_true_classes",
        f"y_true runs from {low} to {high}, but y_pred has {listing(far, 3)}, and the measure "
        "goes by the distances between these numbers.",
        "If that stands for no answer, replace it by the rating that it should count as.",
    )


def matrix_findings(table: CountTable, measure: Measure) -> Findings:
    """Check a measure of the whole confusion matrix."""
    formula = measure.fn
    if not isinstance(formula, MatrixFormula):
        return []
    if formula.vectorized:
        goes_by_distance = "confusion" in formula.parts and measure._costs is None
        return [_far_off_the_scale(table)] if goes_by_distance else []
    if table.schema.order is not None:
        return []
    classes = table.classes.tolist()
    if len(classes) > 2 and isinstance(classes[0], str):
        given, misleads = "them in alphabetical order", formula.goes_by_position(len(classes))
    else:
        given = "only those that occur"
        misleads = _may_lack_a_class(classes) and formula.goes_by_position(len(classes) + 1)
    if not misleads:
        return []
    found = (
        f"The function depends on the order of the classes, and is given {given} "
        f"({listing(classes)}). Pass labels= with all the classes in the order that it expects, "
        "or use an ordered categorical."
    )
    return [caution("class_positions", found)]


def unused_pos_label(
    pos_label: Label, objective: Objective, *, is_multiclass: bool = False
) -> Finding | None:
    """Find a choice for one class that is made by a mean over all, with no limit on that class."""
    is_average = objective.operator in AVERAGES
    if pos_label is None or not (is_average or (is_multiclass and objective.constraints)):
        return None
    if objective.constraints.need_positive_class(objective.operator) and not is_multiclass:
        return None
    return caution(
        "unused_pos_label",
        f"The choice is by an average over the classes, so pos_label={brief(pos_label)} has no "
        "special part, in the measure or in a limit. To score one of two classes, pass "
        "operator='binary'. To hold each class to a limit, use a key such as ('recall', None). "
        "To average, leave pos_label out.",
    )


def standardised_column(columns: Mapping[str, object] | None) -> Finding | None:
    """Find a column of ``X`` that an earlier step of a pipeline seems to have scaled."""
    for name, column in (columns or {}).items():
        values = as_numbers(read(column, f"The column {brief(name)}"))
        if len(values) < _FEW_SAMPLES or values.min() >= 0:
            continue
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        summaries = (values.mean(), values.std()), (median, high - low)  # of the usual scalers
        if any(abs(centre) < 0.25 and 0.5 < spread < 1.5 for centre, spread in summaries):
            return caution(
                "standardised_column",
                f"The column {brief(name)} of X lies around 0 with a spread near 1, so it seems "
                "to be standardised, and is then no amount. Put the pipeline inside the search, "
                "or pass the original values as sample_data=.",
            )
    return None


def _may_lack_a_class(classes: list[Label]) -> bool:
    """Tell whether there is only one class, or a gap among numbers that are not evenly spaced."""
    numbers = [name for name in classes if isinstance(name, int)]
    if len(classes) < 2 or len(numbers) < len(classes):
        return len(classes) < 2
    steps = {high - low for low, high in itertools.pairwise(numbers)}
    return len(steps) > 1 or (classes[0] == 0 and steps == {2})
