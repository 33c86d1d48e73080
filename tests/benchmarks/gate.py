"""How often ``compare`` with ``margin`` passes a model: ``python -m tests.benchmarks.gate``."""

import sys

import numpy as np

import sklearn_aggmetrics as agg

MARGIN = 0.02
# The eight kinds of sample: the truth, and whether the old and the new model are right.
Y, IS_OLD_RIGHT, IS_NEW_RIGHT = np.indices((2, 2, 2)).reshape(3, 8)
OLD, NEW = (np.where(is_right, Y, 1 - Y) for is_right in (IS_OLD_RIGHT, IS_NEW_RIGHT))


def chances(disagreement, loss, right=0.8):
    """Return the chances that neither, only the new, only the old, and both are right."""
    gained, lost = (disagreement - loss) / 2, (disagreement + loss) / 2
    return np.array([1 - right - gained, gained, lost, right - lost])


def gate(rng, sizes, disagreement, losses, measure="recall", margin=MARGIN, **keywords):
    """Draw segments with so many positives, and as many negatives, that lose so much recall."""
    counts = [
        rng.multinomial(size, chances(disagreement, own))
        for size, loss in zip(sizes, losses, strict=True)
        for own in (0, loss)
    ]
    return agg.compare(
        {"old": np.tile(OLD, len(sizes)), "new": np.tile(NEW, len(sizes))},
        measure,
        y_true=np.tile(Y, len(sizes)),
        sample_count=np.concatenate(counts),
        by=np.arange(len(sizes)).repeat(8) if len(sizes) > 1 else None,
        reference="old",
        margin=margin,
        random_state=rng,
        **keywords,
    )


def loss_of(measure, disagreement, loss):
    """Return how much of a measure is lost with so much recall."""
    weights = np.concatenate([chances(disagreement, 0), chances(disagreement, loss)])
    old, new = (agg.score(Y, own, measure, sample_weight=weights) for own in (OLD, NEW))
    return old - new


def pass_rate(n_runs, *arguments, **keywords):
    rng = np.random.default_rng(0)
    return np.mean([gate(rng, *arguments, **keywords).passed for _ in range(n_runs)])


def grouped_pass_rate(n_runs, n_groups, size=50):
    """Lose the margin on average, but more in some groups than in others."""
    rng, passed = np.random.default_rng(0), []
    for _ in range(n_runs):
        losses = rng.gamma(2, MARGIN / 2, n_groups).clip(max=0.2)
        counts = [rng.multinomial(size, chances(max(0.05, loss), loss)) for loss in losses]
        comparison = agg.compare(
            {"old": np.tile(OLD[4:], n_groups), "new": np.tile(NEW[4:], n_groups)},
            "recall",
            y_true=np.ones(4 * n_groups, dtype=int),
            sample_count=np.concatenate(counts),
            groups=np.arange(n_groups).repeat(4),
            reference="old",
            margin=MARGIN,
            random_state=rng,
        )
        passed.append(comparison.passed)
    return np.mean(passed)


def decided_rate(n_runs, size, disagreement, loss):
    """Return how often an undecided row is decided on as many new samples as it asks for."""
    rng, decided = np.random.default_rng(0), []
    while len(decided) < n_runs:
        [n_needed] = gate(rng, [size], disagreement, [loss]).verdicts["n_needed"]
        if not np.isnan(n_needed):
            again = gate(rng, [int(n_needed / 2)], disagreement, [loss])
            decided.append(again.verdicts["verdict"].item() != "undecided")
    return np.mean(decided)


def main(n_runs=2000):
    print("A model that loses just the margin passes (at most 3%):")
    for size, disagreement in [(200, 0.02), (500, 0.05), (2000, 0.05), (20_000, 0.2)]:
        rate = pass_rate(n_runs, [size], disagreement, [MARGIN])
        print(f"  recall, {size} positives, {disagreement:.0%} disagree: {rate:.1%}")
    for measure in ("f1", "mcc"):
        rate = pass_rate(n_runs, [2000], 0.05, [0.04], measure, loss_of(measure, 0.05, 0.04))
        print(f"  {measure}, 2000 positives: {rate:.1%}")
    print(f"  recall, 40 groups of 50 positives: {grouped_pass_rate(n_runs, 40):.1%}")
    rate = pass_rate(n_runs, [2000] * 5, 0.05, [MARGIN, 0, 0, 0, 0])
    print(f"  recall, in one of five segments of 2000 positives: {rate:.1%}")

    rng = np.random.default_rng(0)
    runs = [gate(rng, [2000] * 5, 0.05, [0] * 5) for _ in range(n_runs // 2)]
    passed = np.mean([run.passed for run in runs])
    failed = np.mean([(run.verdicts["verdict"] == "fail").any() for run in runs])
    print(f"Equal models, five segments: {passed:.1%} pass (at least 80%), {failed:.1%} fail")
    print("Undecided rows that are decided on n_needed new samples:")
    for size, loss in [(40, 0), (300, 0), (100, 0.04)]:
        print(
            f"  {size} positives, loss {loss}: {decided_rate(n_runs // 10, size, 0.05, loss):.0%}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
