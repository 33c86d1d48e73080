"""Call the copy of a formula on tracers, and detect what the tracers themselves can't see."""

import dis
import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ._expression import Condition, Node
from ._formula_copy import in_library
from ._function import Function, as_float
from ._tracer import Run, Traced, Untraceable, find_tracer

# These tell a tracer from a float without its noticing.
_INTROSPECTION = frozenset({"type", "id", "hasattr", "dir", "__class__", "dtype"})
_NOT_WATCHED = ("sklearn_aggmetrics._inference", "sklearn_aggmetrics._measures._formula", "numpy.")
_RAISE = dis.opmap["RAISE_VARARGS"]
_EXPECTED = (ZeroDivisionError, StopIteration, GeneratorExit, Untraceable)


class Watch:
    """One run of a formula, whose result is not valid if ``run.obstacle`` is set.

    An error that only a tracer causes may be caught by the formula, which then takes a path
    that it never takes on floats. Python's trace hook, set for this thread and this call
    alone, sees every such error.
    """

    def __init__(self, nodes: dict[Any, Node], decide: Callable[[Condition], bool]) -> None:
        self.run = Run(nodes, self._unwatched)
        self._decide = decide
        self._outer = sys.gettrace()  # a debugger's, or that of a coverage tool
        self._hook_was_called = False

    def follow(self, formula: Function, copied: Any) -> Node | None:
        """Return what the formula computes; None where it is undefined."""
        run = self.run
        sys.settrace(self._on_call)
        try:
            result = formula.value(run.counts(), copied, _read)
            if type(result) is Traced and result._run is not run:
                run.give_up("keeps a value from an earlier call")
            return run.lift(result) if type(result) is Traced or math.isfinite(result) else None
        except Untraceable:
            return None
        except Exception as error:
            self._note_error(type(error), error, error.__traceback__)
            return None
        finally:
            sys.settrace(self._outer)
            run.over = True
            if not self._hook_was_called:  # Python calls no hook while it is inside another
                run.mark("is tried from a debugger's prompt")

    def _unwatched(self, condition: Condition) -> bool:
        sys.settrace(self._outer)
        try:
            return self._decide(condition)
        except (Exception, Untraceable):  # the formula must not take it for an error of its own
            self.run.give_up("has a condition that can't be decided")
        finally:
            sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._hook_was_called = True
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_NOT_WATCHED):
            return None
        if in_library(module) and find_tracer(list(frame.f_locals.values())) is None:
            return None
        if _INTROSPECTION.intersection(frame.f_code.co_names):
            self.run.mark("asks for the type of a value")
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception":
            self._note_error(*argument)
        return self._on_event

    def _note_error(self, kind: type, error: BaseException, traceback: Any) -> None:
        if not _is_expected(kind, traceback):
            self.run.mark(f"raises {kind.__name__} when it is traced")


def _read(result: Any, counts: Any) -> Any:
    if isinstance(result, np.ndarray) and result.size == 1:
        result = result.item()
    return result if type(result) is Traced else as_float(result, [])


def _is_expected(kind: type, traceback: Any) -> bool:
    """Tell whether the formula would meet this error on floats too."""
    while traceback.tb_next:
        traceback = traceback.tb_next
    frame = traceback.tb_frame
    module = str(frame.f_globals.get("__name__"))
    if frame.f_code.co_code[traceback.tb_lasti] == _RAISE and not in_library(module):
        return True
    return issubclass(kind, _EXPECTED) or (kind is ValueError and not module.startswith("numpy"))
