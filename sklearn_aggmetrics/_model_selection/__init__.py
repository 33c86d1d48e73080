"""Estimators that choose a model and its decision rule on out-of-fold predictions."""
