"""The one method behind every interval and every test, and the way in for the layers above.

Each member of a population is drawn from a gamma distribution, and one sample is added: the most
harmful for the low end, and the most helpful for the high end. Nothing here warns.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.utils import check_random_state

from .._counting import CountTable, Parts
from .._counting._batched import added, scaled
from .._counting._table import channels_in
from .._findings import Finding
from .._input._labels import concatenate, positions
from .._measures import Objective
from .._measures._averaging import averaged_cells, is_smoothed, score_table
from .._measures._smoothing import pole_sides
from .._progress import MOST_LINES, check_verbose, progress
from .._typing import Bools, Cells, Codes, Floats, Labels
from ..exceptions import brief
from ._added_sample import CandidateFinder, Candidates
from ._ends import HUGE, Estimate, agreeing, by_quantiles, by_student, finished, rounding, spanning
from ._models import Block, Dataset, Model, blocks_of
from ._population import Drawn, Draws, Population, ratio
from ._shares import fisher, mcnemar, share_of

MOST_RESAMPLES = 10**6
MOST_SCORES = 2 * 10**8  # resamples times the scores that are kept of each
BATCH_ENTRIES = 2**18  # of the largest array of a batch of draws
_MANY_GROUPS = 200
_MANY_LABELS, _SMALL_LABEL = 8, 30
_MOST_STRETCH = 3.0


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
    over_true_classes: bool = False,
) -> Answers:
    """Answer the questions for every segment. One that a test set lacks gets NaN.

    With ``over_true_classes``, an average is over the classes that are true in the segment,
    unless ``labels`` was given.
    """
    labels = _shared_labels([own.table for dataset in datasets for own in dataset.models])
    widths = [1 if question.objective.operator else len(labels) for question in questions]
    numbers, findings = [np.full((4, n_segments, width), np.nan) for width in widths], []
    wanted = np.ones(n_segments, dtype=bool)
    for answers in estimate_in_blocks(
        datasets, questions, settings, wanted, over_true_classes=over_true_classes
    ):
        findings += answers.findings
        for every, own in zip(numbers, answers.estimates, strict=True):
            every[:, answers.segments] = own
    return Answers(np.arange(n_segments), labels, [Estimate(*own) for own in numbers], findings)


def estimate_in_blocks(
    datasets: Sequence[Dataset],
    questions: Sequence[Question],
    settings: Settings,
    wanted: Bools,
    *,
    own_labels: bool = False,
    over_true_classes: bool = False,
) -> Iterator[Answers]:
    """Answer for the wanted segments, a few at a time, which may each have their own labels."""
    parts = tuple({part for question in questions for part in question.objective.parts})
    blocks = blocks_of(datasets, wanted, parts, own_labels)
    if datasets[0].segments is None:
        if wanted[0]:
            yield _answer(next(blocks), questions, settings, over_true_classes)
        return
    total, verbose = int(wanted.sum()), settings.verbose
    for block in progress(blocks, total, "segments", verbose, "intervals", lambda b: len(b[0])):
        yield _answer(block, questions, settings._replace(verbose=0), over_true_classes)


def _answer(
    block: Block, questions: Sequence[Question], settings: Settings, over_true_classes: bool
) -> Answers:
    labels = _shared_labels([model.observed for model in block.models])
    _check_size(questions, len(labels), settings.n_resamples)
    finders: dict[tuple[Model, ...], CandidateFinder] = {}
    cases = []
    for objective, *numbers in questions:
        given = (block.models[at] for at in numbers if at is not None)
        models = [model.scored_by(objective, labels, over_true_classes) for model in given]
        cases.append(_Case(objective, models, settings, finders))
    _draw([case for case in cases if case.needs_draws], settings)
    where: dict[str, Any] = {"segments": block.segments.tolist()}
    findings = []
    for reason in dict.fromkeys(reason for case in cases for reason in case.doubts()):
        message, detail = f"The interval is unreliable. {reason}", {"reason": reason}
        findings.append(Finding("unreliable_interval", "warning", message, detail | where))
    return Answers(block.segments, labels, [case.finish() for case in cases], findings)


def _draw(cases: list["_Case"], settings: Settings) -> None:
    """Score all the cases on the same draws."""
    parts: dict[Model, Parts] = {}
    for case in cases:
        for term in case.terms:
            parts[term.model] = tuple({*parts.get(term.model, ()), *case.objective.parts})
    draws: dict[Population, Draws] = {}
    counts, at_once = {}, settings.n_resamples
    for model, own in parts.items():
        population = model.population
        if population not in draws:
            # Cells get their stated prevalence back after a sample is added, but most parts can't.
            keep_classes = population.strata is not None and not all(map(_has_rows, parts.values()))
            draws[population] = Draws(population, settings.n_resamples, settings.rng, keep_classes)
        counts[model] = model.counts_of(draws[population].dealt)
        width = max(len(counts[model].totals), counts[model].width(own)) * len(population.sizes)
        # Each batch has a cost of its own, which the larger arrays of wide tables make up for.
        at_once = min(at_once, max(BATCH_ENTRIES // width, min(16, 4 * BATCH_ENTRIES // width), 1))
    if settings.verbose:
        at_once = min(at_once, math.ceil(settings.n_resamples / MOST_LINES))
    total = settings.n_resamples if cases else 0
    batches = (range(start, min(start + at_once, total)) for start in range(0, total, at_once))
    for batch in progress(batches, total, "resamples", settings.verbose, "intervals", len):
        drawn = {key: own.take(batch.start, batch.stop) for key, own in draws.items()}
        tables = {m: m.table(drawn[m.population].copies, parts[m], counts[m]) for m in parts}
        for case in cases:
            case.record(slice(batch.start, batch.stop), tables, drawn)


@dataclass
class _Term:
    """One model's part in a score or a difference."""

    model: Model
    objective: Objective
    sign: int
    observed: CountTable  # with the batch axes (1, n_segments)
    samples: tuple[CountTable, ...] = ()  # added for the low and for the high end of the whole

    def value(self, table: CountTable, kept: Bools | None = None) -> Floats:
        """Return the signed value, with an axis for the labels. A mean may keep only some."""
        if self.model.population.strata is not None and _has_rows(self.objective.parts):
            table = _with_rows_of(self.observed, table)
        if kept is not None:
            table = replace(table, cells=table.cells * kept)
        values = self.sign * self.objective.value(table).clip(-HUGE, HUGE)
        return values if self.objective.operator is None else values[..., None]

    def tried(self, candidates: Candidates, copies: float) -> Floats:
        """Return the value with each candidate: (n_truths, n_predictions, n_segments, width)."""
        size, n_segments = candidates.n_truths * candidates.n_predictions, self.n_segments
        every = np.broadcast_to(np.arange(size)[:, None, None], (size, n_segments, 1))
        values = self.value(added(self.observed, scaled(candidates.table(every), copies)))
        return values.reshape(candidates.n_truths, candidates.n_predictions, n_segments, -1)

    @property
    def n_segments(self) -> int:
        return len(self.model.population.sizes)

    def poles(self, table: CountTable) -> Bools:
        """Tell whether the signed value falls to a pole, and whether it rises to one."""
        measure, operator = self.objective.measure, self.objective.operator
        missing = score_table(table, measure, operator, "exclude").undefined
        cells = averaged_cells(table, operator)[0]
        cells = cells.sum(axis=-1, keepdims=True) if operator == "micro" else cells
        sides = np.zeros(missing.shape)
        if missing.any():
            sides[missing] = self.sign * pole_sides(measure.fn, measure.sign, cells[:, missing])
        found = np.concatenate([sides < 0, sides > 0])
        return found if operator is None else np.asarray(found.any(axis=-1, keepdims=True))


class _Case:
    """One question on one block of segments."""

    def __init__(
        self,
        objective: Objective,
        models: list[Model],
        settings: Settings,
        finders: dict[tuple[Model, ...], CandidateFinder],
    ) -> None:
        self.objective, self._models, self._settings = objective, models, settings
        self._is_paired = len(models) == 2 and models[0].population is models[1].population
        self.terms = []
        for model, sign in zip(models, (1, -1), strict=False):
            copies = (model.population.shapes * model.population.scales)[None]
            self.terms.append(_Term(model, objective, sign, model.table(copies, objective.parts)))
        self._scores = np.concatenate([term.value(term.observed) for term in self.terms])
        self._shares = [share_of(model, objective) for model in models]
        self._is_exact = np.zeros(self._scores.shape[1:], dtype=bool)
        if all(self._shares):
            self._is_exact = np.all([share.is_exact for share in self._shares if share], axis=0)
        self.needs_draws = len(models) == 2 or not self._is_exact.all()
        self._is_open = np.zeros((2, *self._is_exact.shape), dtype=bool)
        if self.needs_draws:
            self._prepare(finders)

    def _prepare(self, finders: dict[tuple[Model, ...], CandidateFinder]) -> None:
        objective, terms = self.objective, self.terms
        missing = [score_table(term.observed, *objective[:2], "exclude")[1] for term in terms]
        has_poles = _may_have_poles(objective) and any(own.any() for own in missing)
        for term in terms if has_poles else ():
            term.objective = objective._replace(undefined="smooth")
        for together in [terms] if self._is_paired else [[term] for term in terms]:
            models = tuple(term.model for term in together)
            finder = finders.setdefault(models, CandidateFinder(models))
            _choose_samples(together, finder.of(objective))
        for term in terms if has_poles else ():
            self._is_open |= term.poles(term.observed)
            for side, sample in enumerate(term.samples):
                self._is_open[side] |= term.poles(added(term.observed, sample))[side]

        # A label with no sample or no value counts in a mean, although its value is unknown. So
        # the interval also spans the mean over the other labels.
        self._kept: list[Sequence[Bools | None]] = [[None] * len(terms)]
        if objective.operator == "macro":
            cells = [term.observed.cells for term in terms]
            kept = [(c[0] + c[2] > 0) & ~own for c, own in zip(cells, missing, strict=True)]
            if not all(own.all() for own in kept):
                self._kept.append([own | ~own.any(axis=-1, keepdims=True) for own in kept])
        self._n_groups = min(model.population.n_groups for model in self._models)
        self._stretch = _stretch_of_small_labels(self._models, objective)
        # The values with the sample of each end and, where those may not suffice, with none.
        n_sides = 2 + (self._n_groups < _MANY_GROUPS or self._stretch is not None)
        shape = len(self._kept), n_sides, self._settings.n_resamples, *self._is_exact.shape
        self._values = np.zeros(shape)

    def record(
        self, at: slice, tables: dict[Model, CountTable], drawn: dict[Population, Drawn]
    ) -> None:
        for number, term in enumerate(self.terms):
            table, copies = tables[term.model], drawn[term.model.population].added
            sides = [added(table, scaled(sample, copies)) for sample in term.samples]
            for values, kept in zip(self._values, self._kept, strict=True):
                for own, side in zip(values, [*sides, table], strict=False):
                    own[at] += term.value(side, kept[number])

    def doubts(self) -> Iterator[str]:
        """Yield the reasons why the interval covers far less often than it should."""
        if not self.needs_draws:
            return
        if (self._settings.n_resamples + 1) * self._settings.alpha / 2 < 1:
            n_resamples = self._settings.n_resamples
            yield f"{n_resamples} resamples don't reach its ends. Raise n_resamples."
        population = min((model.population for model in self._models), key=lambda p: p.n_groups)
        if population.is_grouped and population.sizes.sum() < 2:
            yield f"There is only one {population.noun[:-1]}, so there is no interval."
        if self._stretch is not None and self.objective.operator == "macro":
            sizes = [model.n_samples[0] + model.n_samples[2] for model in self._models]
            if any(((own < 2).mean(axis=-1) > 0.5).any() for own in sizes):
                yield (
                    "Most classes have one sample or none, which can't show how their values "
                    "vary, so a macro mean may lie well outside its interval. Use the operator "
                    "'micro' or 'weighted', or collect more samples of each class."
                )

    def finish(self) -> Estimate:
        value, alpha = self._scores.sum(axis=0), self._settings.alpha
        is_difference = len(self.terms) == 2
        slack = rounding(self._scores) * is_difference
        value[np.abs(value) <= slack] = 0
        found = self._by_draws(value, slack) if self.needs_draws else Estimate(*[value] * 4)
        low, high, p_value = found[1:]
        if is_difference:
            p_value = self._exact_p_value(p_value)
        elif share := self._shares[0]:
            low, high = np.where(self._is_exact, share.interval(alpha), [low, high])
        is_known = ~np.isnan(value) | (self._is_open.any(axis=0) & (not is_difference))
        is_known &= ~np.isnan(low) & all(_can_vary(model.population) for model in self._models)
        low, high = np.fmin(low, value), np.fmax(high, value)
        if is_difference:
            return finished(agreeing(Estimate(value, low, high, p_value), alpha), is_known)
        return finished(Estimate(value, low, high, np.full(value.shape, np.nan)), is_known)

    def _by_draws(self, value: Floats, slack: Floats) -> Estimate:
        alpha, values, found = self._settings.alpha, self._values, []
        is_lost = np.isnan(values[0]).any(axis=(0, 1)) & (self.objective.undefined == "propagate")
        if len(self.terms) == 2:  # a draw without a score shows no difference
            values[~(np.abs(values) > slack)] = 0
        values[:, 0] = np.where(self._is_open[0], -HUGE, values[:, 0])
        values[:, 1] = np.where(self._is_open[1], HUGE, values[:, 1])
        # Beside a pole, a difference is far from normal but its logarithm is not.
        unit = np.where(self._is_open.any(axis=0), np.abs(self._scores).min(axis=0), 0)
        for own, kept in zip(values, self._kept, strict=True):
            found.append(by_quantiles(value, own[0], own[1], alpha, unit))
            if len(own) == 2:
                continue
            terms = zip(self.terms, kept, strict=True)
            centre = np.sum([term.value(term.observed, labels)[0] for term, labels in terms], 0)
            wider = by_student(value, centre, own[2], alpha, self._n_groups, self._stretch)
            ends = np.clip([wider.low, wider.high], *self._bounds(own))
            found.append(wider._replace(low=ends[0], high=ends[1]))
        spanned = spanning(found)
        return spanned._replace(low=np.where(is_lost, np.nan, spanned.low))

    def _bounds(self, values: Floats) -> tuple[Floats, Floats]:
        """Return values that are known to be possible, beyond which no end is stretched."""
        lowest, highest = np.fmin.reduce(values, axis=(0, 1)), np.fmax.reduce(values, axis=(0, 1))
        if self._stretch is None:
            return lowest, highest
        if self.objective.operator == "overall":
            return 2 * lowest - highest, 2 * highest - lowest
        extremes = []
        for term in self.terms:
            positives, negatives = term.observed.cells[:2] + term.observed.cells[2:]
            none = np.zeros(positives.shape)
            cells = [[positives, none], [none, negatives], [none, positives], [negatives, none]]
            extremes.append(term.value(replace(term.observed, cells=np.array(cells)[:, :, 0])))
        least, most = (pick(extremes, axis=1).sum(axis=0) for pick in (np.min, np.max))
        return np.fmin(lowest, least), np.fmax(highest, most)

    def _exact_p_value(self, p_value: Floats) -> Floats:
        """Use the exact test of a share. Of any score, few samples or groups can show little."""
        (first, second), (share, other) = self._models, self._shares
        exact = None
        if share and other and self._is_exact.any():
            exact = (
                mcnemar(first, second, self.objective) if self._is_paired else fisher(share, other)
            )
        if exact is not None:
            p_value = np.where(self._is_exact, exact, p_value)
        if self._is_paired:  # the two models' predictions could be swapped in so many ways
            n_different = first.population.sizes @ first.differs_from(second)
            return np.maximum(p_value, 0.5 ** (n_different[:, None] - 1).clip(min=0))
        sizes = [model.population.sizes.sum(axis=1, keepdims=True) for model in self._models]
        n_deals = special.binom(sizes[0] + sizes[1], np.minimum(*sizes))
        return np.maximum(p_value, (1 + (sizes[0] == sizes[1])) / n_deals)


def _choose_samples(terms: list[_Term], candidates: list[Candidates]) -> None:
    """Give models on the same samples the sample for each end. It has one truth for all."""
    pairs = list(zip(terms, candidates, strict=True))
    tried = [term.tried(own, 1.0) for term, own in pairs]
    for at, (term, own) in enumerate(pairs):
        is_flat = np.ptp(tried[at], axis=(0, 1)) == 0
        if is_flat.any():  # only several samples move a formula with a step
            tried[at] = np.where(is_flat, term.tried(own, 8.0), tried[at])
    for direction in (1, -1):
        losses = [np.where(np.isnan(own), np.inf, direction * own) for own in tried]
        truth = np.sum([own.min(axis=1) for own in losses], axis=0).argmin(axis=0)[None]
        for (term, own), loss in zip(pairs, losses, strict=True):
            prediction = np.take_along_axis(loss.argmin(axis=1), truth, axis=0)
            term.samples += (own.table(truth * own.n_predictions + prediction),)


def _has_rows(parts: Parts) -> bool:
    """Tell whether all that is needed of a table is split into positives and negatives."""
    return len(channels_in(parts)) == len(parts)


def _with_rows_of(observed: CountTable, table: CountTable) -> CountTable:
    """Give the positives and the negatives of each label the weight that they have in the data."""

    def factors(wanted: Cells, found: Cells) -> Cells:
        return ratio(wanted + wanted[[2, 3, 0, 1]], found + found[[2, 3, 0, 1]], 0.0)

    restored = replace(table, cells=table.cells * factors(observed.cells, table.cells))
    if table.sums:
        of_positive = factors(observed.positive_cells(), table.positive_cells())[..., 0]
        restored.sums = {channel: own * of_positive for channel, own in table.sums.items()}
    return restored


def _may_have_poles(objective: Objective) -> bool:
    measure, rule = objective.measure, objective.undefined
    if measure.input != "cells" or objective.operator == "samples":
        return False
    return is_smoothed(measure, rule) or (rule in ("warn", "fallback") and measure.fallback is None)


def _stretch_of_small_labels(models: list[Model], objective: Objective) -> Floats | None:
    """Return for a mean over many small labels by what factor its draws vary too little.

    The draws of a label with n samples have (n - 1) / (n + 1) of the true variance. The added
    sample makes up for that in the rarest few.
    """
    is_own_function = objective.operator == "overall" and not objective.measure.fn.vectorized
    if objective.operator not in ("macro", "weighted") and not is_own_function:
        return None
    factors = []
    for model in models:
        if len(model.observed.labels) <= _MANY_LABELS:
            continue
        cells = model.n_samples
        sizes = np.sort(np.where(cells[0] + cells[2] > 0, cells[0] + cells[2], np.inf).clip(min=1))
        if sizes.min() < _SMALL_LABEL:
            variances = (
                1 / sizes if objective.operator == "macro" else np.nan_to_num(sizes, posinf=0)
            )
            shown = np.where(np.arange(sizes.shape[1]) < 3, 1, 1 - 2 / (sizes + 1))
            factors.append(ratio(variances.sum(axis=1), (variances * shown).sum(axis=1), 1.0))
    if not factors:
        return None
    return np.asarray(np.sqrt(np.max(factors, axis=0)).clip(max=_MOST_STRETCH)[:, None])


def _can_vary(population: Population) -> bool:
    return not population.is_grouped or population.sizes.sum() > 1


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
