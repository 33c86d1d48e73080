"""A copy of a formula in which ``math``, ``float`` and the like accept tracers.

The copy has its own globals, closure and containers. No module is patched, and what the copy
stores does not reach the original.
"""

import builtins
import copy
import dis
import functools
import sys
from abc import ABCMeta
from contextlib import suppress
from itertools import islice
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ._traced_functions import TRACED_FUNCTIONS

_MOST_OBJECTS = 5000
_MOST_ITEMS = 200
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "pandas", "sklearn", "sklearn_aggmetrics"}
_CACHED = type(functools.cache(abs))


class FormulaCopy:
    """The copy, as ``function``, and the ``constants`` that the formula holds."""

    def __init__(self, function: Any, replaced: dict[int, Any] = TRACED_FUNCTIONS) -> None:
        self._replaced = replaced  # by the id of each real function
        self.constants: dict[float, None] = {}
        self._copies: dict[int, tuple[Any, Any]] = {}  # the original is held to reserve its id
        self._globals: dict[int, dict[str, Any]] = {}
        self._builtins = {name: replaced.get(id(x), x) for name, x in vars(builtins).items()}
        self._builtins["__import__"] = lambda *args, **kw: self.copy(__import__(*args, **kw))
        self.function = self.copy(function)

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

    def _remember(self, value: Any, copied: Any) -> None:
        self._copies[id(value)] = value, copied

    def _build(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return value if in_library(value.__globals__.get("__name__")) else self._function(value)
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

    def _note_constants(self, value: Any) -> None:
        if isinstance(value, range):
            items: Any = (value.start, value.stop)
        elif isinstance(value, np.ndarray):
            items = value.flat
        elif isinstance(value, list | tuple | dict | set | frozenset):
            items = value
        else:
            items = () if in_library(_module_of(value)) else _attributes(value)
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

    def _instance(self, value: Any) -> Any:
        """Copy an object into a subclass that holds the copies of its methods."""
        kind = type(value)
        own = [base for base in kind.__mro__ if not in_library(base.__module__)]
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

    def __getattr__(self, name: str) -> Any:
        return self.__copied.copy(getattr(self.__module, name))


def _attributes(value: Any) -> list[Any]:
    slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
    return [*getattr(value, "__dict__", {}).values(), *slots, *vars(type(value)).values()]


def _module_of(value: Any) -> str | None:
    if type(value).__name__ == "SimpleNamespace":
        return None
    return (value if isinstance(value, type) else type(value)).__module__


def in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
