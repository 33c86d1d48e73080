"""``compare``: which model is best under each measure and operator, and whether it is luck."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._evaluation._base import read_measures, read_operators
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._evaluation._same_truth import check_same_truth
from .._measures import Measure
from .._measures._averaging import Undefined, check_undefined, evaluate, warn_undefined
from .._typing import Bools, Floats
from ..exceptions import MeasureWarning, warn
from ._bootstrap import Resampled, bootstrap, check_settings, unshared_classes
from ._comparison import Comparison
from ._limits import NO_DIFFERENCE, Difference, difference_limits, holm, rounding
from ._other_winners import cancelled_costs_note, positive_class_note, smoothing_note
from ._reliability import Reliability, extreme_scores
from ._resample import find_units, read_random_state


def compare(
    models: Mapping[str, IndicatorMatrix],
    measures: Iterable[str | Measure] | None = None,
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
    measures : list of str or Measure, default=None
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
    asked = read_measures(measures)
    names, matrices = list(models), list(models.values())
    defaults = max((im._default_operators for im in matrices), key=len)
    averages = read_operators(defaults if operators is None else operators)
    check_undefined(undefined)
    check_settings(confidence_level, n_resamples, verbose)
    units = find_units([im._data for im in matrices], groups)
    keys = [(measure, operator) for measure in asked for operator in averages]
    items = [(asked[measure], averages[operator]) for measure, operator in keys]
    scores = _scores(models, items, undefined)
    resampled = bootstrap(
        matrices,
        items,
        units,
        n_resamples=n_resamples,
        undefined=undefined,
        rng=read_random_state(random_state),
        verbose=verbose,
    )

    alpha, n_units = 1 - float(confidence_level), units.effective
    reliability = Reliability(units, n_resamples, alpha, undefined)
    reliability.check_unshared_classes(unshared_classes(matrices))
    rows: list[tuple[Any, ...]] = []
    on_top: dict[str, Bools] = {}  # for each measure, the models that no operator puts second
    for (measure, operator), row, results in zip(keys, scores, resampled, strict=True):
        if np.isnan(row).any():
            rows.append((None, None, *NO_DIFFERENCE))
            continue
        best, gaps, differences = _differences(row, results)
        on_top[measure] = on_top.get(measure, True) & (gaps == 0)
        rivals = [at for at in np.argsort(gaps, kind="stable") if at != best]
        difference = _difference_from_all(
            gaps[rivals], differences[rivals], alpha, n_units, undefined
        )
        difference = _within_range(difference, differences, results[best])
        rows.append((names[best], names[rivals[0]], *difference))
        if differences[rivals[0]].any():  # there is nothing to doubt about models that never differ
            name = f"{measure} ({operator})"
            reliability.check_spread(name, differences[rivals[0]])
            for at in (best, rivals[0]):
                reliability.check_labels(
                    name, results[at], np.array((difference.high - difference.low) / 4)
                )
    reliability.warn()

    table = {(name, averages[op]): row for (name, op), row in zip(keys, scores, strict=True)}
    found = [smoothing_note(models, asked, table) if undefined == "warn" else None]
    if "binary" not in averages.values():
        # Unless they are asked for, f2 and f0.5 would raise this warning in every table.
        costly = {name: m for name, m in asked.items() if measures is not None or not m.builtin}
        found.append(
            (operators is None and positive_class_note(models, asked, table, undefined))
            or cancelled_costs_note(models, costly, table)
        )
    if notes := tuple(note for note in found if note):
        warn("\n".join(notes), MeasureWarning)

    index = pd.MultiIndex.from_tuples(keys, names=["measure", "operator"])
    verdicts = pd.DataFrame(rows, index, ["best", "runner_up", *Difference._fields], dtype=object)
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
    models: Mapping[str, IndicatorMatrix],
    items: Sequence[tuple[Measure, str]],
    undefined: Undefined,
) -> Floats:
    """Score each model as its own ``compute`` does, with one warning for all."""
    columns, all_notes = [], []
    for name, im in models.items():
        notes: list[str] = []
        columns.append([evaluate(im._table(op), m, op, undefined, notes) for m, op in items])
        all_notes += [f"For {name!r}, {note}" for note in notes]
    warn_undefined(all_notes)
    return np.array(columns).T


def _differences(scores: Floats, results: Sequence[Resampled]) -> tuple[int, Floats, Floats]:
    """Return the first of the best models, and its lead over each: as is, and resampled."""
    sign = 1 if results[0].measure.greater_is_better else -1
    values = sign * np.array([result.values for result in results])
    scores = sign * scores
    slack = rounding(scores.max(), values)
    best = int(np.argmax(scores >= scores.max() - slack))
    gaps, differences = scores[best] - scores, values[best] - values
    gaps[gaps <= slack] = 0
    differences[np.abs(differences) <= rounding(values[best], values)] = 0
    return best, gaps, differences


def _difference_from_all(
    gaps: Floats, differences: Floats, alpha: float, n_units: float, undefined: Undefined
) -> Difference:
    """Test the lead over the strongest rival, which need not be the one that came second."""
    if undefined == "propagate" and np.isnan(differences).any():
        return NO_DIFFERENCE._replace(difference=gaps.min())
    differences = np.nan_to_num(differences)  # a resample without a score shows no lead
    each = np.array(
        [difference_limits(*pair, alpha, n_units) for pair in zip(gaps, differences, strict=True)]
    )
    difference, low, high, _ = each.min(axis=0)
    return Difference(difference, low, high, each[:, -1].max())


def _within_range(difference: Difference, differences: Floats, result: Resampled) -> Difference:
    """Keep Student's t from an end beyond the lead of a perfect model over one always wrong."""
    span = np.ptp(extreme_scores(result, "exclude"))
    if np.isnan(span):  # the measure has no bound there
        return difference
    most = np.fmax.reduce(np.abs(differences), axis=None, initial=max(span, difference.difference))
    low, high = np.clip([difference.low, difference.high], -most, most)
    return difference._replace(low=low, high=high)
