"""An estimand: the numbers that a query asks for, as a function of the distribution of data with no gaps.

It is a `Contrast` of means, or the solution of an `EstimatingEquation`. It sees that distribution only as a
`Law`, so the estimate, the complete-case figure and each point of a sensitivity curve use one definition.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from sympy import Expr

from mgraph.errors import NoEstimateError
from mgraph.estimate.arrays import Floats, Mask
from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.inference.bounds import Outcome, Span, WorstCases
from mgraph.estimate.inference.intervals import UNBOUNDED, Scale
from mgraph.estimate.inference.linearized import Linearized, concatenate
from mgraph.estimate.models.base import is_binary
from mgraph.model.estimate import QUANTILES
from mgraph.model.nodes import Event, Node, spell, variable_of
from mgraph.model.query import Query
from mgraph.model.spec import Spec

MAX_RESULT_CELLS = 100_000

Q = TypeVar("Q", bound=Query)
V = TypeVar("V", Linearized, Span)  # a contrast is taken of estimates, and of bounds

_BY_QUERY: dict[type, type[Estimand]] = {}


class Law(Protocol):
    """An estimate of the distribution that the data would have with no gaps, or under an intervention."""

    sample: Sample
    faults: list[str]  # why some numbers are undefined, which an estimand may add to

    def means(self, points: Sequence[Point]) -> Linearized:
        """At each point, the outcome's mean or, if the point gives its level, the probability of that."""

    def solve(self, equation: EstimatingEquation, point: Point) -> Linearized:
        """The equation's solution in the stratum that the point gives, or a single NaN."""


class Supplement(NamedTuple):
    """Further estimates that are shown beside a result, such as the mean in each arm."""

    key: str
    title: str
    labels: Mapping[str, Sequence[str]]  # the columns that name each estimate
    value: Linearized
    scale: Scale
    points: Sequence[Point]
    known: Mask | bool = False  # those that the graph fixes, whatever the data


class Estimand(ABC, Generic[Q]):
    """A query on a sample's levels. It has a number for each of its `points`, which the `labels` name."""

    counts_suffice = True  # it needs no more of a continuous outcome than its means, so rows may be merged
    scale = UNBOUNDED  # of its intervals
    null: float | None = None  # the value that means no effect, or no association
    linear = False  # in the outcome's means, so that a shift of those moves it along a straight line

    def __init_subclass__(cls, query: type | None = None) -> None:
        super().__init_subclass__()
        if query is not None:
            _BY_QUERY[query] = cls

    def __init__(self, query: Q, sample: Sample, spec: Spec) -> None:
        self.query, self.sample, self.spec = query, sample, spec
        for node, value in self.outcomes:
            if (value is not None or (node, value) in self.tabulated) and sample.columns[node].levels is None:
                name = spell(node)
                raise NoEstimateError(
                    f"{name} is continuous, so {query} has no table. Ask for {self.instead(node)}, or add "
                    f"`bin {name} at ...` to report it in intervals, or `categorical {name}`."
                )
        events = self.tabulated + self.conditions
        self.free = tuple(node for node, value in events if value is None)
        self.fixed = {node: sample.position(node, value) for node, value in events if value is not None}
        places = [self.places(node) for node in self.free]
        if (size := math.prod(map(len, places))) > MAX_RESULT_CELLS:
            raise NoEstimateError(f"{query} has {size:,} cells, and the limit is {MAX_RESULT_CELLS:,}.")
        self.index = tuple(map(variable_of, self.free))
        cells = [dict(zip(self.free, at, strict=True)) for at in product(*places)]
        self.points: list[Point] = [self.fixed | cell for cell in cells]
        self.labels = [{variable_of(n): sample.value_at(n, cell[n]) for n in cell} for cell in cells]

    @property
    def outcomes(self) -> tuple[Event, ...]:
        """The variables whose distribution is asked about, each with its level if the query names one."""
        return (self.query.outcome,)  # type: ignore[union-attr]

    @property
    def tabulated(self) -> tuple[Event, ...]:
        """The outcomes whose levels are part of each point. Any other is averaged."""
        return tuple(event for event in self.outcomes if event.value is not None)

    @property
    def distributed(self) -> tuple[Node, ...]:
        """The nodes over whose levels the formula adds up to 1."""
        return tuple(node for node, _ in self.tabulated)

    @property
    def conditions(self) -> tuple[Event, ...]:
        """The conditions and interventions that are part of each point."""
        return self.query.given

    @property
    def risks(self) -> bool:
        """Whether the outcome's means are probabilities."""
        (node, level), sample = self.outcomes[0], self.sample
        if self.tabulated or level is not None:
            return True
        return sample.level_count(node) > 0 and is_binary(sample.level_numbers(node))

    @abstractmethod
    def estimate(self, law: Law) -> Linearized:
        """A number for each point."""

    def bounds(self, worst: WorstCases) -> list[Span]:
        """The least and most that each number can be, from the query's own variables and not the graph."""
        raise Unsupported("none are known for this kind of query")

    def corners(self, point: Point) -> list[Point]:
        """The points whose means the number at this point is a contrast of, if it is one."""
        return []

    def supplements(self, law: Law, value: Linearized, formula: Expr) -> list[Supplement]:
        return []

    def withheld(self, formula: Expr) -> dict[int, str]:
        """The positions of the numbers that this formula does not recover, each with the reason."""
        return {}

    def unit(self, place: int) -> float:
        """A natural size for the number at this position, beside which rounding error can be told from it."""
        return 0

    def has_null(self, place: int) -> bool:
        """Whether the number at this position is one to test, as an intercept is not."""
        return True

    def instead(self, node: Node) -> str:
        """What to ask for, if this outcome is continuous and the query needs levels."""
        return f"E[{spell(node)}]"

    def places(self, node: Node) -> Sequence[float]:
        """The values that a free node takes: each level, or some quantiles of a continuous one."""
        if self.sample.columns[node].levels is not None:
            return range(self.sample.level_count(node))
        rows = self.sample.where(seen=[node])
        values, weights = self.sample[node][rows], self.sample.design.weights[rows]
        return np.unique(np.quantile(values, QUANTILES, weights=weights, method="inverted_cdf")).tolist()

    def describe(self, point: Point) -> str:
        """What sets the point apart from the query's others."""
        return self.sample.describe(pair for pair in point.items() if pair[0] not in self.fixed)

    def outcome_at(self, point: Point) -> Outcome:
        """What is averaged at the point, in the form that bounds take."""
        levels = [
            (node, point[node] if value is None else self.sample.position(node, value))
            for node, value in self.outcomes
            if node in point or value is not None
        ]
        return levels or self.outcomes[0].node


class Contrast(Estimand[Q]):
    """A function of the outcome's means at a few points. Unless a subclass says otherwise, it is one mean."""

    bounded_by_formula = True  # its bounds follow from those on a formula for the outcome's means

    def corners(self, point: Point) -> list[Point]:
        return [point]

    def contrast(self, *means: V) -> V:
        """The number, from the mean at each corner."""
        return means[0]

    def estimate(self, law: Law) -> Linearized:
        return self.contrast(*map(law.means, zip(*map(self.corners, self.points), strict=True)))

    def bounds(self, worst: WorstCases) -> list[Span]:
        _, given, do = self.query.target
        # If the treatment can change a condition, a row does not show which subgroup it would be in.
        causes = self.spec.graph.ancestors(*map(variable_of, given))
        shown = all(map(worst.sample.level_count, given + do)) and causes.isdisjoint(map(variable_of, do))

        def mean(point: Point) -> Span:
            held, outcome = ([(n, point[n]) for n in nodes] for nodes in (given, do)), self.outcome_at(point)
            return worst.mean(outcome, *held) if shown else worst.range_of(outcome)

        def sharp(point: Point) -> bool:
            return shown and not do and bool(worst.sample.where((node, point[node]) for node in given).any())

        return [self.contrast(*map(mean, self.corners(at))).attained(sharp(at)) for at in self.points]


class EstimatingEquation(Estimand[Q]):
    """Parameters that solve a weighted equation in the outcome and the `covariates`, in each stratum.

    The law supplies rows and weights under which the outcome, given the covariates, has its distribution.
    """

    name: str  # of the method, as in "least squares"
    covariates: tuple[Node, ...] = ()
    width = 1  # parameters in each stratum

    @abstractmethod
    def solve(self, rows: Sample, outcome: Linearized, weights: Linearized, faults: list[str]) -> Linearized:
        """The parameters, from these rows. If one is undefined, the reason goes into `faults`."""

    def outcome_values(self, rows: Sample) -> Floats:
        """The outcome as numbers: the indicator of its level, if the query names one."""
        ((node, level),) = self.outcomes
        if level is None:
            return rows.numbers(node)
        return np.where(np.isnan(rows[node]), np.nan, rows[node] == rows.position(node, level))

    @property
    def tabulated(self) -> tuple[Event, ...]:
        return ()

    def estimate(self, law: Law) -> Linearized:
        strata = self.points[:: self.width]
        return concatenate([law.solve(self, point) + np.zeros(self.width) for point in strata])


def estimand_class(query: Query) -> type[Estimand]:
    return _BY_QUERY[type(query)]
