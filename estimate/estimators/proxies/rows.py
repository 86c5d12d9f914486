"""Lays out the rows of a sample as the cohort of an adjustment."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain, combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.patterns import cell_numbers
from mgraph.estimate.data.sample import Point, Sample, Stratum
from mgraph.estimate.estimators.proxies.cohort import Cohort
from mgraph.estimate.inference.linearized import weights_of
from mgraph.estimate.inference.variance import effective_size
from mgraph.estimate.models.basis import Spline
from mgraph.estimate.models.glm import MaximumLikelihood
from mgraph.estimate.models.scoring import LOGIT
from mgraph.model.adjustment import Adjustment
from mgraph.model.nodes import Node, spell, spell_all

MOST_GROUPS = 40
MOST_COVARIATES = 200
MOST_NONLINEAR = 40  # a limit on time, which binds from 600 rows
CURVES = 3  # of each covariate's spline: as many as a natural spline with five knots has


class Arrangement:
    """`kept` are the sample's rows that have every covariate, and the `cohort` is of those alone."""

    def __init__(self, adjustment: Adjustment, sample: Sample) -> None:
        outcomes, subgroups, treatments = adjustment.query.target
        self.sample, self._axes = sample, subgroups + treatments
        self._shape = list(map(sample.level_count, self._axes))
        for node in (node for node in self._axes if not sample.level_count(node)):
            way = f"`bin {spell(node)} at ...` or " * (node in subgroups)
            raise adjustment.refusal(
                f"{spell(node)} is continuous, and a treatment or subgroup needs levels. "
                f"Add {way}`categorical {spell(node)}`"
            )
        if (count := math.prod(self._shape)) > MOST_GROUPS:
            raise adjustment.refusal(f"it has {count} arms and subgroups, and the limit is {MOST_GROUPS}")
        measured = subgroups + adjustment.covariates
        self.kept = sample.where([(node, 0) for node in adjustment.population], measured)
        rows = sample.take(self.kept)
        fitted = rows.where([(node, 0) for node in adjustment.selected], outcomes + treatments)
        if not fitted.any():
            raise adjustment.refusal("there is no complete case")
        self.names, covariates, nonlinear = _terms(rows, adjustment.covariates)
        if (size := len(covariates)) > MOST_COVARIATES:
            raise adjustment.refusal(f"its covariates make {size} terms, and the limit is {MOST_COVARIATES}")

        def joint(nodes: Sequence[Node]) -> Indices:
            cells = cell_numbers(
                (np.nan_to_num(rows[n]) for n in nodes), map(rows.level_count, nodes), len(rows)
            )
            return np.where(rows.where(seen=nodes), cells, -1)

        weights = weights_of(sample.design).take(np.flatnonzero(self.kept))
        effective = effective_size(rows.design.weights, rows.design.squares)
        self.cohort = Cohort(
            joint(subgroups),
            joint(treatments),
            fitted,
            math.prod(map(sample.level_count, treatments)),
            count,
            weights * (effective / weights.value.sum()),
            self._inverse_chances(adjustment) if adjustment.causes else np.ones(len(rows)),
            covariates,
            nonlinear,
            np.vstack(_terms(rows, adjustment.direct)[1:]),
        )

    def group(self, point: Point) -> int:
        return int(np.ravel_multi_index([int(point[node]) for node in self._axes], self._shape))

    def stratum(self, group: int) -> Stratum:
        return tuple(zip(self._axes, map(float, np.unravel_index(group, self._shape)), strict=True))

    def _inverse_chances(self, adjustment: Adjustment) -> Floats:
        """How many rows each kept one stands for, by a logistic model of being kept."""
        rows, kept = self.sample.take(self.sample.where()), self.kept[self.sample.where()]
        _, straight, nonlinear = _terms(rows, adjustment.causes)
        matrix = np.vstack([straight, nonlinear[: len(rows) // 100]]).T  # weights need more rows than means
        chances = MaximumLikelihood(matrix, kept.astype(float), rows.design.weights, LOGIT).fitted
        if chances.min() < 1e-6:
            causes = spell_all(adjustment.causes)
            raise adjustment.refusal(f"at some values of {causes}, no row has every covariate")
        return 1 / chances[kept]


def _terms(rows: Sample, nodes: Sequence[Node]) -> tuple[list[str], Floats, Floats]:
    """The nodes' straight terms with their names; then their curves and products. All are standardized."""
    terms: list[tuple[Node, str, Floats]] = []
    splines = []
    for node in nodes:
        values, present = rows[node], np.unique(rows[node])
        if rows.level_count(node):
            terms += [(node, rows.describe([(node, at)]), _standardized(values == at)) for at in present[1:]]
        elif len(present) > 1:
            splines.append(Spline(values).columns(values))
            terms.append((node, spell(node), splines[-1][0]))
    curves = [spline[order] for order in range(1, CURVES + 1) for spline in splines if order < len(spline)]
    pairs = (one * other for (first, _, one), (second, _, other) in combinations(terms, 2) if first != second)
    nonlinear = list(islice(chain(curves, pairs), MOST_NONLINEAR))
    nonlinear = [_standardized(each) for each in nonlinear if np.ptp(each) > 1e-9]
    straight = np.reshape([values for *_, values in terms], (len(terms), len(rows)))
    return [name for _, name, _ in terms], straight, np.reshape(nonlinear, (len(nonlinear), len(rows)))


def _standardized(values: NDArray[Any]) -> Floats:
    return (values - values.mean()) / values.std()
