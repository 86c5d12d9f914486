"""Putting one subgraph to the rank test, with the numbers of states most likely to show a fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import permutations
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from mgraph.reason.refute.budget import Budget
from mgraph.reason.refute.shape import Shape, States

if TYPE_CHECKING:
    from mgraph.reason.refute.equivalence import EquivalentModels

MAX_WITNESS_CELLS = 2**23  # so that anyone can check a witness by enumeration
MAX_PARITY_ENTRIES = 2**17
MAX_STATES = 17
MAX_TRIAL_STEPS = 25_000


class Trial(NamedTuple):
    """One rank test or, `by_parity`, one try of the closed form for a hedge."""

    price: int  # the steps, times the odds against this being the trial that finds a pair
    shape: Shape
    states: States
    by_parity: bool = False

    def run(self, budget: Budget, plainly: bool = False) -> EquivalentModels | None:
        """`plainly` pushes the models far enough apart for a reader to see, if it can."""
        from mgraph.reason.refute.equivalence import PLAIN_QUERY_GAP, find_equivalent_models
        from mgraph.reason.refute.parity import parity_models

        if self.by_parity:
            budget.left -= self.price
            return parity_models(self.shape, self.states)
        pair, jacobians = find_equivalent_models(self.shape, self.states)
        budget.left -= jacobians * _steps(self.shape, self.states)
        if pair and plainly:
            return find_equivalent_models(self.shape, self.states, PLAIN_QUERY_GAP)[0] or pair
        return pair


def fault(shape: Shape | None, budget: Budget, plainly: bool = False) -> EquivalentModels | None:
    for trial in trials(shape):
        if pair := trial.run(budget, plainly):
            return pair
        if budget.left <= 0:
            break
    return None


def trials(shape: Shape | None, binary_only: bool = False) -> list[Trial]:
    """The affordable trials of a shape, cheapest first."""
    if shape is None or not shape.unseen or not _is_checkable(shape, shape.fewest_states):
        return []
    found: dict[States, Trial] = {}
    too_large = _steps(shape, shape.fewest_states) > MAX_TRIAL_STEPS
    for odds, extra in [(1, {})] if binary_only or too_large else _extra_states(shape):
        for hidden in (0, 2, 3) if odds > 2 else (0, 2):
            more = dict.fromkeys(shape.hidden, hidden) | extra
            states = tuple(count + more.get(node, 0) for node, count in enumerate(shape.fewest_states))
            if states not in found and _is_checkable(shape, states):
                steps = _steps(shape, states)
                if steps <= MAX_TRIAL_STEPS:
                    found[states] = Trial(odds * steps, shape, states)
    return sorted([*_parity_trial(shape), *found.values()], key=lambda trial: trial.price)


def _parity_trial(shape: Shape) -> Iterator[Trial]:
    if not shape.question.do or not shape.hidden or max(shape.fewest_states) > 2:
        return
    children = Counter(parent for above in shape.parents for parent in above if parent in shape.hidden)
    states = tuple(2 ** max(1, children[node] - 1) for node in range(len(shape.parents)))
    entries = sum(prod(states[parent] for parent in above) for above in shape.parents)
    are_roots = not any(shape.parents[node] for node in shape.hidden)
    if are_roots and max(states) <= 2**12 and entries <= MAX_PARITY_ENTRIES and _is_checkable(shape, states):
        yield Trial(300 + entries, shape, states, by_parity=True)


def _is_checkable(shape: Shape, states: States) -> bool:
    return _cells(shape, states, range(shape.unnamed, len(states))) <= MAX_WITNESS_CELLS


def _extra_states(shape: Shape) -> Iterator[tuple[int, dict[int, int]]]:
    """Two states are not enough: a variable's neighbours give it away unless it has more than they have."""
    question = shape.question
    binary = {axis.node for axis in question.of if question.contrast == "logit" and axis.state is None}
    binned = {axis.node for axis in question.axes if axis.binned}
    variables = sorted((shape.unseen | binned) - binary - set(shape.hidden))
    blankets = {node: _blanket(shape, node) for node in variables}

    def room(node: int) -> int:
        # A regression's form is further equations that the data need not supply.
        return min(2 ** (len(blankets[node]) + (len(question.terms) > 1)) + 1, MAX_STATES) - 2

    yield 1, {}
    yield 2, dict.fromkeys(variables, 1)
    for node in variables:
        yield 2, {node: room(node)}
        yield 3, {node: room(node) // 2}
        yield 3, {node: 1}
    for one, other in permutations(variables, 2):
        if other in blankets[one]:
            yield 4, {one: 1, other: 1}
            yield 4, {one: 3, other: 7}


def _blanket(shape: Shape, variable: int) -> set[int]:
    """The measured nodes that share a table with a variable, or with a hidden node that does."""
    reached, size = {variable}, 0
    while size < len(reached):
        size, open_ = len(reached), reached.intersection([variable, *shape.hidden])
        for node, above in enumerate(shape.parents):
            if node in open_ or not open_.isdisjoint(above):
                reached.update([node, *above])
    return reached - {variable, dict(shape.masked).get(variable), *shape.hidden}


def _steps(shape: Shape, states: States) -> int:
    """What a rank test costs."""
    core, scope = shape.core, shape.scope
    entries = sum(prod(states[member] for member in (*shape.parents[node], node)) for node in core)
    cells = _cells(shape, states, scope)
    seen = _cells(shape, states, [node for node in scope if node not in shape.hidden])
    asked = prod(states[axis.node] for axis in shape.question.axes)
    return 400 + (cells * len(core) + asked * entries * 4) // 70 + (seen + 3 * entries) * entries**2 // 15_000


def _cells(shape: Shape, states: States, nodes: Collection[int]) -> int:
    """The cells of the joint table. A chain of n waves of dropout has just n + 1."""
    rest = set(nodes).difference(*shape.dropout)
    return prod(len(chain) + 1 for chain in shape.dropout) * prod(states[node] for node in rest)
