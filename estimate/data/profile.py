"""What can be said of data without a study: its columns, and its hash."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace
from typing import Any, NamedTuple

from mgraph.errors import DataError
from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.names import Names
from mgraph.estimate.data.sources import open_source, paths_of
from mgraph.estimate.data.sources.base import Request
from mgraph.estimate.data.variables import read_variable
from mgraph.model.estimate import Reading
from mgraph.model.graph import Graph
from mgraph.model.nodes import Value
from mgraph.model.spec import Spec
from mgraph.progress import track

PROFILED_VALUES = 20_000_000


class ColumnProfile(NamedTuple):
    name: str
    reading: Reading | None  # None if the column cannot be read as it stands
    codes: tuple[Value, ...] = ()  # likely codes for a gap
    notes: tuple[str, ...] = ()  # warnings, or why it cannot be read


class Profile(NamedTuple):
    size: int  # rows profiled
    columns: tuple[ColumnProfile, ...]
    complete: bool  # if not, the data go on beyond these rows


def profile(data: Any) -> Profile:
    """Reads every named column by the default rules. Of large data it reads the first rows."""
    source = open_source(data)
    spec = Spec(Graph((), frozenset(), frozenset(), ()))
    Names(source.origin, source.header, spec)  # refuses duplicates
    positions = {tokens.tidy(name): i for i, name in enumerate(source.header) if tokens.tidy(name)}
    limit = PROFILED_VALUES // max(len(positions), 1)
    table = replace(source.rows(Request(positions), limit), decimal_marks=lambda: source.decimal_marks)
    limits.require_rows(table.origin, table.length if positions else 0)
    columns = []
    for name in track(positions, "Reading columns"):
        try:
            variable = read_variable(table, name, spec)
            columns.append(ColumnProfile(name, variable.reading, variable.codes, variable.warnings))
        except DataError as error:
            columns.append(ColumnProfile(name, None, notes=(str(error),)))
    return Profile(table.length, tuple(columns), table.length + table.skipped < limit)


def data_hash(data: Any) -> str:
    """The SHA-256 of a file, as sha256sum gives it; of a glob's files, joined; or of a frame's cells."""
    digest = hashlib.sha256()
    if isinstance(data, str | os.PathLike):
        for path in paths_of(os.fsdecode(data)):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()
    source = open_source(data)
    table = source.rows(Request({str(i): i for i in range(len(source.header))}, keep_empty=True))
    for i, name in enumerate(source.header):
        cells = table.cells(str(i))
        digest.update(repr((name, list(cells.words))).encode())
        digest.update(cells.numbers.tobytes())
        digest.update(b"" if cells.positions is None else cells.positions.astype("<i8").tobytes())
    return digest.hexdigest()
