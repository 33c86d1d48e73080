"""The 21 core measures.

A measure's scoring strings, its row in the manual and its common tests follow from its entry
here. Its fallback is the value of a model with no skill: leaving undefined values out would
reward a model that predicts nothing.

Older pickles may name these functions in this module, so they keep their names.
"""

import numpy as np

from .._typing import Floats
from ._registry import builtin


@builtin(
    aliases=("sensitivity", "tpr", "hit_rate"),
    linear=((1, 0, 0, 0), (1, 0, 1, 0)),
    skew_invariant=True,
    fallback=0.0,
)
def recall(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the positives that are predicted positive."""
    return tp / (tp + fn)


@builtin(
    aliases=("tnr", "selectivity"),
    linear=((0, 0, 0, 1), (0, 1, 0, 1)),
    skew_invariant=True,
    tn_dependent_at_zero=True,
    fallback=0.0,
)
def specificity(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the negatives that are predicted negative."""
    return tn / (tn + fp)


@builtin(
    aliases=("miss_rate",),
    linear=((0, 0, 1, 0), (1, 0, 1, 0)),
    skew_invariant=True,
    greater_is_better=False,
    fallback=1.0,
)
def fnr(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """False negative rate: share of the positives that are missed."""
    return fn / (tp + fn)


@builtin(
    aliases=("fall_out",),
    linear=((0, 1, 0, 0), (0, 1, 0, 1)),
    skew_invariant=True,
    tn_dependent_at_zero=True,
    greater_is_better=False,
    fallback=1.0,
)
def fpr(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """False positive rate: share of the negatives that are predicted positive."""
    return fp / (fp + tn)


@builtin(aliases=("ppv",), linear=((1, 0, 0, 0), (1, 1, 0, 0)), fallback=0.0)
def precision(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the predicted positives that are positive."""
    return tp / (tp + fp)


@builtin(linear=((0, 0, 0, 1), (0, 0, 1, 1)), tn_dependent_at_zero=True, fallback=0.0)
def npv(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Negative predictive value: share of the predicted negatives that are negative."""
    return tn / (tn + fn)


@builtin(linear=((0, 1, 0, 0), (1, 1, 0, 0)), greater_is_better=False, fallback=1.0)
def fdr(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """False discovery rate: share of the predicted positives that are negative."""
    return fp / (tp + fp)


@builtin(
    "for",
    linear=((0, 0, 1, 0), (0, 0, 1, 1)),
    tn_dependent_at_zero=True,
    greater_is_better=False,
    fallback=1.0,
)
def false_omission_rate(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """False omission rate: share of the predicted negatives that are positive."""
    return fn / (fn + tn)


@builtin(aliases=("dice", "f_measure"), linear=((2, 0, 0, 0), (2, 1, 1, 0)), fallback=0.0)
def f1(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Harmonic mean of precision and recall."""
    return 2 * tp / (2 * tp + fp + fn)


@builtin(linear=((5, 0, 0, 0), (5, 1, 4, 0)), fallback=0.0)
def f2(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """F-measure in which recall matters twice as much as precision."""
    return 5 * tp / (5 * tp + fp + 4 * fn)


@builtin("f0.5", linear=((5, 0, 0, 0), (5, 4, 1, 0)), fallback=0.0)
def f_half(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """F-measure in which precision matters twice as much as recall."""
    return 5 * tp / (5 * tp + 4 * fp + fn)


@builtin(aliases=("iou", "csi", "tanimoto"), linear=((1, 0, 0, 0), (1, 1, 1, 0)), fallback=0.0)
def jaccard(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Intersection over union of the true and the predicted positives."""
    return tp / (tp + fp + fn)


@builtin(linear=((1, 0, 0, 1), (1, 1, 1, 1)), tn_dependent_at_zero=True, fallback=0.0)
def label_accuracy(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the yes-or-no decisions on a label that are right."""
    return (tp + tn) / (tp + fp + fn + tn)


@builtin(
    linear=((0, 1, 1, 0), (1, 1, 1, 1)),
    tn_dependent_at_zero=True,
    greater_is_better=False,
    fallback=1.0,
)
def error_rate(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the yes-or-no decisions on a label that are wrong."""
    return (fp + fn) / (tp + fp + fn + tn)


@builtin(skew_invariant=True, tn_dependent_at_zero=True, fallback=0.5)
def balanced_accuracy(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Mean of recall and specificity."""
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


@builtin(aliases=("g_mean", "geometric_mean"), skew_invariant=True, fallback=0.0)
def gmean(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Geometric mean of recall and specificity."""
    return np.sqrt(tp / (tp + fn) * (tn / (tn + fp)))


@builtin(
    aliases=("youden_j", "bookmaker"), skew_invariant=True, tn_dependent_at_zero=True, fallback=0.0
)
def informedness(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Recall plus specificity, less one."""
    return tp / (tp + fn) + tn / (tn + fp) - 1


@builtin(aliases=("deltap",), tn_dependent_at_zero=True, fallback=0.0)
def markedness(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Precision plus negative predictive value, less one."""
    return tp / (tp + fp) + tn / (tn + fn) - 1


@builtin(aliases=("matthews", "phi"), tn_dependent_at_zero=True, fallback=0.0)
def mcc(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Matthews correlation between the truth and the predictions."""
    # Two roots, since a product of all four margins can overflow under huge weights.
    return (tp * tn - fp * fn) / (np.sqrt((tp + fp) * (tp + fn)) * np.sqrt((tn + fp) * (tn + fn)))


@builtin(aliases=("cohen_kappa",), tn_dependent_at_zero=True, fallback=0.0)
def kappa(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Cohen's kappa: agreement beyond chance."""
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@builtin(fallback=0.0)
def fowlkes_mallows(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Geometric mean of precision and recall."""
    return np.sqrt(tp / (tp + fp) * (tp / (tp + fn)))
