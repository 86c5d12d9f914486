"""Two models of the user's graph that give the same data and different answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from mgraph.model.nodes import Binned, Event, Node, Value, spell, spell_value, variable_of
from mgraph.model.query import Distribution, Mean, OddsRatio, Query, Regression
from mgraph.reason.refute.budget import Budget
from mgraph.reason.refute.family import support
from mgraph.reason.refute.setting import Links, Setting
from mgraph.reason.refute.shape import Axis, Shape
from mgraph.reason.refute.trial import fault


@dataclass(frozen=True, eq=False)
class Witness:
    """A table's axes are the node's parents in order, then the node. Nodes left out are fair coins."""

    parents: dict[str, list[str]]
    models: tuple[dict[str, np.ndarray], dict[str, np.ndarray]]
    states: dict[str, dict[Value, int]]  # the state that stands for each value that the file or query names
    quantity: str  # the cell of the query on which the models differ most
    answers: tuple[float, float]

    def to_dict(self) -> dict[str, Any]:
        return {
            "parents": {node: list(above) for node, above in self.parents.items()},
            "models": [{node: table.tolist() for node, table in model.items()} for model in self.models],
            "states": {
                node: {spell_value(value): state for value, state in named.items()}
                for node, named in self.states.items()
            },
            "quantity": self.quantity,
            "answers": list(self.answers),
        }

    def __str__(self) -> str:
        first, second = self.answers
        digits = max(2, 1 - int(np.floor(np.log10(abs(first - second)))))
        return (
            f"Two models of this graph give exactly the same data, yet {self.quantity} is "
            f"{first:.{digits}f} in one and {second:.{digits}f} in the other"
        )


def build_witness(setting: Setting, links: Links) -> Witness:
    """The witness of a subgraph that is known to have equivalent models that differ on the query."""
    shape = setting.shape(links)
    pair = fault(shape, Budget(inf), plainly=True)
    assert shape and pair
    causes = [setting.edges[link] for link in sorted(links) if link.bidirected]
    members = setting.members(links)
    names = [f"{_key(edge.tail)}<->{_key(edge.head)}" for edge in causes]
    names += [_key(setting.graph.named(member)[0]) for member in members]
    parents = {
        name: [names[parent] for parent in above] for name, above in zip(names, shape.parents, strict=True)
    }
    # Copies, as the models are cached by shape.
    first, second = (dict(zip(names, map(np.copy, tables), strict=True)) for tables in pair.tables)
    sizes = {
        member: first[name].shape[-1] for member, name in zip(members, names[len(causes) :], strict=True)
    }
    for name, above, table in _stated_tables(setting, sizes):
        parents[name] = above
        first[name] = second[name] = table

    one, other = pair.answers
    cell = np.unravel_index(np.abs(one - other).argmax(), one.shape)
    nodes = dict(enumerate(members, len(causes)))
    quantity = _quantity(setting, shape, nodes, [int(index) for index in cell])
    named = {_key(setting.graph.named(node)[0]): states for node, states in setting.named_states.items()}
    return Witness(parents, (first, second), named, quantity, (float(one[cell]), float(other[cell])))


def _stated_tables(setting: Setting, sizes: dict[int, int]) -> list[tuple[str, list[str], np.ndarray]]:
    """Tables for the nodes of `dropout` and `applies` outside the culprit, which cannot be fair coins."""
    outside = sorted({end for rule in setting.forced for end in (rule.node, rule.parent)} - set(sizes))
    sizes = sizes | {node: setting.fewest_states(node) for node in outside}
    tables = []
    for node in outside:
        above = sorted({rule.parent for rule in setting.forced if rule.node == node})
        possible = support(node, above, setting.forced, sizes)
        name, *parents = (_key(setting.graph.named(member)[0]) for member in (node, *above))
        tables.append((name, parents, possible / possible.sum(axis=-1, keepdims=True)))
    return tables


def _quantity(setting: Setting, shape: Shape, members: dict[int, int], cell: list[int]) -> str:
    """The query at one cell of its values, whose axes are those of the question."""
    question, query = shape.question, setting.problem.query
    # The cells of an odds ratio leave out the reference levels.
    compared = question.of + question.terms if isinstance(query, OddsRatio) else ()

    def node(axis: Axis) -> Node:
        (name,) = setting.graph.named(members[axis.node])
        return Binned(variable_of(name)) if axis.binned else name

    events = {}
    for axis, index in zip(question.axes, cell, strict=True):
        state = index + (axis in compared) if axis.state is None else axis.state
        labels = {number: value for value, number in setting.named_states.get(members[axis.node], {}).items()}
        events[node(axis)] = Event(node(axis), state if axis.binned else labels.get(state, state))
    events |= {event.node: event for event in _named_events(query) if event.node in events}

    def held(part: tuple[Event, ...]) -> tuple[Event, ...]:
        return tuple(events.get(event.node, event) for event in part)

    query = replace(query, given=held(query.given))
    if isinstance(query, Distribution | Mean):
        query = replace(query, do=held(query.do))
    if isinstance(query, Distribution):
        return str(replace(query, of=tuple(events[event.node] for event in query.of if event.node in events)))
    if isinstance(query, Regression):
        return f"the slope of {spell(node(question.terms[cell[1]]))} in {query}"
    if isinstance(query, OddsRatio):
        return f"{query} at {events[query.first]}, {events[query.second]}"
    return str(query)


def _named_events(query: Query) -> list[Event]:
    events = query.given + (query.of if isinstance(query, Distribution) else ())
    return [event for event in events if event.value is not None]


def _key(node: Node) -> str:
    """A variable's plain name, unless that could be taken for an indicator or a hidden cause."""
    if isinstance(node, str):
        return spell(node) if node.startswith(("R_", "`")) or "<->" in node else str(node)
    return "R_" + _key(node.of)
