"""The drop-in against the installed scikit-learn: values, types, warnings and errors."""

import inspect
import math
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.metrics
from scipy import sparse

from sklearn_aggmetrics import metrics
from sklearn_aggmetrics.metrics import _dispatch

NAMES = sorted(_dispatch.THEIRS)
N_SEEDS = 50
WORDS = np.array(["oak", "ash", "Elm", "yew tree", "é"])

# Each turns class numbers into labels.
SPELLINGS = [
    lambda c: c,
    lambda c: c,
    lambda c: c.astype(np.uint8),
    lambda c: (2 * c - 1).astype(np.int16),
    lambda c: c * 10**12 + 1,
    lambda c: c.astype(np.float64),
    lambda c: c.astype(np.float32) - 1,
    lambda c: c % 2 == 1,
    lambda c: WORDS[c],
    lambda c: WORDS[c].astype(object),
]
COLUMNS = [
    np.asarray,
    np.asarray,
    np.ndarray.tolist,
    lambda v: tuple(v.tolist()),
    lambda v: v[:, None],
    lambda v: np.repeat(v, 2)[::2],
    lambda v: pd.Series(v, index=np.arange(len(v))[::-1]),
    lambda v: pd.Series(v, dtype="category"),
    lambda v: pd.Series(v).convert_dtypes(),
    lambda v: pd.DataFrame({"class": v}),
    pd.Index,
]
MATRICES = [
    np.asarray,
    np.asfortranarray,
    np.ndarray.tolist,
    lambda m: pd.DataFrame(m, columns=list("abcd")[: m.shape[1]]),
    lambda m: pd.DataFrame(m, columns=list("abcd")[: m.shape[1]][::-1]),
    sparse.csr_matrix,
    sparse.csr_array,
    sparse.csc_matrix,
    sparse.coo_matrix,
    sparse.lil_matrix,
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_call(name, rng):
    """Draw small data, in which classes are often absent or undefined, and valid options."""
    takes = inspect.signature(getattr(sklearn.metrics, name)).parameters
    n_samples = pick(rng, [1, 2, 3, 6, 12, 40])
    average = pick(rng, [None, "binary", "micro", "macro", "weighted", "samples"])
    average = average if "average" in takes else None
    options = {"average": average} if "average" in takes else {}
    one_class_a_row = ("balanced", "class_l", "cohen", "confusion", "matthews")
    may_be_matrix = average != "binary" and not name.startswith(one_class_a_row)
    if average == "samples" or (may_be_matrix and rng.random() < 0.4):
        known = np.arange(rng.integers(2, 5))
        dtype = pick(rng, [np.int64, np.int8, np.uint8, bool, np.float64])
        ones = rng.random((2, n_samples, len(known))) < pick(rng, [0.05, 0.4, 0.95])
        y, p = (pick(rng, MATRICES)(side.astype(dtype)) for side in ones)
        if "samplewise" in takes:
            options["samplewise"] = pick(rng, [True, False])
    else:
        n_classes = 2 if average == "binary" or name.startswith("class_l") else rng.integers(1, 5)
        spell = pick(rng, SPELLINGS)
        classes = rng.integers(n_classes, size=(2, n_samples))
        classes[1] = np.where(rng.random(n_samples) < pick(rng, [0, 0.5, 1]), *classes)
        y, p = (pick(rng, COLUMNS)(spell(side)) for side in classes)
        known = np.unique(spell(np.arange(2 if name.startswith("class_l") else n_classes + 1)))
        if average == "binary":
            options["pos_label"] = pick(rng, spell(np.arange(2)).tolist())
    if average != "binary" and "pos_label" in takes:
        options["pos_label"] = pick(rng, [1, 1, 1, None, 2, "oak"])
    chosen = rng.permutation(known)[: rng.integers(1, len(known) + 1)]
    whole = rng.integers(0, 4, n_samples) + (np.arange(n_samples) == 0)
    # Weights in quarters add up exactly, so that even the text of a report must be equal.
    choices = {
        "labels": [None, None, chosen, chosen.tolist()],
        "sample_weight": [None, None, None, whole, whole.tolist(), whole > 0, pd.Series(whole / 4)],
        "zero_division": ["warn", "warn", 0, 1.0, *[np.nan] * (name != "jaccard_score")],
        "beta": [0, 0.5, 1, 2, np.inf],
        "warn_for": [("precision", "recall", "f-score"), ["recall"], set()],
        "normalize": [None, "true", "pred", "all"] if name == "confusion_matrix" else [True, False],
        "weights": [None, "linear", "quadratic"],
        "adjusted": [True, False],
        "digits": [0, 2, 5, 14],
        "output_dict": [True, False],
        "target_names": [None, None, None, [f"the class called {label}" for label in chosen]],
    }
    if name != "classification_report":
        choices["sample_weight"] += [rng.random(n_samples), (whole / 4).astype(np.float32)]
    options |= {key: pick(rng, values) for key, values in choices.items() if key in takes}
    if options.get("normalize") is False and np.asarray(options["sample_weight"]).dtype == bool:
        options["sample_weight"] = whole  # scikit-learn's sum of booleans stops at 1: see below
    for key, value in [("replace_undefined_by", 1.0), ("raise_warning", False)]:
        if key in takes and rng.random() < 0.3:
            options[key] = value
    return (y, p), options


def outcome(function, args, options):
    """Return the result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **options)
        except Exception as error:
            result = error
    return result, [(w.category, str(w.message), w.filename, w.lineno) for w in caught]


def assert_same(ours, theirs, tolerance=1e-12):
    assert type(ours) is type(theirs), (ours, theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(tuple(ours.values()), tuple(theirs.values()), tolerance)
    elif isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    elif theirs is None or isinstance(theirs, str | Exception):
        assert str(ours) == str(theirs)
    else:
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def compare(name, args, options):
    """Check one call, and return scikit-learn's result."""
    ours, our_warnings = outcome(getattr(metrics, name), args, options)
    theirs, their_warnings = outcome(getattr(sklearn.metrics, name), args, options)
    is_single = getattr(options.get("sample_weight"), "dtype", None) == np.float32
    try:
        assert_same(ours, theirs, 1e-6 if is_single else 1e-12)
        assert our_warnings == their_warnings
    except AssertionError as error:
        error.add_note(f"{name}{args!r}, {options!r}")
        raise
    return theirs


@pytest.fixture
def handed_over(monkeypatch):
    """Collect the names of the calls that go to scikit-learn whole."""
    names, original = [], _dispatch.hand_over

    def spy(name, args, kwargs):
        names.append(name)
        return original(name, args, kwargs)

    monkeypatch.setattr(_dispatch, "hand_over", spy)
    return names


@pytest.mark.parametrize("name", NAMES)
def test_ordinary_calls_agree_and_take_our_path(name, handed_over):
    n_valid = 0
    for seed in range(N_SEEDS):
        handed_over.clear()
        args, options = draw_call(name, np.random.default_rng([seed, NAMES.index(name)]))
        if not isinstance(compare(name, args, options), Exception):
            n_valid += 1
            assert not handed_over, (args, options)
    assert n_valid > N_SEEDS / 2


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8])
def test_narrow_weights_do_not_overflow(dtype):
    y, p, weights = np.zeros(900, int), np.arange(900) % 3 == 0, np.ones(900, dtype)
    assert metrics.accuracy_score(y, p, normalize=False, sample_weight=weights) == 600
    assert metrics.zero_one_loss(y, p, normalize=False, sample_weight=weights) == 300


def stored(data, indices):
    return sparse.csr_matrix((data, indices, [0, 2, 3]), shape=(2, 3))


Y, P = [0, 1, 1, 2], [0, 1, 2, 2]
A, B = np.array([[1, 0, 1], [0, 1, 0]]), np.array([[1, 1, 0], [0, 1, 0]])
ODD = {
    "scores": ([0, 1, 1, 0], [0.1, 0.9, 0.4, 0.6], {}),
    "scores for each class": (Y, np.eye(3)[P] * 0.7 + 0.1, {}),
    "scores for each label": (A, B * 0.9, {}),
    "sparse scores": (sparse.csr_matrix(A), sparse.csr_matrix(B * 0.9), {}),
    "a matrix against a column": (np.eye(3, dtype=int)[Y], P, {}),
    "numbers as objects": (np.array(Y, dtype=object), np.array(P, dtype=object), {}),
    "categories as objects": (pd.Categorical(Y, pd.Index([0, 1, 2], dtype=object)), P, {}),
    "a matrix of objects": (A.astype(object), B, {}),
    "bytes": (np.array([b"a", b"b"]), np.array([b"a", b"a"]), {}),
    "bytes among strings": (np.array(["a", b"a"], dtype=object), ["a", "a"], {}),
    "strings against numbers": (["0", "1"], [0, 1], {}),
    "a list of strings and numbers": (["a", 1, 1], ["a", "1", "a"], {}),
    "integers against floats": ([0, 1, 1], [0.0, 1.0, 2.0], {}),
    "booleans against integers": ([True, False, True], [1, 1, 0], {}),
    "dates": (np.array(Y, dtype="M8[D]"), np.array(P, dtype="M8[D]"), {}),
    "NaN": ([0, 1, np.nan], [0, 1, 1], {}),
    "None": (["a", None], ["a", "a"], {}),
    "NA": (pd.Series([0, 1, None], dtype="Int64"), [0, 1, 1], {}),
    "a missing category": (pd.Categorical(["a", None]), ["a", "a"], {}),
    "huge floats": ([1e30, 0.0], [0.0, 0.0], {}),
    "half floats": (A.astype(np.float16), B.astype(np.float16), {}),
    "big-endian": (np.array(Y, dtype=">i4"), np.array(P, dtype=">i4"), {}),
    "masked": (np.ma.array(Y, mask=[0, 0, 1, 0]), P, {}),
    "empty": ([], [], {}),
    "nearly a class for each sample": (np.arange(30) % 25, np.arange(30) % 24, {}),
    "three dimensions": (np.ones((2, 2, 2), int), np.ones((2, 2, 2), int), {}),
    "no columns": (np.ones((2, 0), int), np.ones((2, 0), int), {}),
    "empty objects": (np.array([], object), np.array([], object), {}),
    "big-endian text": (np.array(["a", "b"], ">U1"), np.array(["a", "a"], ">U1"), {}),
    "a tiny fraction": ([-1.0, 1e-20], [-1.0, 0.0], {}),
    "infinity": ([0.0, np.inf], [0.0, 1.0], {}),
    "unequal lengths": (Y, P[:3], {}),
    "unequal widths": (A, B[:, :2], {}),
    "ragged": ([[0], [0, 1]], [[0], [1]], {}),
    "a string": ("ab", "ab", {}),
    "a dict": ({0: 1}, {0: 1}, {}),
    "a matrix of -1 and 1": (2 * A - 1, 2 * B - 1, {}),
    "a matrix of classes": (A + B, B, {}),
    "a sparse column": (sparse.csr_matrix(A[:, :1]), sparse.csr_matrix(B[:, :1]), {}),
    "a stored zero": (sparse.csr_matrix(A), stored([1, 0, 1], [0, 2, 1]), {}),
    "a repeated entry": (sparse.csr_matrix(A), stored([True] * 3, [0, 0, 1]), {}),
    "a table of mixed types": (pd.DataFrame(A).astype({0: bool}), B, {}),
    "negative weights": (Y, P, {"sample_weight": [1, -1, 2, 3]}),
    "no weight": (Y, P, {"sample_weight": [0, 0, 0, 0]}),
    "a NaN weight": (Y, P, {"sample_weight": [1, np.nan, 2, 3]}),
    "a column of weights": (Y, P, {"sample_weight": np.ones((4, 1))}),
    "one weight": (Y, P, {"sample_weight": 2.0}),
    "nullable weights": (Y, P, {"sample_weight": pd.Series([1, 2, 3, 4], dtype="Int64")}),
    "repeated labels": (Y, P, {"labels": [1, 1, 2]}),
    "no labels": (Y, P, {"labels": []}),
    "absent labels": (Y, P, {"labels": [7, 8]}),
    "a set of labels": (Y, P, {"labels": {0, 1}}),
    "labels of another type": (Y, P, {"labels": ["0", "1"]}),
    "fractions as labels": (Y, P, {"labels": [0.5, 1]}),
    "names for columns": (A, B, {"labels": ["x", "y", "z"]}),
    "numbers for columns": (A, B, {"labels": [1, 2, 3]}),
    "a negative column": (A, B, {"labels": [-1]}),
    "binary on three classes": (Y, P, {"average": "binary"}),
    "binary on a matrix": (A, B, {"average": "binary"}),
    "samples on classes": (Y, P, {"average": "samples"}),
    "samplewise on classes": (Y, P, {"samplewise": True}),
    "exemplar": (A, B, {"average": "exemplar"}),
    "an absent positive": ([0, 2], [0, 2], {"average": "binary"}),
    "no positive": ([0, 1], [0, 1], {"average": "binary", "pos_label": None}),
    "one string class": (["a", "a"], ["a", "a"], {"average": "binary"}),
    "a list as positive": (Y, P, {"pos_label": [1]}),
    "zero_division of a half": (Y, P, {"zero_division": 0.5}),
    "zero_division of NaN": (Y, P, {"zero_division": math.nan}),
    "zero_division as a NumPy integer": (Y, P, {"labels": [5], "zero_division": np.int64(1)}),
    "a negative beta": (Y, P, {"beta": -1}),
    "normalize as a number": (Y, P, {"normalize": 1}),
    "numbers as names": (Y, P, {"target_names": [4, 5, 6]}),
    "a class named accuracy": (Y, P, {"target_names": ["accuracy", "b", "c"], "output_dict": True}),
    "a bad replacement": ([0, 1], [0, 1], {"replace_undefined_by": "one"}),
}


@pytest.mark.parametrize("case", ODD)
def test_invalid_and_exotic_calls_agree(case):
    y, p, options = ODD[case]
    for name in NAMES:
        takes = inspect.signature(getattr(sklearn.metrics, name)).parameters
        if options.keys() <= takes.keys():
            usual = {k: v for k, v in {"average": "macro", "beta": 2}.items() if k in takes}
            compare(name, (y, p), usual | options)


@pytest.mark.parametrize("name", NAMES)
def test_mistaken_arguments_raise_what_scikit_learn_raises(name):
    for args, options in [((Y,), {}), ((Y, P, None), {}), ((Y, P), {"operator": "macro"})]:
        assert isinstance(compare(name, args, options), TypeError)


def test_arguments_by_keyword_take_our_path(handed_over):
    compare("f1_score", (), {"y_pred": P, "y_true": Y, "average": None})
    compare("cohen_kappa_score", (), {"y2": P, "y1": Y})
    assert not handed_over


@pytest.mark.parametrize("words", [False, True])
def test_polars_and_arrow_take_our_path(words, handed_over):
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    y, p = (WORDS[side].tolist() if words else side for side in (Y, P))
    arrow = pd.ArrowDtype(pyarrow.string() if words else pyarrow.int64())
    for hold in (polars.Series, lambda values: pd.Series(values, dtype=arrow)):
        compare("classification_report", (hold(y), hold(p)), {})
    tables = [polars.DataFrame(m, schema=list(names)) for m, names in [(A, "abc"), (B, "cba")]]
    compare("jaccard_score", tables, {"average": None})
    assert not handed_over


def test_unsorted_sparse_input_takes_our_path_and_is_left_as_it_is(handed_over):
    p = stored([1, 1, 1], [2, 0, 1])
    assert metrics.f1_score(sparse.csr_matrix(A), p, average="micro") == 1
    assert not handed_over
    assert p.indices.tolist() == [2, 0, 1]


def test_array_api_dispatch_goes_to_scikit_learn(handed_over, monkeypatch):
    config = sklearn.get_config() | {"array_api_dispatch": True}
    monkeypatch.setattr(_dispatch, "get_config", lambda: config)
    assert metrics.accuracy_score(Y, P) == 0.75
    assert handed_over == ["accuracy_score"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learn_never_sees_large_data_with_undefined_classes(name, weighted, monkeypatch):
    rng, n_samples = np.random.default_rng(0), 70_000
    takes = inspect.signature(getattr(sklearn.metrics, name)).parameters
    y, p = rng.integers(0, 3, n_samples), rng.integers(1, 4, n_samples)
    if name == "class_likelihood_ratios":
        y, p = y % 2, 0 * p
    calls = [((y, p), {"average": "weighted"} if "average" in takes else {})]
    if "average" in takes or name in ("accuracy_score", "classification_report"):
        matrices = tuple(rng.random((2, 5000, 4)) < 0.3)
        calls.append((matrices, {"average": "samples"} if "average" in takes else {}))
    sizes = []
    for key, theirs in _dispatch.THEIRS.items():

        def spy(y, *args, theirs=theirs, **options):
            sizes.append(len(y))
            return theirs(y, *args, **options)

        monkeypatch.setitem(_dispatch.THEIRS, key, spy)
    for args, options in calls:
        options |= {"beta": 2} if "beta" in takes else {}
        options |= {"sample_weight": rng.integers(1, 9, len(args[0])) / 4} if weighted else {}
        assert not isinstance(compare(name, args, options), Exception)
    assert max(sizes, default=0) <= 4
