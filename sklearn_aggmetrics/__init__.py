"""Any classification measure, under any operator, as a scikit-learn scorer."""

from . import metrics as metrics
from ._decisions._best_threshold import BestThreshold, best_threshold
from ._decisions._min_cost import MinCostClassifier
from ._decisions._rule import DecisionRule
from ._decisions._rule_classifier import DecisionRuleClassifier
from ._decisions._threshold_table import threshold_table
from ._decisions._tune_rule import tune_rule
from ._diagnostics._diagnose import diagnose
from ._diagnostics._dominance import pareto_dominance
from ._diagnostics._micro_macro_gap import MicroMacroGap, micro_macro_gap
from ._diagnostics._suites import Suite, select_suite, suite_jacobian, suite_rank
from ._evaluation._base import Evaluation as _Evaluation
from ._evaluation._counts import Counts
from ._evaluation._folds import Folds, cross_val_counts
from ._evaluation._indicator_matrix import IndicatorMatrix
from ._evaluation._running_counts import RunningCounts
from ._evaluation._score import mean_cost, score
from ._findings import Finding
from ._input._tnorms import marginal_defect
from ._measures import (
    Measure,
    cost_measure,
    get_measure,
    list_measures,
    make_measure,
    measure_table,
)
from ._model_selection._fold_average import FoldAverageClassifier
from ._model_selection._search_cv import MeasureSearchCV
from ._model_selection._threshold_classifier import PerLabelThresholdClassifierCV
from ._old_modules import restore_old_modules as _restore_old_modules
from ._plot._operator import OperatorDisplay
from ._plot._threshold import ThresholdDisplay
from ._report._choose_samples import choose_samples_to_label
from ._report._evaluate import evaluate
from ._report._result import Report
from ._report._weak_segments import find_weak_segments
from ._scoring import (
    catboost_metric,
    lightgbm_metric,
    make_cost_scorer,
    make_scorer,
    register_measure,
    unregister_measure,
    xgboost_metric,
)
from ._uncertainty._compare import compare
from ._uncertainty._comparison import Comparison
from ._uncertainty._interval import ConfidenceInterval, confidence_interval
from .exceptions import MeasureWarning, NoFeasibleThresholdError, ScoringStringWarning
from .inference import infer_properties, verify_inference

__version__ = "0.1.0"

__all__ = [
    "BestThreshold",
    "Comparison",
    "ConfidenceInterval",
    "Counts",
    "DecisionRule",
    "DecisionRuleClassifier",
    "Finding",
    "FoldAverageClassifier",
    "Folds",
    "IndicatorMatrix",
    "Measure",
    "MeasureSearchCV",
    "MeasureWarning",
    "MicroMacroGap",
    "MinCostClassifier",
    "NoFeasibleThresholdError",
    "OperatorDisplay",
    "PerLabelThresholdClassifierCV",
    "Report",
    "RunningCounts",
    "ScoringStringWarning",
    "Suite",
    "ThresholdDisplay",
    "best_threshold",
    "catboost_metric",
    "choose_samples_to_label",
    "compare",
    "confidence_interval",
    "cost_measure",
    "cross_val_counts",
    "diagnose",
    "evaluate",
    "find_weak_segments",
    "get_measure",
    "infer_properties",
    "lightgbm_metric",
    "list_measures",
    "make_cost_scorer",
    "make_measure",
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
    "threshold_table",
    "tune_rule",
    "unregister_measure",
    "verify_inference",
    "xgboost_metric",
]

# A pickle names a class or function by its module. Pointing each at this one lets the private
# modules move without breaking what users have saved.
for _name in __all__:
    if globals()[_name].__module__.startswith(f"{__name__}._"):
        globals()[_name].__module__ = __name__

_restore_old_modules(
    {**globals(), "Evaluation": _Evaluation, "CrossValidatedClassifier": MeasureSearchCV}
)
