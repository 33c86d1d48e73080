"""``MeasureSearchCV``: a search that fits each candidate once on each fold."""

from ._search_cv import MeasureSearchCV

__all__ = ["MeasureSearchCV"]
