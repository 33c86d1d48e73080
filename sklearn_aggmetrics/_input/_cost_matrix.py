"""A cost matrix: what it costs to predict each class when each is true."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Array, Codes, Floats, Labels
from ..exceptions import listing
from ._containers import as_numbers, dense, read
from ._labels import as_labels, check_comparable, positions, read_labels
from ._schema import Schema


class CostMatrix(NamedTuple):
    """Costs with a row for each true class and a column for each predicted class."""

    values: Floats
    rows: Labels | None  # None for an array, whose classes the data must supply
    columns: Labels | None

    def named(self, classes: Labels, source: str) -> "CostMatrix":
        """Give an array's rows and columns to these classes, in their order."""
        if self.rows is not None:
            return self
        if len(classes) != len(self.values):
            raise ValueError(
                f"cost_matrix has shape {self.values.shape}, but {source} {len(classes)} "
                f"class{'es' * (len(classes) != 1)} ({listing(classes)}). Give it a row and a "
                "column for each class and pass them all as labels=, or pass a DataFrame "
                "indexed by class."
            )
        return CostMatrix(self.values, classes, classes)

    def for_schema(self, schema: Schema) -> "CostMatrix":
        """Give an array's rows and columns to the classes of some data."""
        if self.rows is not None:
            return self
        if len(schema.others) and schema.task != "ordinal":
            raise ValueError(
                f"labels leaves out {listing(schema.others)}, whose place in cost_matrix is "
                "unknown. Pass all the classes as labels=, or a DataFrame indexed by class."
            )
        check_one_order(schema.classes, schema.order)
        return self.named(schema.classes, "the data has")

    def check_covers(self, classes: Labels) -> None:
        every = np.arange(len(classes))
        self.of_pairs(classes, every, every)

    def of_pairs(self, classes: Labels, true: Codes, predicted: Codes) -> Floats:
        """Look up the cost of each pair of positions in ``classes``."""
        assert self.rows is not None
        assert self.columns is not None
        rows = _find(self.rows, "rows", classes, true)
        return self.values[rows, _find(self.columns, "columns", classes, predicted)]


def read_cost_matrix(given: Any) -> CostMatrix:
    """Read an array, or a table that names its classes."""
    argument = read(given, "cost_matrix")
    is_frame = isinstance(given, pd.DataFrame)
    if not is_frame and argument.shape not in ((argument.shape[0],) * 2, (1,)):
        raise ValueError(
            f"cost_matrix has shape {argument.shape}. It must be square, with a row for each "
            "true class and a column for each predicted class."
        )
    values = np.array(dense(as_numbers(argument.as_matrix())), dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError(
            f"cost_matrix holds {values[~np.isfinite(values)][0]}. Give every pair of classes a "
            "finite cost, and 0 to those that cost nothing."
        )
    if argument.columns is None:
        return CostMatrix(values, None, None)
    columns = read_labels(argument.columns, "The header of cost_matrix")
    # A table with no index, such as polars', lists its rows in the order of its columns.
    rows = read_labels(given.index, "The index of cost_matrix") if is_frame else columns
    return CostMatrix(values, rows, columns)


def check_one_order(classes: Labels, categories: Array | None) -> None:
    """Refuse to lay an array out by sorted classes where an ordered categorical disagrees."""
    if categories is None:
        return
    ranks = positions(as_labels(categories, "The categories"), classes)
    if (np.diff(ranks[ranks >= 0]) < 0).any():
        raise ValueError(
            f"cost_matrix could follow the order of the categories ({listing(categories)}) or "
            f"the sorted classes ({listing(classes)}). Pass its order as labels=, or pass a "
            "DataFrame indexed by class."
        )


def _find(names: Labels, axis: str, classes: Labels, wanted: Codes) -> Codes:
    check_comparable(names, f"cost_matrix, in its {axis},", classes, "the data")
    at = positions(names, classes)[wanted]
    if (at < 0).any():
        raise ValueError(
            f"The {axis} of cost_matrix ({listing(names)}) lack "
            f"{listing(classes[np.unique(wanted[at < 0])])}. It needs a row for each true class "
            "and a column for each predicted class."
        )
    return at
