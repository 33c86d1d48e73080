"""A drop-in for ``sklearn.metrics``.

The 16 functions that are based on confusion counts use this package's faster counting, and behave
like those of the installed scikit-learn. Its other names are re-exported. Each measure that
scikit-learn lacks, including custom ones, has a function ``<name>_score``.
"""

import sys as _sys

import sklearn.metrics as _sklearn_metrics
from sklearn.metrics import *  # noqa: F403
from sklearn.metrics import cluster, pairwise

from ..exceptions import brief
from ..exceptions import did_you_mean as _did_you_mean
from . import _measure_scores
from ._accuracy import accuracy_score, hamming_loss, zero_one_loss
from ._averaged import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from ._confusion import (
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    confusion_matrix,
    matthews_corrcoef,
    multilabel_confusion_matrix,
)
from ._dispatch import AveragedScore as _AveragedScore
from ._measure_scores import MeasureScore as MeasureScore  # pickles name it here
from ._report import classification_report

# Written out, so that editors and type checkers see them. A test compares them with the registry.
error_rate_score = _measure_scores.builtin_score("error_rate")
f0_5_score = _measure_scores.builtin_score("f0.5")
f2_score = _measure_scores.builtin_score("f2")
fdr_score = _measure_scores.builtin_score("fdr")
fnr_score = _measure_scores.builtin_score("fnr")
for_score = _measure_scores.builtin_score("for")
fpr_score = _measure_scores.builtin_score("fpr")
gmean_score = _measure_scores.builtin_score("gmean")
informedness_score = _measure_scores.builtin_score("informedness")
kappa_score = _measure_scores.builtin_score("kappa")
label_accuracy_score = _measure_scores.builtin_score("label_accuracy")
markedness_score = _measure_scores.builtin_score("markedness")
mcc_score = _measure_scores.builtin_score("mcc")
npv_score = _measure_scores.builtin_score("npv")
specificity_score = _measure_scores.builtin_score("specificity")

__all__ = [
    "accuracy_score",
    "balanced_accuracy_score",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "error_rate_score",
    "f0_5_score",
    "f1_score",
    "f2_score",
    "fbeta_score",
    "fdr_score",
    "fnr_score",
    "for_score",
    "fpr_score",
    "gmean_score",
    "hamming_loss",
    "informedness_score",
    "jaccard_score",
    "kappa_score",
    "label_accuracy_score",
    "markedness_score",
    "matthews_corrcoef",
    "mcc_score",
    "multilabel_confusion_matrix",
    "npv_score",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "specificity_score",
    "zero_one_loss",
]
__all__ += _sklearn_metrics.__all__  # in a form that type checkers follow
__all__[:] = sorted(set(__all__))

# So that ``from sklearn_aggmetrics.metrics.pairwise import ...`` works too.
_sys.modules[f"{__name__}.cluster"] = cluster
_sys.modules[f"{__name__}.pairwise"] = pairwise


def __getattr__(name: str) -> _AveragedScore:
    measure = _measure_scores.registered_scores().get(name)
    if measure is None:
        hint = _did_you_mean(name, __dir__()) if name.endswith("_score") else ""
        raise AttributeError(f"module {brief(__name__)} has no attribute {brief(name)}.{hint}")
    return MeasureScore(measure, name)


def __dir__() -> list[str]:
    names = filter(str.isidentifier, _measure_scores.registered_scores())
    return sorted({*globals(), *names})
