"""
The average changes the winner: is the difference real?
=======================================================

Two models are scored on the same imbalanced test set. One of them gives the rare classes more
weight. Which is better depends on how the classes are averaged.
:func:`~sklearn_aggmetrics.compare` tells which of the differences are statistically significant.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import sklearn_aggmetrics as agg

X, y = make_classification(
    6000,
    n_informative=8,
    n_classes=4,
    n_clusters_per_class=1,
    weights=[0.65, 0.2, 0.1, 0.05],
    class_sep=0.8,
    random_state=0,
)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=2000, random_state=0)

models = {}
for name, class_weight in {"plain": None, "reweighted": {0: 1, 1: 1.5, 2: 2, 3: 2}}.items():
    model = LogisticRegression(class_weight=class_weight).fit(X_train, y_train)
    models[name] = agg.IndicatorMatrix(y_test, model.predict(X_test))

comparison = agg.compare(
    models, ["recall", "f1", "mcc"], ["micro", "macro", "weighted"], random_state=0
)
print(comparison)

# %%
# Each point is a difference in score, drawn on the side of the better model.

comparison.plot()
plt.show()

# %%
# For recall, the change of winner is real. The plain model gets more samples right, the reweighted
# one does better on the average class, and both differences are significant. The differences in
# macro F1 and macro MCC could be chance. Those in weighted F1 and weighted MCC would each be
# significant on their own, since their intervals exclude 0, but not after the adjustment for
# making nine tests.
