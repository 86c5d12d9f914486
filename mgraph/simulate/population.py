"""A model's whole population, as weighted people.

A categorical population is listed, each combination of levels with its probability, so its answers are exact.
Any other is integrated over quasi-random points.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import ndtri

from mgraph.errors import MGraphError
from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.levels import Column, bin_labels, level_index, level_numbers
from mgraph.model.expression import Arm
from mgraph.model.nodes import Binned, Event, Node, Value, spell
from mgraph.simulate.model import CausalModel, Source, World, held_as
from mgraph.simulate.scales import Levels, Numbers

_POINTS = 2**17


class Population:
    """The `nodes` under the intervention `do`, among those whose continuous variables are as in `seen`."""

    def __init__(
        self, model: CausalModel, nodes: Iterable[Node], do: Sequence[Event], seen: Sequence[Event]
    ) -> None:
        self.model = model
        self.world: World = {}
        fixed, held = self._held(do), self._held(seen)
        needed = model.ancestors([node.of if isinstance(node, Binned) else node for node in nodes], fixed)
        scales = [model.mechanisms[node].scale for node in needed if node not in fixed and node not in held]
        self.exact = (
            math.prod(len(s.levels) if isinstance(s, Levels) else math.inf for s in scales) <= _POINTS
        )
        self.weights = np.ones(1 if self.exact else _POINTS)
        noise = iter(() if self.exact else _normal_points(len(scales)))
        for node in needed:
            rows = len(self.weights)
            if node in fixed:
                self.world[node] = np.full(rows, fixed[node])
            elif node in held:
                self.weights *= model.likelihood(node, self.world, held[node], rows)
                self.world[node] = np.full(rows, held[node])
            elif not self.exact:
                self.world[node] = model.draw(node, self.world, next(noise))
            else:
                chances = model.chances(node, self.world, rows)
                levels = np.arange(chances.shape[1], dtype=float)
                self.weights = (self.weights[:, None] * chances).ravel()
                self.world = {known: values.repeat(len(levels)) for known, values in self.world.items()}
                self.world[node] = model.constrained(node, self.world, np.tile(levels, rows))

    def holds(self, events: Sequence[Event]) -> Floats:
        """1 for the people of whom all the events are true."""
        inside = np.ones(len(self.weights))
        for node, value in events:
            assert value is not None
            if isinstance(node, Binned):
                cuts, values = self.model.spec.bins[node.of], self.numbers(Event(node.of))
                inside *= (np.digitize(values, cuts) == position(self.model, node, value)) & ~np.isnan(values)
            else:
                inside *= self.world[node] == position(self.model, node, value)
        return inside

    def numbers(self, event: Event) -> Floats:
        """A variable's values or, for a level of it, 0 and 1."""
        if event.value is not None:
            return self.holds([event])
        if is_continuous(self.model, event.node):
            return self.world[event.node]
        if (
            isinstance(event.node, Binned)
            or (numbers := level_numbers(_column(self.model, event.node))) is None
        ):
            raise MGraphError(f"the values of {spell(event.node)} are not numbers")
        return np.append(numbers, np.nan)[np.nan_to_num(self.world[event.node], nan=-1).astype(int)]

    def mean(self, values: Floats, given: Sequence[Event]) -> float:
        weights = self.weights * self.holds(self.categorical(given))
        inside = weights > 0
        return float(np.average(values[inside], weights=weights[inside])) if inside.any() else math.nan

    def categorical(self, events: Sequence[Event]) -> list[Event]:
        return [event for event in events if not is_continuous(self.model, event.node)]

    def _held(self, events: Sequence[Event]) -> dict[Source, float]:
        held: dict[Source, float] = {}
        for node, value in events:
            if isinstance(node, Binned) or value is None:
                raise MGraphError(f"an intervention on {spell(node)} sets no one value")
            held[node] = float(held_as(self.model.mechanisms[node].scale, node, value))
        return held


def is_continuous(model: CausalModel, node: Node) -> bool:
    return not isinstance(node, Binned) and isinstance(model.mechanisms[node].scale, Numbers)


def levels_of(model: CausalModel, node: Node) -> tuple[Value, ...]:
    if isinstance(node, Binned):
        return bin_labels(model.spec.bins[node.of])
    scale = model.mechanisms[node].scale
    if isinstance(scale, Numbers):
        raise MGraphError(f"{spell(node)} is continuous, and has no `bin`")
    return scale.levels


def position(model: CausalModel, node: Node, value: Value | Arm) -> int:
    return level_index(_column(model, node), value)


def _column(model: CausalModel, node: Node) -> Column:
    return Column(np.empty(0), levels_of(model, node), spell(node))


def _normal_points(dimensions: int) -> Floats:
    from scipy.stats.qmc import Sobol

    return ndtri(Sobol(dimensions, seed=0).random(_POINTS).T + 2.0**-31)
