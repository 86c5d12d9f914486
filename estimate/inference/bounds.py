"""The least and the most that a mean or a probability can be, when each gap may hold any value."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mgraph.estimate.arrays import Floats, Mask
from mgraph.estimate.data.sample import Conditions, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.model.nodes import Node
from mgraph.model.spec import Spec

Outcome: TypeAlias = Node | list[tuple[Node, float]]  # a quantity, or the event that nodes have these levels


@dataclass(frozen=True)
class Span:
    """The values that a quantity may take, with interval arithmetic. Both ends are attained if `sharp`."""

    low: float = -math.inf
    high: float = math.inf
    sharp: bool = False

    def __add__(self, other: Span) -> Span:
        return Span(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Span) -> Span:
        return Span(self.low - other.high, self.high - other.low)

    def __rsub__(self, number: float) -> Span:
        return Span(number, number) - self

    def __mul__(self, other: Span) -> Span:
        corners = [a * b if a and b else 0.0 for a in (self.low, self.high) for b in (other.low, other.high)]
        return Span(min(corners), max(corners))

    def __truediv__(self, other: Span) -> Span:
        if other.low > 0 or other.high < 0:
            return self * Span(1 / other.high, 1 / other.low)
        return self * Span(1 / other.high, math.inf) if other.low == 0 < other.high else Span()

    def within(self, other: Span) -> Span:
        """The part that the two have in common, or `other` if sampling error has pulled them apart."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        low, high = (min(low, high), high) if low <= high + 1e-12 else (other.low, other.high)
        return Span(low, high, self.sharp)

    def attained(self, sharp: bool) -> Span:
        return Span(self.low, self.high, bool(sharp))


UNIT = Span(0, 1)


class WorstCases:
    """Sharp bounds on one probability or mean, whose conditions may have gaps too."""

    def __init__(self, sample: Sample, spec: Spec) -> None:
        self.sample, self._ranges = sample, spec.ranges

    def sure_and_possible(self, held: Conditions) -> tuple[Mask, Mask]:
        """The rows that are known to meet the conditions, and those that may."""
        held, possible = list(held), self.sample.where()
        for node, place in held:
            if self.sample.columns[node].levels is None:
                raise Unsupported("it conditions on a continuous variable")
            possible &= (self.sample[node] == place) | np.isnan(self.sample[node])
        return self.sample.where(held), possible

    def range_of(self, outcome: Outcome) -> Span:
        """The declared range, or else that of the levels. An event that no row shows may hide in a gap."""
        if isinstance(outcome, list):
            return UNIT
        if isinstance(outcome, str) and outcome in self._ranges:
            return Span(*self._ranges[outcome])
        if not self.sample.level_count(outcome):
            return Span()
        numbers = self.sample.level_numbers(outcome)
        return UNIT if set(numbers) <= {0, 1} else Span(float(numbers.min()), float(numbers.max()))

    def row_limits(self, outcome: Outcome) -> tuple[Floats, Floats]:
        """The least and the most that each row's outcome can be. An event counts as 0 or 1."""
        if isinstance(outcome, list):
            sure, possible = self.sure_and_possible(outcome)
            return sure.astype(float), possible.astype(float)
        values, whole = self.sample.numbers(outcome), self.range_of(outcome)
        return np.where(np.isnan(values), whole.low, values), np.where(np.isnan(values), whole.high, values)

    def mean(self, outcome: Outcome, given: Conditions = (), treated: Conditions = ()) -> Span:
        """Bounds on E[outcome | given, do(treated)]. Only a row known to be so treated shows its outcome."""
        (low, high), whole = self.row_limits(outcome), self.range_of(outcome)
        shown = self.sure_and_possible(treated)[0]
        sure, possible = self.sure_and_possible(given)
        if not sure.any():
            return whole
        low, high = np.where(shown, low, whole.low), np.where(shown, high, whole.high)
        return Span(self._least(low, sure, possible), 0.0 - self._least(-high, sure, possible))

    def _least(self, values: Floats, sure: Mask, possible: Mask) -> float:
        """The least mean of the sure rows and any of the possible: those below the mean, until it settles."""
        if np.isinf(values[possible]).any():
            return -math.inf
        weights, rows, least = self.sample.design.weights, sure, math.inf
        while (mean := float(weights[rows] @ values[rows] / weights[rows].sum())) < least:
            least, rows = mean, sure | possible & (values < mean)
        return least
