"""``labels_per_sample``: exactly k labels, chosen for the measure."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

import sklearn_aggmetrics as agg
from tests.benchmarks import rules

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

RNG = np.random.default_rng(0)
ALL_SCORES = expit(RNG.normal(np.linspace(0.5, -4, 10), 1, (6000, 10)))
ALL_Y = RNG.random(ALL_SCORES.shape) < ALL_SCORES
Y, SCORES, Y_NEW, SCORES_NEW = ALL_Y[:1000], ALL_SCORES[:1000], ALL_Y[1000:], ALL_SCORES[1000:]
MODEL = OneVsRestClassifier(LogisticRegression())


def tuned(y=Y, scores=SCORES, measure="f1", k=2, **options):
    return agg.tune_rule(y, scores, measure, labels_per_sample=k, **options)


@pytest.mark.parametrize(
    "measure", ["f1", "mcc", "recall", "fnr", lambda tp, fp, fn: tp / (tp + fp + fn) if tp else 0]
)
def test_it_beats_the_highest_scores_on_new_samples(measure):
    predicted = tuned(measure=measure).predict(SCORES_NEW)
    assert (predicted.sum(axis=1) == 2).all()
    ours = agg.score(Y_NEW, predicted, measure, "macro")
    plain = agg.score(Y_NEW, SCORES_NEW, measure, "macro", top_k=2)
    assert agg.get_measure(measure).sign * (ours - plain) > 0.02


@pytest.mark.parametrize("measure", ["f1_micro", "precision_samples", "subset_accuracy"])
def test_a_measure_to_which_labels_are_alike_takes_the_highest_scores(measure):
    highest = np.sort(SCORES, axis=1)[:, -2, None] <= SCORES
    assert np.array_equal(tuned(measure=measure).predict(SCORES), highest)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Label .* is present in all training examples")
@pytest.mark.parametrize(("name", "least"), [("enron", 0.23), ("yeast", 0.38)])
def test_held_out_f1_on_real_labels(shared_file, name, least):
    folder = shared_file(f"data/{name}.npz").parent
    found = [rules.with_k_labels(*rules.halves_of_scores(folder, name, seed)) for seed in range(5)]
    assert sum(found)["tune_rule"] / 5 >= least


def test_the_order_and_repeats_of_the_samples_do_not_matter():
    order, counts = np.random.default_rng(1).permutation(1000), np.arange(1000) % 3
    assert pickle.dumps(tuned()) == pickle.dumps(tuned(Y[order], SCORES[order]))
    repeated = tuned(Y.repeat(counts, axis=0), SCORES.repeat(counts, axis=0))
    assert np.array_equal(tuned(sample_count=counts).predict(SCORES), repeated.predict(SCORES))


def test_logits_sparse_scores_and_masks():
    def reached(rule, scores):
        predicted = rule.predict(scores)
        assert sparse.issparse(predicted) == sparse.issparse(scores)
        assert (predicted.sum(axis=1) == 2).all()
        return agg.score(Y_NEW, predicted, "f1_macro")

    def stored(scores):
        return sparse.csr_array(np.where(scores > 0.03, scores, 0))

    least, seen = reached(tuned(), SCORES_NEW) - 0.02, SCORES * 1000 % 1 > 0.1
    assert reached(tuned(scores=logit(SCORES)), logit(SCORES_NEW)) > least
    assert reached(tuned(sparse.csr_array(Y), stored(SCORES)), stored(SCORES_NEW)) > least
    assert reached(tuned(sparse.csr_array(Y)), SCORES_NEW) > least
    assert reached(tuned(mask=seen), SCORES_NEW) > least
    assert reached(tuned(scores=np.where(seen, SCORES, np.nan), mask=seen), SCORES_NEW) > least


def test_the_rule_prints_and_pickles():
    rule = pickle.loads(pickle.dumps(tuned()))
    assert rule.thresholds is None
    assert "the 2 of 10 labels" in repr(rule)
    assert np.array_equal(rule.predict(SCORES_NEW), tuned().predict(SCORES_NEW))
    assert rule.predict(SCORES_NEW, max_positives=5).sum(axis=0).max() == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "whole number"),
        ({"k": 1.5}, "whole number"),
        ({"k": True}, "whole number"),
        ({"k": 11}, "only 10 labels"),
        ({"y": Y[:, 0], "scores": SCORES[:, 0]}, "needs multilabel data"),
        ({"at_least": {"precision": 0.1}}, "no further limits"),
        ({"top_k": 3}, "Leave out top_k"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        tuned(**options)


def test_both_estimators_find_the_rule_of_their_out_of_fold_scores():
    X, y = logit(SCORES[:300]), Y[:300]
    rule = tuned(y, cross_val_predict(MODEL, X, y, method="predict_proba"))
    expected = rule.predict(clone(MODEL).fit(X, y).predict_proba(X))
    model = agg.PerLabelThresholdClassifierCV(MODEL, labels_per_sample=2).fit(X, y)
    search = agg.MeasureSearchCV(MODEL, {}, tune_threshold=True, labels_per_sample=2).fit(X, y)
    for own in (model, pickle.loads(pickle.dumps(search))):
        assert own.thresholds_ is None
        assert np.array_equal(own.predict(X), expected)
    assert np.array_equal(model.decision_function(X) > 0, expected)
    assert search.rank(n_resamples=50)["score"].tolist() == [pytest.approx(model.best_score_)]
    corrected = search.corrected_score(n_resamples=40, random_state=0).estimate
    assert search.best_score_ - 0.06 < corrected < search.best_score_


def test_the_estimators_refuse_before_any_fit():
    with pytest.raises(ValueError, match="Pass tune_threshold=True"):
        agg.MeasureSearchCV(MODEL, {}, labels_per_sample=2).fit(SCORES, Y)
    with pytest.raises(ValueError, match="only 10 labels"):
        agg.PerLabelThresholdClassifierCV(MODEL, labels_per_sample=11).fit(SCORES * np.nan, Y)
