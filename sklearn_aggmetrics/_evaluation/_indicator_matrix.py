"""``IndicatorMatrix``: truth and predictions, validated and counted once."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._checks._input import probable_mistake
from .._counting import CountTable, Parts, add_parts, count_noted
from .._counting._coordinates import LabelRates, coordinates
from .._counting._count import expected_confusion, share_of_right_samples
from .._counting._table import check_dense_size
from .._findings import Finding, warn_of
from .._input import Data, Options, read_data
from .._input._cost_matrix import read_cost_matrix
from .._typing import Array, Task
from . import _matrix_pickle
from ._base import Evaluation
from ._counts import Counts


class IndicatorMatrix(Evaluation):
    """True and predicted labels, counted once for any measure under any operator.

    It keeps a compact copy of the data, so later changes to the arrays don't affect it.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        A label for each sample, or for multilabel data a 0/1 matrix (dense or sparse) or sets of
        labels. With ``elementwise``, labels of any shape.
    y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        Predicted labels, or scores. Scores are compared with ``threshold``; of several classes,
        the one with the highest score is predicted. A missing label is a wrong answer.
    task : {"binary", "multiclass", "multilabel", "ordinal"}, default=None
        Inferred from the data by default. "ordinal" turns m ordered classes into the m - 1 labels
        "above class j".
    labels : array-like, default=None
        The labels to score, in order. By default, those that occur on either side, sorted.
        It also names the columns of scores, and orders the classes of ordinal data.
    pos_label : label, default=None
        The positive one of two classes. None means 1 (or True); strings need it named.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each sample matters. In an interval it is still one observation.
    mask : array-like of bool, of shape (n_samples,) or that of y_true, default=None
        True where a sample or an entry is observed. The rest may hold anything.
    threshold : float, or one for each label, default=None
        A score at or above it is positive. It is 0.5 for probabilities; other scores need it
        given. With one for each of several classes, the largest probability / threshold wins.
    tnorm : {"product", "godel", "lukasiewicz"} or callable, default=None
        Takes both sides as soft labels in [0, 1], and counts them through this t-norm.
    ignore_index : label or list of labels, default=None
        The labels of ``y_true`` that mark padding, such as -100. Those entries are masked. Such
        a label is never scored, and to predict it is a wrong answer.
    elementwise : bool, default=False
        Whether every entry of ``y_true``, of any shape, is one single-label prediction, such as
        a pixel or a token. The first axis holds the samples, for weights, groups and intervals.
        Under "samples", an image's value is that of its positive class or, with more than two
        classes, its macro mean over ``labels``. A label that is neither true nor predicted in it
        is left out where the measure is undefined, unless ``undefined`` is a number.
    class_axis : int, default=None
        The axis that holds class scores or one-hot masks: usually 1 for images and -1 for tokens.
        It implies ``elementwise``. Position j is class j, unless ``labels`` names them all.
    sample_count : array-like of int, of shape (n_samples,), default=None
        How many identical samples each row stands for, as from SQL's ``GROUP BY``.
    top_k : int, default=None
        Predict each sample's k highest scores; ties go to the earlier label. With k above 1
        the predictions are multilabel, and the top-k accuracy is their micro recall.
    prevalence : float or dict, default=None
        Reweight single-label data to this class distribution, keeping the total weight: the
        positive class's share, or a mapping from each class to its share.
    sample_data : DataFrame or dict of columns, default=None
        The :doc:`columns </money>` that formulas name, such as an amount for each sample. All of
        its numeric columns are copied.

    Examples
    --------
    >>> from sklearn_aggmetrics import IndicatorMatrix
    >>> im = IndicatorMatrix(["ash", "ash", "elm", "oak"], ["ash", "elm", "elm", "oak"])
    >>> im.report(["f1", "specificity"], ["micro", "macro"]).round(3)
    operator     micro  macro
    measure
    f1           0.750  0.778
    specificity  0.875  0.889
    """

    # That of y_true, for arguments that come later, such as groups. A pickle leaves it out.
    _index: "pd.Index[Any] | None" = None

    def __init__(
        self,
        y_true: Any,
        y_pred: Any,
        task: Task | None = None,
        *,
        labels: Any = None,
        pos_label: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        threshold: Any = None,
        tnorm: Any = None,
        ignore_index: Any = None,
        elementwise: bool = False,
        class_axis: int | None = None,
        sample_count: Any = None,
        top_k: int | None = None,
        prevalence: Any = None,
        sample_data: Any = None,
    ) -> None:
        keywords = {
            "task": task,
            "labels": labels,
            "pos_label": pos_label,
            "sample_weight": sample_weight,
            "mask": mask,
            "threshold": threshold,
            "tnorm": tnorm,
            "ignore_index": ignore_index,
            "elementwise": elementwise,
            "class_axis": class_axis,
            "sample_count": sample_count,
            "top_k": top_k,
            "prevalence": prevalence,
            "sample_data": sample_data,
        }
        warn_of([self._read(y_true, y_pred, Options.read(keywords))])

    def _read(self, y_true: object, y_pred: object, options: Options) -> Finding | None:
        """Fill a new matrix, and return any probable mistake in the input."""
        self._data = read_data(y_true, y_pred, options).snapshot()
        self._stored = count_noted(self._data, y_true, y_pred, options)
        self._stored.check_observed()
        if isinstance(y_true, pd.Series | pd.DataFrame):
            self._index = y_true.index
        return probable_mistake(self._stored, y_true, y_pred, options)

    @classmethod
    def _of(cls, data: Data, table: CountTable) -> "IndicatorMatrix":
        """Wrap a snapshot that has been read and counted already."""
        matrix = object.__new__(IndicatorMatrix)
        matrix._data, matrix._stored = data, table
        return matrix

    def __getstate__(self) -> dict[str, object]:
        state: Any = super().__getstate__()  # a pair if a subclass has __slots__
        own = {**state[0], **state[1]} if isinstance(state, tuple) else dict(state)
        own.pop("_index", None)
        return _matrix_pickle.to_state(own.pop("_data"), own.pop("_stored"), own)

    def __setstate__(self, state: Any) -> None:
        self._data, self._stored, attributes = _matrix_pickle.from_state(state)
        for name, value in attributes.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        noun = "entries" if self._data.samples.is_elementwise else "samples"
        size = f"{self._data.samples.count} {noun}, {len(self._stored.labels)} labels"
        return f"<IndicatorMatrix: {self.task}, {size}>"

    def _table(self, parts: Parts = ()) -> CountTable:
        add_parts(self._data, self._stored, parts)
        return self._stored

    @property
    def counts(self) -> Counts:
        """The cells of each label, as :class:`Counts`."""
        if self._data.is_soft:
            return Counts._of(replace(self._stored, samples=None))
        return Counts._of(self._table(("samples", "confusion")))

    @property
    def Y(self) -> Array:
        """The truth as a dense (n_samples, n_labels) matrix, 0 where masked; built on each use.

        It has one row for each row that was given, whatever its ``sample_count``, and one for
        each entry of elementwise data.
        """
        return self._indicators("y")

    @property
    def P(self) -> Array:
        """The predictions as a dense matrix, laid out as ``Y``."""
        return self._indicators("p")

    def accuracy(self) -> float:
        """Return the share of samples that are right; on multilabel data, that of the entries.

        On single-label data every observed sample counts, whatever ``labels`` leaves out. On
        multilabel data this is 1 minus the Hamming loss: scikit-learn's ``accuracy_score``
        is :meth:`subset_accuracy` there. With ``top_k`` it is the top-k accuracy.

        Returns
        -------
        accuracy : float

        Examples
        --------
        >>> from sklearn_aggmetrics import IndicatorMatrix
        >>> IndicatorMatrix([[1, 0], [0, 1]], [[1, 1], [0, 1]]).accuracy()
        0.75
        """
        if self.task == "multilabel":
            return self._share_of_right_entries()
        return share_of_right_samples(self._data, self._stored, "The accuracy")

    def subset_accuracy(self) -> float:
        """Return the share of samples in which every observed entry is right.

        Returns
        -------
        accuracy : float

        Examples
        --------
        >>> from sklearn_aggmetrics import IndicatorMatrix
        >>> IndicatorMatrix([[1, 0], [0, 1]], [[1, 1], [0, 1]]).subset_accuracy()
        0.5
        """
        if self._stored.dependence == "top k" or self._stored.is_elementwise:
            return float(self.compute("subset_accuracy"))  # or it says why that does not apply
        return share_of_right_samples(self._data, self._stored, "The subset accuracy")

    def cost(self, cost_matrix: Any, *, normalize: bool = True) -> float:
        """Return the mean cost of the predictions, given the cost of each confusion.

        Parameters
        ----------
        cost_matrix : array-like of shape (n_classes, n_classes), or DataFrame
            Rows are true classes and columns predicted ones. An array is in the order of
            ``labels``, or of all the classes of ordinal data. A DataFrame is aligned by label,
            and may hold more classes than the data.
        normalize : bool, default=True
            False gives the total cost, each sample's multiplied by its weight.

        Returns
        -------
        cost : float

        Examples
        --------
        >>> from sklearn_aggmetrics import IndicatorMatrix
        >>> IndicatorMatrix([0, 0, 1, 1], [0, 1, 0, 1]).cost([[0, 1], [5, 0]])
        1.5
        """
        costs, table = read_cost_matrix(cost_matrix), self._stored
        pairs = expected_confusion(self._data, table.classes, "The cost")
        costs = costs.for_schema(table.schema)
        total = costs.of_pairs(table.classes, pairs.true, pairs.predicted) @ pairs.weights
        return float(total / pairs.weights.sum() if normalize else total)

    @property
    def degrees_of_freedom(self) -> int:
        """The number of :meth:`canonical_coordinates`: 2 if binary, m(m - 1) or 2m."""
        return coordinates(self._stored).count

    def canonical_coordinates(self) -> "pd.Series[float]":
        """Return the rates that, with the class sizes, determine the cells of every label.

        For multiclass and ordinal data they are the row-normalised confusion matrix off its
        diagonal, indexed by (true, predicted). Otherwise they are the recall and specificity
        of each label, or of the positive one of two classes, indexed by (rate, label). A rate
        of no samples, such as the recall of a class that is never true, is left out.

        Returns
        -------
        coordinates : Series

        Examples
        --------
        >>> from sklearn_aggmetrics import IndicatorMatrix
        >>> IndicatorMatrix([0, 0, 1, 1], [0, 1, 1, 1]).canonical_coordinates().to_dict()
        {('recall', 1): 1.0, ('specificity', 1): 0.5}
        """
        rates = coordinates(self._stored)
        if isinstance(rates, LabelRates):
            return pd.Series(rates.values(), rates.index())
        pairs = expected_confusion(self._data, self._stored.classes, "The confusion matrix")
        return pd.Series(rates.values(pairs), rates.index())

    def _indicators(self, side: Literal["y", "p"]) -> Array:
        samples = self._data.samples
        n_samples = samples.count if samples.kept is None else len(samples.kept)
        remedy = "Scores don't need it, and .counts has the tp, fp, fn and tn of each label."
        check_dense_size((n_samples, len(self._stored.labels)), side.upper(), remedy)
        # Not bool or int8: users sum and multiply these matrices.
        dtype = np.float64 if self._data.is_soft else np.int64
        blocks = [getattr(block, side) for block in self._data.blocks()]
        observed: Array = np.concatenate(blocks, dtype=dtype)
        if samples.kept is None:
            return observed
        matrix = np.zeros((n_samples, observed.shape[1]), dtype=dtype)
        matrix[samples.kept] = observed
        return matrix


def read_matrix(
    y_true: object, y_pred: object, options: Options
) -> tuple[IndicatorMatrix, Finding | None]:
    """Make a matrix for another public function, which then warns of what is found."""
    matrix = object.__new__(IndicatorMatrix)
    return matrix, matrix._read(y_true, y_pred, options)
