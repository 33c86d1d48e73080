"""Scores that a threshold is sought for, with what every search needs to know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

from scipy import sparse

from .._counting import CountTable, Parts, add_parts, count, note_order
from .._input import Samples, ScoreData, read_scores
from .._input._score_data import ClassProbabilities
from .._typing import Floats


@dataclass(slots=True)
class ThresholdInput:
    """Two-class, multiclass or multilabel scores, which are read once."""

    scores: ScoreData
    outline: CountTable  # counted at an arbitrary threshold: it tells the schema and the weights
    floor: float | None  # a threshold must lie above this
    has_labels: bool  # whether the user chose the labels to score
    multiclass: ClassProbabilities | None = None

    @classmethod
    def read(cls, y_true: Any, y_score: Any, **keywords: Any) -> Self:
        scores = read_scores(y_true, y_score, **keywords)
        scores.check_thresholds_apply()
        multiclass = scores.class_probabilities()
        outline = count(scores.decide(None if multiclass else 1.0))
        outline.check_observed()
        note_order(outline, y_true, y_score, keywords)
        # Entries that a sparse matrix does not store score 0, and are never made positive.
        floor = 0.0 if not multiclass and sparse.issparse(scores.indicators()[1]) else None
        return cls(scores, outline, floor, keywords.get("labels") is not None, multiclass)

    def reweighted(self, weights: Floats) -> Self:
        """Return the same scores with other weights of the observed samples, as in a resample."""
        samples = Samples(len(weights), weights, self.scores.samples.kept)
        outline = replace(self.outline, weights=samples.summary)
        return replace(self, scores=replace(self.scores, samples=samples), outline=outline)

    @property
    def classes(self) -> list[Any] | None:
        """The negative and the positive class; None for multiclass and multilabel data."""
        return self.scores.thresholded_classes

    @property
    def index(self) -> Any:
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

    def table(self, threshold: Any, parts: Parts = ()) -> CountTable:
        """Count the predictions at these thresholds, exactly as ``score`` would."""
        data = self.scores.decide(threshold)
        table = count(data)
        table.schema = replace(table.schema, order=self.outline.schema.order)
        add_parts(data, table, parts)
        return table
