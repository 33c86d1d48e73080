"""Unusual programs that ran on a release, and must go on running."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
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


def test_a_name_that_was_free_is_unknown_to_unregister_measure():
    with pytest.raises(KeyError):
        agg.unregister_measure("lift")


def test_the_categories_of_predictions_do_not_order_an_array_of_costs():
    predicted = pd.Categorical(["hi", "hi", "lo"], ["lo", "hi"], ordered=True)
    assert agg.mean_cost(["lo", "hi", "hi"], predicted, [[0, 1], [5, 0]]) == 2


def test_scores_in_an_arrow_dictionary():
    assert agg.score([0, 1], pa.array([0.2, 0.7]).dictionary_encode(), "f1") == 1


def test_splits_of_tuples():
    cv = [((0, 1), (2, 3))]
    (counts,) = agg.cross_val_counts(DummyClassifier(), np.zeros((4, 1)), np.array(Y), cv=cv)
    assert counts.compute("specificity") == 1


def test_a_batch_may_lack_the_one_class_that_is_scored():
    first, second = (agg.Counts.from_predictions(y, y, labels=[2]) for y in (Y, [2, 0]))
    assert (first + second).compute("f1", "macro") == 1


def test_displays_with_their_own_init():
    class Operators(agg.OperatorDisplay):
        def __init__(self, *, values, support, averages, is_undefined=None, measure_name=None):
            super().__init__(values=values, support=support, averages=averages)

    class Thresholds(agg.ThresholdDisplay):
        def __init__(
            self,
            *,
            thresholds,
            values,
            best_threshold,
            best_score,
            label_values=None,
            measure_name=None,
            name=None,
        ):
            super().__init__(
                thresholds=thresholds,
                values=values,
                best_threshold=best_threshold,
                best_score=best_score,
            )

    for kind, predicted in ((Operators, P), (Thresholds, [0.1, 0.9, 0.4, 0.3])):
        ax = Figure().subplots()
        assert isinstance(kind.from_predictions(Y, predicted, ax=ax), kind)
        assert ax.has_data()
