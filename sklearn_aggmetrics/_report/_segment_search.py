"""The search of ``find_weak_segments``: conditions on features, and their likeliest combinations.

It knows a measure only by how much each row harms it, and proves nothing.
"""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._progress import progress
from .._typing import Array, Bools, Codes, Floats
from ..exceptions import brief

_QUANTILES = [0.1, 0.25, 0.5, 0.75, 0.9]
_FEW_VALUES = 10  # a numeric column with no more is taken value by value
_MOST_CELLS = 2**16  # of one combination of columns
_BEST_OF_A_COMBINATION, _MOST_CANDIDATES = 50, 2000
_LEAST_MERIT = -1.0  # pure noise leaves a few candidates above this
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")

Segment = tuple[tuple[int, int], ...]  # the position of each feature, and of its condition
Candidate = tuple[float, float, Segment]  # minus the merit, the penalty and the segment


class Feature(NamedTuple):
    """A column as bins, and the conditions that the bins can tell, the most useful first."""

    name: Hashable
    bins: Codes  # of each row
    conditions: list[Any]  # each a value, an Interval, or None for a missing value
    # Which bins meet each condition. None if bin k meets condition k, and later bins meet none.
    ranges: Floats | None = None

    def meets(self, at: int) -> Bools:
        return np.asarray(
            self.bins == at if self.ranges is None else self.ranges[at, self.bins] > 0
        )

    def describe(self, at: int) -> str:
        name = self.name if isinstance(self.name, str) else f"column {self.name}"
        condition = self.conditions[at]
        if condition is None:
            return f"{name} is missing"
        if self.ranges is None:
            return f"{name} = {repr(condition) if isinstance(condition, str) else condition}"
        if condition.closed_left:
            return f"{name} <= {condition.right}"
        if self.ranges[at, -2]:
            return f"{name} > {condition.left}"
        return f"{condition.left} < {name} <= {condition.right}"


def read_feature(name: Hashable, column: "pd.Series[Any]", sizes: Floats, min_size: int) -> Feature:
    """Bin a column. ``sizes`` are the numbers of samples that the rows stand for."""
    if isinstance(column.dtype, pd.PeriodDtype) and column.nunique() > _FEW_VALUES:
        column = column.dt.to_timestamp()
    elif str(column.dtype).startswith(("date32", "date64")):  # an Interval can't hold Arrow's dates
        column = column.astype(object)
    kind = infer_dtype(column) if column.dtype == object else None
    if kind in (*_NUMBERS, "date", "datetime") and column.nunique() > _FEW_VALUES:
        column = pd.to_numeric(column) if kind in _NUMBERS else pd.to_datetime(column)
    if column.dtype.kind in "iufmM" and column.nunique() > _FEW_VALUES:
        return _by_quantiles(name, column)
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise ValueError(
            f"The column {brief(name)} of features holds collections. Drop it, or give each "
            "sample one number, string or date."
        ) from error
    # Rare values get no condition, so a column of identifiers has none. Missing ones come first.
    totals = np.bincount(codes + 1, sizes)
    common = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals >= min_size)]
    bins = np.full(len(totals), len(common), dtype=np.min_scalar_type(len(common)))
    bins[common] = np.arange(len(common))
    conditions = values.take(common[common > 0] - 1).tolist()
    if 0 in common:
        conditions.insert(int(bins[0]), None)
    return Feature(name, bins[codes + 1], conditions)


def _by_quantiles(name: Hashable, column: "pd.Series[Any]") -> Feature:
    """Make a condition of each run of neighbouring bins. The last bin is the missing values."""
    is_time = column.dtype.kind in "mM"
    ends = [column.min(), column.max()] if is_time else [-np.inf, np.inf]
    known = column.dropna() if is_time else column[(column.abs() < np.inf).fillna(False)]
    cuts = known.quantile(_QUANTILES, interpolation="lower").drop_duplicates().tolist()
    if column.dtype.kind == "f" and len(cuts) > 1:  # short numbers, which the text gives in full
        digits = 1 - math.floor(math.log10(np.diff(cuts).min()))
        cuts = [round(cut + 0.49 / 10**digits, digits) for cut in cuts]  # up, so ties stay below
    bins = np.zeros(len(column), dtype=np.uint8)
    for cut in np.array(cuts, dtype=np.uint64) if column.dtype.kind == "u" else cuts:
        bins += (column > cut).to_numpy(dtype=bool, na_value=False)
    edges, n_bins = [ends[0], *cuts, ends[1]], len(cuts) + 1
    bins[column.isna().to_numpy()] = n_bins

    runs = [run for run in itertools.combinations(range(n_bins + 1), 2) if run != (0, n_bins)]
    runs.sort(key=lambda run: run[0] > 0 and run[1] < n_bins)  # those with one open end first
    conditions = [pd.Interval(edges[a], edges[b], "right" if a else "both") for a, b in runs]
    ranges = [[a <= at < b for at in range(n_bins + 1)] for a, b in [(n_bins, np.inf), *runs]]
    return Feature(name, bins, [None, *conditions], np.array(ranges, dtype=np.float64))


def rows_in(segment: Segment, features: list[Feature]) -> Bools:
    return np.asarray(np.all([features[at].meets(own) for at, own in segment], axis=0))


def evidence(inside: Array, among: Array) -> Floats:
    """Approximate the log likelihood ratio that a segment is worse than the rest of some rows.

    ``inside`` and ``among`` are sums of the tallies of ``search``. The absolute harm measures the
    variance, so a sample that the measure ignores, as recall does a negative, adds none.
    """
    with np.errstate(all="ignore"):
        share = inside[1] / among[1]
        excess = inside[0] - share * among[0]
        found = excess**2 / (2 * inside[1] * (1 - share))
    return np.where((excess > 0) & (share < 1 - 1e-9), found, 0.0)


def search(
    features: list[Feature], tallies: Floats, found: Iterable[Candidate]
) -> Iterator[Segment]:
    """Yield some of the segments found, each the likeliest to be weak outside the earlier ones.

    ``tallies`` are each row's harm and its absolute value, in a unit that makes the squares sum to
    the same as the absolute values. Held-out samples do no harm, but count in a segment's size.
    """
    queue = heapq.nsmallest(_MOST_CANDIDATES, found)
    among = tallies.sum(axis=1)
    while queue:
        _, penalty, segment = heapq.heappop(queue)
        is_inside = rows_in(segment, features)
        inside = tallies @ is_inside
        merit = float(evidence(inside, among)) - penalty
        if merit <= _LEAST_MERIT:
            continue
        if queue and merit < -queue[0][0] - 1e-9:  # an earlier segment has explained part of it
            heapq.heappush(queue, (-merit, penalty, segment))
            continue
        yield segment
        tallies, among = tallies * ~is_inside, among - inside


def scan(
    features: list[Feature],
    tallies: Floats,
    sizes: Floats,
    max_conditions: int,
    min_size: int,
    verbose: int,
) -> Iterator[Candidate]:
    """Yield each segment, unless a wider one has more merit."""
    useful = [at for at, feature in enumerate(features) if feature.conditions]
    orders = range(1, min(max_conditions, len(useful)) + 1)
    combinations = [own for order in orders for own in itertools.combinations(useful, order)]
    rows = np.flatnonzero(tallies[1])
    searched = [feature._replace(bins=feature.bins[rows]) for feature in features]
    tallies, among, total = tallies.take(rows, axis=1), tallies.sum(axis=1), sizes.sum()
    # The most merit of each segment or of a wider one. The widest, all the data, has none.
    best: dict[tuple[int, ...], Array] = {(): np.array(_LEAST_MERIT)}
    job = "find_weak_segments"
    for columns in progress(combinations, len(combinations), "combinations", verbose, job):
        sums = _sums([searched[at] for at in columns], tallies)
        # The more segments there are of a kind, the better the best one looks by chance. The
        # factors balance a missed condition against a needless one; the level is not at stake.
        n_alike = math.comb(len(useful), len(columns))
        penalty = 0.7 * math.log(sums[0].size) + 0.3 * math.log(n_alike)
        merits = evidence(sums, among) - penalty
        wider = np.full(merits.shape, _LEAST_MERIT)
        for axis in range(len(columns)):
            parent = np.expand_dims(best[columns[:axis] + columns[axis + 1 :]], axis)
            wider = np.maximum(wider, parent[tuple(map(slice, merits.shape))])
        if (merits > wider).any():  # which is rare, so the sizes are counted only now
            [n_inside] = _sums([features[at] for at in columns], sizes[None])
            merits[np.minimum(n_inside, total - n_inside) < min_size] = -np.inf
        if len(columns) < max_conditions:
            best[columns] = np.maximum(merits, wider).astype(np.float32)
        kept = np.flatnonzero(merits > wider)
        for at in kept[np.argsort(-merits.flat[kept])[:_BEST_OF_A_COMBINATION]]:
            conditions = map(int, np.unravel_index(at, merits.shape))
            yield -merits.flat[at], penalty, tuple(zip(columns, conditions, strict=True))


def _sums(features: list[Feature], tallies: Floats) -> Floats:
    """Sum the tallies for each combination of conditions, with an axis for each feature."""
    most = round(_MOST_CELLS ** (1 / len(features)))
    keys, shape = np.zeros(tallies.shape[1], dtype=np.intp), []
    for _, bins, conditions, ranges in features:
        size = min(len(conditions), most) + 1 if ranges is None else ranges.shape[1]
        keys *= size
        keys += np.minimum(bins, most) if ranges is None and len(conditions) > most else bins
        shape.append(size)
    sums: Array = np.array([np.bincount(keys, own, math.prod(shape)) for own in tallies])
    sums = sums.reshape(-1, *shape)
    for feature in features:  # each step moves the first feature's axis to the end
        sums = np.moveaxis(sums, 1, -1)
        sums = sums[..., :-1] if feature.ranges is None else sums @ feature.ranges[:most].T
    return sums
