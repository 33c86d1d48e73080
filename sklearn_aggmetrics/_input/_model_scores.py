"""``Scores``: what a fitted classifier gives, whatever form it gives it in."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Array, Labels
from ..exceptions import brief, did_you_mean, listing
from ._class_scores import difference, reading_of
from ._containers import Argument, dense, from_tensor
from ._labels import as_labels, check_comparable, positions, read_labels, read_pos_label
from ._schema import positive_class, thresholded_class

DEFAULT_THRESHOLDS = {"predict_proba": 0.5, "decision_function": 0.0}


class Scores(NamedTuple):
    """A column for each class or label. Two classes have two, even from a decision function."""

    values: Array
    classes: Labels | None  # None for the labels of multilabel data
    method: str
    is_difference: bool = False  # see ``of_class``

    @classmethod
    def from_model(
        cls,
        model: Any,
        X: Any,
        response_method: str = "auto",
        n_labels: int | None = None,
        **params: Any,
    ) -> "Scores":
        """Score ``X``. The model is multilabel if ``n_labels`` is given."""
        method = choose_method(model, response_method)
        response, name = getattr(model, method)(X, **params), f"{type(model).__name__}.{method}"
        if isinstance(response, list) and np.ndim(response[0]) == 2:
            response = _positive_columns(response, model.classes_)
        values = np.asarray(dense(from_tensor(response)))
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        if np.isnan(values).any():
            raise ValueError(
                f"{name} gives NaN, from which nothing can be decided. Check the features and the "
                "parameters of the estimator, and that the fit converged."
            )
        if n_labels is not None:
            if values.shape[1:] != (n_labels,):
                raise ValueError(
                    f"{name} gives scores of shape {values.shape}, but there are {n_labels} "
                    "labels. Use a multilabel classifier, such as OneVsRestClassifier."
                )
            return cls(values, None, method)
        classes = read_labels(from_tensor(model.classes_), "classes_")
        if len(classes) == 2 and values.shape[1:] in ((), (1,)):
            column = values.ravel()
            values = np.column_stack([1 - column if method == "predict_proba" else -column, column])
        # Three classes have three pairs too, so the shape would not tell.
        is_pairwise = method == "decision_function" and len(classes) > 2 and _scores_pairs(model)
        if is_pairwise or values.shape[1:] != classes.shape:
            raise ValueError(
                f"{name} does not give one score for each of its {len(classes)} classes. For an "
                "SVM, set decision_function_shape='ovr'."
            )
        return cls(values, classes, method)

    def with_classes(self, classes: Labels, *, may_lack: bool = True) -> "Scores":
        """Return a column for each of these classes. One that the model lacks never wins."""
        assert self.classes is not None
        if np.array_equal(classes, self.classes):
            return self
        check_comparable(classes, "y", self.classes, "the model's classes_")
        at = positions(classes, self.classes)
        if at.min() < 0 or (len(at) < len(classes) and not may_lack):
            raise ValueError(
                f"The classifier was fitted on the classes {listing(self.classes)}, but y has "
                f"{listing(classes)}. Pass a y with the classes that it knows, or fit it anew."
            )
        never = 0 if self.method == "predict_proba" else -np.inf
        values = np.full((len(self.values), len(classes)), never, dtype=self.values.dtype)
        values[:, at] = self.values
        return Scores(values, classes, self.method)

    def of_class(self, position: int) -> "Scores":
        """Return the score of one of two classes: of two raw logits, its own minus the other."""
        both = self.values[:, [1 - position, position]]
        reading = reading_of(both, None) if len(both) else "positive column"
        are_margins = self.method != "predict_proba" and reading != "positive column"
        if are_margins or reading == "difference":
            return Scores(difference(both)[:, None], None, self.method, is_difference=True)
        return Scores(both[:, 1:].copy(), None, self.method)

    @property
    def argument(self) -> Argument:
        """The scores, for the reader of input."""
        return Argument("y_score", self.values, classes=self.classes)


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


def _positive_columns(response: list[Array], classes: Any) -> Array:
    """Join a multi-output model's list of probabilities, as a column for each label."""
    # A label that was always 0, or always 1, in training has that one column only.
    pairs = zip(response, classes, strict=True)
    return np.column_stack([p[:, np.asarray(c) == 1].sum(axis=1) for p, c in pairs])


def _scores_pairs(model: Any) -> bool:
    """Tell whether the model that gives the decision function has a column for each pair."""
    if getattr(model, "decision_function_shape", None) == "ovo":
        return True
    return any(map(_scores_pairs, _wrapped_by(model)))


def gives_margins(model: Any) -> bool:
    """Tell whether ``predict_proba`` passes on XGBoost's margins, as if they were probabilities."""
    if getattr(model, "objective", None) == "binary:logitraw":
        return True
    voters = getattr(model, "estimators_", None)
    if isinstance(voters, list) and not hasattr(model, "final_estimator_"):
        return any(map(gives_margins, voters))
    return any(map(gives_margins, _wrapped_by(model)))


def _wrapped_by(model: Any) -> list[Any]:
    """Return the models whose scores a pipeline, a search or another wrapper passes on."""
    if hasattr(model, "steps"):
        return [model.steps[-1][1]]
    inner = ("best_estimator_", "final_estimator_", "estimator_")
    return [getattr(model, name) for name in inner if hasattr(model, name)]
