"""``evaluate``: one call for a table of results."""

from ._evaluate import evaluate
from ._result import Report

__all__ = ["Report", "evaluate"]
