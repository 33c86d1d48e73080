"""How often intervals hold the truth, and how often the test rejects a true null.

Run as ``python -m tests.benchmarks.coverage``, followed by the names of some settings or by none.
"""

import sys

from ..simulation import population, simulate

N_RESAMPLES = 500
BINARY, MACRO = ["binary"], ["macro"]
TWO = [0.8, 0.2]
CLASSES = [0.4, 0.25, 0.2, 0.1, 0.05]
LABELS = [0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
LONG_TAIL = [1 / rank for rank in range(1, 51)]
GROUPED = {"grouped": True}

# name: shares of the classes, kind of population, rows or groups in a test set, operators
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
COLUMNS = ["score covered", "warned", "missed silently", "lead covered", "null rejected"]


def print_table(settings, measures, n_trials):
    print(f"% of {n_trials} test sets: least and most over {', '.join(measures)} and the operators")
    print(" " * 16 + "".join(f"{column:>16}" for column in COLUMNS))
    for name, (shares, kind, n_units, operators) in settings.items():
        rates = simulate(
            population(shares, **kind),
            n_units,
            measures,
            operators,
            n_trials=n_trials,
            groups=kind is GROUPED and name != "groups ignored",
            n_resamples=N_RESAMPLES,
        )
        spans = (f"{100 * rate.min():.1f} to {100 * rate.max():.1f}" for rate in rates)
        print(f"{name:<16}" + "".join(f"{span:>16}" for span in spans), flush=True)


def main(names):
    if unknown := set(names) - {*ORDINARY, *HARD}:
        sys.exit(f"Unknown settings {sorted(unknown)}. Choose from {[*ORDINARY, *HARD]}.")
    for settings, *rest in [(ORDINARY, ["f1", "mcc"], 2000), (HARD, ["f1", "recall"], 500)]:
        if chosen := {name: settings[name] for name in settings if name in names or not names}:
            print_table(chosen, *rest)


if __name__ == "__main__":
    main(sys.argv[1:])
