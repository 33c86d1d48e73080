"""Files of the second formats load, and give what new objects give."""

import pickle
from pathlib import Path

import pandas as pd
import pytest

import sklearn_aggmetrics as agg

from ..fixtures import Columns
from ..fixtures.make_v2 import COUNTS, MORE_MATRICES, X, objects, y

STORED = Path(__file__).parents[1] / "fixtures" / "v2"

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore::sklearn.exceptions.UndefinedMetricWarning",
)


def of_measure(measure):
    return repr(measure), agg.score(y, X[:, 0] > 0.35, measure)


def of_search(search):
    ranked = search.rank("mcc", n_resamples=100)
    return search.predict(X).tolist(), ranked.to_dict(), search.corrected_score(n_resamples=40).low


RESULTS = {
    **{
        f"matrix_{kind}": lambda im: (im.counts, im.report(undefined=0).to_dict())
        for kind in MORE_MATRICES
    },
    "counts": lambda counts: (counts, counts.compute("qwk")),
    "unregistered_measure": of_measure,
    "measure_with_params": of_measure,
    "extended_measure": of_measure,
    "matrix_measure": of_measure,
    "cost_measure": of_measure,
    "rule_scorer": lambda scorer: scorer(Columns().fit(X, y), X, y),
    "boosting_metric": lambda metric: metric(y, X[:, 0]),
    "search": of_search,
    "tuned_search": of_search,
    "min_cost": lambda model: model.predict(X).tolist(),
    "folds": lambda folds: (
        list(folds),
        folds.train_sizes,
        agg.compare({"a": folds, "b": folds}, "f1").scores.to_dict(),
    ),
    "report": lambda report: (repr(report), report.to_dict()),
}


@pytest.fixture(scope="module")
def new():
    return objects()


@pytest.mark.filterwarnings("ignore:The corrected score is unreliable")
@pytest.mark.parametrize("path", sorted(STORED.glob("*.pkl")), ids=lambda path: path.stem)
def test_a_stored_object_is_as_good_as_a_new_one(path, new):
    stored = path.read_bytes()
    assert b"sklearn_aggmetrics._" not in stored
    assert RESULTS[path.stem](pickle.loads(stored)) == RESULTS[path.stem](new[path.stem])


@pytest.mark.parametrize("name", COUNTS)
def test_stored_json_equals_new_counts(name):
    true, predicted, data = COUNTS[name]
    stored = agg.Counts.from_json((STORED / f"{name}.json").read_text(encoding="utf-8"))
    new = agg.Counts.from_predictions(true, predicted, **data)
    assert stored == new
    pd.testing.assert_frame_equal(stored.report(undefined=0), new.report(undefined=0))
