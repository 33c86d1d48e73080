"""The parts of their docstrings that the functions of the drop-in share."""

import inspect
import re

from .._measures import Measure

# A name with a prefix applies to one function, or to the <name>_score that scikit-learn lacks.
_PARAMETERS = """
y_true : array-like or sparse matrix
    The true label of each sample. Multilabel data is a 0/1 matrix.
y_pred : array-like or sparse matrix
    The predicted label of each sample. Multilabel data is a 0/1 matrix.
single_label.y_true : array-like of shape (n_samples,)
    The true class of each sample.
single_label.y_pred : array-like of shape (n_samples,)
    The predicted class of each sample.
y1 : array-like
    The labels that the first rater gave.
y2 : array-like
    The labels that the second rater gave.
labels : array-like
    The labels to include, in order. For a matrix they are column numbers. By default, all that
    occur on either side, sorted.
class_likelihood_ratios.labels : array-like
    The negative class, then the positive class. By default, the two classes, sorted.
pos_label : label
    The class to score if ``average="binary"``, which ignores ``labels``. By default it is 1.
average : {"binary", "micro", "macro", "weighted", "samples"} or None
    "binary" scores ``pos_label`` alone, and "micro" pools the counts of all labels. "macro" is the
    mean of the labels' one-vs-rest values, and "weighted" weights that mean by support. "samples"
    is the mean over the samples. None gives a value for each label.
sample_weight : array-like of shape (n_samples,)
    The weight of each sample.
zero_division : "warn", 0, 1 or NaN
    The value to use where a denominator is 0. "warn" uses 0 and warns. NaN leaves the value out
    of an average.
jaccard_score.zero_division : "warn", 0 or 1
    The value to use where the denominator is 0. "warn" uses 0 and warns.
<name>_score.zero_division : "warn" or float
    The value to use where the formula is undefined. NaN leaves it out of the average. "warn" uses
    the measure's fallback value, or else leaves it out, and warns.
beta : float
    How many times as much recall matters as precision.
warn_for : list, tuple or set
    The measures that warn when they are undefined.
normalize : bool
    If False, return the number of samples and not their share.
confusion_matrix.normalize : {"true", "pred", "all"} or None
    Divide by the total of each true class, of each predicted class, or of all samples.
samplewise : bool
    If True, count each sample of multilabel data and not each label.
adjusted : bool
    If True, rescale so that chance scores 0 and a perfect model 1.
weights : {"linear", "quadratic"} or None
    How the cost of a disagreement grows with the distance between the positions of the two
    labels. With None, all disagreements cost the same.
replace_undefined_by : float
    The value to return if the result is undefined.
class_likelihood_ratios.replace_undefined_by : float or dict
    The value to return for an undefined ratio. A dict has the keys "LR+" and "LR-".
raise_warning : bool
    Whether to warn if a ratio is undefined.
target_names : array-like of str
    The names to show for the labels, in their order.
digits : int
    The number of decimals in the text.
output_dict : bool
    If True, return a dict of unrounded values and not text.
"""
_DESCRIPTIONS = {
    name: (kind, text)
    for name, kind, text in re.findall(r"(\S+) : (.+)\n((?:    .+\n)+)", _PARAMETERS)
}
_SINGLE_LABEL_ONLY = (
    "balanced_accuracy_score",
    "class_likelihood_ratios",
    "confusion_matrix",
    "matthews_corrcoef",
)

_SCORE = """{summary}

Returns
-------
score : float or ndarray of shape (n_labels,)
    The average, or each label's value if ``average`` is None.
"""
_EXAMPLE = """
Examples
--------
>>> from sklearn_aggmetrics.metrics import {name}
>>> print(round({name}([0, 0, 0, 1, 1], [0, 0, 1, 1, 0]), 3))
{value}
"""


def describe_score(measure: Measure, name: str, *, with_example: bool) -> str:
    """Write the docstring of a measure's function, all but its parameters."""
    summary = measure.fn.function.__doc__ if measure.builtin else None
    text = _SCORE.format(summary=summary or f"Compute the measure {measure.name!r}.")
    if with_example:
        text += _EXAMPLE.format(name=name, value=round(measure.fn(1, 1, 1, 2), 3))
    return text


def with_parameters(docstring: str, note: str, name: str, signature: inspect.Signature) -> str:
    """Put a note, and a section on the parameters of the signature, before "Returns"."""
    prefixes = [f"{name}.", "single_label.", ""] if name in _SINGLE_LABEL_ONLY else [f"{name}.", ""]
    section = f"{note}\n\nParameters\n----------\n"
    for parameter in signature.parameters.values():
        found = (_DESCRIPTIONS.get(prefix + parameter.name) for prefix in prefixes)
        unknown = "object", f"    Passed to ``sklearn.metrics.{name}``.\n"  # of a later release
        kind, text = next(filter(None, found), unknown)
        default = "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
        section += f"{parameter.name} : {kind}{default}\n{text}"
    return inspect.cleandoc(docstring).replace("Returns\n---", f"{section}\nReturns\n---", 1)
