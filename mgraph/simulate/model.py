"""A random model of a study: each node is a linear or logistic function of its parents, plus noise."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import count, islice
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr, softmax

from mgraph.errors import MGraphError
from mgraph.estimate.arrays import Floats
from mgraph.model.graph import Edge
from mgraph.model.nodes import Indicator, Node, Pattern, Value, spell, spell_value
from mgraph.model.query import Query
from mgraph.model.spec import Spec
from mgraph.simulate.scales import BINARY, Levels, Numbers, Scale, scales_of

_BLOCK_WIDTH = 20
_RANK = 2
_GAP_LOG_ODDS = -1.3


class Factor(NamedTuple):
    """One dimension of a hidden confounder with proxies."""

    hidden: str
    number: int


# A bidirected Edge stands for its hidden cause.
Source: TypeAlias = Node | Edge | Factor
# Numbers, or positions in the levels; NaN where a variable does not apply.
World: TypeAlias = dict[Source, Floats]


@dataclass(frozen=True)
class StructuralEquation:
    scale: Scale
    offsets: Floats  # one per level after the first, or one
    # Per parent: a row for each of its levels, or one row of slopes; a column for each offset.
    effects: Mapping[Source, Floats] = field(default_factory=dict)
    noise: float = 1.0
    applies: tuple[Source, float] | None = None  # it exists only where this node has this value...
    otherwise: float = math.nan  # ...and is this elsewhere
    follows: tuple[Source, ...] = ()  # an indicator that is 1 wherever one of these is


@dataclass(frozen=True)
class CausalModel:
    spec: Spec
    mechanisms: Mapping[Source, StructuralEquation]  # causes first

    @cached_property
    def columns(self) -> list[str]:
        """The measured variables, in the file's order."""
        return [column for name in self.spec.graph.measured for column in block_columns(self.spec, name)]

    def ancestors(self, nodes: Iterable[Source], fixed: Iterable[Source] = ()) -> list[Source]:
        needed, cut = set(nodes), set(fixed)
        for node, mechanism in reversed(list(self.mechanisms.items())):
            if node in needed and node not in cut:
                needed.update(mechanism.effects)
        return [node for node in self.mechanisms if node in needed]

    def scores(self, node: Source, world: World, rows: int) -> Floats:
        mechanism = self.mechanisms[node]
        total = np.tile(mechanism.offsets, (rows, 1))
        for parent, effect in mechanism.effects.items():
            scale, values = self.mechanisms[parent].scale, world[parent]
            if isinstance(scale, Levels):
                total += effect[np.nan_to_num(values).astype(int)]
            else:
                total += np.nan_to_num((values - scale.centre) / scale.spread)[:, None] * effect
        return total

    def chances(self, node: Source, world: World, rows: int) -> Floats:
        """The probability of each level, row by row."""
        scale, scores = self.mechanisms[node].scale, self.scores(node, world, rows)
        if isinstance(scale, Levels) and scale.ordered:
            return np.diff(expit(-scores), prepend=0, append=1)
        return softmax(np.column_stack([np.zeros(rows), scores]), axis=1)

    def draw(self, node: Source, world: World, noise: Floats) -> Floats:
        """The node's values, given its parents' and standard normal noise."""
        mechanism, rows = self.mechanisms[node], len(noise)
        if isinstance(mechanism.scale, Levels):
            below = self.chances(node, world, rows).cumsum(axis=1)[:, :-1]
            values = (below < ndtr(noise)[:, None]).sum(axis=1, dtype=float)
        else:
            values = mechanism.scale.from_score(
                self.scores(node, world, rows)[:, 0] + mechanism.noise * noise
            )
        return self.constrained(node, world, values)

    def likelihood(self, node: Source, world: World, value: float, rows: int) -> Floats:
        """The density of a continuous node at a value, row by row and up to a constant."""
        mechanism = self.mechanisms[node]
        assert isinstance(mechanism.scale, Numbers)
        if mechanism.scale.counts or value == mechanism.otherwise:
            raise MGraphError(f"{node} is neither categorical nor continuous")
        noise = (mechanism.scale.to_score(value) - self.scores(node, world, rows)[:, 0]) / mechanism.noise
        return np.exp(-(noise**2) / 2) * (self.constrained(node, world, np.full(rows, value)) == value)

    def constrained(self, node: Source, world: World, values: Floats) -> Floats:
        """The values once `applies` and `dropout` have had their say."""
        mechanism = self.mechanisms[node]
        if mechanism.applies:
            condition, value = mechanism.applies
            values = np.where(world[condition] == value, values, mechanism.otherwise)
        for earlier in mechanism.follows:
            values = np.maximum(values, world[earlier])
        return values


def held_as(scale: Scale, node: Node, value: Value) -> float:
    """A value as a World holds it."""
    if isinstance(scale, Levels) and value in scale.levels:
        return scale.levels.index(value)
    if isinstance(scale, Numbers) and not isinstance(value, str):
        return value
    raise MGraphError(
        f"{spell(node)} cannot be {spell_value(value)}, given what the file says of its values."
    )


def block_columns(spec: Spec, name: str) -> list[str]:
    """The columns of a variable: its own, or some that fit its pattern and no other."""
    if not isinstance(name, Pattern):
        return [name]
    taken = {other.casefold() for other in (*spec.graph.variables, *spec.design) if other}
    numbered = (name.replace("*", str(number), 1).replace("*", "") for number in count(1))
    return list(islice((column for column in numbered if column.casefold() not in taken), _BLOCK_WIDTH))


def random_model(spec: Spec, queries: Iterable[Query], random: Generator) -> CausalModel:
    declared = scales_of(spec, queries)
    for name, rule in spec.applies.items():
        scale = declared[name]
        if isinstance(scale, Levels) and rule.otherwise is not None and rule.otherwise not in scale.levels:
            declared[name] = Levels((*scale.levels, rule.otherwise))
    parents = _parents(spec)
    scales: dict[Source, Scale] = {}
    for name, scale in declared.items():
        scales.update(dict.fromkeys(_sources(spec, name), scale))
    mechanisms: dict[Source, StructuralEquation] = {}
    for node in TopologicalSorter(parents).static_order():
        scale = scales.setdefault(node, Levels(BINARY))
        mechanism = _random_mechanism(scale, {parent: scales[parent] for parent in parents[node]}, random)
        if isinstance(node, Indicator):
            mechanism = replace(mechanism, offsets=mechanism.offsets + _GAP_LOG_ODDS)
        mechanisms[node] = _obeying(spec, node, mechanism, scales)
    return CausalModel(spec, mechanisms)


def _sources(spec: Spec, node: Node) -> list[Source]:
    """What a node of the graph unfolds to: a block to its columns, a hidden confounder to its dimensions."""
    if isinstance(node, Indicator):
        return [Indicator(column) for column in block_columns(spec, node.of)]
    assert isinstance(node, str)
    ranks = [block.rank or 0 for block in spec.proxies if block.hidden == node]
    if ranks and spec.kinds.get(node) != "categorical":
        return [Factor(node, number) for number in range(max(ranks) or _RANK)]
    return list(block_columns(spec, node))


def _parents(spec: Spec) -> dict[Source, list[Source]]:
    sources = {node: _sources(spec, node) for node in spec.graph.nodes}
    parents: dict[Source, list[Source]] = {source: [] for group in sources.values() for source in group}

    def links(edge: Edge) -> Iterator[tuple[Source, Source]]:
        if edge.bidirected:
            return ((edge, end) for end in sources[edge.tail] + sources[edge.head])
        if edge.head == Indicator(str(edge.tail)):  # each column of a block masks itself alone
            return ((tail, Indicator(str(tail))) for tail in sources[edge.tail])
        return ((tail, head) for tail in sources[edge.tail] for head in sources[edge.head])

    for edge in spec.graph.edges:
        for tail, head in links(edge):
            parents.setdefault(tail, [])
            parents[head].append(tail)
    return parents


def _random_mechanism(scale: Scale, parents: Mapping[Source, Scale], random: Generator) -> StructuralEquation:
    """Every edge has a clear effect, and their sum is small enough to leave no stratum empty."""
    width = len(scale.levels) - 1 if isinstance(scale, Levels) else 1
    ordered = isinstance(scale, Levels) and scale.ordered
    effects = {}
    for parent, source in parents.items():
        shape = (len(source.levels) if isinstance(source, Levels) else 1, 1 if ordered else width)
        sizes = random.uniform(0.5, 1.0, shape[1]) * random.choice([-1, 1], shape[1])
        steps = np.linspace(-1, 1, shape[0]) if isinstance(source, Levels) else np.ones(1)
        effects[parent] = np.outer(random.permutation(steps), sizes) * min(1, math.sqrt(2 / len(parents)))
    if isinstance(scale, Levels):
        offsets = np.linspace(1.5, -1.5, width) if ordered and width > 1 else random.uniform(-0.4, 0.4, width)
        return StructuralEquation(scale, offsets, effects)
    shrink = 1 / math.sqrt(1 + sum(float(np.mean(effect**2)) for effect in effects.values()))
    return StructuralEquation(
        scale, np.zeros(1), {node: shrink * effect for node, effect in effects.items()}, shrink
    )


def _obeying(
    spec: Spec, node: Source, mechanism: StructuralEquation, scales: Mapping[Source, Scale]
) -> StructuralEquation:
    name = node.of if isinstance(node, Indicator) else node
    if not isinstance(name, str):
        return mechanism
    earlier = [waves[waves.index(name) - 1] for waves in spec.dropout if name in waves[1:]]
    if rule := spec.applies.get(name):
        # A question is not put to someone who skipped the one that leads to it.
        earlier.append(rule.condition)
        if isinstance(node, Indicator):
            otherwise = 0.0
        else:
            otherwise = math.nan if rule.otherwise is None else held_as(mechanism.scale, name, rule.otherwise)
        if rule.condition in mechanism.effects:
            where = held_as(scales[rule.condition], rule.condition, rule.value)
            mechanism = replace(mechanism, applies=(rule.condition, where), otherwise=otherwise)
    if isinstance(node, Indicator):
        follows = tuple(Indicator(other) for other in earlier if Indicator(other) in mechanism.effects)
        # A parent that forces a gap needs no effect of its own, which would shift the rate of the rest.
        effects = {parent: effect * (parent not in follows) for parent, effect in mechanism.effects.items()}
        mechanism = replace(mechanism, follows=follows, effects=effects)
    return mechanism
