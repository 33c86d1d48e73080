"""
How do I tune a model of ordered classes?
=========================================

These generated ratings run from 1 to 5, and most are 3. Accuracy charges the same for every error,
so it favours a model that stays in the middle. Quadratic kappa charges by the square of the
distance between the classes, and allows for agreement by chance.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV, train_test_split

import sklearn_aggmetrics as agg

X, quality = make_regression(4000, 6, n_informative=6, noise=150, random_state=0)
y = 1 + np.digitize(quality, np.quantile(quality, [0.04, 0.2, 0.8, 0.96]))
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
grid = {"C": [0.003, 0.03, 0.3, 3], "class_weight": [None, "balanced"]}

# %%
# A measure of the whole confusion matrix has no average, so its scoring string has no suffix.

_, axes = plt.subplots(1, 2, figsize=(8, 4.4), layout="constrained")
models = {}
for ax, scoring in zip(axes, ["accuracy", "quadratic_kappa"], strict=True):
    search = GridSearchCV(LogisticRegression(max_iter=500), grid, scoring=scoring)
    y_pred = search.fit(X_train, y_train).predict(X_test)
    models[f"by {scoring}"] = agg.IndicatorMatrix(y_test, y_pred)
    ConfusionMatrixDisplay.from_predictions(y_test, y_pred, ax=ax, cmap="Blues", colorbar=False)
    ax.set_title(f"Tuned by {scoring}")
plt.show()

# %%
# On held-out data, ``compare`` tells which differences are more than chance.

print(agg.compare(models, ["quadratic_kappa", "macro_mae", "accuracy"], random_state=0))
