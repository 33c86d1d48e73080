"""No input takes memory far beyond what it needs, and no message grows with its input."""

import json
import sys
import warnings

import numpy as np
import pytest
from scipy import sparse

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._counting import _formats

from .benchmarks.timing import peak_megabytes

LONG = "x" * 20_000


def classes(n_samples, n_classes):
    rng = np.random.default_rng(0)
    y, guess = np.arange(n_samples) % n_classes, rng.integers(n_classes, size=n_samples)
    return y, np.where(rng.random(n_samples) < 0.8, y, guess)


@pytest.mark.parametrize("first", ["a", np.nan, 0])
@pytest.mark.parametrize("hold", [list, tuple, lambda words: [[word] for word in words]])
def test_one_very_long_label(hold, first):
    y, mask = hold([first, LONG, *["a", "b"] * 10_000]), np.arange(20_002) > 0
    assert peak_megabytes(lambda: agg.score(y, y, "f1", "macro", mask=mask)) < 20


def test_many_ordinal_classes():
    im = agg.IndicatorMatrix(*classes(50_000, 1000), "ordinal")
    assert peak_megabytes(lambda: agg.confidence_interval(im, "f1", "macro", n_resamples=300)) < 150
    im = agg.IndicatorMatrix(*classes(20_000, 4000), "ordinal")
    assert peak_megabytes(lambda: agg.diagnose(im, ["f1", "mcc", "recall"])) < 150


def test_built_in_measures_of_a_matrix_of_50_000_classes():
    y, p = classes(60_000, 50_000)
    im = agg.IndicatorMatrix(y, p)
    names = [n for n in agg.list_measures(extended=True) if agg.get_measure(n).input == "matrix"]
    assert peak_megabytes(lambda: im.report(names)) < 100


CAPPED = """
import resource
import numpy as np
from scipy import sparse
import sklearn_aggmetrics as agg

with open("/proc/self/statm") as file:
    cap = int(file.read().split()[0]) * resource.getpagesize() + 2**32
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

y = np.arange(100_000)
im, ordinal = (agg.IndicatorMatrix(y, np.roll(y, 1), task) for task in (None, "ordinal"))
many = np.arange(3_000_000)
wide = sparse.csr_array((2, 10**12))
for call in (
    lambda: im.Y,
    lambda: ordinal.P,
    im.canonical_coordinates,
    ordinal.canonical_coordinates,
    lambda: agg.suite_jacobian(im, ["f1"]),
    lambda: agg.score(wide, wide, "f1", "micro"),
    lambda: agg.confidence_interval(im, "f1", "macro", n_resamples=10**12),
    lambda: agg.confidence_interval(im, "f1", None, n_resamples=10**6),
    lambda: agg.compare({"a": im, "b": im}, "f1", n_resamples=10**12),
    lambda: im.compute(agg.make_measure(np.trace, input="matrix")),
    lambda: agg.evaluate(many % 2, many % 2, by=many),
    lambda: agg.evaluate(y, y, by=y, per_label=True, labels=y),
    lambda: agg.Counts.from_json("[" * 10**6),
    lambda: agg.Counts.from_json(b"[" + b"[]," * 10**7),
    lambda: agg.Counts.from_json(bytes(2**30 + 1)),
):
    try:
        call()
    except ValueError as error:
        print("limit" in str(error) or "at most" in str(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_input_past_a_limit_is_refused_under_a_memory_cap(run_python):
    assert run_python(CAPPED).split() == ["True"] * 15


def test_sparse_soft_labels_take_memory_for_their_stored_entries():
    at = np.arange(20_000)
    y = sparse.csr_array((np.ones(20_000), (at, 5 * at)), (20_000, 100_000))
    found = []
    assert (
        peak_megabytes(
            lambda: found.append(agg.score(y, y / 4, "recall", "micro", tnorm="product"))
        )
        < 30
    )
    assert found == [0.25]


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_brackets_in_labels_are_not_nesting(encoding):
    y = ["[" * 20_000, '"{' * 20_000, "\\", '\\"[' * 50, "]"]
    counts = agg.Counts.from_predictions(y, y)
    text = counts.to_json()
    assert agg.Counts.from_json(text.encode(encoding) if encoding else text) == counts


def test_json_that_could_not_be_read_is_not_written(monkeypatch):
    monkeypatch.setattr(_formats, "MOST_CHARACTERS", 100)
    with pytest.raises(ValueError, match=r"limit is 100.*pickle"):
        agg.Counts.from_predictions([0, 1], [0, 1]).to_json()


def edited(**fields):
    state = json.loads(agg.Counts.from_predictions([0, 1], [0, 1]).to_json())
    return agg.Counts.from_json(json.dumps(state | fields))


@pytest.mark.parametrize(
    "call",
    [
        lambda: agg.score([LONG, "a", "b"], [LONG, "a", "b"], "f1"),
        lambda: agg.score([LONG, "a"], [0, 1], "f1"),
        lambda: agg.score([LONG, "a"], ["a", "a"], "precision", "macro"),
        lambda: agg.score([LONG, "a"], [LONG.upper(), "a"], "f1", "macro"),
        lambda: agg.score([0, 1], [0, 1], "f1", LONG),
        lambda: agg.score([0, 1], [0, 1], "f1", undefined=[LONG] * 1000),
        lambda: agg.score([0, 1], [0, 1], "f1", labels=set(range(10**5))),
        lambda: agg.score([0, 1], [0, 1], "f1", labels=[10**5000] * 2),
        lambda: agg.score([0, 1], [0, 1], "f1", pos_label=list(range(10**5))),
        lambda: agg.score([0, 1], [0, 1], "f1", tnorm=LONG),
        lambda: agg.score([0, 1], [0, 1], "f1", sample_weight=[LONG, 1]),
        lambda: agg.register_measure("-" * 20_000, min),
        lambda: edited(task=LONG),
        lambda: edited(version=10**4000),
        lambda: edited(cells={"tp": [LONG, 1]}),
    ],
)
def test_no_message_grows_with_its_input(call):
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, TypeError, Warning)) as caught,
    ):
        call()
    assert len(str(caught.value)) < 600
    assert "Exceeds the limit" not in str(caught.value)  # Python's refusal to write an integer
