"""JSON and pickles: what is written comes back, what is damaged is refused, what is old loads."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import Counts

approx = pytest.approx
count = Counts.from_predictions

STORED = Path(__file__).parents[1] / "fixtures" / "v1"
TRUE, PREDICTED = ["ash", "ash", "elm", "oak"], ["ash", "elm", "elm", "oak"]


@pytest.mark.parametrize(
    "labels", [[0, 1], [False, True], ["0", "1"], ["é", "木"], [-1, 2**53 + 1], [1, 2**70]]
)
def test_json_keeps_the_types_of_labels(labels):
    counts = count(labels, labels[::-1], pos_label=labels[1], sample_weight=[0.1, 1e300])
    copy = Counts.from_json(counts.to_json().encode())
    assert copy == counts
    assert [(type(x), x) for x in copy.labels.tolist()] == [(type(x), x) for x in labels]


@pytest.mark.parametrize(
    "counts",
    [
        Counts.from_cells(1, 2, 3, 4),
        Counts.from_cells(1, 2, 3, 4, labels=["spam"]),
        Counts.from_cells([1, 0.1], [2, 0], [3, 7], [4, 0]),
        Counts.from_confusion_matrix(np.random.default_rng(0).random((5, 5))),
        Counts.from_confusion_matrix(np.zeros((2, 2))),
        count([0.3, 1], [0.2, 0.9], tnorm=lambda a, b: a * b),
    ],
)
def test_tables_come_back(counts):
    assert Counts.from_json(counts.to_json()) == pickle.loads(pickle.dumps(counts)) == counts


def test_labels_that_json_lacks_are_refused_but_pickle():
    days = pd.to_datetime(["2020-01-01", "2020-01-02"])
    counts = count(days, days)
    with pytest.raises(TypeError, match="Timestamp"):
        counts.to_json()
    assert pickle.loads(pickle.dumps(counts)).labels.tolist() == days.tolist()


def changed(**fields):
    state = json.loads(count(TRUE, PREDICTED).to_json())
    for name, value in fields.items():
        state[name] = state[name] | value if isinstance(value, dict) else value
    return json.dumps(state)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed()[:-9], "not valid JSON"),
        ("counts.json", "read_text"),
        (b"\xff\xfe\xfa", "not valid JSON"),
        ("[1, 2]", "not saved Counts"),
        (changed(format="other"), "not saved Counts"),
        (changed(version=99, cells=None), "version 99.*Upgrade"),
        (changed(confusion={"predicted": [0, 2, 1, 2]}), "'confusion' and 'cells'"),
        (changed(confusion={"true": [0, 0, 1, 3]}), "names a class"),
        (changed(weights={"lightest": -1}), "no count"),
        (changed(version="1"), "damaged"),
        (changed(version=0), "no version 0"),
        (changed(task="regression"), "no task"),
        (changed(task="binary"), "can't have 3 labels"),
        (changed(labels=["ash", "elm"]), "3 entries in place of 2"),
        (changed(labels=["ash", "elm", "elm"]), "repeats"),
        (changed(labels=["ash", "elm", 3]), "mixes"),
        (changed(labels=[{}, {"a": 1}, {"b": 1}]), "damaged"),
        (changed(other_classes=["ash"]), "overlap"),
        (changed(pos_label=[1]), "no label"),
        (changed(max_classes=2), "max_classes"),
        (changed(cells={"tp": [1, -1, 1]}), "-1, which is no count"),
        (changed(cells={"tp": [1, "1", 1]}), "no count"),
        (changed(cells={"tp": [1, float("nan"), 1]}), "no count"),
        (changed(cells={"tp": [1, 10**400, 1]}), "damaged"),
        (changed(cells={"tp": [1, 2, 1]}), "different totals"),
        (changed(rows={"weight": [4, 1]}), "different totals"),
        (changed(rows={"tn": [9, 9]}), "no sample of 3 labels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_damaged_json_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Counts.from_json(text)


@pytest.mark.parametrize("version", [1, 2])
def test_a_small_change_to_large_counts_shows(version):
    state = json.loads(Counts.from_confusion_matrix([[10**10, 3], [4, 5]]).to_json())
    state["version"], state["cells"]["tp"][1] = version, 15
    with pytest.raises(ValueError, match="damaged"):
        Counts.from_json(json.dumps(state))


@pytest.mark.parametrize("field", json.loads(changed()))
def test_every_field_is_needed(field):
    state = json.loads(changed())
    del state[field]
    with pytest.raises(ValueError, match=field):
        Counts.from_json(json.dumps(state))


def test_json_must_be_text():
    with pytest.raises(TypeError, match="read_text"):
        Counts.from_json(STORED / "binary.json")


@pytest.mark.parametrize(
    ("name", "labels", "measure", "operator", "value"),
    [
        ("multiclass", ["ash", "elm", "oak"], "f1", "macro", 7 / 9),
        ("multiclass", ["ash", "elm", "oak"], "specificity", "samples", 7 / 8),
        ("binary", [False, True], "specificity", "binary", 3 / 4),
        ("multilabel", [0, 1], "mcc", "micro", 12 / 240**0.5),
        ("ordinal", ["oak", "elm"], "recall", "macro", 3 / 4),
        ("soft", [0, 1], "precision", "binary", 1.25 / 1.75),
    ],
)
def test_stored_json_is_read(name, labels, measure, operator, value):
    counts = Counts.from_json((STORED / f"{name}.json").read_bytes())
    assert repr(counts.labels.tolist()) == repr(labels)
    assert (counts + counts).compute(measure, operator) == approx(value)


def load(name):
    return pickle.loads((STORED / f"{name}.pkl").read_bytes())


class Echo(ClassifierMixin, BaseEstimator):
    classes_ = np.unique(TRUE)

    def predict(self, X):
        return np.array(X)


def test_stored_counts_load():
    assert load("counts") == count(TRUE, PREDICTED)


def test_a_stored_builtin_scorer_loads():
    assert load("builtin_scorer")(Echo(), PREDICTED, TRUE) == approx(-(0 + 1 / 3) / 2)


@pytest.mark.filterwarnings("ignore:In .* a miss costs")
def test_a_stored_custom_scorer_loads_and_brings_its_string():
    expected = approx((2 * (1 - 5 / 4) + (1 - 1 / 4) + 1) / 4)
    assert load("custom_scorer")(Echo(), PREDICTED, TRUE) == expected
    assert get_scorer("stored_price_weighted")(Echo(), PREDICTED, TRUE) == expected


def test_a_stored_measure_loads_with_its_properties():
    measure = load("measure")
    assert agg.get_measure("stored_price") is measure
    assert measure([0, 1, 1, 1], [1, 1, 1, 0]) == approx(1 - 6 / 4)
    assert (measure.fallback, measure.bayes_threshold()) == (0, approx(1 / 6))
    assert measure.evidence["decomposable"].basis == "proved"
    assert len(measure.evidence["skew_invariant"].witness) == 2
    assert "proved" in measure.summary()


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a lambda is stored as bytecode")
def test_a_stored_lambda_loads():
    assert load("lambda_scorer_py311")(Echo(), PREDICTED, TRUE) == approx(-(1 / 3) / 3)


@pytest.mark.parametrize("name", ["counts", "builtin_scorer", "custom_scorer", "measure"])
def test_pickles_name_only_what_is_public(name):
    assert b"sklearn_aggmetrics._" not in pickle.dumps(load(name))
