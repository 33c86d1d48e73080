"""Threads, workers and interruptions leave the warnings, formulas and strings as they should be."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from sklearn.metrics import _scorer, get_scorer, get_scorer_names
from sklearn.utils.parallel import delayed

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import _compat, metrics
from sklearn_aggmetrics._warning_filters import warnings_of_this_thread
from sklearn_aggmetrics.metrics import _supported_input

GUARD = 1.0


def guarded(tp, fp, fn, tn):
    return tp / (tp + fp) if tp + fp else GUARD


def hits(tp, fp, fn, tn):
    return tp


def test_the_drop_in_never_records_warnings(monkeypatch):
    monkeypatch.setattr(_supported_input, "_CAPTURED", {})
    entered = warnings.catch_warnings.__enter__

    def spy(self):
        assert not self._record
        return entered(self)

    with pytest.warns(UserWarning, match="Precision is ill-defined"):  # noqa: PT031
        monkeypatch.setattr(warnings.catch_warnings, "__enter__", spy)
        metrics.precision_score([0, 1], [0, 0])


def test_a_filter_of_one_thread_leaves_the_others_alone():
    with pytest.warns(UserWarning, match="heard") as log, warnings_of_this_thread("error"):
        ThreadPoolExecutor(1).submit(warnings.warn, "heard").result()
    assert len(log) == 1


def test_a_changed_guard_is_refused_here_and_in_a_worker(monkeypatch):
    measure = agg.register_measure("guarded", guarded)
    assert measure([0, 1], [0, 0]) == 1
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "GUARD", 0.0)
        with pytest.raises(ValueError, match="no longer gives"):
            measure([0, 1], [0, 0])
        sent = pickle.dumps(measure)
    # A worker imports this module anew, and so sees the first value of the guard.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", agg.ScoringStringWarning)
        received = pickle.loads(sent)
    with pytest.raises(ValueError, match="no longer gives"):
        received([0, 1], [0, 0])


def test_a_worker_gets_the_formula_as_it_is_now(run_python):
    printed = run_python(
        """
        import numpy as np
        from sklearn.dummy import DummyClassifier
        from sklearn.model_selection import GridSearchCV, cross_validate
        import sklearn_aggmetrics as agg

        SMALL, UP = 1.0, {"greater_is_better": True}
        agg.register_measure("own", lambda tp, fp, fn, tn: SMALL if tn == 5 else tp - fp, **UP)
        X, y = np.zeros((40, 1)), np.arange(40) % 2
        search = GridSearchCV(DummyClassifier(), {}, scoring="own", cv=2)
        fits = lambda n: cross_validate(search, X, y, cv=2, n_jobs=n, return_estimator=True)
        fits(2)
        SMALL = 0.25
        print([fits(n_jobs)["estimator"][0].best_score_.item() for n_jobs in (1, 2)])
        """
    )
    assert printed.strip() == "[0.25, 0.25]"


@pytest.mark.parametrize("replacing", [False, True])
def test_an_interrupted_registration_changes_nothing(monkeypatch, replacing):
    if replacing:
        agg.register_measure("own", guarded, aliases=["older"])
    before = agg.list_measures(), dict(_scorer._SCORERS)
    copies, calls = _compat._copies_of_names, []

    def interrupted():
        calls.append(1)
        for at, names in enumerate(copies()):
            if at == 1 and len(calls) == 1:
                raise KeyboardInterrupt
            yield names

    monkeypatch.setattr(_compat, "_copies_of_names", interrupted)
    with pytest.raises(KeyboardInterrupt):
        agg.register_measure("own", hits, aliases=["newer"], overwrite=True)
    assert (agg.list_measures(), _scorer._SCORERS) == before
    assert all("newer" not in names and ("older" in names) == replacing for names in copies())


def test_the_strings_of_another_package_are_left_alone(monkeypatch):
    theirs = get_scorer("accuracy")
    monkeypatch.setitem(_scorer._SCORERS, "gain_macro", theirs)
    with pytest.raises(ValueError, match="'gain_macro' is a scoring string that another package"):
        agg.register_measure("gain", hits)
    agg.register_measure("own", hits)
    _scorer._SCORERS["own_micro"] = theirs
    agg.unregister_measure("own")
    assert _scorer._SCORERS.pop("own_micro") is theirs
    assert _scorer._SCORERS["gain_macro"] is theirs
    assert "own_macro" not in get_scorer_names()


def test_a_formula_that_would_slow_every_job_warns_with_its_size():
    table = np.ones(10**6)

    def heavy(tp, fp, fn, tn):
        return tp * table[0] - fp

    def job_size():
        return len(pickle.dumps(delayed(abs)(1)))

    with pytest.raises(agg.ScoringStringWarning, match=r"8\.0 MB.*make_scorer\(make_measure"):
        agg.register_measure("heavy", heavy)  # the tests turn this warning into an error
    assert "heavy" not in agg.list_measures()
    before, scorer = job_size(), agg.make_scorer(agg.make_measure(heavy))
    pickle.loads(pickle.dumps(scorer))
    assert job_size() == before


def test_a_filter_that_another_thread_has_saved_can_be_pickled():
    with warnings_of_this_thread("error"):
        category = warnings.filters[0][2]
    for pickler in (pickle, cloudpickle):
        stored = pickler.dumps(category)
        assert not issubclass(UserWarning, pickle.loads(stored))
    assert b"sklearn_aggmetrics" not in pickle.dumps(category)
