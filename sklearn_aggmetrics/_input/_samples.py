"""``mask``, ``sample_weight`` and ``sample_count``: which samples count, and how much."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._typing import Array, Bools, Codes, Floats
from ..exceptions import brief
from ._containers import Argument, as_numbers, read, stored_values
from ._frames import Coded
from ._sample_data import Columns

_LAST_EXACT_COUNT = 2**53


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


class Prevalence(NamedTuple):
    """The class distribution that the samples are reweighted to."""

    classes: Codes  # the true class of each observed entry, as a position in ``shares``
    shares: Floats
    given_weights: Floats | None  # of one copy of each observed entry, before reweighting


@dataclass(slots=True)
class Samples:
    """Which of the user's samples count, and how much.

    ``Data`` has an *entry* for each sample or, under ``elementwise``, for each element of each
    sample. Counting needs only ``count`` and ``weights``. Use ``spread`` to bring anything that
    the user gives for each sample, such as segments or groups, to the observed entries.
    """

    count: int  # of the observed entries
    weights: Floats | None  # what each observed entry adds to the counts, all its copies together
    kept: Bools | None  # over the user's entries; None if all are observed
    repeats: Codes | None = None  # the sample_count of each observed entry
    copy_weights: Floats | None = None  # with ``repeats``, the weight of one copy; None for 1
    lengths: Codes | None = None  # elementwise: the number of entries of each of the user's samples
    taken_owners: Codes | None = None  # elementwise, after ``take``: see ``owners``
    prevalence: Prevalence | None = None
    columns: Columns | None = None  # of sample_data

    @classmethod
    def repeated(cls, counts: Floats) -> Self:
        """Return unweighted samples, with so many copies of each."""
        return cls(len(counts), counts, None, counts.astype(np.int64))

    @property
    def summary(self) -> SampleWeights:
        if self.weights is None:
            return SampleWeights(self.count, self.count, 1.0)
        summary = SampleWeights.of(self.weights)
        if self.repeats is None:
            return summary
        counted = self.weights > 0
        lightest = 1.0
        if self.copy_weights is not None:
            lightest = float(self.copy_weights.min(initial=np.inf, where=counted))
        return SampleWeights(int(self.repeats.sum(where=counted)), summary.total, lightest)

    @property
    def weights_of_one_copy(self) -> Floats | None:
        """The weights without the factor ``sample_count``; None if all are 1."""
        return self.weights if self.repeats is None else self.copy_weights

    def weights_of(self, samples: slice) -> Floats | None:
        return None if self.weights is None else self.weights[samples]

    @property
    def n_given(self) -> int:
        """The number of the user's samples, masked or not. After ``take``, that of the entries."""
        if self.lengths is not None:
            return len(self.lengths)
        return self.count if self.kept is None else len(self.kept)

    @property
    def is_elementwise(self) -> bool:
        """Whether several entries may belong to one sample."""
        return self.lengths is not None or self.taken_owners is not None

    @property
    def owners(self) -> Codes | None:
        """The sample that each observed entry belongs to; None unless the data is elementwise."""
        return self.taken_owners if self.lengths is None else self.spread(np.arange(self.n_given))

    @property
    def image_starts(self) -> Codes:
        """The first observed entry of each elementwise sample that has one."""
        if self.lengths is None:
            assert self.taken_owners is not None
            return np.flatnonzero(np.diff(self.taken_owners, prepend=-1))
        lengths = self._observed_lengths()
        return (lengths.cumsum() - lengths)[lengths > 0]

    def spread(self, values: Any) -> Any:
        """Map an array, or a ``Coded`` column, from the user's samples to the observed entries."""
        if self.lengths is None:
            return values if self.kept is None else values[self.kept]
        lengths = self._observed_lengths()
        values = values[lengths > 0]
        if isinstance(values, Coded):
            return Coded(np.repeat(values.codes, lengths[lengths > 0]), values.names)
        return np.repeat(values, lengths[lengths > 0], axis=0)

    def take(self, at: Codes) -> "Samples":
        """Keep the entries at these positions, as if the user had given only those."""
        parts: list[Array | None] = [self.weights, self.repeats, self.copy_weights, self.owners]
        weights, repeats, copy_weights, owners = (p if p is None else p[at] for p in parts)
        taken = Samples(len(at), weights, None, repeats, copy_weights, None, owners)
        if self.columns is not None:
            taken.columns = {k: v if isinstance(v, str) else v[at] for k, v in self.columns.items()}
        if self.prevalence is None:
            return taken
        classes, shares, given = self.prevalence
        taken.prevalence = Prevalence(classes[at], shares, None if given is None else given[at])
        return taken.reweighted()

    def reweighted(self) -> Self:
        """Apply ``prevalence``. If a class that it needs is absent, every weight is 0."""
        if self.prevalence is None:
            return self
        classes, shares, given = self.prevalence
        found = np.bincount(classes, self.with_weights(given).weights, len(shares))
        factors = np.divide(found.sum() * shares, found, out=np.zeros(len(found)), where=found > 0)
        if ((found == 0) & (shares > 0)).any():
            factors[:] = 0
        each = factors[classes]
        return self.with_weights(each if given is None else each * given)

    def with_weights(self, of_one_copy: Floats | None) -> Self:
        """Return the same samples with other weights."""
        if self.repeats is None:
            return replace(self, weights=of_one_copy)
        weights = self.repeats.astype(np.float64) * (1 if of_one_copy is None else of_one_copy)
        return replace(self, weights=weights, copy_weights=of_one_copy)

    def with_columns(self, given: Mapping[Any, Any] | None) -> Self:
        """Read the columns of ``sample_data``. A bad one is refused only when a measure uses it."""
        if given is None:
            return self
        columns = {name: _read_numbers(given[name], name, self) for name in given}
        return replace(self, columns=columns)

    def snapshot(self) -> Self:
        # Only plain weights and columns can be the user's own arrays.
        if self.weights is None and self.columns is None:
            return self
        return replace(self, weights=copy.copy(self.weights), columns=copy.deepcopy(self.columns))

    def _observed_lengths(self) -> Codes:
        assert self.lengths is not None
        if self.kept is None:
            return self.lengths
        lengths, filled = np.zeros_like(self.lengths), self.lengths > 0
        starts = (self.lengths.cumsum() - self.lengths)[filled]
        lengths[filled] = np.add.reduceat(self.kept, starts, dtype=np.intp)
        return lengths


class Observed(NamedTuple):
    """The arguments with a row for each observed sample or, if elementwise, for each entry."""

    true: Argument
    predicted: Argument
    samples: Samples
    entries: Argument | None  # a mask that has a column for each label

    @property
    def matrices(self) -> list[Argument]:
        """The truth, the predictions and any mask of the entries."""
        sides = [self.true.as_matrix(), self.predicted.as_matrix()]
        return sides if self.entries is None else [*sides, self.entries]


def read_samples(
    n_samples: int,
    sample_weight: Any,
    mask: Any,
    sample_count: Any = None,
    lengths: Codes | None = None,
) -> tuple[Samples, Argument | None]:
    """Return the observed samples and, where ``mask`` is a matrix, its part for those samples.

    With the ``lengths`` of elementwise samples, ``mask`` is flat, with a value for each entry.
    """
    if sample_weight is None and mask is None and sample_count is None and lengths is None:
        return Samples(n_samples, None, None), None
    n_entries = n_samples if lengths is None else int(lengths.sum())
    kept: Bools | None = None
    entries = None
    if mask is not None:
        observed = read_mask(mask, n_entries)
        if observed.is_matrix:
            entries = observed
            kept = np.asarray(observed.values.sum(axis=1)).ravel() > 0
        else:
            kept = observed.values
    samples = _keeping(kept, n_entries, lengths)
    if sample_count is not None:
        samples = _repeated(samples, sample_count)
    if sample_weight is not None:
        weights = _read_weights(sample_weight, samples)
        if samples.repeats is None:
            samples.weights = weights
        else:
            samples = samples.with_weights(weights.copy())
    return samples, None if entries is None else entries.take_samples(samples.kept)


def check_length(argument: Argument, n_samples: int) -> None:
    if argument.shape[0] != n_samples:
        raise ValueError(
            f"y_true has {n_samples} samples but {argument.name} has {argument.shape[0]}. "
            "They must have the same length, and list the same samples in the same order."
        )


def read_mask(given: Any, n_samples: int) -> Argument:
    """Return the mask as booleans of our own."""
    mask = read(given, "mask")
    check_length(mask, n_samples)
    values = as_numbers(mask)
    stored = stored_values(values)
    if stored.dtype != bool and (wrong := stored[(stored != 0) & (stored != 1)]).size:
        raise ValueError(
            f"mask holds {wrong[0]}. It must be true (or 1) where a value is observed and "
            "false (or 0) elsewhere. To make some samples count more, use sample_weight=."
        )
    if type(values) is np.ndarray and values.dtype == bool:
        values = values.view(np.uint8)  # or the comparison would widen them to int64
    return replace(mask, values=values != 0)


def _keeping(kept: Bools | None, n_entries: int, lengths: Codes | None) -> Samples:
    count = n_entries if kept is None else int(np.count_nonzero(kept))
    return Samples(count, None, None if count == n_entries else kept, lengths=lengths)


def _read_column(given: Any, name: str, samples: Samples) -> Array:
    """Read a number for each of the user's samples, and return that of each observed entry."""
    argument = read(given, name)
    check_length(argument, samples.n_given)
    if argument.is_matrix:
        raise ValueError(
            f"{name} has shape {argument.shape}. Pass one number for each "
            "row; to leave out single entries, use mask=."
        )
    if samples.kept is not None or samples.lengths is not None:
        argument = replace(argument, values=samples.spread(argument.values))
    values: Array = as_numbers(argument)
    return values


def _read_numbers(given: Any, name: Any, samples: Samples) -> Floats | str:
    """Return a column of ``sample_data`` for the observed entries, or what is wrong with it."""
    title = f"sample_data[{brief(name)}]"
    try:
        values = _read_column(given, title, samples).astype(np.float64, copy=False)
    except ValueError as error:
        return str(error)
    if np.isfinite(values).all():
        return values
    at = samples.spread(np.arange(samples.n_given))[np.isfinite(values).argmin()]
    return (
        f"{title} is missing or infinite for sample {at} (counting from 0). Fill it, with 0 "
        "where there is no amount. Only a sample that should not count at all belongs in mask=."
    )


def _read_weights(given: Any, samples: Samples) -> Floats:
    weights = _read_column(given, "sample_weight", samples).astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        lowest = weights.min(initial=0.0)
        total = weights.sum() if samples.repeats is None else weights @ samples.repeats
    if lowest < 0 or not math.isfinite(total):
        found = f"a negative weight ({lowest})" if lowest < 0 else "NaN or an infinite total"
        raise ValueError(
            f"sample_weight has {found}. Weights must be finite and not negative; "
            "to leave samples out, give them weight 0 or use mask=."
        )
    return weights


def _repeated(samples: Samples, given: Any) -> Samples:
    counts = _read_column(given, "sample_count", samples).astype(np.float64)
    is_count = np.isfinite(counts) & (counts >= 0) & (counts == np.rint(counts))
    if (wrong := counts[~is_count]).size:
        raise ValueError(
            f"sample_count holds {wrong[0]:g}, but it must be a whole number of 0 or more: how "
            "many identical samples the row stands for. For weights, use sample_weight=."
        )
    if counts.sum() >= _LAST_EXACT_COUNT:
        raise ValueError(
            f"sample_count adds up to {counts.sum():g}, which is too many samples to count "
            "exactly. Check the column, or pass it as sample_weight=."
        )
    if not counts.all():  # unlike a sample of weight 0, such a row does not even add its class
        kept = np.ones(samples.count, dtype=bool) if samples.kept is None else samples.kept.copy()
        kept[kept.nonzero()] = counts > 0
        samples, counts = _keeping(kept, len(kept), samples.lengths), counts[counts > 0]
    return replace(samples, weights=counts, repeats=counts.astype(np.int64))
