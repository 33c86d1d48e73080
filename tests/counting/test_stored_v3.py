"""Rules, counts of format 3 and versioned estimators load, and work as they did."""

import pickle
from pathlib import Path

import pytest

import sklearn_aggmetrics as agg

from ..fixtures.make_v3 import CASES, result, running

STORED = Path(__file__).parents[1] / "fixtures" / "v3"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("name", CASES)
def test_it_works_as_it_did_and_names_no_private_module(name):
    item, expected = pickle.loads((STORED / f"{name}.pkl").read_bytes())
    saved = pickle.dumps(item)
    assert result(name, item) == result(name, pickle.loads(saved)) == expected
    assert b"sklearn_aggmetrics._" not in saved


def test_methods_are_found():
    methods = pickle.loads((STORED / "methods.pkl").read_bytes())
    assert agg.DecisionRule.predict in methods


def test_the_json_of_images():
    stored = agg.Counts.from_json((STORED / "images.json").read_text(encoding="utf-8"))
    assert stored.compute("f1_samples") == running().counts.compute("f1_samples")
