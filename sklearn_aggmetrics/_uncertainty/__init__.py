"""Intervals and paired comparisons, by a bootstrap of counts."""
