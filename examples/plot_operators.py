"""
Why do micro, macro and weighted differ?
========================================

One model has three F1 scores. All three summarize the same one-vs-rest counts. A plot of each
class's value against its support shows which classes each average depends on most.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import sklearn_aggmetrics as agg

shares = 0.6 ** np.arange(9)
X, y = make_classification(
    6000,
    n_informative=8,
    n_classes=9,
    n_clusters_per_class=1,
    weights=list(shares / shares.sum()),
    flip_y=0,
    random_state=0,
)
y_pred = cross_val_predict(LogisticRegression(max_iter=500), X, y)

fig, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, measure in zip(axes, ["f1", "specificity"], strict=True):
    agg.OperatorDisplay.from_predictions(y, y_pred, measure, ax=ax)
plt.show()

# %%
# Macro is the mean height of the points, so the rare classes, which the model tends to miss,
# pull macro F1 down. Weighted is closer to the points on the right. Micro F1 weights a class by
# how often it is true or predicted, which here is almost the same as its support.
#
# For specificity the pattern is reversed. A rare class is seldom predicted, so it scores almost 1.
# Micro weights a class by its negatives. Every class has many, so micro stays close to macro.
# Weighted is pulled down by the common classes, which get most of the false positives.
