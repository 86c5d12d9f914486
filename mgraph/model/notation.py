"""Formulas in the notation of the papers, as text and as LaTeX.

X* marks a variable read where it is observed. A summed variable whose name is taken gets a prime.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from sympy import Expr

from mgraph.model.expression import (
    Arm,
    At,
    Cases,
    Coefficients,
    CrossRatio,
    Expectation,
    Named,
    Printed,
    Quantity,
    SumOver,
    Term,
    ValueOf,
    definitions,
    factors_of,
    free_nodes,
    node_order,
)
from mgraph.model.nodes import Binned, Event, Indicator, Node, Value, spell, spell_value, variable_of

Scope = Mapping[Node, str]  # what follows each node in scope: primes, or its level

_LATEX_ESCAPES = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "#$%&_{}"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "},
    }
)


def text(formula: Expr) -> str:
    return _joined(text_lines(formula), ", where ", "; ")


def latex(formula: Expr) -> str:
    return _joined(latex_lines(formula), r",\quad\text{where } ", r";\quad ")


def text_lines(formula: Expr) -> list[str]:
    """The formula, then a line that defines each named part."""
    return TextNotation().lines(formula)


def latex_lines(formula: Expr) -> list[str]:
    return LatexNotation().lines(formula)


def escape_latex(words: str) -> str:
    """Any text, safe inside LaTeX's text mode."""
    return words.translate(_LATEX_ESCAPES)


def _joined(lines: list[str], where: str, between: str) -> str:
    return lines[0] + (where + between.join(lines[1:]) if lines[1:] else "")


class TextNotation:
    """Lays a formula out; the subclass changes only how the pieces look."""

    bar, space, star, tilde = " | ", " ", "*", " ~ "

    def node(self, node: Node) -> str:
        return spell(node)

    def word(self, word: str) -> str:
        return word

    def label(self, label: str) -> str:
        return label

    def bracketed(self, inner: str) -> str:
        return f"[{inner}]"

    def sum_sign(self, bound: list[str]) -> str:
        return f"Σ_{bound[0]}" if len(bound) == 1 and "_" not in bound[0] else f"Σ_{{{', '.join(bound)}}}"

    def quotient(self, above: list[Expr], below: list[Expr], scope: Scope) -> str:
        denominator = self.product(below, scope, closed=len(below) == 1)
        denominator = self.bracketed(denominator) if len(below) > 1 else denominator
        return f"{self.product(above, scope, closed=True)} / {denominator}"

    def lines(self, formula: Expr) -> list[str]:
        head = self.formula(formula, dict.fromkeys(free_nodes(formula), ""))
        scopes = [(part, dict.fromkeys(free_nodes(part), "")) for part in definitions(formula)]
        return [head, *(f"{self.formula(f, scope)} = {self.formula(f.body, scope)}" for f, scope in scopes)]

    def formula(self, part: Expr, scope: Scope) -> str:
        if isinstance(part, Term):
            return self.term(part, scope)
        if isinstance(part, SumOver):
            primes = {
                node: "'" * (scope[node].count("'") + 1) if node in scope else "" for node in part.nodes
            }
            body = self.formula(part.body, {**scope, **primes})
            sign = self.sum_sign([self.node(node) + mark for node, mark in primes.items()])
            return f"{sign} {self.bracketed(body) if part.body.is_Add else body}"
        if isinstance(part, At):
            levels = {node: f" = {self.level(level)}" for node, level in part.levels.items()}
            return self.formula(part.body, {**scope, **levels})
        if isinstance(part, Named):
            nodes = sorted(free_nodes(part), key=node_order)
            arguments = ", ".join(self.event(Event(node), scope) for node in nodes)
            return self.label(part.label) + (arguments and f"({arguments})")
        if isinstance(part, ValueOf):
            return self.event(Event(part.node), scope)
        if isinstance(part, Quantity):
            return self.word(str(part.query))
        if isinstance(part, Cases):
            where = self.word(" if ") + self.node(part.indicator)
            branches = (f"{self.formula(one, scope)}{where} = {i}" for i, one in enumerate(part.branches))
            return self.bracketed("; ".join(branches))
        if isinstance(part, CrossRatio):
            pair = ", ".join(map(self.node, part.pair))
            return f"{self.word('OR')}({pair}){self.word(' in ')}{self.formula(part.body, scope)}"
        if isinstance(part, Coefficients):
            what = self.word(f"{'slopes' if part.slopes_only else 'coefficients'} of {part.family}")
            model = self.event(part.outcome, {}) + self.tilde + " + ".join(map(self.node, part.terms))
            inner = dict.fromkeys(free_nodes(part.body), "")
            return f"{what}({model}){self.word(' in ')}{self.formula(part.body, inner)}"
        return self.arithmetic(part, scope)

    def arithmetic(self, part: Expr, scope: Scope) -> str:
        if part.is_Number:
            return str(part)
        if part.is_Add:
            signed = [(one.as_coeff_Mul()[0].is_negative, one) for one in part.args]
            signed.sort(key=lambda pair: pair[0])
            shown = [
                (" - " if minus else " + ") + self.product([-one if minus else one], scope)
                for minus, one in signed
            ]
            return "".join(shown).removeprefix(" + ").strip()
        factors = factors_of(part)
        above, below = ([factor for factor, power in factors if power == side] for side in (1, -1))
        return self.quotient(above, below, scope) if below else self.product(above, scope)

    def product(self, factors: list[Expr], scope: Scope, closed: bool = False) -> str:
        """A sum reaches to the end of its product, so it needs brackets unless it ends an open one."""
        shown = []
        for position, factor in enumerate(_in_chain_order(factors), 1):
            inner = factor.body if isinstance(factor, At) else factor
            open_ended = inner.is_Mul or isinstance(inner, SumOver)
            enclose = inner.is_Add or (open_ended and (closed or position < len(factors)))
            shown.append(
                self.bracketed(self.formula(factor, scope)) if enclose else self.formula(factor, scope)
            )
        return self.space.join(shown) or "1"

    def term(self, term: Term, scope: Scope) -> str:
        def listed(events: tuple[Event, ...], scope: Scope) -> str:
            seen = {variable_of(node) for node, value in events + term.given if value == 0}
            return ", ".join(self.event(event, scope, variable_of(event.node) in seen) for event in events)

        conditions = [listed(term.given, scope)] if term.given else []
        conditions += [f"{self.word('do')}({listed(term.do, scope)})"] if term.do else []
        after = self.bar + ", ".join(conditions) if conditions else ""
        if isinstance(term, Expectation):
            return f"E[{listed(term.of, {})}{after}]"
        return f"P({listed(term.of, scope)}{after})"

    def event(self, event: Event, scope: Scope, seen: bool = False) -> str:
        node, value = event
        name = self.node(node) + (self.star if seen and not isinstance(node, Indicator) else "")
        return name + (scope.get(node, "") if value is None else f" = {self.level(value)}")

    def level(self, level: Value | Arm) -> str:
        return self.word(level.value if isinstance(level, Arm) else spell_value(level))


class LatexNotation(TextNotation):
    bar, space, star, tilde = r" \mid ", r"\, ", "^{*}{}", r" \sim "

    def node(self, node: Node) -> str:
        if isinstance(node, Indicator):
            return f"R_{{{self.node(node.of)}}}"
        if isinstance(node, Binned):
            return f"{self.word('bin')}({self.node(node.of)})"
        return node if re.fullmatch("[A-Za-z]", node) else self.word(node)

    def word(self, word: str) -> str:
        return word if re.fullmatch(r"-?[0-9.]+", word) else rf"\text{{{escape_latex(word)}}}"

    def label(self, label: str) -> str:
        return f"{label[0]}_{{{label[1:]}}}"

    def bracketed(self, inner: str) -> str:
        return rf"\left[{inner}\right]"

    def sum_sign(self, bound: list[str]) -> str:
        return rf"\sum_{{{', '.join(bound)}}}"

    def quotient(self, above: list[Expr], below: list[Expr], scope: Scope) -> str:
        return rf"\frac{{{self.product(above, scope)}}}{{{self.product(below, scope)}}}"


def _in_chain_order(factors: list[Expr]) -> list[Expr]:
    """Values, then each term before those that it is conditioned on, then the nested parts."""
    terms = sorted((one for one in factors if isinstance(one, Term)), key=lambda t: [*map(str, t.events)])
    ordered = [one for one in factors if one.is_Number or isinstance(one, ValueOf)]
    while terms:
        conditions = {event.node for term in terms for event in term.given + term.do}
        free = (term for term in terms if conditions.isdisjoint(event.node for event in term.of))
        ordered.append(next(free, terms[0]))
        terms.remove(ordered[-1])
    rest = [one for one in factors if not (one.is_Number or isinstance(one, Term | ValueOf))]
    return ordered + sorted(rest, key=lambda one: isinstance(one, SumOver))


# sympy asks each object to print itself. The notation is handed to it from here, as it needs those objects.
Printed.notations.update(text=text, latex=latex)
