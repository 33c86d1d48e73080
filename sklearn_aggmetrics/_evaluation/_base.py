"""``compute`` and ``report``, for whatever can supply a count table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import pandas as pd

from .._checks._values import Findings, checked_value
from .._counting import CountTable, Parts
from .._findings import warn_of
from .._measures import MeasureLike, Objective
from .._measures._averaging import AVERAGES, Undefined, can_score_images, check_undefined
from .._measures._parser import read_table_rows
from .._typing import Labels, Task


class Evaluation(ABC):
    """Counted predictions, to which any measure applies under any operator."""

    __slots__ = ()

    @abstractmethod
    def _table(self, parts: Parts = ()) -> CountTable:
        """Return the count table, with these parts where the data has them."""

    @property
    def _averages(self) -> tuple[str, ...]:
        table = self._table()
        return AVERAGES[:-1] if table.is_elementwise and not can_score_images(table) else AVERAGES

    @property
    def _default_operators(self) -> tuple[str, ...]:
        """Whoever names a positive class wants its own value, which no average gives."""
        table = self._table()
        named = table.pos_label is not None and table.pos_label not in table.others.tolist()
        return ("binary", *self._averages) if named and table.has_positive_class else self._averages

    @property
    def task(self) -> Task:
        """The kind of data: "binary", "multiclass", "multilabel" or "ordinal"."""
        return self._table().task

    @property
    def labels(self) -> Labels:
        """The labels that are scored. For ordinal data, each class but the highest."""
        return self._table().labels.copy()

    def compute(
        self,
        measure: MeasureLike,
        operator: str | None = "binary",
        *,
        undefined: Undefined = "warn",
    ) -> Any:
        """Apply one measure under one operator.

        Parameters
        ----------
        measure : str, Measure or callable
            A measure's name, a measure, or a formula of tp, fp, fn and tn.
        operator : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
            How to average over the labels. "binary" scores the positive one of two classes, and
            None gives a value for each label. A measure of the whole matrix takes no operator.
        undefined : str or float, default="warn"
            The :ref:`rule <undefined>` for values where the formula is undefined: "warn",
            "fallback", "smooth", "exclude", "propagate", or a number to use.

        Returns
        -------
        value : float, or a Series indexed by label if ``operator`` is None
        """
        objective = Objective.read(measure, operator, undefined).for_table(self._table())
        value, findings = self._value(objective)
        warn_of(findings)
        return value

    def report(
        self,
        measures: Any = None,
        operators: Iterable[str] | None = None,
        *,
        undefined: Undefined = "warn",
    ) -> pd.DataFrame:
        """Apply several measures under several operators.

        Parameters
        ----------
        measures : list of str, Measure, callable or (measure, operator), default=None
            By default, every registered formula of tp, fp, fn and tn.
        operators : list of str, default=None
            By default micro, macro, weighted and, where it can be served, samples. They come
            after binary if there are two classes and ``pos_label`` was given.
        undefined : str or float, default="warn"
            The :ref:`rule <undefined>` for values where the formula is undefined. The whole
            table warns at most once.

        Returns
        -------
        table : DataFrame
            A row for each measure and a column for each operator, named as they were asked for.
            A measure of the whole confusion matrix has its value in the column "overall".
        """
        rows = read_table_rows(self._table(), measures, operators, self._default_operators)
        check_undefined(undefined)
        values, findings = {}, []
        for key, measure, operator in rows:
            values[key], found = self._value(Objective(measure, operator, undefined))
            findings += found
        warn_of(findings)
        names, columns = (list(dict.fromkeys(side)) for side in zip(*values, strict=True))
        return pd.DataFrame(
            [[values.get((name, column), math.nan) for column in columns] for name in names],
            pd.Index(names, name="measure"),
            pd.Index(columns, name="operator"),
        )

    def _value(self, objective: Objective, *, is_choice: bool = False) -> tuple[Any, Findings]:
        return checked_value(self._table(objective.parts), objective, is_choice=is_choice)

    def _share_of_right_entries(self) -> float:
        """Return the accuracy of multilabel data, which is the top-k accuracy under ``top_k``."""
        is_top_k = self._table().dependence == "top k"
        return float(self.compute("recall" if is_top_k else "label_accuracy", "micro"))


def table_of(evaluation: object, name: str = "im") -> CountTable:
    """Return the count table of an ``IndicatorMatrix`` or of ``Counts``."""
    if not isinstance(evaluation, Evaluation):
        raise TypeError(
            f"{name} is of type {type(evaluation).__name__}. Pass IndicatorMatrix(y_true, y_pred), "
            "or Counts."
        )
    table = evaluation._table()
    table.check_observed()
    return table
