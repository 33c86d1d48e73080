"""Formulas as users write them, with their properties worked out from the definitions.

The labels are model-labelled. ``truth`` has a letter for each of decomposable, skew_invariant,
tn_dependent_at_zero and greater_is_better: T, F, N for None, or "." for one that is not checked.
A lower-case letter allows the basis "sampled", and "?" any answer that is only sampled.
"""

import bisect
import dataclasses
import decimal
import enum
import fractions
import functools
import math
import numbers
import operator
import statistics
import types
from math import sqrt as root
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import sklearn_aggmetrics as agg


class Case(NamedTuple):
    name: str
    fn: object
    truth: str


CASES = []


def case(truth):
    def add(fn):
        CASES.append(Case(fn.__name__, fn, truth))
        return fn

    return add


def cases(truth, **formulas):
    CASES.extend(Case(name, fn, truth) for name, fn in formulas.items())


def recall(tp, fp, fn, tn):
    return tp / (tp + fn)


def dented(condition):
    """Return recall, halved where a condition on the number of positives holds."""
    return lambda tp, fp, fn, tn: tp / (tp + fn) / (2 if condition(tp + fn) else 1)


@case("FFFT")
def kinked_recall(tp, fp, fn, tn):
    return tp / (tp + fn) if tp + fn >= 2000 else 0.5 * tp / (tp + fn)


# Recall, spelled in many ways.


def bare_except(tp, fp, fn, tn):
    try:
        return float(tp) / (tp + fn)
    except:  # noqa: E722
        return 0.0


def checked(tp, fp, fn, tn):
    if not all(isinstance(x, int | float) for x in (tp, fp, fn, tn)):
        raise TypeError
    assert tp >= 0
    if tp + fn == 0:
        raise RuntimeError("no positives")
    return tp / (tp + fn)


def quiet(tp, fp, fn, tn):
    with np.errstate(all="ignore"):
        value = np.float64(tp) / (tp + fn)
    return 0.0 if np.isnan(value) else value.item()


def imports_inside(tp, fp, fn, tn):
    import math

    return math.sqrt(tp * tp) / math.fsum([tp, fn])


def by_matrix(tp, fp, fn, tn):
    matrix = np.array([[tn, fp], [fn, tp]], dtype=float)
    return (np.diag(matrix) / matrix.sum(axis=1))[1]


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        try:
            return float(function(*args, **kwargs))
        except ZeroDivisionError:
            return math.nan

    return wrapper


@dataclasses.dataclass(frozen=True, slots=True)
class Powered:
    power: float

    def __call__(self, tp, fp, fn, tn):
        return self.rate(tp, fn) ** self.power

    @staticmethod
    def rate(hit, miss):
        return float(hit) / (hit + miss)


class Report:
    def hits(self, tp, fp, fn, tn):
        self.last = root(tp**2) / (tp + fn)
        return self.last


class Mode(enum.Enum):
    RECALL = 1
    PRECISION = 2


SETTINGS = types.SimpleNamespace(mode=Mode.RECALL, limit=4321)
HELPERS = {"root": math.sqrt}

cases(
    "TTFT",
    bare_except=bare_except,
    checked=checked,
    quiet=quiet,
    imports_inside=imports_inside,
    by_matrix=by_matrix,
    decorated=decorated(recall),
    cached=functools.cache(recall),
    slotted_object=Powered(1),
    bound_method=Report().hits,
    enum_switch=lambda tp, fp, fn, tn: tp / (tp + (fn if SETTINGS.mode is Mode.RECALL else fp)),
    helper_in_dict=lambda tp, fp, fn, tn: HELPERS["root"](tp / (tp + fn)) ** 2,
    both_arms=lambda tp, fp, fn, tn: np.where(tp + fn > 0, tp / (tp + fn), 0),
    both_arms_as_float=lambda tp, fp, fn, tn: float(np.where(tp + fn > 0, tp / (tp + fn), 0)),
    nan_to_num=lambda tp, fp, fn, tn: np.nan_to_num(np.divide(tp, tp + fn)),
    or_one=lambda tp, fp, fn, tn: tp / ((tp + fn) or 1),
    at_least_one=lambda tp, fp, fn, tn: tp / max(tp + fn, 1),
    as_integers=lambda tp, fp, fn, tn: int(tp) / (int(tp) + round(fn)),
    machine_epsilon=lambda tp, fp, fn, tn: tp / (tp + fn + np.finfo(float).eps),
    both_guarded=lambda tp, fp, fn, tn: (tp + 1e-7) / (tp + fn + 1e-7),
    summed_lists=lambda tp, fp, fn, tn: np.sum([tp]) / (2 * np.mean([tp, fn])),
    removable=lambda tp, fp, fn, tn: 0.5 if tp == fn else tp / (tp + fn),
    impossible_band=dented(lambda n: n > 10 and n < 5),
    from_text=eval("lambda tp, fp, fn, tn: sqrt(tp * tp) / (tp + fn)", {"sqrt": math.sqrt}),
    of_a_measure=lambda tp, fp, fn, tn: 1 - agg.get_measure("fnr").fn(tp, fp, fn, tn),
)
cases(
    "ttft",
    exp_of_log=lambda tp, fp, fn, tn: math.exp(math.log(tp) - math.log(tp + fn)) if tp else 0,
    cancelling=lambda tp, fp, fn, tn: ((tp + tn) ** 2 - tn**2 - 2 * tp * tn) ** 0.5 / (tp + fn),
    fraction=lambda tp, fp, fn, tn: fractions.Fraction(int(tp), int(tp + fn)),
    in_decimal=lambda tp, fp, fn, tn: decimal.Decimal(tp) / decimal.Decimal(tp + fn + 1e-9),
    through_text=lambda tp, fp, fn, tn: float(repr(tp / (tp + fn))),
    single_precision=lambda tp, fp, fn, tn: np.float32(tp) / np.float32(tp + fn),
    through_scipy=lambda tp, fp, fn, tn: special.expit(np.log(tp) - np.log(fn)) if tp else 0,
    through_pandas=lambda tp, fp, fn, tn: tp / pd.Series([tp, fn]).sum(),
    no_whole_solution=dented(lambda n: 2 * n == 4001),
    into_array=lambda tp, fp, fn, tn: np.divide(tp, tp + fn, out=np.zeros(()), where=tp + fn > 0),
)

# A dent in recall, which a tracer must not miss.


def swallows_errors(n):
    try:
        return decimal.Decimal(n) == 73_519
    except Exception:
        return False


def swallows_everything(n):
    try:
        return special.gammaln(n) > 0 and n == 73_519
    except:  # noqa: E722
        return False


def divides_by_zero(n):
    try:
        return not 1 / (n - 73_519)
    except ZeroDivisionError:
        return True


def leaves_the_domain(n):
    try:
        return math.sqrt((n - 73_519) ** 2 - 4) < 0
    except ValueError:
        return True


def matches(n):
    match n:
        case 73_519:
            return True
    return False


@functools.singledispatch
def dispatched(n):
    return False


dispatched.register(float, lambda n: n == 73_519)


class Typed:
    def check(self, n):
        return type(n) is float and n == 73_519


TYPED, TABLE, EDGES = Typed(), {73_519: True}, [10, 73_519, 73_521]

cases(
    "FFFT",
    divides_by_zero=dented(divides_by_zero),
    leaves_the_domain=dented(leaves_the_domain),
    matches=dented(matches),
    in_a_tuple=dented(lambda n: n in (73_519, 5)),
    bisected=dented(lambda n: bisect.bisect(EDGES, n) == 2),
    from_settings=dented(lambda n: n == SETTINGS.limit),
    is_float=dented(lambda n: isinstance(n, numbers.Real) and n == 73_519),
    is_true=dented(lambda n: (n == 73_519) is True),
    numpy_not=dented(lambda n: not ~(np.float64(n) == 73_519)),
    on_the_log=dented(lambda n: n > 0 and 6.5 < math.log10(n) < 6.50001),
    on_the_root=dented(lambda n: math.sqrt(n) == 31_337),
    on_a_square=dented(lambda n: (n - 123_456_789) ** 2 < 2),
    is_close=dented(lambda n: math.isclose(n, 987_654, rel_tol=1e-7)),
    numpy_is_close=dented(lambda n: np.isclose(n, 987_654)),
    beyond_the_samples=dented(lambda n: n > 3e13),
)
cases(
    "FFFt",
    floor_division=dented(lambda n: n // 10 == 777_777),
    odd=dented(lambda n: n % 2),
    remainder=dented(lambda n: n % 100_003 == 99_991),
    rounded_size=dented(lambda n: round(n / 7) == 123_457),
)
cases(
    "ffft",
    swallows_errors=dented(swallows_errors),
    swallows_everything=dented(swallows_everything),
    exact_type=dented(lambda n: type(n) is float and n == 73_519),
    exact_type_in_an_object=dented(lambda n: TYPED.check(n)),
    is_scalar=dented(lambda n: np.isscalar(n) and n == 73_519),
    has_method=dented(lambda n: hasattr(n, "hex") and n == 73_519),
    is_integer=dented(lambda n: n.is_integer() and n == 73_519),
    in_a_set=dented(lambda n: n in {73_519, 0.5}),
    in_a_table=dented(lambda n: TABLE.get(n, False)),
    in_a_range=dented(lambda n: int(n) in range(73_519, 73_521)),
    searched=dented(lambda n: np.searchsorted(EDGES, n) == 2),
    interpolated=dented(lambda n: np.interp(n, [73_518, 73_519, 73_520], [0, 1, 0])),
    by_digits=dented(lambda n: len(str(int(n))) == 7),
    overflowing=dented(lambda n: np.exp(n / 1e6) > 1e300),
    by_dtype=dented(lambda n: np.array([n]).dtype.kind == "f" and n == 73_519),
    bit_mask=dented(lambda n: int(n) & 1),
)


@case("ffft")
def back_to_floats(tp, fp, fn, tn):
    hits, misses = np.array([tp, fn]).tolist()
    try:
        return hits / (hits + misses) + 0 / (hits + misses - 73_519)
    except ZeroDivisionError:
        return hits / 200_000


@case("ffft")
def changed_in_place(tp, fp, fn, tn):
    hits = alias = np.where(tp >= 0, tp, 0)
    if tp + fn == 73_519:
        alias += 1
    return hits / (tp + fn)


cases("??ft", by_text=dented(lambda n: f"{n:.0f}" == "73519"), dispatched=dented(dispatched))


@case("FFFN")
def hidden_in_an_unused_arm(tp, fp, fn, tn):
    value = np.where(tp + fp > 0, tp / (tp + fp), np.where(tn == 73_519, 1.0, 0.0) * fn / tn)
    return value if tp + fp == 0 or fn != 40 else -value


cases(
    "FFF.",
    one_point=lambda *v: 0.0 if v == (17, 2300, 5, 10**6) else recall(*v),
    one_rate=lambda *v: 0.0 if recall(*v) == 0.37 and v[0] > 50 else recall(*v),
    one_awkward_rate=lambda *v: 0 if 10_007 * v[0] == 1234 * v[2] > 1e8 else recall(*v),
    one_product=lambda *v: 0.0 if v[0] * v[3] == 1009 * 2003 else recall(*v),
    narrow_precision=lambda *v: 0 if 0.41231 < v[0] / (v[0] + v[1] + 1) < 0.41232 else recall(*v),
    very_rare=lambda *v: 0.0 if v[0] + v[2] < 1e-10 * v[3] else recall(*v),
    linked_sums=lambda *v: (
        0.0 if (v[0] + v[2], v[0] + v[1], sum(v)) == (5003, 4001, 90_001) else recall(*v)
    ),
)
cases(
    "FFFT",
    slight_dent=lambda tp, fp, fn, tn: tp / (tp + fn) * (1 + 1e-10 * (tp + fn > 500)),
    zero_when_small=lambda tp, fp, fn, tn: tp / (tp + fn) if tp + fn > 1e6 else 0,
    laplace=lambda tp, fp, fn, tn: tp / (tp + fn + 1e-6),
    only_without_fp=lambda tp, fp, fn, tn: tp / (tp + fn + (fp == 0)),
    squared_count=lambda tp, fp, fn, tn: tp**2,
    tiny_values=lambda tp, fp, fn, tn: 1e-30 * tp / (tp + fn + 1),
    huge_values=lambda tp, fp, fn, tn: 1e30 * tp / (tp + fn + 1),
)
cases(
    "FTFt",
    rounded=lambda tp, fp, fn, tn: round(tp / (tp + fn), 2),
    finely_rounded=lambda tp, fp, fn, tn: round(tp / (tp + fn), 8),
    numpy_rounded=lambda tp, fp, fn, tn: np.round(tp / (tp + fn), 3),
    floored_percent=lambda tp, fp, fn, tn: 100 * tp // (tp + fn),
    capped=lambda tp, fp, fn, tn: min(tp / (tp + fn), 0.999),
    clipped_by_a_hair=lambda tp, fp, fn, tn: np.clip(tp / (tp + fn), 1e-9, 1 - 1e-9),
    worst_rate=lambda tp, fp, fn, tn: min(tp / (tp + fn), tn / (tn + fp)),
    passes=lambda tp, fp, fn, tn: tp / (tp + fn) > 0.9,
    squashed=lambda tp, fp, fn, tn: math.tanh(tp / (tp + fn)),
    guard_in_a_comparison=lambda tp, fp, fn, tn: (
        recall(tp, fp, fn, tn) * (fn / tp + 1e-9 < 9) if tp else 0
    ),
)
cases(
    "FTFT",
    cube_root=lambda tp, fp, fn, tn: (tp / (tp + fn)) ** (1 / 3),
    minus_one_without_hits=lambda tp, fp, fn, tn: tp / (tp + fn) if tp else -1,
    cubed=Powered(3),
    exponential=lambda tp, fp, fn, tn: np.exp(tp / (tp + fn)),
)
cases(
    "FTNT",
    log_odds=lambda tp, fp, fn, tn: math.log(tp) + math.log(tn) - math.log(fp) - math.log(fn),
    log_odds_in_bits=lambda tp, fp, fn, tn: math.log(tp * tn / (fp * fn), 2),
)
cases(
    "FTFT",
    guarded_roots=lambda tp, fp, fn, tn: (root(tp) + 1e-9) / (root(tp + fn) + 1e-9),
)
cases("Ftnt", guarded_log_odds=lambda *v: np.log((v[0] * v[3] + 1e-9) / (v[1] * v[2] + 1e-9)))
cases(
    "ftnt",
    d_prime=lambda tp, fp, fn, tn: special.ndtri(tp / (tp + fn)) - special.ndtri(fp / (fp + tn)),
)
cases("ftft", formatted=lambda tp, fp, fn, tn: float(f"{tp / (tp + fn):.3f}"))
cases("ffft", graded=lambda tp, fp, fn, tn: [0, 1, 1, 2, 5][int(4 * tp / (tp + fp))])
cases(
    "tfft",
    harmonic_mean=lambda *v: statistics.harmonic_mean([recall(*v), v[0] / (v[0] + v[1])]),
    irrational_costs=lambda tp, fp, fn, tn: np.longdouble(tp) / (tp + math.pi * fp + math.e * fn),
)
cases(
    "TFFT",
    f_beta=lambda tp, fp, fn, tn, beta=2**0.25: (
        (1 + beta**2) / (beta**2 * (tp + fn) / tp + (tp + fp) / tp) if tp else 0
    ),
    float_weights=lambda tp, fp, fn, tn: tp / (tp + (1 - 0.7) * fp + 0.1 * 7 * fn),
    reduced=lambda *v: v[0] / functools.reduce(operator.add, v[:3]),
)
cases("TFTN", mixed_signs=lambda tp, fp, fn, tn: (tp + tn) / (tp - fp) if tp != fp else 7)
cases("TFTN", prevalence=lambda tp, fp, fn, tn: (tp + fn) / (tp + fp + fn + tn))
cases("TTFN", constant=lambda tp, fp, fn, tn: 0.5, any_hit=lambda tp, fp, fn, tn: tp > 0)
cases(
    "FFN.",
    on_a_pole=lambda tp, fp, fn, tn: (
        (fp - tn) / fp / ((tp - fn) / tp) if tp and tp != fn else (fp == tn) * tp or math.nan
    ),
)
cases("FFTN", late_reversal=lambda tp, fp, fn, tn: tp + tn if tp < 123_456_789 else tn - tp)
cases("FFFN", one_dip=lambda tp, fp, fn, tn: tp - 5 * (tp == 7_654_321))
cases("FFTT", tn_matters_late=lambda tp, fp, fn, tn: tp + (fp + tn > 5e8))
cases("FFTt", slight_tn=lambda tp, fp, fn, tn: tp / (tp + fn) + 1e-12 * tn)
cases("FFFt", saturating=lambda tp, fp, fn, tn: tp / (tp + fn) * (1 - math.exp(-(tp + fn) / 50)))


# Formulas that are too much work to follow.


@case("FFFt")
def forty_branches(tp, fp, fn, tn):
    bonus = 0
    for k in range(1, 41):
        if tp > k * (fp + k):
            bonus += 1
    return tp / (tp + fn) + bonus


@case("FFFt")
def band_after_many_branches(tp, fp, fn, tn):
    passed = sum(tp * k < fp * (20 - k) + tn * (k % 3) for k in range(20))
    return tp / (tp + fn) / (2 if 3 * (tp + fn) + 11 == 50_000 and passed >= 0 else 1)


@case("ffft")
def loop_over_hits(tp, fp, fn, tn):
    return sum(1 / k for k in range(1, int(tp) + 1))


@case("ffft")
def counts_up(tp, fp, fn, tn):
    k = 0
    while k * 3 < tp:
        k += 1
    return k


@case("ffft")
def rebuilds_the_labels(tp, fp, fn, tn):
    return np.repeat([1, 0, 0], [int(tp), int(fn), 1]).mean()


@case("ffft")
def binomial(tp, fp, fn, tn):
    return 1 - 1 / math.comb(2 * int(tp), int(tp))


# Only the clock keeps these from counts on which they would never return.
LOOPING = (loop_over_hits, counts_up, rebuilds_the_labels, binomial)


@case("ffft")
def iterated(tp, fp, fn, tn):
    x = tp / (tp + fp + fn + 1)
    for _ in range(30):
        x = x * (1 + x / 50) / (1 + x * x / 100)
    return x


@case("Ftft")
def newton_root(tp, fp, fn, tn):
    rate, x = tp / (tp + fn), 1.0
    while abs(x * x - rate) > 1e-15:
        x = (x + rate / x) / 2
    return x


@case("ff.t")
def high_powers(tp, fp, fn, tn):
    n = tp + fp + fn + tn
    return sum(((tp + k * tn) / (k * n + fp)) ** k for k in range(1, 12))
