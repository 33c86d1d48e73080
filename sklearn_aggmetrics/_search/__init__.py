"""``MeasureSearchCV``: a search that fits each candidate once on each fold."""
