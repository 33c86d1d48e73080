"""The keys and the numbers of a report, as text."""

import math
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Floats


def key_texts(keys: "pd.Series[Any]") -> list[str]:
    """Write each key. Its text does not depend on the others, so loggers can rely on it."""
    return [_key_text(key) for key in keys.astype(object).tolist()]


def number_texts(values: Floats) -> list[str]:
    """Write the numbers of one measure with the same decimals, and large ones in full."""
    sizes = np.abs(values[np.isfinite(values)])
    largest = sizes.max(initial=0)
    decimals = 2 if largest >= 100 else 3
    if largest >= 100 and not (sizes % 1).any():
        decimals = 0
    elif 0 < largest < 0.1:
        decimals = 2 - math.floor(math.log10(largest))
    style = f",.{decimals}f" if decimals <= 8 and largest < 1e18 else ".2e"
    return ["NaN" if math.isnan(value) else format(value + 0.0, style) for value in values.tolist()]


def count_text(count: float) -> str:
    if math.isnan(count):
        return ""
    return f"{count:,.0f}" if count % 1 == 0 or count >= 1000 else f"{count:.4g}"


def _key_text(key: Any) -> str:
    if pd.isna(key) is True:
        return "missing"
    if isinstance(key, datetime) and key.time() == time():
        return key.date().isoformat()
    return str(key)
