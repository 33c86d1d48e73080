"""The input of the checks of ``diagnose``, and the findings that they return."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._counting import CountTable
from .._counting._coordinates import is_single_label
from .._evaluation._base import Evaluation
from .._findings import Finding
from .._measures import Measure
from .._measures._parser import Item
from ..exceptions import in_words


class Findings(list[Finding]):
    """A list that prints a paragraph for each finding."""

    def __repr__(self) -> str:
        paragraphs = (textwrap.fill(str(finding), 96, subsequent_indent="    ") for finding in self)
        return "\n".join(paragraphs) or "[]"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)


class Case:
    """Counted predictions, and the measures that the user plans to report."""

    def __init__(
        self, im: Evaluation, table: CountTable, items: list[Item], *, is_named: bool
    ) -> None:
        self.im, self.table, self.all_items = im, table, items
        # Most findings are about formulas of tp, fp, fn and tn that have a direction.
        self.items = [item for item in items if item.measure.input == "cells" and item.measure.sign]
        self.is_named = is_named  # False if the user left the choice of measures to us
        self.is_single_label = len(table.labels) > 1 and is_single_label(table)

    def measures(self, *operators: str) -> dict[str, Measure]:
        """Return the measures to report under any of these operators; by default, all."""
        return {
            item.name: item.measure
            for item in self.items
            if not operators or item.operator in (None, *operators)
        }


def rounding(*values: Any) -> float:
    """Return the difference that rounding, or an epsilon in a formula, can cause in such values."""
    return 1e-6 * float(np.abs(values).max()) + 1e-12


def likewise(names: Iterable[str], shown: str) -> str:
    """Name the other measures that a finding concerns, as a sentence to append."""
    others = [name for name in names if name != shown]
    return f" This also applies to {in_words(others)}." if others else ""
