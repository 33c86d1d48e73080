"""Limits on JSON, checked before it is parsed. Parsed, "[]," takes 20 times its own size."""

import re

MOST_CHARACTERS = 2**30
# Saved counts are 3 levels deep and have about 20 lists and objects, however large the data.
MOST_LEVELS = 32
MOST_CONTAINERS = 10_000

_UP_TO_BRACKET = re.compile(r"""(?:[^"\[\]{}]++|"[^"\\]*+(?:\\.[^"\\]*+)*+")*+""", re.DOTALL)


def check_length(text: str | bytes | bytearray) -> None:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"The JSON has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Save counts of this size with pickle."
        )


def check_nesting(text: str) -> None:
    """Raise ``ValueError`` with the fault, as a phrase. Faults of syntax are left to the parser."""
    if text.count("[") + text.count("{") <= MOST_LEVELS:
        return
    at = level = n_containers = 0
    while level >= 0 and (skipped := _UP_TO_BRACKET.match(text, at)):
        at = skipped.end() + 1
        bracket = text[at - 1 : at]
        if bracket not in ("[", "]", "{", "}"):  # the end, or a string that has none
            return
        opens = bracket in "[{"
        level, n_containers = level + (1 if opens else -1), n_containers + opens
        if level > MOST_LEVELS:
            raise ValueError(f"it is nested beyond the limit of {MOST_LEVELS} levels")
        if n_containers > MOST_CONTAINERS:
            raise ValueError(f"it exceeds the limit of {MOST_CONTAINERS:,} lists and objects")
