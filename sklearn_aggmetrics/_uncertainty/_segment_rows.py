"""``by``: the rows of a comparison for each segment, after those for all the data."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks._segments import check_key_names, describe_unreliable
from .._compat import is_dask
from .._counting._by_segment import segment_sizes
from .._input._labels import NO_LABELS, read_labels
from .._input._segments import observed_segments
from .._measures import Objective
from .._measures._averaging import score_table
from .._typing import Codes, Floats, Labels
from ._ends import Estimate
from ._method import Answers, Question, Settings, estimate
from ._models import Dataset, Model, blocks_of
from ._verdicts import Key, Score

MOST_ROWS = 100_000  # each takes about a millisecond


class SegmentRows(NamedTuple):
    """A test set in segments. Among the rows, segment 0 is all the data."""

    dataset: Dataset
    keys: pd.DataFrame
    sizes: Codes

    @classmethod
    def read(cls, dataset: Dataset, by: dict[Hashable, Any], n_rows: int) -> "SegmentRows":
        """Split a test set by some columns, given the number of rows that each segment gets."""
        check_key_names(by, ["model", "measure", "operator", "label"], "comparison")
        if any(map(is_dask, by.values())):
            raise TypeError("compare needs the samples in memory. Pass by=column.compute().")
        samples = dataset.models[0].data.samples
        codes, keys = observed_segments(by, samples)
        if len(keys) * n_rows > MOST_ROWS:
            raise ValueError(
                f"by makes {len(keys):,} segments of {n_rows:,} rows each, and the limit is "
                f"{MOST_ROWS:,} rows. Use coarser keys, or ask for fewer measures or models."
            )
        sizes = segment_sizes(samples, codes, len(keys))
        dataset = dataset._replace(segments=codes.astype(np.intp))
        return cls(dataset, keys, np.append(sizes.sum(), sizes))

    def scores(self, of_whole: Sequence[Score]) -> list[Score]:
        """Repeat the rows of all the data for each segment, with the models' scores in it."""
        objectives = {score.key: score.objective for score in of_whole}
        labels = [score.label for score in of_whole if score.label is not None]
        column_of = {label: at for at, label in enumerate(dict.fromkeys(labels))}
        values = self._values(objectives, read_labels(list(column_of)) if labels else NO_LABELS)
        places = self._places()
        scores = [score._replace(place=places[0]) for score in of_whole]
        for segment, place in enumerate(places[1:]):
            for score in of_whole:
                own = values[score.key][:, segment, column_of.get(score.label, 0)]
                scores.append(score._replace(values=own, segment=segment + 1, place=place))
        return scores

    def answer(self, questions: Sequence[Question], settings: Settings) -> Answers:
        """Answer the questions for all the data, and then for each segment."""
        answer = partial(estimate, questions=questions, settings=settings, over_true_classes=True)
        whole = answer([self.dataset._replace(segments=None)])
        each = answer([self.dataset], n_segments=len(self.keys))
        pairs = zip(whole.estimates, each.estimates, strict=True)
        estimates = [Estimate(*np.concatenate(pair, axis=1)) for pair in pairs]
        findings = [*whole.findings, *describe_unreliable(each.findings, self.keys)]
        return Answers(np.arange(len(self.sizes)), whole.labels, estimates, findings)

    def _places(self) -> list[dict[Hashable, Hashable]]:
        """Return the keys of all the data, and then those of each segment."""
        columns = {}
        for name, column in self.keys.items():
            keys = column.astype(object).tolist()
            # With NaN in an index, pandas would warn at each lookup.
            missing = _unused("missing", keys)
            named = [missing if pd.isna(key) is True else key for key in keys]
            columns[name] = [_unused("all", keys), *named]
        places = zip(*columns.values(), strict=True)
        return [dict(zip(columns, keys, strict=True)) for keys in places]

    def _values(self, objectives: dict[Key, Objective], labels: Labels) -> dict[Key, Floats]:
        """Return the scores of each objective by model, segment and label."""
        shape = len(self.dataset.models), len(self.keys)
        values = {
            key: np.full((*shape, 1 if objective.operator else len(labels)), np.nan)
            for key, objective in objectives.items()
        }
        blocks = blocks_of([self.dataset], len(self.keys), objectives.values(), own_labels=False)
        for segments, models in blocks:
            for key, objective in objectives.items():
                values[key][:, segments] = _block_values(models, objective, labels)
        return values


def _unused(word: str, keys: list[Hashable]) -> str:
    """Put a word in brackets if a segment has it as its key."""
    texts = {key for key in keys if isinstance(key, str)}
    while word in texts:
        word = f"({word})"
    return word


def _block_values(models: list[Model], objective: Objective, labels: Labels) -> Floats:
    """Score the models on the classes on which their differences are estimated."""
    values, is_undefined = [], []
    for given in models:
        model = given.scored_by(objective, labels, over_true_classes=True)
        table = model.table(model.population.copies, objective.parts)
        own, missing = score_table(table, *objective[:3])
        if objective.operator is not None:
            own, missing = own[..., None], np.all(missing, axis=-1, keepdims=True)
        values.append(own)
        is_undefined.append(missing)
    if objective.undefined not in ("warn", "fallback", "smooth_warn"):
        return np.array(values)
    # Recall with no positives is unknown, and equal fallback values would pass for a tie.
    return np.where(np.all(is_undefined, axis=0), np.nan, values)
