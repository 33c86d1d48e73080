"""Dask collections, and arrays beside them, as lazy batches of the same samples.

``lazy_batches`` pairs the arguments, and ``map_reduce`` computes from the batches. All its tasks
are in one layer of the graph: ``dask.delayed`` would make a layer of each, and culling takes
quadratic time in the number of layers.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import islice, pairwise
from operator import add, itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, TypeVar

import numpy as np
import pandas as pd

from .._compat import is_dask
from .._dask_order import (
    optimize_in_one_order,
    persisted_sources,
    reordering_tasks,
    share_partitions,
)
from .._input import Options
from .._input._containers import Argument, read, take
from .._input._frames import Coded
from .._input._samples import check_length
from .._input._scores import read_predictions
from .._optional import require
from .._typing import Array
from ..exceptions import in_words

if TYPE_CHECKING:
    from dask.dataframe.dask_expr._collection import FrameBase
    from dask.typing import DaskCollection, Key

_FAN_IN = 8  # results that one task adds up

_Result = TypeVar("_Result")
Batch: TypeAlias = dict[str, Any]  # the same samples of each argument, by its name


class Lazy(NamedTuple):
    """Values that are yet to be computed."""

    tasks: Sequence[object]  # a key, or a tuple (function, *arguments), for each value
    sources: list["DaskCollection | FrameBase"]  # the collections whose keys they refer to


def map_reduce(
    values: Lazy, function: Callable[[Any], _Result], add: Callable[[_Result, _Result], _Result]
) -> _Result:
    """Apply a function to each value, and add up the results in order, as a tree."""
    name = f"count-{uuid.uuid4().hex}"
    layer: dict[Key, Any] = {}

    def put(task: tuple[object, ...]) -> tuple[str, int]:
        key = (name, len(layer))
        layer[key] = task
        return key

    level = [put((function, task)) for task in values.tasks]
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [put((reduce, add, level[at : at + _FAN_IN])) for at in starts]
    graphs = require("dask.highlevelgraph", "dask").HighLevelGraph
    graph = graphs.from_collections(name, layer, dependencies=values.sources)
    return require("dask.delayed", "dask").Delayed(level[0], graph, layer=name).compute()


class _Blocks(NamedTuple):
    """One argument, split along its first axis."""

    parts: list[object]  # tasks; or, where there is no source, the argument itself
    lengths: list[int] | None  # None until they are computed
    source: "DaskCollection | FrameBase | None" = None


def has_dask(y_true: object, y_pred: object, options: Options) -> bool:
    """Tell whether any argument with samples is a Dask collection, without importing Dask."""
    given = y_true, y_pred, options.sample_weight, options.mask, options.sample_count
    return any(map(is_dask, (*given, *(options.sample_data or {}).values())))


def lazy_batches(arguments: dict[str, object], *, elementwise: bool = False) -> Lazy:
    """Return dictionaries to be computed, each with the same run of samples of every argument.

    Samples are paired by position, as they are in memory, and refused where Dask may give
    their rows in different orders.
    """
    frames = {name: given for name, given in arguments.items() if _is_frame(given)}
    blocks = {}
    if share_partitions(list(frames.values())):
        together = _read_together(frames, beside_others=len(frames) < len(arguments))
        keys = together.__dask_keys__()
        if len(frames) == len(arguments):
            return Lazy([(_check_even, key) for key in keys], [together])
        for name in frames:
            blocks[name] = _Blocks([(itemgetter(name), key) for key in keys], None, together)
    elif len(set(map(persisted_sources, frames.values()))) > 1:
        raise ValueError(
            f"{in_words(frames)} are not columns of one frame, and what was persisted may have "
            "been reordered by a merge or a shuffle. Call .persist() on the whole frame, not on "
            "each column, and derive all of them from the result. If you know that their rows "
            "have one order, pass .to_dask_array() of each."
        )
    blocks = {
        name: blocks.get(name) or _blocks(given, name, any_shape=elementwise)
        for name, given in arguments.items()
    }
    _check_same_order(blocks)
    sources = [column.source for column in blocks.values() if column.source is not None]
    edges = _edges(blocks, sources)
    if not edges["y_true"][-1]:
        return Lazy([(partial(dict.fromkeys, list(blocks), np.empty(0)),)], [])

    # Splitting wherever any argument is split leaves each run within one block of each.
    all_edges = np.concatenate(list(edges.values()))
    tasks = []
    for start, stop in pairwise(np.unique(all_edges).tolist()):
        lazy, held = {}, {}
        for name, (parts, _, source) in blocks.items():
            at = np.searchsorted(edges[name], start, side="right") - 1
            first, last = edges[name][at : at + 2].tolist()
            part = partial(_take, slice(start - first, stop - first), last - first, name)
            if source is None:  # a worker is sent only the samples that it counts
                held[name] = part(parts[at])
            else:
                lazy[name] = (part, parts[at])
        tasks.append((partial(_paired, list(lazy), **held), *lazy.values()))
    return Lazy(tasks, sources)


def _check_same_order(blocks: dict[str, _Blocks]) -> None:
    """Refuse the arguments unless the very same tasks, or none, reorder the rows of each."""
    # A frame names its shuffles anew each time that it is asked for its graph.
    sources = {id(column.source): column.source for column in blocks.values()}
    tasks = {at: set() if one is None else reordering_tasks(one) for at, one in sources.items()}
    for name, column in blocks.items():
        if tasks[id(column.source)] != tasks[id(blocks["y_true"].source)]:
            raise ValueError(
                f"The rows of y_true and {name} may be in different orders: they don't come out "
                "of the same run of a merge, shuffle, sort, groupby or drop_duplicates. Make "
                "both columns of one frame, or call frame = frame.persist() after that step and "
                "derive both from the result."
            )


def _paired(names: list[str], *pieces: object, **held: object) -> Batch:
    """Name the pieces of a batch. Once persisted, only an index can show their order."""
    indexes = {
        name: piece.index
        for name, piece in zip(names, pieces, strict=True)
        if isinstance(piece, pd.Series | pd.DataFrame)
    }
    for (first, index), (second, other) in pairwise(indexes.items()):
        if not index.equals(other) and index.isin(other).all() and other.isin(index).all():
            raise ValueError(
                f"{first} and {second} have the same index in different orders. Call .persist() "
                "on the whole frame, not on each column, and derive both from the result. To "
                "pair the rows by position all the same, pass .reset_index(drop=True) of each."
            )
    return _by_name(names, *pieces, **held)


def _edges(
    blocks: dict[str, _Blocks], sources: list["DaskCollection | FrameBase"]
) -> dict[str, Array]:
    """Return the positions at which each argument is split, computing any unknown lengths."""
    unknown = [part for parts, lengths, _ in blocks.values() if lengths is None for part in parts]
    found = iter(map_reduce(Lazy(unknown, sources), _length_as_list, add) if unknown else [])
    edges = {}
    for name, (parts, lengths, _) in blocks.items():
        own = islice(found, len(parts)) if lengths is None else lengths
        edges[name] = np.cumsum([0, *own])
    for name in blocks:
        check_length(Argument(name, np.empty((edges[name][-1], 0))), edges["y_true"][-1])
    return edges


def _is_frame(given: Any) -> "TypeGuard[FrameBase]":
    return is_dask(given) and hasattr(type(given), "divisions") and given.ndim > 0


def _read_together(frames: dict[str, "FrameBase"], *, beside_others: bool) -> "FrameBase":
    """Make one query of several, which reads their source once and only the columns in use."""
    first, *rest = frames.values()
    together = first.map_partitions(
        partial(_by_name, list(frames)), *rest, meta=("batch", object), enforce_metadata=False
    )
    return optimize_in_one_order(together, join_partitions=beside_others)


def _blocks(given: Any, name: str, *, any_shape: bool) -> _Blocks:
    if _is_frame(given):
        frame = optimize_in_one_order(given, join_partitions=True)
        return _Blocks(frame.__dask_keys__(), None, frame)
    if not is_dask(given) and any_shape and name in ("y_true", "y_pred", "mask"):
        return _Blocks([given], [_length(given)])
    if not is_dask(given):
        argument = read_predictions(given) if name == "y_pred" else read(given, name)
        has_more = argument.columns is not None or isinstance(argument.values, Coded)
        keep = has_more or argument.order is not None
        return _Blocks([given if keep else argument.values], [argument.shape[0]])
    n_axes = given.ndim if hasattr(type(given), "chunks") else 0
    if not n_axes or (n_axes > 2 and not any_shape):
        raise ValueError(
            f"{name} is a Dask {type(given).__name__} that is neither a column nor a matrix. Pass "
            "a Dask array of one or two dimensions, a Dask Series or a Dask DataFrame. For images "
            "or tokens, pass elementwise=True, and class_axis= for any class scores."
        )
    if math.prod(given.numblocks[1:]) > 1:
        given = given.rechunk(dict.fromkeys(range(1, n_axes), -1))
    lengths = None if math.isnan(given.shape[0]) else list(given.chunks[0])
    keys = given.__dask_keys__()
    for _ in range(1, n_axes):
        keys = [nested[0] for nested in keys]
    return _Blocks(keys, lengths, given)


def _by_name(names: list[str], *pieces: object, **more: object) -> Batch:
    return dict(zip(names, pieces, strict=True), **more)


def _length(block: Any) -> int:
    return int(block.shape[0]) if hasattr(type(block), "shape") else len(block)


def _length_as_list(block: object) -> list[int]:
    return [_length(block)]


def _take(samples: slice, expected: int, name: str, block: object) -> object:
    if _length(block) != expected:
        raise ValueError(
            f"A chunk of {name} has {_length(block)} rows where {expected} were expected, so the "
            "rows can't be paired. Correct the chunks that the array declares, or call .persist() "
            "on data that differs each time it is computed."
        )
    return take(block, samples)


def _check_even(batch: Batch) -> Batch:
    n_samples = _length(batch["y_true"])
    for name, piece in batch.items():
        if _length(piece) != n_samples:
            raise ValueError(
                f"y_true and {name} come from one Dask frame, but a partition has {n_samples} rows "
                f"of one and {_length(piece)} of the other. Filter the frame before taking its "
                "columns, or pass .to_dask_array(lengths=True) to pair the rows by position."
            )
    return batch
