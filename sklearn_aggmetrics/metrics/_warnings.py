"""scikit-learn's own warnings, whose text varies by release and is matched by users' filters.

Each is captured from scikit-learn once, on a few samples, and then repeated from the same line of
its source. Calling scikit-learn every time would cancel the drop-in's speedup on small folds.
"""

import functools
import traceback
import warnings
from typing import Any

import numpy as np

from .._warning_filters import warnings_of_this_thread
from ._dispatch import THEIRS

_Captured = tuple[str, type[Warning], str, int, str]
_CAPTURED: dict[tuple[Any, ...], _Captured] = {}


def warn_as(name: str, y_true: Any, y_pred: Any, **options: Any) -> None:
    """Raise the one warning that a function of scikit-learn has for these tuples."""
    key = (name, y_true, y_pred, *options.items())
    if key not in _CAPTURED:
        y, p = np.array(y_true), np.array(y_pred)
        captured = _capture(name, y, p, options)
        if not captured:  # another thread replaced the filters, or this release differs
            THEIRS[name](y, p, **options)
            return
        _CAPTURED[key] = captured
    warnings.warn_explicit(*_CAPTURED[key])


def warn_undefined(name: str, average: str | None, *, several: bool) -> None:
    """Warn that the function's value is undefined. The text differs for one value and several."""
    if average == "binary":
        warn_as(name, (0,), (0,))
    elif average == "samples":
        empty = ((0, 0),) * (1 + several)
        warn_as(name, empty, empty, average=average)
    else:
        warn_as(name, ((0, 0),), ((0, 0),), average=average, labels=range(1 + several))


def warn_pos_label_ignored(pos_label: Any, average: str | None) -> None:
    if average != "binary" and pos_label not in (None, 1):
        THEIRS["recall_score"]([[1, 1]], [[1, 1]], average=average, pos_label=pos_label)


@functools.cache
def warns_of_many_classes() -> bool:
    """Tell whether this release warns in its metrics if most samples have a class of their own."""
    classes = np.arange(30) % 25
    return bool(_capture("accuracy_score", classes, classes, {}))


def _capture(name: str, y_true: Any, y_pred: Any, options: dict[str, Any]) -> _Captured | None:
    """Return the first warning of a call, as the arguments of ``warnings.warn_explicit``."""

    def raised(line: int) -> Warning | None:
        try:
            with warnings_of_this_thread("ignore"), warnings_of_this_thread("error", line):
                THEIRS[name](y_true, y_pred, **options)
        except Warning as warning:
            return warning
        return None

    if (warning := raised(0)) is None:
        return None
    # A warning may name a caller as its source, and only a filter can tell which.
    for frame, line in reversed(list(traceback.walk_tb(warning.__traceback__))):
        if raised(line):
            file, module = frame.f_code.co_filename, frame.f_globals["__name__"]
            return str(warning), type(warning), file, line, module
    return None
