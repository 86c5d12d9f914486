"""An estimator turns a formula into a `Law`, which is all that an estimand sees."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product

import numpy as np
from sympy import Expr

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Estimand, EstimatingEquation
from mgraph.estimate.formulas import body_of
from mgraph.estimate.inference.linearized import Linearized
from mgraph.model.nodes import Node

MAX_NORMALIZED = 64  # cells of a distribution; past this, a model for each costs more than rescaling gains
LARGE_SHARE = 0.05  # of the population: a level this large with no complete case is not left to a model


class Estimator(ABC):
    """Estimates formulas on one sample. Each is a mean, or adds up to 1 over its `distributed` nodes."""

    sample: Sample

    @property
    @abstractmethod
    def method(self) -> str:
        """The estimator and the models that it has used so far, in a line."""

    @property
    def warnings(self) -> list[str]:
        """Doubts about the numbers made so far."""
        return []

    @abstractmethod
    def faults(self, formula: Expr) -> list[str]:
        """Why the formula was undefined at some of the points asked for."""

    @abstractmethod
    def raw(self, formula: Expr, points: Sequence[Point], distributed: Sequence[Node]) -> Linearized:
        """The formula at each point, which need not add up to 1."""

    @abstractmethod
    def implied_weights(
        self, formula: Expr, point: Point, outcome: Node, distributed: Sequence[Node]
    ) -> Floats:
        """Up to a constant, the factor on each row's sampling weight as its outcome enters the mean."""

    def solve(self, law: RecoveredLaw, equation: EstimatingEquation, point: Point) -> Linearized:
        raise Unsupported("this estimator gives only means and probabilities")

    def means(self, formula: Expr, points: Sequence[Point], distributed: Sequence[Node]) -> Linearized:
        """The formula at each point. Probabilities that come from separate models are made to add up to 1."""
        sizes = [self.sample.level_count(node) for node in distributed]
        if sizes == [2]:
            rarer = self.at_rarer_level(points, distributed)
            defined = self.raw(formula, rarer, distributed).defined
            asked = [rare if ok else own for rare, own, ok in zip(rarer, points, defined, strict=True)]
            flipped = np.array([one != other for one, other in zip(asked, points, strict=True)])
            value = self.raw(formula, asked, distributed)
            return (1 - value).where(flipped, value)
        value = self.raw(formula, points, distributed)
        if not distributed or math.prod(sizes) > MAX_NORMALIZED:
            return value
        cells, groups = crossed(self.sample, points, distributed)
        mass = self.raw(formula, cells, distributed).totals(groups)
        return value / mass.where(mass.defined, 1)

    def at_rarer_level(self, points: Sequence[Point], distributed: Sequence[Node]) -> list[Point]:
        """Of two levels, only the rarer is modelled: an error in the total mass matters less to the other."""
        if [self.sample.level_count(node) for node in distributed] != [2]:
            return list(points)
        rarer = int(np.nanmean(self.sample[distributed[0]]) <= 0.5)
        return [{**point, distributed[0]: rarer} for point in points]


class RecoveredLaw:
    """The `Law` that an estimator gives for a formula."""

    def __init__(self, estimator: Estimator, formula: Expr, distributed: Sequence[Node] = ()) -> None:
        self.estimator, self.formula, self.distributed = estimator, formula, tuple(distributed)
        self.sample, self.faults = estimator.sample, list[str]()

    def means(self, points: Sequence[Point]) -> Linearized:
        return self.estimator.means(self.formula, points, self.distributed)

    def solve(self, equation: EstimatingEquation, point: Point) -> Linearized:
        return self.estimator.solve(self, equation, point)


class Evaluation:
    """An estimand's numbers, by one formula and one estimator."""

    def __init__(self, estimand: Estimand, formula: Expr, estimator: Estimator) -> None:
        self.estimand, self.formula, self.withheld = estimand, formula, estimand.withheld(formula)
        body = body_of(formula, (*estimand.fixed, *estimand.query.target.do))
        self.law, self.notes = RecoveredLaw(estimator, body, estimand.distributed), list[str]()
        recovered = ~np.isin(np.arange(len(estimand.points)), list(self.withheld))
        value = Linearized([float(formula)]) if formula.is_Number else estimand.estimate(self.law)
        self.value = value.where(recovered, np.nan)
        self.undefined = int((recovered & ~self.value.defined).sum())  # for want of data

    @property
    def numbers(self) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in self.value.value.tolist()]

    @property
    def warnings(self) -> list[str]:
        law, ratio = self.law, "A ratio divides by 0: an outcome never occurs in one of the groups compared."
        causes = ([*law.estimator.faults(law.formula), *law.faults] or [ratio]) if self.undefined else []
        return [*self.notes, *causes, *self.withheld.values(), *law.estimator.warnings]


def crossed(sample: Sample, points: Sequence[Point], nodes: Sequence[Node]) -> tuple[list[Point], Indices]:
    """Each point at each combination of the nodes' levels, and which point each of those came from."""
    levels = list(product(*(range(sample.level_count(node)) for node in nodes)))
    cells: list[Point] = [{**at, **dict(zip(nodes, each, strict=True))} for at in points for each in levels]
    return cells, np.arange(len(points)).repeat(len(levels))
