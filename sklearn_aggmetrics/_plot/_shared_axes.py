"""Several displays on the same axes: what each has drawn, and their common legend."""

from typing import Any, TypeAlias

import numpy as np

from .._drawing._axes import plain
from .._typing import Floats

# What one display has drawn. It is a plain dict, so that a pickled figure names no private class.
Layer: TypeAlias = dict[str, Any]

_NARROW = 3.5  # inches; axes narrower than this get smaller text
_MOST_LEGEND_HEIGHT = 0.6  # as a share of the axes


def layers_on(ax: Any, kind: str) -> list[Layer]:
    """Return what the displays of one kind have drawn on the axes, oldest first."""
    layers = (getattr(artist, "_aggmetrics_layer", None) for artist in ax.collections)
    return [layer for layer in layers if layer is not None and layer["kind"] == kind]


def add_layer(collection: Any, kind: str, **drawn: Any) -> None:
    """Keep a record on an artist, so that clearing the axes also removes the record."""
    collection._aggmetrics_layer = {"kind": kind, **drawn}


def model_name(name: str | None, position: int) -> str:
    return f"model {position + 1}" if name is None else legend_text(plain(name))


def legend_text(text: str) -> str:
    """Keep a legend from skipping a name that starts with an underscore."""
    return f" {text}" if text.startswith("_") else text


def font_size(ax: Any) -> str:
    return "x-small" if ax.get_window_extent().width < _NARROW * ax.figure.dpi else "small"


def draw_legend(ax: Any, points: Floats, heights: list[float], **options: Any) -> None:
    """Draw the legend, and lay the figure out.

    If the legend would cover any of ``points``, or a horizontal line at one of ``heights``, the
    y-axis is extended downwards to make room. Limits that the user has set are kept.
    """
    figure = ax.figure.canvas.figure  # ax.figure may be a subfigure
    options |= dict.fromkeys(("fontsize", "title_fontsize"), font_size(ax))
    options |= {"labelspacing": 0.25, "handletextpad": 0.4, "columnspacing": 0.8}

    def place(loc: Any, ncols: int = 1) -> Any:
        legend = ax.legend(loc=loc, ncols=ncols, **options)
        legend.set_in_layout(False)
        return legend

    ax.autoscale_view()
    legend = place("best")
    figure.draw_without_rendering()
    frame, margin = ax.get_window_extent(), 3 * figure.dpi / 72
    box = legend.get_window_extent().padded(margin)
    _, (low, high) = ax.transData.inverted().transform(box.get_points()).T
    covers_line = any(low <= height <= high for height in heights)
    covers_point = box.count_contains(ax.transData.transform(points[np.isfinite(points).all(1)]))
    if (covers_line or covers_point) and ax.get_autoscaley_on() and ax.get_yscale() == "linear":
        box = place("lower center", ncols=2).get_window_extent()
        if box.width > frame.width:
            box = place("lower center").get_window_extent()
        share = min((box.y1 - frame.y0) / frame.height, _MOST_LEGEND_HEIGHT)
        bottom, top = ax.get_ylim()
        ax.set_ylim(top - (top - bottom) / (1 - share), top, auto=None)
        figure.draw_without_rendering()
    else:
        # matplotlib would move a legend at "best" again, once the names are written.
        place(tuple(ax.transAxes.inverted().transform(legend.get_window_extent().p0)))
