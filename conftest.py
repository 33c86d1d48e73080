"""Let tests, docstrings and the manual register measures, and remove those after each."""

import pytest

import sklearn_aggmetrics as agg


@pytest.fixture(autouse=True)
def _restore_registry():
    before = set(agg.list_measures())
    yield
    for name in set(agg.list_measures()) - before:
        agg.unregister_measure(name)
