"""The columns that stand for a variable in a model: a spline for a quantity, and dummies for levels.

Arrays here have a row for each column of the basis, and a column for each row of data.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.levels import FEW_LEVELS
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.errors import Unsupported
from mgraph.model.nodes import Node, spell

MAX_LEVELS = 1500  # a model's matrices grow with the square of this
KEPT_CELLS = 2**20  # a feature keeps its basis columns in memory while they are no larger than this
KNOT_ROWS = 8192  # evenly spaced order statistics, which place the knots as well as all the rows would


class Basis(ABC):
    variances: Floats  # the relative prior variance of each column's coefficient
    main: int  # how many columns, from the first, are a main effect: barely shrunk, and in every interaction
    interacting: int  # how many may enter a product, if the residuals call for one

    @abstractmethod
    def columns(self, values: Floats) -> Floats:
        """The basis at these values."""


class Dummies(Basis):
    """A centered dummy for each level, or one for two levels. Many levels are shrunk like a random effect."""

    def __init__(self, values: Floats) -> None:
        self.levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self._shown = slice(1 if len(self.levels) <= 2 else 0, None)
        self._shares = (counts / counts.sum())[self._shown]
        self.variances = np.ones(len(self._shares))
        self.main = len(self._shares) * (len(self.levels) <= FEW_LEVELS)
        self.interacting = len(self._shares) * (len(self.levels) <= 4 * FEW_LEVELS)

    def columns(self, values: Floats) -> Floats:
        return (values == self.levels[self._shown, None]) - self._shares[:, None]


class Threshold(Basis):
    """A dummy for the values beyond a threshold, centered by their share."""

    variances, main, interacting = np.ones(1), 0, 1

    def __init__(self, threshold: float, share: float) -> None:
        self._threshold, self._share = threshold, share

    def columns(self, values: Floats) -> Floats:
        return (values[None] > self._threshold).astype(np.float64) - self._share


class Spline(Basis):
    """A natural cubic spline in the Demmler-Reinsch basis: the standardized value, then its curves.

    The curves are uncorrelated and of unit variance, the smoothest first. A penalty on the integrated squared
    second derivative then gives each an independent prior, with the relative `variances`.
    """

    def __init__(self, values: Floats) -> None:
        seen = np.sort(values[~np.isnan(values)])
        self.codes = None  # whole numbers that repeat, 3 times each on average, may be codes in no order
        if (seen == np.round(seen)).all() and 2 < len((codes := Dummies(seen)).levels) <= len(seen) / 3:
            self.codes = codes
        self._center, self._spread = seen.mean(), seen.std() or 1.0
        # The penalty sets the smoothness, so the knots need only outgrow a smooth curve's needs, n^(1/5).
        count = int(np.clip(len(seen) ** 0.25 + 2, 5, 13))
        seen = seen[np.linspace(0, len(seen) - 1, min(len(seen), KNOT_ROWS)).astype(np.intp)]
        line = self.standardized(seen)
        # Long tails: a value that one normal draw in 500 million reaches, or the skewness of exp(0.38 Z).
        self._logarithmic = None
        if np.abs(line).max() > 6 or abs((line * line * line).mean()) > 1.2:
            low, tenth, middle, high = seen[(np.array([0, 0.1, 0.5, 0.9]) * len(seen)).astype(np.intp)]
            origin, scale = (0.0, tenth) if low >= 0 else (middle, high - tenth)
            self._logarithmic = origin, scale or self._spread
        shares = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, count))  # Chebyshev points, to reach the tails
        self._knots = np.unique(self._scaled(seen)[(shares * (len(seen) - 1)).round().astype(np.intp)])
        self._rotation, self.variances = self._orthonormalized(seen)
        self.main, self.interacting = 1, min(len(self.variances), 4)  # up to the shape of a quartic

    def columns(self, values: Floats) -> Floats:
        return self._rotation @ self._radial(values)

    def standardized(self, values: Floats) -> Floats:
        return (values - self._center) / self._spread

    def _scaled(self, values: Floats) -> Floats:
        """The scale on which the curves are smooth: nearly the logarithm, if the tails are long."""
        if self._logarithmic is None:
            return self.standardized(values)
        return np.arcsinh((values - self._logarithmic[0]) / self._logarithmic[1])

    def _radial(self, values: Floats) -> Floats:
        """1, the standardized value, the scaled value, and its cubed distance from each knot."""
        scaled = self._scaled(values)
        radial = np.empty((3 + len(self._knots), len(values)))
        radial[0], radial[1], radial[2] = 1, self.standardized(values), scaled
        distance = np.abs(scaled - self._knots[:, None])
        np.multiply(distance * distance, distance, out=radial[3:])
        return radial

    def _orthonormalized(self, values: Floats) -> tuple[Floats, Floats]:
        """The matrix that turns the radial functions into the basis, and the prior variances."""
        knots, radial = self._knots, self._radial(values)
        line = np.eye(len(radial))[1:2]
        if len(knots) < 3:
            return line, np.ones(1)
        natural = np.linalg.svd(np.array([np.ones(len(knots)), knots]))[2][2:]  # straight past the end knots
        roots, vectors = np.linalg.eigh(natural @ np.abs(knots - knots[:, None]) ** 3 @ natural.T)
        kept = roots > 1e-12 * roots[-1]
        curves = np.zeros((kept.sum() + 1, len(radial)))  # each of unit penalty
        curves[0, 2], curves[1:, 3:] = 1, (vectors[:, kept] / np.sqrt(roots[kept])).T @ natural
        moments = radial @ radial.T / len(values)
        curves[:, :2] -= curves @ np.linalg.solve(moments[:2, :2], moments[:2]).T  # less their straight part
        roots, vectors = np.linalg.eigh(curves @ moments @ curves.T)
        order = np.flatnonzero((roots > 1e-7 * roots[-1]) & (roots[-1] > 1e-9))[::-1]
        curves = (vectors[:, order] / np.sqrt(roots[order])).T @ curves
        return np.vstack([line, curves]), np.r_[1, roots[order] / roots[-1]]


class Feature:
    """A predictor's values in every row of a sample, or one value for them all, with its basis."""

    def __init__(self, basis: Basis, values: Floats) -> None:
        self.basis, self.values = basis, values
        self.recoded = cache(lambda other: Feature(other, values))  # the same values in another basis

    def on(self, rows: Indices) -> Floats:
        return self.values[rows] if len(self.values) > 1 else self.values.repeat(len(rows))

    def columns(self, rows: Indices) -> Floats:
        """The basis in these rows, which are in order."""
        if len(self.values) == 1:
            return np.broadcast_to(self._all, (len(self._all), len(rows)))
        if len(self.values) * len(self.basis.variances) > KEPT_CELLS:
            return self.basis.columns(self.values[rows])
        return self._all if len(rows) == len(self.values) else self._all.take(rows, axis=1)

    @cached_property
    def _all(self) -> Floats:
        return self.basis.columns(self.values)


def basis_for(sample: Sample, node: Node) -> Dummies | Spline:
    if (levels := sample.level_count(node)) > MAX_LEVELS:
        raise Unsupported(f"{spell(node)} has {levels:,} levels, and a model takes {MAX_LEVELS:,}")
    return (Spline if sample.columns[node].levels is None else Dummies)(sample[node][sample.where()])


def main_effects(features: Sequence[Feature], rows: Indices) -> Floats:
    """The constant 1, then every column of each feature's basis."""
    return np.concatenate([np.ones((1, len(rows))), *(feature.columns(rows) for feature in features)])


def linear_terms(features: Sequence[Feature], rows: Indices) -> Floats:
    """The constant 1, a standardized column for each quantity, and dummies for levels."""
    parts = (
        each.basis.standardized(each.on(rows))[None] if isinstance(each.basis, Spline) else each.columns(rows)
        for each in features
    )
    return np.concatenate([np.ones((1, len(rows))), *parts])


def products(columns: Floats, terms: Indices) -> Floats:
    """For each term, the product of the columns at its positions. Position 0, the constant, is padding."""
    design = columns[terms[:, 0]]
    for places in terms.T[1:]:
        if places.any():
            first = int((places > 0).argmax())
            design[first:] *= columns[places[first:]]
    return design
