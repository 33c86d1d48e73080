"""A cost matrix: the cost of each prediction, for each true class.

A table may have columns for actions that are not classes, such as "review". Labels must be of
one type, so where such actions stand beside numeric classes, both are counted as text.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._compat import is_dask
from .._typing import Array, Bools, Codes, Floats, Labels
from ..exceptions import listing, plural
from ._codes import factorize
from ._containers import as_numbers, dense, read
from ._frames import Coded
from ._labels import as_labels, check_comparable, no_answer_error, positions, read_labels
from ._options import Options
from ._padding import read_ignore_index
from ._schema import Schema, intended_positive


class CostMatrix(NamedTuple):
    """Costs with a row for each true class and a column for each class or other action."""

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
                f"{plural('class', len(classes))} ({listing(classes)}). Give it a row and a "
                "column for each class and pass them all as labels=, or pass a DataFrame "
                "indexed by class."
            )
        return CostMatrix(self.values, classes, classes)

    def for_schema(self, schema: Schema) -> "CostMatrix":
        """Give an array's rows and columns to the classes of some data."""
        if schema.has_missing_answers:
            raise no_answer_error("A cost matrix needs a column of costs")
        if self.rows is not None:
            return self
        if len(schema.others) and schema.task != "ordinal":
            raise ValueError(
                f"labels leaves out {listing(schema.others)}, whose place in cost_matrix is "
                "unknown. Pass all the classes as labels=, or a DataFrame indexed by class."
            )
        check_one_order(schema.classes, schema.order)
        return self.named(schema.classes, "the data has")

    def to_frame(self) -> pd.DataFrame:
        """Return the costs in a form that can be pickled, and read again."""
        assert self.rows is not None
        assert self.columns is not None
        return pd.DataFrame(self.values, self.rows.tolist(), self.columns.tolist())

    @property
    def actions(self) -> list[Any]:
        """The columns that are not among the true classes."""
        if self.rows is None or self.columns is None:
            return []
        classes = set(self.rows.tolist())
        return [column for column in self.columns.tolist() if column not in classes]

    def rows_of(self, classes: Labels) -> Codes:
        """Find the row of each class."""
        return self._find("rows", classes, np.arange(len(classes)))

    def true_classes(self, like: Labels) -> Labels:
        """Return the classes that have a row, spelled as those of some data are."""
        rows = self._spelled_like(like).rows
        assert rows is not None
        return rows

    def has_columns(self, classes: Labels) -> Bools:
        """Tell which of these classes or actions can be predicted."""
        columns = self._spelled_like(classes).columns
        assert columns is not None
        return positions(columns, classes) >= 0

    def of_pairs(self, classes: Labels, true: Codes, predicted: Codes) -> Floats:
        """Look up the cost of each pair of positions in ``classes``."""
        costs = self._spelled_like(classes)
        rows = costs._find("rows", classes, true)
        return costs.values[rows, costs._find("columns", classes, predicted)]

    def of_classes(self, classes: Labels, true: Codes) -> Floats:
        """Look up the whole row of costs of each position in ``classes``."""
        return self.values[self._spelled_like(classes)._find("rows", classes, true)]

    def with_actions(
        self, y_true: Any, y_pred: Any, options: Options, *, list_labels: bool = True
    ) -> tuple[Any, Any, Options]:
        """Prepare predictions that may hold other actions than the classes, for ``read_data``.

        Returns the truth, the predictions, and the options to read them with. Listing the
        classes says that predictions which are never true are no mistake, but changes averages.
        """
        if not (actions := self.actions) or options.elementwise:
            return y_true, y_pred, options
        true, predicted = _coded_column(y_true, "y_true"), _coded_column(y_pred, "y_pred")
        if true is None or predicted is None or set(actions).isdisjoint(predicted.names.tolist()):
            return y_true, y_pred, options
        assert self.rows is not None
        if list_labels:
            options = options._replace(labels=self.rows)
        if not self._mixes_types:
            return y_true, y_pred, options
        texts = {name: str(name) for name in [*self.rows.tolist(), *actions]}
        options = _spelled_options(options, texts)
        return _spelled(y_true, true, texts), _spelled(y_pred, predicted, texts), options

    @property
    def _mixes_types(self) -> bool:
        assert self.rows is not None
        assert self.columns is not None
        return not _has_text(self.rows[:1]) and _has_text(self.columns)

    def _spelled_like(self, classes: Labels) -> "CostMatrix":
        if not (self._mixes_types and _has_text(classes[:1])):
            return self
        assert self.rows is not None
        assert self.columns is not None
        return CostMatrix(self.values, _texts(self.rows), _texts(self.columns))

    def _find(self, axis: str, classes: Labels, wanted: Codes) -> Codes:
        names = getattr(self, axis)
        if axis == "rows" or not self._mixes_types:
            check_comparable(names, f"cost_matrix, in its {axis},", classes, "the data")
        at = positions(names, classes)[wanted]
        if (at < 0).any():
            raise ValueError(
                f"The {axis} of cost_matrix ({listing(names)}) lack "
                f"{listing(classes[np.unique(wanted[at < 0])])}. It needs a row for each true "
                "class and a column for each predicted class or action."
            )
        return at


def read_cost_matrix(given: Any, labels: Any = None) -> CostMatrix:
    """Read a table that names its classes, or an array, whose classes ``labels`` may give."""
    costs = _read(given)
    if labels is None:
        return costs
    classes = read_labels(labels)
    costs = costs.named(classes, "labels has")
    costs.rows_of(classes)  # refuses a class that has no row
    return costs


def _read(given: Any) -> CostMatrix:
    argument = read(given, "cost_matrix")
    is_frame = isinstance(given, pd.DataFrame)
    if not is_frame and argument.shape not in ((argument.shape[0],) * 2, (1,)):
        raise ValueError(
            f"cost_matrix has shape {argument.shape}. It must be square, with a row for each "
            "true class and a column for each predicted class. For further actions, pass a "
            "pandas DataFrame indexed by class."
        )
    values = np.array(dense(as_numbers(argument.as_matrix())), dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError(
            f"cost_matrix contains {values[~np.isfinite(values)][0]}. Give every pair of classes a "
            "finite cost, and 0 to those that cost nothing."
        )
    if argument.columns is None:
        return CostMatrix(values, None, None)
    if is_frame:
        rows = read_labels(given.index, "The index of cost_matrix")
        return CostMatrix(values, rows, _read_columns(argument.columns, rows))
    # A table with no index, such as polars', lists its rows in the order of its columns.
    columns = read_labels(argument.columns, "The header of cost_matrix")
    return CostMatrix(values, columns, columns)


def check_one_order(classes: Labels, categories: Array | None) -> None:
    """Refuse to match an array to the sorted classes if the categories have another order."""
    if categories is None:
        return
    ranks = positions(as_labels(categories, "The categories"), classes)
    if (np.diff(ranks[ranks >= 0]) < 0).any():
        raise ValueError(
            f"cost_matrix could follow the order of the categories ({listing(categories)}) or "
            f"the sorted classes ({listing(classes)}). Pass its order as labels=, or pass a "
            "DataFrame indexed by class."
        )


def _read_columns(header: Array, rows: Labels) -> Labels:
    """Read the header of a DataFrame, in which named actions may follow numeric classes."""
    name = "The header of cost_matrix"
    if _has_text(rows[:1]) or not _has_text(header):
        return read_labels(header, name)
    # A header that was read from a file is text even where the classes are not.
    classes = dict(zip(_texts(rows).tolist(), rows.tolist(), strict=True))
    spelled = {row: row for row in rows.tolist()} | classes
    columns = [
        spelled.get(c, c if isinstance(c, str) else read_labels([c], name).item()) for c in header
    ]
    if not _has_text(columns):
        return read_labels(columns, name)
    read_labels([str(column) for column in columns], name)  # refuses a repeated column
    return np.array(columns, dtype=object)


def _has_text(names: Iterable[object]) -> bool:
    return any(isinstance(name, str) for name in names)


def _texts(names: Labels) -> Labels:
    return np.array([str(name) for name in names.tolist()], dtype=object)


def _coded_column(given: Any, name: str) -> Coded | None:
    """Code a column without checking its labels; None for anything else."""
    if is_dask(given) or (argument := read(given, name)).is_matrix:
        return None
    try:
        return argument.values if isinstance(argument.values, Coded) else factorize(argument.values)
    except TypeError:  # read_data explains what is wrong
        return None


def _spelled(given: Any, column: Coded, texts: dict[Any, str]) -> Any:
    """Spell a column as text. It keeps its index, so that a misaligned one is still noticed."""
    names = np.array([texts.get(name, str(name)) for name in column.names.tolist()], dtype=object)
    codes, distinct = pd.factorize(names)
    values = pd.Categorical.from_codes(np.append(codes, -1)[column.codes], pd.Index(distinct))
    return pd.Series(values, given.index) if isinstance(given, pd.Series) else values


def _spelled_options(options: Options, texts: dict[Any, str]) -> Options:
    """Spell as text the classes that the options refer to."""

    def spell(label: Any) -> str:
        return texts.get(label, str(label))

    spelled: dict[str, Any] = {}
    if isinstance(prevalence := options.prevalence, Mapping | pd.Series):
        spelled["prevalence"] = {spell(label): share for label, share in prevalence.items()}
    if options.pos_label is not None or (prevalence is not None and not spelled):
        spelled["pos_label"] = spell(intended_positive(options.pos_label))
    if padding := read_ignore_index(options.ignore_index):
        spelled["ignore_index"] = [None if label is None else spell(label) for label in padding]
    if options.labels is not None:
        spelled["labels"] = read_labels([spell(label) for label in options.labels.tolist()])
    return options._replace(**spelled)
