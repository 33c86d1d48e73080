"""What needs a process of its own: imports, workers, saved searches."""

import pickletools
import sys

import pytest
from sklearn.metrics import get_scorer

DATA = """
import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, cross_val_score
X, y = make_classification(90, 4, flip_y=0.2, random_state=0)

def search(scoring):
    return GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, scoring=scoring, cv=2)
"""
IMPORT = "import sklearn_aggmetrics as agg\n"
RECALL = "agg.register_measure('own', lambda tp, fp, fn, tn: tp / (tp + fn), fallback=0)\n"


def test_importing_is_light_and_comes_first_or_last(run_python):
    # The other tests import scikit-learn's modules before they register anything.
    loaded = "import sys; print({'sympy', 'matplotlib', 'dask'} & set(sys.modules))\n"
    use = """
from sklearn.experimental import enable_halving_search_cv
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import HalvingGridSearchCV
SequentialFeatureSelector(LogisticRegression(), scoring="own_macro", cv=2).fit(X, y)
HalvingGridSearchCV(LogisticRegression(), {"C": [1]}, scoring="mcc", cv=2).fit(X, y)
print(search("own").fit(X, y).best_score_ == search("recall").fit(X, y).best_score_)
"""
    assert run_python(IMPORT + loaded + RECALL + DATA + use).split() == ["set()", "True"]


def test_strings_reach_the_workers_of_nested_searches(run_python):
    program = """
import threading

def nested(scoring):
    outer = cross_val_score(search(scoring), X, y, cv=4, n_jobs=2, error_score="raise")
    path = LogisticRegressionCV(Cs=2, cv=2, scoring=scoring, n_jobs=2).fit(X, y)
    return [*outer, path.score(X, y)]

def is_refused(scoring):
    try:
        nested(scoring)
    except ValueError as error:
        return "'scoring' parameter" in str(error)

lock = threading.Lock()
agg.register_measure("unpicklable", lambda tp, fp, fn, tn: tp if lock else 0)
print(np.allclose(nested("own"), nested("recall")))
print(np.allclose(nested("dice"), nested("f1")))
agg.register_measure("own", lambda tp, fp, fn, tn: tp / (tp + fp), overwrite=True, fallback=0)
print(np.allclose(nested("own"), nested("precision")))
print(not np.allclose(nested("recall"), nested("precision")))
agg.register_measure("own", lambda tp, fp, fn, tn: tp if lock else 0, overwrite=True)
print(is_refused("own"))
"""
    assert run_python(DATA + IMPORT + RECALL + program).split() == ["True"] * 5


def test_a_saved_search_loads_scores_and_refits_in_a_new_process(run_python):
    save = """
import pickle
fitted = search("own_macro").fit(X, y)
print(fitted.score(X, y), fitted.best_score_)
with open("search.pickle", "wb") as file:
    pickle.dump(fitted, file)
"""
    load = """
import pickle
with open("search.pickle", "rb") as file:
    fitted = pickle.load(file)
print(fitted.score(X, y), fitted.set_params(n_jobs=2).fit(X, y).best_score_)
"""
    assert run_python(IMPORT + RECALL + DATA + save) == run_python(DATA + load)


WITHOUT_STRINGS = """
import warnings
with warnings.catch_warnings(record=True) as log:
    warnings.simplefilter("always")
    import sklearn_aggmetrics as agg
    agg.register_measure("own", lambda tp, fp, fn, tn: tp / (tp + fn))
    agg.register_measure("other", lambda tp, fp, fn, tn: tp)
    agg.unregister_measure("other")
print(sum(issubclass(entry.category, agg.ScoringStringWarning) for entry in log))
restore()
print("own" in sklearn.metrics.get_scorer_names())
scorers = agg.make_scorer("own"), "recall"
print(len({search(scorer).fit(X, y).best_score_ for scorer in scorers}) == 1)
"""

# Each hides a private name from us alone, since scikit-learn itself still needs it.
HIDDEN = {
    "the table of scorers": """
import sklearn.metrics._scorer as module
code = module.get_scorer_names.__code__
module._MOVED = vars(module).pop("_SCORERS")
module.get_scorer_names.__code__ = code.replace(
    co_names=tuple(name.replace("_SCORERS", "_MOVED") for name in code.co_names)
)
def restore():
    module._SCORERS = module._MOVED
""",
    "the copies of the names": """
import sklearn.utils._param_validation as module
class Moved:
    def __get__(self, options, _):
        return frozenset(vars(options)["options"])
    def __set__(self, options, names):
        vars(options)["options"] = names
module.StrOptions.options = Moved()
def restore():
    del module.StrOptions.options
""",
    "the wrapper of parallel jobs": """
import sklearn.utils.parallel as module
moved = vars(module).pop("_FuncWrapper")
def restore():
    module._FuncWrapper = moved
""",
}


@pytest.mark.parametrize("hidden", HIDDEN)
def test_if_private_names_move_we_warn_once_and_scorers_still_work(run_python, hidden):
    has_strings = str(hidden == "the wrapper of parallel jobs")
    output = run_python(f"{DATA}import sklearn.metrics\n{HIDDEN[hidden]}{WITHOUT_STRINGS}")
    assert output.split() == ["1", has_strings, "True"]


def test_a_switch_leaves_scikit_learn_untouched(run_python):
    before = """
import sklearn.metrics
from sklearn.utils.parallel import _FuncWrapper
state = sklearn.metrics.get_scorer_names(), dict(vars(_FuncWrapper))
def restore():
    assert state == (sklearn.metrics.get_scorer_names(), dict(vars(_FuncWrapper)))
"""
    output = run_python(DATA + before + WITHOUT_STRINGS, SKLEARN_AGGMETRICS_STRINGS="0")
    assert output.split() == ["0", "False", "True"]


JOB = """
import pickle, warnings
from sklearn.metrics import get_scorer
from sklearn.utils.parallel import delayed
import sklearn_aggmetrics as agg
import threading

lock = threading.Lock()
agg.register_measure("lift", lambda tp, fp, fn, tn: tp if lock else 0)  # it can't be pickled
job = delayed(get_scorer)(None)[0]
job.config = {"assume_finite": False}
job.warning_filters = [("ignore", None, agg.MeasureWarning, None, 0)]
with open("job.pickle", "wb") as file:
    pickle.dump(job, file)
"""
WORKER = """
import pickle
with open("job.pickle", "rb") as file:
    job = pickle.load(file)
for string in ("accuracy", "mcc", "lift"):
    try:
        print(callable(job(string)))
    except ValueError as error:
        print("not a valid scoring value" not in str(error))
print(job.warning_filters[0][2].__module__ == "sklearn_aggmetrics.exceptions")
"""


def test_a_worker_needs_this_package_only_for_its_strings(run_python, tmp_path):
    run_python(JOB)
    operations = pickletools.genops((tmp_path / "job.pickle").read_bytes())
    texts = {argument for _, argument, _ in operations if isinstance(argument, str)}
    assert not texts & {"eval", "exec", "compile"}
    assert [text for text in texts if "(" in text] == [get_scorer.__doc__]  # the job's own
    without = "import sys; sys.modules['sklearn_aggmetrics'] = None\n"
    assert run_python(without + WORKER).split() == ["True", "False", "False", "False"]
    # The user's lift has not arrived, and the built-in one must not take its place.
    assert run_python(WORKER).split() == ["True", "True", "False", "True"]
    # A copy of the package that can't be imported is as good as none.
    (tmp_path / "sklearn_aggmetrics.py").write_text("import a_missing_dependency")
    assert run_python(WORKER).split() == ["True", "False", "False", "False"]


SPAWNING = """
import concurrent.futures, multiprocessing
import sklearn_aggmetrics as agg

def job():
    try:
        return agg.score([0, 1, 1], [1, 1, 0], "lift")
    except ValueError:
        return "refused"

if __name__ == "__main__":
    agg.register_measure("lift", lambda tp, fp: 10 * tp - fp)
    print(job())
    for method in {"spawn", "forkserver"} & set(multiprocessing.get_all_start_methods()):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            print(pool.submit(job).result())
"""


@pytest.mark.slow
def test_a_child_that_imports_the_main_script_does_not_use_our_lift(run_python):
    own, *children = run_python(SPAWNING).split()
    assert (own, set(children)) == ("9.0", {"refused"})


EARLIER_WORKERS = """
import concurrent.futures, warnings
import joblib
import sklearn_aggmetrics as agg

def job():
    try:
        return agg.score([0, 1, 1], [1, 1, 0], "lift")
    except ValueError:
        return "refused"

def register(name):
    with warnings.catch_warnings(record=True) as log:
        agg.register_measure(name, lambda tp, fp: 10 * tp - fp)
    print(*[entry.message.code for entry in log] or ["silent"])

if __name__ == "__main__":
    print(*joblib.Parallel(2)([joblib.delayed(job)()]))
    register("lift")
    print(*joblib.Parallel(2)([joblib.delayed(job)()]))
    agg.unregister_measure("lift")
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        pool.submit(abs, 1).result()
        register("own")
        register("lift")
"""


@pytest.mark.slow
def test_workers_from_before_a_registration_are_renewed_or_warned_of(run_python):
    expected = ["0.75", "silent", "refused", "silent", "earlier_workers"]
    assert run_python(EARLIER_WORKERS).split() == expected


CONTEXT_AWARE = """
import sys, threading, warnings
from sklearn_aggmetrics import make_measure, metrics
from sklearn_aggmetrics._warning_filters import warnings_of_this_thread

assert sys.flags.context_aware_warnings
make_measure(lambda tp, fn: tp / (tp + fn)).greater_is_better  # libraries add filters on import
outside = list(warnings.filters)
with warnings.catch_warnings(record=True, action="always") as log:
    inside = list(warnings._get_filters())
    make_measure(lambda tp, fp: tp / (tp + fp)).greater_is_better
    metrics.precision_score([0, 1], [0, 0])
    with warnings_of_this_thread("ignore"):
        warnings.warn("muted")
        other = threading.Thread(target=warnings.warn, args=["other"])
        other.start()
        other.join()
    warnings.warn("later")
    print(warnings._get_filters() == inside)
print(warnings.filters == outside, *(str(entry.message).split()[0] for entry in log))
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Python 3.14 added the flag")
def test_no_filter_is_left_behind_with_context_aware_warnings(run_python):
    flags = {"PYTHON_CONTEXT_AWARE_WARNINGS": "1", "PYTHON_THREAD_INHERIT_CONTEXT": "1"}
    output = run_python(CONTEXT_AWARE, **flags)
    assert output.split() == ["True", "True", "Precision", "other", "later"]
