"""What is known about a formula, and how it is known."""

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
    witness : tuple of (tp, fp, fn, tn)
        For "witness", whole-number counts that show it; otherwise empty.
    note : str
        The reason, in words.
    """

    basis: Basis
    witness: tuple[CountVector, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Properties:
    """The properties of a formula, and the evidence for each."""

    linear: Linear | None
    skew_invariant: bool
    tn_dependent_at_zero: bool | None
    greater_is_better: bool | None
    evidence: Mapping[str, Evidence]

    def __post_init__(self) -> None:
        object.__setattr__(self, "evidence", MappingProxyType(dict(self.evidence)))

    @property
    def decomposable(self) -> bool:
        return self.linear is not None

    def summary(self) -> str:
        """Describe each property and its evidence, a line each."""
        return "\n".join(
            f"{name:<22}{getattr(self, name)!s:<7}{self.evidence[name].basis}"
            for name in PROPERTY_NAMES
        )

    def __repr__(self) -> str:
        return self.summary()

    def __getstate__(self) -> dict[str, Any]:
        """Return plain data, which is also what a pickled measure stores."""
        evidence = {name: asdict(item) for name, item in self.evidence.items()}
        return {**vars(self), "evidence": evidence}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_state(state)))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        evidence = {name: Evidence(**item) for name, item in state["evidence"].items()}
        return cls(**{**state, "evidence": evidence})
