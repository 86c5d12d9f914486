"""Bounds on a formula, from those on its terms. Terms may need different fillings, so they can be wide."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, Mul, Pow

from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Contrast, Estimand, Law
from mgraph.estimate.estimators.base import crossed
from mgraph.estimate.estimators.choice import evaluate_on
from mgraph.estimate.formulas import body_of, nodes_of
from mgraph.estimate.inference.bounds import Span, WorstCases
from mgraph.estimate.options import Options
from mgraph.model.expression import (
    At,
    Expectation,
    Named,
    Probability,
    SumOver,
    Term,
    ValueOf,
    free_nodes,
    parts_of,
    terms_of,
)
from mgraph.model.nodes import Indicator, Node

MAX_CELLS = 5_000  # in one sum
MAX_WORK = 300_000_000  # rows read, over all the terms of a formula

ZERO, ONE = Span(0, 0), Span(1, 1)


def bounds_by_formula(
    estimand: Contrast,
    formula: Expr,
    sample: Sample,
    free: Sequence[Node],
    rows: Callable[[], Sample],
    options: Options,
) -> tuple[list[Span], bool]:
    """Bounds where the gaps of the `free` nodes may hold anything, and whether models had to estimate them.

    Models take the unmerged `rows`. Raises Unsupported if neither tables nor models can.
    """
    if formula.is_Number:
        return [Span(float(formula), float(formula), sharp=True)] * len(estimand.points), False
    (outcome, *others), _, do = estimand.query.target
    body, worst = body_of(formula, (*estimand.fixed, *do)), WorstCases(sample, estimand.spec)
    parts, corners = parts_of(body), list(map(estimand.corners, estimand.points))
    summed = {node for part in parts if isinstance(part, SumOver) for node in part.nodes}
    # Whether only the outcome has free gaps, and the formula is an average of one term that rises with it.
    rising = (
        not (others or outcome in summed or sample.has_gaps(node for node in free if node != outcome))
        and [outcome in dict(term.of) for term in terms_of(body) if outcome in dict(term.events)] == [True]
        and not any(isinstance(part, Add | Pow) for part in parts)
    )
    # Corners that sum over the treatment share cells, which no one filling can push both ways.
    apart = len(corners[0]) == 1 or summed.isdisjoint(do)
    sharp = rising and apart and not any(isinstance(node, Indicator) for node in nodes_of(body))
    try:
        spans, modelled = _IntervalArithmetic(worst), False
        means = [[spans.of(body, corner) for corner in each] for each in corners]
    except Unsupported:
        if not rising:
            raise
        means, modelled = list(_by_models(estimand, formula, rows(), options)), True
    ranges = [worst.range_of(estimand.outcome_at(point)) for point in estimand.points]
    within = ([mean.within(whole) for mean in each] for each, whole in zip(means, ranges, strict=True))
    return [estimand.contrast(*each).attained(sharp) for each in within], modelled


def _by_models(estimand: Estimand, formula: Expr, sample: Sample, options: Options) -> Iterator[list[Span]]:
    """The means at each point's corners: with every gap at the least outcome, and at the most."""
    worst, (outcome,) = WorstCases(sample, estimand.spec), estimand.query.target.of
    gaps = np.isnan(sample[outcome])

    @cache
    def filled(value: float) -> Law:
        values = np.where(gaps, value, sample[outcome] if estimand.tabulated else sample.numbers(outcome))
        rows = sample.with_values(outcome, values, not estimand.tabulated)
        return evaluate_on(rows, estimand, formula, options).law

    for point in estimand.points:
        level, corners = point.get(outcome), estimand.corners(point)
        whole = worst.range_of(estimand.outcome_at(point))
        ends = (whole.low, whole.high) if level is None else (float(level == 0), level)
        endless = math.inf in map(abs, ends) or (level is not None and sample.level_count(outcome) < 2)
        if gaps.any() and endless:
            yield [whole] * len(corners)
        else:
            means = np.sort([filled(end if gaps.any() else 0.0).means(corners).value for end in ends], axis=0)
            yield [Span(low, high) if math.isfinite(low + high) else whole for low, high in means.T.tolist()]


class _IntervalArithmetic:
    def __init__(self, worst: WorstCases) -> None:
        self._worst, self._sample, self._work = worst, worst.sample, 0
        self._known: dict[tuple[Basic, frozenset], Span] = {}

    def of(self, formula: Basic, point: Point) -> Span:
        key = formula, frozenset((node, point[node]) for node in free_nodes(formula))
        if key not in self._known:
            self._known[key] = self._span(formula, point)
        return self._known[key]

    def _span(self, formula: Basic, point: Point) -> Span:
        if formula.is_Number:
            return Span(float(formula), float(formula))
        if isinstance(formula, Term):
            self._work += len(self._sample) + 5_000  # a term costs that many rows before it reads any
            if self._work > MAX_WORK:
                raise Unsupported("its tables are too large")
            of = formula.of[0].node if isinstance(formula, Expectation) else self._held(formula.of, point)
            return self._worst.mean(of, self._held(formula.given, point))
        if isinstance(formula, ValueOf):
            numbers = self._sample.level_numbers(formula.node)
            if self._worst.range_of(formula.node) != Span(numbers.min(), numbers.max()):
                raise Unsupported("the range is wider than the levels")
            return Span(*[float(numbers[int(point[formula.node])])] * 2)  # type: ignore[arg-type]
        if isinstance(formula, Named):
            return self.of(formula.body, point)
        if isinstance(formula, At):
            return self.of(formula.body, {**point, **dict(self._held(formula.levels.items(), point))})
        if isinstance(formula, SumOver):
            return self._sum(formula, point)
        if isinstance(formula, Pow):
            power = self._product([formula.base] * abs(int(formula.exp)), point)
            return power if formula.exp > 0 else ONE / power
        if isinstance(formula, Mul):
            return self._product(formula.args, point)
        if isinstance(formula, Add):
            return sum((self.of(part, point) for part in formula.args), ZERO)
        raise Unsupported(f"it holds {type(formula).__name__}")

    def _held(self, events: Iterable[tuple[Node, Any]], point: Point) -> list[tuple[Node, float]]:
        return [(node, point[node] if at is None else self._sample.position(node, at)) for node, at in events]

    def _product(self, factors: Sequence[Basic], point: Point) -> Span:
        return math.prod((self.of(factor, point) for factor in factors), start=ONE)

    def _sum(self, formula: SumOver, point: Point) -> Span:
        """A sum that is an average keeps its weights adding up to 1, which narrows it a good deal."""
        if not 0 < math.prod(map(self._sample.level_count, formula.nodes)) <= MAX_CELLS:
            raise Unsupported("it sums over continuous variables, or over too many strata")
        points, factors = crossed(self._sample, [point], formula.nodes)[0], Mul.make_args(formula.body)
        if not (law := _distribution(factors, formula.nodes)):
            return sum((self.of(formula.body, here) for here in points), ZERO)
        rest = [factor for factor in factors if factor not in law]
        shares = ((self._product(law, here), here) for here in points)
        pairs = [(share, self._product(rest, here)) for share, here in shares if share.high > 0]
        low = _least_average([(value.low, share) for share, value in pairs])
        return Span(low, 0.0 - _least_average([(-value.high, share) for share, value in pairs]))


def _distribution(factors: Sequence[Basic], nodes: Sequence[Node]) -> list[Basic]:
    """Factors that multiply to a distribution of the nodes, by the chain rule; none if there are none."""
    law: list[Basic] = []
    left = set(nodes)
    for factor in list(factors) * len(factors):
        if isinstance(factor, Probability) and all(value is None for _, value in factor.of):
            of = {node for node, _ in factor.of}
            if of <= left and not left & {node for node, value in factor.given if value is None}:
                law.append(factor)
                left -= of
    return [] if left else law


def _least_average(pairs: Sequence[tuple[float, Span]]) -> float:
    """Each value has its least share, and what is left of 1 goes to the smallest values first."""
    spare, total = max(1 - sum(share.low for _, share in pairs), 0), 0.0
    for value, share in sorted(pairs, key=lambda pair: pair[0]):
        extra = min(spare, share.high - share.low)
        spare -= extra
        total += value * (share.low + extra) if share.low + extra > 0 else 0
    return total
