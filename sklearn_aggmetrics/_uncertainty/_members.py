"""A model as a permutation test sees it: distinct samples or groups, each with its counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._counting import CountTable
from .._counting._batched import laid_out
from .._counting._table import ROUNDING
from .._evaluation._same_truth import shared_schema
from .._input import Schema
from .._typing import Codes, Floats
from ._bootstrap import BATCH_ENTRIES, HUGE, Model, Pair

_ONE_LABEL = Schema.of_labels(np.array(["the label"], dtype=object))


@dataclass(frozen=True, slots=True)
class Members:
    """The members of a population, as one model predicts them."""

    model: Model
    sizes: Codes  # the number of copies of each member
    totals: Floats  # the weight of one copy
    keys: Floats  # equal for members with equal counts, also those of the other model
    count: Callable[[Any], CountTable]  # of (n_batch, n_members) copies
    batch_size: int

    def table(self, members: Codes, copies: Any) -> CountTable:
        """Count a batch in which only these members occur."""
        if not sparse.issparse(copies) and len(members) * 16 > len(self.sizes):
            dense = np.zeros((len(copies), len(self.sizes)))
            dense[:, members] = copies
            return self.count(dense)
        copies = sparse.csr_array(copies, dtype=np.float64)
        entries = copies.data, members[copies.indices], copies.indptr
        every = sparse.csr_array(entries, shape=(copies.shape[0], len(self.sizes)))
        return self.count(every.toarray() if every.nnz * 16 > np.prod(every.shape) else every)

    def scores(self, table: CountTable, pairs: Sequence[Pair]) -> Floats:
        """Return an array of shape (n_pairs, n_batch)."""
        return np.clip([self.model.score(table, *pair).value for pair in pairs], -HUGE, HUGE)


def members_of(a: Model, b: Model) -> list[Members]:
    """Describe two models, with the classes of both."""
    schema = shared_schema(a.table.schema, b.table.schema)
    numbers = _unrelated_numbers(4, len(schema.classes))

    def describe(model: Model) -> Members:
        counts = model.counts
        return Members(
            model,
            model.population.sizes,
            counts.totals,
            counts.projected(numbers, schema.classes),
            lambda copies: laid_out(counts.table(copies, model.parts), schema),
            model.batch_size,
        )

    return [describe(a), describe(b)]


class LabelCells:
    """The cells that each member adds to one label.

    A test of one label needs no other, so testing them all takes time linear in their number.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    def of(self, label: Any) -> Floats:
        """Return an array of shape (n_members, 4)."""
        at, totals = self.model.position_of[label], self.model.counts.totals
        cells: Floats = self._by_member[:, 4 * at : 4 * at + 4].toarray()
        cells[:, 3] = _remainder(totals, cells[:, 3])
        return cells

    @cached_property
    def _by_member(self) -> Any:
        """Four columns for each label. The last is the weight that is not tn, which is sparse."""
        counts, blocks = self.model.counts, []
        singly = sparse.csr_array(sparse.identity(len(counts.totals)))
        at_once = max(1, BATCH_ENTRIES // self.model.table.cells.size)
        for start in range(0, len(counts.totals), at_once):
            at = slice(start, start + at_once)
            cells = counts.table(singly[at]).cells
            cells[3] = _remainder(counts.totals[at, None], cells[3])
            blocks.append(sparse.csr_array(cells.transpose(1, 2, 0).reshape(cells.shape[1], -1)))
        return sparse.vstack(blocks, format="csr").tocsc()


def members_of_label(models: Sequence[LabelCells], label: Any) -> list[Members]:
    """Describe one label of models of one population. "micro" then gives the label's value."""
    cells = [own.of(label) for own in models]
    numbers = _unrelated_numbers(len(models), 4)
    which, _ = pd.factorize(np.hstack(cells) @ numbers.ravel())
    sizes = np.zeros(which.max() + 1, dtype=np.int64)
    np.add.at(sizes, which, models[0].model.population.sizes)
    examples = np.empty(len(sizes), dtype=np.intp)
    examples[which] = np.arange(len(which))

    def describe(model: Model, own: Floats) -> Members:
        blank = replace(model.table, schema=_ONE_LABEL, samples=None, confusion=None)
        return Members(
            model,
            sizes,
            model.counts.totals[examples],
            own @ numbers[0],
            lambda copies: replace(blank, cells=(copies @ own).T[..., None]),
            max(1, BATCH_ENTRIES // len(sizes)),
        )

    return [describe(of.model, own[examples]) for of, own in zip(models, cells, strict=True)]


def _remainder(totals: Floats, part: Floats) -> Floats:
    return np.where(totals - part > ROUNDING * totals, totals - part, 0.0)


def _unrelated_numbers(*shape: int) -> Floats:
    """Return fixed numbers, whose product with a member's counts tells it from others."""
    return np.random.default_rng(0).uniform(1, 2, shape)
