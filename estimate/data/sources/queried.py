"""Sources that DuckDB reads and counts without loading them."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import duckdb
import pyarrow as pa

from mgraph.errors import DataError
from mgraph.estimate.data import limits
from mgraph.estimate.data.sources import base
from mgraph.estimate.data.sources.arrow import ArrowTable
from mgraph.estimate.data.sources.base import Request, Streamed, Tally
from mgraph.estimate.data.sources.sql import Counting, Scan, rows_query, rows_table
from mgraph.estimate.data.table import Table
from mgraph.progress import progress

_Parsed: TypeAlias = list[tuple[Table, Collection[str]]]  # each with the columns whose numbers DuckDB parsed
_HEAD_VALUES = 2_000_000
_MARKED = re.compile(r"\d,\d|\.\d{3}\.")


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """A database in memory that fetches nothing and keeps no copy of the files."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "temp_directory": "",
    }
    return duckdb.connect(config=config | settings)


class Unreadable(DataError):
    """DuckDB refused a file."""


class Head(ArrowTable):
    """The first rows of a source, fetched a block of columns at a time."""

    def __init__(self, source: Queried, limit: int) -> None:
        self.origin, self.header, self.numeric = source.origin, source.header, source.numeric
        self._source, self._limit = source, limit
        self._blocks: dict[int, pa.Table] = {}
        self.length = len(self.array(0))

    def array(self, position: int) -> pa.ChunkedArray:
        size = self._source.block
        start = position - position % size
        if start not in self._blocks:
            self._blocks[start] = self._source.first_rows(
                self._limit, range(len(self.header))[start : start + size]
            )
        return self._blocks[start].column(position - start)

    def place(self, row: int) -> str:
        return self._source.place(row)


class Queried(Streamed):
    block = limits.COLUMNS  # how many columns of the first rows to fetch at once
    _no_empty_rows = False  # as some pass has shown

    @abstractmethod
    def fetch(self, query: str, columns: Collection[int]) -> pa.Table:
        """Runs a query on `scan`, a view that has these columns; on each part, if there are several."""

    def first_rows(self, limit: int, columns: Sequence[int]) -> pa.Table:
        return self.fetch(f"SELECT {', '.join(f'c{i}' for i in columns)} FROM scan LIMIT {limit}", columns)

    def count(self, counting: Counting, columns: Collection[int]) -> pa.Table:
        return self.fetch(f"{counting.query()} LIMIT {limits.CELLS + 1}", columns)

    @cached_property
    def head(self) -> Head:
        return Head(self, self._head_rows + 1)

    @cached_property
    def decimal_marks(self) -> set[str]:
        return self.head.decimal_marks

    @property
    def streams(self) -> bool:  # type: ignore[override]
        return self.head.length > self._head_rows

    def rows(self, request: Request, limit: int | None = None) -> Table:
        if not self.streams or (limit is not None and limit <= base.HEAD):
            return self.head.rows(request, limit)
        return self._settled(request, partial(self._rows, limit), whole=limit is None)[0]

    def tallies(self, request: Request, tallies: Sequence[Tally], weights: str | None) -> list[Table]:
        def run(scan: Scan) -> _Parsed:
            counting, columns = Counting(scan, tallies, weights), {*scan.positions.values(), *scan.witnesses}
            result = self.count(counting, columns)
            limits.enforce(
                self.origin, result.num_rows, limits.CELLS, "or more combinations of values to count"
            )
            tables = counting.tables(self.origin, result, partial(self._locate, columns))
            return [
                (table, [*tally.summed, *filter(None, [weights])])
                for table, tally in zip(tables, tallies, strict=True)
            ]

        return self._settled(request, run)

    @property
    def _head_rows(self) -> int:
        return min(base.HEAD, _HEAD_VALUES // len(self.header))

    def _rows(self, limit: int | None, scan: Scan) -> _Parsed:
        width = max(len(scan.positions), 1)
        query = f"{rows_query(scan)} LIMIT {limit or limits.VALUES // width + 1}"
        result = self.fetch(query, {*scan.positions.values(), *scan.witnesses})
        limits.enforce(
            self.origin, result.num_rows * width, limits.VALUES, "or more values to hold in memory"
        )
        return [(rows_table(self.origin, scan, result, self.place), scan.positions)]

    def _settled(self, request: Request, run: Callable[[Scan], _Parsed], whole: bool = True) -> list[Table]:
        """Runs a pass on two guesses from the first rows, and again if the rest prove one wrong.

        One is that a few columns, never all empty so far, stay so: then no row is empty. The other is
        that no number has a comma, so that a point is a decimal point.
        """
        everything = range(len(self.header))
        verbatim = {i for name, i in request.positions.items() if name in request.verbatim}
        verbatim |= set(everything) if self.decimal_marks == {","} else set()
        witnesses = () if request.keep_empty else self._witnesses(request.positions.values())
        scan = Scan(request.positions, self.numeric, verbatim, witnesses)
        while True:
            tables = run(scan)
            marked = {
                scan.positions[name]
                for table, parsed in tables
                for name in parsed
                if scan.is_split(scan.positions[name]) and any(map(_MARKED.search, table.cells(name).words))
            }
            doubted = tables[0][0].skipped and len(scan.witnesses) < len(everything)
            if not marked and not doubted:
                self._no_empty_rows |= bool(scan.witnesses) and whole and not tables[0][0].skipped
                return [table for table, _ in tables]
            scan = replace(
                scan, verbatim={*scan.verbatim, *marked}, witnesses=everything if doubted else scan.witnesses
            )

    def _witnesses(self, read: Collection[int]) -> Collection[int]:
        """Few columns, if possible among those `read`, that are unlikely to be all empty in any row."""
        if self._no_empty_rows:
            return ()
        candidates = list(dict.fromkeys([*read, *range(len(self.header))]))
        for position in candidates[: len(read) + self.block]:
            if not self.head.array(position).null_count and not len(self.head.empty_in([position])[0]):
                return [position]
        return candidates[: 4 * len(self.head.empty_in(candidates)[1])]

    def _locate(self, columns: Collection[int], query: str) -> str:
        before = 0
        for part in self.fetch(query, columns).to_pylist():
            if part["first"] is not None:
                return self.place(before + part["first"])
            before += part["n"]
        return "some row"


class Files(Queried):
    """Files on this machine."""

    @abstractmethod
    def scan(self) -> str:
        """A query for all the columns, as c0, c1 and so on."""

    def fetch(self, query: str, columns: Collection[int]) -> pa.Table:
        return self.run(f"WITH scan AS NOT MATERIALIZED ({self.scan()}) {query}")

    def run(self, query: str) -> pa.Table:
        try:
            with progress(f"Reading {self.origin}", self._share):
                return self._interruptibly(query)
        except (duckdb.OutOfMemoryException, MemoryError):
            raise DataError(
                f"{self.origin}: the columns that the queries need do not fit in memory."
            ) from None
        except duckdb.Error as error:
            raise Unreadable(f"{self.origin} cannot be read: {str(error).splitlines()[0]}") from None

    def _interruptibly(self, query: str) -> pa.Table:
        """Runs the query in a thread, as DuckDB can hang if it meets Ctrl-C itself."""
        database = self._database
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(lambda: database.sql(query).to_arrow_table())
            try:
                while not wait([running], 0.1).done:  # short waits let the signal in
                    pass
            finally:
                while not running.done():
                    database.interrupt()
                    wait([running], 0.1)
            return running.result()

    def _share(self) -> float | None:
        percent = self._database.query_progress()
        return percent / 100 if percent > 0 else None

    @cached_property
    def _database(self) -> duckdb.DuckDBPyConnection:
        database = connect()
        database.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        return database
