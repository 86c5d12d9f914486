"""P(Y | X, do(T)): a table of probabilities."""

from __future__ import annotations

import numpy as np

from mgraph.estimate.data.patterns import patterns_of
from mgraph.estimate.estimands.base import Contrast, Law
from mgraph.estimate.inference.intervals import PROBABILITY
from mgraph.estimate.inference.linearized import Linearized
from mgraph.model.nodes import Event
from mgraph.model.query import Distribution


class Probabilities(Contrast[Distribution], query=Distribution):
    scale = PROBABILITY

    @property
    def outcomes(self) -> tuple[Event, ...]:
        return self.query.of

    @property
    def tabulated(self) -> tuple[Event, ...]:
        return self.query.of

    @property
    def conditions(self) -> tuple[Event, ...]:
        return self.query.given + self.query.do

    def estimate(self, law: Law) -> Linearized:
        """The probabilities, but none for a stratum where all are 0 and yet some row is known to lie."""
        value, sample = super().estimate(law), law.sample
        if value.value.all() or not all(map(sample.level_count, (*self.free, *self.fixed))):
            return value
        table = value.value.reshape([sample.level_count(node) for node in self.free])
        inside, false, strata = sample.take(sample.where(self.fixed.items())), np.zeros(table.shape, bool), []
        for row in patterns_of(inside, self.free)[1]:
            known = {node: int(inside[node][row]) for node in self.free if inside[node][row] >= 0}
            if not table[cells := tuple(known.get(node, slice(None)) for node in self.free)].any():
                false[cells] = True
                strata.append((*self.fixed.items(), *known.items()))
        law.faults += sample.no_complete_case(strata)
        return value.where(~false.ravel(), np.nan)
