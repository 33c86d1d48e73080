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
from .._evaluation._arguments import read_operators
from .._evaluation._base import Evaluation
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._measures import MeasureLike, resolve
from .._measures._averaging import Undefined, check_undefined, operator_for
from .._measures._table_value import table_value, warn_undefined
from .._optional import require
from ._arguments import caption, check_classifier
from ._point_names import name_points

_OPERATORS = ("micro", "macro", "weighted")
_STYLES = {"micro": ("C1", "-"), "macro": ("C2", "--"), "weighted": ("C3", ":")}
_POINT_AREA, _LARGEST_AREA = 36, 400  # in points squared
_WIDE_RANGE = 30  # supports that differ by this factor get a logarithmic axis


class OperatorDisplay:
    """Each label's value against its support, with micro, macro and weighted marked.

    Macro is the mean height of the points, and weighted leans towards those on the right.
    Labels that coincide make a larger point.
    Make one with :meth:`from_estimator`, :meth:`from_predictions` or :meth:`from_counts`.

    Parameters
    ----------
    values : Series
        The value of each label.
    support : Series
        The tp + fn of each label.
    averages : Series
        The value under each operator.
    is_undefined : Series of bool, default=None
        The labels whose value is a stand-in. They are drawn hollow.
    measure_name : str, default=None

    Attributes
    ----------
    scatter_ : matplotlib PathCollection
        The labels that have a value of their own.
    lines_ : dict of matplotlib Line2D
        By operator.
    annotations_ : list of matplotlib Annotation
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn_aggmetrics import OperatorDisplay
    >>> y_true, y_pred = [0, 0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 0, 0, 1]
    >>> display = OperatorDisplay.from_predictions(y_true, y_pred, "recall", ax=Figure().gca())
    >>> display.averages.to_dict()
    {'micro': 0.875, 'macro': 0.75, 'weighted': 0.875}
    """

    def __init__(
        self,
        *,
        values: "pd.Series[float]",
        support: "pd.Series[float]",
        averages: "pd.Series[float]",
        is_undefined: "pd.Series[bool] | None" = None,
        measure_name: str | None = None,
    ) -> None:
        self.values = values
        self.support = support
        self.averages = averages
        self.is_undefined = is_undefined
        self.measure_name = measure_name

    def plot(self, ax: Any = None, *, annotate: bool | None = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            A new figure by default.
        annotate : bool, default=None
            Whether to name the points. By default up to 12 are named, as room allows: those
            that stand out by their value or their support come first.
        **kwargs
            Passed to matplotlib's ``scatter``.

        Returns
        -------
        display : OperatorDisplay
        """
        ax = get_axes(ax)
        x, y = np.asarray(self.support, dtype=float), np.asarray(self.values, dtype=float)
        shown = ~np.isnan(y)
        hollow = shown & (False if self.is_undefined is None else np.asarray(self.is_undefined))
        # Rare labels often coincide, and it is their number that moves macro.
        _, pile, heights = np.unique(x + 1j * y, return_inverse=True, return_counts=True)
        sizes = np.minimum(_POINT_AREA * heights[pile], _LARGEST_AREA)
        own = shown & ~hollow
        style = with_defaults(kwargs, "collections.PathCollection", s=sizes[own], zorder=3)
        if not {"c", "color", "facecolor"} & set(style):
            style = {"facecolor": "C0", "edgecolor": "white", "linewidth": 0.5, **style}
        self.scatter_ = ax.scatter(x[own], y[own], **style)
        self.lines_ = {}
        for operator, value in self.averages.items():
            color, dashes = _STYLES.get(str(operator), ("C4", "-."))
            label = f"{operator} {number(value)}"
            self.lines_[operator] = ax.axhline(value, color=color, linestyle=dashes, label=label)
        if hollow.any():
            label = f"undefined: stand-in ({hollow.sum()})"
            ring = {"facecolor": "none", "edgecolor": "0.3", "zorder": 4}
            ax.scatter(x[hollow], y[hollow], sizes[hollow], label=label, **ring)
        if not shown.all():
            ax.plot([], [], " ", label=f"undefined: not drawn ({(~shown).sum()})")
        _scale_support(ax, x[shown])
        ax.margins(0.08)
        ax.set(xlabel="Support of the label (tp + fn)", ylabel=plain(self.measure_name or "Value"))
        ax.legend(fontsize="small")
        self.annotations_ = []
        if (annotate is None or annotate) and shown.any():
            points = pd.DataFrame({"x": x, "y": y, "size": sizes, "name": list(self.values.index)})
            self.annotations_ = name_points(ax, points[shown], bool(annotate))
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
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw predictions that are already counted.

        Parameters
        ----------
        counts : Counts or IndicatorMatrix
        measure : str, Measure or callable, default="f1"
        operators : list of str, default=("micro", "macro", "weighted")
            The averages to mark.
        undefined : str or float, default="warn"
            As in :func:`score`.
        ax : matplotlib Axes, default=None
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : OperatorDisplay
        """
        check_matplotlib()
        if not isinstance(counts, Evaluation):
            raise TypeError(
                f"counts is of type {type(counts).__name__}. Pass Counts or an IndicatorMatrix, "
                "or give the arrays to OperatorDisplay.from_predictions."
            )
        measure, table = resolve(measure), counts._table()
        operator_for(measure, "macro")  # refuses a measure of the whole matrix
        check_undefined(undefined)
        notes: list[str] = []
        values = table_value(table, measure, None, undefined, notes)
        averages = {
            name: counts._value(measure, operator, undefined, notes)
            for name, operator in read_operators(operators).items()
        }
        warn_undefined(notes)
        return cls(
            values=values,
            support=pd.Series(table.cells[0] + table.cells[2], table.schema.index, name="support"),
            averages=pd.Series(averages, name=measure.name),
            is_undefined=table_value(table, measure, None, "propagate").isna(),
            measure_name=caption(measure),
        ).plot(ax, **kwargs)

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
        **kwargs: Any,
    ) -> Self:
        """Draw true and predicted labels.

        Parameters
        ----------
        y_true, y_pred : array-like
        measure : str, Measure or callable, default="f1"
        labels, pos_label, sample_weight, mask, threshold : default=None
            All as for :func:`score`.
        **kwargs
            Passed to :meth:`from_counts`: ``operators``, ``undefined``, ``ax`` and styles.

        Returns
        -------
        display : OperatorDisplay
        """
        check_matplotlib()
        rows = {"sample_weight": sample_weight, "mask": mask, "threshold": threshold}
        matrix = IndicatorMatrix(y_true, y_pred, labels=labels, pos_label=pos_label, **rows)
        return cls.from_counts(matrix, measure, **kwargs)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, measure: MeasureLike = "f1", **kwargs: Any
    ) -> Self:
        """Draw the predictions of a fitted classifier.

        Parameters
        ----------
        estimator : classifier
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
        measure : str, Measure or callable, default="f1"
        **kwargs
            Passed to :meth:`from_predictions`, except ``threshold``: ``predict`` is drawn.

        Returns
        -------
        display : OperatorDisplay
        """
        check_matplotlib()
        check_classifier(estimator)
        if kwargs.get("threshold") is not None:
            raise ValueError(
                "threshold cuts scores, but from_estimator draws what predict gives. Pass the "
                "scores, such as estimator.predict_proba(X), to from_predictions."
            )
        return cls.from_predictions(y, estimator.predict(X), measure, **kwargs)


def _scale_support(ax: Any, support: Any) -> None:
    positive = support[support > 0]
    if len(positive) and positive.max() > _WIDE_RANGE * positive.min():
        if support.all():
            ax.set_xscale("log")
        else:  # linear near 0, so that a label with no support has a place
            decade = 10 ** np.floor(np.log10(positive.min()))
            ax.set_xscale("symlog", linthresh=decade, linscale=0.4)
        ax.xaxis.set_major_formatter("{x:g}")
    elif (support == support.round()).all():
        ticker = require("matplotlib.ticker", "plot")
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
