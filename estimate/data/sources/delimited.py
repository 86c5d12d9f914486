"""CSV and TSV files, plain or gzipped."""

from __future__ import annotations

import csv
import glob
import gzip
import re
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import pyarrow as pa

from mgraph.errors import DataError
from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.names import header_row, refuse_totals, require_same_columns
from mgraph.estimate.data.sources.queried import Files, Unreadable
from mgraph.estimate.data.sources.sql import literal, literals
from mgraph.estimate.data.tokens import fold

# DuckDB would otherwise guess that ' quotes, or that #N/A starts a comment.
_FIXED = f"quote = '\"', escape = '\"', comment = '', max_line_size = {limits.LINE_BYTES}"
_FIXED += f", buffer_size = {2 * limits.LINE_BYTES}"
_FIELD = re.compile(r'"([^"]*)"|([^,;\t|"\n]+)')
_QUOTED = re.compile(r'"[^"]*"')
# DuckDB's strict reader, which alone refuses ragged rows, also refuses mixed line ends and lines of spaces.
_HARMLESS = re.compile(r'invalid state|Original Line: ([^\S\n]*|.*"\r?)\n')
_NOT_UTF8 = 'is not UTF-8 text. Save it again as "CSV UTF-8".'


class _Layout(NamedTuple):
    skip: int  # lines above the header
    header: tuple[str, ...]
    gzipped: bool


class DelimitedFiles(Files):
    def __init__(self, origin: str, paths: Sequence[Path], wanted: Sequence[str]) -> None:
        self.origin = origin
        self._paths = paths
        self._copies: dict[Path, Path] = {}
        self._parallel = True
        self._delimiter = self._sniff(paths[0], wanted)
        self._layouts = {path: self._layout(path, wanted) for path in paths}
        self.header = self._layouts[paths[0]].header
        limits.enforce(origin, len(self.header), limits.COLUMNS, "columns")
        for path in paths:
            require_same_columns(str(paths[0]), self.header, str(path), self._layouts[path].header)
            self._check_ending(path)
        if any(map(self._has_quoted_title, paths)):
            self._copy_tidily()

    @cached_property
    def decimal_marks(self) -> set[str]:
        # Semicolons suggest decimal commas, so there a point in one column proves nothing about another.
        marks = self.head.decimal_marks
        return marks | {","} if self._delimiter == ";" and "." in marks else marks

    def scan(self) -> str:
        return " UNION ALL ".join(
            self._scan(*group) for group in groupby(self._paths, self._layouts.__getitem__)
        )

    def fetch(self, query: str, columns: Collection[int]) -> pa.Table:
        try:
            return super().fetch(query, columns)
        except Unreadable as error:
            if _HARMLESS.search(error.report) and not self._copies:
                self._copy_tidily()
                return self.fetch(query, columns)
            if "Parallel CSV Reader" in error.report and self._parallel:
                self._parallel = False  # it could not tell where rows start
                return self.fetch(query, columns)
            raise self._explained(error) from None

    def place(self, row: int) -> str:
        for path in self._paths:
            for line, record in islice(self._records(path, self._layouts[path].skip), 1, None):
                if len(self.header) == 1 or len(record) > 1:
                    row -= 1
                    if row < 0:
                        return f"line {line}" + (f" of {path}" if len(self._paths) > 1 else "")
        return "the last line"

    def _sniff(self, path: Path, wanted: Sequence[str]) -> str:
        """The delimiter, as DuckDB finds it from the header down: a title would mislead it."""
        with _opened(path) as text:
            lines = list(islice(_lines(path, text), limits.TITLE_ROWS + 1))
        if not any(map(tokens.tidy, lines)):
            raise DataError(f"{path} is empty.")
        fields = [[quoted or bare for quoted, bare in _FIELD.findall(line)] for line in lines]
        sample = _QUOTED.sub("x", "".join(lines[header_row(fields, wanted, roughly=True) :]))
        options = f"{_FIXED}, skip = 0, header = true, all_varchar = true, ignore_errors = true"
        with tempfile.TemporaryDirectory(prefix="mgraph-") as folder:
            file = Path(folder, "sample.csv")
            file.write_text(sample.replace('"', "x"), encoding="utf-8", newline="\n")
            found = self.run(f"SELECT Delimiter FROM sniff_csv({literal(glob.escape(str(file)))}, {options})")
        return found[0][0].as_py()

    def _records(self, path: Path, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line that it starts on: for the header, and to place a fault."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        with _opened(path) as text:
            records = csv.reader(
                islice(_lines(path, text), skip, None), delimiter=self._delimiter, skipinitialspace=True
            )
            start = skip + 1
            try:
                for record in records:
                    yield start, record
                    start = skip + records.line_num + 1
            except csv.Error:
                raise DataError(f"{path}, line {start}: a quote is opened and never closed.") from None

    def _layout(self, path: Path, wanted: Sequence[str]) -> _Layout:
        top = list(islice(self._records(path), limits.TITLE_ROWS + 1))
        line, header = top[header_row([record for _, record in top], wanted)]
        return _Layout(line - 1, tuple(header), _compression(path) == "gzip")

    def _has_quoted_title(self, path: Path) -> bool:
        """Whether a quote spans lines above the header, where DuckDB would skip too far."""
        with _opened(path) as text:
            return any(line.count('"') % 2 for line in islice(text, self._layouts[path].skip))

    def _check_ending(self, path: Path) -> None:
        if self._layouts[path].gzipped:
            return
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 2**16))
            lines = file.read().decode(errors="replace").splitlines()[1:]
        refuse_totals(
            str(path), [[cell.strip('"') for cell in line.split(self._delimiter)] for line in lines[-200:]]
        )

    def _scan(self, layout: _Layout, paths: Iterable[Path]) -> str:
        order: Sequence[int] = range(len(self.header))
        if layout.header != self.header:
            ours, theirs = (
                sorted(order, key=lambda i: (fold(names[i]), names[i]))
                for names in (self.header, layout.header)
            )
            order = [position for _, position in sorted(zip(theirs, ours, strict=True))]
        files = literals(glob.escape(str(self._copies.get(path, path))) for path in paths)
        compression = "gzip" if layout.gzipped and not self._copies else "none"
        types = ", ".join(f"c{i}: 'VARCHAR'" for i in order)
        options = (
            f"{_FIXED}, auto_detect = false, hive_partitioning = false, header = true, skip = {layout.skip}, "
            f"delim = {literal(self._delimiter)}, compression = '{compression}', parallel = {self._parallel}"
        )
        columns = ", ".join(f"c{i}" for i in range(len(order)))
        return f"SELECT {columns} FROM read_csv({files}, {options}, columns = {{{types}}})"

    def _copy_tidily(self) -> None:
        """Copies the files with one kind of line end, and with titles and lines of spaces emptied."""
        self._folder = tempfile.TemporaryDirectory(prefix="mgraph-")
        for i, path in enumerate(self._paths):
            self._copies[path] = Path(self._folder.name, f"{i}.csv")
            with _opened(path) as text, self._copies[path].open("w", encoding="utf-8", newline="\n") as copy:
                lines, skip = enumerate(_lines(path, text)), self._layouts[path].skip
                copy.writelines("\n" if k < skip or line.isspace() else line for k, line in lines)

    def _explained(self, error: Unreadable) -> DataError:
        report = error.report
        named = re.search(r"^\s*file = (.*)$", report, re.M)
        originals = {str(copy): str(path) for path, copy in self._copies.items()}
        path = Path(originals.get(named[1], named[1])) if named and len(self._paths) > 1 else self._paths[0]
        line = re.search(r"Error on Line: (\d+)", report)
        place = f"{path}, line {line[1]}" if line else self.origin
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", report):
            amount = "more" if int(counts[2]) > int(counts[1]) else f"only {counts[2]}"
            return DataError(
                f"{place}: ragged row: the header has {counts[1]} fields, and this row has {amount}."
            )
        if "unterminated quote" in report:
            return DataError(
                f"{place}: a quote is opened and never closed, or stands undoubled inside a quoted cell."
            )
        if "Invalid unicode" in report:
            return DataError(f"{place} {_NOT_UTF8}")
        if "Maximum line size" in report:
            return DataError(f"{place}: the row is longer than the limit of {limits.LINE_BYTES:,} bytes.")
        return error


def _compression(path: Path) -> str:
    return "gzip" if path.suffix.lower() == ".gz" else "none"


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    opener = gzip.open if _compression(path) == "gzip" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as text:
            yield text
    except UnicodeError:
        raise DataError(f"{path} {_NOT_UTF8}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} cannot be read: {error}") from None


def _lines(path: Path, text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, limits.LINE_BYTES + 1), ""), 1):
        if len(line) > limits.LINE_BYTES:
            raise DataError(
                f"{path}, line {number}: the row is longer than the limit of {limits.LINE_BYTES:,} bytes."
            )
        if "\0" in line:
            raise DataError(f"{path} {_NOT_UTF8}")
        yield line
