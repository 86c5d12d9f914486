"""The m-graph: what causes what, and why values are missing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple, TypeAlias

from mgraph.model.nodes import Indicator, Node, spell

NodeKind: TypeAlias = Literal["observed", "missing", "latent", "indicator"]


class Edge(NamedTuple):
    """`tail` causes `head` or, if bidirected, they share a hidden cause."""

    tail: Node
    head: Node
    bidirected: bool = False

    def __str__(self) -> str:
        return f"{spell(self.tail)} {'<->' if self.bidirected else '->'} {spell(self.head)}"


@dataclass(frozen=True)
class Graph:
    """An acyclic graph over variables, hidden ones included, and the indicators of the missing ones."""

    variables: tuple[str, ...]
    missing: frozenset[str]
    latent: frozenset[str]
    edges: tuple[Edge, ...]

    @property
    def measured(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name not in self.latent)

    @property
    def indicators(self) -> tuple[Indicator, ...]:
        return tuple(Indicator(name) for name in self.variables if name in self.missing)

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.variables + self.indicators

    @cached_property
    def parents(self) -> dict[Node, list[Node]]:
        """The direct causes of each node; bidirected edges are not among them."""
        parents: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for tail, head, bidirected in self.edges:
            if not bidirected:
                parents[head].append(tail)
        return parents

    def ancestors(self, *nodes: Node) -> set[Node]:
        """The nodes, and all that cause them."""
        found, waiting = set(nodes), list(nodes)
        while waiting:
            fresh = set(self.parents[waiting.pop()]) - found
            found |= fresh
            waiting += fresh
        return found

    def cycle(self) -> list[Node]:
        """The nodes around a directed cycle, the first again at the end; none if there is no cycle."""
        try:
            TopologicalSorter(self.parents).prepare()
        except CycleError as error:
            return error.args[1]
        return []

    def without(self, edges: Collection[Edge]) -> Graph:
        return replace(self, edges=tuple(edge for edge in self.edges if edge not in edges))

    def fully_observing(self, names: Collection[str]) -> Graph:
        """The graph if `names` had no gaps: their indicators go, and hidden ones are measured."""
        gone = {Indicator(name) for name in names}
        edges = tuple(edge for edge in self.edges if edge.tail not in gone and edge.head not in gone)
        return Graph(self.variables, self.missing.difference(names), self.latent.difference(names), edges)


def kind_of(node: Node, graph: Graph) -> NodeKind:
    if isinstance(node, Indicator):
        return "indicator"
    return "latent" if node in graph.latent else "missing" if node in graph.missing else "observed"
