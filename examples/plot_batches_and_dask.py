"""
How do I score data that doesn't fit in memory?
===============================================

Count each batch and add the counts. Here a stream has 20 classes, of which most are rare. The mean
of the batches' macro F1 converges to a wrong value. The sum of their counts gives the same value as
scoring all the samples at once.
"""

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np

import sklearn_aggmetrics as agg

rng = np.random.default_rng(0)
shares = 0.7 ** np.arange(20)
y, guess = rng.choice(20, size=(2, 30_000), p=shares / shares.sum())
p = np.where(rng.random(len(y)) < 0.8, y, guess)

total, running, per_batch = 0, [], []
for batch in np.split(np.arange(len(y)), 300):
    counts = agg.Counts.from_predictions(y[batch], p[batch])
    total += counts
    running.append(total.compute("f1", "macro"))
    per_batch.append(counts.compute("f1", "macro"))

n_batches = np.arange(1, 301)
fig, ax = plt.subplots(layout="constrained")
ax.plot(n_batches, running, label="sum of the counts")
ax.plot(n_batches, np.cumsum(per_batch) / n_batches, label="mean of the batches' values")
ax.axhline(agg.score(y, p, "f1", "macro"), color="black", linestyle=":", label="all at once")
ax.set(xlabel="Batches of 100 samples", ylabel="Macro F1", title="Counts add up; scores don't")
ax.legend()
plt.show()

# %%
# Dask arrays and frames need no loop. They are counted on the active scheduler, which may be a
# cluster, and the true and predicted labels may be chunked differently.

lazy = agg.Counts.from_predictions(da.from_array(y, chunks=4000), da.from_array(p, chunks=7000))
print(lazy == total)
print(lazy.report(["f1", "mcc", "gmean"]).round(3))
