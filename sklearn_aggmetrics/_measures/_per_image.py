"""What operator="samples" averages in elementwise data: the labels of each image or sentence."""

import numpy as np

from .._counting import CountTable, ImageCells
from .._typing import Cells, Codes
from ..exceptions import listing

_WHAT = "With elementwise=True, operator='samples' and subset_accuracy score each image or sentence"


def images_of(table: CountTable) -> ImageCells:
    """Return the cells of each image, or say why they are unknown."""
    if table.dependence == "reweighted":
        raise ValueError(
            f"{_WHAT} as a whole, but prevalence reweights single entries. Leave it out. To make "
            "some images count more, use sample_weight=."
        )
    if isinstance(table.samples, ImageCells):
        return table.samples
    if table.samples is not None:
        raise ValueError(
            f"{_WHAT} as a whole, but this search pools the entries of all of them. Use a pooled "
            "value here, such as 'binary' or 'macro'. Only one threshold between two classes "
            "can be chosen by a mean over the images."
        )
    raise ValueError(
        f"{_WHAT} as a whole, and these counts lack the cells of each. They were saved by an "
        "earlier release, or were added to counts that are not elementwise or have another "
        "ordinal scale. Count the predictions again, with the same keywords for every batch."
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


def can_score_images(table: CountTable) -> bool:
    """Tell whether "samples" applies, so that a default list of operators may have it."""
    lacks_positive = has_two_classes(table) and not table.has_positive_class
    return not lacks_positive and table.dependence != "reweighted"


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
