"""The differences of a comparison, drawn as points with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._typing import Bools, Codes
from ._axes import MARKERS, get_axes, legend_entry, open_up, plain, span_of
from ._tables import key_text, measure_title, short_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROW_INCHES = 0.19
_MOST_INCHES = 200  # matplotlib refuses much taller figures


def draw_differences(
    verdicts: pd.DataFrame,
    models: list[str],
    reference: str | None,
    flips: list[str],
    confidence_level: float,
    ax: "Axes | None",
) -> "Axes":
    """Draw a line for each row of the verdicts, top down, and return the axes."""
    height = min(max(2.8, 1.6 + _ROW_INCHES * len(verdicts)), _MOST_INCHES)
    ax = get_axes(ax, figsize=(7.5, height))
    index = verdicts.index
    if reference is not None:  # the models of one score belong side by side
        rows_by_model = np.arange(len(index)).reshape(len(models) - 1, -1)
        verdicts = verdicts.iloc[rows_by_model.T.ravel()]
        index = verdicts.droplevel("model").index
    difference, low, high = (
        verdicts[column].to_numpy() for column in ("difference", "low", "high")
    )
    significant = verdicts["p_adjusted"].to_numpy() < 1 - confidence_level
    best = np.array([-1 if name is None else models.index(name) for name in verdicts["best"]])
    side = np.where((best == 1) & (len(models) == 2) & (reference is None), -1, 1)

    legend = {}
    ends = np.array([side * low, side * high])
    span = span_of([*ends, side * difference, np.zeros(len(side))])
    for label, chosen, color, marker in _series(verdicts, models, reference, best):
        if not chosen.any():
            continue
        rows = np.flatnonzero(chosen)
        ax.hlines(rows, *ends[:, rows].clip(*span), color=color, linewidth=1.5)
        faces = [color if filled else "white" for filled in significant[rows]]
        points = (side * difference)[rows], rows
        ax.scatter(*points, s=30, marker=marker, facecolors=faces, edgecolors=color, zorder=3)
        legend[label] = legend_entry(linestyle="", marker=marker, color=color)
    if "margin" in verdicts:
        limits, heights = np.outer([-1, 1], verdicts["margin"]), np.tile(range(len(index)), 2)
        (legend["margin"],) = ax.plot(limits.ravel(), heights, "|", color="0.3", markersize=9)
    hollow = legend_entry(linestyle="", marker="o", color="0.2", markerfacecolor="white")
    legend["hollow: not significant (Holm)"] = hollow
    ax.axvline(0, color="0.3", linewidth=0.8)
    open_up(ax, "x", ends, span)
    ax.legend(
        legend.values(),
        legend.keys(),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=min(len(legend), 3),
        frameon=False,
        fontsize="small",
        handletextpad=0.2,
    )

    _label_rows(ax, index, _endings(verdicts, models, reference), flips)
    caption = "Difference between the best model and its strongest rival"
    if reference is not None:
        first = plain(models[1 - models.index(reference)]) if len(models) == 2 else "each model"
        caption = f"Score of {first} minus score of {plain(reference)}"
    elif len(models) == 2:
        caption = f"In favour of {plain(models[1])} (left of 0) or {plain(models[0])} (right of 0)"
    ax.set_xlabel(f"{caption}\nwith {100 * confidence_level:g}% intervals, not adjusted")
    return ax


def _series(
    verdicts: pd.DataFrame, models: list[str], reference: str | None, best: Codes
) -> list[tuple[str, Bools, str, str]]:
    """Return the rows that are drawn alike: their name, which they are, a colour and a marker."""
    difference = verdicts["difference"].to_numpy()
    series = []
    for at, name in enumerate(models):
        if reference is None:
            label = f"{plain(name)} is better"
            chosen = (best == at) & (difference > 0)
        else:
            label = f"{plain(name)} \N{MINUS SIGN} {plain(reference)}"
            is_own = np.array([own == name for own in verdicts.index.get_level_values("model")])
            chosen = is_own & ~np.isnan(difference)
        series.append((label, chosen, f"C{at}", MARKERS[at % len(MARKERS)]))
    if reference is None:
        series.append(("tie", difference == 0, "0.45", "o"))
        series.append(("no direction", (best < 0) & (difference > 0), "0.45", "s"))
    return series


def _endings(verdicts: pd.DataFrame, models: list[str], reference: str | None) -> list[str]:
    """Name the models of each row, if there are more than two."""
    if len(models) == 2:
        return [""] * len(verdicts)
    if reference is not None:
        return [f",  {plain(name)}" for name in verdicts.index.get_level_values("model")]
    return [
        "" if first is None else f"  ({plain(first)} vs. {plain(second)})"
        for first, second in zip(verdicts["best"], verdicts["runner_up"], strict=True)
    ]


def _label_rows(ax: "Axes", index: "pd.Index[Any]", endings: list[str], flips: list[str]) -> None:
    """Name each segment, or else each measure, once, on a band that holds its rows."""
    n_keys = list(index.names).index("measure")
    bands = np.array(index.codes[: max(n_keys, 1)])  # type: ignore[attr-defined]
    first = np.append(True, np.diff(bands).any(axis=0))
    labels = []
    for row, is_first, ending in zip(index, first, endings, strict=True):
        measure, operator, *label = row[n_keys:]
        name = f"label {label[0]}" if operator == "per_label" else operator
        heading = f"{measure} (flips)" if measure in flips else measure
        if n_keys:
            heading = ", ".join(short_line(key_text(key)) for key in row[:n_keys])
            name = f"{measure}, {name}" if operator == "per_label" else measure_title(measure, name)
        labels.append(plain(f"{heading}:  {name}" if is_first else name) + ending)
    ax.set_yticks(range(len(index)), labels, fontsize="small")
    edges = np.append(np.flatnonzero(first), len(index)) - 0.5
    for top, bottom in zip(edges[1::2], edges[2::2], strict=False):
        ax.axhspan(top, bottom, color="0.5", alpha=0.1, linewidth=0, zorder=0)
    ax.set_ylim(len(index) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", alpha=0.3)
