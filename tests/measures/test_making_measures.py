"""Measures with no registration, with parameters, and of the extended catalog."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import sklearn_aggmetrics as agg
from sklearn_aggmetrics._measures._formula import Formula

approx = pytest.approx
TP, FP, FN, TN = CELLS = 30, 20, 10, 140
y, p = np.repeat([1, 0, 1, 0], CELLS), np.repeat([1, 1, 0, 0], CELLS)
CHANCE = (TP + FP) * (TP + FN) / 200
RATES = [TP / (TP + FP), TP / (TP + FN), TN / (TN + FP), TN / (TN + FN)]

VALUES = {
    "fbeta": metrics.f1_score(y, p),
    "tversky": metrics.f1_score(y, p),
    "net_benefit": np.mean(p * np.where(y, 1, -1)),
    "lift": y[p == 1].mean() / y.mean(),
    "dor": stats.contingency.odds_ratio([[TP, FP], [FN, TN]], kind="sample").statistic,
    "lr_plus": metrics.class_likelihood_ratios(y, p)[0],
    "lr_minus": metrics.class_likelihood_ratios(y, p)[1],
    "ets": (TP - CHANCE) / (TP + FP + FN - CHANCE),
    "p4": stats.hmean(RATES),
    "prevalence": y.mean(),
    "selection_rate": p.mean(),
}


def profit(tp, fp, *, gain=10, loss=1):
    return gain * tp - loss * fp


def test_every_extended_formula_has_a_check_and_stays_out_of_default_tables():
    extended = set(agg.list_measures(extended=True)) - set(agg.list_measures())
    assert {name for name in extended if agg.get_measure(name).input == "cells"} == set(VALUES)
    assert set(agg.measure_table(extended=True).index) - set(agg.measure_table().index) == extended
    assert not extended & set(agg.IndicatorMatrix(y, p).report().index)


@pytest.mark.parametrize("name", VALUES)
def test_an_extended_formula_has_its_value_and_its_properties(name):
    measure = agg.get_measure(name)
    assert agg.score(y, p, name) == approx(VALUES[name])
    assert agg.verify_inference([name])[name]["agrees"]
    assert pickle.loads(pickle.dumps(measure)) is measure


@pytest.mark.parametrize("name", ["prevalence", "selection_rate", lambda tp, fp: tp + fp])
def test_a_measure_with_no_direction_chooses_nothing(name):
    im = agg.IndicatorMatrix(y, p)
    assert agg.confidence_interval(im, name, random_state=0).low < im.compute(name)
    for choose in (
        lambda: agg.make_scorer(name),
        lambda: agg.best_threshold(y, p, name),
    ):
        with pytest.raises(ValueError, match="no direction"):
            choose()
    assert agg.compare({"a": im, "b": im}, [name]).verdicts["best"].item() is None


def test_parameters_change_the_value_the_name_and_the_properties():
    before, fbeta = agg.list_measures(), agg.get_measure("fbeta")
    table = agg.IndicatorMatrix(y, p).report(
        [fbeta.with_params(beta=b) for b in (0.5, 3)], "binary"
    )
    assert table["binary"].to_dict() == {
        f"fbeta(beta={beta})": approx(metrics.fbeta_score(y, p, beta=beta)) for beta in (0.5, 3)
    }
    benefit = agg.get_measure("net_benefit").with_params(threshold=0.2)
    assert (benefit.bayes_threshold(), benefit(y, p)) == approx((0.2, (TP - FP / 4) / 200))
    jaccard = agg.get_measure("tversky").with_params(alpha=1).with_params(beta=1)
    assert (jaccard.name, jaccard(y, p)) == ("tversky(alpha=1, beta=1)", approx(0.5))
    assert not agg.make_measure(profit).with_params(gain=-1, loss=-1).greater_is_better
    assert (fbeta.params, agg.list_measures()) == ({"beta": 1}, before)
    with pytest.raises(TypeError, match=r"no parameter 'bta'\. Did you mean 'beta'"):
        fbeta.with_params(bta=2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: agg.get_measure("fbeta").with_params(beta=3),
        lambda: agg.make_measure(profit).with_params(gain=3),
        lambda: agg.make_measure(lambda m, k=1: m.trace() ** k, input="matrix").with_params(k=2),
        lambda: agg.get_measure(lambda fn, fp: 5 * fn + fp),
    ],
)
def test_an_unregistered_measure_pickles_whole_and_stays_unregistered(make):
    measure, before = make(), agg.list_measures()
    saved = pickle.dumps(measure)
    assert b"sklearn_aggmetrics._" not in saved
    loaded = pickle.loads(saved)
    assert (loaded.name, loaded.params, loaded(y, p)) == (
        measure.name,
        measure.params,
        measure(y, p),
    )
    assert agg.list_measures() == before


def test_a_measure_with_parameters_can_be_registered():
    f3 = agg.register_measure("f3", agg.get_measure("fbeta").with_params(beta=3))
    assert (f3.params, f3.fallback, f3.with_params(beta=2).name) == ({"beta": 3}, 0, "f3(beta=2)")
    assert "f3_macro" in metrics.get_scorer_names()


def test_a_bare_formula_is_inferred_once(monkeypatch):
    calls, infer = [], Formula.infer
    monkeypatch.setattr(Formula, "infer", lambda *a: calls.append(a) or infer(*a))
    for cost in (2, 2, 2, -3, -3):
        measure = agg.get_measure(lambda tp, fn: cost * tp / (tp + fn))  # noqa: B023
        assert (measure(y, p), measure.greater_is_better) == (approx(0.75 * cost), cost > 0)
    assert len(calls) == 2


def test_bare_formulas_share_a_table():
    formulas = [lambda tp, fn: tp / (tp + fn), (lambda fp: fp, "binary"), profit]
    table = agg.IndicatorMatrix(y, p).report(formulas, "binary")["binary"]
    assert table.to_dict() == {"formula": 0.75, "formula_2": FP, "profit": 280}


def test_a_fourth_parameter_keeps_its_default_and_is_refused_with_none():
    counts = agg.Counts.from_cells(tp=2, fp=2, fn=1, tn=4)

    def f_beta(tp, fp, fn, beta=2):
        return (1 + beta**2) * tp / ((1 + beta**2) * tp + fp + beta**2 * fn)

    assert counts.compute(f_beta) == 0.625
    assert counts.compute(agg.make_measure(f_beta).with_params(beta=1)) == counts.compute("f1")
    assert counts.compute(lambda tp, fn, cost=2: tp - cost * fn) == 0
    with pytest.raises(TypeError, match="give a constant a default"):
        counts.compute(lambda tp, fp, fn, amount: amount * tp - fp)
    assert counts.compute(lambda tp, fp, fn, _: tp / (tp + fn)) == counts.compute("recall")
    assert counts.compute(lambda a, b, c, d: d / (d + b)) == counts.compute("specificity")


def test_a_cell_may_be_run_again():
    cell = "agg.register_measure('own', lambda tp, fp: tp - cost * fp, aliases=['mine'])"
    for line in range(2):
        exec("\n" * line + cell, {"agg": agg, "cost": 2})
    with pytest.raises(ValueError, match="overwrite=True"):
        exec(cell, {"agg": agg, "cost": 3})
    assert agg.score(y, p, "mine") == TP - 2 * FP


def test_a_known_formula_is_named():
    f2 = agg.register_measure("own", lambda tp, fp, fn: tp / (tp + 0.2 * fp + 0.8 * fn))
    assert "This is f2." in repr(f2)
    assert "This is f2." in f2._repr_html_()
    kinked = agg.register_measure("kinked", lambda tp, fn: tp / (tp + fn) / (1 + (tp + fn == 1234)))
    assert "This is" not in repr(kinked)
    assert "2 * tp / (2 * tp + fp + fn)" in repr(agg.get_measure("f1"))


def test_a_name_that_was_free_stays_free():
    ours, saved = agg.get_measure("lift"), pickle.dumps(agg.make_scorer("lift"))
    own = agg.register_measure("lift", lambda fn: fn, aliases=["qwk"])
    assert agg.get_measure("lift") is agg.get_measure("qwk") is own
    assert agg.get_measure("quadratic_kappa").builtin
    strings = set(metrics.get_scorer_names())
    assert {"lift", "lift_macro", "qwk", "neg_lift", "quadratic_kappa"} & strings == {
        "neg_lift",
        "quadratic_kappa",
    }
    assert pickle.loads(saved)._score_func is ours
    stored = pickle.dumps(own)
    agg.unregister_measure("lift")
    assert agg.get_measure("lift") is metrics.get_scorer("lift_macro")._score_func is ours
    assert pickle.loads(stored) is agg.get_measure("lift")


def test_a_worker_that_lacks_the_users_lift_fails(run_python):
    printed = run_python(
        """
        import threading
        import joblib
        import numpy as np
        from sklearn.utils.parallel import Parallel, delayed
        import sklearn_aggmetrics as agg

        def job():
            try:
                return agg.score([0, 1], [0, 1], "lift")
            except ValueError as error:
                return "refused" if "has not reached this worker" in str(error) else error

        lock = threading.Lock()  # can't be pickled
        agg.register_measure("lift", lambda tp: 7 * tp if lock else 0)
        print(job(), *joblib.Parallel(2)([joblib.delayed(job)()]), *Parallel(2)([delayed(job)()]))
        agg.unregister_measure("lift")
        print(*Parallel(2)([delayed(job)()]))
        """
    )
    assert printed.split() == ["7.0", "refused", "refused", "2.0"]
