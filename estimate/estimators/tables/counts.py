"""The share of the weight in each cell of some nodes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import product
from operator import add

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.levels import Column
from mgraph.estimate.data.patterns import cell_numbers
from mgraph.estimate.data.sample import Sample, Stratum
from mgraph.estimate.estimators.tables.algebra import Axes, CellTable, check_size
from mgraph.estimate.inference.linearized import weights_of
from mgraph.model.nodes import Indicator, Node


def two_points(column: Column) -> Floats:
    """Two values that enclose a continuous column.

    Split each row between them so that its mean is kept, and the column is a variable of two levels with
    the same mean in every stratum. That is exact for any formula that is linear in the column.
    """
    seen = column.values[~np.isnan(column.values)]
    low, high = (seen.min(), seen.max()) if len(seen) else (0.0, 0.0)
    margin = (high - low) or max(abs(high), 1.0)
    return np.array([low - margin, high + margin])


def axis_length(sample: Sample, node: Node) -> int:
    return 2 if sample.columns[node].levels is None else max(sample.level_count(node), 1)


class Counts:
    """The share of all the weight in each cell of `axes`, in the rows that meet `held` and have `seen`."""

    def __init__(self, sample: Sample, axes: Axes, held: Stratum, seen: Axes = ()) -> None:
        self._sample, self.axes, self._held = sample, axes, held
        check_size(shape := [axis_length(sample, axis) for axis in axes])
        self._counted = counted = sample.where(held, axes + seen)
        self._total = sample.design.weights.sum()
        # A row lies in one cell, or is split between the two ends of each continuous axis.
        splits: list[list[tuple[Floats, Floats | float]]] = []
        for axis in axes:
            values = np.where(counted, sample[axis], 0)
            if sample.columns[axis].levels is None:
                low, high = two_points(sample.columns[axis])
                upper = (values - low) / (high - low)
                splits.append([(np.zeros(1), 1 - upper), (np.ones(1), upper)])
            else:
                splits.append([(values, 1.0)])
        self._pieces: list[tuple[Indices, Floats]] = []
        for piece in product(*splits):
            cells = cell_numbers((at for at, _ in piece), shape, len(sample))
            self._pieces.append((cells, np.where(counted, math.prod(part for _, part in piece), 0.0)))
        weights = sample.design.weights / self._total
        tallies = [np.bincount(cells, weights * part, math.prod(shape)) for cells, part in self._pieces]
        self.shares: Floats = np.sum(tallies, axis=0, dtype=float).reshape(shape)

    def table(self, values: Floats) -> CellTable:
        """The shares as an estimate, given their `values` with something in place of each 0."""

        def pull(up: Floats) -> Floats:
            flat = np.where(self.shares > 0, up, 0).reshape(len(up), -1) / self._total
            own = reduce(add, (flat.take(cells, axis=1) * part for cells, part in self._pieces))
            return own - flat @ self.shares.reshape(-1, 1)

        return CellTable(self.axes, values, (weights_of(self._sample.design), pull))

    def response(self, gradient: Floats, node: Node, level: int) -> Floats:
        """How far an estimate with this gradient in the shares moves, as a row's `node` moves to `level`."""
        axis = self.axes.index(node)
        change = gradient.take([level], axis) - gradient.take([level - 1], axis, mode="wrap")
        return np.where(self._counted, np.broadcast_to(change, gradient.shape).flat[self._pieces[0][0]], 0)

    def emptied(self, cell: Sequence[int]) -> Stratum:
        """The widest stratum without rows that holds this empty cell."""
        place: list[int | slice] = list(cell)
        for axis in range(len(cell)):
            place[axis] = slice(None)
            if self.shares[tuple(place)].any():
                place[axis] = cell[axis]
        kept = [(node, level) for node, level in zip(self.axes, place, strict=True) if isinstance(level, int)]
        return (*kept, *[(node, value) for node, value in self._held if value])

    def lost_levels(self, nodes: Collection[Node]) -> Iterator[tuple[int, int]]:
        """By axis, the levels of these nodes that the data hold, and the complete cases here do not."""
        if not self._held or any(value for _, value in self._held):
            return
        for axis, node in enumerate(self.axes):
            if node in nodes and self._sample.level_count(node) and not isinstance(node, Indicator):
                margin = np.moveaxis(self.shares, axis, 0).reshape(self.shares.shape[axis], -1).sum(1)
                absent = np.flatnonzero(margin == 0).tolist()
                yield from ((axis, level) for level in absent if self._sample.where([(node, level)]).any())
