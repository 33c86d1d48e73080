"""The manual's table of measures is drawn from the registry.

After changing the catalog, redraw it with ``python -m tests.measures.test_measures_page``.
"""

import re
from pathlib import Path

import sklearn_aggmetrics as agg

PAGE = Path(__file__).parents[2] / "doc" / "measures.rst"


def table(measures):
    rows = [["Name and aliases", "Formula", "Traits", "Fallback"]]
    for measure in measures:
        text = measure.fn.function.__doc__
        if measure.input == "cells":
            text += f"\n\n       ``{repr(measure).partition(': ')[2]}``"
        traits = measure.decomposable, measure.skew_invariant, measure.tn_dependent_at_zero
        arrow = {1: "", -1: " ↓", 0: " (no direction)"}[measure.sign]
        rows.append(
            [
                ", ".join([f"**{measure.name}**{arrow}", *measure.aliases]),
                text,
                " ".join(mark for mark, has in zip("DST", traits, strict=True) if has) or "none",
                "none" if measure.fallback is None else f"{measure.fallback:g}",
            ]
        )
    lines = [".. list-table::", "   :header-rows: 1", "   :widths: 24 56 10 10", ""]
    return "\n".join(lines + ["   * - " + "\n     - ".join(row) for row in rows]) + "\n"


def tables():
    core = agg.list_measures()
    built_in = [m for m in map(agg.get_measure, agg.list_measures(extended=True)) if m.builtin]
    extended = [measure for measure in built_in if measure.name not in core]
    yield table(measure for measure in built_in if measure.name in core)
    for kind in ("cells", "matrix"):
        yield table(measure for measure in extended if measure.input == kind)


def test_the_page_holds_the_registrys_tables():
    page = PAGE.read_text(encoding="utf-8")
    assert [drawn in page for drawn in tables()] == [True] * 3


if __name__ == "__main__":
    old, new = r"\.\. list-table::\n(?:\n* .*\n)*", tables()
    PAGE.write_text(re.sub(old, lambda _: next(new), PAGE.read_text(encoding="utf-8")), "utf-8")
