"""``Counts``: the cells of an evaluation, without its rows."""

from typing import Self

import pandas as pd

from ._averaging import AVERAGES
from ._counting import Tally
from ._evaluation import Evaluation
from ._typing import CELL_NAMES


class Counts(Evaluation):
    """The tp, fp, fn and tn of each label."""

    __slots__ = ("_stored",)
    _stored: Tally

    @classmethod
    def _of(cls, tally: Tally) -> Self:
        counts = object.__new__(cls)
        counts._stored = tally
        return counts

    def _tally(self, operator: str | None = None) -> Tally:
        if operator == "samples" and self._stored.rows is None:
            raise ValueError("These counts keep no rows, so operator='samples' is not available.")
        return self._stored

    @property
    def _default_operators(self) -> tuple[str, ...]:
        return AVERAGES if self._stored.rows is not None else AVERAGES[:-1]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each label, with the columns tp, fp, fn and tn."""
        return pd.DataFrame(self._stored.cells.T, self._stored.index, list(CELL_NAMES), copy=True)
