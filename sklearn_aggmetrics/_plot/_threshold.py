"""``ThresholdDisplay``: a measure as a function of the decision threshold."""

import textwrap
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._decisions._best_threshold import find_best, read_problem
from .._decisions._threshold_curve import shared_shortfall
from .._decisions._threshold_input import ThresholdInput
from .._decisions._threshold_search import with_evidence
from .._decisions._threshold_table import profile
from .._drawing._axes import get_axes, number, plain
from .._findings import warn_of
from .._input._containers import read
from .._input._frames import column_names
from .._input._model_scores import Scores
from .._input._read import for_one_threshold
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined
from .._typing import Bools, Floats
from ._shared import (
    add_layer,
    caption,
    check_classifier,
    draw_legend,
    layers_on,
    legend_text,
    model_name,
    read_style,
    shorten,
    take_options,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.typing import ColorType

_MOST_COLORS = 8  # more labels than this can't be told apart, so they are all drawn in grey


class ThresholdDisplay:
    """Plot a measure against the decision threshold, and mark the best threshold.

    The bold curve is the measure when all labels use the same threshold. If
    :func:`best_threshold` gives each label its own threshold, a dashed line shows the score that
    those thresholds reach together.

    The best thresholds and their score are those of the given samples, so the score is optimistic.
    For new samples, take the thresholds from :func:`tune_rule`.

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
    constraints : str, default=None
        The limits that ``best_threshold`` meets, in words, for the legend.
    is_feasible : ndarray of bool, of shape (n_thresholds,), default=None
        Whether each threshold meets those limits. The curve is faint where it does not.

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

    # Older pickles have neither.
    constraints: str | None = None
    is_feasible: Bools | None = None

    def __init__(
        self,
        *,
        thresholds: Floats,
        values: Floats,
        best_threshold: Any,
        best_score: float,
        label_values: pd.DataFrame | None = None,
        measure_name: str | None = None,
        name: str | None = None,
        constraints: str | None = None,
        is_feasible: Bools | None = None,
    ) -> None:
        self.thresholds = thresholds
        self.values = values
        self.best_threshold = best_threshold
        self.best_score = best_score
        self.label_values = label_values
        self.measure_name = measure_name
        self.name = name
        self.constraints = constraints
        self.is_feasible = is_feasible

    def plot(self, ax: "Axes | None" = None, *, name: str | None = None, **kwargs: Any) -> Self:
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
        given = read_style(kwargs, "plot", self.plot)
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
        (self.line_,) = ax.plot(*self._bold_curve(), **(style | given))
        color = self.line_.get_color()
        if self.is_feasible is not None:
            curve = self.thresholds, self.values
            ax.plot(*curve, drawstyle="steps-pre", color=color, alpha=0.3, linewidth=1.2)

        self.label_lines_: list[Line2D] = []
        if not is_shared:
            label = f"per-label thresholds: {score}" if is_alone else None
            ax.axhline(self.best_score, color=color, linestyle="--", linewidth=1.2, label=label)
        if is_shared:
            self.best_ = ax.scatter(self.best_threshold, self.best_score, 60, color=color, zorder=4)
        elif self.label_values is None:
            heights = np.full(len(self.best_threshold), self.best_score)
            self.best_ = ax.scatter(self.best_threshold, heights, 90, marker="|", color=color)
        else:
            self._draw_labels(ax, self.label_values, None if is_alone else color)
        ax.set_xlabel("Threshold (positive at or above)")
        ax.set_ylabel(plain(self.measure_name or "Value"))

        marks = np.asarray(self.best_.get_offsets())
        add_layer(
            self.best_,
            "threshold",
            key=self._constraints_key(),
            points=np.vstack([self._outline(), marks]),
            heights=[] if is_shared or not np.isfinite(self.best_score) else [self.best_score],
        )
        layers = layers_on(ax, "threshold")
        points = np.vstack([layer["points"] for layer in layers])
        dashed = [height for layer in layers for height in layer["heights"]]
        key = ["best values are on these samples"]
        key += dict.fromkeys(layer["key"] for layer in layers if layer["key"])
        if dashed and not is_alone:
            key += ["solid: shared threshold", "dashed: per-label thresholds"]
        draw_legend(ax, points, dashed, title="\n".join(key), alignment="left")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _bold_curve(self) -> tuple[Floats, Floats]:
        """Return the steps of the curve that meet the constraints."""
        if self.is_feasible is None:
            return self.thresholds, self.values
        # Each step gets both its ends, so that it is drawn even if its neighbours are not.
        ends = np.repeat(self.thresholds, 2)
        values = np.where(self.is_feasible, self.values, np.nan)
        return np.append(ends[0], ends[:-1]), values.repeat(2)

    def _constraints_key(self) -> str | None:
        if self.constraints is None:
            return None
        meaning = "best with" if self.is_feasible is None else "bold:"
        return textwrap.fill(f"{meaning} {plain(self.constraints)}", 40)

    def _outline(self) -> Floats:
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
            shown = float(text.replace(",", ""))
            is_low_enough = shown <= threshold or (steps < threshold).any()
            if is_low_enough and np.array_equal(steps < shown, steps < threshold):
                break
        return text.replace(",", "")  # so that it can be copied into code

    def _draw_labels(self, ax: "Axes", table: pd.DataFrame, color: "ColorType | None") -> None:
        """Draw each label's curve, with a dot at its best threshold."""
        thresholds = np.asarray(self.best_threshold)
        has_colors = color is None and len(thresholds) <= _MOST_COLORS
        style: dict[str, Any] = {"color": "0.5" if color is None else color}
        style |= {"alpha": 0.25, "linewidth": 0.6}
        for at, label in enumerate(table.columns):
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
        undefined: Undefined = "warn",
        name: str | None = None,
        ax: "Axes | None" = None,
        at_least: Any = None,
        at_most: Any = None,
        confidence_level: float | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot true labels and their scores.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
            Two classes, or a 0/1 matrix for multilabel data. Multiclass data is refused, because
            its classes' thresholds don't act separately.
        y_score : array-like of shape (n_samples,) or (n_samples, n_labels)
            What ``predict_proba`` or ``decision_function`` returns.
        measure : str, Measure or callable, default="f1"
            The measure to draw. It is minimised if lower is better.
        operator : {"binary", "auto", "micro", "macro", "weighted", "samples"}, default="binary"
            How the labels are averaged. Leave it out for a measure of the whole confusion matrix.
        undefined : str or float, default="warn"
            The rule for undefined values, as in :func:`best_threshold`.
        name, ax
            As in :meth:`plot`.
        at_least, at_most : dict, default=None
            Limits on other measures that the best threshold must meet, such as
            ``{"precision": 0.8}``. The curve is faint where they are not met.
        confidence_level : float, default=None
            If given, each limit must hold at its one-sided confidence bound.
        **kwargs
            The data's keywords, such as ``pos_label`` and ``sample_weight``, as in
            :func:`best_threshold`. The others go to matplotlib's ``plot``, for the bold curve.

        Returns
        -------
        display : ThresholdDisplay
            The computed values, and the artists.
        """
        objective = Objective.read_choice(
            measure, operator, undefined, at_least, at_most, confidence_level
        )
        options = for_one_threshold(y_true, take_options(kwargs))
        style = read_style(kwargs, "plot", cls.from_predictions)
        data, objective, mistake = read_problem(y_true, y_score, objective, options)
        if data.multiclass is not None:
            raise _multiclass_error(data.n_columns)
        best, findings = find_best(data, objective)
        warn_of([mistake, *findings])
        limits = objective.constraints
        thresholds, values, label_values = profile(data, objective, best.threshold)
        prefix = "" if objective.operator in ("binary", "overall") else f"{objective.operator} "
        display = cls(
            thresholds=thresholds,
            values=values,
            best_threshold=best.threshold,
            best_score=best.score,
            label_values=label_values,
            measure_name=prefix + caption(objective.measure),
            name=name,
            constraints=limits.describe(data.outline, objective.operator) if limits else None,
            is_feasible=_feasible(data, objective, thresholds),
        )
        return display.plot(ax, **style)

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
        **kwargs: Any,
    ) -> Self:
        """Plot the scores of a fitted classifier.

        Parameters
        ----------
        estimator : classifier
            A fitted binary or multilabel classifier, or a pipeline that ends in one.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to score.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
            The method that gives the scores. "auto" prefers ``predict_proba``.
        measure, operator, **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        display : ThresholdDisplay
            The computed values, and the artists.
        """
        check_classifier(estimator)
        check_is_fitted(estimator)
        truth = read(y, "y")
        n_labels = truth.shape[1] if truth.is_matrix else None
        scores = Scores.from_model(estimator, X, response_method, n_labels)
        if scores.classes is None:
            kwargs.setdefault("task", "multilabel")  # the task that the model was fitted on
        elif len(scores.classes) > 2:
            raise _multiclass_error(len(scores.classes))
        if kwargs.get("sample_data") is None and column_names(X) is not None:
            kwargs["sample_data"] = X  # for a measure with columns
        return cls.from_predictions(y, scores.argument, measure, operator, **kwargs)


def _feasible(data: ThresholdInput, objective: Objective, thresholds: Floats) -> Bools | None:
    """Tell which shared thresholds meet the constraints, if there are any."""
    if not objective.constraints:
        return None
    sweep = data.shared_sweep()
    objective = with_evidence(data, objective)._replace(weights=data.outline.weights)
    shortfall = shared_shortfall(data, sweep, objective)
    return np.asarray(shortfall[sweep.above.astype(np.float64).searchsorted(thresholds)] == 0)


def _multiclass_error(n_classes: int) -> ValueError:
    return ValueError(
        f"The data is multiclass, with {n_classes} classes, so there is no single threshold to "
        "draw. To tune the classes' thresholds, use tune_rule. For one-vs-rest curves, call "
        "from_predictions with label_binarize(y_true, classes=estimator.classes_), the "
        "probabilities, operator='macro' and task='multilabel'."
    )
