"""``ThresholdDisplay``: a measure as a function of the decision threshold."""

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
from ._point_names import shorten
from ._shared_axes import add_layer, draw_legend, layers_on, legend_text, model_name

_MOST_COLORS = 8  # more labels than this can't be told apart, so they are all drawn in grey


class ThresholdDisplay:
    """Plot a measure against the decision threshold, and mark the best threshold.

    The bold curve is the measure when all labels use the same threshold. If
    :func:`best_threshold` gives each label its own threshold, a dashed line shows the score that
    those thresholds reach together.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`. To compare models, draw
    them on the same ``ax`` and give each a ``name``.

    Parameters
    ----------
    thresholds : ndarray of shape (n_thresholds,)
        The thresholds to draw, in increasing order. If there are many distinct scores, about a
        thousand are drawn.
    values : ndarray of shape (n_thresholds,)
        The measure's value at each threshold.
    best_threshold : float, or a Series indexed by label
        The result of :func:`best_threshold`, which searches all thresholds, drawn or not.
    best_score : float
        The measure's value at ``best_threshold``.
    label_values : DataFrame of shape (n_thresholds, n_labels), default=None
        Each label's own values, for multilabel data under "macro" and "weighted".
    measure_name : str, default=None
        The label of the y-axis.
    name : str, default=None
        The model's name in the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The bold curve.
    label_lines_ : list of matplotlib Line2D
        The thin curve of each label.
    best_ : matplotlib PathCollection
        The marks at the best thresholds.
    ax_ : matplotlib Axes
        The axes that hold the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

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
            The axes to draw on. By default a new figure is created.
        name : str, default=None
            The model's name in the legend. By default it is the display's own ``name``. A named
            model has one colour and one entry in the legend, so that several can share the axes.
        **kwargs
            Passed to matplotlib's ``plot``, for the bold curve.

        Returns
        -------
        display : ThresholdDisplay
            This object, with the artists as attributes.
        """
        ax = get_axes(ax)
        name = self.name if name is None else name
        earlier = layers_on(ax, "threshold")
        is_alone = name is None and not earlier
        is_shared, score = not np.ndim(self.best_threshold), number(self.best_score)
        # The value at a threshold holds down to the next score below it.
        style: dict[str, Any] = {"drawstyle": "steps-pre", "linewidth": 2, "zorder": 3}
        summary = f"best {score}"
        if is_shared:
            summary += f" at {self._threshold_text(self.best_threshold)}"
        if not is_alone:
            style["label"] = f"{model_name(name, len(earlier))}: {summary}"
        else:
            style["label"] = summary if is_shared else "shared threshold"
            if self.label_values is not None:
                style["color"] = "black"
        style = with_defaults(kwargs, "lines.Line2D", **style)
        (self.line_,) = ax.plot(self.thresholds, self.values, **style)

        color = self.line_.get_color()
        self.label_lines_: list[Any] = []
        has_colors = is_alone and np.size(self.best_threshold) <= _MOST_COLORS
        if is_shared:
            self.best_ = ax.scatter(self.best_threshold, self.best_score, 60, color=color, zorder=4)
        else:
            label = f"per-label thresholds: {score}" if is_alone else None
            ax.axhline(self.best_score, color=color, linestyle="--", linewidth=1.2, label=label)
            if self.label_values is None:
                heights = np.full(len(self.best_threshold), self.best_score)
                self.best_ = ax.scatter(self.best_threshold, heights, 90, marker="|", color=color)
            else:
                self._draw_labels(ax, self.label_values, has_colors, None if is_alone else color)
        ax.set(
            xlabel="Threshold (positive at or above)", ylabel=plain(self.measure_name or "Value")
        )

        marks = np.asarray(self.best_.get_offsets())
        add_layer(
            self.best_,
            "threshold",
            points=np.vstack([self._outline(), marks]),
            heights=[] if is_shared or not np.isfinite(self.best_score) else [self.best_score],
        )
        layers = layers_on(ax, "threshold")
        points = np.vstack([layer["points"] for layer in layers])
        dashed = [height for layer in layers for height in layer["heights"]]
        key = {}
        if dashed and not is_alone:
            title = "solid: shared threshold\ndashed: per-label thresholds"
            key = {"title": title, "alignment": "left"}
        draw_legend(ax, points, dashed, **key)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _outline(self) -> Any:
        """Return points along the bold curve, its long steps included, for text to avoid."""
        thresholds, values = np.asarray(self.thresholds), np.asarray(self.values)
        finite = thresholds[np.isfinite(thresholds)]
        x = np.linspace(finite[0], finite[-1], 200) if len(finite) else finite
        return np.column_stack([x, values[thresholds.searchsorted(x)]])

    def _threshold_text(self, threshold: float) -> str:
        """Write a threshold with enough digits to stay on its step: 0.9999 is not 1.000."""
        steps = np.asarray(self.thresholds)
        steps = steps[steps != threshold]
        for text in (number(threshold), *(f"{threshold:.{digits}g}" for digits in range(4, 18))):
            # The lowest threshold is the lowest score itself, so it must not be rounded up.
            is_low_enough = float(text) <= threshold or (steps < threshold).any()
            if is_low_enough and np.array_equal(steps < float(text), steps < threshold):
                break
        return text

    def _draw_labels(self, ax: Any, table: pd.DataFrame, has_colors: bool, color: Any) -> None:
        """Draw each label's curve, with a dot at its best threshold."""
        thresholds = np.asarray(self.best_threshold)
        for at, label in enumerate(table.columns):
            style = {"color": "0.5" if color is None else color, "alpha": 0.25, "linewidth": 0.6}
            if has_colors:
                text = f"{legend_text(shorten(label))} at {self._threshold_text(thresholds[at])}"
                style = {"color": f"C{at}", "linewidth": 1, "label": text}
            curve = table.iloc[:, at].to_numpy()
            self.label_lines_ += ax.plot(self.thresholds, curve, drawstyle="steps-pre", **style)
        steps = np.searchsorted(self.thresholds, thresholds).clip(max=len(table) - 1)
        peaks = table.to_numpy()[steps, np.arange(len(thresholds))]
        dots: dict[str, Any] = {"s": 12, "color": color}
        if has_colors:
            dots = {"s": 36, "color": [line.get_color() for line in self.label_lines_]}
        elif color is None:
            dots |= {"color": "C0", "label": f"best of each of {len(thresholds)} labels"}
        self.best_ = ax.scatter(thresholds, peaks, zorder=4, **dots)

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
