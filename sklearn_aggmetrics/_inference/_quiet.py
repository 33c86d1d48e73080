"""Ignore the warnings of one thread.

The filters belong to all threads. ``catch_warnings`` would silence the others too, and for good
if one of them saved the filters meanwhile and restored them afterwards.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_ignoring = ContextVar("ignoring", default=False)


class _MatchesWhileIgnoring(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _ignoring.get()


class _Ignored(Warning, metaclass=_MatchesWhileIgnoring):
    """Stands for every category in a thread that ignores warnings, and for none elsewhere."""


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    outermost, token = not _ignoring.get(), _ignoring.set(True)
    warnings.simplefilter("ignore", _Ignored)
    filters: Any = warnings.filters
    try:
        yield
    finally:
        _ignoring.reset(token)
        if outermost:
            with suppress(ValueError):  # the filters were reset meanwhile
                filters.remove(("ignore", None, _Ignored, None, 0))
