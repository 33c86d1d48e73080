"""``Report``: the result of ``evaluate``, and how it is shown."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._drawing._segments import Points, draw_report
from .._drawing._tables import (
    Columns,
    count_text,
    for_notebook,
    for_terminal,
    key_texts,
    measure_title,
    number_texts,
    numbered,
    short_line,
    text_table,
)
from .._typing import Array, Codes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 60  # that are printed in full
_AT_EACH_END = 10  # lines of a longer table


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A table of results, as :func:`evaluate` returns it.

    Attributes
    ----------
    by : tuple
        The names of the columns that hold the keys of the segments.
    per_label : bool
        Whether there is a value for each label.
    confidence_level : float or None
    models : tuple
        The names of the models, if the predictions were given as a dict.

    Examples
    --------
    >>> from sklearn_aggmetrics import evaluate
    >>> report = evaluate([0, 0, 1, 1], [0, 1, 1, 1], ["recall", "specificity"])
    >>> report
    n  recall  specificity
    4   1.000        0.500
    >>> report.to_dict()
    {'recall': 1.0, 'specificity': 0.5}
    """

    _frame: pd.DataFrame
    by: tuple[Hashable, ...] = ()
    per_label: bool = False
    confidence_level: float | None = None
    models: tuple[Hashable, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """Return the results as a tidy table, with a row for each value.

        Returns
        -------
        table : DataFrame
            Its columns are, in this order:

            - ``model``, if the predictions were given as a dict;
            - the keys of ``by``;
            - ``label``, with ``per_label``. It is None for a measure of the whole matrix.
            - ``measure``, and ``operator``, which is None for the value of one label;
            - ``value``;
            - ``n``: the number of observed samples in the segment, whatever they weigh;
            - ``support``, with ``per_label``: the weight of the label's positive samples;
            - ``low`` and ``high``, with ``confidence_level``;
            - ``baseline``, if it was asked for.
        """
        return self._frame.copy()

    def to_table(self) -> pd.DataFrame:
        """Return the printed table, in full, for a paper or a message.

        Returns
        -------
        table : DataFrame of str
            It has a row for each segment, label and model, and a column for each measure. Its
            ``to_latex`` and ``to_markdown`` escape the text, and leave out the row numbers.
        """
        return text_table(self._columns(np.arange(len(self._frame)), self._lines(), "{}_baseline"))

    def to_dict(self) -> dict[str, float]:
        """Return the results as plain floats, for an experiment logger.

        Returns
        -------
        values : dict
            A name is the measure's, with its average if it has one: "recall", "f1_macro". The
            ends of an interval and the baseline add "_low", "_high" and "_baseline". The keys
            of the segment, the label and the model follow after slashes: "recall/2026-01-05/oak".
        """
        rows, names = np.arange(len(self._frame)), []
        suffixes = {"value": ""} | {name: f"_{name}" for name in self._extras}
        keys = [self._texts(name, rows, prefix="/") for name in self._keys]
        for title, *place in zip(_titles(self._frame), *keys, strict=True):
            names += [title + suffix + "".join(place) for suffix in suffixes.values()]
        values = self._frame[list(suffixes)].to_numpy().ravel().tolist()
        return dict(zip(numbered(names), values, strict=True))

    def plot(self, *, ax: "Axes | None" = None) -> Any:
        """Draw the values, with their intervals and baselines. This needs matplotlib.

        Where a key is a date, the values are lines over time. Otherwise they are dots, sorted
        by the first measure. Of many segments, the best and the worst are drawn. Several models
        are drawn side by side, each in its own colour.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, those of a new figure.

        Returns
        -------
        ax : matplotlib Axes, or an array of them
            In a new figure, a measure with values above 10, such as a profit, has axes of its own.
            So has every measure if there are keys and models, or dates and other keys.
        """
        frame = self._frame
        dates = next((name for name in self.by if _as_dates(frame[name]) is not None), None)
        others = [name for name in self._places if dates is None or name != dates]
        models = self._texts("model", np.arange(len(frame))) if self.models else None
        points = Points(
            frame[["value", *self._extras]],
            np.array(_titles(frame), dtype=object),
            None if models is None else np.array(models),
            _numbers(frame, others),
            lambda rows: self._describe(others, rows),
            None if dates is None else _as_dates(frame[dates]),
        )
        caption = ", ".join(map(str, others if dates is None else [dates]))
        return draw_report(points, caption, self.confidence_level, ax)

    def __repr__(self) -> str:
        columns, note = self._printed()
        return f"{for_terminal(columns, len(self._keys))}\n{note}".rstrip()

    def _repr_html_(self) -> str:
        columns, note = self._printed()
        return f"{for_notebook(columns)}\n<p>{note}</p>" if note else for_notebook(columns)

    @property
    def _places(self) -> list[Hashable]:
        """The columns that say which samples and which label a value is of."""
        return [*self.by, "label"] if self.per_label else list(self.by)

    @property
    def _keys(self) -> list[Hashable]:
        return [*self._places, "model"] if self.models else self._places

    @property
    def _extras(self) -> list[str]:
        names = ("low", "high", "baseline")
        return [name for name in names if name in self._frame and name not in self.by]

    def _texts(self, name: Hashable, rows: Codes, prefix: str = "") -> list[str]:
        """Write one key of some rows."""
        keys = self._frame[name].take(rows)
        if self.per_label and name == "label":
            return ["" if label is None else f"{prefix}{label}" for label in keys]
        if self.models and name == "model":
            texts = dict(zip(self.models, numbered(map(str, self.models)), strict=True))
            return [prefix + texts[model] for model in keys]
        return [prefix + text for text in key_texts(keys)]

    def _describe(self, names: Sequence[Hashable], rows: Codes) -> list[str]:
        columns = [self._texts(name, rows) for name in names] or [[""] * len(rows)]
        return [
            ", ".join(short_line(text) for text in texts if text)
            for texts in zip(*columns, strict=True)
        ]

    def _lines(self) -> Codes:
        """Return the line of each row. The models of one segment and label lie together."""
        lines = _numbers(self._frame, self._keys)
        if not self.models:
            return lines
        firsts = np.unique(lines, return_index=True)[1]
        heads = self._frame.take(firsts)
        order = np.lexsort([_numbers(heads, self._places), _numbers(heads, self.by)])
        return order.argsort()[lines]

    def _printed(self) -> tuple[Columns, str]:
        """Return the table, or both ends of a long one, and the note below it."""
        lines, notes = self._lines(), []
        if self.confidence_level is not None:
            notes.append(f"In brackets: {100 * self.confidence_level:g}% intervals.")
        n_lines = lines.max(initial=-1) + 1
        if n_lines <= _MOST_LINES:
            return self._columns(np.arange(len(lines)), lines), " ".join(notes)
        rows = np.flatnonzero((lines < _AT_EACH_END) | (lines >= n_lines - _AT_EACH_END))
        columns = self._columns(rows, lines[rows])
        for _, texts in columns:
            texts.insert(_AT_EACH_END, "...")
        notes.append(f"{2 * _AT_EACH_END} of {n_lines:,} lines; to_table() has them all.")
        return columns, " ".join(notes)

    def _columns(self, rows: Codes, lines: Codes, baseline: str = "baseline") -> Columns:
        """Write some rows into their lines. ``baseline`` is a pattern for the names of those."""
        _, firsts, lines = np.unique(lines, return_index=True, return_inverse=True)
        shown = self._frame.take(rows)
        columns = [(name, self._texts(name, rows[firsts])) for name in self._keys]
        for name in ("n", "support") if self.per_label else ("n",):
            columns.append((name, [count_text(n) for n in shown[name].take(firsts).tolist()]))
        measures = _numbers(shown, ["measure", "operator"])
        for number in np.unique(measures):
            for title, texts in self._number_columns(shown[measures == number], baseline):
                column = np.full(len(firsts), "", dtype=object)
                column[lines[measures == number]] = texts
                columns.append((title, column.tolist()))
        return columns

    def _number_columns(self, rows: pd.DataFrame, baseline: str) -> Columns:
        """Write the values of one measure with their intervals, and its baselines."""
        names, [title] = ["value", *self._extras], _titles(rows.head(1))
        texts = np.reshape(number_texts(rows[names].to_numpy().ravel()), (-1, len(names)))
        by_name = dict(zip(names, texts.T.tolist(), strict=True))
        values = by_name["value"]
        if "low" in by_name:
            ends = zip(values, by_name["low"], by_name["high"], strict=True)
            values = [own if low == "NaN" else f"{own} [{low}, {high}]" for own, low, high in ends]
        if "baseline" in by_name:
            return [(title, values), (baseline.format(title), by_name["baseline"])]
        return [(title, values)]


def _numbers(frame: pd.DataFrame, names: Sequence[Hashable]) -> Codes:
    """Number the combinations of some columns, in order of appearance."""
    numbers = np.zeros(len(frame), dtype=np.intp)
    for name in names:
        codes, distinct = pd.factorize(frame[name])  # a missing key has the code -1
        numbers = pd.factorize(numbers * (len(distinct) + 1) + codes)[0]
    return numbers


def _titles(frame: pd.DataFrame) -> list[str]:
    return list(map(measure_title, frame["measure"].tolist(), frame["operator"].tolist()))


def _as_dates(keys: "pd.Series[Any]") -> Array | None:
    """Return keys that are dates as datetime64, in their own time zone; otherwise None."""
    if isinstance(keys.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        keys = keys.astype(object)
    kind = pd.api.types.infer_dtype(keys.dropna())
    if kind == "period":
        return pd.PeriodIndex(keys).to_timestamp().to_numpy()
    if kind not in ("date", "datetime", "datetime64"):
        return None
    try:
        return pd.to_datetime(keys).dt.tz_localize(None).to_numpy()
    except ValueError:  # several time zones
        return pd.to_datetime(keys, utc=True).dt.tz_localize(None).to_numpy()
