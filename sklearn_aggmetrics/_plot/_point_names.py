"""Names beside the points of a scatter plot, where there is room for them."""

from typing import Any

import numpy as np
import pandas as pd

from .._drawing._axes import plain

_MOST_NAMES = 12  # more would hide the points


def _pile_name(labels: list[str], in_full: bool) -> str:
    return ", ".join(labels) if in_full or len(labels) == 1 else f"{len(labels)} labels"


def name_points(ax: Any, points: pd.DataFrame, name_all: bool) -> list[Any]:
    """Name the points that stand out, on whichever side the name covers no other."""
    in_full = name_all or len(points) <= _MOST_NAMES
    piles = points.assign(name=points["name"].map(plain)).groupby(["x", "y", "size"], sort=False)
    points = piles["name"].agg(lambda pile: _pile_name(list(pile), in_full)).reset_index()
    x, y, sizes, names = (points[column].to_numpy() for column in ("x", "y", "size", "name"))
    rankings = np.argsort([-x, -y, -sizes, y], axis=1, kind="stable")
    order = pd.unique(rankings.T.ravel())
    # Names can only be measured once the layout is known.
    ax.figure.canvas.figure.draw_without_rendering()
    frame, spots = ax.get_window_extent(), ax.transData.transform(np.column_stack([x, y]))
    taken, notes = [ax.get_legend().get_window_extent()], []
    for at in order if name_all else order[: 5 * _MOST_NAMES]:
        note = ax.annotate(
            names[at], (x[at], y[at]), (0, 0), textcoords="offset points", fontsize="small"
        )
        note.set_in_layout(False)
        gap = 1 + np.sqrt(sizes[at] / 8)  # just outside the point, on the diagonal
        for right, up in [(1, 1), (-1, 1), (1, -1), (-1, -1)]:
            note.set(position=(gap * right, gap * up), ha="left" if right > 0 else "right")
            note.set(va="bottom" if up > 0 else "top")
            box = note.get_window_extent()
            is_free = not box.count_overlaps(taken) and not box.padded(1).count_contains(spots)
            is_free = is_free and frame.count_contains(box.corners()) == 4
            if is_free:
                break
        if is_free or name_all:
            taken.append(box)
            notes.append(note)
        else:
            note.remove()
        if len(notes) == _MOST_NAMES and not name_all:
            break
    return notes
