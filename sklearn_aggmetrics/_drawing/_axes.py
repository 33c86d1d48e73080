"""What the displays share."""

from typing import Any

from sklearn.base import is_classifier

from .._measures import Measure
from .._optional import require


def check_matplotlib() -> None:
    """Say that matplotlib is missing before any long work is done."""
    require("matplotlib", "plot")


def check_classifier(estimator: Any) -> None:
    if not hasattr(estimator, "predict") or not is_classifier(estimator):
        raise ValueError(
            f"{type(estimator).__name__} is not a classifier. Pass a fitted one, or give labels "
            "and predictions to from_predictions."
        )


def get_axes(ax: Any) -> Any:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
    return ax


def with_defaults(given: dict[str, Any], artist: str, **defaults: Any) -> dict[str, Any]:
    """Let the user's style win, under any of matplotlib's spellings: ``lw`` or ``linewidth``."""
    module, _, name = artist.rpartition(".")
    kind = getattr(require(f"matplotlib.{module}", "plot"), name)
    return defaults | dict(require("matplotlib.cbook", "plot").normalize_kwargs(given, kind))


def caption(measure: Measure) -> str:
    return measure.name + ("" if measure.greater_is_better else " (lower is better)")


def plain(name: Any) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return str(name).replace("$", r"\$")


def number(value: float) -> str:
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.3g}"
