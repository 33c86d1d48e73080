"""Reasons not to trust a bootstrap, gathered into one warning."""

import numpy as np

from .._measures._averaging import Undefined, aggregate, averaged_cells
from .._typing import Bools, Cells, Floats
from ..exceptions import MeasureWarning, listing, warn
from ._bootstrap import HUGE, Resampled
from ._limits import rounding
from ._resample import Population

_FEW = 20
_RARE = 10
_OFTEN = 0.01  # share of the resamples
_TWO_ERRORS = 0.1  # about this share of the resamples lacks both of two samples


def extreme_scores(result: Resampled, undefined: Undefined, sides: Bools | None = None) -> Floats:
    """Return the score with every prediction right, and with every prediction wrong.

    ``sides``, of shape (2, n_labels), confines that to the positives of some labels and the
    negatives of some.
    """
    table = result.model.table
    if result.operator == "overall":  # there are many ways to be always wrong
        return np.full(2, np.nan)
    cells, weights = averaged_cells(table, result.operator)
    tp, fp, fn, tn = cells
    none = np.zeros_like(tp)
    extremes: Cells = np.stack([[tp + fn, none, none, fp + tn], [none, fp + tn, tp + fn, none]], 1)
    if sides is not None:
        extremes = np.where(sides[[0, 1, 0, 1], None], extremes, cells[:, None])
    scores = aggregate(extremes, result.measure, result.operator, undefined, weights, table.weights)
    return scores.value.clip(-HUGE, HUGE)


class Reliability:
    """Notes on the intervals of one call."""

    def __init__(
        self, drawn: Population, n_resamples: int, alpha: float, undefined: Undefined
    ) -> None:
        self._noun, self._tail, self._undefined = drawn.noun, alpha / 2, undefined
        self._general: list[str] = []
        self._flat: list[str] = []  # these three name the scores that are affected
        self._lost: list[str] = []
        self._on_rare_labels: list[str] = []
        self._rare_labels: list[object] = []
        if (effective := round(drawn.effective_size)) < _FEW:
            count = drawn.size
            found = f"There are only {count} {drawn.noun}"
            if effective < count:
                found = (
                    f"The {count} {drawn.noun} weigh so unequally that they count as {effective}"
                )
            self._general.append(f"{found}; a bootstrap needs about {_FEW} or more.")
        if (n_resamples + 1) * self._tail < 1:
            self._general.append(
                f"{n_resamples} resamples don't reach the ends of the interval. Raise n_resamples."
            )

    def check_unshared_classes(self, unshared: list[object], *, paired: bool = True) -> None:
        """Note classes that count in the averages of some models only."""
        if unshared:
            found = f"Only some test sets have {listing(unshared)}"
            if paired:
                found = f"Only some models predict {listing(unshared)}, which no sample has"
            self._general.append(
                f"{found}, so the averages are over different labels, and that alone can make a "
                "difference. Pass the classes that all have as labels= for each."
            )

    def check_spread(self, name: str, values: Floats, *, is_widened: bool = False) -> None:
        """Note values that pile up at an end of their range, as those of a perfect score do.

        An interval that ``is_widened`` by an added sample allows for a small pile.
        """
        share = max(self._tail, _TWO_ERRORS if is_widened else _OFTEN)
        values = values[np.abs(values) < 1e-10 * HUGE]  # a broken constraint is no lack of data
        if len(values):
            ends = (
                np.abs(values - end) <= rounding(end, values)
                for end in (values.min(), values.max())
            )
            # A handful of resamples always has a large share at its ends.
            if max(map(np.count_nonzero, ends)) > share * len(values) + 1:
                self._flat.append(name)

    def check_labels(self, name: str, result: Resampled, spread: Floats) -> None:
        """Note what becomes undefined, and rare labels that can move a score past its spread."""
        table, operator = result.model.table, result.operator
        cells, score = table.cells, result.model.score(table, result.measure, operator)
        lost = np.isnan(result.values).mean(axis=0) * ~np.isnan(score.value)
        if operator != "samples":  # whether a sample is undefined does not depend on the resample
            newly = result.undefined * ~score.undefined
            if operator == "weighted" and (support := cells[0] + cells[2]).any():
                newly = np.average(newly, weights=support)
            lost = np.append(lost, newly)
        if lost.max() > (0 if self._undefined == "propagate" else _OFTEN):
            self._lost.append(name)
        if operator in ("binary", "macro", None):
            self._check_rare(name, result, spread)

    def warn(self) -> None:
        """Raise one warning, if there is any reason for one."""
        noun, rare = self._noun, listing(list(dict.fromkeys(self._rare_labels)))
        effect = "gives no interval" if self._undefined == "propagate" else "affects the interval"
        reasons = [
            (
                self._on_rare_labels,
                f"the score depends on labels with fewer than {_RARE} positive or negative {noun} "
                f"({rare}). Collect more of those {noun}.",
            ),
            (
                [name for name in self._flat if name not in self._on_rare_labels],
                "the resamples hardly vary, as with only one or two errors or disagreements, so "
                "the interval is only rough. Use more samples if you can.",
            ),
            (
                self._lost,
                "a value is undefined in some resamples, so "
                f"undefined={self._undefined!r} {effect}.",
            ),
        ]
        lines = list(self._general)
        for affected, reason in reasons:
            if names := list(dict.fromkeys(affected)):
                rest = f" and {len(names) - 3} more" if len(names) > 3 else ""
                lines.append(f"For {', '.join(names[:3])}{rest}, {reason}")
        if lines:
            parts = ["The interval is unreliable.", *lines]
            warn((" " if len(lines) == 1 else "\n").join(parts), MeasureWarning)

    def _check_rare(self, name: str, result: Resampled, spread: Floats) -> None:
        table, model = result.model.table, result.model
        support, labels = model.counts.support(model.population.sizes), table.labels
        if result.operator == "binary":
            positive = labels == table.schema.positive
            support, labels = support[:, positive], labels[positive]
        rare = (support > 0) & (support < _RARE)
        if result.operator == "macro" and table.task == "binary" and len(labels) == 2:
            rare[1] = False  # the negatives of one class are the positives of the other
        if rare.any():
            found, missed = extreme_scores(result, self._undefined, rare)
            matters = np.abs(found - missed) > spread + rounding(found, result.values)
            if matters.any():
                self._on_rare_labels.append(name)
                self._rare_labels += labels[rare.any(axis=0) & matters].tolist()
