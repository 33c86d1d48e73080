"""
Can a model that is never right score 0.998?
============================================

Yes. A wrong prediction is still a true negative for all but two classes, so measures that count
true negatives rise with the number of classes. ``diagnose`` says when that is happening.
"""

import matplotlib.pyplot as plt
import numpy as np

import sklearn_aggmetrics as agg


def never_right(n_classes):
    y_true = np.tile(np.arange(n_classes), 5)
    return agg.IndicatorMatrix(y_true, (y_true + 1) % n_classes)


im = never_right(1000)
print(f"accuracy {im.accuracy()}, label accuracy {im.compute('label_accuracy', 'micro')}")
print(agg.diagnose(im, ["label_accuracy"]))

# %%
# A measure's ``attainable_floor`` gives the micro score of such a model, for any number of classes.
# The dots are the scores of actual models that are never right.

sizes, tried = np.unique(np.geomspace(2, 1000, 80).astype(int)), [2, 3, 10, 30, 100, 1000]
fig, ax = plt.subplots(layout="constrained")
for name in ["specificity", "label_accuracy", "f1", "mcc"]:
    measure = agg.get_measure(name)
    (line,) = ax.plot(sizes, [measure.attainable_floor(size) for size in sizes], label=name)
    scores = [never_right(size).compute(name, "micro") for size in tried]
    ax.plot(tried, scores, "o", color=line.get_color())
ax.set(xscale="log", xlabel="Number of classes", ylabel="Micro score")
ax.set_xticks(tried, map(str, tried))
ax.set_title("The scores of a model that is never right")
ax.legend()
plt.show()

# %%
# F1 stays at 0, and MCC never rises above 0. Use one of them, or report the score of a model that
# is never right beside your own.
