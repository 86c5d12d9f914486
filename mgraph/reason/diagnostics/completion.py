"""A query's formula on data whose gaps have been filled in, whatever with. Bounds rest on it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mgraph.model.graph import Edge, Graph
from mgraph.model.nodes import Indicator, Node, variable_of
from mgraph.model.query import Query
from mgraph.model.spec import Spec
from mgraph.reason.diagnostics.methods import observed_terms
from mgraph.reason.problem import Problem
from mgraph.reason.prove.proof import Attempt, Proof


class Grounds(NamedTuple):
    """A proof of the query from data in which the gaps of `free` hold any values."""

    free: tuple[str, ...]
    proof: Proof


def bases(spec: Spec, query: Query, recoverable: bool) -> Iterator[Grounds]:
    """What bounds may rest on, the preferred first. After a no, the graph recovers all that it can."""
    complete = Attempt(Problem(spec, query), gaps=False).by_theorems()
    if complete is None:
        return
    every = gappy_in(complete)

    def proved(free: Sequence[str]) -> Grounds | None:
        proof = Attempt(Problem(filled(spec, free), query)).by_theorems()
        return proof and Grounds(tuple(free), proof)

    fewest = whole = Grounds(every, complete)
    for name in () if recoverable else reversed(every):
        fewest = proved([other for other in fewest.free if other != name]) or fewest
    yield fewest
    if fewest is not whole:
        yield whole
    outcomes = [name for name in every if name == variable_of(query.target.of[0])]
    if outcomes and len(fewest.free) > 1 and (basis := proved(outcomes)):
        yield basis


def gappy_in(proof: Proof) -> tuple[str, ...]:
    """The variables with gaps in the query, the outcome first, and then in the formula."""
    problem, members = proof.problem, 0
    for of, given, *_ in observed_terms(proof):
        members |= of | given
    nodes = [*problem.query.target.nodes, *problem.graph.named(members & problem.graph.variables)]
    return tuple(
        name for name in dict.fromkeys(map(variable_of, nodes)) if name in problem.spec.graph.missing
    )


def filled(spec: Spec, names: Collection[str]) -> Spec:
    """The study once these variables are filled in. Each may have caused its gaps, which become hidden."""
    graph = spec.graph
    hidden: dict[Node, str] = {Indicator(name): f"\0{name}" for name in names}
    edges = [Edge(hidden.get(tail, tail), hidden.get(head, head), both) for tail, head, both in graph.edges]
    edges += [Edge(name, hidden[Indicator(name)]) for name in names]
    changed = Graph(
        (*graph.variables, *hidden.values()),
        graph.missing.difference(names),
        graph.latent.union(hidden.values()),
        tuple(dict.fromkeys(edges)),
    )
    chains = (tuple(wave for wave in chain if wave not in names) for chain in spec.dropout)
    return replace(spec, graph=changed, dropout=tuple(chain for chain in chains if len(chain) > 1))
