"""Symmetric matrices, one for each row or item, packed so that sums of them are matrix products."""

from __future__ import annotations

import numpy as np

from mgraph.estimate.arrays import Floats


class Pairs:
    """Upper triangles, along the first axis."""

    def __init__(self, size: int) -> None:
        self.first, self.second = np.nonzero(np.arange(size)[:, None] <= np.arange(size))
        self.counts = np.where(self.first == self.second, 1.0, 2.0)
        self.places = np.empty((size, size), np.intp)
        self.places[self.first, self.second] = self.places[self.second, self.first] = np.arange(len(self))

    def __len__(self) -> int:
        return len(self.first)

    def products(self, vectors: Floats) -> Floats:
        return vectors[self.first] * vectors[self.second]

    def unpacked(self, packed: Floats) -> Floats:
        return packed[self.places]

    def moments(self, known: Floats, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """From U's, the mean of (known, U) and its covariance packed."""
        spreads, hidden = np.zeros((len(self), mean.shape[1])), self.first >= len(known)
        spreads[hidden] = covariance[self.first[hidden] - len(known), self.second[hidden] - len(known)]
        return np.vstack([known, mean]), spreads
