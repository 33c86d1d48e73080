"""Tests know a warning by its code. One test of each message reads its words."""

from contextlib import contextmanager

import pytest


@contextmanager
def warns(code, category=UserWarning, match=None):
    with pytest.warns(category, match=match) as log:
        yield log
    assert any(code in getattr(warning.message, "codes", ()) for warning in log)
