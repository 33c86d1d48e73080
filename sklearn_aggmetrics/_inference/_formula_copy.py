"""Running a formula on tracers: a copy that accepts them, and a watch on each run of the copy.

In the copy, ``math``, ``float`` and the like are replaced by versions that accept tracers. It has
its own globals, closure and containers. So no module is patched, and what the copy stores does
not reach the original.
"""

import builtins
import copy
import dis
import functools
import math
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ._expression import Condition, Node
from ._function import Function, as_float
from ._traced_functions import TRACED_FUNCTIONS
from ._tracer import OUR_MODULES, Nodes, Run, Traced, Untraceable, find_tracer

if TYPE_CHECKING:
    from _typeshed import TraceFunction

_MOST_OBJECTS = 5000
_MOST_ITEMS = 200
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "pandas", "sklearn", "sklearn_aggmetrics"}
_CACHED = type(functools.cache(abs))

# These tell a tracer from a float without its noticing.
_INTROSPECTION = frozenset({"type", "id", "hasattr", "dir", "__class__", "dtype"})
_NOT_WATCHED = (*OUR_MODULES, "numpy.")
_RAISE = dis.opmap["RAISE_VARARGS"]
_EXPECTED = (ZeroDivisionError, StopIteration, GeneratorExit, Untraceable)


class FormulaCopy:
    """The copy, as ``function``, and the ``constants`` that the formula holds."""

    def __init__(
        self, function: Callable[..., object], replaced: Mapping[int, object] = TRACED_FUNCTIONS
    ) -> None:
        self._replaced = replaced  # by the id of each real function
        self.constants: dict[float, None] = {}
        self._copies: dict[int, tuple[object, Any]] = {}  # the original is held to reserve its id
        self._globals: dict[int, dict[str, object]] = {}
        self._builtins = {name: replaced.get(id(x), x) for name, x in vars(builtins).items()}
        self._builtins["__import__"] = lambda *args, **kw: self.copy(__import__(*args, **kw))
        self.function: Callable[..., object] = self.copy(function)

    def copy(self, value: Any) -> Any:
        """Return a value's copy or traced version, or else the value itself."""
        if id(value) in self._replaced:
            return self._replaced[id(value)]
        if type(value) in (int, float) or isinstance(value, np.integer | np.floating):
            if 0 < abs(value) < 1e15:
                self.constants[abs(float(value))] = None
            return value
        if id(value) not in self._copies and len(self._copies) < _MOST_OBJECTS:
            self._remember(value, value)
            with suppress(Exception):  # the original works too, though less may be proved
                self._remember(value, self._build(value))
        return self._copies.get(id(value), (value, value))[1]

    def _remember(self, value: object, copied: object) -> None:
        self._copies[id(value)] = value, copied

    def _build(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return (
                value if _in_library(value.__globals__.get("__name__")) else self._function(value)
            )
        if kind is MethodType:
            owner = value.__self__
            owner = self.copy(owner) if callable(owner) else self._instance(owner)
            return MethodType(self.copy(value.__func__), owner)
        if kind is functools.partial:
            return kind(self.copy(value.func), *self.copy(value.args), **self.copy(value.keywords))
        if kind is _CACHED:
            return self.copy(value.__wrapped__)
        if kind is staticmethod or kind is classmethod:
            return kind(self.copy(value.__func__))
        if kind is property:
            return property(self.copy(value.fget), value.fset, value.fdel)
        if isinstance(value, ModuleType):
            return _Module(value, self)
        if kind in (list, tuple, dict) and len(value) <= _MOST_ITEMS:
            if kind is dict:
                return {self.copy(key): self.copy(item) for key, item in value.items()}
            return kind(map(self.copy, value))
        self._note_constants(value)
        if kind in (list, dict, set):
            return copy.copy(value)
        return self._instance(value) if callable(value) else value

    def _note_constants(self, value: object) -> None:
        if isinstance(value, range):
            items: Iterable[object] = (value.start, value.stop)
        elif isinstance(value, np.ndarray):
            items = value.flat
        elif isinstance(value, list | tuple | dict | set | frozenset):
            items = value
        else:
            items = () if _in_library(_module_of(value)) else _attributes(value)
        for item in islice(items, _MOST_ITEMS):
            self.copy(item)

    def _function(self, function: FunctionType) -> FunctionType:
        source = function.__globals__
        if id(source) not in self._globals:
            self._globals[id(source)] = {**source, "__builtins__": self._builtins}
        own = self._globals[id(source)]
        cells = function.__closure__ or ()
        new = [cell for cell in cells if id(cell) not in self._copies]
        for cell in new:
            self._remember(cell, CellType())
        closure = tuple(self._copies[id(cell)][1] for cell in cells)
        copied = FunctionType(function.__code__, own, function.__name__, None, closure)
        self._remember(function, copied)  # before its parts, which may refer to it
        for cell in new:
            with suppress(ValueError):  # an empty cell
                self._copies[id(cell)][1].cell_contents = self.copy(cell.cell_contents)
        copied.__defaults__ = self.copy(function.__defaults__)
        copied.__kwdefaults__ = self.copy(function.__kwdefaults__)
        vars(copied).update(self.copy(vars(function)))
        for name in self._names(function.__code__):
            if name in source:
                own[name] = self.copy(source[name])
        return copied

    def _names(self, code: CodeType) -> list[str]:
        names = list(code.co_names)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                names += self._names(constant)
            else:
                self.copy(constant)
        # From Python 3.14, the integers 0 to 255 are in the instructions, and seldom in co_consts.
        for instruction in dis.get_instructions(code):
            if instruction.opname == "LOAD_SMALL_INT":
                self.copy(instruction.argval)
        return names

    def _instance(self, value: object) -> object:
        """Copy an object into a subclass that holds the copies of its methods."""
        kind = type(value)
        own = [base for base in kind.__mro__ if not _in_library(base.__module__)]
        hooks = {"__init_subclass__", "__del__"} & {name for base in own for name in vars(base)}
        if kind not in own or hooks or type(kind) not in (type, ABCMeta):
            return value
        clone = copy.copy(value)
        if clone is value:
            return value
        self._remember(value, clone)
        members = {
            name: self.copy(member)
            for base in reversed(own)
            for name, member in vars(base).items()
            if name == "__call__" or not name.startswith("__")
        }
        subclass = type(kind.__name__, (kind,), {**members, "__slots__": ()})
        object.__setattr__(clone, "__class__", subclass)
        state = getattr(clone, "__dict__", {})
        state.update({name: self.copy(item) for name, item in state.items()})
        return clone


class _Module:
    """A view of a module that returns copies or traced versions of its attributes."""

    def __init__(self, module: ModuleType, copied: FormulaCopy) -> None:
        self.__module, self.__copied = module, copied

    def __getattr__(self, name: str) -> object:
        return self.__copied.copy(getattr(self.__module, name))


def _attributes(value: object) -> list[object]:
    slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
    return [*getattr(value, "__dict__", {}).values(), *slots, *vars(type(value)).values()]


def _module_of(value: object) -> str | None:
    if type(value).__name__ == "SimpleNamespace":
        return None
    return (value if isinstance(value, type) else type(value)).__module__


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


class Watch:
    """One run of a formula, whose result is not valid if ``run.obstacle`` is set.

    An error that only a tracer causes may be caught by the formula, which then takes a path
    that it never takes on floats. Python's trace hook, set for this thread and this call
    alone, sees every such error.
    """

    def __init__(self, nodes: Nodes, decide: Callable[[Condition], bool]) -> None:
        self.run = Run(nodes, self._unwatched)
        self._decide = decide
        self._outer = sys.gettrace()  # a debugger's, or that of a coverage tool
        self._hook_was_called = False

    def follow(self, formula: Function, copied: Callable[..., object]) -> Node | None:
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
            self._note_error(type(error), error.__traceback__)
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

    def _on_call(self, frame: FrameType, event: str, argument: object) -> "TraceFunction | None":
        self._hook_was_called = True
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_NOT_WATCHED):
            return None
        if _in_library(module) and find_tracer(list(frame.f_locals.values())) is None:
            return None
        if _INTROSPECTION.intersection(frame.f_code.co_names):
            self.run.mark("asks for the type of a value")
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> "TraceFunction":
        if event == "exception":
            kind, _, traceback = argument
            self._note_error(kind, traceback)
        return self._on_event

    def _note_error(self, kind: type, traceback: Any) -> None:
        if not _is_expected(kind, traceback):
            self.run.mark(f"raises {kind.__name__} when it is traced")


def _read(result: object, counts: object) -> Traced | float:
    if isinstance(result, np.ndarray) and result.size == 1:
        result = result.item()
    return result if type(result) is Traced else as_float(result)


def _is_expected(kind: type, traceback: Any) -> bool:
    """Tell whether the formula would meet this error on floats too."""
    while traceback.tb_next:
        traceback = traceback.tb_next
    frame = traceback.tb_frame
    module = str(frame.f_globals.get("__name__"))
    if frame.f_code.co_code[traceback.tb_lasti] == _RAISE and not _in_library(module):
        return True
    return issubclass(kind, _EXPECTED) or (kind is ValueError and not module.startswith("numpy"))
