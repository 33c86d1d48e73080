"""Tell whether the rows of Dask collections come in one order. Only this file reads Dask's queries.

A merge, a shuffle or a sort has no fixed order of rows. It depends on which task finishes first,
and on how the optimizer has partitioned the input. So two runs of such a step never have provably
the same order, and Dask runs it once for each array or selection of columns that it optimizes.
"""

import importlib
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dask._expr import Expr
    from dask.dataframe.dask_expr._collection import FrameBase
    from dask.typing import DaskCollection, Key

# The functions of those steps, by module and name. Dask has no public list of them.
_REORDERING = re.compile(
    r"(dask|dask_expr|distributed)\..*"
    r"(shuffle_group|shuffle_unpack|merge_unpack|merge_chunk|groupby"
    r"|:(sort_values|sort_index|drop_duplicates)$)"
)


def reordering_tasks(collection: "DaskCollection | FrameBase") -> "set[Key]":
    """Return the keys of the tasks that would put the rows of a collection in a new order."""
    graph = dict(collection.__dask_graph__())
    seen: dict[int, bool] = {}
    return {key for key, task in graph.items() if _reorders(task, seen)}


def check_fixed_order(collection: "DaskCollection", name: str) -> None:
    """Refuse to compute a collection by itself if its rows might then match no other's."""
    if reordering_tasks(collection):
        raise ValueError(
            f"{name} is computed by itself here, and comes out of a merge, shuffle, sort, groupby "
            "or drop_duplicates, so its rows may be in another order than those of the other "
            "arguments. Call frame = frame.persist() or frame = frame.compute() after that step, "
            "and derive all arguments from the result."
        )


def persisted_sources(frame: "FrameBase") -> frozenset[str]:
    """Name the persisted sources of a frame that have no sorted index to show their order."""
    sources = (step for step in frame.expr.walk() if type(step).__name__ == "FromGraph")
    return frozenset(step._name for step in sources if step.ndim and not step.known_divisions)


def _reorders(part: object, seen: dict[int, bool]) -> bool:
    """Search a task for such a function. The name of a fused task does not show its steps."""
    if not callable(part) and not isinstance(part, tuple | list | dict):
        return False
    if id(part) not in seen:  # tasks share their arguments, which may be long
        seen[id(part)] = False
        is_named = callable(part) and _REORDERING.match(_function_name(part)) is not None
        seen[id(part)] = is_named or any(_reorders(inner, seen) for inner in _contents(part))
    return seen[id(part)]


def _function_name(function: object) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "method", "")
    return f"{getattr(function, '__module__', '')}:{name}"


def _contents(part: object) -> Iterable[object]:
    if isinstance(part, tuple | list):
        return part
    if isinstance(part, dict):
        return part.values()
    if isinstance(part, partial) or type(part).__module__.startswith("dask"):
        return [getattr(part, name, None) for name in ("func", "args", "kwargs", "keywords", "dsk")]
    return ()


def share_partitions(frames: list["FrameBase"]) -> bool:
    """Tell whether these Dask frames are derived, partition by partition, from the same rows."""
    if len({frame.npartitions for frame in frames}) != 1:
        return False
    try:
        return _have_same_origins([frame.expr for frame in frames])
    except (AttributeError, ImportError):  # they are then paired as separate collections are
        return False


def optimize_in_one_order(frame: "FrameBase", *, join_partitions: bool) -> "FrameBase":
    """Optimize a frame only as far as the steps that it pairs still get the same rows.

    To select columns early, Dask may make a copy of a shuffle for each selection. It also joins
    the partitions of a Parquet read that needs few columns, but not of one that needs all. Yet
    ``join_partitions`` is needed beside arrays or computed columns: theirs were joined, and a
    mapped function may sort each partition.
    """
    planners = [_joined, _simplified, _simplified_origins]  # the fastest plan first
    for make_plan in planners if join_partitions else planners[1:]:
        # Dask's optimizer fails on some valid queries. An error of the user's comes up again.
        with suppress(Exception):
            if _pairs_same_rows(plan := make_plan(frame.expr)):
                fused = _internals().optimize_blockwise_fusion(plan.lower_completely())
                return type(frame)(fused)
    return frame


def _joined(query: "Expr") -> "Expr":
    plan = query.optimize(fuse=False)
    return plan if _count_reads(plan) == _count_reads(query) else _simplified(query)


def _simplified(query: "Expr") -> "Expr":
    return query.simplify()


def _simplified_origins(query: "Expr") -> "Expr":
    for origin in _origins(query):
        query = query.substitute(origin, origin.simplify())
    return query


def _count_reads(plan: "Expr") -> int:
    return len(list(plan.find_operations(_internals().IO)))


def _pairs_same_rows(plan: "Expr") -> bool:
    blockwise, concat = _internals().Blockwise, _internals("_concat").Concat
    return all(
        _have_same_origins(_inputs_with_rows(step))
        for step in plan.walk()
        if isinstance(step, blockwise) or (isinstance(step, concat) and step.axis == 1)
    )


def _have_same_origins(steps: list["Expr"]) -> bool:
    # Dask's own test, are_co_aligned, passes whatever comes out of isin.
    if len(steps) < 2:
        return True
    names = {frozenset(map(_name_of_rows, _origins(step))) for step in steps}
    return len(names) == 1


def _origins(query: "Expr") -> list["Expr"]:
    """Return the last steps before a query's result that do not work partition by partition."""
    internals = _internals()
    keeps_partitions = internals.Blockwise, _internals("_cumulative").CumulativeAggregations
    origins, seen, waiting = [], set(), [query]
    while waiting:
        step = waiting.pop()
        if step._name in seen:
            continue
        seen.add(step._name)
        if isinstance(step, keeps_partitions) and not isinstance(step, internals.IO):
            waiting.extend(_inputs_with_rows(step))
        else:
            origins.append(step)
    return origins


def _inputs_with_rows(step: "Expr") -> list["Expr"]:
    """Leave out what each partition gets whole, such as a mean, a model or a lookup table."""
    delayed = _internals()._DelayedExpr
    inputs = [one for one in step.dependencies() if not isinstance(one, delayed) and one.ndim]
    if len(inputs) < 2:
        return inputs
    return [one for one in inputs if one.npartitions > 1] or inputs


def _name_of_rows(origin: "Expr") -> str:
    """Name an origin. A source gives the same rows whichever of its columns are read."""
    internals = _internals()
    if not isinstance(origin, internals.IO) or "columns" not in origin._parameters:
        return str(origin._name)
    return str(internals._tokenize_partial(origin, ["columns", "_series", "_dataset_info_cache"]))


def _internals(module: str = "_expr") -> ModuleType:
    frame_class = importlib.import_module("dask.dataframe").DataFrame
    package, _, _ = frame_class.__module__.rpartition(".")  # dask_expr moved into Dask in 2025
    return importlib.import_module(f"{package}.{module}")
