"""What counting leaves: the cells of each label, and the distinct cells of the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._input._data import UNIT_WEIGHTS, SampleWeights
from .._input._labels import NO_LABELS, concatenate, positive_label
from .._typing import Array, Cells, Codes, Floats, Labels, Task
from ..exceptions import listing

_SAMPLES_AT_ONCE = 2**15

# With fractional weights, tn = total - (tp + fp + fn) loses its digits where the two nearly
# cancel, and 1e-16 in place of 0 would turn an undefined value into a number. A label that
# touches more than this share of the weight has its tn counted directly.
NEARLY_ALL = 0.99


class SampleCells(NamedTuple):
    """Distinct cell vectors of rows, and the total weight of the rows that have each."""

    cells: Cells
    weights: Floats

    @property
    def share_right(self) -> float:
        """The weighted share of the rows that have no error."""
        return float(np.average(self.cells[1] + self.cells[2] == 0, weights=self.weights))


@dataclass(slots=True)
class CountTable:
    """All that any measure needs, under any operator."""

    task: Task
    labels: Labels
    cells: Cells  # shape (4, n_labels)
    others: Labels  # classes with no column: left out by ``labels=``, or the top grade
    pos_label: Any = None
    samples: SampleCells | None = None  # None unless they were asked for

    # The rest matters only to adding tallies.
    tnorm: str | None = None  # the name of the t-norm of soft cells
    max_classes: int | None = None  # what task="binary", or the shape of the scores, allows
    from_scores: bool = False  # whether a column was read as scores or degrees, not as classes
    # Whether the cells of a further class are unknown, rather than all true negatives.
    # Of grades: whether their order is known not to be that of the numbers.
    closed: bool = False
    weights: SampleWeights = UNIT_WEIGHTS

    @classmethod
    def blank(cls) -> "CountTable":
        """Return the tally of no rows, which leaves any other as it is when added."""
        return cls("binary", NO_LABELS, np.zeros((4, 0)), NO_LABELS, samples=group_samples([]))

    @property
    def classes(self) -> Labels:
        return concatenate(self.labels, self.others)

    @property
    def index(self) -> "pd.Index[Any]":
        """The labels, to index a table by."""
        return pd.Index(self.labels.tolist(), name="above" if self.task == "ordinal" else "label")

    @property
    def has_positive_class(self) -> bool:
        try:
            self.positive_cells(self.cells)
        except ValueError:
            return False
        return True

    def check_observed(self) -> None:
        if not self.cells.any():
            raise ValueError(
                "There is nothing to score: the input is empty, or every row is masked or has "
                "weight 0. mask must be true where a value is observed, and some weight must "
                "be positive."
            )

    def positive_cells(self, cells: Cells) -> Cells:
        """Pick the positive class, as the only unit, from cells that are laid out as ours."""
        classes = self.classes
        if self.task in ("multilabel", "ordinal") or len(classes) > 2:
            found = f"is {self.task}"
            if self.task in ("binary", "multiclass"):
                found = f"has {len(classes)} classes ({listing(classes)})"
            raise ValueError(
                f"The data {found}, so operator='binary' does not apply. Choose 'micro', "
                "'macro', 'weighted' or 'samples', or None for a value per label."
            )
        positive = positive_label(classes, self.pos_label)
        if positive in self.others.tolist():
            raise ValueError(
                f"The positive class {positive!r} is not among labels ({listing(self.labels)}). "
                "Add it, or name another with pos_label=."
            )
        if positive in (labels := self.labels.tolist()):
            return cells[..., labels.index(positive), None]
        nothing_positive = np.zeros_like(cells)
        nothing_positive[3] = cells.sum(axis=0)
        return nothing_positive


def distinct(cells: Array) -> tuple[Array, Codes]:
    """Return the distinct columns of a (4, n) array, and the one that each column is."""
    if not cells.shape[1]:
        return cells, np.empty(0, dtype=np.intp)
    sizes = [int(top) + 1 for top in cells.max(axis=1)] if cells.dtype.kind in "iu" else None
    if sizes is not None and np.prod(sizes, dtype=float) < 2**62:
        which, keys = pd.factorize(np.ravel_multi_index(tuple(cells), sizes), size_hint=256)
        return np.array(np.unravel_index(keys, sizes)), which
    order = np.lexsort(cells)
    ordered = cells[:, order]
    is_new = np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    which = np.empty(len(order), dtype=np.intp)
    which[order] = np.cumsum(is_new) - 1
    return ordered[:, is_new], which


def group_samples(parts: Iterable[tuple[Array, Floats | None]]) -> SampleCells:
    """Add up the weights of equal rows, given runs of (4, n) cells with their weights."""
    tables: list[tuple[Array, Floats | None]] = []
    waiting: list[tuple[Array, Floats | None]] = []
    n_waiting = 0
    for part in parts:
        waiting.append(part)
        n_waiting += part[0].shape[1]
        if n_waiting >= _SAMPLES_AT_ONCE:
            tables.append(_group(waiting))
            waiting, n_waiting = [], 0
    cells, weights = _group(tables + waiting)
    return SampleCells(cells[:, weights > 0].astype(np.float64), weights[weights > 0])


def _group(parts: list[tuple[Array, Floats | None]]) -> tuple[Array, Floats]:
    if not parts:
        return np.empty((4, 0)), np.empty(0)
    cells, which = distinct(np.concatenate([cells for cells, _ in parts], axis=1))
    weights = [np.ones(c.shape[1]) if w is None else w for c, w in parts]
    return cells, np.bincount(which, np.concatenate(weights)).astype(np.float64)
