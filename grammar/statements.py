"""Syntax trees to a Spec: what each statement means, and what may not be said."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise, product
from typing import Any, cast, get_args

from lark import Token, Tree

from mgraph.grammar.queries import QueryReader
from mgraph.grammar.syntax import SourceText, Word, Written
from mgraph.model.graph import Edge, Graph
from mgraph.model.nodes import Indicator, Node, Pattern, Value, spell, variable_of
from mgraph.model.spec import Applies, Design, Family, Kind, Proxies, Spec

MAX_VARIABLES = 2_000
MAX_EDGES = 200_000
MAX_QUERIES = 1_000

_LINK = re.compile(r"(\w+) *(<?->) *(\w+)")
# These say something of a variable that the graph must already have, so they are read last.
_DESCRIPTIVE = {"applies", "categorical", "continuous", "bin", "range", "query"}


class StudyReader:
    """Gathers the statements of one file. Each is read by the method of its name."""

    def __init__(self, source: SourceText) -> None:
        self._source = source
        self._nodes: dict[str, Node] = {}  # by spelling
        self._variables: dict[str, Written] = {}  # with the first mention
        self._roles: dict[str, str] = {}
        self._edges: dict[Edge, Written] = {}
        self._questions: list[Tree] = []
        self._facts: dict[str, Any] = {}  # the fields of the Spec, as they are met

    def read(self) -> Spec:
        statements = [(str(tree.data), tree.children) for tree in self._source.parse("file")]
        for kind, parts in sorted(statements, key=lambda statement: statement[0] in _DESCRIPTIVE):
            getattr(self, kind)(*parts)
        self._check_names()
        self._join_conditions()
        missing, latent = self._having("missing"), self._having("latent")
        graph = Graph(tuple(self._variables), missing, latent, tuple(self._edges))
        self._check_acyclic(graph)
        spec = Spec(graph, origin=self._source.origin, text=self._source.text[:-1], **self._facts)
        if not self._questions:
            return spec
        return replace(spec, queries=tuple(map(QueryReader(self._source, spec).read, self._questions)))

    def edges(self, *parts: Any) -> None:
        for i in range(1, len(parts), 2):
            left, arrow, right = parts[i - 1 : i + 2]
            for one, other in product(self._group(left), self._group(right)):
                if arrow.value == "<-":
                    self._join(other, one, arrow)
                else:
                    self._join(one, other, arrow, arrow.value == "<->")

    def links(self, run: Token) -> None:
        for link in _LINK.finditer(self._source.text, run.start_pos or 0, run.end_pos or 0):
            tail, head = self._node(Word(link[1], link.start())), self._node(Word(link[3], link.start(3)))
            self._join(tail, head, Word(link[2], link.start(2)), link[2] == "<->")

    def order(self, *names: Token) -> None:
        for one, other in combinations(names, 2):
            self._join(self._node(one), self._node(other), other)
        self._node(names[0])

    def related(self, *names: Token) -> None:
        for one, other in combinations(names, 2):
            self._join(self._node(one), self._node(other), other, bidirected=True)
        self._node(names[0])

    def observed(self, *names: Token) -> None:
        self._declare(names, "observed")

    def latent(self, *names: Token) -> None:
        self._declare(names, "latent")

    def missing(self, names: Tree, codes: Tree | None) -> None:
        for name in self._declare(names.children, "missing"):
            if codes:
                known = self._facts.setdefault("gap_codes", {})
                known[name] = tuple(dict.fromkeys(known.get(name, ()) + self._values(codes)))

    def dropout(self, *names: Token) -> None:
        waves = self._declare(names, "missing")
        if len(set(waves)) < max(2, len(waves)):
            raise self._source.fault(names[-1], "dropout lists two or more waves, each once")
        for (earlier, later), place in zip(pairwise(waves), names[1:], strict=True):
            self._join(Indicator(earlier), Indicator(later), place)
        self._facts["dropout"] = (*self._facts.get("dropout", ()), tuple(waves))

    def design(self, *parts: Token) -> None:
        for part, column in zip(parts[::2], parts[1::2], strict=True):
            design = self._facts.get("design", Design())
            name = self._source.node(column)
            if isinstance(name, Indicator | Pattern):
                raise self._source.fault(column, f"the {part} are one column. Write `{column}` if it is one")
            if getattr(design, part) not in (None, name):
                raise self._source.fault(part, f"the design already has its {part}")
            self._facts["design"] = design._replace(**{part.value: name})

    def proxies(self, hidden: Token, columns: Tree, *endings: Tree) -> None:
        (confounder,) = self._declare([hidden], "latent")
        names = self._declare(columns.children, "missing")
        earlier = self._facts.get("proxies", ())
        stated = Proxies(confounder, tuple(dict.fromkeys(names)))
        for ending in endings:
            token = cast(Token, ending.children[0])
            if getattr(stated, ending.data) is not None:
                raise self._source.fault(token, f"the {ending.data} is given twice")
            if ending.data == "family":
                if token not in get_args(Family):
                    raise self._source.fault(token, f"a family is one of: {', '.join(get_args(Family))}")
                stated = stated._replace(family=token.value)
            elif (rank := self._source.number(token)) < 1 or not rank.is_integer():
                raise self._source.fault(token, "a rank is a whole number, 1 or more")
            elif any(other.hidden == confounder and other.rank not in (None, rank) for other in earlier):
                raise self._source.fault(token, f"{spell(confounder)} already has another rank")
            else:
                stated = stated._replace(rank=int(rank))
        for name in names:
            self._join(confounder, name, hidden)
        self._facts["proxies"] = (*earlier, stated)

    def applies(self, name: Token, condition: Token, value: Token, otherwise: Token | None) -> None:
        elsewhere = None if otherwise is None else self._source.value(otherwise)
        rule = Applies(self._measured(condition), self._source.value(value), elsewhere)
        self._join(rule.condition, self._state("applies", name, rule), condition)

    def categorical(self, names: Tree, levels: Tree | None) -> None:
        self._set_kind(names.children, "categorical")
        if levels:
            values = self._values(levels)
            if len(set(values)) < len(values):
                raise self._source.fault(levels, "a level is listed twice")
            for name in names.children:
                self._state("levels", name, values)

    def continuous(self, *names: Token) -> None:
        self._set_kind(names, "continuous")

    def bin(self, name: Token, cuts: Tree) -> None:
        self._state("bins", name, self._rising(cuts.children))

    def range(self, name: Token, *ends: Token) -> None:
        self._state("ranges", name, self._rising(ends))

    def query(self, question: Tree) -> None:
        if len(self._questions) == MAX_QUERIES:
            raise self._source.fault(question, f"a file holds at most {MAX_QUERIES:,} queries")
        self._questions.append(question)

    def _group(self, part: Token | Tree) -> list[Node]:
        names: Any = [part] if isinstance(part, Token) else part.children
        return [self._node(name) for name in names]

    def _node(self, token: Written) -> Node:
        node = self._nodes.get(token.value)
        if node is None:
            node = self._nodes[token.value] = self._source.node(token)
            name = variable_of(node)
            self._variables.setdefault(name, token)
            if len(self._variables) > MAX_VARIABLES:
                limit = f"a graph has at most {MAX_VARIABLES:,} variables; a pattern of proxies counts as one"
                raise self._source.fault(token, limit)
            if name is not node:
                self._set_role(name, "missing", token)
        return node

    def _declare(self, tokens: Sequence[Any], role: str) -> list[str]:
        names = []
        for token in tokens:
            name = self._node(token)
            if not isinstance(name, str):
                raise self._source.fault(token, f"{token} is an indicator. Write `{token}` for a column")
            self._set_role(name, role, token)
            names.append(name)
        return names

    def _set_role(self, name: str, role: str, place: Written) -> None:
        if (had := self._roles.setdefault(name, role)) != role:
            why = " (an indicator, dropout or proxies makes it missing)" if "missing" in (had, role) else ""
            raise self._source.fault(place, f"{spell(name)} cannot be both {had} and {role}{why}")

    def _having(self, role: str) -> frozenset[str]:
        return frozenset([name for name, has in self._roles.items() if has == role])

    def _join(self, tail: Node, head: Node, place: Written, bidirected: bool = False) -> None:
        if bidirected:
            if tail == head:
                raise self._source.fault(place, f"{spell(tail)} cannot share a hidden cause with itself")
            if (head, tail, True) in self._edges:
                return
        elif isinstance(head, str) and not isinstance(tail, str):
            cause = f"{Edge(tail, head)}: an indicator may cause only indicators"
            raise self._source.fault(place, f"{cause}. Write `{spell(tail)}` if that is a column")
        self._edges.setdefault(Edge(tail, head, bidirected), place)
        if len(self._edges) > MAX_EDGES:
            raise self._source.fault(place, f"a graph has at most {MAX_EDGES:,} edges")

    def _measured(self, token: Token) -> str:
        return self._source.measured(token, self._variables, self._having("latent"))

    def _state(self, field: str, token: Any, fact: object) -> str:
        name = self._measured(token)
        if self._facts.setdefault(field, {}).setdefault(name, fact) != fact:
            raise self._source.fault(token, f"this disagrees with an earlier statement about {spell(name)}")
        return name

    def _set_kind(self, names: Sequence[Any], kind: Kind) -> None:
        for name in names:
            self._state("kinds", name, kind)

    def _values(self, values: Any) -> tuple[Value, ...]:
        return tuple(map(self._source.value, values.children))

    def _rising(self, tokens: Sequence[Any]) -> tuple[float, ...]:
        numbers = tuple(map(self._source.number, tokens))
        if any(low >= high for low, high in pairwise(numbers)):
            raise self._source.fault(tokens[0], "the numbers must rise from left to right")
        return numbers

    def _join_conditions(self) -> None:
        """Whether a skipped question is a gap depends on its condition, and on that being known.

        With no value to stand for "does not exist", the condition takes over that part of its effects.
        """
        rules: dict[str, Applies] = self._facts.get("applies", {})
        for _ in rules:  # conditions may nest
            for name, rule in rules.items():
                place = self._edges[Edge(rule.condition, name)]
                if self._roles.get(rule.condition) == "missing":
                    self._roles[name] = "missing"
                    self._join(Indicator(rule.condition), Indicator(name), place)
                if self._roles.get(name) == "missing":
                    self._join(rule.condition, Indicator(name), place)
                for tail, head, bidirected in list(self._edges) if rule.otherwise is None else ():
                    if tail == name and not bidirected:
                        self._join(rule.condition, head, place)

    def _check_names(self) -> None:
        blocks = {name for stated in self._facts.get("proxies", ()) for name in stated.columns}
        folded: dict[str, str] = {}
        for name, token in self._variables.items():
            first = folded.setdefault(unicodedata.normalize("NFC", name).casefold(), name)
            if first != name:
                cause = f"{spell(name)} and {spell(first)} differ only in case. Did you mean {spell(first)}?"
            elif isinstance(name, Pattern) and name not in blocks:
                cause = f"the pattern {name} is in no proxies statement. Write `{name}` if it is a column"
            elif token.value.startswith("r_") and name[2:] in self._variables:
                cause = f"did you mean the indicator R_{name[2:]}? Write `{name}` if it is a column"
            else:
                continue
            raise self._source.fault(token, cause)

    def _check_acyclic(self, graph: Graph) -> None:
        if cycle := graph.cycle():
            last = max((self._edges[Edge(*pair)] for pair in pairwise(cycle)), key=lambda t: t.start_pos or 0)
            raise self._source.fault(last, f"the graph has a cycle: {' -> '.join(map(spell, cycle))}")
