"""The questions that a study can ask. Each is a function of one distribution P(of | given, do(do))."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from mgraph.model.nodes import Event, Node, Value, spell, spell_value, variable_of


class Target(NamedTuple):
    """The nodes of P(of | given, do(do))."""

    of: tuple[Node, ...]
    given: tuple[Node, ...] = ()
    do: tuple[Node, ...] = ()

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.of + self.given + self.do


@dataclass(frozen=True)
class Distribution:
    """P(of | given, do(do))."""

    of: tuple[Event, ...]
    given: tuple[Event, ...] = ()
    do: tuple[Event, ...] = ()

    @property
    def target(self) -> Target:
        return Target(_nodes(self.of), _nodes(self.given), _nodes(self.do))

    def __str__(self) -> str:
        return f"P({_listed(self.of)}{_conditions(self.given, self.do)})"


@dataclass(frozen=True)
class Mean:
    """E[outcome | given, do(do)]. An outcome with a value stands for its 0/1 indicator."""

    outcome: Event
    given: tuple[Event, ...] = ()
    do: tuple[Event, ...] = ()

    @property
    def target(self) -> Target:
        return Target((self.outcome.node,), _nodes(self.given), _nodes(self.do))

    def __str__(self) -> str:
        return f"E[{_listed([self.outcome])}{_conditions(self.given, self.do)}]"


@dataclass(frozen=True)
class Effect:
    """The difference (ATE) or ratio (RR) of the outcome's mean under two treatments, in subgroups."""

    scale: Literal["ATE", "RR"]
    treatment: Node
    outcome: Event
    given: tuple[Event, ...] = ()
    treated: Value | None = None  # None: the data's own 1, true or yes
    control: Value | None = None

    @property
    def target(self) -> Target:
        return Target((self.outcome.node,), _nodes(self.given), (self.treatment,))

    def __str__(self) -> str:
        arms = (("treated", self.treated), ("control", self.control))
        named = "".join(f", {arm} = {spell_value(value)}" for arm, value in arms if value is not None)
        effect = f"{_name(self.treatment)} -> {_listed([self.outcome])}"
        return f"{self.scale}({effect}{_conditions(self.given)}{named})"


@dataclass(frozen=True)
class OddsRatio:
    """The odds ratio of two variables against their reference levels, within the strata of `given`."""

    first: Node
    second: Node
    given: tuple[Event, ...] = ()

    @property
    def target(self) -> Target:
        return Target((self.second,), (self.first, *_nodes(self.given)))

    def __str__(self) -> str:
        return f"OR({_name(self.first)}, {_name(self.second)}{_conditions(self.given)})"


@dataclass(frozen=True)
class Regression:
    """The coefficients of a model taken as true, among the rows where the events of `given` hold."""

    family: Literal["linear", "logit"]
    outcome: Event
    terms: tuple[Node, ...]
    given: tuple[Event, ...] = ()

    @property
    def target(self) -> Target:
        return Target((self.outcome.node,), self.terms + _nodes(self.given))

    def __str__(self) -> str:
        terms = " + ".join(map(_name, self.terms))
        return f"{self.family}({_listed([self.outcome])} ~ {terms}{_conditions(self.given)})"


Query: TypeAlias = Distribution | Mean | Effect | OddsRatio | Regression


def _nodes(events: Iterable[Event]) -> tuple[Node, ...]:
    return tuple([event.node for event in events])


def _listed(events: Iterable[Event]) -> str:
    return ", ".join(str(Event(variable_of(node), value)) for node, value in events)


def _name(node: Node) -> str:
    """As it was asked: the study's `bin` statements say which variables are cut."""
    return spell(variable_of(node))


def _conditions(given: tuple[Event, ...], do: tuple[Event, ...] = ()) -> str:
    parts = [*([_listed(given)] if given else []), *([f"do({_listed(do)})"] if do else [])]
    return " | " + ", ".join(parts) if parts else ""
