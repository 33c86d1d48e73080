"""``evaluate``: count each model by segment, add intervals and baselines, and make one table."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._checks._input import probable_mistake
from .._checks._segments import by_argument, check_key_names, describe_unreliable
from .._checks._values import Findings, check_binary
from .._counting import CountTable
from .._counting._by_segment import ClassCounts
from .._counting._input_by_segment import Segmented, count_segmented
from .._findings import Finding, naming_the_model, of_models, warn_of
from .._input import Options, Samples
from .._input._data import single_label_data
from .._input._labels import positions
from .._input._read import truth_for_models
from .._input._segments import key_columns, typed_frame
from .._measures import Objective
from .._measures._averaging import Undefined, check_undefined
from .._measures._objective import read_for
from .._measures._parser import Item, check_no_stray_class, default_measures, read_items
from .._progress import check_verbose
from .._typing import Array
from .._uncertainty._method import Question, Settings, check_settings, estimate_in_blocks
from .._uncertainty._models import Dataset, Predictions
from .._uncertainty._population import read_groups
from ._baselines import add_baselines
from ._result import Report
from ._values import (
    Layout,
    Result,
    compute_values,
    describe_input,
    describe_never_true,
    describe_undefined,
    parts_of,
    passes,
    uses_own_labels,
)

MOST_VALUES = 20_000_000  # the rows of a report, which take about 100 bytes each


def evaluate(
    y_true: Any,
    y_pred: Any,
    measures: Any = None,
    *,
    by: Any = None,
    per_label: bool = False,
    baseline: bool = False,
    confidence_level: float | None = None,
    groups: Any = None,
    n_resamples: int = 2000,
    undefined: Undefined = "warn",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    verbose: int = 0,
    **data: Any,
) -> Report:
    """Make a table of results: by model, segment and label, with intervals and a baseline.

    Each value is that of :func:`score` on the segment's samples, with the task and the positive
    class of all the data. So an average is over the classes that occur in the segment, unless
    ``labels`` lists them. Several models share their measures, operators and positive class.

    Parameters
    ----------
    y_true, y_pred : array-like
        The truth, and the predicted labels or scores, as for :class:`IndicatorMatrix`. Dask
        arrays, Series and DataFrames are counted on the active scheduler, and never gathered.
        For several models, ``y_pred`` is a dict with the predictions of each by its name.
    measures : list of str, Measure, callable or (measure, operator), default=None
        A name may end in its operator, as "f1_macro" does. Without one, the operator is
        "binary" where there are two classes and the positive one is known, and else "macro".
        The default is precision, recall, F1 and one or two more that suit the task.
    by : array-like of shape (n_samples,) or (n_samples, n_keys), DataFrame or dict, default=None
        The keys of each sample's segment, such as its day and its region, from NumPy, pandas,
        polars, Arrow or Dask. They are paired with the samples by position. An unnamed column is
        called "segment". A missing key is a segment of its own, and a segment whose samples are
        all masked is left out. There may be up to 2,000,000 segments and 20,000,000 values.
    per_label : bool, default=False
        Give each label's value in place of the averages.
    baseline : bool, default=False
        Add the best value that a constant prediction reaches in the segment: one class, or one
        set of labels (``top_k`` of them, if that is given), for every sample. It is NaN for a
        measure with no direction. It is also NaN, with a warning, where no exact search is
        feasible, as for the Jaccard index under "samples" with more than 14 labels. Macro and
        weighted averages always have a baseline.
    confidence_level : float, default=None
        Add intervals at this level, such as 0.95, by the method of :func:`confidence_interval`.
        Each is for its own value: they are not adjusted for the number of segments. On Dask input
        they need single-label samples with no weights and no groups, since only then do the
        counts determine the resamples.
    groups : array-like of shape (n_samples,), default=None
        For the intervals. Samples with the same value, such as one patient's, are drawn together.
    n_resamples : int, default=2000
        The number of resamples of each segment.
    undefined : str or float, default="warn"
        What to do where a formula is undefined, with the choices of :func:`score`. Under "warn"
        and "fallback", a single undefined value (one that is no mean) is NaN, since
        recall with no positives is unknown and not 0.
    random_state : int, Generator or RandomState, default=None
        Pass an int for the same intervals every time.
    verbose : int, default=0
        If not 0, print progress.
    **data
        ``task``, ``labels``, ``pos_label``, ``sample_weight``, ``sample_count``, ``mask``,
        ``ignore_index``, ``elementwise``, ``class_axis``, ``threshold``, ``top_k``, ``tnorm``
        and ``prevalence``, as for :class:`IndicatorMatrix`. ``prevalence`` reweights the
        whole data, so the segments keep their differences.

    Returns
    -------
    report : Report
        It prints as a table, and has ``to_frame``, ``to_table``, ``to_dict`` and ``plot``.

    Warns
    -----
    UndefinedMetricWarning or MeasureWarning
        At most once, naming the segments concerned. It is a ``MeasureWarning`` if it has more
        to say than that values are undefined, such as that an interval is unreliable.

    See Also
    --------
    compare : Test the difference between two models.

    Examples
    --------
    >>> from sklearn_aggmetrics import evaluate
    >>> y_true, y_pred = [1, 1, 0, 1, 0, 0], [1, 0, 0, 1, 1, 0]
    >>> region = ["north"] * 3 + ["south"] * 3
    >>> evaluate(y_true, y_pred, ["recall", "f1"], by={"region": region})
    region  n  recall     f1
    north   3   0.500  0.667
    south   3   1.000  0.667
    >>> evaluate(y_true, {"old": y_pred, "new": [1, 1, 0, 1, 1, 0]}, ["recall", "f1"])
    model  n  recall     f1
    old    6   0.667  0.667
    new    6   1.000  0.857
    """
    if "operator" in data or "average" in data:
        raise TypeError(
            "evaluate takes the operator with each measure. Pass 'f1_macro', or ('f1', 'macro'); "
            "for each label's value, pass per_label=True."
        )
    asked = [] if measures is None else read_items(measures)  # the default waits for the data
    columns = key_columns(by)
    _check_options(per_label, baseline, confidence_level, groups, n_resamples, verbose)
    models = _model_names(y_pred)
    taken = _own_columns(bool(models), per_label, baseline, confidence_level is not None)
    check_key_names(columns, taken, "report")
    check_undefined(undefined)
    options = Options.read(data)
    parts = parts_of([item for item in asked if not per_label or item.operator == "overall"])
    others = {**by_argument(by), "groups": groups}

    predictions = dict(y_pred) if models else {None: y_pred}
    truth = truth_for_models(y_true, predictions, options, *columns.values())
    named = [item.measure for item in asked]
    counted: dict[Hashable, Segmented] = {}
    findings: dict[Hashable, Findings] = {}
    for model, given in predictions.items():
        with naming_the_model(model):
            true, predicted, own = read_for(named, truth, given, options, list_labels=False)
            counted[model] = count_segmented(true, predicted, columns, own, parts, baseline)
        true = y_true if true is truth else true  # the checks look at its index
        whole = counted[model].counts.whole
        findings[model] = [probable_mistake(whole, true, predicted, own, others=others)]
    tables = [own.counts.whole for own in counted.values()]
    if options.task is None and not per_label:
        check_no_stray_class(tables, asked or read_items("f1"))
    items = _with_operators(asked, tables, per_label)

    frames = []
    for model, segmented in counted.items():
        keys, counts, notes = segmented.keys, segmented.counts, findings[model]
        layout = _layout(segmented, items, len(counted))
        with naming_the_model(model):
            results = compute_values(counts, items, layout, undefined, verbose)
        notes += describe_input(segmented, asked, items, per_label, undefined)
        notes.append(describe_never_true(results, keys))
        if confidence_level is not None:
            settings = Settings.read(confidence_level, n_resamples, random_state, verbose)
            doubts = _add_intervals(results, segmented, layout, groups, undefined, settings)
            notes += describe_unreliable(doubts, keys)
        if baseline:
            top_k = options.top_k
            notes.append(add_baselines(results, segmented, layout, undefined, top_k, verbose))
        notes += describe_undefined(results, layout, counts, keys, undefined)
        frames.append(_tidy(segmented, results, layout, per_label))

    warn_of(of_models(findings))
    level = None if confidence_level is None else float(confidence_level)
    return Report(_stacked(frames, models), tuple(columns), bool(per_label), level, models)


def _model_names(y_pred: object) -> tuple[Hashable, ...]:
    if not isinstance(y_pred, Mapping):
        return ()
    if not y_pred or pd.Index(list(y_pred), tupleize_cols=False).hasnans:
        raise ValueError(
            "y_pred is a dict with no models, or with one that has no name. Pass the predictions "
            "of each model by its name, as in {'old': old_predictions, 'new': new_predictions}."
        )
    return tuple(y_pred)


def _check_options(
    per_label: Any, baseline: Any, level: Any, groups: Any, n_resamples: Any, verbose: Any
) -> None:
    for name, value in (("per_label", per_label), ("baseline", baseline)):
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not a {type(value).__name__}.")
    check_verbose(verbose)
    if level is not None:
        check_settings(level, n_resamples, verbose)
    elif groups is not None:
        raise ValueError(
            "groups says which samples an interval draws together, but no interval was asked "
            "for. Pass confidence_level=0.95 too, or by= for a value in each group."
        )


def _own_columns(has_models: bool, per_label: bool, baseline: bool, has_ends: bool) -> list[str]:
    is_taken = dict.fromkeys(["measure", "operator", "value", "n"], True)
    is_taken |= {"model": has_models, "label": per_label, "support": per_label}
    is_taken |= {"low": has_ends, "high": has_ends, "baseline": baseline}
    return [name for name in is_taken if is_taken[name]]


def _with_operators(items: list[Item], tables: list[CountTable], per_label: bool) -> list[Item]:
    """Give each measure one operator for all the models. It is None for a value of each label."""
    # An average applies to every model, but "binary" not to one that predicts a third class.
    table = next((own for own in tables if not own.has_positive_class), tables[0])
    if not items:
        items = read_items(default_measures(table))
    if per_label and table.is_elementwise and any(item.operator == "samples" for item in items):
        raise ValueError(
            "per_label=True pools the entries of all the images, but a measure asks for a mean "
            "over the images. For that of one class, leave per_label out, and pass labels=[c]."
        )
    if per_label:
        items = [
            item if item.operator == "overall" else item._replace(operator=None) for item in items
        ]
    chosen = [item.for_table(table, None if per_label else "auto") for item in items]
    if any(item.operator == "binary" for item in chosen):
        check_binary(table)
        table.positive_cells()  # a segment may have fewer classes than the whole
    return list(dict.fromkeys(chosen))


def _layout(segmented: Segmented, items: list[Item], n_models: int) -> Layout:
    size, n_by_label = len(segmented.keys), sum(item.operator is None for item in items)
    n_labels = segmented.counts.n_labels() if n_by_label else np.zeros(size, dtype=np.intp)
    n_values = n_models * (int(n_labels.sum()) * n_by_label + size * (len(items) - n_by_label))
    if n_values > MOST_VALUES:
        raise ValueError(
            f"The report would have {n_values:,} values, and the limit is {MOST_VALUES:,}. Ask "
            "for fewer segments, labels or measures, or evaluate the data in parts."
        )
    return Layout.of(n_labels)


def _add_intervals(
    results: list[Result],
    segmented: Segmented,
    layout: Layout,
    groups: object,
    undefined: Undefined,
    settings: Settings,
) -> list[Finding]:
    """Give the results their ends. Return the reasons not to trust them."""
    counts, dataset = segmented.counts, _dataset(segmented, groups)
    findings = []
    for result in results:
        result.extra |= {end: np.full(len(result.value), np.nan) for end in ("low", "high")}
    for chosen in passes(counts, results):
        questions = [Question(Objective(*result.item[1:], undefined)) for result in chosen]
        own_labels = uses_own_labels(counts, chosen[0].item)
        size = len(counts.sizes)
        blocks = estimate_in_blocks([dataset], questions, settings, size, own_labels=own_labels)
        for segments, labels, estimates, found in blocks:
            findings += found
            for result, own in zip(chosen, estimates, strict=True):
                rows = segments[:, None]
                if result.item.operator is None:
                    if not np.diff(layout.starts)[segments[0]]:  # one ordinal class has no label
                        continue
                    order = positions(counts.whole.labels, labels).argsort().argsort()
                    rows = layout.starts[rows] + order
                values = result.value[rows]
                # An unknown value has no interval, unless it is at a pole.
                has_ends = ~np.isnan(values) | np.isinf(own.low) | np.isinf(own.high)
                ends = np.where(has_ends, own.holding(values), np.nan)
                result.extra["low"][rows], result.extra["high"][rows] = ends
    return findings


def _dataset(segmented: Segmented, groups: object) -> Dataset:
    _, counts, data, codes = segmented
    has_columns = data is not None and bool(data.samples.columns)
    is_plain = groups is None and not has_columns
    if is_plain and isinstance(counts, ClassCounts) and counts.determine_resamples:
        codes, true, predicted, sizes = counts.entries  # far fewer than the samples
        data = single_label_data(counts.whole.schema, Samples.repeated(sizes), true, predicted)
    if data is None or codes is None:
        raise ValueError(
            "An interval on Dask input needs single-label samples with no weights and no groups, "
            "since only then do the counts determine the resamples. Leave out confidence_level, "
            "or .compute() the columns first."
        )
    members = None if groups is None else read_groups(groups, data.samples)
    segments = codes if len(counts.sizes) > 1 else None
    return Dataset([Predictions(data.snapshot(), counts.whole)], members, segments)


def _tidy(
    segmented: Segmented, results: list[Result], layout: Layout, per_label: bool
) -> pd.DataFrame:
    """Put the results in one table, in order of segment, then label, then measure."""
    counts, size = segmented.counts, len(segmented.keys)
    # A line is a label of a segment, or after those the segment as a whole.
    labelled = np.arange(len(layout.labels)) + layout.segments
    overall = layout.starts[1:] + np.arange(size)
    lines = np.concatenate([labelled if r.item.operator is None else overall for r in results])
    order = np.argsort(lines, kind="stable")
    lines = lines[order]
    segments = np.repeat(np.arange(size), np.diff(layout.starts) + 1)[lines]
    which = np.repeat(np.arange(len(results)), [len(result.value) for result in results])[order]

    def of_labels(values: Array, otherwise: float) -> Array:
        column = np.full(len(labelled) + size, otherwise)
        column[labelled] = values
        return column[lines]

    columns: dict[Hashable, object] = {}
    if per_label:
        labels, at = counts.whole.labels, of_labels(layout.labels, -1)
        if at.min(initial=0) < 0:
            columns["label"] = np.array([*labels.tolist(), None], dtype=object)[at]
        else:
            columns["label"] = pd.Index(labels).take(at)
    columns["measure"] = pd.Index([result.item.name for result in results]).take(which)
    operators = [result.item.operator for result in results]
    columns["operator"] = pd.Index(operators, dtype=object if per_label else None).take(which)
    columns["value"] = np.concatenate([result.value for result in results])[order]
    columns["n"] = counts.sizes[segments]
    if per_label:
        columns["support"] = of_labels(layout.support, np.nan)
    for name in results[0].extra:
        columns[name] = np.concatenate([result.extra[name] for result in results])[order]
    columns = {name: keys.array.take(segments) for name, keys in segmented.keys.items()} | columns
    return typed_frame(columns)


def _stacked(frames: list[pd.DataFrame], models: tuple[Hashable, ...]) -> pd.DataFrame:
    """Put the models' tables below each other, after a column with their names."""
    if not models:
        return frames[0]
    frame = pd.concat(frames, ignore_index=True)
    names = pd.Index(list(models), tupleize_cols=False)
    frame.insert(0, "model", names.repeat([len(own) for own in frames]))
    return frame
