"""Ignore the warnings of one thread, or raise them as errors.

The filters belong to all threads. ``catch_warnings`` would silence the others too, and for good
if one of them saved the filters meanwhile and restored them afterwards.
"""

import copyreg
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import get_ident
from typing import Any, Literal


def _metaclass() -> type:
    # Filters are sent to workers, which may lack this package. cloudpickle sends a local class by
    # value, and plain pickle is told to send a class that matches nothing.
    class OfSomeThreads(type):
        def __subclasscheck__(cls, category: type) -> bool:
            return get_ident() in vars(cls)["owners"]

    inert: Any = type, ("NoWarning", (Warning,), {})
    copyreg.pickle(OfSomeThreads, lambda _: inert)
    return OfSomeThreads


_OfSomeThreads = _metaclass()


@contextmanager
def warnings_of_this_thread(action: Literal["ignore", "error"], line: int = 0) -> Iterator[None]:
    """Apply a filter's action to the warnings of this thread; with ``line``, to those from it."""
    owners = {get_ident()}
    any_category = _OfSomeThreads("AnyWarningOfOneThread", (Warning,), {"owners": owners})
    warnings.simplefilter(action, any_category, line)
    # From Python 3.14 on, catch_warnings may keep its filters apart from warnings.filters.
    filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    try:
        yield
    finally:
        owners.clear()  # another thread may hold a copy of the filters, and restore it later
        with suppress(ValueError):  # the filters were reset meanwhile
            filters.remove((action, None, any_category, None, line))
