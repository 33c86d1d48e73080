"""Seeded random Dask queries on a frame whose column p equals its column y."""

import numpy as np
import pandas as pd
import pytest

import sklearn_aggmetrics as agg

N_ROWS = 240


def table():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, N_ROWS)
    columns = {"y": y, "p": y, "k": rng.integers(0, 150, N_ROWS), "tie": rng.integers(0, 9, N_ROWS)}
    # Columns that no query needs make Dask join the partitions of a Parquet read.
    unused = {f"unused{at}": rng.random(N_ROWS) for at in range(4)}
    return pd.DataFrame(columns | unused)


def write_parquet(folder):
    for at, part in table().groupby(np.arange(N_ROWS) // 60):
        part.to_parquet(folder / f"part.{at}.parquet")
    return folder


def keys(npartitions):
    import dask.dataframe as dd

    shuffled = np.random.default_rng(1).permutation(150)
    return dd.from_pandas(pd.DataFrame({"k": shuffled}), npartitions=npartitions)


def perfect(part):
    return part["p"] + 0


def sorted_part(part):
    return part.sort_values("k", kind="stable")


REORDERING = {
    "merge": lambda d: d.merge(keys(4), on="k"),
    "broadcast merge": lambda d: d.merge(keys(2), on="k", broadcast=True),
    "merge with one partition": lambda d: keys(1).merge(d, on="k"),
    "shuffle": lambda d: d.shuffle("k"),
    "shuffle by tasks": lambda d: d.shuffle("tie", shuffle_method="tasks"),
    "sort": lambda d: d.sort_values("tie"),
    "sort one partition": lambda d: d.repartition(npartitions=1).sort_values("tie"),
    "set_index": lambda d: d.assign(at=d.tie).set_index("at"),
    "drop_duplicates": lambda d: d.drop_duplicates("k"),
    "drop_duplicates into one": lambda d: d.drop_duplicates("k", split_out=1),
    "groupby": lambda d: d.assign(key=d.k).groupby("key").max(),
}
KEEPING_ORDER = {
    "filter": lambda d: d[d.k > 10],
    "filter by isin": lambda d: d[d.tie.isin([0, 1, 2, 4, 5, 7, 8])],
    "filter by a mean": lambda d: d[d.k > d.k.mean() / 8],
    "select": lambda d: d[["y", "p", "k", "tie"]],
    "assign a prediction": lambda d: d.assign(p=d.map_partitions(perfect)),
    "sort each partition": lambda d: d.map_partitions(sorted_part),
    "repartition": lambda d: d.repartition(npartitions=3),
}
STEPS = REORDERING | KEEPING_ORDER

# Each takes a frame and the name of a column.
OF_ONE_FRAME = {
    "column": lambda d, name: d[name],
    "arithmetic": lambda d, name: d[name] * 1,
    "mapped": lambda d, name: d.map_partitions(lambda part: part[name]),
}
APART = {
    "values": lambda d, name: d[name].values,
    "array with lengths": lambda d, name: d[name].to_dask_array().compute_chunk_sizes(),
    "mapped array": lambda d, name: d.map_partitions(lambda part: part[name]).to_dask_array(),
    "computed": lambda d, name: d[name].compute().to_numpy(),
    "repartitioned": lambda d, name: d[name].repartition(npartitions=1),
}
FORMS = OF_ONE_FRAME | APART


def errors(call, take):
    """Return how far a perfect model is from 1, where a wrong pair of any two arguments shows."""
    y, p = take("y"), take("p")
    if call == "score":
        return 1 - agg.score(y, p, "accuracy")
    if call == "by":
        # The mean selection rate is 1 only where a segment has one class.
        report = agg.evaluate(y, p, ["accuracy", "selection_rate"], by={"y": take("y")})
        return (1 - report.to_frame().value).sum()
    # Class 0 alone has the weight 0, and is masked.
    extra = {call: take("y") if call == "sample_weight" else take("y") > 0}
    cells = agg.Counts.from_predictions(y, p, labels=range(4), **extra).to_frame()
    return cells.tp[0] + cells.fp.sum()


def check_random_query(seed, parquet):
    """Check that a perfect model is found perfect, or is refused for a reason."""
    import dask.dataframe as dd

    rng = np.random.default_rng(seed)
    frame = dd.read_parquet(parquet) if rng.random() < 0.6 else dd.from_pandas(table(), 4)
    steps = rng.choice(list(STEPS), rng.integers(1, 4), replace=False).tolist()
    for step in steps:
        frame = STEPS[step](frame)
    is_persisted = rng.random() < 0.15
    frame = frame.persist() if is_persisted else frame
    call = rng.choice(["score", "by", "sample_weight", "mask"]).item()
    forms = [rng.choice(list(OF_ONE_FRAME)).item() for _ in range(3)]
    if rng.random() < 0.5:
        for at in rng.choice(2 if call == "score" else 3, rng.integers(1, 3), replace=False):
            forms[at] = rng.choice(list(APART)).item()
    if forms[:2] == ["computed"] * 2:  # no one can tell where those came from
        forms[0] = "column"
    query = f"{steps}, persisted={is_persisted}, {call} of {forms}"
    remaining = iter(forms)

    def take(name):
        try:
            return FORMS[next(remaining)](frame, name)
        except AssertionError:
            pytest.skip(f"Dask's own optimizer fails on {query}")

    try:
        found = errors(call, take)
    except ValueError as error:
        if "persist" not in str(error):
            raise
        is_reordered = not is_persisted and REORDERING.keys() & set(steps)
        assert is_reordered, f"Refused: {query}"
        assert APART.keys() & set(forms), f"Refused: {query}"
        return "refused"
    assert found == 0, query
    return "perfect"
