"""``MeasureSearchCV``: a search that fits each candidate once on each fold."""

import time
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._decisions._meta_classifier import ScoringClassifier, offered
from .._decisions._rule_classifier import DecisionRuleClassifier, dtype_of
from .._findings import warn_of
from .._input._sample_data import choose_columns
from .._measures import MeasureLike, Objective
from .._measures._averaging import Undefined
from .._typing import Array, Classifier, Floats
from .._uncertainty._interval import ConfidenceInterval
from .._uncertainty._method import Settings, read_random_state
from ..exceptions import brief
from ._base import Plan, TuningClassifier, objective_for
from ._corrected_score import corrected_interval
from ._fitting import Fold, FoldFitter, configured, failures, fit_candidates, list_candidates
from ._last_fit import average_of, breaks_limits, fitter_for, on_scale_of, vote_of
from ._out_of_fold import OutOfFold
from ._pickles import search_state
from ._winner import choose, rank_candidates, unused_actions


class MeasureSearchCV(TuningClassifier, ScoringClassifier):
    """Choose a classifier's parameters, and its thresholds, on pooled out-of-fold predictions.

    Each candidate is fitted once on each fold. Its predictions for all the folds are counted
    together, which is right with rare classes and under leave-one-out, where a mean over folds
    is not. They are kept, so :meth:`rank` and :meth:`corrected_score` need no further fit.

    Parameters
    ----------
    estimator : classifier
        For binary, multiclass or multilabel data. It may be a pipeline.
    param_grid : dict or list of dict
        For each parameter a list of values, or with ``n_iter`` a distribution.
    measure : str, Measure or callable, default="f1"
        What to choose by. It is minimised if lower is better. A name may include an operator,
        as "f1_macro" does, and may be a scoring string such as "neg_fpr".
    operator : {"auto", "binary", "micro", "macro", "weighted", "samples"}, default="auto"
        "auto" is "binary" where there are two classes and the positive one is known, and
        otherwise "macro". A measure of the whole confusion matrix has no operator.
    tune_threshold : bool, default=False
        Whether to judge each candidate at its own best thresholds, which ``predict`` then uses.
        They apply to ``predict_proba`` or, if there is none, to ``decision_function``.
        Multiclass data needs ``predict_proba``.
    at_least : dict, default=None
        The lowest allowed value of other measures, such as ``{"precision": 0.8}``, on the pooled
        out-of-fold predictions. A candidate that can't meet the constraints can't win.
    at_most : dict, default=None
        The highest allowed value of other measures, such as ``{"fpr": 0.05}``.
    pos_label : label, default=None
        The positive one of two classes. By default it is 1; strings need it named.
    n_iter : int, default=None
        The number of candidates to draw from ``param_grid``. By default all are tried.
    cv : int, float, splitter or iterable of splits, default=None
        By default 5 folds, not shuffled, and stratified unless the data is multilabel. The test
        sets may overlap: a sample then counts once for each test set that it is in. A float is the
        share in a single test set. With ``groups``, a number keeps each group in one fold. A total,
        in the measure or in a limit, is that of as many samples as ``fit`` is given, or of their
        whole weight, whatever share of them is tested.
    n_jobs : int, default=None
        The number of fits to run at once, on the active joblib backend. With ``tune_threshold``,
        :meth:`corrected_score` resamples as many candidates at once.
    refit : bool, default=True
        Whether to fit the best candidate on all the samples, which ``predict`` needs.
    error_score : "raise" or float, default=np.nan
        "raise" passes on the error of a fit or a prediction. A number is shown in
        ``cv_results_`` in its place. A candidate that fails on any fold can't win.
    random_state : int, Generator or RandomState, default=None
        Seeds the draws of ``n_iter``, and by default those of :meth:`rank` and
        :meth:`corrected_score`. It seeds ``cv`` only if that is a float, and not the estimator.
    verbose : int, default=0
        If not 0, print progress.
    undefined : str or float, default="warn"
        What becomes of undefined values, such as precision with nothing predicted. By default
        they take the measure's fallback value, or are smoothed if it has none, with a warning
        if the winner has any. "fallback" and "smooth" do so silently; see :func:`score`.
    confidence_level : float, default=None
        If given, such as 0.95, each constraint must hold at its one-sided confidence bound. Without
        it, a tuned threshold misses its limit on new data about half the time. It allows for
        weights and groups, but no sample may be in two test sets. The winner is then not fitted
        again: its folds' models are averaged, so those of all candidates are in memory in ``fit``.
    prevalence : float or dict, default=None
        The class distribution to choose for, if it differs from that of ``y``: the share of the
        positive class, or a dict from each class to its share. It does not affect the fits.
    labels_per_sample : int, default=None
        With ``tune_threshold`` on multilabel data, predict exactly so many labels for each sample,
        as :func:`tune_rule` chooses them. ``thresholds_`` is then None.

    Attributes
    ----------
    best_params_ : dict
        The parameters of the best candidate. Of tied candidates the first is taken.
    best_index_ : int
        Its position in ``cv_results_``.
    best_score_ : float
        Its pooled score, **negated if lower is better**, so that greater is always better, as
        in ``GridSearchCV``. It is optimistic: report :meth:`corrected_score` instead.
    best_estimator_ : classifier
        The best candidate, fitted on all the samples if ``refit`` is true. With ``tune_threshold``
        it is a :class:`DecisionRuleClassifier`, whose ``estimator_`` is the bare model. That model
        is a :class:`FoldAverageClassifier` with ``confidence_level``, and also where, with no
        ``tune_threshold``, a fit on all the samples would break a limit.
    rule_ : DecisionRule, or None without ``tune_threshold``
        What ``predict`` does with the scores of the best candidate.
    thresholds_ : ndarray, or None without ``tune_threshold``
        One threshold for two classes, and otherwise one for each class or label. A score at or
        above its threshold is positive; of three or more classes, the one with the largest
        probability / threshold is predicted. A label of multilabel data that is constant in some
        training set, or in all the test sets, keeps the default threshold.
    pos_label_ : label or None
        The one of two classes whose score is compared with ``thresholds_``.
    cv_results_ : dict of arrays
        With the keys of ``GridSearchCV``, for ``pandas.DataFrame``. Scores are negated if lower
        is better. ``mean_test_score`` is the pooled score, not the mean of the
        ``split<k>_test_score``, and is minus infinity where the constraints are not met.
    measure_ : Measure
    operator_ : str
        The operator that was used, with "auto" resolved.
    classes_ : ndarray
        The classes, or the numbers of the columns of multilabel data.
    n_splits_ : int
    refit_time_ : float
        The seconds that fitting ``best_estimator_`` took.
    n_features_in_ : int
    feature_names_in_ : ndarray
        The names of the features, if ``best_estimator_`` has them.

    See Also
    --------
    PerLabelThresholdClassifierCV : Tunes the thresholds of one classifier.

    Notes
    -----
    For each candidate and test sample the search keeps one byte (two beyond 256 classes), or one
    bit for each label of multilabel data. With ``tune_threshold`` it keeps 8 bytes for each
    threshold, or 4 where single precision loses nothing. Its pickle holds these and ``y``.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_aggmetrics import MeasureSearchCV
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> tree = DecisionTreeClassifier(random_state=0)
    >>> search = MeasureSearchCV(tree, {"max_depth": [1, 3, 5]}, random_state=0).fit(X, y)
    >>> list(search.rank("recall").columns)
    ['params', 'score', 'difference', 'low', 'high']
    >>> search.corrected_score().estimate < search.best_score_
    True
    """

    _fitted_name = "best_estimator_"

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        measure: MeasureLike = "f1",
        operator: str = "auto",
        tune_threshold: bool = False,
        at_least: Any = None,
        at_most: Any = None,
        pos_label: Any = None,
        n_iter: int | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: bool = True,
        error_score: Any = np.nan,
        random_state: Any = None,
        verbose: int = 0,
        undefined: Undefined = "warn",
        confidence_level: float | None = None,
        prevalence: Any = None,
        labels_per_sample: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.measure = measure
        self.operator = operator
        self.tune_threshold = tune_threshold
        self.at_least = at_least
        self.at_most = at_most
        self.pos_label = pos_label
        self.n_iter = n_iter
        self.cv = cv
        self.n_jobs = n_jobs
        self.refit = refit
        self.error_score = error_score
        self.random_state = random_state
        self.verbose = verbose
        self.undefined = undefined
        self.confidence_level = confidence_level
        self.prevalence = prevalence
        self.labels_per_sample = labels_per_sample

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit each candidate on each fold, and choose the best.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features, or a square matrix for an estimator that takes a precomputed kernel.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The classes, or a 0/1 matrix for multilabel data.
        **params
            ``groups`` goes to the splitter, and resampling keeps each group together. The rest
            goes to the estimator, and ``sample_weight`` weighs the counts too. With metadata
            routing, each goes where it is requested. ``sample_data`` has the columns that the
            measure names, if they are not those of ``X``.

        Returns
        -------
        self
        """
        self._check_settings()
        candidates = list_candidates(self.param_grid, self.n_iter, self.random_state)
        models = [configured(self.estimator, candidate) for candidate in candidates]
        plan = self._plan(X, y, models, params, tunes=bool(self.tune_threshold))
        objective, training, out_of_fold, findings = plan
        if not self.tune_threshold:
            findings.append(unused_actions(objective.actions, models))

        raises = isinstance(self.error_score, str)
        method = "auto" if self.tune_threshold else None
        fitter = fitter_for(plan, method, raises=raises, refits=self.refit)
        fitted = fit_candidates(fitter, models, training, self.n_jobs, self.verbose)
        warn_of([failures(fitted)], FitFailedWarning)  # scikit-learn's users filter this apart
        out_of_fold.store(fitted)
        error_score = np.nan if raises else float(self.error_score)
        results, best, winner = choose(out_of_fold, candidates, fitted, objective, error_score)

        folds, stored = fitted[best], out_of_fold
        refitted: dict[str, object] = {}
        if self.refit:
            began = time.perf_counter()
            model = self._last_fit(plan, fitter, best, models[best], folds)
            refitted = {"best_estimator_": model, "refit_time_": time.perf_counter() - began}
            if matched := on_scale_of(model, plan, best, folds, fitter):
                stored, winner = matched, matched.for_objective(objective).judge(best, objective)
        findings += stored.for_objective(objective).check(best, objective, winner)
        rule = winner.tuned and stored.rule(winner.tuned.decision, folds)
        if self.refit and rule:
            model = DecisionRuleClassifier._of(model, rule, "auto", dtype_of(training.y))
            refitted["best_estimator_"] = model
        warn_of([*findings, *winner.findings])

        for name in ("best_estimator_", "refit_time_"):  # those of an earlier fit
            self.__dict__.pop(name, None)
        self.__dict__.update(refitted)
        self._keep(plan)
        self.cv_results_, self.best_index_, self.best_params_ = results, best, candidates[best]
        self.best_score_ = float(results["mean_test_score"][best])
        self.n_splits_, self._out_of_fold = len(training.splits), vars(out_of_fold)
        self.rule_, self.thresholds_ = rule, None
        if rule and rule.thresholds is not None:
            self.thresholds_ = np.array(rule.thresholds, ndmin=1)
        return self

    def rank(
        self,
        measure: MeasureLike | None = None,
        operator: str = "auto",
        *,
        confidence_level: float = 0.95,
        n_resamples: int = 2000,
        random_state: Any = None,
        sample_data: Any = None,
    ) -> pd.DataFrame:
        """Rank the candidates by any measure, from the stored predictions.

        The search itself does not change. Its constraints still apply, under the operators that
        they had in ``fit``. With ``tune_threshold`` each candidate gets its best thresholds for
        this measure.

        Parameters
        ----------
        measure : str, Measure or callable, default=None
            By default, that of the search.
        operator : {"auto", "binary", "micro", "macro", "weighted", "samples"}, default="auto"
            "auto" is the operator of the search if ``measure`` is None. Otherwise it is "binary"
            where there are two classes and the positive one is known, and else "macro".
        confidence_level : float, default=0.95
            The level of each interval.
        n_resamples : int, default=2000
            The number of bootstrap resamples.
        random_state : int, Generator or RandomState, default=None
            Seeds the resamples. By default, that of the search.
        sample_data : DataFrame or dict of columns, default=None
            For the samples of ``fit``, any columns that the search's own measure did not name.

        Returns
        -------
        ranking : DataFrame
            Best first, indexed by the position in ``cv_results_``. ``params`` names the
            candidate. ``score`` is the measure's own value, **not negated**; it is NaN if a fit
            failed, and the worst infinity if the constraints are not met. ``difference`` is the
            score minus that of the best, and ``low`` and ``high`` are the ends of its interval.
            If they include 0, these samples can't tell the candidate from the best.

        Notes
        -----
        Each interval is that of :func:`compare` for the two candidates, at fixed thresholds. It
        is not adjusted for the number of candidates, nor for the choice of the best.
        """
        check_is_fitted(self, "cv_results_")
        settings = self._resampling(confidence_level, n_resamples, random_state)
        chosen = self.operator_ if measure is None and operator == "auto" else operator
        measure = self.measure_ if measure is None else measure
        out_of_fold, objective = self._judged_by(measure, chosen, sample_data)
        return rank_candidates(out_of_fold, self.cv_results_["params"], objective, settings)

    def corrected_score(
        self, confidence_level: float = 0.95, n_resamples: int = 1000, random_state: Any = None
    ) -> ConfidenceInterval:
        """Estimate the score on new data, without the optimism of having chosen the best.

        In each bootstrap resample of the out-of-fold predictions, the candidate is chosen on the
        samples that are drawn, and scored on the others. This is the bootstrap bias-corrected
        cross-validation of Tsamardinos, Greasidou and Borboudakis (2018). With ``tune_threshold``,
        a sample is scored by a rule that was tuned without it. No model is fitted.

        Parameters
        ----------
        confidence_level : float, default=0.95
            The level of the interval.
        n_resamples : int, default=1000
            The number of bootstrap resamples.
        random_state : int, Generator or RandomState, default=None
            Seeds the resamples. By default, that of the search.

        Returns
        -------
        interval : ConfidenceInterval
            With ``estimate``, ``low`` and ``high``, in the measure's own values: they are
            **not negated** if lower is better.

        Warns
        -----
        MeasureWarning
            If there are few samples or groups, or many resamples give no score.

        Notes
        -----
        The estimate errs a little on the cautious side, since the models of the folds are fitted
        on fewer samples than ``best_estimator_``. Constraints bind the choice in each resample,
        but need not hold on the samples that are scored. A total, such as a profit, is for as
        many samples as ``fit`` was given.

        With ``tune_threshold``, the rule is tuned on four fifths of the samples to predict the
        rest. That takes five tunings for each candidate that wins a resample, and five more for
        every 200 resamples. ``n_jobs`` runs them in parallel.
        """
        check_is_fitted(self, "cv_results_")
        settings = self._resampling(confidence_level, n_resamples, random_state)
        out_of_fold, objective = self._judged_by(self.measure_, self.operator_)
        best, level = out_of_fold.judge(self.best_index_, objective), float(confidence_level)
        return corrected_interval(out_of_fold, objective, best, level, settings, self.n_jobs)

    @available_if(offered("predict"))
    def predict(
        self, X: Any, *, sample_data: Any = None, max_positives: int | None = None
    ) -> Array:
        """Predict with the best candidate, by ``rule_`` if one was tuned.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.
        sample_data : DataFrame or dict of columns, default=None
            The :doc:`columns </money>` that the measure names, if they are not those of ``X``.
        max_positives : int, default=None
            With ``tune_threshold``, keep only the best so many positives of this call.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        model = self._best()
        if self.rule_ is not None:
            return model.predict(X, sample_data=sample_data, max_positives=max_positives)
        if max_positives is not None:
            raise ValueError(
                "max_positives needs a rule that ranks the samples. Pass tune_threshold=True."
            )
        return model.predict(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(search_state(state))

    def _last_fit(
        self,
        plan: Plan,
        fitter: FoldFitter,
        best: int,
        estimator: Classifier,
        folds: Sequence[Fold],
    ) -> Classifier:
        """Return the winner fitted on all the samples or, where limits need them, its folds."""
        training = plan.training
        if self.confidence_level is not None:
            voting = "soft" if self.tune_threshold else "hard"
            return average_of(estimator, folds, training, self.cv, voting)
        model = clone(estimator).fit(training.X, training.y, **training.params[best])
        if not self.tune_threshold and breaks_limits(model, plan, best):
            return vote_of(estimator, best, fitter, training, self.cv)  # no threshold can be moved
        return model

    def _judged_by(
        self, measure: MeasureLike, operator: str | None, sample_data: object = None
    ) -> tuple[OutOfFold, Objective]:
        """Return the stored predictions, and this measure under the limits of the search."""
        settings = {name: own for name, own in self._settings.items() if name != "pos_label"}
        objective = Objective.read_choice(measure, operator, **settings)
        out_of_fold = OutOfFold(**self._out_of_fold)
        if sample_data is not None:
            out_of_fold = out_of_fold.with_columns(choose_columns(sample_data, objective.columns))
        if out_of_fold.tuned is not None:
            objective.check_tunable()
        # A limit with no operator of its own keeps that of the search, whatever this measure has.
        outline = out_of_fold.outline(objective)
        limits = objective.constraints.for_table(outline, self.operator_)
        items = [
            item._replace(operator=item.operator_on(outline, self.operator_))
            for item in limits.items
        ]
        objective = objective._replace(constraints=replace(limits, items=tuple(items)))
        objective = objective_for(out_of_fold.outline(objective), objective, type(self).__name__)
        return out_of_fold.for_objective(objective), objective

    def _offers(self, method: str) -> bool:
        if not self.refit:
            raise AttributeError(
                f"{method} needs the best candidate to be fitted on all the samples, but "
                "refit=False. Pass refit=True, or fit an estimator with best_params_."
            )
        return hasattr(getattr(self, "best_estimator_", self.estimator), method)

    def _answer(self, method: str, X: object) -> Floats:
        return getattr(self._best(), method)(X)

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _resampling(self, confidence_level: float, n_resamples: int, seed: object) -> Settings:
        seed = self.random_state if seed is None else seed
        return Settings.read(confidence_level, n_resamples, seed, self.verbose)

    def _check_settings(self) -> None:
        for name in ("tune_threshold", "refit"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {brief(value)}.")
        if self.labels_per_sample is not None and not self.tune_threshold:
            raise ValueError(
                "labels_per_sample needs a rule that ranks the labels. Pass tune_threshold=True."
            )
        if not isinstance(self.error_score, Real) and self.error_score != "raise":
            raise ValueError(
                f"error_score must be 'raise' or a number, not {brief(self.error_score)}."
            )
        n_iter = self.n_iter
        if n_iter is not None and (not isinstance(n_iter, int | Integral) or n_iter < 1):
            raise ValueError(
                f"n_iter must be a whole number of 1 or more, not {brief(self.n_iter)}. Pass None "
                "to try every candidate."
            )
        if not isinstance(self.random_state, np.random.RandomState | None):
            read_random_state(self.random_state)
