"""The kinds of validated input. Each holds the observed rows only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._typing import Array, Bools, Codes, Floats, Labels, Task
from ._codes import occurring, recode, share_codes, to_codes
from ._containers import Argument, Coded, dense
from ._labels import concatenate, split_classes

_BLOCK_ENTRIES = 2**16  # a block of int64 stays in the processor's second-level cache


class Block(NamedTuple):
    """Consecutive rows as dense matrices, with a column for each label."""

    y: Array
    p: Array
    observed: Bools | None  # y and p are 0 where this is false
    weights: Floats | None


def sample_slices(n_samples: int, n_columns: int) -> list[slice]:
    """Cut the rows into blocks that fit in cache."""
    step = max(1, _BLOCK_ENTRIES // max(n_columns, 1))
    return [slice(start, min(start + step, n_samples)) for start in range(0, n_samples, step)]


class SampleWeights(NamedTuple):
    """What is kept of the weights once the samples are counted. Those of weight 0 are left out."""

    n_samples: int
    total: float
    lightest: float

    @classmethod
    def of(cls, weights: Floats) -> "SampleWeights":
        lightest = weights.min(initial=np.inf)
        if not lightest:
            weights = weights[weights > 0]
            lightest = weights.min(initial=np.inf)
        return cls(len(weights), float(weights.sum()), float(lightest))

    @property
    def typical(self) -> float:
        """The mean weight."""
        return self.total / self.n_samples if self.n_samples else 1.0

    def joined(self, other: "SampleWeights") -> "SampleWeights":
        n_samples, total = self.n_samples + other.n_samples, self.total + other.total
        return SampleWeights(n_samples, total, min(self.lightest, other.lightest))


# For counts that don't tell how many samples they have. Each is then taken to weigh 1.
UNIT_WEIGHTS = SampleWeights(0, 0.0, 1.0)


@dataclass(slots=True)
class Samples:
    """Which of the user's rows count, and how much."""

    count: int  # of the observed rows
    weights: Floats | None  # of the observed rows
    kept: Bools | None  # over the user's rows; None if all are observed

    @property
    def summary(self) -> SampleWeights:
        if self.weights is None:
            return SampleWeights(self.count, self.count, 1.0)
        return SampleWeights.of(self.weights)

    def weights_of(self, samples: slice) -> Floats | None:
        return None if self.weights is None else self.weights[samples]

    def snapshot(self) -> Self:
        return self if self.weights is None else replace(self, weights=self.weights.copy())


@dataclass(slots=True)
class SingleLabel:
    """One true and one predicted class a row, as integer codes."""

    samples: Samples
    y: Codes
    p: Codes
    # The label of each code. None where the user's integers stand uncopied as their own
    # codes, so that they are read only once: counting then has to check their range.
    names: Labels | None
    labels: Labels | None  # the classes to score; None for all that occur
    pos_label: Any
    task: Task | None  # None where the number of classes decides

    def named(self) -> Self:
        """Return the same data with codes that index ``names``."""
        if self.names is not None:
            return self
        true, predicted = Argument("y_true", self.y), Argument("y_pred", self.p)
        y, p, names = share_codes(to_codes(true), to_codes(predicted))
        return replace(self, y=y, p=p, names=names)

    def snapshot(self) -> Self:
        """Return a copy of our own, whose names are ``labels`` and then the other classes."""
        data = self.named()
        assert data.names is not None
        labels, others = split_classes(occurring(data.names, data.y, data.p), self.labels)
        names = concatenate(labels, others)
        y, p = (recode(Coded(codes, data.names), names).copy() for codes in (data.y, data.p))
        return replace(self, samples=self.samples.snapshot(), y=y, p=p, names=names, labels=labels)

    def blocks(self) -> Iterator[Block]:
        """Yield one-hot rows. Call this on a snapshot."""
        assert self.labels is not None
        columns = np.arange(len(self.labels))
        for samples in sample_slices(self.samples.count, len(columns)):
            y, p = self.y[samples, None] == columns, self.p[samples, None] == columns
            yield Block(y, p, None, self.samples.weights_of(samples))


@dataclass(slots=True)
class Ordinal:
    """One true and one predicted grade a row, as positions in ``grades``."""

    samples: Samples
    y: Codes
    p: Codes
    classes: Labels

    @property
    def labels(self) -> Labels:
        """Column j says "above grade j", so the top grade has none."""
        return self.classes[:-1]

    def snapshot(self) -> Self:
        return replace(self, samples=self.samples.snapshot(), y=self.y.copy(), p=self.p.copy())

    def blocks(self) -> Iterator[Block]:
        columns = np.arange(len(self.labels))
        for samples in sample_slices(self.samples.count, len(columns)):
            y, p = self.y[samples, None] > columns, self.p[samples, None] > columns
            yield Block(y, p, None, self.samples.weights_of(samples))


@dataclass(slots=True)
class DenseMultilabel:
    """Multilabel data at one bit an entry: a packed array for each of ``row_slices``."""

    samples: Samples
    y: list[Array]
    p: list[Array]
    observed: list[Array] | None
    labels: Labels

    def snapshot(self) -> Self:
        return replace(self, samples=self.samples.snapshot())

    def blocks(self) -> Iterator[Block]:
        width = len(self.labels)

        def unpack(bits: Array, samples: slice) -> Bools:
            size = (samples.stop - samples.start) * width
            return np.unpackbits(bits, count=size).view(bool).reshape(-1, width)

        for at, samples in enumerate(sample_slices(self.samples.count, width)):
            observed = None if self.observed is None else unpack(self.observed[at], samples)
            y, p = unpack(self.y[at], samples), unpack(self.p[at], samples)
            yield Block(y, p, observed, self.samples.weights_of(samples))


@dataclass(slots=True)
class SparseMultilabel:
    """Multilabel data as boolean CSR matrices that store only their ones."""

    samples: Samples
    y: Any
    p: Any
    observed: Any  # None, or a CSR matrix outside which y and p store nothing
    labels: Labels

    def snapshot(self) -> Self:
        observed = None if self.observed is None else self.observed.copy()
        y, p = self.y.copy(), self.p.copy()
        return replace(self, samples=self.samples.snapshot(), y=y, p=p, observed=observed)

    def blocks(self) -> Iterator[Block]:
        for samples in sample_slices(self.samples.count, len(self.labels)):
            observed = None if self.observed is None else dense(self.observed[samples])
            y, p = dense(self.y[samples]), dense(self.p[samples])
            yield Block(y, p, observed, self.samples.weights_of(samples))


@dataclass(slots=True)
class Soft:
    """Degrees of membership in [0, 1], as dense or CSR matrices."""

    samples: Samples
    y: Any
    p: Any
    observed: Any
    labels: Labels
    others: Labels  # classes that ``labels`` leaves out
    pos_label: Any
    task: Task
    tnorm: Callable[[Floats, Floats], Floats]

    def snapshot(self) -> Self:
        observed = None if self.observed is None else self.observed.copy()
        y, p = self.y.copy(), self.p.copy()
        return replace(self, samples=self.samples.snapshot(), y=y, p=p, observed=observed)

    def blocks(self) -> Iterator[Block]:
        for samples in sample_slices(self.samples.count, len(self.labels)):
            observed = None if self.observed is None else dense(self.observed[samples])
            y, p = (dense(side[samples]).astype(np.float64) for side in (self.y, self.p))
            if observed is not None:
                y, p = np.where(observed, y, 0.0), np.where(observed, p, 0.0)
            # Rounding can leave a probability a hair outside [0, 1].
            yield Block(y.clip(0, 1), p.clip(0, 1), observed, self.samples.weights_of(samples))


Data: TypeAlias = SingleLabel | Ordinal | DenseMultilabel | SparseMultilabel | Soft
