"""Parquet files."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from mgraph.estimate.data.names import require_same_columns
from mgraph.estimate.data.sources.queried import Files
from mgraph.estimate.data.sources.sql import literals

_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")


class ParquetFiles(Files):
    column_batch = 32

    def __init__(self, origin: str, paths: Sequence[Path]) -> None:
        self.origin = origin
        files = literals(glob.escape(str(path)) for path in paths)
        # Uniting by name widens the types; else 1.5 in a later file would be cast to the first's integer.
        options = "union_by_name = true" if len(paths) > 1 else "hive_partitioning = false"
        self._read = f"read_parquet({files}, {options})"
        described = self.run(f"DESCRIBE FROM {self._read}").to_pylist()
        self._types = [column["column_type"] for column in described]
        self.numeric = {i for i, kind in enumerate(self._types) if _NUMERIC.fullmatch(kind)}
        self.header = [column["column_name"] for column in described]
        stored = self._stored_names(files)
        # DuckDB renames a column whose name is taken, which would hide a duplicate header.
        if len(stored) == len(self.header):
            pairs = zip(stored, self.header, strict=True)
            self.header = [old if new.startswith(old + "_") else new for old, new in pairs]

    def scan(self) -> str:
        columns = [f"{self._column_sql(i)} AS c{i}" for i in range(len(self.header))]
        return f"SELECT {', '.join(columns)} FROM {self._read}"

    def _column_sql(self, i: int) -> str:
        if self._types[i] == "BOOLEAN":
            return f"CASE #{i + 1} WHEN true THEN 'True' WHEN false THEN 'False' END"
        return f"#{i + 1}" if i in self.numeric else f"#{i + 1}::VARCHAR"

    def _stored_names(self, files: str) -> list[str]:
        """Returns the first file's column names, and refuses a file that has others."""
        found = self.run(
            f"SELECT file_name, list(name ORDER BY column_id)[2:] AS names FROM parquet_schema({files}) "
            "GROUP BY ALL ORDER BY file_name"
        ).to_pylist()
        first = found[0]
        for other in found[1:]:
            require_same_columns(first["file_name"], first["names"], other["file_name"], other["names"])
        return first["names"]
