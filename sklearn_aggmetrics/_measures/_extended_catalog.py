"""Further built-in formulas. Their names yield to a user's, and default tables leave them out.

Those with a pole have no fallback, so that a scorer smooths them.
"""

from dataclasses import replace
from functools import partial

from .._typing import Floats
from ._formula import Formula
from ._measure import Measure
from ._registry import builtin

extended = partial(builtin, extended=True)


@extended(linear=((2, 0, 0, 0), (2, 1, 1, 0)), fallback=0.0)
def fbeta(tp: Floats, fp: Floats, fn: Floats, tn: Floats, *, beta: float = 1) -> Floats:
    """F-measure in which recall matters beta times as much as precision."""
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + fp + beta**2 * fn)


@extended(linear=((2, 0, 0, 0), (2, 1, 1, 0)), fallback=0.0)
def tversky(
    tp: Floats, fp: Floats, fn: Floats, tn: Floats, *, alpha: float = 0.5, beta: float = 0.5
) -> Floats:
    """Tversky index, which weighs false positives by alpha and false negatives by beta."""
    return tp / (tp + alpha * fp + beta * fn)


@extended(linear=((1, -1, 0, 0), (1, 1, 1, 1)), tn_dependent_at_zero=True, fallback=0.0)
def net_benefit(
    tp: Floats, fp: Floats, fn: Floats, tn: Floats, *, threshold: float = 0.5
) -> Floats:
    """Net benefit of decision curve analysis, by default at the threshold that decides."""
    return (tp - fp * threshold / (1 - threshold)) / (tp + fp + fn + tn)


def follows_threshold(measure: Measure) -> bool:
    """Tell whether this is the net benefit, with no threshold of its own."""
    return measure.fn.function is net_benefit


def at_threshold(measure: Measure, threshold: float | None) -> Measure:
    """Give the net benefit the threshold that decides, which is NaN if there is no such one."""
    if threshold is None or not follows_threshold(measure):
        return measure
    if not 0 <= threshold < 1:
        raise ValueError(
            "net_benefit weighs a false alarm by the odds of the risk at which one would just "
            "act, and here no single threshold between 0 and 1 tells that risk. Set it, as with "
            "get_measure('net_benefit').with_params(threshold=0.2)."
        )
    formula = Formula(partial(net_benefit, threshold=threshold), vectorized=True)
    linear = (1, -threshold / (1 - threshold), 0, 0), (1, 1, 1, 1)
    properties = replace(measure.properties, linear=linear)
    return Measure(measure.name, formula, properties, fallback=measure.fallback)


@extended(fallback=1.0)
def lift(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Precision as a multiple of the prevalence."""
    return tp / (tp + fp) * ((tp + fp + fn + tn) / (tp + fn))


@extended(skew_invariant=True, fallback=None)
def dor(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Diagnostic odds ratio."""
    return tp / fn * (tn / fp)


@extended(skew_invariant=True, fallback=None)
def lr_plus(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Positive likelihood ratio: recall over the false positive rate."""
    return tp / (tp + fn) / (fp / (fp + tn))


@extended(skew_invariant=True, tn_dependent_at_zero=True, greater_is_better=False, fallback=None)
def lr_minus(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Negative likelihood ratio: the false negative rate over specificity."""
    return fn / (tp + fn) / (tn / (fp + tn))


@extended(tn_dependent_at_zero=True, fallback=0.0)
def ets(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Equitable threat score: the Jaccard index, less the hits that chance would give."""
    return (tp * tn - fp * fn) / (tp * tn - fp * fn + (fp + fn) * (tp + fp + fn + tn))


@extended(fallback=0.0)
def p4(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Harmonic mean of precision, recall, specificity and negative predictive value."""
    return 4 * tp * tn / (4 * tp * tn + (tp + tn) * (fp + fn))


@extended(
    linear=((1, 0, 1, 0), (1, 1, 1, 1)),
    tn_dependent_at_zero=True,
    greater_is_better=None,
    fallback=None,
)
def prevalence(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the samples that are positive."""
    return (tp + fn) / (tp + fp + fn + tn)


@extended(
    linear=((1, 1, 0, 0), (1, 1, 1, 1)),
    tn_dependent_at_zero=True,
    greater_is_better=None,
    fallback=None,
)
def selection_rate(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    """Share of the samples that are predicted positive."""
    return (tp + fp) / (tp + fp + fn + tn)
