"""Where a regression has no rows to stand on, and so must give no prediction."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.patterns import crosstab
from mgraph.estimate.data.sample import Sample, Stratum
from mgraph.estimate.estimators.base import LARGE_SHARE
from mgraph.estimate.estimators.one_step.functions import Level, Nuisance, Own, Prediction
from mgraph.estimate.models.basis import Feature
from mgraph.model.nodes import Indicator, Node


class Support:
    """Keeps the strata that it finds `empty`. `given` are the query's conditions, and not its `do`."""

    def __init__(self, sample: Sample, given: Collection[Node]) -> None:
        self._sample, self._given, self.empty = sample, given, list[Stratum]()

    def lacks_a_level(self, nuisance: Nuisance) -> bool:
        """Whether the data hold a level that the regression stands for, and the rows with no gap do not."""
        gaps, before = [pair for pair in nuisance.held if isinstance(pair[0], Indicator)], len(self.empty)
        for each in nuisance.covers if gaps and not any(place for _, place in gaps) else ():
            values, seen = self._sample[each.node], self._sample.where(seen=[each.node])
            absent = np.setdiff1d(values[seen], values[self._sample.where(gaps)])
            self.empty += [((each.node, at),) for at in absent if isinstance(each, Own) or at == each.place]
        return len(self.empty) > before

    def met(self, node: Node, values: Floats, fitted: Feature, rows: Indices) -> Mask:
        """Which values are no gap and, if they are levels, occur in these rows of the `fitted` feature."""
        if not (count := self._sample.level_count(node)):
            return ~np.isnan(values)
        known = np.bincount(fitted.on(rows).astype(np.intp), minlength=count + 1)
        met = known[np.fmax(values, -1).astype(np.intp)] > 0
        self.empty += [((node, at),) for at in np.unique(values[~met]) if at >= 0]
        return met

    def overlapping(self, prediction: Prediction, rows: Indices) -> Mask | bool:
        """The rows that are not at a common level which the regression's rows lack at the levels set, as in
        one arm. A model could stand in for such a level, but only by extrapolating."""
        sample, weights = self._sample, self._sample.design.weights
        categorical = [each for each in prediction.at if sample.level_count(each.node)]
        levels = [(each.node, each.place) for each in categorical if isinstance(each, Level)]
        given = [pair for pair in (*levels, *prediction.regression.held) if pair[0] in self._given]
        usable: Mask | bool = True
        for node in (each.node for each in categorical if levels and isinstance(each, Own)):
            totals = crosstab(sample, [node], sample.where(given, [node]), weights)
            absent = crosstab(sample, [node], rows[sample.where(levels)[rows]], weights) == 0
            for place in np.flatnonzero(absent & (totals >= LARGE_SHARE * totals.sum())).tolist():
                self.empty.append((*levels, (node, place)))
                usable &= sample[node] != place
        return usable
