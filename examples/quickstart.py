"""
Quickstart
==========

Register a formula, see what kind of measure it is, tune a pipeline by its scoring string,
and print the measures under every operator.
"""

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_aggmetrics as agg


def cost_accuracy(tp, fp, fn, tn):
    """Accuracy in which a miss costs five false alarms."""
    return 1 - (5 * fn + fp) / (tp + fp + fn + tn)


measure = agg.register_measure("cost_accuracy", cost_accuracy)
print(f"What was inferred about {measure.name}:\n{measure.summary()}\n")

# Three yes-or-no questions about each handwritten digit.
X, digit = load_digits(return_X_y=True)
Y = pd.DataFrame({"even": digit % 2 == 0, "above six": digit > 6, "eight": digit == 8}).astype(int)
X_train, X_test, Y_train, Y_test = train_test_split(X, Y, random_state=0)

pipeline = make_pipeline(StandardScaler(), MultiOutputClassifier(LogisticRegression(max_iter=500)))
weight = "multioutputclassifier__estimator__class_weight"
grid = {weight: [{0: 1, 1: positive} for positive in (1, 10, 100)]}
search = GridSearchCV(pipeline, grid, scoring="cost_accuracy_weighted", cv=3).fit(X_train, Y_train)
print(f"Best class weights by 'cost_accuracy_weighted': {search.best_params_[weight]}")
print(f"Its cross-validated score: {search.best_score_:.4f}\n")

# A row with no true label has no recall: leave such values out of the means.
im = agg.IndicatorMatrix(Y_test, search.predict(X_test))
print("On held-out data, with undefined values left out of each mean:")
print(im.report(undefined="exclude").round(4))
