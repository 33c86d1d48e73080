"""Scorers, scoring strings and the registration of measures."""

from .._compat import send_with_parallel_jobs
from .._measures._measure import on_load
from ._costs import make_cost_scorer, mean_cost
from ._register import register_measure, unregister_measure
from ._scorers import make_scorer
from ._strings import publish_at_import, publish_if_free
from ._workers import RegistryInJob

__all__ = [
    "make_cost_scorer",
    "make_scorer",
    "mean_cost",
    "register_measure",
    "unregister_measure",
]

publish_at_import()
on_load.append(publish_if_free)
send_with_parallel_jobs(RegistryInJob)
