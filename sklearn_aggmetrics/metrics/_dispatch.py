"""Deciding whether our function or scikit-learn's answers a call.

Ordinary input is counted here. A call that is invalid or unusual is passed on to scikit-learn.
Its results for degenerate data vary by release, so we get them by calling it on a small example:
a few samples with the same pattern as the data.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import sklearn.metrics
from sklearn import get_config

_LABELS = "array-like or sparse matrix"

# By parameter, or by "function.parameter" where one function differs: (type, description).
_PARAMETERS = {
    "y_true": (_LABELS, "The true label of each sample."),
    "y_pred": (_LABELS, "The predicted label of each sample."),
    "y1": ("array-like", "The labels that the first rater gave."),
    "y2": ("array-like", "The labels that the second rater gave."),
    "labels": (
        "array-like",
        "The labels to include, in order. By default, all that occur on either side, sorted.",
    ),
    "class_likelihood_ratios.labels": (
        "array-like",
        "The negative class, then the positive class. By default, the two classes, sorted.",
    ),
    "pos_label": ("label", 'The class to score if ``average="binary"``.'),
    "average": (
        '{"binary", "micro", "macro", "weighted", "samples"} or None',
        '"binary" scores ``pos_label`` alone, and "micro" pools the counts of all labels. "macro" '
        'is the mean of the labels\' one-vs-rest values, and "weighted" weights that mean by '
        'support. "samples" is the mean over the samples. None gives a value for each label.',
    ),
    "sample_weight": ("array-like of shape (n_samples,)", "The weight of each sample."),
    "zero_division": (
        '"warn", 0, 1 or NaN',
        'The value to use where a denominator is 0. "warn" uses 0 and warns. NaN leaves the '
        "value out of an average.",
    ),
    "jaccard_score.zero_division": (
        '"warn", 0 or 1',
        'The value to use where the denominator is 0. "warn" uses 0 and warns.',
    ),
    "beta": ("float", "How many times as much recall matters as precision."),
    "warn_for": ("list, tuple or set", "The measures that warn when they are undefined."),
    "normalize": ("bool", "If False, return the number of samples and not their share."),
    "confusion_matrix.normalize": (
        '{"true", "pred", "all"} or None',
        "Divide by the total of each true class, of each predicted class, or of all samples.",
    ),
    "samplewise": ("bool", "If True, count each sample of multilabel data and not each label."),
    "adjusted": ("bool", "If True, rescale so that chance scores 0 and a perfect model 1."),
    "weights": (
        '{"linear", "quadratic"} or None',
        "How the cost of a disagreement grows with the distance between the positions of the two "
        "labels. With None, all disagreements cost the same.",
    ),
    "replace_undefined_by": ("float", "The value to return if the result is undefined."),
    "class_likelihood_ratios.replace_undefined_by": (
        "float or dict",
        'The value to return for an undefined ratio. A dict has the keys "LR+" and "LR-".',
    ),
    "raise_warning": ("bool", "Whether to warn if a ratio is undefined."),
    "target_names": ("array-like of str", "The names to show for the labels, in their order."),
    "digits": ("int", "The number of decimals in the text."),
    "output_dict": ("bool", "If True, return a dict of unrounded values and not text."),
}
_SINGLE_LABEL_ONLY = (
    "balanced_accuracy_score",
    "class_likelihood_ratios",
    "confusion_matrix",
    "matthews_corrcoef",
)
_NEXT_SECTION = "Returns\n-------"

_P = ParamSpec("_P")
_R = TypeVar("_R")

PUBLIC_MODULE = "sklearn_aggmetrics.metrics"

# Looked up on import, so that a user may put our functions into sklearn.metrics.
THEIRS: dict[str, Callable[..., Any]] = {}


def with_parameters(docstring: str, name: str, signature: inspect.Signature) -> str:
    """Add a section for the parameters that the installed scikit-learn gives this function."""
    lines = ["Parameters", "----------"]
    for parameter in signature.parameters.values():
        kind, text = _PARAMETERS.get(f"{name}.{parameter.name}") or _PARAMETERS.get(
            parameter.name, ("object", f"Passed to ``sklearn.metrics.{name}``.")
        )
        if kind == _LABELS and name in _SINGLE_LABEL_ONLY:
            kind = "array-like of shape (n_samples,)"
        elif kind == _LABELS:
            text += " Multilabel data is a 0/1 matrix."
        default = "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
        lines.append(f"{parameter.name} : {kind}{default}")
        lines.append(textwrap.indent(textwrap.fill(text, 88), "    "))
    section = "\n".join(lines)
    return inspect.cleandoc(docstring).replace(_NEXT_SECTION, f"{section}\n\n{_NEXT_SECTION}", 1)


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
    function.__doc__ = with_parameters(ours.__doc__ or "", name, signature)
    return function


def _other_defaults(ours: inspect.Signature, theirs: inspect.Signature) -> dict[str, Any]:
    """Return the defaults that the installed release has changed, which override ours."""
    written = {name: repr(p.default) for name, p in ours.parameters.items()}  # a default may be NaN
    shared = (p for p in theirs.parameters.values() if p.name in written)
    return {p.name: p.default for p in shared if repr(p.default) != written[p.name]}


def hand_over(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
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
    name: str, matrix_weights: np.dtype[Any] | None = None, **options: Any
) -> Callable[[Any], float]:
    """Return the type of a function's result: float or a NumPy one, by release and input."""
    if matrix_weights is not None:
        weights = np.ones(1, matrix_weights)
        return type(THEIRS[name]([[0, 1]], [[1, 1]], sample_weight=weights, **options))
    result = THEIRS[name]([0, 0, 1, 1], [0, 1, 0, 1])
    return type(result[0] if isinstance(result, tuple) else result)
