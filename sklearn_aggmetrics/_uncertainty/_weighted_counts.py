"""Count tables of resamples, where many members differ only in their weight."""

from typing import Any

import numpy as np
from scipy import sparse

from .._counting import CountTable, Parts
from .._counting._by_group import GroupCounts
from .._input import Data
from .._typing import Codes, Floats

_RUN = 2**12  # members whose copies, as floats, stay in the processor's cache for a whole batch
_LEAST_RUN = 2**8  # the mean number of members for each distinct sample from which this pays


class WeightedCounts(GroupCounts):
    """Add up the weight drawn of each distinct sample first, and count only those samples.

    Each member is one distinct sample, and the members of each are consecutive.
    """

    def __init__(self, data: Data, whole: CountTable, members: Any) -> None:
        super().__init__(data, whole, members)
        self._distinct = GroupCounts(data, whole, sparse.csr_array(sparse.eye(members.shape[1])))
        changes = np.flatnonzero(np.diff(members.indices)) + 1
        edges = np.union1d(changes, np.arange(0, members.shape[0], _RUN)).tolist()
        self._runs = [slice(*ends) for ends in zip(edges, [*edges[1:], None], strict=True)]

    @staticmethod
    def is_quicker(members: Any) -> bool:
        """Tell whether a CSR matrix of members has few runs of one distinct sample."""
        if (np.diff(members.indptr) != 1).any():
            return False
        n_runs = np.count_nonzero(np.diff(members.indices)) + 1
        return bool(n_runs * _LEAST_RUN <= members.shape[0])

    def support(self, sizes: Codes) -> Floats:
        copies = np.bincount(self.members.indices, sizes, self.members.shape[1])
        return self._distinct.support(copies.astype(np.intp))

    def table(self, copies: Any, parts: Parts = ()) -> CountTable:
        if sparse.issparse(copies):
            return self._distinct.table(copies @ self.members, parts)
        drawn = np.zeros((len(copies), self.members.shape[1]))
        for run in self._runs:
            sample = self.members.indices[run.start]
            drawn[:, sample] += copies[:, run].astype(np.float64, copy=False) @ self.totals[run]
        return self._distinct.table(drawn, parts)
