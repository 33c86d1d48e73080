"""Predictions by name, or ``Counts``, as the matrices that intervals and comparisons draw from."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from .._checks._values import Findings
from .._counting._from_counts import samples_of_table
from .._findings import Finding, naming_the_model, of_models
from .._input import Options
from .._measures import Measure
from .._measures._objective import read_for
from ..exceptions import listing
from ._base import table_of
from ._counts import Counts
from ._indicator_matrix import IndicatorMatrix, read_matrix

_OF_A_TEST_SET = ("sample_weight", "sample_count", "mask")
_Name = TypeVar("_Name", bound=Hashable)


def read_named_predictions(
    y_true: object, predictions: Mapping[_Name, object], measures: list[Measure], options: Options
) -> tuple[dict[_Name, IndicatorMatrix], list[Finding]]:
    """Read each model's predictions, and find probable mistakes.

    Where the models have their own test sets, ``y_true`` and the weights and masks are dicts too.
    """
    matrices = {}
    findings: dict[Hashable, Findings] = {}
    for name, predicted in predictions.items():
        given = {"y_true": y_true} | {key: getattr(options, key) for key in _OF_A_TEST_SET}
        own = {key: _of_model(value, key, name, predictions) for key, value in given.items()}
        true = own.pop("y_true")
        with naming_the_model(name):
            read = read_for(measures, true, predicted, options._replace(**own))
            matrices[name], mistake = read_matrix(*read)
        findings[name] = [mistake]
    return matrices, of_models(findings)


def _of_model(argument: object, keyword: str, name: Hashable, names: Collection[Hashable]) -> Any:
    if not isinstance(argument, Mapping):
        return argument
    if argument.keys() != set(names):
        raise ValueError(
            f"{keyword} is a dict, but its keys are not the models' names "
            f"({listing(list(names))}). Pass one {keyword} for all, or one for each model."
        )
    return argument[name]


def resampleable(evaluation: object, name: str = "im", groups: object = None) -> IndicatorMatrix:
    """Return an ``IndicatorMatrix`` as it is, and ``Counts`` as a matrix of the same samples.

    The samples of counts have no order, so they can't be paired with those of another model.
    """
    table = table_of(evaluation, name)
    if not isinstance(evaluation, Counts):
        assert isinstance(evaluation, IndicatorMatrix)
        return evaluation
    if groups is not None:
        raise ValueError(
            f"{name} is Counts, which don't tell which group each sample is in. Pass "
            "IndicatorMatrix(y_true, y_pred) with groups, or leave groups out."
        )
    return IndicatorMatrix._of(samples_of_table(table, name), replace(table))
