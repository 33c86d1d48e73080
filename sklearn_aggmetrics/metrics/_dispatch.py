"""Deciding whether our function or scikit-learn's answers a call.

Ordinary input is counted here. A call that is invalid or unusual is passed on to scikit-learn.
Its results for degenerate data vary by release, so we get them by calling it on a small example:
a few samples with the same pattern as the data.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

import numpy as np
import sklearn.metrics
from sklearn import get_config

from ._docstrings import with_parameters

_P = ParamSpec("_P")
_R = TypeVar("_R")

PUBLIC_MODULE = "sklearn_aggmetrics.metrics"

# Looked up on import, so that a user may put our functions into sklearn.metrics.
THEIRS: dict[str, Callable[..., Any]] = {}


class AveragedScore(Protocol):
    """The signature of ``f1_score``, and of every other ``<name>_score`` of a measure."""

    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = ...,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: str | float = "warn",
    ) -> Any: ...


class HandOver(Exception):
    """The call is invalid or unusual. Raised before any warning, so that none is repeated."""


def drop_in(ours: Callable[_P, _R]) -> Callable[_P, _R]:
    """Make a function replace the one with the same name in the installed scikit-learn."""
    name = ours.__name__
    signature = inspect.signature(THEIRS.setdefault(name, getattr(sklearn.metrics, name)))
    call = functools.partial(ours, **_other_defaults(inspect.signature(ours), signature))

    @functools.wraps(ours)
    def function(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if not get_config()["array_api_dispatch"]:
            try:
                return call(*args, **kwargs)
            except HandOver:
                pass
            except TypeError as error:
                # With no frame below this one, the arguments don't fit our signature: they
                # are mistaken, or belong to a later release.
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise
        return hand_over(name, args, kwargs)

    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__module__ = PUBLIC_MODULE
    note = f"A drop-in replacement for ``sklearn.metrics.{name}``."
    function.__doc__ = with_parameters(ours.__doc__ or "", note, name, signature)
    return function


def _other_defaults(ours: inspect.Signature, theirs: inspect.Signature) -> dict[str, Any]:
    """Return the defaults that the installed release has changed, which override ours."""
    written = {name: repr(p.default) for name, p in ours.parameters.items()}  # a default may be NaN
    shared = (p for p in theirs.parameters.values() if p.name in written)
    return {p.name: p.default for p in shared if repr(p.default) != written[p.name]}


def hand_over(name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
    """Let scikit-learn answer the user's call."""
    return THEIRS[name](*args, **kwargs)


def require(ordinary: object) -> None:
    if not ordinary:
        raise HandOver


def require_flag(flag: object) -> None:
    require(isinstance(flag, bool | np.bool_))


def require_choice(given: object, choices: tuple[str, ...]) -> None:
    require(given is None or (isinstance(given, str) and given in choices))


@functools.cache
def float_type(
    name: str, matrix_weights: np.dtype[Any] | None = None, **options: object
) -> Callable[[Any], float]:
    """Return the type of a function's result: float or a NumPy one, by release and input."""
    if matrix_weights is not None:
        weights = np.ones(1, matrix_weights)
        return type(THEIRS[name]([[0, 1]], [[1, 1]], sample_weight=weights, **options))
    result = THEIRS[name]([0, 0, 1, 1], [0, 1, 0, 1])
    return type(result[0] if isinstance(result, tuple) else result)
