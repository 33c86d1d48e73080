"""A fitted classifier's scores, whatever form it gives them in."""

from typing import Any

import numpy as np

from .._input._containers import dense
from .._input._labels import as_labels, read_pos_label
from .._input._schema import positive_class, thresholded_class
from .._typing import Array, Floats
from ..exceptions import brief, did_you_mean, listing

DEFAULT_THRESHOLDS = {"predict_proba": 0.5, "decision_function": 0.0}


def choose_method(estimator: Any, response_method: Any) -> str:
    """Return the name of the method that gives the scores."""
    choices = ["auto", *DEFAULT_THRESHOLDS]
    if not isinstance(response_method, str) or response_method not in choices:
        raise ValueError(
            "Unknown response_method "
            f"{brief(response_method)}.{did_you_mean(response_method, choices)} Choose 'auto', "
            "'predict_proba' or 'decision_function'."
        )
    wanted = list(DEFAULT_THRESHOLDS) if response_method == "auto" else [response_method]
    for method in wanted:
        if hasattr(estimator, method):
            return method
    raise ValueError(
        f"{type(estimator).__name__} has no {' and no '.join(wanted)}, so there are no scores "
        "for a threshold. Choose a classifier that has one. OneVsRestClassifier passes "
        "decision_function on, which MultiOutputClassifier does not."
    )


def positive_position(classes: Array, pos_label: Any, operator: str) -> int:
    """Say which of a model's two classes has the threshold on its score."""
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported with a single threshold, but there are "
            f"{len(classes)} classes ({listing(classes)}). For a threshold for each class, use "
            "best_threshold or PerLabelThresholdClassifierCV with operator='macro'. For "
            "one-vs-rest thresholds, fit on y as a 0/1 matrix "
            "(sklearn.preprocessing.label_binarize)."
        )
    if len(classes) < 2:
        raise ValueError(f"y has one class ({listing(classes)}), and a threshold needs two.")
    names, named = as_labels(classes, "y"), read_pos_label(pos_label)
    if operator == "binary":
        return int(names.tolist().index(positive_class(names, named)))
    return int(names.tolist().index(thresholded_class(names, named, prefer_one=False)))


def positive_columns(response: list[Array], classes: Any) -> Array:
    """Join a multi-output model's list of probabilities, as a column for each label."""
    # A label that was always 0, or always 1, in training has that one column only.
    pairs = zip(response, classes, strict=True)
    return np.column_stack([p[:, np.asarray(c) == 1].sum(axis=1) for p, c in pairs])


def label_scores(model: Any, X: Any, method: str, n_labels: int) -> Floats:
    """Return a multilabel model's scores, with a column for each label."""
    response = getattr(model, method)(X)
    if isinstance(response, list):
        response = positive_columns(response, model.classes_)
    scores = np.asarray(dense(response), dtype=np.float64)
    if scores.shape[1:] != (n_labels,):
        raise ValueError(
            f"{type(model).__name__}.{method} gives scores of shape {scores.shape}, but there "
            f"are {n_labels} labels. Use a multilabel classifier, such as OneVsRestClassifier."
        )
    return scores


def class_scores(model: Any, X: Any, method: str, positive: Any) -> Floats:
    """Return a two-class model's scores as one column, higher for the positive class."""
    scores = np.asarray(getattr(model, method)(X), dtype=np.float64)
    classes = np.asarray(model.classes_).tolist()
    if len(classes) != 2 or positive not in classes:
        raise ValueError(
            f"The classifier was fitted on the classes {listing(classes)}, which are not the two "
            "of y. Pass a y with the classes that it knows, or fit it anew."
        )
    at = classes.index(positive)
    if scores.shape[1:] == (2,):
        return scores[:, [at]]
    return scores.reshape(-1, 1) * (1 if at else -1)


def class_probabilities(model: Any, X: Any, classes: Array, *, may_lack: bool = False) -> Floats:
    """Return a multiclass model's probabilities, with a column for each of ``classes``.

    A model that ``may_lack`` a class, because its training fold did, gives it probability 0.
    """
    known = np.asarray(model.classes_).tolist()
    place = {name: at for at, name in enumerate(classes.tolist())}
    if not set(known) <= place.keys() or (len(known) < len(place) and not may_lack):
        raise ValueError(
            f"The classifier was fitted on the classes {listing(known)}, but y has "
            f"{listing(classes)}. Pass a y with the classes that it knows, or fit it anew."
        )
    given = np.asarray(model.predict_proba(X), dtype=np.float64)
    if np.isnan(given).any():
        raise ValueError("The classifier's predict_proba gives NaN, so no class can be chosen.")
    probabilities = np.zeros((len(given), len(classes)))
    probabilities[:, [place[name] for name in known]] = given
    return probabilities
