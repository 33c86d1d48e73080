"""Progress of long work, printed on request."""

import time
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

_Step = TypeVar("_Step")
_MOST_LINES = 10


def check_verbose(verbose: Any) -> None:
    if not isinstance(verbose, Integral | np.bool_) or int(verbose) < 0:
        raise ValueError(f"verbose must be True, False or a whole number, not {verbose!r}.")


def progress(steps: Iterable[_Step], total: int, what: str, verbose: int) -> Iterator[_Step]:
    """Pass the steps on, printing a line as each tenth of them is done."""
    began = time.perf_counter()
    for done, step in enumerate(steps, 1):
        yield step
        if verbose and done * _MOST_LINES // total > (done - 1) * _MOST_LINES // total:
            elapsed = time.perf_counter() - began
            print(f"[thresholds] {done} of {total} {what}, {elapsed:.1f} s", flush=True)
