import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    # A few random samples may look like a mistake by chance, and are scored all the same.
    by_chance = "ignore:(None of labels|The macro .* never true|y_true .* and y_pred .*)"
    for item in items:
        if is_hypothesis_test(getattr(item, "function", None)):
            item.add_marker(pytest.mark.filterwarnings(by_chance))
        if "run_python" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_file():
    """Find a file of ../shared, which is not part of the repository; skip where it is absent."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"needs ../shared/{name}, which is not part of the repository")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def dataset(shared_file):
    """Load the arrays of a real data set."""

    def load(name):
        with np.load(shared_file(f"data/{name}.npz")) as arrays:
            return dict(arrays)

    return load


@pytest.fixture
def run_python(tmp_path):
    """Run a program as __main__ in a new process, and return what it prints."""

    def run(source, **environment):
        (tmp_path / "program.py").write_text(textwrap.dedent(source), encoding="utf-8")
        result = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
