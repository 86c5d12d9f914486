"""Arrow tables, and the frames that convert to them, such as those of Polars."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.sources.base import Loaded
from mgraph.estimate.data.table import Cells, in_use, word_of


class ArrowTable(Loaded):
    def __init__(self, table: pa.Table) -> None:
        self.origin = "the data frame"
        self.header = table.column_names
        self.length = table.num_rows
        self._table = table

    def array(self, position: int) -> pa.ChunkedArray:
        return self._table.column(position)

    def column(self, position: int, rows: slice | Indices, verbatim: bool) -> Cells:
        array = self.array(position)
        kind = array.type
        if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
            array = array.cast(pa.large_string() if pa.types.is_string_view(kind) else pa.large_binary())
        elif pa.types.is_dictionary(kind):
            values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
            array = array.cast(pa.dictionary(pa.int32(), values, kind.ordered))
        return cells_of(array[rows] if isinstance(rows, slice) else taken(array, rows), verbatim)


def cells_of(array: pa.ChunkedArray, verbatim: bool = False) -> Cells:
    kind = array.type
    numeric = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    if numeric and not verbatim:
        return Cells(floats(array))
    if array.null_count == len(array):
        return Cells.of_words([], np.full(len(array), -1))
    if pa.types.is_nested(kind):
        array = pa.chunked_array([[None if cell is None else str(cell) for cell in array.to_pylist()]])
    encoded = array.dictionary_encode().combine_chunks()
    words = ["" if word is None or word != word else word_of(word) for word in encoded.dictionary.to_pylist()]
    positions = _to_numpy(encoded.indices.cast(pa.int32()), np.int32, -1)
    if not pa.types.is_dictionary(kind):
        return Cells.of_words(words, positions)
    # Only an ordered dictionary says anything by its order.
    return Cells.of_words(*in_use(words, positions), categorical=kind.ordered)


def floats(array: pa.ChunkedArray) -> Floats:
    """The numbers, with NaN for null."""
    if array.type != pa.float64():
        array = array.cast(pa.float64(), safe=False)
    return _to_numpy(array.combine_chunks(), np.float64, np.nan) if len(array) else np.empty(0)


def taken(data: Any, rows: Indices) -> Any:
    """These rows of an Arrow table or array."""
    indices = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return data.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, indices]))


def _to_numpy(array: pa.Array, dtype: Any, null: float) -> NDArray[Any]:
    # Arrow's own conversions to and from numpy import pandas, which takes longer than reading most files.
    validity, data = array.buffers()
    start, stop = array.offset, array.offset + len(array)
    values = np.frombuffer(data, dtype, stop)[start:]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=stop, bitorder="little")[start:]
    return np.where(valid, values, null)
