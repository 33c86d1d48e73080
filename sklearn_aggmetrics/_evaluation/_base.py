"""``compute`` and ``report``, for whatever can supply a tally."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import pandas as pd

from .._counting import CountTable
from .._measures import Measure, list_measures, resolve
from .._measures._averaging import (
    AVERAGES,
    Undefined,
    check_undefined,
    evaluate,
    read_operator,
    warn_undefined,
)
from .._typing import Labels, Task


class Evaluation(ABC):
    """Counted predictions, to which any measure applies under any operator."""

    __slots__ = ()

    @abstractmethod
    def _table(self, operator: str | None = None) -> CountTable:
        """Return a tally that serves this operator, or say why there is none."""

    @property
    def _averages(self) -> tuple[str, ...]:
        return AVERAGES

    @property
    def _default_operators(self) -> tuple[str, ...]:
        """Whoever names a positive class wants its own value, which no average gives."""
        table = self._table()
        named = table.pos_label is not None and table.pos_label not in table.others.tolist()
        return ("binary",) * (named and table.task == "binary") + self._averages

    @property
    def task(self) -> Task:
        """The kind of data: "binary", "multiclass", "multilabel" or "ordinal"."""
        return self._table().task

    @property
    def labels(self) -> Labels:
        """The labels that are scored. For ordinal data, each grade but the highest."""
        return self._table().labels.copy()

    def compute(
        self,
        measure: str | Measure,
        operator: str | None = "binary",
        *,
        undefined: Undefined = "warn",
    ) -> Any:
        """Apply one measure under one operator.

        Parameters
        ----------
        measure : str or Measure
        operator : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
            As in :func:`score`.
        undefined : str or float, default="warn"
            As in :func:`score`.

        Returns
        -------
        value : float, or a Series indexed by label if ``operator`` is None
        """
        measure, operator = resolve(measure), read_operator(operator)
        check_undefined(undefined)
        return evaluate(self._table(operator), measure, operator, undefined)

    def report(
        self,
        measures: Iterable[str | Measure] | None = None,
        operators: Iterable[str] | None = None,
        *,
        undefined: Undefined = "warn",
    ) -> pd.DataFrame:
        """Apply several measures under several operators.

        Parameters
        ----------
        measures : list of str or Measure, default=None
            All registered measures by default.
        operators : list of str, default=None
            By default micro, macro, weighted and, where it can be served, samples. They come
            after binary if there are two classes and ``pos_label`` was given.
        undefined : str or float, default="warn"
            As in :func:`score`. The whole table warns at most once.

        Returns
        -------
        table : DataFrame
            A row for each measure and a column for each operator, named as they were asked for.
        """
        rows = read_measures(measures)
        columns = read_operators(self._default_operators if operators is None else operators)
        check_undefined(undefined)
        notes: list[str] = []
        values = [
            [evaluate(self._table(op), measure, op, undefined, notes) for op in columns.values()]
            for measure in rows.values()
        ]
        warn_undefined(notes)
        index = pd.Index(list(rows), name="measure")
        return pd.DataFrame(values, index, pd.Index(list(columns), name="operator"))


def read_measures(measures: Iterable[str | Measure] | str | Measure | None) -> dict[str, Measure]:
    """Return the measures asked for, by the names that they were asked for."""
    if measures is None:
        measures = list_measures()
    found: dict[str, Measure] = {}
    for given in [measures] if isinstance(measures, str) or callable(measures) else measures:
        measure = resolve(given)
        name = given if isinstance(given, str) else measure.name
        if found.setdefault(name, measure) is not measure:
            raise ValueError(f"Two different measures are named {name!r}. Rename one of them.")
    if not found:
        raise ValueError("measures is empty. Name one or more, or pass None for all.")
    return found


def read_operators(operators: Iterable[str] | str) -> dict[str, str]:
    """Return the operators of a table, by the names that they were asked for."""
    found = {}
    for given in [operators] if isinstance(operators, str) else operators:
        if (operator := read_operator(given)) is None:
            raise ValueError(
                "A table holds one number for each operator, so None is not one of them. "
                "For the value of each label, call compute(measure, None)."
            )
        found[given] = operator
    if not found:
        raise ValueError("operators is empty. Name one or more, or pass None for all.")
    return found
