"""Progress of long work, printed on request."""

import time
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import TypeVar

import numpy as np

from .exceptions import brief

_Step = TypeVar("_Step")
MOST_LINES = 10


def check_verbose(verbose: object) -> None:
    if not isinstance(verbose, Integral | np.bool_) or int(verbose) < 0:
        raise ValueError(f"verbose must be True, False or a whole number, not {brief(verbose)}.")


def progress(
    steps: Iterable[_Step],
    total: int,
    what: str,
    verbose: int,
    job: str = "thresholds",
    size: Callable[[_Step], int] = lambda _: 1,
) -> Iterator[_Step]:
    """Pass the steps on, printing a line as each tenth of their total size is done."""
    began, done = time.perf_counter(), 0
    for step in steps:
        yield step
        before, done = done, done + size(step)
        if verbose and done * MOST_LINES // total > before * MOST_LINES // total:
            elapsed = time.perf_counter() - began
            print(f"[{job}] {done} of {total} {what}, {elapsed:.1f} s", flush=True)
