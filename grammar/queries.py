"""Syntax trees to queries, checked against the study that they are about."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lark import Token, Tree

from mgraph.grammar.syntax import SourceText
from mgraph.model.nodes import Binned, Event, Node, Pattern, spell, spell_value, variable_of
from mgraph.model.query import Distribution, Effect, Mean, OddsRatio, Query, Regression
from mgraph.model.spec import Spec


class QueryReader:
    """Each form of query is read by the method of its name."""

    def __init__(self, source: SourceText, spec: Spec) -> None:
        self._source = source
        self._spec = spec
        self._places: dict[str, Token] = {}  # the variables of the query being read

    def read(self, question: Tree) -> Query:
        self._places = {}
        query: Query = getattr(self, question.data)(*question.children)
        if self._spec.applies:
            query = self._within_domains(query)
        if isinstance(query, Effect):
            self._check_subgroups(query)
        return query

    def distribution(self, of: Tree, conditions: Tree | None) -> Query:
        return Distribution(tuple(map(self._event, of.children)), *self._conditions(conditions))

    def mean(self, outcome: Tree, conditions: Tree | None) -> Query:
        return Mean(self._outcome(outcome), *self._conditions(conditions))

    def effect(
        self, scale: Token, treatment: Token, arrow: Token, outcome: Tree, arms: Any, conditions: Any
    ) -> Query:
        if arrow != "->":
            raise self._source.fault(arrow, "an effect is written treatment -> outcome")
        listed = conditions.children if conditions else []
        named = [part for part in listed if _names_arm(part)] + (arms.children if arms else [])
        levels: dict[str, Any] = {}
        for part in named:
            arm, value = part.children
            if not _names_arm(part) or arm in levels:
                raise self._source.fault(arm, "expected treated = ... or control = ..., each once")
            levels[arm.value] = self._source.value(value)
        if len(set(levels.values())) < len(levels):
            raise self._source.fault(named[-1], "treated and control are the same level")
        cause, result = self._settable(treatment), self._outcome(outcome)
        subgroups = self._given([part for part in listed if not _names_arm(part)])
        return Effect("RR" if scale.startswith("RR") else "ATE", cause, result, subgroups, **levels)

    def odds_ratio(self, first: Token, second: Token, conditions: Tree | None) -> Query:
        pair = self._reported(first), self._reported(second)
        return OddsRatio(*pair, self._given(conditions.children if conditions else []))

    def regression(self, family: Token, outcome: Tree, terms: Any, conditions: Tree | None) -> Query:
        logit = family.startswith("logit")
        result = self._event(outcome) if logit else self._outcome(outcome)
        regressors = tuple(map(self._reported, terms.children))
        given = self._given(conditions.children if conditions else [])
        for node, value in given:
            if value is None:
                cause = "a regression is limited to one level here, as in | Sex = 1; or make it a term"
                raise self._source.fault(self._places[variable_of(node)], cause)
        return Regression("logit" if logit else "linear", result, regressors, given)

    def _conditions(self, conditions: Any) -> tuple[tuple[Event, ...], tuple[Event, ...]]:
        given, do = [], []
        for part in conditions.children if conditions else ():
            if part.data == "event":
                given.append(self._event(part))
            else:
                events = part.children[0].children
                do += [self._holding(self._settable(one.children[0]), one.children[1]) for one in events]
        return tuple(given), tuple(do)

    def _given(self, parts: list[Any]) -> tuple[Event, ...]:
        for part in parts:
            if part.data == "do":
                raise self._source.fault(part, "do(...) belongs in P(...) and E[...] only")
        return tuple(map(self._event, parts))

    def _event(self, event: Any) -> Event:
        name, value = event.children
        return self._holding(self._reported(name), value)

    def _outcome(self, event: Any) -> Event:
        """What is averaged stays uncut, unless one of its bins is named."""
        name, value = event.children
        return Event(self._variable(name)) if value is None else self._event(event)

    def _holding(self, node: Node, value: Token | None) -> Event:
        return Event(node, None if value is None else self._source.value(value))

    def _reported(self, token: Token) -> Node:
        name = self._variable(token)
        return Binned(name) if name in self._spec.bins else name

    def _settable(self, token: Token) -> str:
        name = self._variable(token)
        if name in self._spec.bins:
            cause = f"{token} has bins, and setting it to an interval is no one intervention. Drop its bin"
            raise self._source.fault(token, f"{cause} statement, or make the intervals a column and a node")
        return name

    def _variable(self, token: Token) -> str:
        graph = self._spec.graph
        name = self._source.measured(token, graph.variables, graph.latent)
        if isinstance(name, Pattern):
            raise self._source.fault(token, f"{name} is a block of proxies, and a query names single columns")
        if self._places.setdefault(name, token) is not token:
            raise self._source.fault(token, f"{spell(name)} is in the query twice")
        return name

    def _within_domains(self, query: Query) -> Query:
        """A query on a variable that exists only somewhere is about that domain."""
        given = {event.node: event for event in query.given}
        asked = list(self._places)
        for name in asked:
            rule = self._spec.applies.get(name)
            if rule is None or rule.otherwise is not None:
                continue
            condition, value = rule.condition, rule.value
            if condition not in asked:
                asked.append(condition)
                self._places[condition] = self._places[name]
            elif condition not in given or given[condition].value not in (None, value):
                domain = f"{spell(name)} exists only where {spell(condition)} = {spell_value(value)}"
                cause = f"{domain}, so this query cannot vary {spell(condition)}"
                raise self._source.fault(self._places[name], f"{cause}. End its applies line with: else 0")
            given[condition] = Event(condition, value)
        return replace(query, given=tuple(given.values()))

    def _check_subgroups(self, query: Effect) -> None:
        for node, _ in query.given:
            name = variable_of(node)
            if query.treatment in self._spec.graph.ancestors(name):
                place = self._places[name]
                cause = (
                    f"{spell(query.treatment)} affects {spell(name)}, so its subgroups differ between arms"
                )
                advice = (
                    ""
                    if self._source.node(place) == name
                    else f". End the applies line of {place} with: else 0"
                )
                raise self._source.fault(place, f"{cause} and their contrast is no effect{advice}")


def _names_arm(part: Tree) -> bool:
    return (
        part.data == "event" and part.children[0] in ("treated", "control") and part.children[1] is not None
    )
