"""Booleans that polars and Arrow pack as bits, which take longer to unpack than to count."""

from typing import Any

import numpy as np

from .._input import Options
from .._input._frames import count_true


def grouped(y_true: Any, y_pred: Any, options: Options) -> tuple[Any, Any, Options]:
    """Return two such columns as four rows with a ``sample_count``, and other input as it is."""
    if type(y_true) is np.ndarray:
        return y_true, y_pred, options
    others = options._replace(labels=None, pos_label=None, prevalence=None)
    if any(value is not None and value is not False for value in others):
        return y_true, y_pred, options
    if (found := count_true(y_true, y_pred)) is None or not len(y_true):
        return y_true, y_pred, options
    tp, true, predicted = found
    copies = [tp, predicted - tp, true - tp, len(y_true) - true - predicted + tp]
    y, p = np.array([[1, 0, 1, 0], [1, 1, 0, 0]], dtype=bool)
    return y, p, options._replace(sample_count=copies)
