"""What a diagnosis looks at, and what it returns."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .._counting import CountTable
from .._counting._coordinates import is_single_label
from .._evaluation._arguments import Item
from .._evaluation._base import Evaluation
from .._measures import Measure
from ..exceptions import in_words


@dataclass(frozen=True)
class Finding:
    """One way in which a result may mislead, with every measure that it concerns.

    Attributes
    ----------
    code : str
        The kind of finding, such as "inflated_floor".
    severity : {"error", "warning", "note"}
    message : str
        What was found, and what to do.
    detail : dict
        The numbers. Under "measures", if it concerns any, are those of each measure.
    """

    code: str
    severity: Literal["error", "warning", "note"]
    message: str
    detail: dict[str, Any] = field(repr=False, hash=False)

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}] {self.message}"


class Findings(list[Finding]):
    """A list that prints a paragraph for each finding."""

    def __repr__(self) -> str:
        paragraphs = (textwrap.fill(str(finding), 96, subsequent_indent="    ") for finding in self)
        return "\n".join(paragraphs) or "[]"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)


class Case:
    """An evaluation, and the measures that are to be reported of it."""

    def __init__(
        self, im: Evaluation, table: CountTable, items: list[Item], *, is_named: bool
    ) -> None:
        self.im, self.table, self.all_items = im, table, items
        # Most findings are about formulas of the cells that have a direction.
        self.items = [item for item in items if item.operator != "overall" and item.measure.sign]
        self.is_named = is_named  # False if the measures are simply all that are registered
        self.is_single_label = len(table.labels) > 1 and is_single_label(table)

    def measures(self, *operators: str) -> dict[str, Measure]:
        """Return the measures that may be reported under any of these operators, or under any."""
        return {
            item.name: item.measure
            for item in self.items
            if not operators or item.operator in (None, *operators)
        }


def rounding(*values: Any) -> float:
    """Return how far such values may be apart through rounding, or a guard against zero."""
    return 1e-6 * float(np.abs(values).max()) + 1e-12


def likewise(names: Iterable[str], shown: str) -> str:
    """Name the other measures that a finding concerns, as a sentence to append."""
    others = [name for name in names if name != shown]
    return f" Likewise {in_words(others)}." if others else ""
