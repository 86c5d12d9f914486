"""OR(X, Y | Z): the odds ratio of each pair of levels against the two reference levels."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mgraph.errors import NoEstimateError
from mgraph.estimate.data.sample import Point
from mgraph.estimate.estimands.base import Contrast, V
from mgraph.estimate.inference.bounds import Span, WorstCases
from mgraph.estimate.inference.intervals import RATIO
from mgraph.model.nodes import Event, Node, spell
from mgraph.model.query import OddsRatio


class CrossProductRatio(Contrast[OddsRatio], query=OddsRatio):
    scale, null = RATIO, 1.0
    # Its formula is a distribution only up to factors that the ratio cancels.
    distributed, bounded_by_formula = (), False

    @property
    def outcomes(self) -> tuple[Event, ...]:
        return Event(self.query.first), Event(self.query.second)

    tabulated = outcomes

    def places(self, node: Node) -> Sequence[float]:
        if Event(node) not in self.outcomes:
            return super().places(node)
        if self.sample.level_count(node) < 2:
            raise NoEstimateError(f"{spell(node)} is constant, so it has no odds ratio.")
        return range(1, self.sample.level_count(node))

    def corners(self, point: Point) -> list[Point]:
        x, y = self.query.first, self.query.second
        return [point, {**point, x: 0, y: 0}, {**point, x: 0}, {**point, y: 0}]

    def contrast(self, *means: V) -> V:
        a, d, b, c = means
        return a * d / (b * c)

    def bounds(self, worst: WorstCases) -> list[Span]:
        """The ratio is least when the gaps all fall off the diagonal, and most when they fall on it."""
        positive, weights = Span(0, math.inf), worst.sample.design.weights

        def bound(point: Point) -> Span:
            cells = [worst.sure_and_possible(corner.items()) for corner in self.corners(point)]
            ratio = self.contrast(*(Span(float(weights @ sure), float(weights @ may)) for sure, may in cells))
            return ratio.within(positive).attained(not (cells[0][1] & cells[1][1]).any())

        return [bound(at) if all(map(self.sample.level_count, at)) else positive for at in self.points]

    def instead(self, node: Node) -> str:
        return "a logit(...)"
