"""A formula of tp, fp, fn and tn, evaluated on arrays of cells, with NaN where it is undefined."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._inference._function import Function
from .._typing import Cells, Floats
from ._arithmetic import values_on


class Formula(Function):
    """A formula behind one calling convention: ``formula(tp, fp, fn, tn)``.

    ``function`` is the one that its author wrote. Unless it is ``vectorized``, it never sees
    arrays, and each value is the one that it gives on four scalars.
    """

    __slots__ = ("measure",)
    input = "cells"

    def __init__(
        self, function: Callable[..., Any], *, vectorized: bool = False, by_position: bool = False
    ) -> None:
        super().__init__(function, vectorized=vectorized, by_position=by_position)
        self.measure: Any = None  # the one whose fn this is

    def __call__(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        """Evaluate on four counts, or on four arrays of them."""
        for count in (tp, fp, fn, tn):
            if hasattr(type(count), "through_formula"):  # inference, of a formula that calls this
                return count.through_formula(self, [tp, fp, fn, tn])
        values = self.on_cells(np.array(np.broadcast_arrays(tp, fp, fn, tn), dtype=np.float64))
        return values if values.ndim else float(values)

    def __repr__(self) -> str:
        return f"Formula({getattr(self.function, '__name__', type(self.function).__name__)})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # One formula may hold another's fn, and must not be saved under a private name for that.
        if self.measure is None:
            return object.__reduce_ex__(self, max(protocol, 2))
        return getattr, (self.measure, "fn")

    def on_cells(self, cells: Cells, *, keep_infinite: bool = False) -> Floats:
        """Evaluate on cells of shape (4, ...). An infinite value is undefined, and so NaN."""
        with np.errstate(all="ignore"):
            if self.vectorized:
                values = self.function(cells[0], cells[1], cells[2], cells[3])
            else:
                vectors = cells.reshape(len(cells), -1).astype(np.float64, copy=False)
                values = values_on(self, vectors).reshape(cells.shape[1:])
        if keep_infinite:
            return values
        is_infinite = np.isinf(values)
        if np.count_nonzero(is_infinite):
            return np.where(is_infinite, np.nan, values)
        return np.array(values, dtype=np.float64)  # a copy, since a formula may return a cell
