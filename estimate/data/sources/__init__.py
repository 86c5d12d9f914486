"""Files and frames of every kind, behind one interface. Each library is imported only for its own kind."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mgraph.errors import DataError
from mgraph.estimate.data.sources.base import Source

_UNREAD = [".rds", ".rda", ".rdata", ".zip", ".json", ".jsonl", ".pkl", ".feather", ".bz2", ".xz"]
_FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"], "statistical"),
    **dict.fromkeys(_UNREAD, "other"),
}


def open_source(data: Any, wanted: Sequence[str] = ()) -> Source:
    """Opens a path, a glob or a frame. The `wanted` names tell a header from the titles above it."""
    if isinstance(data, str | os.PathLike):
        return _open_files(os.fsdecode(data), wanted)
    if _is_frame(data, "pandas"):
        from mgraph.estimate.data.sources.pandas import PandasFrame

        return PandasFrame(data, wanted)
    if _is_frame(data, "dask.dataframe"):
        from mgraph.estimate.data.sources.dask import DaskFrame

        return DaskFrame(data)
    if _is_frame(data, "polars", "LazyFrame"):
        data = data.collect()
    if hasattr(data, "__arrow_c_stream__") and (hasattr(data, "schema") or hasattr(data, "columns")):
        import pyarrow as pa

        from mgraph.estimate.data.sources.arrow import ArrowTable

        try:
            return ArrowTable(pa.table(data))
        except pa.ArrowException as error:
            raise DataError(f"The data frame has a column of a type that cannot be read: {error}") from None
    kind = type(data).__name__
    raise DataError(f"The data must be a path or a pandas, Polars, Arrow or Dask frame, not {kind}.")


def paths_of(name: str) -> list[Path]:
    """The file of that name or, if there is none, the files of that glob or Parquet folder."""
    name = os.path.expanduser(_split_sheet(name)[0])  # noqa: PTH111 (Path's raises if there is no such user)
    if os.path.isdir(name):  # noqa: PTH112 (Path's raises on a name that is too long)
        if Path(name).suffix.lower() != ".parquet":
            raise DataError(f"{name} is a folder. Name a file, or a glob such as '{Path(name) / '*.csv'}'.")
        name = f"{glob.escape(name)}/**/*.parquet"
    if "://" in name:
        raise DataError(f"{name}: only local files are read. Download it first.")
    found = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))  # noqa: PTH110, PTH207
    paths = [Path(path) for path in found if not Path(path).is_dir()]
    if not paths:
        raise DataError(f"{name}: no such file.")
    for path in paths:
        if not path.is_file():
            raise DataError(f"{path} is not a regular file. Save the data to a file, and name that.")
        if not os.access(path, os.R_OK):
            raise DataError(f"{path}: permission to read it is denied.")
        if not path.stat().st_size:
            raise DataError(f"{path} is empty.")
    return paths


def _split_sheet(name: str) -> tuple[str, str | None]:
    """The path and the sheet of a name such as study.xlsx#Baseline."""
    for mark in re.finditer("#", name):
        path = name[: mark.start()]
        if _FORMATS.get(Path(path).suffix.lower()) == "workbook":
            return path, name[mark.end() :]
    return name, None


def _is_frame(data: Any, module: str, kind: str = "DataFrame") -> bool:
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], kind))


def _open_files(name: str, wanted: Sequence[str]) -> Source:
    paths = paths_of(name)
    origin = str(paths[0]) if len(paths) == 1 else name
    kind, *others = {_FORMATS.get(path.suffix.lower(), "text") for path in paths}
    if others or (len(paths) > 1 and kind not in ("text", "parquet")):
        raise DataError(f"{name} matches {len(paths)} files. They must be all CSV or all Parquet.")
    if kind == "text":
        from mgraph.estimate.data.sources.delimited import DelimitedFiles

        return DelimitedFiles(origin, paths, wanted)
    if kind == "parquet":
        from mgraph.estimate.data.sources.parquet import ParquetFiles

        return ParquetFiles(origin, paths)
    if kind == "workbook":
        from mgraph.estimate.data.sources.workbook import Workbook

        return Workbook(paths[0], _split_sheet(name)[1], wanted)
    if kind == "statistical":
        from mgraph.estimate.data.sources.statistical import StatisticalFile

        return StatisticalFile(paths[0])
    advice = "Save the data as CSV, Parquet, Excel, Stata, SPSS or SAS."
    raise DataError(f"{origin}: {paths[0].suffix} files are not read. {advice}")
