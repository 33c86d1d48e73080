"""What is known about a formula and how it is known, whether inferred or declared."""

import html
import re
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from types import MappingProxyType
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from ..exceptions import brief, did_you_mean
from ._function import Function

Basis: TypeAlias = Literal["proved", "witness", "sampled", "declared"]
CountVector: TypeAlias = tuple[int, int, int, int]
Linear: TypeAlias = tuple[tuple[float, ...], tuple[float, ...]]

PROPERTY_NAMES = ("decomposable", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")

DECLARABLE = ("linear", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")


@dataclass(frozen=True)
class Evidence:
    """How a property is known.

    Attributes
    ----------
    basis : {"proved", "witness", "sampled", "declared"}
        "proved" means that the property holds for all whole-number counts. "witness" means that
        the counts in ``witness`` demonstrate it. "sampled" means that it held on the counts that
        were tried. "declared" means that the measure's author stated it.
    witness : tuple of (tp, fp, fn, tn)
        A counterexample, or empty unless the basis is "witness". Usually it is two sets of counts
        with different values. For the direction it is four: a pair on which the value rises, then
        a pair on which it falls. For decomposability it is eight or more sets of counts that no
        ratio of two weighted sums fits.
    note : str
        The reason, in words.
    """

    basis: Basis
    witness: tuple[CountVector, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Properties:
    """The properties of a formula, and the evidence for each.

    Attributes
    ----------
    linear : tuple or None
        The coefficients (a, b) over v = (tp, fp, fn, tn) if the formula is a·v / b·v.
    skew_invariant : bool or None
        Whether the value stays the same when all positives, or all negatives, are multiplied by
        a factor. For a function with columns or of the whole confusion matrix, only the direction
        is inferred, and the other properties are None.
    tn_dependent_at_zero : bool or None
        Whether tn changes the value when tp is 0. None if the formula is undefined there.
    greater_is_better : bool or None
        True if correcting an error raises the value, and False if it lowers it. None if it can
        do both, or does neither.
    evidence : mapping of str to Evidence
        How each of "decomposable" and the three properties above is known.
    constraint : str or None
        The condition, in words, under which the formula is undefined although no count is 0.
    """

    linear: Linear | None
    skew_invariant: bool | None
    tn_dependent_at_zero: bool | None
    greater_is_better: bool | None
    evidence: Mapping[str, Evidence]
    constraint: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "evidence", MappingProxyType(dict(self.evidence)))

    @property
    def decomposable(self) -> bool | None:
        """Whether the formula is a ratio of two weighted sums of the counts."""
        return None if self.skew_invariant is None else self.linear is not None

    def summary(self) -> str:
        """Describe each property, how it is known, and why.

        Returns
        -------
        summary : str
            A short paragraph for each property.
        """
        lines = []
        for name, value, basis, note in self._rows():
            lines.append(f"{name:<22}{value:<7}{basis}")
            lines.extend(f"    {line}" for line in _wrapped(note))
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self, caption: str = "") -> str:
        def row(tag: str, texts: tuple[str, ...]) -> str:
            cells = (f'<{tag} style="text-align: left">{html.escape(t)}</{tag}>' for t in texts)
            return f"<tr>{''.join(cells)}</tr>"

        title = f"<caption>{html.escape(caption)}</caption>" if caption else ""
        head = row("th", ("property", "value", "basis", "reason, at counts (tp, fp, fn, tn)"))
        body = "".join(row("td", texts) for texts in self._rows())
        return f"<table>{title}<thead>{head}</thead><tbody>{body}</tbody></table>"

    def _rows(self) -> list[tuple[str, str, str, str]]:
        rows: list[tuple[str, str, str, str]] = [
            (name, str(getattr(self, name)), self.evidence[name].basis, self.evidence[name].note)
            for name in (PROPERTY_NAMES[-1:] if self.skew_invariant is None else PROPERTY_NAMES)
        ]
        if self.constraint:
            note = f"{self.constraint} The properties above hold where it has a value."
            rows.append(("constraint", "True", "witness", note))
        return rows

    def __getstate__(self) -> dict[str, object]:
        """Return plain data, which is also what a pickled measure stores."""
        evidence = {name: asdict(item) for name, item in self.evidence.items()}
        return {**vars(self), "evidence": evidence}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._from_state(state)))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        evidence = {name: Evidence(**item) for name, item in state["evidence"].items()}
        return cls(**{**state, "evidence": evidence})


def only_direction(direction: bool | None, note: str, subject: str) -> Properties:
    """Return the properties of a formula of the whole matrix or with columns: a direction alone."""
    does_not_apply = Evidence("declared", (), f"It does not apply to {subject}.")
    evidence = dict.fromkeys(PROPERTY_NAMES, does_not_apply)
    evidence["greater_is_better"] = Evidence("sampled", (), note)
    return Properties(None, None, None, direction, evidence)


def _wrapped(note: str) -> list[str]:
    """Break a note into lines, keeping each set of counts on one."""
    glued = re.sub(r"(?<=\d,) (?=\d)", "\0", note)
    lines = textwrap.wrap(glued, 75, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def read_declarations(declared: Mapping[str, object]) -> dict[str, Any]:
    """Check the keywords that override inference."""
    checked: dict[str, Any] = {}
    for name, value in declared.items():
        if name not in DECLARABLE:
            hint = " Use linear= instead." if name == "decomposable" else ""
            raise TypeError(
                f"Unknown keyword {brief(name)}.{hint or did_you_mean(name, DECLARABLE)} "
                f"The properties that can be declared are {', '.join(DECLARABLE)}."
            )
        if name == "linear":
            checked[name] = None if value is None else _read_linear(value)
        elif isinstance(value, bool | np.bool_):
            checked[name] = bool(value)
        elif value is None and name == "tn_dependent_at_zero":
            checked[name] = None
        else:
            raise TypeError(f"{name} must be True or False, not {brief(value)}.")
    return checked


def declare(
    inferred: Properties, declared: dict[str, Any], need_direction: bool = True
) -> Properties:
    """Replace inferred properties with validated declarations."""
    evidence = dict(inferred.evidence)
    for name, value in declared.items():
        found = evidence[_property(name)]
        agrees = same_property(value, getattr(inferred, name))
        note = "" if agrees else f"Inference found otherwise ({found.basis}). {found.note}"
        evidence[_property(name)] = Evidence("declared", (), note)
    properties = replace(inferred, **declared, evidence=evidence)
    if properties.greater_is_better is None and need_direction:
        raise ValueError(
            "This formula has no direction, so a scorer can't tell better from worse. "
            f"{evidence['greater_is_better'].note} Pass greater_is_better=True or False to "
            "make_measure or register_measure."
        )
    return properties


def contradictions(inferred: Properties, declared: dict[str, Any], formula: Function) -> list[str]:
    """Describe each declaration for which there is a counterexample."""
    found = []
    for name, value in declared.items():
        evidence, actual = inferred.evidence[_property(name)], getattr(inferred, name)
        if same_property(value, actual):
            continue
        if name == "greater_is_better":
            # Where there is no direction the user is asked for one, and any answer is accepted.
            shown = evidence.note if actual is not None else ""
        elif evidence.basis == "witness":
            shown = evidence.note
            if not all(str(point) in shown for point in evidence.witness):
                shown += f" The counts are {', '.join(map(str, evidence.witness))}."
        else:
            shown = _misfit(formula, value) if name == "linear" and value is not None else ""
        if shown:
            found.append(f"{name}={value}, but the formula contradicts that. {shown}")
    return found


def _property(keyword: str) -> str:
    return "decomposable" if keyword == "linear" else keyword


def same_property(declared: object, inferred: object) -> bool:
    """Compare two values of a property. Coefficients are equal if they give the same ratio."""
    if not (isinstance(declared, tuple) and isinstance(inferred, tuple)):
        return bool(declared == inferred)
    # a·v / b·v and c·v / d·v are one function if (a·v)(d·v) and (c·v)(b·v) are.
    left, right = np.outer(declared[0], inferred[1]), np.outer(inferred[0], declared[1])
    return np.allclose(left + left.T, right + right.T, rtol=1e-9, atol=1e-9 * abs(left).max())


def _misfit(formula: Function, linear: Linear) -> str:
    for point in ((7, 3, 5, 11), (30, 2, 9, 4), (1, 20, 3, 50)):
        top, bottom = np.dot(linear, point)
        value = formula.value(list(map(float, point)))
        if bottom and abs(value - top / bottom) > 1e-5 * abs(value):
            return f"It is {value:.6g} at {point}, where the coefficients give {top / bottom:.6g}."
    return ""


def _read_linear(given: object) -> Linear:
    try:
        table = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape != (2, 4) or not np.isfinite(table).all() or not table[1].any():
        raise ValueError(
            f"linear must be None or (numerator, denominator), each four coefficients over "
            f"(tp, fp, fn, tn), not {brief(given)}. Recall is ((1, 0, 0, 0), (1, 0, 1, 0))."
        )
    top, bottom = ([int(x) if x.is_integer() else x for x in side] for side in table.tolist())
    return tuple(top), tuple(bottom)
