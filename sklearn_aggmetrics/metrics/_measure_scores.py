"""``<name>_score``: any measure as a function in scikit-learn's style."""

import functools
import inspect
import math
import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._checks._values import checked_value
from .._counting import CountTable, count, count_samples
from .._evaluation._score import score
from .._findings import caution, warn_of
from .._input import Data, Options, read_data
from .._input._containers import read
from .._input._labels import positions, read_labels
from .._measures import Measure, Objective, _registry, get_measure, resolve
from .._measures._averaging import OPERATORS, Undefined
from .._typing import Reduction
from ..exceptions import brief, did_you_mean, listing
from ._dispatch import PUBLIC_MODULE, THEIRS, AveragedScore, HandOver
from ._docstrings import describe_score, with_parameters
from ._supported_input import read_supported


class MeasureScore:
    """The ``<name>_score`` of a custom measure or an alias.

    A plain function would pickle as a name that a new process does not have. This takes its
    measure along.
    """

    __module__ = PUBLIC_MODULE

    def __init__(self, measure: Measure, name: str) -> None:
        self._function = _make_function(measure, name)
        self._arguments = (measure, name)
        functools.update_wrapper(self, self._function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> Reduction:
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"<function {self._arguments[1]}>"


def builtin_score(name: str) -> AveragedScore:
    """Make the function of a built-in measure, which pickles by its name."""
    return _make_function(get_measure(name), _function_name(name), with_example=True)


def registered_scores() -> dict[str, Measure]:
    """Return the measure for each function name that a measure or an alias gives."""
    found: dict[str, Measure] = {}
    for measure in _registry.registered():
        for name in (measure.name, *measure.aliases):
            found[f"{_registry.key(name)}_score"] = measure
            found.setdefault(_function_name(name), measure)
    for name, measure in _registry.extended().items():
        found.setdefault(_function_name(name), measure)
    return found


def _function_name(name: str) -> str:
    return re.sub(r"\W", "_", _registry.key(name)) + "_score"


def _make_function(measure: Measure, name: str, *, with_example: bool = False) -> AveragedScore:
    # pos_label=1 would make scikit-learn's scorers refuse two classes that are strings.
    def function(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = None,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: str | float = "warn",
    ) -> Any:
        undefined = _read_zero_division(zero_division)
        if measure.input == "matrix":
            given = {"labels": labels, "sample_weight": sample_weight, "undefined": undefined}
            return score(y_true, y_pred, measure, average, **given)
        labels, pos_label = _read_average(average, labels, pos_label)
        data = _encode(y_true, y_pred, sample_weight, labels, pos_label)
        table = count(data)
        if average == "samples":
            table.samples = count_samples(data, table)
        elif average == "binary":
            _check_binary(table)
        value, findings = checked_value(table, Objective(resolve(measure), average, undefined))
        # As in scikit-learn's own functions, only undefined values are warned of.
        remedy = "Set zero_division= to the value to use, or to NaN to leave such values out."
        warn_of(
            caution(own.code, own.message, remedy)
            for own in findings
            if own and own.code.startswith("undefined")
        )
        return np.array(value) if average is None else value

    function.__name__ = function.__qualname__ = name
    function.__module__ = PUBLIC_MODULE
    docstring = describe_score(measure, name, with_example=with_example)
    signature = inspect.signature(function)
    function.__doc__ = with_parameters(docstring, _note(measure), "<name>_score", signature)
    return function


def _note(measure: Measure) -> str:
    """Say how a measure's function differs from the others."""
    direction = {1: "Higher is better. ", -1: "Lower is better. ", 0: ""}[measure.sign]
    scope = "Each label is scored one-vs-rest."
    if measure.input == "matrix":
        scope = "It is a measure of the whole confusion matrix, so leave ``average`` unset."
    return f"{direction}{scope} Its fallback value is {measure.fallback}."


def _encode(y_true: Any, y_pred: Any, sample_weight: Any, labels: Any, pos_label: Any) -> Data:
    try:
        return read_supported(y_true, y_pred, sample_weight, labels, pos_label)
    except HandOver:
        pass
    # Targets that scikit-learn refuses, such as scores, get its error. read_data checks the rest.
    THEIRS["accuracy_score"](y_true, y_pred)
    y, p = (
        given.set_axis(range(given.shape[1]), axis=1) if isinstance(given, pd.DataFrame) else given
        for given in (y_true, y_pred)
    )
    true = read(y, "y_true")
    if true.is_matrix and labels is not None:
        # read_data would take other labels as new names for the columns, in their given order.
        chosen = read_labels(labels)
        if len(unknown := chosen[positions(np.arange(true.shape[1]), chosen) < 0]):
            raise ValueError(
                f"labels has {listing(unknown)}, but the labels of a matrix are its column "
                f"numbers, 0 to {true.shape[1] - 1}. To choose a table's columns by name, use "
                "sklearn_aggmetrics.score."
            )
    keywords = {"labels": labels, "pos_label": pos_label, "sample_weight": sample_weight}
    return read_data(true, p, Options.read(keywords))


def _read_zero_division(given: object) -> Undefined:
    if isinstance(given, str) and given == "warn":
        return "warn"
    if isinstance(given, Real) and not math.isinf(given):
        return "exclude" if math.isnan(given) else float(given)
    raise ValueError(
        f"Unknown zero_division={brief(given)}. Choose 'warn', a finite number to use where the "
        "measure is undefined, or NaN to leave such values out."
    )


def _read_average(average: object, labels: object, pos_label: Any) -> tuple[object, object]:
    """Return ``labels`` and ``pos_label``, with the one that ``average`` ignores set to None."""
    if not (average is None or (isinstance(average, str) and average in OPERATORS)):
        raise ValueError(
            f"Unknown average {brief(average)}.{did_you_mean(average, OPERATORS)} Choose 'binary', "
            "'micro', 'macro', 'weighted' or 'samples', or None for a value per label."
        )
    if average == "binary":
        return None, pos_label
    if pos_label is not None and not np.array_equal(pos_label, 1):
        message = (
            f"pos_label={pos_label!r} has no effect under average={average!r}. To score that "
            f"class alone, pass labels=[{pos_label!r}]."
        )
        warn_of([caution("unused_pos_label", message)], UserWarning)
    return labels, None


def _check_binary(table: CountTable) -> None:
    if table.task != "binary":
        classes = f"has {len(table.labels)} classes ({listing(table.labels)})"
        found = "is multilabel" if table.task == "multilabel" else classes
        raise ValueError(
            f"The data {found}, so average='binary' does not apply. Choose 'micro', 'macro', "
            "'weighted' or 'samples', or None for a value per label."
        )
