"""Conditional distributions that are not yet regressions, and the chain rule on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import permutations

from mgraph.estimate.estimators.one_step.functions import Argument, Function, Level, Variate
from mgraph.model.expression import node_order
from mgraph.model.nodes import Indicator


@dataclass(frozen=True)
class Density:
    """P(of | given), or its reciprocal: a probability if `of` is categorical, and else a true density."""

    of: frozenset[Argument]
    given: frozenset[Argument] = frozenset()
    power: int = 1

    @property
    def arguments(self) -> frozenset[Argument]:
        return self.of | self.given


@dataclass
class Form:
    """A product of functions and densities, summed over the `pending` variables."""

    functions: list[Function] = field(default_factory=list)
    densities: list[Density] = field(default_factory=list)
    pending: list[Variate] = field(default_factory=list)

    def __mul__(self, other: Form) -> Form:
        return Form(
            self.functions + other.functions, self.densities + other.densities, self.pending + other.pending
        )


def ordered(arguments: Iterable[Argument]) -> list[Argument]:
    return sorted(arguments, key=lambda argument: node_order(argument.node))


def held_indicators(arguments: Iterable[Argument]) -> frozenset[Argument]:
    return frozenset(s for s in arguments if isinstance(s, Level) and isinstance(s.node, Indicator))


def density_of(of: frozenset[Argument], given: frozenset[Argument], power: int = 1) -> list[Density]:
    """The density, unless it is of nothing, and so is 1."""
    return [Density(of, given, power)] if of else []


def cancel(densities: list[Density]) -> None:
    """Removes each density that is there with its reciprocal."""
    for top in list(densities):
        if top.power == 1 and (bottom := replace(top, power=-1)) in densities:
            densities.remove(top)
            densities.remove(bottom)


def split(densities: list[Density]) -> bool:
    """Divides one term out of another, if it can: P(A, W, N | C) / P(W | N, C) = P(A | W, N, C) P(N | C)."""
    for top, bottom in permutations(densities, 2):
        nested = bottom.of <= top.of and top.given <= bottom.given <= top.arguments
        if (top.power, bottom.power) == (1, -1) and nested:
            densities.remove(top)
            densities.remove(bottom)
            densities += density_of(top.of - bottom.arguments, bottom.arguments)
            densities += density_of(bottom.given - top.given, top.given)
            return True
    return False


def odds(densities: list[Density]) -> bool:
    """Divides out a shared density, if it can: P(X, R = 1) / P(X, R = 0) = P(R = 1 | X) / P(R = 0 | X)."""
    for top, bottom in permutations(densities, 2):
        shared = top.of & bottom.of
        apart = all(isinstance(argument.node, Indicator) for argument in top.of ^ bottom.of)
        dense = any(not isinstance(argument.node, Indicator) for argument in shared)
        if (top.power, bottom.power) == (1, -1) and top.given == bottom.given and apart and dense:
            for density in (top, bottom):
                densities.remove(density)
                densities += density_of(density.of - shared, density.given | shared, density.power)
            return True
    return False


def merge(densities: list[Density]) -> bool:
    """Joins two terms by weighting, if it can: P(A | B, R = 0) P(B) = P(A, B, R = 0) / P(R = 0 | B)."""
    for later, earlier in permutations(densities, 2):
        extra = later.given - earlier.arguments
        fits = earlier.arguments <= later.given and extra == held_indicators(extra)
        if fits and all(each.power == 1 and each.of - held_indicators(each.of) for each in (later, earlier)):
            densities.remove(later)
            densities.remove(earlier)
            densities.append(Density(later.of | extra | earlier.of, earlier.given))
            densities += density_of(extra, earlier.arguments, -1)
            return True
    return False
