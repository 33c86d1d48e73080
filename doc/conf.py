"""Sphinx configuration. The site builds offline."""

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
    # scikit-learn documents what its base classes provide, with links that only work there.
    "inherited-members": "tuple,list,BaseException,BaseEstimator,ClassifierMixin",
    "exclude-members": ",".join(
        f"set_{method}_request" for method in ("fit", "predict", "decision_function", "score")
    ),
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
