"""Dask frames. Each partition is counted where it lives, and only the counts travel."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import dask
import pandas as pd
import pyarrow as pa

from mgraph.estimate.data.sources.queried import Queried, connect
from mgraph.estimate.data.sources.sql import Counting
from mgraph.estimate.data.table import word_of
from mgraph.progress import progress

_FAN_IN = 8  # results merged by one task


class DaskFrame(Queried):
    def __init__(self, frame: Any) -> None:
        self.origin = "the data frame"
        self.header = [str(name) for name in frame.columns]
        self.numeric = {i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "fiu"}
        self._frame = frame

    def first_rows(self, limit: int, columns: Sequence[int]) -> pa.Table:
        tables: list[pa.Table] = []
        parts = self._query_partitions(f"SELECT * FROM scan LIMIT {limit}", columns)
        while parts and sum(table.num_rows for table in tables) < limit:
            # The first partitions may be small or empty.
            batch, parts = parts[: len(tables) + 1], parts[len(tables) + 1 :]
            tables += dask.compute(*batch)
        return _stacked(tables).slice(0, limit)

    def fetch(self, query: str, columns: Collection[int]) -> pa.Table:
        with progress("Gathering rows"):
            return _stacked(dask.compute(*self._query_partitions(query, columns)))

    def count(self, counting: Counting, columns: Collection[int]) -> pa.Table:
        parts = self._query_partitions(counting.query(), columns)
        while len(parts) > 1:
            groups = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(_merged)(counting, *group) for group in groups]
        with progress("Counting rows"):
            return parts[0].compute()

    def _query_partitions(self, query: str, columns: Collection[int]) -> list[Any]:
        positions = sorted(columns) or [0]
        numeric = {i: i in self.numeric for i in positions}
        selected = self._frame.iloc[:, positions]
        return [dask.delayed(_query_partition)(query, part, numeric) for part in selected.to_delayed()]


def _query_partition(query: str, part: pd.DataFrame, numeric: dict[int, bool]) -> pa.Table:
    arrays = {f"c{i}": _array(part.iloc[:, k], numeric[i]) for k, i in enumerate(numeric)}
    return _query(query, pa.table(arrays))


def _array(series: pd.Series, numeric: bool) -> pa.Array:
    if numeric:
        return pa.array(series, from_pandas=True)
    positions, distinct = pd.factorize(series)
    words = pa.array([word_of(value) for value in distinct.tolist()], pa.large_string())
    return words.take(pa.array(positions, mask=positions < 0))


def _merged(counting: Counting, *tallies: pa.Table) -> pa.Table:
    stacked = _stacked(tallies)
    return _query(counting.merge_query(stacked.column_names), stacked)


def _stacked(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _query(query: str, table: pa.Table) -> pa.Table:
    with connect(threads=1) as database:
        return database.register("scan", table).sql(query).to_arrow_table()
