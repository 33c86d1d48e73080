"""Findings about the segments of ``by``, which name those concerned."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._drawing._tables import key_texts
from .._findings import Finding, caution
from .._input._segments import named_columns
from .._typing import Codes
from ..exceptions import brief, listing
from ._input import ONE_SPELLING, alike_keys, misordered_index

_SEGMENTS_SHOWN = 3
_KEYS_CHECKED = 10_000  # more keys than this are identifiers, where letter case may matter


def describe_keys(
    keys: pd.DataFrame, by: object, index: "pd.Index[Any] | None"
) -> list[Finding | None]:
    """Check the columns of ``by`` and their distinct ``keys``, given the index of the truth."""
    y_true = None if index is None else pd.DataFrame(index=index)
    return [misordered_index({"y_true": y_true, **by_argument(by)}), describe_alike_keys(keys)]


def check_key_names(by: Iterable[Hashable], taken: list[str], result: str) -> None:
    """Refuse a column of ``by`` that has the name of one of the result's own columns."""
    for name in by:
        if name in taken:
            raise ValueError(
                f"by has a column named {brief(name)}, and so has the {result}. Give it another "
                f"name, as with by={{'{name}_key': column}}."
            )


def by_argument(by: object, name: str = "by") -> dict[str, object]:
    """Name the columns as the user would write them. Only the user's own index says anything."""
    pairs = [] if by is None else named_columns(by, name)
    return {name if len(pairs) == 1 else f"{name}[{key!r}]": column for key, column in pairs}


def describe_alike_keys(keys: pd.DataFrame) -> Finding | None:
    for name, column in keys.items():
        values = column.unique() if column.dtype.kind in "OU" else ()
        if len(values) <= _KEYS_CHECKED and (group := alike_keys(tuple(values))):
            return caution(
                "alike_keys",
                f"The keys {listing(group)} of {brief(name)} look alike, but are different "
                "segments. If they are one, spell it in one way everywhere, as with "
                f"{ONE_SPELLING}.",
            )
    return None


def describe_unreliable(doubts: list[Finding], keys: pd.DataFrame) -> list[Finding]:
    """Name for each reason the segments whose intervals it makes unreliable."""
    segments: dict[str, list[int]] = {}
    for doubt in doubts:
        segments.setdefault(doubt.detail["reason"], []).extend(doubt.detail["segments"])
    return [
        caution(
            "unreliable_interval",
            f"The interval is unreliable{in_segments(keys, np.unique(own))}. {reason}",
        )
        for reason, own in segments.items()
    ]


def in_segments(keys: pd.DataFrame, segments: Codes) -> str:
    """Name the first few of some segments, as words to append."""
    if not len(keys.columns):
        return ""
    shown = keys.take(segments[:_SEGMENTS_SHOWN])
    columns = [[f"{name}={text}"[:80] for text in key_texts(shown[name])] for name in keys.columns]
    names = [", ".join(parts[:4]) for parts in zip(*columns, strict=True)]
    if len(segments) == 1:
        return f" in one segment ({names[0]})"
    if len(segments) > len(names):
        names.append(f"and {len(segments) - len(names)} more")
    return f" in {len(segments)} segments ({'; '.join(names)})"
