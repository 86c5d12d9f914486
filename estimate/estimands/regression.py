"""linear(Y ~ X + Z) and logit(Y ~ X + Z): the coefficients of a regression."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import compress

import numpy as np
from scipy.special import logit
from sympy import Expr

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Mask
from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import EstimatingEquation
from mgraph.estimate.inference.bounds import Span, WorstCases
from mgraph.estimate.inference.linearized import Linearized
from mgraph.estimate.models.glm import MaximumLikelihood
from mgraph.estimate.models.scoring import IDENTITY, LOGIT
from mgraph.model.estimate import INTERCEPT
from mgraph.model.expression import Arm, Coefficients
from mgraph.model.nodes import Binned, Event, Node, spell, variable_of
from mgraph.model.query import Regression
from mgraph.model.spec import Spec

MAX_TERMS = 1000


class RegressionCoefficients(EstimatingEquation[Regression], query=Regression):
    null = 0.0

    def __init__(self, query: Regression, sample: Sample, spec: Spec) -> None:
        super().__init__(query, sample, spec)
        self._link = IDENTITY if query.family == "linear" else LOGIT
        self.name = "least squares" if self._link is IDENTITY else "logistic regression"
        self.covariates, self.linear = query.terms, self._link is IDENTITY
        # A number is one term. A category has one for each level but its first, with that level's position.
        self._terms: list[tuple[Node, int | None]] = []
        for node in query.terms:
            levels = sample.columns[node].levels or ()
            declared = node in spec.levels or spec.kinds.get(variable_of(node)) == "categorical"
            coded = levels and (declared or any(isinstance(level, str) for level in levels))
            self._terms += [(node, place) for place in (range(1, len(levels)) or [0] if coded else [None])]
        self._names = [INTERCEPT if INTERCEPT not in query.terms else f"({INTERCEPT})"]
        for node, place in self._terms:
            level = None if place is None else sample.value_at(node, place)
            self._names.append(variable_of(node) if level is None else str(Event(variable_of(node), level)))
        self.width = len(self._names)
        if self.width > MAX_TERMS:
            raise DataError(f"The regression has {self.width:,} terms, and the limit is {MAX_TERMS:,}.")
        self._range = cache(self._measure_range)
        self.index += ("term",)
        self.points = [point for point in self.points for _ in self._names]
        self.labels = [{**label, "term": name} for label in self.labels for name in self._names]

    def outcome_values(self, rows: Sample) -> Floats:
        node, level = self.query.outcome
        if self._link is LOGIT and level is None and not self.risks:
            levels = self.sample.columns[node].levels
            example = f", as in {Event(node, levels[-1])}" if levels else ""
            raise DataError(
                f"A logit needs an outcome of 0 and 1, or one named level of {spell(node)}{example}."
            )
        return super().outcome_values(rows)

    def solve(self, rows: Sample, outcome: Linearized, weights: Linearized, faults: list[str]) -> Linearized:
        fit = MaximumLikelihood(self._matrix(rows), outcome.value, weights.value, self._link)

        def named(flags: Mask) -> str:
            return ", ".join(compress(self._names[1:], flags[1:]))

        if fit.constant.any():
            faults.append(f"These terms are constant among the complete cases: {named(fit.constant)}.")
        if collinear := named(fit.aliased & ~fit.constant):
            few = f" There are {len(rows)} rows for {self.width} coefficients." * (len(rows) < self.width)
            faults.append(f"These terms are collinear among the complete cases: {collinear}.{few}")
        if fit.separated.any():
            cause = f"is predicted perfectly by {named(fit.separating)}"
            cause = cause if np.ptp(outcome.value) else "never varies"
            faults.append(f"Separation: the outcome {cause}, so no finite coefficient fits.")
        return fit.linearized(outcome, weights)

    def unit(self, place: int) -> float:
        """The slope that moves the outcome by its range, or its log odds by 1, over the term's range."""
        node, level = self._terms[place % self.width - 1]
        run = 1 if level is not None or not self.has_null(place) else self._range(node)
        return (1 if self.risks else self._range(self.query.outcome.node)) / run

    def has_null(self, place: int) -> bool:
        return place % self.width > 0

    def withheld(self, formula: Expr) -> dict[int, str]:
        if not (isinstance(formula, Coefficients) and formula.slopes_only):
            return {}
        outcome = self.query.outcome.node
        # Gaps that depend on a quantity do not depend on its interval alone.
        if isinstance(outcome, Binned) or self.sample.level_count(outcome) not in (1, 2):
            name = spell(variable_of(outcome))
            raise Unsupported(f"its slopes hold only for a binary outcome, and {name} is not")
        reason = "Only the slopes are recoverable, so the intercept is not given."
        return dict.fromkeys(range(0, len(self.points), self.width), reason)

    def bounds(self, worst: WorstCases) -> list[Span]:
        stratum = self._linear_bounds if self._link is IDENTITY else self._logit_bounds
        return [span for point in self.points[:: self.width] for span in stratum(worst, point)]

    def _linear_bounds(self, worst: WorstCases, point: Point) -> Iterator[Span]:
        """A coefficient is a weighted sum of the outcomes, so each gap goes to the end that moves it most."""
        if worst.sample.has_gaps(self.query.target.given):
            raise Unsupported("none are known for a regression whose terms have gaps")
        if not (inside := worst.sample.where(point.items())).any():
            yield from [Span()] * self.width
            return
        rows = worst.sample.take(inside)
        limits = np.array(worst.row_limits(self.outcome_at(point)))[:, inside]
        fit = MaximumLikelihood(self._matrix(rows), np.zeros(len(rows)), rows.design.weights, IDENTITY)
        for aliased, pulls in zip(fit.aliased, fit.response * rows.design.weights, strict=True):
            used = np.abs(pulls) > 1e-12 * np.abs(pulls).max()
            least, most = np.where(pulls > 0, limits, limits[::-1])[:, used] @ pulls[used]
            yield Span() if aliased else Span(float(least), float(most), sharp=True)

    def _logit_bounds(self, worst: WorstCases, point: Point) -> Iterator[Span]:
        """With a coefficient for each level of one term, these are log odds and log odds ratios."""
        (term, *others), (outcome, level) = self.query.terms, self.query.outcome
        if others or self.sample.level_count(term) != self.width:
            raise Unsupported("none are known for a logit, unless its one term has a coefficient per level")
        event = [(outcome, self.sample.position(outcome, Arm.TREATED if level is None else level))]
        risks = [worst.mean(event, [*point.items(), (term, place)]) for place in range(self.width)]
        odds = [Span(*logit(np.clip([risk.low, risk.high], 0, 1)).tolist()) for risk in risks]
        levels = self.sample.with_values(term, np.arange(self.width, dtype=float))
        design = np.c_[np.ones(self.width), self._matrix(levels)]
        for row in np.linalg.inv(design).round(12).tolist():
            total = sum((Span(k, k) * span for k, span in zip(row, odds, strict=True)), Span(0, 0))
            yield total.attained(not worst.sample.has_gaps(self.query.target.given))

    def _measure_range(self, node: Node) -> float:
        values = self.sample.numbers(node)
        return float(np.fmax.reduce(values) - np.fmin.reduce(values)) or 1.0

    def _matrix(self, rows: Sample) -> Floats:
        columns = [rows.numbers(node) if at is None else rows[node] == at for node, at in self._terms]
        return np.array(columns, float).T
