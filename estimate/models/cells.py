"""The saturated model of categorical features: the mean in each cell."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.patterns import cell_numbers
from mgraph.estimate.models.basis import Dummies, Feature


class CellMeans:
    """A `Model` with a coefficient for each combination of the levels that its rows have."""

    leverage = 0.0  # so that its errors are those of tables

    def __init__(self, features: Sequence[Feature], rows: Indices, target: Floats, weights: Floats) -> None:
        present = [np.bincount(each.on(rows).astype(np.intp)) > 0 for each in features]
        self._ranks, self._shape = [np.cumsum(each) - 1 for each in present], [each.sum() for each in present]
        self._cells, self._weights = self._locate(features, rows), weights
        self._totals = np.bincount(self._cells, weights, math.prod(self._shape))
        sums = np.bincount(self._cells, weights * target, len(self._totals))
        self._means = sums / np.where(self._totals, self._totals, 1)
        self.fitted = self._means[self._cells]

    @classmethod
    def if_filled(
        cls, features: Sequence[Feature], rows: Indices, target: Floats, weights: Floats, propensity: bool
    ) -> CellMeans | None:
        """The model, if no cell is empty and no propensity is 0 where pooling the cells could mend that."""
        if not all(isinstance(each.basis, Dummies) for each in features):
            return None
        if math.prod(len(np.unique(each.on(rows))) for each in features) > len(rows):
            return None
        model = cls(features, rows, target, weights)
        positive = model._means.all() or not propensity or len(features) < 2
        return model if model._totals.all() and positive else None

    def predict(self, features: Sequence[Feature], rows: Indices) -> Floats:
        return self._means[self._locate(features, rows)]

    def gradient(self, features: Sequence[Feature], rows: Indices, weights: Floats, means: Floats) -> Floats:
        return np.bincount(self._locate(features, rows), weights, len(self._totals)).astype(float)

    def response(self, gradient: Floats) -> Floats:
        return self._weights * (gradient / self._totals)[self._cells]

    def _locate(self, features: Sequence[Feature], rows: Indices) -> Indices:
        places = (
            rank[each.on(rows).astype(np.intp)] for each, rank in zip(features, self._ranks, strict=True)
        )
        return cell_numbers(places, self._shape, len(rows))
