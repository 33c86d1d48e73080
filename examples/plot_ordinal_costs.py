"""
How do I tune a model when some mistakes cost more?
===================================================

We classify the progress of diabetes as mild, moderate or severe. Predicting one class too low costs
five times as much as one class too high. A cost matrix says so: ``make_cost_scorer`` tunes a model
by it, and ``MinCostClassifier`` makes each decision by it.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import scale

import sklearn_aggmetrics as agg

classes = ["mild", "moderate", "severe"]
costs = pd.DataFrame([[0, 1, 2], [5, 0, 1], [10, 5, 0]], index=classes, columns=classes)

X, progress = load_diabetes(return_X_y=True)
y = np.array(classes)[np.digitize(progress, [110, 210])]
X_train, X_test, y_train, y_test = train_test_split(
    scale(X), y, test_size=0.4, stratify=y, random_state=0
)

# %%
# The searches try class weights that favour the severe classes more and more.
# ``MinCostClassifier`` needs no search: it works from the unweighted probabilities.

weights = [dict(zip(classes, step ** np.arange(3), strict=True)) for step in (1, 1.5, 2, 3, 5)]
grid = {"class_weight": weights}
models = {
    "Tuned by accuracy": GridSearchCV(LogisticRegression(), grid, scoring="accuracy"),
    "Tuned by cost": GridSearchCV(LogisticRegression(), grid, scoring=agg.make_cost_scorer(costs)),
    "Least expected cost": agg.MinCostClassifier(LogisticRegression(), costs),
}

fig, axes = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
recalls = {}
for ax, (name, model) in zip(axes, models.items(), strict=True):
    y_pred = model.fit(X_train, y_train).predict(X_test)
    im = agg.IndicatorMatrix(y_test, y_pred, "ordinal", labels=classes)
    recalls[name] = im.compute("recall", None)
    ConfusionMatrixDisplay.from_predictions(
        y_test, y_pred, labels=classes, ax=ax, cmap="Blues", colorbar=False
    )
    ax.set_title(f"{name}\naccuracy {im.accuracy():.2f}, mean cost {im.cost(costs):.2f}")
for ax in axes[1:]:
    ax.set_ylabel("")
plt.show()

# %%
# Using the costs moves errors from below the diagonal to above it. With ``task="ordinal"`` each
# label asks "is it above this class?", so recall shows how many of the worse cases are caught.

print(pd.DataFrame(recalls).round(2))
