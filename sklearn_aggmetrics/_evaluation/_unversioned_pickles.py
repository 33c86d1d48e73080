"""Pickles of ``IndicatorMatrix`` from before it had a format version.

They hold objects of private classes, by the names of modules that have since moved. Importing
this file gives those names empty classes, which pickle fills with the stored attributes.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from .._input._labels import NO_LABELS, as_labels, union
from .._input._schema import unrecorded_order
from .._input._tnorms import written_tnorm

_OLD_CLASSES = {
    "_input._encoded": ("Rows", "SingleLabel", "Ordinal", "Dense", "Sparse", "Soft"),
    "_counting._tally": ("Tally", "RowCells"),
}
_KINDS = {"SingleLabel": "codes", "Ordinal": "codes", "Dense": "bits", "Sparse": "sparse"}
_OLD_ATTRIBUTES = {"_data", "_stored", "_categories"}
_OLD_BLOCK_ENTRIES = 2**16


class _Stored:
    def __new__(cls, *fields: Any) -> "_Stored":  # a named tuple passes its fields here
        return super().__new__(cls)


for _name, _classes in _OLD_CLASSES.items():
    _module = ModuleType(f"sklearn_aggmetrics.{_name}")
    vars(_module).update({name: type(name, (_Stored,), {}) for name in _classes})
    sys.modules[_module.__name__] = _module


def upgraded(old: dict[str, Any]) -> dict[str, Any]:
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


def _as_rows(blocks: list[Any], n_samples: int, width: int) -> Any:
    step = max(1, _OLD_BLOCK_ENTRIES // width)
    ones = np.concatenate([np.unpackbits(bits)[: step * width] for bits in blocks])
    return np.packbits(ones[: n_samples * width].reshape(n_samples, width), axis=1)
