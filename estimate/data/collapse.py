"""Merging alike rows, so that a few rows give the same estimates and variances as all of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.patterns import key_of, number_patterns
from mgraph.estimate.data.sample import Sample, SurveyDesign
from mgraph.estimate.data.table import Spread
from mgraph.model.nodes import Node


def collapse(sample: Sample, summed: Node | None = None, spread: Spread | None = None) -> Sample:
    """Merges the rows that agree in stratum, cluster and every column but the continuous `summed`.

    Each cell then has two rows, at m - s and m + s around the weighted mean m of that column y. With half
    of the weights each, and the squares shared out unequally, they have the cell's sums of w, w y, w^2,
    w^2 y and w^2 y^2. `spread` is how y already varies within the rows given.
    """
    design = sample.design
    keys = [
        (np.isnan(sample[node]).astype(np.intp), 2) if node == summed else key_of(sample, node)
        for node in sample.columns
    ]
    keys += [(ids, int(ids.max()) + 1) for ids in (design.strata, design.clusters) if ids is not None]
    cells, chosen = number_patterns(keys, len(sample))
    weights, squares, counts = (_sums(cells, w) for w in (design.weights, design.squares, design.counts))
    columns = dict(sample.columns)
    numbers = None
    if summed is not None:
        y = columns[summed].values
        # Deviations from a value of the cell keep the digits that a large mean would cancel.
        anchor = y[chosen]
        away = np.nan_to_num(y - anchor[cells])
        shift = _ratio(_sums(cells, design.weights * away), weights)
        away -= shift[cells]
        first, second = design.squares * away, design.squares * away**2
        if spread is not None:
            first, second = first + spread.first, second + 2 * away * spread.first + spread.second
        step = np.sqrt(_ratio(_sums(cells, second).clip(0), squares))
        lean = _ratio(_sums(cells, first), step).clip(-squares, squares)
        split = step > 0
        share = np.where(split, 0.5, 1.0)
        numbers = np.concatenate([anchor + (shift - step), (anchor + (shift + step))[split]])
        chosen = np.concatenate([chosen, chosen[split]])
        weights, counts = (np.concatenate([part * share, part[split] / 2]) for part in (weights, counts))
        squares = np.concatenate([(squares - lean) * share, (squares + lean)[split] / 2])
    for node, column in columns.items():
        values = numbers if node == summed and numbers is not None else column.values[chosen]
        columns[node] = replace(column, values=values)
    strata, clusters = (None if ids is None else ids[chosen] for ids in (design.strata, design.clusters))
    return Sample(columns, SurveyDesign(weights, squares, counts, strata, clusters))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


def _sums(cells: Indices, values: Floats) -> Floats:
    return np.asarray(np.bincount(cells, values), float)
