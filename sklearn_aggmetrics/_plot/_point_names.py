"""Names beside the points of a scatter plot, placed so that they cover nothing."""

from typing import Any

import numpy as np
import pandas as pd

from .._drawing._axes import plain
from .._typing import Array, Floats
from ._shared_axes import font_size

MOST_NAMES = 12  # more would hide the points
_LONGEST_NAME = 28  # characters
_SIDES = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
# In points. A name that is not right beside its point is joined to it by a line.
_DISTANCES = (0, 9, 18, 30, 45, 65, 90)


def shorten(label: Any) -> str:
    """Drop the middle of a long name, since labels often share a start or an end."""
    name, half = str(label), _LONGEST_NAME // 2
    return plain(name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}")


def join_names(labels: list[Any], in_full: bool) -> str:
    """Write one name for the labels that share a point."""
    if in_full:
        return ", ".join(map(plain, labels))
    names = ", ".join(map(shorten, labels[:4]))
    if len(labels) == 1 or (len(labels) <= 4 and len(names) <= _LONGEST_NAME):
        return names
    return f"{shorten(labels[0])} and {len(labels) - 1} more"


def name_points(
    ax: Any, names: pd.DataFrame, points: pd.DataFrame, heights: list[float]
) -> list[Any]:
    """Write names in the order given, and return an annotation or None for each.

    ``points`` has the columns x, y and size, and ``names`` also has text and required. A name
    that is not required is left out if there is no room near its point. The names avoid the
    legend, each other and the points, and if possible the horizontal lines at ``heights``.
    The figure must have been laid out.
    """
    pixels = ax.figure.dpi / 72
    frame = ax.get_window_extent().extents
    centres = ax.transData.transform(points[["x", "y"]].to_numpy())
    radii = (np.sqrt(points["size"].to_numpy()) / 2 + 2) * pixels
    lines = np.array([[-np.inf, y, np.inf, y] for y in _in_pixels(ax, heights)]).reshape(-1, 4)
    taken = [ax.get_legend().get_window_extent().extents]
    notes: list[Any] = []
    for x, y, size, text, required in names[["x", "y", "size", "text", "required"]].to_numpy():
        if not required and len(taken) > MOST_NAMES:
            notes.append(None)
            continue
        style = {"textcoords": "offset points", "fontsize": font_size(ax), "zorder": 5}
        trial = ax.annotate(text, (x, y), (0, 0), **style)
        extent = trial.get_window_extent().size
        trial.remove()

        distances = np.repeat(_DISTANCES if required else _DISTANCES[:2], len(_SIDES))
        sides = np.resize(_SIDES, (len(distances), 2))
        radius = np.sqrt(size) / 2 + 2.5
        offsets = sides * ((radius + distances) / np.hypot(*sides.T))[:, None]
        centre = ax.transData.transform((x, y))
        corners = centre + offsets * pixels + (sides - 1) / 2 * extent
        boxes = np.hstack([corners, corners + extent])
        outside = (boxes[:, :2] < frame[:2]).any(axis=1) | (boxes[:, 2:] > frame[2:]).any(axis=1)
        with_line = np.hstack([np.minimum(boxes[:, :2], centre), np.maximum(boxes[:, 2:], centre)])
        padded = boxes + np.array([-3, -1, 3, 1]) * pixels
        gaps = centres - centres.clip(boxes[:, None, :2], boxes[:, None, 2:])
        faults = 100 * _overlaps(padded, np.array(taken)) + 20 * outside
        faults += np.minimum((np.linalg.norm(gaps, axis=2) < radii).sum(axis=1), 9)
        faults += (distances > 0) * _overlaps(with_line, np.array(taken))
        best = (1000 * faults + distances + 5 * _overlaps(boxes, lines)).argmin()
        if faults[best] and not required:
            notes.append(None)
            continue

        right, up = sides[best]
        style["ha"] = ("right", "center", "left")[right + 1]
        style["va"] = ("top", "center", "bottom")[up + 1]
        style["bbox"] = {"facecolor": ax.get_facecolor(), "alpha": 0.7, "linewidth": 0, "pad": 0}
        if distances[best]:
            line = {"arrowstyle": "-", "color": "0.5", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
            style["arrowprops"] = {**line, "relpos": ((1 - right) / 2, (1 - up) / 2)}
        note = ax.annotate(text, (x, y), tuple(offsets[best]), **style)
        note.set_in_layout(False)
        notes.append(note)
        # An annotation's extent includes its line, which later names should not cross.
        taken.append(note.get_window_extent().extents)
    return notes


def _in_pixels(ax: Any, heights: list[float]) -> list[float]:
    return [ax.get_yaxis_transform().transform((0, height))[1] for height in heights]


def _overlaps(boxes: Floats, others: Floats) -> Array:
    """Count the others that each box overlaps. A box is (left, bottom, right, top)."""
    meet = (boxes[:, None, :2] <= others[:, 2:]) & (boxes[:, None, 2:] >= others[:, :2])
    return np.asarray(meet.all(axis=2).sum(axis=1))
