"""``compare``: which model is best under each measure and operator, and whether it is luck."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._evaluation._base import Evaluation
from .._evaluation._counts import Counts
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._evaluation._resampleable import resampleable
from .._evaluation._same_truth import check_same_matrix, check_same_task, check_same_truth
from .._findings import caution, warn_of
from .._measures import Objective
from .._measures._averaging import Undefined, check_undefined
from .._measures._measure import check_direction
from .._measures._parser import PER_LABEL, TableRow, read_table_rows
from .._typing import Floats
from ..exceptions import listing
from ._bootstrap import Pair, check_settings
from ._comparison import Comparison
from ._contrasts import Target, Test
from ._fold_test import FoldTest, read_folds
from ._other_winners import note_on_pooling, note_on_totals, notes_on_winners
from ._resample import read_random_state
from ._resampling_tests import PairedTest, Settings, UnpairedTest
from ._verdicts import Score, find_flips, score_index, verdict_table


def compare(
    models: Mapping[str, IndicatorMatrix | Counts | Sequence[Counts]],
    measures: Any = None,
    operators: Iterable[str | None] | None = None,
    *,
    reference: str | None = None,
    paired: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    groups: Any = None,
    undefined: Undefined = "warn",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    verbose: int = 0,
) -> Comparison:
    """Find the best model under each measure and operator, and test its difference from the rest.

    By default all models are scored on the same resamples, so what is hard for all of them
    cancels out. Of three or more, the best has to beat every other to be significant.

    Parameters
    ----------
    models : dict
        Two or more models by name, in one of these forms:

        - An :class:`IndicatorMatrix` each, with the same truth, weights and mask.
        - With ``paired=False``, an :class:`IndicatorMatrix` or :class:`Counts` of each test set.
        - The list that :func:`cross_val_counts` returns for each, from the same splits. A score
          is then the mean over the folds, and the test is the corrected resampled t-test.
    measures : list of str, Measure, callable or (measure, operator), default=None
        A name may include its operator, as "f1_macro" does.
        All registered measures by default. The shorter the table, the less Holm's adjustment
        raises each p-value.
    operators : list of str or None, default=None
        By default micro, macro, weighted and samples, after binary if the models were given
        ``pos_label``. For the positive one of two classes alone, pass ``["binary"]``. None in
        the list, as in ``["macro", None]``, compares label by label.
    reference : str, default=None
        The name of a model to test every other model against. Each difference is then a model's
        score minus that of the reference.
    paired : bool, default=True
        False compares independent test sets, such as those of this week and last week.
    confidence_level : float, default=0.95
        The level of the intervals. A p-value below ``1 - confidence_level`` is significant.
    n_resamples : int, default=2000
        At most 1,000,000, and at most 200 million divided by the number of scores. Folds are
        not resampled.
    groups : array-like of shape (n_samples,), or dict, default=None
        Samples with the same value, such as those of one patient, are drawn together. With
        ``paired=False``, a dict with the groups of each model's test set.
    undefined : {"warn", "fallback", "smooth", "exclude", "propagate"} or float, default="warn"
        The rule for undefined values, in the scores and in every resample or fold. See
        :func:`score`.
    random_state : int, Generator or RandomState, default=None
        Pass an int for the same table every time.
    verbose : int, default=0
        If not 0, print the progress of the resampling.

    Returns
    -------
    comparison : Comparison

    Warns
    -----
    MeasureWarning
        If a test can't be trusted: there are few samples or groups, the models almost never
        disagree, a difference depends on rare labels, or only some models have a class.
        Also if the table may name the wrong winner: another model wins on the positive class, an
        average cancels unequal costs, or undefined values decide the result. The comparison's
        ``notes`` repeat these.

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
    >>> by_label = agg.compare(models, ["recall"], [None], reference="shy", random_state=0)
    >>> by_label.verdicts["difference"].round(3).tolist()
    [-0.183, 0.5]
    """
    _check_arguments(models, reference, paired)
    has_folds = any(
        isinstance(model, list | tuple) and model and isinstance(model[0], Counts)
        for model in models.values()
    )
    read: dict[str, Any] = dict(models)
    if has_folds:
        _check_fold_arguments(paired, groups)
        read = read_folds(models)
    elif paired:
        check_same_truth(read)
    else:
        groups = _groups_of_each(groups, list(models))
        read = {name: resampleable(own, repr(name), groups[name]) for name, own in models.items()}
        check_same_task(read)
    defaults = max((model._default_operators for model in read.values()), key=len)
    rows = read_table_rows(
        next(iter(read.values()))._table(), measures, operators, defaults, per_label=True
    )
    check_undefined(undefined)
    for row in rows:
        check_direction(row.measure)
        if row.operator == "overall":
            check_same_matrix(read, row.measure)
    check_settings(confidence_level, n_resamples, verbose)
    pairs: list[Pair] = [(m, None if op == PER_LABEL else op) for _, m, op in rows]
    scores, by_row = _scores(read, rows, pairs, undefined)

    test: Test
    alpha = 1 - float(confidence_level)
    names = [f"{row.key[0]} ({row.key[1].replace('_', ' ')})" for row in rows]
    notes = notes_on_winners(read, rows, by_row, undefined, measures is None, operators is None)
    if has_folds:
        folds: Any = next(iter(models.values()))
        test = FoldTest(list(read.values()), folds, pairs, names, alpha, undefined)
        notes += note_on_pooling(read, rows, by_row, undefined)
    else:
        settings = Settings(alpha, n_resamples, undefined, read_random_state(random_state), verbose)
        test = (PairedTest if paired else UnpairedTest)(read, pairs, names, groups, settings)
        notes += () if paired else note_on_totals(read, rows)
    verdicts = verdict_table(test, scores, list(models), reference)
    if notes:
        warn_of([caution("other_winner", "\n".join(notes))])

    columns = pd.Index(list(models), name="model", tupleize_cols=False)
    return Comparison(
        pd.DataFrame([score.values for score in scores], score_index(scores), columns),
        verdicts,
        find_flips(test, scores),
        float(confidence_level),
        notes,
        reference,
        "folds" if has_folds else "paired" if paired else "unpaired",
    )


def _check_arguments(models: Any, reference: Any, paired: Any) -> None:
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
    if reference is not None and not (isinstance(reference, Hashable) and reference in models):
        raise ValueError(
            f"reference is not the name of a model. Choose one of {listing(list(models))}."
        )
    if not isinstance(paired, bool | np.bool_):
        raise TypeError(f"paired is of type {type(paired).__name__}. Pass True or False.")


def _check_fold_arguments(paired: bool, groups: Any) -> None:
    if not paired:
        raise ValueError(
            "Folds are compared split by split, so paired=False does not apply. Leave it out, "
            "and pass the same cv to cross_val_counts for every model."
        )
    if groups is not None:
        raise ValueError(
            "Folds are not resampled, so groups does not apply. Pass groups to cross_val_counts, "
            "with a splitter such as GroupKFold."
        )


def _groups_of_each(groups: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if groups is None:
        return dict.fromkeys(names)
    if not isinstance(groups, Mapping) or set(groups) != set(names):
        raise ValueError(
            "With paired=False each test set has its own groups. Pass groups as a dict with the "
            f"keys {listing(names)}, and the value None for a test set of independent samples."
        )
    return groups


def _scores(
    models: Mapping[str, Evaluation],
    rows: Sequence[TableRow],
    pairs: Sequence[Pair],
    undefined: Undefined,
) -> tuple[list[Score], list[Floats]]:
    """Score each model as its own ``compute`` does, with one warning for all.

    Return the scores one by one, and as an array for each (measure, operator).
    """
    columns, findings = [], []
    for name, model in models.items():
        values, found = zip(
            *(model._value(Objective(*pair, undefined)) for pair in pairs), strict=True
        )
        columns.append(values)
        every = (own for of_pair in found for own in of_pair if own)
        findings += [replace(own, message=f"For {name!r}, {own.message}") for own in every]
    warn_of(findings)
    scores, by_row = [], []
    for at, (row, values) in enumerate(zip(rows, zip(*columns, strict=True), strict=True)):
        labels: list[Any] = [None]
        if row.operator == PER_LABEL:
            each = [dict(zip(own.index.tolist(), own.tolist(), strict=True)) for own in values]
            labels = list(dict.fromkeys(label for own in each for label in own))
            by_row.append(np.array([[own.get(key, np.nan) for own in each] for key in labels]))
        else:
            by_row.append(np.array(values))
        for label, own in zip(labels, np.atleast_2d(by_row[-1]), strict=True):
            scores.append(Score(row, Target(at, label), own))
    return scores, by_row
