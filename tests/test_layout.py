"""The layers of doc/contributing.rst: imports run one way."""

import ast
import graphlib
from pathlib import Path

import sklearn_aggmetrics

ROOT = Path(sklearn_aggmetrics.__file__).parent
LAYERS = [
    "exceptions _typing _optional _compat _warning_filters _progress _findings _old_modules",
    "_dask_order",
    "_drawing",
    "_input",
    "_counting",
    "_inference",
    "_measures",
    "_checks",
    "_evaluation",
    "_uncertainty _diagnostics _decisions",
    "_scoring metrics inference",
    "_report _model_selection",
    "_plot",
    "__init__",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def imports(path):
    """Yield the dotted name of everything that a module imports."""
    package = path.relative_to(ROOT.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def test_imports_run_one_way():
    upward = {
        (path.name, name[1])
        for path in ROOT.rglob("*.py")
        for name in imports(path)
        if name[0] == ROOT.name
        and DEPTH[name[1]] > DEPTH[path.relative_to(ROOT).parts[0].removesuffix(".py")]
    }
    assert upward == set()


def test_no_modules_import_each_other():
    modules = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
        for path in ROOT.rglob("*.py")
        if path.stem != "__init__"
    }
    graph = {
        module: {".".join(name[:n]) for name in imports(path) for n in (-1, None)} & modules.keys()
        for module, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


def test_the_package_is_two_levels_deep():
    assert max(len(path.relative_to(ROOT).parts) for path in ROOT.rglob("*.py")) == 2


def test_no_private_name_of_scikit_learn_is_imported():
    private = {
        ".".join(name)
        for path in ROOT.rglob("*.py")
        for name in imports(path)
        if name[0] == "sklearn" and any(part.startswith("_") for part in name)
    }
    assert private == set()
