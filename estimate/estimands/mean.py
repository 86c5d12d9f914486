"""E[Y | X, do(T)]: a mean, or the risk of one level."""

from __future__ import annotations

from mgraph.estimate.data.sample import Sample
from mgraph.estimate.estimands.base import Contrast
from mgraph.estimate.inference.intervals import PROBABILITY, UNBOUNDED
from mgraph.model.nodes import Event
from mgraph.model.query import Mean
from mgraph.model.spec import Spec


class MeanOutcome(Contrast[Mean], query=Mean):
    linear = True

    def __init__(self, query: Mean, sample: Sample, spec: Spec) -> None:
        super().__init__(query, sample, spec)
        self.scale = PROBABILITY if self.risks else UNBOUNDED

    @property
    def conditions(self) -> tuple[Event, ...]:
        return self.query.given + self.query.do
