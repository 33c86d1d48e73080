"""What all ``OperatorDisplay`` objects on one axes share: the x-axis, the legend and the names."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd

from .._drawing._axes import legend_entry, number, plain
from .._optional import require
from .._typing import Array, Floats, Label
from ._shared import LONGEST_NAME, draw_legend, font_size, model_name, moved, shorten

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.lines import Line2D
    from matplotlib.text import Annotation
    from matplotlib.typing import ColorType

_BALANCED = 1.1  # supports within this factor would fall on one vertical stripe
_WIDE_RANGE = 30  # supports that differ by this factor get a logarithmic axis
_MOST_TICKS = 20
_MOST_NAMES = 12  # more would hide the points
_SIDES = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
# In points. A name that is not right beside its point is joined to it by a line.
_DISTANCES = (0, 9, 18, 30, 45, 65, 90)


class Layer(TypedDict):
    """What one display has drawn."""

    name: str | None
    color: "ColorType"
    order: list[Label] | None  # see label_order
    points: pd.DataFrame  # with the columns x, y, size, support and label
    averages: dict[Hashable, float]  # by operator, as are the lines
    lines: "dict[Hashable, Line2D]"
    n_hollow: int
    n_left_out: int
    annotate: bool | None
    annotations: "list[Annotation]"
    scatter: "PathCollection"
    rings: "list[PathCollection]"


def label_order(
    values: "pd.Series[float]", support: Floats, earlier: list[Layer]
) -> list[Label] | None:
    """Return the labels in their order on the x-axis, or None if that axis shows the support."""
    labels = values.sort_values(kind="stable").dropna().index.tolist()
    if earlier:
        known = earlier[-1]["order"]
        return None if known is None else list(dict.fromkeys([*known, *labels]))
    return labels if len(labels) > 1 and support.max() <= _BALANCED * support.min() else None


def finish_axes(ax: "Axes", layers: list[Layer]) -> None:
    """Redraw the shared parts, after a display has been added."""
    for layer in layers:
        while layer["annotations"]:
            if (old := layer["annotations"].pop()) in ax.texts:
                old.remove()
    points = pd.concat([layer["points"] for layer in layers], ignore_index=True)
    order, support = layers[-1]["order"], points["support"].to_numpy()
    has_ticks = order is not None and len(order) <= _MOST_TICKS
    ax.margins(0.08, 0.05)
    if order is None:
        _scale_support(ax, support)
        ax.set_xlabel("Support of the label (tp + fn)")
    else:
        ends = " to ".join(dict.fromkeys(f"{end:.6g}" for end in (support.min(), support.max())))
        ax.set_xlabel(f"Labels (support {ends} each)")
        _name_ticks(ax, order if has_ticks else [])
    xy = points[["x", "y"]].to_numpy()
    heights = [value for layer in layers for value in layer["averages"].values()]
    heights = [height for height in heights if np.isfinite(height)]
    draw_legend(ax, xy, heights, **_legend_entries(ax, layers))

    shifts = _stand_side_by_side(ax, layers)
    points["shift"] = np.repeat(shifts, [len(layer["points"]) for layer in layers])
    wanted = [
        _names(layer).assign(layer=at, shift=shifts[at])
        for at, layer in enumerate(layers)
        if len(layer["points"])
        and (layer["annotate"] or (layer["annotate"] is None and not has_ticks))
    ]
    if wanted:
        names = pd.concat(wanted).sort_values(
            ["required", "rank"], ascending=[False, True], kind="stable"
        )
        # The points of one label lie above each other, so one name serves for all the models.
        names = names.drop_duplicates(["text", "x", "y"])
        names = names[names["required"] | ~names.duplicated(["text", "x"])]
        for at, note in zip(names["layer"], _name_points(ax, names, points, heights), strict=True):
            if note is not None:
                layers[at]["annotations"].append(note)
                if len(layers) > 1:
                    note.set_color(layers[at]["color"])


def _stand_side_by_side(ax: "Axes", layers: list[Layer]) -> Floats:
    """Shift each model sideways, in points, since models often agree on a label.

    The data of the artists stay as they are.
    """
    if len(layers) == 1:
        return np.zeros(1)
    widths = np.sqrt(np.concatenate([layer["points"]["size"] for layer in layers]))
    step = max(0.9 * widths.min(), 0.6 * widths.max()) if len(widths) else 0
    if order := layers[-1]["order"]:  # stay clear of the next label
        room = 0.8 * ax.get_window_extent().width * 72 / ax.figure.dpi / len(order)
        step = min(step, room / len(layers))
    shifts = step * (np.arange(len(layers)) - (len(layers) - 1) / 2)
    for layer, shift in zip(layers, shifts, strict=True):
        for marks in (layer["scatter"], *layer.get("rings", ())):  # older figures have no such key
            marks.set_offset_transform(moved(ax, ax.transData, shift, 0))
    return np.asarray(shifts, dtype=np.float64)


def _names(layer: Layer) -> pd.DataFrame:
    """Rank the points by how much they stand out. The lowest and the highest must be named."""
    name_all = bool(layer["annotate"])
    groups = layer["points"].groupby(["x", "y", "size"], sort=False)["label"]
    names = groups.agg(lambda labels: _join_names(list(labels), name_all)).reset_index(name="text")
    x, y, sizes = (names[column].to_numpy() for column in ("x", "y", "size"))
    rankings = [np.lexsort((x, -sizes, y, key)) for key in (y, -y, -x, -sizes)]
    order = pd.unique(np.column_stack(rankings).ravel())
    rank = np.arange(len(order))
    names = names.iloc[order].assign(rank=rank, required=name_all | (rank < 2))
    return names if name_all else names.head(5 * _MOST_NAMES)


def _legend_entries(ax: "Axes", layers: list[Layer]) -> dict[str, Any]:
    """List each model once, and each operator once with the value of every model."""
    is_alone = len(layers) == 1
    entries: list[tuple[Artist, str]] = [
        (layer["scatter"], model_name(layer["name"], at))
        for at, layer in enumerate(layers)
        if not is_alone or layer["name"] is not None
    ]
    lines = {operator: drawn for layer in layers for operator, drawn in layer["lines"].items()}
    for operator, drawn in lines.items():
        values = (layer["averages"].get(operator) for layer in layers)
        text = ", ".join("–" if value is None else number(value) for value in values)
        key = drawn if is_alone else legend_entry(color="0.3", linestyle=drawn.get_linestyle())
        entries.append((key, f"{operator} {text}"))
    for meaning, marker, counts in (
        ("fallback value", "o", [layer["n_hollow"] for layer in layers]),
        ("not drawn", "", [layer["n_left_out"] for layer in layers]),
    ):
        if any(counts):
            key = legend_entry(linestyle="", marker=marker, color="0.3", markerfacecolor="none")
            entries.append((key, f"undefined: {meaning} ({', '.join(map(str, counts))})"))
    ours = [artist for layer in layers for artist in (layer["scatter"], *layer["lines"].values())]
    others = zip(*ax.get_legend_handles_labels(), strict=True)
    entries += [(handle, label) for handle, label in others if handle not in ours]
    if not entries:  # matplotlib refuses empty lists
        return {}
    return {"handles": [key for key, _ in entries], "labels": [text for _, text in entries]}


def _name_ticks(ax: "Axes", labels: list[Label]) -> None:
    names = [shorten(label) for label in labels]
    # A character of the small font is about 5.5 points wide.
    room = ax.get_window_extent().width * 72 / ax.figure.dpi / 5.5
    is_crowded = len(names) * (1 + max(map(len, names), default=0)) > 0.85 * room
    style: dict[str, Any] = {"rotation": 0, "ha": "center", "rotation_mode": "default"}
    if is_crowded and room > 3.5 * len(names):
        style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    elif is_crowded:
        style["rotation"] = 90
    ax.set_xticks(range(len(names)), names, fontsize=font_size(ax), **style)


def _scale_support(ax: "Axes", support: Floats) -> None:
    positive = support[support > 0]
    if len(positive) and positive.max() > _WIDE_RANGE * positive.min():
        if support.all():
            ax.set_xscale("log")
        else:  # linear near 0, so that a label with no support has a place
            decade = 10 ** np.floor(np.log10(positive.min()))
            ax.set_xscale("symlog", linthresh=decade, linscale=0.4)
        ax.xaxis.set_major_formatter("{x:g}")
    elif (support == support.round()).all():
        ticker = require("matplotlib.ticker", "plot")
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))


def _join_names(labels: list[Label], in_full: bool) -> str:
    """Write one name for the labels that share a point."""
    if in_full:
        return ", ".join(map(plain, labels))
    names = ", ".join(map(shorten, labels[:4]))
    if len(labels) == 1 or (len(labels) <= 4 and len(names) <= LONGEST_NAME):
        return names
    return f"{shorten(labels[0])} and {len(labels) - 1} more"


def _name_points(
    ax: Any, names: pd.DataFrame, points: pd.DataFrame, heights: list[float]
) -> "list[Annotation | None]":
    """Write names in the order given, and return an annotation or None for each.

    ``points`` has the columns x, y, size and shift, and ``names`` also has text and required. A
    name that is not required is left out if there is no room near its point. The names avoid the
    legend, each other and the points, and if possible the horizontal lines at ``heights``.
    The figure must have been laid out.
    """
    pixels = ax.figure.dpi / 72
    frame = ax.get_window_extent().extents
    centres = ax.transData.transform(points[["x", "y"]].to_numpy())
    centres[:, 0] += points["shift"].to_numpy() * pixels
    radii = (np.sqrt(points["size"].to_numpy()) / 2 + 2) * pixels
    levels = [ax.get_yaxis_transform().transform((0, height))[1] for height in heights]
    lines = np.array([[-np.inf, y, np.inf, y] for y in levels]).reshape(-1, 4)
    taken = [ax.get_legend().get_window_extent().extents]
    notes: list[Annotation | None] = []
    columns = ["x", "y", "size", "shift", "text", "required"]
    for x, y, size, shift, text, required in names[columns].to_numpy():
        if not required and len(taken) > _MOST_NAMES:
            notes.append(None)
            continue
        style: dict[str, Any] = {"fontsize": font_size(ax), "zorder": 5}
        style |= {"xycoords": moved(ax, ax.transData, shift, 0), "textcoords": "offset points"}
        trial = ax.annotate(text, (x, y), (0, 0), **style)
        extent = trial.get_window_extent().size
        trial.remove()

        distances = np.repeat(_DISTANCES if required else _DISTANCES[:2], len(_SIDES))
        sides = np.resize(_SIDES, (len(distances), 2))
        radius = np.sqrt(size) / 2 + 2.5
        offsets = sides * ((radius + distances) / np.hypot(*sides.T))[:, None]
        centre = style["xycoords"].transform((x, y))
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
        note.set_annotation_clip(True)  # hide it if the limits leave its point out
        notes.append(note)
        # An annotation's extent includes its line, which later names should not cross.
        taken.append(note.get_window_extent().extents)
    return notes


def _overlaps(boxes: Floats, others: Floats) -> Array:
    """Count the others that each box overlaps. A box is (left, bottom, right, top)."""
    meet = (boxes[:, None, :2] <= others[:, 2:]) & (boxes[:, None, 2:] >= others[:, :2])
    return np.asarray(meet.all(axis=2).sum(axis=1))
