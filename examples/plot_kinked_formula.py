"""
The kinked formula, caught
==========================

Can I trust an identity for my own measure? This formula is recall, halved for a label with
fewer than 2000 positives. On small counts it looks like any ratio of two sums, and on large
counts too. Inference follows both branches, and shows counts at which the identity breaks.
"""

import matplotlib.pyplot as plt
import numpy as np

import sklearn_aggmetrics as agg


def kinked_recall(tp, fp, fn, tn):
    return tp / (tp + fn) if tp + fn >= 2000 else 0.5 * tp / (tp + fn)


measure = agg.register_measure("kinked_recall", kinked_recall, overwrite=True)
measure  # noqa: B018

# %%
# The witness is ordinary counts. Put the first two into the formula: pooling two equal labels
# changes the score, which no decomposable measure allows.

label, pooled = measure.evidence["decomposable"].witness[:2]
print(label, kinked_recall(*label))
print(pooled, kinked_recall(*pooled))

# %%
# For recall, micro equals the mean of the labels weighted by their positives. We try that
# identity on ever more rows of two labels, one common and one rare, with 80% of the
# predictions right.

rng = np.random.default_rng(0)
truth = rng.random((100_000, 2)) < [0.3, 0.1]
predicted = truth ^ (rng.random(truth.shape) < 0.2)
sizes = np.geomspace(1000, len(truth), 150).astype(int)

fig, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, name in zip(axes, ["recall", "kinked_recall"], strict=True):
    micro, weighted = (
        np.array([agg.score(truth[:n], predicted[:n], name, operator) for n in sizes])
        for operator in ("micro", "weighted")
    )
    ax.plot(sizes, micro, linewidth=3, label="micro")
    ax.plot(sizes, weighted, "--", label="mean weighted by positives")
    ax.fill_between(sizes, micro, weighted, color="tab:red", alpha=0.15, label="the identity fails")
    verdict = "decomposable" if agg.get_measure(name).decomposable else "not decomposable"
    ax.set(xscale="log", xlabel="Rows", title=f"{name}: {verdict}")
axes[0].set_ylabel("Score")
axes[0].legend(loc="lower right")
plt.show()

# %%
# A check on a small data set would have passed, and so would one on a large data set. The two
# numbers part only while the pooled cells have 2000 positives and one of the labels does not.

agg.unregister_measure("kinked_recall")
