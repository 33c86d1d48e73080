"""``diagnose``: the ways in which a correctly computed number may mislead."""

from typing import Any

from .._evaluation._base import Evaluation, table_of
from .._findings import Finding, caution, warn_of
from .._measures._parser import read_items
from ..exceptions import MeasureWarning
from . import _formula_checks, _result_checks
from ._findings import Case, Findings

_SEVERITIES = ("error", "warning", "note")
_CHECKS = (
    _result_checks.identity_violated,
    _result_checks.near_duplicate_labels,
    _formula_checks.cost_ratio_ignored,
    _result_checks.undefined_entries,
    _formula_checks.inflated_floor,
    _result_checks.constant_model,
    _result_checks.outside_hull,
    _formula_checks.micro_collapse,
    _formula_checks.degenerate_optimum,
    _formula_checks.not_erm_consistent,
    _result_checks.ovr_skew_drift,
    _result_checks.redundant_suite,
)


def diagnose(im: Evaluation, measures: Any = None, *, emit_warnings: bool = False) -> list[Finding]:
    """Check whether the scores that you plan to report could mislead a reader.

    Parameters
    ----------
    im : IndicatorMatrix or Counts
        The counted predictions of a model.
    measures : list of str, Measure, callable or (measure, operator), default=None
        The measures that you plan to report. By default, those of :func:`list_measures`.
        A measure that is not paired with an operator is checked under every operator.
    emit_warnings : bool, default=False
        If True, also emit each finding as a :class:`MeasureWarning` that starts with its code.

    Returns
    -------
    findings : list of Finding
        At most one finding for each code, the most serious first.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix, diagnose
    >>> im = IndicatorMatrix(range(1000), [*range(100), *range(101, 1000), 100])
    >>> diagnose(im, ["label_accuracy"])
    warning [inflated_floor] With 1000 classes, a model that is never right has a micro
        label_accuracy of 0.998, and this model has 0.9982. Report both numbers, or use f1 or mcc.
    >>> diagnose(im, [("f1", "macro")])
    []
    """
    table = table_of(im)
    items = [item.for_table(table, None) for item in read_items(measures)]
    case = Case(im, table, items, is_named=measures is not None)
    findings = Findings(finding for check in _CHECKS if (finding := check(case)))
    findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    if emit_warnings:
        for finding in findings:
            warn_of([caution(finding.code, f"{finding.code}: {finding.message}")], MeasureWarning)
    return findings
