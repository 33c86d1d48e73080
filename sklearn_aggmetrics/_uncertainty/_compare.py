"""``compare``: which model is best under each measure and operator, and whether it is luck."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._checks._segments import describe_keys
from .._checks._values import Findings
from .._counting._by_segment import segment_sizes
from .._evaluation._as_matrices import read_named_predictions, resampleable
from .._evaluation._base import Evaluation
from .._evaluation._counts import Counts
from .._evaluation._indicator_matrix import IndicatorMatrix
from .._evaluation._same_truth import check_same_matrix, check_same_task, check_same_truth
from .._findings import Finding, caution, warn_of
from .._input import Options, SingleLabel
from .._input._labels import positions
from .._input._segments import key_columns
from .._measures import Objective, rule_for_choosing
from .._measures._averaging import AVERAGES, Undefined, check_undefined
from .._measures._parser import (
    PER_LABEL,
    check_no_stray_class,
    default_measures,
    read_items,
    read_table_rows,
)
from .._measures._unequal_costs import is_symmetric
from .._typing import Labels
from ..exceptions import in_words, listing
from ._case import is_total
from ._comparison import Comparison
from ._fold_test import differences_on_folds, other_pooled_winner, read_folds
from ._method import Settings, as_average, estimate
from ._models import Dataset, Predictions, read_dataset
from ._segment_rows import SegmentRows
from ._verdicts import Key, Score, find_flips, judged, read_margins, score_index, verdict_table

Models = Mapping[str, Evaluation]
Rows = dict[Key, Objective]


def compare(
    models: Mapping[str, Any],
    measures: Any = None,
    operators: Iterable[str | None] | None = None,
    *,
    y_true: Any = None,
    reference: str | None = None,
    by: Any = None,
    margin: float | Mapping[Any, float] | None = None,
    paired: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    groups: Any = None,
    undefined: Undefined = "warn",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    verbose: int = 0,
    **data: Any,
) -> Comparison:
    """Find the best model under each measure and operator, and test its difference from the rest.

    By default all models are scored on the same resamples, so what is hard for all of them
    cancels out. Of three or more, the best has to beat every other to be significant.

    Parameters
    ----------
    models : dict
        Two or more models by name, in one of these forms:

        - With ``y_true``, the predicted labels or scores of each.
        - An :class:`IndicatorMatrix` each, with the same truth, weights and mask.
        - With ``paired=False``, an :class:`IndicatorMatrix` or :class:`Counts` of each test set.
        - The list that :func:`cross_val_counts` returns for each, from the same splits. A score
          is then the mean over the folds, and the test is the corrected resampled t-test. A list
          that was sliced or changed is refused.
    measures : list of str, Measure, callable or (measure, operator), default=None
        A name may include its operator, as "f1_macro" does.
        The default is that of :func:`evaluate`. The shorter the table, the less Holm's
        adjustment raises each p-value. A measure with no direction gets no ``best``.
    operators : list of str or None, default=None
        By default "binary" where there are two classes and the positive one is known, and
        otherwise micro, macro, weighted and samples. An average is over the classes of the
        truth, unless the models were given ``labels``; any other prediction counts as an error.
        Of different test sets, a macro mean is over the classes that all of them have.
        None in the list, as in ``["macro", None]``, compares label by label.
    y_true : array-like or dict, default=None
        The truth, if ``models`` holds predictions. With ``paired=False``, a dict with the truth of
        each test set; ``sample_weight``, ``sample_count`` and ``mask`` can then be such dicts too.
    reference : str, default=None
        The name of a model to test every other model against. Each difference is then a model's
        score minus that of the reference, so for a loss a negative one is an improvement.
    by : array-like of shape (n_samples,) or (n_samples, n_keys), DataFrame or dict, default=None
        The keys of each sample's segment, as for :func:`evaluate`. The rows for all the data have
        the key "all", and those of each segment follow, up to 100,000 rows. A score that is
        undefined in a segment for every model, such as recall with no positives, is NaN.
    margin : float or dict, default=None
        The largest loss against ``reference`` that you accept, in the measure's own unit. Each
        row then gets a ``verdict``; see :class:`Comparison`. A dict gives each measure its margin,
        and its keys are the default ``measures``.
    paired : bool, default=True
        False compares independent test sets, such as those of this week and last week. Since a
        mean over small classes is biased, its interval also spans the difference that test sets
        of equal size would show.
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
        :func:`score`. By default a measure with no fallback value is smoothed, since leaving
        values out could favour a model.
    random_state : int, Generator or RandomState, default=None
        Pass an int for the same table every time.
    verbose : int, default=0
        If not 0, print the progress of the resampling.
    **data
        With ``y_true``, the keywords of :class:`IndicatorMatrix`, such as ``pos_label``,
        ``threshold`` and ``sample_weight``.

    Returns
    -------
    comparison : Comparison

    Warns
    -----
    MeasureWarning
        At most once: if a test can't be trusted, or a row may not mean what it seems to, as
        when an average cancels unequal costs or totals are of test sets of different sizes.
        The comparison's ``notes`` repeat the second kind.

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
    if measures is None and isinstance(margin, Mapping):
        measures = list(margin) or None
    models, mistakes = _with_truth(models, y_true, measures, data)
    method = _method_of(models, paired, groups)
    columns = key_columns(by)
    if columns and method != "paired":
        raise ValueError(
            "by splits the samples that the models share, so it does not apply to folds or with "
            "paired=False. Compare each segment in a call of its own."
        )
    if method == "unpaired":
        groups = _groups_of_each(groups, list(models))
    read = _read_models(models, method, groups)
    rows = _read_rows(read, measures, operators, undefined)
    if margin is not None and operators is None:
        _check_positive_class(read, measures)
    margins = None if margin is None else read_margins(margin, rows, reference)
    settings = Settings.read(confidence_level, n_resamples, random_state, verbose)
    shared = _shared_true_classes(read) if method == "unpaired" else None
    scores, findings = _scores(read, rows, shared)
    flips = find_flips(scores)

    doubts: Findings = []  # about what the rows mean; the comparison keeps them
    if method == "folds":
        answer = partial(differences_on_folds, list(read.values()), alpha=settings.alpha)
        doubts.append(other_pooled_winner(read, list(rows.values())))
    else:
        datasets, misordered = _datasets(read, groups, paired)
        answer = partial(
            estimate,
            datasets,
            settings=settings,
            over_true_classes=True if shared is None else shared,
        )
        findings += misordered
    if method == "unpaired":
        doubts += [_totals_of_other_sizes(read, rows), _other_true_classes(read, rows, shared)]
    if columns:
        segments = SegmentRows.read(datasets[0], columns, len(scores) * (len(models) - 1))
        scores = segments.scores(scores)
        answer = partial(segments.answer, settings=settings)
        index_of_truth = next(iter(read.values()))._index
        findings += describe_keys(segments.keys, by, index_of_truth)
    verdicts, unreliable = verdict_table(scores, list(models), reference, answer)
    if columns:
        sizes = [segments.sizes[score.segment] for score in scores]
        verdicts["n"] = np.resize(sizes, len(verdicts))
    elif margins is not None:
        sizes = [_n_samples(own) for name, own in read.items() if name != reference]
        verdicts["n"] = np.repeat(sizes, len(scores))
    if margins is not None:
        verdicts = judged(verdicts, scores, margins, _totals(read, rows), settings.alpha)
    warn_of([*mistakes, *findings, *doubts, *unreliable])

    doubts += [own for own in findings if own and own.code == "cancelled_costs"][:1]
    notes = [f"{own.message} {own.detail['remedy']}".strip() for own in doubts if own]
    names = pd.Index(list(models), name="model", tupleize_cols=False)
    return Comparison(
        pd.DataFrame([score.values for score in scores], score_index(scores), names),
        verdicts,
        flips,
        float(confidence_level),
        (*notes, *_note_on_other_predictions(read, rows)),
        reference,
        method,
    )


def _check_arguments(models: Any, reference: Any, paired: Any) -> None:
    if not isinstance(models, Mapping):
        raise TypeError(
            f"models is of type {type(models).__name__}. Name each model in a dict: "
            "{'forest': y_pred, ...} with y_true=, or {'forest': IndicatorMatrix(...), ...}."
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


def _check_positive_class(models: dict[str, Any], measures: Any) -> None:
    """Refuse a gate on two classes by averages, in which a loss on the rare one would hide."""
    table = min(
        (model._table() for model in models.values()), key=lambda own: own.has_positive_class
    )
    if table.pos_label is not None or table.has_positive_class or not table.schema.is_one_vs_rest:
        return
    # An invalid answer is no third class.
    classes = table.labels if table.schema.are_labels_given else table.labels[table.is_true]
    if len(classes) > 2 or not table.scores_all_truth:
        return
    measures = default_measures(table) if measures is None else measures
    for name, measure, operator in read_items(measures, per_label=True):
        if operator is None and not is_symmetric(measure):
            raise ValueError(
                f"A margin on {name} needs to know which of {listing(classes)} is positive. "
                f"Pass pos_label=. To judge the mean over both classes, write '{name}_macro'."
            )


def _with_truth(
    models: Mapping[str, Any], y_true: Any, measures: Any, data: dict[str, Any]
) -> tuple[Mapping[str, Any], list[Finding]]:
    """Read the models if they are given as predictions."""
    if "operator" in data or "average" in data:
        raise TypeError("compare takes a list of operators. Pass it as in operators=['macro'].")
    options = Options.read(data)
    if y_true is not None:
        items = [] if measures is None else read_items(measures, per_label=True)
        return read_named_predictions(y_true, models, [item.measure for item in items], options)
    if data:
        raise TypeError(
            f"{next(iter(data))} says how to read predictions, but there is no y_true. Pass "
            "y_true= with the predictions of each model, or give it to each IndicatorMatrix."
        )
    return models, []


def _n_samples(model: Evaluation) -> float:
    """Return the number of observed samples; NaN for folds."""
    if not isinstance(model, IndicatorMatrix):
        return np.nan
    samples = model._data.samples
    return int(segment_sizes(samples, np.zeros(samples.count, dtype=np.intp), 1)[0])


def _method_of(models: Mapping[str, Any], paired: bool, groups: Any) -> str:
    """Tell whether the models are "paired", "unpaired" or of "folds"."""
    lists = [model for model in models.values() if isinstance(model, list | tuple) and model]
    if not any(isinstance(model[0], Counts) for model in lists):
        return "paired" if paired else "unpaired"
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
    return "folds"


def _read_models(models: Mapping[str, Any], method: str, groups: Any) -> dict[str, Any]:
    """Check that the models can be compared, and return each as an ``Evaluation``."""
    if method == "folds":
        return read_folds(models)
    if method == "paired":
        check_same_truth(models)
        return dict(models)
    read = {name: resampleable(own, repr(name), groups[name]) for name, own in models.items()}
    check_same_task(read)
    return read


def _datasets(
    models: Mapping[str, IndicatorMatrix], groups: Any, paired: bool
) -> tuple[list[Dataset], Findings]:
    """Return the test sets, and any misordered index of their groups."""
    if paired and isinstance(groups, Mapping):
        raise TypeError(
            "groups is a dict, but paired models share their samples. Pass one value for each "
            "sample, or paired=False if the test sets differ."
        )
    if paired:
        read = [read_dataset(list(models.values()), groups)]
    else:
        read = [read_dataset([model], groups[name]) for name, model in models.items()]
    return [dataset for dataset, _ in read], [finding for _, finding in read]


def _groups_of_each(groups: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if groups is None:
        return dict.fromkeys(names)
    if not isinstance(groups, Mapping) or set(groups) != set(names):
        raise ValueError(
            "With paired=False each test set has its own groups. Pass groups as a dict with the "
            f"keys {listing(names)}, and the value None for a test set of independent samples."
        )
    return groups


def _read_rows(models: Models, measures: Any, operators: Any, undefined: Undefined) -> Rows:
    check_undefined(undefined)
    # One model's further class makes the task a multiclass one for all.
    first = min(models.values(), key=lambda model: model._table().has_positive_class)
    table = first._table()
    measures = default_measures(table) if measures is None else measures
    is_declared = isinstance(first, IndicatorMatrix) and getattr(first._data, "task", None)
    if operators is None and not is_declared:
        tables = [model._table() for model in models.values()]
        check_no_stray_class(tables, read_items(measures, per_label=True))
    defaults = ("binary",) if table.has_positive_class else first._averages
    rows = {}
    for key, measure, operator in read_table_rows(
        table, measures, operators, defaults, per_label=True, usual_meanings=True
    ):
        if operator == "overall":
            check_same_matrix(models, measure)
        rule = rule_for_choosing(measure, undefined) if measure.sign else undefined
        objective = Objective(measure, None if operator == PER_LABEL else operator, rule)
        rows[key] = as_average(objective, table)
    return rows


def _scores(models: Models, rows: Rows, shared: Labels | None) -> tuple[list[Score], Findings]:
    """Score each model in each row, and under operator None for each label."""
    scores: list[Score] = []
    findings: Findings = []
    averaged = {name: _over_true_classes(model) for name, model in models.items()}
    confined = averaged
    if shared is not None:
        confined = {name: _over_true_classes(model, shared) for name, model in models.items()}
    for key, objective in rows.items():
        values = []
        restricted = confined if objective.operator == "macro" else averaged
        for name, model in models.items():
            scored = restricted[name] if _is_over_true_classes(model, objective) else model
            value, found = scored._value(objective, is_choice=True)
            values.append(value)
            findings += [_of_model(name, finding) for finding in found if finding]
        if objective.operator is not None:
            scores.append(Score(key, objective, None, np.array(values)))
            continue
        each = [dict(zip(own.index.tolist(), own.tolist(), strict=True)) for own in values]
        for label in dict.fromkeys(label for own in each for label in own):
            of_label = np.array([own.get(label, np.nan) for own in each])
            scores.append(Score(key, objective, label, of_label))
    return scores, findings


def _of_model(name: str, finding: Finding) -> Finding:
    if not finding.code.startswith("undefined"):  # it concerns the measure, and so every model
        return finding
    return replace(finding, message=f"For {name!r}, {finding.message}")


def _is_over_true_classes(model: Evaluation, objective: Objective) -> bool:
    if not isinstance(model, IndicatorMatrix):
        return False
    return Predictions(model._data, model._table()).averages_over_true_classes(objective)


def _over_true_classes(model: Evaluation, classes: Labels | None = None) -> Evaluation:
    """Return the model with its true classes, or with these, as its labels."""
    table = model._table()
    if (classes is None and table.is_true.all()) or not _has_open_classes(model):
        return model
    assert isinstance(model, IndicatorMatrix)
    classes = table.labels[table.is_true] if classes is None else classes
    return IndicatorMatrix._of(*Predictions(model._data, table).with_labels(classes))


def _has_open_classes(model: Evaluation) -> bool:
    if not isinstance(model, IndicatorMatrix):
        return False
    return Predictions(model._data, model._table()).has_open_classes


def _shared_true_classes(models: Models) -> Labels | None:
    """Return the classes that are true in every test set, if some others are in only some."""
    if not all(map(_has_open_classes, models.values())):
        return None
    true = [table.labels[table.is_true] for table in (own._table() for own in models.values())]
    shared = true[0][np.all([positions(own, true[0]) >= 0 for own in true], axis=0)]
    return shared if 0 < len(shared) < max(map(len, true)) else None


def _note_on_other_predictions(models: Models, rows: Rows) -> list[str]:
    """Say how many predictions are of classes that the averages leave out."""
    if not any(objective.operator in AVERAGES for objective in rows.values()):
        return []
    found = []
    for name, model in models.items():
        table = model._table()
        is_other = ~table.is_true
        if table.tnorm or table.schema.are_labels_given or not table.schema.is_one_vs_rest:
            continue
        number = table.cells[1, is_other].sum()
        data = model._data if isinstance(model, IndicatorMatrix) else None
        if isinstance(data, SingleLabel):
            is_outside = np.isin(data.p, np.flatnonzero(is_other))  # whatever they weigh
            number = np.bincount(is_outside, data.samples.repeats, 2)[1]
        if number:
            found.append(f"{number:.15g} of {name!r} ({listing(table.labels[is_other], 3)})")
    if not found:
        return []
    return [
        "The averages are over the classes of y_true. Predictions outside them count as errors: "
        f"{in_words(found)}."
    ]


def _other_true_classes(models: Models, rows: Rows, shared: Labels | None) -> Finding | None:
    """Find classes that count in the averages of some test sets only."""
    if not any(objective.operator == "macro" for objective in rows.values()):
        return None
    tables = [_over_true_classes(model)._table() for model in models.values()]
    classes = [table.labels.tolist() for table in tables]
    in_all = set(classes[0]).intersection(*classes[1:])
    others = [label for own in classes for label in own if label not in in_all]
    if not others:
        return None
    found = f"Only some test sets have {listing(list(dict.fromkeys(others)))}"
    if shared is not None:
        message = f"{found}, so the macro means are over the classes that all have."
        return caution("other_true_classes", message, "The operator None shows each class.")
    return caution(
        "other_true_classes",
        f"{found}, so the averages are over different labels. That alone can make a difference.",
        "Pass the classes that all have as labels= for each.",
    )


def _totals(models: Models, rows: Rows) -> list[Key]:
    """Return the rows whose scores grow with the number of samples."""
    model = next(iter(models.values()))
    return [key for key, own in rows.items() if is_total(model._table(own.parts), own)]


def _totals_of_other_sizes(models: Models, rows: Rows) -> Finding | None:
    """Find scores that grow with the size of the test sets, if those sizes differ."""
    sizes = [model._table().weights.total for model in models.values()]
    if np.allclose(sizes, sizes[0], rtol=1e-9, atol=0):
        return None
    found = [name for name, _ in _totals(models, rows)]
    if not found:
        return None
    return caution(
        "totals_of_other_sizes",
        f"The test sets differ in size, and that alone changes {in_words(dict.fromkeys(found))}.",
        "Divide a total by tp + fp + fn + tn, to compare its mean for each sample.",
    )
