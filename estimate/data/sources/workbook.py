"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mgraph.errors import DataError, suggestion
from mgraph.estimate.arrays import Indices
from mgraph.estimate.data import limits
from mgraph.estimate.data.names import header_row, refuse_totals
from mgraph.estimate.data.sources.base import Loaded
from mgraph.estimate.data.table import Cells
from mgraph.estimate.data.tokens import fold
from mgraph.model.nodes import spell_value
from mgraph.progress import progress


class Workbook(Loaded):
    """The sheet that is named or, if none is, the one that has the study's columns."""

    def __init__(self, path: Path, sheet: str | None, wanted: Sequence[str]) -> None:
        try:
            _check_size(path)
            with progress(f"Reading {path}"), CalamineWorkbook.from_path(path) as book:
                chosen = _choose_sheet(path, book, sheet, wanted)
                limits.enforce(
                    str(path), chosen.height * chosen.width, limits.SHEET_CELLS, "cells in the sheet"
                )
                rows = chosen.to_python(preserve_errors=True)
                self.origin = f"{path}#{chosen.name}" if len(book.sheet_names) > 1 else str(path)
        except (CalamineError, zipfile.BadZipFile, OSError) as error:
            raise DataError(f"{path} cannot be read as a workbook: {error}") from None
        top = _texts(rows[: limits.TITLE_ROWS + 1])
        above = header_row(top, wanted)
        self.header = top[above]
        self._rows = rows[above + 1 :]
        self._first = (chosen.start or (0, 0))[0] + above + 2
        self.length = len(self._rows)
        refuse_totals(self.origin, _texts(self._rows[-200:]))

    def place(self, row: int) -> str:
        return f"row {self._first + row}"

    def column(self, position: int, rows: slice | Indices, verbatim: bool) -> Cells:
        chosen = self._rows[rows] if isinstance(rows, slice) else [self._rows[i] for i in rows]
        cells = (row[position] for row in chosen)
        return Cells.of_objects([c.value if isinstance(c, CellError) else c for c in cells], verbatim)


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        limits.enforce(str(path), size, limits.WORKBOOK_BYTES, "bytes when unzipped")


def _choose_sheet(
    path: Path, book: CalamineWorkbook, name: str | None, wanted: Sequence[str]
) -> CalamineSheet:
    if name is not None:
        if name not in book.sheet_names:
            raise DataError(f"{path} has no sheet {spell_value(name)}.{suggestion(name, book.sheet_names)}")
        candidates = [name]
    else:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        candidates = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    sheets = [book.get_sheet_by_name(candidate, load_merged_cells=False) for candidate in candidates]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise DataError(f"{path} is empty.")
    names = set(map(fold, wanted))
    tops = [_texts(sheet.to_python(nrows=limits.TITLE_ROWS + 1)) for sheet in sheets]
    found = [max(len(names.intersection(map(fold, row))) for row in top) for top in tops]
    if not any(found):
        return max(sheets, key=lambda sheet: sheet.height * sheet.width)
    best = [sheet for sheet, count in zip(sheets, found, strict=True) if count == max(found)]
    if len(best) > 1:
        raise DataError(
            f"{path}: the sheets {spell_value(best[0].name)} and {spell_value(best[1].name)} both have "
            f"the study's columns. Name one, as in '{path}#{best[0].name}'."
        )
    return best[0]


def _texts(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[spell_value(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
