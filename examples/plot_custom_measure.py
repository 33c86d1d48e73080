"""
How do I tune a model by my own measure?
========================================

Here a missed positive costs five times as much as a false alarm. We write that as a formula,
register it, and give its name to ``GridSearchCV``.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import sklearn_aggmetrics as agg


def cost_accuracy(tp, fp, fn, tn):
    return 1 - (5 * fn + fp) / (tp + fp + fn + tn)


measure = agg.register_measure("cost_accuracy", cost_accuracy, overwrite=True)
print(measure.summary())

# %%
# The search tries weights for the positive class, and scores each by our measure and by accuracy.

X, y = make_classification(6000, weights=[0.85], class_sep=0.7, flip_y=0.03, random_state=1)
weights = np.geomspace(0.5, 32, 13)
search = GridSearchCV(
    LogisticRegression(),
    {"class_weight": [{0: 1, 1: weight} for weight in weights]},
    scoring=["cost_accuracy", "accuracy"],
    refit="cost_accuracy",
).fit(X, y)

fig, ax = plt.subplots(layout="constrained")
for name in search.scoring:
    scores = search.cv_results_[f"mean_test_{name}"]
    (line,) = ax.plot(weights, scores, marker=".", label=name)
    ax.plot(weights[scores.argmax()], scores.max(), "*", color=line.get_color(), markersize=16)
ax.set(xscale="log", xlabel="Weight of the positive class", ylabel="Cross-validated score")
ax.set_xticks(weights[::2], [f"{weight:g}" for weight in weights[::2]])
ax.set_title("Each measure picks its own model (★)")
ax.legend()
plt.show()
# sphinx_gallery_start_ignore
agg.unregister_measure("cost_accuracy")
# sphinx_gallery_end_ignore

# %%
# Accuracy picks a model that weights both classes about equally. Our measure picks one that gives
# the positives about five times the weight, which matches the costs.
