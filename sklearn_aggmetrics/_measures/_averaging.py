"""A count table and a measure as a number: the operators, and the rules for undefined values.

``score_table`` applies the formula to each label, sample or image, puts the rule's value where it
is undefined, and takes the mean. Nothing here warns.
"""

import math
from functools import partial
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._counting import CountTable, ImageCells, Parts, SampleCells
from .._input import UNIT_WEIGHTS, SampleWeights
from .._typing import Array, Bools, Cells, Codes, Floats
from ..exceptions import brief, did_you_mean, listing
from ._column_formula import ColumnFormula
from ._matrix_formula import MatrixFormula
from ._measure import Measure
from ._smoothing import smooth, smooth_matrix, smooth_sums

Undefined: TypeAlias = (
    Literal["warn", "fallback", "smooth", "smooth_warn", "exclude", "propagate"] | float
)

AVERAGES = ("micro", "macro", "weighted", "samples")
OPERATORS = ("binary", *AVERAGES)
OPERATOR_SPELLINGS = (*OPERATORS, "exemplar", "overall", "auto")
_RULES = ("warn", "fallback", "smooth", "smooth_warn", "exclude", "propagate")
_WITH_FALLBACK = ("warn", "fallback", "smooth_warn")

# On several classes people mean by these names a measure of the whole matrix.
MEAN_OTHERWISE = ("balanced_accuracy", "error_rate")
# Measures of the whole matrix, and the formulas for each label that are easily taken for them.
_PER_LABEL = {
    "matthews_corrcoef": "mcc",
    "multiclass_kappa": "kappa",
    "accuracy": "label_accuracy",
    "multiclass_balanced_accuracy": "balanced_accuracy",
    "multiclass_error_rate": "error_rate",
}

_BY_IMAGE = (
    "With elementwise=True, operator='samples' and subset_accuracy score each image or sentence "
    "as a whole"
)


class Aggregate(NamedTuple):
    value: Floats  # the leading axes of the cells; under operator None, their labels too
    undefined: Bools  # the labels or samples that count, and at which the formula is undefined


def read_operator(operator: object) -> str | None:
    """Return an operator's one spelling."""
    if operator is None:
        return None
    if isinstance(operator, str) and operator in OPERATOR_SPELLINGS:
        return "samples" if operator == "exemplar" else operator
    raise ValueError(
        f"Unknown operator {brief(operator)}.{did_you_mean(operator, OPERATORS)} Choose 'auto', "
        "'binary', 'micro', 'macro', 'weighted' or 'samples', or None for a value per label."
    )


def operator_for(measure: Measure, operator: object) -> str | None:
    """Read the operator of one measure. A measure of the whole matrix has only "overall"."""
    operator = read_operator(operator)
    if measure.fn.input == "matrix":
        if operator not in ("binary", "auto", "overall"):
            other = _PER_LABEL.get(measure.name)
            hint = f" For a one-vs-rest version, use {other!r}." if other else ""
            raise ValueError(
                f"{measure.name} is a measure of the whole confusion matrix, so "
                f"operator={operator!r} does not apply. Leave the operator out.{hint}"
            )
        return "overall"
    if measure.fn.input == "columns":
        if operator not in ("binary", "auto"):
            raise ValueError(
                f"{measure.name} has columns, whose amounts belong to the positive one of two "
                f"classes, so operator={operator!r} does not apply. Leave the operator out."
            )
        return "binary"
    if operator == "overall":
        raise ValueError(
            f"{measure.name} is a formula for each label, so operator='overall' does not apply. "
            "Choose 'binary', 'micro', 'macro', 'weighted' or 'samples'."
        )
    return operator


def check_undefined(undefined: object) -> None:
    if isinstance(undefined, str):
        if undefined in _RULES:
            return
    elif isinstance(undefined, Real) and not isinstance(undefined, bool):
        if math.isfinite(undefined):
            return
        if math.isnan(undefined):
            raise ValueError(
                "undefined=nan is ambiguous. Pass 'exclude' to leave undefined values out of "
                "the mean, as scikit-learn's zero_division=nan does, or 'propagate' to get NaN."
            )
    raise ValueError(
        f"Unknown rule undefined={brief(undefined)}.{did_you_mean(undefined, _RULES)} Choose "
        "'warn', 'fallback', 'smooth', 'exclude' or 'propagate', or a finite number to use in "
        "place of undefined values."
    )


def is_smoothed(measure: Measure, undefined: Undefined) -> bool:
    """Tell whether a rule gives a measure's undefined values a smoothed value."""
    return undefined == "smooth" or (undefined == "smooth_warn" and measure.fallback is None)


def parts_for(measure: Measure, operator: str | None) -> Parts:
    """Return the parts of a count table that a measure needs under an operator."""
    if isinstance(measure.fn, MatrixFormula):
        return measure.fn.parts
    if isinstance(measure.fn, ColumnFormula):
        return tuple(measure.fn.channels)
    if operator in ("auto", None) and measure.name in MEAN_OTHERWISE:
        return ("class_cells",)
    return ("samples",) if operator == "samples" else ()


def score_table(
    table: CountTable, measure: Measure, operator: str | None, undefined: Undefined
) -> Aggregate:
    """Apply a measure to a table, without warning. The value has the shape of the batch."""
    if isinstance(measure.fn, MatrixFormula):
        return _of_whole_matrix(table, measure, measure.fn, undefined)
    if isinstance(measure.fn, ColumnFormula):
        cells = cells_with_sums(table, measure.name, measure.fn)
        return aggregate(cells, measure, "binary", undefined, None, table.weights)
    if operator == "samples" and table.is_elementwise:
        return _mean_over_images(table, measure, undefined)
    try:
        cells, sample_weights = averaged_cells(table, operator)
    except ValueError as error:
        whole = [name for name, own in _PER_LABEL.items() if own == measure.name]
        if whole and table.task != "multilabel" and len(table.classes) > 2:
            raise ValueError(
                f"{error} For one value of the whole matrix, use {brief(whole[0])}."
            ) from None
        raise
    return aggregate(cells, measure, operator, undefined, sample_weights, table.weights)


def averaged_cells(table: CountTable, operator: str | None) -> tuple[Cells, Floats | None]:
    """Return the cells that an operator averages over, and the weights of the samples."""
    if operator == "samples":
        assert isinstance(table.samples, SampleCells)  # images have no single set of cells
        return table.samples
    return (table.positive_cells() if operator == "binary" else table.cells), None


def cells_with_sums(table: CountTable, name: str, formula: ColumnFormula) -> Cells:
    """Return the cells of the positive class, followed by the sums of each channel."""
    if not table.has_positive_class and table.task != "binary":
        raise ValueError(
            f"{name} has columns, so it serves two classes, but the data is {table.task}. "
            "Score one class against the rest, or give each confusion a cost with cost_measure."
        )
    cells, sums = table.positive_cells(), table.sums or {}
    if not sums.keys() >= set(formula.channels):
        raise formula.needs_samples_error()
    return np.concatenate([cells, *(sums[channel][..., None] for channel in formula.channels)])


def aggregate(
    cells: Cells,
    measure: Measure,
    operator: str | None,
    undefined: Undefined,
    sample_weights: Floats | None = None,
    weights_summary: SampleWeights = UNIT_WEIGHTS,
) -> Aggregate:
    """Apply a measure to cells and average over their last axis, without warning.

    That axis holds the labels. Under "binary" it holds the positive class alone, and under
    "samples" the samples, which ``sample_weights`` weighs.
    """
    if operator == "micro":
        cells = cells.sum(axis=-1, keepdims=True)
    # The cells of one sample count its labels, whatever the sample weighs.
    weights = UNIT_WEIGHTS if operator == "samples" else weights_summary
    each = values_of(cells, measure, undefined, weights)
    return average(each, cells, operator, undefined, sample_weights)


def values_of(
    cells: Cells, measure: Measure, undefined: Undefined, weights: SampleWeights = UNIT_WEIGHTS
) -> Aggregate:
    """Apply a measure to each set of four cells, and the rule where it is undefined."""
    values = measure.fn.on_cells(cells)
    missing = np.isnan(values)
    if np.count_nonzero(missing):
        values[missing] = replacements(cells[:, missing], measure, undefined, weights)
    return Aggregate(values, missing)


def replacements(
    cells: Cells, measure: Measure, undefined: Undefined, weights: SampleWeights
) -> Floats | float:
    """Return what a rule puts in place of the undefined values of (4, n) cells, or NaN."""
    if not isinstance(undefined, str):
        return undefined
    if undefined in ("smooth", "smooth_warn"):
        fallback = measure.fallback if undefined == "smooth_warn" else None
        method = smooth_sums if measure.fn.input == "columns" else smooth
        return method(measure.fn, measure.sign, cells, weights, fallback)
    if undefined in ("warn", "fallback") and measure.fallback is not None:
        return measure.fallback
    return math.nan


def average(
    each: Aggregate,
    cells: Cells,
    operator: str | None,
    undefined: Undefined,
    sample_weights: Floats | None,
) -> Aggregate:
    """Take the mean of the values of these cells over the last axis."""
    values, missing = each
    any_missing = np.count_nonzero(missing)
    if operator in ("binary", "micro"):
        return Aggregate(values[..., 0], missing)

    # A label with nothing observed, like a sample of weight 0, is as good as absent.
    present: Bools = np.logical_or.reduce(cells) if sample_weights is None else sample_weights > 0
    if operator is None:
        return Aggregate(np.where(present, values, np.nan), missing & present)
    is_plain = operator == "macro" and sample_weights is None and not any_missing
    if is_plain and np.count_nonzero(present) == present.size > 0:
        # The usual case. On a small fold the steps below take as long as the counting.
        return Aggregate(np.add.reduce(values, -1) / values.shape[-1], missing)
    weights: Array = present if sample_weights is None else sample_weights
    if operator == "weighted":
        weights = _or_plain(cells[0] + cells[2], present)
    missing = missing & (weights > 0)
    if any_missing:
        defined = ~np.isnan(values)
        weights = weights * defined
        if operator == "weighted":
            weights = _or_plain(weights, present & defined)
        values = np.where(weights > 0, values, 0.0)  # NaN or infinity times 0 would be NaN
    with np.errstate(invalid="ignore"):
        mean = (values * weights).sum(axis=-1) / weights.sum(axis=-1)
    if undefined == "propagate":
        mean = np.where(missing.any(axis=-1), np.nan, mean)
    return Aggregate(mean, missing)


def _or_plain(weights: Floats, present: Bools) -> Floats:
    """With no support at all, the weighted mean is the plain one, as in scikit-learn."""
    return np.where(weights.any(axis=-1, keepdims=True), weights, present)


def _of_whole_matrix(
    table: CountTable, measure: Measure, formula: MatrixFormula, undefined: Undefined
) -> Aggregate:
    values = formula.on_table(table)
    missing = np.isnan(values)
    if missing.any():
        replacement = measure.fallback if undefined in _WITH_FALLBACK else undefined
        if formula.vectorized and undefined == "smooth":
            replacement = measure.fallback  # for the built-in ones that is the limit
        if isinstance(replacement, float | Real):
            values = np.where(missing, replacement, values)
        elif undefined in ("smooth", "smooth_warn"):
            then = partial(smooth_matrix, formula, measure.sign, table.weights)
            values = formula.on_table(table, then)
    return Aggregate(values, missing[..., None])


def _mean_over_images(table: CountTable, measure: Measure, undefined: Undefined) -> Aggregate:
    values, missing = image_values(table, measure, undefined)
    weights = images_of(table).weights
    is_left_out, is_infinite = np.isnan(values), np.isinf(values)
    with np.errstate(invalid="ignore"):
        total = weights @ np.where(is_left_out | is_infinite, 0.0, values)
        # Infinity times a weight of 0 would be NaN.
        total = total + np.where(weights[..., is_infinite] > 0, values[is_infinite], 0).sum(axis=-1)
        mean = total / (weights @ ~is_left_out)
    missing = missing & (weights > 0)
    if undefined == "propagate":
        mean = np.where(missing.any(axis=-1), np.nan, mean)
    return Aggregate(mean, missing)


def image_values(table: CountTable, measure: Measure, undefined: Undefined) -> Aggregate:
    """Return the value of each image of elementwise data: NaN if all its labels are left out.

    A label that is empty in truth and prediction is no fault of the model or of the data. So
    where the measure is undefined on it, it is left out unless the rule is a number.
    """
    image, cells, n_empty = occupied_labels(table)
    sizes = images_of(table).sizes
    values, missing = values_of(cells, measure, undefined)
    distinct_sizes, which = np.unique(sizes, return_inverse=True)
    empty_cells = np.outer([0, 0, 0, 1], distinct_sizes)
    rule: Undefined = "exclude" if isinstance(undefined, str) else undefined
    empty_values = values_of(empty_cells, measure, rule).value[which]

    owners = np.concatenate([image, np.arange(len(sizes))])
    terms = np.concatenate([values, empty_values])
    n_labels = np.concatenate([np.ones(len(image)), n_empty]) * ~np.isnan(terms)
    sums = np.bincount(owners, np.where(n_labels > 0, terms, 0.0) * n_labels)
    with np.errstate(invalid="ignore"):
        means = sums / np.bincount(owners, n_labels)
    return Aggregate(means, np.bincount(image[missing], minlength=len(sizes)) > 0)


def occupied_labels(table: CountTable) -> tuple[Codes, Cells, Codes]:
    """Return the image and the cells of each scored label that is true or predicted in one.

    Also return for each image the number of scored labels that are neither.
    """
    image, label, cells, sizes, _ = images_of(table)
    if has_two_classes(table):
        positive = _positive_cells(table)
        is_occupied = np.asarray(positive[:3].any(axis=0))
        return np.flatnonzero(is_occupied), positive[:, is_occupied], 1 - is_occupied
    is_scored = label < len(table.labels)
    n_occupied = np.bincount(image[is_scored], minlength=len(sizes))
    return image[is_scored], cells[:, is_scored], len(table.labels) - n_occupied


def _positive_cells(table: CountTable) -> Cells:
    if table.pos_label is None and not table.has_positive_class:
        raise ValueError(
            f"The classes are {listing(table.classes)}, so operator='samples' scores the positive "
            "one in each image or sentence, but none is positive by default. Name it with "
            "pos_label=. If there are more classes than these, pass all that count as labels=."
        )
    image, label, cells, sizes, _ = images_of(table)
    dense = np.zeros((4, len(sizes), len(table.classes)))
    dense[3] = sizes[:, None]
    dense[:, image, label] = cells
    return table.positive_cells(dense[..., : len(table.labels)])[..., 0]


def images_of(table: CountTable) -> ImageCells:
    """Return the cells of each image, or say why they are unknown."""
    if table.dependence == "reweighted":
        raise ValueError(
            f"{_BY_IMAGE}, but prevalence reweights single entries. Leave it out. To make some "
            "images count more, use sample_weight=."
        )
    if isinstance(table.samples, ImageCells):
        return table.samples
    if table.samples is not None:
        raise ValueError(
            f"{_BY_IMAGE}, but this search pools the entries of all of them. Use a pooled value "
            "here, such as 'binary' or 'macro'. Only one threshold between two classes can be "
            "chosen by a mean over the images."
        )
    raise ValueError(
        f"{_BY_IMAGE}, and these counts lack the cells of each. They were saved by an earlier "
        "release, or were added to counts that are not elementwise or have another ordinal scale. "
        "Count the predictions again, with the same keywords for every batch."
    )


def has_two_classes(table: CountTable) -> bool:
    """Tell whether an image's value is that of the positive class, and not a mean over labels."""
    if not table.schema.is_one_vs_rest:
        return False
    if not table.schema.are_labels_given:
        # With further classes, a positive one is known only if those are invalid answers.
        is_invalid = len(table.classes) > 2 and table.has_positive_class
        return table.task == "binary" or (is_invalid and table.max_classes is None)
    if len(table.labels) != 2:
        return False
    if table.pos_label is not None:
        return table.task == "binary" or table.has_positive_class
    # labels=[1, 2] omits the background, whether or not this batch has any.
    omits_zero = all(isinstance(label, int) and label > 0 for label in table.labels.tolist())
    return table.task == "binary" and not omits_zero


def has_stray_classes(table: CountTable) -> bool:
    """Tell whether only the predictions keep masks from being those of one positive class."""
    is_open = not table.schema.are_labels_given and table.max_classes is None
    if not (table.is_elementwise and table.schema.is_one_vs_rest and is_open):
        return False
    if table.tnorm is not None or table.labels.dtype.kind not in "iu" or has_two_classes(table):
        return False
    return table.task == "multiclass" and set(table.labels[table.is_true].tolist()) <= {0, 1}


def can_score_images(table: CountTable) -> bool:
    """Tell whether "samples" applies, so that a default list of operators may have it."""
    lacks_positive = has_two_classes(table) and not table.has_positive_class
    lacks_positive = lacks_positive or has_stray_classes(table)
    return not lacks_positive and table.dependence != "reweighted"
