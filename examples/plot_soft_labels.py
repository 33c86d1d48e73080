"""
How do I score against annotators who disagree?
===============================================

A majority vote hides how close each vote was. With ``tnorm=`` the vote shares are the truth. Here
we simulate ten annotators who often confuse cats and lynxes.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import sklearn_aggmetrics as agg

rng = np.random.default_rng(0)
classes = ["cat", "lynx", "truck"]
centres = np.array([[0, 0], [1.3, 0], [0, 6]])
X = centres[rng.choice(3, 4000, p=[0.4, 0.25, 0.35])] + rng.normal(size=(4000, 2))
belief = softmax(-((X[:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)
shares = rng.multinomial(10, belief) / 10

model = LogisticRegression().fit(X[:2000], shares[:2000].argmax(axis=1))
y_true = pd.DataFrame(shares[2000:], columns=classes)
y_pred = pd.DataFrame(model.predict_proba(X[2000:]), columns=classes)

# %%
# We score each class against the majority, and then against the shares under each t-norm.

scores = {"majority vote": agg.score(y_true.idxmax(axis=1), y_pred, "f1", None)}
for tnorm in ["product", "godel", "lukasiewicz"]:
    scores[tnorm] = agg.score(y_true, y_pred, "f1", None, tnorm=tnorm)
    print(f"{tnorm}: marginal defect {agg.marginal_defect(tnorm)}")

fig, ax = plt.subplots(layout="constrained")
pd.DataFrame(scores).plot.bar(ax=ax, rot=0, width=0.8)
ax.set(xlabel="", ylabel="F1", ylim=(0, 1.05), title="The majority vote hides the disagreement")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
ax.get_legend().remove()
plt.show()

# %%
# All annotators agree on trucks, so the four scores agree too. On cats and lynxes, the majority
# vote makes the model look better than the other scores do. The product t-norm gives the expected
# counts between one random annotator and one label drawn from the model's probabilities. It is the
# only one of the three with a marginal defect of 0, which means that a class's support does not
# depend on the model.
