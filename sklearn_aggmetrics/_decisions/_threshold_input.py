"""Scores that a threshold is sought for, with what every search needs to know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

from scipy import sparse

from .._counting import CountTable, Parts, add_parts, count, note_order
from .._input import ScoreData, read_scores


@dataclass(slots=True)
class ThresholdInput:
    """Two-class or multilabel scores, which are read once."""

    scores: ScoreData
    outline: CountTable  # counted at an arbitrary threshold: it tells the schema and the weights
    floor: float | None  # a threshold must lie above this
    has_labels: bool  # whether the user chose the labels to score

    @classmethod
    def read(cls, y_true: Any, y_score: Any, **keywords: Any) -> Self:
        scores = read_scores(y_true, y_score, **keywords)
        scores.check_thresholds_apply()
        outline = count(scores.decide(1.0))
        outline.check_observed()
        note_order(outline, y_true, y_score, keywords)
        # Entries that a sparse matrix does not store score 0, and are never made positive.
        floor = 0.0 if sparse.issparse(scores.indicators()[1]) else None
        return cls(scores, outline, floor, keywords.get("labels") is not None)

    @property
    def classes(self) -> list[Any] | None:
        """The negative and the positive class; None for multilabel data."""
        return self.scores.thresholded_classes

    @property
    def n_columns(self) -> int:
        return len(self.outline.labels) if self.classes is None else 1

    def table(self, threshold: Any, parts: Parts = ()) -> CountTable:
        """Count the predictions at these thresholds, exactly as ``score`` would."""
        data = self.scores.decide(threshold)
        table = count(data)
        table.schema = replace(table.schema, order=self.outline.schema.order)
        add_parts(data, table, parts)
        return table
