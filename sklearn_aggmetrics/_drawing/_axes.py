"""Axes, styles and text."""

from typing import Any

from .._optional import require


def check_matplotlib() -> None:
    """Raise an error if matplotlib is missing, before any long computation starts."""
    require("matplotlib", "plot")


def get_axes(ax: Any) -> Any:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
    return ax


def with_defaults(given: dict[str, Any], artist: str, **defaults: Any) -> dict[str, Any]:
    """Override defaults with the user's style, in any spelling, such as ``lw`` or ``linewidth``."""
    module, _, name = artist.rpartition(".")
    kind = getattr(require(f"matplotlib.{module}", "plot"), name)
    return defaults | dict(require("matplotlib.cbook", "plot").normalize_kwargs(given, kind))


def plain(name: Any) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return str(name).replace("$", r"\$")


def number(value: float) -> str:
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.3g}"
