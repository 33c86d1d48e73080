"""A function of the whole confusion matrix, evaluated on a count table."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .._counting import Confusion, CountTable, Parts
from .._counting._confusion import known_confusion, sum_by
from .._counting._from_counts import table_of_matrix
from .._inference._function import as_float, other_parameters
from .._inference._properties import Properties, only_direction
from .._input._labels import no_answer_error, positions
from .._typing import Cells, Codes, Floats, Reduction
from .._warning_filters import warnings_of_this_thread
from ..exceptions import brief, listing
from ._formula import Input

MOST_CLASSES = 2000  # in the dense matrix that a user's function is given: 32 MB
_FEW_CLASSES = 100  # with these, two orders are often alike by chance, and more tries cost little

_SIZES = (3, 4, 5, 2, *range(6, 33))  # a function may fit one number of classes only
_TRIALS = 240
# A weighted kappa falls on some corrections, since they also lower the disagreement by chance.
_CLEAR_SHARE = 0.8


class MatrixFormula:
    """A function of the confusion matrix: ``formula(matrix)``.

    A user's ``function`` takes one dense matrix. A ``vectorized`` one takes a count table with
    any batch axes, and never builds the matrix.
    """

    __slots__ = ("_by_position", "function", "measure", "parts", "vectorized")
    input: ClassVar[Input] = "matrix"

    def __init__(
        self,
        function: Callable[..., object],
        *,
        vectorized: bool = False,
        parts: Parts = ("confusion",),
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"A formula must be a function of the confusion matrix, not {brief(function)}."
            )
        self.function: Callable[..., Any] = function
        self.vectorized, self.parts = vectorized, parts
        self.measure: object = None  # the one whose fn this is
        self._by_position: dict[int, bool] = {}

    @property
    def params(self) -> dict[str, object]:
        return other_parameters(self.function, 1)

    def __call__(self, matrix: ArrayLike) -> float:
        """Evaluate on a square matrix with the true classes as rows; NaN where undefined."""
        matrix = np.array(matrix, dtype=np.float64)
        if self.vectorized:
            return float(self.on_table(table_of_matrix(matrix, None, None)))
        try:
            with np.errstate(all="ignore"):
                result = self.function(matrix)
        except ArithmeticError:
            return math.nan
        except ValueError as error:
            # Other causes, such as shapes that don't fit, are mistakes.
            if not str(error).startswith(("math domain", "expected a")):
                raise
            return math.nan
        try:
            value = as_float(result)
        except TypeError:
            raise TypeError(
                f"The function returns a {type(result).__name__}, not a number. Return one "
                "number for the matrix, or math.nan where it is undefined."
            ) from None
        return value if math.isfinite(value) else math.nan

    def __repr__(self) -> str:
        return f"MatrixFormula({getattr(self.function, '__name__', type(self.function).__name__)})"

    def __reduce_ex__(self, protocol: object) -> Reduction:
        return getattr, (self.measure, "fn")  # a pickle names no private class

    def on_cells(self, cells: Cells, *, keep_infinite: bool = False) -> NoReturn:
        raise TypeError("A function of the whole confusion matrix has no value on one label.")

    def on_table(self, table: CountTable, then: Callable[[Floats], float] | None = None) -> Floats:
        """Return an array of the shape of the batch. ``then`` is tried on undefined matrices."""
        if self.vectorized:
            with np.errstate(all="ignore"):
                values = self.function(table)
            return np.where(np.isfinite(values), values, np.nan)
        order = table.schema.order
        if table.schema.has_missing_answers:
            raise no_answer_error("A function of the confusion matrix needs a class's column")
        if order is not None and not len(order) and not self.goes_by_position(len(table.classes)):
            table = replace(table, schema=replace(table.schema, order=None))
        size, (true, predicted, weights) = _ordered_entries(table)
        values = np.empty(weights.shape[:-1])
        for at in np.ndindex(values.shape):
            matrix = np.zeros((size, size))
            matrix[true, predicted] = weights[at]
            values[at] = self(matrix)
            if then is not None and math.isnan(values[at]):
                values[at] = then(matrix)
        return values

    def infer(self, seed: int) -> Properties:
        """Infer the direction, from corrections of random matrices."""
        # Warnings would be about counts that the user never had.
        with warnings_of_this_thread("ignore"):
            direction, note = _direction(self, np.random.default_rng(seed))
        return only_direction(direction, note, "the whole matrix")

    def with_function(self, function: Callable[..., object]) -> "MatrixFormula":
        return MatrixFormula(function, vectorized=self.vectorized, parts=self.parts)

    def goes_by_position(self, size: int) -> bool:
        """Tell whether a user's function changes if that many classes change their order."""
        if size not in self._by_position:
            try:
                self._by_position[size] = any(
                    not np.isclose(self(matrix), self(matrix[order][:, order]), equal_nan=True)
                    for matrix, order in _shuffles(size)
                )
            except Exception:  # it takes another size, and says so when it is given the wrong one
                self._by_position[size] = False
        return self._by_position[size]


def _direction(function: MatrixFormula, rng: np.random.Generator) -> tuple[bool | None, str]:
    sizes, error = [], None
    for size in _SIZES:
        try:
            function(_random_matrix(size, rng))
        except (ValueError, IndexError, AssertionError) as raised:
            error = error or raised
        else:
            sizes.append(size)
        if len(sizes) == 3:
            break
    if not sizes:
        return None, f"It raises {error!r} on matrices of up to {max(_SIZES)} classes."
    moves: list[bool] = []
    to_perfect: list[bool] = []
    for trial in range(_TRIALS):
        matrix = _random_matrix(sizes[trial % len(sizes)], rng)
        true, predicted = rng.choice(len(matrix), 2, replace=False)
        corrected, before = matrix.copy(), function(matrix)
        corrected[true, [true, predicted]] += np.array([1, -1]) * matrix[true, predicted]
        for changes, after in ((moves, corrected), (to_perfect, np.diag(matrix.sum(axis=1)))):
            if abs(change := function(after) - before) > 1e-12 * abs(before):
                changes.append(change > 0)
    rises, falls = sum(moves), len(moves) - sum(moves)
    note = f"Moving samples to the diagonal raised it {rises} times and lowered it {falls} times."
    # A measure with steps may ignore small corrections, but not the step to a perfect matrix.
    for direction in (True, False):
        shares = [np.mean(np.equal(found, direction)) for found in (moves, to_perfect) if found]
        if shares and min(shares) >= _CLEAR_SHARE:
            return direction, note
    return None, note


def _random_matrix(size: int, rng: np.random.Generator) -> Floats:
    """Draw the counts of a model that is better than chance."""
    matrix = rng.integers(1, 20, (size, size)) + np.diag(rng.integers(10, 30 * size, size))
    return np.asarray(matrix, dtype=np.float64)


def _shuffles(size: int) -> Iterator[tuple[Floats, Codes]]:
    """Yield matrices, each with another order of its classes.

    Some have few errors, for a function that looks only at which entries are occupied. A turn of
    the classes alone would not do, since a distance round a circle survives it.
    """
    rng = np.random.default_rng(0)
    for n_errors in (None, 1, 2, 3) * (4 if size <= _FEW_CLASSES else 1):
        matrix = np.diag(rng.integers(20, 40, size).astype(np.float64))
        if n_errors is None:
            matrix += rng.integers(1, 20, (size, size))
        else:
            matrix[tuple(rng.integers(size, size=(2, n_errors)))] += rng.integers(1, 20, n_errors)
        yield matrix, np.roll(np.arange(size), 1)
        yield matrix, rng.permutation(size)


def _refuse_unless_single_label(table: CountTable) -> None:
    if table.tnorm is not None:
        raise ValueError(
            "A measure of the whole confusion matrix needs hard labels, but the data is soft. "
            "Leave out tnorm. For expected values, use IndicatorMatrix.accuracy() or .cost()."
        )
    if table.dependence == "top k":
        raise ValueError(
            "A measure of the whole confusion matrix needs one predicted class for each sample, "
            "but top_k predicts several. For the top-k accuracy, use 'recall' under 'micro'."
        )
    if table.task == "multilabel":
        raise ValueError(
            "A measure of the whole confusion matrix needs one class for each sample, but the "
            "data is multilabel. Use 'subset_accuracy' for the share of samples that are wholly "
            "right, or 'label_accuracy' for the share of entries. For one-hot rows, pass "
            "task='multiclass'. For the top-k accuracy, use 'recall' under 'micro'."
        )


def entries_of(table: CountTable) -> Confusion:
    """Return the occupied entries of the confusion matrix, or say why they are unknown."""
    _refuse_unless_single_label(table)
    if (entries := known_confusion(table)) is None:
        raise ValueError(
            "This measure needs to know which class is taken for which, and these counts don't "
            "tell: they include per-label cells, or counts that were saved in format version 1. "
            "Count again, with Counts.from_predictions or Counts.from_confusion_matrix."
        )
    return entries


def class_cells(table: CountTable) -> Cells:
    """Return the one-vs-rest cells of every class, whether or not ``labels`` lists it."""
    if table.has_every_class:
        return table.cells
    if table.others.tolist() == [None]:  # each miss that is no class's false alarm had no answer
        tp, fp, fn, _ = table.cells.sum(axis=-1, keepdims=True)
        unanswered, none = (fn - fp).clip(min=0), np.zeros_like(tp)
        return np.concatenate([table.cells, [none, unanswered, none, tp + fp]], axis=-1)
    true, predicted, weights = entries_of(table)
    right, size = weights * (true == predicted), len(table.classes)
    tp = sum_by(right, true, size)
    fp = sum_by(weights - right, predicted, size)
    fn = sum_by(weights - right, true, size)
    tn = (weights.sum(axis=-1, keepdims=True) - (tp + fp + fn)).clip(min=0)
    return np.array([tp, fp, fn, tn])


def class_places(table: CountTable) -> Floats:
    """Place the classes on a line: by their declared order, or else by their numbers."""
    classes, order = table.classes, table.schema.order
    if table.schema.has_missing_answers:
        raise no_answer_error("This measure needs a place in the order of the classes")
    if order is not None:
        if len(unplaced := classes[positions(order, classes) < 0]):
            cause = f"labels leaves out {listing(unplaced)}"
            if not len(order):
                cause = "two orders disagree, or it was saved in a format that does not record it"
            raise ValueError(
                f"This measure needs the order of all the classes, but {cause}. Pass every class "
                "in labels=, lowest first."
            )
        return positions(order, classes).astype(np.float64)
    numbers = classes.tolist()
    if not all(isinstance(number, int) for number in numbers):
        raise ValueError(
            f"The classes ({listing(classes)}) are not numbers, so the distance between them is "
            "unknown. Make y an ordered categorical, or pass labels= with the lowest class first, "
            "which an array of scores must then follow. In GridSearchCV, pass "
            "scoring=make_scorer(measure, labels=...)."
        )
    least = min(numbers)
    return np.array([number - least for number in numbers], dtype=np.float64)


def _ordered_entries(table: CountTable) -> tuple[int, Confusion]:
    """Return the size of the dense matrix and its entries. A declared order has every class."""
    true, predicted, weights = entries_of(table)
    order = table.schema.order
    size = max(len(table.classes), 0 if order is None else len(order))
    if size > MOST_CLASSES:
        raise ValueError(
            f"There are {size} classes, and a function of the whole confusion matrix takes at "
            f"most {MOST_CLASSES}. Use a built-in measure, or a formula of tp, fp, fn and tn."
        )
    if order is None:
        return size, Confusion(true, predicted, weights)
    rank = class_places(table).astype(np.intp)
    return size, Confusion(rank[true], rank[predicted], weights)
