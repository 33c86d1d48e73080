"""Warnings of the package, and the wording that its messages share."""

import difflib
import pickle
import reprlib
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from ._typing import Array

__all__ = [
    "MeasureWarning",
    "NoFeasibleThresholdError",
    "ScoringStringWarning",
    "UndefinedMetricWarning",
]

_NAMES_SHOWN = 4
_LONGEST_VALUE = 80  # characters of one value in a message
_BRIEF = reprlib.Repr()
_BRIEF.maxlevel = 2
_BRIEF.maxstring = _BRIEF.maxlong = _BRIEF.maxother = _LONGEST_VALUE


class MeasureWarning(UserWarning):
    """The input has two reasonable readings, or a number may mislead.

    Every warning of the package has the attribute ``code``, such as "alike_labels". A call warns
    once, so ``codes`` lists all that it has found.
    """


class ScoringStringWarning(UserWarning):
    """A scoring string is not available, or does not mean what it once did."""


class NoFeasibleThresholdError(ValueError):
    """No threshold meets the constraints ``at_least`` and ``at_most``."""


# Older pickles name this class in _measures._registry, which imports it.
class UnknownMeasureError(ValueError):
    """No measure has this name."""


def shortened(text: str, limit: int = _LONGEST_VALUE) -> str:
    """Leave out the middle of a long text. Similar names often differ only at one end."""
    kept = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:kept]}...{text[-kept:]}"


def brief(value: object) -> str:
    """Write a value that the user gave, for a message: its repr, but never a long one."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int) and value.bit_length() > 4000:  # Python may refuse to write it
        return f"an integer of {value.bit_length()} bits"
    return shortened(_BRIEF.repr(value))


def listing(values: Sequence[object] | Array, limit: int = 6) -> str:
    """Write the first few of a sequence of values, for a message."""
    rest = f", and {len(values) - limit} more" if len(values) > limit else ""
    return ", ".join(map(brief, values[:limit])) + rest


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """Suggest the choices nearest to a mistyped word, as a sentence to append."""
    close = difflib.get_close_matches(shortened(str(word)).lower(), list(choices), n=3)
    return f" Did you mean {' or '.join(map(brief, close))}?" if close else ""


def in_words(names: Iterable[str]) -> str:
    """Join names with commas and "and", leaving out all but the first few of a long list."""
    words = [shortened(name) for name in names]
    if len(words) > _NAMES_SHOWN + 1:
        words[_NAMES_SHOWN:] = [f"{len(words) - _NAMES_SHOWN} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def plural(noun: str, count: int) -> str:
    """Return a noun in the form that goes with a number."""
    if count == 1:
        return noun
    return f"{noun}es" if noun.endswith("s") else f"{noun}s"


def check_pickle_version(name: str, version: int, latest: int) -> None:
    """Refuse a pickle that a later release has written."""
    if version > latest:
        raise pickle.UnpicklingError(
            f"This {name} was saved in format version {version}, and this release reads up to "
            f"{latest}. Upgrade sklearn-aggmetrics."
        )
