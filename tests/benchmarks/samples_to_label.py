"""The error and the coverage with 300 labels that ``choose_samples_to_label`` chose.

python -m tests.benchmarks.samples_to_label RUNS FILE...

Each file is an .npz with the classes ``y`` and their probabilities ``proba``.
"""

import sys

import numpy as np

import sklearn_aggmetrics as agg


def trial(y, y_score, measure, runs, n=300):
    """Return the mean squared error, coverage and width: a row for chosen, and one for random."""
    predicted = y_score.argmax(axis=1) if y_score.ndim > y.ndim else (y_score >= 0.5) * 1
    truth, rng = agg.score(y, predicted, measure), np.random.default_rng(0)

    def audit(at, weights=None):
        matrix = agg.IndicatorMatrix(y[at], predicted[at], sample_weight=weights)
        found = agg.confidence_interval(matrix, measure, undefined="fallback", random_state=rng)
        return (
            (found.estimate - truth) ** 2,
            found.low <= truth <= found.high,
            found.high - found.low,
        )

    chosen = [
        agg.choose_samples_to_label(y_score, n, measure, random_state=rng) for _ in range(runs)
    ]
    random = [[rng.choice(len(y), n, replace=False)] for _ in range(runs)]
    return np.mean([[audit(*own) for own in draws] for draws in (chosen, random)], axis=1)


if __name__ == "__main__":
    runs = int(sys.argv[1])
    for path in sys.argv[2:]:
        y, proba = (np.load(path)[name] for name in ("y", "proba"))
        each = np.array([trial((y == k) * 1, own, "f1", runs) for k, own in enumerate(proba.T)])
        worst = np.sqrt(each[:, 0, 0] / each[:, 1, 0]).max()
        print(f"{path}\n  worst class: ratio {worst:.2f}, coverage {each[:, 0, 1].min():.1%}")
        rows = {"F1 of one class": each.mean(axis=0)}
        rows |= {name: trial(y, proba, name, runs) for name in ("accuracy", "f1_macro")}
        for name, (chosen, random) in rows.items():
            print(
                f"  {name}: error {chosen[0] ** 0.5:.4f} against {random[0] ** 0.5:.4f}, ratio "
                f"{(chosen[0] / random[0]) ** 0.5:.2f}, coverage {chosen[1]:.1%}, width "
                f"{chosen[2]:.3f} against {random[2]:.3f}",
                flush=True,
            )
