"""Sums and products of tables over named axes."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mgraph.estimate.arrays import Floats
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.inference.linearized import Linearized, Pullback
from mgraph.model.nodes import Node

MAX_CELLS = 2**22
MAX_AXES = 40

Axes = tuple[Node, ...]
Labels = Sequence[Node | None]  # None is the axis of the estimates that a gradient is for


class CellTable(Linearized):
    """An array with an axis for each of some nodes, whose positions are that node's levels."""

    def __init__(self, axes: Axes, value: ArrayLike, *inputs: tuple[Linearized, Pullback]) -> None:
        super().__init__(value, *inputs)
        self.axes, self.sizes = axes, dict(zip(axes, self.value.shape, strict=True))

    def aligned(self, axes: Axes) -> Floats:
        """The values, ready to broadcast over `axes`, which include its own."""
        order = [self.axes.index(axis) for axis in axes if axis in self.sizes]
        return self.value.transpose(order).reshape([self.sizes.get(axis, 1) for axis in axes])


def check_size(shape: Collection[int]) -> None:
    if math.prod(shape) > MAX_CELLS or len(shape) > MAX_AXES:
        raise Unsupported(f"it needs a table of {math.prod(shape):,} cells, and the limit is {MAX_CELLS:,}")


def power(table: CellTable, exponent: int) -> CellTable:
    base = table.value
    return CellTable(table.axes, base**exponent, (table, lambda up: up * exponent * base ** (exponent - 1)))


def add(tables: Sequence[CellTable]) -> CellTable:
    sizes = _sizes(tables)
    check_size(sizes.values())
    axes = tuple(sizes)

    def back(table: CellTable) -> Pullback:
        return lambda up: _einsum([(up, (None, *axes))], (None, *table.axes))

    total = sum(table.aligned(axes) for table in tables)
    return CellTable(axes, total, *((table, back(table)) for table in tables))


def contract(tables: Sequence[CellTable], summed: Collection[Node] = ()) -> CellTable:
    """The product of the tables, summed over some of their axes, two at a time in a cheap order."""
    tables = [*tables, CellTable((), 1.0)] if len(tables) == 1 else list(tables)
    for step in _path(tables, summed):
        group = [tables.pop(place) for place in sorted(step, reverse=True)]
        while len(group) > 1:
            first, second = group.pop(), group.pop()
            needed = _sizes(tables + group)
            group.append(_pair(first, second, [axis for axis in summed if axis not in needed]))
        tables += group
    return tables[0]


def _sizes(tables: Sequence[CellTable]) -> dict[Node, int]:
    return {axis: size for table in tables for axis, size in table.sizes.items()}


def _path(tables: Sequence[CellTable], summed: Collection[Node]) -> Sequence[tuple[int, ...]]:
    sizes = _sizes(tables)
    if len(tables) == 2 or math.prod(sizes.values()) <= 4096:  # planning would cost more than it saves
        return [tuple(range(len(tables)))]
    import opt_einsum

    letter = {axis: opt_einsum.get_symbol(place) for place, axis in enumerate(sizes)}
    inputs = [frozenset(letter[axis] for axis in table.axes) for table in tables]
    kept = frozenset(letter[axis] for axis in sizes if axis not in summed)
    return opt_einsum.paths.greedy(inputs, kept, {letter[axis]: size for axis, size in sizes.items()})


def _pair(first: CellTable, second: CellTable, summed: Collection[Node]) -> CellTable:
    sizes = {axis: size for axis, size in _sizes([first, second]).items() if axis not in summed}
    check_size(sizes.values())
    axes = tuple(sizes)

    def back(table: CellTable, other: CellTable) -> Pullback:
        reached = [axis for axis in table.axes if axis in axes or axis in other.axes]
        shape = [size if axis in reached else 1 for axis, size in table.sizes.items()]

        def pull(up: Floats) -> Floats:
            down = _einsum([(up, (None, *axes)), (other.value, other.axes)], (None, *reached))
            return np.broadcast_to(down.reshape(len(up), *shape), (len(up), *table.value.shape))

        return pull

    values = _einsum([(first.value, first.axes), (second.value, second.axes)], axes)
    return CellTable(axes, values, (first, back(first, second)), (second, back(second, first)))


def _einsum(operands: Sequence[tuple[Floats, Labels]], output: Labels) -> Floats:
    labels: dict[Node | None, int] = {}
    arguments: list = []
    for values, axes in operands:
        arguments += [values, [labels.setdefault(axis, len(labels)) for axis in axes]]
    return np.asarray(np.einsum(*arguments, [labels[axis] for axis in output]))
