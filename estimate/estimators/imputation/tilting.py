"""Delta applied to a recovered law, where no rows are alike enough to impute from.

The law that the graph implies is an observed part, P(Y, R_Y = 0), plus a part for the missing values. Delta
moves the second and leaves the first alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sympy import Expr

from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Estimand, EstimatingEquation
from mgraph.estimate.estimators.base import Evaluation, crossed
from mgraph.estimate.estimators.imputation.rows import Shift
from mgraph.estimate.inference.linearized import Linearized


@dataclass
class TiltedLaw:
    """`implied` gives the graph's law and `seen` its observed part; or they give the mean and P(R = 0)."""

    estimand: Estimand
    implied: Evaluation
    seen: Expr
    shift: Shift
    sample: Sample
    delta: float = 0.0
    faults: list[str] = field(default_factory=list)
    method = "delta applied to the recovered law; "

    def at(self, delta: float) -> tuple[Linearized, Evaluation]:
        return self.estimand.estimate(replace(self, delta=delta)), self.implied

    def means(self, points: Sequence[Point]) -> Linearized:
        outcome = self.estimand.query.target.of[0]
        if not self.shift.scores:
            implied, seen = self._parts(points)
            return implied + self._deltas(points) * (1 - seen)
        if outcome in points[0]:
            return self._conditional(points)
        cells, groups = crossed(self.sample, points, [outcome])
        numbers = np.tile(self.sample.level_numbers(outcome), len(points))
        return (self._conditional(cells) * numbers).totals(groups)

    def solve(self, equation: EstimatingEquation, point: Point) -> Linearized:
        raise Unsupported("a tilted law gives only means and probabilities")

    def _conditional(self, points: Sequence[Point]) -> Linearized:
        """If the variable is a condition of the query, the law is of it and the outcomes together."""
        if self.shift.node in (outcomes := self.estimand.query.target.of):
            return self._tilted(points)
        cells, groups = crossed(self.sample, points, outcomes)
        return self._tilted(points) / self._tilted(cells).totals(groups)

    def _tilted(self, points: Sequence[Point]) -> Linearized:
        node, scores = self.shift.node, self.shift.scores
        cells, groups = crossed(self.sample, points, [node])
        implied, seen = self._parts(cells)
        # Noise can leave a level less than its observed part. Such a level has nothing to move.
        unseen = (implied - seen).where(~(implied.value <= seen.value), 0)
        tilted = unseen * np.exp(np.outer(self._deltas(points), scores)).ravel()
        mass, total = unseen.totals(groups), tilted.totals(groups)
        moved = tilted * (mass / total.where(mass.value != 0, 1)).take(groups) - unseen
        return (implied + moved).take([len(scores) * i + int(at[node]) for i, at in enumerate(points)])

    def _parts(self, points: Sequence[Point]) -> tuple[Linearized, Linearized]:
        law = self.implied.law
        return law.means(points), law.estimator.means(self.seen, points, ())

    def _deltas(self, points: Sequence[Point]) -> Floats:
        return self.delta * np.array([all(at[n] == place for n, place in self.shift.arm) for at in points])
