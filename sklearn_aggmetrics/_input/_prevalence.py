"""``prevalence``: weights that give single-label data another class distribution."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Codes, Floats, Label, Labels
from ..exceptions import brief, listing
from ._codes import recode, sorted_classes
from ._containers import Argument
from ._frames import Coded
from ._labels import check_comparable, positions, read_labels
from ._options import Options
from ._samples import Prevalence, Samples
from ._schema import positive_class
from ._scores import has_fractions

_ROUNDED_SUM = 0.005  # how far from 1 the shares may add up to, after rounding


class ClassFactors(NamedTuple):
    """In place of a prevalence, for a part of the data: the weights found from all of it."""

    classes: Labels
    factors: Floats

    @classmethod
    def of(cls, given: Any, classes: Labels, totals: Floats, pos_label: Label) -> "ClassFactors":
        """Find the factors, given the total weight of each true class."""
        if not totals.any():
            return cls(classes, totals)
        wanted = class_shares(given, classes, totals, pos_label) * totals.sum()
        return cls(classes, np.divide(wanted, totals, out=np.zeros(len(totals)), where=totals > 0))


def check_reweightable(true: Argument, options: Options) -> None:
    task, tnorm = options.task, options.tnorm
    is_one_hot = task not in (None, "multilabel") and tnorm is None
    is_soft = tnorm is not None and has_fractions(true)
    if task == "multilabel" or is_soft or (true.is_matrix and not is_one_hot):
        raise ValueError(
            "prevalence needs one true class for each sample, but y_true is multilabel or soft. "
            "For one-hot rows pass task='multiclass'; otherwise reweight with sample_weight=."
        )


def class_totals(samples: Samples, true: Coded) -> tuple[Labels, Codes, Floats]:
    """Return the true classes, each sample's position among them, and their total weights."""
    seen = sorted_classes(true)
    codes = recode(true, seen).copy()
    return seen, codes, np.bincount(codes, samples.weights, len(seen)).astype(np.float64)


def with_prevalence(samples: Samples, true: Coded, given: Any, pos_label: Label) -> Samples:
    """Reweight the samples so that each true class has its share of the same total weight."""
    seen, codes, totals = class_totals(samples, true)
    if not totals.any():  # there is nothing to score, which has an error of its own
        return samples
    weights = samples.weights_of_one_copy
    if isinstance(given, ClassFactors):
        factors = given.factors[positions(given.classes, seen)][codes]
        return samples.with_weights(factors if weights is None else factors * weights)
    shares = class_shares(given, seen, totals, pos_label)
    prevalence = Prevalence(codes, shares, None if weights is None else weights.copy())
    return replace(samples, prevalence=prevalence).reweighted()


def class_shares(given: Any, classes: Labels, totals: Floats, pos_label: Label) -> Floats:
    """Return the wanted share of each class, given the total weight that it has in the truth."""
    present = classes[totals > 0]
    if isinstance(given, Mapping | pd.Series):
        names, shares = _read_mapping(given)
    else:
        names, shares = present, _read_positive_share(given, present, pos_label)
    check_comparable(names, "prevalence", classes, "y_true")
    if len(unnamed := present[positions(names, present) < 0]):
        raise ValueError(
            f"prevalence has no share for {listing(unnamed)}, which y_true holds. Give every "
            "class a share; 0 leaves a class's samples out."
        )
    if len(absent := names[(positions(present, names) < 0) & (shares > 0)]):
        raise ValueError(
            f"prevalence gives a share to {listing(absent)}, but y_true has no such sample with "
            "weight, so there is nothing to reweight. Pass data that has every class, or share "
            "the prevalence among the other classes."
        )
    return np.append(shares, 0.0)[positions(names, classes)]


def _read_mapping(given: Any) -> tuple[Labels, Floats]:
    pairs = list(given.items())
    names = read_labels([name for name, _ in pairs], "The keys of prevalence")
    for name, share in pairs:
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise ValueError(
                f"prevalence gives {brief(name)} the share {brief(share)}. Each share must be a "
                "number from 0 to 1; divide counts by their total."
            )
    shares = np.array([share for _, share in pairs], dtype=np.float64)
    if abs(shares.sum() - 1) > _ROUNDED_SUM:
        raise ValueError(
            f"The shares in prevalence add up to {shares.sum():g}, but must add up to 1. Give "
            "every class a share, and divide them by their total."
        )
    return names, shares / shares.sum()


def _read_positive_share(given: Any, present: Labels, pos_label: Label) -> Floats:
    if not isinstance(given, Real) or not 0 < float(given) < 1:
        found = brief(given) if np.isscalar(given) else f"a {type(given).__name__}"
        raise ValueError(
            "prevalence must be the positive class's share, between 0 and 1, or a dict from "
            f"each class to its share, not {found}."
        )
    if len(present) > 2:
        raise ValueError(
            f"prevalence is one number, but y_true has {len(present)} classes "
            f"({listing(present)}). Pass a dict from each class to its share."
        )
    if len(present) < 2:
        raise ValueError(
            f"y_true has only the class {listing(present)} with weight, so it can't be "
            "reweighted to another prevalence. Pass data that has both classes."
        )
    positive = positive_class(present, pos_label)
    share = float(given)
    return np.array([share if name == positive else 1 - share for name in present.tolist()])
