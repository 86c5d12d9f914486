"""The interface that every kind of file or frame implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mgraph.estimate.arrays import Indices
from mgraph.estimate.data import tokens
from mgraph.estimate.data.table import Cells, Table

HEAD = 4096  # rows that are looked at before a pass is planned


class Request(NamedTuple):
    """The columns to read, by the study's names for them."""

    positions: Mapping[str, int]
    verbatim: Collection[str] = ()  # read as text, even where they look like numbers
    keep_empty: bool = False  # a row that is empty in every column is an observation


class Summed(NamedTuple):
    """How to sum a continuous column."""

    centre: float  # subtracted first, so that a large mean does not cancel the variance
    apart: tuple[float, ...] = ()  # numbers that the study names; each is grouped by, not summed
    edges: tuple[float, ...] = ()  # the edges of its bins
    within: tuple[float, float] | None = None  # numbers outside this range are also grouped by
    usual: tuple[float, float] | None = None  # so are codes such as -9 or 999 outside this range


class Tally(NamedTuple):
    """The columns to count by, and those to sum."""

    keys: frozenset[str]
    summed: Mapping[str, Summed]


class Source(ABC):
    origin: str
    header: Sequence[str]
    numeric: Collection[int] = ()  # columns known, before any is read, to be typed as numbers
    streams = False  # whether it is a Streamed source that is worth counting rather than loading

    @abstractmethod
    def rows(self, request: Request, limit: int | None = None) -> Table:
        """All the rows, or the first `limit`."""

    def place(self, row: int) -> str:
        """Says where a row is, for a message."""
        return f"data row {row + 1:,}"

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the first rows prove, in columns of nothing but numbers and gaps."""
        positions = {str(i): i for i in range(len(self.header))[:200] if i not in self.numeric}
        table = self.rows(Request(positions, keep_empty=True), min(HEAD, 500))
        marks: set[str] = set()
        for name in positions:
            marks |= tokens.column_marks(table.cells(name).words)
        return marks


class Streamed(Source):
    """A source that may be larger than memory, and can count its own rows."""

    @abstractmethod
    def tallies(self, request: Request, tallies: Sequence[Tally], weights: str | None) -> list[Table]:
        """Computes all the tallies in one pass over the data."""


class Loaded(Source):
    """A source whose columns are in memory, or are loaded one by one."""

    length: int

    @abstractmethod
    def column(self, position: int, rows: slice | Indices, verbatim: bool) -> Cells:
        """The cells of a column in these rows."""

    def rows(self, request: Request, limit: int | None = None) -> Table:
        length = min(self.length, limit or self.length)
        empty = np.empty(0, np.intp) if request.keep_empty else self._empty_rows[self._empty_rows < length]
        kept = np.delete(np.arange(length), empty) if len(empty) else slice(length)

        def cells(name: str, verbatim: bool = False) -> Cells:
            return self.column(request.positions[name], kept, verbatim)

        def place(row: int) -> str:
            return self.place(row if isinstance(kept, slice) else int(kept[row]))

        return Table(self.origin, length - len(empty), cells, place, skipped=len(empty))

    @cached_property
    def _empty_rows(self) -> Indices:
        return self.empty_in(range(len(self.header)))[0]

    def empty_in(self, positions: Iterable[int]) -> tuple[Indices, list[int]]:
        """Returns the rows that are empty in all these columns, and the columns read until none was left."""
        rows, seen = np.arange(self.length), []
        for position in positions:
            cells = self.column(position, rows if len(rows) < self.length else slice(None), False)
            empty = np.isnan(cells.numbers)
            if cells.positions is not None:
                empty &= np.array([*(not tokens.tidy(word) for word in cells.words), True])[cells.positions]
            rows = rows[empty]
            seen.append(position)
            if not len(rows):
                break
        return rows, seen
