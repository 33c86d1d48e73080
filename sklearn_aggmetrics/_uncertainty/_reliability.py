"""Reasons not to trust a bootstrap, gathered into one warning."""

from dataclasses import dataclass, field

import numpy as np

from .._findings import caution, warn_of
from .._measures._averaging import Undefined, aggregate, averaged_cells
from .._typing import Bools, Cells, Codes, Floats
from ..exceptions import brief, listing
from ._bootstrap import HUGE, Model, Resampled
from ._limits import rounding

_FEW = 20
_RARE = 10
_OFTEN = 0.01  # share of the resamples
_TWO_ERRORS = 0.1  # about this share of the resamples lacks both of two samples


def extreme_scores(result: Resampled, undefined: Undefined, sides: Bools | None = None) -> Floats:
    """Return the score with every prediction right, and with every prediction wrong.

    Each has the shape of one resample of ``result.by_segment``. ``sides``, of shape
    (2, n_segments, n_labels), confines that to the positives of some labels and the negatives
    of some.
    """
    table, shape = result.model.observed, (2, *result.by_segment.shape[1:])
    if result.operator == "overall":  # there are many ways to be always wrong
        return np.full(shape, np.nan)
    cells, weights = averaged_cells(table, result.operator)
    tp, fp, fn, tn = cells = cells.reshape(4, -1, cells.shape[-1])
    none = np.zeros_like(tp)
    extremes: Cells = np.stack([[tp + fn, none, none, fp + tn], [none, fp + tn, tp + fn, none]], 1)
    if sides is not None:
        extremes = np.where(sides[[0, 1, 0, 1], None], extremes, cells[:, None])
    scores = aggregate(extremes, result.measure, result.operator, undefined, weights, table.weights)
    return scores.value.clip(-HUGE, HUGE).reshape(shape)


@dataclass
class _Notes:
    """What is wrong in one segment."""

    segment: float = np.inf
    noun: str = "samples"
    general: list[str] = field(default_factory=list)
    # These three name the scores that are affected.
    flat: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    on_rare_labels: list[str] = field(default_factory=list)
    rare_labels: list[object] = field(default_factory=list)


class Reliability:
    """Notes on the intervals of one call. Of several segments, only the first is described."""

    def __init__(self, n_resamples: int, alpha: float, undefined: Undefined) -> None:
        self._n_resamples, self._tail, self._undefined = n_resamples, alpha / 2, undefined
        self._affected: list[Codes] = [np.empty(0, dtype=np.intp)]
        self._notes = _Notes()

    @property
    def segments(self) -> Codes:
        """The segments whose intervals are unreliable."""
        return np.unique(np.concatenate(self._affected))

    def note(self, segments: Codes, reason: str) -> None:
        """Note a reason that holds for all the scores of these segments."""
        if self._first(segments, np.ones(len(segments), dtype=bool)) is not None:
            self._notes.general.append(reason)

    def check_size(self, model: Model) -> None:
        """Note too few samples, groups or resamples."""
        drawn = model.population
        counts, effective = np.atleast_1d(drawn.size, np.rint(drawn.effective_size))
        if (at := self._first(model.segments, effective < _FEW)) is not None:
            found = f"There are only {counts[at]} {drawn.noun}"
            if effective[at] < counts[at]:
                found = (
                    f"The {counts[at]} {drawn.noun} weigh so unequally that they count as "
                    f"{effective[at]:.0f}"
                )
            self._notes.general.append(f"{found}; a bootstrap needs about {_FEW} or more.")
        if (self._n_resamples + 1) * self._tail < 1:
            self.note(
                model.segments,
                f"{self._n_resamples} resamples don't reach the ends of the interval. Raise "
                "n_resamples.",
            )

    def check_unshared_classes(
        self, model: Model, unshared: list[object], *, paired: bool = True
    ) -> None:
        """Note classes that count in the averages of some models only."""
        if unshared:
            found = f"Only some test sets have {listing(unshared)}"
            if paired:
                found = f"Only some models predict {listing(unshared)}, which no sample has"
            self.note(
                model.segments,
                f"{found}, so the averages are over different labels, and that alone can make a "
                "difference. Pass the classes that all have as labels= for each.",
            )

    def check_spread(
        self,
        model: Model,
        name: str,
        values: Floats,
        *,
        by_label: bool = False,
        is_widened: bool = False,
    ) -> None:
        """Note values that pile up at an end of their range, as those of a perfect score do.

        An interval that ``is_widened`` by an added sample allows for a small pile.
        """
        share = max(self._tail, _TWO_ERRORS if is_widened else _OFTEN)
        values = values.reshape(len(values), len(model.segments), -1)
        is_finite = np.abs(values) < 1e-10 * HUGE  # a broken constraint is no lack of data
        values = np.where(is_finite, values, np.nan)
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        piles = np.abs(values - ends[:, None]) <= rounding(ends, values, axis=0)[:, None]
        # A handful of resamples always has a large share at its ends.
        is_flat = piles.sum(axis=1).max(axis=0) > share * is_finite.sum(axis=0) + 1
        if (at := self._first(model.segments, is_flat.any(axis=1))) is None:
            return
        if by_label:
            labels = model.names[at, is_flat[at]].tolist()
            self._notes.flat += [f"{name} of {brief(label)}" for label in labels]
        else:
            self._notes.flat.append(name)

    def check_labels(self, name: str, result: Resampled, spread: Floats) -> None:
        """Note what becomes undefined, and rare labels that can move a score past its spread."""
        model, operator = result.model, result.operator
        cells, score = model.observed.cells, model.score(model.observed, result.measure, operator)
        is_defined = ~np.isnan(score.value).reshape(len(model.segments), -1)
        lost = (np.isnan(result.by_segment).mean(axis=0) * is_defined).max(axis=1)
        if operator != "samples":  # whether a sample is undefined does not depend on the resample
            newly, support = result.undefined * ~score.undefined, cells[0] + cells[2]
            worst = newly.max(axis=1)
            if operator == "weighted":
                totals = support.sum(axis=1)
                np.divide((newly * support).sum(axis=1), totals, out=worst, where=totals > 0)
            lost = np.maximum(lost, worst)
        is_often = lost > (0 if self._undefined == "propagate" else _OFTEN)
        if self._first(model.segments, is_often) is not None:
            self._notes.lost.append(name)
        if operator in ("binary", "macro", None):
            self._check_rare(name, result, spread)

    def describe(self) -> list[str]:
        """Return the reasons of the first unreliable segment."""
        notes = self._notes
        noun, rare = notes.noun, listing(list(dict.fromkeys(notes.rare_labels)))
        effect = "gives no interval" if self._undefined == "propagate" else "affects the interval"
        reasons = [
            (
                notes.on_rare_labels,
                f"the score depends on labels with fewer than {_RARE} positive or negative {noun} "
                f"({rare}). Collect more of those {noun}.",
            ),
            (
                [name for name in notes.flat if name not in notes.on_rare_labels],
                "the resamples hardly vary, as with only one or two errors or disagreements, so "
                "the interval is only rough. Use more samples if you can.",
            ),
            (
                notes.lost,
                "a value is undefined in some resamples, so "
                f"undefined={self._undefined!r} {effect}.",
            ),
        ]
        lines = list(dict.fromkeys(notes.general))
        for affected, reason in reasons:
            if names := list(dict.fromkeys(affected)):
                rest = f" and {len(names) - 3} more" if len(names) > 3 else ""
                lines.append(f"For {', '.join(names[:3])}{rest}, {reason}")
        return lines

    def message(self) -> str | None:
        """Return the text of the one warning, if there is any reason for one."""
        if not (lines := self.describe()):
            return None
        return (" " if len(lines) == 1 else "\n").join(["The interval is unreliable.", *lines])

    def warn(self) -> None:
        if message := self.message():
            warn_of([caution("unreliable_interval", message)])

    def _first(self, segments: Codes, is_affected: Bools) -> int | None:
        """Record some segments. If the one to describe is among them, return its position."""
        if not is_affected.any():
            return None
        self._affected.append(segments[is_affected])
        first = int(segments[is_affected].min())
        if first < self._notes.segment:
            self._notes = _Notes(first)
        return int((segments == first).argmax()) if first == self._notes.segment else None

    def _check_rare(self, name: str, result: Resampled, spread: Floats) -> None:
        table, model = result.model.table, result.model
        support, names = model.support, model.names
        if result.operator == "binary":
            positive = table.labels == table.schema.positive
            support, names = support[..., positive], names[:, positive]
        rare = (support > 0) & (support < _RARE)
        if result.operator == "macro" and table.task == "binary" and len(table.labels) == 2:
            rare[1] = False  # the negatives of one class are the positives of the other
        if not rare.any():
            return
        found, missed = extreme_scores(result, self._undefined, rare)
        slack = rounding(found, result.by_segment, axis=0)
        matters = rare.any(axis=0) & (np.abs(found - missed) > spread + slack)
        if (at := self._first(model.segments, matters.any(axis=1))) is not None:
            self._notes.noun = model.population.noun
            self._notes.on_rare_labels.append(name)
            self._notes.rare_labels += names[at, matters[at]].tolist()
