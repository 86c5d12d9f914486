"""Columns as a source holds them, before the study gives them a meaning."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.model.nodes import Value

Positions = NDArray[np.integer]


@dataclass(frozen=True)
class Cells:
    """Each cell is a plain number, a word (any text, left to our rule), or empty."""

    numbers: Floats  # NaN for a word or an empty cell
    words: Sequence[str] = ()  # distinct, and each in use
    positions: Positions | None = None  # in `words`; -1 for the other cells
    labels: Mapping[float, str] = field(default_factory=dict)
    gap_words: Collection[str] = ()  # the format's own codes for a gap
    categorical: bool = False  # the source says so, and `words` are in the order of its levels

    @classmethod
    def of_words(cls, words: Sequence[str], positions: Positions, categorical: bool = False) -> Cells:
        return cls(np.broadcast_to(np.nan, len(positions)), words, positions, categorical=categorical)

    @classmethod
    def of_objects(cls, values: Sequence[object], verbatim: bool) -> Cells:
        """From Python values, of which None is an empty cell."""
        distinct = {value: i for i, value in enumerate(dict.fromkeys(values))}
        numbers, positions = np.full(len(distinct), np.nan), np.full(len(distinct), -1)
        index: dict[str, int] = {}
        for value, i in distinct.items():
            if type(value) in (float, int) and not verbatim:
                numbers[i] = value
            elif value is not None and value == value:
                positions[i] = index.setdefault(str(value), len(index))
        rows = np.fromiter(map(distinct.__getitem__, values), np.intp, len(values))
        return cls(numbers[rows], list(index), positions[rows] if index or verbatim else None)

    def at(self, row: int) -> Value:
        if self.positions is not None and self.positions[row] >= 0:
            return self.words[self.positions[row]]
        return float(self.numbers[row])


def word_of(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def in_use(words: Sequence[str], positions: Positions) -> tuple[list[str], Indices]:
    """The words that some position points to, and the positions among those."""
    used = np.bincount(positions + 1, minlength=len(words) + 1)[1:] > 0
    return list(compress(words, used)), np.append(np.cumsum(used) - 1, -1)[positions]


class Spread(NamedTuple):
    """How a column y varies within the rows of a tally, whose cells hold its weighted mean m."""

    first: Floats  # sum of w^2 (y - m)
    second: Floats  # sum of w^2 (y - m)^2
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Table:
    """The rows of the data or, with a `design`, a tally in which a row stands for several.

    In a tally plain weights are already summed into the design, and their own cells hold 1.
    """

    origin: str
    length: int
    cells: Callable[..., Cells]  # of a column by name; if the second argument is true, all as words
    place: Callable[[int], str]  # where in the data a row is, such as "row 12"
    skipped: int = 0  # rows that were empty in every column
    design: SurveyDesign | None = None
    spreads: Mapping[str, Spread] = field(default_factory=dict)
    decimal_marks: Callable[[], set[str]] = set  # those that the source proves, in any of its columns

    def count(self, rows: Mask) -> int:
        return int(np.count_nonzero(rows) if self.design is None else self.design.counts[rows].sum())

    def where(self, rows: Mask) -> str:
        """The place of the first of `rows`, and how many more there are."""
        more = self.count(rows) - 1
        return self.place(int(rows.argmax())) + (f" and {more:,} more" if more else "")

    def fault(self, rows: Mask, cause: str) -> DataError:
        return DataError(f"{self.origin}, {self.where(rows)}: {cause}")
