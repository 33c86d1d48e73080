"""Checks on counts that were read from a file. Most numbers are stored twice, so damage shows."""

import numpy as np

from .._input._labels import check_comparable, real_classes
from ._confusion import sum_by
from ._table import CountTable, ImageCells, SampleCells


def check_table(table: CountTable) -> None:
    """Raise ``ValueError`` with the first fault, as a phrase."""
    _check_classes(table)
    _check_sums(table)
    _check_confusion(table)
    _check_images(table)


def _slack(table: CountTable) -> float:
    """Return how far two sums of the same weights can differ. Whole numbers add up exactly."""
    numbers = [table.cells, *(part.weights for part in (table.samples, table.confusion) if part)]
    total = table.cells.sum()
    is_exact = table.cells.sum(axis=0).max(initial=0) < 2**53 and not any(
        (n % 1).any() for n in numbers
    )
    if not is_exact:
        return float(1e-9 * total)
    # Fractional weights may add up to whole numbers, with a last digit rounded.
    return 0.0 if total < 2**53 and table.dependence is None else float(2**-46 * total)


def _check_classes(table: CountTable) -> None:
    n_labels, n_others = len(table.labels), len(real_classes(table.others))
    check_comparable(table.labels, "'labels'", table.others, "'other_classes'")
    if len(set(table.classes.tolist())) < n_labels + n_others:
        raise ValueError("'labels' and 'other_classes' overlap")
    if table.schema.has_missing_answers and not (table.schema.is_one_vs_rest and n_labels):
        raise ValueError(f"{table.task} counts of {n_labels} labels can't have missing predictions")
    fits = {
        "binary": n_labels + n_others <= 2 and (n_labels > 0 or n_others == 0),
        "multiclass": n_labels > 0 or n_others == 0,
        "multilabel": n_labels > 0 and n_others == 0,
        "ordinal": n_labels > 0 and n_others == 1,
    }
    if not fits[table.task]:
        raise ValueError(
            f"{table.task} counts can't have {n_labels} labels and {n_others} other classes"
        )
    if table.max_classes is not None and table.max_classes < n_labels + n_others:
        raise ValueError("there are more classes than 'max_classes' allows")


def _check_sums(table: CountTable) -> None:
    totals = table.cells.sum(axis=0)
    slack = _slack(table)
    has_one_total = table.task != "multilabel" and table.tnorm is None
    if has_one_total and len(totals) and np.ptp(totals) > slack:
        raise ValueError("the cells of the labels add up to different totals")
    if not isinstance(table.samples, SampleCells):
        return
    cells, weights = table.samples
    widths = cells.sum(axis=0)
    fit = widths <= len(totals) if table.task == "multilabel" else widths == len(totals)
    if not fit.all() or (cells != np.rint(cells)).any():
        raise ValueError(f"'rows' holds cells that no sample of {len(totals)} labels has")
    if table.task == "ordinal" and np.minimum(cells[1], cells[2]).any():
        raise ValueError("'rows' holds cells that no pair of ordinal classes has")
    if np.abs(cells @ weights - table.cells.sum(axis=1)).max() > slack:
        raise ValueError("'rows' and 'cells' add up to different totals")


def _check_confusion(table: CountTable) -> None:
    if table.confusion is None:
        return
    if table.task == "multilabel" or table.tnorm is not None:
        raise ValueError("multilabel and soft counts have no 'confusion'")
    true, predicted, weights = table.confusion
    size, m = len(table.classes), len(table.labels)
    tp, fp, fn, _ = table.cells
    both = np.minimum(true, predicted) if table.task == "ordinal" else true
    in_both = weights if table.task == "ordinal" else weights * (true == predicted)
    for codes, own, cells in (
        (both, in_both, tp),
        (true, weights, tp + fn),
        (predicted, weights, tp + fp),
    ):
        sums = sum_by(own, codes, size)
        sums = sums[::-1].cumsum()[-2::-1] if table.task == "ordinal" else sums[:m]
        if np.abs(sums - cells).max(initial=0) > _slack(table):
            raise ValueError("'confusion' and 'cells' add up to different totals")
    if m and abs(weights.sum() - table.cells[:, 0].sum()) > _slack(table):
        raise ValueError("'confusion' and 'cells' add up to different totals")


def _check_images(table: CountTable) -> None:
    if not isinstance(table.samples, ImageCells):
        return
    image, label, cells, sizes, weights = table.samples
    n_classes, n_labels = len(table.classes), len(table.labels)
    if (np.diff(image) < 0).any() or len(np.unique(image * n_classes + label)) < len(image):
        raise ValueError("'images' is out of order, or lists a label of one image twice")
    fit = (cells.sum(axis=0) == sizes[image]).all() and cells[:3].any(axis=0).all()
    if table.schema.is_one_vs_rest:  # each entry has one true class, and one predicted
        totals = (sum_by(cells[0] + errors, image, len(sizes)) for errors in cells[1:3])
        fit = fit and all((total == sizes).all() for total in totals)
    if not fit or (cells % 1).any():
        raise ValueError("'images' holds cells that no image of its size has")
    by_label = sum_by(cells[:3] * weights[image], label, n_classes)[:, :n_labels]
    sums = np.vstack([by_label, weights @ sizes - by_label.sum(axis=0)])
    if np.abs(sums - table.cells).max(initial=0) > _slack(table):
        raise ValueError("'images' and 'cells' add up to different totals")
