"""A pytest plugin that runs scikit-learn's own tests on the drop-in.

    pytest -p tests.drop_in_plugin --pyargs sklearn.metrics.tests.test_classification

It ends by printing how many of the calls were answered without handing them to scikit-learn.
"""

import functools
from collections import Counter

import sklearn.metrics

from sklearn_aggmetrics import metrics
from sklearn_aggmetrics.metrics import _dispatch

calls = Counter()


def pytest_addoption(parser):
    parser.addoption("--share", default="0/1", help="i/n runs every nth test, from the ith")


def pytest_configure():
    for name in _dispatch.THEIRS:
        setattr(sklearn.metrics, name, counted(getattr(metrics, name), "all"))
    _dispatch.hand_over = counted(_dispatch.hand_over, "handed over")


def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("--share").split("/"))
    items[:] = sorted(items, key=lambda item: item.nodeid)[first::step]


def pytest_terminal_summary(terminalreporter):
    valid = calls["all", "returned"]
    ours = valid - calls["handed over", "returned"]
    terminalreporter.write_line(
        f"drop-in: {ours} of {valid} valid calls took our path; {calls['all', 'raised']} raised"
    )


def counted(function, kind):
    @functools.wraps(function)
    def counting(*args, **kwargs):
        try:
            result = function(*args, **kwargs)
        except Exception:
            calls[kind, "raised"] += 1
            raise
        calls[kind, "returned"] += 1
        return result

    return counting
