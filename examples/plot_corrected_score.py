"""
How much does the best score of a search overstate?
===================================================

The more candidates a search tries, the more its winner owes to luck. The best cross-validated
score never falls as candidates are added, though the score on new data may. The corrected score
takes the luck out, from the same fits. Even one candidate is optimistic, since its threshold is
chosen too.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import sklearn_aggmetrics as agg

X, y = make_classification(10_300, 10, n_informative=4, weights=[0.8], flip_y=0.05, random_state=0)
X, X_new, y, y_new = X[:300], X[300:], y[:300], y[300:]
grid = {"max_depth": range(2, 9), "min_samples_leaf": range(1, 16), "max_features": range(2, 9)}

sizes, best, corrected, held_out = [1, 3, 10, 30, 100], [], [], []
for n_iter in sizes:
    tree = DecisionTreeClassifier(random_state=0)
    search = agg.MeasureSearchCV(tree, grid, tune_threshold=True, n_iter=n_iter, random_state=0)
    search.fit(X, y)
    interval = search.corrected_score()
    best.append(search.best_score_)
    corrected.append([interval.estimate, interval.low, interval.high])
    held_out.append(search.score(X_new, y_new))

estimate, low, high = np.transpose(corrected)
fig, ax = plt.subplots(layout="constrained")
ax.plot(sizes, best, "s--", color="C1", label="best_score_")
ax.plot(sizes, estimate, "o-", color="C0", label="corrected_score(), with its 95% interval")
ax.fill_between(sizes, low, high, color="C0", alpha=0.15, linewidth=0)
ax.plot(sizes, held_out, "^:", color="black", label="the winner on 10,000 new samples")
ax.set(xscale="log", xlabel="Number of candidates", ylabel="F1", title="A search on 300 samples")
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.legend(loc="lower right")
plt.show()

# %%
# The stored predictions also show how little separates the leading candidates. Where the interval
# from ``low`` to ``high`` includes 0, these samples can't tell a candidate from the best:

print(search.rank().drop(columns="params").head().round(3))
