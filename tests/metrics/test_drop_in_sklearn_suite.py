"""scikit-learn's own tests, from its wheel, with our 16 functions in place of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = ["sklearn.metrics.tests.test_classification", "sklearn.metrics.tests.test_common"]


@pytest.mark.slow
def test_scikit_learn_passes_its_tests_on_the_drop_in(tmp_path):
    paths = [str(Path(__file__).resolve().parents[2]), os.environ.get("PYTHONPATH")]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    (tmp_path / "pytest.ini").write_text("[pytest]\n", encoding="utf-8")
    options = ["-q", "--disable-warnings", "-p", "no:cacheprovider", "-p", "tests.drop_in_plugin"]
    options += ["--skip-reexported", "--pyargs", *MODULES]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-2000:]
    ours, valid = map(int, re.search(r"drop-in: (\d+) of (\d+)", result.stdout).groups())
    assert valid > 4000
    assert ours / valid > 0.99
