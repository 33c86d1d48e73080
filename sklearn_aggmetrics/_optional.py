"""Libraries that only an extra installs."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module on first use, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, which could not be imported. Install it, or install "
            f"sklearn-aggmetrics with its '{extra}' extra: in a clone, pip install '.[{extra}]'."
        ) from error
