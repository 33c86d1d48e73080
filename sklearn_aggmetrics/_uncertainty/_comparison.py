"""The result of ``compare``, and how it is shown."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._drawing._differences import draw_differences
from .._drawing._tables import (
    NO_MATHEMATICS,
    Columns,
    count_text,
    for_notebook,
    for_terminal,
    key_texts,
    measure_title,
    text_table,
)
from ..exceptions import brief, in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 200  # that are shown; the default table fits
_MOST_VERDICTS = 20  # that are shown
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
        With ``by``, the keys of the segments are the first levels.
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
          that of the difference from the strongest rival: each end is the lowest against any.
        - ``p_value``: two-sided, and the largest against any rival. It is below
          ``1 - confidence_level`` just when the interval excludes 0.
        - ``p_adjusted``: after Holm's adjustment over all rows. Go by this one unless the
          row was chosen before the results were seen.
        - ``n``, with ``by`` or ``margin``: the number of samples, whatever they weigh.
        - ``margin`` and ``verdict``, with ``margin``. The verdict is "pass" where the interval
          rules out a loss of more than the margin; else "fail" where the model is worse by
          ``p_adjusted``; else "undecided". For a measure with no direction, a change to either
          side is a loss. A row with no interval, or with one of no width, never passes.
        - ``n_needed``, with ``margin``: roughly at which ``n`` an undecided row is decided, if
          its difference stays. It is NaN for folds, and for totals such as a profit.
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
    reference: str | None = None
    method: str = "paired"

    @property
    def passed(self) -> bool:
        """Whether every row passes. This needs ``margin``."""
        if not self._has_margin:
            raise AttributeError(
                "The comparison has no margin, so there is nothing to pass. Give compare the "
                "largest loss that you accept, as with margin=0.02, and a reference."
            )
        return bool((self.verdicts["verdict"] == "pass").all())

    def to_table(self) -> pd.DataFrame:
        """Return the printed table, with all the rows of ``verdicts``, for a paper or a message.

        Returns
        -------
        table : DataFrame of str
            Its ``to_latex`` and ``to_markdown`` escape the text, and leave out the row numbers.
        """
        if self._has_margin:
            return text_table(self._verdict_columns(None)[0])
        keys = self.verdicts.index.to_frame(index=False)
        columns = [(name, key_texts(column)) for name, column in keys.items()]
        for name, cells in self._table().items():
            columns.append((str(name).strip(), [cell.rstrip() for cell in cells]))
        return text_table(columns)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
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

    def __bool__(self) -> bool:
        return self.passed if self._has_margin else True  # or assert would let a failure through

    def __repr__(self) -> str:
        if self._has_margin:
            outcome, columns, n_keys, notes = self._outcome()
            lines = [fill(outcome, 88), for_terminal(columns, n_keys)]
            return "\n".join([*lines, *(fill(note, 88) for note in notes)])
        text = self._table().to_string(max_rows=_MOST_ROWS)
        lines = [line.rstrip() for line in text.splitlines()]
        return "\n".join([*lines, *(fill(note, 88) for note in self._notes())])

    def _repr_html_(self) -> str:
        if self._has_margin:
            outcome, columns, _, notes = self._outcome()
            return "\n".join([_paragraph([outcome]), for_notebook(columns), _paragraph(notes)])
        table = self._table().to_html(max_rows=_MOST_ROWS, classes=NO_MATHEMATICS)
        return f"{table}\n{_paragraph(self._notes())}"

    @property
    def _has_margin(self) -> bool:
        return "verdict" in self.verdicts

    def _outcome(self) -> tuple[str, Columns, int, list[str]]:
        """Return the outcome, the rows that decide it first, their number of keys, and notes."""
        verdict, size = self.verdicts["verdict"], len(self.verdicts)
        n_failed, n_undecided = (verdict == "fail").sum(), (verdict == "undecided").sum()
        word, parts = "Passed", []
        if n_undecided:
            word = "Undecided"
            parts.append(f"{n_undecided:,} {'is' if n_undecided == 1 else 'are'} undecided")
        if n_failed:
            word = "Failed"
            parts.insert(0, f"{n_failed:,} {'fails' if n_failed == 1 else 'fail'}")
        rows = f"Of {size:,} rows, {in_words(parts)}" if parts else "Every row passes"
        margins = self.verdicts["margin"].unique()
        outcome = f"{word} against {brief(self.reference)}"
        if len(margins) == 1:
            outcome += f" with a margin of {margins[0]:,.10g}"
        outcome += f". {rows}." if size > 1 else "."

        columns, n_keys = self._verdict_columns(_MOST_VERDICTS)
        notes = self._notes()[1:]  # no row has a star
        if size > _MOST_VERDICTS:
            notes.insert(0, f"{_MOST_VERDICTS} of {size:,} rows; to_table() has them all.")
        return outcome, columns, n_keys, notes

    def _verdict_columns(self, n_rows: int | None) -> tuple[Columns, int]:
        """Write what each verdict rests on, the worst first. Also return the number of keys."""
        verdicts, table = self.verdicts, self._table()
        keys = {name: key_texts(own) for name, own in verdicts.index.to_frame(index=False).items()}
        keys["measure"] = list(map(measure_title, keys["measure"], keys.pop("operator")))
        shown: Columns = [(name, cells.tolist()) for name, cells in table.items()]
        score, reference, _, difference, interval, *_ = shown
        if len(self.scores.columns) == 2:  # the only other model names the column of its scores
            score = keys.pop("model")[0], score[1]
        columns: Columns = list(keys.items())
        columns.append(("verdict", verdicts["verdict"].tolist()))
        columns.append(("n", [count_text(n) for n in verdicts["n"].tolist()]))
        columns += [score, reference, difference, interval]
        if verdicts["margin"].nunique() > 1:
            columns.append(("margin", [f"{margin:,.10g}" for margin in verdicts["margin"]]))
        if verdicts["n_needed"].notna().any():
            columns.append(("n_needed", [count_text(n) for n in verdicts["n_needed"].tolist()]))
        order = np.lexsort([verdicts["verdict"] != kind for kind in ("undecided", "fail")])
        columns = [(name, [texts[at] for at in order[:n_rows]]) for name, texts in columns]
        return columns, len(keys) + 1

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
            winner = str(best) if difference else "tie"
            rows.append(
                [
                    *map(_number, scores),
                    "-" if best is None else winner,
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


def _paragraph(lines: list[str]) -> str:
    return f'<p class="{NO_MATHEMATICS}">{"<br>".join(map(escape, lines))}</p>'


def _number(value: float) -> str:
    if np.isnan(value):
        return "-"
    if 1e4 <= abs(value) < 1e15:  # money is not written with an exponent
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 5e-5 <= abs(value) < 1e4 else f"{value:.2e}"


def _probability(value: float) -> str:
    if np.isnan(value):
        return "-"
    return "<0.001" if value < 0.001 else f"{value:.3f}"
