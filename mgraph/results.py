"""What the API returns: the plain results of the analyses, which also know how to print."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mgraph.errors import MGraphError
from mgraph.model.diagnostics import CheckFindings, SensitivityAnalysis
from mgraph.model.estimate import Row
from mgraph.model.results import Estimated, Simulated

if TYPE_CHECKING:
    import pandas as pd


class Presented:
    """Prints as the command line would, and renders in a notebook."""

    def __str__(self) -> str:
        from mgraph.present import as_text

        return as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from mgraph.present import as_html

        return as_html(self)


class Result(Presented, Estimated):
    """An `answer` with its `numbers`."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each value of the query's free variables, or term of a regression. NaN is no number."""
        import pandas as pd

        index, rows = self.numbers.index, self.numbers.rows
        table = pd.DataFrame([row[1:] for row in rows], columns=Row._fields[1:], dtype=float)
        levels = [[row.at[name] for row in rows] for name in index]
        if len(index) == 1:
            table.index = pd.Index(levels[0], name=index[0])
        elif index:
            table.index = pd.MultiIndex.from_arrays(levels, names=index)
        return table


class Check(Presented, CheckFindings):
    """Prints as `mgraph check` does."""


class Sensitivity(Presented, SensitivityAnalysis):
    """Prints as `mgraph sensitivity` does."""


class Simulation(Presented, Simulated):
    """The `data` from a random model, and its `truths`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the data as CSV, TSV (either may be gzipped) or Parquet, by the file's name."""
        from mgraph.present.saving import saving

        kind = Path(Path(path).name.lower().removesuffix(".gz")).suffix
        with saving(path, self.inputs) as draft:
            if Path(path).suffix.lower() == ".parquet":
                mixed = [name for name, column in self.data.items() if column.dtype == object]
                self.data.astype(dict.fromkeys(mixed, "string")).to_parquet(draft, index=False)
            elif kind in ("", ".csv", ".tsv", ".txt"):
                self.data.to_csv(draft, sep="\t" if kind == ".tsv" else ",", index=False, lineterminator="\n")
            else:
                raise MGraphError(f"{path}: simulated data are written as .csv, .tsv, .csv.gz or .parquet.")
