"""``compare`` against a reference, label by label, on separate test sets and on folds."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import Counts, IndicatorMatrix, MeasureWarning
from sklearn_aggmetrics._uncertainty._verdicts import holm

from ..warned import warns

NUMBERS = ["difference", "low", "high", "p_value"]


def compare(*args, **options):
    result = agg.compare(*args, **{"random_state": 0, **options})
    tested = result.verdicts.dropna(subset="p_value")
    excludes_0 = (tested["low"] > 0) | (tested["high"] < 0)
    assert excludes_0.equals(tested["p_value"] < 1 - result.confidence_level)
    assert tested["difference"].between(tested["low"], tested["high"]).all()
    return result


def noisy(y, skill, rng):
    return np.where(rng.random(y.shape) < skill, y, rng.permuted(y))


@pytest.fixture
def predictions():
    rng = np.random.default_rng(0)
    y = rng.choice(["ash", "elm", "oak"], 600, p=[0.5, 0.3, 0.2])
    return y, {name: noisy(y, s, rng) for name, s in {"new": 0.8, "old": 0.6, "poor": 0.3}.items()}


@pytest.fixture
def models(predictions):
    y, predicted = predictions
    return {name: IndicatorMatrix(y, p) for name, p in predicted.items()}


@pytest.mark.parametrize("paired", [True, False])
def test_a_difference_is_the_score_minus_that_of_the_reference(models, paired):
    result = compare(models, ["f1", "fpr"], ["macro", None], reference="old", paired=paired)
    verdicts = result.verdicts
    assert verdicts.index.names == ["model", "measure", "operator", "label"]
    for name, best in [("new", "new"), ("poor", "old")]:
        expected = result.scores[name] - result.scores["old"]
        assert verdicts.loc[name, "difference"].to_dict() == approx(expected.to_dict())
        assert set(verdicts.loc[name, "best"]) == {best}
    assert verdicts["p_adjusted"].tolist() == holm(verdicts["p_value"].to_numpy()).tolist()
    assert len(verdicts) == 16 == sum(" [" in line for line in repr(result).splitlines())
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert b"sklearn_aggmetrics._" not in pickle.dumps(result)


def test_a_reference_changes_only_the_sign_of_two_models(models):
    del models["poor"]
    plain = compare(models, "f1", "macro").verdicts.iloc[0]
    against = compare(models, "f1", "macro", reference="new").verdicts.loc["old", "f1", "macro"]
    assert against[NUMBERS].tolist() == [*-plain[["difference", "high", "low"]], plain["p_value"]]


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_label_is_tested_as_it_is_alone(multilabel):
    rng = np.random.default_rng(1)
    y = rng.random((90, 3)) < 0.4 if multilabel else rng.integers(3, size=90)
    data = {"mask": rng.random(y.shape) < 0.9}
    predicted = {"a": noisy(y, 0.9, rng), "b": noisy(y, 0.6, rng)}
    models = {name: IndicatorMatrix(y, p, **data) for name, p in predicted.items()}
    options = {"measures": ["recall", "specificity"], "n_resamples": 5000}
    result = compare(models, operators=[None], **options)
    assert result.scores.loc["recall", "per_label"]["a"].tolist() == approx(
        models["a"].compute("recall", None).tolist()
    )
    for label in range(3):
        sides = [
            side[:, label] if multilabel else side == label for side in (y, *predicted.values())
        ]
        mask = data["mask"][:, label] if multilabel else data["mask"]
        one = {
            n: IndicatorMatrix(sides[0], p, mask=mask) for n, p in zip("ab", sides[1:], strict=True)
        }
        alone = compare(one, **options).verdicts
        found = result.verdicts.xs(label, level="label")
        assert found["p_value"].tolist() == approx(alone["p_value"].tolist())
        assert found[NUMBERS[:3]].to_numpy() == approx(alone[NUMBERS[:3]].to_numpy(), abs=0.02)


@pytest.mark.parametrize("data", [{"task": "ordinal"}, {"tnorm": "product"}])
def test_ordinal_and_soft_labels_get_the_exact_test_of_their_own_disagreements(data):
    y = np.arange(90) % 3
    p = np.where((y == 2) & (np.arange(90) < 15), 1, y)  # five misses of "above 1"
    if "tnorm" in data:
        y, p = (1.0 * (side[:, None] > [0, 1]) for side in (y, p))
    models = {"a": IndicatorMatrix(y, y, **data), "b": IndicatorMatrix(y, p, **data)}
    assert compare(models, "recall", [None]).verdicts["p_value"].tolist() == approx(
        [1, 2 / 2**5], rel=0.1
    )


def test_a_label_that_one_model_lacks_gets_no_verdict(predictions):
    y, predicted = predictions
    models = {"a": IndicatorMatrix(y, predicted["new"]), "b": IndicatorMatrix(y, ["fir", *y[1:]])}
    verdicts = compare(models, [("f1", None)]).verdicts.loc["f1", "per_label"]
    assert verdicts["best"].to_dict() == {"ash": "b", "elm": "b", "oak": "b", "fir": None}


def test_a_stray_class_that_sorts_first_does_not_spoil_a_whole_matrix_measure():
    y, rng = np.arange(600) % 3, np.random.default_rng(0)
    a, b = noisy(y, 0.4, rng), noisy(y, 0.9, rng)
    first, last = (
        compare(
            {"a": IndicatorMatrix(y, [stray, *a[1:]]), "b": IndicatorMatrix(y, b)},
            "matthews_corrcoef",
        )
        for stray in (-7, 7)
    )
    assert first.verdicts[NUMBERS].to_numpy() == approx(last.verdicts[NUMBERS].to_numpy(), abs=0.01)
    assert first.verdicts["p_value"].item() < 0.001


def test_a_clear_difference_in_a_formula_with_a_step_is_significant():
    def passes(tp, fp, fn, tn):
        return 1.0 if tp >= 0.7 * (tp + fn) else 0.0

    y = np.repeat([1, 0], [400, 100])
    models = {tp: IndicatorMatrix(y, np.arange(500) < tp) for tp in (380, 80)}
    step = agg.make_measure(passes, greater_is_better=True)
    assert compare(models, step, "binary").verdicts["p_value"].item() < 0.01


def test_paired_counted_samples_equal_the_repeated_ones():
    y, a, b = np.array([[1, 1, 1, 1, 0], [1, 1, 0, 0, 0], [1, 0, 1, 0, 0]])
    counts = [40, 9, 1, 10, 200]
    counted = {k: IndicatorMatrix(y, p, sample_count=counts) for k, p in enumerate([a, b])}
    repeated = {
        k: IndicatorMatrix(y.repeat(counts), p.repeat(counts)) for k, p in enumerate([a, b])
    }
    found, expected = (compare(m, "recall", ["binary", None]).verdicts for m in (counted, repeated))
    pd.testing.assert_frame_equal(found, expected)
    assert found["p_value"].iloc[0] == approx(stats.binomtest(9, 10).pvalue)


@pytest.mark.parametrize(
    ("classes", "stray"), [([0, 1, 2], -1), ([0, 2, 4], 1), ([0, 1, 2], 3), ([*"xyz"], "I can't")]
)
@pytest.mark.parametrize("first", ["a", "b"])
def test_an_answer_that_only_one_model_gives_leaves_the_test_exact(classes, stray, first):
    y = np.array(classes, dtype=object).repeat(200)
    a, b = y.copy(), y.copy()
    a[:20], b[30:66], a[200] = classes[1], classes[1], stray
    models = dict(sorted({"a": a, "b": b}.items(), reverse=first == "b"))
    verdicts = compare(models, ["accuracy", "recall_micro"], y_true=y, random_state=0).verdicts
    assert verdicts["p_value"].tolist() == approx([stats.binomtest(21, 57).pvalue] * 2)


def test_the_order_of_one_models_labels_leaves_the_test_exact():
    y = pd.DataFrame({"oak": [1, 0] * 20, "ash": [0, 1] * 20})
    swapped = y.set_axis(["ash", "oak"], axis=1)  # the same bits, and wrong in every sample
    models = {"a": IndicatorMatrix(y, y), "b": IndicatorMatrix(y[["ash", "oak"]], swapped)}
    verdicts = compare(models, "subset_accuracy", random_state=0).verdicts
    assert verdicts["p_value"].item() == approx(2 / 2**40)


@pytest.mark.parametrize("by", [None, np.arange(2000) // 1000])
def test_an_error_to_a_class_that_the_truth_lacks_is_a_false_alarm_of_the_pooled_cells(by):
    y = np.arange(2000) % 3 + 3 * (np.arange(2000) // 1000)
    old = np.where(np.arange(2000) % 10, y, y + 1 - 3 * (y % 3 == 2))
    new = np.where(np.arange(2000) % 7, y, 5 - y if by is not None else 9)
    asked = ["f1_micro", "precision_micro", "accuracy"]
    gate = {"y_true": y, "reference": "old", "margin": 0.02, "by": by, "random_state": 0}
    found = compare({"old": old, "new": new}, asked, **gate)
    assert found.scores["new"].tolist() == approx([6 / 7] * len(found.scores), abs=0.002)
    assert set(found.verdicts["verdict"]) == {"fail"}


def test_a_mean_over_labels_that_needs_no_positives_is_as_sure_without_them():
    rng = np.random.default_rng(0)
    y = (rng.random((2000, 4)) < 0.3) * [1, 1, 0, 0]
    old, new = (y | (rng.random(y.shape) < [0.02, 0.02, rate, rate]) for rate in (0.02, 0.9))
    found = compare({"old": old, "new": new}, "fpr_macro", y_true=y, random_state=0).verdicts
    assert found[["low", "high"]].to_numpy().ravel() == approx([0.44, 0.44], abs=0.02)


@pytest.mark.parametrize("measure", ["recall_macro", "balanced_accuracy"])
def test_unpaired_macro_means_are_over_the_classes_that_both_have(measure):
    y = np.repeat([0, 1, 2], [1000, 1000, 20])
    last = IndicatorMatrix(y, np.where(y == 2, 0, np.where(np.arange(2020) % 20, y, 1 - y)))
    this = IndicatorMatrix(y[:2000], np.where(np.arange(2000) % 5, y[:2000], 1 - y[:2000]))
    gate = {"reference": "last", "margin": 0.02, "paired": False, "random_state": 0}
    with warns("other_true_classes", match="over the classes that all have"):
        found = compare({"last": last, "this": this}, measure, **gate)
    assert found.scores.to_numpy().ravel() == approx([0.95, 0.8])
    assert found.verdicts["verdict"].item() == "fail"


class OneColumn(ClassifierMixin, BaseEstimator):
    def __init__(self, at):
        self.at = at

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, self.at]


def test_folds_with_no_positives_do_not_shrink_a_difference_in_recall():
    site = np.arange(4000) // 200
    y = (site < 6) * (np.arange(4000) % 2)
    X = np.column_stack([y * (np.arange(4000) % 40 > 1), y * (np.arange(4000) % 10 > 1)])
    X[np.arange(6) * 200 + 3, 1] = np.arange(6) % 2
    folds = {
        name: agg.cross_val_counts(
            OneColumn(at),
            X,
            y,
            cv=LeaveOneGroupOut(),
            groups=site,
        )
        for at, name in enumerate(["old", "new"])
    }
    found = compare(folds, "recall", reference="old", margin=0.1)
    assert found.scores.to_numpy().ravel() == approx([0.95, 0.795])
    assert found.verdicts["verdict"].item() == "fail"


def test_false_alarms_in_folds_with_no_positives_do_not_pass_a_gate():
    site = np.arange(2000) // 200
    y = (site < 7) * (np.arange(2000) % 2)
    X = np.column_stack([y, np.arange(2000) % 2])
    folds = {
        at: agg.cross_val_counts(OneColumn(at), X, y, cv=LeaveOneGroupOut(), groups=site)
        for at in range(2)
    }
    with warns("unreliable_test"):
        found = compare(folds, "precision", reference=0, margin=0.02)
    assert found.scores.to_numpy().ravel() == approx([1, 0.7])
    assert not found.passed


def test_a_stray_answer_does_not_turn_a_task_of_0_and_1_into_an_average():
    y = np.arange(100) % 2
    models = {"old": y, "new": np.where(np.arange(100) == 1, -1, y)}
    for call in (
        lambda **data: agg.evaluate(y, models, "recall", **data).to_frame()["value"].tolist(),
        lambda **data: compare(models, "recall", y_true=y, **data).scores.iloc[0].tolist(),
    ):
        with pytest.raises(ValueError, match=r"-1 is predicted too\. Pass pos_label=1"):
            call()
        assert call(pos_label=1) == approx([1, 0.98])
    declared = compare(models, "recall", y_true=y, task="multiclass")
    assert declared.scores.loc["recall", "macro"].tolist() == approx([1, 0.99])


def test_paired_groups_and_images_are_swapped_whole():
    rng = np.random.default_rng(0)
    y, asked = rng.integers(3, size=(5, 20, 20)), (["jaccard", "accuracy"], ["macro", None])
    predicted = {skill: noisy(y, skill, rng) for skill in (0.9, 0.3)}
    pixels = {skill: IndicatorMatrix(y.ravel(), p.ravel()) for skill, p in predicted.items()}
    with warns("unreliable_interval", MeasureWarning, match="Fewer than 8 groups"):
        verdicts = compare(pixels, *asked, groups=np.arange(2000) // 400, random_state=0).verdicts
    assert verdicts["p_value"].tolist() == approx([2 / 2**5] * 5)
    images = {skill: IndicatorMatrix(y, p, elementwise=True) for skill, p in predicted.items()}
    # The better model could also miss an unseen object whole, which can only raise a p-value.
    assert compare(images, *asked, random_state=0).verdicts["p_value"].min() == approx(2 / 2**5)


def test_the_plot_names_both_models_of_each_row(models):
    result = compare(models, "f1", ["macro", None], reference="old")
    ax = result.plot()
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == [
        f"{name} \N{MINUS SIGN} old" for name in ("new", "poor")
    ]
    assert ax.get_yticklabels()[3].get_text() == "label ash,  poor"
    poor = result.verdicts.loc["poor", "difference"]
    assert ax.collections[3].get_offsets().tolist() == np.c_[poor, [1, 3, 5, 7]].tolist()
    assert "(new vs. old)" in compare(models, "f1", "macro").plot().get_yticklabels()[0].get_text()
    plt.close("all")


def shares(measure, right, size):
    """Counts in which so many of the samples that a measure rests on are right."""
    fp, fn = (30, size - right) if measure == "recall" else (size - right, 30)
    return Counts.from_cells(tp=right, fp=fp, fn=fn, tn=300)


@pytest.mark.parametrize("measure", ["recall", "precision"])
@pytest.mark.parametrize(
    ("a", "b", "size"), [(1, 0, 1), (3, 0, 3), (8, 0, 8), (10, 1, 10), (20, 15, 20), (27, 18, 30)]
)
def test_no_unpaired_p_value_is_below_that_of_fishers_test(measure, a, b, size):
    exact = stats.fisher_exact([[a, size - a], [b, size - b]]).pvalue
    weeks = {"a": shares(measure, a, size), "b": shares(measure, b, size)}
    row = compare(weeks, measure, "binary", paired=False).verdicts.iloc[0]
    assert exact * (1 - 1e-9) <= row["p_value"] <= 2 * exact + 0.03


def test_large_test_sets_get_the_test_of_two_proportions():
    weeks = {"a": shares("recall", 1600, 2000), "b": shares("recall", 6160, 8000)}
    row = compare(weeks, "recall", "binary", paired=False, n_resamples=20_000).verdicts.iloc[0]
    error = np.sqrt(0.8 * 0.2 / 2000 + 0.77 * 0.23 / 8000)
    assert stats.norm.isf(row["p_value"] / 2) == approx(0.03 / error, abs=0.1)
    assert [row["low"], row["high"]] == approx(0.03 + np.array([-1.96, 1.96]) * error, abs=1e-3)


@pytest.mark.parametrize("size", [10**4, 10**8, 10**10])
def test_few_errors_count_alike_among_any_number_of_samples(size):
    weeks = {fp: Counts.from_cells(50, fp, 5, size) for fp in (3, 18)}
    p_value = compare(weeks, "specificity", "binary", paired=False).verdicts["p_value"].item()
    assert 0.5 < p_value / stats.binomtest(3, 21).pvalue < 5


def test_two_perfect_scores_of_few_samples_may_still_differ():
    weeks = {"a": shares("recall", 20, 20), "b": shares("recall", 20, 20)}
    row = compare(weeks, "recall", "binary", paired=False).verdicts.iloc[0]
    assert [row["low"], row["high"]] == approx([-0.16, 0.16], abs=0.03)  # Newcombe's interval


def test_a_fallback_value_is_no_evidence_of_a_difference():
    weeks = {"a": shares("recall", 90, 100), "b": shares("recall", 0, 0)}
    row = compare(weeks, "recall", "binary", paired=False, undefined=0).verdicts.iloc[0]
    assert row["p_value"] == 1
    assert row["low"] < 0 < 0.9 < row["high"]


def test_unpaired_counts_equal_their_samples(models):
    options = {"measures": ["f1", "accuracy"], "operators": ["macro", None], "paired": False}
    counts = {name: im.counts for name, im in models.items()}
    found, expected = (compare(given, **options).verdicts for given in (counts, models))
    pd.testing.assert_frame_equal(found, expected)


def test_the_scale_of_the_weights_of_a_test_set_does_not_matter():
    y, p = np.ones(12, dtype=int), np.arange(12) < 3
    found = [
        compare(
            {"a": IndicatorMatrix(y, y), "b": IndicatorMatrix(y, p, sample_weight=[weight] * 12)},
            [("recall", "binary")],
            paired=False,
        ).verdicts[NUMBERS]
        for weight in (1, 0.37)
    ]
    pd.testing.assert_frame_equal(*found)


def test_unpaired_groups_are_drawn_whole():
    y = np.arange(400) % 2
    weeks = {k: IndicatorMatrix(y, y ^ (np.arange(400) < k)) for k in (40, 120)}
    groups = dict.fromkeys(weeks, np.arange(400) // 40)
    assert compare(weeks, "accuracy", paired=False).verdicts["p_value"].item() < 0.001
    assert compare(weeks, "accuracy", paired=False, groups=groups).verdicts["p_value"].item() > 0.2
    with pytest.raises(ValueError, match="a dict with the keys 40, 120"):
        compare(weeks, "accuracy", paired=False, groups=groups[40])


def test_a_total_on_test_sets_of_different_sizes_is_warned_of():
    weeks = {"a": Counts.from_cells(50, 20, 30, 900), "b": Counts.from_cells(100, 40, 60, 1800)}
    profit = agg.make_measure(lambda tp, fp: 95 * tp - 5 * fp, name="profit")
    with warns("totals_of_other_sizes", MeasureWarning, match="that alone changes profit"):
        compare(weeks, [profit, "f1"], "binary", paired=False)


def test_a_class_that_one_test_set_lacks_is_warned_of(predictions):
    y, predicted = predictions
    kept = (y != "oak") & (predicted["new"] != "oak")
    weeks = {k: IndicatorMatrix(y[at], predicted["new"][at]) for k, at in enumerate([y == y, kept])}
    with warns("other_true_classes", MeasureWarning, match="Only some test sets have 'oak'"):
        compare(weeks, "f1", "macro", paired=False)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (Counts.from_predictions([0, 1], [0, 1], sample_weight=[100, 100]), "sums of weights"),
        (IndicatorMatrix([0, 1], [0, 1], pos_label=0), "same pos_label"),
        (IndicatorMatrix([[0, 1]], [[0, 1]]), "kinds of task"),
        (IndicatorMatrix([0, 1], [0, 1], labels=[1]), "different labels"),
    ],
)
def test_test_sets_that_cannot_be_compared_are_refused(other, message):
    with pytest.raises(ValueError, match=message):
        compare({"a": shares("recall", 5, 9), "b": other}, paired=False)


X, Y = load_iris(return_X_y=True)
X = X[:, :2]
LEARNERS = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(random_state=0)}


def folds_of(cv, y=Y, **data):
    return {name: agg.cross_val_counts(m, X, y, cv=cv, **data) for name, m in LEARNERS.items()}


@pytest.mark.parametrize(
    ("cv", "ratio"),
    [
        (RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0), 1 / 4),
        (ShuffleSplit(6, test_size=40, train_size=60, random_state=0), 40 / 60),
    ],
)
def test_folds_get_the_corrected_resampled_t_test(cv, ratio):
    measures = [("f1", "macro"), "quadratic_kappa"]
    scorings = ["f1_macro", make_scorer(cohen_kappa_score, weights="quadratic")]
    result = compare(folds_of(cv), measures, reference="bayes")
    for at, scoring in enumerate(scorings):
        bayes, tree = (cross_val_score(m, X, Y, cv=cv, scoring=scoring) for m in LEARNERS.values())
        gaps = tree - bayes
        t = stats.t(len(gaps) - 1, gaps.mean(), gaps.std(ddof=1) * np.sqrt(1 / len(gaps) + ratio))
        expected = [gaps.mean(), *t.interval(0.95), 2 * min(t.cdf(0), t.sf(0))]
        assert result.verdicts[NUMBERS].iloc[at].tolist() == approx(expected)
        assert result.scores.iloc[at].tolist() == approx([bayes.mean(), tree.mean()])


@pytest.mark.parametrize("data", [{}, {"task": "ordinal", "labels": [0, 1, 2]}])
def test_folds_that_lack_classes_serve_whole_matrix_measures_and_labels(data):
    costs, folds = [[0, 1, 4], [1, 0, 1], [9, 1, 0]], folds_of(KFold(10), **data)
    measures = [agg.cost_measure(costs), "accuracy", ("label_accuracy", None)]
    scores = compare(folds, measures).scores
    for name, own in folds.items():  # in folds of equal size, these means are the pooled values
        pooled = sum(own)
        expected = [*map(pooled.compute, measures[:2]), *pooled.compute(*measures[2])]
        assert scores[name].tolist() == approx(expected)


def test_folds_too_small_for_a_score_name_the_pooled_winner():
    def folds(rule):
        return agg.cross_val_counts(Reader(strategy=rule), features, y, cv=KFold(10))

    class Reader(DummyClassifier):
        def predict(self, X):
            return X[:, int(self.strategy == "uniform")]

    # The first model finds the lone positives of four folds, the second the 10 of one fold.
    y, features = np.zeros(100, dtype=int), np.zeros((100, 2), dtype=int)
    y[:10] = y[10:50:10] = features[:10, 1] = features[10:50:10, 0] = 1
    models = {"lone": folds("prior"), "most": folds("uniform")}
    with warns(
        "other_pooled_winner", MeasureWarning, match="On the pooled folds, 'most' wins recall"
    ):
        assert compare(models, "recall", "binary", undefined=0).verdicts["best"].item() == "lone"


def test_the_same_difference_in_every_fold_is_not_certain():
    y = np.arange(150) % 3 == 0
    constant = {k: DummyClassifier(strategy="constant", constant=k) for k in (0, 1)}
    folds = {k: agg.cross_val_counts(model, X, y * 1) for k, model in constant.items()}
    with warns("unreliable_test", MeasureWarning, match="same in every fold"):
        assert compare(folds, "accuracy").verdicts["p_value"].item() >= 2 / 2**5


def test_folds_keep_their_splits_in_copies():
    folds = folds_of(3)
    assert isinstance(folds["tree"], list)
    assert (folds["tree"].train_sizes, folds["tree"].test_sizes) == ((100,) * 3, (50,) * 3)
    assert b"sklearn_aggmetrics._" not in pickle.dumps(folds)
    copies = [pickle.loads(pickle.dumps(folds, protocol)) for protocol in (2, 5)]
    for other in [*copies, copy.deepcopy(folds), {k: copy.copy(v) for k, v in folds.items()}]:
        assert repr(compare(other, "f1", "macro")) == repr(compare(folds, "f1", "macro"))


def test_folds_that_cannot_be_compared_are_refused():
    folds = folds_of(KFold(3, shuffle=True, random_state=0))
    cv = KFold(3, shuffle=True, random_state=0)
    changed = copy.copy(folds["tree"])
    changed.reverse()
    for other, error, message in [
        (folds_of(KFold(3, shuffle=True, random_state=1))["tree"], ValueError, "different splits"),
        (folds_of(cv, np.roll(Y, 9))["tree"], ValueError, "different truths"),
        (changed, ValueError, "were changed"),
        (folds["tree"][:2], TypeError, "no record of its splits"),
        (IndicatorMatrix(Y, Y), TypeError, "no record of its splits"),
    ]:
        with pytest.raises(error, match=message):
            compare({**folds, "other": other})
    with pytest.raises(ValueError, match="paired=False does not apply"):
        compare(folds, paired=False)
    with pytest.raises(ValueError, match="groups does not apply"):
        compare(folds, groups=Y)
    with pytest.raises(ValueError, match="two splits or more"):
        compare(folds_of(ShuffleSplit(1, random_state=0)))


def test_a_sum_of_overlapping_folds_has_no_interval():
    folds = folds_of(RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0))["bayes"]
    with pytest.raises(ValueError, match="overlapping folds"):
        agg.confidence_interval(sum(folds), "accuracy")
    once = agg.confidence_interval(sum(folds[:3]), "accuracy", random_state=0)
    assert once.high - once.low == approx(2 * 1.96 * np.sqrt(0.78 * 0.22 / 150), rel=0.15)


def test_too_many_resamples_are_refused_before_any_is_drawn(models):
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        compare(models, n_resamples=10**12)
    many = IndicatorMatrix(np.arange(2000) % 1000, np.arange(2000) // 2)
    with pytest.raises(ValueError, match="Pass n_resamples=200000 or fewer"):
        agg.confidence_interval(many, "f1", None, n_resamples=10**6)
    for paired in (True, False):
        with pytest.raises(ValueError, match="Pass n_resamples=100000 or fewer"):
            compare({"a": many, "b": many}, "f1", [None], paired=paired, n_resamples=150_000)


def test_folds_that_lack_a_class_do_not_let_a_constant_model_win():
    X, y = make_classification(120, 5, weights=[0.9], flip_y=0, class_sep=0.6, random_state=3)
    models = {"lr": LogisticRegression(class_weight="balanced"), "constant": DummyClassifier()}
    folds = {
        name: agg.cross_val_counts(model, X, y, cv=KFold(10)) for name, model in models.items()
    }
    assert compare(folds, ["f1"], ["macro"]).verdicts["best"].item() == "lr"


def test_sentences_that_are_wholly_right_are_compared_whatever_else_is_predicted():
    y = np.arange(90).reshape(30, 3) % 3
    predicted = {"a": y, "b": np.where(np.arange(30)[:, None] < 12, 7, y)}
    models = {name: IndicatorMatrix(y, p, elementwise=True) for name, p in predicted.items()}
    assert compare(models, "subset_accuracy").verdicts["difference"].item() == approx(0.4)


@pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.exceptions.MeasureWarning")
def test_test_sets_with_small_classes_do_not_differ_by_their_size_alone():
    rng = np.random.default_rng(0)

    def test_set(size, accuracy):
        y, guesses = rng.integers(50, size=(2, size))
        return agg.IndicatorMatrix(y, np.where(rng.random(size) < accuracy, y, guesses))

    def p_value(accuracy):
        models = {"large": test_set(5000, 0.4), "small": test_set(100, accuracy)}
        options = {"paired": False, "n_resamples": 200, "random_state": rng}
        return agg.compare(models, "g_mean_macro", **options).verdicts["p_value"].item()

    # The G-mean of the small test set is about 0.13 too low, which its own draws hardly show.
    assert sum(p_value(0.4) < 0.05 for _ in range(20)) <= 3
    assert p_value(0.1) < 0.05
    assert p_value(0.8) < 0.05
