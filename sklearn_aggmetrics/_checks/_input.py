"""Input that is valid but probably a mistake.

The checks read the distinct labels and a few samples, so their cost does not grow with the data.
"""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._compat import is_dask
from .._counting import CountTable
from .._findings import Finding, caution, refusal
from .._input import DEFAULT_OPTIONS, Options, ScoreData
from .._input._containers import Argument, first_numbers, from_tensor, n_columns, take
from .._input._elementwise import n_class_scores
from .._input._frames import column_names
from .._input._labels import NO_LABELS, real_classes, union
from .._input._padding import read_ignore_index
from .._input._scores import spread_rows
from ..exceptions import brief, listing

_PADDING = (-100, -1, 255)  # the values that libraries for tokens and images pad with
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_]+(?=[^\W\d_])")
# Quotes, Markdown and a full stop, as a language model adds, and the NUL that pads a fixed width.
_DECORATION = re.compile(r'^[*`"]+|[*`".\x00]+$')
ONE_SPELLING = (
    ".str.normalize('NFKC').str.replace('[ _\\t\\ufeff\\u200b]+', ' ', regex=True).str.strip()"
    ".str.lstrip('*`\"').str.rstrip('*`\".\\x00').str.casefold()"
)
_FEW_SAMPLES, _MANY_SAMPLES = 20, 2000
_RANKED_SAMPLES = 2**12
_DEVIATIONS = 3
_SHORT = 2  # in names up to this long, such as letters and chemical elements, case has a meaning


def probable_mistake(
    table: CountTable,
    y_true: object,
    y_pred: object,
    options: Options,
    *,
    predicted: bool = True,
    is_part: bool = False,
    others: Mapping[str, object] | None = None,
) -> Finding | None:
    """Return the first probable mistake. Without ``predicted``, only the truth was counted.

    A fold or a batch ``is_part`` of the data. ``others`` are further arguments with a value for
    each sample, by name.
    """
    # The usual fold of a search: arrays of numbered classes, each predicted right somewhere.
    if (
        type(y_true) is type(y_pred) is np.ndarray
        and y_pred.ndim == 1
        and table.labels.dtype.kind != "O"
        and table.pos_label is None
        and options.mask is None
        and table.has_every_class
        and np.count_nonzero(table.cells[0]) == len(table.labels)
        and not others
    ):
        return None
    arguments = {"y_true": y_true, "y_pred": y_pred, **options.by_sample, **(others or {})}
    return (
        _unmatched_labels(table, is_part)
        or (_unignored_padding(table, y_pred, options) if predicted else None)
        or (None if is_part else _only_nan(table, y_pred))
        or _pos_label_of_columns(table, options)
        or misordered_index(arguments)
        or _alike_labels(table)
        or (None if is_part else _unmatched_pos_label(table))
        or _blank_label(table)
        or _mask_as_multilabel(table, options)
        or (_scored_padding(table, options) if predicted else None)
        or (_unmatched_sides(table, options) if predicted else None)
        or _unrelated_probabilities(table)
        or _padding_without_scores(table, y_pred, options)
        or _columns_in_sorted_order(table, y_true, y_pred, options)
    )


def spelled_apart(total: CountTable, *parts: CountTable) -> Finding | None:
    """Find labels that look alike, which no part of a sum had together."""
    is_new = all(len(part.labels) < len(total.labels) for part in parts)
    return _alike_labels(total) if is_new and not any(map(_alike_labels, parts)) else None


def surplus_classes(table: CountTable) -> Finding | None:
    """Describe a probable mistake that makes more classes of two."""
    if table.cells.ndim > 2 or not table.schema.is_one_vs_rest or len(table.classes) > 4:
        return None
    return _alike_labels(table) or _blank_label(table) or _unmatched_sides(table, DEFAULT_OPTIONS)


def alike_spellings(labels: tuple[Hashable, ...]) -> list[list[str]]:
    """Group the strings that differ by case, spaces, encoding, decoration or a number's zeros."""
    groups = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            bare = _DECORATION.sub("", _cleaned(label)) or label  # a tag may be only punctuation
            plain = _BETWEEN_WORDS.sub(" ", bare).casefold()
            if _NUMBER.fullmatch(plain):
                whole, _, fraction = plain.removeprefix("+").partition(".")
                plain = f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}"
            groups[plain].append(label)
    return [group for group in groups.values() if len(group) > 1]


_cached_spellings = functools.lru_cache(maxsize=8)(alike_spellings)


def _cleaned(label: str) -> str:
    return unicodedata.normalize("NFKC", label).replace("\ufeff", "").replace("\u200b", "").strip()


def misordered_index(arguments: Mapping[str, object]) -> Finding | None:
    """Find pandas objects that have one index in two orders, given the arguments by name."""
    indexes = {
        name: argument.index
        for name, argument in arguments.items()
        if isinstance(argument, pd.Series | pd.DataFrame)
    }
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        if name != first and _is_reordered(indexes[first], index):
            return caution(
                "misordered_index",
                f"The indexes of {first} and {name} hold the same values in another order, but "
                "samples are paired by position. To pair them by index, align them, as with "
                f"{name}.loc[{first}.index]. If the positions are right, pass {name}.to_numpy().",
            )
    return None


def _is_reordered(first: "pd.Index[Any]", second: "pd.Index[Any]") -> bool:
    if first.equals(second) or first.nlevels != second.nlevels:
        return False
    # The usual pair, a test split and a new RangeIndex, is told apart with no hashing.
    are_numbers = first.dtype.kind in "iu" and second.dtype.kind in "iu"
    if are_numbers and (first.min(), first.max()) != (second.min(), second.max()):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


def _alike_labels(table: CountTable) -> Finding | None:
    if table.labels.dtype != object or table.task == "multilabel":
        return None
    names = tuple(dict.fromkeys([*table.classes.tolist(), table.pos_label]))
    for group in _cached_spellings(names):
        true = {*table.labels[table.cells[0] + table.cells[2] > 0].tolist()}
        if not true.issuperset(group) or any(_are_one_name(group)):
            return caution(
                "alike_labels",
                f"The labels {listing(group)} look alike, but count as different classes. "
                "If they are one class, spell it in one way everywhere, as with "
                f"{ONE_SPELLING}, or convert both sides to numbers.",
            )
    return None


def alike_keys(keys: tuple[Hashable, ...]) -> list[str] | None:
    """Return some keys of segments that seem to be spellings of one name."""
    return next((group for group in alike_spellings(keys) if any(_are_one_name(group))), None)


def _are_one_name(group: list[str]) -> Iterator[bool]:
    """Yield signs that spellings which all occur in the truth are still one class."""
    cleaned = [_cleaned(label) for label in group]
    yield len(set(cleaned)) < len(group)
    if _NUMBER.fullmatch(cleaned[0]):  # '1.1' and '1.10' may be sections, but '1.0' is a float
        yield any(f"{label}.0" in cleaned for label in cleaned)
    else:
        yield min(map(len, cleaned)) > _SHORT


def _unmatched_labels(table: CountTable, is_part: bool) -> Finding | None:
    if table.tnorm is not None or table.task == "ordinal" or not len(table.others):
        return None
    others = real_classes(table.others)
    if table.cells[:3].any() or not table.cells.any():
        return None
    # The data may well show only the class that is not scored, and a part may lack a rare class.
    is_one_number = len(table.labels) == 1 and table.labels.dtype.kind in "iub"
    if len(others) == 1 and (is_part or len(table.labels) == 1):
        return None
    if is_part and is_one_number:
        return None
    return refusal(
        "unmatched_labels",
        f"None of labels ({listing(table.labels)}) occurs in the data, whose classes are "
        f"{listing(others)}, so the score says nothing about the model. Spell labels as "
        "the data does, or leave it out.",
    )


def _unignored_padding(table: CountTable, y_pred: object, options: Options) -> Finding | None:
    """Find -100 as the only negative class. Of tokens, even predictions are padded with it."""
    classes = table.schema.real_classes
    if not table.schema.is_one_vs_rest or classes.dtype.kind != "i":
        return None
    if classes[classes < 0].tolist() != [_PADDING[0]]:
        return None
    is_label = table.labels == _PADDING[0]
    # Padding would also name a column of scores.
    is_predicted = (
        table.cells[:2, is_label].any() and not options.elementwise and n_columns(y_pred) == 1
    )
    if is_label.any() and (options.labels is not None or is_predicted):
        return None
    if not is_label.any() and _PADDING[0] in read_ignore_index(options.ignore_index):
        return None
    return refusal(
        "unignored_padding",
        "y_true holds -100, which marks padding, and such samples would count as errors. Leave "
        "them out with ignore_index=-100. If it is a class, list all the classes in labels=.",
    )


def _only_nan(table: CountTable, y_pred: object) -> Finding | None:
    """Find floats that are all NaN, which a model gives when its fit has diverged."""
    if table.others.tolist() != [None] or table.cells[:2].any():
        return None
    first = y_pred if is_dask(y_pred) else np.asarray(take(y_pred, slice(1)))
    if getattr(first, "dtype", np.dtype(object)).kind != "f" or n_columns(y_pred) > 1:
        return None
    return refusal(
        "only_nan",
        "Every prediction is NaN, as the scores are when a fit has diverged or a join has matched "
        "nothing. If the model really gave no answer, pass None for each sample.",
    )


def _pos_label_of_columns(table: CountTable, options: Options) -> Finding | None:
    if table.task != "multilabel" or table.dependence == "top k" or options.pos_label in (None, 1):
        return None
    return refusal(
        "multilabel_pos_label",
        f"pos_label={brief(options.pos_label)} does not apply to multilabel data, where 1 is "
        "positive in every column. To score one column, pass labels=. To score the zeros, pass "
        "1 - y_true and 1 - y_pred.",
    )


def _blank_label(table: CountTable) -> Finding | None:
    if table.labels.dtype != object or table.task == "multilabel":
        return None
    if (blank := _first_blank(tuple(table.labels.tolist()))) is None:
        return None
    return caution(
        "blank_label",
        f"The blank label {blank!r} is scored as a class, but CSV files often have it for a "
        f"missing label. To leave such samples out, pass ignore_index={blank!r}. If it is a "
        "class, give it a name.",
    )


@functools.lru_cache(maxsize=8)
def _first_blank(labels: tuple[Hashable, ...]) -> str | None:
    return next((own for own in labels if isinstance(own, str) and not _cleaned(own)), None)


def _mask_as_multilabel(table: CountTable, options: Options) -> Finding | None:
    ignored = options.ignore_index
    if table.task != "multilabel" or ignored is None or options.task is not None:
        return None
    if options.top_k is not None or 255 not in np.atleast_1d(np.array(ignored, dtype=object)):
        return None
    return caution(
        "mask_as_multilabel",
        "ignore_index=255 is usual for segmentation masks, but a matrix is read as multilabel "
        "data, with a label for each column. Pass elementwise=True to score each pixel, or "
        "task='multilabel' to keep this.",
    )


def _unmatched_pos_label(table: CountTable) -> Finding | None:
    named = table.pos_label if table.schema.is_one_vs_rest else None
    if named is None:
        return None
    classes = table.schema.real_classes
    if len(classes) > 1 and named not in classes.tolist():
        return refusal(
            "unmatched_pos_label",
            f"pos_label={brief(named)} is not one of the classes ({listing(classes)}), so it "
            "has no effect. Name one of them, or leave it out.",
        )
    return None


def _scored_padding(table: CountTable, options: Options) -> Finding | None:
    labels = table.labels  # sorted, unless the user listed them
    if len(labels) < 3 or labels.dtype.kind != "i" or options.labels is not None:
        return None
    if not options.elementwise:  # elsewhere, or if they are predicted, -1 and 255 may be classes
        return None
    for label in (int(labels[at]) for at in (0, -1) if not table.cells[:2, at].any()):
        if label in _PADDING and table.task == "multiclass":
            return caution(
                "scored_padding",
                f"The data holds {label}, which often marks padding, but it is scored as a class. "
                f"If it is padding, pass ignore_index={label}. If it is a class, list all the "
                "classes in labels=.",
            )
    return None


def _unmatched_sides(table: CountTable, options: Options) -> Finding | None:
    # Whoever lists the labels has said that both sides use them.
    if not table.schema.is_one_vs_rest or options.labels is not None:
        return None
    tp, fp, fn, _ = table.cells
    if np.count_nonzero(tp) == len(tp):
        return None
    is_true, is_predicted = tp + fn > 0, tp + fp > 0
    true, predicted = table.labels[is_true].tolist(), table.labels[is_predicted].tolist()
    if len(true) < 2 or true == predicted or not predicted:
        return None
    is_large = table.weights.n_samples >= _FEW_SAMPLES
    found = "share no label, so every prediction counts as wrong"
    if (is_true & is_predicted).any():
        # A small batch with some right predictions may look shifted by chance.
        if not _are_two_codings(true, predicted, may_be_shifted=is_large or not tp.any()):
            return None
        found = "seem to code the classes differently, and are compared as they are"
    elif len(predicted) < 2 and (not is_large or true[0] < predicted[0] < true[-1]):
        return None  # a fold may lack the one class that the model predicts for it
    return caution(
        "unmatched_sides",
        f"y_true ({listing(true)}) and y_pred ({listing(predicted)}) {found}. Map one side to "
        "the labels of the other. If they are right, list all the classes in labels=.",
    )


def _are_two_codings(true: list[Any], predicted: list[Any], *, may_be_shifted: bool) -> bool:
    """Recognise 0/1 against -1/1, and classes that are counted from 0 and from 1 or -1."""
    low, high = sorted((true, predicted))
    if (low, high) in (([-1, 1], [0, 1]), (["-1", "1"], ["0", "1"])):
        return True
    is_shifted = any(
        low == list(range(first, first + len(low))) and high == [label + 1 for label in low]
        for first in (0, -1)
    )
    return is_shifted and may_be_shifted


def _unrelated_probabilities(table: CountTable) -> Finding | None:
    if table.schema.reading != "one of two probabilities":
        return None
    return caution(
        "two_score_columns",
        "The two columns of scores lie in [0, 1] but don't add up to 1, so the threshold could be "
        "meant for the positive class's column, as it is applied here, or for their difference. "
        "Pass the one that you mean as a single column.",
    )


def _padding_without_scores(table: CountTable, y_pred: object, options: Options) -> Finding | None:
    padding = [label for label in table.others.tolist() if label in _PADDING]
    if not padding or table.tnorm is not None or not table.schema.is_one_vs_rest:
        return None
    width = n_class_scores(y_pred, options.class_axis) if options.elementwise else n_columns(y_pred)
    if width == 1:
        return None
    return caution(
        "scored_padding",
        f"y_true holds {padding[0]}, which has no column of scores, so those samples count "
        f"as errors. If it marks padding, leave them out with ignore_index={padding[0]}.",
    )


def reversed_scores(scores: ScoreData) -> Finding | None:
    """Find scores of two classes that rank the negatives first, far beyond chance."""
    if (classes := scores.thresholded_classes) is None:
        return None
    is_positive, values = (
        spread_rows(side[:, 0], _RANKED_SAMPLES) for side in scores.indicators()[:2]
    )
    n_positive, n_negative = np.count_nonzero(is_positive), np.count_nonzero(~is_positive)
    if not n_positive or not n_negative:
        return None
    negatives, positives = np.sort(values[~is_positive]), np.sort(values[is_positive])
    below, up_to = (negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    auc = (below + up_to) / (2 * n_positive * n_negative)
    deviation = np.sqrt((len(values) + 1) / (12 * n_positive * n_negative))  # of a random ranking
    if 0.5 - auc <= _DEVIATIONS * deviation:
        return None
    return caution(
        "reversed_scores",
        f"The scores are taken for those of {brief(classes[1])}, but they are higher for "
        f"{brief(classes[0])} (the ROC AUC is about {auc:.2f}). Either the model is worse than "
        f"chance, or they are the scores of {brief(classes[0])}. In that case negate the output "
        "of decision_function, or pass both columns of predict_proba.",
    )


def _columns_in_sorted_order(
    table: CountTable, y_true: object, y_pred: object, options: Options
) -> Finding | None:
    """Notice that ``labels`` names the columns in its order, but they are in a model's."""
    if options.labels is None or not table.schema.is_one_vs_rest or options.elementwise:
        return None
    labels, ordered = table.labels, union(table.labels, NO_LABELS)
    if isinstance(y_pred, Argument):  # the model has named the columns
        return None
    if np.array_equal(labels, ordered) or column_names(y_pred) is not None or is_dask(y_true):
        return None
    scores = first_numbers(y_pred, _MANY_SAMPLES)
    if scores is None or scores.shape[1] != len(labels) or n_columns(y_true) > 1:
        return None
    first = from_tensor(take(y_true, slice(len(scores))))
    truth = pd.Index(np.asarray(first, dtype=object).ravel())
    as_given, as_sorted = (
        pd.Index(names, dtype=object).get_indexer(truth) == scores.argmax(axis=1)
        for names in (labels, ordered)
    )
    gain, n_different = as_sorted.sum() - as_given.sum(), np.count_nonzero(as_sorted != as_given)
    if gain <= _DEVIATIONS * np.sqrt(n_different):
        return None
    return caution(
        "columns_in_sorted_order",
        f"labels names the columns of scores in its own order ({listing(labels)}), but they fit "
        "the truth far better in sorted order, as predict_proba gives them. To name them, pass "
        "pandas.DataFrame(scores, columns=model.classes_).",
    )
