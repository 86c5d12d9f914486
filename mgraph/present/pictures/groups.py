"""Nodes that all the others treat alike share one box, so that ten confounders need one arrow, not ten."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from graphlib import TopologicalSorter
from typing import NamedTuple

from mgraph.model.graph import Edge, Graph, kind_of
from mgraph.model.nodes import Node

_FEW_EDGES = 24  # up to here each is drawn
_SMALLEST_GROUP = 3


class Box(NamedTuple):
    members: tuple[Node, ...]
    within: str = ""  # the edges among them, in words


def boxed(graph: Graph, apart: Collection[Node]) -> tuple[dict[Node, Box], list[Edge]]:
    """The boxes, causes first and each under its first member, and the edges between them."""
    nodes = list(TopologicalSorter(graph.parents).static_order())
    boxes = {node: Box((node,)) for node in nodes}
    if len(graph.edges) > _FEW_EDGES:
        for box in _groups(graph, [node for node in graph.nodes if node not in apart], nodes):
            boxes.update(dict.fromkeys(box.members, box))
    first = {node: box.members[0] for node, box in boxes.items()}
    edges = [edge for edge in graph.edges if first[edge.tail] == edge.tail and first[edge.head] == edge.head]
    return {node: box for node, box in boxes.items() if first[node] == node}, edges


def _groups(graph: Graph, free: list[Node], causes_first: list[Node]) -> list[Box]:
    parents, children, spouses = (defaultdict[Node, set[Node]](set) for _ in range(3))
    for tail, head, bidirected in graph.edges:
        (spouses if bidirected else parents)[head].add(tail)
        (spouses if bidirected else children)[tail].add(head)
    boxes: list[Box] = []
    for ordered, related, within in (
        (False, False, ""),
        (False, True, "all share hidden causes"),
        (True, False, "each causes those below"),
        (True, True, "each causes those below; all share hidden causes"),
    ):
        alike = defaultdict(list)
        for node in [node for node in causes_first if node in free] if ordered else free:
            directed = (
                (parents[node] | children[node] | {node},) if ordered else (parents[node], children[node])
            )
            sides = (*directed, spouses[node] | ({node} if related else set()))
            alike[kind_of(node, graph), *map(frozenset, sides)].append(node)
        for group in alike.values():
            runs = [[group[0]]]
            for node in group[1:]:
                if ordered and parents[node] != parents[runs[-1][-1]] | {runs[-1][-1]}:
                    runs.append([])
                runs[-1].append(node)
            boxes += [Box(tuple(run), within) for run in runs if len(run) >= _SMALLEST_GROUP]
        taken = {node for box in boxes for node in box.members}
        free = [node for node in free if node not in taken]
    return boxes
