"""``compare``: which model is best under each measure and operator, and whether it is luck."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._evaluation._arguments import TableRow, read_table_rows
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._evaluation._same_truth import check_same_truth
from .._measures._averaging import Undefined, check_undefined
from .._measures._measure import check_direction
from .._measures._table_value import warn_undefined
from .._typing import Bools, Floats
from ..exceptions import MeasureWarning, warn
from ._bootstrap import (
    HUGE,
    Model,
    Resampled,
    bootstrap,
    check_settings,
    restore_infinite,
    unshared_classes,
)
from ._comparison import Comparison
from ._limits import NO_DIFFERENCE, Difference, difference_limits, holm, rounding
from ._other_winners import notes_on_winners
from ._permutation import Permuted, permutation_tests
from ._reliability import Reliability, extreme_scores
from ._resample import find_population, read_random_state


def compare(
    models: Mapping[str, IndicatorMatrix],
    measures: Any = None,
    operators: Iterable[str] | None = None,
    *,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    groups: Any = None,
    undefined: Undefined = "warn",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    verbose: int = 0,
) -> Comparison:
    """Find the best model under each measure and operator, and test its lead.

    All models are scored on the same resamples of the rows, so what is hard for all of them
    cancels out. Of three or more, the best has to lead every other to be significant.

    Parameters
    ----------
    models : dict of str to IndicatorMatrix
        Two or more, with the same truth, weights and mask.
    measures : list of str, Measure, callable or (measure, operator), default=None
        All registered measures by default. The fewer the rows of the table, the less Holm's
        adjustment takes from each.
    operators : list of str, default=None
        By default micro, macro, weighted and samples, after binary if the matrices were given
        ``pos_label``. For the positive one of two classes alone, pass ``["binary"]``.
    confidence_level : float, default=0.95
    n_resamples : int, default=2000
    groups : array-like of shape (n_rows,), default=None
        Rows with the same value, such as those of one patient, are drawn together.
    undefined : str or float, default="warn"
        As in :func:`score`, for the scores and in every resample.
    random_state : int, Generator or RandomState, default=None
        Pass an int for the same table every time.
    verbose : int, default=0
        If not 0, print progress.

    Returns
    -------
    comparison : Comparison

    Warns
    -----
    MeasureWarning
        If a test can't be trusted: there are few rows or groups, the models almost never
        disagree, a lead hangs on rare labels, or only some models predict a class that no row has.
        Also if a winner is in doubt: the positive class has another, an average cancels unequal
        costs, or undefined values decide. The comparison's ``notes`` repeat these.

    See Also
    --------
    confidence_interval : The interval of one model's score.

    Examples
    --------
    >>> import sklearn_aggmetrics as agg
    >>> y_true = [0] * 300 + [1] * 60
    >>> shy = agg.IndicatorMatrix(y_true, [1] * 5 + [0] * 330 + [1] * 25)
    >>> bold = agg.IndicatorMatrix(y_true, [1] * 60 + [0] * 245 + [1] * 55)
    >>> models = {"shy": shy, "bold": bold}
    >>> comparison = agg.compare(models, ["recall"], ["micro", "macro"], random_state=0)
    >>> comparison.verdicts[["best", "difference"]].round(3)
                      best  difference
    measure operator
    recall  micro      shy       0.069
            macro     bold       0.158
    >>> comparison.flips
    ['recall']
    """
    _check_models(models)
    names, matrices = list(models), list(models.values())
    defaults = max((im._default_operators for im in matrices), key=len)
    rows = read_table_rows(measures, defaults if operators is None else operators)
    check_undefined(undefined)
    for row in rows:
        check_direction(row.measure)
    check_settings(confidence_level, n_resamples, verbose)
    population = find_population([im._data for im in matrices], groups)
    scores = _scores(models, rows, undefined)

    pairs, unshared = [(row.measure, row.operator) for row in rows], unshared_classes(matrices)
    resampling = [Model(im, population, pairs, undefined, unshared) for im in matrices]
    rng, alpha = read_random_state(random_state), 1 - float(confidence_level)
    resampled = bootstrap(resampling, pairs, n_resamples, rng, verbose)
    ranked = {
        at: _differences(row.clip(-HUGE, HUGE), results)
        for at, (row, results) in enumerate(zip(scores, resampled, strict=True))
        if not np.isnan(row).any()
    }
    permuted = _permuted(resampling, rows, ranked, alpha, n_resamples, int(rng.integers(2**32)))

    reliability = Reliability(population, n_resamples, alpha, undefined)
    reliability.check_unshared_classes(unshared)
    found: list[tuple[Any, ...]] = [(None, None, *NO_DIFFERENCE)] * len(rows)
    on_top: dict[str, Bools] = {}  # for each measure, the models that no operator puts second
    for at, (best, gaps, differences) in ranked.items():
        (measure, operator), results = rows[at].key, resampled[at]
        on_top[measure] = on_top.get(measure, True) & (gaps == 0)
        rivals = [k for k in np.argsort(gaps, kind="stable") if k != best]
        tests = [permuted.get((at, k)) for k in rivals]
        verdict = _difference_from_all(gaps[rivals], differences[rivals], tests, alpha, results[0])
        verdict = _within_range(verdict, differences, results[best])
        found[at] = (names[best], names[rivals[0]], *restore_infinite(verdict))
        if differences[rivals[0]].any():  # there is nothing to doubt about equal models
            name = f"{measure} ({operator})"
            reliability.check_spread(name, differences[rivals[0]])
            for k in (best, rivals[0]):
                spread = np.array((verdict.high - verdict.low) / 4)
                reliability.check_labels(name, results[k], spread)
    reliability.warn()
    notes = notes_on_winners(models, rows, scores, undefined, measures is None, operators is None)
    if notes:
        warn("\n".join(notes), MeasureWarning)

    index = pd.MultiIndex.from_tuples([row.key for row in rows], names=["measure", "operator"])
    verdicts = pd.DataFrame(found, index, ["best", "runner_up", *Difference._fields], dtype=object)
    verdicts = verdicts.astype(dict.fromkeys(Difference._fields, np.float64))
    verdicts["p_adjusted"] = holm(verdicts["p_value"].to_numpy())
    return Comparison(
        pd.DataFrame(scores, index, pd.Index(names, name="model", tupleize_cols=False)),
        verdicts,
        [measure for measure, winners in on_top.items() if not winners.any()],
        float(confidence_level),
        notes,
    )


def _check_models(models: Any) -> None:
    if not isinstance(models, Mapping):
        raise TypeError(
            f"models is of type {type(models).__name__}. Name each model in a dict: "
            "{'forest': IndicatorMatrix(y_true, y_pred), ...}."
        )
    if len(models) < 2:
        raise ValueError(
            f"A comparison needs two models or more, but got {len(models)}. "
            "For one, use confidence_interval."
        )
    check_same_truth(models)


def _scores(
    models: Mapping[str, IndicatorMatrix], rows: Sequence[TableRow], undefined: Undefined
) -> Floats:
    """Score each model as its own ``compute`` does, with one warning for all."""
    columns, all_notes = [], []
    for name, im in models.items():
        notes: list[str] = []
        columns.append([im._value(row.measure, row.operator, undefined, notes) for row in rows])
        all_notes += [f"For {name!r}, {note}" for note in notes]
    warn_undefined(all_notes)
    return np.array(columns).T


def _differences(scores: Floats, results: Sequence[Resampled]) -> tuple[int, Floats, Floats]:
    """Return the first of the best models, and its lead over each: as is, and resampled."""
    sign = results[0].measure.sign
    values = sign * np.array([result.values for result in results])
    scores = sign * scores
    slack = rounding(scores.max(), values)
    best = int(np.argmax(scores >= scores.max() - slack))
    gaps, differences = scores[best] - scores, values[best] - values
    gaps[gaps <= slack] = 0
    differences[np.abs(differences) <= rounding(values[best], values)] = 0
    return best, gaps, differences


def _permuted(
    models: Sequence[Model],
    rows: Sequence[TableRow],
    ranked: Mapping[int, tuple[int, Floats, Floats]],
    alpha: float,
    n_resamples: int,
    seed: int,
) -> dict[tuple[int, int], Permuted]:
    """Test the best model of each row against every rival that it beats, by row and rival."""
    rows_of = defaultdict(list)
    for at, (best, gaps, _) in ranked.items():
        for rival in np.flatnonzero(gaps).tolist():
            rows_of[min(best, rival), max(best, rival)].append((at, rival))
    found: dict[tuple[int, int], Permuted] = {}
    for (a, b), keys in rows_of.items():
        pairs = [(rows[at].measure, rows[at].operator) for at, _ in keys]
        tests = permutation_tests(models[a], models[b], pairs, alpha, n_resamples, seed)
        found.update(zip(keys, tests, strict=True))
    return found


def _difference_from_all(
    gaps: Floats,
    differences: Floats,
    permuted: Sequence[Permuted | None],
    alpha: float,
    result: Resampled,
) -> Difference:
    """Test the difference from the strongest rival, which need not be the one that came second."""
    if result.model.undefined == "propagate" and np.isnan(differences).any():
        return NO_DIFFERENCE._replace(difference=gaps.min())
    each = []
    # A resample without a score shows no difference.
    for gap, values, test in zip(gaps, np.nan_to_num(differences), permuted, strict=True):
        found = difference_limits(gap, values, alpha, result.model.population.effective_size)
        if test is not None and test.p_value > found.p_value:
            # The interval includes 0 just when the p-value is not below alpha.
            low = min(found.low, gap - test.critical, 0) if test.p_value >= alpha else found.low
            found = found._replace(low=low, p_value=test.p_value)
        each.append(found)
    difference, low, high, _ = np.min(each, axis=0)
    return Difference(difference, low, high, max(found.p_value for found in each))


def _within_range(difference: Difference, differences: Floats, result: Resampled) -> Difference:
    """Keep Student's t from an end beyond the lead of a perfect model over one always wrong."""
    span = np.ptp(extreme_scores(result, "exclude"))
    if np.isnan(span):  # the measure has no bound there
        return difference
    most = np.fmax.reduce(np.abs(differences), axis=None, initial=max(span, difference.difference))
    low, high = np.clip([difference.low, difference.high], -most, most)
    return difference._replace(low=low, high=high)
