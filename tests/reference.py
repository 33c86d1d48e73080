"""A slow, obvious implementation that shares no code with the package."""

import math
from math import sqrt


def _recall(tp, fp, fn, tn):
    return tp / (tp + fn)


def _specificity(tp, fp, fn, tn):
    return tn / (tn + fp)


def _precision(tp, fp, fn, tn):
    return tp / (tp + fp)


def _npv(tp, fp, fn, tn):
    return tn / (tn + fn)


def _f(beta):
    return lambda tp, fp, fn, tn: (1 + beta**2) * tp / (beta**2 * (tp + fn) + tp + fp)


def _kappa(tp, fp, fn, tn):
    n = tp + fp + fn + tn
    by_chance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    return ((tp + tn) * n - by_chance) / (n * n - by_chance)


def _mcc(tp, fp, fn, tn):
    return (tp * tn - fp * fn) / sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


# name: (formula, fallback)
MEASURES = {
    "recall": (_recall, 0),
    "specificity": (_specificity, 0),
    "fnr": (lambda *v: 1 - _recall(*v), 1),
    "fpr": (lambda *v: 1 - _specificity(*v), 1),
    "precision": (_precision, 0),
    "npv": (_npv, 0),
    "fdr": (lambda *v: 1 - _precision(*v), 1),
    "for": (lambda *v: 1 - _npv(*v), 1),
    "f1": (_f(1), 0),
    "f2": (_f(2), 0),
    "f0.5": (_f(0.5), 0),
    "jaccard": (lambda tp, fp, fn, tn: tp / (tp + fp + fn), 0),
    "label_accuracy": (lambda *v: (v[0] + v[3]) / sum(v), 0),
    "error_rate": (lambda *v: (v[1] + v[2]) / sum(v), 1),
    "balanced_accuracy": (lambda *v: (_recall(*v) + _specificity(*v)) / 2, 0.5),
    "gmean": (lambda *v: sqrt(_recall(*v) * _specificity(*v)), 0),
    "informedness": (lambda *v: _recall(*v) + _specificity(*v) - 1, 0),
    "markedness": (lambda *v: _precision(*v) + _npv(*v) - 1, 0),
    "mcc": (_mcc, 0),
    "kappa": (_kappa, 0),
    "fowlkes_mallows": (lambda *v: sqrt(_precision(*v) * _recall(*v)), 0),
}
OPERATORS = ("micro", "macro", "weighted", "samples")


def one_hot(column, labels):
    return [[int(value == label) for label in labels] for value in column]


def cells(entries):
    """Sum (true, predicted, weight) entries into tp, fp, fn and tn."""
    entries = list(entries)
    outcomes = [(1, 1), (0, 1), (1, 0), (0, 0)]
    return [sum(w for y, p, w in entries if (y, p) == outcome) for outcome in outcomes]


def score(Y, P, name, operator, *, weights=None, mask=None, undefined="warn"):
    """Score two 0/1 matrices given as lists of rows."""
    formula, fallback = MEASURES[name]
    rows, columns = range(len(Y)), range(len(Y[0]))
    weights = [1] * len(Y) if weights is None else weights
    seen = [(i, j) for i in rows for j in columns if mask is None or mask[i][j]]

    if operator == "samples":
        terms = [cells((Y[i][j], P[i][j], 1) for i, j in seen if i == row) for row in rows]
        terms = [(v, w) for v, w in zip(terms, weights, strict=True) if sum(v)]
    elif operator == "micro":
        terms = [(cells((Y[i][j], P[i][j], weights[i]) for i, j in seen), 1)]
    else:
        terms = [cells((Y[i][j], P[i][j], weights[i]) for i, j in seen if j == c) for c in columns]
        by_support = operator == "weighted" and any(v[0] + v[2] for v in terms)
        terms = [(v, v[0] + v[2] if by_support else 1) for v in terms if sum(v)]

    values = []
    for vector, weight in terms:
        try:
            values.append((formula(*vector), weight))
        except ZeroDivisionError:
            if undefined == "propagate" and weight:
                return math.nan
            if undefined not in ("exclude", "propagate"):
                values.append((fallback if undefined == "warn" else undefined, weight))
    if operator == "weighted" and not any(weight for _, weight in values):
        values = [(value, 1) for value, _ in values]
    total = sum(weight for _, weight in values)
    return sum(value * weight for value, weight in values) / total if total else math.nan
