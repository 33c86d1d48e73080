"""``OperatorDisplay``: each label's value against its support, with the averages marked."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from .._drawing._axes import (
    check_matplotlib,
    get_axes,
    number,
    plain,
    with_defaults,
)
from .._evaluation._base import Evaluation
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._findings import warn_of
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined, check_undefined, operator_for
from .._measures._parser import for_table, read_measure, read_operators
from .._typing import Task
from ._arguments import caption, check_classifier
from ._operator_axes import finish_axes, label_order
from ._shared_axes import add_layer, layers_on, model_name

_OPERATORS = ("micro", "macro", "weighted")
_DASHES = {"micro": "-", "macro": "--", "weighted": ":"}
_MARKERS = "o^sDv"  # so that models differ in black and white too
_POINT_AREA, _LARGEST_AREA = 36, 400  # in points squared


class OperatorDisplay:
    """Plot each label's value against its support, with a line for each average.

    The macro average is the mean height of the points. The weighted average is closer to the
    points on the right, which have more samples. If all labels have about the same support,
    they are drawn side by side, sorted by value.

    Create it with :meth:`from_estimator`, :meth:`from_predictions` or :meth:`from_counts`.
    To compare models, draw them on the same ``ax`` and give each a ``name``.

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
        ax: Any = None,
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
        ax = get_axes(ax)
        name = self.name if name is None else name
        earlier = layers_on(ax, "operator")
        support, y = np.asarray(self.support, dtype=float), np.asarray(self.values, dtype=float)
        shown = np.isfinite(y)
        hollow = shown & (False if self.is_undefined is None else np.asarray(self.is_undefined))
        order, x = label_order(self.values[shown], support[shown], earlier), support
        if order is not None:
            places = {label: at for at, label in enumerate(order)}
            x = np.array([places.get(label, np.nan) for label in self.values.index], dtype=float)
        # Rare labels often coincide, and their number is what moves the macro average.
        _, which, n_labels = np.unique(x + 1j * y, return_inverse=True, return_counts=True)
        area = _POINT_AREA if order is None or len(order) < 30 else _POINT_AREA / 3
        sizes = np.minimum(area * n_labels[which], _LARGEST_AREA)

        defined, color = shown & ~hollow, f"C{len(earlier)}"
        marker = _MARKERS[len(earlier) % len(_MARKERS)]
        style = with_defaults(
            kwargs, "collections.PathCollection", s=sizes[defined], marker=marker, zorder=3
        )
        if not {"c", "color", "facecolor"} & set(style):
            style = {"facecolor": color, "edgecolor": "white", "linewidth": 0.5, **style}
        if name is not None:
            style["label"] = model_name(name, len(earlier))
        self.scatter_ = ax.scatter(x[defined], y[defined], **style)
        if len(chosen := self.scatter_.get_facecolor()) == 1 and chosen[0, 3]:
            color = chosen[0]
        if hollow.any():
            ring = {"facecolor": "none", "edgecolor": color, "marker": style["marker"], "zorder": 4}
            ax.scatter(x[hollow], y[hollow], sizes[hollow], **ring)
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

        self.annotations_: list[Any] = []
        labels = pd.Series(self.values.index.tolist(), dtype=object)
        points = pd.DataFrame({"x": x, "y": y, "size": sizes, "support": support, "label": labels})
        add_layer(
            self.scatter_,
            "operator",
            name=style.get("label") if name is None else name,
            color=color,
            order=order,
            points=points[shown],
            averages=self.averages.to_dict(),
            n_hollow=int(hollow.sum()),
            n_left_out=int((~shown).sum()),
            annotate=annotate,
            scatter=self.scatter_,
            lines=self.lines_,
            annotations=self.annotations_,
        )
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
        ax: Any = None,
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
            What to do where the measure is undefined. "warn" uses its fallback value and warns,
            "exclude" leaves the label out, and a number is used as the value. :func:`score`
            lists the other rules.
        name : str, default=None
            The model's name in the legend.
        ax : matplotlib Axes, default=None
            The axes to draw on. By default a new figure is created.
        **kwargs
            Passed to :meth:`plot`: ``annotate``, and the style of the points.

        Returns
        -------
        display : OperatorDisplay
            The computed values, and the artists.
        """
        check_matplotlib()
        if not isinstance(counts, Evaluation):
            raise TypeError(
                f"counts is of type {type(counts).__name__}. Pass Counts or an IndicatorMatrix, "
                "or give the arrays to OperatorDisplay.from_predictions."
            )
        table = counts._table()
        measure, _ = for_table(table, read_measure(measure, "auto")[0], None)
        operator_for(measure, "macro")  # refuses a measure of the whole matrix
        check_undefined(undefined)
        values, findings = counts._value(Objective(measure, None, undefined))
        averages = {}
        for spelled, operator in read_operators(operators).items():
            averages[spelled], found = counts._value(
                Objective(measure, operator, undefined).for_table(table)
            )
            findings += found
        warn_of(findings)
        display = cls(
            values=values,
            support=pd.Series(table.cells[0] + table.cells[2], table.schema.index, name="support"),
            averages=pd.Series(averages, name=measure.name),
            is_undefined=counts._value(Objective(measure, None, "propagate"))[0].isna(),
            measure_name=caption(measure),
            name=name,
        )
        return display.plot(ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        measure: MeasureLike = "f1",
        *,
        labels: Any = None,
        pos_label: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        threshold: Any = None,
        task: Task | None = None,
        tnorm: Any = None,
        ignore_index: Any = None,
        elementwise: bool = False,
        class_axis: int | None = None,
        sample_count: Any = None,
        top_k: int | None = None,
        prevalence: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Plot true and predicted labels.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
            The true label of each sample, or a 0/1 matrix for multilabel data.
        y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
            The predicted labels, or scores.
        measure : str, Measure or callable, default="f1"
            The measure to compute for each label, one-vs-rest.
        labels : array-like, default=None
            The labels to draw. By default, all that occur on either side. It also names the
            columns of scores.
        pos_label : label, default=None
            The positive one of two classes. None means 1 (or True).
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample.
        mask : array-like of bool, default=None
            True for each sample, or each entry of ``y_true``, that is to be counted.
        threshold : float or array-like of shape (n_labels,), default=None
            A score at or above it is positive. The default for probabilities is 0.5.
        task : {"binary", "multiclass", "multilabel", "ordinal"}, default=None
            The kind of data. By default it is inferred.
        tnorm : {"product", "godel", "lukasiewicz"} or callable, default=None
            Treat both sides as soft labels in [0, 1], and count them with this t-norm.
        ignore_index : label or list of labels, default=None
            Values of ``y_true`` that mark padding. Those entries are not counted.
        elementwise : bool, default=False
            If True, every entry of ``y_true`` is one prediction, such as a pixel or a token.
        class_axis : int, default=None
            With ``elementwise``, the axis of ``y_pred`` that holds the scores of the classes.
        sample_count : array-like of shape (n_samples,), default=None
            How many identical samples each row stands for.
        top_k : int, default=None
            Predict the ``top_k`` labels with the highest scores for each sample.
        prevalence : float or mapping, default=None
            Reweight the samples to this share of positives, or to a share for each class.
        **kwargs
            Passed to :meth:`from_counts`: ``operators``, ``undefined``, ``name``, ``ax``,
            ``annotate`` and the style of the points.

        Returns
        -------
        display : OperatorDisplay
            The computed values, and the artists.
        """
        check_matplotlib()
        matrix = IndicatorMatrix(
            y_true,
            y_pred,
            task,
            labels=labels,
            pos_label=pos_label,
            sample_weight=sample_weight,
            mask=mask,
            threshold=threshold,
            tnorm=tnorm,
            ignore_index=ignore_index,
            elementwise=elementwise,
            class_axis=class_axis,
            sample_count=sample_count,
            top_k=top_k,
            prevalence=prevalence,
        )
        return cls.from_counts(matrix, measure, **kwargs)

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
        measure : str, Measure or callable, default="f1"
            The measure to compute for each label, one-vs-rest.
        **kwargs
            Passed to :meth:`from_predictions`. ``threshold``, ``top_k`` and ``class_axis`` are
            refused, because they apply to scores.

        Returns
        -------
        display : OperatorDisplay
            The computed values, and the artists.
        """
        check_matplotlib()
        check_classifier(estimator)
        for keyword in ("threshold", "top_k", "class_axis"):
            if kwargs.get(keyword) is not None:
                raise ValueError(
                    f"{keyword} applies to scores, but from_estimator draws what predict gives. "
                    "Pass the scores, such as estimator.predict_proba(X), to from_predictions."
                )
        return cls.from_predictions(y, estimator.predict(X), measure, **kwargs)
