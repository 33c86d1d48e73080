"""What is known about a formula, and how it is known."""

import html
import re
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import MappingProxyType
from typing import Any, Literal, Self, TypeAlias

Basis: TypeAlias = Literal["proved", "witness", "sampled", "declared"]
CountVector: TypeAlias = tuple[int, int, int, int]
Linear: TypeAlias = tuple[tuple[float, ...], tuple[float, ...]]

PROPERTY_NAMES = ("decomposable", "skew_invariant", "tn_dependent_at_zero", "greater_is_better")


@dataclass(frozen=True)
class Evidence:
    """How a property is known.

    Attributes
    ----------
    basis : {"proved", "witness", "sampled", "declared"}
        "proved" holds for all whole counts, "witness" is shown by the counts below, "sampled"
        is what the counts tried suggest, and "declared" was stated by the measure's author.
    witness : tuple of (tp, fp, fn, tn)
        For "witness", whole-number counts that show it; otherwise empty. They are two counts
        with different values; for a direction, a pair that rises and then a pair that falls;
        for decomposability, eight or more that no ratio of two weighted sums fits.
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
        Whether scaling the positives, or the negatives, leaves the value as it is. For a function
        of the whole confusion matrix, this and all but the direction are None.
    tn_dependent_at_zero : bool or None
        Whether tn moves the value where tp is 0; None if it is undefined there.
    greater_is_better : bool or None
        Whether correcting an error raises the value or lowers it; None if both, or neither.
    evidence : mapping of str to Evidence
        For "decomposable" and the three names above.
    constraint : str or None
        The condition under which the formula gives no value although no count is 0, in words.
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
        """Describe each property, how it is known, and why."""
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

    def __getstate__(self) -> dict[str, Any]:
        """Return plain data, which is also what a pickled measure stores."""
        evidence = {name: asdict(item) for name, item in self.evidence.items()}
        return {**vars(self), "evidence": evidence}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._from_state(state)))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        evidence = {name: Evidence(**item) for name, item in state["evidence"].items()}
        return cls(**{**state, "evidence": evidence})


def _wrapped(note: str) -> list[str]:
    """Break a note into lines, keeping each set of counts on one."""
    glued = re.sub(r"(?<=\d,) (?=\d)", "\0", note)
    lines = textwrap.wrap(glued, 75, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]
