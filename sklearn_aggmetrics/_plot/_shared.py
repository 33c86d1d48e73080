"""What both displays use: their arguments, their record on the axes, and their common legend."""

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import is_classifier

from .._drawing._axes import check_matplotlib, plain
from .._input import Options
from .._measures import Measure
from .._optional import require
from .._typing import Floats
from ..exceptions import brief, did_you_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import Collection
    from matplotlib.transforms import Transform

_NARROW = 3.5  # inches; axes narrower than this get smaller text
LONGEST_NAME = 28  # characters
_ARTISTS = {"scatter": ("collections", "PathCollection"), "plot": ("lines", "Line2D")}


def check_classifier(estimator: object) -> None:
    check_matplotlib()  # before the estimator predicts, which may take long
    if not hasattr(estimator, "predict") or not is_classifier(estimator):
        raise ValueError(
            f"{type(estimator).__name__} is not a classifier. Pass a fitted classifier, or pass "
            "the true labels and the predictions to from_predictions."
        )


def take_options(kwargs: dict[str, object]) -> Options:
    """Read the data's keywords, and remove them from ``kwargs``."""
    return Options.read({name: kwargs.pop(name) for name in Options._fields if name in kwargs})


def read_style(
    given: Mapping[str, object], drawn_by: Literal["scatter", "plot"], method: Callable[..., object]
) -> dict[str, Any]:
    """Return the style in one spelling (``lw`` as ``linewidth``), or name a keyword that is none.

    matplotlib would refuse it only after the computation, and in the words of its artists.
    """
    check_matplotlib()
    module, name = _ARTISTS[drawn_by]
    artist = getattr(require(f"matplotlib.{module}", "plot"), name)
    drawing = getattr(require("matplotlib.axes", "plot").Axes, drawn_by)
    styles = [name.removeprefix("set_") for name in dir(artist) if name.startswith("set_")]
    styles += _optional_parameters(drawing)
    for word in sorted(given.keys() - styles):
        own = _optional_parameters(method)
        if method.__name__ == "from_predictions":
            own += Options._fields
        hint = did_you_mean(word, own) or did_you_mean(word, styles)
        if word in Options._fields:
            hint = " The data is counted already, so pass it where the predictions are given."
        raise TypeError(
            f"Unknown keyword {brief(word)}.{hint} {method.__qualname__} takes {', '.join(own)}, "
            f"and the styles of matplotlib's {drawn_by}."
        )
    return dict(require("matplotlib.cbook", "plot").normalize_kwargs(dict(given), artist))


def _optional_parameters(function: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [own.name for own in parameters if own.default is not own.empty]


def caption(measure: Measure) -> str:
    return f"{measure.name} (lower is better)" if measure.sign < 0 else measure.name


def shorten(label: object) -> str:
    """Drop the middle of a long name, since labels often share a start or an end."""
    name, half = str(label), LONGEST_NAME // 2
    return plain(name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}")


def layers_on(ax: "Axes", kind: str) -> list[Any]:
    """Return what the displays of one kind have drawn on the axes, oldest first."""
    layers = (getattr(artist, "_aggmetrics_layer", None) for artist in ax.collections)
    return [layer for layer in layers if layer is not None and layer["kind"] == kind]


def add_layer(collection: "Collection", kind: str, **drawn: object) -> None:
    """Keep a record on an artist, so that clearing the axes also removes the record."""
    # It is a plain dict, so that a pickled figure names no private class.
    vars(collection)["_aggmetrics_layer"] = {"kind": kind, **drawn}


def model_name(name: str | None, position: int) -> str:
    return f"model {position + 1}" if name is None else legend_text(plain(name))


def legend_text(text: str) -> str:
    """Keep a legend from skipping a name that starts with an underscore."""
    return f" {text}" if text.startswith("_") else text


def is_narrow(ax: "Axes") -> bool:
    return bool(ax.get_window_extent().width < _NARROW * ax.figure.dpi)


def font_size(ax: "Axes") -> str:
    return "x-small" if is_narrow(ax) else "small"


def moved(ax: "Axes", transform: "Transform", right: float, up: float) -> "Transform":
    """Return the transform with a shift in points, which holds at any resolution."""
    translation = require("matplotlib.transforms", "plot").ScaledTranslation
    return transform + translation(right / 72, up / 72, ax.figure.dpi_scale_trans)


def draw_legend(ax: Any, points: Floats, heights: list[float], **options: Any) -> None:
    """Draw the legend, and lay the figure out.

    It goes below the axes if it would cover any of ``points``, or a horizontal line at one of
    ``heights``. Extending the y-axis for it would show values that the measure can't take.
    """
    figure = ax.figure.canvas.figure  # ax.figure may be a subfigure
    pixels = figure.dpi / 72
    options |= dict.fromkeys(("fontsize", "title_fontsize"), font_size(ax))
    options |= {"labelspacing": 0.25, "handletextpad": 0.4, "columnspacing": 0.8}

    _leave_room(ax, 0)
    ax.autoscale_view()
    ax.legend(loc="best", **options).set_in_layout(False)
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    around = box.padded(3 * pixels)
    _, (low, high) = ax.transData.inverted().transform(around.get_points()).T
    centres = ax.transData.transform(points[np.isfinite(points).all(axis=1)])
    if not (around.count_contains(centres) or any(low <= own <= high for own in heights)):
        # matplotlib would move a legend at "best" again, once the names are written.
        corner = tuple(ax.transAxes.inverted().transform(box.p0))
        ax.legend(loc=corner, **options).set_in_layout(False)
        return

    frame = ax.get_window_extent()
    depth = (frame.y0 - ax.xaxis.get_tightbbox().y0) / pixels
    options |= {"loc": "upper center", "frameon": False, "borderaxespad": 0, "borderpad": 0.3}
    options |= {"bbox_to_anchor": (0.5, 0), "bbox_transform": moved(ax, ax.transAxes, 0, -depth)}
    box = ax.legend(ncols=2, **options).get_window_extent()
    if box.width > frame.width:
        box = ax.legend(**options).get_window_extent()
    _leave_room(ax, min(box.height, frame.height / 2) / ax.figure.bbox.height)
    figure.draw_without_rendering()


def _leave_room(ax: Any, room: float) -> None:
    """Keep this share of the figure's height free below the axes, where no layout engine does."""
    change = room - getattr(ax, "_aggmetrics_room", 0)
    if change and ax.figure.canvas.figure.get_layout_engine() is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom + change, width, height - change))
        ax.set_in_layout(True)  # set_position turns it off, and tight_layout may follow
        ax._aggmetrics_room = room
