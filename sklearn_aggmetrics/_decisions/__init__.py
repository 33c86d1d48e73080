"""Thresholds and other rules that turn scores into decisions."""

from ._min_cost import MinCostClassifier
from ._threshold_table import threshold_table

__all__ = ["MinCostClassifier", "threshold_table"]
