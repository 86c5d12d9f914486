"""Formulas as sympy expressions.

A formula is a function of its free nodes. It is built from sympy's sums, products, integer powers and
numbers, and from the nodes below. A sum binds its variables lexically, so an inner sum may reuse a name
that is free outside it.

A term is observable if it has no `do` and holds R_X = 0 for each partially observed X in it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache, lru_cache
from typing import Any, ClassVar, Self

from sympy import Basic, Expr, Tuple
from sympy.core.expr import AtomicExpr

from mgraph.model.nodes import Event, Node, Value, variable_of
from mgraph.model.query import Query


class Arm(Enum):
    """A level that the query leaves to the data: 1, true or yes against 0, false or no."""

    TREATED = "treated"
    CONTROL = "control"


class Printed(Expr):
    """Hands sympy's printers over to ours, which `notation` supplies when it is imported."""

    is_commutative = True
    notations: ClassVar[dict[str, Callable[[Expr], str]]] = {}

    def _sympystr(self, printer: Any) -> str:
        return self.notations.get("text", printer._print_Basic)(self)

    def _latex(self, printer: Any) -> str:
        return self.notations.get("latex", printer._print_Basic)(self)


class Constant(AtomicExpr):
    """Carries one of our plain values (a node, an event, a level, a label) as a sympy atom."""

    is_commutative = True
    held: Any
    _key: str

    def __new__(cls, held: Any) -> Constant:
        self = super().__new__(cls)
        self.held = held
        self._key = repr(held)
        return self

    def __getnewargs__(self) -> tuple[Any]:
        return (self.held,)

    def _hashable_content(self) -> tuple[str]:
        return (self._key,)

    def _sympystr(self, printer: Any) -> str:
        return self._key


class ValueOf(Printed):
    """The numeric value of a variable, as the Y in the sum over Y of Y P(Y)."""

    @property
    def node(self) -> Node:
        return self.args[0].held


class Quantity(Printed):
    """A query, as the left side of a derivation's first step."""

    @property
    def query(self) -> Query:
        return self.args[0].held


class Term(Printed):
    """A probability or a mean. Its variables are free; its indicators are free, or held at 0 or 1."""

    @property
    def of(self) -> tuple[Event, ...]:
        return _held(self.args[0])

    @property
    def given(self) -> tuple[Event, ...]:
        return _held(self.args[1])

    @property
    def do(self) -> tuple[Event, ...]:
        return _held(self.args[2])

    @property
    def events(self) -> tuple[Event, ...]:
        return self.of + self.given + self.do

    def changed(self, **parts: Iterable[Event]) -> Self:
        """The term with other events for any of `of`, `given` and `do`."""
        return type(self)(*(_events(parts.get(part, getattr(self, part))) for part in ("of", "given", "do")))


class Probability(Term):
    """P(of | given, do(do))."""


class Expectation(Term):
    """E[Y | given, do(do)]: `of` is the one variable Y, which is not free."""


class Cases(Printed):
    """One formula where an indicator is 0 and another where it is 1. In steps only, never in a result."""

    @property
    def indicator(self) -> Node:
        return self.args[0].held

    @property
    def branches(self) -> tuple[Expr, ...]:
        return self.args[1:]


class Wrapper(Printed):
    """An operation on one formula, its body."""

    @property
    def body(self) -> Expr:
        return self.args[0]


class SumOver(Wrapper):
    """The body summed, or integrated, over all values of `nodes`."""

    @property
    def nodes(self) -> tuple[Node, ...]:
        return _held(self.args[1])


class At(Wrapper):
    """The body with some of its free nodes set to levels."""

    @property
    def levels(self) -> dict[Node, Value | Arm]:
        return dict(_held(self.args[1]))


class Named(Wrapper):
    """The body, under a short name that the printers define once."""

    @property
    def label(self) -> str:
        return self.args[1].held


class CrossRatio(Wrapper):
    """f(x, y) f(x0, y0) / (f(x, y0) f(x0, y)) for the body f, at the reference levels x0 and y0 of `pair`."""

    @property
    def pair(self) -> tuple[Node, ...]:
        return _held(self.args[1])


class Coefficients(Wrapper):
    """The coefficients of a regression of `outcome` on `terms`.

    The body is a distribution that holds the outcome before the bar. It equals P(outcome | terms) times a
    function of the terms or, if `slopes_only`, that times a function of the outcome too.
    """

    @property
    def family(self) -> str:
        return self.args[1].held

    @property
    def outcome(self) -> Event:
        return self.args[2].held

    @property
    def terms(self) -> tuple[Node, ...]:
        return _held(self.args[3])

    @property
    def slopes_only(self) -> bool:
        return self.args[4].held


def probability(of: Iterable[Event], given: Iterable[Event] = (), do: Iterable[Event] = ()) -> Probability:
    return Probability(_events(of), _events(given), _events(do))


def expectation(outcome: Node, given: Iterable[Event] = (), do: Iterable[Event] = ()) -> Expectation:
    return Expectation(_events([Event(outcome)]), _events(given), _events(do))


def quantity(query: Query) -> Quantity:
    return Quantity(Constant(query))


def value_of(node: Node) -> ValueOf:
    return ValueOf(Constant(node))


def sum_over(body: Expr, nodes: Iterable[Node]) -> Expr:
    bound = sorted(set(nodes), key=node_order)
    return SumOver(body, _holding(bound)) if bound else body


def at(body: Expr, levels: Iterable[tuple[Node, Value | Arm | None]]) -> Expr:
    """The body at the levels that are set."""
    fixed = [(node, level) for node, level in levels if level is not None]
    return At(body, _holding(fixed)) if fixed else body


def cases(indicator: Node, observed: Expr, missing: Expr) -> Cases:
    return Cases(Constant(indicator), observed, missing)


def named(body: Expr, label: str) -> Named:
    return Named(body, Constant(label))


def cross_ratio(body: Expr, first: Node, second: Node) -> CrossRatio:
    return CrossRatio(body, _holding([first, second]))


def coefficients(body: Expr, family: str, outcome: Event, terms: Iterable[Node], slopes_only: bool) -> Expr:
    return Coefficients(body, Constant(family), Constant(outcome), _holding(terms), Constant(slopes_only))


@lru_cache(maxsize=8192)  # formulas share their parts
def free_nodes(formula: Basic) -> frozenset[Node]:
    """The nodes that the formula is a function of."""
    if isinstance(formula, Term):
        events = formula.given + formula.do if isinstance(formula, Expectation) else formula.events
        return frozenset(node for node, value in events if value is None)
    if isinstance(formula, ValueOf):
        return frozenset([formula.node])
    if isinstance(formula, Cases):
        return frozenset([formula.indicator]).union(*map(free_nodes, formula.branches))
    if isinstance(formula, SumOver):
        return free_nodes(formula.body).difference(formula.nodes)
    if isinstance(formula, At):
        return free_nodes(formula.body).difference(formula.levels)
    if isinstance(formula, Coefficients):
        return free_nodes(formula.body).difference([formula.outcome.node, *formula.terms])
    return frozenset().union(*map(free_nodes, formula.args))


def terms_of(formula: Basic) -> list[Term]:
    """Each probability and mean in the formula, once, in a fixed order."""
    return [part for part in parts_of(formula) if isinstance(part, Term)]


def parts_of(formula: Basic) -> list[Basic]:
    """Each distinct sub-formula, after its own parts."""
    found: dict[Basic, None] = {}

    def visit(part: Basic) -> None:
        if part not in found and not isinstance(part, Constant | Tuple):
            for inner in part.args:
                visit(inner)
            found[part] = None

    visit(formula)
    return list(found)


def rebuilt(formula: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The formula with `change` applied to each of its immediate sub-formulas."""
    if not formula.args or isinstance(formula, Term):
        return formula
    return formula.func(
        *(part if isinstance(part, Constant | Tuple) else change(part) for part in formula.args)
    )


def labelled(formula: Expr, letter: str) -> Expr:
    """The formula with its named parts numbered: f1 and f2 for the letter f, and blank for no letter."""
    numbers = {part: i for i, part in enumerate(definitions(formula), 1)}

    @cache
    def renamed(part: Expr) -> Expr:
        if isinstance(part, Named):
            return named(renamed(part.body), letter and f"{letter}{numbers[part]}")
        return rebuilt(part, renamed)

    return renamed(formula) if numbers else formula


def definitions(formula: Expr) -> list[Named]:
    """The named parts, each after those that it uses."""
    return [part for part in parts_of(formula) if isinstance(part, Named)]


def factors_of(formula: Expr) -> list[tuple[Expr, int]]:
    """The factors of a product in their order, each with the power 1 or -1."""
    factors = []
    for factor in formula.args if formula.is_Mul else [formula]:
        base, power = factor.args if factor.is_Pow else (factor, 1)
        factors += [(base, 1 if power > 0 else -1)] * abs(int(power))
    return factors


def node_order(node: Node) -> tuple[bool, str, bool]:
    """Sorts variables by name, then indicators."""
    return (
        not isinstance(node, str) and node.kind == "indicator",
        variable_of(node),
        not isinstance(node, str),
    )


def _events(events: Iterable[Event]) -> Tuple:
    return _holding(sorted(set(events), key=lambda event: node_order(event.node)))


def _holding(values: Iterable[Any]) -> Tuple:
    return Tuple(*map(Constant, values))


def _held(constants: Tuple) -> tuple[Any, ...]:
    return tuple(constant.held for constant in constants.args)
