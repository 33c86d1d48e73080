"""Tasks on the blocks of Dask collections, run on the active scheduler.

They make one layer of a graph. ``dask.delayed`` would make a layer of each task, and culling
takes quadratic time in the number of layers.
"""

import uuid
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from .._optional import require

_FAN_IN = 8  # results that one task adds up

_Result = TypeVar("_Result")


class Lazy(NamedTuple):
    """Values that are yet to be computed."""

    tasks: list[Any]  # a key, or a tuple (function, *arguments), for each value
    sources: list[Any]  # the collections whose keys they refer to


def map_reduce(
    values: Lazy, function: Callable[[Any], _Result], add: Callable[[_Result, _Result], _Result]
) -> _Result:
    """Apply a function to each value, and add up the results in order, as a tree."""
    name = f"count-{uuid.uuid4().hex}"
    layer: dict[Any, Any] = {}

    def put(task: tuple[Any, ...]) -> tuple[str, int]:
        key = (name, len(layer))
        layer[key] = task
        return key

    level = [put((function, task)) for task in values.tasks]
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [put((reduce, add, level[at : at + _FAN_IN])) for at in starts]
    graph = require("dask.highlevelgraph", "dask").HighLevelGraph.from_collections(
        name, layer, dependencies=values.sources
    )
    return require("dask.delayed", "dask").Delayed(level[0], graph, layer=name).compute()
