"""``MeasureSearchCV``: a search that fits each candidate once on each fold."""

import time
from collections.abc import Callable
from copy import copy, deepcopy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._decisions._constraints import warn_if_class_is_averaged, warn_if_limits_are_averaged
from .._decisions._meta_classifier import CrossValidatedClassifier
from .._evaluation._score import score
from .._measures import MeasureLike, rule_for_choosing
from .._measures._averaging import Undefined, warn_if_averaged
from .._measures._unequal_costs import warn_if_costs_cancel
from .._progress import check_verbose
from .._typing import Array, Floats
from .._uncertainty._bootstrap import check_settings
from .._uncertainty._interval import ConfidenceInterval
from .._uncertainty._resample import read_random_state
from ..exceptions import brief
from ._choice import check_refit, choose
from ._corrected_score import corrected_interval
from ._criterion import Criterion, judge, warn_if_no_candidate_acts
from ._fitting import FoldFitter, configured, fit_candidates, list_candidates
from ._layout import lay_out, read_y
from ._predictions import Predictions
from ._rank import rank_candidates


def _best_has(method: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(
                f"{method} needs the best candidate to be fitted on all the samples, but "
                "refit=False. Pass refit=True, or fit an estimator with best_params_."
            )
        return hasattr(getattr(search, "best_estimator_", search.estimator), method)

    return check


class MeasureSearchCV(CrossValidatedClassifier):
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
        as "f1_macro" does.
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
    cv : int, splitter or iterable of splits, default=None
        By default 5 folds, not shuffled, and stratified unless the data is multilabel. The test
        sets may overlap: a sample then counts once for each test set that it is in.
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
        :meth:`corrected_score`. It seeds neither ``cv`` nor the estimator.
    verbose : int, default=0
        If not 0, print progress.
    undefined : str or float, default="warn"
        What becomes of undefined values, such as precision with nothing predicted. By default
        they take the measure's fallback value, or are smoothed if it has none, with a warning
        if the winner has any. "fallback" and "smooth" do so silently; see :func:`score`.
    confidence_level : float, default=None
        If given, such as 0.95, each constraint must hold at its one-sided confidence bound. Without
        it, a tuned threshold misses its limit on new data about half the time. It needs samples of
        equal weight and no groups, each of which is in one test set at most.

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
        The best candidate, fitted on all the samples if ``refit`` is true. Its own ``predict``
        knows nothing of ``thresholds_``: call ``predict`` on the search.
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
    # With metadata routing, the counts take the weights unless they are told not to.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"sample_weight": True}
    confidence_level: float | None = None  # for pickles that lack it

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
            routing, each goes where it is requested.

        Returns
        -------
        self
        """
        self._check_settings()
        y, perfect = read_y(y, self.pos_label)
        outline = perfect._table()
        X, y = indexable(X, y)
        rules = {"at_least": self.at_least, "at_most": self.at_most, "undefined": self.undefined}
        rules["confidence_level"] = self.confidence_level
        criterion = Criterion.read(self.measure, self.operator, outline.schema, **rules)
        criterion.check_applies(perfect)
        warn_if_averaged(self.pos_label, criterion.thresholded_as)
        warn_if_class_is_averaged(criterion.constraints, outline, criterion.operator)
        warn_if_costs_cancel(outline, criterion.measure, criterion.operator)
        if self.operator == "auto" and criterion.operator == "macro" and outline.task == "binary":
            warn_if_limits_are_averaged(criterion.constraints, "Pass pos_label=")
        candidates = list_candidates(self.param_grid, self.n_iter, self.random_state)
        fit_params, split_params, weights = self._route_each(candidates, params)
        # scikit-learn's splitters can't read every container that we can.
        labels = y if outline.task == "multilabel" else np.asarray(y)
        splits = self._splits(X, labels, split_params)
        groups, tunes = split_params.get("groups"), bool(self.tune_threshold)
        predictions = lay_out(
            y, outline, splits, weights, groups, self.pos_label, criterion.thresholded_as, tunes
        )
        criterion.check_evidence(predictions, splits, groups)
        predictions.actions = criterion.read_actions(outline, tunes)
        if predictions.actions:
            warn_if_no_candidate_acts(predictions.actions, self.estimator, candidates)

        raises = isinstance(self.error_score, str)
        fitter = FoldFitter(predictions.target, tunes, raises)
        folds = fit_candidates(
            fitter, self.estimator, candidates, X, y, splits, fit_params, self.n_jobs, self.verbose
        )
        error_score = np.nan if raises else float(self.error_score)
        results, best, thresholds = choose(predictions, candidates, folds, criterion, error_score)
        if self.refit:
            began = time.perf_counter()
            model = configured(self.estimator, candidates[best]).fit(X, y, **fit_params[best])
            self.best_estimator_, self.refit_time_ = model, time.perf_counter() - began
            if tunes or criterion.constraints:
                held_out = np.concatenate([test for _, test in splits])
                output = fitter.output(model, X)[1][held_out]
                check_refit(predictions, best, output, thresholds, criterion)
        else:  # those of an earlier fit don't belong with the new results
            for name in ("best_estimator_", "refit_time_"):
                self.__dict__.pop(name, None)
        self.cv_results_, self.best_index_, self.best_params_ = results, best, candidates[best]
        self.best_score_ = float(results["mean_test_score"][best])
        self.thresholds_, self.n_splits_ = thresholds, len(splits)
        self.classes_, positive = predictions.classes, predictions.positive
        self.pos_label_ = None if positive is None else self.classes_[positive]
        # Kept by value, so that the pickle of a fitted search brings its measure along.
        self.measure_, self.operator_ = criterion.measure, criterion.operator
        self._rules, self._stored = deepcopy(rules), vars(predictions)
        self._dtype = y.dtype if sparse.issparse(y) else np.asarray(y).dtype
        return self

    def rank(
        self,
        measure: MeasureLike | None = None,
        operator: str = "auto",
        *,
        confidence_level: float = 0.95,
        n_resamples: int = 2000,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """Rank the candidates by any measure, from the stored predictions.

        The search itself does not change. Its constraints still apply, and with
        ``tune_threshold`` each candidate gets its best thresholds for this measure.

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
        check_settings(confidence_level, n_resamples, self.verbose)
        predictions = Predictions(**self._stored)
        if measure is None:
            measure = self.measure_
            operator = self.operator_ if operator == "auto" else operator
        perfect = predictions.perfect()
        criterion = Criterion.read(measure, operator, perfect._table().schema, **self._rules)
        criterion.check_applies(perfect)
        return rank_candidates(
            predictions.for_operator(criterion.thresholded_as),
            self.cv_results_["params"],
            criterion,
            float(confidence_level),
            n_resamples,
            self._generator(random_state),
        )

    def corrected_score(
        self, confidence_level: float = 0.95, n_resamples: int = 1000, random_state: Any = None
    ) -> ConfidenceInterval:
        """Estimate the score on new data, without the optimism of having chosen the best.

        In each bootstrap resample of the out-of-fold predictions, the candidate and its
        thresholds are chosen on the samples that are drawn, and scored on the others. This is
        the bootstrap bias-corrected cross-validation of Tsamardinos, Greasidou and Borboudakis
        (2018). It fits nothing.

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
        many samples as ``best_score_`` is.

        With ``tune_threshold``, multiclass data takes one search for thresholds for each
        candidate and resample, which can take minutes in all. So does multilabel data with
        constraints, or under an operator other than "macro" and "weighted". Lower
        ``n_resamples``, or set ``n_jobs``.
        """
        check_is_fitted(self, "cv_results_")
        check_settings(confidence_level, n_resamples, self.verbose)
        predictions = Predictions(**self._stored)
        schema = predictions.perfect()._table().schema
        criterion = Criterion.read(self.measure_, self.operator_, schema, **self._rules)
        return corrected_interval(
            predictions,
            criterion,
            judge(predictions, self.best_index_, criterion),
            float(confidence_level),
            int(n_resamples),
            self._generator(random_state),
            self.n_jobs,
            self.verbose,
        )

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> Array:
        """Predict with the best candidate, at ``thresholds_`` if they were tuned.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        model = self._best()
        if self.thresholds_ is None:
            return model.predict(X)
        target = Predictions(**self._stored).target
        predicted = target.decide(target.scores(model, X), self.thresholds_)
        if target.is_multilabel:
            return predicted.astype(np.int64 if self._dtype.kind == "O" else self._dtype)
        return np.asarray(self.classes_[predicted])

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the best candidate's probabilities, which ``thresholds_`` does not change.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of the best candidate's probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._best().predict_log_proba(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the best candidate's decision function, which ``thresholds_`` does not change.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._best().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the measure of the search on new data, negated if lower is better.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples to predict.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample.

        Returns
        -------
        score : float
            Greater is better, as for ``best_score_``. The constraints are not checked.
        """
        predicted = self.predict(X)
        value = score(
            y,
            predicted,
            self.measure_,
            self.operator_,
            undefined=rule_for_choosing(self.measure_, self._rules["undefined"]),
            pos_label=self._stored["pos_label"] if self.operator_ == "binary" else None,
            sample_weight=sample_weight,
        )
        return float(self.measure_.sign * value)

    def _route_each(
        self, candidates: list[dict[str, Any]], params: dict[str, Any]
    ) -> tuple[list[dict[str, Any]], dict[str, Any], Any]:
        """Route the parameters for each candidate: a step from the grid has its own requests."""
        if not (params and get_config()["enable_metadata_routing"]):
            fit_params, split_params, weights = self._route(params)
            return [fit_params] * len(candidates), split_params, weights
        searches = [copy(self) for _ in candidates]
        for search, candidate in zip(searches, candidates, strict=True):
            search.estimator = configured(self.estimator, candidate)
        used = set().union(*(s.get_metadata_routing().consumes("fit", params) for s in searches))
        routed = [search._route(params, used) for search in searches]
        return [own[0] for own in routed], *routed[0][1:]

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _generator(self, random_state: Any) -> np.random.Generator:
        return read_random_state(self.random_state if random_state is None else random_state)

    def _check_settings(self) -> None:
        check_verbose(self.verbose)
        for name in ("tune_threshold", "refit"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {brief(value)}.")
        if not isinstance(self.error_score, Real) and self.error_score != "raise":
            raise ValueError(
                f"error_score must be 'raise' or a number, not {brief(self.error_score)}."
            )
        if self.n_iter is not None and (not isinstance(self.n_iter, Integral) or self.n_iter < 1):
            raise ValueError(
                f"n_iter must be a whole number of 1 or more, not {brief(self.n_iter)}. Pass None "
                "to try every candidate."
            )
        if self.random_state is not None and not isinstance(
            self.random_state, np.random.RandomState
        ):
            read_random_state(self.random_state)
