"""``Options``: the data's keywords, read once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._typing import Label, Labels, Task
from ..exceptions import brief, did_you_mean
from ._labels import read_labels, read_pos_label
from ._sample_data import split_columns
from ._schema import check_task_name

# The keywords that have a value for each sample.
_SAMPLE_KEYWORDS = ("sample_weight", "mask", "sample_count")
_SKLEARN_WORDS = {"average": "operator", "zero_division": "undefined"}


class Options(NamedTuple):
    """How to read the truth and the predictions. ``IndicatorMatrix`` describes each field.

    Those that need the data to be checked are still as the user gave them.
    """

    task: Task | None = None
    labels: Labels | None = None
    pos_label: Label = None
    sample_weight: Any = None
    mask: Any = None
    threshold: Any = None
    tnorm: Any = None
    ignore_index: Any = None
    elementwise: bool = False
    class_axis: int | None = None
    sample_count: Any = None
    top_k: int | None = None
    prevalence: Any = None
    sample_data: Mapping[Any, Any] | None = None

    @classmethod
    def read(cls, keywords: Mapping[str, Any]) -> "Options":
        """Check the user's keywords, and spell the labels as the data's are spelled."""
        if not keywords:
            return DEFAULT_OPTIONS
        for word in keywords:
            if word not in cls._fields:
                raise _unknown_keyword_error(word)
        read = dict(keywords)
        check_task_name(read.get("task"))
        if read.get("labels") is not None:
            read["labels"] = read_labels(read["labels"])
        read["pos_label"] = read_pos_label(read.get("pos_label"))
        if (elementwise := read.get("elementwise")) not in (True, False, None):
            raise TypeError(f"elementwise must be True or False, not {brief(elementwise)}.")
        read["elementwise"] = bool(elementwise) or read.get("class_axis") is not None
        if read.get("sample_data") is not None:
            read["sample_data"] = split_columns(read["sample_data"])
        return cls(**read)

    @property
    def by_sample(self) -> dict[str, Any]:
        """Those of the given options that have a value for each sample."""
        given = {name: getattr(self, name) for name in _SAMPLE_KEYWORDS}
        given |= {_column_key(name): own for name, own in (self.sample_data or {}).items()}
        return {name: value for name, value in given.items() if value is not None}

    def with_samples(self, by_sample: Mapping[str, Any]) -> "Options":
        """Replace what ``by_sample`` lists. Those that the mapping lacks become None."""
        replaced: dict[str, Any] = {name: by_sample.get(name) for name in _SAMPLE_KEYWORDS}
        if self.sample_data is not None:
            columns = {name: by_sample.get(_column_key(name)) for name in self.sample_data}
            replaced["sample_data"] = columns
        return self._replace(**replaced)


DEFAULT_OPTIONS = Options()


def _column_key(name: Any) -> str:
    return f"sample_data[{name!r}]"


def _unknown_keyword_error(word: str) -> TypeError:
    hint = did_you_mean(word, Options._fields)
    if word in _SKLEARN_WORDS:
        hint = f" Use {_SKLEARN_WORDS[word]}= instead."
    return TypeError(
        f"Unknown keyword {brief(word)}.{hint} The data's keywords are "
        f"{', '.join(Options._fields)}."
    )
