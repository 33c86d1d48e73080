"""``ThresholdDisplay``: a measure against the cut of the scores."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._decisions._best_threshold import read_objective, tune
from .._decisions._classifier_scores import (
    choose_method,
    class_scores,
    label_scores,
    positive_position,
)
from .._decisions._threshold_grid import profile
from .._decisions._threshold_input import ThresholdInput
from .._drawing._axes import (
    check_matplotlib,
    get_axes,
    number,
    plain,
    with_defaults,
)
from .._input._containers import read
from .._measures import MeasureLike
from .._measures._averaging import Undefined
from ._arguments import caption, check_classifier

_MOST_COLORS = 8  # more labels than this can't be told apart, and are drawn alike


class ThresholdDisplay:
    """A measure against the cut of the scores, with the best cut marked.

    The bold curve is the measure when all labels share the cut. Where :func:`best_threshold`
    gives each label its own, a dashed line shows what those reach.
    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    thresholds : ndarray of shape (n_cuts,)
        Rising cuts. Of many distinct scores, about a thousand are drawn.
    values : ndarray of shape (n_cuts,)
        The measure at each.
    best_threshold : float, or a Series indexed by label
    best_score : float
        Both as :func:`best_threshold` finds them, among all cuts.
    label_values : DataFrame of shape (n_cuts, n_labels), default=None
        Each label's own values, for multilabel data under "macro" and "weighted".
    measure_name : str, default=None
    name : str, default=None
        Names the curve in the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The bold curve.
    label_lines_ : list of matplotlib Line2D
    best_ : matplotlib PathCollection
        The best cuts.
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn_aggmetrics import ThresholdDisplay
    >>> y_true, y_score = [0, 0, 1, 0, 1], [0.0, 0.125, 0.25, 0.5, 0.75]
    >>> display = ThresholdDisplay.from_predictions(y_true, y_score, "f1", ax=Figure().gca())
    >>> display.best_threshold, display.best_score
    (0.1875, 0.8)
    """

    def __init__(
        self,
        *,
        thresholds: Any,
        values: Any,
        best_threshold: Any,
        best_score: float,
        label_values: pd.DataFrame | None = None,
        measure_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self.thresholds = thresholds
        self.values = values
        self.best_threshold = best_threshold
        self.best_score = best_score
        self.label_values = label_values
        self.measure_name = measure_name
        self.name = name

    def plot(self, ax: Any = None, *, name: str | None = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            A new figure by default.
        name : str, default=None
            Names the curve in the legend, in place of the display's own name. All marks of a
            named display have one colour, so that several can share the axes.
        **kwargs
            Passed to matplotlib's ``plot``, for the bold curve.

        Returns
        -------
        display : ThresholdDisplay
        """
        ax = get_axes(ax)
        name = self.name if name is None else name
        prefix = "" if name is None else f"{plain(name)}: "
        is_shared, score = not np.ndim(self.best_threshold), number(self.best_score)
        # The value at a cut holds down to the next score below it.
        style: dict[str, Any] = {"drawstyle": "steps-pre", "linewidth": 2, "zorder": 3}
        if is_shared:
            style["label"] = f"{prefix}best {score} at {self._threshold_text(self.best_threshold)}"
        else:
            style["label"] = f"{prefix}one cut for all labels"
        if self.label_values is not None and name is None:
            style["color"] = "black"
        style = with_defaults(kwargs, "lines.Line2D", **style)
        (self.line_,) = ax.plot(self.thresholds, self.values, **style)
        color = self.line_.get_color()
        self.label_lines_: list[Any] = []
        if is_shared:
            self.best_ = ax.scatter(self.best_threshold, self.best_score, 60, color=color, zorder=4)
        else:
            label = f"{prefix}a cut for each label: {score}"
            ax.axhline(self.best_score, color=color, linestyle="--", linewidth=1.2, label=label)
            if self.label_values is None:
                heights = np.full(len(self.best_threshold), self.best_score)
                ticks = {"marker": "|", "color": color, "label": f"{prefix}those cuts"}
                self.best_ = ax.scatter(self.best_threshold, heights, 90, **ticks)
            else:
                self._draw_labels(ax, self.label_values, prefix, None if name is None else color)
        ax.set(
            xlabel="Cut (a score at or above it is positive)",
            ylabel=plain(self.measure_name or "Value"),
        )
        ax.legend(fontsize="small", loc="best")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _threshold_text(self, threshold: float) -> str:
        """Write a cut with enough digits to stay on its step of the curve: 0.9999 is not 1.000."""
        steps = np.asarray(self.thresholds)
        steps = steps[steps != threshold]
        for text in (number(threshold), *(f"{threshold:.{digits}g}" for digits in range(4, 18))):
            # A cut below all the others is itself the lowest score, which must still reach it.
            is_low_enough = float(text) <= threshold or (steps < threshold).any()
            if is_low_enough and np.array_equal(steps < float(text), steps < threshold):
                break
        return text

    def _draw_labels(self, ax: Any, table: pd.DataFrame, prefix: str, color: Any) -> None:
        is_few = color is None and table.shape[1] <= _MOST_COLORS
        faint, bright = ("0.5", "C0") if color is None else (color, color)
        thresholds = np.asarray(self.best_threshold)
        for at, label in enumerate(table.columns):
            style: dict[str, Any] = {"color": faint, "alpha": 0.3, "linewidth": 0.6}
            if is_few:
                text = f"label {plain(label)}: best at {self._threshold_text(thresholds[at])}"
                style = {"color": f"C{at}", "linewidth": 1, "label": text}
            curve = table.iloc[:, at].to_numpy()
            self.label_lines_ += ax.plot(self.thresholds, curve, drawstyle="steps-pre", **style)
        rows = np.searchsorted(self.thresholds, thresholds).clip(max=len(table) - 1)
        peaks = table.to_numpy()[rows, np.arange(len(thresholds))]
        text = f"{prefix}best cut of each of {len(thresholds)} labels"
        dots: dict[str, Any] = {"color": bright, "label": text}
        if is_few:
            dots = {"color": [line.get_color() for line in self.label_lines_]}
        self.best_ = ax.scatter(thresholds, peaks, 40 if is_few else 16, zorder=4, **dots)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_score: Any,
        measure: MeasureLike = "f1",
        operator: str = "binary",
        *,
        pos_label: Any = None,
        sample_weight: Any = None,
        labels: Any = None,
        mask: Any = None,
        undefined: Undefined = "warn",
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw true labels and their scores.

        Parameters
        ----------
        y_true, y_score : array-like
        measure : str, Measure or callable, default="f1"
        operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
        pos_label, sample_weight, labels, mask : default=None
        undefined : str or float, default="warn"
            All as for :func:`best_threshold`.
        name : str, default=None
        ax : matplotlib Axes, default=None
        **kwargs
            All as for :meth:`plot`.

        Returns
        -------
        display : ThresholdDisplay
        """
        check_matplotlib()
        objective = read_objective(measure, operator, undefined)
        rows = {"sample_weight": sample_weight, "mask": mask}
        data = ThresholdInput.read(y_true, y_score, labels=labels, pos_label=pos_label, **rows)
        best = tune(data, objective)
        thresholds, values, label_values = profile(data, objective, best.threshold)
        prefix = "" if objective.operator in ("binary", "overall") else f"{objective.operator} "
        return cls(
            thresholds=thresholds,
            values=values,
            best_threshold=best.threshold,
            best_score=best.score,
            label_values=label_values,
            measure_name=prefix + caption(objective.measure),
            name=name,
        ).plot(ax, **kwargs)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        measure: MeasureLike = "f1",
        operator: str = "binary",
        *,
        response_method: str = "auto",
        pos_label: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the scores of a fitted classifier.

        Parameters
        ----------
        estimator : classifier
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
        measure : str, Measure or callable, default="f1"
        operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
        response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
            The scores to cut. "auto" takes the first of the two that the classifier has.
        pos_label : label, default=None
            As for :class:`PerLabelThresholdClassifierCV`.
        **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        display : ThresholdDisplay
        """
        check_matplotlib()
        check_classifier(estimator)
        check_is_fitted(estimator)
        method, truth = choose_method(estimator, response_method), read(y, "y")
        if truth.is_matrix:
            scores = label_scores(estimator, X, method, truth.shape[1])
        else:
            classes = np.asarray(estimator.classes_)
            pos_label = classes[positive_position(classes, pos_label, operator)]
            scores = class_scores(estimator, X, method, pos_label)
        return cls.from_predictions(y, scores, measure, operator, pos_label=pos_label, **kwargs)
