"""``Data``: validated truth and predictions. Each kind holds the observed samples only.

The methods here and the functions of ``_counting`` are the operations on data. Code in later
folders calls those, and does not test which kind it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._typing import Array, Bools, Codes, Floats, Label, Labels, Task
from ._codes import occurring, recode, share_codes, to_codes
from ._containers import Argument, dense
from ._frames import Coded
from ._labels import NO_ANSWER, concatenate, real_classes, split_classes
from ._samples import Samples
from ._schema import Reading, Schema
from ._tnorms import TNorm

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_BLOCK_ENTRIES = 2**16  # a block of int64 stays in the processor's second-level cache


class Block(NamedTuple):
    """Consecutive samples as dense matrices, with a column for each label."""

    y: Array
    p: Array
    observed: Bools | None  # y and p are 0 where this is false
    weights: Floats | None


def sample_slices(n_samples: int, n_columns: int) -> list[slice]:
    """Split the samples into blocks that fit in cache."""
    step = max(1, _BLOCK_ENTRIES // max(n_columns, 1))
    return [slice(start, min(start + step, n_samples)) for start in range(0, n_samples, step)]


@dataclass(slots=True)
class Data(ABC):
    """Truth ``y`` and predictions ``p``. They may share memory with the user's arrays."""

    is_soft: ClassVar[bool] = False

    samples: Samples
    y: Any
    p: Any

    @abstractmethod
    def snapshot(self) -> Self:
        """Return a copy of our own. The other methods are for a snapshot."""

    @abstractmethod
    def take(self, at: Codes) -> Self:
        """Return the samples at these positions among the observed ones, with the same labels."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield the samples as indicator matrices."""

    @abstractmethod
    def signatures(self) -> list[Array]:
        """Return a code or a hash of each sample's truth, and one of its prediction."""


@dataclass(slots=True)
class SingleLabel(Data):
    """One true and one predicted class for each sample, as integer codes."""

    y: Codes
    p: Codes
    # The class of each code. None where the user's integers or booleans stand uncopied as their
    # own codes, so that they are read only once: counting then has to check their range.
    names: Labels | None
    labels: Labels | None  # the classes to score; None for all that occur
    pos_label: Label
    task: Task | None  # None where the number of classes decides
    reading: Reading | None = None

    def named(self) -> Self:
        """Return the same data with codes that index ``names``."""
        if self.names is not None:
            return self
        true, predicted = Argument("y_true", self.y), Argument("y_pred", self.p)
        y, p, names = share_codes(to_codes(true), to_codes(predicted))
        return replace(self, y=y, p=p, names=names)

    def without_answers(self, padding: Sequence[Label]) -> Self:
        """Take predictions of these labels, which are never true, for missing ones."""
        if self.names is None and not any(_may_hold(self.p, label) for label in padding):
            return self
        data = self.named()
        assert data.names is not None
        classes = real_classes(data.names)
        is_real = np.array([name not in padding for name in classes.tolist()], dtype=bool)
        if is_real.all():
            return data
        names = concatenate(classes[is_real], NO_ANSWER)
        renamed = data.names.astype(object)
        renamed[np.flatnonzero(~is_real)] = None
        y, p = (recode(Coded(codes, renamed), names) for codes in (data.y, data.p))
        return replace(data, y=y, p=p, names=names)

    def snapshot(self) -> Self:
        """Return a copy of our own, whose names are ``labels`` and then the other classes."""
        data = self.named()
        assert data.names is not None
        labels, others = split_classes(occurring(data.names, data.y, data.p), self.labels)
        names = concatenate(labels, others)
        y, p = (recode(Coded(codes, data.names), names).copy() for codes in (data.y, data.p))
        return replace(self, samples=self.samples.snapshot(), y=y, p=p, names=names, labels=labels)

    def take(self, at: Codes) -> Self:
        return replace(self, samples=self.samples.take(at), y=self.y[at], p=self.p[at])

    def blocks(self) -> Iterator[Block]:
        assert self.labels is not None
        columns = np.arange(len(self.labels))
        has_label = np.greater if self.task == "ordinal" else np.equal
        for at in sample_slices(self.samples.count, len(columns)):
            y, p = has_label(self.y[at, None], columns), has_label(self.p[at, None], columns)
            yield Block(y, p, None, self.samples.weights_of(at))

    def signatures(self) -> list[Array]:
        return [self.y, self.p]


def _may_hold(values: Array, label: object) -> bool:
    """Look only at the range of some integers, which is far quicker than to compare each."""
    if not isinstance(label, int) or not len(values):
        return False
    return label >= int(values.min()) if label < 0 else label <= int(values.max())


@dataclass(slots=True)
class Ordinal(SingleLabel):
    """Single-label data whose ``names`` are in order, and whose labels say "above class j"."""

    names: Labels
    labels: Labels

    @classmethod
    def of(
        cls, samples: Samples, y: Codes, p: Codes, classes: Labels, pos_label: Label = None
    ) -> "Ordinal":
        """``pos_label`` only says which class a prevalence refers to."""
        return cls(samples, y, p, classes, classes[:-1], pos_label, "ordinal")

    def snapshot(self) -> Self:
        return replace(self, samples=self.samples.snapshot(), y=self.y.copy(), p=self.p.copy())


def single_label_data(schema: Schema, samples: Samples, y: Codes, p: Codes) -> SingleLabel:
    """Return a snapshot, given the positions of both sides among the classes of a schema."""
    if schema.task == "ordinal":
        return Ordinal.of(samples, y, p, schema.classes)
    return SingleLabel(samples, y, p, schema.classes, schema.labels, schema.pos_label, schema.task)


@dataclass(slots=True)
class Indicators(Data):
    """Data with a column for each label. ``y`` and ``p`` are arrays or CSR matrices."""

    observed: Any  # None if every entry is
    schema: Schema

    @property
    def labels(self) -> Labels:
        return self.schema.labels

    def snapshot(self) -> Self:
        observed = None if self.observed is None else self.observed.copy()
        y, p = self.y.copy(), self.p.copy()
        return replace(self, samples=self.samples.snapshot(), y=y, p=p, observed=observed)

    def take(self, at: Codes) -> Self:
        observed = None if self.observed is None else self.observed[at]
        y, p = self.y[at], self.p[at]
        return replace(self, samples=self.samples.take(at), y=y, p=p, observed=observed)

    def blocks(self) -> Iterator[Block]:
        for at in sample_slices(self.samples.count, len(self.labels)):
            observed = None if self.observed is None else dense(self.observed[at])
            yield Block(dense(self.y[at]), dense(self.p[at]), observed, self.samples.weights_of(at))

    def signatures(self) -> list[Array]:
        of_ones, of_mask = (hashed(part, np.arange(len(self.labels))) for part in range(2))
        matrices: Iterable[Any] = self.blocks()
        if sparse.issparse(self.y) and sparse.issparse(self.p):
            matrices = [(self.y, self.p, self.observed)]
        parts = []
        for y, p, observed, *_ in matrices:
            mask = of_mask.sum() if observed is None else _hash_rows(observed, of_mask)
            parts.append([_hash_rows(side, of_ones) + mask for side in (y, p)])
        return list(np.hstack(parts))


def hashed(*columns: Array | int) -> Array:
    """Hash columns of integers, entry by entry. Sums of such hashes are hashes of sets."""
    result = np.ones(1, dtype=np.uint64)
    for column in columns:
        result = _scrambled(result + np.asarray(column).astype(np.uint64) * _ODD + _ODD)
    return result


def _scrambled(values: Array) -> Array:
    """Map unsigned 64-bit integers one to one, and 0 to 0, so that each bit affects all others."""
    for _ in range(3):
        values = (values ^ (values >> _HALF)) * _ODD
    return np.asarray(values ^ (values >> _HALF))


def _hash_rows(matrix: Any, of_columns: Array) -> Array:
    """Hash each row of an array or a CSR matrix, alike for both."""
    if sparse.issparse(matrix):
        values = _hash_values(matrix.data) * of_columns[matrix.indices]
        sums = np.append(np.zeros(1, dtype=np.uint64), values.cumsum())
        return np.diff(sums[matrix.indptr])
    return np.asarray(np.einsum("ij,j->i", _hash_values(matrix), of_columns))


def _hash_values(values: Array) -> Array:
    """Map 0 to 0 and 1 to 1, of any type, and soft labels to unrelated numbers."""
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
    return np.where(values == 1, np.uint64(1), _scrambled(bits))


@dataclass(slots=True)
class SparseMultilabel(Indicators):
    """Boolean CSR matrices that store only their ones, and nothing outside ``observed``."""


@dataclass(slots=True)
class DenseMultilabel(Indicators):
    """One bit for each entry: every matrix is a list of packed arrays, by ``sample_slices``."""

    @classmethod
    def of(cls, samples: Samples, matrices: list[Bools | None], schema: Schema) -> Self:
        """Pack the truth, the predictions and the mask."""
        slices = sample_slices(samples.count, len(schema.labels))
        y, p, seen = (
            None if m is None else [np.packbits(m[at]) for at in slices] for m in matrices
        )
        return cls(samples, y, p, seen, schema)

    def matrices(self) -> list[Bools | None]:
        """Unpack the truth, the predictions and the mask."""
        sides = list(zip(*self.blocks(), strict=True))[:3]
        return [None if side[0] is None else np.concatenate(side) for side in sides]

    def snapshot(self) -> Self:
        return replace(self, samples=self.samples.snapshot())

    def take(self, at: Codes) -> Self:
        taken = [None if matrix is None else matrix[at] for matrix in self.matrices()]
        return self.of(self.samples.take(at), taken, self.schema)

    def blocks(self) -> Iterator[Block]:
        width = len(self.labels)

        def unpack(bits: Array, at: slice) -> Bools:
            size = (at.stop - at.start) * width
            return np.unpackbits(bits, count=size).view(bool).reshape(-1, width)

        for block, at in enumerate(sample_slices(self.samples.count, width)):
            observed = None if self.observed is None else unpack(self.observed[block], at)
            y, p = unpack(self.y[block], at), unpack(self.p[block], at)
            yield Block(y, p, observed, self.samples.weights_of(at))


@dataclass(slots=True)
class Soft(Indicators):
    """Soft labels in [0, 1], which are counted through a t-norm."""

    is_soft: ClassVar[bool] = True

    tnorm: TNorm

    def blocks(self) -> Iterator[Block]:
        for y, p, observed, weights in Indicators.blocks(self):
            y, p = y.astype(np.float64), p.astype(np.float64)
            if observed is not None:
                y, p = np.where(observed, y, 0.0), np.where(observed, p, 0.0)
            # Rounding can leave a probability a hair outside [0, 1].
            yield Block(y.clip(0, 1), p.clip(0, 1), observed, weights)
