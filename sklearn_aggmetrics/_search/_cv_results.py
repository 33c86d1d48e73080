"""``cv_results_``, laid out as scikit-learn's searches have it."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from .._counting._by_group import GroupCounts
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._typing import Array, Floats
from ._criterion import Criterion
from ._predictions import Predictions

_BATCH_ENTRIES = 2**20  # of the largest array of a batch of folds


def fold_scores(predictions: Predictions, matrix: IndicatorMatrix, criterion: Criterion) -> Floats:
    """Return the value of each fold on its own, negated if lower is better."""
    sizes, n_entries = predictions.fold_sizes, len(predictions.truth)
    weights = np.ones(n_entries) if predictions.weights is None else predictions.weights
    folds = sparse.csr_array((weights, np.arange(n_entries), np.append(0, sizes.cumsum())))
    counts = GroupCounts(matrix._data, matrix._table(criterion.parts), folds)
    each = sparse.csr_array(sparse.identity(len(sizes)))
    step, values = max(1, _BATCH_ENTRIES // counts.width(criterion.parts)), []
    for start in range(0, len(sizes), step):
        table = counts.table(each[start : start + step], criterion.parts)
        if criterion.operator == "macro" and table.schema.is_one_vs_rest:
            # As under a scorer, a fold has only the classes that are true or predicted in it.
            table.cells *= table.cells[:3].any(axis=0)
        values.append(criterion.values(table))
    return np.where(counts.totals > 0, criterion.measure.sign * np.concatenate(values), np.nan)


def tabulate(
    candidates: list[dict[str, Any]], times: Floats, by_fold: Floats, pooled: Floats, ranks: Array
) -> dict[str, Any]:
    """Gather the results. ``times`` has the shape (n_candidates, n_folds, 2)."""
    results: dict[str, Any] = {}
    for name, seconds in (("fit_time", times[..., 0]), ("score_time", times[..., 1])):
        results[f"mean_{name}"], results[f"std_{name}"] = seconds.mean(axis=1), seconds.std(axis=1)
    for name in dict.fromkeys(name for parameters in candidates for name in parameters):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    results.update({f"split{at}_test_score": values for at, values in enumerate(by_fold.T)})
    results["mean_test_score"] = pooled
    with np.errstate(invalid="ignore"):
        results["std_test_score"] = by_fold.std(axis=1)
    results["rank_test_score"] = ranks
    return results


def _parameter_column(candidates: Sequence[dict[str, Any]], name: str) -> Any:
    """Return one parameter's values, masked for the candidates that don't set it."""
    given = {at: own[name] for at, own in enumerate(candidates) if name in own}
    are_numbers = all(isinstance(value, Number) for value in given.values())
    dtype = np.array(list(given.values())).dtype if are_numbers else object
    column: Any = np.ma.MaskedArray(np.zeros(len(candidates), dtype=dtype), mask=True)
    for at, value in given.items():
        column.data[at], column.mask[at] = value, False
    return column
