"""Any classification measure, under any operator, as a scikit-learn scorer."""

from . import metrics as metrics
from ._analysis._cuts._best import BestThreshold, best_threshold
from ._analysis._cuts._classifier import PerLabelThresholdClassifierCV
from ._analysis._diagnostics._diagnose import diagnose
from ._analysis._diagnostics._findings import Finding
from ._analysis._dominance import pareto_dominance
from ._analysis._gap import MicroMacroGap, micro_macro_gap
from ._analysis._redundancy._suites import Suite, select_suite, suite_jacobian, suite_rank
from ._analysis._resampling._compare import compare
from ._analysis._resampling._comparison import Comparison
from ._analysis._resampling._interval import ConfidenceInterval, confidence_interval
from ._counts import Counts
from ._cross_validation import cross_val_counts
from ._input._tnorms import marginal_defect
from ._matrix import IndicatorMatrix
from ._measures import Measure, get_measure, list_measures, measure_table
from ._plot._operator import OperatorDisplay
from ._plot._threshold import ThresholdDisplay
from ._scoring import (
    make_cost_scorer,
    make_scorer,
    mean_cost,
    register_measure,
    score,
    unregister_measure,
)
from .exceptions import MeasureWarning, ScoringStringWarning
from .inference import infer_properties, verify_inference

__version__ = "0.1.0"

__all__ = [
    "BestThreshold",
    "Comparison",
    "ConfidenceInterval",
    "Counts",
    "Finding",
    "IndicatorMatrix",
    "Measure",
    "MeasureWarning",
    "MicroMacroGap",
    "OperatorDisplay",
    "PerLabelThresholdClassifierCV",
    "ScoringStringWarning",
    "Suite",
    "ThresholdDisplay",
    "best_threshold",
    "compare",
    "confidence_interval",
    "cross_val_counts",
    "diagnose",
    "get_measure",
    "infer_properties",
    "list_measures",
    "make_cost_scorer",
    "make_scorer",
    "marginal_defect",
    "mean_cost",
    "measure_table",
    "micro_macro_gap",
    "pareto_dominance",
    "register_measure",
    "score",
    "select_suite",
    "suite_jacobian",
    "suite_rank",
    "unregister_measure",
    "verify_inference",
]

# A pickle names a class or function by its module. Pointing each at this one lets the private
# modules move without breaking what users have saved.
for _name in __all__:
    if globals()[_name].__module__.startswith(f"{__name__}._"):
        globals()[_name].__module__ = __name__
