"""Thresholds and other rules that turn scores into decisions."""

__all__: list[str] = []
