"""
Is the micro average of my own measure a weighted mean?
=======================================================

For recall, the micro average equals the mean of the labels' values, weighted by their positives.
The formula below is recall, but halved for a label with fewer than 2000 positives. If you tested
it only on small counts, or only on large counts, it would seem to obey the same identity.
Inference follows both branches, and finds counts at which the identity fails.
"""

import matplotlib.pyplot as plt
import numpy as np

import sklearn_aggmetrics as agg


def kinked_recall(tp, fp, fn, tn):
    return tp / (tp + fn) if tp + fn >= 2000 else 0.5 * tp / (tp + fn)


measure = agg.make_measure(kinked_recall)
measure  # noqa: B018

# %%
# The witness is a counterexample, made of ordinary counts. Put the first two sets into the formula.
# Pooling two equal labels changes the score, which can't happen with a decomposable measure.

label, pooled = measure.evidence["decomposable"].witness[:2]
print(label, kinked_recall(*label))
print(pooled, kinked_recall(*pooled))

# %%
# Now we test the identity on a growing number of samples. There are two labels, one common and one
# rare, and 80% of the predictions are right.

rng = np.random.default_rng(0)
truth = rng.random((100_000, 2)) < [0.3, 0.1]
predicted = truth ^ (rng.random(truth.shape) < 0.2)
sizes = np.geomspace(1000, len(truth), 150).astype(int)

fig, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, tested in zip(axes, [agg.get_measure("recall"), measure], strict=True):
    micro, weighted = (
        np.array([agg.score(truth[:n], predicted[:n], tested, operator) for n in sizes])
        for operator in ("micro", "weighted")
    )
    ax.plot(sizes, micro, linewidth=3, label="micro")
    ax.plot(sizes, weighted, "--", label="mean weighted by positives")
    ax.fill_between(sizes, micro, weighted, color="tab:red", alpha=0.15, label="the identity fails")
    verdict = "decomposable" if tested.decomposable else "not decomposable"
    ax.set(xscale="log", xlabel="Number of samples", title=f"{tested.name}: {verdict}")
axes[0].set_ylabel("Score")
axes[0].legend(loc="lower right")
plt.show()

# %%
# A check on a small data set would have passed, and so would one on a large data set. The two
# numbers differ only while the labels have 2000 positives together, but one of them has fewer.
