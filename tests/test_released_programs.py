"""Unusual programs that ran on a release, and must go on running."""

import copy
import pickle

import numpy as np
import pyarrow as pa
import pytest
from sklearn.dummy import DummyClassifier

import sklearn_aggmetrics as agg

Y, P = [0, 1, 1, 0], [0, 1, 0, 0]


class Tagged(agg.IndicatorMatrix):
    __slots__ = ("tag",)


@pytest.mark.parametrize("kind", [agg.IndicatorMatrix, Tagged])
def test_a_matrix_keeps_the_attributes_that_a_user_gave_it(kind):
    im = kind(Y, P)
    im.tag, im.version = "forest", 7
    for again in (pickle.loads(pickle.dumps(im)), copy.copy(im), copy.deepcopy(im)):
        assert (again.tag, again.version, again.compute("recall")) == ("forest", 7, 0.5)


def test_methods_load_from_the_modules_that_defined_them(run_python):
    program = """
        import pickle

        def load(module, name):
            module, name = f"sklearn_aggmetrics.{module}".encode(), name.encode()
            return pickle.loads(b"\\x80\\x04c" + module + b"\\n" + name + b"\\n.")

        predict = load("_analysis._cuts._classifier", "PerLabelThresholdClassifierCV.predict")
        import sklearn_aggmetrics as agg

        print(predict is agg.PerLabelThresholdClassifierCV.predict)
        print(load("_evaluation", "Evaluation.compute") is agg.Counts.compute)
        print(load("_matrix", "IndicatorMatrix.cost") is agg.IndicatorMatrix.cost)
    """
    assert run_python(program).split() == ["True"] * 3


def test_scores_in_an_arrow_dictionary():
    assert agg.score([0, 1], pa.array([0.2, 0.7]).dictionary_encode(), "f1") == 1


def test_splits_of_tuples():
    cv = [((0, 1), (2, 3))]
    (counts,) = agg.cross_val_counts(DummyClassifier(), np.zeros((4, 1)), np.array(Y), cv=cv)
    assert counts.compute("specificity") == 1


def test_a_batch_may_lack_the_one_class_that_is_scored():
    first, second = (agg.Counts.from_predictions(y, y, labels=[2]) for y in (Y, [2, 0]))
    assert (first + second).compute("f1", "macro") == 1
