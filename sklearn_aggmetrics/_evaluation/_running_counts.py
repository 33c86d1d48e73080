"""``RunningCounts``: the counts of a training loop, batch by batch.

Reading a small batch takes longer than counting it. So batches that look like the last one, and
are plainly valid, are put aside and read together. Any other is read at once, and may be refused.
"""

import math
from collections import defaultdict
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._checks._input import probable_mistake, spelled_apart
from .._counting import CountTable, count_addable, merge
from .._counting._merge import SamplesOfClasses, add_images, scores_width
from .._findings import warn_of
from .._input import Options
from .._input._containers import from_tensor, is_on_device, is_tensor
from .._input._padding import read_ignore_index
from .._input._tensor_scores import axis_of_classes, highest_columns
from .._typing import Array
from ..exceptions import check_pickle_version
from ._counts import Counts

_VERSION = 1
_MOST_WAITING = 2**20  # entries


class UsualBatch(NamedTuple):
    """Arrays or tensors whose classes are 0, 1, 2 and so on."""

    options: Options
    padding: list[int]
    n_classes: int
    n_scores: int  # for each entry of the truth; 0 if the predictions are labels
    dtype: np.dtype[Any]  # the smallest that holds the classes and the padding

    @classmethod
    def like(
        cls, y_true: Any, y_pred: Any, total: CountTable, options: Options
    ) -> "UsualBatch | None":
        """Describe a batch that has been added to ``total``; None unless it is of this kind."""
        if not (_is_array(y_true) and _is_array(y_pred)) or 0 in y_pred.shape:
            return None
        if options.tnorm is not None or options.top_k is not None:
            return None
        classes = total.schema.real_classes
        if not total.schema.is_one_vs_rest or classes.dtype.kind != "i" or not len(classes):
            return None
        width, n_classes = scores_width(y_true, y_pred, options), int(classes.max()) + 1
        if width > 1:
            fits = n_classes <= width and total.max_classes in (None, width)
            fits = fits and _are_numbered(width, options) and not total.from_scores
            n_classes = n_scores = width
        else:
            is_plain = n_classes == 2 and options.pos_label in (None, 1)
            fits = len(classes) == n_classes and (is_plain or not total.from_scores)
            n_scores = int(total.from_scores)
        if not fits or classes.min() < 0:
            return None
        ignored = read_ignore_index(options.ignore_index)
        padding = [label for label in ignored if isinstance(label, int) and abs(label) < 2**31]
        dtype = np.min_scalar_type(-1 - max([n_classes, *map(abs, padding)]))
        return cls(options, padding, n_classes, n_scores, dtype)

    def copy_of(self, y_true: Any, y_pred: Any) -> tuple[Array, Array] | None:
        """Return a batch as arrays of our own, with labels in place of many scores; else None."""
        if not (_is_array(y_true) and _is_array(y_pred)):
            return None
        y = from_tensor(y_true)
        if y.ndim != 1 and not (y.ndim and self.options.elementwise):
            return None
        if not self._are_classes(y, self.padding):
            return None
        if self.n_scores > 1:
            p = self._class_scores(y_pred, y.shape)
        elif y_pred.shape != y.shape or self.options.class_axis is not None:
            return None
        else:
            p = self._one_score(y_pred) if self.n_scores else self._labels(y_pred)
        return None if p is None else (y.astype(self.dtype), p)

    def _are_classes(self, values: Array, padding: list[int]) -> bool:
        if values.dtype.kind not in "iu" or not values.size:
            return False
        is_known = (values >= 0) & (values < self.n_classes)
        for label in padding:
            is_known |= values == label
        return np.count_nonzero(is_known) == values.size

    def _labels(self, y_pred: Any) -> Array | None:
        if "float" in str(y_pred.dtype):
            return None
        labels: Array = from_tensor(y_pred)
        return labels.astype(self.dtype) if self._are_classes(labels, []) else None

    def _one_score(self, y_pred: Any) -> Array | None:
        if (scores := _plain_floats(y_pred)) is None:
            return None
        if isinstance(self.options.threshold, Real):
            return scores
        are_probabilities = scores.min() >= 0 and scores.max() <= 1
        return scores if self.options.threshold is None and are_probabilities else None

    def _class_scores(self, y_pred: Any, shape: tuple[int, ...]) -> Array | None:
        own = tuple(y_pred.shape)
        axis = axis_of_classes(shape, own, self.options)
        if axis is None or own[axis] != self.n_scores or len(own) == len(shape):
            return None
        if self.n_scores == 2:  # the reader knows which class wins a tie
            return _plain_floats(y_pred)
        if is_on_device(y_pred):
            return highest_columns(y_pred.detach(), axis) if y_pred.is_floating_point() else None
        scores = from_tensor(y_pred)
        return highest_columns(scores, axis) if scores.dtype.kind == "f" else None


def _is_array(given: Any) -> bool:
    return type(given) is np.ndarray or is_tensor(given)


def _are_numbered(width: int, options: Options) -> bool:
    """Tell whether column j of accepted scores is class j, whichever classes a batch has."""
    if options.labels is None:
        return options.class_axis is not None
    return len(options.labels) != width or np.array_equal(options.labels, np.arange(width))


def _plain_floats(y_pred: Any) -> Array | None:
    """Copy scores that NumPy can share and that have no NaN."""
    if is_on_device(y_pred) or "bfloat" in str(y_pred.dtype):
        return None
    scores: Array = from_tensor(y_pred)
    return scores.copy() if scores.dtype.kind == "f" and not math.isnan(scores.max()) else None


class RunningCounts:
    """Count batch after batch, as in an epoch of training.

    The counts equal the sum of :meth:`Counts.from_predictions` over the batches. They take far
    less time, since the keywords are read once, and small batches are counted together.

    Parameters
    ----------
    **data
        The keywords that :func:`score` describes, such as ``labels``, ``ignore_index``,
        ``elementwise``, ``class_axis`` and ``threshold``. Those with a value for each sample
        go to :meth:`update`. For ``prevalence``, use :meth:`Counts.with_prevalence`.

    Examples
    --------
    >>> from sklearn_aggmetrics import RunningCounts
    >>> running = RunningCounts(labels=range(3))
    >>> running.update([0, 2], [[3.1, 0.2, -1.0], [0.5, 1.5, 1.0]])
    >>> running.update([1, 2], [[-0.3, 2.2, 0.1], [0.0, 0.4, 2.7]])
    >>> running.counts.compute("accuracy")
    0.75
    """

    _total: CountTable  # of all but the waiting batches
    _images: list[SamplesOfClasses]
    _usual: UsualBatch | None

    def __init__(self, **data: Any) -> None:
        self._options = Options.read(data)
        for name in self._options.by_sample:
            raise ValueError(
                f"{name} has a value for each sample, so it belongs to one batch. Pass it to "
                f"update(y_true, y_pred, {name}=...)."
            )
        if self._options.prevalence is not None:
            raise ValueError(
                "prevalence reweights the whole data, and not a batch. Leave it out, and call "
                "running.counts.with_prevalence(...)."
            )
        self.reset()

    def update(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        sample_weight: Any = None,
        mask: Any = None,
        sample_count: Any = None,
    ) -> None:
        """Add a batch. One that is refused changes nothing.

        Parameters
        ----------
        y_true, y_pred : array-like, tensor, sparse matrix or Dask collection
            The truth, and the predicted labels or scores. Nothing refers to them afterwards.
        sample_weight, mask, sample_count : array-like, default=None
            Those of this batch, as for :func:`score`.
        """
        if sample_weight is None and mask is None and sample_count is None:
            if self._put_aside(y_true, y_pred):
                return
            options = self._options
        else:
            options = self._options._replace(
                sample_weight=sample_weight, mask=mask, sample_count=sample_count
            )
        # The waiting batches go first, since this one may not fit what they hold.
        self._count_waiting()
        self._add(y_true, y_pred, options)
        self._usual = UsualBatch.like(y_true, y_pred, self._total, self._options)

    @property
    def counts(self) -> Counts:
        """The :class:`Counts` of all the batches so far. Later batches don't change them."""
        self._count_waiting()
        if not self._total.is_elementwise:
            return Counts._of(self._total)
        images = add_images(self._images, self._total)
        self._images = [(images, self._total.classes)]
        return Counts._of(replace(self._total, samples=images))

    def reset(self) -> None:
        """Forget all the batches, and keep the keywords."""
        self._total = CountTable.blank()
        self._images = []
        self._usual = None
        self._waiting: dict[Any, list[tuple[Array, Array]]] = defaultdict(list)
        self._n_waiting = 0

    def __repr__(self) -> str:
        return repr(self.counts).replace("<Counts", "<RunningCounts", 1)

    def __getstate__(self) -> dict[str, Any]:
        keywords = {k: v for k, v in self._options._asdict().items() if v is not None}
        return {"version": _VERSION, "data": keywords, "counts": self.counts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_pickle_version("RunningCounts", state["version"], _VERSION)
        RunningCounts.__init__(self, **state["data"])
        table = state["counts"]._table()
        self._keep(table, table)

    def _put_aside(self, y_true: Any, y_pred: Any) -> bool:
        """Keep a copy of a usual batch, to be read later with others. Tell whether it is one."""
        if self._usual is None or (batch := self._usual.copy_of(y_true, y_pred)) is None:
            return False
        if self._n_waiting >= _MOST_WAITING:
            self._count_waiting()
        y, p = batch
        self._waiting[y.shape[1:], p.shape[1:], p.dtype].append(batch)
        self._n_waiting += y.size
        return True

    def _count_waiting(self) -> None:
        for form, batches in list(self._waiting.items()):
            y, p = (np.concatenate(side) for side in zip(*batches, strict=True))
            are_labels = y.ndim == p.ndim
            options = self._options._replace(class_axis=None) if are_labels else self._options
            self._add(y, p, options)
            del self._waiting[form]
        self._n_waiting = 0

    def _add(self, y_true: Any, y_pred: Any, options: Options) -> None:
        table = count_addable(y_true, y_pred, options)
        mistake = probable_mistake(table, y_true, y_pred, options, is_part=True)
        total = merge(self._total, table)
        warn_of([mistake, spelled_apart(total, self._total, table)], is_part=True)
        self._keep(total, table)

    def _keep(self, total: CountTable, added: CountTable) -> None:
        """Keep the images apart, or each batch would copy those of all the earlier ones."""
        if self._options.elementwise and len(added.classes):
            self._images.append((added.samples, added.classes))
        self._total = replace(total, samples=None) if total.is_elementwise else total
