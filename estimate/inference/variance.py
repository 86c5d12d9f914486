"""From influences to standard errors, by the linearization that survey software uses.

The variance of an estimate is that of the total of weight times influence, when clusters are drawn with
replacement within strata. Without clusters, each row is one.
"""

from __future__ import annotations

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.patterns import renumbered
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.inference.linearized import Linearized
from mgraph.estimate.inference.small_samples import degrees_of_freedom


class Variance:
    """The sampling variance of any estimate that is made from the rows of this design."""

    def __init__(self, design: SurveyDesign) -> None:
        self.design = design
        strata, self._clusters = (
            None if ids is None else renumbered(ids, int(ids.max(initial=0)) + 1)[0]
            for ids in (design.strata, design.clusters)
        )
        self._strata = strata = np.zeros(len(design.weights), np.intp) if strata is None else strata
        if self._clusters is not None:
            self._strata = np.zeros(self._clusters.max(initial=-1) + 1, np.intp)
            self._strata[self._clusters] = strata
        # The number of sampling units, rows or clusters, in each stratum.
        self._sizes = np.bincount(self._strata, design.counts if self._clusters is None else None, 1).round()
        self.freedom = degrees_of_freedom(self._sizes)

    @property
    def warnings(self) -> list[str]:
        unit = "row" if self._clusters is None else "cluster"
        if self.freedom < 1:
            return [f"There are no intervals: a variance needs two {unit}s from the same stratum."]
        if lonely := int((self._sizes == 1).sum()):
            return [
                f"{lonely} of the design's {len(self._sizes)} strata hold a single {unit}. Each is compared "
                "with the overall mean, which widens the intervals; merge such strata to avoid that."
            ]
        return []

    def errors(self, estimates: Linearized) -> Floats:
        """The standard error of each estimate; NaN if it is undefined, or if the design gives none."""
        errors = np.full(len(estimates), np.nan)
        for places in estimates.batches(np.flatnonzero(estimates.defined & (self.freedom > 0))):
            units, strata = self._contributions(estimates.influence(self.design, places))
            errors[places] = np.sqrt(np.maximum((units**2).sum(axis=1) - (strata**2).sum(axis=1), 0))
        return errors

    def covariance(self, influence: Floats) -> Floats:
        """The covariance matrix of estimates with these influences, which are estimates by rows."""
        units, strata = self._contributions(influence)
        return units @ units.T - strata @ strata.T

    def _contributions(self, influence: Floats) -> tuple[Floats, Floats]:
        """Scaled totals by unit and by stratum. The variance is the difference of their sums of squares."""
        weighted = influence * self.design.weights
        if self._clusters is None:
            units = influence * np.sqrt(self.design.squares)
        else:
            units = weighted = _totals(weighted, self._clusters, len(self._strata))
        spare = np.maximum(self._sizes - 1, 1)
        strata = _totals(weighted, self._strata, len(self._sizes)) * (self._sizes > 1) / np.sqrt(spare)
        return units * np.sqrt(self._sizes / spare)[self._strata], strata


def effective_size(weights: Floats, squares: Floats) -> float:
    """Kish's effective sample size, from each row's sum of weights and of their squares."""
    spread = squares.sum()
    return float(weights.sum() ** 2 / spread) if spread > 0 else 0.0


def _totals(values: Floats, groups: Indices, size: int) -> Floats:
    if size == 1:
        return values.sum(axis=1, keepdims=True)
    return np.array([np.bincount(groups, row, size) for row in values], float).reshape(len(values), size)
