"""
Quickstart
==========

Write what a classifier earns as a formula, choose the model and its threshold by that formula,
and report the result on held-out data.
"""

from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split

import sklearn_aggmetrics as agg


def profit(tp, fp, fn, tn):
    """Each fraud that is caught saves 95, and each false alarm costs 5. Per transaction."""
    return (95 * tp - 5 * fp) / (tp + fp + fn + tn)


measure = agg.register_measure("profit", profit)
print(f"Inferred: greater is better = {measure.greater_is_better}.")
print(f"On true probabilities, the best threshold is {measure.bayes_threshold():.2f}.\n")

X, y = make_classification(20_000, weights=[0.96], flip_y=0.005, random_state=3)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

grid = {"class_weight": [None, "balanced"]}
searches = {
    "Chosen by accuracy": GridSearchCV(LogisticRegression(), grid),
    "Chosen by profit": GridSearchCV(LogisticRegression(), grid, scoring="profit"),
    "Chosen by profit, with a threshold for at least 50% precision": agg.MeasureSearchCV(
        LogisticRegression(),
        grid,
        measure="profit",
        tune_threshold=True,
        at_least={"precision": 0.5},
    ),
}
for title, search in searches.items():
    y_pred = search.fit(X_train, y_train).predict(X_test)
    measures = ["profit", "precision", "recall"]
    report = agg.evaluate(y_test, y_pred, measures, confidence_level=0.95, random_state=0)
    print(f"{title}:\n{report}\n")
