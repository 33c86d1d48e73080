"""The public interface is a promise: it may grow, and nothing in it may go or change.

After adding to it, rewrite the pinned list with ``python -m tests.test_public_api``. The
difference must only add lines, or add an optional keyword to one.
"""

import dataclasses
import doctest
import inspect
import re
from pathlib import Path

import pytest
import sklearn.metrics

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import inference, metrics

PINNED = Path(__file__).with_name("fixtures") / "public_api.txt"
CLASSES = [
    value
    for module in (agg, inference)
    for name in module.__all__
    if inspect.isclass(value := getattr(module, name))
]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def members(cls):
    """Return what this package, rather than a base class from elsewhere, gives a class."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("sklearn_aggmetrics")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    names |= {"__call__", "__add__", "__radd__"} & {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {f.name for f in dataclasses.fields(cls) if not f.name.startswith("_")}
    return sorted(name for name in names if not re.fullmatch("set_.*_request", name))


def describe(name, value):
    if not inspect.isclass(value):
        yield f"{name}{signature(value)}"
        return
    has_own_init = inspect.isfunction(value.__init__) and not dataclasses.is_dataclass(value)
    yield f"{name}{signature(value) if has_own_init else ''}"
    for member in members(value):
        found = getattr(value, member, None)
        yield f"{name}.{member}{signature(found) if inspect.isroutine(found) else ''}"


def interface():
    for name in agg.__all__:
        yield from describe(name, getattr(agg, name))
    for name in inference.__all__:
        yield from describe(f"inference.{name}", getattr(inference, name))
    # The other names of the drop-in follow the installed scikit-learn, and are tested against it.
    for name in sorted(set(metrics.__all__) - set(sklearn.metrics.__all__)):
        yield from describe(f"metrics.{name}", getattr(metrics, name))
    for measure in map(agg.get_measure, agg.list_measures(extended=True)):
        if measure.builtin:
            # Whether a missing string is None or NaN depends on the version of pandas.
            scoring = agg.measure_table(extended=True)["scoring"].fillna("nan")[measure.name]
            yield f"measure {measure.name}: scoring {scoring}, aliases {measure.aliases}"


def test_the_interface_is_the_pinned_one():
    assert list(interface()) == PINNED.read_text(encoding="utf-8").splitlines()


def test_the_manual_lists_every_public_name():
    page = (Path(__file__).parents[1] / "doc" / "api.rst").read_text(encoding="utf-8")
    listed = set(re.findall(r"^   (?:\w+\.)?(\w+)$", page, flags=re.MULTILINE))
    assert {*agg.__all__, *inference.__all__} <= listed


def test_the_examples_of_methods_run():
    # pytest skips them, since these classes name another module than their methods do.
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for cls in CLASSES:
        for name in members(cls):
            text = inspect.getdoc(getattr(cls, name, None)) or ""
            runner.run(doctest.DocTestParser().get_doctest(text, {}, name, cls.__name__, 0))
    assert runner.tries > 10
    assert runner.failures == 0


@pytest.mark.parametrize("name", agg.__all__)
def test_pickles_name_public_modules(name):
    assert "._" not in getattr(agg, name).__module__


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n", encoding="utf-8")
