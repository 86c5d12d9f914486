"""Equivalent models for a hedge, in closed form. Random ones will not do for a long one: their gap fades.

In the first model each node of the outer district is a noisy sum, modulo 2, of its hidden causes and of the
parents that have chosen it as their one child. Every term but the inner nodes cancels, so the data show just
one thing: that their sum is biased. In the second, the inner nodes make that bias by themselves and the
others are coins. An intervention on the outer district then destroys the bias in the first model only.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from mgraph.reason.bits import BitGraph
from mgraph.reason.refute.contrasts import contrast
from mgraph.reason.refute.equivalence import MIN_QUERY_GAP, EquivalentModels
from mgraph.reason.refute.family import contract, query_factors, support
from mgraph.reason.refute.hedges import find_hedge
from mgraph.reason.refute.shape import Shape, States

BIAS = 0.96  # of each node's noise: the chance of 0 less that of 1


@lru_cache(maxsize=256)
def parity_models(shape: Shape, states: States) -> EquivalentModels | None:
    """Each hidden node must be a root, with a bit for every child but the last."""
    question, nodes = shape.question, range(len(states))
    edges = [(1 << parent, 1 << node) for node in nodes for parent in shape.parents[node]]
    graph = BitGraph([str(node) for node in nodes], edges, [], [], sum(1 << node for node in shape.hidden))
    parts = (sum({1 << axis.node for axis in part}) for part in (question.of, question.given, question.do))
    if (hedge := find_hedge(graph, *parts)) is None:
        return None
    inner, outer = ([node for node in nodes if mask >> node & 1] for mask in hedge)
    if any(rule.node in outer for rule in shape.forced):
        return None
    # A contrast between treatments differs only if the bias depends on the treatment.
    for also in (set(), {axis.node for axis in question.do}):
        tables = _models(shape, states, inner, outer, also)
        pair = EquivalentModels(
            tables, (_answer(shape, states, tables[0]), _answer(shape, states, tables[1]))
        )
        if pair.gap >= MIN_QUERY_GAP:
            return pair
    return None


def _models(
    shape: Shape, states: States, inner: list[int], outer: list[int], also: set[int]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    rng = np.random.default_rng(0)
    children = [[node for node in outer if parent in shape.parents[node]] for parent in range(len(states))]
    chosen = {node: children[node][0] for node in outer if node not in inner}
    first, second = [], []
    for node, above in enumerate(shape.parents):
        sizes = [states[parent] for parent in above]
        value = dict(zip(above, np.indices(sizes), strict=True))
        zero = np.zeros(sizes, dtype=int)
        seen = [parent for parent in above if parent not in shape.hidden]
        if node in shape.hidden:
            one = other = np.full(states[node], 1 / states[node])
        elif node not in outer:
            # Uneven noise, so that nothing cancels by symmetry on the way to the query.
            one = _noisy(sum((value[parent] for parent in seen), zero), rng.uniform(0.85, BIAS, sizes))
            one = one * support(node, above, shape.forced, states)
            one = other = one / one.sum(axis=-1, keepdims=True)
        else:
            kept = [parent for parent in seen if node in inner and (parent not in chosen or parent in also)]
            shared = sum((value[parent] for parent in kept), zero)
            forest = sum(value[parent] for parent in seen if chosen.get(parent) == node)
            causes = {parent: value[parent] for parent in above if parent in shape.hidden}
            one = _noisy(shared + forest + _shares(node, causes, children, outer), BIAS)
            bias = BIAS ** (len(outer) / len(inner)) if node in inner else 0.0
            other = _noisy(shared + _shares(node, causes, children, inner), bias)
        first.append(one)
        second.append(other)
    return first, second


def _shares(
    node: int, causes: dict[int, np.ndarray], children: list[list[int]], district: list[int]
) -> np.ndarray | int:
    """A hidden cause deals each of its children in the district a bit, such that the bits sum to 0."""
    total: np.ndarray | int = 0
    for cause, value in causes.items():
        dealt = [child for child in children[cause] if child in district]
        if node in dealt:
            places = range(len(dealt) - 1) if node == dealt[-1] else [dealt.index(node)]
            total = total + sum(value >> place & 1 for place in places)
    return total


def _noisy(total: np.ndarray, bias: np.ndarray | float) -> np.ndarray:
    lean = bias * (1 - 2 * (total % 2))
    return np.stack([1 + lean, 1 - lean], axis=-1) / 2


def _answer(shape: Shape, states: States, tables: list[np.ndarray]) -> np.ndarray:
    factors, labels = query_factors(shape, states, dict(enumerate(tables)))
    return contrast(shape.question, contract(factors, labels)[None])[0][0]
