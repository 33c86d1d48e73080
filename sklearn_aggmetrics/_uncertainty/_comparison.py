"""The result of ``compare``, and how it is shown."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from .._drawing._differences import draw_differences


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores of several models and a verdict on each row, as :func:`compare` returns them.

    Attributes
    ----------
    scores : DataFrame
        A row for each (measure, operator), and a column for each model.
    verdicts : DataFrame
        The same rows, with these columns:

        - ``best`` and ``runner_up``: of tied models, the one given first is ahead. Both are
          None where some model's score is NaN.
        - ``difference``: the lead of the best, which is never negative, and 0 for a tie.
        - ``low`` and ``high``: the interval of its lead over its strongest rival.
        - ``p_value``: two-sided. It is below ``1 - confidence_level`` just when ``low > 0``.
        - ``p_adjusted``: after Holm's adjustment over all rows. Go by this one unless the
          row was chosen before the results were seen.
    flips : list of str
        The measures for which no model is best, or tied for best, under every operator.
        The leads need not be significant.
    confidence_level : float
    notes : tuple of str
        Reasons to doubt a winner, such as that the positive class has another.
    """

    scores: pd.DataFrame
    verdicts: pd.DataFrame
    flips: list[str]
    confidence_level: float
    notes: tuple[str, ...] = ()

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each lead with its interval. This needs matplotlib.

        Of two models, the first one's leads point right and the second one's left. A marker
        is filled where the lead is significant after Holm's adjustment.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, those of a new figure that is as tall as the table needs.

        Returns
        -------
        ax : matplotlib Axes
        """
        models = list(self.scores.columns)
        return draw_differences(self.verdicts, models, self.flips, self.confidence_level, ax)

    def __repr__(self) -> str:
        lines = (line.rstrip() for line in self._table().to_string().splitlines())
        return "\n".join([*lines, *(fill(note, 88) for note in self._notes())])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(escape, self._notes()))
        return f"{self._table().to_html()}\n<p>{notes}</p>"

    def _table(self) -> pd.DataFrame:
        """Write the scores and the verdicts side by side, every row of them."""
        alpha, level = 1 - self.confidence_level, f"{100 * self.confidence_level:g}%"
        rows = []
        for scores, row in zip(self.scores.to_numpy(), self.verdicts.itertuples(), strict=True):
            best, _, difference, low, high, p_value, p_adjusted = row[1:8]
            rows.append(
                [
                    *map(_number, scores),
                    "-" if np.isnan(difference) else str(best) if difference else "tie",
                    _number(difference),
                    "-" if np.isnan(low) else f"[{_number(low)}, {_number(high)}]",
                    _probability(p_value),
                    _probability(p_adjusted) + (" *" if p_adjusted < alpha else "  "),
                ]
            )
        names = [*map(str, self.scores.columns), "best", "lead", f"{level} interval", "p", "Holm  "]
        return pd.DataFrame(rows, self.scores.index, names)

    def _notes(self) -> list[str]:
        level = f"{100 * (1 - self.confidence_level):.6g}%"
        notes = [f"* Significant at {level} after Holm's adjustment."]
        if self.flips:
            notes.append(f"The best model depends on the operator for: {', '.join(self.flips)}.")
        return [*notes, *self.notes]


def _number(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.4f}" if value == 0 or 5e-5 <= abs(value) < 1e4 else f"{value:.2e}"


def _probability(value: float) -> str:
    return "-" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"
