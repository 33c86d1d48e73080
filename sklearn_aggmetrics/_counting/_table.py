"""``CountTable``: what counting leaves, and all that any measure needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._input import UNIT_WEIGHTS, SampleWeights, Schema
from .._input._labels import NO_LABELS, real_classes
from .._input._sample_data import Channel
from .._typing import Array, Bools, Cells, Codes, Floats, Label, Labels, Task
from ..exceptions import listing

# What a table holds only on demand. "class_cells" asks for the cells of every class, which
# takes the confusion entries only if some class has no column. A channel asks for its sums.
Parts: TypeAlias = tuple[Literal["samples", "confusion", "class_cells"] | Channel, ...]

_SAMPLES_AT_ONCE = 2**15

_NEARLY_ALL = 0.99  # share of the total weight
ROUNDING = 1e-12  # share of the total weight below which a difference of sums is 0

MOST_ENTRIES = 10**9  # 8 GB


class SampleCells(NamedTuple):
    """The distinct cells of the samples, and the total weight of the samples that have each."""

    cells: Cells  # shape (4, n_distinct)
    weights: Floats  # shape (*batch, n_distinct)

    @property
    def share_right(self) -> Floats:
        """The weighted share of the samples that have no error."""
        return self.weights @ (self.cells[1] + self.cells[2] == 0) / self.weights.sum(axis=-1)


class ImageCells(NamedTuple):
    """The samples of elementwise data, which are whole images or sentences.

    A *pair* is an image with a label that is true or predicted in it. The pairs are in order of
    image, and their cells count entries, whatever the image weighs.
    """

    image: Codes  # of each pair
    label: Codes  # of each pair, as a position among the classes
    pair_cells: Cells  # shape (4, n_pairs)
    sizes: Floats  # the number of observed entries of each image
    weights: Floats  # shape (*batch, n_images)

    @property
    def share_right(self) -> Floats:
        """The weighted share of the images that have no error."""
        errors = np.bincount(self.image, self.pair_cells[1] + self.pair_cells[2], len(self.sizes))
        return self.weights @ (errors == 0) / self.weights.sum(axis=-1)


class Confusion(NamedTuple):
    """The occupied entries of a confusion matrix, as positions among the classes."""

    true: Codes
    predicted: Codes
    weights: Floats  # shape (*batch, n_entries)


@dataclass(slots=True)
class CountTable:
    """The tp, fp, fn and tn of each label. A batch axis is segments, resamples or thresholds."""

    schema: Schema
    cells: Cells  # shape (4, *batch, n_labels)
    samples: SampleCells | ImageCells | None = None
    confusion: Confusion | None = None
    weights: SampleWeights = UNIT_WEIGHTS
    # Why these are not known to be the counts of independent, unweighted samples, or None.
    # ``_from_counts.py`` lists the values, and explains each to the user.
    dependence: str | None = None
    is_elementwise: bool = False  # whether a sample is a whole image or sentence

    # For each channel, its sum over the samples in each cell of the positive class: (4, *batch).
    sums: dict[Channel, Floats] | None = None

    # The rest matters only to adding tables.
    tnorm: str | None = None  # the name of the t-norm of soft cells
    max_classes: int | None = None  # what task="binary", or the shape of the scores, allows
    from_scores: bool = False  # whether a column was read as scores, not as classes
    # Whether the cells of a further class are unknown, rather than all true negatives.
    # Of ordinal classes: whether their order is known not to be that of the numbers.
    closed: bool = False

    @classmethod
    def blank(cls) -> "CountTable":
        """Return the table of no samples, which leaves any other as it is when added."""
        return cls(Schema("binary", NO_LABELS, NO_LABELS), np.zeros((4, 0)), group_samples([]))

    @property
    def task(self) -> Task:
        return self.schema.task

    @property
    def labels(self) -> Labels:
        return self.schema.labels

    @property
    def others(self) -> Labels:
        return self.schema.others

    @property
    def classes(self) -> Labels:
        return self.schema.classes

    @property
    def pos_label(self) -> Label:
        return self.schema.pos_label

    @property
    def has_every_class(self) -> bool:
        """Whether the cells are the one-vs-rest counts of all the classes of hard labels."""
        return self.schema.is_one_vs_rest and not (len(self.others) or self.closed or self.tnorm)

    def check_observed(self) -> None:
        if not self.cells.any():
            raise nothing_to_score_error()

    @property
    def is_true(self) -> Bools:
        """Whether each label has a true sample, anywhere in the batch."""
        support = self.cells[0] + self.cells[2]
        return np.asarray(support.reshape(-1, support.shape[-1]).any(axis=0))

    @property
    def has_positive_class(self) -> bool:
        """Whether "binary" applies."""
        return self.schema.has_positive_class or self._has_invalid_answers

    @property
    def positive(self) -> Label:
        """The class that "binary" scores."""
        is_named = self.pos_label is not None and self._has_invalid_answers
        return self.pos_label if is_named else self.schema.positive

    @property
    def _has_invalid_answers(self) -> bool:
        """Whether the truth has the named class and one other, and further ones are predicted.

        A missing prediction is such an answer too, and does not need the class to be named.
        """
        if self.schema.has_missing_answers and self.schema.has_positive_class:
            return True
        if self.pos_label is None or self.task != "multiclass" or self.tnorm or self.closed:
            return False
        if len(self.classes) <= 2 or not (is_positive := self.labels == self.pos_label).any():
            return False
        return self.scores_all_truth and bool(np.count_nonzero(self.is_true & ~is_positive) <= 1)

    @property
    def scores_all_truth(self) -> bool:
        """Whether the true class of every sample is among the labels."""
        tp, _, fn, _ = self.cells
        total = self.cells[..., 0].sum(axis=0)
        return np.allclose((tp + fn).sum(axis=-1), total, rtol=ROUNDING, atol=0)

    def positive_cells(self, cells: Cells | None = None) -> Cells:
        """Pick the positive class, as the only label, from our cells or from others like them."""
        cells = self.cells if cells is None else cells
        if self._has_invalid_answers:  # any answer but the right one is an error
            if len(left_out := real_classes(self.others)) and self.task == "binary":
                raise ValueError(
                    f"Some predictions are missing, and labels leaves out {listing(left_out)}, so "
                    "the errors on that class are unknown. List both classes, or leave labels out."
                )
            is_positive = self.labels == self.positive
            tp, _, fn, _ = cells[..., is_positive].sum(axis=-1, keepdims=True)
            tn, _, fp, _ = cells[..., ~is_positive].sum(axis=-1, keepdims=True)
            return np.array([tp, fp, fn, tn])
        if (positive := self.schema.positive) in (labels := self.labels.tolist()):
            return cells[..., labels.index(positive), None]
        nothing_positive = np.zeros_like(cells)
        nothing_positive[3] = cells.sum(axis=0)
        return nothing_positive


def nothing_to_score_error() -> ValueError:
    return ValueError(
        "There is nothing to score: the input is empty, or every sample is masked or has weight "
        "0. mask must be true where a value is observed, and some weight must be positive."
    )


def channels_in(parts: Parts) -> list[Channel]:
    return [part for part in parts if isinstance(part, tuple)]


def needs_confusion(table: CountTable, parts: Parts) -> bool:
    return "confusion" in parts or ("class_cells" in parts and not table.has_every_class)


def true_negatives(
    total: Floats | float, touched: Floats, count_again: Callable[[Bools], Floats] | None = None
) -> Floats:
    """Return the weight that is left for tn, given that of each label's tp, fp and fn together.

    With fractional weights the difference loses its digits where the two nearly cancel, and 1e-16
    in place of 0 would turn an undefined value into a number. So ``count_again`` is asked for the
    tn of the labels that touch nearly all the weight. Where the samples are no longer at hand,
    a difference that may be only rounding is 0.
    """
    rest = total - touched
    if count_again is None:
        rest[np.abs(rest) < ROUNDING * total] = 0
    elif np.count_nonzero(is_heavy := touched > _NEARLY_ALL * total):
        rest[is_heavy] = count_again(is_heavy)
    return rest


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
    """Add up the weights of equal samples, given runs of (4, n) cells with their weights."""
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


def check_dense_size(shape: tuple[int, int], what: str, remedy: str) -> None:
    """Refuse a matrix that is too large, before any of it is built."""
    if (size := shape[0] * shape[1]) > MOST_ENTRIES:
        raise ValueError(
            f"{what} would be a dense matrix of {shape[0]:,} by {shape[1]:,} entries "
            f"({8 * size / 1e9:,.0f} GB), and the limit is {MOST_ENTRIES:,} entries. {remedy}"
        )
