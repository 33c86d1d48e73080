"""The manual's table of measures is drawn from the registry.

After changing the catalog, redraw it with ``python -m tests.measures.test_measures_page``.
"""

import inspect
import re
from pathlib import Path

import sklearn_aggmetrics as agg

PAGE = Path(__file__).parents[2] / "doc" / "measures.rst"


def table():
    rows = [["Name and aliases", "Formula", "Traits", "Fallback"]]
    for measure in map(agg.get_measure, agg.list_measures()):
        if not measure.builtin:
            continue
        function = measure.fn.function
        formula = inspect.getsource(function).rpartition("return ")[2].strip().replace("np.", "")
        traits = measure.decomposable, measure.skew_invariant, measure.tn_dependent_at_zero
        arrow = "" if measure.greater_is_better else " ↓"
        rows.append(
            [
                ", ".join([f"**{measure.name}**{arrow}", *measure.aliases]),
                f"{function.__doc__}\n\n       ``{formula}``",
                " ".join(mark for mark, has in zip("DST", traits, strict=True) if has) or "none",
                f"{measure.fallback:g}",
            ]
        )
    lines = [".. list-table::", "   :header-rows: 1", "   :widths: 24 56 10 10", ""]
    return "\n".join(lines + ["   * - " + "\n     - ".join(row) for row in rows]) + "\n"


def test_the_page_holds_the_registrys_table():
    assert table() in PAGE.read_text(encoding="utf-8")


if __name__ == "__main__":
    drawn = r"\.\. list-table::\n(?:\n* .*\n)*"
    page = re.sub(drawn, lambda _: table(), PAGE.read_text(encoding="utf-8"), count=1)
    PAGE.write_text(page, encoding="utf-8")
