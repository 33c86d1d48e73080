"""
Should I average my folds, or pool them?
========================================

With few positives, a small fold often has none, and its F1 is then 0 or undefined. The mean over
folds changes with the number of folds, although the models hardly change. Adding the folds' counts
first gives one F1 over all the samples.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import sklearn_aggmetrics as agg

X, y = make_classification(200, 4, weights=[0.88], class_sep=1.2, random_state=0)
n_folds = [2, 5, 10, 20, 50, 100, 200]
pooled, as_zero, left_out = [], [], []
for n_splits in n_folds:
    cv = KFold(n_splits, shuffle=True, random_state=0)
    folds = agg.cross_val_counts(GaussianNB(), X, y, cv=cv)
    pooled.append(sum(folds).compute("f1"))
    as_zero.append(np.mean([fold.compute("f1", undefined=0) for fold in folds]))
    left_out.append(np.nanmean([fold.compute("f1", undefined="exclude") for fold in folds]))

fig, ax = plt.subplots(layout="constrained")
ax.plot(n_folds, pooled, "o-", linewidth=2.5, label="pooled counts")
ax.plot(n_folds, left_out, "s--", label="mean of folds, undefined left out")
ax.plot(n_folds, as_zero, "^--", label="mean of folds, undefined as 0")
ax.set(xscale="log", xlabel="Number of folds (200 is leave-one-out)", ylabel="F1", ylim=(0, 1))
ax.set_xticks(n_folds, n_folds)
ax.minorticks_off()
ax.set_title(f"The same 200 samples, {y.sum()} of them positive")
ax.legend()
plt.show()

# %%
# ``cross_val_score(..., scoring="f1").mean()`` is the lowest curve. The same fits also give any
# other measure, for each class:

print(sum(folds).compute("precision", None))
