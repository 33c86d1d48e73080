"""Decide each property: by a witness (a counterexample), else by proof, else by sampling."""

import threading
from collections.abc import Iterator

import numpy as np

from .._typing import CELL_NAMES, Floats
from .._warning_filters import warnings_of_this_thread
from . import _proofs
from ._decomposition import best_ratio, complete_witness, departures, tidy
from ._expression import ZERO, FloatValues
from ._formula_copy import FormulaCopy
from ._function import Function
from ._probe import Probe, Reading
from ._proofs import ALL_POSITIVE, NO_TRUE_POSITIVE, Tree, explore, reaching
from ._properties import Evidence, Linear, Properties
from ._witnesses import (
    LARGEST_SAMPLED,
    Pair,
    Search,
    around_conditions,
    around_constants,
    at_all_scales,
    changes_of_tn,
    first_other_branch,
    plainest_first,
    skews,
)

# A fitted ratio is not exact, so without a witness a smaller difference from it is ignored.
_PLAIN_DEPARTURE = 1e-6

# The precise arithmetic changes its precision as it works, and calls are timed.
_lock = threading.RLock()


def infer_formula(formula: Function, seed: int) -> Properties:
    # Warnings would be about counts that the user never had.
    with _lock, np.errstate(all="ignore"), warnings_of_this_thread("ignore"):
        inference = _Inference(formula, seed)
        evidence = {}
        linear, evidence["decomposable"] = inference.linear()
        skew, evidence["skew_invariant"] = inference.skew_invariant()
        at_zero, evidence["tn_dependent_at_zero"] = inference.tn_dependent_at_zero()
        direction, evidence["greater_is_better"] = inference.greater_is_better()
        return Properties(linear, skew, at_zero, direction, evidence, inference.constraint())


class _Inference:
    def __init__(self, formula: Function, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        copied = FormulaCopy(formula.function)
        self.probe = Probe(formula, copied.function)
        sampled = self._affordable(at_all_scales(self.rng))
        values = self.probe.repeatable_values(sampled)
        self.trees = explore(formula, copied.function)
        at_conditions = self._affordable(around_conditions(self.trees.values(), sampled, self.rng))
        at_constants = self._affordable(around_constants(copied.constants, self.rng))
        aimed = np.vstack([at_conditions, at_constants])
        values = np.concatenate([values, self.probe.repeatable_values(aimed)])
        points = np.vstack([sampled, aimed])
        known = dict(zip(map(tuple, points.tolist()), values, strict=True))
        self.points = plainest_first(np.array(list(known)))
        self.values = np.array([known[tuple(row)] for row in self.points.tolist()])
        self._check_defined()
        sizes = abs(self.values[abs(self.values) > 0])[:200]
        self.probe.typical = float(np.median(sizes)) if len(sizes) else 1.0
        for tree in self.trees.values():
            self._replay(tree, self.points, self.values)

    def _replay(self, tree: Tree, points: Floats, values: Floats) -> None:
        self.probe.misread.update(tree.replay(points, values, self.probe.typical))

    def _affordable(self, points: Floats) -> Floats:
        return self.rng.permutation(points)[: self.probe.affordable]

    def _check_defined(self) -> None:
        if not np.isnan(self.values).all():
            return
        if self.probe.error is not None:
            self.probe.error.add_note(
                "The formula fails on all the counts that it was tried on. They are floats: "
                "write int(tp) where a whole number is needed."
            )
            raise self.probe.error
        raise ValueError(
            "The formula is undefined everywhere: on all the counts tried it divides by zero, "
            "raises an error or is not finite. To see why, call it on tp=3, fp=1, fn=2, tn=4."
        )

    def linear(self) -> tuple[Linear | None, Evidence]:
        search, trees = Search(self.probe, self.points, self.values), list(self.trees.values())
        ratio = best_ratio(search, _proofs.linear_pieces(self.trees[ALL_POSITIVE]))
        found = departures(search, ratio)
        if found:
            readings = [reading for reading, _ in found]
            for first_readings, explanation in self._explanations(search, readings):
                if witness := complete_witness(search, first_readings, readings, self.rng):
                    note = f"{explanation}No ratio of two weighted sums of the counts fits"
                    points = tuple(reading.point for reading in witness)
                    where = f"all {len(points)} counts of the witness"
                    where = where if explanation else f"its values at {', '.join(map(str, points))}"
                    return None, Evidence("witness", points, f"{note} {where}.")
            for reading, expected in found:
                if abs(reading.value - expected) > _PLAIN_DEPARTURE * self.probe.typical:
                    note = "No ratio of two weighted sums of the counts was found to fit"
                    return None, self._sampled(f"{note}: the nearest misses {_at(reading)}", trees)
        proved = not found and _proofs.is_ratio(trees, ratio)
        claim = f"It equals {_ratio_text(tidy(ratio))}"
        return tidy(ratio), self._holds(claim, proved, search, trees)

    def _explanations(
        self, search: Search, off: list[Reading]
    ) -> Iterator[tuple[list[Reading], str]]:
        """Yield the first readings of a witness, with a sentence on what they show."""
        if pair := search.first([lambda points: 2 * points]):
            before, after = _numbers(pair)
            each = f"Two labels with the counts {pair.before.point} score {before} each"
            pooled = f"{after} when pooled to {pair.after.point}"
            yield list(pair), f"{_branch(*pair)}{each}, but {pooled}. "
        reading = off[0]
        for row in search.points[:30]:
            other = self.probe.read(row)
            if other and other not in off and first_other_branch(other, reading):
                note = f"{_branch(other, reading)}It is {_at(reading)}, but {_at(other)}. "
                yield [reading, other], note
                break
        yield [reading], ""

    def skew_invariant(self) -> tuple[bool, Evidence]:
        search, trees = Search(self.probe, self.points, self.values), list(self.trees.values())
        if pair := search.first(skews(self.rng)):
            return False, self._shown("With the same rates in each class, it", pair, trees)
        claim = "Scaling the positives or the negatives does not change it"
        return True, self._holds(claim, _proofs.is_skew_invariant(trees), search, trees)

    def tn_dependent_at_zero(self) -> tuple[bool | None, Evidence]:
        tree = self.trees[NO_TRUE_POSITIVE]
        # Moving tp into fn keeps the number of positives, on which a branch may depend.
        moved = self.points[::3] + self.points[::3, :1] * [-1, 0, 1, 0]
        points = plainest_first(np.vstack([self.points[tree.covers(self.points)], moved]))
        points = points[tree.covers(points)]
        values = self.probe.values(points)
        self._replay(tree, points, values)
        search = Search(self.probe, points, values)
        if pair := search.first(changes_of_tn(self.rng)):
            return True, self._shown("It", pair, [tree])
        if not any(map(self.probe.read, search.points[:: len(search.points) // 20 + 1])):
            claim = "It is undefined where tp is 0"
            return None, self._holds(claim, _proofs.is_undefined(tree), search, [tree])
        claim = "Where tp is 0, tn does not change it"
        return False, self._holds(claim, _proofs.ignores_tn(tree), search, [tree])

    def greater_is_better(self) -> tuple[bool | None, Evidence]:
        tree = self.trees[ALL_POSITIVE]
        inside = tree.covers(self.points)
        search = Search(self.probe, self.points[inside], self.values[inside])
        rise, fall = search.correction(1), search.correction(-1)
        if rise and fall:
            note = f"Correcting {_errors(rise, fall)} {_movement(rise)}, but {_movement(fall)}"
            if not (rise.precise and fall.precise):
                return None, self._sampled(note, [tree])
            return None, Evidence("witness", tuple(r.point for r in (*rise, *fall)), f"{note}.")
        if pair := rise or fall:
            proved = _proofs.never_moves_against(tree, 1 if rise else -1)
            never = "lowers" if rise else "raises"
            claim = f"Correcting {_errors(pair)} {_movement(pair)}, and never {never} it"
            return bool(rise), self._holds(claim, proved, search, [tree])
        proved = all(_proofs.never_moves_against(tree, sign) for sign in (1, -1))
        return None, self._holds("Correcting an error does not change it", proved, search, [tree])

    def constraint(self) -> str | None:
        """Describe where the formula is undefined although no count is 0."""
        tree = self.trees[ALL_POSITIVE]
        inside = tree.covers(self.points)
        points, missing = self.points[inside], np.isnan(self.values[inside])
        floats, conditions = FloatValues(points), []
        for path in tree.paths:
            # An equality is a division by a difference that happens to be 0.
            if path.result is None and path.conditions and path.conditions[-1].signs != ZERO:
                taken = reaching(path.conditions, floats)
                if taken.any() and missing[taken].all():
                    conditions.append(" and ".join(map(str, path.conditions)))
        if not conditions and (not len(points) or missing.mean() < 0.05):
            return None
        where = ", or where ".join(conditions)
        where = f"where {where}" if 0 < len(where) <= 240 else "for some counts"
        example = tuple(int(count) for count in points[missing][0])
        return f"It has no value {where}, as at {example}."

    def _shown(self, subject: str, pair: Pair, trees: list[Tree]) -> Evidence:
        before, after = _numbers(pair)
        note = f"{subject} is {before} at {pair.before.point} but {after} at {pair.after.point}"
        if not pair.precise:
            return self._sampled(note, trees)
        points = pair.before.point, pair.after.point
        return Evidence("witness", points, f"{_branch(*pair)}{note}.")

    def _holds(self, claim: str, proved: bool, search: Search, trees: list[Tree]) -> Evidence:
        if guard := max(tree.guard for tree in trees):
            reason = f"the added {guard:g} only guards against division by zero"
            claim += f" ({reason}, so it is ignored)"
        if search.unexplained:
            return self._sampled(f"{claim}, except where rounding or a guard changes it", trees)
        if proved:
            return Evidence("proved", (), f"{claim}.")
        largest = min(self.probe.largest, LARGEST_SAMPLED)
        return self._sampled(f"{claim}, on the counts tried, up to {largest:.0e}", trees)

    def _sampled(self, note: str, trees: list[Tree]) -> Evidence:
        obstacle = next((tree.obstacle for tree in trees if tree.obstacle), "")
        reason = f", since the formula {obstacle}" if obstacle else ""
        return Evidence("sampled", (), f"{note}. This is not proved{reason}.")


def _numbers(pair: Pair) -> tuple[str, str]:
    """Write two values with enough digits to tell them apart."""
    for digits in range(4, 18):
        before, after = (f"{reading.given + 0.0:.{digits}g}" for reading in pair)
        if before != after:
            break
    return before, after


def _at(reading: Reading) -> str:
    return f"{reading.given + 0.0:.6g} at {reading.point}"


def _errors(*pairs: Pair) -> str:
    moves = [np.subtract(pair.after.point, pair.before.point) for pair in pairs]
    return "an error" if np.abs(moves).max() == 1 else "errors"


def _movement(pair: Pair) -> str:
    before, after = _numbers(pair)
    verb = "raises" if pair.after.value > pair.before.value else "lowers"
    return f"{verb} it from {before} at {pair.before.point} to {after} at {pair.after.point}"


def _branch(first: Reading, second: Reading) -> str:
    condition = first_other_branch(first, second)
    if condition is None:
        return ""
    readable = len(str(condition)) <= 120 and "..." not in str(condition)
    return f"It takes another branch where {condition}. " if readable else "It has branches. "


def _ratio_text(linear: Linear) -> str:
    sides: list[str] = []
    for side in linear:
        terms = [
            f"{'-' if c < 0 else '+'} {'' if abs(c) == 1 else f'{abs(c):.10g}*'}{name}"
            for c, name in zip(side, CELL_NAMES, strict=True)
            if c
        ]
        text = " ".join(terms).removeprefix("+ ") or "0"
        text = f"-{text[2:]}" if text.startswith("- ") else text
        sides.append(f"({text})" if len(terms) > 1 or (sides and "*" in text) else text)
    return " / ".join(sides)
