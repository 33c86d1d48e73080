"""The parameters that the drop-in functions share, each described once."""

import inspect
import textwrap

_LABELS = "array-like or sparse matrix"

# By parameter, or by "function.parameter" where one function differs: (type, description).
_PARAMETERS = {
    "y_true": (_LABELS, "The true label of each sample."),
    "y_pred": (_LABELS, "The predicted label of each sample."),
    "y1": ("array-like", "The labels that the first rater gave."),
    "y2": ("array-like", "The labels that the second rater gave."),
    "labels": (
        "array-like",
        "The labels to include, in order. By default, all that occur on either side, sorted.",
    ),
    "class_likelihood_ratios.labels": (
        "array-like",
        "The negative class, then the positive class. By default, the two classes, sorted.",
    ),
    "pos_label": ("label", 'The class to score if ``average="binary"``.'),
    "average": (
        '{"binary", "micro", "macro", "weighted", "samples"} or None',
        '"binary" scores ``pos_label`` alone, and "micro" pools the counts of all labels. "macro" '
        'is the mean of the labels\' one-vs-rest values, and "weighted" weights that mean by '
        'support. "samples" is the mean over the samples. None gives a value for each label.',
    ),
    "sample_weight": ("array-like of shape (n_samples,)", "The weight of each sample."),
    "zero_division": (
        '"warn", 0, 1 or NaN',
        'The value to use where a denominator is 0. "warn" uses 0 and warns. NaN leaves the '
        "value out of an average.",
    ),
    "jaccard_score.zero_division": (
        '"warn", 0 or 1',
        'The value to use where the denominator is 0. "warn" uses 0 and warns.',
    ),
    "beta": ("float", "How many times as much recall matters as precision."),
    "warn_for": ("list, tuple or set", "The measures that warn when they are undefined."),
    "normalize": ("bool", "If False, return the number of samples and not their share."),
    "confusion_matrix.normalize": (
        '{"true", "pred", "all"} or None',
        "Divide by the total of each true class, of each predicted class, or of all samples.",
    ),
    "samplewise": ("bool", "If True, count each sample of multilabel data and not each label."),
    "adjusted": ("bool", "If True, rescale so that chance scores 0 and a perfect model 1."),
    "weights": (
        '{"linear", "quadratic"} or None',
        "How the cost of a disagreement grows with the distance between the positions of the two "
        "labels. With None, all disagreements cost the same.",
    ),
    "replace_undefined_by": ("float", "The value to return if the result is undefined."),
    "class_likelihood_ratios.replace_undefined_by": (
        "float or dict",
        'The value to return for an undefined ratio. A dict has the keys "LR+" and "LR-".',
    ),
    "raise_warning": ("bool", "Whether to warn if a ratio is undefined."),
    "target_names": ("array-like of str", "The names to show for the labels, in their order."),
    "digits": ("int", "The number of decimals in the text."),
    "output_dict": ("bool", "If True, return a dict of unrounded values and not text."),
}
_SINGLE_LABEL_ONLY = (
    "balanced_accuracy_score",
    "class_likelihood_ratios",
    "confusion_matrix",
    "matthews_corrcoef",
)
_NEXT_SECTION = "Returns\n-------"


def with_parameters(docstring: str, name: str, signature: inspect.Signature) -> str:
    """Add a section for the parameters that the installed scikit-learn gives this function."""
    lines = ["Parameters", "----------"]
    for parameter in signature.parameters.values():
        kind, text = _PARAMETERS.get(f"{name}.{parameter.name}") or _PARAMETERS.get(
            parameter.name, ("object", f"Passed to ``sklearn.metrics.{name}``.")
        )
        if kind == _LABELS and name in _SINGLE_LABEL_ONLY:
            kind = "array-like of shape (n_samples,)"
        elif kind == _LABELS:
            text += " Multilabel data is a 0/1 matrix."
        default = "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
        lines.append(f"{parameter.name} : {kind}{default}")
        lines.append(textwrap.indent(textwrap.fill(text, 88), "    "))
    section = "\n".join(lines)
    return inspect.cleandoc(docstring).replace(_NEXT_SECTION, f"{section}\n\n{_NEXT_SECTION}", 1)
