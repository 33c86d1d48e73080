"""Keys and numbers as text, and tables of that text for a terminal, HTML, LaTeX and Markdown."""

import math
import re
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, time
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._typing import Floats, Reduction
from ..exceptions import shortened

Columns: TypeAlias = list[tuple[Hashable, list[str]]]  # the name and the cells of each

# These HTML classes keep MathJax from reading text between dollar signs as mathematics.
NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"

_LONGEST_TEXT = 40
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# An underscore within a word is no markup, and neither is the sign in "<0.001".
_MARKDOWN = re.compile(r"[\\|*`$~&]|<(?!\d)|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])")


class TextTable(pd.DataFrame):
    """A DataFrame of text, which stays that text in LaTeX and Markdown.

    By default pandas escapes nothing, numbers the rows, and lets Markdown turn "0.800" into 0.8.
    """

    @property
    def _constructor(self) -> type["TextTable"]:
        return TextTable

    def __reduce__(self) -> Reduction:
        return pd.DataFrame, (pd.DataFrame(self),)  # a pickle names no private module

    def to_latex(self, *arguments: Any, escape: bool = True, **keywords: Any) -> Any:  # type: ignore[override]
        """Write the table as pandas does, but escaped, and without row numbers."""
        keywords = {"index": self._has_named_rows, **keywords}
        table = self._escaped(_for_latex if escape else str, keywords)
        return table.to_latex(*arguments, escape=False, **keywords)

    def to_markdown(self, *arguments: Any, **keywords: Any) -> Any:
        """Write the table as pandas does, but escaped, and without row numbers."""
        keywords = {"index": self._has_named_rows, "disable_numparse": True, **keywords}
        return self._escaped(_for_markdown, keywords).to_markdown(*arguments, **keywords)

    @property
    def _has_named_rows(self) -> bool:
        return self.index.name is not None or self.index.dtype.kind != "i"

    def _escaped(self, escape: Callable[[str], str], keywords: dict[str, Any]) -> pd.DataFrame:
        def escaped(cell: Hashable) -> Hashable:
            return escape(cell) if isinstance(cell, str) else cell

        table = pd.DataFrame(self)
        if (chosen := keywords.pop("columns", None)) is not None:
            table = table[list(chosen)]
        table = table.map(escaped).rename(index=escaped, columns=escaped)
        return table.rename_axis(index=escaped, columns=escaped)


def _for_latex(text: str) -> str:
    text = text.translate(str.maketrans(_LATEX))
    # At the start of a row, these would be read as part of the line break before it.
    return "{}" + text if text.startswith(("[", "*")) else text


def _for_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def text_table(columns: Columns) -> TextTable:
    """Make a table to write out, in which no two columns have one name."""
    table = _frame(columns)
    return TextTable(table.set_axis(numbered(table.columns), axis="columns"))


def _frame(columns: Columns) -> pd.DataFrame:
    cells = np.array([[_one_line(text) for text in texts] for _, texts in columns], dtype=object)
    names = [_one_line(str(name)) for name, _ in columns]
    return pd.DataFrame(cells.T, columns=names, dtype=object)


def for_terminal(columns: Columns, n_keys: int) -> str:
    """Align the first columns, which hold the keys, to the left, and the others to the right."""
    padded = []
    for at, (name, cells) in enumerate(_frame(columns).items()):
        texts = [short_line(str(name))]
        texts.extend(map(short_line, cells) if at < n_keys else cells)
        width = max(map(len, texts))
        padded.append([text.ljust(width) if at < n_keys else text.rjust(width) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def for_notebook(columns: Columns) -> str:
    with pd.option_context("display.max_colwidth", None):
        return _frame(columns).to_html(index=False, classes=NO_MATHEMATICS)


def numbered(names: Iterable[str]) -> list[str]:
    """Tell apart names that read alike, such as those of the keys 1 and "1"."""
    repeats: dict[str, int] = {}
    for given in names:
        name = given
        while name in repeats:
            repeats[given] += 1
            name = f"{given} ({repeats[given]})"
        repeats[name] = 1
    return list(repeats)


def _one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def short_line(text: str) -> str:
    return shortened(_one_line(text), _LONGEST_TEXT)


def key_text(key: Hashable) -> str:
    """Write the key of a segment. Its text does not depend on the others, as loggers need."""
    if pd.isna(key) is True:
        return "missing"
    if isinstance(key, datetime) and key.time() == time():
        return key.date().isoformat()
    return str(key)


def key_texts(keys: "pd.Series[Any]") -> list[str]:
    return [key_text(key) for key in keys.astype(object).tolist()]


def measure_title(name: str, operator: str | None) -> str:
    """Name a measure with its average, if it has one: "recall", "f1_macro"."""
    return name if operator in ("binary", "overall", "per_label", None) else f"{name}_{operator}"


def number_texts(values: Floats) -> list[str]:
    """Write the numbers of one measure with the same decimals, and large ones in full."""
    sizes = np.abs(values[np.isfinite(values)])
    largest = sizes.max(initial=0)
    decimals = 2 if largest >= 100 else 3
    if largest >= 100 and not (sizes % 1).any():
        decimals = 0
    elif 0 < largest < 0.1:
        decimals = 2 - math.floor(math.log10(largest))
    style = f",.{decimals}f" if decimals <= 8 and largest < 1e18 else ".2e"
    return ["NaN" if math.isnan(value) else format(value + 0.0, style) for value in values.tolist()]


def count_text(count: float) -> str:
    if math.isnan(count):
        return ""
    return f"{count:,.0f}" if count % 1 == 0 or count >= 1000 else f"{count:.4g}"
