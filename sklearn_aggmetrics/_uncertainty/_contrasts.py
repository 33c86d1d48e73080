"""What a comparison tests: for each row of its table, the differences between pairs of models."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._typing import Floats
from ._limits import Difference, rounding


class Target(NamedTuple):
    """One score that the models are compared by."""

    pair: int  # the position of its (measure, operator)
    label: Any = None  # under operator None


class Contrast(NamedTuple):
    """Two models by position, and how much better the first one scores."""

    target: Target
    better: int
    worse: int
    gap: float  # 0 for a tie


class Test(Protocol):
    """A way to test differences: on the same samples, on separate ones, or on folds."""

    def replicates(self, target: Target, model: int) -> Floats:
        """Return a model's score in each resample or fold."""

    def run(self, verdicts: Sequence[Sequence[Contrast]]) -> list[Difference]:
        """Test each verdict, which holds if all its contrasts do. The closest comes first."""


def rank(
    test: Test, target: Target, models: Sequence[int], scores: Floats, sign: int
) -> list[Contrast]:
    """Set the first of the best models against each other one, the runner-up first."""
    gains = sign * scores
    slack = max(float(rounding(gains.max(), test.replicates(target, k))) for k in models)
    best = int(np.argmax(gains >= gains.max() - slack))
    gaps = gains[best] - gains
    gaps[gaps <= slack] = 0
    rivals = (k for k in np.argsort(gaps, kind="stable") if k != best)
    return [Contrast(target, models[best], models[k], float(gaps[k])) for k in rivals]


def paired_differences(test: Test, contrast: Contrast, sign: int) -> Floats:
    """Return how much better the better model is in each resample or fold."""
    better, worse = (test.replicates(contrast.target, k) for k in (contrast.better, contrast.worse))
    differences: Floats = sign * (better - worse)
    differences[np.abs(differences) <= rounding(better, np.append(better, worse))] = 0
    return differences


def against_all(each: Sequence[Difference]) -> Difference:
    """Keep the weakest evidence. The strongest rival need not be the one that came second."""
    difference, low, high, _ = np.min(each, axis=0)
    return Difference(difference, low, high, np.max([found.p_value for found in each]))
