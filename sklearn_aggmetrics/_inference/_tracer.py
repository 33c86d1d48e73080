"""The tracer: an object that acts as a float, and records what a formula does with it.

An operation that it can't record exactly sets the run's ``obstacle``, which rules out a proof.
The obstacle stays even if the formula catches the exception that is raised with it.
"""

import math
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias, final

import numpy as np

from ._expression import (
    LARGEST_GUARD,
    NEGATIVE,
    RELATIONS,
    ROUNDINGS,
    SMOOTH,
    ZERO,
    Condition,
    Node,
    Signs,
)
from ._function import Deferred, Function

# Each node by its operation, its arguments and its number, so that equal ones are shared.
Nodes: TypeAlias = dict[tuple[str, tuple[Node, ...], float], Node]
# What such a method returns depends on the other operand: a tracer, a number, a truth or an array.
_Operator: TypeAlias = Callable[["Traced", object], Any]

_MOST_STEPS = 2000
_MOST_DEPTH = 150  # graphs are walked by recursion

# What each NumPy function does with tracers. _traced_functions fills it in.
NUMPY: dict[Any, Callable[..., object]] = {}

# Code that asks for an operand's type, and does the same arithmetic whatever the answer.
OUR_MODULES = ("sklearn_aggmetrics._inference", "sklearn_aggmetrics._measures._formula")
_INDIFFERENT_IN_NUMPY = ("._methods", ".fromnumeric", ".mixins")


class Untraceable(BaseException):
    """Ends a run. It is not an Exception, so that ``except Exception`` does not catch it."""


class Run:
    """One call of a formula on tracers. ``decide`` gives the outcome of each condition."""

    def __init__(self, nodes: Nodes, decide: Callable[[Condition], bool]) -> None:
        self.nodes, self.decide = nodes, decide
        self.obstacle = ""
        self.steps = 0
        self.over = False  # a tracer that the formula has kept then acts as NaN

    def counts(self) -> list["Traced"]:
        return [Traced(self, self.node("count", number=at), False) for at in range(4)]

    def node(self, op: str, *args: Node, number: float = 0) -> Node:
        self.steps += 1
        key = (op, args, number)
        if key not in self.nodes:
            self.nodes[key] = Node(op, args, number)
        if self.steps > _MOST_STEPS or self.nodes[key].depth > _MOST_DEPTH:
            self.give_up("takes too many steps")
        return self.nodes[key]

    def lift(self, operand: "Traced | float") -> Node:
        if type(operand) is Traced:
            return operand._node
        if abs(operand) > 1e300:
            self.give_up("holds a huge constant")
        return self.node("constant", number=operand if type(operand) is int else float(operand))

    def compare(self, left: "Traced | float", signs: Signs, right: "Traced | float") -> bool:
        return self.decide(Condition(self.node("-", self.lift(left), self.lift(right)), signs))

    def sign(self, operand: "Traced | float") -> float:
        """Return a float with the operand's sign. A plain number is returned unchanged."""
        if type(operand) is not Traced:
            return float(operand)
        if self.compare(operand, ZERO, 0):
            return 0.0
        return -1.0 if self.compare(operand, NEGATIVE, 0) else 1.0

    def mark(self, reason: str) -> None:
        self.obstacle = self.obstacle or reason

    def give_up(self, reason: str) -> NoReturn:
        self.mark(reason)
        raise Untraceable


def operate(op: str, real: Callable[..., object], *operands: Any) -> Any:
    """Record ``real(*operands)``, whose name in the graph is ``op``.

    Outside its domain ``real`` itself is called, on numbers of the same signs, so that it
    raises or gives NaN just as it would for the formula.
    """
    runs = [x._run for x in operands if type(x) is Traced]
    run = runs[0]
    if run.over or runs[-1].over:
        for other in runs:
            other.mark("keeps a value from an earlier call")
        return real(*[math.nan if type(x) is Traced and x._run.over else x for x in operands])
    if any(isinstance(x, np.ndarray) and x.ndim for x in operands):
        return elementwise(real, *operands)
    numpy = isinstance(real, np.ufunc) or any(map(_is_numpy, operands))
    operands = tuple(x[()] if isinstance(x, np.ndarray) else x for x in operands)
    plain = [x for x in operands if type(x) is not Traced]
    if not all(isinstance(x, int | float | np.integer | np.floating | np.bool_) for x in plain):
        run.give_up("mixes the counts with something that is not a float")
    if any(isinstance(x, np.float32 | np.float16) for x in plain):
        run.give_up("computes in low precision")

    def on_signs() -> object:
        return real(*[(np.float64 if numpy else float)(run.sign(x)) for x in operands])

    if not all(isinstance(x, int) or math.isfinite(x) for x in plain):
        if op not in ("+", "-", "*", "/", *RELATIONS):
            run.give_up("computes with an infinite or undefined value")
        return on_signs()
    if op in RELATIONS:
        answer = run.compare(operands[0], RELATIONS[op], operands[1])
        return np.bool_(answer) if numpy else answer
    if _outside_domain(run, op, operands):
        value = on_signs()
        # The root of 0 stays a tracer, so that a guard added to it is still seen as one.
        return Traced(run, run.lift(0), numpy) if value == 0 else value
    nodes = [run.lift(x) for x in operands]
    if op in ("+", "-"):
        nodes = [run.node("guard", number=n.number) if _is_tiny(n) else n for n in nodes]
    return Traced(run, run.node(op, *nodes), numpy)


def _outside_domain(run: Run, op: str, operands: tuple["Traced | float", ...]) -> bool:
    first, last = operands[0], operands[-1]
    if op in ("/", "//", "%"):
        return run.compare(last, ZERO, 0)
    if op in ("sqrt", "log", "log2", "log10"):
        return run.compare(first, NEGATIVE | ZERO, 0)
    if op == "**":
        exponent = run.lift(last)
        if exponent.op == "constant" and exponent.number == int(exponent.number):
            return exponent.number <= 0 and run.compare(first, ZERO, 0)
        if run.compare(first, NEGATIVE, 0):
            run.give_up("raises a number that may be negative to a power")
        return run.compare(first, ZERO, 0)
    assert op in ("+", "-", "*", "exp", *SMOOTH, *ROUNDINGS)
    return False


def _is_tiny(node: Node) -> bool:
    return node.op == "constant" and 0 < abs(node.number) <= LARGEST_GUARD


def _is_numpy(operand: object) -> bool:
    if type(operand) is Traced:
        return operand._numpy
    return isinstance(operand, np.generic | np.ndarray)


def find_tracer(value: object) -> "Traced | None":
    """Return a tracer that a value is or holds."""
    if type(value) is Traced:
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, list | tuple):
        for item in value:
            if (found := find_tracer(item)) is not None:
                return found
    return None


def as_numpy(value: object) -> object:
    """Return what NumPy makes of a number, or of nested lists that hold a tracer."""
    if type(value) is Traced:
        return Traced(value._run, value._node, True)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return np.float64(value)
    if find_tracer(value) is None:
        return value
    given = np.array(value, dtype=object)
    converted = np.empty(given.shape, dtype=object)
    for at in np.ndindex(given.shape):
        converted[at] = as_numpy(given[at])
    return converted


def as_python(value: Any) -> "Traced | float":
    """Return what ``float`` makes of a number."""
    return Traced(value._run, value._node, False) if type(value) is Traced else float(value)


def elementwise(function: Callable[..., object], *operands: object) -> Any:
    """Broadcast a function of scalars, as NumPy would over arrays of floats."""
    arrays = np.broadcast_arrays(*[np.array(x, dtype=object) for x in operands])
    results = np.empty(arrays[0].shape, dtype=object)
    for at in np.ndindex(results.shape):
        results[at] = as_numpy(function(*[as_numpy(array[at]) for array in arrays]))
    if results.ndim and find_tracer(results) is None:
        return np.array(results.tolist())
    return results[()]


def _binary(op: str, real: Callable[..., object]) -> tuple[_Operator, _Operator]:
    def method(self: "Traced", other: object) -> object:
        if isinstance(other, list | tuple) and self._numpy:
            return elementwise(real, self, other)
        return NotImplemented if type(other) is Deferred else operate(op, real, self, other)

    return method, lambda self, other: operate(op, real, other, self)


def _refuse(reason: str, real: Callable[..., object]) -> Callable[..., Any]:
    def method(self: "Traced", *args: object) -> object:
        return real(math.nan, *args) if self._run.over else self._run.give_up(reason)

    return method


@final
class Traced:
    """A number that depends on the counts.

    ``numpy`` tells a NumPy scalar from a Python float: one gives NaN where the other raises.
    """

    __slots__ = ("_node", "_numpy", "_run")

    def __init__(self, run: Run, node: Node, numpy: bool) -> None:
        self._run, self._node, self._numpy = run, node, numpy

    __add__, __radd__ = _binary("+", operator.add)
    __sub__, __rsub__ = _binary("-", operator.sub)
    __mul__, __rmul__ = _binary("*", operator.mul)
    __truediv__, __rtruediv__ = _binary("/", operator.truediv)
    __floordiv__, __rfloordiv__ = _binary("//", operator.floordiv)
    __mod__, __rmod__ = _binary("%", operator.mod)
    __pow__, __rpow__ = _binary("**", operator.pow)
    __lt__ = _binary("<", operator.lt)[0]
    __le__ = _binary("<=", operator.le)[0]
    __eq__ = _binary("==", operator.eq)[0]
    __ne__ = _binary("!=", operator.ne)[0]
    __ge__ = _binary(">=", operator.ge)[0]
    __gt__ = _binary(">", operator.gt)[0]

    __float__ = _refuse("passes a value to code that needs a plain float", float)
    __int__ = __index__ = _refuse("uses a value as an index or the length of a loop", int)
    __hash__ = _refuse("uses a value as a key", hash)
    __repr__ = __str__ = __format__ = _refuse("turns a value into text", format)
    __reduce_ex__ = _refuse("copies or saves a value", lambda nan, protocol: (float, (nan,)))

    def __bool__(self) -> bool:
        return not self == 0  # noqa: SIM201  (equality is the condition that proofs can use)

    def __neg__(self) -> "Traced | float":
        return -1 * self

    def __pos__(self) -> "Traced | float":
        return self

    def __abs__(self) -> "Traced | float":
        return -self if self < 0 else self

    def __divmod__(self, other: object) -> tuple[object, object]:
        return self // other, self % other

    def __round__(self, digits: int | None = None) -> "Traced | float":
        if digits is None:
            return as_python(operate("round", round, self, 0))
        return operate("round", round, self, operator.index(digits))

    def __floor__(self) -> "Traced | float":
        return as_python(operate("floor", math.floor, self))

    def __ceil__(self) -> "Traced | float":
        return as_python(operate("ceil", math.ceil, self))

    def __trunc__(self) -> "Traced | float":
        return as_python(operate("trunc", math.trunc, self))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        return self._through_numpy(ufunc if method == "__call__" else None, inputs, options)

    def __array_function__(
        self, function: object, _: object, args: Sequence[object], options: Mapping[str, object]
    ) -> object:
        return self._through_numpy(function, args, options)

    def through_formula(
        self, formula: Function, counts: list["Traced | float"]
    ) -> "Traced | float":
        """Do as the ``fn`` of a measure does with four scalars."""
        with np.errstate(all="ignore"):
            if formula.vectorized:
                value = formula.function(*map(as_numpy, counts))
            else:
                value = formula.value(list(map(as_python, counts)), read=lambda result, _: result)
        return as_python(value) if np.isfinite(value) else math.nan

    def _through_numpy(
        self, function: object, args: Sequence[object], options: Mapping[str, object]
    ) -> object:
        if any(type(x) is Deferred for x in args):
            return NotImplemented  # it unwraps itself, and calls again
        if function not in NUMPY:
            self._run.give_up(f"calls {getattr(function, '__name__', 'a method of a ufunc')}")
        return NUMPY[function](*args, **options)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        """Notice ``isinstance``, which reads this whenever the true type does not match."""
        if not _caller_is_indifferent():
            self._run.mark("asks for the type of a value")
        return Traced

    def __getattr__(self, name: str) -> object:
        if not (name.startswith("__array") or _caller_is_indifferent()):
            if name == "item" and self._numpy:
                return lambda: as_python(self)
            self._run.mark(f"reads .{name} of a value")
        raise AttributeError(name)  # compiled code that probes for a name expects this error


def _caller_is_indifferent() -> bool:
    module = sys._getframe(2).f_globals.get("__name__") or ""
    in_numpy = module.startswith("numpy.") and module.endswith(_INDIFFERENT_IN_NUMPY)
    return in_numpy or module.startswith(OUR_MODULES)
