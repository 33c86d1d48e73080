"""Scores that a threshold is sought for, with what every search needs to know of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._counting import CountTable, Parts, add_parts, cells_by_sample, count, note_reading
from .._counting._by_threshold import Sweep, levels, sweep, sweep_each
from .._input import Data, Options, ScoreData, read_scores
from .._input._scores import ClassProbabilities, Entries
from .._progress import progress
from .._typing import Array, Codes, Floats, Label


@dataclass(slots=True)
class ThresholdInput:
    """Two-class, multiclass or multilabel scores, which are read once."""

    scores: ScoreData
    outline: CountTable  # counted at an arbitrary threshold: it tells the schema and the weights
    floor: float | None  # a threshold must lie above this
    multiclass: ClassProbabilities | None = None
    groups: Codes | None = None  # the entries of one group are not independent evidence

    @classmethod
    def read(cls, y_true: Any, y_score: Any, options: Options) -> Self:
        for name in ("threshold", "tnorm"):
            if getattr(options, name) is not None:
                raise ValueError(
                    f"{name} is a rule of its own for the scores, so it does not apply where "
                    f"every threshold is tried. Leave it out, or call score(..., {name}=...)."
                )
        scores = read_scores(y_true, y_score, options)
        scores.check_thresholds_apply()
        multiclass = scores.class_probabilities()
        outline = count(scores.decide(None if multiclass else 1.0))
        outline.check_observed()
        note_reading(outline, y_true, y_score, options)
        outline.schema.threshold = None
        return cls(scores, outline, scores.floor, multiclass)

    @property
    def has_labels(self) -> bool:
        """Whether the user chose the labels to score."""
        return self.outline.schema.are_labels_given

    @property
    def classes(self) -> list[Label] | None:
        """The negative and the positive class; None for multiclass and multilabel data."""
        return self.scores.thresholded_classes

    @property
    def index(self) -> pd.Index:
        """The class or label of each threshold, where there are several."""
        if self.multiclass is None:
            return self.outline.schema.index
        schema, _, _, columns, order = self.multiclass
        return replace(schema, labels=schema.classes[columns[order]]).index

    @property
    def n_columns(self) -> int:
        if self.multiclass is not None:
            return len(self.multiclass.columns)
        return len(self.outline.labels) if self.classes is None else 1

    def table(self, threshold: float | Floats | None, parts: Parts = ()) -> CountTable:
        """Count the predictions at these thresholds, exactly as ``score`` would."""
        return self.counted(self.scores.decide(threshold), parts)

    def counted(self, data: Data, parts: Parts = ()) -> CountTable:
        """Count predictions that were made from these scores."""
        table, order = count(data), self.outline.schema.order
        table.schema = replace(table.schema, order=order, are_labels_given=self.has_labels)
        table.weights = self.outline.weights
        add_parts(data, table, parts)
        return table

    def for_limits(self, table: CountTable) -> CountTable:
        """Return the counts that limits are judged by."""
        return table

    def units(self) -> Floats:
        """Return what one positive and one negative sample weigh, with a column for each label.

        As in scikit-learn, weights that are whole multiples of the lightest stand for repeats.
        """
        samples, lightest = self.scores.samples, self.outline.weights.lightest
        n_labels = self.n_columns if self.multiclass is None else len(self.multiclass.schema.labels)
        units = np.full((2, n_labels), lightest, dtype=np.float64)
        if (weights := samples.weights_of_one_copy) is None or samples.weights is None:
            return units
        repeats = weights / lightest
        if samples.prevalence is None and np.abs(repeats - repeats.round()).max() < 1e-9:
            return units
        # A sum of unequal weights varies as if each sample weighed their weighted mean.
        moments = [samples.weights * weights, samples.weights]
        if self.multiclass is None:
            is_true = self.scores.indicators()[0] == 1
            positives = np.array([is_true.T @ moment for moment in moments])
        else:
            true = self.multiclass.true
            positives = np.array([np.bincount(true, own, n_labels)[:n_labels] for own in moments])
        negatives = np.sum(moments, axis=1, keepdims=True) - positives
        with np.errstate(all="ignore"):
            means = np.array([squares / sums for squares, sums in (positives, negatives)])
        return np.asarray(np.fmin(np.fmax(means, lightest), weights.max()))

    def refuse_multiclass(self) -> None:
        """Refuse data that has no single threshold to vary."""
        if self.multiclass is not None:
            raise ValueError(
                f"y_score has {self.n_columns} columns for single-label data, so there is no "
                "single threshold to vary. For a threshold for each class, use best_threshold. "
                "For one-vs-rest thresholds, pass y_true as a 0/1 matrix "
                "(sklearn.preprocessing.label_binarize)."
            )

    def label_sweeps(self, verbose: int = 0) -> Iterator[Sweep]:
        """Sweep each label on its own, a few labels at a time."""
        rest = count(self._lowest()).cells if self.scores.is_sparse else None
        sweeps = self._sweeps(self.scores.columns(), rest)
        return progress(sweeps, self.n_columns, "labels", verbose, size=lambda s: len(s.labels))

    def sample_sweeps(self) -> Iterator[Sweep]:
        """Sweep the labels of each sample of sparse scores, a few samples at a time."""
        rest = np.hstack([cells for cells, _ in cells_by_sample(self._lowest())])
        return self._sweeps(self.scores.stored(by_sample=True), rest)

    def shared_sweep(self) -> Sweep:
        """Sweep a threshold that all the labels share, with their cells pooled."""
        y, scores, weights, _ = zip(*self.scores.columns(), strict=True)
        all_weights = None if weights[0] is None else _joined(weights)
        pooled = levels(_joined(y), _joined(scores), all_weights)
        counted = sweep(pooled, self.floor)
        if not self.scores.is_sparse:
            return counted
        never_predicted = count(self._lowest()).cells[2:]
        return counted.with_negatives(never_predicted.sum(axis=1, keepdims=True))

    def _sweeps(self, blocks: Iterable[Entries], rest: Array | None) -> Iterator[Sweep]:
        """Sweep each block, and add the fn and tn of ``rest``, which no threshold changes."""
        done = 0
        for entries in blocks:
            counted, first = sweep_each(entries, self.floor), done
            done += len(entries.lengths)
            yield counted if rest is None else counted.with_negatives(rest[2:, first:done])

    def _lowest(self) -> Data:
        """Predict every sparse score that is above 0."""
        dtype = self.scores.indicators()[1].dtype
        is_narrow = dtype.kind == "f" and dtype.itemsize < 8
        return self.scores.decide(np.finfo(dtype if is_narrow else np.float64).smallest_subnormal)


def _joined(parts: tuple[Array, ...]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
