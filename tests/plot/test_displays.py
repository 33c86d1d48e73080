"""What the displays draw, against scikit-learn's numbers."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import OperatorDisplay, ThresholdDisplay

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def scored(n_labels, n_rows=400):
    rng = np.random.default_rng(0)
    scores = rng.random((n_rows, n_labels)) ** np.geomspace(1, 200, n_labels)
    return (rng.random(scores.shape) < scores).astype(int), scores


def f1(y, p, average, **options):
    return f1_score(y, p, average=average, zero_division=0, **options)


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize("n_labels", [3, 53])
def test_operator_display_draws_the_values(n_labels):
    y, scores = scored(n_labels)
    weights = np.arange(len(y)) % 3
    display = OperatorDisplay.from_predictions(y, scores, sample_weight=weights, undefined=0)
    values = f1(y, scores >= 0.5, None, sample_weight=weights)
    expected = np.column_stack([weights @ y, values])[~display.is_undefined]
    np.testing.assert_allclose(display.scatter_.get_offsets(), expected)
    for operator in ("micro", "macro", "weighted"):
        value = f1(y, scores >= 0.5, operator, sample_weight=weights)
        assert display.lines_[operator].get_ydata()[0] == pytest.approx(value)
        assert f"{operator} {value:.3f}" in legend(display)
    display.figure_.canvas.draw()
    boxes = [note.get_window_extent() for note in display.annotations_]
    assert 3 <= len(boxes) <= 12
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_operator_display_shows_what_is_undefined_and_what_coincides():
    y, p = ["ash", "ash", "elm", "oak", r"$\x$"], ["ash", "ash", "ash", "ash", r"$\x$"]
    with pytest.warns(UndefinedMetricWarning) as caught:
        display = OperatorDisplay.from_predictions(y, p, "precision")
    assert len(caught) == 1
    assert "undefined: stand-in (2)" in legend(display)
    assert "elm, oak" in [note.get_text() for note in display.annotations_]
    display = OperatorDisplay.from_predictions(y, p, "fdr", undefined="exclude", annotate=False)
    assert "undefined: not drawn (2)" in legend(display)
    assert display.ax_.get_ylabel() == "fdr (lower is better)"
    assert not display.annotations_
    nothing = np.zeros((2, 2), dtype=int)
    display = OperatorDisplay.from_predictions(nothing, nothing, undefined="exclude")
    assert "undefined: not drawn (2)" in legend(display)


def test_a_label_with_no_support_is_in_view():
    y = np.arange(200)[:, None] < [0, 2, 150]
    display = OperatorDisplay.from_predictions(y, y, "label_accuracy")
    assert display.ax_.get_xscale() == "symlog"
    assert display.ax_.get_xlim()[0] < 0


def test_operator_display_from_counts_and_estimators():
    X, y = make_classification(90, n_informative=4, n_classes=3, flip_y=0.3, random_state=0)
    model = LogisticRegression().fit(X, y)
    ax = plt.figure().subfigures(1, 2)[0].subplots()
    display = OperatorDisplay.from_estimator(model, X, y, ax=ax, c="red", s=9)
    assert display.ax_ is ax
    assert display.scatter_.get_facecolor().tolist() == [[1, 0, 0, 1]]
    np.testing.assert_allclose(display.values, f1(y, model.predict(X), None))
    with pytest.raises(ValueError, match="draws what predict gives"):
        OperatorDisplay.from_estimator(model, X, y, threshold=0.2)
    counts = agg.IndicatorMatrix(y, model.predict(X)).counts
    display = OperatorDisplay.from_counts(counts, operators=["samples"])
    assert display.averages.to_dict() == {"samples": pytest.approx(model.score(X, y))}


@pytest.mark.parametrize("operator", ["micro", "macro", "weighted", "samples"])
@pytest.mark.parametrize(("n_labels", "dtype"), [(3, np.float32), (53, np.float64)])
def test_threshold_display_draws_the_measure_at_each_cut(n_labels, dtype, operator):
    y, scores = scored(n_labels, 100)
    scores = scores.astype(dtype)
    display = ThresholdDisplay.from_predictions(y, scores, "f1", operator, undefined=0)
    cuts, values = display.line_.get_data()
    assert len(cuts) < 1100
    for at in np.linspace(0, len(cuts) - 1, 6).astype(int):
        assert values[at] == pytest.approx(f1(y, scores >= cuts[at], operator), abs=1e-12)
    best = agg.best_threshold(y, scores, "f1", operator, undefined=0)
    marked = display.best_.get_offsets()
    np.testing.assert_array_equal(marked[:, 0], np.ravel(best.threshold))
    if operator in ("macro", "weighted"):
        assert len(display.label_lines_) == n_labels
        np.testing.assert_allclose(marked[:, 1], f1(y, scores >= best.threshold.to_numpy(), None))
    else:
        np.testing.assert_allclose(marked[:, 1], best.score)
    assert len(legend(display)) <= 5


@pytest.mark.parametrize("n_labels", [3, 9])
def test_named_models_on_the_same_axes_differ_in_colour(n_labels):
    y, scores = scored(n_labels, 400)
    ax, colors = plt.figure().gca(), []
    for name in "ab":
        display = ThresholdDisplay.from_predictions(y, scores, "f1", "macro", name=name, ax=ax)
        marks = [line.get_color() for line in (display.line_, *display.label_lines_)]
        colors.append(set(map(matplotlib.colors.to_hex, [*marks, *display.best_.get_facecolor()])))
    assert len(colors[0]) == len(colors[1]) == 1
    assert colors[0] != colors[1]
    assert [text[0] for text in legend(display)] == list("aaabbb")


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 1, 1, 0]])
@pytest.mark.parametrize("scores", [[0.1236, 0.99991, 0.99993, 1], [2001, 2002, 2003, 2004]])
def test_the_cut_in_the_legend_reaches_the_score_beside_it(y, scores):
    display = ThresholdDisplay.from_predictions(y, scores)
    cut = float(legend(display)[0].split()[-1])
    assert f1_score(y, np.array(scores) >= cut) == pytest.approx(display.best_score)


def test_a_thinned_curve_keeps_its_peak():
    y, scores = (side[:, 0] for side in scored(1, 20_000))
    display = ThresholdDisplay.from_predictions(y, scores, name="first", lw=5)
    assert len(display.thresholds) < 1100
    assert display.values.max() == display.best_score
    assert display.line_.get_linewidth() == 5
    assert legend(display.plot(display.ax_, name="second"))[1].startswith("second: best")


def test_threshold_display_takes_unusual_scores():
    display = ThresholdDisplay.from_predictions([0, 1, 0, 1], [-np.inf, 1, 0, np.inf])
    assert display.best_threshold == 0.5
    y, scores = scored(3, 50)
    scores = sparse.csr_array(scores.round(1))
    display = ThresholdDisplay.from_predictions(y, scores, "f1", "macro", undefined=0)
    expected = f1(y, scores.toarray() >= display.thresholds[0], "macro")
    assert display.values[0] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize("positive", ["no", "yes"])
def test_threshold_display_from_a_binary_estimator(positive, method):
    X, y = make_classification(80, flip_y=0.2, random_state=0)
    y = np.array(["no", "yes"])[y]
    model = LogisticRegression().fit(X, y)
    options = {"pos_label": positive, "response_method": method}
    display = ThresholdDisplay.from_estimator(model, X, y, **options)
    best = agg.best_threshold(y, model.predict_proba(X), "f1", pos_label=positive)
    assert display.best_score == best.score


def test_threshold_display_from_a_forest():
    X, y = make_multilabel_classification(60, n_classes=3, random_state=0)
    y = pd.DataFrame(y, columns=list("abc"))
    model = RandomForestClassifier(5, max_depth=2, random_state=0).fit(X, y)
    display = ThresholdDisplay.from_estimator(model, X, y, "f1", "macro")
    best = agg.best_threshold(y, model.predict_proba(X), "f1", "macro")
    pd.testing.assert_series_equal(display.best_threshold, best.threshold)


@pytest.mark.parametrize("display", [OperatorDisplay, ThresholdDisplay])
def test_bad_input_draws_nothing(display):
    X, y = np.eye(4), [0, 1, 0, 1]
    with pytest.raises(ValueError, match="not a classifier"):
        display.from_estimator(LinearRegression().fit(X, y), X, y)
    with pytest.raises(NotFittedError):
        display.from_estimator(LogisticRegression(), X, y)
    with pytest.raises(ValueError, match="Unknown measure"):
        display.from_predictions(y, y, "f11")
    assert not plt.get_fignums()


@pytest.mark.parametrize("display", [OperatorDisplay, ThresholdDisplay])
def test_without_matplotlib_the_extra_is_named(display, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"needs matplotlib.*'plot' extra"):
        display.from_predictions([0, 1], [0, 1])
