"""What the estimators need to know of a formula's structure."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from itertools import chain

from sympy import Add, Basic, Expr, Mul, Pow

from mgraph.estimate.errors import Unsupported
from mgraph.model.expression import (
    At,
    Coefficients,
    CrossRatio,
    Expectation,
    SumOver,
    Term,
    ValueOf,
    Wrapper,
    factors_of,
    parts_of,
    sum_over,
)
from mgraph.model.nodes import Node


def nodes_of(*formulas: Basic) -> list[Node]:
    """The nodes that the formulas mention, free or bound."""
    nodes: list[Node] = []
    for part in chain.from_iterable(map(parts_of, formulas)):
        if isinstance(part, Term):
            nodes += [node for node, _ in part.events]
        elif isinstance(part, ValueOf):
            nodes.append(part.node)
        elif isinstance(part, SumOver):
            nodes += part.nodes
    return list(dict.fromkeys(nodes))


def body_of(formula: Expr, held: Collection[Node]) -> Expr:
    """The mean or distribution in a query's formula, less its contrast and the levels of its `held` nodes."""
    if isinstance(formula, CrossRatio | Coefficients):
        return body_of(formula.body, held)
    arms = [arm for term in Add.make_args(formula) for arm, _ in factors_of(term) if not arm.is_Number]
    if arms and all(isinstance(arm, At) and arm.levels.keys() <= {*held} for arm in arms):
        return body_of(arms[0].body, held)
    return formula


def averaged(formula: Basic) -> Node | None:
    """The variable that the formula is a mean of; None for a distribution."""
    for part in parts_of(formula):
        if isinstance(part, ValueOf | Expectation):
            return part.node if isinstance(part, ValueOf) else part.of[0].node
    return None


def divides(formula: Basic) -> bool:
    """Whether the formula weights rows, so that in a sample its total mass need not be 1."""
    return any(part.is_Pow for part in parts_of(formula))


def only_means(formula: Basic, continuous: Collection[Node]) -> bool:
    """Whether the formula needs no more of these variables than their means within strata."""

    @cache
    def degrees(part: Basic, node: Node) -> tuple[int, int]:
        """How many times the node's density, and its value, are factors of the part."""
        if isinstance(part, Term):
            if node in dict(part.given):
                raise Unsupported("it conditions on the variable")
            return int(not isinstance(part, Expectation) and node in dict(part.of)), 0
        if isinstance(part, ValueOf):
            return 0, int(part.node == node)
        if isinstance(part, SumOver) and node in part.nodes:
            if degrees(part.body, node) not in ((1, 0), (1, 1)):
                raise Unsupported("its sum over the variable is no mass and no mean")
            return 0, 0
        if isinstance(part, Coefficients) and node == part.outcome.node and part.family == "linear":
            return degrees(sum_over(part.body, [node]), node)
        if isinstance(part, Wrapper):
            return degrees(part.body, node)
        found = [degrees(arg, node) for arg in part.args]
        if isinstance(part, Mul):
            return sum(density for density, _ in found), sum(value for _, value in found)
        if isinstance(part, Add | Pow) and len(set(found)) > 1:
            raise Unsupported("it is not linear in the variable's density")
        return found[0] if found else (0, 0)

    try:
        return all(degrees(formula, node) == (0, 0) for node in continuous)
    except Unsupported:
        return False
