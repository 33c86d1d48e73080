"""How often intervals hold the truth, and how often the tests reject a true null.

Run as ``python -m tests.benchmarks.coverage``, followed by the names of some tables or by none.
A number among them is that of the test sets. The mean widths serve to compare two versions.
"""

import sys

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

import sklearn_aggmetrics as agg

from ..simulation import (
    amounts_coverage,
    audit_coverage,
    chunks_coverage,
    enumerated_coverage,
    enumerated_differences,
    fold_rejections,
    images_coverage,
    large_groups_coverage,
    population,
    score_coverage,
    simulate,
    unpaired_rejections,
    with_rates,
)

N_RESAMPLES = 500
BINARY, MACRO = ["binary"], ["macro"]
TWO = [0.8, 0.2]
CLASSES = [0.4, 0.25, 0.2, 0.1, 0.05]
LABELS = [0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
LONG_TAIL = [1 / rank for rank in range(1, 51)]
GROUPED = {"grouped": True}
FOLDS = {f"{k} folds": StratifiedKFold(k) for k in (5, 10)}
REPEATED = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)

# name: shares of the classes, kind of population, samples or groups in a test set, operators
ORDINARY = {
    "binary": (TWO, {}, 500, BINARY),
    "weights": (TWO, {"weighted": True}, 500, BINARY),
    "multiclass": (CLASSES, {}, 1000, ["micro", "macro", "weighted"]),
    "multilabel": (LABELS, {"multilabel": True}, 500, ["micro", "macro", "weighted", "samples"]),
    "50 groups": (TWO, GROUPED, 50, BINARY),
    "100 groups": (CLASSES, GROUPED, 100, ["micro", "macro"]),
}
HARD = {
    "groups ignored": (TWO, GROUPED, 50, ["micro"]),
    "8 groups": (TWO, GROUPED, 8, BINARY),
    "20 positives": ([0.96, 0.04], {}, 500, BINARY),
    "5 positives": ([0.99, 0.01], {}, 500, BINARY),
    "a class of 20": ([0.6, 0.36, 0.04], {}, 500, MACRO),
    "a class of 10": ([0.6, 0.38, 0.02], {}, 500, MACRO),
    "a class of 5": ([0.6, 0.39, 0.01], {}, 500, MACRO),
    "a class of 2": ([0.6, 0.396, 0.004], {}, 500, MACRO),
    "long tail": (LONG_TAIL, {}, 500, MACRO),
    "10 errors": ([0.5, 0.5], {"skill": 0.9}, 200, BINARY),
    "2 errors": ([0.5, 0.5], {"skill": 0.98}, 200, BINARY),
}
COLUMNS = ["score covered", "warned", "missed silently", "difference covered", "null rejected"]


def print_row(name, cells):
    print(f"{name:<28}" + "".join(f"{cell:>19}" for cell in cells), flush=True)


def percent(rates):
    return [f"{100 * rate:.1f}" for rate in rates]


def print_coverage(name, found):
    print_row(name, [f"{100 * rate:.1f} ({width:.4f})" for rate, width in found.T])


def coverage_table(settings, measures, n_trials):
    print(f"% of {n_trials} test sets: least and most over {', '.join(measures)} and the operators")
    print_row("", [*COLUMNS, "width", "of difference"])
    for name, (shares, kind, size, operators) in settings.items():
        rates = simulate(
            population(shares, **kind),
            size,
            measures,
            operators,
            n_trials=n_trials,
            groups=kind is GROUPED and name != "groups ignored",
            n_resamples=N_RESAMPLES,
        )
        shares = [" to ".join(percent([rate.min(), rate.max()])) for rate in rates[:-2]]
        print_row(name, [*shares, *(f"{widths.mean():.4f}" for widths in rates[-2:])])


def matrix_table(n_trials=400):
    distance = np.subtract.outer(range(5), range(5))
    cost = agg.cost_measure(np.where(distance > 0, 3 * distance, -distance))
    names = ["accuracy", "matthews_corrcoef", "quadratic_kappa", "macro_mae"]
    options = {"n_trials": n_trials, "n_resamples": N_RESAMPLES}
    items = [(measure, "overall") for measure in [*names, cost]]
    print(f"% of {n_trials} test sets of 1000 samples covered: {', '.join(names)} and a cost")
    print_coverage("5 classes", score_coverage(population(CLASSES), 1000, items, **options))


def prevalence_table(n_trials=400):
    items = [(measure, "binary") for measure in ("precision", "f1", "mcc")]
    options = {"n_trials": n_trials, "n_resamples": N_RESAMPLES}
    print(f"% of {n_trials} test sets of 500 samples, 20% positive, covered: precision, f1, mcc")
    for share in (0.02, 0.5):
        covered = score_coverage(population(TWO), 500, items, prevalence=share, **options)
        print_coverage(f"prevalence={share}", covered)


def tiny_table(n_trials=400):
    items = [("f1", "macro"), ("recall", "macro"), ("precision", "macro")]
    options = {"n_trials": n_trials, "n_resamples": N_RESAMPLES}
    print(f"% of {n_trials} test sets covered: macro f1, recall and precision")
    for name, (shares, size) in {
        "50 classes in 250 samples": (LONG_TAIL, 250),
        "50 classes in 100 samples": (LONG_TAIL, 100),
        "100 even classes in 300": ([1] * 100, 300),
        "100 even classes in 100": ([1] * 100, 100),
    }.items():
        print_coverage(name, score_coverage(population(shares), size, items, **options))


def weights_table(n_trials=400):
    options = {"n_trials": n_trials, "n_resamples": N_RESAMPLES}
    print(f"% of {n_trials} test sets covered")
    for rates, sizes in [
        ((0.4, 0.002, 0.002), (1000, 45, 450)),
        ((0.4, 0.01, 0.01), (300, 45, 450)),
        ((0.4, 0.02, 0.001), (300, 300, 300)),
    ]:
        covered = audit_coverage(rates, sizes, **options)
        print_row(f"audit {rates[1:]}", [*percent(covered), "recall, f1"])
    covered = amounts_coverage(1.7, 3000, **options)
    print_row("lognormal amounts", [*percent(covered), "missed, profit, recall"])
    for prevalence in (0.002, 0.007):
        covered = chunks_coverage(prevalence, 200, **options)
        print_row(f"cost, {prevalence:.1%} positive", percent(covered))


def groups_table(n_trials=300):
    sizes, options = (2, 3, 5, 8, 12, 20), {"n_trials": n_trials, "n_resamples": N_RESAMPLES}
    print(f"% of {n_trials} test sets covered: recall on {sizes} groups of 200 samples")
    for shape in (5, 1, 0.3):
        covered = [large_groups_coverage(size, shape, **options).item() for size in sizes]
        print_row(f"error rates of shape {shape}", percent(covered))


def images_table(n_trials=400):
    sizes, options = (2, 5, 10, 30, 100, 300), {"n_trials": n_trials, "n_resamples": N_RESAMPLES}
    print(f"% of {n_trials} test sets covered: pooled Dice on {sizes} images")
    for missed in (0, 0.02, 0.05, 0.15, 0.4):
        covered = [images_coverage(size, missed, **options).item() for size in sizes]
        print_row(f"{missed:.0%} missed whole", percent(covered))


def disagreements_table():
    print("Exact % for recall on 40 and 100 positives, with up to 5 disagreements expected")
    for size in (40, 100):
        steps = np.arange(11) / 2 / size
        rates = [(loss, win) for loss in steps for win in steps if 0 < loss + win <= 5 / size]
        gate = [(0.04, 0), (0.05, 0.01)]
        covered, passed = enumerated_differences(size, [*rates, *gate], margin=0.03)
        print_row(f"{size}: least and mean covered", percent([covered.min(), covered.mean()]))
        print_row("0.04 lower passes 0.03", percent(passed[-2:]))


def enumeration_table():
    print("Exact coverage in %: the least and the mean over true rates from 0.5 to 0.995")
    rates = np.linspace(0.5, 0.995, 100)
    for measure in ("recall", "precision"):
        covered = np.array([enumerated_coverage(measure, size, rates) for size in range(10, 31)])
        print_row(f"{measure}, 10 to 30 samples", percent([covered.min(), covered.mean()]))


def unpaired_table(n_trials=400):
    binary = [("f1", "binary"), ("recall", "binary"), "accuracy"]
    macro = [("f1", "macro"), ("recall", "macro"), "accuracy"]
    many, means = population([0.02] * 50), [("f1", "macro"), ("g_mean", "macro")]
    settings = {
        "binary, 500 and 500": ([population(TWO)] * 2, (500, 500), binary),
        "binary, 200 and 2000": ([population(TWO)] * 2, (200, 2000), binary),
        "multiclass, 1000 and 600": ([population(CLASSES)] * 2, (1000, 600), macro),
        "20% and 40% positive": ([with_rates(0.2), with_rates(0.4)], (500, 500), binary[1:2]),
        "50 and 80 groups": ([population(TWO, grouped=True)] * 2, (50, 80), binary),
        "20 positives each": ([population([0.9, 0.1])] * 2, (200, 200), binary),
        "50 classes, 100 and 5000: f1, g_mean": ([many] * 2, (100, 5000), means),
        "50 classes, 250 and 5000: f1, g_mean": ([many] * 2, (250, 5000), means),
    }
    print(f"% of {n_trials} true nulls rejected, unpaired: f1, recall and accuracy, or recall")
    for name, setting in settings.items():
        options = {"n_trials": n_trials, "groups": "groups" in name, "n_resamples": N_RESAMPLES}
        print_row(name, percent(unpaired_rejections(*setting, **options)))


def folds_table(splitters, n_trials):
    print(f"% of {n_trials} true nulls rejected, on folds of 300 samples: f1 and accuracy")
    for name, cv in splitters.items():
        rejected = fold_rejections(cv, 300, [("f1", "binary"), "accuracy"], n_trials=n_trials)
        print_row(name, percent(rejected))


TABLES = {
    "ordinary": lambda n_trials=400: coverage_table(ORDINARY, ["f1", "mcc"], n_trials),
    "hard": lambda n_trials=400: coverage_table(HARD, ["f1", "recall"], n_trials),
    "groups": groups_table,
    "images": images_table,
    "tiny": tiny_table,
    "weights": weights_table,
    "disagreements": lambda *_: disagreements_table(),
    "enumeration": lambda *_: enumeration_table(),
    "matrix": matrix_table,
    "prevalence": prevalence_table,
    "unpaired": unpaired_table,
    "folds": lambda n_trials=500: folds_table(FOLDS, n_trials),
    "repeated": lambda n_trials=300: folds_table({"5 folds, 3 times": REPEATED}, n_trials),
}


def main(arguments):
    names = [word for word in arguments if not word.isdigit()]
    if unknown := set(names) - set(TABLES):
        sys.exit(f"Unknown tables {sorted(unknown)}. Choose from {list(TABLES)}.")
    for name in names or TABLES:
        TABLES[name](*(int(word) for word in arguments if word.isdigit()))


if __name__ == "__main__":
    main(sys.argv[1:])
