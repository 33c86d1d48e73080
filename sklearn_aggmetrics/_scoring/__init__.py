"""Scorers, scoring strings and the registration of measures."""

from .._compat import send_with_parallel_jobs
from .._measures._measure import on_load
from ._boosting import catboost_metric, lightgbm_metric, xgboost_metric
from ._register import register_measure, unregister_measure
from ._scorers import make_cost_scorer, make_scorer
from ._strings import publish_at_import, publish_if_free
from ._workers import RegistryInJob

__all__ = [
    "catboost_metric",
    "lightgbm_metric",
    "make_cost_scorer",
    "make_scorer",
    "register_measure",
    "unregister_measure",
    "xgboost_metric",
]

publish_at_import()
on_load.append(publish_if_free)
send_with_parallel_jobs(RegistryInJob)
