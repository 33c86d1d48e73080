"""What all plots share: their axes, text and legend entries, and room for infinite ends."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._optional import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MARKERS = "osD^vP"  # so that series differ without colour too


def check_matplotlib() -> None:
    """Raise an error if matplotlib is missing, before any long computation starts."""
    require("matplotlib", "plot")


def get_axes(ax: "Axes | None", figsize: tuple[float, float] | None = None) -> "Axes":
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=figsize, layout="constrained")
    return ax


def legend_entry(**style: object) -> "Line2D":
    return require("matplotlib.lines", "plot").Line2D([], [], **style)


def plain(name: object) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return str(name).replace("$", r"\$")


def number(value: float) -> str:
    if 1000 <= abs(value) < 1e12:  # such as money
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.3g}"


def span_of(numbers: ArrayLike) -> tuple[float, float]:
    """Return limits a little beyond the finite numbers, at which to draw an infinite end."""
    values = np.asarray(numbers, dtype=np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = (high - low or abs(high) or 1.0) / 4
    return float(low - margin), float(high + margin)


def open_up(
    ax: "Axes", axis: Literal["x", "y"], ends: ArrayLike, span: tuple[float, float]
) -> None:
    """Let the axes stop where infinite ends were drawn, so that those run off the edge."""
    for side, infinity in enumerate((-np.inf, np.inf)):
        if (np.asarray(ends) == infinity).any():
            limits = list(getattr(ax, f"get_{axis}lim")())
            limits[side] = span[side]
            ax.set(**{f"{axis}lim": limits})
