"""
Should each label have its own threshold?
=========================================

A model is seldom sure of a rare label, so at a threshold of 0.5 it hardly ever predicts one. Here
we tune a threshold for each label on out-of-fold scores, and judge the result on a test set.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier

import sklearn_aggmetrics as agg

rng = np.random.default_rng(0)
shares = {"common": 0.45, "frequent": 0.2, "rare": 0.06, "very rare": 0.02}
X = rng.normal(size=(8000, 4))
causes = X + rng.normal(size=X.shape)
Y = pd.DataFrame(causes, columns=list(shares)).rank(pct=True) > 1 - pd.Series(shares)
X_train, X_test, Y_train, Y_test = train_test_split(X, Y, test_size=0.5, random_state=0)

base = OneVsRestClassifier(LogisticRegression())
model = agg.PerLabelThresholdClassifierCV(base, measure="f1", operator="macro")
model.fit(X_train, Y_train)
print(pd.Series(model.thresholds_, Y.columns).round(2))

# %%
# On the left, each label's F1 peaks at a different threshold. On the right is what the tuned
# thresholds give on the test set.

fig, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
agg.ThresholdDisplay.from_estimator(model.estimator_, X_train, Y_train, "f1", "macro", ax=left)
left.set(title="Training set")

results = {}
for name, classifier in {"threshold 0.5": model.estimator_, "tuned thresholds": model}.items():
    im = agg.IndicatorMatrix(Y_test, classifier.predict(X_test))
    results[f"{name}: macro {im.compute('f1', 'macro'):.3f}"] = im.compute("f1", None)
pd.DataFrame(results).plot.bar(ax=right, rot=0, color=["0.7", "0.25"])
right.set(title="Test set", xlabel="", ylabel="f1")
plt.show()

# %%
# The rare labels gain most, and macro-F1 with them.
