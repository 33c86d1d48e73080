"""Small random evaluations for property-based tests."""

from hypothesis import strategies as st

rules = st.sampled_from(["warn", "exclude", "propagate", 0.25])


def _lists(elements, size):
    return st.lists(elements, min_size=size, max_size=size)


def weights(n_samples):
    """None, or weights that add up exactly and are not all 0."""
    return st.none() | _lists(st.sampled_from([0, 0.5, 1, 2, 3.25]), n_samples).filter(any)


@st.composite
def single_label(draw, max_classes=5):
    """Return y, p and weights."""
    classes = draw(st.lists(st.integers(-3, 12), min_size=1, max_size=max_classes, unique=True))
    n_samples = draw(st.integers(1, 12))
    y, p = (draw(_lists(st.sampled_from(classes), n_samples)) for _ in range(2))
    return y, p, draw(weights(n_samples))


@st.composite
def multilabel(draw):
    """Return Y, P, weights and a mask."""
    n_samples, n_labels = draw(st.integers(1, 8)), draw(st.integers(2, 4))
    matrices = _lists(_lists(st.integers(0, 1), n_labels), n_samples)
    Y, P, w, mask = draw(st.tuples(matrices, matrices, weights(n_samples), st.none() | matrices))
    if mask is not None:
        mask[0 if w is None else w.index(max(w))][0] = 1  # leaves something to score
    return Y, P, w, mask
