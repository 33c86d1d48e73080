"""``Counts``: the cells of an evaluation, without its samples."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from .._checks._input import probable_mistake, spelled_apart
from .._counting import (
    Confusion,
    CountTable,
    ImageCells,
    Parts,
    SampleCells,
    _formats,
    count_addable,
    merge,
)
from .._counting._confusion import known_confusion, occupied
from .._counting._from_counts import reweighted, table_of_cells, table_of_matrix
from .._findings import warn_of
from .._input import Options
from .._input._labels import real_classes
from .._measures._averaging import AVERAGES, images_of
from .._measures._matrix_formula import class_places
from .._typing import CELL_NAMES, Array, Label, Task
from ..exceptions import listing, plural
from ._base import Evaluation


class Counts(Evaluation):
    """The tp, fp, fn and tn of each label: small, immutable, and able to be added up.

    Make one with :meth:`from_predictions`, :meth:`from_confusion_matrix`, :meth:`from_cells`,
    :meth:`from_json` or :func:`cross_val_counts`.

    ``a + b`` and ``sum(batches)`` align by label, and give the counts of one pass over all the
    samples, or raise ``ValueError`` where the batches don't determine them. ``a == b`` compares
    exactly. The order of the labels matters only where it is that of three or more classes.

    Examples
    --------
    >>> from sklearn_aggmetrics import Counts
    >>> monday = Counts.from_predictions([0, 1, 2], [0, 1, 2])
    >>> tuesday = Counts.from_predictions([0, 0, 1], [0, 1, 1])
    >>> total = monday + tuesday
    >>> total
    <Counts: multiclass, 3 labels (0, 1, 2); tp=5, fp=1, fn=1, tn=11>
    >>> round(total.compute("f1", "macro"), 3)
    0.867
    """

    __slots__ = ("_stored",)
    _stored: CountTable

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(
            "Make counts with Counts.from_predictions, from_confusion_matrix, from_cells or "
            "from_json. To add batches in a loop, start from 0."
        )

    @classmethod
    def from_predictions(cls, y_true: Any, y_pred: Any, **data: Any) -> Self:
        """Count predictions.

        Parameters
        ----------
        y_true, y_pred : array-like, sparse matrix or Dask collection
            The truth, and the predicted labels or scores.
            Dask data is counted on the active scheduler.
        **data
            The keywords that :func:`score` describes, such as ``labels``, ``sample_weight``,
            ``sample_count``, ``ignore_index``, ``elementwise`` and ``class_axis``. A batch may be
            empty or wholly masked.

        Returns
        -------
        counts : Counts

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> Counts.from_predictions([0, 0, 1], [0.2, 0.7, 0.9]).compute("precision")
        0.5
        """
        options = Options.read(data)
        if options.sample_data is not None:
            raise ValueError(
                "Counts keep no samples, so they can't give a measure that sums a column of "
                "sample_data. Use score, evaluate or IndicatorMatrix for it."
            )
        table = count_addable(y_true, y_pred, options)
        warn_of([probable_mistake(table, y_true, y_pred, options, is_part=True)], is_part=True)
        return cls._of(table)

    @classmethod
    def from_confusion_matrix(
        cls, matrix: Any, *, labels: Any = None, pos_label: Any = None
    ) -> Self:
        """Read a confusion matrix. The counts serve every operator.

        Parameters
        ----------
        matrix : array-like or sparse matrix of shape (n_classes, n_classes), or DataFrame
            Counts or summed weights, with true classes as rows and predicted classes as
            columns. A DataFrame, such as ``pandas.crosstab(y_true, y_pred)``, is aligned by
            its index and columns, and need not be square.
        labels : array-like, default=None
            The class of each row and column; 0, 1, 2 and so on by default. For a DataFrame
            that names its classes, those to score.
        pos_label : label, default=None
            The positive one of two classes. None means 1 (or True); strings need it named.

        Returns
        -------
        counts : Counts

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> Counts.from_confusion_matrix([[3, 1], [2, 2]]).compute("recall", "macro")
        0.625
        """
        return cls._of(table_of_matrix(matrix, labels, pos_label))

    @classmethod
    def from_cells(
        cls,
        tp: Any,
        fp: Any,
        fn: Any,
        tn: Any,
        *,
        labels: Any = None,
        task: Task | None = None,
        pos_label: Any = None,
    ) -> Self:
        """Read the cells of one label or of several. They don't serve "samples".

        Parameters
        ----------
        tp, fp, fn, tn : float, or array-like of shape (n_labels,)
            Four numbers are the table of two classes, seen from the positive one. Lists have
            an entry for each label to score. Series are aligned by their index.
        labels : array-like, default=None
            A name for each entry: by default the index of a Series, or 0, 1, 2 and so on. For
            four numbers, the two classes (0 and 1 by default), or the positive one to score it
            alone.
        task : {"binary", "multiclass", "multilabel"}, default=None
            By default "binary" for the cells of one label and "multilabel" for several, whose
            counts add only to counts of the same labels. Averages don't depend on it. Pass
            "multiclass" or "binary" if the labels are classes, to add counts of classes.
        pos_label : label, default=None
            The positive one of two classes.

        Returns
        -------
        counts : Counts

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> Counts.from_cells(tp=90, fp=10, fn=10, tn=90).compute("mcc")
        0.8
        """
        return cls._of(table_of_cells([tp, fp, fn, tn], labels, task, pos_label))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read and check what :meth:`to_json` wrote, in this release or an earlier one.

        Parameters
        ----------
        text : str or bytes
            The JSON text itself, not the name of a file.

        Returns
        -------
        counts : Counts

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> counts = Counts.from_predictions(["ash", "elm"], ["ash", "ash"])
        >>> Counts.from_json(counts.to_json()) == counts
        True
        """
        return cls._of(_formats.from_json(text))

    def with_prevalence(self, prevalence: Any) -> Self:
        """Reweight single-label counts to another class distribution, keeping their total.

        Parameters
        ----------
        prevalence : float or dict
            The positive class's share, or a mapping from each class to its share.

        Returns
        -------
        counts : Counts
            They can't be added to others, so reweight the sum of the batches.

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> study = Counts.from_cells(tp=90, fp=10, fn=10, tn=90)
        >>> round(study.with_prevalence(0.01).compute("precision"), 3)
        0.083
        """
        self._stored.check_observed()
        return self._of(reweighted(self._stored, prevalence))

    def to_json(self) -> str:
        """Return the counts as JSON with a format version, keeping the labels' types."""
        return _formats.to_json(self._stored)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each label, with the columns tp, fp, fn and tn."""
        table = self._stored
        return pd.DataFrame(table.cells.T, table.schema.index, list(CELL_NAMES), copy=True)

    def confusions(self) -> pd.DataFrame:
        """List the errors of single-label predictions, the most frequent first.

        Returns
        -------
        confusions : DataFrame
            A row for each pair of classes that was confused, whatever ``labels`` leaves out, with
            the columns ``true``, ``predicted``, ``count`` (or total weight) and ``share``: the
            part of the true class that was given this prediction.

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> y_true, y_pred = ["ash", "ash", "elm", "elm"], ["ash", "elm", "oak", "oak"]
        >>> Counts.from_predictions(y_true, y_pred).confusions()
          true predicted  count  share
        0  elm       oak      2    1.0
        1  ash       elm      1    0.5
        """
        table = self._stored
        table.check_observed()
        if (entries := known_confusion(table)) is None:
            raise ValueError(
                "These counts don't tell which class is taken for which. That needs one true and "
                "one predicted class for each sample, counted by from_predictions or "
                "from_confusion_matrix. For the errors on each label, use to_frame()."
            )
        true, predicted, weights = occupied(entries)
        shares = weights / np.bincount(true, weights)[true]
        order = np.lexsort((-shares, -weights))
        errors = order[(true != predicted)[order]]
        are_whole = not (weights % 1).any() and weights.max() < 2**53
        columns = {
            "true": table.schema.real_classes[true[errors]],
            "predicted": table.classes[predicted[errors]],
            "count": weights[errors].astype(np.int64 if are_whole else np.float64),
            "share": shares[errors],
        }
        return pd.DataFrame(columns)

    def accuracy(self) -> float:
        """Return the share of right samples; of multilabel or elementwise data, right entries."""
        if self.task == "multilabel":
            return self._share_of_right_entries()
        if self._stored.is_elementwise:
            return float(self.compute("accuracy"))
        return self.subset_accuracy()

    def subset_accuracy(self) -> float:
        """Return the share of samples in which every observed entry is right.

        Examples
        --------
        >>> from sklearn_aggmetrics import Counts
        >>> Counts.from_confusion_matrix([[3, 1], [1, 5]]).subset_accuracy()
        0.8
        """
        table = self._stored
        if table.dependence == "top k" or table.is_elementwise:
            return float(self.compute("subset_accuracy"))  # or it says why that does not apply
        table.check_observed()
        if len(left_out := real_classes(table.others)) and table.task != "ordinal":
            raise ValueError(
                f"labels left out {listing(left_out)}, so these counts don't tell which "
                "samples are right. Count all the classes, or use IndicatorMatrix."
            )
        if table.samples is None:
            raise ValueError(
                "Counts of soft labels or of per-label cells don't tell which samples are right. "
                "Use IndicatorMatrix; on single-label data, micro recall is the accuracy."
            )
        return float(table.samples.share_right)

    def __add__(self, other: "Counts | int") -> Self:
        if isinstance(other, Counts):
            tables = self._stored, other._stored
            is_reweighted = any(table.dependence == "reweighted" for table in tables)
            if is_reweighted and all(table.cells.any() for table in tables):
                raise ValueError(
                    "Counts that were reweighted with prevalence= can't be added: each batch has "
                    "its own class weights, so the sum would differ from one pass. Count without "
                    "prevalence, add, and then call total.with_prevalence(...)."
                )
            total = merge(*tables)
            warn_of([spelled_apart(total, *tables)])
            return self._of(total)
        return self if type(other) is int and other == 0 else NotImplemented  # sum starts at 0

    def __radd__(self, other: int) -> Self:
        return self.__add__(other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Counts):
            return NotImplemented
        # What only one of them knows, as where the other is of format 1, can't tell them apart.
        parts = Counts._entries, Counts._places, Counts._images
        agree = (len({part(self), part(other)} - {None}) < 2 for part in parts)
        return self._meaning() == other._meaning() and all(agree)

    def __hash__(self) -> int:
        return hash(self._meaning())

    def __repr__(self) -> str:
        table = self._stored
        if not (n_labels := len(table.labels)):
            return "<Counts: nothing observed>"
        kind = table.task if table.tnorm is None else f"{table.task} (t-norm {table.tnorm})"
        pooled = zip(CELL_NAMES, table.cells.sum(axis=1), strict=True)
        cells = ", ".join(
            f"{name}={total:.{15 if total % 1 == 0 else 6}g}" for name, total in pooled
        )
        labels = f"{n_labels} {plural('label', n_labels)} ({listing(table.labels, 4)})"
        return f"<Counts: {kind}, {labels}; {cells}>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("Counts is immutable. Adding counts makes new ones.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("Counts is immutable. Adding counts makes new ones.")

    def __getstate__(self) -> dict[str, object]:
        return _formats.to_state(self._stored)

    def __setstate__(self, state: object) -> None:
        object.__setattr__(self, "_stored", _frozen(_formats.from_state(state)))

    @classmethod
    def _of(cls, table: CountTable) -> Self:
        counts = object.__new__(cls)
        object.__setattr__(counts, "_stored", _frozen(table))
        return counts

    def _table(self, parts: Parts = ()) -> CountTable:
        if parts == ("samples",) and self._stored.samples is None:
            if self._stored.is_elementwise and self._stored.tnorm is None:
                images_of(self._stored)  # it says why they are unknown
            if self._stored.tnorm is not None:
                raise ValueError(
                    "Counts of soft labels keep no samples, since their cells all differ, so "
                    "operator='samples' is not available. Use score or IndicatorMatrix for it."
                )
            raise ValueError(
                "These counts have only per-label cells, which don't tell which samples are wrong, "
                "so operator='samples' is not available. Use Counts.from_predictions or "
                "Counts.from_confusion_matrix for it."
            )
        return self._stored

    @property
    def _averages(self) -> tuple[str, ...]:
        return super()._averages if self._stored.samples is not None else AVERAGES[:-1]

    def _entries(self) -> frozenset[tuple[Label, Label, float]] | None:
        entries, classes = self._stored.confusion, self._stored.classes
        if entries is None:
            return None
        columns = classes[entries.true], classes[entries.predicted], entries.weights
        return frozenset(zip(*(column.tolist() for column in columns), strict=True))

    def _images(self) -> frozenset[tuple[Hashable, float]] | None:
        """Return each distinct image of elementwise data, with its total weight."""
        if not isinstance(images := self._stored.samples, ImageCells):
            return None
        contents: list[set[Hashable]] = [{size} for size in images.sizes.tolist()]
        names = self._stored.classes[images.label].tolist()
        for image, *pair in zip(images.image, names, *images.pair_cells.tolist(), strict=True):
            contents[image].add(tuple(pair))
        weights = defaultdict(list)
        for content, weight in zip(contents, images.weights.tolist(), strict=True):
            weights[frozenset(content)].append(weight)
        return frozenset((key, math.fsum(each)) for key, each in weights.items() if any(each))

    def _places(self) -> frozenset[tuple[Label, float]] | None:
        """Return each class with its place on the scale, which a weighted kappa goes by."""
        if self.task == "multilabel" or len(self._stored.classes) <= 2:
            return None
        try:
            places = class_places(self._stored)
        except ValueError:
            return None
        return frozenset(zip(self._stored.classes.tolist(), places - places.min(), strict=True))

    def _meaning(self) -> tuple[Hashable, ...]:
        """Return all that a per-label measure depends on, in a form that has no order."""
        table = self._stored
        has_positive = table.task != "multilabel" and table.pos_label is not None
        samples = None
        if isinstance(table.samples, SampleCells):
            cells, weights = table.samples
            samples = frozenset(zip(*cells.tolist(), weights, strict=True))
        return (
            table.task,
            table.tnorm,
            table.pos_label if has_positive else 1,
            frozenset(zip(table.labels.tolist(), *table.cells.tolist(), strict=True)),
            frozenset(table.others.tolist()),
            samples,
        )


def _frozen(table: CountTable) -> CountTable:
    """Return a copy whose arrays no one else holds, and no one can write to."""

    def freeze(values: Array) -> Array:
        values = np.array(values)
        values.flags.writeable = False
        return values

    return replace(
        table,
        schema=replace(table.schema, labels=freeze(table.labels), others=freeze(table.others)),
        cells=freeze(table.cells),
        sums=None,
        confusion=table.confusion and Confusion(*map(freeze, table.confusion)),
        samples=table.samples and type(table.samples)(*map(freeze, table.samples)),
    )
