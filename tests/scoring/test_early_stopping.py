"""``metric.early_stopping`` on real models, against the same models trained to the end."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold

import sklearn_aggmetrics as agg

from .test_boosting import QUIET_CATBOOST, need, split

pytestmark = pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)")

ROUNDS, PATIENCE = 50, 3
X, y, X_val, y_val = split(2)
TRAINING, VALIDATION, OTHER = (X, y), (X_val, y_val), (X_val[:40], 1 - y_val[:40])
# At this rate and threshold, no sample is positive in the first rounds.
RATE, THRESHOLD = 0.06, 0.65
XGBOOST = {"objective": "binary:logistic", "learning_rate": RATE, "max_depth": 3, "nthread": 1}
LIGHTGBM = {"objective": "binary", "learning_rate": RATE, "num_threads": 1, "verbose": -1}
FOLDS = list(KFold(3).split(X))


def expected_rounds(values, patience=PATIENCE):
    """Return the position of the best round, and the number of rounds that are trained."""
    best, waited = 0, 0
    for at, value in enumerate(values):
        if value > values[best]:
            best, waited = at, 0
        elif len(set(values[: at + 1])) > 1:
            waited += 1
        if waited == patience:
            break
    return best, at + 1


def f1_of(rounds, truth=y_val):
    return [round(f1_score(truth, p >= THRESHOLD), 6) for p in rounds]


# Each trainer returns the model's probabilities, and the number of rounds that it trained.
def xgboost_sklearn(metric, callbacks, sets, n_rounds=ROUNDS, **params):
    model = need("xgboost").XGBClassifier(
        n_estimators=n_rounds, eval_metric=metric, callbacks=callbacks, **XGBOOST, **params
    )
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y, eval_set=sets, verbose=False)))
    log = model.evals_result()["validation_0"]["logloss"] if sets else []
    return model.predict_proba(X_val)[:, 1], len(log)


def xgboost_native(metric, callbacks, sets, n_rounds=ROUNDS, **params):
    xgboost, log = need("xgboost"), {}
    names = ["train" if own is TRAINING else f"set{at}" for at, own in enumerate(sets)]
    model = xgboost.train(
        XGBOOST | params,
        xgboost.DMatrix(X, y),
        n_rounds,
        evals=[(xgboost.DMatrix(*own), name) for own, name in zip(sets, names, strict=True)],
        custom_metric=metric,
        maximize=True,
        callbacks=callbacks,
        evals_result=log,
        verbose_eval=False,
    )
    return model.predict(xgboost.DMatrix(X_val)), len(log[names[0]]["logloss"]) if sets else 0


def lightgbm_sklearn(metric, callbacks, sets, n_rounds=ROUNDS, **params):
    model = need("lightgbm").LGBMClassifier(n_estimators=n_rounds, **LIGHTGBM, **params)
    model.fit(X, y, eval_set=sets, eval_metric=metric, callbacks=callbacks)
    logs = [log["binary_logloss"] for log in model.evals_result_.values()]
    return model.predict_proba(X_val)[:, 1], len(logs[0]) if sets else 0


def lightgbm_native(metric, callbacks, sets, n_rounds=ROUNDS, **params):
    lightgbm, log = need("lightgbm"), {}
    training = lightgbm.Dataset(X, y)
    model = lightgbm.train(
        LIGHTGBM | params,
        training,
        n_rounds,
        valid_sets=[training if own is TRAINING else lightgbm.Dataset(*own) for own in sets],
        feval=metric,
        callbacks=[*callbacks, lightgbm.record_evaluation(log)],
    )
    return model.predict(X_val), max(
        (len(own["binary_logloss"]) for own in log.values()), default=0
    )


def catboost_sklearn(metric, callbacks, sets, n_rounds=ROUNDS):
    model = need("catboost").CatBoostClassifier(
        iterations=n_rounds, learning_rate=RATE, depth=3, eval_metric=metric, **QUIET_CATBOOST
    )
    model.fit(X, y, eval_set=sets or None, callbacks=callbacks or None)
    return model.predict_proba(X_val)[:, 1], len(model.evals_result_["learn"]["Logloss"])


MAKERS = {
    xgboost_sklearn: agg.xgboost_metric,
    xgboost_native: agg.xgboost_metric,
    lightgbm_sklearn: agg.lightgbm_metric,
    lightgbm_native: agg.lightgbm_metric,
    catboost_sklearn: agg.catboost_metric,
}
XGBOOST_AND_LIGHTGBM = list(MAKERS)[:4]


def metric_for(train, **options):
    need(train.__name__.split("_")[0])
    return MAKERS[train]("f1", **{"threshold": THRESHOLD, **options})


@pytest.fixture(scope="module", params=MAKERS)
def trained(request):
    """A trainer, and the probabilities after each round when nothing stops it."""
    train, library = request.param, need(request.param.__name__.split("_")[0])
    if MAKERS[train] is agg.xgboost_metric:
        model, data = library.train(XGBOOST, library.DMatrix(X, y), ROUNDS), library.DMatrix(X_val)
        rounds = [model.predict(data, iteration_range=(0, n + 1)) for n in range(ROUNDS)]
    elif MAKERS[train] is agg.lightgbm_metric:
        model = library.train(LIGHTGBM, library.Dataset(X, y), ROUNDS)
        rounds = [model.predict(X_val, num_iteration=n + 1) for n in range(ROUNDS)]
    else:
        model = library.CatBoostClassifier(ROUNDS, RATE, 3, **QUIET_CATBOOST).fit(X, y)
        rounds = [p[:, 1] for p in model.staged_predict_proba(X_val)]
    return train, rounds, f1_of(rounds)


@pytest.mark.parametrize(
    "sets", [[VALIDATION], [TRAINING, OTHER, VALIDATION]], ids=["one", "three"]
)
def test_the_model_predicts_with_the_best_round_after_a_flat_start(trained, sets):
    train, rounds, values = trained
    best, n_trained = expected_rounds(values)
    assert not any(values[: PATIENCE + 1])
    assert PATIENCE < best < n_trained < ROUNDS
    metric = metric_for(train)
    probabilities, n_rounds = train(metric, [metric.early_stopping(PATIENCE)], sets)
    assert_allclose(probabilities, rounds[best], rtol=1e-6)
    assert n_rounds == n_trained


def test_the_best_round_is_kept_when_the_rounds_run_out(trained):
    train, rounds, values = trained
    limit, metric = expected_rounds(values)[1], metric_for(train)
    probabilities, n_rounds = train(metric, [metric.early_stopping(ROUNDS)], [VALIDATION], limit)
    assert_allclose(probabilities, rounds[np.argmax(values[:limit])], rtol=1e-6)
    assert n_rounds == limit


def test_a_loss_is_minimised_and_broken_limits_are_a_flat_start(trained):
    train, rounds, _ = trained
    metric = MAKERS[train](lambda fp, fn: fp + fn, threshold=THRESHOLD, at_least={"recall": 0.05})
    predicted = np.array(rounds) >= THRESHOLD
    is_feasible = predicted[:, y_val == 1].mean(axis=1) >= 0.05
    gains = np.where(is_feasible, -(predicted != y_val).sum(axis=1), -np.inf)
    probabilities, _ = train(metric, [metric.early_stopping(PATIENCE)], [VALIDATION])
    assert_allclose(probabilities, rounds[expected_rounds(gains.tolist())[0]], rtol=1e-6)


def test_a_callback_can_be_reused_copied_and_pickled(trained):
    train, rounds, values = trained
    metric = metric_for(train)
    callback = metric.early_stopping(PATIENCE)
    train(metric, [callback], [(X[:100], y[:100])], 25)  # it scores higher on these
    saved = pickle.dumps(callback)
    assert b"sklearn_aggmetrics._" not in saved
    for again in (callback, copy.deepcopy(callback), pickle.loads(saved)):
        assert repr(again) == f"{metric!r}.early_stopping({PATIENCE})"
        probabilities, _ = train(metric, [again], [VALIDATION])
        assert_allclose(probabilities, rounds[expected_rounds(values)[0]], rtol=1e-6)


@pytest.mark.parametrize("train", [xgboost_native, lightgbm_native])
def test_one_callback_serves_models_in_several_threads(train):
    metric = metric_for(train)
    callback, sets = metric.early_stopping(PATIENCE), [[VALIDATION], [(X[:100], y[:100])]]

    def fit(own):
        return train(metric, [callback], own)[0]

    with ThreadPoolExecutor(2) as pool:
        assert_allclose(list(pool.map(fit, sets)), list(map(fit, sets)))


@pytest.mark.parametrize("train", [xgboost_native, lightgbm_sklearn, lightgbm_native])
def test_the_training_set_is_not_watched_even_if_it_comes_last(train):
    metric = metric_for(train)
    alone, with_training = (
        train(metric, [metric.early_stopping(PATIENCE)], sets)[0]
        for sets in ([VALIDATION], [VALIDATION, TRAINING])
    )
    assert_allclose(with_training, alone)


@pytest.mark.parametrize(
    "params", [{"booster": "gblinear"}, {"booster": "dart", "rate_drop": 0.3, "one_drop": 1}]
)
@pytest.mark.filterwarnings("ignore:(?s).*(are not used|deprecated)")
def test_boosters_that_change_their_earlier_rounds(params):
    xgboost, metric, log = need("xgboost"), agg.xgboost_metric("f1", threshold=0.4), {}
    training, validation = xgboost.DMatrix(X, y), xgboost.DMatrix(X_val, y_val)
    params = XGBOOST | params | {"learning_rate": 0.3}
    model = xgboost.train(
        params,
        training,
        ROUNDS,
        evals=[(validation, "validation")],
        custom_metric=metric,
        callbacks=[metric.early_stopping(PATIENCE)],
        evals_result=log,
        verbose_eval=False,
    )
    losses = log["validation"]["neg_f1"]
    assert model.best_iteration == np.argmin(losses) < len(losses) - 1
    assert model.best_score == min(losses)
    best = xgboost.train(params, training, model.best_iteration + 1)
    assert_allclose(model.predict(validation), best.predict(validation), rtol=1e-5)


def test_xgboost_trains_a_stopped_model_further():
    xgboost, metric = need("xgboost"), metric_for(xgboost_sklearn)
    model = xgboost.XGBClassifier(
        n_estimators=ROUNDS, eval_metric=metric, callbacks=[metric.early_stopping(1)], **XGBOOST
    )
    start = model.fit(X, y, eval_set=[VALIDATION], verbose=False).get_booster()
    model.set_params(callbacks=[metric.early_stopping(PATIENCE)])
    model.fit(X, y, eval_set=[VALIDATION], verbose=False, xgb_model=start)
    losses = model.evals_result()["validation_0"]["neg_f1"]
    assert model.best_iteration == start.num_boosted_rounds() + np.argmin(losses)
    assert f1_of([model.predict_proba(X_val)[:, 1]]) == [-min(losses)]


def test_lightgbm_trains_a_model_further():
    lightgbm, metric = need("lightgbm"), metric_for(lightgbm_sklearn)
    start = lightgbm.LGBMClassifier(n_estimators=12, **LIGHTGBM).fit(X, y)
    model = lightgbm.LGBMClassifier(n_estimators=ROUNDS, **LIGHTGBM)
    callbacks = [metric.early_stopping(PATIENCE)]
    model.fit(
        X, y, eval_set=[VALIDATION], eval_metric=metric, callbacks=callbacks, init_model=start
    )
    values = model.evals_result_["valid_0"]["f1"]
    assert model.best_iteration_ == 12 + np.argmax(values) + 1
    assert f1_of([model.predict_proba(X_val)[:, 1]]) == [round(max(values), 6)]


@pytest.mark.parametrize("maximize", [None, True, False])
def test_xgboost_cv_ends_at_the_best_round(maximize):
    xgboost, metric = need("xgboost"), metric_for(xgboost_native)

    def mean_f1(**stopping):
        data = xgboost.DMatrix(X, y)
        table = xgboost.cv(XGBOOST, data, ROUNDS, folds=FOLDS, custom_metric=metric, **stopping)
        return (-table["test-neg_f1-mean"]).tolist()

    values = mean_f1()
    best, n_trained = expected_rounds(values)
    assert PATIENCE < best < n_trained < ROUNDS
    stopped = mean_f1(maximize=maximize, callbacks=[metric.early_stopping(PATIENCE)])
    assert stopped == values[: best + 1]


def test_lightgbm_cv_ends_at_the_best_round():
    lightgbm, metric = need("lightgbm"), metric_for(lightgbm_native)
    options = {"folds": FOLDS, "feval": metric, "eval_train_metric": True, "return_cvbooster": True}
    values = lightgbm.cv(LIGHTGBM, lightgbm.Dataset(X, y), ROUNDS, **options)["valid f1-mean"]
    best, _ = expected_rounds(values)
    callbacks = [metric.early_stopping(PATIENCE)]
    stopped = lightgbm.cv(LIGHTGBM, lightgbm.Dataset(X, y), ROUNDS, callbacks=callbacks, **options)
    assert stopped["valid f1-mean"] == values[: best + 1]
    models = zip(stopped["cvbooster"].boosters, FOLDS, strict=True)
    by_fold = [f1_of([model.predict(X[test])], y[test]) for model, (_, test) in models]
    assert np.mean(by_fold) == pytest.approx(values[best], abs=1e-6)


def test_catboost_train_and_cv(monkeypatch, tmp_path):
    catboost, metric = need("catboost"), agg.catboost_metric("f1")
    params = {"loss_function": "Logloss", "iterations": 8, "eval_metric": metric, **QUIET_CATBOOST}
    model = catboost.train(catboost.Pool(X, y), params, eval_set=VALIDATION)
    values = model.evals_result_["validation"]["f1"]
    assert f1_score(y_val, model.predict(X_val) > 0) == pytest.approx(max(values))
    monkeypatch.chdir(tmp_path)  # catboost.cv makes a folder, whatever it is told
    table, models = catboost.cv(catboost.Pool(X, y), params, folds=FOLDS, return_models=True)
    pairs = zip(models, FOLDS, strict=True)
    by_fold = [f1_score(y[test], model.predict(X[test]) > 0) for model, (_, test) in pairs]
    assert table["test-f1-mean"].iloc[-1] == pytest.approx(np.mean(by_fold))


@pytest.mark.parametrize(
    ("values", "n_trained"),
    [
        ([0, 0, 0, 0, 0, 0], None),
        ([5, 5, 5, 5, 4, 4, 6], 6),
        ([5, 5, 5, 4, 6, 6, 6, 7], 7),
        ([5, 4, 5, 6], 3),
    ],
)
def test_only_the_first_rounds_that_score_alike_are_not_counted(values, n_trained):
    callback = agg.catboost_metric("f1").early_stopping(2)
    logs = ({"validation": {"f1": values[: n + 1]}} for n in range(len(values)))
    goes_on = [callback.after_iteration(SimpleNamespace(metrics=log)) for log in logs]
    assert (None if all(goes_on) else goes_on.index(False) + 1) == n_trained


@pytest.mark.parametrize("train", MAKERS)
def test_a_missing_metric_or_validation_set_is_refused(train):
    metric = metric_for(train)
    for given, sets in ((None, [VALIDATION]), (metric, [])):
        with pytest.raises(Exception, match=r"no value of .*f1 on a validation set"):
            train(given, [metric.early_stopping(PATIENCE)], sets)


@pytest.mark.parametrize("train", [xgboost_sklearn, lightgbm_sklearn, lightgbm_native])
def test_a_second_stopping_rule_is_refused(train):
    metric = metric_for(train)
    with pytest.raises(ValueError, match="Leave out early_stopping_rounds"):
        train(metric, [metric.early_stopping(PATIENCE)], [VALIDATION], early_stopping_rounds=2)


@pytest.mark.parametrize("train", XGBOOST_AND_LIGHTGBM)
def test_limits_that_no_round_meets_are_refused(train):
    metric = metric_for(train, at_least={"recall": 0.9})
    with pytest.raises(ValueError, match=r"each of the 5 rounds.*breaks a limit"):
        train(metric, [metric.early_stopping(PATIENCE)], [VALIDATION], 5)


def test_lightgbm_refuses_dart_and_metrics_of_one_name():
    metric = metric_for(lightgbm_sklearn)
    callbacks = [metric.early_stopping(PATIENCE)]
    with pytest.raises(ValueError, match="dart"):
        lightgbm_sklearn(metric, callbacks, [VALIDATION], boosting_type="dart")
    with pytest.raises(ValueError, match="Several metrics are named f1"):
        lightgbm_sklearn([metric, agg.lightgbm_metric("f1")], callbacks, [VALIDATION])


@pytest.mark.parametrize("rounds", [0, -1, 2.5, True, None, "3"])
@pytest.mark.parametrize("make", [agg.xgboost_metric, agg.lightgbm_metric, agg.catboost_metric])
def test_rounds_is_a_whole_number(make, rounds):
    with pytest.raises(ValueError, match="whole number of 1 or more"):
        make("f1").early_stopping(rounds)


def test_making_a_metric_imports_no_boosting_library(run_python):
    printed = run_python(
        """
        import sys
        import sklearn_aggmetrics as agg

        agg.xgboost_metric("f1"), agg.lightgbm_metric("f1"), agg.catboost_metric("f1")
        print({"xgboost", "lightgbm", "catboost", "torch"} & set(sys.modules))
        """
    )
    assert printed == "set()\n"
