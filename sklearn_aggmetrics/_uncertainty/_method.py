"""The one method behind every interval and every test, and the way in for the layers above.

Each member of a population is drawn from a gamma distribution, and one sample is added: the most
harmful for the low end, and the most helpful for the high end. Nothing here warns.
"""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._counting import CountTable, Parts
from .._findings import Finding
from .._input._labels import concatenate, positions
from .._measures import Objective, get_measure
from .._progress import MOST_LINES, check_verbose, progress
from .._typing import Codes, Labels
from ..exceptions import brief
from ._added_sample import KnownCandidates
from ._case import Case, has_rows
from ._ends import Estimate
from ._models import Dataset, Model, ModelsOnSegments, blocks_of
from ._population import Draws, Population

MOST_RESAMPLES = 10**6
MOST_SCORES = 2 * 10**8  # resamples times the scores that are kept of each
BATCH_ENTRIES = 2**18  # of the largest array of a batch of draws


class Settings(NamedTuple):
    """The keywords that steer the draws."""

    alpha: float
    n_resamples: int
    rng: np.random.Generator
    verbose: int = 0

    @classmethod
    def read(
        cls, confidence_level: Any, n_resamples: Any, random_state: Any, verbose: Any = 0
    ) -> "Settings":
        check_settings(confidence_level, n_resamples, verbose)
        alpha = float(f"{1 - float(confidence_level):.12g}")  # 1 - 0.95 is a little above 0.05
        return cls(alpha, int(n_resamples), read_random_state(random_state), verbose)


class Question(NamedTuple):
    """One model's score, or that minus another's. Models are numbered through the test sets.

    A difference is paired if both models are of one test set. The objective must have been
    through ``for_table``.
    """

    objective: Objective
    model: int = 0
    minus: int | None = None


class Answers(NamedTuple):
    """An estimate for each question, with a row for each of some segments.

    Under operator None it has a column for each of the labels, and otherwise one column.
    """

    segments: Codes
    labels: Labels
    estimates: list[Estimate]
    findings: list[Finding]  # each has the segments that it concerns as detail["segments"]


def estimate(
    datasets: Sequence[Dataset],
    questions: Sequence[Question],
    settings: Settings,
    *,
    n_segments: int = 1,
    over_true_classes: bool | Labels = False,
) -> Answers:
    """Answer the questions for every segment. One with no weight gets NaN.

    With ``over_true_classes``, an average is over the classes that are true in the segment,
    unless ``labels`` was given. It may list the classes that a macro mean is confined to.
    """
    labels = _shared_labels([own.table for dataset in datasets for own in dataset.models])
    widths = [1 if question.objective.operator else len(labels) for question in questions]
    numbers = [np.full((4, n_segments, width), np.nan) for width in widths]
    findings = []
    for answers in estimate_in_blocks(
        datasets, questions, settings, n_segments, over_true_classes=over_true_classes
    ):
        findings += answers.findings
        for every, own in zip(numbers, answers.estimates, strict=True):
            every[:, answers.segments] = own
    return Answers(np.arange(n_segments), labels, [Estimate(*own) for own in numbers], findings)


def estimate_in_blocks(
    datasets: Sequence[Dataset],
    questions: Sequence[Question],
    settings: Settings,
    n_segments: int,
    *,
    own_labels: bool = False,
    over_true_classes: bool | Labels = False,
) -> Iterator[Answers]:
    """Answer for a few segments at a time, which may each have their own labels."""
    objectives = [question.objective for question in questions]
    blocks = blocks_of(datasets, n_segments, objectives, own_labels)
    if datasets[0].segments is not None:  # the progress is then that of the segments
        verbose, settings = settings.verbose, settings._replace(verbose=0)
        blocks = progress(
            blocks, n_segments, "segments", verbose, "intervals", lambda own: len(own.segments)
        )
    for block in blocks:
        yield _answer(block, questions, settings, over_true_classes)


def _answer(
    block: ModelsOnSegments,
    questions: Sequence[Question],
    settings: Settings,
    over_true_classes: bool | Labels,
) -> Answers:
    labels = _shared_labels([model.observed for model in block.models])
    _check_size(questions, len(labels), settings.n_resamples)
    known: KnownCandidates = {}
    cases = []
    for asked, *numbers in questions:
        objective = as_average(asked, block.models[0].observed)
        given = (block.models[at] for at in numbers if at is not None)
        models = [model.scored_by(objective, labels, over_true_classes) for model in given]
        cases.append(Case(objective, models, settings.alpha, settings.n_resamples, known))
    _draw([case for case in cases if case.needs_draws], settings)
    findings = []
    for reason in dict.fromkeys(reason for case in cases for reason in case.doubts()):
        message = f"The interval is unreliable. {reason}"
        detail = {"reason": reason, "segments": block.segments.tolist()}
        findings.append(Finding("unreliable_interval", "warning", message, detail))
    estimates = [case.finish(settings.rng) for case in cases]
    return Answers(block.segments, labels, estimates, findings)


def as_average(objective: Objective, table: CountTable) -> Objective:
    """Give balanced accuracy the care that a mean over small classes needs: it is macro recall."""
    is_balanced_accuracy = objective.measure is get_measure("multiclass_balanced_accuracy")
    if not (is_balanced_accuracy and table.schema.is_one_vs_rest and table.scores_all_truth):
        return objective
    return objective._replace(measure=get_measure("recall"), operator="macro", undefined="exclude")


def _draw(cases: list[Case], settings: Settings) -> None:
    """Score all the cases on the same draws."""
    parts: dict[Model, Parts] = {}
    for case in cases:
        for term in case.terms:
            parts[term.model] = tuple({*parts.get(term.model, ()), *case.objective.parts})
    draws: dict[Population, Draws] = {}
    counts = {}
    at_once = settings.n_resamples
    for model, own in parts.items():
        population = model.population
        if population not in draws:
            # Cells get their stated prevalence back after a sample is added, but most parts can't.
            keep_classes = population.strata is not None and not all(map(has_rows, parts.values()))
            draws[population] = Draws(population, settings.n_resamples, settings.rng, keep_classes)
        counts[model] = model.counts_of(draws[population].dealt)
        width = max(len(counts[model].totals), counts[model].width(own)) * len(population.sizes)
        at_once = min(at_once, _draws_at_once(width))
    if settings.verbose:
        at_once = min(at_once, math.ceil(settings.n_resamples / MOST_LINES))
    total = settings.n_resamples if cases else 0
    batches = (range(start, min(start + at_once, total)) for start in range(0, total, at_once))
    for batch in progress(batches, total, "resamples", settings.verbose, "intervals", len):
        drawn = {key: own.take(batch.start, batch.stop) for key, own in draws.items()}
        tables = {
            model: model.table(drawn[model.population].copies, own, counts[model])
            for model, own in parts.items()
        }
        for case in cases:
            case.record(slice(batch.start, batch.stop), tables, drawn)


def _draws_at_once(width: int) -> int:
    # Each batch has a cost of its own, which the larger arrays of wide tables make up for.
    of_wide_tables = min(16, 4 * BATCH_ENTRIES // width)
    return max(BATCH_ENTRIES // width, of_wide_tables, 1)


def _shared_labels(tables: Sequence[CountTable]) -> Labels:
    labels = tables[0].labels
    for table in tables[1:]:
        labels = concatenate(labels, table.labels[positions(labels, table.labels) < 0])
    return labels


def check_settings(confidence_level: Any, n_resamples: Any, verbose: Any) -> None:
    if not isinstance(confidence_level, Real) or not 0 < float(confidence_level) < 1:
        raise ValueError(
            "confidence_level must lie between 0 and 1, such as 0.95, not "
            f"{brief(confidence_level)}."
        )
    if not isinstance(n_resamples, Integral) or int(n_resamples) < 2:
        raise ValueError(
            "n_resamples must be a whole number of 2 or more, such as 2000, not "
            f"{brief(n_resamples)}."
        )
    if int(n_resamples) > MOST_RESAMPLES:
        raise ValueError(
            f"n_resamples is above the limit of {MOST_RESAMPLES:,}. Pass fewer: 2000 are enough "
            "for a 95% interval, and 100,000 for a 99.9% interval."
        )
    check_verbose(verbose)


def read_random_state(random_state: Any) -> np.random.Generator:
    """Return a generator. As in scikit-learn, None stands for NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return np.random.default_rng(int(random_state))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        seed = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32)
        return np.random.default_rng(seed)
    raise ValueError(
        f"random_state={brief(random_state)} can't seed the resamples. Pass a whole number of 0 or "
        "more, a NumPy Generator or RandomState, or None."
    )


def _check_size(questions: Sequence[Question], n_labels: int, n_resamples: int) -> None:
    """Refuse before the drawn scores are allocated."""
    n_scores = sum(
        (1 if objective.operator else n_labels) * (1 if minus is None else 2)
        for objective, _, minus in questions
    )
    if n_scores * n_resamples > MOST_SCORES:
        raise ValueError(
            f"{n_resamples:,} resamples of {n_scores:,} scores are above the limit of "
            f"{MOST_SCORES:,} resampled scores. Pass n_resamples={MOST_SCORES // n_scores} or "
            "fewer, or ask for fewer labels, measures or models at once."
        )
