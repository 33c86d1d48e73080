"""The result of ``compare``, and how it is shown."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from .._drawing._differences import draw_differences

_MOST_ROWS = 200  # that are shown; the default table fits
_METHODS = {
    "unpaired": "The test sets are taken to be independent.",
    "folds": "Scores are means over the folds, tested by the corrected resampled t-test.",
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores of several models and a verdict on each row, as :func:`compare` returns them.

    Attributes
    ----------
    scores : DataFrame
        A row for each (measure, operator), and a column for each model. A comparison label by
        label has the operator "per_label", and adds the level "label", which is "" elsewhere.
    verdicts : DataFrame
        The same rows. With a reference, they are repeated for each other model, under a first
        level "model". The columns are:

        - ``best`` and ``runner_up``: of tied models, the one given first is ahead. Both are
          None where some model's score is NaN, or the measure has no direction. With a
          reference, they are the row's two models.
        - ``difference``: how much better the best model is, which is never negative. Without a
          direction, it is by how much the highest score leads. With a reference, it is
          the model's score minus that of the reference.
        - ``low`` and ``high``: the interval of the difference. Of three or more models, it is
          that of the difference from the strongest rival.
        - ``p_value``: two-sided. It is below ``1 - confidence_level`` just when the interval
          excludes 0.
        - ``p_adjusted``: after Holm's adjustment over all rows. Go by this one unless the
          row was chosen before the results were seen.
    flips : list of str
        The measures for which no model is best, or tied for best, under every operator.
        The differences need not be significant, and single labels don't count.
    confidence_level : float
        The level of the intervals.
    notes : tuple of str
        What to know about the rows, such as how many predictions are of no true class.
    reference : str or None
        The model that the others were tested against.
    method : {"paired", "unpaired", "folds"}
        Whether the models were compared on the same samples, on separate test sets, or on the
        folds of a cross-validation.
    """

    scores: pd.DataFrame
    verdicts: pd.DataFrame
    flips: list[str]
    confidence_level: float
    notes: tuple[str, ...] = ()
    reference: Any = None
    method: str = "paired"

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each difference with its interval. This needs matplotlib.

        Of two models, a difference in favour of the first points right. With a reference, a
        higher score than that of the reference points right. A marker is filled where the
        difference is significant after Holm's adjustment.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, those of a new figure that is as tall as the table needs.

        Returns
        -------
        ax : matplotlib Axes
        """
        models, level = list(self.scores.columns), self.confidence_level
        return draw_differences(self.verdicts, models, self.reference, self.flips, level, ax)

    def __repr__(self) -> str:
        text = self._table().to_string(max_rows=_MOST_ROWS)
        lines = (line.rstrip() for line in text.splitlines())
        return "\n".join([*lines, *(fill(note, 88) for note in self._notes())])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(escape, self._notes()))
        return f"{self._table().to_html(max_rows=_MOST_ROWS)}\n<p>{notes}</p>"

    def _table(self) -> pd.DataFrame:
        """Write the scores and the verdicts side by side."""
        alpha, level = 1 - self.confidence_level, f"{100 * self.confidence_level:g}%"
        values, names = self.scores.to_numpy(), list(self.scores.columns)
        if self.reference is not None:
            base = names.index(self.reference)
            values = np.vstack([values[:, [k, base]] for k in range(len(names)) if k != base])
            names = ["score", self.reference]
        rows = []
        for scores, row in zip(values, self.verdicts.itertuples(), strict=True):
            best, _, difference, low, high, p_value, p_adjusted = row[1:8]
            rows.append(
                [
                    *map(_number, scores),
                    "-" if best is None else str(best) if difference else "tie",
                    _number(difference),
                    "-" if np.isnan(low) else f"[{_number(low)}, {_number(high)}]",
                    _probability(p_value),
                    _probability(p_adjusted) + (" *" if p_adjusted < alpha else "  "),
                ]
            )
        columns = [*map(str, names), "best", "difference", f"{level} interval", "p", "Holm  "]
        return pd.DataFrame(rows, self.verdicts.index, columns)

    def _notes(self) -> list[str]:
        level = f"{100 * (1 - self.confidence_level):.6g}%"
        notes = [f"* Significant at {level} after Holm's adjustment."]
        if self.method in _METHODS:
            notes.append(_METHODS[self.method])
        if self.flips:
            notes.append(f"The best model depends on the operator for: {', '.join(self.flips)}.")
        return [*notes, *self.notes]


def _number(value: float) -> str:
    if np.isnan(value):
        return "-"
    if 1e4 <= abs(value) < 1e15:  # money is not written with an exponent
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 5e-5 <= abs(value) < 1e4 else f"{value:.2e}"


def _probability(value: float) -> str:
    return "-" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"
