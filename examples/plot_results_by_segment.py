"""
When and where does my model fail?
==================================

A model's recall drops in one region on 15 March. One call gives the recall of each region on each
day, with intervals that tell the drop from the noise of a day.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import sklearn_aggmetrics as agg

rng = np.random.default_rng(0)
n_samples = 40_000
day = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(21, size=n_samples), "D")
log = pd.DataFrame({"day": day, "region": rng.choice(["north", "south"], n_samples)})
log["y"] = rng.random(n_samples) < 0.2
is_broken = (log.region == "south") & (log.day >= "2026-03-15")
log["p"] = rng.random(n_samples) < np.where(log.y, np.where(is_broken, 0.55, 0.8), 0.05)

options = {"confidence_level": 0.95, "random_state": 0}
agg.evaluate(log.y, log.p, "recall", by=log[["day", "region"]], **options).plot()
plt.show()

# %%
# Keys that are not dates are drawn as sorted dots. The baseline is the best value that a constant
# prediction reaches.

by = {"region": log.region, "period": np.where(log.day < "2026-03-15", "before", "after")}
report = agg.evaluate(log.y, log.p, ["f1", "accuracy"], by=by, baseline=True, **options)
print(report)
report.plot()
plt.show()
