"""``Report``: the result of ``evaluate``, and how it is shown."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._drawing._segments import Points, draw_report
from .._input._segments import find_segments
from ._text import count_text, key_texts, number_texts

_MOST_LINES = 60
_LONGEST_KEY = 40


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
    by: tuple[Any, ...] = ()
    per_label: bool = False
    confidence_level: float | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return the results as a tidy table, with a row for each value.

        Returns
        -------
        table : DataFrame
            Its columns are, in this order:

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

    def to_dict(self) -> dict[str, float]:
        """Return the results as plain floats, for an experiment logger.

        Returns
        -------
        values : dict
            A name is the measure's, with its average if it has one: "recall", "f1_macro". The
            ends of an interval and the baseline add "_low", "_high" and "_baseline". The keys
            of the segment and the label follow after slashes: "recall/2026-01-05/oak".
        """
        frame = self._frame
        places = [[f"/{text}" for text in key_texts(frame[name])] for name in self.by]
        if self.per_label:
            places.append(["" if label is None else f"/{label}" for label in frame["label"]])
        suffixes = {"value": ""} | {name: f"_{name}" for name in self._extras}
        columns = [frame[name].tolist() for name in suffixes]
        values: dict[str, float] = {}
        times: Counter[str] = Counter()
        for at, (title, *place) in enumerate(zip(_titles(frame), *places, strict=True)):
            for suffix, column in zip(suffixes.values(), columns, strict=True):
                name = title + suffix + "".join(place)
                times[name] += 1  # two keys may read alike, such as 1 and "1"
                values[name if times[name] == 1 else f"{name} ({times[name]})"] = column[at]
        return values

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the values, with their intervals and baselines. This needs matplotlib.

        Where a key is a date, the values are lines over time. Otherwise they are dots, sorted
        by the first measure. Of many segments, the best and the worst are drawn.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, those of a new figure.

        Returns
        -------
        ax : matplotlib Axes, or an array of them
            In a new figure, a measure with values above 10, such as a profit, has axes of its own.
            So has every measure if there are both dates and other keys.
        """
        frame = self._frame
        dates = next((name for name in self.by if _as_dates(frame[name]) is not None), None)
        others = [name for name in self._keys if dates is None or name != dates]
        points = Points(
            frame[["value", *self._extras]],
            np.array(_titles(frame), dtype=object),
            find_segments({name: frame[name] for name in others}, len(frame)).codes.astype(np.intp),
            lambda rows: [", ".join(filter(None, key)) for key in self._key_texts(rows, others)],
            None if dates is None else _as_dates(frame[dates]),
        )
        caption = ", ".join(map(str, others if dates is None else [dates]))
        return draw_report(points, caption, self.confidence_level, ax)

    def __repr__(self) -> str:
        table, note = self._table()
        rows = [list(table.columns), *table.to_numpy().tolist()]
        n_left = max(len(self._keys), int(table.columns[0] == "measure"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.ljust] * n_left + [str.rjust] * (len(widths) - n_left)
        lines = [
            "  ".join(pad(text, n) for pad, text, n in zip(pads, row, widths, strict=True)).rstrip()
            for row in rows
        ]
        return "\n".join([*lines, note] if note else lines)

    def _repr_html_(self) -> str:
        table, note = self._table()
        with pd.option_context("display.max_colwidth", None):
            # The class keeps MathJax from reading text between dollar signs as mathematics.
            html = table.to_html(index=False, classes="tex2jax_ignore mathjax_ignore")
        return f"{html}\n<p>{note}</p>" if note else html

    @property
    def _keys(self) -> list[Any]:
        return [*self.by, "label"] if self.per_label else list(self.by)

    @property
    def _extras(self) -> list[str]:
        names = ("low", "high", "baseline")
        return [name for name in names if name in self._frame and name not in self.by]

    def _key_texts(self, rows: Any, names: list[Any]) -> list[tuple[str, ...]]:
        columns = []
        for name in names:
            keys = self._frame[name].take(rows)
            texts = key_texts(keys)
            if self.per_label and name == "label":
                texts = ["" if label is None else str(label) for label in keys]
            columns.append([_one_line(text) for text in texts])
        return list(zip(*columns, strict=True)) if names else [()] * len(rows)

    def _table(self) -> tuple[pd.DataFrame, str]:
        """Write a line for each segment and label, and a column for each measure."""
        frame = self._frame
        if frame.empty:  # every segment has a single ordinal class, and so no label
            return frame.astype(object).rename(columns=str), ""
        # The rows of a line lie together, and start with the first measure of their kind.
        is_first = np.zeros(len(frame), dtype=bool)
        has_label = frame["label"].notna().to_numpy() if self.per_label else is_first.copy()
        for rows in (np.flatnonzero(has_label), np.flatnonzero(~has_label)):
            if len(rows):
                head = frame[["measure", "operator"]].take(rows[:1000]).drop_duplicates()
                is_first[rows[:: len(head)]] = True
        line, n_lines = is_first.cumsum() - 1, int(is_first.sum())
        notes = []
        rows = np.arange(len(frame))
        if n_lines > _MOST_LINES:
            rows = rows[(line < 10) | (line >= n_lines - 10)]
            notes.append(f"20 of {n_lines:,} lines; to_frame() has them all.")
        if self.confidence_level is not None:
            notes.insert(0, f"In brackets: {100 * self.confidence_level:g}% intervals.")

        shown, firsts = frame.take(rows), rows[is_first[rows]]
        names = [_one_line(str(name)) for name in self._keys]
        columns = [list(texts) for texts in zip(*self._key_texts(firsts, self._keys), strict=True)]
        for name in ("n", "support") if self.per_label else ("n",):
            names.append(name)
            columns.append([count_text(count) for count in frame[name].take(firsts).tolist()])
        titles, places = np.array(_titles(shown)), is_first[rows].cumsum() - 1
        for title in dict.fromkeys(titles.tolist()):
            for name, texts in self._number_columns(title, shown[titles == title]).items():
                column = np.full(len(firsts), "", dtype=object)
                column[places[titles == title]] = texts
                names.append(_one_line(name))
                columns.append(column.tolist())
        if n_lines > _MOST_LINES:
            columns = [[*column[:10], "...", *column[10:]] for column in columns]
        return pd.DataFrame(np.array(columns, dtype=object).T, columns=names), " ".join(notes)

    def _number_columns(self, title: str, rows: pd.DataFrame) -> dict[str, list[str]]:
        names = ["value", *self._extras]
        texts = np.reshape(number_texts(rows[names].to_numpy().ravel()), (-1, len(names)))
        by_name = dict(zip(names, texts.T.tolist(), strict=True))
        columns = {title: by_name["value"]}
        if "low" in by_name:
            ends = zip(by_name["value"], by_name["low"], by_name["high"], strict=True)
            columns[title] = [
                v if low == "NaN" else f"{v} [{low}, {high}]" for v, low, high in ends
            ]
        if "baseline" in by_name:
            columns["baseline"] = by_name["baseline"]
        return columns


def _titles(frame: pd.DataFrame) -> list[str]:
    """Name the measure of each row, with its average."""
    pairs = zip(frame["measure"].tolist(), frame["operator"].tolist(), strict=True)
    return [name if op in ("binary", "overall", None) else f"{name}_{op}" for name, op in pairs]


def _one_line(text: str) -> str:
    text = text if text.isprintable() else repr(text)[1:-1]
    half = _LONGEST_KEY // 2
    return text if len(text) <= _LONGEST_KEY else f"{text[: half - 1]}...{text[2 - half :]}"


def _as_dates(keys: "pd.Series[Any]") -> Any:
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
