"""What the displays draw, against scikit-learn's numbers."""

import gc
import itertools
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, precision_score
from sklearn.preprocessing import label_binarize

import sklearn_aggmetrics as agg
from sklearn_aggmetrics import OperatorDisplay, ThresholdDisplay

from ..warned import warns

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_aggmetrics.MeasureWarning")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def scored(n_labels, n_samples=400):
    rng = np.random.default_rng(0)
    scores = rng.random((n_samples, n_labels)) ** np.geomspace(1, 200, n_labels)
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
    assert "undefined: fallback value (2)" in legend(display)
    assert "elm, oak" in [note.get_text() for note in display.annotations_]
    display = OperatorDisplay.from_predictions(y, p, "fdr", undefined="exclude", annotate=False)
    assert "undefined: not drawn (2)" in legend(display)
    assert display.ax_.get_ylabel() == "fdr (lower is better)"
    assert not display.annotations_
    nothing = np.zeros((2, 2), dtype=int)
    display = OperatorDisplay.from_predictions(nothing, nothing, undefined="exclude")
    assert "undefined: not drawn (2)" in legend(display)


def column():
    return plt.subplots(figsize=(3.4, 2.6), layout="constrained")[1]


def guesses(y, share_right, seed=0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(len(y)) < share_right, y, rng.permutation(y))


@pytest.mark.parametrize("measure", ["f1", "fnr"])
@pytest.mark.parametrize(
    "sizes", [np.arange(9, 0, -1) ** 3 + 20, [40] * 30], ids=["skewed", "even"]
)
def test_at_column_width_the_worst_label_is_named_and_nothing_overlaps(sizes, measure):
    y = np.repeat([f"long class name {at:02}" for at in range(len(sizes))], sizes)
    display = OperatorDisplay.from_predictions(y, guesses(y, 0.6), measure, ax=column())
    display.figure_.canvas.draw()
    worst = display.values.min() if measure == "f1" else display.values.max()
    texts = " ".join(note.get_text() for note in display.annotations_)
    assert any(label in texts for label in display.values.index[display.values == worst])
    boxes = [matplotlib.text.Text.get_window_extent(note) for note in display.annotations_]
    boxes.append(display.ax_.get_legend().get_window_extent())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert not boxes[-1].count_contains(
        display.ax_.transData.transform(display.scatter_.get_offsets())
    )


def test_balanced_classes_stand_side_by_side_in_the_same_place_for_every_model():
    y, ax = np.repeat(list("abcde"), 40), column()
    for seed in range(2):
        p = guesses(y, 0.6, seed)
        display = OperatorDisplay.from_predictions(y, p, ax=ax)
        ticks = [tick.get_text() for tick in ax.get_xticklabels()]
        drawn = {ticks[int(x)]: value for x, value in display.scatter_.get_offsets()}
        assert drawn == pytest.approx(dict(zip("abcde", f1(y, p, None), strict=True)))


@pytest.mark.parametrize("names", [(None, None), ("_old", "$new$")])
def test_two_models_in_an_operator_display_have_their_own_colours(names):
    y, ax, colors = np.repeat(range(4), [80, 40, 20, 10]), column(), []
    ax.axhline(0.5, label="target")
    for name, share in zip(names, (0.5, 0.8), strict=True):
        display = OperatorDisplay.from_predictions(y, guesses(y, share), name=name, ax=ax)
        marks = [
            *display.scatter_.get_facecolor(),
            *(x.get_color() for x in display.lines_.values()),
        ]
        colors.append(set(map(matplotlib.colors.to_hex, marks)))
    assert len(colors[0]) == len(colors[1]) == 1
    assert colors[0] != colors[1]
    macros = ", ".join(f"{f1(y, guesses(y, share), 'macro'):.3f}" for share in (0.5, 0.8))
    assert legend(display)[3::2] == [f"macro {macros}", "target"]
    gc.collect()  # matplotlib 3.8 fails if a replaced legend is collected during pickling
    assert b"sklearn_aggmetrics._" not in pickle.dumps(display)
    ax.clear()
    assert len(legend(display.plot(ax))) == 3 + (names[1] is not None)


def on_screen(marks):
    return marks.get_offset_transform().transform(marks.get_offsets()) * 72 / marks.figure.dpi


@pytest.mark.parametrize("sizes", [[80, 40, 20, 10], [20] * 4], ids=["skewed", "even"])
def test_models_that_agree_hide_none_of_each_other(sizes):
    y, ax = np.repeat(range(4), sizes), column()
    displays = [OperatorDisplay.from_predictions(y, guesses(y, 0.6), ax=ax) for _ in range(3)]
    ax.figure.set_dpi(300)
    ax.figure.canvas.draw()
    for one, other in itertools.pairwise(display.scatter_ for display in displays):
        np.testing.assert_array_equal(one.get_offsets(), other.get_offsets())
        right, up = (on_screen(other) - on_screen(one)).T
        assert (right > 0.8 * np.sqrt(one.get_sizes())).all()
        np.testing.assert_allclose(up, 0, atol=1e-9)
    middle = ax.transData.transform(displays[1].scatter_.get_offsets()) * 72 / 300
    np.testing.assert_allclose(on_screen(displays[1].scatter_), middle)


@pytest.mark.parametrize("layout", ["constrained", "tight", None])
def test_a_legend_with_no_room_goes_below_and_leaves_the_axis_alone(layout):
    y, ax = np.repeat(range(9), 30), plt.subplots(figsize=(3.3, 3.3), layout=layout)[1]
    if layout is None:  # the default margin is too small for the x-label of so small a figure
        ax.figure.subplots_adjust(bottom=0.2)
    for share in (0, 0.5, 1):
        display = OperatorDisplay.from_predictions(y, guesses(y, share), ax=ax)
    ax.figure.canvas.draw()
    assert ax.get_ylim()[0] >= -0.05
    box = ax.get_legend().get_window_extent()
    assert box.y0 >= 0
    assert box.y1 <= ax.xaxis.label.get_window_extent().y0 + 1
    gc.collect()
    pickle.loads(pickle.dumps(display)).figure_.canvas.draw()


def test_operator_display_warns_once_of_the_input_and_of_undefined_values():
    y, p = ["Spam", "ham", "ham", "eggs"], ["spam", "ham", "ham", "ham"]
    with warns("undefined_values") as log:
        OperatorDisplay.from_predictions(y, p, "precision")
    assert len(log) == 1
    assert "alike_labels" in log[0].message.codes


@pytest.mark.parametrize("display", [OperatorDisplay, ThresholdDisplay])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [("sample_weights", "sample_weight"), ("undefind", "undefined"), ("colour", "color")],
)
def test_an_unknown_keyword_is_named_before_anything_is_drawn(display, wrong, right):
    X, y = np.eye(4), [0, 1, 0, 1]
    message = f"Unknown keyword '{wrong}'. Did you mean '{right}'"
    with pytest.raises(TypeError, match=message):
        display.from_predictions(y, y, **{wrong: 1})
    with pytest.raises(TypeError, match=message):
        display.from_estimator(LogisticRegression().fit(X, y), X, y, **{wrong: 1})
    assert not plt.get_fignums()


def test_counts_and_displays_take_no_keywords_of_the_data():
    y = [0, 1, 0, 1]
    with pytest.raises(TypeError, match=r"'labels'. The data is counted already"):
        OperatorDisplay.from_counts(agg.Counts.from_predictions(y, y), labels=[1])
    with pytest.raises(TypeError, match=r"'pos_label'. The data is counted already"):
        ThresholdDisplay.from_predictions(y, y).plot(pos_label=0)


def test_threshold_display_says_that_its_best_is_of_the_given_samples():
    display = ThresholdDisplay.from_predictions([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8])
    assert "on these samples" in display.ax_.get_legend().get_title().get_text()


def test_limits_that_the_user_set_are_kept():
    y, ax = np.repeat(range(9), 30), column()
    ax.set_ylim(0.5, 0.9)
    for share in (0.5, 0.6, 0.7):
        OperatorDisplay.from_predictions(y, guesses(y, share), ax=ax)
    assert ax.get_ylim() == (0.5, 0.9)


TOKENS = np.array([[0, 1, -100], [1, 1, 0], [0, 0, 1]])
TOKEN_SCORES = np.array([[0.2, 0.4, 0.9], [0.8, 0.7, 0.6], [0.1, 0.3, 0.55]])
PADDED = {"elementwise": True, "ignore_index": -100}


@pytest.mark.parametrize(
    ("y", "scores", "options"),
    [
        (TOKENS, TOKEN_SCORES, PADDED),
        (TOKENS, np.dstack([1 - TOKEN_SCORES, TOKEN_SCORES]), {**PADDED, "class_axis": -1}),
        (TOKENS[1:].ravel(), TOKEN_SCORES[1:].ravel(), {"sample_count": [1, 2, 9, 4, 5, 1]}),
        (TOKENS[1:].ravel(), TOKEN_SCORES[1:].ravel(), {"prevalence": 0.1}),
    ],
)
def test_displays_take_the_data_keywords(y, scores, options):
    display = OperatorDisplay.from_predictions(y, scores, **options)
    pd.testing.assert_series_equal(display.values, agg.score(y, scores, "f1", None, **options))
    display = ThresholdDisplay.from_predictions(y, scores, **options)
    best = agg.best_threshold(y, scores, "f1", **options)
    assert (display.best_threshold, display.best_score) == (best.threshold, best.score)
    assert display.values.max() == pytest.approx(best.score)


def test_top_k_is_drawn_by_label_but_has_no_threshold():
    y, scores = [0, 1, 2], [[0.5, 0.3, 0.2]] * 3
    assert OperatorDisplay.from_predictions(y, scores, "recall", top_k=2).values.tolist() == [
        1,
        1,
        0,
    ]
    with pytest.raises(ValueError, match="top_k and a threshold"):
        ThresholdDisplay.from_predictions(y, scores, top_k=2)


def test_the_curve_is_bold_where_the_constraints_hold():
    y, scores = (side[:, 0] for side in scored(1, 30))
    display = ThresholdDisplay.from_predictions(y, scores, "recall", at_least={"precision": 0.8})
    precisions = [precision_score(y, scores >= t, zero_division=0) for t in display.thresholds]
    np.testing.assert_array_equal(display.is_feasible, np.array(precisions) >= 0.8)
    assert np.nanmax(display.line_.get_ydata()) == display.best_score < display.values.max()
    assert "precision >= 0.8" in display.ax_.get_legend().get_title().get_text()
    y, scores = scored(3)
    limit = {"at_most": {"fpr": 0.01}}
    display = ThresholdDisplay.from_predictions(y, scores, "f1", "macro", **limit)
    assert display.best_score == agg.best_threshold(y, scores, "f1", "macro", **limit).score
    for at in range(0, len(display.thresholds), 37):
        alarms = ((scores >= display.thresholds[at]) & (y == 0)).sum(axis=0)
        assert display.is_feasible[at] == (alarms <= 0.01 * (y == 0).sum(axis=0)).all()


def test_multiclass_scores_are_refused_with_advice_that_works():
    X, y = make_classification(90, n_informative=4, n_classes=3, random_state=0)
    model = LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match="multiclass, with 3 classes"):
        ThresholdDisplay.from_estimator(model, X, y)
    with pytest.raises(ValueError, match="multiclass, with 3 classes"):
        ThresholdDisplay.from_predictions(y, model.predict_proba(X), "f1", "macro")
    assert not plt.get_fignums()
    one_hot = label_binarize(y, classes=model.classes_)
    with warnings.catch_warnings(action="error", category=agg.MeasureWarning):
        display = ThresholdDisplay.from_predictions(
            one_hot, model.predict_proba(X), operator="macro", task="multilabel"
        )
    assert len(display.label_lines_) == 3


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
def test_threshold_display_draws_the_measure_at_each_threshold(n_labels, dtype, operator):
    y, scores = scored(n_labels, 100)
    scores = scores.astype(dtype)
    display = ThresholdDisplay.from_predictions(y, scores, "f1", operator, undefined=0)
    thresholds, values = display.line_.get_data()
    assert len(thresholds) < 1100
    for at in np.linspace(0, len(thresholds) - 1, 6).astype(int):
        assert values[at] == pytest.approx(f1(y, scores >= thresholds[at], operator), abs=1e-12)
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
    assert [text[0] for text in legend(display)] == list("ab")


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 1, 1, 0]])
@pytest.mark.parametrize("scores", [[0.1236, 0.99991, 0.99993, 1], [2001, 2002, 2003, 2004]])
def test_the_threshold_in_the_legend_reaches_the_score_beside_it(y, scores):
    display = ThresholdDisplay.from_predictions(y, scores)
    threshold = float(legend(display)[0].split()[-1])
    assert f1_score(y, np.array(scores) >= threshold) == pytest.approx(display.best_score)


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
