"""Small random evaluations for property-based tests."""

from hypothesis import strategies as st

rules = st.sampled_from(["warn", "exclude", "propagate", 0.25])


def _lists(elements, size):
    return st.lists(elements, min_size=size, max_size=size)


def weights(n_rows):
    """None, or weights that add up exactly and are not all 0."""
    return st.none() | _lists(st.sampled_from([0, 0.5, 1, 2, 3.25]), n_rows).filter(any)


@st.composite
def single_label(draw, max_classes=5):
    """Return y, p and weights."""
    classes = draw(st.lists(st.integers(-3, 12), min_size=1, max_size=max_classes, unique=True))
    n_rows = draw(st.integers(1, 12))
    y, p = (draw(_lists(st.sampled_from(classes), n_rows)) for _ in range(2))
    return y, p, draw(weights(n_rows))


@st.composite
def multilabel(draw):
    """Return Y, P, weights and a mask."""
    n_rows, n_labels = draw(st.integers(1, 8)), draw(st.integers(2, 4))
    matrices = _lists(_lists(st.integers(0, 1), n_labels), n_rows)
    Y, P, w, mask = draw(st.tuples(matrices, matrices, weights(n_rows), st.none() | matrices))
    if mask is not None:
        mask[0 if w is None else w.index(max(w))][0] = 1  # leaves something to score
    return Y, P, w, mask
