"""What both tuning estimators do: read ``y``, route the parameters, and lay out the folds."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, indexable
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from .._checks._input import probable_mistake
from .._checks._values import Findings, standardised_column, unused_pos_label
from .._counting import CountTable
from .._counting._merge import declared_order
from .._counting._table import check_dense_size
from .._decisions._labels_per_sample import check_labels_per_sample
from .._decisions._meta_classifier import MetaClassifier
from .._evaluation._score import score_input
from .._findings import Finding, caution
from .._input import Options
from .._input._containers import read
from .._input._labels import read_pos_label
from .._input._model_scores import positive_position
from .._input._sample_data import columns_of_samples, overrides_a_column
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined
from .._measures._parser import lacks_pos_label
from .._progress import check_verbose
from .._typing import Classifier, Labels
from ..exceptions import listing
from ._fitting import FEWER_LABELS, Split, Training, read_splits, read_target
from ._out_of_fold import OutOfFold, judges_one_class
from ._pickles import VERSION, with_measures

_REQUESTED = {"sample_weight": True, "sample_data": True}


class Plan(NamedTuple):
    """All that is settled before the first fit."""

    objective: Objective
    training: Training
    out_of_fold: OutOfFold
    findings: Findings


class TuningClassifier(MetaClassifier):
    """A classifier that chooses something on the test sets of ``cv``."""

    # With metadata routing, the counts take the weights unless they are told not to.
    __metadata_request__fit = __metadata_request__score = _REQUESTED
    __metadata_request__predict: ClassVar[dict[str, bool]] = {"sample_data": True}

    measure: MeasureLike
    operator: str
    at_least: object
    at_most: object
    confidence_level: float | None
    pos_label: object
    prevalence: object
    labels_per_sample: int | None
    undefined: Undefined
    cv: object
    random_state: object
    verbose: int
    _columns_of_y: Labels | None = None

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, sample_data: Any = None) -> float:
        """Return the tuned measure on new data, negated if lower is better.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample.
        sample_data : DataFrame or dict of columns, default=None
            The :doc:`columns </money>` that the measure names, if they are not those of ``X``.

        Returns
        -------
        score : float
            Greater is better. The limits are not checked, and ``prevalence`` is not applied.
        """
        predicted, settings = self.predict(X, sample_data=sample_data), self._settings
        objective = Objective.read_choice(self.measure_, self.operator_, settings["undefined"])
        pos_label = read_pos_label(settings["pos_label"]) if self.operator_ == "binary" else None
        columns = columns_of_samples(X, sample_data, objective.columns)
        options = Options(pos_label=pos_label, sample_weight=sample_weight, sample_data=columns)
        if self._columns_of_y is not None:  # this y may have them in another order
            predicted = replace(read(predicted, "y_pred"), columns=self._columns_of_y)
        return float(objective.sign * score_input(y, predicted, objective, options, is_fold=True))

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where the parameters of ``fit`` go.

        Returns
        -------
        routing : MetadataRouter
        """
        fit, split = (MethodMapping().add(caller="fit", callee=name) for name in ("fit", "split"))
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(estimator=self.estimator, method_mapping=fit)
        return router.add(splitter=self.cv, method_mapping=split)

    def __getstate__(self) -> dict[str, object]:
        state = {name: with_measures(name, value) for name, value in super().__getstate__().items()}
        return {**state, "_version": VERSION}

    def _plan(
        self,
        X: object,
        y: Any,
        models: Sequence[Classifier],
        params: dict[str, Any],
        *,
        tunes: bool,
    ) -> Plan:
        """Read all the input, and refuse what can be refused, since a fit may take long."""
        check_verbose(self.verbose)
        objective = Objective.read_choice(
            self.measure,
            self.operator,
            self.undefined,
            self.at_least,
            self.at_most,
            self.confidence_level,
        )
        if tunes:
            objective.check_tunable()
        given = y
        y, classes, truth = read_target(y)
        X, y = indexable(X, y)
        columns = read(y, "y").columns if truth.ndim == 2 else None
        pos_label = read_pos_label(self.pos_label)
        whole = OutOfFold(
            classes, columns, declared_order(given), pos_label, truth, prevalence=self.prevalence
        )
        params = dict(params)
        sample_data = params.pop("sample_data", None)
        named = columns_of_samples(X, sample_data, objective.columns)
        whole = whole.with_columns(named)
        whole.overrides_X = sample_data is not None and overrides_a_column(X, named or {})
        outline = whole.outline(objective)
        objective = objective_for(outline, objective, type(self).__name__)
        if self.labels_per_sample is not None:
            check_labels_per_sample(self.labels_per_sample, outline, objective)
            whole.labels_per_sample = self.labels_per_sample
        if self.prevalence is not None and truth.ndim == 2:
            raise ValueError(
                "prevalence needs one class for each sample, but y is multilabel. Leave it out, "
                "and reweight the samples with sample_weight."
            )

        fit_params, split_params, weights, findings = self._route_each(models, params)
        groups = split_params.get("groups")
        options = Options(pos_label=pos_label, sample_weight=weights, sample_data=named)
        mistake = probable_mistake(
            outline, given, truth, options, predicted=False, others={"groups": groups}
        )
        if mistake and mistake.severity == "error":
            raise ValueError(mistake.message)
        findings += [mistake, standardised_column(named if sample_data is None else None)]
        is_multiclass = outline.task == "multiclass"
        if is_multiclass or not judges_one_class(objective, self.prevalence):
            findings.append(unused_pos_label(pos_label, objective, is_multiclass=is_multiclass))
        # scikit-learn's splitters can't read every container that we can.
        plain = truth if truth.ndim == 2 else classes[truth]
        splits = read_splits(self.cv, X, plain, split_params, self.random_state)
        training = Training(X, y, truth, splits, fit_params)
        out_of_fold = whole.on_test_sets(training, weights, groups)
        out_of_fold.actions = objective.actions
        out_of_fold.counted_weights  # noqa: B018  (it refuses a prevalence that does not fit)
        if self.confidence_level is not None:
            _check_held_out_once(splits)
        if tunes:
            positive = None
            if truth.ndim == 1 and len(classes) <= 2:
                operator = "binary" if judges_one_class(objective, self.prevalence) else "macro"
                positive = positive_position(classes, pos_label, operator)
            else:
                check_dense_size((len(truth), len(classes)), "The scores for y", FEWER_LABELS)
            is_frozen = all(isinstance(model, FrozenEstimator) for model in models)
            out_of_fold.keep_scores(training, positive, is_frozen=is_frozen)
            findings.append(_untuned(out_of_fold, objective, outline))
        return Plan(objective, training, out_of_fold, findings)

    def _keep(self, plan: Plan) -> None:
        """Set the fitted attributes that both estimators have."""
        objective, stored = plan.objective, plan.out_of_fold
        self.classes_ = stored.classes
        self.pos_label_ = None if stored.positive is None else stored.classes[stored.positive]
        # Kept by value, so that the pickle of a fitted model brings its measure along.
        self.measure_, self.operator_ = objective.measure, objective.operator
        names = ("at_least", "at_most", "confidence_level", "undefined", "pos_label")
        self._settings = {name: copy(getattr(self, name)) for name in names}
        self._columns_of_y = stored.columns

    def _route_each(
        self, models: Sequence[Classifier], params: dict[str, object]
    ) -> tuple[list[dict[str, object]], dict[str, object], object, Findings]:
        """Return the parameters of each model and of the splitter, and the counts' weights."""
        if not (params and get_config()["enable_metadata_routing"]):
            rest = {name: value for name, value in params.items() if name != "groups"}
            groups = {"groups": params["groups"]} if "groups" in params else {}
            weights = rest.pop("sample_weight", None)
            if weights is None:
                return [rest] * len(models), groups, rest.get(_weights_name(models[0])), []
            return [{_weights_name(model): weights} | rest for model in models], groups, weights, []
        # A step from the grid has its own requests.
        routers = [copy(self) for _ in models]
        for router, model in zip(routers, models, strict=True):
            router.estimator = model
        used = set().union(*(own.get_metadata_routing().consumes("fit", params) for own in routers))
        asked = super().get_metadata_routing().fit.requests["sample_weight"]
        weights = params.get("sample_weight") if asked else None
        if isinstance(asked, str):  # an enclosing router hands an alias over under the plain name
            weights, used = params.get(asked, weights), used | {asked}
        routed = [router._routed(params, used) for router in routers]
        findings: Findings = []
        if asked is None and params.get("sample_weight") is not None:
            message = (
                f"sample_weight is passed, but {type(self).__name__} neither requests nor declines "
                "it, so its choice is unweighted. Call set_fit_request(sample_weight=True) or "
                "set_fit_request(sample_weight=False) on it."
            )
            findings.append(caution("unrequested_weights", message))
        fit_params = [dict(own.estimator.fit) for own in routed]
        return fit_params, dict(routed[0].splitter.split), weights, findings

    def _routed(self, params: dict[str, object], used_elsewhere: Iterable[str]) -> Bunch:
        elsewhere = MetadataRequest(owner=type(self).__name__)  # or these would count as unknown
        for name in used_elsewhere:
            elsewhere.fit.add_request(param=name, alias=True)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = self.get_metadata_routing().add(elsewhere=elsewhere, method_mapping=mapping)
        return process_routing(router, "fit", **params)


def objective_for(outline: CountTable, objective: Objective, owner: str) -> Objective:
    """Return what the objective means for ``y``, or refuse one that does not apply to it."""
    if outline.task == "binary" and outline.pos_label is not None:
        outline.positive_cells()  # refuses a pos_label that is not a class
    if (
        objective.actions
        and objective.constraints.need_positive_class(objective.operator)
        and len(outline.classes) <= 2
    ):
        name = objective.constraints.items[0].measure.name
        raise ValueError(
            f"With the action {listing(objective.actions, 1)} there are more than two predictions, "
            f"so the limit on {name} needs an average. Write '{name}_macro'."
        )
    objective = objective.for_table(outline)
    if objective.operator == "binary" and outline.task == "multiclass":
        raise ValueError(
            f"Only binary classification is supported with operator='binary', but there are "
            f"{len(outline.classes)} classes ({listing(outline.classes)}). Leave the operator out, "
            "or choose an average such as 'macro'."
        )
    if objective.operator == "binary" and lacks_pos_label(outline):
        raise ValueError(
            f"The classes are {listing(outline.classes)}, and none is positive by default. "
            f"Pass pos_label= to {owner}, and fit it."
        )
    objective.gains(outline)
    return objective


def _check_held_out_once(splits: Sequence[Split]) -> None:
    if np.bincount(np.concatenate([test for _, test in splits])).max(initial=0) > 1:
        raise ValueError(
            "cv holds some samples out more than once, so confidence_level would count them "
            "as independent evidence. Use folds that don't overlap, such as StratifiedKFold."
        )


def _weights_name(model: Classifier) -> str:
    """Return the parameter of ``fit`` that reaches the last step, with no metadata routing."""
    if not isinstance(model, Pipeline):
        return "sample_weight"
    name, last = model.steps[-1]
    return f"{name}__{_weights_name(last)}"


def _untuned(out_of_fold: OutOfFold, objective: Objective, outline: CountTable) -> Finding | None:
    """Describe the columns that keep the default threshold, where that may matter."""
    tuned, constraints = out_of_fold.tuned, objective.constraints
    assert tuned is not None
    if not tuned.any():
        cause = (
            "every label lacks a class in the training samples of some fold, or among the "
            "held-out samples. Shuffle the folds, or gather more samples."
        )
        if constraints:
            raise ValueError(f"No threshold can be tuned to meet the constraints: {cause}")
        return caution("untuned_labels", f"No threshold is tuned, and the default is kept: {cause}")
    operators = [item.operator_on(outline, objective.operator) for item in constraints.items]
    if tuned.all() or None not in operators:
        return None
    return caution(
        "untuned_labels",
        f"The labels {listing(outline.labels[~tuned])} lack a class in some fold, so they keep "
        "the default threshold and may not meet the constraints. Shuffle the folds, gather more "
        "samples, or leave those labels out of y.",
    )
