"""Counting the combinations of values, or of gaps, that rows have."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.sample import Sample
from mgraph.model.nodes import Node

Key = tuple[Indices, int]  # a whole number for each row, and a bound that they are all under


def number_patterns(keys: Iterable[Key], length: int) -> tuple[Indices, Indices]:
    """Numbers the combinations of keys that occur, in order. Gives each row's number, and a row of each."""
    combined: Key = np.zeros(length, np.intp), 1
    for key in keys:
        combined = _joined(renumbered(*combined) if combined[1] * key[1] >= 2**62 else combined, key)
    patterns, count = renumbered(*combined)
    examples = np.empty(count, np.intp)
    examples[patterns] = np.arange(length)
    return patterns, examples


def patterns_of(sample: Sample, nodes: Iterable[Node]) -> tuple[Indices, Indices]:
    """`number_patterns` for the values of some nodes, with a gap as one more value."""
    return number_patterns((key_of(sample, node) for node in nodes), len(sample))


def key_of(sample: Sample, node: Node) -> Key:
    if sample.columns[node].levels is None:
        distinct, positions = np.unique(sample[node], return_inverse=True)
        return positions, len(distinct)
    return np.fmin(sample[node], sample.level_count(node)).astype(np.intp), sample.level_count(node) + 1


def cell_numbers(places: Iterable[np.ndarray], shape: Iterable[int], length: int) -> Indices:
    """Each row's cell in a flattened table of this shape, from its position along each axis."""
    combined: Key = np.zeros(length, np.intp), 1
    for place, size in zip(places, shape, strict=True):
        combined = _joined(combined, (place.astype(np.intp, copy=False), size))
    return combined[0]


def crosstab(sample: Sample, nodes: Sequence[Node], rows: Mask | Indices, weights: Floats) -> Floats:
    """The total of `weights` in each cell of some categorical nodes, over rows that have no gap in them."""
    shape, weights = [sample.level_count(node) for node in nodes], weights[rows]
    cells = cell_numbers((sample[node][rows] for node in nodes), shape, len(weights))
    return np.bincount(cells, weights, math.prod(shape)).astype(float).reshape(shape)


def renumbered(numbers: Indices, bound: int) -> Key:
    """The numbers in the same order, with none left unused."""
    if bound > 4 * len(numbers) + 1024:  # sorting is then cheaper than a table of them all
        distinct, ranks = np.unique(numbers, return_inverse=True)
        return ranks, len(distinct)
    used = np.zeros(bound, bool)
    used[numbers] = True
    ranks = np.cumsum(used)
    return (ranks - 1)[numbers], int(ranks[-1])


def _joined(first: Key, second: Key) -> Key:
    return first[0] * second[1] + second[0], first[1] * second[1]
