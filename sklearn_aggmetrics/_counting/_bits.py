"""Booleans that polars and Arrow pack as bits, which take longer to unpack than to count."""

from typing import Any

import numpy as np

from .._input._frames import count_true

_FOR_ALL_SAMPLES = ("labels", "pos_label", "prevalence")


def grouped(y_true: Any, y_pred: Any, keywords: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Return two such columns as four rows with a ``sample_count``, and other input as it is."""
    if type(y_true) is np.ndarray or any(
        value is not None and name not in _FOR_ALL_SAMPLES for name, value in keywords.items()
    ):
        return y_true, y_pred, keywords
    if (found := count_true(y_true, y_pred)) is None or not len(y_true):
        return y_true, y_pred, keywords
    tp, true, predicted = found
    copies = [tp, predicted - tp, true - tp, len(y_true) - true - predicted + tp]
    y, p = np.array([[1, 0, 1, 0], [1, 1, 0, 0]], dtype=bool)
    return y, p, keywords | {"sample_count": copies}
