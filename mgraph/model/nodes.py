"""The nodes of an m-graph, and how the language spells them and their values."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias


class Indicator(NamedTuple):
    """R_X: 0 where X is observed, 1 where it is missing."""

    of: str
    kind: str = "indicator"  # keeps it unequal to Binned(of), as both are tuples


class Binned(NamedTuple):
    """The interval that X falls in: a function of X, missing where X is."""

    of: str
    kind: str = "binned"


class Pattern(str):
    """A block of proxy columns, such as lab_*; the star stands for any text."""

    __slots__ = ()

    def matches(self, column: str) -> bool:
        return re.fullmatch(".*".join(map(re.escape, self.split("*"))), column, re.I | re.S) is not None


Node: TypeAlias = str | Indicator | Binned
Value: TypeAlias = str | float


class Event(NamedTuple):
    """A node held at a value, or ranging over all its values."""

    node: Node
    value: Value | None = None

    def __str__(self) -> str:
        return spell(self.node) + ("" if self.value is None else f" = {spell_value(self.value)}")


_BARE = re.compile(r"(?!R_.)[\w.]+")


def variable_of(node: Node) -> str:
    """The variable that a node is, or is about."""
    return node if isinstance(node, str) else node.of


def spell(node: Node) -> str:
    """The node as a .mg file writes it."""
    if isinstance(node, Indicator):
        return "R_" + spell(node.of)
    if isinstance(node, Binned):
        return f"bin({spell(node.of)})"
    if isinstance(node, Pattern) or _BARE.fullmatch(node):
        return str(node)
    return "`" + node.replace("`", "``") + "`"


def spell_all(nodes: Iterable[Node]) -> str:
    return ", ".join(map(spell, nodes))


def spell_value(value: Value) -> str:
    """The value as a .mg file writes it."""
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return repr(float(value)).removesuffix(".0")


def plain_name(node: Node) -> str:
    """A node's name without the backticks of the .mg language."""
    return "R_" + node.of if isinstance(node, Indicator) else str(node)


def declarable(node: Node) -> str:
    """The node as its first mention must spell it: a bare r_x would be taken for a slip for R_x."""
    return f"`{node}`" if spell(node).startswith("r_") else spell(node)
