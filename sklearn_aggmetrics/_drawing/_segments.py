"""The values of a report with their intervals: lines over time, or sorted dots."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from .._optional import require
from .._typing import Array, Codes
from ._axes import MARKERS, legend_entry, open_up, plain, span_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

Legend = list[tuple["Line2D", str]]

_MOST_DOTS = 40  # lines of a dot plot
_MOST_LINES = 20
_LARGE = 10  # a measure with greater values, such as a profit, would flatten the others
_MOST_MARKED = 60  # dates of a line that has markers
_STYLES = ("-", "--", "-.")


class Points(NamedTuple):
    """What is drawn, with an entry for each value."""

    numbers: pd.DataFrame  # the column value, and perhaps low, high and baseline
    measures: Array  # their names
    models: Array | None  # likewise
    segments: Codes  # numbered from 0, by their keys other than the date
    describe: Callable[[Codes], list[str]]  # names the segments of the values at some positions
    dates: Array | None

    def take(self, at: Codes) -> "Points":
        return Points(
            self.numbers.take(at),
            self.measures[at],
            None if self.models is None else self.models[at],
            np.unique(self.segments[at], return_inverse=True)[1],
            lambda own: self.describe(at[own]),
            None if self.dates is None else self.dates[at],
        )

    def series(self, *, by_measure: bool) -> tuple[Codes, list[str]]:
        """Number the values that are drawn alike, and name each such series for the legend."""
        parts = [] if self.models is None else [self.models]
        if by_measure and len(pd.unique(self.measures)) > 1:
            parts.insert(0, self.measures)
        if not parts:
            return np.zeros(len(self.measures), dtype=np.intp), [""]
        series, names = pd.MultiIndex.from_arrays(parts).factorize()
        return series, [", ".join(name) for name in names]


def draw_report(
    points: Points, caption: str, confidence_level: float | None, ax: "Axes | None"
) -> "Axes | Array":
    """Draw the points, and return the axes. ``caption`` names the axis of the segments."""
    values = points.numbers.filter(["value", "baseline"]).replace([np.inf, -np.inf], np.nan)
    points = points._replace(numbers=points.numbers.assign(**values))
    if ax is not None:
        _draw_panel(points, caption, confidence_level, ax)
        return ax
    series, _ = pd.factorize(points.measures)
    is_large = points.numbers["value"].abs().groupby(series).max().to_numpy() > _LARGE
    # Several measures of several segments would hide each other, as lines or beside models.
    is_crowded = points.dates is not None and points.segments.max() > 0
    is_crowded |= points.models is not None and bool(caption)
    panel_of, _ = pd.factorize(np.where(is_large[series] | is_crowded, series, -1))
    panels = [points.take(np.flatnonzero(panel_of == at)) for at in range(panel_of.max() + 1)]
    heights = [_height(panel, caption, len(panels)) for panel in panels]
    _, axes = require("matplotlib.pyplot", "plot").subplots(
        len(panels),
        figsize=(7 if points.dates is None else 8, sum(heights)),
        height_ratios=heights,
        layout="constrained",
    )
    for panel, own in zip(panels, np.atleast_1d(axes), strict=True):
        _draw_panel(panel, caption, confidence_level, own)
    return axes


def _draw_panel(points: Points, caption: str, confidence_level: float | None, ax: "Axes") -> None:
    numbers, is_over_time = points.numbers, points.dates is not None
    ends, span = numbers.filter(["low", "high"]), span_of(numbers)
    drawn = points._replace(numbers=numbers.assign(**ends.clip(*span)))
    draw = _draw_lines if is_over_time else _draw_dots
    legend = draw(drawn, plain(caption), ax)
    value_axis = ax.yaxis if is_over_time else ax.xaxis
    open_up(ax, "y" if is_over_time else "x", ends, span)
    measures = pd.unique(points.measures)
    text = plain(measures[0]) if len(measures) == 1 else "Value"
    if confidence_level is not None:
        text += f", with {100 * confidence_level:g}% intervals"
    value_axis.set_label_text(text)
    value_axis.grid(alpha=0.3)
    if np.fmax.reduce(np.abs(drawn.numbers.to_numpy()), axis=None) >= 1e4:
        value_axis.set_major_formatter("{x:,.10g}")
    if "baseline" in numbers:
        style = {"linestyle": ":"} if is_over_time else {"marker": "|", "linestyle": ""}
        legend.append((legend_entry(color="0.3", **style), "best constant"))
    if legend:
        lines, names = zip(*legend, strict=True)
        ax.legend(
            lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
        )


def _height(points: Points, caption: str, n_panels: int) -> float:
    """Return the height of a panel, in inches."""
    if points.dates is not None:
        return 4 if n_panels == 1 else 2.8
    n_lines = points.segments.max() + 1 if caption else len(pd.unique(points.measures))
    n_series = len(points.series(by_measure=bool(caption))[1])
    return float(min(1.4 + min(n_lines, _MOST_DOTS) * (0.16 + 0.09 * n_series), 14))


def _draw_dots(points: Points, caption: str, ax: "Axes") -> Legend:
    numbers, segments = points.numbers, points.segments
    series, series_names = points.series(by_measure=bool(caption))
    is_by_measure = not caption  # with no keys, each measure has a line of its own
    if is_by_measure:
        segments, measures = pd.factorize(points.measures)
        order = np.arange(len(measures))
    else:
        first = np.full(segments.max() + 1, np.nan)
        first[segments[series == 0]] = numbers["value"].to_numpy()[series == 0]
        order = np.argsort(-first, kind="stable")
        if len(order) > _MOST_DOTS:
            caption += f" (the {_MOST_DOTS} most extreme of {len(order):,})"
            order = order[: max(np.count_nonzero(~np.isnan(first)), _MOST_DOTS)]
            order = np.append(order[: _MOST_DOTS // 2], order[-_MOST_DOTS // 2 :])
    heights = np.full(segments.max() + 1, np.nan)
    heights[order] = np.arange(len(order))
    n_series, legend = series.max() + 1, []
    for at in range(n_series):
        rows = np.flatnonzero((series == at) & ~np.isnan(heights[segments]))
        rows = rows[np.argsort(heights[segments[rows]])]
        own, color = numbers.take(rows), f"C{at}"
        y = heights[segments[rows]] + 0.7 * (at - (n_series - 1) / 2) / n_series
        (dots,) = ax.plot(own["value"], y, MARKERS[at % len(MARKERS)], color=color, zorder=3)
        if "low" in own:
            ax.hlines(y, own["low"], own["high"], color=color, linewidth=1.5)
        if "baseline" in own:
            ax.plot(own["baseline"], y, "|", color=color, markersize=9, markeredgewidth=1.5)
        if series_names[at]:
            legend.append((dots, plain(series_names[at])))
    examples = np.unique(segments, return_index=True)[1][order]
    names = measures if is_by_measure else [name or "all" for name in points.describe(examples)]
    ax.set_yticks(range(len(order)), [plain(name) for name in names])
    ax.set(ylim=(len(order) - 0.5, -0.5), ylabel=caption)
    return legend


def _draw_lines(points: Points, caption: str, ax: "Axes") -> Legend:
    assert points.dates is not None
    series, series_names = points.series(by_measure=True)
    lines, keys = pd.factorize(points.segments * len(series_names) + series, sort=True)
    is_dated, legend = ~np.isnat(points.dates), []
    for at in range(min(len(keys), _MOST_LINES)):
        rows = np.flatnonzero((lines == at) & is_dated)
        if not len(rows):
            continue
        rows = rows[np.argsort(points.dates[rows], kind="stable")]
        own, x = points.numbers.take(rows), points.dates[rows]
        segment, kind = divmod(keys[at], len(series_names))
        has_segments = points.segments.max() > 0
        color = f"C{segment if has_segments else kind}"
        style = _STYLES[kind % len(_STYLES)] if has_segments else "-"
        # Without a marker, a value between two undefined ones would not show.
        is_marked = len(rows) <= _MOST_MARKED or own["value"].hasnans
        marker = MARKERS[kind % len(MARKERS)] if is_marked else ""
        (line,) = ax.plot(x, own["value"], color=color, ls=style, marker=marker, markersize=3)
        if "low" in own:
            ax.fill_between(x, own["low"], own["high"], color=color, alpha=0.18, linewidth=0)
            known = np.pad(own["low"].notna().to_numpy(), 1)
            if (alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():  # a band needs two dates
                ax.vlines(x[alone], own["low"][alone], own["high"][alone], color=color, alpha=0.4)
        if "baseline" in own:
            ax.plot(x, own["baseline"], ":", color=color, linewidth=1)
        name = [series_names[kind], *points.describe(rows[:1])]
        if any(name):
            legend.append((line, plain(", ".join(filter(None, name)))))
    left_out = []
    if len(keys) > _MOST_LINES:
        left_out.append(f"the first {_MOST_LINES} of {len(keys):,} lines")
    if not is_dated.all():
        left_out.append("without the missing dates")
    ax.set_xlabel(f"{caption} ({'; '.join(left_out)})" if left_out else caption)
    formatter = require("matplotlib.dates", "plot").ConciseDateFormatter
    ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    return legend
