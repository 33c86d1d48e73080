"""Judging a result: diagnostics, suites, intervals, comparisons and thresholds."""
