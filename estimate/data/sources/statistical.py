"""Stata, SPSS and SAS files, with their value labels and their own codes for a gap."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from mgraph.errors import DataError
from mgraph.estimate.arrays import Indices
from mgraph.estimate.data import limits
from mgraph.estimate.data.sources.base import Loaded, Request
from mgraph.estimate.data.table import Cells, Table
from mgraph.model.nodes import spell_value
from mgraph.progress import progress

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


class StatisticalFile(Loaded):
    def __init__(self, path: Path) -> None:
        self.origin = str(path)
        self._path = path
        self._reader = _READERS[path.suffix.lower()]
        _, meta = self._read(self._reader, path, metadataonly=True)
        self.header = meta.column_names
        self.decimal_marks = set()
        self._declared_rows = meta.number_rows or 0
        self._labels = self._catalog_labels(meta) | meta.variable_value_labels
        self._columns: dict[int, Any] = {}
        self._gap_words: dict[int, set[str]] = {}

    def rows(self, request: Request, limit: int | None = None) -> Table:
        # The first column is often an identifier, which shows at once that no row is empty.
        self._load([0, *request.positions.values()])
        return super().rows(request, limit)

    def column(self, position: int, rows: slice | Indices, verbatim: bool) -> Cells:
        if position not in self._columns:
            self._load(range(position, min(2 * position + 8, len(self.header))))
        values, gap_words = self._columns[position][rows], self._gap_words[position]
        numeric = values.dtype.kind == "f" and not verbatim
        cells = Cells(values) if numeric else Cells.of_objects(values.tolist(), verbatim)
        labels = self._labels.get(self.header[position], {})
        return replace(
            cells,
            words=[word if word in gap_words else labels.get(word, word) for word in cells.words],
            labels={float(code): text for code, text in labels.items() if not isinstance(code, str)},
            gap_words=gap_words,
        )

    def _load(self, positions: Iterable[int]) -> None:
        names = {self.header[i]: i for i in positions if i not in self._columns}
        if not names:
            return
        size = self._declared_rows * len(names)
        limits.enforce(self.origin, size, limits.VALUES // 4, "values to hold in memory")
        options = {} if self._path.suffix.lower() in (".xpt", ".por") else {"user_missing": True}
        columns, meta = self._read(self._reader, self._path, usecols=list(names), **options)
        for name, position in names.items():
            values = columns.pop(name)
            codes = _gap_codes(meta, name, values)
            values = [codes.get(value, value) for value in values] if codes else values
            numeric = set(map(type, values)) <= {float, int, type(None)}
            self._columns[position] = np.array(values, float if numeric else object)
            self._gap_words[position] = set(codes.values())
            self.length = len(values)

    def _catalog_labels(self, meta: Any) -> dict[str, dict[Any, str]]:
        """SAS keeps its labels in a catalog beside the data."""
        catalogs = [self._path.with_suffix(".sas7bcat"), self._path.with_name("formats.sas7bcat")]
        catalog = next(filter(Path.is_file, catalogs), None)
        if catalog is None or self._reader is not pyreadstat.read_sas7bdat:
            return {}
        formats = self._read(pyreadstat.read_sas7bcat, catalog)[1].value_labels
        return {name: formats[used] for name, used in meta.variable_to_label.items() if used in formats}

    def _read(self, reader: Any, path: Path, **options: Any) -> tuple[Any, Any]:
        try:
            with progress(f"Reading {path}"):
                return reader(path, output_format="dict", **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise DataError(f"{path} cannot be read as a {path.suffix} file: {error}") from None


def _gap_codes(meta: Any, name: str, values: Iterable[Any]) -> dict[Any, str]:
    """The values that the file calls missing, spelled as its program shows them: .a, or 999."""
    codes = {tag: f".{tag}" for tag in meta.missing_user_values.get(name, ())}
    ranges = meta.missing_ranges.get(name, ())
    for value in set(values) if ranges else ():
        if isinstance(value, str | float) and any(span["lo"] <= value <= span["hi"] for span in ranges):
            codes[value] = value if isinstance(value, str) else spell_value(value)
    return codes
