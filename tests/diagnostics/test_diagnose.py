"""Each finding where it fires, with its numbers, and where it stays silent."""

import math
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import IndicatorMatrix as IM

from .. import strategies
from ..evaluations import COUNTEREXAMPLE, of_cells, of_confusion

AVERAGES = ["micro", "macro", "weighted", "samples"]

PAPER = of_confusion(COUNTEREXAMPLE)
BINARY = of_confusion([[50, 12], [7, 31]])
MULTILABEL = of_cells((31, 12, 7, 50), (5, 9, 14, 200), (3000, 3, 21, 6))
EVEN_ERRORS = of_confusion(np.eye(10) * 80 + 2)
CONFUSED = of_confusion([[60, 40, 0], [5, 95, 0], [5, 10, 85]])
WHOLLY_WRONG = IM(np.arange(1000), np.roll(np.arange(1000), 1))
NEVER_PREDICTS_C = IM(list("aabbc"), list("abbba"))
RECALL = {"linear": ((1, 0, 0, 0), (1, 0, 1, 0))}

FORMULAS = {
    "costly": (lambda tp, fp, fn, tn: 1 - (5 * fn + fp) / (tp + fp + fn + tn), {}),
    "even": (lambda tp, fp, fn, tn: (3 * fn + 3 * fp) / (tp + fp + fn + tn), {}),
    "bill": (lambda tp, fp, fn, tn: fn + 4 * fp, {}),
    "root_cost": (lambda tp, fp, fn, tn: math.sqrt((5 * fn + fp) / (tp + fp + fn + tn)), {}),
    "root_recall": (lambda tp, fp, fn, tn: math.sqrt(tp / (tp + fn)), {}),
    "guarded": (lambda tp, fp, fn, tn: tp / (tp + fp + 1e-7), {}),
    "odds": (lambda tp, fp, fn, tn: tp / fp, {}),
    "kinked": (lambda tp, fp, fn, tn: tp / (tp + fn) / (2 if tp + fn < 2000 else 1), RECALL),
}


@pytest.fixture(scope="module")
def custom():
    """The formulas as measures that are no longer registered."""
    measures = {}
    for name, (formula, declared) in FORMULAS.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", agg.MeasureWarning)  # that a declaration is false
            measures[name] = agg.register_measure(name, formula, **declared)
        agg.unregister_measure(name)
    return measures


@pytest.fixture
def find(custom):
    def find(code, im, *measures):
        named = [
            (custom.get(m[0], m[0]), m[1]) if isinstance(m, tuple) else custom.get(m, m)
            for m in measures
        ]
        found = [finding for finding in agg.diagnose(im, named or None) if finding.code == code]
        assert len(found) <= 1
        return found[0] if found else None

    return find


@pytest.mark.parametrize(
    ("code", "im", "measures"),
    [
        ("outside_hull", PAPER, agg.list_measures(decomposable=True)),
        ("outside_hull", PAPER, [("mcc", "macro")]),
        ("outside_hull", EVEN_ERRORS, []),
        ("inflated_floor", WHOLLY_WRONG, ["f1", "mcc", "kappa", "balanced_accuracy", "bill"]),
        ("inflated_floor", BINARY, []),
        ("inflated_floor", MULTILABEL, []),
        ("micro_collapse", MULTILABEL, []),
        ("micro_collapse", PAPER, ["mcc", "jaccard", ("f1", "macro")]),
        ("micro_collapse", of_confusion(COUNTEREXAMPLE, labels=[0, 1]), []),
        ("micro_collapse", of_confusion(COUNTEREXAMPLE, "ordinal"), []),
        ("undefined_entries", PAPER, []),
        ("undefined_entries", NEVER_PREDICTS_C, ["recall", ("precision", "micro")]),
        ("degenerate_optimum", BINARY, ["f1", "precision", "npv", "mcc", "costly", "odds"]),
        ("degenerate_optimum", PAPER, [("recall", "macro")]),
        ("degenerate_optimum", PAPER, []),
        ("not_erm_consistent", PAPER, ["costly"]),
        ("not_erm_consistent", of_confusion(COUNTEREXAMPLE, "ordinal"), ["costly"]),
        ("not_erm_consistent", BINARY, ["label_accuracy", "even", "f1", "recall"]),
        ("not_erm_consistent", BINARY, [("costly", "micro")]),
        ("ovr_skew_drift", EVEN_ERRORS, []),
        ("ovr_skew_drift", CONFUSED, ["recall", "fnr", "f1", ("specificity", "micro")]),
        ("ovr_skew_drift", BINARY, []),
        ("ovr_skew_drift", MULTILABEL, []),
        ("redundant_suite", BINARY, ["recall", "specificity"]),
        ("redundant_suite", PAPER, ["recall", "precision", "f1", ("f1", "samples")]),
        ("redundant_suite", PAPER, []),
        ("redundant_suite", IM([0, 0, 1], [0, 0, 0]), ["recall", "precision", "gmean"]),
        ("identity_violated", MULTILABEL, [*agg.list_measures(), "costly", "guarded"]),
        ("identity_violated", NEVER_PREDICTS_C, ["precision", "guarded"]),
        ("identity_violated", IM([0, 0, 1], [0, 1, 1]), ["odds", "kinked"]),
        ("cost_ratio_ignored", BINARY, [("costly", "binary"), ("costly", "weighted")]),
        ("cost_ratio_ignored", PAPER, [("f2", "macro"), "even", "root_recall"]),
        ("cost_ratio_ignored", PAPER, sorted({*agg.list_measures()} - {"f2", "f0.5"})),
        ("cost_ratio_ignored", PAPER, []),
        ("cost_ratio_ignored", MULTILABEL, ["costly"]),
        ("near_duplicate_labels", IM(["a b", "ab"], ["a b", "ab"]), []),
        ("near_duplicate_labels", IM(["a", "b", "A"], ["a", "b", "a"], mask=[1, 1, 0]), []),
        ("near_duplicate_labels", PAPER, []),
    ],
)
def test_silence(find, code, im, measures):
    assert find(code, im, *measures) is None


def test_outside_hull(find):
    finding = find("outside_hull", PAPER, "f1", "balanced_accuracy")
    expected = {"micro": 35 / 44, "low": (11 / 13 + 20 / 29) / 2, "high": (5 / 8 + 12 / 13) / 2}
    assert finding.detail["measures"] == {"balanced_accuracy": pytest.approx(expected)}
    assert "0.7955" in finding.message
    assert finding.severity == "warning"
    assert find("outside_hull", of_confusion([[90, 11], [9, 90]]), "mcc").severity == "note"


def test_inflated_floor(find):
    found = find("inflated_floor", WHOLLY_WRONG).detail["measures"]
    assert list(found) == ["specificity", "fpr", "npv", "for", "label_accuracy", "error_rate"]
    assert found["label_accuracy"] == pytest.approx({"floor": 0.998, "micro": 0.998, "best": 1})
    some = IM(np.arange(10), np.roll(np.arange(10), 1), labels=[3, 4])
    found = find("inflated_floor", some, "specificity").detail["measures"]
    assert found["specificity"]["floor"] == pytest.approx(8 / 9)


def test_micro_collapse(find):
    finding = find("micro_collapse", PAPER)
    assert list(finding.detail["measures"]) == [
        "recall",
        "precision",
        "f1",
        "f2",
        "f0.5",
        "fowlkes_mallows",
    ]
    assert finding.detail["accuracy"] == 200 / 275


def test_undefined_entries_gives_the_result_under_each_rule(find):
    finding = find("undefined_entries", NEVER_PREDICTS_C, "precision", "recall")
    assert list(finding.detail["measures"]) == ["precision"]
    rules = {"warn": 0, "exclude": np.nan, 0: 0, 1: 1}
    for operator in ("macro", "weighted"):
        entry = finding.detail["measures"]["precision"][operator]
        expected = {
            rule: metrics.precision_score([*"aabbc"], [*"abbba"], average=operator, zero_division=z)
            for rule, z in rules.items()
        }
        assert entry["labels"] == ["c"]
        assert entry["values"] == pytest.approx({**expected, "propagate": np.nan}, nan_ok=True)
    assert "the label 'c'" in finding.message


def test_undefined_samples_and_an_undefined_positive_class(find):
    rows = IM([[1, 0], [0, 1]], [[1, 1], [0, 0]], sample_weight=[3, 1])
    assert "25% of the samples" in find("undefined_entries", rows, "precision").message
    finding = find("undefined_entries", IM([0, 0], [0, 0]), ("f1", "binary"))
    assert finding.detail["measures"]["f1"]["binary"]["labels"] == [1]


def test_degenerate_optimum(find):
    finding = find("degenerate_optimum", MULTILABEL, "root_recall", "fpr", "f1")
    assert finding.detail["measures"] == {
        "root_recall": {"constant": "positive", "bayes_threshold": None},
        "fpr": {"constant": "negative", "bayes_threshold": 1},
    }
    assert finding.severity == "note"
    assert find("degenerate_optimum", BINARY, ("recall", "binary"), "fnr").severity == "warning"


def test_not_erm_consistent(find):
    found = find("not_erm_consistent", BINARY, "costly", "error_rate").detail["measures"]
    assert found == {"costly": {"bayes_threshold": pytest.approx(1 / 6)}}


def test_ovr_skew_drift(find):
    detail = find("ovr_skew_drift", CONFUSED).detail
    assert list(detail["measures"]) == [
        "specificity",
        "fpr",
        "balanced_accuracy",
        "gmean",
        "informedness",
    ]
    assert detail["specificity_range"] == {1: pytest.approx((0.6, 0.9))}
    never_true = IM([0, 0, 1, 1], [0, 2, 1, 1], labels=[2, 1, 0])
    assert find("ovr_skew_drift", never_true).detail["specificity_range"] == {2: (0.5, 1)}


def test_redundant_suite(find):
    finding = find("redundant_suite", PAPER, "recall", "f1", "specificity", "informedness")
    sources = [("recall", "macro"), ("specificity", "macro")]
    assert finding.detail == {"measures": {"informedness": {"macro": sources}}, "rank": 3}
    assert find("redundant_suite", BINARY, "precision", "recall", "f1").detail["rank"] == 2


def test_identity_violated(find):
    finding = find("identity_violated", MULTILABEL, "recall", "kinked")
    expected = {"micro": 3036 / 3078, "expected": (31 / 2 + 5 / 2 + 3000) / 3078}
    assert finding.detail["measures"] == {"kinked": pytest.approx(expected)}
    assert finding.severity == "error"


@pytest.mark.parametrize(
    ("im", "name", "ratio", "operators"),
    [
        (BINARY, "costly", 5, ["micro", "macro", "samples"]),
        (EVEN_ERRORS, "bill", 0.25, ["micro", "macro", "weighted", "samples"]),
        (PAPER, "root_cost", 5, ["micro", "samples"]),
        (PAPER, "f2", 4, ["micro", "samples"]),
    ],
)
def test_cost_ratio_ignored(find, custom, im, name, ratio, operators):
    found = find("cost_ratio_ignored", im, name).detail["measures"]
    assert found == {name: {"ratio": ratio, "operators": operators}}
    # Those are just the operators under which only the number of errors matters.
    sizes = im.counts.to_frame().eval("tp + fn").to_numpy()
    tables = np.array([np.diag(sizes)] * 2)
    tables[0, 0, :2] += [-9, 9]
    tables[1, 1, :2] += [3, -3]
    tables[1, 0, :2] += [-6, 6]
    first, second = (
        of_confusion(table).report([custom.get(name, name)], AVERAGES).iloc[0] for table in tables
    )
    assert first.index[np.isclose(first, second, rtol=1e-12, atol=0)].tolist() == operators


@pytest.mark.filterwarnings("ignore:(None of labels|The labels .* look alike)")
def test_near_duplicate_labels(find):
    y = ["Spam", "spam ", "ham", "caf\u00e9", "cafe\u0301", "\u00a0spam"]
    groups = find("near_duplicate_labels", IM(y, ["spam"] * 6, labels=["ham"])).detail["groups"]
    assert sorted(map(len, groups)) == [2, 4]
    columns = IM(np.eye(2), np.eye(2), labels=["Rock", "rock"])
    assert find("near_duplicate_labels", columns).detail["groups"] == [["Rock", "rock"]]


def test_the_most_serious_come_first_and_can_be_warnings(custom):
    im = of_confusion([[3000, 40, 0], [5, 95, 0], [5, 10, 85]])
    measures = ["f1", "specificity", custom["kinked"]]
    with pytest.warns(agg.MeasureWarning) as caught:
        findings = agg.diagnose(im, measures, emit_warnings=True)
    severities = [finding.severity for finding in findings]
    assert severities == sorted(severities, key=["error", "warning", "note"].index)
    assert len(set(severities)) == 3
    assert [str(w.message) for w in caught] == [f"{f.code}: {f.message}" for f in findings]
    assert {w.filename for w in caught} == {__file__}
    assert b"sklearn_aggmetrics._" not in pickle.dumps(findings)
    assert pickle.loads(pickle.dumps(findings)) == findings


def test_a_healthy_evaluation_prints_a_few_lines(dataset):
    im = IM(*map(dataset("cifar10_predictions").get, ("y", "proba")))
    assert len(str(agg.diagnose(im)).splitlines()) <= 10
    assert agg.diagnose(im, [("f1", "macro"), ("recall", "macro")], emit_warnings=True) == []


def test_counts_give_the_findings_that_need_no_samples():
    assert agg.diagnose(CONFUSED.counts) == agg.diagnose(CONFUSED)


@given(
    strategies.single_label() | strategies.multilabel(),
    st.sampled_from([None, "product", "godel"]),
    st.sampled_from([None, ["recall", "precision", "mcc", "gmean"]]),
)
@settings(max_examples=80)
@pytest.mark.filterwarnings("error")
def test_any_small_evaluation_is_diagnosed_without_a_false_error(data, tnorm, measures):
    y, p, weights, *mask = data
    labels = None if mask else sorted({*y, *p})
    im = IM(y, p, labels=labels, sample_weight=weights, mask=(mask or [None])[0], tnorm=tnorm)
    for finding in agg.diagnose(im, measures):
        assert finding.severity != "error"
        if finding.code == "outside_hull":
            assert not any(agg.get_measure(m).decomposable for m in finding.detail["measures"])
