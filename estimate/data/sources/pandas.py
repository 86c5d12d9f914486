"""pandas frames."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mgraph.estimate.arrays import Indices
from mgraph.estimate.data.sources.base import Loaded
from mgraph.estimate.data.table import Cells, word_of


class PandasFrame(Loaded):
    def __init__(self, frame: pd.DataFrame, wanted: Sequence[str]) -> None:
        if levels := [name for name in frame.index.names if name in wanted and name not in frame.columns]:
            frame = frame.reset_index(levels)
        self.origin = "the data frame"
        self.header = [str(name) for name in frame.columns.tolist()]
        self.length = len(frame)
        self._frame = frame
        self._series: dict[int, pd.Series] = {}

    def place(self, row: int) -> str:
        return f"row at index {self._frame.index[row]}"

    def column(self, position: int, rows: slice | Indices, verbatim: bool) -> Cells:
        if position not in self._series:
            self._series[position] = self._frame[self._frame.columns[position]]
        series = self._series[position]
        if series.ndim > 1:  # nameless columns share their label
            series = self._frame.iloc[:, position]
        dtype = series.dtype
        if dtype.kind in "fiu" and not verbatim:
            plain = isinstance(dtype, np.dtype)  # and so has no NA to replace, which would copy it
            numbers = series.to_numpy() if plain else series.to_numpy(float, na_value=np.nan)
            return Cells(np.ascontiguousarray(numbers[rows], dtype=float))
        categorical = isinstance(dtype, pd.CategoricalDtype)
        array = series.array[rows]
        try:
            positions, distinct = pd.factorize(array, sort=categorical)
        except TypeError:  # cells that cannot be hashed, such as lists
            positions, distinct = pd.factorize(pd.Series(array).map(str, na_action="ignore"))
        return Cells.of_words([word_of(value) for value in distinct.tolist()], positions, categorical)
