"""What all ``OperatorDisplay`` objects on one axes share: the x-axis, the legend and the names."""

from typing import Any

import numpy as np
import pandas as pd

from .._drawing._axes import number
from .._optional import require
from .._typing import Floats
from ._point_names import MOST_NAMES, join_names, name_points, shorten
from ._shared_axes import Layer, draw_legend, font_size, model_name

_BALANCED = 1.1  # supports within this factor would fall on one vertical stripe
_WIDE_RANGE = 30  # supports that differ by this factor get a logarithmic axis
_MOST_TICKS = 20


def label_order(values: "pd.Series[float]", support: Floats, earlier: list[Layer]) -> Any:
    """Return the labels in their order on the x-axis, or None if that axis shows the support."""
    labels = values.sort_values(kind="stable").dropna().index.tolist()
    if earlier:
        known = earlier[-1]["order"]
        return None if known is None else list(dict.fromkeys([*known, *labels]))
    return labels if len(labels) > 1 and support.max() <= _BALANCED * support.min() else None


def finish_axes(ax: Any, layers: list[Layer]) -> None:
    """Redraw the shared parts, after a display has been added."""
    for layer in layers:
        while layer["annotations"]:
            if (note := layer["annotations"].pop()) in ax.texts:
                note.remove()
    points = pd.concat([layer["points"] for layer in layers], ignore_index=True)
    order, support = layers[-1]["order"], points["support"].to_numpy()
    has_ticks = order is not None and len(order) <= _MOST_TICKS
    ax.margins(0.08)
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

    wanted = [
        _names(layer).assign(layer=at)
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
        for at, note in zip(names["layer"], name_points(ax, names, points, heights), strict=True):
            if note is not None:
                layers[at]["annotations"].append(note)
                if len(layers) > 1:
                    note.set_color(layers[at]["color"])


def _names(layer: Layer) -> pd.DataFrame:
    """Rank the points by how much they stand out. The lowest and the highest must be named."""
    name_all = bool(layer["annotate"])
    groups = layer["points"].groupby(["x", "y", "size"], sort=False)["label"]
    names = groups.agg(lambda labels: join_names(list(labels), name_all)).reset_index(name="text")
    x, y, sizes = (names[column].to_numpy() for column in ("x", "y", "size"))
    rankings = [np.lexsort((x, -sizes, y, key)) for key in (y, -y, -x, -sizes)]
    order = pd.unique(np.column_stack(rankings).ravel())
    rank = np.arange(len(order))
    names = names.iloc[order].assign(rank=rank, required=name_all | (rank < 2))
    return names if name_all else names.head(5 * MOST_NAMES)


def _legend_entries(ax: Any, layers: list[Layer]) -> dict[str, Any]:
    """List each model once, and each operator once with the value of every model."""
    line = require("matplotlib.lines", "plot").Line2D
    is_alone = len(layers) == 1
    entries = [
        (layer["scatter"], model_name(layer["name"], at))
        for at, layer in enumerate(layers)
        if not is_alone or layer["name"] is not None
    ]
    lines = {operator: drawn for layer in layers for operator, drawn in layer["lines"].items()}
    for operator, drawn in lines.items():
        values = (layer["averages"].get(operator) for layer in layers)
        text = ", ".join("–" if value is None else number(value) for value in values)
        key = drawn if is_alone else line([], [], color="0.3", linestyle=drawn.get_linestyle())
        entries.append((key, f"{operator} {text}"))
    for field, meaning, marker in (
        ("n_hollow", "fallback value", "o"),
        ("n_left_out", "not drawn", ""),
    ):
        if any(counts := [layer[field] for layer in layers]):
            key = line([], [], linestyle="", marker=marker, color="0.3", markerfacecolor="none")
            entries.append((key, f"undefined: {meaning} ({', '.join(map(str, counts))})"))
    ours = [artist for layer in layers for artist in (layer["scatter"], *layer["lines"].values())]
    others = zip(*ax.get_legend_handles_labels(), strict=True)
    entries += [(handle, label) for handle, label in others if handle not in ours]
    if not entries:  # matplotlib refuses empty lists
        return {}
    return {"handles": [key for key, _ in entries], "labels": [text for _, text in entries]}


def _name_ticks(ax: Any, labels: list[Any]) -> None:
    names = [shorten(label) for label in labels]
    # A character of the small font is about 5.5 points wide.
    room = ax.get_window_extent().width * 72 / ax.figure.dpi / 5.5
    is_crowded = len(names) * (1 + max(map(len, names), default=0)) > 0.85 * room
    style = {"rotation": 0, "ha": "center", "rotation_mode": "default"}
    if is_crowded and room > 3.5 * len(names):
        style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    elif is_crowded:
        style["rotation"] = 90
    ax.set_xticks(range(len(names)), names, fontsize=font_size(ax), **style)


def _scale_support(ax: Any, support: Floats) -> None:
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
