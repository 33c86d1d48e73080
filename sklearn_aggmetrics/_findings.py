"""``Finding``: what every check returns. Only a public function turns findings into a warning."""

import os
import sys
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, Literal

from .exceptions import MeasureWarning, UndefinedMetricWarning, brief, shortened

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_LONGEST_WARNING = 4000
_SHOWN_OF_A_KIND = 3


@dataclass(frozen=True)
class Finding:
    """One way in which a result may mislead, with every measure that it concerns.

    Attributes
    ----------
    code : str
        The kind of finding, such as "inflated_floor".
    severity : {"error", "warning", "note"}
        How serious it is.
    message : str
        What was found, and what to do.
    detail : dict
        The numbers behind the message. If the finding concerns measures, ``detail["measures"]``
        holds the numbers of each.
    """

    code: str
    severity: Literal["error", "warning", "note"]
    message: str
    detail: dict[str, Any] = field(repr=False, hash=False)

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}] {self.message}"


def caution(code: str, message: str, remedy: str = "") -> Finding:
    """Describe something to warn of. A ``remedy`` that several findings share is said once."""
    return Finding(code, "warning", message, {"remedy": remedy})


def refusal(code: str, message: str) -> Finding:
    """Describe input that is refused, unless it is only a fold, a segment or a batch."""
    return Finding(code, "error", message, {})


def of_models(findings: Mapping[Hashable, list[Finding | None]]) -> list[Finding]:
    """Join the findings of several models. Each names its model, unless all the models have it."""
    joined = []
    for model, own in findings.items():
        for finding in filter(None, own):
            is_shared = all(finding in other for other in findings.values())
            message = f"Model {brief(model)}: {finding.message}"
            joined.append(finding if is_shared else replace(finding, message=message))
    return joined


@contextmanager
def naming_the_model(model: Hashable) -> Iterator[None]:
    """Say in an error which of several models it was raised for. None is the only model."""
    try:
        yield
    except ValueError as error:
        if model is not None and error.args:
            error.args = (f"Model {brief(model)}: {error.args[0]}", *error.args[1:])
        raise


def warn_of(
    findings: Iterable[Finding | None],
    category: type[Warning] | None = None,
    *,
    is_part: bool = False,
) -> None:
    """Raise one warning for all the findings, or ``ValueError`` for one that is a refusal.

    A part of the data is never refused, since a search turns a scorer's error into NaN. The
    category is scikit-learn's ``UndefinedMetricWarning`` if every code starts with "undefined".
    """
    found = list(dict.fromkeys(finding for finding in findings if finding is not None))
    if not found:
        return
    for finding in found:
        if finding.severity == "error" and not is_part:
            raise ValueError(finding.message)
    codes = tuple(dict.fromkeys(finding.code for finding in found))
    if category is None:
        is_undefined = all(code.startswith("undefined") for code in codes)
        category = UndefinedMetricWarning if is_undefined else MeasureWarning
    paragraphs = [_paragraph([own for own in found if own.code == code]) for code in codes]
    warning = category(shortened("\n".join(paragraphs), _LONGEST_WARNING))
    vars(warning).update(code=codes[0], codes=codes)
    warnings.warn(warning, stacklevel=_first_level_outside())


def _paragraph(findings: list[Finding]) -> str:
    """Write findings of one kind, and then their remedies."""
    lines = [finding.message for finding in findings]
    if len(lines) > _SHOWN_OF_A_KIND + 1:
        lines[_SHOWN_OF_A_KIND:] = [f"There are {len(lines) - _SHOWN_OF_A_KIND} more such cases."]
    remedies = dict.fromkeys(finding.detail.get("remedy") for finding in findings)
    separator = " " if len(lines) == 1 else "\n"
    return separator.join([*lines, *filter(None, remedies)])


def _first_level_outside() -> int:
    """Return the caller's ``stacklevel`` of the first line outside this package."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    return level
