"""``choose_samples_to_label``: the samples whose labels say most about a measure."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._counting import count
from .._input import Data, Options, Samples, SingleLabel, read_scores
from .._input._class_scores import ClassScores
from .._input._containers import Argument, as_numbers, dense
from .._input._labels import read_labels
from .._input._scores import read_predictions, value_range, within_unit_interval
from .._measures import MeasureLike, Objective
from .._measures._influence import influence
from .._measures._parser import read_one_number_operator
from .._typing import Codes, Floats
from .._uncertainty._method import read_random_state
from ..exceptions import brief

# It bounds the weights where the model is sure but wrong. With a fifth, the estimate is no more
# precise, and its interval is wider than that of random labels.
_UNIFORM_SHARE = 0.5
_N_TRUTHS = 20  # that are simulated of multilabel data
_ROUNDING_OF_A_ROW = 0.02


def choose_samples_to_label(
    y_score: Any,
    n: int,
    measure: MeasureLike,
    operator: str = "auto",
    *,
    threshold: Any = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> tuple[Codes, Floats]:
    """Draw the samples to label, so that few labels give a precise value of a measure.

    A sample is drawn more often the more its label could move the measure, going by the model's
    probabilities. The weights undo that preference, even if the probabilities are wrong.

    Parameters
    ----------
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probabilities of the positive class, or of each class or label. A matrix is
        multiclass if its rows sum to 1, and otherwise multilabel. Of two classes the second is
        positive. For one class of many, pass its column.
    n : int
        The number of samples to draw.
    measure : str, Measure or callable
        The measure that will be computed from the labels.
    operator : {"auto", "binary", "micro", "macro", "weighted", "samples"}, default="auto"
        As in :func:`score`.
    threshold : float, array-like or dict, default=None
        The threshold by which the model predicts, as in :func:`score`.
    random_state : int, Generator or RandomState, default=None
        Seeds the draw.

    Returns
    -------
    positions : ndarray of shape (n,)
        Distinct rows of ``y_score``, in random order.
    sample_weight : ndarray of shape (n,)
        How many samples each stands for. Pass it with the labels, for any measure.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_aggmetrics import choose_samples_to_label
    >>> y_score = np.repeat([0.001, 0.4, 0.9], [900, 50, 50])
    >>> positions, sample_weight = choose_samples_to_label(y_score, 100, "f1", random_state=0)
    >>> bool((positions >= 900).sum() > 30)  # random draws would give 10
    True
    """
    objective = Objective.read(measure, operator, "smooth")
    read_one_number_operator(objective.operator)
    if objective.columns:
        raise ValueError(
            f"{objective.measure.name} has columns, which the choice of samples does not read. "
            "Choose by a measure of the counts, such as 'f1'. Its weights serve any measure."
        )
    rng, scores = read_random_state(random_state), read_predictions(y_score, "y_score")
    values = dense(as_numbers(scores))
    if not isinstance(n, int | Integral) or isinstance(n, bool) or not 0 < int(n) <= len(values):
        raise ValueError(
            f"n must be a whole number from 1 to {len(values)}, the number of samples, not "
            f"{brief(n)}."
        )
    if not within_unit_interval(*value_range(values, "y_score"), values.dtype):
        raise ValueError(
            "y_score lies outside [0, 1], but the choice needs probabilities. Pass the result of "
            "predict_proba, or apply a sigmoid or a softmax to logits."
        )
    values = values.astype(np.float64).clip(0, 1)
    if not scores.is_matrix:
        values = np.column_stack([1 - values, values])
    if np.allclose(values.sum(axis=1), 1, rtol=0, atol=_ROUNDING_OF_A_ROW):
        squares = _squares_of_classes(scores, values, objective, threshold)
    else:
        squares = _squares_of_labels(scores, values, objective, threshold, rng)
    chances = _chances(np.sqrt(squares), int(n))
    positions = _draw(chances, int(n), rng)
    return positions, 1 / chances[positions]


def _squares_of_classes(
    scores: Argument, probabilities: Floats, objective: Objective, threshold: object
) -> Floats:
    """Return the expected square of each sample's influence, at the expected confusion matrix."""
    size, width = probabilities.shape
    classes = read_labels(np.arange(width) if scores.columns is None else scores.columns)
    options = Options(labels=classes, pos_label=classes.tolist()[1] if width == 2 else None)
    found = read_scores(np.resize(classes, size), scores, options)  # the truth plays no part
    assert isinstance(found, ClassScores)
    chosen = found.choose(threshold)
    expected = np.array([np.bincount(chosen, own, width) for own in probabilities.T], dtype=float)
    true, predicted = expected.nonzero()
    samples = Samples(len(true), expected[true, predicted], None)
    pairs = SingleLabel(samples, true, predicted, classes, classes, options.pos_label, None)
    squares = np.zeros((width, width))
    squares[predicted, true] = _slopes(pairs, objective) ** 2
    return np.asarray(np.einsum("ij,ij->i", probabilities, squares[chosen]))


def _squares_of_labels(
    scores: Argument,
    probabilities: Floats,
    objective: Objective,
    threshold: object,
    rng: np.random.Generator,
) -> Floats:
    """Return the same for multilabel data, whose possible truths are too many to go through."""
    squares, offsets = np.zeros(len(probabilities)), rng.random(probabilities.shape)
    for at in range(_N_TRUTHS):
        # Evenly spaced draws make each label true about as often as its probability says.
        truth = (offsets + at / _N_TRUTHS) % 1 < probabilities
        found = read_scores(replace(scores, values=truth), scores, Options(task="multilabel"))
        squares += _slopes(found.decide(0.5 if threshold is None else threshold), objective) ** 2
    return squares / _N_TRUTHS


def _slopes(data: Data, objective: Objective) -> Floats:
    data = data.snapshot()
    table = count(data)
    return influence(data, table, objective.for_table(table))


def _chances(merits: Floats, n: int) -> Floats:
    """Return each sample's chance to be drawn. They sum to n, and none is above 1."""
    relative = merits / merits.mean() if merits.any() else merits
    shares = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * relative
    # The k largest are certain, where k is the fewest that leaves the others a chance below 1.
    ordered = np.sort(shares)
    factors = (n - np.arange(n)) / ordered.cumsum()[::-1][:n]
    factor = factors[np.argmax(factors * ordered[::-1][:n] <= 1)]
    return np.asarray(np.minimum(factor * shares, 1.0))


def _draw(chances: Floats, n: int, rng: np.random.Generator) -> Codes:
    """Sample systematically in order of the chances, which spreads the draws over the scores."""
    order = rng.permutation(len(chances))
    order = order[chances[order].argsort(kind="stable")]
    ends = chances[order].cumsum()
    drawn = ends[:-1].searchsorted(rng.random() + np.arange(n), side="right")
    return rng.permutation(order[drawn])
