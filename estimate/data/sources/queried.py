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

# The tables from one pass, each with the columns whose numbers DuckDB parsed.
_Results: TypeAlias = list[tuple[Table, Collection[str]]]
_HEAD_VALUES = 2_000_000
_SEPARATOR = re.compile(r"\d,\d|\.\d{3}\.")  # as in 1,5 or 1.234.567


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """Opens an in-memory database that downloads no extensions and caches no files."""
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
    """The first rows of a source, fetched a batch of columns at a time."""

    def __init__(self, source: Queried, limit: int) -> None:
        self.origin, self.header, self.numeric = source.origin, source.header, source.numeric
        self._source, self._limit = source, limit
        self._batches: dict[int, pa.Table] = {}
        self.length = len(self.array(0))

    def array(self, position: int) -> pa.ChunkedArray:
        size = self._source.column_batch
        start = position - position % size
        if start not in self._batches:
            columns = range(len(self.header))[start : start + size]
            self._batches[start] = self._source.first_rows(self._limit, columns)
        return self._batches[start].column(position - start)

    def place(self, row: int) -> str:
        return self._source.place(row)


class Queried(Streamed):
    """A source that is read by SQL queries."""

    column_batch = limits.COLUMNS  # how many columns of the first rows to fetch at once
    _no_empty_rows = False  # true once a full pass has found none

    @abstractmethod
    def fetch(self, query: str, columns: Collection[int]) -> pa.Table:
        """Runs a query on the view `scan`, which has these columns, once for each partition."""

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
        return self._run_pass(request, partial(self._rows, limit), whole=limit is None)[0]

    def tallies(self, request: Request, tallies: Sequence[Tally], weights: str | None) -> list[Table]:
        def run(scan: Scan) -> _Results:
            counting = Counting(scan, tallies, weights)
            result = self.count(counting, scan.columns)
            what = "or more combinations of values to count"
            limits.enforce(self.origin, result.num_rows, limits.CELLS, what)
            tables = counting.tables(self.origin, result, partial(self._locate, scan.columns))
            parsed = ([*tally.summed, *filter(None, [weights])] for tally in tallies)
            return list(zip(tables, parsed, strict=True))

        return self._run_pass(request, run)

    @property
    def _head_rows(self) -> int:
        return min(base.HEAD, _HEAD_VALUES // len(self.header))

    def _rows(self, limit: int | None, scan: Scan) -> _Results:
        width = max(len(scan.positions), 1)
        query = f"{rows_query(scan)} LIMIT {limit or limits.VALUES // width + 1}"
        result = self.fetch(query, scan.columns)
        limits.enforce(self.origin, len(result) * width, limits.VALUES, "or more values to hold in memory")
        return [(rows_table(self.origin, scan, result, self.place), scan.positions)]

    def _run_pass(self, request: Request, run: Callable[[Scan], _Results], whole: bool = True) -> list[Table]:
        """Runs a pass on two assumptions from the first rows, and repeats it if a later row breaks one.

        The first is that no row is empty in all of a few columns, so that the rest need not be tested.
        The second is that no number has a comma or a thousands point, so that DuckDB can parse the numbers.
        `whole` says that the pass reads every row.
        """
        everything = range(len(self.header))
        verbatim = {i for name, i in request.positions.items() if name in request.verbatim}
        verbatim |= set(everything) if self.decimal_marks == {","} else set()
        empty_test = () if request.keep_empty else self._choose_empty_test(request.positions.values())
        scan = Scan(request.positions, self.numeric, verbatim, empty_test)
        while True:
            results = run(scan)
            skipped = results[0][0].skipped
            with_separators = {
                scan.positions[name]
                for table, parsed in results
                for name in parsed
                if scan.parses_numbers(scan.positions[name])
                and any(map(_SEPARATOR.search, table.cells(name).words))
            }
            if skipped and len(scan.empty_test) < len(everything):
                scan = replace(scan, empty_test=everything)
            elif not with_separators:
                self._no_empty_rows |= bool(scan.empty_test) and whole and not skipped
                return [table for table, _ in results]
            scan = replace(scan, verbatim={*scan.verbatim, *with_separators})

    def _choose_empty_test(self, read: Collection[int]) -> Collection[int]:
        """Picks a few columns, preferably among those `read`, that are unlikely to be all empty in a row."""
        if self._no_empty_rows:
            return ()
        candidates = list(dict.fromkeys([*read, *range(len(self.header))]))
        for position in candidates[: len(read) + self.column_batch]:
            if not self.head.array(position).null_count and not len(self.head.empty_in([position])[0]):
                return [position]
        # Take four times as many columns as the first rows needed, as a margin for the later rows.
        return candidates[: 4 * len(self.head.empty_in(candidates)[1])]

    def _locate(self, columns: Collection[int], query: str) -> str:
        """Says where a row is, from a query for each partition's `first` matching row and row count `n`."""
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
            with progress(f"Reading {self.origin}", self._share_done):
                return self._run_interruptibly(query)
        except (duckdb.OutOfMemoryException, MemoryError):
            cause = "the columns that the queries need do not fit in memory"
            raise DataError(f"{self.origin}: {cause}.") from None
        except duckdb.Error as error:
            raise Unreadable(f"{self.origin} cannot be read: {str(error).splitlines()[0]}") from None

    def _run_interruptibly(self, query: str) -> pa.Table:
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

    def _share_done(self) -> float | None:
        percent = self._database.query_progress()
        return percent / 100 if percent > 0 else None

    @cached_property
    def _database(self) -> duckdb.DuckDBPyConnection:
        database = connect()
        database.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        return database
