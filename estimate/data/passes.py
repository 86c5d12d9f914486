"""Planning the passes over the data: which columns, as rows or as counts, and as few passes as can be."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sympy import Basic

from mgraph.errors import DataError
from mgraph.estimate.data import limits
from mgraph.estimate.data.doubts import CUSTOMARY
from mgraph.estimate.data.names import Names
from mgraph.estimate.data.reader import Reader, columns_behind
from mgraph.estimate.data.sources import base
from mgraph.estimate.data.sources.base import Request, Source, Streamed, Summed, Tally
from mgraph.estimate.data.table import Table
from mgraph.estimate.data.values import single, stated_numbers
from mgraph.model.expression import Expectation, terms_of
from mgraph.model.nodes import Node, Pattern, variable_of
from mgraph.model.spec import Spec

SHARED_CELLS = 20_000  # queries share one tally while it can have no more cells than this


class Need(NamedTuple):
    """Nodes wanted together. Of the `means` only sums are wanted, if they are continuous."""

    nodes: tuple[Node, ...] = ()
    means: tuple[Node, ...] = ()
    rows: bool = False


def needs_of(formula: Basic, spec: Spec) -> Need:
    """What the formula asks of the data. One with a hidden variable needs rows, to go with its proxies."""
    nodes: list[Node] = []
    means: list[Node] = []
    for term in terms_of(formula):
        (means if isinstance(term, Expectation) else nodes).extend(event.node for event in term.of)
        nodes.extend(event.node for event in term.given + term.do)
    measured = [node for node in nodes if variable_of(node) not in spec.graph.latent]
    plain = [node for node in measured if not isinstance(variable_of(node), Pattern)]
    return Need(tuple(plain), tuple(means), rows=len(measured) < len(nodes))


class Passes:
    def __init__(self, source: Source, spec: Spec, names: Names) -> None:
        self._source = source
        self._spec = spec
        self._names = names
        self.streams = source.streams
        self.notes: tuple[str, ...] = ()
        self._design = list(filter(None, spec.design))
        self._expected: list[Need] = []
        self._tallies: list[tuple[Tally, Reader]] = []
        self._loaded: set[str] = set()
        self._summed: dict[str, Summed | None] = {}
        self._sizes: dict[str, int] = {}
        self._rows: Reader | None = None
        self._unchecked = [n for n in spec.graph.measured if n in names.positions and n not in names.gappy]
        if not self.streams:
            self._loaded = set(names.positions)
            self._rows = self._whole(source.rows(self._request(names.positions)))
        if self._rows is not None and self._rows.table.length <= base.HEAD:
            self._head = self._rows
        else:
            self._head = self._reader(source.rows(self._request(names.positions), base.HEAD))

    def expect(self, needs: Iterable[Need]) -> None:
        if self.streams:
            self._expected += needs

    def reader(self, need: Need) -> Reader:
        """A table that meets the need. If there is none yet, the pass also meets all that are expected."""
        self._check_observed()
        return self._met(need)

    def is_cheap(self, need: Need) -> bool:
        return self._meeting(need) is not None or not self._needs_rows(need)

    def rows_of(self, names: Sequence[str]) -> Reader:
        """The rows of many columns, which are not kept."""
        if self._rows is not None and self._loaded.issuperset(names):
            return self._rows
        return self._whole(self._source.rows(self._request(columns_behind(names, self._spec))))

    def _check_observed(self) -> None:
        """Looks for gaps in all that the graph calls observed, needed or not; of a stream, in its head."""
        seen = self._head if self.streams or self._rows is None else self._rows
        for name in self._unchecked:
            try:
                gappy = seen.read(name).gaps.any()
            except DataError:
                continue  # other faults matter only in a column that is needed
            if gappy:
                self._met(Need(means=(name,))).check_observed(name)
        self._unchecked = []

    def _met(self, need: Need) -> Reader:
        if self._meeting(need) is None:
            self._run([other for other in [*self._expected, need] if self._meeting(other) is None])
            self._expected = []
        found = self._meeting(need)
        assert found is not None
        return found

    def _request(self, names: Iterable[str]) -> Request:
        spec = self._spec
        named = [name for name, kind in spec.kinds.items() if kind == "categorical"]
        verbatim = {*named, *spec.levels, *filter(None, [spec.design.strata, spec.design.cluster])}
        return Request({name: self._names.positions[name] for name in names}, verbatim, self._names.all_gappy)

    def _reader(self, table: Table) -> Reader:
        table = replace(table, decimal_marks=lambda: self._source.decimal_marks)
        return Reader(table, self._spec, self._names.gappy)

    def _whole(self, table: Table) -> Reader:
        limits.require_rows(table.origin, table.length)
        if table.skipped:
            rows = "1 row is" if table.skipped == 1 else f"{table.skipped:,} rows are"
            self.notes = (f"{rows} empty in every column, and not counted as data.",)
        return self._reader(table)

    def _columns(self, need: Need) -> list[str]:
        return columns_behind(map(variable_of, need.nodes + need.means), self._spec)

    def _meeting(self, need: Need) -> Reader | None:
        if not self.streams:
            return self._rows
        columns = self._columns(need)
        if self._rows is not None and self._loaded.issuperset(columns):
            return self._rows
        for tally, reader in () if need.rows else self._tallies:
            if {*columns} <= {*tally.keys, *tally.summed} and tally.summed.keys().isdisjoint(need.nodes):
                return reader
        return None

    def _run(self, needs: list[Need]) -> None:
        assert isinstance(self._source, Streamed)
        if any(map(self._needs_rows, needs)):
            self._loaded.update(self._design, *map(self._columns, needs))
            self._rows = self._whole(self._source.rows(self._request(sorted(self._loaded))))
            return
        tallies = self._shared([self._tally(need) for need in needs])
        names = sorted({name for tally in tallies for name in (*tally.keys, *tally.summed, *self._design)})
        tables = self._source.tallies(self._request(names), tallies, self._summed_weights())
        self._tallies += zip(tallies, map(self._whole, tables), strict=True)

    def _needs_rows(self, need: Need) -> bool:
        # A continuous column that is not merely averaged makes each row a cell of its own.
        return need.rows or any(map(self._sums, need.nodes))

    def _summed_weights(self) -> str | None:
        """The weights, unless their cells are needed as they are."""
        name = self._spec.design.weights
        others = [*self._spec.graph.variables, self._spec.design.strata, self._spec.design.cluster]
        taken = [self._names.positions.get(other or "") for other in others]
        return None if name is None or self._names.positions[name] in taken else name

    def _tally(self, need: Need) -> Tally:
        columns = self._columns(need)
        summed = {name: sums for name in columns if name not in self._design and (sums := self._sums(name))}
        return Tally(frozenset([*columns, *self._design]) - {*summed, self._summed_weights()}, summed)

    def _sums(self, node: Node) -> Summed | None:
        """How to sum a variable, if the first rows show it to be continuous."""
        if not isinstance(node, str) or node in self._names.proxies:
            return None
        if node not in self._summed:
            self._summed[node] = None
            try:
                variable = self._head.read(node)
            except DataError:
                return None  # the whole column will show the fault, or settle it
            numbers = np.unique(variable.column.values[~variable.gaps])
            usual = [number for number in numbers.tolist() if number not in CUSTOMARY]
            if variable.column.levels is None and len(usual) > 1:
                stated = stated_numbers(self._spec, node)
                self._summed[node] = Summed(
                    centre=usual[len(usual) // 2],
                    apart=tuple(sorted({*stated, *map(single, stated)})),
                    edges=self._spec.bins.get(node, ()),
                    within=self._spec.ranges.get(node),
                    usual=(usual[0], usual[-1]),
                )
        return self._summed[node]

    def _shared(self, tallies: list[Tally]) -> list[Tally]:
        """Merges the tallies that stay small together."""
        merged: list[Tally] = []
        for tally in sorted(tallies, key=lambda tally: -len(tally.keys)):
            for i, other in enumerate(merged):
                keys = tally.keys | other.keys
                if keys == other.keys or self._cells(keys) <= SHARED_CELLS:
                    merged[i] = Tally(keys, {**other.summed, **tally.summed})
                    break
            else:
                merged.append(tally)
        return merged

    def _cells(self, keys: Iterable[str]) -> int:
        return math.prod(self._distinct(name) for name in keys if name not in self._design)

    def _distinct(self, name: str) -> int:
        """How many values the column has in the first rows, a gap included."""
        if name not in self._sizes:
            cells = self._head.table.cells(name)
            self._sizes[name] = len(cells.words) + len(np.unique(cells.numbers))
        return self._sizes[name]
