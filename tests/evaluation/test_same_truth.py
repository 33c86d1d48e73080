"""Models can be compared only where they were scored on the same thing."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_aggmetrics import IndicatorMatrix as IM
from sklearn_aggmetrics._evaluation._same_truth import check_same_truth

y, p = [0, 1, 1, 2], [0, 1, 2, 2]
Y = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1]])
P = Y[::-1]
MASK = np.array([[1, 0, 1], [1, 1, 1], [0, 0, 0], [1, 1, 0]])
CSR = sparse.csr_array
SOFT = {"tnorm": "product"}


def table(values, order="abc"):
    return pd.DataFrame(values, columns=list("abc"))[list(order)]


def changed(matrix, row):
    matrix = matrix.copy()
    matrix[row, 0] = 1 - matrix[row, 0]
    return matrix


SAME = {
    "containers": (IM(y, p), IM(pd.Series(y, dtype="category"), np.array(y, dtype=float))),
    "a stray class": (IM(y, p), IM(y, [0, 1, -7, 2])),
    "a stray class in binary data": (IM([0, 1], [0, 1]), IM([0, 1], [0, 2])),
    "a stray class each": (IM(y, [5, 1, 1, 2]), IM(y, [6, 1, 1, 2])),
    "order of classes": (IM(y, p), IM(y, y, labels=[2, 0, 1])),
    "unit weights": (IM(y, p), IM(y, y, sample_weight=[1] * 4)),
    "default pos_label": (IM([0, 1], [0, 1]), IM([0, 1], [1, 1], pos_label=1)),
    "masked truth": (IM(y, p, mask=[0, 1, 1, 1]), IM([9, 1, 1, 2], p, mask=[0, 1, 1, 1])),
    "dense and sparse": (IM(Y, P, mask=MASK), IM(CSR(Y), CSR(Y), mask=CSR(MASK))),
    "a full mask": (IM(CSR(Y), P), IM(CSR(Y), P, mask=np.ones((4, 3)))),
    "order of columns": (
        IM(table(Y), P, mask=MASK),
        IM(table(Y, "cab"), table(P), mask=table(MASK)),
    ),
    "order of sparse columns": (
        IM(CSR(Y), P, mask=MASK),
        IM(CSR(Y), Y, mask=MASK, labels=[2, 0, 1]),
    ),
    "ordinal": (IM(y, p, "ordinal"), IM(y, y, "ordinal", labels=[0, 1, 2])),
    "soft": (IM(Y / 2, P / 3, **SOFT), IM(CSR(Y / 2), P, tnorm=lambda a, b: a * b)),
    "soft with a stray class": (
        IM(y, np.full((4, 3), 1 / 3), **SOFT),
        IM(y, np.full((4, 4), 1 / 4), labels=[7, 0, 1, 2], **SOFT),
    ),
}

DIFFERENT = [
    (IM(y, p), IM([1, 0, 1, 2], p), "first at sample 0"),  # the same class sizes
    (IM(y, p), IM(list("abbc"), list("abbc")), "different truths"),
    (IM(y, p, mask=[0, 1, 1, 1]), IM([0, 1, 2, 1], p, mask=[0, 1, 1, 1]), "first at sample 2"),
    (IM(y, p), IM(y[1:], p[1:]), "[34] and [34] samples"),
    (IM(y, p), IM(y, p, sample_weight=[1, 1, 2, 1]), "weights"),
    (IM(y, p, mask=[1, 0, 1, 1]), IM(y, p, mask=[1, 1, 0, 1]), "masks"),
    (IM(y, p), IM(y, p, mask=[1, 1, 0, 1]), "masks"),
    (IM(y, p), IM(y, p, labels=[0, 1]), "only one has 2"),
    (IM(y, p), IM(y, p, labels=[0, 1, 2, 3]), "only one has 3"),
    (IM(y, [5, 1, 1, 2]), IM(y, [5, 5, 1, 2], labels=[0, 1, 2]), "only one has 5"),
    (IM([0, 1], [0, 1]), IM([0, 1], [0, 1], pos_label=0), "pos_label"),
    (IM(y, p), IM(y, p, "ordinal"), "kinds of task"),
    (IM(y, p, "ordinal"), IM(y, [0, 1, 1, 3], "ordinal"), "scales"),
    (IM(y, p, "ordinal"), IM(y, p, "ordinal", labels=[1, 0, 2]), "scales"),
    (IM(Y, P), IM(Y, P, **SOFT), "kinds of task"),
    (IM(Y, P, tnorm="godel"), IM(Y, P, **SOFT), "t-norms"),
    (IM(Y / 2, P, **SOFT), IM(Y / 3, P, **SOFT), "first at sample 0"),
    (IM(Y, P), IM(changed(Y, 2), P), "first at sample 2"),
    (IM(Y, P), IM(CSR(changed(Y, 1)), P), "first at sample 1"),
    (IM(CSR(Y), P), IM(CSR(changed(Y, 3)), P), "first at sample 3"),
    (IM(Y, P), IM(table(Y), P), "different labels"),
    (IM(Y, P, mask=MASK), IM(Y, P, mask=changed(MASK, 1)), "masks"),
    (IM(CSR(Y), P, mask=MASK), IM(CSR(Y), P, mask=changed(MASK, 1)), "masks"),
    (IM(CSR(Y), P), IM(CSR(Y), P, mask=changed(np.ones((4, 3)), 2)), "masks"),
]


@pytest.mark.parametrize("case", SAME)
def test_the_same_truth_passes(case):
    a, b = SAME[case]
    assert check_same_truth({"a": a, "b": b}) is None
    assert check_same_truth({"b": b, "a": a}) is None


@pytest.mark.parametrize(("a", "b", "cause"), DIFFERENT)
def test_a_difference_is_named(a, b, cause):
    with pytest.raises(ValueError, match=f"'a' and 'b' can't be compared.*{cause}"):
        check_same_truth({"a": a, "copy": a, "b": b})
    with pytest.raises(ValueError, match=cause):
        check_same_truth({"b": b, "a": a})


def test_two_later_models_must_agree_on_a_stray_class():
    stray = [5, 1, 1, 2]
    models = {"a": IM(y, p), "b": IM(y, stray), "c": IM(y, stray, labels=[0, 1, 2])}
    with pytest.raises(ValueError, match="'b' and 'c'"):
        check_same_truth(models)


def test_counts_have_no_samples_to_compare():
    with pytest.raises(TypeError, match="Pass IndicatorMatrix"):
        check_same_truth({"a": IM(y, p), "b": IM(y, p).counts})
