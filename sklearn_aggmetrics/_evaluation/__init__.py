"""Counted predictions that any measure applies to: ``Counts``, ``IndicatorMatrix``, ``score``."""
