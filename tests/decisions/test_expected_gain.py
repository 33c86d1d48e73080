"""The rule of expected gain, judged on new data against the rule that knows the true risks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import clone, config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_aggmetrics as agg

from ..warned import warns


def profit(tp, fp, *, amount):
    return amount * tp - 10 * (tp + fp)


def draw(seed, n_samples):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": rng.normal(size=n_samples), "amount": rng.lognormal(4, 1.2, n_samples)}
    )
    risk = expit(2 * frame["x"].to_numpy() - 4)
    return (rng.random(n_samples) < risk) * 1, risk, frame


TUNING, NEW = draw(0, 8000), draw(1, 50_000)
GAINS = NEW[1] * NEW[2]["amount"].to_numpy() - 10


def share_of_the_best(predicted, budget=1.0):
    best = np.sort(GAINS)[::-1][: int(budget * len(GAINS))].clip(min=0).sum()
    return GAINS @ predicted / best


@pytest.mark.parametrize(
    "scores_of",
    [lambda risk: risk, lambda risk: expit(logit(risk) + 3), lambda risk: 5 * logit(risk) + 1],
    ids=["calibrated", "class weights", "margins"],
)
def test_it_is_nearly_as_good_as_the_true_risks(scores_of):
    y, risk, frame = TUNING
    rule = pickle.loads(pickle.dumps(agg.tune_rule(y, scores_of(risk), profit, sample_data=frame)))
    assert share_of_the_best(rule.predict(scores_of(NEW[1]), sample_data=NEW[2])) > 0.99
    assert rule.thresholds is None
    assert "expected gain" in repr(rule)
    threshold = agg.best_threshold(y, risk, profit, sample_data=frame).threshold
    assert share_of_the_best(NEW[1] >= threshold) < 0.9


@pytest.mark.parametrize(
    ("side", "name", "limit"),
    [("at_least", "precision", 0.6), ("at_least", "recall", 0.9), ("at_most", "fpr", 0.02)],
)
def test_under_a_limit_on_hits_it_earns_nearly_the_most_that_is_possible(side, name, limit):
    y, risk, frame = TUNING
    rule = agg.tune_rule(y, risk, profit, sample_data=frame, **{side: {name: limit}})
    predicted = pickle.loads(pickle.dumps(rule)).predict(NEW[1], sample_data=NEW[2])
    assert agg.score(NEW[0], predicted, name) == pytest.approx(limit, rel=0.1)
    assert "with a price on each limit" in repr(rule)
    # By duality, no rule with as many hits and false alarms earns more, for any two multipliers.
    hits, alerts = NEW[1] @ predicted, predicted.sum()
    bounds = []
    for bonus in np.geomspace(1, 3000, 40):
        bounds.append(np.sort(GAINS + bonus * NEW[1])[-alerts:].sum() - bonus * hits)
    assert GAINS @ predicted > 0.99 * min(bounds)
    other = "precision" if name == "recall" else "recall"
    plain = agg.tune_rule(y, risk, other, **{side: {name: limit}})
    assert GAINS @ predicted > GAINS @ plain.predict(NEW[1])


def loan(tn, fn, *, amount):
    return 0.1 * amount * tn - amount * fn


def bad_money(tn, fn, *, amount):
    return amount * fn / (amount * (fn + tn))


def blocked_money(fp, tn, *, amount):
    return amount * fp / (amount * (fp + tn))


def precision_by_money(tp, fp, *, amount):
    return amount * tp / (amount * (tp + fp))


@pytest.mark.parametrize(
    ("measure", "side", "limited", "limit"),
    [
        (loan, "at_most", bad_money, 0.015),
        (profit, "at_most", blocked_money, 0.02),
        (profit, "at_least", precision_by_money, 0.5),
    ],
)
def test_under_a_limit_on_money_it_is_no_worse_than_one_threshold(measure, side, limited, limit):
    y, risk, frame = draw(3, 30_000)
    rule = agg.tune_rule(y, risk, measure, sample_data=frame, **{side: {limited: limit}})
    predicted = rule.predict(NEW[1], sample_data=NEW[2])

    def expected(formula, acts):
        """Apply the formula to what the true risks let one expect."""
        cells = [own * side for side in (acts, 1 - acts) for own in (NEW[1], 1 - NEW[1])]
        truth, guess = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], len(acts), axis=1)
        data = {"sample_weight": np.concatenate(cells), "sample_data": pd.concat([NEW[2]] * 4)}
        return agg.score(truth, guess, formula, **data)

    reached = expected(limited, predicted)
    assert reached == pytest.approx(limit, rel=0.15)
    plain = [1 * (NEW[1] >= threshold) for threshold in np.geomspace(0.02, 0.8, 25)]
    sign = 1 if side == "at_most" else -1
    as_strict = [own for own in plain if sign * expected(limited, own) <= sign * reached]
    assert expected(measure, predicted) > 0.99 * max(expected(measure, own) for own in as_strict)


@pytest.mark.parametrize(
    "effect",
    [np.negative, np.positive, lambda size: 1 - size**2],
    ids=["small ones are risky", "large ones", "middling ones"],
)
def test_amounts_that_tell_more_than_the_scores_are_allowed_for(effect):
    def risks(frame):
        return expit(2 * frame["x"] - 4 + effect(np.log(frame["amount"]) - 4)).to_numpy()

    _, scores, frame = draw(5, 20_000)
    y = np.random.default_rng(0).random(len(frame)) < risks(frame)
    rule = pickle.loads(pickle.dumps(agg.tune_rule(y, scores, profit, sample_data=frame)))
    gains = risks(NEW[2]) * NEW[2]["amount"].to_numpy() - 10
    assert gains @ rule.predict(NEW[1], sample_data=NEW[2]) > 0.98 * gains.clip(min=0).sum()


def test_amounts_that_are_recorded_only_for_positives_do_not_spoil_the_calibration():
    y, risk, frame = TUNING
    rule = agg.tune_rule(y, risk, profit, sample_data={"amount": y * frame["amount"]})
    assert share_of_the_best(rule.predict(NEW[1], sample_data=NEW[2])) > 0.99


def test_unequal_weights_do_not_make_amounts_seem_to_tell():
    n_misled = 0
    for seed in range(20):
        y, risk, frame = draw(seed, 2000)
        weights = np.random.default_rng(seed + 100).lognormal(0, 1.5, 2000)
        rule = agg.tune_rule(y, risk, profit, sample_data=frame, sample_weight=weights)
        n_misled += bool(rule._decision.effects)
    assert n_misled <= 2


def test_a_rule_that_can_read_X_is_not_given_the_columns_of_a_scorer():
    y, _, frame = TUNING
    tuner = agg.PerLabelThresholdClassifierCV(LogisticRegression(), measure=profit)
    narrow = frame.astype(np.float32)
    model, realised = tuner.fit(narrow, y, sample_data=frame), {"amount": y * frame["amount"]}
    with config_context(enable_metadata_routing=True):
        found = agg.make_scorer(profit)(model, narrow, y, sample_data=realised)
    assert found == pytest.approx(agg.score(y, model.predict(narrow), profit, sample_data=realised))


@pytest.mark.parametrize("seed", range(5))
def test_no_floor_is_refused_that_a_threshold_on_the_scores_meets(seed):
    y, risk, frame = draw(seed, 3000)
    floor = agg.best_threshold(y, risk, "precision", at_least={"recall": 0.1}).score
    limits = {"precision": floor, "recall": 0.1}
    rule = agg.tune_rule(y, risk, profit, sample_data=frame, at_least=limits)
    assert agg.score(y, rule.predict(risk, sample_data=frame), "precision") >= floor


@pytest.mark.parametrize("scaled", [np.log1p, lambda amount: amount / amount.max()])
def test_a_rule_that_never_acts_is_warned_of(scaled):
    y, risk, frame = TUNING
    with warns("constant_model", match="always negative.*original amounts"):
        agg.tune_rule(y, risk, profit, sample_data={"amount": scaled(frame["amount"])})


@pytest.mark.parametrize(
    "tuner",
    [
        agg.MeasureSearchCV(LogisticRegression(), {}, measure=profit, tune_threshold=True),
        agg.PerLabelThresholdClassifierCV(LogisticRegression(), measure=profit),
    ],
)
def test_a_column_that_was_overridden_in_fit_is_not_read_from_X(tuner):
    y, _, frame = TUNING
    scaled, new = frame / [1, 100], NEW[2] / [1, 100]
    model = pickle.loads(pickle.dumps(clone(tuner).fit(scaled, y, sample_data=frame)))
    for shipped in (model, agg.DecisionRuleClassifier(LogisticRegression(), model.rule_)):
        shipped = shipped if shipped is model else shipped.fit(scaled, y)
        with pytest.raises(ValueError, match="Pass sample_data= here too"):
            shipped.predict(new)
        predicted = shipped.predict(new, sample_data=NEW[2])
        assert share_of_the_best(predicted) > 0.99
        with config_context(enable_metadata_routing=True):
            found = agg.make_scorer(profit)(shipped, new, NEW[0], sample_data=NEW[2])
        assert found == pytest.approx(agg.score(NEW[0], predicted, profit, sample_data=NEW[2]))
    same = clone(tuner).fit(frame, y, sample_data=frame.copy())
    assert share_of_the_best(same.predict(NEW[2])) > 0.99


def test_prevalence_undoes_downsampling():
    y, risk, frame = draw(2, 40_000)
    kept = (y == 1) | (np.arange(len(y)) % 10 == 0)
    data = {"sample_data": frame[kept], "prevalence": y.mean()}
    rule = agg.tune_rule(
        y[kept], expit(logit(risk[kept]) + 2.3), profit, at_most={"selection_rate": 0.03}, **data
    )
    predicted = rule.predict(expit(logit(NEW[1]) + 2.3), sample_data=NEW[2])
    assert predicted.mean() == pytest.approx(0.03, abs=0.004)
    assert share_of_the_best(predicted, predicted.mean()) > 0.99


def test_a_tiny_prevalence_does_not_flatten_the_calibration():
    y, risk, frame = draw(4, 2000)
    rule = agg.tune_rule(y, logit(risk), profit, sample_data=1000 * frame, prevalence=1e-5)
    new = 1000 * NEW[2]
    gains = expit(logit(NEW[1]) + logit(1e-5) - logit(NEW[1].mean())) * new["amount"] - 10
    predicted = rule.predict(logit(NEW[1]), sample_data=new)
    assert gains @ predicted > 0.95 * gains.clip(lower=0).sum()


@pytest.mark.parametrize(
    "scores_of",
    [
        lambda y, risk: 1.0 * y,
        lambda y, risk: 0.7 * y + 0.3 * risk,
        lambda y, risk: np.where(risk < 0.001, y, 0.45 + 0.1 * y),
        lambda y, risk: np.where(risk < 0.001, np.inf, 1 + risk) * (2 * y - 1),
    ],
    ids=["0 and 1", "a gap", "a narrow gap, and 0 and 1", "margins with infinities"],
)
def test_separable_scores_catch_what_is_worth_it(scores_of):
    (y, risk, frame), (new_y, new_risk, new) = TUNING, NEW
    rule = agg.tune_rule(y, scores_of(y, risk), profit, sample_data=frame)
    predicted = rule.predict(scores_of(new_y, new_risk), sample_data=new)
    gains = new_y * new["amount"] - 10
    assert gains @ predicted > 0.999 * gains.clip(lower=0).sum()


@pytest.mark.parametrize("levels", [(0.0, 0.0), (0.3, 0.3), (0.0, 1.0), (0.2, 0.6)])
def test_tied_scores_stand_for_their_share_of_positives(levels):
    y, risk, frame = TUNING
    scores = np.where(risk > 0.1, levels[1], levels[0])
    rule = agg.tune_rule(y, scores, profit, sample_data=frame)
    for level in levels:
        amounts = 10 / y[scores == level].mean() * np.array([0.99, 1.01])
        assert rule.predict([level, level], sample_data={"amount": amounts}).tolist() == [0, 1]


def test_a_weighted_sum_gives_the_rule_of_the_same_formula_with_a_branch():
    def guarded(tp, fp, *, amount):
        try:
            return profit(tp, fp, amount=amount) if tp > 0 else -1
        except Exception:
            return amount * tp

    y, risk, frame = TUNING
    measures = profit, agg.make_measure(guarded, greater_is_better=True)
    rules = (agg.tune_rule(y, risk, own, sample_data=frame) for own in measures)
    assert np.array_equal(*(rule.predict(NEW[1], sample_data=NEW[2]) for rule in rules))


def test_limits_and_a_budget_keep_the_largest_gains():
    y, risk, frame = TUNING
    rule = agg.tune_rule(y, risk, profit, at_most={"selection_rate": 0.03}, sample_data=frame)
    assert rule.predict(risk, sample_data=frame).mean() == 0.03
    predicted = rule.predict(NEW[1], sample_data=NEW[2], max_positives=500)
    assert predicted.sum() == 500
    assert share_of_the_best(predicted, 0.01) > 0.99
    rule = agg.tune_rule(y, risk, profit, at_least={"precision": 0.45}, sample_data=frame)
    assert agg.score(y, rule.predict(risk, sample_data=frame), "precision") >= 0.45
    with pytest.raises(agg.NoFeasibleThresholdError):
        agg.tune_rule(
            y, risk, profit, at_least={"precision": 0.9, "recall": 0.9}, sample_data=frame
        )
    with pytest.raises(ValueError, match="needs the column 'amount'"):
        rule.predict(risk)


def test_a_ratio_beats_one_threshold():
    def f1(tp, fp, fn, *, amount):
        return 2 * amount * tp / (amount * (2 * tp + fn) + 100 * fp)

    y, risk, frame = TUNING
    by_gain = agg.tune_rule(y, risk, f1, sample_data=frame).predict(NEW[1], sample_data=NEW[2])
    by_risk = NEW[1] >= agg.best_threshold(y, risk, f1, sample_data=frame).threshold
    first, second = (agg.score(NEW[0], own, f1, sample_data=NEW[2]) for own in (by_gain, by_risk))
    assert first > second + 0.03


def test_a_search_ships_the_rule():
    y, _, frame = TUNING
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    grid, budget = {"logisticregression__C": [0.1, 1]}, {"selection_rate": 0.03}
    search = agg.MeasureSearchCV(
        pipeline, grid, measure=profit, tune_threshold=True, at_most=budget, random_state=0
    )
    shipped = pickle.loads(pickle.dumps(search.fit(frame, y).best_estimator_))
    predicted = shipped.predict(NEW[2])
    assert np.array_equal(predicted, search.predict(NEW[2]))
    assert predicted.mean() == pytest.approx(0.03, abs=0.005)
    assert share_of_the_best(predicted, predicted.mean()) > 0.97
    corrected = search.corrected_score(n_resamples=200)
    assert corrected.low < GAINS @ predicted * len(y) / len(GAINS) < corrected.high
    assert search.rank(n_resamples=200)["score"].iloc[0] == search.best_score_


def test_each_fold_of_a_forest_is_calibrated_before_their_mean_is_taken():
    y, _, frame = draw(3, 4000)
    forest = RandomForestClassifier(5, class_weight="balanced", random_state=0)
    goal = {"measure": profit, "at_most": {"selection_rate": 0.05}, "confidence_level": 0.95}
    model = agg.PerLabelThresholdClassifierCV(forest, **goal).fit(frame, y)
    predicted = model.predict(NEW[2])
    assert 0.02 < predicted.mean() < 0.05
    assert np.array_equal(model.decision_function(NEW[2]) > 0, predicted == 1)
    from_mean = model.rule_.predict(model.estimator_.predict_proba(NEW[2]), sample_data=NEW[2])
    assert from_mean.mean() > predicted.mean()
