"""Callbacks that end a boosting library's training, and keep the best round of one metric.

A library is imported only once its callback is asked for.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Integral
from operator import methodcaller
from typing import Any, ClassVar, Protocol, TypeVar
from weakref import WeakKeyDictionary

from .._typing import Reduction
from ..exceptions import brief

_Logged = TypeVar("_Logged")  # a value, or in xgboost.cv its mean and standard deviation
_TRAINING_SETS = ("train", "training", "learn")  # as the libraries and their manuals name them
_TWO_RULES = (
    "The library's own early stopping is set too, and could end the training before the best "
    "round. Leave out early_stopping_rounds, and keep metric.early_stopping(rounds)."
)


class _Named(Protocol):
    __name__: str


@dataclass
class _Training:
    """The rounds of one model."""

    gains: list[float] = field(default_factory=list)  # greater is better
    at_best: Any = None  # what the library needs to return to the best round

    @property
    def best(self) -> int:
        return self.gains.index(max(self.gains))

    def add(self, gain: float) -> bool:
        """Note a round, and tell whether it is the best so far."""
        self.gains.append(-math.inf if math.isnan(gain) else gain)
        return self.best == len(self.gains) - 1

    def is_over(self, patience: int) -> bool:
        """Tell whether so many rounds have brought nothing, not counting a flat start."""
        moved = (at for at, gain in enumerate(self.gains) if gain != self.gains[0])
        last_flat = next(moved, len(self.gains)) - 1
        return len(self.gains) - 1 - max(self.best, last_flat) >= patience


class EarlyStopping:
    """What the three callbacks share. One of them may serve many models, even at the same time."""

    _PASS_METRIC: ClassVar[str]

    def __init__(self, metric: _Named, rounds: object, sign: int) -> None:
        if isinstance(rounds, bool) or not isinstance(rounds, Integral) or int(rounds) < 1:
            raise ValueError(
                f"rounds must be a whole number of 1 or more, not {brief(rounds)}. Pass the number "
                "of rounds without improvement after which to stop."
            )
        self._metric, self._rounds, self._sign = metric, int(rounds), sign
        self._trainings: WeakKeyDictionary[object, _Training] = WeakKeyDictionary()

    def _watched(self, logs: Mapping[str, Mapping[str, Sequence[_Logged]]]) -> Sequence[_Logged]:
        """Return the metric's values on the last evaluation set that is not the training set."""
        held_out = [log for name, log in logs.items() if name not in _TRAINING_SETS]
        if not held_out or self._metric.__name__ not in held_out[-1]:
            raise ValueError(
                f"Early stopping finds no value of {self._metric.__name__} on a validation set. "
                "Pass an evaluation set other than the training set, and pass the metric itself "
                f"too, as {self._PASS_METRIC}."
            )
        return held_out[-1][self._metric.__name__]

    def _check_best(self, training: _Training) -> None:
        if training.gains[training.best] == -math.inf:
            raise ValueError(
                f"In each of the {len(training.gains)} rounds, {self._metric!r} breaks a limit or "
                "is undefined on the validation set, so no round is best. Train for more rounds, "
                "loosen at_least and at_most, or pass threshold='best'."
            )

    def __reduce__(self) -> Reduction:
        return methodcaller("early_stopping", self._rounds), (self._metric,)

    def __repr__(self) -> str:
        return f"{self._metric!r}.early_stopping({self._rounds})"


class XGBoostStopping(EarlyStopping):
    """XGBoost's ``TrainingCallback``. In ``xgboost.cv``, the model stands for all the folds."""

    _PASS_METRIC = "eval_metric of XGBClassifier, or custom_metric of xgboost.train or xgboost.cv"

    def __init__(self, metric: _Named, rounds: int, sign: int) -> None:
        super().__init__(metric, rounds, sign)
        import_module("xgboost.callback").TrainingCallback.register(type(self))

    def before_training(self, model: Any) -> Any:
        model.set_attr(best_iteration=None, best_score=None)  # of a model that is trained further
        self._trainings[model] = _Training()
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: object) -> bool:
        if model.attr("best_iteration") is not None:
            raise ValueError(_TWO_RULES)
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        training, is_cv = self._trainings[model], hasattr(model, "cvfolds")
        logged = self._watched(evals_log)[-1]
        value = logged[0] if is_cv else logged  # the mean, beside the standard deviation
        if training.add(self._sign * value):
            copy = None if is_cv or _only_adds_trees(model) else model.copy()
            training.at_best = model.num_boosted_rounds() - 1, value, copy
        is_over = training.is_over(self._rounds)
        if is_over and is_cv:  # its table is cut before after_training is called
            model.set_attr(best_iteration=str(training.at_best[0]))
        return is_over

    def after_training(self, model: Any) -> Any:
        training = self._trainings.pop(model)
        if not training.gains:
            return model
        self._check_best(training)
        best, value, copy = training.at_best
        if not hasattr(model, "cvfolds"):
            # Booster.predict uses all the trees, whatever best_iteration is.
            model = model[: best + 1] if copy is None else copy
        model.set_attr(best_iteration=str(best), best_score=str(value))
        return model


def _only_adds_trees(booster: Any) -> bool:
    """Tell whether later rounds leave the earlier ones as they are; "dart" and "gblinear" don't."""
    config = json.loads(booster.save_config())
    return bool(config["learner"]["gradient_booster"]["name"] == "gbtree")


class LightGBMStopping(EarlyStopping):
    """A function of LightGBM's ``CallbackEnv``."""

    _PASS_METRIC = "eval_metric of LGBMClassifier.fit, or feval of lightgbm.train or lightgbm.cv"

    def __init__(self, metric: _Named, rounds: int, sign: int) -> None:
        super().__init__(metric, rounds, sign)
        self.order = 29  # after the callbacks that log a round, and before LightGBM's own stopping

    def __call__(self, env: Any) -> None:
        if env.iteration == env.begin_iteration:
            _check_lightgbm_params(env.params)
            self._trainings[env.model] = _Training()
        training, results = self._trainings[env.model], env.evaluation_result_list
        if training.add(self._sign * self._value(results)):
            training.at_best = env.iteration, results
        if training.is_over(self._rounds) or env.iteration == env.end_iteration - 1:
            self._check_best(training)
            raise import_module("lightgbm.callback").EarlyStopException(*training.at_best)

    def _value(self, results: Sequence[Any]) -> float:
        logs: dict[str, dict[str, list[float]]] = {}
        for data_name, name, value, *_ in results:
            if data_name == "cv_agg":  # older versions of lightgbm.cv join the two names
                data_name, name = name.split(" ", 1)
            logs.setdefault(data_name, {}).setdefault(name, []).append(value)
        value, *namesakes = self._watched(logs)
        if namesakes:
            raise ValueError(
                f"Several metrics are named {self._metric.__name__}, so early stopping can't tell "
                "which to watch. Pass only one, or rename a measure with make_measure."
            )
        return float(value)


def _check_lightgbm_params(params: Mapping[str, Any]) -> None:
    if params.get("early_stopping_round", 0) > 0:  # LightGBM has resolved its aliases
        raise ValueError(_TWO_RULES)
    if "dart" in (params.get(name) for name in ("boosting", "boosting_type", "boost")):
        raise ValueError(
            "With 'dart', later rounds change the earlier trees, so LightGBM can't return to the "
            "best round. Use another boosting type, or leave early stopping out."
        )


class CatBoostStopping(EarlyStopping):
    """CatBoost itself returns to the best round of its ``eval_metric``."""

    _PASS_METRIC = "eval_metric of CatBoostClassifier"

    def after_iteration(self, info: Any) -> bool:
        """Tell whether to go on."""
        # The order of CatBoost's dict is arbitrary, and it numbers the sets from "validation_0".
        in_order = sorted(info.metrics, key=lambda name: (len(name), name))
        values = self._watched({name: info.metrics[name] for name in in_order})
        return not _Training([self._sign * value for value in values]).is_over(self._rounds)
