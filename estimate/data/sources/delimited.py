"""CSV and TSV files, plain or gzipped.

DuckDB reads the rows, in strict mode. If it refuses a file, the `csv` module finds the line and the cause.
DuckDB's `store_rejects` cannot do that: it holds every bad row in memory whatever `rejects_limit` says, and
skips some very long rows without recording them.
"""

from __future__ import annotations

import csv
import glob
import gzip
import re
import tempfile
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from mgraph.errors import DataError
from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.names import header_row, refuse_totals, require_same_columns
from mgraph.estimate.data.sources.queried import Files, Unreadable
from mgraph.estimate.data.sources.sql import literal, literals
from mgraph.estimate.data.tokens import fold
from mgraph.progress import progress

# DuckDB would otherwise guess that ' quotes, or that #N/A starts a comment.
_DIALECT = f"quote = '\"', escape = '\"', comment = '', max_line_size = {limits.LINE_BYTES}"
_DIALECT += f", buffer_size = {2 * limits.LINE_BYTES}"
_FIELD = re.compile(r'"([^"]*)"|([^,;\t|"\n]+)')
_QUOTED = re.compile(r'"[^"]*"')
_SURROGATE = re.compile(r"[\udc80-\udcff]")
_UNCLOSED = "a quote is opened and never closed"
_TOO_LONG = f"the row is longer than the limit of {limits.LINE_BYTES:,} bytes."


class _Layout(NamedTuple):
    skip: int  # lines above the header
    header: tuple[str, ...]
    gzipped: bool

    @property
    def above_data(self) -> int:
        """The number of lines above the first row of data."""
        return self.skip + 1 + "".join(self.header).count("\n")


class DelimitedFiles(Files):
    def __init__(self, origin: str, paths: Sequence[Path], wanted: Sequence[str]) -> None:
        self.origin = origin
        self._paths = paths
        self._copies: dict[Path, Path] = {}
        self._parallel = True
        self._delimiter = self._detect_delimiter(paths[0], wanted)
        self._layouts = {path: self._layout(path, wanted) for path in paths}
        self.header = self._layouts[paths[0]].header
        limits.enforce(origin, len(self.header), limits.COLUMNS, "columns")
        for path in paths:
            require_same_columns(str(paths[0]), self.header, str(path), self._layouts[path].header)
            self._check_ending(path)
        if any(map(self._would_skip_rows, paths)):
            self._write_clean_copies()

    @cached_property
    def decimal_marks(self) -> set[str]:
        # Semicolons suggest decimal commas, so there a point in one column proves nothing about another.
        marks = self.head.decimal_marks
        return marks | {","} if self._delimiter == ";" and "." in marks else marks

    def scan(self) -> str:
        groups = groupby(self._paths, self._layouts.__getitem__)
        return " UNION ALL ".join(self._scan(layout, paths) for layout, paths in groups)

    def fetch(self, query: str, columns: Collection[int]) -> pa.Table:
        try:
            return super().fetch(query, columns)
        except Unreadable:
            if not self._parallel:
                raise
        for path in self._paths:
            self._check_rows(path)
        # No row is faulty. So DuckDB met mixed line ends or lines of spaces, which strict mode refuses,
        # or its threads could not tell where rows start.
        self._parallel = False
        if not self._copies:
            self._write_clean_copies()
        return super().fetch(query, columns)

    def place(self, row: int) -> str:
        for path in self._paths:
            for line, record in self._records(path, self._layouts[path].above_data):
                if len(self.header) == 1 or len(record) > 1:
                    row -= 1
                    if row < 0:
                        return f"line {line}" + (f" of {path}" if len(self._paths) > 1 else "")
        return "the last line"

    def _detect_delimiter(self, path: Path, wanted: Sequence[str]) -> str:
        """Has DuckDB detect the delimiter, from the header down because a title would mislead it."""
        lines = list(islice(_lines(path), limits.TITLE_ROWS + 1))
        if not any(map(tokens.tidy, lines)):
            raise DataError(f"{path} is empty.")
        fields = [[quoted or bare for quoted, bare in _FIELD.findall(line)] for line in lines]
        sample = _QUOTED.sub("x", "".join(lines[header_row(fields, wanted, roughly=True) :]))
        options = f"{_DIALECT}, skip = 0, header = true, all_varchar = true, ignore_errors = true"
        with tempfile.TemporaryDirectory(prefix="mgraph-") as folder:
            file = Path(folder, "sample.csv")
            file.write_text(sample.replace('"', "x"), encoding="utf-8", newline="\n")
            found = self.run(f"SELECT Delimiter FROM sniff_csv({literal(glob.escape(str(file)))}, {options})")
        return found[0][0].as_py()

    def _records(self, path: Path, skip: int = 0, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Yields each record with the number of its first line.

        With `strict`, quotes follow DuckDB's rules, and a line of spaces has no fields.
        """
        # DuckDB allows one space before a quoted cell and any number after it, and `csv` allows none.
        mark = self._delimiter
        padding = re.compile(rf'(?<![^{mark}]) (?=")|(?<=") +(?=[{mark}]|$)|(?<=[^{mark}]") +(?=")')
        start, size = skip + 1, 0

        def lines() -> Iterator[str]:
            nonlocal size
            for line in islice(_lines(path), skip, None):
                size += len(line.encode())
                if size > limits.LINE_BYTES:
                    raise DataError(f"{path}, line {start}: {_UNCLOSED}, or {_TOO_LONG}")
                if strict and line.isspace():
                    line = "\n"
                yield padding.sub("", line) if strict and '"' in line else line

        records = csv.reader(lines(), delimiter=mark, skipinitialspace=not strict, strict=strict)
        previous_limit = csv.field_size_limit(limits.LINE_BYTES)  # the whole process shares this setting
        try:
            for record in records:
                yield start, record
                start, size = skip + records.line_num + 1, 0
        except csv.Error:
            cause = f"{_UNCLOSED}, or stands undoubled inside a quoted cell"
            raise DataError(f"{path}, line {start}: {cause}.") from None
        finally:
            csv.field_size_limit(previous_limit)

    def _check_rows(self, path: Path) -> None:
        """Refuses the first faulty row. Blank lines pass, and so do empty fields past the last column."""
        width = len(self.header)
        with progress(f"Checking {path}"):
            for line, record in self._records(path, self._layouts[path].above_data, strict=True):
                if 0 < len(record) < width or any(record[width:]):
                    amount = "more" if len(record) > width else f"only {len(record)}"
                    cause = f"the header has {width} fields, and this row has {amount}"
                    raise DataError(f"{path}, line {line}: ragged row: {cause}.")

    def _layout(self, path: Path, wanted: Sequence[str]) -> _Layout:
        top = list(islice(self._records(path), limits.TITLE_ROWS + 1))
        line, header = top[header_row([record for _, record in top], wanted)]
        return _Layout(line - 1, tuple(header), _is_gzipped(path))

    def _would_skip_rows(self, path: Path) -> bool:
        """Whether DuckDB would skip rows of data along with the titles and the header.

        It does so, without an error, if a quote spans lines of a title or if these lines end in mixed ways.
        """
        layout = self._layouts[path]
        with _opened(path, "rt", encoding="utf-8", errors="replace", newline="") as text:
            lines = list(islice(text, layout.above_data))
        line_ends = {line[len(line.rstrip("\r\n")) :] for line in lines}
        return len(line_ends) > 1 or any(line.count('"') % 2 for line in lines[: layout.skip])

    def _check_ending(self, path: Path) -> None:
        """Refuses a last row of totals, and one that is too long, which DuckDB may drop without an error."""
        size = 2 * limits.LINE_BYTES
        with _opened(path, "rb") as file:
            if not _is_gzipped(path):
                file.seek(max(0, path.stat().st_size - size))
            tail = b"".join(deque(iter(partial(file.read, size), b""), maxlen=2))
        rows = tail.rstrip(b"\r\n")
        if len(rows) - max(rows.rfind(b"\n"), rows.rfind(b"\r")) > limits.LINE_BYTES:
            self._check_rows(path)
        lines = tail[-(2**16) :].decode(errors="replace").splitlines()[1:][-200:]
        refuse_totals(str(path), [[c.strip('"') for c in line.split(self._delimiter)] for line in lines])

    def _scan(self, layout: _Layout, paths: Iterable[Path]) -> str:
        order: Sequence[int] = range(len(self.header))
        if layout.header != self.header:  # match its columns to the first file's by name
            keys = ([(fold(name), name) for name in names] for names in (self.header, layout.header))
            ours, theirs = (sorted(order, key=each.__getitem__) for each in keys)
            order = [position for _, position in sorted(zip(theirs, ours, strict=True))]
        files = literals(glob.escape(str(self._copies.get(path, path))) for path in paths)
        compression = "gzip" if layout.gzipped and not self._copies else "none"
        types = ", ".join(f"c{i}: 'VARCHAR'" for i in order)
        options = (
            f"{_DIALECT}, auto_detect = false, hive_partitioning = false, header = true, "
            f"skip = {layout.skip}, delim = {literal(self._delimiter)}, compression = '{compression}', "
            f"parallel = {self._parallel}"
        )
        columns = ", ".join(f"c{i}" for i in range(len(order)))
        return f"SELECT {columns} FROM read_csv({files}, {options}, columns = {{{types}}})"

    def _write_clean_copies(self) -> None:
        """Copies the files with one kind of line end, and with titles and lines of spaces emptied."""
        self._folder = tempfile.TemporaryDirectory(prefix="mgraph-")
        for i, path in enumerate(self._paths):
            self._copies[path] = Path(self._folder.name, f"{i}.csv")
            skip, tabs = self._layouts[path].skip, len(self.header) - 1
            with self._copies[path].open("w", encoding="utf-8", newline="\n") as copy:
                copy.write("\n" * skip)
                for line in islice(_lines(path), skip, None):
                    if line.isspace():  # it may be a row of empty cells between tabs
                        line = "\t" * tabs + "\n" if line.count(self._delimiter) >= tabs else "\n"
                    copy.write(line)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _opened(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if _is_gzipped(path) else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} cannot be read: {error}") from None


def _lines(path: Path) -> Iterator[str]:
    """Yields the lines with Unix line ends, and refuses one that is too long or is not UTF-8."""
    # Bad bytes are decoded as surrogates, so that the message can name their line.
    with _opened(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as text:
        for number, line in enumerate(iter(partial(text.readline, limits.LINE_BYTES + 1), ""), 1):
            if "\0" in line or (not line.isascii() and _SURROGATE.search(line)):
                raise DataError(f'{path}, line {number} is not UTF-8 text. Save it again as "CSV UTF-8".')
            if len(line.encode()) > limits.LINE_BYTES:
                raise DataError(f"{path}, line {number}: {_TOO_LONG}")
            yield line
