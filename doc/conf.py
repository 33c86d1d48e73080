"""Sphinx configuration. The site builds offline."""

import inspect
from pathlib import Path

import sklearn_aggmetrics as agg

project = "sklearn-aggmetrics"
author = "the sklearn-aggmetrics developers"
copyright = f"2026, {author}"
release = agg.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    # What scikit-learn's base classes give is documented there, with links that only work there.
    "inherited-members": "tuple,BaseException,BaseEstimator,ClassifierMixin",
    "exclude-members": "set_fit_request,set_score_request",
}
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"quickstart\.py",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "write_computation_times": False,
}


def write_measure_table(app):
    """Draw the manual's table of measures from the registry."""
    rows = [["Name and aliases", "Formula", "D", "S", "T", "Fallback"]]
    for name in agg.list_measures():
        measure = agg.get_measure(name)
        function = measure.fn.function
        formula = inspect.getsource(function).rpartition("return ")[2].strip().replace("np.", "")
        traits = measure.decomposable, measure.skew_invariant, measure.tn_dependent_at_zero
        arrow = "" if measure.greater_is_better else " ↓"
        rows.append(
            [
                ", ".join([f"**{name}**{arrow}", *measure.aliases]),
                f"{function.__doc__}\n\n       ``{formula}``",
                *("✓" if trait else "" for trait in traits),
                f"{measure.fallback:g}",
            ]
        )
    lines = [".. list-table::", "   :header-rows: 1", "   :widths: 24 56 4 4 4 8", ""]
    lines += ["   * - " + "\n     - ".join(row) for row in rows]
    target = Path(app.srcdir, "generated", "measures.txt")
    target.parent.mkdir(exist_ok=True)
    target.write_text("\n".join(lines) + "\n", encoding="utf-8")


def setup(app):
    app.connect("builder-inited", write_measure_table, priority=100)
