"""A method of adjusting for the hidden confounder, as an `Estimator`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from sympy import Expr

from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.sample import Point, Stratum
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.base import Estimator
from mgraph.estimate.estimators.proxies.cohort import AdjustedMeans
from mgraph.estimate.estimators.proxies.rows import Arrangement
from mgraph.estimate.inference.linearized import Linearized, concatenate
from mgraph.estimate.models.base import is_binary
from mgraph.model.nodes import Node


class ProxyEstimator(Estimator):
    """`adjusted` gives each target's mean of an outcome. A group needs the `fewest` complete cases."""

    def __init__(
        self, rows: Arrangement, outcome: Node, adjusted: Callable[[Floats], AdjustedMeans], fewest: int
    ) -> None:
        self.sample, self._rows, self._cohort = rows.sample, rows, rows.cohort
        self._outcome, self._adjusted, self._fewest = outcome, adjusted, fewest
        self.fits: dict[Stratum, AdjustedMeans | None] = {}  # by the outcome's levels; by none for its mean
        self._faults: list[str] = []

    @property
    def method(self) -> str:
        return next((fit.description for fit in self.fits.values() if fit), "")

    def faults(self, formula: Expr) -> list[str]:
        return self._faults

    def raw(self, formula: Expr, points: Sequence[Point], distributed: Sequence[Node]) -> Linearized:
        return concatenate([self._mean(_levels(at, distributed), self._rows.group(at)) for at in points])

    def implied_weights(
        self, formula: Expr, point: Point, outcome: Node, distributed: Sequence[Node]
    ) -> Floats:
        (rarer,), group = self.at_rarer_level([point], distributed), self._rows.group(point)
        weights = np.zeros(len(self.sample))
        if fit := self.fits[_levels(rarer, distributed)]:
            own = self._cohort.groups == group
            weights[self._rows.kept] = fit.implied[self._cohort.targets.index(group)] * own
        return weights

    def _mean(self, levels: Stratum, group: int) -> Linearized:
        outcome = self.sample.where(levels).astype(float) if levels else self.sample.numbers(self._outcome)
        outcome = outcome[self._rows.kept]
        own, stratum = outcome[self._cohort.groups == group], self._rows.stratum(group)
        name = self.sample.describe(stratum)
        if len(own) < self._fewest:
            few = f"{name} has {len(own)} complete cases, and needs {self._fewest}."
            self._faults += [few] if len(own) else self.sample.no_complete_case([stratum])
            return Linearized([np.nan])
        if levels not in self.fits:
            self.fits[levels] = self._fit(outcome)
        if (fit := self.fits[levels]) is None:
            return Linearized([np.nan])
        if not np.ptp(own):  # a penalized logit would turn "never seen" into a tiny, sure risk
            return Linearized(own[:1])
        if not (mean := fit.value.take([self._cohort.targets.index(group)])).defined:
            self._faults.append(
                f"The rows with {name} cannot stand for the others: a covariate or the confounder "
                "all but determines the treatment."
            )
        return mean

    def _fit(self, outcome: Floats) -> AdjustedMeans | None:
        """The method works in standard units, so that its ridges and tolerances suit any outcome."""
        seen = outcome[self._cohort.fitted]
        center, scale = (0.0, 1.0) if is_binary(seen) else (seen.mean(), seen.std() or 1.0)
        try:
            fit = self._adjusted((outcome - center) / scale)
        except Unsupported as failure:
            self._faults.append(f"There is no estimate: {failure}.")
            return None
        return fit._replace(value=center + scale * fit.value)


def _levels(point: Point, nodes: Sequence[Node]) -> Stratum:
    return tuple((node, point[node]) for node in nodes)
