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
    parser.addoption(
        "--skip-reexported",
        action="store_true",
        help="leave out the cases of metrics that are scikit-learn's own objects",
    )


def pytest_configure():
    for name in _dispatch.THEIRS:
        setattr(sklearn.metrics, name, counted(getattr(metrics, name), "all"))
    _dispatch.hand_over = counted(_dispatch.hand_over, "handed over")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--skip-reexported"):
        config.hook.pytest_deselected(items=list(filter(is_of_a_reexported_metric, items)))
        items[:] = [item for item in items if not is_of_a_reexported_metric(item)]


def is_of_a_reexported_metric(item):
    by_name = getattr(item.module, "ALL_METRICS", {})
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    for value in parameters.values():
        metric = by_name.get(value) if isinstance(value, str) else value
        name = getattr(getattr(metric, "func", metric), "__name__", None)  # it may be a partial
        if name in sklearn.metrics.__all__ and name not in _dispatch.THEIRS:
            return True
    return False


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
