"""Thresholds and other rules that turn scores into decisions."""
