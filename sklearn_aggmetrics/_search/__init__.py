"""``MeasureSearchCV``: a search that fits each candidate once on each fold."""

__all__: list[str] = []
