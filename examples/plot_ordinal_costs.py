"""
How do I tune a model when some mistakes cost more?
===================================================

We grade the progress of diabetes as mild, moderate or severe. Each grade too low costs five times
as much as each grade too high. A cost matrix says so, and ``make_cost_scorer`` tunes by it.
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

grades = ["mild", "moderate", "severe"]
costs = pd.DataFrame([[0, 1, 2], [5, 0, 1], [10, 5, 0]], index=grades, columns=grades)

X, progress = load_diabetes(return_X_y=True)
y = np.array(grades)[np.digitize(progress, [110, 210])]
X_train, X_test, y_train, y_test = train_test_split(
    scale(X), y, test_size=0.4, stratify=y, random_state=0
)

# %%
# The search tries class weights that lean more and more towards the higher grades.

leanings = [dict(zip(grades, step ** np.arange(3), strict=True)) for step in (1, 1.5, 2, 3, 5)]
scorers = {"accuracy": "accuracy", "cost": agg.make_cost_scorer(costs)}

fig, axes = plt.subplots(1, 2, figsize=(8, 4.8), sharey=True, layout="constrained")
recalls = {}
for ax, (name, scorer) in zip(axes, scorers.items(), strict=True):
    search = GridSearchCV(LogisticRegression(), {"class_weight": leanings}, scoring=scorer)
    y_pred = search.fit(X_train, y_train).predict(X_test)
    im = agg.IndicatorMatrix(y_test, y_pred, "ordinal", labels=grades)
    recalls[f"tuned by {name}"] = im.compute("recall", None)
    ConfusionMatrixDisplay.from_predictions(
        y_test, y_pred, labels=grades, ax=ax, cmap="Blues", colorbar=False
    )
    ax.set_title(f"Tuned by {name}\naccuracy {im.accuracy():.2f}, mean cost {im.cost(costs):.2f}")
axes[1].set_ylabel("")
plt.show()

# %%
# Tuning by cost moves errors from below the diagonal to above it. With ``task="ordinal"`` each
# label asks "is it above this grade?", so recall shows how many of the worse cases are caught.

print(pd.DataFrame(recalls).round(2))
