"""Modules that have moved, and that pickles of methods still name.

A pickle names a class by its public module, but a method by the module that defined it. So when a
public class moves, add its old module here.
"""

import sys
from types import ModuleType

_MOVED = {
    "_analysis._cuts._best": "BestThreshold",
    "_analysis._cuts._classifier": "PerLabelThresholdClassifierCV",
    "_analysis._diagnostics._findings": "Finding",
    "_analysis._gap": "MicroMacroGap",
    "_analysis._redundancy._suites": "Suite",
    "_analysis._resampling._comparison": "Comparison",
    "_analysis._resampling._interval": "ConfidenceInterval",
    "_counts": "Counts",
    "_decisions._meta_classifier": "CrossValidatedClassifier",
    "_decisions._threshold_classifier": "PerLabelThresholdClassifierCV",
    "_evaluation": "Evaluation",
    "_matrix": "IndicatorMatrix",
    "_search._search_cv": "MeasureSearchCV",
}


def restore_old_modules(classes: dict[str, object]) -> None:
    """Make each of these classes importable from its old module."""
    for path, name in _MOVED.items():
        module_name = __name__.partition(".")[0]
        for part in path.split("."):
            module_name += f".{part}"
            module = sys.modules.setdefault(module_name, ModuleType(module_name))
        setattr(module, name, classes[name])
