"""Axes and text."""

from typing import Any

import numpy as np

from .._optional import require


def check_matplotlib() -> None:
    """Raise an error if matplotlib is missing, before any long computation starts."""
    require("matplotlib", "plot")


def get_axes(ax: Any) -> Any:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
    return ax


def plain(name: Any) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return str(name).replace("$", r"\$")


def number(value: float) -> str:
    if 1000 <= abs(value) < 1e12:  # such as money
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.3g}"


def span_of(numbers: Any) -> tuple[float, float]:
    """Return limits a little beyond the finite numbers, at which to draw an infinite end."""
    values = np.asarray(numbers, dtype=np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = (high - low or abs(high) or 1.0) / 4
    return float(low - margin), float(high + margin)


def open_up(ax: Any, axis: str, ends: Any, span: tuple[float, float]) -> None:
    """Let the axes stop where infinite ends were drawn, so that those run off the edge."""
    for side, infinity in enumerate((-np.inf, np.inf)):
        if (np.asarray(ends) == infinity).any():
            limits = list(getattr(ax, f"get_{axis}lim")())
            limits[side] = span[side]
            ax.set(**{f"{axis}lim": limits})
