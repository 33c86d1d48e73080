"""``OperatorDisplay``: each label's value against its support, with the averages marked."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from .._checks._input import probable_mistake
from .._checks._values import Findings, checked_value
from .._counting import CountTable, Parts, count_input
from .._drawing._axes import get_axes, number, plain
from .._evaluation._base import Evaluation
from .._findings import warn_of
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined, check_undefined, operator_for
from .._measures._parser import for_table, read_measure, read_operators
from ._operator_axes import Layer, finish_axes, label_order
from ._shared import (
    add_layer,
    caption,
    check_classifier,
    is_narrow,
    layers_on,
    model_name,
    read_style,
    take_options,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_Averages: TypeAlias = dict[str, Objective]  # by the operator as the user spelled it

_OPERATORS = ("micro", "macro", "weighted")
_DASHES = {"micro": "-", "macro": "--", "weighted": ":"}
_MARKERS = "o^sDv"  # so that models differ in black and white too
_POINT_AREA, _LARGEST_AREA = 36, 400  # in points squared
_MANY_LABELS = 30  # so many get smaller points, side by side or in narrow axes


class OperatorDisplay:
    """Plot each label's value against its support, with a line for each average.

    The macro average is the mean height of the points. The weighted average is closer to the
    points on the right, which have more samples. If all labels have about the same support,
    they are drawn side by side, sorted by value.

    Create it with :meth:`from_estimator`, :meth:`from_predictions` or :meth:`from_counts`.
    To compare models, draw them on the same ``ax`` and give each a ``name``. Their points are
    then shifted a little sideways, so that none hides another.

    Parameters
    ----------
    values : Series
        The measure's value for each label.
    support : Series
        The number of positive samples (tp + fn) of each label.
    averages : Series
        The measure's value under each operator.
    is_undefined : Series of bool, default=None
        The labels whose value is undefined. Their fallback values are drawn as hollow points.
    measure_name : str, default=None
        The label of the y-axis.
    name : str, default=None
        The model's name in the legend.

    Attributes
    ----------
    scatter_ : matplotlib PathCollection
        The points of the labels whose value is defined. Labels that coincide make a larger point.
    lines_ : dict of matplotlib Line2D
        The line of each operator.
    annotations_ : list of matplotlib Annotation
        The names beside the points.
    ax_ : matplotlib Axes
        The axes that hold the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn_aggmetrics import OperatorDisplay
    >>> y_true, y_pred = [0, 0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 0, 0, 1]
    >>> display = OperatorDisplay.from_predictions(y_true, y_pred, "recall", ax=Figure().gca())
    >>> display.averages.to_dict()
    {'micro': 0.875, 'macro': 0.75, 'weighted': 0.875}
    """

    name: str | None = None  # older pickles have none

    def __init__(
        self,
        *,
        values: "pd.Series[float]",
        support: "pd.Series[float]",
        averages: "pd.Series[float]",
        is_undefined: "pd.Series[bool] | None" = None,
        measure_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self.values = values
        self.support = support
        self.averages = averages
        self.is_undefined = is_undefined
        self.measure_name = measure_name
        self.name = name

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        annotate: bool | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. By default a new figure is created.
        annotate : bool, default=None
            True names every point, and False none. By default the lowest and the highest point
            are named, and then others that stand out, up to 12 if there is room.
        name : str, default=None
            The model's name in the legend. By default it is the display's own ``name``.
        **kwargs
            Passed to matplotlib's ``scatter``.

        Returns
        -------
        display : OperatorDisplay
            This object, with the artists as attributes.
        """
        style = read_style(kwargs, "scatter", self.plot)
        ax = get_axes(ax)
        name = self.name if name is None else name
        earlier: list[Layer] = layers_on(ax, "operator")
        support, y = np.asarray(self.support, dtype=float), np.asarray(self.values, dtype=float)
        shown = np.isfinite(y)
        hollow = shown & (False if self.is_undefined is None else np.asarray(self.is_undefined))
        order, x = label_order(self.values[shown], support[shown], earlier), support
        if order is not None:
            places = {label: at for at, label in enumerate(order)}
            x = np.array([places.get(label, np.nan) for label in self.values.index], dtype=float)
        # Rare labels often coincide, and their number is what moves the macro average.
        _, which, n_labels = np.unique(x + 1j * y, return_inverse=True, return_counts=True)
        is_crowded = shown.sum() >= _MANY_LABELS and (order is not None or is_narrow(ax))
        area = _POINT_AREA / 3 if is_crowded else _POINT_AREA
        sizes = np.minimum(area * n_labels[which], _LARGEST_AREA)

        defined, color = shown & ~hollow, f"C{len(earlier)}"
        marker = _MARKERS[len(earlier) % len(_MARKERS)]
        style = {"s": sizes[defined], "marker": marker, "zorder": 3} | style
        if not {"c", "color", "facecolor"} & set(style):
            style = {"facecolor": color, "edgecolor": "white", "linewidth": 0.5, **style}
        if name is not None:
            style["label"] = model_name(name, len(earlier))
        self.scatter_ = ax.scatter(x[defined], y[defined], **style)
        chosen = np.asarray(self.scatter_.get_facecolor())
        if len(chosen) == 1 and chosen[0, 3]:
            color = chosen[0]
        rings = []
        if hollow.any():
            ring = {"facecolor": "none", "edgecolor": color, "marker": style["marker"], "zorder": 4}
            rings.append(ax.scatter(x[hollow], y[hollow], sizes[hollow], **ring))
        prefix = "" if name is None else f"{style['label']}: "
        self.lines_ = {
            operator: ax.axhline(
                value,
                color=color,
                linestyle=_DASHES.get(str(operator), "-."),
                linewidth=1.2,
                label=f"{prefix}{operator} {number(value)}",
            )
            for operator, value in self.averages.items()
        }
        ax.set_ylabel(plain(self.measure_name or "Value"))

        self.annotations_: list[Annotation] = []
        labels = pd.Series(self.values.index.tolist(), dtype=object)
        points = pd.DataFrame({"x": x, "y": y, "size": sizes, "support": support, "label": labels})
        layer = Layer(
            name=style.get("label") if name is None else name,
            color=color,
            order=order,
            points=points[shown],
            averages=self.averages.to_dict(),
            n_hollow=int(hollow.sum()),
            n_left_out=int((~shown).sum()),
            annotate=annotate,
            scatter=self.scatter_,
            rings=rings,
            lines=self.lines_,
            annotations=self.annotations_,
        )
        add_layer(self.scatter_, "operator", **layer)
        finish_axes(ax, layers_on(ax, "operator"))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_counts(
        cls,
        counts: Evaluation,
        measure: MeasureLike = "f1",
        *,
        operators: Iterable[str] = _OPERATORS,
        undefined: Undefined = "warn",
        name: str | None = None,
        ax: "Axes | None" = None,
        annotate: bool | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot predictions that are already counted.

        Parameters
        ----------
        counts : Counts or IndicatorMatrix
            The counted predictions.
        measure : str, Measure or callable, default="f1"
            The measure to compute for each label, one-vs-rest.
        operators : list of str, default=("micro", "macro", "weighted")
            The averages to draw as lines. "samples" and "binary" are accepted too.
        undefined : str or float, default="warn"
            The rule for undefined values, as in :func:`score`. "exclude" leaves the label out.
        name, ax, annotate
            As in :meth:`plot`.
        **kwargs
            Passed to matplotlib's ``scatter``.

        Returns
        -------
        display : OperatorDisplay
            The computed values, and the artists.
        """
        style = read_style(kwargs, "scatter", cls.from_counts)
        if not isinstance(counts, Evaluation):
            raise TypeError(
                f"counts is of type {type(counts).__name__}. Pass Counts or an IndicatorMatrix, "
                "or give the arrays to OperatorDisplay.from_predictions."
            )
        objective, averages, parts = _read_objectives(measure, operators, undefined)
        display, findings = cls._of(counts._table(parts), objective, averages, name)
        warn_of(findings)
        return display.plot(ax, annotate=annotate, **style)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        measure: MeasureLike = "f1",
        *,
        operators: Iterable[str] = _OPERATORS,
        undefined: Undefined = "warn",
        name: str | None = None,
        ax: "Axes | None" = None,
        annotate: bool | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot true and predicted labels.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
            The true label of each sample, or a 0/1 matrix for multilabel data.
        y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
            The predicted labels, or scores.
        measure, operators, undefined, name, ax, annotate
            As in :meth:`from_counts`.
        **kwargs
            The data's keywords, such as ``labels``, ``sample_weight`` and ``threshold``, which
            :func:`score` describes. The others are passed to matplotlib's ``scatter``.

        Returns
        -------
        display : OperatorDisplay
            The computed values, and the artists.
        """
        options = take_options(kwargs)
        style = read_style(kwargs, "scatter", cls.from_predictions)
        objective, averages, parts = _read_objectives(measure, operators, undefined)
        table = count_input(y_true, y_pred, options, parts)
        table.check_observed()
        mistake = probable_mistake(table, y_true, y_pred, options)
        display, findings = cls._of(table, objective, averages, name)
        warn_of([mistake, *findings])
        return display.plot(ax, annotate=annotate, **style)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, measure: MeasureLike = "f1", **kwargs: Any
    ) -> Self:
        """Plot the predictions of a fitted classifier.

        Parameters
        ----------
        estimator : classifier
            A fitted classifier, or a pipeline that ends in one. Its ``predict`` is called.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        measure, **kwargs
            Passed to :meth:`from_predictions`. ``threshold``, ``top_k`` and ``class_axis`` are
            refused, because they apply to scores.

        Returns
        -------
        display : OperatorDisplay
            The computed values, and the artists.
        """
        check_classifier(estimator)
        for keyword in ("threshold", "top_k", "class_axis"):
            if kwargs.get(keyword) is not None:
                raise ValueError(
                    f"{keyword} applies to scores, but from_estimator draws what predict gives. "
                    "Pass the scores, such as estimator.predict_proba(X), to from_predictions."
                )
        return cls.from_predictions(y, estimator.predict(X), measure, **kwargs)

    @classmethod
    def _of(
        cls, table: CountTable, by_label: Objective, averages: _Averages, name: str | None
    ) -> tuple[Self, Findings]:
        """Compute the display, and what the user should know of it."""
        measure, _ = for_table(table, by_label.measure, None)
        by_label = by_label._replace(measure=measure)
        values, findings = checked_value(table, by_label)
        heights = {}
        for spelled, average in averages.items():
            heights[spelled], found = checked_value(table, average.for_table(table))
            findings += found
        display = cls(
            values=values,
            support=pd.Series(table.cells[0] + table.cells[2], table.schema.index, name="support"),
            averages=pd.Series(heights, name=measure.name),
            is_undefined=checked_value(table, by_label._replace(undefined="propagate"))[0].isna(),
            measure_name=caption(measure),
            name=name,
        )
        return display, findings


def _read_objectives(
    measure: MeasureLike, operators: Iterable[str], undefined: Undefined
) -> tuple[Objective, _Averages, Parts]:
    """Return the measure for each label and under each operator, and what those need counted."""
    by_label = Objective(read_measure(measure, "auto")[0], None, undefined)
    operator_for(by_label.measure, "macro")  # refuses a measure of the whole matrix
    check_undefined(undefined)
    spellings = read_operators(operators).items()
    averages = {spelled: by_label._replace(operator=own) for spelled, own in spellings}
    return by_label, averages, tuple({part for own in averages.values() for part in own.parts})
