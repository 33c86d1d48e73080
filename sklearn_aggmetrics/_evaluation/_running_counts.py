"""``RunningCounts``: the counts of a training loop, batch by batch."""

import pickle
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks._input import probable_mistake, spelled_apart
from .._counting import CountTable, count_addable, merge
from .._counting._merge import SamplesOfClasses, add_images
from .._findings import warn_of
from .._input import Options
from .._typing import Array
from ._counts import Counts
from ._usual_batch import UsualBatch

_VERSION = 1
_MOST_WAITING = 2**18  # entries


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
        if state["version"] > _VERSION:
            raise pickle.UnpicklingError(
                f"This RunningCounts was saved in format version {state['version']}, and this "
                f"release reads up to {_VERSION}. Upgrade sklearn-aggmetrics."
            )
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
            self._add(
                y, p, self._options._replace(class_axis=None) if are_labels else self._options
            )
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
