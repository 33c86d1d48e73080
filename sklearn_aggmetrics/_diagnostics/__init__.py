"""Findings about numbers that are computed correctly and still mislead."""
