"""Whether a user's formula is one that the package already has."""

import itertools

import numpy as np

from .._inference import same_property
from . import _registry
from ._fingerprint import is_whole
from ._measure import Measure


def equal_builtin(measure: Measure) -> str | None:
    """Name a built-in measure with the same properties, and the same values wherever tried."""
    if measure.input != "cells" or measure.properties.constraint or not is_whole(measure._probed):
        return None
    rng = np.random.default_rng(0)
    cells = np.ceil(rng.random((4, 60)) * 10.0 ** rng.integers(1, 7, (4, 60)))
    ours = itertools.chain(_registry.registered(), _registry.whole_extended_catalog().values())
    for known in ours:
        if known.builtin and known.input == "cells" and np.allclose(known._probed, measure._probed):
            traits = ("linear", "skew_invariant", "greater_is_better")
            if all(same_property(getattr(known, t), getattr(measure, t)) for t in traits):
                values = measure.fn.on_cells(cells), known.fn.on_cells(cells)
                if np.allclose(*values, rtol=1e-6, atol=1e-8):
                    return known.name
    return None
