"""What the pickle of an ``IndicatorMatrix`` holds: arrays and plain values, with a version.

It has the samples, the schema, the notes that adding counts needs, and any other attributes. The
counts are made again on loading. Matrices of 0 and 1 are stored as bits, each row starting at a
new byte. Version 1 lacks how the input was read.

Pickles with no version hold objects of private classes, by the names of modules that have since
moved. Importing this file gives those names empty classes, which pickle fills with the stored
attributes. Those are then converted to version 1.
"""

import sys
from dataclasses import fields, replace
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from .._counting import CountTable, count
from .._counting._formats import guess_reading
from .._input import (
    Data,
    DenseMultilabel,
    Indicators,
    Samples,
    Schema,
    SingleLabel,
    Soft,
    SparseMultilabel,
)
from .._input._data import single_label_data
from .._input._labels import NO_LABELS, as_labels, union
from .._input._samples import Prevalence
from .._input._schema import unrecorded_order
from .._input._tnorms import read_tnorm, written_tnorm
from .._typing import Array, Matrix
from ..exceptions import check_pickle_version

_OLD_CLASSES = {
    "_input._encoded": ("Rows", "SingleLabel", "Ordinal", "Dense", "Sparse", "Soft"),
    "_counting._tally": ("Tally", "RowCells"),
}
_KINDS = {"SingleLabel": "codes", "Ordinal": "codes", "Dense": "bits", "Sparse": "sparse"}
_OLD_ATTRIBUTES = {"_data", "_stored", "_categories"}
_OLD_BLOCK_ENTRIES = 2**16

_VERSION = 2
_NOTES = ("max_classes", "from_scores", "closed", "dependence")


class _Stored:
    def __new__(cls, *fields: object) -> "_Stored":  # a named tuple passes its fields here
        return super().__new__(cls)


for _name, _classes in _OLD_CLASSES.items():
    _module = ModuleType(f"sklearn_aggmetrics.{_name}")
    vars(_module).update({name: type(name, (_Stored,), {}) for name in _classes})
    sys.modules[_module.__name__] = _module


def to_state(data: Data, table: CountTable, attributes: dict[str, object]) -> dict[str, object]:
    samples, schema = data.samples, table.schema
    state = {
        "version": _VERSION,
        "attributes": attributes,
        "samples": {field.name: getattr(samples, field.name) for field in fields(samples)}
        | {"prevalence": samples.prevalence and tuple(samples.prevalence)},
        "schema": {field.name: getattr(schema, field.name) for field in fields(schema)},
        "notes": {name: getattr(table, name) for name in _NOTES},
    }
    if isinstance(data, SingleLabel):
        return state | {"kind": "codes", "arrays": [data.y, data.p]}
    if isinstance(data, DenseMultilabel):
        bits = [None if m is None else np.packbits(m, axis=1) for m in data.matrices()]
        return state | {"kind": "bits", "arrays": bits}
    assert isinstance(data, Indicators)
    arrays = [_plain(matrix) for matrix in (data.y, data.p, data.observed)]
    if isinstance(data, Soft):
        return state | {"kind": "soft", "arrays": arrays, "tnorm": written_tnorm(data.tnorm)}
    return state | {"kind": "sparse", "arrays": arrays}


def from_state(state: Any) -> tuple[Data, CountTable, dict[str, object]]:
    if isinstance(state, tuple) or "_data" in state:
        state = _upgraded({**state[0], **state[1]} if isinstance(state, tuple) else state)
    check_pickle_version("IndicatorMatrix", state["version"], _VERSION)
    schema = Schema(**state["schema"])
    samples = Samples(**state["samples"])
    samples.prevalence = samples.prevalence and Prevalence(*samples.prevalence)
    data = _data(state, samples, schema)
    table = replace(count(data), schema=schema, **state["notes"])
    if state["version"] < 2:
        guess_reading(table)
    return data, table, state["attributes"]


def _data(state: dict[str, Any], samples: Samples, schema: Schema) -> Data:
    arrays, shape = state["arrays"], (samples.count, len(schema.labels))
    if state["kind"] == "codes":
        return single_label_data(schema, samples, *arrays)
    if state["kind"] == "bits":
        ones = [a if a is None else np.unpackbits(a, 1, shape[1]).view(bool) for a in arrays]
        return DenseMultilabel.of(samples, ones, schema)
    y, p, observed = (sparse.csr_array(a, shape) if isinstance(a, tuple) else a for a in arrays)
    if state["kind"] == "soft":
        return Soft(samples, y, p, observed, schema, read_tnorm(state["tnorm"]))
    return SparseMultilabel(samples, y, p, observed, schema)


def _plain(matrix: Matrix | None) -> object:
    if not sparse.issparse(matrix):
        return matrix
    rows = sparse.csr_array(matrix)
    return rows.data, rows.indices, rows.indptr


def _upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """Return the state of version 1."""
    data, table = old["_data"], old["_stored"]
    kind = _KINDS.get(type(data).__name__, "soft")
    arrays = [data.y, data.p] if kind == "codes" else [data.y, data.p, data.observed]
    if kind == "bits":
        shape = data.rows.count, len(table.labels)
        arrays = [blocks and _as_rows(blocks, *shape) for blocks in arrays]
    order = None
    if old["_categories"] is not None:
        try:
            order = as_labels(old["_categories"], "The categories")
        except ValueError:  # an unused category may be anything
            order = NO_LABELS
    elif table.task == "ordinal" and table.labels.dtype == object:
        order = np.concatenate([table.labels, table.others])
    elif kind == "codes" and not np.array_equal(table.labels, union(table.labels, NO_LABELS)):
        order = table.labels  # only labels= leaves them unsorted
    elif kind == "codes":
        order = unrecorded_order(np.concatenate([table.labels, table.others]))
    schema = {name: getattr(table, name) for name in ("task", "labels", "others", "pos_label")}
    return {
        "version": 1,
        "attributes": {name: old[name] for name in old.keys() - _OLD_ATTRIBUTES},
        "samples": vars(data.rows),
        "schema": {**schema, "order": order},
        "notes": {name: getattr(table, name) for name in ("max_classes", "from_scores", "closed")},
        "kind": kind,
        "arrays": arrays,
        "tnorm": written_tnorm(data.tnorm) if kind == "soft" else None,
    }


def _as_rows(blocks: list[Array], n_samples: int, width: int) -> Array:
    step = max(1, _OLD_BLOCK_ENTRIES // width)
    ones = np.concatenate([np.unpackbits(bits)[: step * width] for bits in blocks])
    return np.packbits(ones[: n_samples * width].reshape(n_samples, width), axis=1)
