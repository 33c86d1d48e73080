"""``make_scorer``."""

from typing import Any

import sklearn.metrics

from .._input._labels import read_labels, read_pos_label
from .._measures import MeasureLike, get_measure, rule_for_choosing
from .._measures._averaging import Undefined, operator_for, warn_if_averaged
from .._measures._unequal_costs import cost_ratio


def make_scorer(
    measure: MeasureLike,
    operator: str = "binary",
    *,
    undefined: Undefined = "warn",
    labels: Any = None,
    pos_label: Any = None,
) -> Any:
    """Make a scikit-learn scorer of a measure, negated if lower is better.

    Parameters
    ----------
    measure : str, Measure or callable
    operator : {"binary", "micro", "macro", "weighted", "samples"}, default="binary"
    undefined : str or float, default="warn"
        As in :func:`score`, except that the default never leaves out a value that depends on
        the predictions: a measure with no fallback is smoothed, with a warning.
    labels : array-like, default=None
    pos_label : label, default=None
        Both as for :func:`score`.

    Returns
    -------
    scorer : callable
        For the ``scoring`` parameter of scikit-learn's searches and cross-validation.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_aggmetrics import make_scorer
    >>> X, y = [[0], [1], [2]], ["ham", "spam", "spam"]
    >>> make_scorer("fpr", pos_label="spam")(DummyClassifier().fit(X, y), X, y)
    -1.0
    """
    measure = get_measure(measure)
    # Only what was given is stored: LogisticRegressionCV adds labels and pos_label itself.
    options: dict[str, Any] = {"operator": operator_for(measure, operator)}
    if operator is None:
        raise ValueError(
            "A scorer returns one number, so operator=None does not apply. Choose 'binary', "
            "'micro', 'macro', 'weighted' or 'samples'."
        )
    if (rule := rule_for_choosing(measure, undefined)) != "warn":
        options["undefined"] = rule
    if operator != "binary" and cost_ratio(measure):
        options["check_costs"] = True
    if labels is not None:
        options["labels"] = read_labels(labels).tolist()
    if pos_label is not None:
        options["pos_label"] = read_pos_label(pos_label)
        warn_if_averaged(pos_label, options["operator"])
    return sklearn.metrics.make_scorer(
        measure, greater_is_better=measure.greater_is_better, **options
    )
